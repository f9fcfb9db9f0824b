"""The Laplace update of a logistic model by a batch of weighted rows, with rewards in [0, 1].

For a prior of mean m and precision Q,

    loss(w) = ½ (w − m)ᵀQ(w − m) + Σ weight·(log(1 + exp(x·w)) − reward·x·w)

The new mean is the loss's minimum, and the new precision its Hessian there, or the diagonal of it.
A caller lays out memory with `open_batch`, fills it with `put_row`, and calls `update`.
"""

import math
from collections.abc import Callable
from typing import Any

from fastbandit.kernels.bandits.fit.newton import (
    Work,
    factor_hessian,
    newton_step,
    open_work,
    work_size,
)
from fastbandit.kernels.bandits.linalg.matrices import Columns, columns
from fastbandit.kernels.bandits.linalg.precision import Normal, times
from fastbandit.kernels.bandits.linalg.vectors import WIDTH, add, copy, dot, fill, padded
from fastbandit.kernels.jit import inline, routine
from fastbandit.kernels.lanes import View, flat, fma, like, maximum, sqrt, total, where
from fastbandit.kernels.maths import sigmoids

# How a fit ends: at the mode, out of steps or passes, or with an overflow or NaN.
REACHED, UNFINISHED, NOT_FINITE = range(3)
# A diagonal model factors its Hessian always up to NARROW weights, and never beyond WIDE.
NARROW, WIDE = 24, 512
MAX_PASSES = 100_000
_MAX_STEPS = 1000
_MAX_PROBES = 200


@routine
def evaluate_along_step(work: Work, length: float, start: int, stop: int) -> tuple[float, float]:
    """Overwrite some rows' residuals and curvatures with their values at w + length·step.

    Returns the first and second derivatives, by `length`, of those rows' part of the loss.
    """
    scores, moves = flat(work.scores, WIDTH), flat(work.moves, WIDTH)
    rewards, weights = flat(work.rewards, WIDTH), flat(work.weights, WIDTH)
    residuals, curvatures = flat(work.residuals, WIDTH), flat(work.curvatures, WIDTH)
    slope = curvature_sum = like(scores, 0.0)
    for row in range(start, stop, WIDTH):
        move, reward, weight = moves[row], rewards[row], weights[row]
        success, failure = sigmoids(fma(move, length, scores[row]))
        residuals[row] = residual = weight * (reward * failure - (1.0 - reward) * success)
        curvatures[row] = curvature = weight * success * failure
        slope, curvature_sum = (
            fma(residual, -move, slope),
            fma(curvature * move, move, curvature_sum),
        )
    return total(slope), total(curvature_sum)


@inline
def _search_line(work: Work, decrement: float, prior_slope: float, prior_curvature: float) -> float:
    """The multiple of the step at which the loss's slope is near 0, by bracketed Newton steps.

    The slope starts at −`decrement`, and the prior's part of it is prior_slope + prior_curvature ×
    length. It leaves the rows' residuals and curvatures at the length that it returns.
    """
    low, high, length = 0.0, math.inf, 1.0
    for _ in range(_MAX_PROBES):
        slope, curvature_sum = evaluate_along_step(work, length, 0, len(work.scores))
        slope += fma(prior_curvature, length, prior_slope)
        change = -slope / (curvature_sum + prior_curvature)
        # Past the minimum, a gentle slope may still be a long way up.
        if abs(slope) <= 0.1 * decrement and change >= -0.1 * length:
            return length
        if slope < 0.0:
            low = length
        else:
            high = length
        length += change
        if high == math.inf:
            length = min(length, 8.0 * low)
        elif not low + 0.05 * (high - low) < length < high - 0.05 * (high - low):
            length = 0.5 * (low + high) if low > 0.0 else 0.125 * high
        if not high - low > 1e-14 * low:
            break
    evaluate_along_step(work, low, 0, len(work.scores))
    return low


