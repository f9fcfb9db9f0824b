"""Upper confidence bounds from a normal posterior (LinUCB), and from counts (UCB1)."""

import math

from fastbandit.kernels.bandits.models.counts import beyond_rewards, untried
from fastbandit.kernels.bandits.rules.base import Rule
from fastbandit.kernels.bandits.traits import having
from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import Value, View, fma, sqrt, where
from fastbandit.kernels.maths import log
from fastbandit.kernels.random import Stream


# The highest of n normal numbers lies about √(2 ln n) deviations out.
@having(reach=lambda settings, n_arms: 2 * math.log(n_arms) / max(settings[0], 1e-30))
@inline
def optimistic(mean: Value, variance: Value, level: float, settings: View, stream: Stream) -> Value:
    """mean + √(α·variance); the setting is α."""
    return mean + sqrt(variance * settings[0])


@inline
def log_clock(clock: float, settings: View) -> float:
    """α·ln t, where t stops at the horizon that a discount sets; these are the settings."""
    return settings[0] * log(max(min(clock, settings[1]), 2.0))


@inline
def root_log_clock(clock: float, settings: View) -> float:
    return sqrt(2.0 * log_clock(clock, settings))


@inline
def hoeffding_bound(
    mean: Value, deviation: Value, level: float, settings: View, stream: Stream
) -> Value:
    """mean + √(2α·ln t / pulls), on `counts.predict_deviation`."""
    return where(untried(deviation), beyond_rewards(mean), fma(deviation, level, mean))


@inline
def scaled_bound(
    mean: Value, deviation: Value, level: float, settings: View, stream: Stream
) -> Value:
    """The same for `scaled_counts`, where an untried arm's deviation is beyond all rewards."""
    return fma(deviation, max(level, 1e-15), mean)


UPPER_BOUND = Rule(optimistic)
UCB1 = Rule(hoeffding_bound, level=root_log_clock)
SCALED_UCB1 = Rule(scaled_bound, level=root_log_clock)
