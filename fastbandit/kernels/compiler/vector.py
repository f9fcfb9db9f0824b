"""Teaches numba two types: a SIMD value, and a view of memory that holds such values.

Explicit vectors keep sums in registers and need no alias checks, so a loop is vectorised
whatever it holds, and every lane gets the same bits at any width. This file has the types, their
operators and indexing; `lanes` explains how kernels use them.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model

_SCALARS = (types.Integer, types.Float, types.Boolean)
_INT32 = ir.IntType(32)


class Vector(types.Type):
    """One number per lane. A plain number beside it is broadcast, and takes its precision."""

    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"Vector({element}, {width})")

    def unify(self, typing_context: Any, other: Any) -> Any:
        """Let a variable start as a plain number and later hold a vector, as a sum does."""
        plain = isinstance(other, _SCALARS)
        return self if plain and is_mask(other) == is_mask(self) else None


class View(types.Type):
    """Items that lie `stride` numbers apart, each of `width` numbers that lie `spacing` apart."""

    def __init__(self, element: Any, width: int, stride: int, spacing: int = 1) -> None:
        self.element, self.width, self.stride = element, width, stride
        self.spacing = spacing if width > 1 else 1
        super().__init__(f"View({element}, {width}, {stride}, {self.spacing})")


def value_type(element: Any, width: int) -> Any:
    """The type of `width` lanes of `element`.

    One lane of float64 or bool is a plain number. Other kinds stay vectors even then, because
    numba's arithmetic on plain numbers would widen them to 64 bits.
    """
    plain = width == 1 and element in (types.float64, types.boolean)
    return element if plain else Vector(element, width)


def element_of(value: Any) -> Any:
    """The type of one number in a vector, a view or a plain number."""
    return value.element if isinstance(value, Vector | View) else types.unliteral(value)


def width_of(*values: Any) -> int:
    """The most lanes among these types; a plain number has one."""
    return max(getattr(value, "width", 1) for value in values)


def is_mask(value: Any) -> bool:
    return element_of(value) == types.boolean


def common_type(*values: Any) -> Any:
    """The type that an operation casts all of `values` to, or None if one is not a number."""
    if not all(isinstance(value, (Vector, *_SCALARS)) for value in values):
        return None
    numbers = [value for value in values if not is_mask(value)]
    vectors = [value.element for value in numbers if isinstance(value, Vector)]
    if vectors:
        element = max(vectors, key=lambda kind: (isinstance(kind, types.Float), kind.bitwidth))
    else:
        element = types.float64 if numbers else types.boolean
    return value_type(element, width_of(*values))


def llvm_type(element: Any, width: int) -> Any:
    if isinstance(element, types.Float):
        scalar = ir.FloatType() if element.bitwidth == 32 else ir.DoubleType()
    else:
        scalar = ir.IntType(getattr(element, "bitwidth", 1))
    return scalar if width == 1 else ir.VectorType(scalar, width)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, llvm_type(vector.element, vector.width))


@register_model(View)
class _ViewModel(models.StructModel):
    def __init__(self, manager: Any, view: View) -> None:
        members = [("data", types.CPointer(view.element)), ("length", types.intp)]
        super().__init__(manager, view, members)


def convert(builder: Any, value: Any, source: Any, target: Any) -> Any:
    """Emit the cast and the broadcast that turn `value` into the type `target`."""
    old, new = element_of(source), element_of(target)
    wanted = llvm_type(new, width_of(source))
    signed = getattr(old, "signed", False)
    if wanted != value.type:
        grows = getattr(old, "bitwidth", 1) < new.bitwidth
        if isinstance(old, types.Float) and isinstance(new, types.Float):
            instruction = "fpext" if grows else "fptrunc"
        elif isinstance(old, types.Float):
            instruction = "fptosi"
        elif isinstance(new, types.Float):
            instruction = "sitofp" if signed else "uitofp"
        else:
            instruction = ("sext" if signed else "zext") if grows else "trunc"
        value = getattr(builder, instruction)(value, wanted)
    if width_of(source) == width_of(target):
        return value
    width = width_of(target)
    blank = ir.Constant(llvm_type(new, width), None)
    first = builder.insert_element(blank, value, _INT32(0))
    return builder.shuffle_vector(first, blank, ir.Constant(llvm_type(types.int32, width), None))


def converted(builder: Any, values: Any, sources: Any, target: Any) -> list[Any]:
    return [convert(builder, *pair, target) for pair in zip(values, sources, strict=True)]


def split_lanes(builder: Any, value: Any) -> list[Any]:
    if not isinstance(value.type, ir.VectorType):
        return [value]
    return [builder.extract_element(value, _INT32(lane)) for lane in range(value.type.count)]


def join_lanes(builder: Any, numbers: list[Any]) -> Any:
    if len(numbers) == 1:
        return numbers[0]
    value = ir.Constant(ir.VectorType(numbers[0].type, len(numbers)), None)
    for lane, number in enumerate(numbers):
        value = builder.insert_element(value, number, _INT32(lane))
    return value


def call_llvm(builder: Any, name: str, kind: Any, *values: Any) -> Any:
    """Emit a call of one of LLVM's floating-point intrinsics."""
    bits = element_of(kind).bitwidth
    if builder.module.triple.startswith("nvptx"):
        # NVIDIA's compiler lacks most of them, but its library has each for one number.
        name = "__nv_" + name.replace("fmuladd", "fma") + ("f" if bits == 32 else "")
        each_lane = zip(*(split_lanes(builder, value) for value in values), strict=True)
        return join_lanes(builder, [_call(builder, name, numbers) for numbers in each_lane])
    lanes = f"v{kind.width}" if width_of(kind) > 1 else ""
    return _call(builder, f"llvm.{name}.{lanes}f{bits}", values)


