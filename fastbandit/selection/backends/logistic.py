"""Score subsets for logistic regression in compiled code."""

import dataclasses
from typing import Any

import numpy as np
import scipy.linalg
from scipy.special import logsumexp, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_class_weight

from fastbandit.kernels.selection.linear.logistic import Scratch, Tables, decide
from fastbandit.kernels.selection.linear.tiles import LANES, TILE
from fastbandit.selection.backends.classifiers import (
    DecisionScorer,
    centre,
    tiled,
    untiled,
    with_constant,
)
from fastbandit.selection.data.problem import Problem
from fastbandit.selection.preprocessing import Unsupported, final_model

MOST_PARAMETERS = 300  # columns × outputs; by 600, factorising Hessians takes all the time saved
_LEAST_PASSES = 4  # what a fit takes from a fresh quadratic model
_RENEWALS = 2
_NEWTON_STEPS = 200


@dataclasses.dataclass
class _Model:
    numbers: range
    columns: Any
    tables: Tables
    scratch: Scratch
    solutions: np.ndarray  # splits × outputs·width
    spare_passes: float = np.inf  # those that a fresher quadratic model might have saved


class LogisticScorer(DecisionScorer):
    """`LogisticRegression` with an L2 penalty, solved fully whatever its `tol` and `max_iter`."""

    name = "compiled logistic"
    precision = 1e-6
    subsets_per_feature = 24  # its scores are smooth, so more find nothing that holds up

    def __init__(self, problem: Problem, n_jobs: int | None) -> None:
        self._model = final_model(problem)
        if not (problem.classify and _is_plain(self._model)):
            raise Unsupported
        n_classes = len(problem.classes)
        super().__init__(problem, MOST_PARAMETERS / (n_classes if n_classes > 2 else 1))

    def _size(self, n_columns: int) -> int:
        width = n_columns + 3
        return width * (4 * self._n_trains + 8 * self._n_tests + 8 * width * self._n_outputs**2)

    def _standardised(self, number: int, columns: Any) -> tuple[np.ndarray, ...]:
        """Return training rows, test rows and penalties, in units that float32 can hold."""
        train, test = self._rows(number, columns)
        if self._model.fit_intercept:
            centre(train, test)
        scales = np.sqrt(np.einsum("ij,ij->j", train, train) / len(train))
        scales[scales < 1e-100] = 1
        return train / scales, test / scales, np.append(1 / (self._model.C * scales**2), 0)

    def _targets(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a split's training labels, and their sample weights times their classes'."""
        problem, rows = self._problem, self._data.splits[number][0]
        labels, weights = problem.codes[rows], problem.weights_of(rows)
        if (wanted := self._model.class_weight) is not None:
            options = {"classes": problem.classes, "y": problem.y[rows], "sample_weight": weights}
            try:
                weights = weights * compute_class_weight(wanted, **options)[labels]
            except ValueError:
                raise Unsupported from None
        if not np.bincount(labels, weights).all():  # no finite intercept would fit
            raise Unsupported
        return labels, weights

    def _fit(self, numbers: range, columns: Any, offsets: np.ndarray) -> _Model:
        trains, tests, penalties = [], [], []
        for number in numbers:
            train, test, penalty = self._standardised(number, columns)
            trains.append(train.astype(np.float32))
            tests.append(test)
            penalties.append(penalty)
        train, n_splits = tiled(trains, np.float32), len(numbers)
        labels, weights = np.zeros((2, n_splits, train.shape[1] * TILE), dtype=np.float32)
        for index, number in enumerate(numbers):
            own, shares = self._targets(number)
            unit = shares.mean()  # the optimum is the same if the penalties share in this
            labels[index, : len(own)], weights[index, : len(own)] = own, shares / unit
            penalties[index] /= unit
        n = train.shape[2] * self._n_outputs
        tables = Tables(
            train, labels, weights, np.array([-(-len(rows) // TILE) for rows in trains]),
            tiled(tests), offsets, np.array(penalties),
            np.empty((n_splits, n, n)), np.empty((n_splits, n)), np.empty(n_splits),
        )  # fmt: skip
        scratch = Scratch.sized(train.shape[2], self._n_outputs)
        return _Model(numbers, columns, tables, scratch, np.zeros((n_splits, n)))

    def _decide(self, model: _Model, masks: np.ndarray, n_tests: int) -> np.ndarray:
        masks = with_constant(masks, self._model.fit_intercept)
        # Renew the quadratic model once the old one has cost as many passes as renewing does.
        if model.spare_passes > 16 + model.solutions.shape[1] / 32:
            self._approximate(model)
        out, unfinished = self._by_lbfgs(model, masks, n_tests)
        if not unfinished.any():
            return out
        # Those far from the model get a new one, around the latest solution.
        subsets = np.flatnonzero(unfinished.any(axis=1))
        for _ in range(_RENEWALS):
            if len(subsets):
                self._approximate(model)
                out[subsets], unfinished[subsets] = self._by_lbfgs(model, masks[subsets], n_tests)
                subsets = np.flatnonzero(unfinished.any(axis=1))
        for subset, split in np.argwhere(unfinished):
            start, stop = model.tables.offsets[split : split + 2]
            weights, out[subset, start:stop] = self._by_newton(model, split, masks[subset])
            model.solutions[split] = 0
            model.solutions[split, np.tile(masks[subset], self._n_outputs)] = weights
        return out

    def _by_lbfgs(self, model: _Model, masks: np.ndarray, n_tests: int) -> tuple[np.ndarray, ...]:
        """Return the decision values, and for which subsets and splits they are void."""
        out = np.empty((len(masks), n_tests, self._n_outputs))
        unfinished = np.empty((len(masks), len(model.numbers)), dtype=bool)
        n_passes = decide(model.tables, masks, model.scratch, model.solutions, unfinished, out)
        n_groups = -(-len(masks) // LANES)
        model.spare_passes += max(0, n_passes / len(model.numbers) - _LEAST_PASSES * n_groups)
        return out, unfinished

    def _approximate(self, model: _Model) -> None:
        """Make each split's quadratic model of the objective, around its latest solution."""
        tables, model.spare_passes = model.tables, 0
        model.solutions[~np.isfinite(model.solutions).all(axis=1)] = 0
        for split, at in enumerate(model.solutions):
            rows = untiled(tables.train[split], tables.labels.shape[1]).astype(np.float64)
            objective = _Objective(
                rows, tables.labels[split], tables.weights[split], tables.penalties[split]
            )
            gradient, hessian, tables.curvatures[split] = objective.derivatives(at)
            tables.hessians[split], tables.slopes[split] = hessian, hessian @ at - gradient

    def _by_newton(self, model: _Model, split: int, mask: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the weights and decision values of a subset that float32 could not settle."""
        number = model.numbers[split]
        *parts, penalties = self._standardised(number, self._data.columns[model.columns][mask[:-1]])
        width = mask.sum()
        train, test = (np.column_stack([part, np.ones(len(part))])[:, :width] for part in parts)
        objective = _Objective(train, *self._targets(number), penalties[:width])
        weights = objective.minimum(self._n_outputs)
        return weights, test @ weights.reshape(-1, width).T


@dataclasses.dataclass
class _Objective:
    """Σ s·(−log p of the true class) + ½ Σ λw², where w has a row of weights for each output."""

    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    penalties: np.ndarray

    def _margins(self, at: np.ndarray) -> np.ndarray:
        """Return classes × rows. With one output, the first class's margin is 0."""
        margins = at.reshape(-1, len(self.penalties)) @ self.rows.T
        return margins if len(margins) > 1 else np.vstack([np.zeros_like(margins), margins])

    def value(self, at: np.ndarray) -> float:
        margins = self._margins(at)
        losses = logsumexp(margins - margins[self.labels, np.arange(len(self.rows))], axis=0)
        return losses @ self.weights + np.resize(self.penalties, len(at)) @ at**2 / 2

    def derivatives(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Return the gradient, the Hessian, and the mean over outputs of Σ s·p(1 − p)."""
        rows, width = self.rows, len(self.penalties)
        n_outputs, penalties = len(at) // width, np.tile(self.penalties, len(at) // width)
        chances = softmax(self._margins(at), axis=0)
        residuals = chances - (self.labels == np.arange(len(chances))[:, None])
        chances, residuals = chances[-n_outputs:], residuals[-n_outputs:]
        hessian = np.diag(penalties)
        blocks = hessian.reshape(n_outputs, width, n_outputs, width)
        for k, own in enumerate(chances):
            for j in range(k + 1):
                roots = np.sqrt(self.weights * own * (1 - own if j == k else chances[j]))
                scaled = rows * roots[:, None]
                blocks[k, :, j] += (1 if j == k else -1) * (scaled.T @ scaled)
                blocks[j, :, k] = blocks[k, :, j]
        curvature = float((chances * (1 - chances) @ self.weights).mean())
        if n_outputs > 1:  # adding one number to every class's weight of a column changes no loss
            blocks[:, -1, :, -1] += curvature * (self.penalties[-1] == 0)
        gradient = ((residuals * self.weights) @ rows).ravel() + penalties * at
        return gradient, hessian, curvature

    def minimum(self, n_outputs: int) -> np.ndarray:
        """Return the best weights, by Newton's method with halved steps."""
        at = np.zeros(n_outputs * len(self.penalties))
        value = self.value(at)
        for _ in range(_NEWTON_STEPS):
            gradient, hessian, _ = self.derivatives(at)
            units = 1 / np.sqrt(hessian.diagonal().clip(1e-300))
            scaled = hessian * units * units[:, None] + 1e-13 * np.eye(len(at))
            factor = scipy.linalg.lu_factor(scaled, check_finite=False)
            step = units * scipy.linalg.lu_solve(factor, units * gradient, check_finite=False)
            if gradient @ step <= 1e-12 * value:
                return at - step
            while (lower := self.value(at - step)) > value:
                step /= 2
            if lower == value:
                break
            at, value = at - step, lower
        return at


def _is_plain(model: Any) -> bool:
    """liblinear is left out because it penalises the intercept."""
    if type(model) is not LogisticRegression:
        return False
    penalty = getattr(model, "penalty", "deprecated")
    is_l2 = penalty == "l2" or (penalty == "deprecated" and not model.l1_ratio)
    joint = getattr(model, "multi_class", "deprecated") in ("deprecated", "auto")
    return is_l2 and joint and model.solver != "liblinear" and np.inf != model.C
