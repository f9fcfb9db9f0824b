"""Turns any two labels into outcomes, also when batches show them one at a time."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from fastbandit.kernels.bandits.fit.regression import find_other


def read_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return `y` as a vector, and its one or two distinct values in order."""
    if y is None:
        raise ValueError("the model requires y to be passed, but the target y is None")
    if type(y) is not np.ndarray or y.ndim != 1:
        if np.ma.is_masked(y):
            raise ValueError("y holds a masked label")
        y = column_or_1d(y, warn=True)
    if y.dtype.kind in "mM" and np.isnat(y).any():
        raise ValueError("y holds NaT")
    if not len(y):
        raise ValueError("y is empty")
    if y.dtype.kind in "biuf" and y.dtype.isnative and y.dtype.char not in "eg":
        other = find_other(y)
        a, b = y.item(0), y.item(other)
        if other >= 0 and (y.dtype.kind != "f" or (a.is_integer() and b.is_integer())):
            return y, np.array((a, b) if a < b else (b, a) if other else (a,), y.dtype)
    try:
        check_classification_targets(y)
        distinct = np.unique(y)
    except TypeError:
        raise ValueError("y mixes labels of different types, or has missing ones") from None
    return y, _at_most_two(distinct)


def merged(seen: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    """The labels `seen` before, with any new one among `distinct`."""
    known = seen.tolist()
    new = [label for label in distinct.tolist() if label not in known]
    if not new:
        return seen
    if isinstance(new[0], str) != isinstance(known[0], str):
        raise ValueError(f"y holds {new[0]!r}, which is not of the same type as {known[0]!r}")
    return _at_most_two(np.union1d(seen, distinct))


def classes_of(seen: np.ndarray) -> np.ndarray:
    """Both classes. Until the second is seen, it is the usual partner of the first, or None."""
    if len(seen) == 2:
        return seen
    label = seen.item(0)
    if label in (0, 1, -1):
        return np.array([min(label, 0), 1], seen.dtype)
    return np.array([None, label], object)


def _at_most_two(labels: np.ndarray) -> np.ndarray:
    if len(labels) > 2:
        shown = ", ".join(map(repr, labels[:5].tolist())) + (", …" if len(labels) > 5 else "")
        raise ValueError(f"Only binary classification is supported. The labels are {shown}")
    return labels
