"""Confidence intervals for the mean of an estimator's terms, and for the difference of two.

A plain normal interval is far too narrow when rewards are rare or a few weights are large. So each
end allows for one more row, of large weight and extreme reward, that the log happens to lack.

Weights average 1 if the logger could play all that the target does. If they clearly fall short, the
shortfall is a share of the target's choices that the log says nothing about. The ends then come
from terms in which that share earns the lowest reward, and the highest (Manski's bounds).
"""

import math
import statistics
from dataclasses import dataclass

import numpy as np

from fastbandit.bandits.offline.estimators import Terms
from fastbandit.bandits.offline.log import Log

# The mean weight is clearly not 1 once it is this many standard errors away, which chance brings
# about in one log of a thousand, and also further than the rounding of propensities explains.
_CLEAR_ERRORS, _ROUNDING = 3.0, 1e-3


@dataclass(frozen=True, repr=False)
class Estimate:
    """A policy's estimated mean reward, as `evaluate` returns it. `float()` gives its value.

    Attributes
    ----------
    method : str
        The estimator that was used.
    value : float
        The estimated mean reward of an arm that the policy shows.
    low, high : float
        The ends of its confidence interval.
    standard_error : float
        The standard error of `value`. The interval is wider than this alone would make it.
    effective_sample_size : float
        How many rows of the policy's own log would be as informative: (Σw)²/Σw² for the importance
        weights w. For a replay it is the number of rows replayed.
    n_rows : int
        The number of rows in the log.
    unsupported : float
        The share of the policy's choices that the logger clearly did not make, or 0. If it is
        not 0, `value` is a guess, and the interval allows for any reward in that share.
    carrying_rows : int
        The fewest rows that make up half of the weighted rewards, measured from their median.

    Examples
    --------
    >>> import fastbandit as fb
    >>> arms, rewards = [0, 1] * 200, [1, 0, 0, 0] * 100
    >>> estimate = fb.evaluate([0] * 400, None, arms, rewards, 0.5, method="ips")
    >>> estimate.value, estimate.effective_sample_size, estimate.carrying_rows
    (0.5, 200.0, 50)
    """

    method: str
    value: float
    low: float
    high: float
    standard_error: float
    effective_sample_size: float
    n_rows: int
    unsupported: float
    carrying_rows: int

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        unsupported = f"; {self.unsupported:.1%} unsupported" if self.unsupported else ""
        return (
            f"Estimate({self.method}: {self.value:.4g}, from {self.low:.4g} to {self.high:.4g}; "
            f"effective sample size {self.effective_sample_size:,.0f} of {self.n_rows:,}"
            f"{unsupported})"
        )


def estimate(method: str, terms: Terms, log: Log, confidence: float) -> Estimate:
    value, weights = float(terms.values.mean()), terms.weights
    lowest, highest = log.reward_range
    # The extra row has the weight of the rows which count most, and at least an average one.
    share = _typical(weights) / min(weights.sum(), weights.size)
    down, up = share * max(value - lowest, 0.0), share * max(highest - value, 0.0)
    if method == "ips":  # nothing offsets a heavy row, so all of its reward counts
        heaviest = weights.max() / weights.size
        down, up = max(down, -heaviest * lowest), max(up, heaviest * highest)
    low, high = _ends(value, *_extreme_terms(terms, log), down, up, confidence)
    if log.reward_range == (0.0, 1.0):
        low, high = max(low, min(value, 0.0)), min(high, max(value, 1.0))
    size = float(weights.sum() / _typical(weights) / log.n_slots)
    error, unsupported = _standard_error(terms.values), max(-excess_weight(weights), 0.0)
    carrying = _carrying_rows(weights, log)
    return Estimate(method, value, low, high, error, size, log.n_rows, unsupported, carrying)


def difference(
    first: Terms, second: Terms, log: Log, confidence: float
) -> tuple[float, float, float]:
    """The first estimate less the second, and the ends of its interval, paired row by row."""
    if all(map(np.array_equal, first, second)):
        return 0.0, 0.0, 0.0
    value, gaps = float(np.mean(first.values - second.values)), first.weights - second.weights
    # The extra row may count more for either policy, even if no such row is in the log.
    ahead = _typical(np.maximum(gaps, 0.0)) or _typical(first.weights)
    behind = _typical(np.maximum(-gaps, 0.0)) or _typical(second.weights)
    mean = log.rewards.mean()
    below, above = mean - log.reward_range[0], log.reward_range[1] - mean
    down = max(ahead * below, behind * above) / gaps.size
    up = max(ahead * above, behind * below) / gaps.size
    (worst, best), (other_worst, other_best) = (_extreme_terms(t, log) for t in (first, second))
    return value, *_ends(value, worst - other_best, best - other_worst, down, up, confidence)


def excess_weight(weights: np.ndarray) -> float:
    """The mean weight less 1, or 0 if chance or rounding could explain that."""
    by_row = weights.mean(axis=1)
    excess = float(by_row.mean() - 1)
    # A log that lacks its heavy rows understates their variance; with them it would be the second.
    variance = max(by_row.var(), _typical(by_row) - 1)
    clear = abs(excess) > max(_CLEAR_ERRORS * math.sqrt(variance / len(by_row)), _ROUNDING)
    return excess if clear else 0.0


def _extreme_terms(terms: Terms, log: Log) -> tuple[np.ndarray, np.ndarray]:
    """Terms for the worst and the best that the unsupported share could earn, if there is one."""
    if excess_weight(terms.weights) >= 0:
        return terms.values, terms.values
    worst, best = (
        fill + np.mean(terms.weights * (log.rewards - fill), axis=1) for fill in log.reward_range
    )
    return worst, best


def _ends(
    value: float, worst: np.ndarray, best: np.ndarray, down: float, up: float, confidence: float
) -> tuple[float, float]:
    """The extra row moves a mean `down` or `up`, and adds the square of that to its variance."""
    deviations = statistics.NormalDist().inv_cdf(0.5 + confidence / 2)
    low = worst.mean() - down - deviations * math.hypot(_standard_error(worst), down)
    high = best.mean() + up + deviations * math.hypot(_standard_error(best), up)
    return min(float(low), value), max(float(high), value)


def _standard_error(values: np.ndarray) -> float:
    return float(values.std(ddof=1)) / math.sqrt(len(values))


def _typical(weights: np.ndarray) -> float:
    """The mean weight, with each row counted by its weight."""
    total = weights.sum()
    return float(np.vdot(weights, weights) / total) if total else 0.0


def _carrying_rows(weights: np.ndarray, log: Log) -> int:
    sizes = (weights * abs(log.rewards - np.median(log.rewards))).sum(axis=1)
    totals = np.sort(sizes if sizes.any() else weights.sum(axis=1))[::-1].cumsum()
    return int(totals.searchsorted(totals[-1] / 2)) + 1
