"""L2-penalised logistic regression on eight subsets at once, binary or multinomial.

Each lane minimises Σᵢ sᵢ·loss(yᵢ, xᵢ·w) + ½ Σⱼ λⱼwⱼ² over its own columns by L-BFGS. A quadratic
model of that objective over all columns, made at the solution for a recent subset, gives both the
starting point and the preconditioner, so that a few passes over the rows are enough. The passes
are in float32 and all else in float64.
"""

from typing import NamedTuple

import numpy as np

from fastbandit.kernels.jit import inline, kernel, routine
from fastbandit.kernels.lanes import Value, View, any_lane, flat, fma, like, maximum, where
from fastbandit.kernels.maths import exp, sigmoids
from fastbandit.kernels.selection.linear.cholesky import axpy, dot, factorise, solve
from fastbandit.kernels.selection.linear.tiles import (
    LANES,
    TILE,
    add_transposed,
    list_columns,
    multiply,
    write_decisions,
)

MEMORY = 10  # L-BFGS's pairs of a step and the change in gradient that it made
MOST_PASSES = 60
TOLERANCE = 1e-5  # on the root mean square change in margins that the last step makes
_TILES_PER_SUM = 64  # float32 sums move to float64 this often
_OVERSHOOT = 0.5  # a step is refused if the slope along it turns to over this share of its first


class Tables(NamedTuple):
    """Some splits. *Width* counts the constant column, and *outputs* is 1 for two classes."""

    train: np.ndarray  # splits × tiles × width × TILE, float32
    labels: np.ndarray  # splits × rows, float32
    weights: np.ndarray  # splits × rows, float32; 0 for padding
    n_tiles: np.ndarray  # splits
    test: np.ndarray  # splits × tiles × width × TILE
    offsets: np.ndarray  # where each split's test rows start, when all lie end to end
    penalties: np.ndarray  # splits × width
    hessians: np.ndarray  # splits × (outputs·width)²: H of the quadratic model ½wᵀHw − b·w
    slopes: np.ndarray  # splits × outputs·width: its b
    curvatures: np.ndarray  # splits: Σ s·p(1 − p) there, which turns a decrement into a margin