def _call(builder: Any, name: str, values: Any) -> Any:
    signature = ir.FunctionType(values[0].type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def define(function: Any, result_type: Callable[..., Any], emit: Callable, *patterns: Any) -> None:
    """Give `function` a meaning in compiled code.

    `result_type(*argument types)` returns the result's type, or None to refuse the call, and
    `emit(context, builder, signature, values)` writes its instructions. A function that numba
    already knows, such as an operator, needs `patterns`: the argument types that `emit` is for.
    """

    class Template(AbstractTemplate):
        key = function
        prefer_literal = True

        def generic(self, arguments: Any, keywords: Any) -> Any:
            result = None if keywords else result_type(*arguments)
            return None if result is None else result(*arguments)

    infer_global(function, types.Function(Template))
    for pattern in patterns or [(types.VarArg(types.Any),)]:
        lower_builtin(function, *pattern)(emit)


def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return convert(builder, value, source, target)


for _scalar in _SCALARS:
    lower_cast(_scalar, Vector)(_broadcast)


def _define_operator(function: Any, on_floats: str | None, on_bits: str | None) -> None:
    """Define a binary operator by what it does to floats, and to integers and masks.

    Each is an LLVM instruction's name, a comparison's symbol, or None where it is not allowed.
    """
    compares = on_floats is not None and not on_floats.isalpha()

    def result_type(left: Any, right: Any) -> Any:
        kind = common_type(left, right)
        if kind is None or not (isinstance(left, Vector) or isinstance(right, Vector)):
            return None
        if not (on_floats if isinstance(element_of(kind), types.Float) else on_bits):
            return None
        return value_type(types.boolean, width_of(kind)) if compares else kind

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = common_type(*signature.args)
        values = converted(builder, values, signature.args, kind)
        floats = isinstance(element_of(kind), types.Float)
        if not compares:
            return getattr(builder, str(on_floats if floats else on_bits))(*values)
        if not floats:
            return builder.icmp_unsigned(on_bits, *values)
        compare = builder.fcmp_unordered if on_floats == "!=" else builder.fcmp_ordered
        return compare(on_floats, *values)

    mixed = [pair for kind in _SCALARS for pair in ((Vector, kind), (kind, Vector))]
    define(function, result_type, emit, (Vector, Vector), *mixed)


for _name, _instructions in {
    "add": ("fadd", "add"),
    "sub": ("fsub", "sub"),
    "mul": ("fmul", "mul"),
    "truediv": ("fdiv", None),
    "and": (None, "and_"),
    "or": (None, "or_"),
    "xor": (None, "xor"),
    "lshift": (None, "shl"),
    "rshift": (None, "lshr"),
}.items():
    _define_operator(getattr(operator, f"__{_name}__"), *_instructions)
    _define_operator(getattr(operator, f"__i{_name}__"), *_instructions)
for _name, _symbol in dict(lt="<", le="<=", gt=">", ge=">=", eq="==", ne="!=").items():
    _define_operator(getattr(operator, _name), _symbol, _symbol)


def _define_unary(function: Any, accepts: Any, emit: Callable[..., Any]) -> None:
    define(
        function,
        lambda x: x if isinstance(x, Vector) and isinstance(x.element, accepts) else None,
        lambda context, builder, signature, values: emit(builder, signature.args[0], values[0]),
        (Vector,),
    )


def _negate(builder: Any, kind: Vector, x: Any) -> Any:
    """−0 − x, because NVIDIA's compiler predates `fneg`. A newer LLVM turns this into `fneg`."""
    return builder.fsub(convert(builder, ir.DoubleType()(-0.0), types.float64, kind), x)


_define_unary(operator.neg, types.Float, _negate)
_define_unary(abs, types.Float, lambda builder, kind, x: call_llvm(builder, "fabs", kind, x))
_define_unary(operator.invert, types.Boolean, lambda builder, kind, x: builder.not_(x))


def make_view(context: Any, builder: Any, kind: View, data: Any, length: Any) -> Any:
    """Emit a view from a pointer to its first number, and its length in items."""
    return cgutils.make_anonymous_struct(builder, [data, length], context.get_value_type(kind))


def check_bounds(context: Any, builder: Any, index: Any, length: Any) -> None:
    """Emit a check, but only on a CPU and under NUMBA_BOUNDSCHECK=1."""
    if config.BOUNDSCHECK and context.enable_boundscheck:  # type: ignore[attr-defined]
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, length)):
            context.call_conv.return_user_exc(builder, IndexError, ("lane index out of bounds",))


