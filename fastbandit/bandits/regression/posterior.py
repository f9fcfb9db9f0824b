"""A logistic model's posterior, and the choice of kernel that updates it for each kind of batch."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg

from fastbandit.bandits.limits import bounded_array
from fastbandit.kernels.bandits.fit import laplace, regression
from fastbandit.kernels.bandits.fit.dual_ascent import dual_ascent_to_mode
from fastbandit.kernels.bandits.fit.lbfgs import history_size, lbfgs_to_mode
from fastbandit.kernels.bandits.fit.newton import work_size
from fastbandit.kernels.bandits.linalg.matrices import dense_rows, sparse_rows
from fastbandit.kernels.bandits.linalg.precision import normal_size
from fastbandit.kernels.bandits.linalg.vectors import padded

_COPIED_AT_ONCE = 2**15  # numbers; turning rows into columns is slow once they leave the cache
_SMALL_FIT = 200_000  # operations; factors then cost next to nothing, and are the most exact
_SMALL_COPY = 10**7  # numbers that sparse rows may be spread out to, however few are not zero


class Posterior:
    """Normal weights, the intercept last. `state` is laid out as the kernels' `Normal`.

    Each X is a float64 array or a sound CSR matrix without duplicates, `n_features` wide.
    """

    def __init__(self, n_features: int, intercept: bool, full: bool, lambda_: float) -> None:
        self.n_features, self.full = n_features, full
        self.n_dims = n_dims = n_features + intercept
        self.state = np.zeros(normal_size(n_dims, full))
        self.state[n_dims : 2 * n_dims] = lambda_

    @property
    def mean(self) -> np.ndarray:
        return self.state[: self.n_dims]

    @property
    def pivots(self) -> np.ndarray:
        return self.state[self.n_dims : 2 * self.n_dims]

    def root(self) -> np.ndarray:
        """The upper triangle F of a full model's precision FᵀF."""
        upper = self.state[2 * self.n_dims :].reshape(self.n_dims, -1)
        return (np.triu(upper, 1) + np.eye(self.n_dims)) * np.sqrt(self.pivots)[:, None]

    def deviations(self, normals: np.ndarray) -> np.ndarray:
        """Turn standard normals, weights in the last axis, into draws less the mean."""
        if not self.full:
            return normals / np.sqrt(self.pivots)
        columns = normals.reshape(-1, self.n_dims).T
        return linalg.solve_triangular(self.root(), columns).T.reshape(normals.shape)

    def narrowed(self, X: Any) -> tuple["Posterior", Any, np.ndarray | None]:
        """Leave out the columns that sparse rows do not touch, if these are most of them.

        Returns the posterior of the rest, their X, and their places in `state`; or no places.
        """
        if self.full or isinstance(X, np.ndarray) or 16 * X.nnz >= self.n_features:
            return self, X, None
        used, indices = np.unique(np.append(X.indices[: X.nnz], 0), return_inverse=True)
        part = Posterior(len(used), self.n_dims > self.n_features, False, 1.0)
        weights = np.append(used, np.arange(self.n_features, self.n_dims))
        places = np.append(weights, weights + self.n_dims)
        part.state = self.state[places]
        shape = X.shape[0], len(used)
        return part, type(X)((X.data[: X.nnz], indices[:-1], X.indptr), shape=shape), places

    def learn(self, X: Any, rewards: np.ndarray, weights: Any) -> None:
        """Make one Laplace update, or raise and change nothing."""
        part, X, places = self.narrowed(X)
        status, state = part._updated(X, rewards, weights)
        if status == laplace.NOT_FINITE:
            bounded_array("X", X if isinstance(X, np.ndarray) else X.data, 1, 2)
            raise ValueError("X is too large for this prior and these weights; rescale it")
        if status == laplace.UNFINISHED:
            from sklearn.exceptions import ConvergenceWarning  # live policies do without it

            message = "the mode was not reached; nearly parallel columns are the usual cause"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        if places is None:
            self.state = state.copy()
        else:
            self.state = self._prior()
            self.state[places] = state

    def evaluate(self, w: np.ndarray, X: Any, rewards: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient at `w`, with this posterior as the prior."""
        memory, out = self._memory(0, False, rewards, 1.0, w)
        opener, arrays = _as_rows(X)
        loss = regression.row_evaluator(opener)(self._prior(), memory, *self._shape(X), *arrays)
        return loss, out[: self.n_dims].copy()

    def _updated(self, X: Any, rewards: np.ndarray, weights: Any) -> tuple[int, np.ndarray]:
        n_rows, n_dims = self._shape(X)
        start, by_factors = self.state[:n_dims], n_rows * n_dims**2 <= _SMALL_FIT
        plain = isinstance(weights, float) and weights == 1 and rewards.dtype == bool
        if by_factors and plain and isinstance(X, np.ndarray):
            prior, memory = self._prior(), np.zeros(laplace.batch_size(n_rows, n_dims, True))
            regression.filler()(memory, prior, X, rewards, n_dims)
            status = regression.fit_columns(prior, memory, n_rows, n_dims, True)
            return status, memory[-normal_size(n_dims, True) :][: len(prior)]
        passes = 0 if by_factors else laplace.patience(n_rows, n_dims, self.full)
        shortcut: Callable
        if isinstance(X, np.ndarray):
            in_place = passes > 0 and not X.flags.f_contiguous
            shortcut, spare = lbfgs_to_mode, history_size(n_dims)
        else:
            shortcut, spare = dual_ascent_to_mode, 2 * n_dims
            in_place = not (self.full or by_factors)
            roomy = n_rows * n_dims <= max(_SMALL_COPY, 8 * X.nnz)
            passes = max(passes, 1) if roomy else laplace.MAX_PASSES
        if in_place:
            memory, state = self._memory(0, False, rewards, weights, start)
            opener, arrays = _as_rows(X)
            fitter = regression.row_fitter(opener, shortcut)
            status = fitter(self._prior(), memory, n_rows, n_dims, *arrays, np.empty(spare), passes)
            if status != laplace.UNFINISHED or passes == laplace.MAX_PASSES:
                return status, state
            start, by_factors = state[:n_dims], True

        height = padded(n_rows)
        factored = laplace.is_factored(n_dims, self.full)
        memory, state = self._memory(n_dims * height, factored, rewards, weights, start)
        columns = memory[: n_dims * height].reshape(n_dims, height)
        _copy_rows(X, columns[: self.n_features, :n_rows].T)
        if n_dims > self.n_features:
            columns[-1, :n_rows] = 1.0
        status = regression.fit_columns(self._prior(), memory, n_rows, n_dims, by_factors)
        return status, state[: len(self.state)]

    def _shape(self, X: Any) -> tuple[int, int]:
        return X.shape[0], self.n_dims

    def _prior(self) -> np.ndarray:
        # A read-only array, as from a memory map, would have the kernels compiled anew.
        return self.state if self.state.flags.writeable else self.state.copy()

    def _memory(
        self, offset: int, factored: bool, rewards: np.ndarray, weights: Any, start: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A fit's `Work` after `offset` zeros, and the view of it in which the result comes."""
        n_rows, n_dims = len(rewards), self.n_dims
        memory = np.zeros(offset + work_size(n_rows, n_dims, factored))
        memory[offset : offset + n_rows] = rewards
        offset += padded(n_rows)
        memory[offset : offset + n_rows] = weights
        result = memory[-normal_size(n_dims, factored) :]
        result[:n_dims] = start
        return memory, result


def _as_rows(X: Any) -> tuple[Callable, tuple]:
    """Arrays of one type whatever X has, so that each kernel is compiled once."""
    dense = isinstance(X, np.ndarray)
    sources = (X, (), ()) if dense else (X.data, X.indices, X.indptr)
    arrays = []
    for source, dtype in zip(sources, (np.float64, np.int32, np.int64), strict=True):
        arrays.append(np.require(source, dtype, ("C", "A")).reshape(-1).view())
        arrays[-1].flags.writeable = False
    return dense_rows if dense else sparse_rows, (*arrays, X.shape[1])


def _copy_rows(X: Any, out: np.ndarray) -> None:
    dense = isinstance(X, np.ndarray)
    if dense and (X.size <= _COPIED_AT_ONCE or X.flags.f_contiguous):
        out[...] = X
        return
    step = max(_COPIED_AT_ONCE // X.shape[1], 64)
    for start in range(0, len(out), step):
        rows = X[start : start + step]
        out[start : start + step] = rows if dense else rows.toarray()
