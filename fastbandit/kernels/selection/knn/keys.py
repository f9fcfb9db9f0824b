"""Find each lane's least distances, as keys: distances whose low bits give their position."""

import numpy as np

from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import Value, View, flat, like, where
from fastbandit.kernels.selection.knn.bits import bits_of
from fastbandit.kernels.selection.knn.changes import LANES
from fastbandit.kernels.selection.knn.distances import (
    MAGNITUDE,
)

DEPTH = 6  # least keys found in one pass


@inline
def _sift(least: Value, key: Value) -> tuple[Value, Value]:
    return where(key < least, key, least), where(key < least, least, key)


@inline
def least_keys(distances: View, count: int, k: int, index_mask: int, out: np.ndarray) -> None:
    """Sort out each lane's k + 1 least keys: distances whose low bits give their position."""
    values, results = flat(distances, LANES), flat(out, LANES)
    keep = like(results, MAGNITUDE & ~index_mask)
    floor = like(results, 0)
    for first in range(0, k + 1, DEPTH):
        # Keys below the floor, found by earlier passes, wrap around to the top.
        tag = like(results, 0) - floor
        a = b = c = d = e = f = like(results, 0xFFFFFFFF)
        if k == 1:
            for position in range(count):
                a, key = _sift(a, (bits_of(values[position * LANES]) & keep) + tag)
                b, tag = _sift(b, key)[0], tag + 1
        else:
            for position in range(count):
                a, key = _sift(a, (bits_of(values[position * LANES]) & keep) + tag)
                b, key = _sift(b, key)
                c, key = _sift(c, key)
                d, key = _sift(d, key)
                e, key = _sift(e, key)
                f, tag = _sift(f, key)[0], tag + 1
        at = first * LANES
        results[at], results[at + LANES] = a + floor, b + floor
        results[at + 2 * LANES], results[at + 3 * LANES] = c + floor, d + floor
        results[at + 4 * LANES], results[at + 5 * LANES] = e + floor, f + floor
        floor = f + floor + 1


@inline
def position_mask(count: int) -> int:
    mask = 31
    while mask < count:
        mask = 2 * mask + 1
    return mask
