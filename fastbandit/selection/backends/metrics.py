"""scikit-learn's usual scores, for many subsets' predictions at once.

Each class covers some splits, whose test rows lie end to end, and gives the sum of their scores.
"""

import numpy as np

from fastbandit.kernels.selection import metrics as kernels
from fastbandit.selection.data.problem import Problem
from fastbandit.selection.preprocessing import Unsupported

ABSOLUTE_ERROR = "neg_mean_absolute_error"
_HITS = ("accuracy", "f1_micro", "balanced_accuracy")
_F1 = ("f1", "f1_macro", "f1_weighted")
_ERRORS = ("r2", "neg_mean_squared_error", "neg_root_mean_squared_error", ABSOLUTE_ERROR)


def metric_name(problem: Problem) -> str:
    """Return the name of the score, if it is computed here and defined on every split."""
    name = problem.scoring_name
    if name not in ((*_HITS, *_F1, "roc_auc") if problem.classify else _ERRORS):
        raise Unsupported
    y, parts = problem.y, [rows for split in problem.splits for rows in split]
    if name == "roc_auc" and len(np.unique(y)) != 2:
        raise Unsupported
    if name == "roc_auc" and any((y[rows] == y[rows[0]]).all() for rows in parts):
        raise Unsupported
    if name == "r2" and any(len(test) < 2 for _, test in problem.splits):
        raise Unsupported
    return name


class ClassMetric:
    """A score of predicted classes, given as codes, or for ROC AUC of shares of `k` votes."""

    def __init__(
        self, name: str, truth: np.ndarray, offsets: np.ndarray, classes: np.ndarray, k: int
    ) -> None:
        self._name, self._truth, self._offsets, self._k = name, truth, offsets, k
        sizes = np.diff(offsets)
        split, label = np.repeat(np.arange(len(sizes)), sizes), truth.astype(np.intp)
        counts = self._counts = np.zeros((len(sizes), len(classes)), dtype=np.int64)
        np.add.at(counts, (split, label), 1)
        if name == "balanced_accuracy":
            self._weights = 1 / (counts[split, label] * np.count_nonzero(counts, axis=1)[split])
        elif name in _HITS:
            self._weights = 1 / sizes[split]
        elif name == "f1_weighted":
            self._weights = counts.astype(np.float64)
        else:
            self._weights = np.ones(counts.shape) * (classes == 1 if name == "f1" else 1)

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        """Score subsets × test rows of predictions."""
        out, truth, offsets = np.zeros(len(predictions)), self._truth, self._offsets
        if self._name in _HITS:
            kernels.add_hit_scores(predictions, truth, self._weights, out)
        elif self._name in _F1:
            counts, scratch = self._counts, np.empty((2, self._counts.shape[1]), dtype=np.int64)
            kernels.add_f1_scores(predictions, truth, offsets, counts, self._weights, scratch, out)
        else:
            scratch = np.empty((2, self._k + 1), dtype=np.int64)
            kernels.add_auc_scores(predictions, truth, offsets, scratch, out)
        return out


class ErrorMetric:
    """R², or a negative mean error."""

    def __init__(self, name: str, truth: np.ndarray, offsets: np.ndarray) -> None:
        self.name, self._starts, self._sizes = name, offsets[:-1], np.diff(offsets)
        self._truth = truth
        self.is_squared = name != ABSOLUTE_ERROR
        self._spread = np.array([part.var() * len(part) for part in np.split(truth, offsets[1:-1])])
        self._shares = 1 / self._spread if self._spread.all() else None

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        """Score subsets × test rows of predictions."""
        residuals = predictions - self._truth
        errors = residuals**2 if self.is_squared else np.abs(residuals)
        return self.of_sums(np.add.reduceat(errors, self._starts, axis=1))

    def of_sums(self, sums: np.ndarray) -> np.ndarray:
        """Score subsets × splits of summed errors."""
        if self.name != "r2":
            means = sums / self._sizes
            rooted = self.name == "neg_root_mean_squared_error"
            return -(np.sqrt(means) if rooted else means).sum(axis=1)
        if self._shares is not None:
            return len(self._sizes) - sums @ self._shares
        # On a constant target, scikit-learn gives 1 to a perfect fit and 0 to any other.
        unexplained = np.divide(sums, self._spread, out=np.sign(sums), where=self._spread > 0)
        return (1 - unexplained).sum(axis=1)
