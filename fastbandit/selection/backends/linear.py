"""Score subsets for least squares and ridge regression in compiled code."""

import numbers
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn.linear_model import LinearRegression, Ridge

from fastbandit.kernels.selection.linear.least_squares import BLOCK, Scratch, solve
from fastbandit.selection.backend import Backend
from fastbandit.selection.backends.encoded import prepared
from fastbandit.selection.backends.metrics import ABSOLUTE_ERROR, ErrorMetric, metric_name
from fastbandit.selection.data.problem import Problem
from fastbandit.selection.preprocessing import SplitTables, Unsupported, final_model

_LEAST_ERROR = 1e-8  # of the target's sum of squares; below it cross-products lose too many digits
_MARGIN = 1e3  # a pivot overestimates the least squared singular value
_TOL_IS_CUTOFF = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 9)


class _Table(NamedTuple):
    """Some splits, centred as the model centres them, with the target as a last column."""

    numbers: range
    columns: Any
    train: np.ndarray  # cross-products, as the kernels take them
    test: np.ndarray
    test_rows: list[np.ndarray]  # kept for absolute errors only
    triangles: dict[int, list]  # the QR factors of training and test rows, made when needed
    metric: ErrorMetric
    least_errors: np.ndarray  # for each split
    scratch: Scratch


class LinearScorer(Backend):
    """`LinearRegression` and `Ridge`. Its cost per subset does not grow with the rows."""

    name = "compiled linear"

    def __init__(self, problem: Problem, n_jobs: int | None) -> None:
        super().__init__()
        model = final_model(problem)
        if not is_least_squares(model):
            raise Unsupported
        self._problem, self._needs_rows = problem, metric_name(problem) == ABSOLUTE_ERROR
        self._data, self._y = prepared(problem), problem.y.astype(np.float64)
        self._centred, self._penalty = model.fit_intercept, float(getattr(model, "alpha", 0))
        # Least squares drops the singular values below this share of the largest.
        self._cutoff = 0.0 if self._penalty else max(problem.X.shape) * np.finfo(float).eps
        if _TOL_IS_CUTOFF and not self._penalty:
            self._cutoff = max(float(model.tol), np.finfo(float).eps)
        self._tables = SplitTables(self._data, self._build, self._size)

    def split_scores(self, masks: np.ndarray) -> np.ndarray:
        scores = []
        for table, narrowed in self._tables.covering(masks):
            sums = np.empty((len(masks), len(table.train)))
            weights = np.zeros((len(masks) * self._needs_rows, *table.train.shape[:2]))
            limits = self._penalty, _MARGIN * self._cutoff**2
            solve(table.train, table.test, narrowed, *limits, table.scratch, weights, sums)
            sound = sums >= table.least_errors
            doubtful = () if sound.all() else np.argwhere(~sound)
            for split, rows in enumerate(table.test_rows):
                sums[:, split] = np.abs(weights[:, split] @ rows.T).sum(axis=1)
            for subset, split in doubtful:
                sums[subset, split] = self._careful_error(table, split, narrowed[subset])
            scores.append(table.metric.of_sums(sums))
        return np.concatenate(scores, axis=1)

    def _careful_error(self, table: _Table, split: int, mask: np.ndarray) -> float:
        """Solve by singular values, as cross-products lose the digits of collinear columns."""
        if split not in table.triangles:
            parts = self._rows(table.numbers[split], table.columns)
            table.triangles[split] = [np.linalg.qr(rows, mode="r") for rows in parts]
        triangle, test = table.triangles[split]
        left, values, right = np.linalg.svd(triangle[:, :-1][:, mask], full_matrices=False)
        kept = values > self._cutoff * values[0]
        gains = values[kept] / (values[kept] ** 2 + self._penalty)
        weights = np.append((triangle[:, -1] @ left[:, kept] * gains) @ right[kept], -1)
        rows = table.test_rows[split] if table.test_rows else test
        residuals = rows[:, np.append(mask, True)] @ weights
        return float(residuals @ residuals if table.metric.is_squared else np.abs(residuals).sum())

    def _rows(self, number: int, columns: Any) -> tuple[np.ndarray, np.ndarray]:
        train, test = self._data.splits[number]
        targets = self._y[np.concatenate([train, test])]
        rows = np.empty((len(targets), len(self._data.columns[columns]) + 1))
        self._data.rows(number, columns, rows)
        rows[:, -1] = targets
        if self._centred:
            rows -= rows[0].copy()  # leaves a constant column at exactly zero
            weights = self._problem.weights_of(train)
            rows -= weights @ rows[: len(train)] / weights.sum()
        fitted, held_out = rows[: len(train)], rows[len(train) :]
        if (shares := self._problem.weights) is not None:
            fitted *= np.sqrt(shares[train, None])
            held_out *= shares[test, None] ** (1 if self._needs_rows else 0.5)
        return fitted, held_out

    def _size(self, n_columns: int) -> int:
        n_tests = max(len(test) for _, test in self._data.splits) if self._needs_rows else 0
        return 8 * (n_columns + 1) * (4 * (n_columns + 1 + BLOCK) + n_tests)

    def _build(self, numbers: range, columns: Any) -> _Table:
        used = len(self._data.columns[columns]) + 1
        width = used + BLOCK
        train, test = np.zeros((2, len(numbers), used, width))
        test_rows = []
        for index, number in enumerate(numbers):
            fitted, held_out = self._rows(number, columns)
            train[index, :, :used], test[index, :, :used] = fitted.T @ fitted, held_out.T @ held_out
            if self._needs_rows:
                test_rows.append(held_out.copy())
        metric = ErrorMetric(self._problem, [self._data.splits[number] for number in numbers])
        least = _LEAST_ERROR * test[:, used - 1, used - 1]
        return _Table(
            numbers, columns, train, test, test_rows, {}, metric, least, Scratch.sized(width)
        )


def is_least_squares(model: Any) -> bool:
    """Whether this backend reproduces the model."""
    if type(model) is Ridge:
        exact = model.solver in ("auto", "cholesky", "svd") and not model.positive
        return exact and isinstance(model.alpha, numbers.Real) and 0 < float(model.alpha) < np.inf
    return type(model) is LinearRegression and not model.positive
