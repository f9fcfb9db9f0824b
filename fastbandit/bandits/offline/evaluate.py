"""Estimates of a policy's mean reward from the log of another."""

import copy
import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastbandit.bandits.limits import bounded_array
from fastbandit.bandits.live.arms import REMOVED
from fastbandit.bandits.live.contexts import read_rewards
from fastbandit.bandits.policies.base import Policy
from fastbandit.bandits.policies.context_free import EGreedy
from fastbandit.bandits.policies.linear import LinUCB
from fastbandit.bandits.policies.logistic import LogisticUCB
from fastbandit.checks import finite_array, one_of, real_number, whole_number

METHODS = ("dr", "ips", "snips", "replay")
_FOLDS = 3
_CHUNK = 2**20  # rows × arms held at once
_LEAST_PROPENSITY = 1e-50


@dataclass(frozen=True)
class Estimate:
    """A mean reward, and its confidence interval from `low` to `high`."""

    method: str
    value: float
    low: float
    high: float
    standard_error: float
    effective_sample_size: float  # (Σ weights)² / Σ weights²; for replay, the rows that matched
    n_rows: int

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        return (
            f"Estimate({self.method}: {self.value:.4g}, from {self.low:.4g} to {self.high:.4g}; "
            f"effective sample size {self.effective_sample_size:,.0f} of {self.n_rows:,})"
        )


