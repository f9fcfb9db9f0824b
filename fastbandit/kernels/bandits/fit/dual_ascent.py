"""A quicker route to a diagonal model's mode for sparse batches: dual coordinate ascent.

With the prior's means m and precisions q, the mode is w = m + Σ residual·x/q. The rows' residuals
are the dual variables: each row in turn corrects its own, given the others'. If rows share few
columns, a few sweeps over them reach the mode, at a third of the cost of Newton's method. If not,
it gives up after a few.
"""

import math

import numpy as np

from fastbandit.kernels.bandits.fit.laplace import set_diagonal_precision
from fastbandit.kernels.bandits.fit.newton import Work
from fastbandit.kernels.bandits.linalg.matrices import Rows
from fastbandit.kernels.bandits.linalg.precision import Normal
from fastbandit.kernels.bandits.models.logistic import at_mode, slope_and_curvature
from fastbandit.kernels.jit import inline, routine
from fastbandit.kernels.lanes import View, flat, fma, prefetch
from fastbandit.kernels.maths import GOLDEN

_SLOWEST = 0.3  # it gives up once a sweep shrinks the duality gap by less than this factor
_MAX_SWEEPS = 100


@inline
def dual_ascent_to_mode(X: Rows, prior: Normal, work: Work, pairs: View, tolerance: float) -> bool:
    """Try to overwrite `work.posterior` with the posterior. If it returns False, that is unchanged.

    `work.residuals` must start at 0; they and the curvatures are overwritten. `pairs` is scratch
    for each weight's mean and prior variance, side by side to share a cache line.
    """
    n_dims = len(prior.mean)
    for j in range(n_dims):
        pairs[2 * j], pairs[2 * j + 1] = prior.mean[j], 1.0 / prior.pivots[j]
    previous = math.inf
    for sweep in range(1, _MAX_SWEEPS):
        # A fixed order is slow whenever all rows share a column, such as the intercept.
        stride = int(sweep * sweep * GOLDEN % 1.0 * X.n_rows)
        while math.gcd(stride, X.n_rows) != 1:
            stride += 1
        gap, largest_change = _sweep(X, work, pairs, stride % X.n_rows)
        expected_gap = gap * (gap / previous if sweep > 1 else 1.0)
        if expected_gap <= tolerance * tolerance and largest_change <= tolerance:
            for j in range(n_dims):
                work.posterior.mean[j] = pairs[2 * j]
            set_diagonal_precision(X, prior, work)
            return True
        if not gap < _SLOWEST * previous:
            break
        previous = gap
    return False


@inline
def _next(row: int, stride: int, n_rows: int) -> int:
    return row + stride - (n_rows if row + stride >= n_rows else 0)


@routine
def _sweep(X: Rows, work: Work, pairs: View, stride: int) -> tuple[float, float]:
    """Correct every row's residual once, visiting rows `stride` apart, and update `pairs` to match.

    Returns twice the duality gap that it found, and the largest change of a row's score.
    """
    values, n_rows, last = X.values, X.n_rows, 2 * X.n_features
    indices, starts = X.indices, X.starts
    index_view, start_view = flat(indices, 1), flat(starts, 1)
    intercept, intercept_variance = (
        (pairs[last], pairs[last + 1]) if len(pairs) > last else (0.0, 0.0)
    )
    gap = largest_change = 0.0
    row, near, far, farthest = 0, 2 * stride % n_rows, 4 * stride % n_rows, 6 * stride % n_rows
    for _ in range(n_rows):
        # Each row is fetched in three stages, since each stage's addresses come from the last.
        prefetch(start_view, farthest)
        for k in range(starts[far], starts[far + 1] + 7, 8):
            prefetch(values, k)
            prefetch(index_view, k)
        for k in range(starts[near], starts[near + 1]):
            prefetch(pairs, 2 * indices[np.uint64(k)])
        prefetch(work.rewards, near)
        prefetch(work.weights, near)
        prefetch(work.residuals, near)
        prefetch(work.curvatures, near)

        score, variance = intercept, intercept_variance
        for k in range(starts[row], starts[row + 1]):
            value, j = values[k], 2 * indices[np.uint64(k)]
            score = fma(value, pairs[j], score)
            variance = fma(value * value, pairs[j + 1], variance)
        old, weight = work.residuals[row], work.weights[row]
        reward = work.rewards[row]
        slope, curvature = slope_and_curvature(score, reward)
        change = (weight * slope - old) / fma(variance, weight * curvature, 1.0)
        if not abs(change) * variance < 0.5:  # too far for one of Newton's steps
            slope, curvature = at_mode(score - variance * old, variance * weight, reward)
            change = weight * slope - old
        work.residuals[row], work.curvatures[row] = old + change, weight * curvature
        largest_change = max(largest_change, abs(change) * variance)
        gap += change * change * (variance + 1.0 / (weight * curvature + 1e-300))
        intercept = fma(change, intercept_variance, intercept)
        for k in range(starts[row], starts[row + 1]):
            j = 2 * indices[np.uint64(k)]
            pairs[j] = fma(values[k] * pairs[j + 1], change, pairs[j])
        row, near = _next(row, stride, n_rows), _next(near, stride, n_rows)
        far, farthest = _next(far, stride, n_rows), _next(farthest, stride, n_rows)
    if len(pairs) > last:
        pairs[last] = intercept
    return gap, largest_change
