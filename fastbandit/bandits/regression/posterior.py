"""The normal posterior of a logistic model's weights: full, diagonal or centred."""

import copy
from typing import Any, Self

import numpy as np
from scipy import linalg
from scipy.special import expit

from fastbandit.bandits.regression import solver
from fastbandit.bandits.regression.solver import Matrix
from fastbandit.kernels.bandits.linalg.precision import Normal, normal_size, open_normal

# A column is centred if its mean accounts for more than this share of its sum of squares. It is
# then not zero in about as large a share of the rows, which bounds what sparse rows lose.
_CENTRED_SHARE = 1 / 8


class Posterior:
    """Normal weights with a full or a diagonal precision. The intercept is the last.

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


class CentredPosterior(Posterior):
    """Weights that are independent once the features are centred, for models too wide to be full.

    A diagonal precision takes the weight of a feature such as 20 ± 3 to be known as soon as the
    intercept is, and stops learning it. This form also keeps the intercept's row of the precision,
    `sums` = Σ curvature·x. That over the intercept's own precision is each feature's centre c. The
    weights w and the score at the centre, b + c·w, are independent, so a batch is a diagonal update
    on x − c. Memory and time stay those of a diagonal model.

    `mean` and `pivots` are the mean and the precision's diagonal for the features as given.
    """

    def __init__(self, n_features: int, lambda_: float) -> None:
        super().__init__(n_features, True, False, lambda_)
        self.sums = np.zeros(self.n_dims)
        self.centred = np.zeros(0, np.int64)  # the columns; any other's centre is taken as 0

    def prior(self) -> Posterior:
        return CentredPosterior(self.n_features, self.lambda_)

    def deviations(self, normals: np.ndarray) -> np.ndarray:
        diagonal, centre = self._about_centre()
        draws = diagonal.deviations(normals)
        draws[..., -1] -= draws[..., self.centred] @ centre
        return draws

    def evaluate(self, w: np.ndarray, X: Matrix, rewards: np.ndarray) -> tuple[float, np.ndarray]:
        (diagonal, centre), w = self._about_centre(), w.copy()
        w[-1] += w[self.centred] @ centre
        loss, gradient = diagonal.evaluate(w, self._shifted(X, centre), rewards)
        gradient[self.centred] += gradient[-1] * centre
        return loss, gradient

    def _update(self, X: Matrix, rewards: np.ndarray, weights: Any) -> None:
        diagonal, centre = self._about_centre()
        before, centred = diagonal.pivots, self.centred
        diagonal._update(self._shifted(X, centre), rewards, weights)
        mean, gained = diagonal.mean, diagonal.pivots - before
        mean[-1] -= mean[centred] @ centre
        scores = X @ mean[:-1] + mean[-1]
        curvatures = weights * expit(scores) * expit(-scores)
        sums = np.append(curvatures @ X, 0.0)
        gained[centred] += centre * (2 * sums[centred] - centre * gained[-1])  # x² from (x − c)²
        diagonal.pivots[:] = self.pivots + gained
        self.state, self.sums = diagonal.state, self.sums + sums
        shares = self.sums / self.pivots[-1] * self.sums / self.pivots
        self.centred = np.flatnonzero(shares > _CENTRED_SHARE)

    def _about_centre(self) -> tuple[Posterior, np.ndarray]:
        """The diagonal posterior of w and b + c·w, and c for the centred columns."""
        diagonal, centred = Posterior(self.n_features, True, False, 1.0), self.centred
        diagonal.state[:] = self.state
        centre, squares = self.sums[centred] / self.pivots[-1], self.pivots[centred]
        diagonal.mean[-1] += self.mean[centred] @ centre
        # The floor is the rounding error of the subtraction.
        diagonal.pivots[centred] = np.maximum(
            squares - self.sums[centred] * centre, 1e-15 * squares
        )
        return diagonal, centre

    def _shifted(self, X: Matrix, centre: np.ndarray) -> Matrix:
        if not len(centre):
            return X
        offsets = np.zeros(self.n_features)
        offsets[self.centred] = centre
        return X - offsets

    def _always_kept(self) -> np.ndarray:
        return np.append(self.centred, 0)

    def _marginal(self, kept: np.ndarray, n_features: int) -> Self:
        part = super()._marginal(kept, n_features)
        part.sums, part.centred = self.sums[kept], kept.searchsorted(self.centred)
        return part

    def _write_back(self, part: Any, kept: np.ndarray) -> None:
        self.sums = np.require(self.sums, requirements="W")
        super()._write_back(part, kept)
        self.sums[kept], self.centred = part.sums, kept[part.centred]