@inline
def largest_score_change(work: Work) -> float:
    """The most that the step changes the score of a row with weight. Overwrites `work.products`.

    A score beyond ±32 is saturated, and its change is measured relative to its size.
    """
    scores, moves = flat(work.scores, WIDTH), flat(work.moves, WIDTH)
    largest = like(scores, 0.0)
    for row in range(0, len(work.scores), WIDTH):
        move = abs(moves[row]) / maximum(abs(scores[row]) * (1 / 32), 1.0)
        largest = maximum(largest, where(flat(work.weights, WIDTH)[row] > 0.0, move, 0.0))
    flat(work.products, WIDTH)[0] = largest
    result = 0.0
    for lane in range(min(WIDTH, len(work.scores))):
        result = max(result, work.products[lane])
    return result


@routine
def evaluate_at_mean(X: Any, prior: Normal, work: Work) -> None:
    """Overwrite the scores, residuals, curvatures and prior gradient at w = `work.posterior.mean`.

    It also leaves w − m in `work.step`, and zeros in `work.moves`.
    """
    fill(work.scores, 0.0)
    fill(work.moves, 0.0)
    if dot(work.posterior.mean, work.posterior.mean) != 0.0:
        X.multiply(X, work.posterior.mean, 0, len(work.scores), work.scores)
        evaluate_along_step(work, 0.0, 0, len(work.scores))
    else:  # every σ is ½
        for row in range(0, len(work.scores), WIDTH):
            weight = flat(work.weights, WIDTH)[row]
            flat(work.residuals, WIDTH)[row] = weight * (flat(work.rewards, WIDTH)[row] - 0.5)
            flat(work.curvatures, WIDTH)[row] = weight * 0.25
    copy(work.step, work.posterior.mean)
    add(work.step, -1.0, prior.mean)
    times(prior, work.step, work.prior_gradient)


@inline
def loss(X: Any, prior: Normal, work: Work) -> float:
    """The loss at `work.posterior.mean`. Overwrites what `evaluate_at_mean` does."""
    evaluate_at_mean(X, prior, work)
    result = 0.5 * dot(work.step, work.prior_gradient)
    for row in range(X.n_rows):
        score, reward = work.scores[row], work.rewards[row]
        miss = (1.0 - reward) * score if score > 0.0 else -reward * score
        result += work.weights[row] * (miss + math.log1p(math.exp(-abs(score))))
    return result


@inline
def find_mode(
    find_step: Callable, X: Any, prior: Normal, work: Work, tolerance: float, passes_left: int
) -> int:
    """Move `work.posterior.mean` to the mode by Newton's method, and leave the curvatures there.

    `find_step` is one of the two in `newton`. It stops when the error left, in posterior deviations
    and in any score, is about `tolerance`. Returns REACHED, UNFINISHED or NOT_FINITE. It overwrites
    all of `work` but the rewards and weights.
    """
    evaluate_at_mean(X, prior, work)
    step, n_dims = work.step, len(work.step)
    drift = math.inf  # how far scores have moved since the Hessian was last computed
    forcing = 0.1
    for count in range(_MAX_STEPS + 20 * min(n_dims, X.n_rows)):
        if count > 10:
            # Saturated rows bend the loss sharply, and loose steps zigzag between the bends.
            forcing = max(0.5 * forcing, 1e-8)
        renew = drift > min(0.01 * n_dims, 0.3)
        drift = 0.0 if renew else drift
        floor = 0.5 * tolerance * (10.0 * forcing)
        relative_residual, passes = find_step(X, prior, work, renew, passes_left, forcing, floor)
        decrement = dot(step, work.downhill)  # the step's squared length, in posterior deviations
        if not 0.0 < decrement < math.inf:
            return REACHED if math.isfinite(decrement) else NOT_FINITE
        move = largest_score_change(work)
        # The error after the step: its size times the relative error of the quadratic model.
        error = max(sqrt(decrement), move) * (move + (relative_residual if passes else drift))
        times(prior, step, work.image)
        length = 1.0
        if error > tolerance:
            length = _search_line(
                work, decrement, dot(step, work.prior_gradient), dot(step, work.image)
            )
        else:
            evaluate_along_step(work, length, 0, len(work.scores))
        add(work.posterior.mean, length, step)
        add(work.prior_gradient, length, work.image)
        add(work.scores, length, work.moves)
        if error <= tolerance or length == 0.0:
            return REACHED
        drift += length * move
        passes_left -= passes
        if passes and passes_left <= 0:
            if not len(work.posterior.upper):
                break
            drift = math.inf
    return UNFINISHED


