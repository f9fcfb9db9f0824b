"""scikit-learn's usual scores, for many subsets' predictions at once.

A metric covers some splits, whose test rows lie end to end, and gives subsets × splits of scores.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from fastbandit.kernels.selection import metrics as kernels
from fastbandit.selection.data.problem import Problem
from fastbandit.selection.data.splits import Split
from fastbandit.selection.preprocessing import Unsupported

ABSOLUTE_ERROR = "neg_mean_absolute_error"
_ERRORS = ("r2", "neg_mean_squared_error", "neg_root_mean_squared_error", ABSOLUTE_ERROR)

# What a score needs of a classifier, as subsets × test rows: the predicted class; any number that
# rises with the chance of the second of two classes; or, on a third axis, each class's probability.
LABELS, RANKS, PROBABILITIES = "labels", "ranks", "probabilities"
_RATES = ("f1", "precision", "recall")
_HITS = ("accuracy", "balanced_accuracy", *(f"{rate}_micro" for rate in _RATES))
_OF_CLASSES = [f"{rate}{average}" for rate in _RATES for average in ("", "_macro", "_weighted")]
NEEDS = {
    **dict.fromkeys([*_HITS, *_OF_CLASSES, "matthews_corrcoef"], LABELS),
    **dict.fromkeys(["roc_auc", "average_precision"], RANKS),
    **dict.fromkeys(["neg_log_loss", "neg_brier_score", "roc_auc_ovr"], PROBABILITIES),
}


def metric_name(problem: Problem) -> str:
    """Return the name of the score, if it is computed here and defined on every split."""
    name = problem.scoring_name
    if name not in (NEEDS if problem.classify else _ERRORS) or problem.y.ndim != 1:
        raise Unsupported
    if name == "r2" and any(len(test) < 2 for _, test in problem.splits):
        raise Unsupported
    if problem.classify and NEEDS[name] != LABELS:
        classes = problem.classes
        if not problem.holds_every_class(rows for split in problem.splits for rows in split):
            raise Unsupported
        if NEEDS[name] == RANKS and len(classes) != 2:
            raise Unsupported
        if name == "average_precision" and classes[1] != 1:
            raise Unsupported
    return name


class _Metric:
    def __init__(self, problem: Problem, splits: Sequence[Split]) -> None:
        self.name, self.rows = problem.scoring_name, np.concatenate([test for _, test in splits])
        self.offsets = np.cumsum([0, *(len(test) for _, test in splits)])
        self._split = np.repeat(np.arange(len(splits)), np.diff(self.offsets))  # of each row
        self._weights = problem.weights_of(self.rows)
        self._totals = self._sums(self._weights)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.offsets[:-1], axis=-1)


class ClassMetric(_Metric):
    """A score of classes. Call it with what it `needs`."""

    def __init__(self, problem: Problem, splits: Sequence[Split]) -> None:
        super().__init__(problem, splits)
        self.needs, self._classes = NEEDS[self.name], problem.classes
        self._labels = problem.codes[self.rows]
        self._truth = self._labels.astype(np.float64)
        cases = self._cases = np.zeros((len(splits), len(self._classes)))
        np.add.at(cases, (self._split, self._labels), self._weights)
        self._worth = self._weights / self._totals[self._split]
        if self.name == "balanced_accuracy":
            shares = cases * np.count_nonzero(cases, axis=1, keepdims=True)
            self._worth = self._weights / shares[self._split, self._labels]

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        predictions = np.ascontiguousarray(predictions, dtype=np.float64)
        if self.needs == PROBABILITIES:
            return self._of_probabilities(predictions)
        if self.needs == RANKS:
            return self._area(predictions, 1)
        if self.name not in _HITS:
            return self._of_confusion(predictions)
        out = np.empty((len(predictions), len(self._totals)))
        kernels.sum_hits(predictions, self._truth, self._worth, self.offsets, out)
        return out

    def _of_confusion(self, predictions: np.ndarray) -> np.ndarray:
        cases, total = self._cases, self._totals
        hits, calls = np.zeros((2, len(predictions), *cases.shape))
        kernels.tally(predictions, self._truth, self._weights, self.offsets, hits, calls)
        if self.name == "matthews_corrcoef":
            covariance = hits.sum(axis=2) * total - (calls * cases).sum(axis=2)
            return _ratio(covariance, np.sqrt(_spread(calls) * _spread(cases)))
        rate, _, average = self.name.partition("_")
        rates = _ratio(hits, {"precision": calls, "recall": cases, "f1": (calls + cases) / 2}[rate])
        if not average:
            return rates[..., self._classes.tolist().index(1)]
        shares = cases if average == "weighted" else calls + cases > 0
        return (rates * shares).sum(axis=2) / shares.sum(axis=-1)

    def _of_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        labels, binary = self._labels, len(self._classes) == 2
        if self.name == "roc_auc_ovr":
            columns = range(binary, len(self._classes))
            return np.mean([self._area(probabilities[..., c].copy(), c) for c in columns], axis=0)
        if binary:  # scikit-learn looks at the second class alone, which shows in the rounding
            own = np.abs(1 - self._truth - probabilities[..., 1])
        else:
            own = probabilities[:, np.arange(len(labels)), labels]
        if self.name == "neg_log_loss":
            tiny = np.finfo(float).eps
            return self._sums(np.log(own.clip(tiny, 1 - tiny)) * self._worth)
        errors = (1 - own) ** 2 if binary else (probabilities**2).sum(axis=2) - 2 * own + 1
        return -self._sums(errors * self._worth)

    def _area(self, scores: np.ndarray, positive: int) -> np.ndarray:
        offsets = self.offsets.tolist()
        parts = [scores[:, start:stop] for start, stop in itertools.pairwise(offsets)]
        order = np.concatenate([part.argsort(axis=1) for part in parts], axis=1)
        positives = self._weights * (self._labels == positive)
        out, of_precision = np.empty((len(scores), len(parts))), self.name == "average_precision"
        negatives = self._weights - positives
        kernels.area_under_curve(
            scores, order, positives, negatives, self.offsets, of_precision, out
        )
        return out


class ErrorMetric(_Metric):
    """R², or a negative mean error. Call it with predicted numbers."""

    def __init__(self, problem: Problem, splits: Sequence[Split]) -> None:
        super().__init__(problem, splits)
        self._truth = problem.y[self.rows].astype(np.float64)
        self.is_squared = self.name != ABSOLUTE_ERROR
        means = self._sums(self._truth * self._weights) / self._totals
        self._spread = self._sums((self._truth - means[self._split]) ** 2 * self._weights)
        self._varies = bool(self._spread.all())

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        residuals = predictions - self._truth
        errors = residuals**2 if self.is_squared else np.abs(residuals)
        return self.of_sums(self._sums(errors * self._weights))

    def of_sums(self, sums: np.ndarray) -> np.ndarray:
        """Score subsets × splits of weighted sums of errors."""
        if self.name != "r2":
            means = sums / self._totals
            return -np.sqrt(means) if self.name == "neg_root_mean_squared_error" else -means
        if self._varies:
            return 1 - sums / self._spread
        # On a constant target, scikit-learn gives 1 to a perfect fit and 0 to any other.
        return 1 - np.divide(sums, self._spread, out=np.sign(sums), where=self._spread > 0)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(above.shape), where=below > 0)


def _spread(counts: np.ndarray) -> np.ndarray:
    """Σ over pairs of different classes of their counts' product: exactly 0 for one class."""
    return (counts * (counts.sum(axis=-1, keepdims=True) - counts)).sum(axis=-1)
