"""The default's two posteriors, whose predicted rate stays at the observed one."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from fastbandit.bandits.regression.posterior import Posterior
from fastbandit.bandits.regression.solver import Matrix

_ALLOWED_EXCESS = 0.5  # standard deviations of the number of successes
# A column is centred if its mean accounts for more than this share of its sum of squares. It is
# then not zero in about as large a share of the rows, which bounds what sparse rows lose.
_CENTRED_SHARE = 1 / 8


class Totals(NamedTuple):
    """Sums over the rows learnt, each with its weight, and its chance p when it was learnt."""

    curvature: float = 0.0  # Σ p(1 − p)
    skew: float = 0.0  # Σ p(1 − p)(1 − 2p), the next derivative
    excess: float = 0.0  # how many more successes the model predicts for them than one fit would


class CalibratedPosterior(Posterior):
    """A posterior whose intercept makes up for the drift of Laplace updates. By default it is full.

    One fit of all rows predicts as many successes as there were, but for the prior. An update holds
    to that only to first order in its step s. The earlier rows' predictions also change by
    ½ Σ p(1 − p)(1 − 2p)(x·s)², which for rare clicks is positive at every step. This class sums up
    that excess, and takes it out of the intercept whenever it has grown enough to matter.
    """

    def __init__(self, n_features: int, lambda_: float, full: bool = True) -> None:
        super().__init__(n_features, True, full, lambda_)
        self.totals = Totals()

    def prior(self) -> Posterior:
        return type(self)(self.n_features, self.lambda_)

    def swap_classes(self) -> None:
        super().swap_classes()
        self.totals = Totals(self.totals.curvature, -self.totals.skew, -self.totals.excess)

    def _update(self, X: Matrix, rewards: np.ndarray, weights: Any) -> None:
        old_mean = self.mean
        super()._update(X, rewards, weights)
        mean = self.mean
        self._calibrate(mean, mean - old_mean, X, rewards, weights, 0.0)

    def _calibrate(
        self,
        mean: np.ndarray,
        step: np.ndarray,
        X: Matrix,
        rewards: np.ndarray,
        weights: Any,
        overlooked: float,
    ) -> np.ndarray:
        """Bring `totals` up to date, and maybe move the intercept in `mean`, which `step` led to.

        `overlooked` is any first-order excess. Returns the curvatures of the batch's rows.
        """
        curvature, skew, excess = self.totals
        leans = np.tanh(0.5 * (X @ mean[:-1] + mean[-1]))  # 2p − 1
        if curvature > 0:
            # At the mode, Q·s = Xᵀ·residuals. That gives sᵀQs without Q; less the parts due to the
            # prior and to a shift of all scores, it is the earlier rows' Σ p(1 − p)(x·s)².
            residuals, slopes = weights * (rewards - 0.5 - 0.5 * leans), step[:-1]
            total = residuals.sum()
            spread = residuals @ (X @ slopes) + total * step[-1]
            spread -= self.lambda_ * (slopes @ slopes) + total**2 / (curvature + self.lambda_)
            excess += overlooked + 0.5 * skew / curvature * max(spread, 0.0)
        curvatures = 0.25 * weights * (1.0 - leans * leans)
        curvature, skew = curvature + curvatures.sum(), skew - curvatures @ leans
        precision = curvature + self.lambda_
        if abs(excess) > _ALLOWED_EXCESS * math.sqrt(precision):
            mean[-1] -= min(
                max(excess / precision, -1.0), 1.0
            )  # no further does the expansion hold
            excess = 0.0
        self.totals = Totals(curvature, skew, excess)
        return curvatures


class CentredPosterior(CalibratedPosterior):
    """Weights that are independent once the features are centred, for models too wide to be full.

    A diagonal precision takes the weight of a feature such as 20 ± 3 to be known as soon as the
    intercept is, and stops learning it. This form also keeps the intercept's row of the precision,
    `sums` = Σ curvature·x. That over the intercept's own precision is each feature's centre c. The
    weights w and the score at the centre, b + c·w, are independent, so a batch is a diagonal update
    on x − c. Memory and time stay those of a diagonal model.

    `mean` and `pivots` are the mean and the precision's diagonal for the features as given.
    """

    def __init__(self, n_features: int, lambda_: float) -> None:
        super().__init__(n_features, lambda_, full=False)
        self.sums = np.zeros(self.n_dims)
        self.centred = np.zeros(0, np.int64)  # the columns; any other's centre is taken as 0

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
        (diagonal, centre), centred, old_mean = self._about_centre(), self.centred, self.mean
        old_pivots = diagonal.pivots
        diagonal._update(self._shifted(X, centre), rewards, weights)
        mean, gained = diagonal.mean, diagonal.pivots - old_pivots
        mean[-1] -= mean[centred] @ centre
        step = mean - old_mean
        # The update took the centres of the other columns for 0, so it missed this much.
        overlooked = self.sums @ step - self.sums[centred] @ step[centred]
        sums = np.append(self._calibrate(mean, step, X, rewards, weights, overlooked) @ X, 0.0)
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
        self.sums[kept], self.centred, self.totals = part.sums, kept[part.centred], part.totals
