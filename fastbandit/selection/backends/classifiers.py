"""What the compiled logistic and Gaussian classifiers share: from decision values to scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from fastbandit.kernels.selection.linear.tiles import LANES, TILE
from fastbandit.selection.backend import Backend
from fastbandit.selection.backends.encoded import prepared
from fastbandit.selection.backends.metrics import LABELS, RANKS, ClassMetric, metric_name
from fastbandit.selection.data.problem import Problem
from fastbandit.selection.preprocessing import SplitTables, Unsupported

_MOST_DECISIONS = 4_000_000  # in one batch


class DecisionScorer(Backend):
    """A classifier with one decision value for two classes, or else one for each class.

    A subclass defines `_fit`, which makes a model of some splits from all columns, `_size`, and
    `_decide`, which gives subsets × test rows × outputs from such a model.
    """

    def __init__(self, problem: Problem, most_parameters: float) -> None:
        super().__init__()
        if not problem.classify:
            raise Unsupported
        metric_name(problem)
        self._problem, self._n_classes = problem, len(problem.classes)
        self._n_outputs = 1 if self._n_classes == 2 else self._n_classes
        if len(problem.labels) > most_parameters:
            raise Unsupported
        if not problem.holds_every_class(train for train, _ in problem.splits):
            raise Unsupported
        self._data = prepared(problem)
        if len(self._data.columns) > most_parameters:
            raise Unsupported
        self._n_trains = max(len(train) for train, _ in problem.splits) + TILE
        self._n_tests = max(len(test) for _, test in problem.splits) + TILE
        per_group = self._n_tests * len(problem.splits) * self._n_classes * LANES
        self.batch_size = min(self.batch_size, LANES * max(1, _MOST_DECISIONS // per_group))
        self._tables = SplitTables(self._data, self._build, self._size)

    def split_scores(self, masks: np.ndarray) -> np.ndarray:
        scores = []
        for (model, metric), narrowed in self._tables.covering(masks):
            decisions = self._decide(model, narrowed, len(metric.rows))
            scores.append(metric(self._predictions(decisions, metric.needs)))
        return np.concatenate(scores, axis=1)

    def _build(self, numbers: range, columns: Any) -> tuple[Any, ClassMetric]:
        metric = ClassMetric(self._problem, [self._data.splits[number] for number in numbers])
        return self._fit(numbers, columns, metric.offsets), metric

    def _rows(self, number: int, columns: Any) -> list[np.ndarray]:
        """Return a split's training rows and its test rows."""
        return np.split(self._data.rows(number, columns), [len(self._data.splits[number][0])])

    def _predictions(self, decisions: np.ndarray, needs: str) -> np.ndarray:
        if decisions.shape[2] > 1:
            return decisions.argmax(axis=2) if needs == LABELS else softmax(decisions, axis=2)
        if needs in (LABELS, RANKS):
            return decisions[..., 0] > 0 if needs == LABELS else decisions[..., 0]
        chances = expit(decisions)
        return np.concatenate([1 - chances, chances], axis=2)

    def _size(self, n_columns: int) -> int:
        raise NotImplementedError

    def _fit(self, numbers: range, columns: Any, offsets: np.ndarray) -> Any:
        raise NotImplementedError

    def _decide(self, model: Any, masks: np.ndarray, n_tests: int) -> np.ndarray:
        raise NotImplementedError


def tiled(tables: Sequence[np.ndarray], dtype: type = np.float64) -> np.ndarray:
    """Return tables × tiles × (columns + 1) × TILE, with a last column of ones."""
    n_tiles, width = -(-max(map(len, tables)) // TILE), tables[0].shape[1] + 1
    out = np.zeros((len(tables), n_tiles, width, TILE), dtype=dtype)
    for tiles, table in zip(out, tables, strict=True):
        rows = np.zeros((n_tiles * TILE, width), dtype=dtype)
        rows[: len(table), :-1], rows[:, -1] = table, 1
        tiles[:] = rows.reshape(n_tiles, TILE, width).transpose(0, 2, 1)
    return out


def untiled(tiles: np.ndarray, n_rows: int) -> np.ndarray:
    """Return the first rows of one tiled table, with its column of ones."""
    return tiles.transpose(0, 2, 1).reshape(-1, tiles.shape[1])[:n_rows]


def with_constant(masks: np.ndarray, held: bool) -> np.ndarray:
    """Return `masks` with one more column, for the ones."""
    wider = np.empty((len(masks), masks.shape[1] + 1), dtype=bool)
    wider[:, :-1], wider[:, -1] = masks, held
    return wider


def centre(train: np.ndarray, test: np.ndarray) -> None:
    """Subtract the training means in place, so as to leave a constant column at exactly zero."""
    means = train[0] + (train - train[0]).mean(axis=0)
    train -= means
    test -= means
