"""Three ways to hold a batch's features X. Each carries its two products, over rows start to stop.

multiply(X, w, start, stop, out)
    out[row] = x·w
project(X, factors, start, stop, out, squared)
    out += Σ factors[row]·x, or the same with each number of x squared

`start` and `stop` are multiples of WIDTH; rows past the last count as zeros.
"""

from collections.abc import Callable
from typing import NamedTuple

from fastbandit.kernels.bandits.runs import WIDTH
from fastbandit.kernels.jit import inline, routine
from fastbandit.kernels.lanes import View, flat, fma, like, total

TILE = 256  # rows that stay in the cache from one product to the next


class Columns(NamedTuple):
    """Column after column, each padded with zeros to `height`. An intercept is one of them."""

    multiply: Callable
    project: Callable
    values: View
    n_rows: int
    height: int


@routine
def _multiply_columns(X: Columns, w: View, start: int, stop: int, out: View) -> None:
    values, sums = flat(X.values, WIDTH), flat(out, WIDTH)
    for row in range(start, stop, WIDTH):
        score = like(values, 0.0)
        for j in range(len(w)):
            score = fma(values[j * X.height + row], w[j], score)
        sums[row] = score


@routine
def _project_columns(
    X: Columns, factors: View, start: int, stop: int, out: View, squared: bool
) -> None:
    values, weights = flat(X.values, WIDTH), flat(factors, WIDTH)
    for j in range(len(out)):
        sums = like(values, 0.0)
        for row in range(start, stop, WIDTH):
            value = values[j * X.height + row]
            sums = fma(value * value if squared else value, weights[row], sums)
        out[j] += total(sums)


@inline
def columns(values: View, n_rows: int, height: int) -> Columns:
    return Columns(_multiply_columns, _project_columns, values, n_rows, height)


@routine
def add_gram(X: Columns, factors: View, n_dims: int, square: View) -> None:
    """Add Σ factors[row]·xxᵀ to the upper half of `square`."""
    values, weights, height = flat(X.values, WIDTH), flat(factors, WIDTH), X.height
    last = n_dims - 1
    for start in range(0, height, TILE):
        for i in range(0, n_dims, 2):
            for j in range(i, n_dims, 2):
                # Two columns against two, so that each load serves two products.
                below, beside = min(i + 1, last), min(j + 1, last)
                a = b = c = d = like(values, 0.0)
                for row in range(start, min(start + TILE, height), WIDTH):
                    top = values[i * height + row] * weights[row]
                    bottom = values[below * height + row] * weights[row]
                    left, right = values[j * height + row], values[beside * height + row]
                    a, b = fma(top, left, a), fma(top, right, b)
                    c, d = fma(bottom, left, c), fma(bottom, right, d)
                square[i * n_dims + j] += total(a)
                if j < last:
                    square[i * n_dims + beside] += total(b)
                    square[below * n_dims + beside] += total(d)
                if j > i:
                    square[below * n_dims + j] += total(c)
