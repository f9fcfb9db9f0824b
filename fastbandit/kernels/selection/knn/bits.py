"""Bit operations that `lanes` lacks. As there, each Python body says what one lane does."""

import numpy as np

from fastbandit.kernels.compiler import bit_lowering, vector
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


vector.define(bits_of, bit_lowering.bits_type, bit_lowering.emit_cast)
vector.define(number_of, bit_lowering.number_type, bit_lowering.emit_cast)
vector.define(packed, bit_lowering.word_type, bit_lowering.emit_packed)
vector.define(lowest_bit, bit_lowering.word_type, bit_lowering.emit_lowest_bit)