class Scratch(NamedTuple):
    """Working space. A *vector* has a number for each parameter and lane."""

    used: np.ndarray  # the group's columns
    places: np.ndarray  # each parameter's place in the quadratic model
    held: np.ndarray  # a vector of 1 and 0
    factor: np.ndarray  # the preconditioner's Cholesky factor
    vectors: np.ndarray  # six vectors, then three for each remembered pair
    pairs: np.ndarray  # two numbers for each pair and lane
    singles: np.ndarray  # float32: weights, sums, and one tile's margins
    margins: np.ndarray  # one test tile's

    @classmethod
    def sized(cls, width: int, n_outputs: int) -> "Scratch":
        n = width * n_outputs
        return cls(
            np.zeros(width, dtype=np.int64),
            np.zeros(n, dtype=np.int64),
            np.zeros(n * LANES),
            np.zeros(n * (n + 1) // 2 * LANES),
            np.zeros((6 + 3 * MEMORY) * n * LANES),
            np.zeros(2 * MEMORY * LANES),
            np.zeros((2 * n + n_outputs * TILE) * LANES, dtype=np.float32),
            np.zeros(TILE * LANES),
        )


@inline
def _to_residuals(margins: View, labels: View, weights: View, n_outputs: int) -> None:
    """Overwrite a tile's margins, outputs × rows × lanes, with s·(p − y)."""
    values, step = flat(margins, LANES), TILE * LANES
    for row in range(TILE):
        at, label = row * LANES, labels[row]
        if n_outputs == 1:
            yes, no = sigmoids(values[at])
            values[at] = (yes * (1.0 - label) - no * label) * weights[row]
            continue
        top, total = values[at], like(values, 0.0)
        for output in range(1, n_outputs):
            top = maximum(top, values[at + output * step])
        for output in range(n_outputs):
            odds = exp(maximum(values[at + output * step] - top, -40.0))  # subnormals are slow
            values[at + output * step] = odds
            total += odds
        share = weights[row] / total
        for output in range(n_outputs):
            own = where(label == output, weights[row], 0.0)
            values[at + output * step] = values[at + output * step] * share - own


@routine
def _gradient(
    tables: Tables, split: int, scratch: Scratch, n_used: int, n_outputs: int, at: View, out: View
) -> None:
    """Write the objective's gradient `at` some weights, with 0 for the columns a lane lacks."""
    n, used = n_used * n_outputs * LANES, scratch.used
    weights = flat(scratch.singles, 1)
    sums, margins = weights[n:], weights[2 * n :]
    point, total, partial = flat(at, LANES), flat(out, LANES), flat(sums, LANES)
    for i in range(n_used * n_outputs):
        flat(weights, LANES)[i * LANES], partial[i * LANES] = point[i * LANES], 0.0
        total[i * LANES] = point[i * LANES] * tables.penalties[split, used[i % n_used]]
    size, n_tiles = tables.train.shape[2] * TILE, tables.n_tiles[split]
    first = split * tables.train.shape[1]
    for number in range(n_tiles):
        tile, row = flat(tables.train, 1)[(first + number) * size :], (first + number) * TILE
        for output in range(n_outputs):
            own = weights[output * n_used * LANES :]
            multiply(tile, used, n_used, own, margins[output * TILE * LANES :])
        labels, shares = flat(tables.labels, 1)[row:], flat(tables.weights, 1)[row:]
        _to_residuals(margins, labels, shares, n_outputs)
        for output in range(n_outputs):
            own = margins[output * TILE * LANES :]
            add_transposed(tile, used, n_used, own, sums[output * n_used * LANES :])
        if number % _TILES_PER_SUM == _TILES_PER_SUM - 1 or number == n_tiles - 1:
            for i in range(0, n, LANES):
                total[i] = (total[i] + partial[i]) * flat(scratch.held, LANES)[i]
                partial[i] = 0.0


@inline
def _copy(source: View, target: View, n: int) -> None:
    for at in range(0, n * LANES, LANES):
        flat(target, LANES)[at] = flat(source, LANES)[at]


@inline
def _minimise(
    tables: Tables, split: int, scratch: Scratch, n_used: int, n_outputs: int
) -> tuple[int, Value]:
    """Improve the weights in the first of the vectors. Return the passes, and who is unfinished.

    Beside each gradient g is kept H⁻¹g, so that the two-loop recursion needs no solve of its own.
    A step that overshoots is not taken, but its pair is remembered and shortens the next.
    """
    n = n_used * n_outputs
    size, factor, w = n * LANES, flat(scratch.factor, 1), flat(scratch.vectors, 1)
    gradient, solved, step = w[size:], w[2 * size :], w[3 * size :]
    trial, rest, history = w[4 * size :], w[5 * size :], w[6 * size :]
    inverses = flat(scratch.pairs, LANES)  # 1/(s·y) for each pair
    alphas = flat(flat(scratch.pairs, 1)[MEMORY * LANES :], LANES)
    _gradient(tables, split, scratch, n_used, n_outputs, w, gradient)
    _copy(gradient, solved, n)
    solve(factor, n, solved)
    scale = one = like(inverses, 1.0)
    small = TOLERANCE**2 * tables.curvatures[split]
    active, n_pairs = scale > 0.0, 0
    while True:
        oldest = n_pairs - MEMORY if n_pairs > MEMORY else 0
        _copy(gradient, rest, n)
        _copy(solved, step, n)
        for pair in range(n_pairs - 1, oldest - 1, -1):
            slot = pair % MEMORY
            s = history[3 * slot * size :]
            alpha = alphas[slot * LANES] = inverses[slot * LANES] * dot(s, rest, n)
            axpy(-alpha, s[size:], rest, n)
            axpy(-alpha, s[2 * size :], step, n)
        axpy(scale - 1.0, step, step, n)
        for pair in range(oldest, n_pairs):
            slot = pair % MEMORY
            s = history[3 * slot * size :]
            axpy(alphas[slot * LANES] - inverses[slot * LANES] * dot(s[size:], step, n), s, step, n)

        decrement = dot(gradient, step, n)
        finishes = active & (abs(decrement) <= small)
        axpy(where(finishes, -one, 0.0), step, w, n)
        active = active & ~finishes
        if not any_lane(active) or n_pairs + 1 == MOST_PASSES:
            return n_pairs + 1, active

        slot = n_pairs % MEMORY
        s = history[3 * slot * size :]
        y, solved_y = s[size:], s[2 * size :]
        for at in range(0, size, LANES):
            move = flat(s, LANES)[at] = where(active, -flat(step, LANES)[at], 0.0)
            flat(trial, LANES)[at] = flat(w, LANES)[at] + move
        _gradient(tables, split, scratch, n_used, n_outputs, trial, y)
        axpy(-one, gradient, y, n)
        _copy(y, solved_y, n)
        solve(factor, n, solved_y)
        bend = dot(s, y, n)
        inverses[slot * LANES] = where(bend > 0.0, 1.0 / bend, 0.0)
        scale = where(bend > 0.0, bend / dot(y, solved_y, n), scale)
        taken = where(active & (bend <= fma(decrement, _OVERSHOOT, decrement)), one, 0.0)
        axpy(taken, s, w, n)
        axpy(taken, y, gradient, n)
        axpy(taken, solved_y, solved, n)
        n_pairs += 1


@kernel
def decide(
    tables: Tables,
    masks: np.ndarray,
    scratch: Scratch,
    solutions: np.ndarray,
    unfinished: np.ndarray,
    out: np.ndarray,
) -> int:
    """Fit each subset on each split, and return how many passes over training rows it took.

    `masks` is subsets × width, true in the constant column if there is an intercept. It overwrites
    `scratch`; `out`, subsets × test rows × outputs, with decision values; `unfinished`, subsets ×
    splits, with whether those are void; and `solutions`, splits × outputs·width, with the last
    subset's weights.
    """
    width, n_outputs, n_passes = masks.shape[1], out.shape[2], 0
    held, weights, places = flat(scratch.held, 1), flat(scratch.vectors, 1), scratch.places
    factor, margins = flat(scratch.factor, 1), flat(scratch.margins, 1)
    for first in range(0, len(masks), LANES):
        n_used = list_columns(masks, first, scratch.used, held)
        n, n_lanes = n_used * n_outputs, LANES if first + LANES < len(masks) else len(masks) - first
        for i in range(n):
            places[i] = i // n_used * width + scratch.used[i % n_used]
            flat(held, LANES)[i * LANES] = flat(held, LANES)[i % n_used * LANES]
        for split in range(len(solutions)):
            hessian = flat(tables.hessians, 1)[split * (n_outputs * width) ** 2 :]
            factorise(hessian, n_outputs * width, places, n, held, factor)
            for i in range(n):
                slope = tables.slopes[split, places[i]]
                flat(weights, LANES)[i * LANES] = flat(held, LANES)[i * LANES] * slope
            solve(factor, n, weights)
            passes, active = _minimise(tables, split, scratch, n_used, n_outputs)
            n_passes += passes

            flat(margins, LANES)[0] = where(active, like(flat(margins, LANES), 1.0), 0.0)
            for lane in range(n_lanes):
                unfinished[first + lane, split] = margins[lane] > 0.0
            for i in range(solutions.shape[1]):
                solutions[split, i] = 0.0
            for i in range(n):
                solutions[split, places[i]] = weights[i * LANES + n_lanes - 1]
            start, stop = tables.offsets[split], tables.offsets[split + 1]
            test, used = tables.test[split], scratch.used
            write_decisions(test, used, n_used, weights, margins, first, start, stop, out)
    return n_passes