def _item_pointers(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """One pointer to a whole item, or one to each of its numbers if they are not adjacent."""
    kind = signature.args[0]
    index = convert(builder, values[1], signature.args[1], types.intp)
    check_bounds(context, builder, index, builder.extract_value(values[0], 1))
    offset = builder.mul(index, index.type(kind.stride))
    pointer = builder.gep(builder.extract_value(values[0], 0), [offset], inbounds=True)
    if kind.spacing > 1:
        offsets = range(0, kind.width * kind.spacing, kind.spacing)
        return [builder.gep(pointer, [index.type(offset)], inbounds=True) for offset in offsets]
    return [builder.bitcast(pointer, llvm_type(kind.element, kind.width).as_pointer())]


def _item_type(view: Any, index: Any) -> Any:
    if isinstance(view, View) and isinstance(index, types.Integer):
        return value_type(view.element, view.width)
    return None


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointers = _item_pointers(context, builder, signature, values)
    alignment = signature.args[0].element.bitwidth // 8
    return join_lanes(builder, [builder.load(pointer, align=alignment) for pointer in pointers])


def _store_type(view: Any, index: Any, value: Any) -> Any:
    fits = _item_type(view, index) and common_type(value) and width_of(value) in (1, view.width)
    return types.none if fits else None


def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    view, _, source = signature.args
    value = convert(builder, values[2], source, Vector(view.element, view.width))
    pointers = _item_pointers(context, builder, signature, values)
    parts = split_lanes(builder, value) if len(pointers) > 1 else [value]
    for part, pointer in zip(parts, pointers, strict=True):
        builder.store(part, pointer, align=view.element.bitwidth // 8)
    return context.get_dummy_value()


def _slice_type(view: Any, span: Any) -> Any:
    return view if isinstance(view, View) and span == types.slice2_type else None


def _slice(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`view[start:stop]`, where neither bound counts from the end."""
    kind = signature.args[0]
    data, length = (builder.extract_value(values[0], field) for field in (0, 1))
    start, stop = (builder.extract_value(values[1], field) for field in (0, 1))
    stop = builder.select(builder.icmp_signed("<", stop, length), stop, length)
    check_bounds(context, builder, start, builder.add(stop, stop.type(1)))
    data = builder.gep(data, [builder.mul(start, start.type(kind.stride))])
    return make_view(context, builder, kind, data, builder.sub(stop, start))


define(operator.getitem, _item_type, _load, (View, types.Integer))
define(operator.getitem, _slice_type, _slice, (View, types.SliceType))
define(operator.setitem, _store_type, _store, (View, types.Integer, types.Any))
define(
    len,
    lambda view: types.intp if isinstance(view, View) else None,
    lambda context, builder, signature, values: builder.extract_value(values[0], 1),
    (View,),
)
