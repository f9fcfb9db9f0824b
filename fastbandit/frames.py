"""Reads the data frames of any library, through narwhals."""

import sys
from collections.abc import Hashable
from typing import Any

import numpy as np

from fastbandit.checks import real_array


def as_frame(name: str, values: Any) -> Any:
    """`values` as a narwhals frame, or None if it is no frame."""
    if not hasattr(type(values), "columns"):  # spares arrays and lists the import
        return None
    if hasattr(type(values), "collect"):
        raise ValueError(f"{name} is a lazy frame; call its collect() first")
    import narwhals

    try:
        frame = narwhals.from_native(values, eager_only=True, pass_through=True)
    except narwhals.exceptions.DuplicateError:
        columns = list(getattr(values, "column_names", values.columns))
        repeated = next(column for column in columns if columns.count(column) > 1)
        raise ValueError(f"{name} has two columns named {repeated!r}") from None
    return frame if isinstance(frame, narwhals.DataFrame) else None


def read_frame(name: str, values: Any) -> tuple[np.ndarray, list[Hashable]] | None:
    """A frame's cells as float64, NaN where one is missing, and its columns' names; or None."""
    frame = as_frame(name, values)
    if frame is None:
        return None
    columns = frame.columns
    if all(kind.is_numeric() for kind in frame.schema.values()) and columns:
        return real_array(name, frame.to_numpy()), columns
    # Column by column, since one array would turn dates into numbers of each library's own unit.
    cells = np.empty(frame.shape)
    for place, column in enumerate(frame.iter_columns()):
        cells[:, place] = real_array(f"the column {columns[place]!r} of {name}", column.to_numpy())
    return cells, columns


def is_pandas_series(value: Any) -> bool:
    """Of all libraries' series, only these have labels."""
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].Series)
