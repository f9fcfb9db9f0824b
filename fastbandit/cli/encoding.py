"""Turn a table into the numbers that a model takes."""

import re
import shlex
from typing import NamedTuple

import numpy as np
import pandas as pd

from fastbandit.cli.cells import counted, listed
from fastbandit.cli.formats import MAX_VALUES
from fastbandit.cli.reader import Table
from fastbandit.targets import target_kind
from fastbandit.text import for_terminal

MAX_CATEGORIES = 100  # features made from one column
_YES_OR_NO = {"true": 1, "yes": 1, "1": 1, "false": 0, "no": 0, "0": 0}
_OF_THE_ARM = r"(action|arm|logging|logged)[\W_]?"  # unlike a feature such as churn_propensity
_PROPENSITY = re.compile(
    rf"({_OF_THE_ARM})?(propensit(y|ies)([\W_]?scores?)?|p_?score)|{_OF_THE_ARM}prob(ability)?",
    re.IGNORECASE,
)


class StudyData(NamedTuple):
    X: np.ndarray  # rows × features, float64
    y: np.ndarray  # each row's class, as its place in `arms`; or rows × arms of rewards
    arms: list[object]
    summary: str  # the table's own line, and what the encoding did


def encode_for_study(table: Table, *, surely_classes: bool = False) -> StudyData:
    """Standardise the numbers, and one-hot encode the categories.

    The arms are the columns that were read as rewards, if any, and otherwise the target's classes.
    """
    if table.aside.empty:
        _refuse_a_log(table)
    y, arms = _classes(table.target, surely_classes) if table.aside.empty else _rewards(table.aside)
    notes: list[str] = []
    numbers = table.features.select_dtypes("number")
    categories = table.features.select_dtypes("category")
    codes = [_category_codes(column, notes) for _, column in categories.items()]
    starts = np.cumsum([numbers.shape[1], *(column.max() + 1 for column in codes)])
    if len(y) * starts[-1] > MAX_VALUES:
        raise ValueError(
            f"{len(y):,} rows of {starts[-1]:,} features pass the limit of "
            f"{MAX_VALUES:,} values: use fewer rows or columns"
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
    line = "; ".join([f"{len(arms):,} arms and {counted(X.shape[1], 'feature')}", *notes])
    return StudyData(X, y, arms, f"{table.summary} {for_terminal(line)}.")


def as_rewards(column: pd.Series) -> np.ndarray:
    """Read a column of numbers, or of yes and no, that has no missing value."""
    if column.dtype != "category":
        return column.to_numpy(np.float64)
    words = column.cat.categories.astype(str).str.lower()
    if len(odd := words.difference(list(_YES_OR_NO))):
        raise ValueError(f"the rewards in {column.name!r} must be numbers, not {listed(odd)}")
    return words.map(_YES_OR_NO).to_numpy(np.float64)[column.cat.codes]


def _classes(target: pd.Series, surely: bool) -> tuple[np.ndarray, list[object]]:
    y, classes = pd.factorize(target, sort=True)
    advice = (
        "name a column of classes with --target, or a column of rewards for each arm with --rewards"
    )
    if len(classes) < 2:
        raise ValueError(f"the target {target.name!r} is always {listed(classes)}: {advice}")
    if not surely and (kind := target_kind(target)) != "classes":
        looks = "continuous" if kind == "quantity" else "like an ID or free text"
        raise ValueError(
            f"the target {target.name!r} looks {looks}, with "
            f"{len(classes):,} distinct values in {len(y):,} rows: {advice}. "
            "If these values are classes, say so with --classes"
        )
    return y, classes.tolist()


def _rewards(columns: pd.DataFrame) -> tuple[np.ndarray, list[object]]:
    if columns.shape[1] < 2:
        raise ValueError("--rewards needs a column for each of two or more arms")
    rewards = [as_rewards(column) for _, column in columns.items()]
    return np.column_stack(rewards), list(columns)


def _refuse_a_log(table: Table) -> None:
    """A log has one arm's reward in each row, so playing its columns as classes means nothing."""
    for name in filter(_PROPENSITY.fullmatch, [*table.features, str(table.target.name)]):
        column = table.features.get(name, table.target)
        if column.dtype.kind in "if" and column.min() > 0 and column.max() <= 1:
            raise ValueError(
                f"{name!r} holds propensities, so this is the log of a policy. Compare "
                "policies on it with: fastbandit evaluate LOG --arm COLUMN --reward COLUMN "
                f"--propensity {shlex.quote(name)}. If it is no log, --drop that column"
            )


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
