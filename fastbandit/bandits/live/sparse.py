"""A live diagonal policy whose first context was sparse."""

from typing import Any

import numpy as np

from fastbandit.bandits.blueprint import Blueprint
from fastbandit.bandits.live.dense import Live, by_arm
from fastbandit.bandits.live.sparse_rows import SparseRows
from fastbandit.kernels.bandits.live import sparse
from fastbandit.kernels.bandits.live.dense import REFUSED
from fastbandit.kernels.bandits.models import diagonal

_Arrays = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class SparseLive(Live):
    sparse = True

    def __init__(self, blueprint: Blueprint, reward_range: tuple[float, float]) -> None:
        super().__init__(blueprint, reward_range)
        self._stamps = np.zeros((2, blueprint.n_dims))
        # The dense kernels know nothing of the stamps.
        self.choose_row, self.learn_row = (lambda *_: REFUSED), (lambda *_: False)

    @staticmethod
    def can_run(blueprint: Blueprint) -> bool:
        model = blueprint.model
        steps = model.predict, model.absorb, model.forget
        usual = steps == (diagonal.predict, diagonal.absorb, diagonal.forget)
        return usual and not blueprint.buffer_size

    def as_row(self, x: Any) -> None:
        return None

    def arrays(self) -> dict[str, np.ndarray]:
        return super().arrays() | {"stamps": self._stamps}

    def learn(self, arms: np.ndarray, rewards: np.ndarray, rows: Any) -> None:
        """Overwrites sparse `rows`."""
        blueprint, rows, alone = self.blueprint, _sparse(rows), arms
        groups = []
        if blueprint.logistic and len(arms) > 1:
            order, counts = by_arm(arms, blueprint.n_arms)
            groups = [group for group in np.split(order, counts.cumsum()) if len(group) > 1]
            alone = np.where(counts[arms] > 1, sparse.FITTED_ELSEWHERE, arms)
        learn = sparse.learner(blueprint.model.evidence, blueprint.logistic)
        learn(*self._arguments(rows), alone, rewards.copy())
        for group in groups:
            weights = blueprint.discount ** (len(arms) - 1.0 - group)
            self._fit(arms[group[0]], rows[group], rewards[group], weights)

    def spreads(self, rows: Any) -> tuple[Any, None]:
        """It leaves out the intercept, which moves all the scores together."""
        rows = _sparse(rows)
        spreads, predictions = np.empty_like(rows.values), np.empty((rows.shape[0], 3, 1))
        sparse.predict_rows(*self._arguments(rows), predictions, spreads)
        matrix = SparseRows(rows.starts, rows.columns, spreads, rows.n_features)
        return matrix.narrowed()[0].csr(), None

    def _fit(self, arm: int, rows: SparseRows, rewards: np.ndarray, weights: np.ndarray) -> None:
        from fastbandit.bandits.regression.posterior import Posterior

        blueprint, (rows, used) = self.blueprint, rows.narrowed()
        posterior = Posterior(len(used), blueprint.fit_intercept, False, blueprint.lambda_)
        used = np.append(used, np.arange(blueprint.n_features, blueprint.n_dims))
        if len(used):
            means, variances = blueprint.arm_states(self.state)[arm].reshape(2, -1)
            posterior.mean[:], posterior.pivots[:] = means[used], 1 / variances[used]
            posterior.learn(rows, rewards, weights)
            means[used], variances[used] = posterior.mean, 1 / posterior.pivots

    def _predict_into(self, rows: Any, span: slice, predictions: np.ndarray) -> None:
        part = rows if span.stop - span.start == rows.shape[0] else rows[span]
        sparse.predict_rows(*self._arguments(_sparse(part)), predictions, np.empty(0))

    def _arguments(self, rows: SparseRows) -> _Arrays:
        scratch = np.empty(sparse.scratch_size(min(len(rows.values), rows.n_features)))
        return self.memory, self._stamps, rows.starts, rows.columns, rows.values, scratch


def _sparse(rows: Any) -> SparseRows:
    return SparseRows.of_dense(rows) if isinstance(rows, np.ndarray) else rows
