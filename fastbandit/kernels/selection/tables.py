"""Make a split's rows as the model sees them."""

import numpy as np

from fastbandit.kernels.jit import kernel

FILL, SHIFT, DIVISOR, FACTOR, OFFSET = range(5)


@kernel
def transform(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, maps: np.ndarray, out: np.ndarray
) -> None:
    """Write some of `values`, imputed and scaled, to the top left of `out`.

    `maps` has five numbers for each of `columns`: the scalers' own operations, to the last bit.
    """
    for row in range(len(rows)):
        source = np.uintp(rows[row])
        for column in range(len(columns)):
            out[row, column] = values[source, np.uintp(columns[column])]
        for column in range(len(columns)):
            x = out[row, column]
            x = ((x if x == x else maps[FILL, column]) - maps[SHIFT, column]) / maps[
                DIVISOR, column
            ]
            out[row, column] = x * maps[FACTOR, column] + maps[OFFSET, column]
