"""One Laplace update of a posterior's state, by the kernel that suits the batch.

A state is the memory of the kernels' `Normal`. X is a float64 matrix or `SparseRows`, without the
intercept's column. No function here changes the state that it is given.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg

from fastbandit.bandits.limits import bounded_array
from fastbandit.bandits.sparse_rows import SparseRows
from fastbandit.kernels.bandits.fit import laplace, regression
from fastbandit.kernels.bandits.fit.dual_ascent import dual_ascent_to_mode
from fastbandit.kernels.bandits.fit.lbfgs import history_size, lbfgs_to_mode
from fastbandit.kernels.bandits.fit.newton import Work, fitted_state, open_work, work_size
from fastbandit.kernels.bandits.linalg.matrices import dense_rows, sparse_rows
from fastbandit.kernels.bandits.linalg.precision import (
    SMALLEST_PIVOT,
    Normal,
    normal_size,
    open_normal,
)

Matrix = np.ndarray | SparseRows

_COPIED_AT_ONCE = 2**15  # numbers; turning rows into columns is slow once they leave the cache
_SMALL_FIT = 200_000  # operations; factors then cost next to nothing, and are the most exact
_LARGE_FIT = 10**7  # operations, from which a full model's Hessians are worth avoiding
_SMALL_COPY = 10**7  # numbers that sparse rows may be spread out to, however few are not zero


def updated(
    state: np.ndarray, n_dims: int, X: Matrix, rewards: np.ndarray, weights: Any
) -> np.ndarray:
    """The state after a batch. It warns if the mode was not reached, and raises on overflow."""
    status, result = _fit(_writeable(state), n_dims, X, rewards, weights)
    if status == laplace.NOT_FINITE:
        if isinstance(X, np.ndarray):
            bounded_array("X", X, 2)
        raise ValueError("X is too large for this prior and these weights; rescale it")
    if status == laplace.UNFINISHED:
        from sklearn.exceptions import ConvergenceWarning  # live policies do without it

        message = "the mode was not reached; nearly parallel columns are the usual cause"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return result[: len(state)].copy()


def loss_and_gradient(
    state: np.ndarray, w: np.ndarray, X: Matrix, rewards: np.ndarray
) -> tuple[float, np.ndarray]:
    """What `updated` would minimise, at the weights `w`."""
    memory, work = _row_memory(rewards, 1.0, w)
    opener, arrays = _as_rows(X)
    loss = regression.row_evaluator(opener)(
        _writeable(state), memory, len(rewards), len(w), *arrays
    )
    return loss, -work.downhill


def precision_root(normal: Normal) -> np.ndarray:
    """The upper triangle F of a full model's precision FᵀF."""
    n_dims = len(normal.mean)
    unit = np.triu(normal.upper.reshape(n_dims, n_dims), 1) + np.eye(n_dims)
    return unit * np.sqrt(normal.pivots)[:, None]


def _fit(
    state: np.ndarray, n_dims: int, X: Matrix, rewards: np.ndarray, weights: Any
) -> tuple[int, np.ndarray]:
    n_rows, full = len(rewards), len(state) > normal_size(n_dims, False)
    dense, cost = isinstance(X, np.ndarray), n_rows * n_dims**2
    by_factors = cost <= _SMALL_FIT
    if (
        by_factors
        and dense
        and isinstance(weights, float)
        and weights == 1
        and rewards.dtype == bool
    ):
        memory = np.zeros(laplace.batch_size(n_rows, n_dims, True))
        regression.filler()(memory, state, X, rewards, n_dims)
        status = regression.fit_columns(state, memory, n_rows, n_dims, True)
        return status, fitted_state(memory, n_dims, True)

    prior = open_normal(state, n_dims, full)
    start, passes = prior.mean, 0 if by_factors else laplace.patience(n_rows, n_dims, full)
    shortcut: Callable
    if isinstance(X, np.ndarray):
        shortcut, scratch = lbfgs_to_mode, history_size(n_dims)
        # Each Hessian of a full model costs more than the shortcut's passes together.
        tall = n_rows >= 10 * n_dims > 10 * laplace.NARROW and cost >= _LARGE_FIT
        in_place = tall if full else passes > 0 and not X.flags.f_contiguous
    else:
        shortcut, scratch, in_place = dual_ascent_to_mode, 2 * n_dims, not (full or by_factors)
        roomy = n_rows * n_dims <= max(_SMALL_COPY, 8 * len(X.values))
        passes = max(passes, 1) if roomy else laplace.MAX_PASSES
    if in_place:
        memory, work = _row_memory(rewards, weights, start)
        opener, arrays = _as_rows(X)
        fit_rows = regression.row_fitter(opener, shortcut)
        status = fit_rows(state, memory, n_rows, n_dims, *arrays, np.empty(scratch), passes)
        if not full and (status != laplace.UNFINISHED or passes == laplace.MAX_PASSES):
            return status, fitted_state(memory, n_dims, False)
        if status == laplace.REACHED and (result := _full_state(prior, X, work)) is not None:
            return status, result
        start, by_factors = work.posterior.mean, True

    memory = np.zeros(laplace.batch_size(n_rows, n_dims, full))
    batch, work = laplace.view_batch(memory, n_rows, n_dims, full)
    _fill(work, rewards, weights, start)
    rows = batch.values.reshape(n_dims, batch.height)[:, :n_rows].T
    _copy_rows(X, rows[:, : X.shape[1]])
    rows[:, X.shape[1] :] = 1.0
    status = regression.fit_columns(state, memory, n_rows, n_dims, by_factors)
    return status, fitted_state(memory, n_dims, laplace.is_factored(n_dims, full))


