"""What each feature is worth, learned across subsets: adding it gains that, removing it loses it.

`evidence` is 2 × features: a fading sum of the gains seen, and their fading count. Gains are
measured against `typical`, a fading sum and count of their recent sizes, so any metric will do.
"""

import math

import numpy as np

from fastbandit.kernels.jit import kernel

SUM, COUNT = range(2)
PRIOR_COUNT = 0.5
MEMORY = 0.7  # a feature's worth changes with its company, so old gains fade quickly
SCALE_MEMORY = 0.9
LARGEST_GAIN = 3.0


@kernel
def pick(
    evidence: np.ndarray,
    subset: np.ndarray,
    flips: np.ndarray,
    entries: np.ndarray,
    normals: np.ndarray,
    limit: int,
    out: np.ndarray,
) -> tuple[int, int]:
    """Write to `out` the `limit` unscored flips of highest sampled gain, then all scored ones.

    A flip is unscored if its entry is -1. Return how many are new and how many in all.
    `normals` holds a standard normal draw for each flip, and is overwritten.
    """
    n_new = 0
    for position in range(len(flips)):
        if entries[position] < 0:
            flip = flips[position]
            count = evidence[COUNT, flip] + PRIOR_COUNT
            mean = evidence[SUM, flip] / count
            gain = (-mean if subset[flip] else mean) + normals[position] / math.sqrt(count)
            rank = n_new
            while rank > 0 and gain > normals[rank - 1]:
                normals[rank], out[rank] = normals[rank - 1], out[rank - 1]
                rank -= 1
            normals[rank], out[rank] = gain, flip
            n_new += n_new < limit
    n_all = n_new
    for position in range(len(flips)):
        if entries[position] >= 0:
            out[n_all] = flips[position]
            n_all += 1
    return n_new, n_all


@kernel
def learn(
    evidence: np.ndarray,
    typical: np.ndarray,
    subset: np.ndarray,
    flips: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Take in what each flip of `subset` gained. A failed score counts as a large loss."""
    typical[SUM] *= SCALE_MEMORY
    typical[COUNT] *= SCALE_MEMORY
    for position in range(len(gains)):
        if abs(gains[position]) < np.inf:
            typical[SUM] += abs(gains[position])
            typical[COUNT] += 1.0
    for position in range(len(gains)):
        flip, gain = flips[position], gains[position]
        if typical[SUM] > 0.0:
            gain *= typical[COUNT] / typical[SUM]
        if not abs(gain) < LARGEST_GAIN:
            gain = LARGEST_GAIN if gain > 0.0 else -LARGEST_GAIN
        evidence[SUM, flip] = MEMORY * evidence[SUM, flip] + (-gain if subset[flip] else gain)
        evidence[COUNT, flip] = MEMORY * evidence[COUNT, flip] + 1.0
