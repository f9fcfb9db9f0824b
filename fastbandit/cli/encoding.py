"""Turn a table into the numbers that a model takes."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fastbandit.cli.cells import FEW_VALUES, counted, listed
from fastbandit.cli.reader import Table
from fastbandit.text import for_terminal

MAX_CATEGORIES = 100  # features made from one column
MAX_ENCODED_VALUES = 10**9


class StudyData(NamedTuple):
    X: np.ndarray  # rows × features, float64
    y: np.ndarray  # each row's place in `classes`
    classes: list[object]
    summary: str  # the table's own line, and what the encoding did


def encode_for_study(table: Table) -> StudyData:
    """Give each class an arm, standardise the numbers, and one-hot encode the categories."""
    y, classes = _classes(table.target)
    notes: list[str] = []
    numbers = table.features.select_dtypes("number")
    categories = table.features.select_dtypes("category")
    codes = [_category_codes(column, notes) for _, column in categories.items()]
    starts = np.cumsum([numbers.shape[1], *(column.max() + 1 for column in codes)])
    if len(y) * starts[-1] > MAX_ENCODED_VALUES:
        raise ValueError(
            f"{len(y):,} rows of {starts[-1]:,} features pass the limit of "
            f"{MAX_ENCODED_VALUES:,} values: use fewer rows or columns"
        )
    X = np.zeros((len(y), starts[-1]))
    X[:, : starts[0]] = _standardised(numbers.to_numpy(np.float64))
    for start, column in zip(starts, codes, strict=False):
        X[np.arange(len(y)), start + column] = 1

    for part, step, fate in (
        (numbers, "numbers standardised", "set to their column's mean"),
        (categories, "categories one-hot", "made a category of their own"),
    ):
        if part.shape[1]:
            missing = part.isna().to_numpy().sum()
            notes.append(step + (f", missing ones ({missing:,}) {fate}" if missing else ""))
    line = "; ".join([f"{len(classes):,} arms and {counted(X.shape[1], 'feature')}", *notes])
    return StudyData(X, y, classes, f"{table.summary} {for_terminal(line)}.")


def _classes(target: pd.Series) -> tuple[np.ndarray, list[object]]:
    y, classes = pd.factorize(target, sort=True)
    advice = "a study needs classes, so name a column of them with --target"
    if len(classes) < 2:
        raise ValueError(f"the target {target.name!r} is always {listed(classes)}: {advice}")
    if not _holds_classes(target, np.bincount(y)):
        kind = "like an ID or free text" if target.dtype == "category" else "continuous"
        raise ValueError(
            f"the target {target.name!r} looks {kind}, with "
            f"{len(classes):,} distinct values in {len(y):,} rows: {advice}"
        )
    return y, classes.tolist()


def _holds_classes(target: pd.Series, sizes: np.ndarray) -> bool:
    recur = 2 * len(sizes) <= len(target)
    if target.dtype == "category":
        return recur or len(sizes) <= FEW_VALUES
    if target.dtype.kind == "f":
        return recur and len(sizes) == 2
    if len(sizes) <= FEW_VALUES:
        return recur or len(sizes) == 2
    # Many numbered classes leave no gaps, and have none of the thin tails of a count or an age.
    return target.min() in (0, 1) and target.max() - target.min() < len(sizes) and sizes.min() >= 5


def _standardised(numbers: np.ndarray) -> np.ndarray:
    # Dividing first keeps squares finite, and makes a constant column exactly constant.
    largest = np.nanmax(np.abs(numbers), axis=0)
    numbers = numbers / np.where(largest > 0, largest, 1)
    numbers -= np.nanmean(numbers, axis=0)
    deviation = np.nanstd(numbers, axis=0)
    return np.nan_to_num(numbers / np.where(deviation > 0, deviation, 1), copy=False)


def _category_codes(column: pd.Series, notes: list[str]) -> np.ndarray:
    """Number the categories from 0, with missing as one of them and the rarest pooled."""
    codes = pd.factorize(column.cat.codes, sort=True)[0]
    sizes = np.bincount(codes)
    if len(sizes) <= MAX_CATEGORIES:
        return codes
    notes.append(f"the {len(sizes) - MAX_CATEGORIES + 1:,} rarest values of {column.name!r} pooled")
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.minimum(ranks, MAX_CATEGORIES - 1)[codes]
