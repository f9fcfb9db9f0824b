"""Least squares and ridge regression on many subsets, from the cross-products of all columns.

Cross-products are splits × (d + 1) × width: the target is column d, and zeros pad the width by
at least `BLOCK`. Columns that a run of subsets has in common are eliminated once for all of them.
Nothing is ever downdated, so no error builds up.
"""

from typing import NamedTuple

import numpy as np

from fastbandit.kernels.jit import inline, kernel
from fastbandit.kernels.lanes import Value, View, flat, fma, like

BLOCK = 16
RUN = 8  # subsets whose coefficients lie side by side
_LEAST_PIVOT = 1e-6  # of a column's own variance; below it too many digits are lost


class Scratch(NamedTuple):
    floats: np.ndarray  # the factor, its pivots' inverses, a run's solutions, and their errors
    order: np.ndarray  # the run's columns, shared ones first
    positions: np.ndarray  # the place in `order` of each row of the factor
    in_turn: np.ndarray  # 0, 1, 2, …

    @classmethod
    def sized(cls, width: int) -> "Scratch":
        return cls(np.zeros((width + RUN + 2) * width), *np.tile(np.arange(width), (3, 1)))


@inline
def _eliminate(
    products: View,
    order: np.ndarray,
    n_used: int,
    position: int,
    depth: int,
    penalty: float,
    factor: View,
    inverses: View,
    width: int,
) -> float:
    """Write row `depth` of the triangular factor, for the column at `position`.

    Return its pivot: infinite for a constant column, which is left out, and 0 if it is doubtful.
    """
    row, blocks = depth * width, flat(factor, BLOCK)
    for at in range(position, n_used):
        factor[row + at] = products[order[at]]
    blocks[row + n_used] = 0.0
    factor[row + position] += penalty
    variance = factor[row + position]
    for at in range(position, n_used, BLOCK):
        rest = blocks[row + at]
        for above in range(depth):
            ratio = factor[above * width + position] * inverses[above]
            rest = fma(-ratio, blocks[above * width + at], rest)
        blocks[row + at] = rest
    pivot = factor[row + position]
    sound = pivot > _LEAST_PIVOT * variance
    inverses[depth] = 1.0 / pivot if sound else 0.0
    return pivot if sound else np.inf if variance == 0.0 else 0.0


@inline
def _order_columns(masks: np.ndarray, first: int, last: int, order: np.ndarray) -> tuple[int, int]:
    """List the columns that all of a run hold, those that some do, and the target.

    Return how many are of the first kind, and how many in all.
    """
    n_shared = n_used = 0
    for shared in range(1, -1, -1):
        n_shared = n_used
        for column in range(masks.shape[1]):
            holders = 0
            for subset in range(first, last):
                holders += masks[subset, column]
            order[n_used] = column
            n_used += holders > 0 and (holders == last - first) == shared
    order[n_used] = masks.shape[1]
    return n_shared, n_used + 1


@inline
def _weighted_sum(row: View, places: np.ndarray, start: int, stop: int, solutions: View) -> Value:
    """Σ row[places[i]]·solution[i] from `start`, for a run. The solutions are 0 at `stop`."""
    lanes = flat(solutions, RUN)
    even = odd = like(lanes, 0.0)
    for at in range(start, stop, 2):  # two sums keep the processor busy
        even = fma(lanes[at * RUN], row[places[np.uintp(at)]], even)
        odd = fma(lanes[(at + 1) * RUN], row[places[np.uintp(at + 1)]], odd)
    return even + odd


@kernel
def solve(
    train: np.ndarray,
    test: np.ndarray,
    masks: np.ndarray,
    penalty: float,
    cutoff: float,
    scratch: Scratch,
    out: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Fit each subset on each split, and write to `errors` its sum of squares on the test rows.

    `out`, subsets × splits × (d + 1), gets the coefficients and -1 for the target, unless it is
    empty. It must be zero on entry. An error is NaN if a column nearly depends on others, or if a
    pivot is below `cutoff` times the subset's total variance.
    """
    floats, order, positions, in_turn = scratch
    n_columns, width = masks.shape[1], train.shape[2]
    factor = flat(floats, 1)
    inverses, solutions = factor[width * width :], factor[(width + 1) * width :]
    lanes, sums = flat(solutions, RUN), solutions[RUN * width :]
    for first in range(0, len(masks), RUN):
        last = first + RUN if first + RUN < len(masks) else len(masks)
        n_shared, n_used = _order_columns(masks, first, last, order)
        order[n_used] = 0

        for split in range(len(train)):
            products = flat(train, 1)[split * (n_columns + 1) * width :]
            for position in range(n_used + 1):
                lanes[position * RUN] = -1.0 if position == n_used - 1 else 0.0
            shared_pivot, shared_variance = np.inf, 0.0
            for subset in range(first, last):
                depth = 0 if subset == first else n_shared
                least, variance = shared_pivot, shared_variance
                for position in range(depth, n_used - 1):
                    column = order[position]
                    if masks[subset, column]:
                        pivot = _eliminate(
                            products[column * width :], order, n_used, position, depth,
                            penalty, factor, inverses, width,
                        )  # fmt: skip
                        least = pivot if pivot < least else least
                        variance += products[column * width + column]
                        positions[depth] = position
                        depth += 1
                        if depth == n_shared:
                            shared_pivot, shared_variance = least, variance
                doubtful = least <= cutoff * variance
                errors[subset, split] = np.nan if doubtful else 0.0
                own = solutions[subset - first :]
                for row in range(depth - 1, n_shared - 1, -1):
                    rest = 0.0
                    for at in range(positions[row] + 1, n_used):
                        rest = fma(factor[row * width + at], own[at * RUN], rest)
                    own[positions[row] * RUN] = -rest * inverses[row]
            for row in range(n_shared - 1, -1, -1):
                rests = _weighted_sum(factor[row * width :], in_turn, row + 1, n_used, solutions)
                lanes[row * RUN] = -rests * inverses[row]

            products, squares = flat(test, 1)[split * (n_columns + 1) * width :], like(lanes, 0.0)
            for position in range(n_used):
                along, weight = products[order[position] * width :], lanes[position * RUN]
                others = _weighted_sum(along, order, position + 1, n_used, solutions)
                squares = fma(weight, fma(weight, along[order[position]], 2 * others), squares)
            flat(sums, RUN)[0] = squares
            for subset in range(first, last):
                errors[subset, split] += sums[subset - first] if sums[subset - first] > 0.0 else 0.0
                for position in range(n_used if len(out) else 0):
                    out[subset, split, order[position]] = solutions[position * RUN + subset - first]
