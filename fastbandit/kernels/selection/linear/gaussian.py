"""The decision values of Gaussian classifiers: linear discriminant analysis and naive Bayes.

Test rows are splits × tiles × width × `TILE`, and split i has the test rows `offsets[i]` to
`offsets[i + 1]` of `out`, which is subsets × test rows × outputs.
"""

import math
from typing import NamedTuple

import numpy as np

from fastbandit.kernels.jit import kernel
from fastbandit.kernels.lanes import flat, fma, like
from fastbandit.kernels.selection.linear.cholesky import factorise, solve
from fastbandit.kernels.selection.linear.tiles import LANES, TILE, list_columns, write_decisions


class Discriminants(NamedTuple):
    """Output k of a row x is (x − mₖ)ᵀΣ⁻¹dₖ + cₖ. The constant column has variance 1 and d = 0."""

    covariances: np.ndarray  # splits × width × width: Σ, within classes
    directions: np.ndarray  # splits × outputs × width: d
    midpoints: np.ndarray  # splits × outputs × width: m
    constants: np.ndarray  # splits × outputs: c
    test: np.ndarray
    offsets: np.ndarray


class Densities(NamedTuple):
    """A normal distribution for each class and column."""

    means: np.ndarray  # splits × classes × columns
    variances: np.ndarray  # splits × classes × columns
    smoothings: np.ndarray  # splits × columns: a subset's largest is added to all its variances
    log_priors: np.ndarray  # splits × classes
    test: np.ndarray
    offsets: np.ndarray


@kernel
def discriminate(
    model: Discriminants,
    masks: np.ndarray,
    used: np.ndarray,
    floats: np.ndarray,
    pivots: np.ndarray,
    out: np.ndarray,
) -> None:
    """Overwrite `out` with each subset's linear discriminants.

    `masks` is subsets × width, true in the constant column. `pivots`, subsets × splits, gets the
    least pivot ratio of each subset's covariance, which says whether to trust it. Scratch is
    `used`, width long, and `floats`, of (width·(width + outputs + 1) + TILE)·LANES numbers.
    """
    width, n_outputs, margins = masks.shape[1], out.shape[2], flat(floats, 1)
    held = margins[TILE * LANES :]
    weights = held[width * LANES :]
    factor = weights[n_outputs * width * LANES :]
    for first in range(0, len(masks), LANES):
        n = list_columns(masks, first, used, held)
        for split in range(len(model.covariances)):
            covariance = flat(model.covariances, 1)[split * width * width :]
            flat(margins, LANES)[0] = factorise(covariance, width, used, n, held, factor)
            for lane in range(LANES if first + LANES < len(masks) else len(masks) - first):
                pivots[first + lane, split] = margins[lane]
            for output in range(n_outputs):
                own = weights[output * n * LANES :]
                w = flat(own, LANES)
                for i in range(n):
                    direction = model.directions[split, output, used[i]]
                    w[i * LANES] = flat(held, LANES)[i * LANES] * direction
                solve(factor, n, own)
                intercept = like(w, model.constants[split, output])
                for i in range(n):
                    intercept -= w[i * LANES] * model.midpoints[split, output, used[i]]
                w[(n - 1) * LANES] = intercept
            start, stop = model.offsets[split], model.offsets[split + 1]
            write_decisions(model.test[split], used, n, weights, margins, first, start, stop, out)


@kernel
def joint_log_likelihoods(
    model: Densities, masks: np.ndarray, used: np.ndarray, floats: np.ndarray, out: np.ndarray
) -> None:
    """Overwrite `out` with log P(class) + Σⱼ log N(xⱼ; μⱼ, σⱼ² + ε) over each subset's columns.

    Scratch is `used`, with a number for each column, and `floats`, with `TILE` more.
    """
    rows, size = flat(model.test, TILE), model.test.shape[2] * TILE
    for subset in range(len(masks)):
        n = 0
        for column in range(masks.shape[1]):
            used[n] = column
            n += masks[subset, column]
        for split in range(len(model.means)):
            smoothing = 0.0
            for i in range(n):
                own = model.smoothings[split, used[i]]
                smoothing = own if own > smoothing else smoothing
            start, stop = model.offsets[split], model.offsets[split + 1]
            for label in range(out.shape[2]):
                constant, means = model.log_priors[split, label], model.means[split, label]
                for i in range(n):
                    variance = model.variances[split, label, used[i]] + smoothing
                    constant -= 0.5 * math.log(2 * math.pi * variance)
                    floats[TILE + i] = 1.0 / variance
                for test in range(start, stop, TILE):
                    tile = (split * model.test.shape[1] + (test - start) // TILE) * size
                    squares = like(rows, 0.0)
                    for i in range(n):
                        column = used[np.uintp(i)]
                        gap = rows[tile + column * TILE] - means[np.uintp(column)]
                        squares = fma(gap * gap, floats[np.uintp(TILE + i)], squares)
                    flat(floats, TILE)[0] = constant - 0.5 * squares
                    for row in range(TILE if test + TILE < stop else stop - test):
                        out[subset, np.uintp(test + row), label] = floats[row]
