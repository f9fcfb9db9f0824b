"""`exp`, `log` and the logistic function for lanes: numba has no vector maths library."""

import math

from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import (
    Value,
    exponent_of,
    floor,
    fma,
    is_single,
    maximum,
    minimum,
    polynomial,
    power_of_two,
    where,
)

GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples, modulo 1, spread most evenly

_LOG_2 = math.log(2)
# log 2 as a sum. The high part has so few bits that its product with an exponent is exact.
_LOG_2_HIGH, _LOG_2_LOW = 0.693359375, -2.1219444005469058e-4
_SQRT_2 = math.sqrt(2)

# Taylor coefficients of eʳ in r, and of 2·atanh(s)/s in s², as many as each precision needs.
_EXP_DOUBLE = tuple(1 / math.factorial(power) for power in range(13))
_EXP_SINGLE = _EXP_DOUBLE[:8]
_ATANH_DOUBLE = tuple(2 / power for power in range(1, 21, 2))
_ATANH_SINGLE = _ATANH_DOUBLE[:4]


@inline
def exp(x: Value) -> Value:
    """e to the x. It levels off near the ends of the normal floats, never giving 0 or infinity.

    With x = k·log 2 + r, k whole and |r| ≤ ½·log 2, it is 2ᵏ times the Taylor series of eʳ.
    """
    limit = 87.0 if is_single(x) else 708.0
    x = minimum(maximum(x, -limit), limit)
    twos = floor(fma(x, 1 / _LOG_2, 0.5))
    rest = fma(twos, -_LOG_2_LOW, fma(twos, -_LOG_2_HIGH, x))
    series = polynomial(rest, _EXP_SINGLE) if is_single(x) else polynomial(rest, _EXP_DOUBLE)
    return series * power_of_two(twos)


@inline
def log(x: Value) -> Value:
    """The natural logarithm, for x within the range that `exp` gives.

    With x = 2ᵏ·m and m between 1/√2 and √2, it is k·log 2 + 2·atanh((m − 1)/(m + 1)).
    """
    twos = exponent_of(x * _SQRT_2)
    near_one = x * power_of_two(-twos)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    square = ratio * ratio
    series = (
        polynomial(square, _ATANH_SINGLE) if is_single(x) else polynomial(square, _ATANH_DOUBLE)
    )
    return fma(twos, _LOG_2, ratio * series)


@inline
def sigmoids(score: Value) -> tuple[Value, Value]:
    """σ(score) and σ(−score), where σ(s) = 1/(1 + e⁻ˢ). Even a tiny one keeps its digits."""
    odds = exp(-abs(score))
    large = 1.0 / (1.0 + odds)
    small = odds * large
    positive = score > 0.0
    return where(positive, large, small), where(positive, small, large)
