"""SIMD vectors for Numba. They are LLVM's portable vectors, which it maps to any processor's instructions.

A vector holds float32 or int32. Python's operators work on each lane, and a number beside a vector fills every lane.
In an intrinsic, the arguments are types. It returns its signature, and a function that generates its code.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

*_, _FLAGS = cpu_target.target_context.codegen().magic_tuple()  # of the processor that Numba compiles for
FEATURES = {flag[1:] for flag in _FLAGS.split(",") if flag.startswith("+")}
LANES = 16 if "avx512bw" in FEATURES else 8  # in one register
PANEL = 2 * LANES  # columns that a product takes at a time

_INT = ir.IntType(32)
_ON_FLOATS = {operator.add: "fadd", operator.iadd: "fadd", operator.sub: "fsub", operator.mul: "fmul"}
_ON_FLOATS |= {operator.truediv: "fdiv"}
_ON_INTS = {operator.add: "add", operator.iadd: "add", operator.mul: "mul", operator.lshift: "shl"}
_ON_INTS |= {operator.rshift: "lshr", operator.and_: "and_", operator.or_: "or_", operator.xor: "xor"}


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _shuffled(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT, len(lanes)), list(lanes)))


def _repeated(builder: Any, number: Any, lanes: int) -> Any:
    return _shuffled(builder, builder.insert_element(ir.VectorType(number.type, 1)(None), number, _INT(0)), [0] * lanes)


def _as_vectors(context: Any, builder: Any, kinds: Any, values: Any, vector: Vector) -> list[Any]:
    return [
        value if kind == vector else _repeated(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)
        for kind, value in zip(kinds, values, strict=True)
    ]


def _vector_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _define(operation: Any) -> None:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = _as_vectors(context, builder, signature.args, values, signature.return_type)
        if signature.return_type.dtype == types.int32:
            return getattr(builder, _ON_INTS[operation])(a, b)
        return getattr(builder, _ON_FLOATS[operation])(a, b, flags=["contract"])  # which allows fused multiply-adds

    type_callable(operation)(lambda _: lambda a, b: _vector_among(a, b))
    for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(operation, *operands)(generate)


for _operation in _ON_FLOATS | _ON_INTS:
    _define(_operation)


@intrinsic(prefer_literal=True)
def zeros(_: Any, lanes: Any) -> Any:
    vector = Vector(types.float32, lanes.literal_value)
    return vector(lanes), lambda context, *_: context.get_value_type(vector)(None)


@intrinsic(prefer_literal=True)
def lane_numbers(_: Any, lanes: Any) -> Any:
    vector = Vector(types.int32, lanes.literal_value)
    return vector(lanes), lambda context, *_: context.get_value_type(vector)(list(range(vector.lanes)))


def _place(context: Any, builder: Any, signature: Any, values: Any, vector: Vector) -> tuple[Any, Any, Any]:
    """Returns the address of `row[start]`, whether the row has room for a whole vector there, and for which lanes."""
    row = context.make_array(signature.args[0])(context, builder, values[0])
    address = builder.bitcast(builder.gep(row.data, [values[1]]), context.get_value_type(vector).as_pointer())
    room = builder.trunc(builder.sub(builder.extract_value(row.shape, 0), values[1]), _INT)
    lanes = ir.VectorType(_INT, vector.lanes)(list(range(vector.lanes)))
    mask = builder.icmp_signed("<", lanes, _repeated(builder, room, vector.lanes))
    return address, builder.icmp_signed(">=", room, _INT(vector.lanes)), mask


def _call_masked(builder: Any, action: str, vector: Vector, returned: Any, *values: Any) -> Any:
    name = f"llvm.masked.{action}.v{vector.lanes}{vector.dtype.name[0]}32.p0"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(returned, [v.type for v in values]), name)
    return builder.call(function, values)


@intrinsic(prefer_literal=True)
def load_whole(_: Any, row: Any, start: Any, lanes: Any) -> Any:
    """`row[start : start + lanes]`, which must exist. The row must be contiguous."""
    vector = Vector(row.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_place(context, builder, signature, values, vector)[0], align=4)

    return vector(row, types.intp, lanes), generate


@intrinsic(prefer_literal=True)
def load(_: Any, row: Any, start: Any, lanes: Any) -> Any:
    """Like `load_whole`, but with zeros past the row's end."""
    vector = Vector(row.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, is_whole, mask = _place(context, builder, signature, values, vector)
        kind = context.get_value_type(vector)
        found = cgutils.alloca_once(builder, kind)
        with builder.if_else(is_whole, likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=4), found)
            with part:
                builder.store(_call_masked(builder, "load", vector, kind, address, _INT(4), mask, kind(None)), found)
        return builder.load(found)

    return vector(row, types.intp, lanes), generate


@intrinsic
def store(_: Any, row: Any, start: Any, vector: Any) -> Any:
    """Writes the vector at `row[start]`, but nothing past the row's end. The row must be contiguous."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, is_whole, mask = _place(context, builder, signature, values, vector)
        with builder.if_else(is_whole, likely=True) as (whole, part):
            with whole:
                builder.store(values[2], address, align=4)
            with part:
                _call_masked(builder, "store", vector, ir.VoidType(), values[2], address, _INT(4), mask)

    return types.none(row, types.intp, vector), generate


@intrinsic
def where_less(_: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    """`yes if a < b else no`, in each lane."""
    vector = Vector(types.float32, a.lanes)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        compare = builder.icmp_signed if a.dtype == types.int32 else builder.fcmp_ordered
        is_less = compare("<", *_as_vectors(context, builder, signature.args[:2], values[:2], a))
        return builder.select(is_less, *_as_vectors(context, builder, signature.args[2:], values[2:], vector))

    return vector(a, b, yes, no), generate


@intrinsic
def reinterpreted(_: Any, vector: Any) -> Any:
    """The bits of floats as integers, or of integers as floats."""
    other = Vector(types.int32 if vector.dtype == types.float32 else types.float32, vector.lanes)
    return other(vector), lambda context, builder, _, values: builder.bitcast(*values, context.get_value_type(other))


@intrinsic
def as_floats(_: Any, vector: Any) -> Any:
    floats = Vector(types.float32, vector.lanes)
    return floats(vector), lambda context, builder, _, values: builder.sitofp(*values, context.get_value_type(floats))


@intrinsic
def pair_products(_: Any, pair: Any, pairs: Any) -> Any:
    """Takes each int32 as two int16, and returns the dot products of `pair` with `pairs`: one instruction on x86."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        count = 2 * pairs.lanes
        a, b = (
            builder.sext(builder.bitcast(vector, ir.VectorType(ir.IntType(16), count)), ir.VectorType(_INT, count))
            for vector in _as_vectors(context, builder, signature.args, values, pairs)
        )
        products = builder.mul(a, b)
        return builder.add(*(_shuffled(builder, products, range(half, count, 2)) for half in (0, 1)))

    return pairs(pair, pairs), generate


def _reduction(instruction: Any) -> Any:
    """Returns an intrinsic that combines the halves of a vector until one number is left."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (vector,) = values
        while half := vector.type.count // 2:
            vector = instruction(builder, *(_shuffled(builder, vector, range(at, at + half)) for at in (0, half)))
        return builder.extract_element(vector, _INT(0))

    return intrinsic(lambda _, vector: (vector.dtype(vector), generate))


total = _reduction(lambda builder, a, b: builder.fadd(a, b))
largest = _reduction(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
