"""Arithmetic on vectors of adjacent float64 numbers. Each function overwrites only `out`."""

from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import View, flat, fma, like, total

# How many adjacent numbers one SIMD operation takes. Any power of two serves, 1 included.
WIDTH = 8


@inline
def padded(length: int) -> int:
    """`length` rounded up to a multiple of WIDTH."""
    return (length + WIDTH - 1) // WIDTH * WIDTH


@inline
def fill(out: View, number: float) -> None:
    for i in range(len(out)):
        out[i] = number


@inline
def copy(out: View, source: View) -> None:
    """out ← source, over the length of `out`."""
    for i in range(len(out)):
        out[i] = source[i]


@inline
def scale(out: View, factor: float) -> None:
    for i in range(len(out)):
        out[i] *= factor


@inline
def add(out: View, factor: float, source: View) -> None:
    """out += factor·source, over the length of `out`."""
    wide_out, wide_source = flat(out, WIDTH), flat(source, WIDTH)
    whole = len(out) & -WIDTH
    for i in range(0, whole, WIDTH):
        wide_out[i] = fma(wide_source[i], factor, wide_out[i])
    for i in range(whole, len(out)):
        out[i] = fma(source[i], factor, out[i])


@inline
def dot(left: View, right: View) -> float:
    """The inner product, over the length of `left`."""
    wide_left, wide_right = flat(left, WIDTH), flat(right, WIDTH)
    whole = len(left) & -WIDTH
    result = 0.0
    if whole:
        sums = like(wide_left, 0.0)
        for i in range(0, whole, WIDTH):
            sums = fma(wide_left[i], wide_right[i], sums)
        result = total(sums)
    for i in range(whole, len(left)):
        result = fma(left[i], right[i], result)
    return result


@inline
def add_squares(out: View, factor: float, source: View) -> None:
    """out += factor·source², over the length of `out`."""
    wide_out, wide_source = flat(out, WIDTH), flat(source, WIDTH)
    whole = len(out) & -WIDTH
    for i in range(0, whole, WIDTH):
        wide_out[i] = fma(wide_source[i] * factor, wide_source[i], wide_out[i])
    for i in range(whole, len(out)):
        out[i] = fma(source[i] * factor, source[i], out[i])
