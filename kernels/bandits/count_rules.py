"""Rules for arms without context, whose predicted variance is 1/pulls."""

from fastbandit.kernels.bandits.choice import Rule
from fastbandit.kernels.bandits.counts import short_of, untried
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
def hoeffding_bound(
    mean: Value, variance: Value, level: float, settings: View, stream: Stream
) -> Value:
    return where(untried(variance), _beyond_rewards(mean), mean + sqrt(variance * (2.0 * level)))


@inline
def divergence_bound(
    mean: Value, variance: Value, level: float, settings: View, stream: Stream
) -> Value:
    """The largest q with pulls·KL(mean, q) ≤ level, as the depth −log(1 − q).

    KL is convex in the depth, so Newton's steps fall steadily from any upper bound.
    """
    allowed = minimum(variance * level, 1e6)
    failure = maximum(1.0 - mean, 1e-20)
    entropy = -fma(mean, log(maximum(mean, 1e-30)), failure * log(failure))
    budget = allowed + entropy
    gap = minimum(sqrt(0.5 * allowed), allowed + sqrt(allowed * fma(2.0, mean, allowed)))
    depth = budget / failure
    depth = where(gap < failure, minimum(depth, -log(maximum(failure - gap, 1e-30))), depth)
    tolerance = 1e-3 if is_single(mean) else 1e-8
    moving = depth < 30.0  # deeper, q is 1 and the first bound is exact
    for _ in range(50):
        if not any_lane(moving):
            break
        bound = maximum(1.0 - exp(-depth), 1e-30)
        excess = fma(failure, depth, -fma(mean, log(bound), budget))
        step = excess * bound / maximum(bound - mean, 1e-30)
        moving = moving & (step > 0.0) & (step < depth)
        depth = where(moving, depth - step, depth)
        moving = moving & (step > tolerance * depth)
    # Arms that have always paid all have q = 1.
    depth = where(mean < 1.0, depth, like(mean, 1e28))
    return where(untried(variance), _beyond_rewards(mean), depth)


@inline
def explore_or_mean(
    mean: Value, variance: Value, level: float, settings: View, stream: Stream
) -> Value:
    """Arms short of their pulls, the setting, come first, the least pulled ahead."""
    urgency = _beyond_rewards(mean) * minimum(variance, 2.0)
    return where(short_of(variance, settings[0]), urgency, mean)


BETA_THOMPSON = Rule(beta_draw)
UCB1 = Rule(hoeffding_bound, level=log_clock)
KL_UCB = Rule(divergence_bound, level=log_clock)
EXPLORE_THEN_COMMIT = Rule(explore_or_mean)
