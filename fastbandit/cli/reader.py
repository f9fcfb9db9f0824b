"""Give the columns of a command's table their roles and types, and say what was read."""

import difflib
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from fastbandit.cli.cells import FEW_VALUES, counted, listed, read_column, tidy
from fastbandit.cli.layout import Layout
from fastbandit.cli.parsing import read_frame
from fastbandit.text import for_terminal

_MOST_REMARKS = 10
_DECIMAL_MARKS = {None: None, "point": ".", "comma": ","}
_ID_NAME = re.compile(r"(?i:(^|[\W_])id$|^id[\W_]|^index$|^unnamed: 0$)|[a-z](Id|ID)$")


@dataclass(frozen=True)
class Table:
    features: pd.DataFrame  # float64 and categorical columns; missing values are NaN
    target: pd.Series  # int64, float64 or categorical, and never missing
    groups: pd.Series | None  # likewise
    kept: list[str]  # the columns asked for in `keep`, as `features` spells them
    summary: str  # one line, safe to print


def file_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the options `header` and `decimal`, to pass on to `read_table`."""
    header = click.option(
        "--header/--no-header",
        default=None,
        help="Whether the first row names the columns, if the file leaves that unclear.",
    )
    decimal = click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="The decimal mark, if the file leaves that unclear.",
    )
    return header(decimal(command))


def read_table(
    path: str | os.PathLike[str],
    target: str | None = None,
    *,
    drop: Iterable[str] = (),
    keep: Iterable[str] = (),
    groups: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
) -> Table:
    """Read a table, with columns named as `find_column` allows.

    The target defaults to the last column with no other role. Columns in `keep` stay among the
    features even if they look like IDs or free text.
    """
    try:
        return _read_table(Path(path), target, drop, keep, groups, header, decimal)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def find_column(names: Sequence[str], wanted: str) -> str:
    """Find a column by its name, despite case and spaces, or else by its position from 1."""
    if wanted in names:
        return wanted
    keys = [_key(name) for name in names]
    matches = [name for name, key in zip(names, keys, strict=True) if key == _key(wanted)]
    if len(matches) > 1:
        raise ValueError(f"{wanted!r} could be any of {listed(matches)}: spell it exactly")
    if matches:
        return matches[0]
    if wanted.strip().isdecimal():
        if 1 <= int(wanted) <= len(names):
            return names[int(wanted) - 1]
        raise ValueError(f"there is no column {wanted}: positions run from 1 to {len(names):,}")
    if close := difflib.get_close_matches(_key(wanted), keys, n=1):
        raise ValueError(f"no column is named {wanted!r}; is it {names[keys.index(close[0])]!r}?")
    raise ValueError(f"no column is named {wanted!r}; they are {listed(names, 12)}")


def _key(name: str) -> str:
    return re.sub(r"[ _]", "", tidy(name).casefold())


def _read_table(
    path: Path,
    target: str | None,
    drop: Iterable[str],
    keep: Iterable[str],
    groups: str | None,
    header: bool | None,
    decimal: str | None,
) -> Table:
    notes: list[str] = []
    frame, layout = read_frame(path, header, _DECIMAL_MARKS[decimal], notes)

    names = list(frame.columns)
    dropped, kept = ([*dict.fromkeys(find_column(names, n) for n in some)] for some in (drop, keep))
    grouping = [] if groups is None else [find_column(names, groups)]
    taken = [*dropped, *kept, *grouping]
    if target is None:
        free = (name for name in reversed(names) if name not in taken and frame[name].count())
        target = next(free, names[-1])
    target = find_column(names, target)
    for name in (target, *kept):
        if [target, *taken].count(name) > 1:
            raise ValueError(f"{name!r} is given two roles, of target, dropped, kept and groups")

    labels = [target, *grouping]
    frame = frame.drop(columns=[name for name in dropped if name not in labels])
    label_columns = [_read_labels(frame[name], layout, notes) for name in labels]
    rows = _labelled_rows(label_columns, notes)
    features = _read_features(frame.drop(columns=labels), layout, notes)
    features = features if rows.all() else features[rows].reset_index(drop=True)
    features = _without_useless_columns(features, kept, notes)
    target_column, *group_column = (_settled(column[rows]) for column in label_columns)

    n_categorical = sum(dtype.kind == "O" for dtype in features.dtypes)
    kinds = f"{features.shape[1] - n_categorical:,} numeric, {n_categorical:,} categorical"
    size = f"{counted(len(features), 'row')}, {counted(features.shape[1], 'column')} ({kinds})"
    summary = "; ".join([f"Read {path.name}: {size} and the target {target!r}", *notes]) + "."
    return Table(
        features, target_column, next(iter(group_column), None), kept, for_terminal(summary)
    )


def _read_labels(column: pd.Series, layout: Layout, notes: list[str]) -> pd.Series:
    if column.dtype.kind in "iuf":
        return column.where(np.isfinite(column))
    return pd.Series(read_column(column, layout.decimal, notes, labels=True), name=column.name)


def _labelled_rows(labels: list[pd.Series], notes: list[str]) -> np.ndarray:
    rows = np.ones(len(labels[0]), dtype=bool)
    for column in labels:
        missing = rows & column.isna().to_numpy()
        rows &= ~missing
        if not rows.any():
            raise ValueError(f"no row has a value for {column.name!r}")
        if missing.any():
            notes.append(f"{counted(missing.sum(), 'row')} with no {column.name!r} left out")
    return rows


def _settled(labels: pd.Series) -> pd.Series:
    labels = labels.reset_index(drop=True)
    if labels.dtype == "category":
        return labels.cat.remove_unused_categories()
    whole = labels.dtype.kind == "f" and (labels % 1 == 0).all() and labels.abs().max() < 2**63
    return labels.astype(np.int64) if whole else labels


def _read_features(frame: pd.DataFrame, layout: Layout, notes: list[str]) -> pd.DataFrame:
    parsed = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], dtype=bool)
    # One array for all the plain numbers keeps thousands of columns cheap.
    numbers = frame.loc[:, parsed].to_numpy(np.float64, copy=True)
    if (infinite := np.isinf(numbers)).any():
        notes.append(f"{counted(infinite.sum(), 'infinite value')} read as missing")
        numbers[infinite] = np.nan
    remarks: list[str] = []
    columns = {n: read_column(frame[n], layout.decimal, remarks) for n in frame.columns[~parsed]}
    notes.extend(remarks[:_MOST_REMARKS])
    if len(remarks) > _MOST_REMARKS:
        notes.append(f"{len(remarks) - _MOST_REMARKS:,} more such remarks on other columns")
    parts = [
        pd.DataFrame(numbers, columns=frame.columns[parsed], copy=False),
        pd.DataFrame(columns, index=frame.index),
    ]
    return pd.concat(parts, axis=1)[frame.columns]


def _without_useless_columns(
    features: pd.DataFrame, kept: list[str], notes: list[str]
) -> pd.DataFrame:
    counts = features.count()
    empty = list(counts.index[counts == 0])
    start = features.head(3).select_dtypes("number")
    counting = set(start.columns[(np.diff(start.to_numpy(), axis=0) == 1).all(axis=0)])
    identifying = [
        name
        for name, dtype in features.dtypes.items()
        if (dtype.kind == "O" or name in counting or _ID_NAME.search(name))
        and name not in kept
        and _tells_rows_apart(features[name])
    ]
    if unusable := [name for name in kept if name in empty]:
        raise ValueError(f"{listed(unusable)} cannot be kept, as it holds no values")
    for names, reason in ((empty, "empty"), (identifying, "IDs or free text")):
        if names:
            notes.append(f"{listed(names)} left out as {reason}")
    features = features.drop(columns=empty + identifying)
    if features.columns.empty:
        raise ValueError("; ".join(["no column is left to predict from", *notes]))
    return features


def _tells_rows_apart(column: pd.Series) -> bool:
    values = column.dropna()
    distinct = values.nunique()
    mostly_distinct = distinct > max(FEW_VALUES, len(values) / 2) or distinct == len(values) >= 10
    if not mostly_distinct or values.dtype == "category":
        return mostly_distinct
    if _ID_NAME.search(str(column.name)):
        return bool((values % 1 == 0).all())
    return bool((np.diff(values) == 1).mean() > 0.9)  # row numbers, with a few rows removed
