"""Three layouts of a batch's feature matrix X: by columns, dense rows and sparse rows.

Each carries its two products as fields, so that one solver is compiled for any of them:

multiply(X, w, start, stop, out)
    out[row] ← x·w for the rows from `start` to `stop`; `w` has one number for each weight
project(X, factors, start, stop, out, squared)
    out += Σ factors[row]·x over those rows, which is Xᵀ·factors; if `squared`, with x² for x

`start` and `stop` are multiples of WIDTH. Rows past the last count as zeros.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastbandit.kernels.bandits.linalg.vectors import WIDTH, dot
from fastbandit.kernels.jit import inline, routine
from fastbandit.kernels.lanes import View, flat, fma, like, prefetch, total

TILE = 256  # rows that stay in the cache from one product to the next


class Columns(NamedTuple):
    """X[row, j] is `values[j * height + row]`, with zeros from row `n_rows` to `height`.

    An intercept is a column of ones like any other.
    """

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
    """square += Σ factors[row]·xxᵀ, in the upper triangle of n_dims × n_dims numbers."""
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


class Rows(NamedTuple):
    """X in the caller's own arrays. If w is longer than `n_features`, its last is an intercept.

    Dense: X[row, j] is `values[row * n_features + j]`, and `indices` and `starts` are unused.
    Sparse: SciPy's CSR arrays data, indices and indptr, with no column twice in a row.
    """

    multiply: Callable
    project: Callable
    values: View
    indices: np.ndarray
    starts: np.ndarray
    n_rows: int
    n_features: int


@routine
def _multiply_dense(X: Rows, w: View, start: int, stop: int, out: View) -> None:
    n = X.n_features
    intercept = w[n] if len(w) > n else 0.0
    for row in range(start, stop):
        # Prefetch half of the next tile's cache lines; `project` asks for the rest.
        for j in range(0, n, 2 * WIDTH):
            prefetch(X.values, (row + TILE) * n + j)
        out[row] = dot(w[:n], X.values[row * n :]) + intercept if row < X.n_rows else 0.0


@routine
def _project_dense(X: Rows, factors: View, start: int, stop: int, out: View, squared: bool) -> None:
    n, stop = X.n_features, min(stop, X.n_rows)
    values, sums, whole = flat(X.values, WIDTH), flat(out, WIDTH), n & -WIDTH
    # A few rows at a time are read in order, and still share the loads and stores of `out`.
    for first in range(start, stop, 16):
        last = min(first + 16, stop)
        ahead = (first + min(stop - start, TILE)) * n  # where to prefetch, one tile on
        for j in range(0, whole, WIDTH):
            part = sums[j]
            for row in range(first, last):
                wide = values[row * n + j]
                prefetch(values, ahead)
                ahead += WIDTH
                part = fma(wide * wide if squared else wide, factors[row], part)
            sums[j] = part
        for j in range(whole, len(out)):
            rest = 0.0
            for row in range(first, last):
                value = X.values[row * n + j] if j < n else 1.0
                rest = fma(value * value if squared else value, factors[row], rest)
            out[j] += rest


@routine
def _multiply_sparse(X: Rows, w: View, start: int, stop: int, out: View) -> None:
    values, indices, starts = X.values, X.indices, X.starts
    intercept = w[X.n_features] if len(w) > X.n_features else 0.0
    for row in range(start, stop):
        score = 0.0
        if row < X.n_rows:
            score = intercept
            for k in range(starts[row], starts[row + 1]):
                score = fma(values[k], w[indices[np.uint64(k)]], score)
        out[row] = score


@routine
def _project_sparse(
    X: Rows, factors: View, start: int, stop: int, out: View, squared: bool
) -> None:
    values, indices, starts = X.values, X.indices, X.starts
    summed = 0.0
    for row in range(start, min(stop, X.n_rows)):
        factor = factors[row]
        summed += factor
        for k in range(starts[row], starts[row + 1]):
            value, j = values[k], indices[np.uint64(k)]
            out[j] = fma(value * value if squared else value, factor, out[j])
    if len(out) > X.n_features:
        out[X.n_features] += summed


@inline
def dense_rows(values: View, indices: np.ndarray, starts: np.ndarray, n: int, width: int) -> Rows:
    """`n` dense rows of `width` features."""
    return Rows(_multiply_dense, _project_dense, values, indices, starts, n, width)


@inline
def sparse_rows(values: View, indices: np.ndarray, starts: np.ndarray, n: int, width: int) -> Rows:
    """`n` sparse rows of `width` features."""
    return Rows(_multiply_sparse, _project_sparse, values, indices, starts, n, width)
