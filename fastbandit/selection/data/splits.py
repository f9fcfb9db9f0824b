"""Draw and check the train and test rows that every subset is scored on."""

import numbers
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from fastbandit.checks import whole_number

Split = tuple[np.ndarray, np.ndarray]
MAX_SPLIT_ROWS = 100_000_000


def draw_splits(
    cv: Any,
    X: Any,
    y: np.ndarray,
    groups: np.ndarray | None,
    classify: bool,
    seed: int,
    repeats: int,
) -> list[Split]:
    """Return `cv` as index arrays. A number of folds is shuffled by `seed`, `repeats` times."""
    if cv is None or isinstance(cv, numbers.Number):
        n_folds = whole_number("cv", 5 if cv is None else cv, low=2)
        drawn: Iterable = (
            split
            for repeat in range(repeats)
            for split in _folds(n_folds, y, groups, classify, (seed + repeat) % 2**32)
        )
    elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(
            f"cv must be a number of folds, a splitter or a list of splits, got {cv!r}"
        )
    else:
        drawn = cv.split(X, y, groups) if hasattr(cv, "split") else cv

    splits, n_rows = [], 0
    for train, test in drawn:
        train, test = _rows(train, len(y)), _rows(test, len(y))
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise ValueError(
                "cv puts a group on both sides of a split: give a number of folds, "
                "or a splitter that keeps groups whole, such as GroupKFold"
            )
        n_rows += len(train) + len(test)
        if n_rows > MAX_SPLIT_ROWS:
            raise ValueError(f"cv lists over {MAX_SPLIT_ROWS:,} rows in all: use fewer splits")
        splits.append((train, test))
    if not splits:
        raise ValueError("cv gave no splits; a generator can be used only once")
    return splits


def _folds(
    n_folds: int, y: np.ndarray, groups: np.ndarray | None, classify: bool, seed: int
) -> list[Split]:
    if groups is not None and groups.max() + 1 < n_folds:
        raise ValueError(f"cv={n_folds} needs as many groups, but there are {groups.max() + 1}")
    stratify = classify and y.ndim == 1 and np.unique(y, return_counts=True)[1].max() >= n_folds
    if groups is None:
        splitter = StratifiedKFold if stratify else KFold
    else:
        splitter = StratifiedGroupKFold if stratify else GroupKFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        folds = splitter(n_folds, shuffle=True, random_state=seed).split(y, y, groups)
        return [(train, test) for train, test in folds if len(test)]


def _rows(indices: Any, n_rows: int) -> np.ndarray:
    rows = np.asarray(indices)
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    if rows.size == 0:
        raise ValueError("cv gave a split with no training rows or no test rows")
    if rows.ndim != 1 or rows.dtype.kind not in "iu":
        raise ValueError(f"cv must give 1-D arrays of row numbers, got {rows.ndim}-D {rows.dtype}")
    if rows.min() < -n_rows or rows.max() >= n_rows:
        raise ValueError(f"cv names rows from {rows.min()} to {rows.max()}, but X has {n_rows}")
    return (rows.astype(np.intp) % n_rows).astype(np.int32)