@dataclass(frozen=True)
class _Log:
    contexts: Any  # dense, CSR, or without columns
    places: np.ndarray
    rewards: np.ndarray
    propensities: np.ndarray
    n_arms: int

    def chunks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        step = max(_CHUNK // self.n_arms, 8)
        return (rows[start : start + step] for start in range(0, len(rows), step))

    def logged(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Each row's entry for the arm that was played, or 0 if that has been removed."""
        places = self.places[rows]
        return np.where(places == REMOVED, 0.0, table[np.arange(len(rows)), places])

    @property
    def reward_range(self) -> tuple[float, float]:
        low, high = float(self.rewards.min()), float(self.rewards.max())
        return (0.0, 1.0) if low >= 0 and high <= 1 else (low, high)


def evaluate(
    policy: Policy,
    contexts: Any,
    arms: Any,
    rewards: Any,
    propensities: Any,
    *,
    method: str = "dr",
    predictions: Any = None,
    confidence: float = 0.95,
    seed: int = 0,
) -> Estimate:
    """Estimate the mean reward that `policy` would earn, from a log. It is left unchanged.

    Parameters
    ----------
    contexts, arms, rewards : the log, as for `update`. Contexts may be None if they are unused.
    propensities : the chance that each logged arm had of being played, or one chance for all.
    method : "dr" (doubly robust), "ips" or "snips" value the policy as it stands. "replay" values
        a copy that goes on learning from the rows in which it plays the logged arm.
    predictions : for "dr", your own model's mean rewards, rows × `policy.arms`. By default a
        regression is fitted, each row's without that row.
    seed : for the folds of that regression, and the choices in a replay.
    """
    if not isinstance(policy, Policy):
        raise TypeError(f"policy must be a policy with arms, such as fb.LinTS(3), got {policy!r}")
    one_of("method", method, METHODS)
    confidence = real_number("confidence", confidence, 0, 1 - 1e-12, above=True)
    generator = np.random.default_rng(whole_number("seed", seed, 0))
    policy = copy.copy(policy)
    log = _read_log(policy, contexts, arms, rewards, propensities)
    n_rows = len(log.rewards)
    if predictions is not None:
        if method != "dr":
            raise ValueError(f'predictions serve only method="dr", not {method!r}')
        predictions = bounded_array("predictions", predictions, 2)
        if predictions.shape != (n_rows, log.n_arms):
            raise ValueError(
                f"predictions must be rows × arms, {n_rows, log.n_arms}, got {predictions.shape}"
            )

    if method == "replay":
        terms = _replayed(policy, log, generator)
        weights = np.ones(len(terms))
    else:
        weights, terms = _weighted(policy, log, method == "dr", predictions, generator)
    if not weights.any():
        raise ValueError("the log has no row in which this policy would play the logged arm")
    if method == "snips":
        weights = weights / weights.mean()
        value = np.mean(weights * log.rewards)
        terms = value + weights * (log.rewards - value)
    return _estimate(method, terms, weights, log, confidence)


def _read_log(policy: Policy, contexts: Any, arms: Any, rewards: Any, propensities: Any) -> _Log:
    arm_set = policy._arm_set()
    places, rewards = arm_set.places_of(arms), read_rewards(rewards, (-math.inf, math.inf))
    if len(rewards) < 2:
        raise ValueError(f"a log needs at least 2 rows, got {len(rewards)}")
    propensities = finite_array("propensities", propensities, 0, 1)
    if not propensities.ndim:
        propensities = np.full(len(rewards), propensities)
    live, read = policy._open(contexts)
    policy._keep(live, read)
    rows = read.rows.csr() if read.sparse else read.rows
    if not live.blueprint.n_dims and (contexts is None or read.single):
        rows = np.empty((len(rewards), 0))
    for name, column in ("contexts", rows), ("arms", places), ("propensities", propensities):
        if column.shape[0] != len(rewards):
            raise ValueError(f"got {len(rewards):,} rewards, but {column.shape[0]:,} {name}")
    impossible = (propensities < _LEAST_PROPENSITY) | (propensities > 1 + 1e-6)
    if impossible.any():
        row = impossible.argmax()
        raise ValueError(
            f"propensities must be above 0 and at most 1, got {propensities[row]:g} in row {row}"
        )
    return _Log(rows, places, rewards, propensities, arm_set.count)


def _weighted(
    policy: Policy,
    log: _Log,
    modelled: bool,
    predictions: np.ndarray | None,
    generator: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's importance weight, and its own estimate of the value."""
    weights, terms = np.empty((2, len(log.rewards)))
    fitted = modelled and predictions is None
    folds = generator.permutation(len(weights)) % (_FOLDS if fitted else 1)
    for fold in range(folds.max() + 1):
        model = _reward_model(log, folds != fold) if fitted else None
        for rows in log.chunks(np.flatnonzero(folds == fold)):
            contexts, surprises, guess = log.contexts[rows], log.rewards[rows], 0.0
            chances = policy.probabilities(contexts)
            weights[rows] = log.logged(chances, rows) / log.propensities[rows]
            means = None if predictions is None else predictions[rows]
            if model is not None:
                means = model.expected(contexts)
            if means is not None:
                guess = np.einsum("ij,ij->i", chances, means)
                surprises = surprises - log.logged(means, rows)
            terms[rows] = guess + weights[rows] * surprises
    return weights, terms


def _reward_model(log: _Log, training: np.ndarray) -> Policy:
    kind = LogisticUCB if log.reward_range == (0.0, 1.0) else LinUCB
    model = (kind if log.contexts.shape[1] else EGreedy)(log.n_arms)
    rows = np.flatnonzero(training & (log.places != REMOVED))
    model.update(log.places[rows], log.rewards[rows], log.contexts[rows])
    return model


def _replayed(policy: Policy, log: _Log, generator: np.random.Generator) -> np.ndarray:
    """The rewards that the policy earns as it learns from the rows where it plays the logged arm.

    Rows are first thinned to leave every arm as likely, as if the log had been uniform.
    """
    read_rewards(log.rewards, policy.reward_range)
    policy.seed = int(generator.integers(2**53))
    kept = generator.random(len(log.rewards)) * log.propensities < log.propensities.min()
    rows = np.flatnonzero(kept & (log.places != REMOVED))
    labels, dense, earned = policy._arm_set().labels, isinstance(log.contexts, np.ndarray), []
    feedback = rows.tolist(), log.places[rows].tolist(), log.rewards[rows].tolist()
    for row, place, reward in zip(*feedback, strict=True):
        x = log.contexts[row] if dense else log.contexts[row : row + 1]
        arm = policy.choose(x) if dense else policy.choose(x).item()
        if arm == labels[place]:
            policy.update(arm, reward, x)
            earned.append(reward)
    return np.array(earned)


def _estimate(
    method: str, terms: np.ndarray, weights: np.ndarray, log: _Log, confidence: float
) -> Estimate:
    """The mean of `terms`. Each end of its interval allows for one more row with an extreme reward.

    A plain normal interval is far too narrow when rewards are rare or a few weights are large.
    """
    value, error = float(terms.mean()), float(terms.std() / math.sqrt(max(len(terms) - 1, 1)))
    typical_weight = float(weights @ weights / weights.sum())
    size = float(weights.sum()) / typical_weight
    # That row has the weight of the rows which count most, and at least an average one.
    share = max(typical_weight / len(terms), 1 / size)
    deviations = statistics.NormalDist().inv_cdf(0.5 + confidence / 2)
    lowest, highest = log.reward_range
    down, up = share * max(value - lowest, 0.0), share * max(highest - value, 0.0)
    if method == "ips":  # nothing offsets a heavy row, so all of its reward counts
        heaviest = float(weights.max()) / len(terms)
        down, up = max(down, -heaviest * lowest), max(up, heaviest * highest)
    low = value - down - deviations * math.hypot(error, down)
    high = value + up + deviations * math.hypot(error, up)
    if log.reward_range == (0.0, 1.0):
        low, high = max(low, min(value, 0.0)), min(high, max(value, 1.0))
    return Estimate(method, value, low, high, error, size, len(log.rewards))
