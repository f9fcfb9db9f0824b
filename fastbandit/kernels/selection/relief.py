"""The neighbours and differences that ReliefF weighs features by."""

import numpy as np

from fastbandit.kernels.jit import inline, kernel
from fastbandit.kernels.lanes import Value, flat, like, minimum, total

WIDTH = 16  # rows are padded with zeros to a multiple of this


@inline
def _difference(a: Value, b: Value) -> Value:
    """Numbers lie in [0, 1]; categories are whole codes, so that any two differ by 1."""
    return minimum(abs(a - b), 1.0)


@kernel
def manhattan_distances(table: np.ndarray, queries: np.ndarray, out: np.ndarray) -> None:
    """Write to `out`, queries × rows, the sums of differences between rows of `table`."""
    width, values, results = table.shape[1], flat(table, WIDTH), flat(out, 1)
    for row in range(len(table)):
        for index in range(len(queries)):
            own, distance = queries[index] * width, like(values, 0.0)
            for at in range(0, width, WIDTH):
                distance += _difference(values[own + at], values[row * width + at])
            results[index * len(table) + row] = total(distance)


@kernel
def add_differences(
    table: np.ndarray, queries: np.ndarray, others: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """Add to `out` each column's difference between query i and `others[i, j]`, weighted."""
    width, values, sums = table.shape[1], flat(table, WIDTH), flat(out, WIDTH)
    for index in range(len(queries)):
        for rank in range(others.shape[1]):
            own, other = queries[index] * width, others[index, rank] * width
            for at in range(0, width, WIDTH):
                difference = like(sums, _difference(values[own + at], values[other + at]))
                sums[at] = sums[at] + difference * weights[index, rank]
