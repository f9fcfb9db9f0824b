"""Make the float32 copy of the rows that k-NN searches first."""

import math

import numpy as np

from fastbandit.kernels.jit import kernel

SCALE = 40  # float32 values reach 2 to this power, leaving room for their squares either way
_TILE = 16  # rows turned into columns at once


@kernel
def to_single_precision(
    exact: np.ndarray, n_rows: np.ndarray, centres: np.ndarray, peaks: np.ndarray, out: np.ndarray
) -> tuple[float, bool]:
    """Write splits × rows × columns to `out` as splits × columns × rows, centred and scaled.

    Split i has `n_rows[i]` rows. `peaks`, zero on entry, gets each column's greatest distance from
    its centre. Return the scale, a power of two, and whether all the numbers are whole.
    """
    n_columns, peak, whole = exact.shape[2], 0.0, True
    for split in range(len(exact)):
        last = n_rows[split] - 1
        for column in range(n_columns):
            # The median of three is a value of the column, and seldom an outlier.
            a, b, c = (
                exact[split, 0, column],
                exact[split, last // 2, column],
                exact[split, last, column],
            )
            centres[split, column] = b if (a < b) == (b < c) else a if (a < b) == (c < a) else c
        for row in range(last + 1):
            for column in range(n_columns):
                x, widest = exact[split, row, column], peaks[split, column]
                gap = abs(x - centres[split, column])
                peaks[split, column] = gap if gap > widest else widest
                whole &= x == np.floor(x)
        for column in range(n_columns):
            peak = peaks[split, column] if peaks[split, column] > peak else peak
    exponent = math.frexp(peak)[1]
    unit = math.ldexp(1.0, SCALE - (exponent if exponent > -400 else -400))
    for split in range(len(exact)):
        for first in range(0, n_rows[split], _TILE):
            stop = np.uintp(first + _TILE if first + _TILE < n_rows[split] else n_rows[split])
            for column in range(n_columns):
                centre = centres[split, column]
                for row in range(np.uintp(first), stop):
                    out[split, column, row] = (exact[split, row, column] - centre) * unit
    return unit, whole
