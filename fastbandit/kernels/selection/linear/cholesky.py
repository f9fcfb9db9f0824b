"""Solve with eight principal submatrices of one positive definite matrix, one in each lane."""

import numpy as np

from fastbandit.kernels.jit import routine
from fastbandit.kernels.lanes import Value, View, flat, fma, like, minimum, sqrt, where
from fastbandit.kernels.selection.linear.tiles import LANES


@routine
def dot(a: View, b: View, n: int) -> Value:
    """Each lane's Σ a[i]·b[i], of two n × lanes vectors."""
    left, right = flat(a, LANES), flat(b, LANES)
    even = odd = like(left, 0.0)
    for at in range(0, (n - 1) * LANES, 2 * LANES):  # two sums keep the processor busy
        even = fma(left[at], right[at], even)
        odd = fma(left[at + LANES], right[at + LANES], odd)
    if n & 1:
        even = fma(left[(n - 1) * LANES], right[(n - 1) * LANES], even)
    return even + odd


@routine
def axpy(scale: Value, x: View, y: View, n: int) -> None:
    """Add `scale`·x to y, both n × lanes."""
    source, target = flat(x, LANES), flat(y, LANES)
    for at in range(0, n * LANES, LANES):
        target[at] = fma(scale, source[at], target[at])


@routine
def factorise(matrix: View, width: int, index: np.ndarray, n: int, held: View, out: View) -> Value:
    """Write L, with LLᵀ = the rows and columns `index[:n]` of `matrix`, which is `width` square.

    A row that a lane has not `held` becomes the identity's. `out` gets L's rows end to end, each
    with the reciprocal of its diagonal. Return the least ratio of a pivot to its diagonal entry,
    which is near or below 0 where a lane's matrix is singular.
    """
    holds, factor = flat(held, LANES), flat(out, LANES)
    least = like(factor, 1.0)
    for i in range(n):
        row, source = i * (i + 1) // 2 * LANES, index[i] * width
        for j in range(i):
            other = j * (j + 1) // 2 * LANES
            entry = holds[i * LANES] * holds[j * LANES] * matrix[source + index[j]]
            rest = entry - dot(out[row:], out[other:], j)
            factor[row + j * LANES] = rest * factor[other + j * LANES]
        diagonal = where(holds[i * LANES] > 0.0, like(factor, matrix[source + index[i]]), 1.0)
        pivot = diagonal - dot(out[row:], out[row:], i)
        least = minimum(pivot / diagonal, least)
        factor[row + i * LANES] = 1.0 / sqrt(where(pivot > 1e-14 * diagonal, pivot, diagonal))
    return least


@routine
def solve(lower: View, n: int, vector: View) -> None:
    """Overwrite `vector`, n × lanes, with (LLᵀ)⁻¹ times it."""
    factor, x = flat(lower, LANES), flat(vector, LANES)
    for i in range(n):
        row = i * (i + 1) // 2 * LANES
        x[i * LANES] = (x[i * LANES] - dot(lower[row:], vector, i)) * factor[row + i * LANES]
    for i in range(n - 1, -1, -1):
        row = i * (i + 1) // 2 * LANES
        x[i * LANES] = x[i * LANES] * factor[row + i * LANES]
        axpy(-x[i * LANES], lower[row:], vector, i)
