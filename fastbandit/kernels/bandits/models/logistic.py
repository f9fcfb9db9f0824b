"""What one reward in [0, 1] says about a normal score, under the logistic likelihood."""

import math

from fastbandit.kernels.bandits.layout import MATCH_MOMENTS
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
from fastbandit.kernels.maths import sigmoids

# Newton's method gains about 1 in the score per step while the likelihood is saturated, and σ
# levels off at 708.
_MAX_STEPS = 800


@inline
def evidence(mean: Value, variance: Value, reward: Value, settings: View) -> tuple[Value, Value]:
    """The slope and curvature with which a posterior absorbs the reward."""
    if settings[MATCH_MOMENTS]:
        return _matched(mean, variance, reward)
    return at_mode(mean, variance, reward)


@inline
def slope_and_curvature(score: Value, reward: Value) -> tuple[Value, Value]:
    """The log likelihood's first derivative, and minus its second."""
    success, failure = sigmoids(score)
    return reward * failure - (1.0 - reward) * success, success * failure


@inline
def _matched(mean: Value, variance: Value, reward: Value) -> tuple[Value, Value]:
    """Match the posterior's mean and variance, taking σ(z) for Φ(z·√(π/8))."""
    spread = fma(variance, math.pi / 8, 1.0)
    damping = 1.0 / sqrt(spread)
    slope, curvature = slope_and_curvature(mean * damping, reward)
    return slope * damping, curvature / (spread - variance * curvature)


@inline
def at_mode(mean: Value, variance: Value, reward: Value) -> tuple[Value, Value]:
    """Laplace: solve z = mean + variance·(reward − σ(z)).

    The equation bends only at z = 0, so from the point of the root's bracket nearest 0, Newton's
    steps lead steadily outward. A lane is done when its step barely does; the results are
    expanded about that last score, so their error is of the order of the step squared.
    """
    tolerance = 2e-2 if is_single(mean) else 1e-6
    highest = fma(variance, reward, mean)
    score = minimum(maximum(0.0, mean - variance * (1.0 - reward)), highest)
    slope = curvature = like(mean, 0.0)
    for _ in range(_MAX_STEPS):
        success, failure = sigmoids(score)
        residual = reward * failure - (1.0 - reward) * success
        bend = success * failure
        damping = 1.0 / fma(variance, bend, 1.0)
        step = fma(variance, residual, mean - score) * damping
        tilt = (failure - success) * step
        slope = residual - bend * step * fma(tilt, 0.5 * damping, 1.0)
        curvature = fma(bend, tilt, bend)
        moving = abs(score + step) > abs(score) + tolerance
        if not any_lane(moving):
            break
        score = where(moving, score + step, score)
    return slope, maximum(curvature, 0.0)
