"""Least squares and ridge regression on many subsets, from the cross-products of all columns.

Cross-products are splits × (d + 1) × width: the target is column d, and zeros pad the width by
at least `BLOCK`. Columns that a run of subsets has in common are eliminated once for all of them.
Nothing is ever downdated, so no error builds up.
"""

import numpy as np

from fastbandit.kernels.jit import inline, kernel
from fastbandit.kernels.lanes import View, flat, fma, like, total

BLOCK = 16
_RUN = 8
_LEAST_PIVOT = 1e-6  # of a column's own variance; below it too many digits are lost


@inline
def _dot(left: View, right: View, start: int, stop: int) -> float:
    """The sum of products from `start`, whose terms must be zero from `stop` on."""
    a, b = flat(left, BLOCK), flat(right, BLOCK)
    products = like(a, 0.0)
    for at in range(start, stop, BLOCK):
        products = fma(a[at], b[at], products)
    return total(products)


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


@kernel
def solve(
    train: np.ndarray,
    masks: np.ndarray,
    penalty: float,
    cutoff: float,
    scratch: tuple,
    out: np.ndarray,
    doubtful: np.ndarray,
) -> int:
    """Write to `out`, subsets × splits × width and zero, the coefficients and -1 for the target.

    Set `doubtful[subset, split]` if a column nearly depends on others, or if a pivot is below
    `cutoff` times the subset's total variance, and return how many are set.
    `scratch` is a square of that width, two more rows
    of it, and two rows of integers.
    """
    floats, order, positions = scratch
    n_columns, width = masks.shape[1], train.shape[2]
    factor, n_doubtful = flat(floats, 1), 0
    inverses, solution = factor[width * width :], factor[(width + 1) * width :]
    for first in range(0, len(masks), _RUN):
        last = first + _RUN if first + _RUN < len(masks) else len(masks)
        n_shared = n_used = 0
        for shared in range(1, -1, -1):
            n_shared = n_used
            for column in range(n_columns):
                holders = 0
                for subset in range(first, last):
                    holders += masks[subset, column]
                order[n_used] = column
                n_used += holders > 0 and (holders == last - first) == shared
        order[n_used] = n_columns
        n_used += 1

        for split in range(len(train)):
            products = flat(train, 1)[split * (n_columns + 1) * width :]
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
                doubtful[subset, split] = least <= cutoff * variance
                n_doubtful += doubtful[subset, split]
                for at in range(n_used + BLOCK - 1):
                    solution[at] = 0.0
                solution[n_used - 1] = out[subset, split, n_columns] = -1.0
                for row in range(depth - 1, -1, -1):
                    position = positions[row]
                    rest = _dot(factor[row * width :], solution, position + 1, n_used)
                    solution[position] = out[subset, split, order[position]] = -rest * inverses[row]
    return n_doubtful


@kernel
def squared_errors(test: np.ndarray, coefficients: np.ndarray, out: np.ndarray) -> None:
    """Write to `out`, subsets × splits, the sum of squared errors on the test rows."""
    n_rows, width = test.shape[1], test.shape[2]
    for split in range(len(test)):
        products = flat(flat(test, 1)[split * n_rows * width :], BLOCK)
        for subset in range(len(out)):
            weights = flat(coefficients, 1)[(subset * len(test) + split) * width :]
            blocks = flat(weights, BLOCK)
            errors = like(blocks, 0.0)
            for row in range(n_rows):
                if weights[row] != 0.0:
                    along = like(blocks, 0.0)
                    for at in range(0, n_rows, BLOCK):
                        along = fma(products[row * width + at], blocks[at], along)
                    errors = fma(along, weights[row], errors)
            error = total(errors)
            out[subset, split] = error if error > 0.0 else 0.0
