"""Turns the features and sample weights that users pass into checked arrays."""

from typing import Any

import narwhals as nw
import numpy as np
from sklearn.utils import check_array

from fastbandit.bandits.limits import bounded_array
from fastbandit.bandits.live.sparse_rows import SparseRows, is_sparse
from fastbandit.bandits.regression.solver import Matrix
from fastbandit.checks import real_array


def read_features(X: Any, names: list | None = None) -> tuple[Matrix, list | None]:
    """X as float64, with a frame's columns in the order of `names`; and those columns' names.

    Missing values in dense rows become NaN. The fit finds those without a pass of its own.
    """
    if type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size:
        return X, None
    if is_sparse(X):
        if X.ndim != 2 or 0 in X.shape:
            raise ValueError(f"X must be 2-D with at least one row and feature, got {X.shape}")
        return SparseRows.checked(X, "X"), None
    frame, given = nw.from_native(X, eager_only=True, pass_through=True), None
    if isinstance(frame, nw.DataFrame):
        X, given = _frame_values(frame, names)
    elif isinstance(X, np.ndarray | list | tuple):
        X = _missing_as_nan(np.asanyarray(X))
    return check_array(X, dtype=np.float64, ensure_all_finite=False, input_name="X"), given


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray | float:
    if sample_weight is None:
        return 1.0
    weights = bounded_array("sample_weight", sample_weight, 0, 1)
    if weights.ndim and len(weights) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but sample_weight has {len(weights)}")
    if weights.min() < 0:
        raise ValueError("sample_weight holds a negative weight")
    if not weights.any():
        raise ValueError("sample_weight must hold at least one weight above zero")
    return weights


def _frame_values(frame: Any, names: list | None) -> tuple[np.ndarray, list | None]:
    given: list | None = list(frame.columns)
    order = frame.columns
    if set(order) == set(range(len(order))):  # pandas' stand-ins for names are positions
        given, order = None, sorted(order)
    elif names is not None:
        if set(order) != set(names):
            missing, unseen = (
                [name for name in these if name not in others][:8]
                for these, others in ((names, set(order)), (order, set(names)))
            )
            raise ValueError(
                "The feature names should match those that were passed during fit, "
                f"but X lacks {missing} and has the unknown {unseen}"
            )
        given = order = names
    if all(dtype.is_numeric() for dtype in frame.schema.dtypes()):
        values = frame.to_numpy()
        if order != frame.columns:
            places = {name: place for place, name in enumerate(frame.columns)}
            values = values[:, [places[name] for name in order]]
        return _missing_as_nan(values), given
    values = np.empty(frame.shape, order="F")
    for place, name in enumerate(order):
        values[:, place] = real_array(
            f"the column {name!r} of X", frame.get_column(name).to_numpy()
        )
    return values, given


def _missing_as_nan(array: np.ndarray) -> np.ndarray:
    """All else is left to scikit-learn's checks, whose errors its users expect."""
    if array.dtype.kind in "mM" or isinstance(array, np.ma.MaskedArray):
        return real_array("X", array)
    if array.dtype == object:
        import pandas as pd

        return np.where(pd.isna(array), np.nan, array)
    return array
