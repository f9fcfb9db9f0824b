"""Users' arrays and frames, as worlds read and keep them."""

from typing import Any

import numpy as np

from fastbandit.bandits.limits import bounded_array
from fastbandit.bandits.worlds.names import Names, found_names
from fastbandit.frames import read_frame


def read_table(name: str, values: Any, *ndims: int) -> tuple[np.ndarray, Any, Names]:
    """The checked cells of an array, series or frame; its pandas index, if any; and its columns."""
    index = values.index if hasattr(type(values), "iloc") else None
    # pandas allows a name twice, as when encoded frames are joined. Such names tell nothing.
    repeats = getattr(getattr(values, "columns", None), "has_duplicates", False)
    cells, columns = (None if repeats else read_frame(name, values)) or (values, None)
    return bounded_array(name, cells, *ndims), index, found_names(columns)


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
