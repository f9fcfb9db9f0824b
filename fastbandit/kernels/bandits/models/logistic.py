"""What one reward in [0, 1] says about a normal score, under the logistic likelihood."""

import math

from fastbandit.kernels.bandits.traits import having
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
_WIDE = 1.25


@having(log_odds=True)
@inline
def laplace(mean: Value, variance: Value, reward: Value, settings: View) -> tuple[Value, Value]:
    """The published update: the log likelihood's slope and curvature at the posterior's mode."""
    return at_mode(mean, variance, reward)


@having(log_odds=True)
@inline
def damped(mean: Value, variance: Value, reward: Value, settings: View) -> tuple[Value, Value]:
    """An update that needs no root, and by which no row can do much, however extreme it is.

    With κ² = 1 + π·variance/8, matching the posterior's moments gives the slope (reward − p)/κ and
    the curvature p(1 − p)/(κ² − variance·p(1 − p)), where p = σ(mean/κ). Here p is σ(mean), the
    chance that a policy reports, so that its errors average 0. But at a saturated mean that would
    never narrow a wide posterior, so beyond κ = 1.25 the curvature takes σ(1.25·mean/κ).
    """
    spread = fma(variance, math.pi / 8, 1.0)
    damping = 1.0 / sqrt(spread)
    slope, curvature = slope_and_curvature(mean, reward)
    if any_lane(damping * _WIDE < 1.0):
        curvature = slope_and_curvature(mean * minimum(damping * _WIDE, 1.0), reward)[1]
    return slope * damping, curvature / (spread - variance * curvature)


@inline
def slope_and_curvature(score: Value, reward: Value) -> tuple[Value, Value]:
    """The log likelihood's first derivative, and minus its second."""
    success, failure = sigmoids(score)
    return reward * failure - (1.0 - reward) * success, success * failure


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
        local_curvature = success * failure
        damping = 1.0 / fma(variance, local_curvature, 1.0)
        step = fma(variance, residual, mean - score) * damping
        tilt = (failure - success) * step
        slope = residual - local_curvature * step * fma(tilt, 0.5 * damping, 1.0)
        curvature = fma(local_curvature, tilt, local_curvature)
        moving = abs(score + step) > abs(score) + tolerance
        if not any_lane(moving):
            break
        score = where(moving, score + step, score)
    return slope, maximum(curvature, 0.0)
