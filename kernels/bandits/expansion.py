"""An arm's loss as a cubic about an earlier mode, so that rows can come and go without a refit.

The logistic loss's higher derivatives are at most its second. So if no row's score has moved by
more than s from the anchor, the cubic's precision is within 1 − (1 − s)·eˢ of the true one, and
its mode within about s²·eˢ/6 of the distance moved, in posterior deviations.
"""

from typing import NamedTuple

from fastbandit.kernels.bandits.normal import Normal, factorise, open_normal, solve, times
from fastbandit.kernels.bandits.runs import add, copy, dot, fill
from fastbandit.kernels.jit import inline, routine
from fastbandit.kernels.lanes import View, fma
from fastbandit.kernels.maths import sigmoids

_REACH = 0.17  # the largest s: deviations are then within 0.82%
_SETTLED = 0.002  # a last step that moves no score further adds 0.1% to that
_MEAN_ERROR = 0.008
_MAX_STEPS = 6
# The largest xᵀΣx of any row, and how many of the form's own deviations make a true one, squared.
LEVERAGE, INFLATION = range(2)


class Expansion(NamedTuple):
    bounds: View
    anchor: Normal  # any precision would make the bounds hold; the posterior's makes them tight
    sums: View  # gradient | Hessian | its derivative by each weight; matrices as upper halves


@inline
def expansion_size(n_dims: int) -> int:
    return 2 + n_dims * (n_dims + 3) + (n_dims + 1) * n_dims * (n_dims + 1) // 2


@inline
def open_expansion(memory: View, n_dims: int) -> Expansion:
    sums = memory[2 + n_dims * (n_dims + 2) : expansion_size(n_dims)]
    return Expansion(memory[:2], open_normal(memory[2:], n_dims, True), sums)


@inline
def restart(expansion: Expansion, precisions: View, full: bool, scratch: View) -> None:
    """Empty the sums, once the anchor is set. `precisions` are those of a diagonal form."""
    n_dims = len(precisions)
    fill(expansion.sums, 0.0)
    inflation = 1.0
    for j in range(0 if full else n_dims):
        fill(scratch[:n_dims], 0.0)
        scratch[j] = 1.0
        solve(expansion.anchor, scratch)
        inflation = max(inflation, scratch[j] * precisions[j])
    expansion.bounds[LEVERAGE], expansion.bounds[INFLATION] = 0.0, inflation


@routine
def count_row(expansion: Expansion, x: View, reward: float, weight: float, scratch: View) -> None:
    """Add a row to the sums. A negative weight takes it out."""
    bounds, anchor, sums = expansion
    n_dims = len(x)
    success, failure = sigmoids(dot(x, anchor.mean))
    if weight > 0.0:
        copy(scratch[:n_dims], x)
        solve(anchor, scratch)
        bounds[LEVERAGE] = max(bounds[LEVERAGE], dot(x, scratch))
    n_pairs = 0
    for i in range(n_dims):
        for j in range(i, n_dims):
            scratch[n_pairs] = x[i] * x[j]
            n_pairs += 1
    add(sums[:n_dims], weight * ((1.0 - reward) * success - reward * failure), x)
    curvature = weight * success * failure
    for k in range(n_dims + 1):
        factor = curvature * (failure - success) * x[k - 1] if k else curvature
        add(sums[n_dims + k * n_pairs : n_dims + (k + 1) * n_pairs], factor, scratch)


@inline
def minimise(expansion: Expansion, lambda_: float, out: Normal, full: bool, scratch: View) -> bool:
    """Move `out` from the mean it holds to the cubic's posterior. Says whether that will do."""
    bounds, anchor, sums = expansion
    mean, pivots, upper = out
    n = len(mean)
    n_pairs = n * (n + 1) // 2
    shift, step, image, diagonal = (
        scratch[:n],
        scratch[n : 2 * n],
        scratch[2 * n :],
        scratch[3 * n :],
    )
    hessian, change = sums[n:], scratch[4 * n : 4 * n + n_pairs]
    for _ in range(_MAX_STEPS):
        fill(change, 0.0)
        for k in range(n):
            shift[k] = mean[k] - anchor.mean[k]
            step[k] = fma(lambda_, mean[k], sums[k])
            add(change, shift[k], hessian[(k + 1) * n_pairs :])
        pair = 0
        for i in range(n):
            diagonal[i] = upper[i * n + i] = hessian[pair] + change[pair] + lambda_
            slope = fma(change[pair], 0.5, hessian[pair]) * shift[i]
            for j in range(i + 1, n):
                pair += 1
                upper[i * n + j] = hessian[pair] + change[pair]
                halfway = fma(change[pair], 0.5, hessian[pair])
                slope = fma(halfway, shift[j], slope)
                step[j] = fma(halfway, shift[i], step[j])
            step[i] += slope
            pair += 1
        if not factorise(out):
            return False
        solve(out, step)
        add(mean, -1.0, step)
        times(anchor, step, image)
        if bounds[LEVERAGE] * dot(step, image) <= _SETTLED**2:
            add(shift, -1.0, step)
            times(anchor, shift, image)
            reach = bounds[LEVERAGE] * dot(shift, image)  # s², by Cauchy and Schwarz
            times(out, shift, image)
            distance = dot(shift, image) * bounds[INFLATION]
            if not full:
                copy(pivots, diagonal)
            return reach <= _REACH**2 and (reach / 4) ** 2 * distance <= _MEAN_ERROR**2
    return False
