"""A normal distribution of n weights, held as its mean and the factors of its precision Q.

Q = RᵀER is the LDLᵀ factorisation: E is diagonal, and R is upper triangular with a unit diagonal.
In the full form R is stored as n × n numbers, row by row, of which only those above the diagonal
are read. In the diagonal form R is the identity and is not stored.
"""

from typing import NamedTuple

from fastbandit.kernels.bandits.linalg.vectors import WIDTH, add, copy, dot, fill
from fastbandit.kernels.jit import inline, routine
from fastbandit.kernels.lanes import View, flat, fma

# A pivot this much smaller than its entry of Q has lost too many digits to cancellation.
SMALLEST_PIVOT = 1e-9


class Normal(NamedTuple):
    mean: View
    pivots: View  # E
    upper: View  # R as a square, row by row; empty if the weights are independent


@inline
def normal_size(n_dims: int, full: bool) -> int:
    """How many numbers `open_normal` needs."""
    return n_dims * (2 + n_dims * full)


@inline
def open_normal(memory: View, n_dims: int, full: bool) -> Normal:
    """Views of the start of `memory`: the mean, then E, then R."""
    end = normal_size(n_dims, full)
    return Normal(memory[:n_dims], memory[n_dims : 2 * n_dims], memory[2 * n_dims : end])


@routine
def times(normal: Normal, vector: View, out: View) -> None:
    """out ← Q·vector, in either form. `out` must not overlap `vector`."""
    _, pivots, upper = normal
    n = len(pivots)
    for i in range(n):
        out[i] = pivots[i] * vector[i]
    if len(upper):
        for i in range(n - 1, -1, -1):
            row = upper[i * n + i + 1 : (i + 1) * n]
            out[i] += pivots[i] * dot(row, vector[i + 1 :])
            add(out[i + 1 : n], out[i], row)


@routine
def solve(normal: Normal, vector: View) -> None:
    """vector ← Q⁻¹·vector by forward and back substitution, for the full form."""
    _, pivots, upper = normal
    n = len(pivots)
    for i in range(n - 1):
        add(vector[i + 1 : n], -vector[i], upper[i * n + i + 1 :])
    for i in range(n - 1, -1, -1):
        vector[i] = vector[i] / pivots[i] - dot(vector[i + 1 : n], upper[i * n + i + 1 :])


@routine
def variance_along(normal: Normal, x: View) -> float:
    """xᵀQ⁻¹x for the full form, in half the time of `solve`. Overwrites `x`."""
    _, pivots, upper = normal
    n, variance = len(pivots), 0.0
    for i in range(n):
        variance += x[i] * x[i] / pivots[i]
        add(x[i + 1 : n], -x[i], upper[i * n + i + 1 :])
    return variance


@routine
def factorise(normal: Normal) -> bool:
    """Overwrite `pivots` and `upper` with E and R, given the upper triangle of Q in `upper`.

    Returns False, with both overwritten, if Q is too near to singular. Use `add_row` then.
    """
    _, pivots, upper = normal
    n = len(pivots)
    for i in range(n):
        row = upper[i * n + i : (i + 1) * n]
        entry = row[0]
        n_grouped = i & -4 if n - i >= WIDTH else 0
        for k in range(0, n_grouped, 4):
            _eliminate_four(row, upper[k * n + i :], n, pivots[k:])
        for k in range(n_grouped, i):
            above = upper[k * n + i :]
            add(row, -above[0] * pivots[k], above)
        pivots[i] = pivot = row[0]
        if not pivot > SMALLEST_PIVOT * abs(entry):
            return False
        for j in range(1, n - i):
            row[j] /= pivot
    return True


