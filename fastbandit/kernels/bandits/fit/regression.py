"""The kernels that Python calls for a batch fit, when the model is not a bandit's arm.

`prior` is the memory of a `Normal`, in either form, and is only read. `memory` is a fit's, with the
rewards, weights and starting mean filled in. They overwrite it, and return one of `laplace`'s
statuses unless they say otherwise.
"""

import functools
import math
from collections.abc import Callable

import numba
import numpy as np

from fastbandit.kernels.bandits.direct import any_array, undispatched
from fastbandit.kernels.bandits.fit import laplace
from fastbandit.kernels.bandits.fit.newton import (
    Work,
    conjugate_gradients,
    negative_gradient,
    open_work,
)
from fastbandit.kernels.bandits.linalg.precision import normal_size, open_normal
from fastbandit.kernels.bandits.linalg.vectors import dot
from fastbandit.kernels.jit import inline, kernel, specialised
from fastbandit.kernels.lanes import flat


@inline
def tolerance(n_rows: int) -> float:
    """In posterior deviations. These shrink as 1/√n_rows, so weights keep about five digits."""
    return min(3e-6 * math.sqrt(n_rows), 1e-3)


@inline
def _is_full(prior: np.ndarray, n_dims: int) -> bool:
    return len(prior) > normal_size(n_dims, False)


@inline
def _checked(status: int, work: Work) -> int:
    """`status`, or NOT_FINITE if the posterior has overflowed."""
    finite = math.isfinite(dot(work.posterior.mean, work.posterior.pivots))
    return status if finite else laplace.NOT_FINITE


@kernel
def fit_columns(
    prior: np.ndarray, memory: np.ndarray, n_rows: int, n_dims: int, by_factors: bool
) -> int:
    """Fit the batch in `memory`, which is laid out by `laplace.view_batch`.

    `by_factors` rules out conjugate gradients.
    """
    full = _is_full(prior, n_dims)
    X, work = laplace.view_batch(flat(memory, 1), n_rows, n_dims, full)
    if not math.isfinite(dot(X.values, X.values)):
        return laplace.NOT_FINITE
    passes = 0 if by_factors else laplace.patience(n_rows, n_dims, full)
    normal = open_normal(flat(prior, 1), n_dims, full)
    return _checked(laplace.update(X, normal, work, tolerance(n_rows), passes), work)


@functools.cache
def filler() -> Callable:
    """The kernel that fills the `memory` of `fit_columns` with a few rows of weight 1.

    NumPy is too slow for that. One compiled form serves every order of X.
    """

    def fill_columns(
        memory: np.ndarray, prior: np.ndarray, X: np.ndarray, rewards: np.ndarray, n_dims: int
    ) -> None:
        n_rows, n_features = X.shape
        batch, work = laplace.open_batch(flat(memory, 1), n_rows, n_dims, True)
        for j in range(n_dims):
            work.posterior.mean[j] = prior[j]
            for row in range(n_rows):
                batch.values[j * batch.height + row] = X[row, j] if j < n_features else 1.0
        for row in range(n_rows):
            work.rewards[row], work.weights[row] = rewards[row], 1.0

    arrays = any_array(1), any_array(2), any_array(1, numba.boolean)
    return undispatched(kernel(fill_columns), *arrays, numba.intp)


@functools.cache
def row_fitter(open_rows: Callable, shortcut: Callable) -> Callable:
    """The kernel that fits `dense_rows` or `sparse_rows` where they lie; `memory` is only a `Work`.

    It tries `shortcut`, which is `lbfgs_to_mode` or `dual_ascent_to_mode`, with `scratch`. If that
    gives up, it goes on with up to `passes` of conjugate gradients. A full prior needs `passes` to
    be 0, and gets only its mode.
    """

    def fit_rows(
        prior: np.ndarray,
        memory: np.ndarray,
        n_rows: int,
        n_dims: int,
        values: np.ndarray,
        indices: np.ndarray,
        starts: np.ndarray,
        n_features: int,
        scratch: np.ndarray,
        passes: int,
    ) -> int:
        X = open_rows(flat(values, 1), indices, starts, n_rows, n_features)
        normal = open_normal(flat(prior, 1), n_dims, _is_full(prior, n_dims))
        work = open_work(flat(memory, 1), n_rows, n_dims, False)
        if shortcut(X, normal, work, flat(scratch, 1), tolerance(n_rows)):
            return _checked(laplace.REACHED, work)
        if passes == 0:
            return laplace.UNFINISHED
        status = laplace.find_mode(conjugate_gradients, X, normal, work, tolerance(n_rows), passes)
        laplace.set_diagonal_precision(X, normal, work)
        return _checked(status, work)

    return specialised(fit_rows, open_rows, shortcut)


@functools.cache
def row_evaluator(open_rows: Callable) -> Callable:
    """The kernel that returns the loss at the starting mean, and sets `Work.downhill` there."""

    def evaluate(
        prior: np.ndarray,
        memory: np.ndarray,
        n_rows: int,
        n_dims: int,
        values: np.ndarray,
        indices: np.ndarray,
        starts: np.ndarray,
        n_features: int,
    ) -> float:
        X = open_rows(flat(values, 1), indices, starts, n_rows, n_features)
        normal = open_normal(flat(prior, 1), n_dims, _is_full(prior, n_dims))
        work = open_work(flat(memory, 1), n_rows, n_dims, False)
        loss = laplace.loss(X, normal, work)
        negative_gradient(X, work, False)
        return loss

    return specialised(evaluate, open_rows)


@kernel
def find_other(labels: np.ndarray) -> int:
    """Where a second value first comes: 0 if there is none, and −1 if there is a third, or NaN."""
    other = 0
    while other < len(labels) and labels[other] == labels[0]:
        other += 1
    if other == len(labels):
        return 0
    first, second, strays = labels[0], labels[other], 0
    for label in labels:
        strays += (label != first) & (label != second)
    return -1 if strays else other
