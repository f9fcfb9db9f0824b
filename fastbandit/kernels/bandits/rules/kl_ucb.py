"""KL-UCB (Garivier and Cappé, 2011), for the counting model and rewards from 0 to 1."""

from fastbandit.kernels.bandits.models.counts import beyond_rewards, untried
from fastbandit.kernels.bandits.rules.base import Rule
from fastbandit.kernels.bandits.rules.upper_bound import log_clock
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
from fastbandit.kernels.random import Stream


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
    return where(untried(variance), beyond_rewards(mean), odds)


KL_UCB = Rule(divergence_bound, level=log_clock)
