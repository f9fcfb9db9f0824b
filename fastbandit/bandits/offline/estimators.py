"""Each estimator as a mean of terms, one for each row of the log.

With π the target's chance of a logged arm and p its propensity, the importance weight is w = π/p.

    ips     w·r
    dr      Σₐ π(a)·m(a) + w·(r − m), for predictions m (Dudík, Langford and Li, 2011)
    snips   v + w·(r − v)/mean(w), with v = Σ w·r / Σ w: the linear part of that ratio
    replay  snips, with a w that is 1/min(p) in the rows replayed and 0 in the others

The term of a ranking is the mean over its slots.
"""

from typing import NamedTuple

import numpy as np

from fastbandit.bandits.live.contexts import read_rewards
from fastbandit.bandits.offline.log import Log
from fastbandit.bandits.offline.targets import ArmPolicy, Candidates, Target

METHODS = ("dr", "ips", "snips", "replay")


class Terms(NamedTuple):
    values: np.ndarray  # for each row; their mean is the estimate
    weights: np.ndarray  # rows × slots

    @classmethod
    def empty(cls, log: Log) -> "Terms":
        return cls(np.empty(log.n_rows), np.empty(log.rewards.shape))


def add_terms(
    target: Target, log: Log, rows: np.ndarray, means: np.ndarray | None, out: Terms
) -> None:
    """Write the doubly robust terms of some rows, or without predicted `means` those of IPS."""
    chances, places, residuals = target.chances(log, rows), log.places[rows], log.rewards[rows]
    out.weights[rows] = weights = np.take_along_axis(chances, places, 1) / log.propensities[rows]
    predicted = 0.0
    if means is not None:
        predicted = np.einsum("ij,ij->i", chances, means)
        residuals = residuals - np.take_along_axis(means, places, 1)
    out.values[rows] = (predicted + (weights * residuals).sum(axis=1)) / log.n_slots


def self_normalised(weights: np.ndarray, log: Log) -> Terms:
    shares = weights / weights.mean()
    value = np.mean(shares * log.rewards)
    return Terms(value + np.mean(shares * (log.rewards - value), axis=1), weights)


def replay_weights(target: Target, log: Log, generator: np.random.Generator) -> np.ndarray:
    """The weights of the rows in which the target plays the logged arm (Li and others, 2011).

    Each row is first kept with chance min(p)/p, which leaves all arms as likely, as in a uniform
    log. A policy learns from the rows that match; a table of chances has nothing to learn.
    """
    if log.n_slots > 1:
        raise ValueError('method="replay" cannot value rankings; use "dr"')
    seed, least = int(generator.integers(2**53)), log.propensities.min()
    draws = generator.random(log.rewards.shape) * log.propensities / least
    if isinstance(target, ArmPolicy | Candidates):
        learner = target.policy if isinstance(target, ArmPolicy) else target.policy.policy
        read_rewards(log.rewards[:, 0], learner.reward_range)
        learner.seed = seed
        matched = draws < 1
        matched[matched] = [target.replay(log, row) for row in np.flatnonzero(matched).tolist()]
    else:
        logged = [
            np.take_along_axis(target.chances(log, r), log.places[r], 1) for r in log.chunks()
        ]
        matched = draws < np.vstack(logged)
    return matched / least