def _full_state(prior: Normal, X: Any, work: Work) -> np.ndarray | None:
    """A full model's state at the shortcut's mode, or None if the Hessian there shows it is off."""
    (n_rows, n_features), mean = X.shape, work.posterior.mean
    root, n_dims = precision_root(prior), len(mean)
    hessian = root.T @ root
    downhill = hessian @ (prior.mean - mean)
    block = np.empty((max(_COPIED_AT_ONCE // n_dims, 256), n_dims))
    for start in range(0, n_rows, len(block)):
        span = slice(start, min(start + len(block), n_rows))
        scaled, scales = block[: span.stop - start], np.sqrt(work.curvatures[span, None])
        np.multiply(X[span], scales, out=scaled[:, :n_features])
        scaled[:, n_features:] = scales
        hessian += scaled.T @ scaled
        downhill[:n_features] += work.residuals[span] @ X[span]
    downhill[n_features:] += work.residuals.sum()
    root, failure = linalg.lapack.dpotrf(hessian)
    pivots = np.diag(root) ** 2
    if failure or not (pivots > SMALLEST_PIVOT * np.diag(hessian)).all():
        return None
    step = linalg.cho_solve((root, False), downhill)
    if not step @ downhill <= regression.tolerance(n_rows) ** 2:
        return None
    state = np.empty(normal_size(n_dims, True))
    normal = open_normal(state, n_dims, True)
    normal.mean[:], normal.pivots[:] = mean + step, pivots
    normal.upper[:] = (root / np.diag(root)[:, None]).ravel()
    return state


def _row_memory(rewards: np.ndarray, weights: Any, start: np.ndarray) -> tuple[np.ndarray, Work]:
    """The memory of a fit that reads X where it lies, and its views."""
    shape = len(rewards), len(start), False
    memory = np.zeros(work_size(*shape))
    work = open_work(memory, *shape)
    _fill(work, rewards, weights, start)
    return memory, work


def _fill(work: Work, rewards: np.ndarray, weights: Any, start: np.ndarray) -> None:
    work.rewards[: len(rewards)], work.weights[: len(rewards)] = rewards, weights
    work.posterior.mean[:] = start


def _writeable(state: np.ndarray) -> np.ndarray:
    # A read-only array, as from a memory map, would have the kernels compiled anew.
    return state if state.flags.writeable else state.copy()


def _as_rows(X: Matrix) -> tuple[Callable, tuple]:
    """Arrays of one type whatever X has, so that each kernel is compiled once."""
    sources = (X, (), ()) if isinstance(X, np.ndarray) else (X.values, X.columns, X.starts)
    arrays = []
    for source, dtype in zip(sources, (np.float64, np.int32, np.int64), strict=True):
        arrays.append(np.require(source, dtype, ("C", "A")).reshape(-1).view())
        arrays[-1].flags.writeable = False
    return dense_rows if isinstance(X, np.ndarray) else sparse_rows, (*arrays, X.shape[1])


def _copy_rows(X: Matrix, out: np.ndarray) -> None:
    if isinstance(X, SparseRows):
        out[X.row_of_entries(), X.columns] = X.values
    elif X.size <= _COPIED_AT_ONCE or X.flags.f_contiguous:
        out[...] = X
    else:
        step = max(_COPIED_AT_ONCE // X.shape[1], 64)
        for start in range(0, len(out), step):
            out[start : start + step] = X[start : start + step]
