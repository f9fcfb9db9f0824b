"""Draw and check the train and test rows that every subset is scored on."""

import copy
import numbers
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    TimeSeriesSplit,
)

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
    order: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> list[Split]:
    """Return `cv` as index arrays, without the rows of weight 0.

    A number of folds is drawn `repeats` times by `seed`. Given an `order` of the rows, folds list
    theirs in a shuffle of it, so that k-NN's ties do not all go to one end of the table.
    """
    if is_count(cv):
        n_folds = whole_number("cv", 5 if cv is None else cv, low=2)
        rows = np.arange(len(y)) if order is None else order
        rows = rows if weights is None else rows[weights[rows] > 0]
        rows = rows if order is None else np.random.default_rng(seed).permutation(rows)
        own = y[rows], None if groups is None else groups[rows]
        drawn: Iterable = (
            (rows[train], rows[test])
            for repeat in range(repeats)
            for train, test in _folds(n_folds, *own, classify, (seed + repeat) % 2**32)
        )
    elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(
            f"cv must be a number of folds, a splitter or a list of splits, got {cv!r}"
        )
    else:
        drawn = seeded_splitter(cv, seed).split(X, y, groups) if hasattr(cv, "split") else cv

    splits, n_rows = [], 0
    for train, test in drawn:
        train, test = _rows(train, len(y)), _rows(test, len(y))
        if weights is not None:
            train, test = train[weights[train] > 0], test[weights[test] > 0]
            if not (len(train) and len(test)):
                continue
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


class ForwardFolds(TimeSeriesSplit):
    """Test the later half of the times in blocks, each after training on all that came before.

    The rows' times are given as `groups`, so that rows of one time stay together.
    """

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        times, rows = np.unique(groups), np.random.default_rng(0).permutation(len(groups))
        own = np.asarray(groups)[rows]
        for block in filter(len, np.array_split(times[len(times) // 2 :], self.n_splits)):
            yield rows[own < block[0]], rows[(block[0] <= own) & (own <= block[-1])]


def is_count(cv: Any) -> bool:
    """Whether `cv` is a number of folds, which are then ours to draw."""
    return cv is None or isinstance(cv, numbers.Number)


def seeded_splitter(splitter: Any, seed: int) -> Any:
    """Return the splitter, or a seeded copy if it would shuffle differently each time."""
    if getattr(splitter, "random_state", 0) is None:
        splitter = copy.copy(splitter)
        splitter.random_state = seed
    return splitter


def sampled(
    splits: list[Split], share: float, priorities: np.ndarray, strata: np.ndarray
) -> list[Split]:
    """Keep `share` of each stratum's rows in each part of each split, least `priorities` first."""

    def kept(rows: np.ndarray) -> np.ndarray:
        own, counts = strata[rows], np.bincount(strata[rows])
        order = np.argsort(own + priorities[rows])
        ranks = np.arange(len(rows)) - (np.cumsum(counts) - counts).repeat(counts)
        return rows[np.sort(order[ranks < share * counts.repeat(counts)])]

    return splits if share >= 1 else [(kept(train), kept(test)) for train, test in splits]


def dealt_in_blocks(n_folds: int, rows: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Return a fold for each of `rows`: within each stratum, the first ones get 0, and so on."""
    folds = np.empty(len(rows), dtype=np.intp)
    for stratum in np.unique(strata[rows]):
        own = np.flatnonzero(strata[rows] == stratum)
        folds[own] = np.arange(len(own)) * n_folds // len(own)
    return folds


def _folds(
    n_folds: int, y: np.ndarray, groups: np.ndarray | None, classify: bool, seed: int
) -> list[Split]:
    if groups is not None and (n_groups := len(np.unique(groups))) < n_folds:
        raise ValueError(f"cv={n_folds} needs as many groups, but there are {n_groups}")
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
