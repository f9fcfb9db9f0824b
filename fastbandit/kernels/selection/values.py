"""What each feature is worth, learned across subsets: adding it gains that, removing it loses it.

`evidence` is 2 × features: a fading sum of the gains seen, and their fading count. Gains are
measured against `typical`, a fading sum and count of their recent sizes, so any metric will do.
"""

import math

import numpy as np

from fastbandit.kernels.jit import inline, kernel
from fastbandit.kernels.selection.subsets import NO_FLIP, has_hash

SUM, COUNT = range(2)
PRIOR_COUNT = 0.5
MEMORY = 0.7  # a feature's worth changes with its company, so old gains fade quickly
SCALE_MEMORY = 0.9
LARGEST_GAIN = 3.0
FURTHER_FLIP = 0.95  # the chance that a move goes on from a subset that would do
BALANCE = 0.5


@inline
def _expected_gain(evidence: np.ndarray, subset: np.ndarray, unit: int) -> float:
    worth = evidence[SUM, unit] / (evidence[COUNT, unit] + PRIOR_COUNT)
    return -worth if subset[unit] else worth


@inline
def _excess(size: int, low: int, high: int) -> int:
    return size - high if size > high else low - size if size < low else 0


@inline
def _is_new(table: tuple, proposed: np.ndarray, n_proposed: int, code: int) -> bool:
    is_new = not has_hash(table[0], table[1], code)
    for earlier in range(n_proposed):
        is_new &= proposed[earlier] != code
    return is_new


@kernel
def propose(
    evidence: np.ndarray,
    table: tuple,
    space: tuple,
    subset: np.ndarray,
    normals: np.ndarray,
    draws: np.ndarray,
    scratch: tuple,
    out: np.ndarray,
) -> tuple[int, int]:
    """Write to `out` up to `len(draws)` moves to unscored subsets, then the scored single flips.

    Return how many are new and how many in all. A row of `draws` is uniform, and as wide as `out`.
    Its first number picks a run of `normals`, which gives one Thompson sample of all gains. The
    move takes that sample's best flips in turn. The row's other numbers say whether it goes on
    once it has arrived at a new subset within the limits.

    `table` is the slots, entries and codes of the subsets scored, and `space` the units' weights
    with the least and greatest size. `scratch` is three floats a unit, and an integer a draw.
    """
    slots, entries, codes = table
    weights, low, high = space
    means, spreads, gains, proposed = scratch
    own_code = own_size = n_members = n_new = 0
    for unit in range(len(subset)):
        own_code ^= codes[unit] * subset[unit]
        own_size += weights[unit] * subset[unit]
        n_members += subset[unit]
    # The best of many draws is high by luck, which would favour the direction with more flips.
    handicap = BALANCE * math.log((len(subset) - n_members + 1) / (n_members + 1))
    for unit in range(len(subset)):
        means[unit] = _expected_gain(evidence, subset, unit) - handicap * (not subset[unit])
        spreads[unit] = 1.0 / math.sqrt(evidence[COUNT, unit] + PRIOR_COUNT)

    width = out.shape[1]
    for draw in range(len(draws)):
        first = int(draws[draw, 0] * (len(normals) - len(subset)))
        for unit in range(len(subset)):
            gains[unit] = means[unit] + spreads[unit] * normals[np.uintp(first + unit)]
        code, size, length = own_code, own_size, 0
        for depth in range(width):
            # A first flip may leave the limits, and a later one must head back.
            excess = _excess(size, low, high)
            allowed = excess - (excess > 0) if depth else np.inf
            best, most, arrives = NO_FLIP, -np.inf, False
            for unit in range(len(subset)):
                if gains[unit] > most:
                    after = size + (-weights[unit] if subset[unit] else weights[unit])
                    excess = _excess(after, low, high)
                    is_new = not excess and _is_new(table, proposed, n_new, code ^ codes[unit])
                    if is_new or (depth + 1 < width and excess <= allowed):
                        best, most, arrives = unit, gains[unit], is_new
            if best == NO_FLIP:
                break
            out[n_new, depth], gains[best] = best, -np.inf
            code ^= codes[best]
            size += -weights[best] if subset[best] else weights[best]
            if arrives:
                length, proposed[n_new] = depth + 1, code
                if length < width and draws[draw, length] >= FURTHER_FLIP:
                    break
        for depth in range(length, width):
            out[n_new, depth] = NO_FLIP
        n_new += length > 0

    n_all = n_new
    for unit in range(len(subset)):
        after = own_size + (-weights[unit] if subset[unit] else weights[unit])
        if low <= after <= high and has_hash(slots, entries, own_code ^ codes[unit]):
            for depth in range(width):
                out[n_all, depth] = NO_FLIP if depth else unit
            n_all += 1
    return n_new, n_all


@kernel
def learn(
    evidence: np.ndarray,
    typical: np.ndarray,
    subset: np.ndarray,
    moves: np.ndarray,
    scores: np.ndarray,
    own_score: float,
) -> None:
    """Take in the scores of the first moves from `subset`. A failed one counts as a large loss.

    The flips of a move share equally in what it gained beyond their expected gains.
    """
    own_score = own_score if own_score > -np.inf else 0.0
    typical[SUM] *= SCALE_MEMORY
    typical[COUNT] *= SCALE_MEMORY
    for move in range(len(scores)):
        if scores[move] > -np.inf:
            typical[SUM] += abs(scores[move] - own_score)
            typical[COUNT] += 1.0
    for move in range(len(scores)):
        surprise, length = scores[move] - own_score, 0
        if typical[SUM] > 0.0:
            surprise *= typical[COUNT] / typical[SUM]
        if not abs(surprise) < LARGEST_GAIN:
            surprise = LARGEST_GAIN if surprise > 0.0 else -LARGEST_GAIN
        while length < moves.shape[1] and moves[move, length] != NO_FLIP:
            surprise -= _expected_gain(evidence, subset, moves[move, length])
            length += 1
        for depth in range(length):
            unit = moves[move, depth]
            gain = _expected_gain(evidence, subset, unit) + surprise / length
            evidence[SUM, unit] = MEMORY * evidence[SUM, unit] + (-gain if subset[unit] else gain)
            evidence[COUNT, unit] = MEMORY * evidence[COUNT, unit] + 1.0
