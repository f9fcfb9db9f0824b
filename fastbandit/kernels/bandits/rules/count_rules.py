"""Rules for arms without context, whose predicted variance is 1/pulls."""

from fastbandit.kernels.bandits.models.counts import short_of, untried
from fastbandit.kernels.bandits.rules.base import Rule
from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import (
    Value,
    View,
    any_lane,
    fma,
    is_single,
    like,
    maximum,
    minimum,
    polynomial,
    sqrt,
    where,
)
from fastbandit.kernels.maths import exp, log
from fastbandit.kernels.random import Stream, beta_odds


@inline
def _beyond_rewards(mean: Value) -> Value:
    return like(mean, 1e30 if is_single(mean) else 1e200)


@inline
def beta_draw(mean: Value, variance: Value, level: float, settings: View, stream: Stream) -> Value:
    """The odds of a draw from the Beta posterior. The settings are the prior's two counts."""
    pulls = 1.0 / variance
    failures = fma(maximum(1.0 - mean, 0.0), pulls, settings[1])
    return beta_odds(stream, fma(mean, pulls, settings[0]), failures)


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
    """UCB1, on `counts.predict_deviation`."""
    return where(untried(deviation), _beyond_rewards(mean), fma(deviation, level, mean))


@inline
def divergence_bound(
    mean: Value, variance: Value, level: float, settings: View, stream: Stream
) -> Value:
    """The largest q with pulls·KL(mean, q) ≤ level, as its odds.

    Halley's method starts from an upper bound. q and 1 − q are both kept, for their digits.
    """
    allowed = maximum(minimum(variance * level, 60.0), 1e-25)
    success, failure = maximum(mean, 1e-30), maximum(1.0 - mean, 1e-7 if is_single(mean) else 1e-16)
    # KL is at least gap²/(2·the largest x(1 − x) between the mean and q), and −H(mean) − (1 −
    # mean)·log(1 − q), where the entropy H is at most (1 − mean)·(1 − log(1 − mean)).
    lower = allowed + sqrt(allowed * fma(2.0, success, allowed))
    spread = where(success > 0.5, success * failure, 0.25)
    gap = minimum(lower, sqrt(2.0 * spread * allowed))
    least = failure * exp(maximum(-allowed / failure - success, -40.0))
    rest = maximum(failure - gap, least)
    bound = where(rest > least, success + gap, 1.0 - least)
    tolerance = 2e-2 if is_single(mean) else 1e-4
    moving = allowed < 15.0 * failure  # beyond, q is 1 to seven digits and the bound is exact
    for _ in range(50):
        gap = maximum(bound - success, 1e-30)
        excess = fma(success, log(success / bound), fma(failure, log(failure / rest), -allowed))
        # The step in the depth −log(1 − q), in which KL is convex and nearly straight.
        bent = excess * success * rest
        step = excess * bound * gap / maximum(fma(gap, gap, -0.5 * bent), 0.5 * gap * gap + 1e-35)
        moving = moving & (abs(step) < 2.0)
        move = where(moving, rest * step * polynomial(step, (1.0, 1 / 2, 1 / 6)), 0.0)
        bound, rest = bound - move, rest + move
        moving = moving & (abs(step) > tolerance * gap) & (bound > success)
        if not any_lane(moving):
            break
    # Arms that have always paid all have q = 1.
    odds = where(mean < 1.0, bound / rest, like(mean, 1e28))
    return where(untried(variance), _beyond_rewards(mean), odds)


@inline
def explore_or_mean(
    mean: Value, variance: Value, level: float, settings: View, stream: Stream
) -> Value:
    """Arms short of their pulls, the setting, come first, the least pulled ahead."""
    urgency = _beyond_rewards(mean) * minimum(variance, 2.0)
    return where(short_of(variance, settings[0]), urgency, mean)


BETA_THOMPSON = Rule(beta_draw)
UCB1 = Rule(hoeffding_bound, level=root_log_clock)
KL_UCB = Rule(divergence_bound, level=log_clock)
EXPLORE_THEN_COMMIT = Rule(explore_or_mean)
