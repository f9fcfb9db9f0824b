"""Code that reads as if it handled one number, and runs on many lanes at once.

A *value* holds one number per lane and supports arithmetic, comparisons, `abs`, and `&`, `|`
and `~` on the masks that comparisons give. A *view* is indexed and sliced like a 1-D array, and
its items are values. Lanes cannot branch apart: use `where`, or skip work with `any_lane`.

Each function's Python body says what it does to one lane; the decorator has its compiled form.
numba's CUDA simulator runs those bodies.
"""

from typing import Any, TypeAlias

import numpy as np
from numba.core import cgutils, types

from fastbandit.kernels.compiler import lowering, vector
from fastbandit.kernels.compiler.lowering import compiled_as, elementwise, keep_if, llvm
from fastbandit.kernels.compiler.vector import width_of

Value: TypeAlias = Any
Mask: TypeAlias = Any
View: TypeAlias = Any


# Views


@compiled_as(lowering.lanes_type, lowering.emit_lanes)
def lanes_of(array: np.ndarray, episode: int, width: int, block: int) -> View:
    """View `width` episodes of a blocks × items × `block` array. Both sizes are constants."""
    return np.asarray(array)[episode // block, :, episode % block]


class _Windows:
    """What `flat` gives in plain Python, where a value of several lanes is an array."""

    def __init__(self, numbers: np.ndarray, width: int) -> None:
        self.numbers, self.width, self.dtype = numbers, width, numbers.dtype

    def __getitem__(self, index: int) -> np.ndarray:
        return self.numbers[np.arange(index, index + self.width)]

    def __setitem__(self, index: int, value: Value) -> None:
        self.numbers[np.arange(index, index + self.width)] = value


@compiled_as(lowering.flat_type, lowering.emit_flat)
def flat(source: Any, width: int) -> View:
    """View an array or one lane so that item i is the `width` (a constant) numbers from i on.

    A view does not keep its array alive, so make views only of a kernel's arguments.
    """
    numbers = np.asarray(source).reshape(-1)
    return numbers if width == 1 else _Windows(numbers, width)


@compiled_as(
    lambda table, rows, _: types.UniTuple(vector.value_type(table.dtype, width_of(rows)), 4),
    lowering.emit_gather_four,
)
def gather_four(table: np.ndarray, rows: Value, column: int) -> tuple[Value, ...]:
    """`gather` of four adjacent columns, in a third of the instructions."""
    return tuple(table[int(rows), column + j] for j in range(4))


@compiled_as(
    lambda table, rows, _: vector.value_type(table.dtype, width_of(rows)), lowering.emit_gather
)
def gather(table: np.ndarray, rows: Value, column: int) -> Value:
    """Read one column of a C-ordered table, each lane at its own row."""
    return table[int(rows), column]


@compiled_as(lambda view, index: types.none, lowering.emit_prefetch)
def prefetch(view: View, index: int) -> None:
    """Hint that an item will soon be read. It is not read now, so it may lie out of bounds."""


@compiled_as(lambda view, index: vector.value_type(view.element, view.width), lowering.emit_item_at)
def item_at(view: View, index: Value) -> Value:
    """Read a view, each lane at its own index."""
    return view[int(index)]


@compiled_as(lambda index, mask: types.intp, lowering.emit_first_index)
def first_index(index: Value, mask: Mask) -> int:
    """The whole number in the first lane where `mask` holds, as it must in one."""
    return int(index)


@compiled_as(
    lambda model: types.intp,
    lambda context, builder, signature, values: cgutils.intp_t(width_of(signature.args[0])),
)
def n_lanes(model: Any) -> int:
    """The width of a value or view."""
    return 1


# Choosing and converting


@compiled_as(lowering.where_type, lowering.emit_where)
def where(mask: Mask, yes: Value, no: Value) -> Value:
    """`yes` in the lanes where `mask` holds, `no` in the others. Of two plain numbers, float64."""
    return np.asarray(np.where(mask, yes, no))[()]


@compiled_as(lambda mask: types.boolean if vector.is_mask(mask) else None, lowering.emit_any)
def any_lane(mask: Mask) -> bool:
    """Whether `mask` holds in some lane."""
    return bool(np.any(mask))


@compiled_as(vector.element_of, lowering.emit_total)
def total(value: Value) -> float:
    """The sum over lanes, whose number must be a power of two."""
    return np.sum(value)


@compiled_as(
    lambda model, x: vector.value_type(vector.element_of(model), width_of(model, x)),
    lowering.emit_like,
)
def like(model: Any, number: Any) -> Value:
    """`number` in the precision and width of `model`, a value or a view."""
    return np.result_type(model).type(number)


@compiled_as(
    lambda model: types.boolean,
    lambda context, builder, signature, values: cgutils.true_bit.type(
        vector.element_of(signature.args[0]) == types.float32
    ),
)
def is_single(model: Any) -> bool:
    """Whether a value or view is float32. The compiler drops the branch not taken."""
    return np.result_type(model) == np.float32


# Arithmetic


@llvm("fmuladd")
def fma(a: Value, b: Value, c: Value) -> Value:
    """a·b + c, in one instruction where the processor has one."""
    return a * b + c


@llvm("sqrt")
def sqrt(x: Value) -> Value:
    return np.sqrt(x)


@llvm("floor")
def floor(x: Value) -> Value:
    return np.floor(x)


@keep_if("<")
def minimum(a: Value, b: Value) -> Value:
    return where(a < b, a, b)


@keep_if(">")
def maximum(a: Value, b: Value) -> Value:
    return where(a > b, a, b)


@compiled_as(lambda x, coefficients: x, lowering.emit_polynomial)
def polynomial(x: Value, coefficients: tuple[float, ...]) -> Value:
    """The polynomial with these coefficients, lowest power first."""
    return like(x, np.polynomial.polynomial.polyval(x, coefficients))


# Bits


@elementwise(lowering.emit_power_of_two)
def power_of_two(exponent: Value) -> Value:
    """2 to a whole power within the range of normal floats."""
    return np.exp2(exponent)


@elementwise(lowering.emit_exponent)
def exponent_of(x: Value) -> Value:
    """⌊log₂ x⌋ of a positive normal float."""
    return like(x, np.frexp(x)[1] - 1)


@compiled_as(
    lambda word: vector.Vector(types.int32, word.width),
    lambda context, builder, signature, values: values[0],
)
def signed(word: Value) -> Value:
    """The same 32 bits as a signed number, which processors turn into a float much faster."""
    return word.view(np.int32)