@inline
def set_diagonal_precision(X: Any, prior: Normal, work: Work) -> None:
    """work.posterior.pivots ← the prior's + Σ curvature·x²."""
    copy(work.posterior.pivots, prior.pivots)
    X.project(X, work.curvatures, 0, len(work.scores), work.posterior.pivots, True)


@inline
def patience(n_rows: int, n_dims: int, full: bool) -> int:
    """How many passes of conjugate gradients to try before changing to factors.

    It is about what a whole fit by factors would cost, which limits the time wasted.
    """
    if full or n_dims <= NARROW:
        return 0
    if n_dims > WIDE:
        return MAX_PASSES
    return 16 + n_dims // 2 + n_dims * n_dims // (4 * n_rows + n_dims)


@inline
def is_factored(n_dims: int, full: bool) -> bool:
    """Whether a fit has memory for the Hessian's factors."""
    return full or n_dims <= WIDE


@inline
def batch_size(n_rows: int, n_dims: int, full: bool) -> int:
    """The memory that `open_batch` needs."""
    return padded(n_rows) * n_dims + work_size(n_rows, n_dims, is_factored(n_dims, full))


@inline
def view_batch(memory: View, n_rows: int, n_dims: int, full: bool) -> tuple[Columns, Work]:
    """Views of `memory`: the batch's columns, and then the fit's `Work`. Python may call it too."""
    height = padded(n_rows)
    X = columns(memory[: height * n_dims], n_rows, height)
    return X, open_work(memory[height * n_dims :], n_rows, n_dims, is_factored(n_dims, full))


@inline
def open_batch(memory: View, n_rows: int, n_dims: int, full: bool) -> tuple[Columns, Work]:
    """`view_batch`, with the padding set to zero. `put_row` must then fill each of the rows.

    There must be at least one.
    """
    X, work = view_batch(memory, n_rows, n_dims, full)
    # Rewards and weights lie after the columns, like two more of them.
    for j in range(n_dims + 2):
        flat(memory, WIDTH)[(j + 1) * X.height - WIDTH] = 0.0
    return X, work


@inline
def weight_at(discount: float, age: int) -> float:
    """The weight that discounting leaves to a row after `age` rounds."""
    return discount ** float(age) if discount < 1.0 else 1.0


@inline
def put_row(X: Columns, work: Work, index: int, x: View, reward: float, weight: float) -> None:
    """Write row `index` of the batch. `x` includes the intercept's 1."""
    for j in range(len(work.step)):
        X.values[j * X.height + index] = x[j]
    work.rewards[index], work.weights[index] = reward, weight


@routine
def update(X: Columns, prior: Normal, work: Work, tolerance: float, passes: int) -> int:
    """Overwrite `work.posterior` with the posterior, in the prior's form, starting from its mean.

    `passes` is from `patience`. The status that it returns must be looked at: after UNFINISHED the
    posterior is that of the best point found, and after NOT_FINITE it is unusable.
    """
    status = find_mode(newton_step, X, prior, work, tolerance, passes)
    if len(prior.upper):
        factor_hessian(X, prior, work.curvatures, work.posterior, work.image)
    else:
        set_diagonal_precision(X, prior, work)
    return status


def update_cost(n_rows: float, n_dims: int, full: bool) -> float:
    """A rough count of the operations in `update`."""
    per_row = 40 + n_dims * (n_dims / 2 + 6 if full or n_dims <= NARROW else 30)
    return 4 * n_rows * per_row + 500 + (n_dims**3 if full or n_dims <= NARROW else 0)
