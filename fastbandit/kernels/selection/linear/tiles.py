"""Products of a table's rows with the weights of eight subsets, one subset in each lane.

A table is stored in *tiles* of `TILE` rows: tiles × columns × `TILE`. Its last column is the
constant 1. A group of subsets works on the columns that any of them holds, listed in `used`; a
lane's weight is 0 for a column that its subset lacks.
"""

import numpy as np

from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import View, flat, fma, like

LANES = 8
TILE = 8


@inline
def list_columns(masks: np.ndarray, first: int, used: np.ndarray, held: View) -> int:
    """List in `used` the columns of the group of subsets from `first` on, and count them.

    `held[i·LANES + lane]` becomes 1 if that lane's subset holds column `used[i]`, or else 0. Lanes
    past the last subset repeat it.
    """
    n_used, last = 0, len(masks) - 1
    for column in range(masks.shape[1]):
        wanted = False
        for lane in range(LANES):
            holds = masks[first + lane if first + lane < last else last, column]
            held[n_used * LANES + lane] = holds
            wanted |= holds
        used[n_used] = column
        n_used += wanted
    return n_used


@inline
def multiply(tile: View, used: np.ndarray, n_used: int, weights: View, out: View) -> None:
    """Write x·w for each row x of `tile` to `out`, `TILE` × lanes."""
    lanes, results = flat(weights, LANES), flat(out, LANES)
    a = b = c = d = e = f = g = h = like(lanes, 0.0)
    for position in range(n_used):
        w, at = lanes[position * LANES], used[np.uintp(position)] * TILE
        a, b = fma(w, tile[at], a), fma(w, tile[at + 1], b)
        c, d = fma(w, tile[at + 2], c), fma(w, tile[at + 3], d)
        e, f = fma(w, tile[at + 4], e), fma(w, tile[at + 5], f)
        g, h = fma(w, tile[at + 6], g), fma(w, tile[at + 7], h)
    results[0], results[LANES], results[2 * LANES], results[3 * LANES] = a, b, c, d
    results[4 * LANES], results[5 * LANES], results[6 * LANES], results[7 * LANES] = e, f, g, h


@inline
def add_transposed(tile: View, used: np.ndarray, n_used: int, residuals: View, out: View) -> None:
    """Add Σ r·x over the rows x of `tile` to `out`, `n_used` × lanes."""
    r, sums = flat(residuals, LANES), flat(out, LANES)
    a, b, c, d = r[0], r[LANES], r[2 * LANES], r[3 * LANES]
    e, f, g, h = r[4 * LANES], r[5 * LANES], r[6 * LANES], r[7 * LANES]
    for position in range(n_used):
        at = used[np.uintp(position)] * TILE
        total = fma(b, tile[at + 1], fma(a, tile[at], sums[position * LANES]))
        total = fma(d, tile[at + 3], fma(c, tile[at + 2], total))
        total = fma(f, tile[at + 5], fma(e, tile[at + 4], total))
        sums[position * LANES] = fma(h, tile[at + 7], fma(g, tile[at + 6], total))


@inline
def write_decisions(
    tiles: np.ndarray,
    used: np.ndarray,
    n_used: int,
    weights: View,
    margins: View,
    first: int,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    """Write the decision values of one split's test `tiles` to `out[first:, start:stop]`.

    `out` is subsets × test rows × outputs, and `weights` outputs × `n_used` × lanes. `margins`
    is scratch for one tile.
    """
    rows, size = flat(tiles, 1), tiles.shape[1] * TILE
    n_lanes = LANES if first + LANES < len(out) else len(out) - first
    for test in range(start, stop, TILE):
        tile = rows[(test - start) // TILE * size :]
        for output in range(out.shape[2]):
            multiply(tile, used, n_used, weights[output * n_used * LANES :], margins)
            for lane in range(n_lanes):
                for row in range(TILE if test + TILE < stop else stop - test):
                    value = margins[row * LANES + lane]
                    out[np.uintp(first + lane), np.uintp(test + row), output] = value