@routine
def _eliminate_four(row: View, above: View, n: int, pivots: View) -> None:
    """Subtract four finished rows from `row`, with one load and store of it.

    The sums keep the order of four calls of `add`, and so their rounding.
    """
    a, b = -above[0] * pivots[0], -above[n] * pivots[1]
    c, d = -above[2 * n] * pivots[2], -above[3 * n] * pivots[3]
    out, rows, last = flat(row, WIDTH), flat(above, WIDTH), len(row) - WIDTH
    end = out[last]  # the last vector may overlap the one before
    for start in range(0, len(row), WIDTH):
        j = min(start, last)
        first = fma(rows[n + j], b, fma(rows[j], a, out[j] if j < last else end))
        out[j] = fma(rows[3 * n + j], d, fma(rows[2 * n + j], c, first))


@routine
def write_precision(normal: Normal, square: View) -> None:
    """Overwrite the n × n `square` with the upper triangle of Q, and zeros below it."""
    _, pivots, upper = normal
    n = len(pivots)
    fill(square, 0.0)
    for k in range(n):
        square[k * n + k] += pivots[k]
        if len(upper):
            add(square[k * n + k + 1 : (k + 1) * n], pivots[k], upper[k * n + k + 1 :])
            for i in range(k + 1, n):
                rest = upper[k * n + i :]
                if rest[0] != 0.0:
                    add(square[i * n + i : (i + 1) * n], pivots[k] * rest[0], rest)


@routine
def add_row(normal: Normal, x: View, weight: float) -> None:
    """Update the full form's factors for Q += weight·xxᵀ. Overwrites `x` too.

    These are Givens rotations without square roots (Gentleman, 1973). They never form Q, so they
    stay accurate when columns are almost parallel.
    """
    _, pivots, upper = normal
    n = len(pivots)
    for i in range(n):
        lead = x[i]
        new_pivot = fma(weight * lead, lead, pivots[i])
        cosine, sine = pivots[i] / new_pivot, weight * lead / new_pivot
        pivots[i] = new_pivot
        weight *= cosine
        row, whole = upper[i * n :], i + 1 + ((n - i - 1) & -WIDTH)
        _rotate(flat(row, WIDTH), flat(x, WIDTH), range(i + 1, whole, WIDTH), cosine, sine, lead)
        _rotate(row, x, range(whole, n), cosine, sine, lead)


@inline
def _rotate(row: View, x: View, places: range, cosine: float, sine: float, lead: float) -> None:
    for j in places:
        old, entry = row[j], x[j]
        row[j], x[j] = fma(old, cosine, sine * entry), fma(old, -lead, entry)


@routine
def _invert(upper: View, n: int) -> None:
    """Invert a unit upper triangle in place."""
    for i in range(n - 2, -1, -1):
        for k in range(n - 1, i, -1):
            upper[i * n + k] = entry = -upper[i * n + k]
            add(upper[i * n + k + 1 : (i + 1) * n], entry, upper[k * n + k + 1 :])


@routine
def read_arm(normal: Normal, arm: View) -> None:
    """Overwrite `normal` with an arm's posterior, as stored by `models.diagonal` or `models.full`.

    An arm holds the factors of its covariance, U·D·Uᵀ, so E = D⁻¹ and R = U⁻¹.
    """
    mean, pivots, upper = normal
    n = len(pivots)
    copy(mean, arm)
    for j in range(n):
        pivots[j] = 1.0 / arm[n + j]
    if len(upper):
        for j in range(n):
            for i in range(j):
                upper[i * n + j] = arm[2 * n + j * (j - 1) // 2 + i]
        _invert(upper, n)


@routine
def write_arm(normal: Normal, arm: View, full: bool) -> None:
    """Overwrite `arm` with `normal`, the reverse of `read_arm`. `normal.upper` is overwritten."""
    mean, pivots, upper = normal
    n = len(pivots)
    for j in range(n):
        arm[j], arm[n + j] = mean[j], 1.0 / pivots[j]
    if full:
        _invert(upper, n)
        for j in range(n):
            for i in range(j):
                arm[2 * n + j * (j - 1) // 2 + i] = upper[i * n + j]
