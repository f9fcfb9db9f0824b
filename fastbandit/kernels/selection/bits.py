"""Bit operations that `lanes` lacks. As there, each Python body says what one lane does."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types

from fastbandit.kernels.compiler import vector
from fastbandit.kernels.lanes import Mask, Value


def bits_of(number: Value) -> Value:
    """The bits of a float32. Those of positive numbers sort as the numbers do."""
    return np.float32(number).view(np.uint32)


def number_of(bits: Value) -> Value:
    """The float32 that has these bits."""
    return np.uint32(bits).view(np.float32)


def packed(mask: Mask) -> int:
    """An integer whose bit i is lane i of `mask`."""
    return int(mask)


def lowest_bit(word: int) -> int:
    """The position of the lowest set bit of an integer, or 64 if there is none."""
    return int(word & -word).bit_length() - 1 if word else 64


def _emit_cast(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(values[0], context.get_value_type(signature.return_type))


def _emit_packed(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    word = builder.bitcast(values[0], ir.IntType(signature.args[0].width))
    return builder.zext(word, ir.IntType(64))  # a no-op on 64 lanes


def _emit_lowest_bit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.cttz(values[0], ir.IntType(1)(0))


vector.define(bits_of, lambda number: vector.Vector(types.uint32, number.width), _emit_cast)
vector.define(number_of, lambda bits: vector.Vector(types.float32, bits.width), _emit_cast)
vector.define(packed, lambda mask: types.int64, _emit_packed)
vector.define(lowest_bit, lambda word: types.int64, _emit_lowest_bit)
