"""The normal posterior of a logistic model's weights, with a full or diagonal precision."""

import copy
from typing import Any, Self

import numpy as np
from scipy import linalg

from fastbandit.bandits.regression import solver
from fastbandit.bandits.regression.solver import Matrix
from fastbandit.kernels.bandits.linalg.precision import Normal, normal_size, open_normal


class Posterior:
    """Normal weights, the intercept last, that learn by the textbook Laplace update.

    Each X is a float64 matrix or `SparseRows`, `n_features` wide.
    """

    def __init__(self, n_features: int, intercept: bool, full: bool, lambda_: float) -> None:
        self.n_features, self.n_dims, self.full = n_features, n_features + intercept, full
        self.state = np.zeros(normal_size(self.n_dims, full))
        self.pivots[:] = self.lambda_ = lambda_

    def prior(self) -> "Posterior":
        """A posterior of this form that has learnt nothing."""
        return Posterior(self.n_features, self.n_dims > self.n_features, self.full, self.lambda_)

    @property
    def normal(self) -> Normal:
        return open_normal(self.state, self.n_dims, self.full)

    @property
    def mean(self) -> np.ndarray:
        return self.normal.mean

    @property
    def pivots(self) -> np.ndarray:
        return self.normal.pivots

    def root(self) -> np.ndarray:
        """The upper triangle F of a full model's precision FᵀF."""
        return solver.precision_root(self.normal)

    def deviations(self, normals: np.ndarray) -> np.ndarray:
        """Turn standard normals, weights in the last axis, into draws less the mean."""
        if not self.full:
            return normals / np.sqrt(self.pivots)
        columns = normals.reshape(-1, self.n_dims).T
        return linalg.solve_triangular(self.root(), columns).T.reshape(normals.shape)

    def evaluate(self, w: np.ndarray, X: Matrix, rewards: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient at `w`, with this posterior as the prior."""
        return solver.loss_and_gradient(self.state, w, X, rewards)

    def learn(self, X: Matrix, rewards: np.ndarray, weights: Any) -> None:
        """Make one Laplace update, or raise and change nothing."""
        part, X, kept = self.narrowed(X)
        part._update(X, rewards, weights)
        if kept is not None:
            self.assign(part, kept)

    def swap_classes(self) -> None:
        """Become the posterior of the same rows with every reward reversed."""
        self.mean[:] *= -1

    def narrowed(self, X: Matrix) -> tuple[Self, Matrix, np.ndarray | None]:
        """Leave out the columns that sparse rows do not touch, if these are most of them.

        Returns the posterior of the weights that are kept, their X, and their indices; or this
        posterior, X and None.
        """
        if self.full or isinstance(X, np.ndarray) or 16 * len(X.values) >= self.n_features:
            return self, X, None
        X, columns = X.narrowed(also=self._always_kept())
        kept = np.append(columns, np.arange(self.n_features, self.n_dims))
        return self._marginal(kept, len(columns)), X, kept

    def assign(self, part: "Posterior", kept: np.ndarray | None) -> None:
        """Take over the weights of `part`, which is shaped as `narrowed` gave it."""
        if kept is None:
            vars(self).update(vars(part))
        else:
            self._write_back(part, kept)

    def _update(self, X: Matrix, rewards: np.ndarray, weights: Any) -> None:
        self.state = solver.updated(self.state, self.n_dims, X, rewards, weights)

    def _always_kept(self) -> np.ndarray:
        return np.zeros(1, np.int64)  # so that empty rows leave a column

    def _marginal(self, kept: np.ndarray, n_features: int) -> Self:
        part = copy.copy(self)
        part.n_features, part.n_dims = n_features, len(kept)
        part.state = np.empty(normal_size(len(kept), False))
        part.mean[:], part.pivots[:] = self.mean[kept], self.pivots[kept]
        return part

    def _write_back(self, part: Any, kept: np.ndarray) -> None:
        self.state = np.require(self.state, requirements="W")
        self.mean[kept], self.pivots[kept] = part.mean, part.pivots
