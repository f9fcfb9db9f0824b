"""A narrow arm's loss as a cubic about an earlier mode, so that rows come and go without a refit.

The logistic loss's higher derivatives are at most its second. So if no row's score has moved by
more than s from the anchor, the cubic's precision is within 1 − (1 − s)·eˢ of the true one, and
its mode within about s²·eˢ/6 of the distance moved, in posterior deviations.
"""

from typing import NamedTuple

from fastbandit.kernels.bandits.fit.newton import factor_hessian
from fastbandit.kernels.bandits.layout import reward_of
from fastbandit.kernels.bandits.learners.ring import (
    FIELDS,
    MEAN_ERROR,
    SHORTCUT,
    WAIT,
    Ring,
    fields_of,
    open_refit,
    refit,
    slot_at,
)
from fastbandit.kernels.bandits.linalg.precision import (
    Normal,
    factorise,
    normal_size,
    open_normal,
    solve,
    times,
    write_arm,
)
from fastbandit.kernels.bandits.linalg.vectors import add, copy, dot, fill, scale
from fastbandit.kernels.jit import inline, routine
from fastbandit.kernels.lanes import View, fma
from fastbandit.kernels.maths import sigmoids

_REACH = 0.17  # the largest s: deviations are then within 0.82%
_SETTLED = 0.002  # a last step that moves no score further adds 0.1% to that
_MAX_STEPS = 6
_UNKNOWN = 1e200
# The largest xᵀΣx of any row; how many of the form's own deviations make a true one, squared; and
# the largest xᵀx, which bounds a move better if a few rows are rare among many.
_LEVERAGE, _INFLATION, _LONGEST, _BOUNDS = range(4)
_MANY_ROWS = 1000


class _Expansion(NamedTuple):
    bounds: View
    anchor: Normal  # any precision would make the bounds hold; the posterior's makes them tight
    sums: View  # gradient | Hessian | its derivative by each weight; matrices as upper halves


@inline
def expansion_size(n_dims: int) -> int:
    return _BOUNDS + n_dims * (n_dims + 3) + (n_dims + 1) * n_dims * (n_dims + 1) // 2


@inline
def _expansion_of(arm: View, n_dims: int) -> _Expansion:
    memory = arm[len(arm) - FIELDS - expansion_size(n_dims) : len(arm) - FIELDS]
    sums = memory[_BOUNDS + normal_size(n_dims, True) :]
    return _Expansion(memory[:_BOUNDS], open_normal(memory[_BOUNDS:], n_dims, True), sums)


@inline
def fade(ring: Ring, arm: View, kept: float) -> None:
    scale(_expansion_of(arm, ring.n_dims).sums, kept)


@inline
def note(ring: Ring, arm: View, place: int, weight: float) -> None:
    slot, n_dims = slot_at(ring, place), ring.n_dims
    _count_row(
        _expansion_of(arm, n_dims), slot[:n_dims], reward_of(slot, n_dims), weight, ring.scratch
    )


@routine
def refresh(ring: Ring, arm: View) -> None:
    """The field SHORTCUT is 1 more than the updates that the expansion has served."""
    fields, n_dims, full = fields_of(arm), ring.n_dims, ring.full
    if fields[SHORTCUT]:
        posterior = open_normal(ring.scratch, n_dims, True)
        copy(posterior.mean, arm)
        scratch = ring.scratch[normal_size(n_dims, True) :]
        if _minimise(ring, _expansion_of(arm, n_dims), posterior, scratch):
            write_arm(posterior, arm, full)
            fields[SHORTCUT] += 1.0
            return
        # An expansion costs about as much as n_dims/2 refits. If it saved fewer, do without.
        if fields[SHORTCUT] <= n_dims // 2:
            fields[WAIT] = 4 * n_dims
        fields[SHORTCUT] = 0.0
    _expand(ring, arm)


@routine
def _expand(ring: Ring, arm: View) -> None:
    prior, X, work = open_refit(ring, arm)
    if not refit(ring, arm, prior, X, work):
        return
    fields, n_dims, scratch = fields_of(arm), ring.n_dims, ring.scratch
    expansion = _expansion_of(arm, n_dims)
    copy(expansion.anchor.mean, arm)
    factor_hessian(X, prior, work.curvatures, expansion.anchor, work.image)
    x, spare = work.step, scratch[len(scratch) - expansion_size(n_dims) :]
    _restart(expansion, work.posterior.pivots, ring.full, spare)
    expansion.bounds[_LONGEST] = 0.0 if X.n_rows > _MANY_ROWS else _UNKNOWN
    for index in range(X.n_rows):
        for j in range(n_dims):
            x[j] = X.values[j * X.height + index]
        _count_row(expansion, x, work.rewards[index], work.weights[index], spare)
    fields[SHORTCUT] = 1.0


@inline
def _restart(expansion: _Expansion, precisions: View, full: bool, scratch: View) -> None:
    """Empty the sums, once the anchor is set. `precisions` are those of a diagonal form."""
    n_dims = len(precisions)
    fill(expansion.sums, 0.0)
    inflation = 1.0
    for j in range(0 if full else n_dims):
        fill(scratch[:n_dims], 0.0)
        scratch[j] = 1.0
        solve(expansion.anchor, scratch)
        inflation = max(inflation, scratch[j] * precisions[j])
    expansion.bounds[_LEVERAGE], expansion.bounds[_INFLATION] = 0.0, inflation


@routine
def _count_row(expansion: _Expansion, x: View, reward: float, weight: float, scratch: View) -> None:
    """Add a row to the sums. A negative weight takes it out."""
    bounds, anchor, sums = expansion
    n_dims = len(x)
    success, failure = sigmoids(dot(x, anchor.mean))
    if weight > 0.0:
        copy(scratch[:n_dims], x)
        solve(anchor, scratch)
        bounds[_LEVERAGE] = max(bounds[_LEVERAGE], dot(x, scratch))
        if bounds[_LONGEST] < _UNKNOWN:
            bounds[_LONGEST] = max(bounds[_LONGEST], dot(x, x))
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
def _minimise(ring: Ring, expansion: _Expansion, out: Normal, scratch: View) -> bool:
    """Move `out` from the mean it holds to the cubic's posterior. Says whether that will do."""
    bounds, anchor, sums = expansion
    mean, pivots, upper = out
    n, lambda_, full = len(mean), ring.lambda_, ring.full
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
        step[n - 1] -= lambda_ * ring.prior_intercept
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
        if bounds[_LEVERAGE] * dot(step, image) <= _SETTLED**2:
            add(shift, -1.0, step)
            times(anchor, shift, image)
            reach = bounds[_LEVERAGE] * dot(shift, image)  # s², by Cauchy and Schwarz
            if bounds[_LONGEST] < _UNKNOWN:
                reach = min(reach, bounds[_LONGEST] * dot(shift, shift))
            times(out, shift, image)
            distance = dot(shift, image) * bounds[_INFLATION]
            if not full:
                copy(pivots, diagonal)
            return reach <= _REACH**2 and (reach / 4) ** 2 * distance <= MEAN_ERROR**2
    return False
