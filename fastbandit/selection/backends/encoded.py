"""Each split's columns as any column-by-column preprocessing leaves them, one-hot included."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from fastbandit.selection.data.columns import MAX_CELLS, as_floats, as_text, too_large
from fastbandit.selection.data.estimators import branches
from fastbandit.selection.data.problem import Problem
from fastbandit.selection.data.splits import Split
from fastbandit.selection.preprocessing import Preprocessed, Unsupported, check_model

_COLUMNWISE = (
    SimpleImputer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OneHotEncoder,
    preprocessing.OrdinalEncoder,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)
_MOST_LEVELS = 2000  # one-hot columns; with more, scikit-learn's sparse matrices are the better way


def prepared(problem: Problem, takes_categories: bool = False) -> Preprocessed:
    """Return a problem's columns for a backend, which may be able to take categories as codes."""
    try:
        data = Preprocessed(problem)
        if takes_categories or data.n_numeric == len(data.columns):
            return data
    except Unsupported:
        pass
    return Encoded(problem)


class Encoded(Preprocessed):
    """scikit-learn's own steps, fitted once on each split. A feature may become several columns.

    Where a split has fewer levels of a category than another, its spare columns are zero.
    """

    def __init__(self, problem: Problem) -> None:
        check_model(problem)
        if type(problem.estimator) is not Pipeline or scipy.sparse.issparse(problem.X):
            raise Unsupported
        self.splits, steps = problem.splits, _steps(problem.estimator[:-1])
        routes: list[tuple[list, np.ndarray]] = [([], np.arange(len(problem.labels)))]
        if steps and type(steps[0]) is ColumnTransformer and not steps[0].transformer_weights:
            routes = list(_routes(steps.pop(0), problem.X))
        routes = [([*own, *steps], features) for own, features in routes]
        if not routes or not all(_is_columnwise(step) for own, _ in routes for step in own):
            raise Unsupported

        table, parts, widths = pd.DataFrame(problem.X), [], []
        for own, features in routes:
            columns = table.iloc[:, features].set_axis(_names(len(features)), axis="columns")
            parts.append([_transformed(own, columns, split) for split in self.splits])
            widths.append(np.max([counts for _, counts in parts[-1]], axis=0))
        self.order = np.concatenate([f for _, f in routes]).repeat(np.concatenate(widths))
        self.columns, self.n_numeric = np.arange(len(self.order)), len(self.order)
        n_rows = sum(len(train) + len(test) for train, test in self.splits)
        if n_rows * self.n_numeric > MAX_CELLS or self.n_numeric > table.shape[1] + _MOST_LEVELS:
            raise Unsupported
        self._rows = [
            np.hstack(
                [_padded(part[0], part[1], most) for part, most in zip(own, widths, strict=True)]
            )
            for own in zip(*parts, strict=True)
        ]
        self.n_bytes = sum(rows.nbytes for rows in self._rows)
        if any(np.isnan(rows).any() or too_large(rows).any() for rows in self._rows):
            raise Unsupported

    def rows(self, split: int, columns: Any, out: np.ndarray | None = None) -> np.ndarray:
        rows = self._rows[split][:, self.columns[columns]]
        if out is None:
            return np.ascontiguousarray(rows)
        out[: len(rows), : rows.shape[1]] = rows
        return out[: len(rows), : rows.shape[1]]


def _routes(transformer: ColumnTransformer, X: Any) -> Iterator[tuple[list, np.ndarray]]:
    for step, features in branches(transformer, X):
        if step != "drop" and len(features):
            yield _steps(step), features


def _steps(step: Any) -> list:
    if type(step) is Pipeline:
        return [inner for _, own in step.steps for inner in _steps(own)]
    return [] if step in (None, "passthrough") else [step]


def _is_columnwise(step: Any) -> bool:
    if type(step) is preprocessing.FunctionTransformer:
        return step.func in (as_floats, as_text)
    # Lists of categories belong to all columns, and could not serve a subset.
    shared = not isinstance(getattr(step, "categories", "auto"), str)
    return type(step) in _COLUMNWISE and not shared and not getattr(step, "add_indicator", False)


def _names(n_columns: int) -> list[str]:
    return [str(column) for column in range(n_columns)]


def _transformed(steps: list, columns: pd.DataFrame, split: Split) -> tuple[Any, np.ndarray]:
    """Return a split's training and then test rows, and how many columns each feature became."""
    rows: Any = columns.iloc[np.concatenate(split)]
    counts = np.ones(columns.shape[1], dtype=np.intp)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of categories that the training rows lack
            for step in map(clone, steps):
                width = rows.shape[1]
                rows = step.fit(rows[: len(split[0])]).transform(rows)
                if type(step) is preprocessing.OneHotEncoder:
                    step.set_params(feature_name_combiner=lambda feature, _: feature)
                    sources = pd.Index(_names(width)).get_indexer(
                        step.get_feature_names_out(_names(width))
                    )
                    counts = np.bincount(sources, minlength=columns.shape[1])
                if rows.shape[1] != counts.sum():
                    raise Unsupported
        return rows if scipy.sparse.issparse(rows) else np.asarray(rows, np.float64), counts
    except (TypeError, ValueError):  # scikit-learn will say what is wrong, and with which subset
        raise Unsupported from None


def _padded(rows: Any, counts: np.ndarray, widths: np.ndarray) -> np.ndarray:
    spare = np.cumsum(widths - counts) - (widths - counts)
    out = np.zeros((rows.shape[0], widths.sum()))
    dense = rows.toarray() if scipy.sparse.issparse(rows) else rows
    out[:, np.arange(counts.sum()) + spare.repeat(counts)] = dense
    return out
