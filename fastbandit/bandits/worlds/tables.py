"""Users' arrays and frames, as worlds read and keep them."""

import contextlib
from typing import Any

import numpy as np

from fastbandit.bandits.limits import bounded_array
from fastbandit.bandits.worlds.names import Names, found_names


def unpacked(values: Any) -> tuple[Any, Any, Names]:
    """The cells of a frame or series of any library, its index if it has one, and its columns.

    Anything else is given back as it is, with neither.
    """
    if isinstance(values, np.ndarray | list | tuple | float | int):
        return values, None, None
    import narwhals

    with contextlib.suppress(narwhals.exceptions.DuplicateError):  # such names tell nothing
        table = narwhals.from_native(values, eager_only=True, allow_series=True, pass_through=True)
        if table is not values:
            rows, columns = narwhals.maybe_get_index(table), getattr(table, "columns", None)
            cells = table.to_numpy() if columns != [] else np.empty((len(table), 0))
            return cells, rows, found_names(columns)
    return values, None, None


def read_table(name: str, values: Any, *ndims: int) -> tuple[np.ndarray, Any, Names]:
    """Like `unpacked`, with the cells checked and as float64."""
    cells, rows, columns = unpacked(values)
    return bounded_array(name, cells, *ndims), rows, columns


class Table:
    """A private copy of a user's array, converted at most once to each precision."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = np.array(values, np.float64, order="C")
        self.values.flags.writeable = False
        self._converted: dict[type, np.ndarray] = {}

    def in_precision(self, dtype: type) -> np.ndarray:
        if dtype not in self._converted:
            table = self._converted[dtype] = self.values.astype(dtype, copy=False)
            table.flags.writeable = False
        return self._converted[dtype]

    def __reduce__(self) -> tuple:
        return Table, (self.values,)
