"""Code that reads as if it handled one number, and runs on many lanes at once.

A *value* holds one number per lane and supports arithmetic, comparisons, `abs`, and `&`, `|`
and `~` on the masks that comparisons give. A *view* is indexed and sliced like a 1-D array, and
its items are values. Lanes cannot branch apart: use `where`, or skip work with `any_lane`.

Each function's Python body says what it does to one lane; the decorator has its compiled form.
numba's CUDA simulator runs those bodies.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from fastbandit.kernels import vector
from fastbandit.kernels.jit import Function
from fastbandit.kernels.vector import width_of

Value: TypeAlias = Any
Mask: TypeAlias = Any
View: TypeAlias = Any

_INT32 = ir.IntType(32)


def _compiled_as(result_type: Callable, emit: Callable) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        vector.define(function, result_type, emit)
        return function

    return decorate


def _elementwise(emit: Callable) -> Callable[[Function], Function]:
    """`emit(builder, type, *values)` gets its values cast to their common type."""

    def emit_common(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = signature.return_type
        return emit(builder, kind, *vector.converted(builder, values, signature.args, kind))

    return _compiled_as(vector.common_type, emit_common)


def _llvm(name: str) -> Callable[[Function], Function]:
    return _elementwise(lambda builder, *arguments: vector.call_llvm(builder, name, *arguments))


def _keep_if(symbol: str) -> Callable[[Function], Function]:
    return _elementwise(
        lambda builder, kind, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)
    )


# Views


def _lanes_type(array: Any, episode: Any, width: Any, block: Any) -> Any:
    constant = all(isinstance(size, types.IntegerLiteral) for size in (width, block))
    if constant and array.ndim == 3 and array.layout == "C":
        return vector.View(array.dtype, width.literal_value, block.literal_value)
    return None


def _emit_lanes(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.return_type
    array = context.make_array(signature.args[0])(context, builder, values[0])
    blocks, length, _ = cgutils.unpack_tuple(builder, array.shape)
    episode = vector.convert(builder, values[1], signature.args[1], types.intp)
    stride = episode.type(kind.stride)
    block, lane = builder.udiv(episode, stride), builder.urem(episode, stride)
    vector.check_bounds(context, builder, block, blocks)
    offset = builder.add(builder.mul(builder.mul(block, length), stride), lane)
    return vector.make_view(context, builder, kind, builder.gep(array.data, [offset]), length)


@_compiled_as(_lanes_type, _emit_lanes)
def lanes_of(array: np.ndarray, episode: int, width: int, block: int) -> View:
    """View `width` episodes of a blocks × items × `block` array. Both sizes are constants."""
    return np.asarray(array)[episode // block, :, episode % block]


def _flat_type(source: Any, width: Any) -> Any:
    if not isinstance(width, types.IntegerLiteral):
        return None
    if isinstance(source, types.Array) and source.layout == "C":
        return vector.View(source.dtype, width.literal_value, 1)
    if isinstance(source, vector.View) and source.width == 1:
        return vector.View(source.element, width.literal_value, source.stride, source.stride)
    return None


def _emit_flat(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    source, kind = signature.args[0], signature.return_type
    if isinstance(source, types.Array):
        array = context.make_array(source)(context, builder, values[0])
        data, length = array.data, array.nitems
    else:
        data, length = (builder.extract_value(values[0], field) for field in (0, 1))
    length = builder.sub(length, length.type(kind.width - 1))
    return vector.make_view(context, builder, kind, data, length)


class _Windows:
    """What `flat` gives in plain Python, where a value of several lanes is an array."""

    def __init__(self, numbers: np.ndarray, width: int) -> None:
        self.numbers, self.width, self.dtype = numbers, width, numbers.dtype

    def __getitem__(self, index: int) -> np.ndarray:
        return self.numbers[np.arange(index, index + self.width)]

    def __setitem__(self, index: int, value: Value) -> None:
        self.numbers[np.arange(index, index + self.width)] = value


@_compiled_as(_flat_type, _emit_flat)
def flat(source: Any, width: int) -> View:
    """View an array or one lane so that item i is the `width` (a constant) numbers from i on.

    A view does not keep its array alive, so make views only of a kernel's arguments.
    """
    numbers = np.asarray(source).reshape(-1)
    return numbers if width == 1 else _Windows(numbers, width)


def _row_pointers(context: Any, builder: Any, signature: Any, values: Any, count: int) -> list[Any]:
    """For each lane, where its `count` numbers of the table start."""
    table, rows, _ = signature.args
    array = context.make_array(table)(context, builder, values[0])
    n_rows, n_columns = cgutils.unpack_tuple(builder, array.shape)
    column = vector.convert(builder, values[2], signature.args[2], types.intp)
    vector.check_bounds(context, builder, builder.add(column, column.type(count - 1)), n_columns)
    pointers = []
    for index in vector.split_lanes(builder, _as_indices(builder, values[1], rows)):
        row = builder.zext(index, n_rows.type)
        vector.check_bounds(context, builder, row, n_rows)
        start = builder.gep(array.data, [builder.mul(row, n_columns)])
        pointers.append(builder.gep(start, [column]))
    return pointers


def _emit_gather(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointers = _row_pointers(context, builder, signature, values, 1)
    return vector.join_lanes(builder, [builder.load(pointer) for pointer in pointers])


def _emit_gather_four(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointers = _row_pointers(context, builder, signature, values, 4)
    width = len(pointers)
    if width == 1:
        columns = [builder.load(builder.gep(pointers[0], [_INT32(j)])) for j in range(4)]
        return context.make_tuple(builder, signature.return_type, columns)

    def shuffled(left: Any, right: Any, order: Iterable[int]) -> Any:
        order = list(order)
        return builder.shuffle_vector(left, right, ir.VectorType(_INT32, len(order))(order))

    def unpacked(left: Any, right: Any, within_four: tuple[int, ...]) -> Any:
        return shuffled(left, right, (at + i for at in range(0, width, 4) for i in within_four))

    # Lanes i, i + 4, … side by side; then a 4 × 4 transposition within each run of four.
    four = vector.llvm_type(signature.args[0].dtype, 4).as_pointer()
    parts = [builder.load(builder.bitcast(pointer, four), align=4) for pointer in pointers]
    while len(parts) > 4:
        pairs = [
            (parts[at + i], parts[at + i + 4]) for at in range(0, len(parts), 8) for i in range(4)
        ]
        parts = [shuffled(left, right, range(2 * left.type.count)) for left, right in pairs]
    columns = []
    for j in (0, 2):
        front, back = (
            unpacked(parts[i], parts[i + 1], (j, width + j, j + 1, width + j + 1)) for i in (0, 2)
        )
        columns += [unpacked(front, back, (i, i + 1, width + i, width + i + 1)) for i in (0, 2)]
    return context.make_tuple(builder, signature.return_type, columns)


@_compiled_as(
    lambda table, rows, _: types.UniTuple(vector.value_type(table.dtype, width_of(rows)), 4),
    _emit_gather_four,
)
def gather_four(table: np.ndarray, rows: Value, column: int) -> tuple[Value, ...]:
    """`gather` of four adjacent columns, in a third of the instructions."""
    return tuple(table[int(rows), column + j] for j in range(4))


@_compiled_as(lambda table, rows, _: vector.value_type(table.dtype, width_of(rows)), _emit_gather)
def gather(table: np.ndarray, rows: Value, column: int) -> Value:
    """Read one column of a C-ordered table, each lane at its own row."""
    return table[int(rows), column]


def _emit_prefetch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    index = vector.convert(builder, values[1], signature.args[1], types.intp)
    offset = builder.mul(index, index.type(signature.args[0].stride))
    address = builder.gep(builder.extract_value(values[0], 0), [offset])
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(hint, [builder.bitcast(address, cgutils.voidptr_t), *map(_INT32, (0, 3, 1))])
    return context.get_dummy_value()


@_compiled_as(lambda view, index: types.none, _emit_prefetch)
def prefetch(view: View, index: int) -> None:
    """Hint that an item will soon be read. It is not read now, so it may lie out of bounds."""


def _as_indices(builder: Any, value: Any, kind: Any) -> Any:
    return vector.convert(builder, value, kind, vector.Vector(types.int32, width_of(kind)))


def _emit_item_at(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    view = signature.args[0]
    data, length = (builder.extract_value(values[0], field) for field in (0, 1))
    numbers = []
    indices = _as_indices(builder, values[1], signature.args[1])
    for lane, index in enumerate(vector.split_lanes(builder, indices)):
        index = builder.zext(index, length.type)
        vector.check_bounds(context, builder, index, length)
        offset = builder.add(
            builder.mul(index, index.type(view.stride)), index.type(lane * view.spacing)
        )
        numbers.append(builder.load(builder.gep(data, [offset], inbounds=True)))
    return vector.join_lanes(builder, numbers)


@_compiled_as(lambda view, index: vector.value_type(view.element, view.width), _emit_item_at)
def item_at(view: View, index: Value) -> Value:
    """Read a view, each lane at its own index."""
    return view[int(index)]


def _emit_first_index(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    index = _as_indices(builder, values[0], signature.args[0])
    if (width := width_of(signature.args[0])) > 1:
        lane = builder.cttz(builder.bitcast(values[1], ir.IntType(width)), cgutils.true_bit)
        index = builder.extract_element(index, lane)
    return builder.zext(index, cgutils.intp_t)


@_compiled_as(lambda index, mask: types.intp, _emit_first_index)
def first_index(index: Value, mask: Mask) -> int:
    """The whole number in the first lane where `mask` holds, as it must in one."""
    return int(index)


@_compiled_as(
    lambda model: types.intp,
    lambda context, builder, signature, values: cgutils.intp_t(width_of(signature.args[0])),
)
def n_lanes(model: Any) -> int:
    """The width of a value or view."""
    return 1


# Choosing and converting


def _where_type(mask: Any, yes: Any, no: Any) -> Any:
    kind = vector.common_type(yes, no)
    if kind is None or not vector.is_mask(mask):
        return None
    return vector.value_type(vector.element_of(kind), width_of(mask, kind))


def _emit_where(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    choices = vector.converted(builder, values[1:], signature.args[1:], signature.return_type)
    return builder.select(values[0], *choices)


@_compiled_as(_where_type, _emit_where)
def where(mask: Mask, yes: Value, no: Value) -> Value:
    """`yes` in the lanes where `mask` holds, `no` in the others. Of two plain numbers, float64."""
    return np.asarray(np.where(mask, yes, no))[()]


def _emit_any(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    packed = ir.IntType(width_of(signature.args[0]))
    return builder.icmp_unsigned("!=", builder.bitcast(values[0], packed), packed(0))


@_compiled_as(lambda mask: types.boolean if vector.is_mask(mask) else None, _emit_any)
def any_lane(mask: Mask) -> bool:
    """Whether `mask` holds in some lane."""
    return bool(np.any(mask))


def _emit_total(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    terms = vector.split_lanes(builder, values[0])
    while half := len(terms) // 2:
        terms = [builder.fadd(terms[lane], terms[lane + half]) for lane in range(half)]
    return terms[0]


@_compiled_as(vector.element_of, _emit_total)
def total(value: Value) -> float:
    """The sum over lanes, whose number must be a power of two."""
    return np.sum(value)


def _emit_like(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return vector.convert(builder, values[1], signature.args[1], signature.return_type)


@_compiled_as(
    lambda model, x: vector.value_type(vector.element_of(model), width_of(model, x)), _emit_like
)
def like(model: Any, number: Any) -> Value:
    """`number` in the precision and width of `model`, a value or a view."""
    return np.result_type(model).type(number)


@_compiled_as(
    lambda model: types.boolean,
    lambda context, builder, signature, values: cgutils.true_bit.type(
        vector.element_of(signature.args[0]) == types.float32
    ),
)
def is_single(model: Any) -> bool:
    """Whether a value or view is float32. The compiler drops the branch not taken."""
    return np.result_type(model) == np.float32


# Arithmetic


@_llvm("fmuladd")
def fma(a: Value, b: Value, c: Value) -> Value:
    """a·b + c, in one instruction where the processor has one."""
    return a * b + c


@_llvm("sqrt")
def sqrt(x: Value) -> Value:
    return np.sqrt(x)


@_llvm("floor")
def floor(x: Value) -> Value:
    return np.floor(x)


@_keep_if("<")
def minimum(a: Value, b: Value) -> Value:
    return where(a < b, a, b)


@_keep_if(">")
def maximum(a: Value, b: Value) -> Value:
    return where(a > b, a, b)


def _emit_polynomial(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, listed = signature.args
    terms = cgutils.unpack_tuple(builder, values[1])
    # Estrin's scheme: its chain of dependent steps is far shorter than Horner's.
    terms, power = vector.converted(builder, terms, listed, kind), values[0]
    while len(terms) > 1:
        terms = [
            vector.call_llvm(builder, "fmuladd", kind, terms[i + 1], power, terms[i])
            if i + 1 < len(terms)
            else terms[i]
            for i in range(0, len(terms), 2)
        ]
        power = builder.fmul(power, power)
    return terms[0]


@_compiled_as(lambda x, coefficients: x, _emit_polynomial)
def polynomial(x: Value, coefficients: tuple[float, ...]) -> Value:
    """The polynomial with these coefficients, lowest power first."""
    return like(x, np.polynomial.polynomial.polyval(x, coefficients))


# Bits


def _float_layout(kind: Any) -> tuple[Any, Any, int, int]:
    """The types of a float's bits and of its exponent, its fraction's length and its bias."""
    single = vector.element_of(kind) == types.float32
    bits = vector.Vector(types.int32 if single else types.int64, width_of(kind))
    return bits, vector.Vector(types.int32, width_of(kind)), *((23, 127) if single else (52, 1023))


def _emit_power_of_two(builder: Any, kind: Any, exponent: Any) -> Any:
    bits, _, fraction, bias = _float_layout(kind)
    # Adding 2^fraction leaves a whole number in the low bits.
    shifted = builder.fadd(exponent, _constant(exponent.type, float(2**fraction + bias)))
    whole = builder.bitcast(shifted, vector.llvm_type(bits.element, bits.width))
    return builder.bitcast(builder.shl(whole, _constant(whole.type, fraction)), exponent.type)


def _emit_exponent(builder: Any, kind: Any, x: Any) -> Any:
    bits, small, fraction, bias = _float_layout(kind)
    whole = builder.bitcast(x, vector.llvm_type(bits.element, bits.width))
    field = vector.convert(
        builder, builder.lshr(whole, _constant(whole.type, fraction)), bits, small
    )
    return vector.convert(builder, builder.sub(field, _constant(field.type, bias)), small, kind)


def _constant(kind: Any, number: float) -> Any:
    return ir.Constant(kind, [number] * kind.count if isinstance(kind, ir.VectorType) else number)


@_elementwise(_emit_power_of_two)
def power_of_two(exponent: Value) -> Value:
    """2 to a whole power within the range of normal floats."""
    return np.exp2(exponent)


@_elementwise(_emit_exponent)
def exponent_of(x: Value) -> Value:
    """⌊log₂ x⌋ of a positive normal float."""
    return like(x, np.frexp(x)[1] - 1)


@_compiled_as(
    lambda word: vector.Vector(types.int32, word.width),
    lambda context, builder, signature, values: values[0],
)
def signed(word: Value) -> Value:
    """The same 32 bits as a signed number, which processors turn into a float much faster."""
    return word.view(np.int32)
