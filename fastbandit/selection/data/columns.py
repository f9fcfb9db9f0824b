"""Read a table's columns as numbers and categories, and look columns up by name."""

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

MAX_CELLS = 200_000_000


def take(X: Any, rows: Any = slice(None), columns: Any = slice(None)) -> Any:
    """Return part of a table, as the same kind of table."""
    return X.iloc[:, columns].iloc[rows] if isinstance(X, pd.DataFrame) else X[:, columns][rows]


def is_numeric(X: Any) -> np.ndarray:
    """Return for each column whether its type is one of real numbers or booleans."""
    if isinstance(X, pd.DataFrame):
        return np.array([dtype.kind in "biuf" for dtype in X.dtypes])
    return np.full(X.shape[1], X.dtype.kind in "biuf")


def as_numbers(X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return `X` as float64 with categories as codes, and which of its columns are numbers.

    A missing number is NaN. A missing category is a category of its own.
    """
    if X.shape[0] * X.shape[1] > MAX_CELLS:
        raise ValueError(f"X has {X.shape[0]:,} × {X.shape[1]:,} cells; the limit is {MAX_CELLS:,}")
    numeric = is_numeric(X)
    if scipy.sparse.issparse(X):
        X = X.toarray()
    if not isinstance(X, pd.DataFrame):
        if numeric.all():
            return np.asarray(X, dtype=np.float64), numeric
        X = pd.DataFrame(X)
    values = np.empty(X.shape)
    values[:, numeric] = X.iloc[:, numeric].to_numpy(np.float64, na_value=np.nan)
    for column in np.flatnonzero(~numeric):
        codes, levels = pd.factorize(X.iloc[:, column], use_na_sentinel=False)
        values[:, column] = pd.factorize(as_text(pd.Series(levels)))[0][codes]
    return values, numeric


def too_large(values: np.ndarray) -> np.ndarray:
    """Return for each column whether it holds a number whose square could overflow a sum."""
    return np.fmax(np.fmax.reduce(values), -np.fmin.reduce(values)) > 1e150


def as_text(categories: Any) -> Any:
    """Return a Series or DataFrame as strings, so that mixed types and gaps can be encoded."""
    return categories.astype(object).where(categories.notna(), "").astype(str)


def positions(name: str, wanted: Any, labels: pd.Index) -> np.ndarray:
    """Return the positions of the columns given by names, positions or a boolean mask."""
    single = isinstance(wanted, str) or not isinstance(wanted, Iterable)
    items = [wanted] if single else list(wanted)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(labels):
            raise ValueError(f"{name} is a mask of {len(items)} features, but X has {len(labels)}")
        return np.flatnonzero(items)
    found = []
    for item in items:
        if isinstance(item, numbers.Integral):
            if not 0 <= int(item) < len(labels):
                raise ValueError(f"{name} holds {item}, but X has {len(labels)} features")
            found.append(int(item))
        elif isinstance(item, str) and item in labels:
            found.extend(labels.get_indexer_for([item]))
        else:
            raise ValueError(f"{name} holds {item!r}, which is not a column of X")
    return np.unique(np.array(found, dtype=np.intp))
