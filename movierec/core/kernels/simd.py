"""Eight 64-bit words as one value, of the numba type `lanes`, and other intrinsics for kernels.

All operations are portable LLVM instructions: one machine instruction each with AVX-512, and a few
with AVX2 or NEON. An `index` counts elements from the start of a contiguous array, and is checked
only under `NUMBA_BOUNDSCHECK=1`.
"""

import inspect
import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any, cast

from llvmlite import ir

from movierec.core.jit import Deferred

LANES = 8  # one cache line, and the widest register
LANE_BITS = 64 * LANES
MAX_ADDITIONS = 16  # of a byte's popcount to a byte: a power of two that cannot overflow it

_INT, _WORD = ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, LANES)
_BITS, _BYTES, _INTS = (ir.VectorType(ir.IntType(width), 64) for width in (1, 8, 32))
_OPERATORS = {
    operator.add: "add",
    operator.and_: "and_",
    operator.or_: "or_",
    operator.xor: "xor",
    operator.lshift: "shl",
    operator.rshift: "lshr",
}


@cache
def _register_types() -> dict[str, Any]:
    """Register the type `lanes` with its operators, and return it among numba's types."""
    from numba import extending, types

    class LanesType(types.Type):
        pass

    @extending.register_model(LanesType)
    class LanesModel(extending.models.PrimitiveModel):
        def __init__(self, manager: Any, lanes_type: LanesType) -> None:
            super().__init__(manager, lanes_type, _VECTOR)

    def register_operator(symbol: Any, instruction: str) -> None:
        extending.type_callable(symbol)(
            lambda _: lambda left, right: lanes if left == right == lanes else None
        )
        extending.lower_builtin(symbol, LanesType, LanesType)(
            lambda _, builder, __, arguments: getattr(builder, instruction)(*arguments)
        )

    lanes = LanesType("Lanes")
    for symbol, instruction in _OPERATORS.items():
        register_operator(symbol, instruction)
    return vars(types) | {"lanes": lanes}


def _get_pointer(
    context: Any, builder: Any, array_type: Any, value: Any, index: Any, pointee: Any
) -> Any:
    """Return the address of element `index` of the array `value`, as a pointer to `pointee`."""
    from numba.core import cgutils

    array = context.make_array(array_type)(context, builder, value)
    if context.enable_boundscheck and isinstance(pointee, ir.VectorType):
        element_count = pointee.count * pointee.element.width // array_type.dtype.bitwidth
        for end in index, builder.add(index, index.type(element_count - 1)):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.bitcast(builder.gep(array.data, [index]), pointee.as_pointer())


def intrinsic(result: str, *parameters: str) -> Callable[[Any], Callable[..., Any]]:
    """Define an operation by the names of its numba types and a function that emits its code.

    Kernels call it without its first argument, LLVM's builder. It receives an "array" as a function
    from an index and an LLVM type to a pointer.
    """

    def decorate(emit: Any) -> Any:
        from numba import extending

        def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            arguments = (
                partial(_get_pointer, context, builder, actual, value) if name == "array" else value
                for name, actual, value in zip(parameters, signature.args, values, strict=True)
            )
            return emit(builder, *arguments)

        def resolve_types(_: Any, *actual_types: Any) -> Any:
            pairs = zip(parameters, actual_types, strict=True)
            resolved = (actual if name == "array" else types[name] for name, actual in pairs)
            return types[result](*resolved), generate_code

        types = _register_types()
        cast(Any, resolve_types).__signature__ = inspect.signature(emit)
        return extending.intrinsic(resolve_types)

    return lambda emit: Deferred(emit, decorate)


def _call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(builder.module.declare_intrinsic(name, fnty=signature), arguments)


def _broadcast_scalar(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, count)(None))


@intrinsic("lanes", "array", "intp")
def load(builder: Any, array: Any, index: Any) -> Any:
    """Load the eight words from `index` on."""
    return builder.load(array(index, _VECTOR), align=1)


@intrinsic("void", "array", "intp", "lanes")
def store(builder: Any, array: Any, index: Any, value: Any) -> None:
    """Write eight words from `index` on."""
    builder.store(value, array(index, _VECTOR), align=1)


@intrinsic("void", "array", "intp")
def prefetch(builder: Any, array: Any, index: Any) -> None:
    """Start fetching an element that will be read soon."""
    options = map(_INT, (0, 3, 1))  # for reading, into the L1 cache, as data
    _call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), array(index, ir.IntType(8)), *options)


@intrinsic("lanes", "lanes", "int64")
def append_bits(builder: Any, value: Any, word: Any) -> Any:
    """Double each of the 64 bytes of `value`, and add its bit of `word`."""
    value, bits = builder.bitcast(value, _BYTES), builder.sext(builder.bitcast(word, _BITS), _BYTES)
    return builder.bitcast(builder.sub(builder.add(value, value), bits), _VECTOR)


@intrinsic("void", "array", "intp", "lanes", "int32")
def add_bytes(builder: Any, array: Any, index: Any, value: Any, shift: Any) -> None:
    """Add the 64 bytes of `value`, shifted left, to the int32 values from `index` on."""
    pointer, wide = array(index, _INTS), builder.zext(builder.bitcast(value, _BYTES), _INTS)
    wide = builder.shl(wide, _broadcast_scalar(builder, shift, 64))
    builder.store(builder.add(builder.load(pointer, align=1), wide), pointer, align=1)


@intrinsic("int64", "array", "intp", "int32")
def compare_at_least(builder: Any, array: Any, index: Any, minimum: Any) -> Any:
    """Return a bit for each of the 64 int32 values from `index` on that reaches `minimum`."""
    values = builder.load(array(index, _INTS), align=1)
    mask = builder.icmp_signed(">=", values, _broadcast_scalar(builder, minimum, 64))
    return builder.bitcast(mask, _WORD)


@intrinsic("lanes", "int64")
def splat(builder: Any, word: Any) -> Any:
    """Copy `word` into every lane."""
    return _broadcast_scalar(builder, word, LANES)


@intrinsic("int64", "int64")
def prevent_unrolling(builder: Any, number: Any) -> Any:
    """Return `number`, hidden from the optimiser, which then cannot unroll a loop over it."""
    return builder.asm(ir.FunctionType(_WORD, [_WORD]), "", "=r,0", [number], False)


@intrinsic("int64", "array")
def fetch_and_increment(builder: Any, array: Any) -> Any:
    """Add 1 to the first word of `array` atomically, and return its previous value."""
    return builder.atomic_rmw("add", array(_WORD(0), _WORD), _WORD(1), "monotonic")


@intrinsic("int64", "int64")
def popcount(builder: Any, word: Any) -> Any:
    """Count the set bits of `word`."""
    return builder.ctpop(word)


@intrinsic("int64", "int64")
def count_trailing_zeros(builder: Any, word: Any) -> Any:
    """Return the index of the lowest set bit of `word`, or 64 if there is none."""
    return builder.cttz(word, ir.IntType(1)(0))


@intrinsic("lanes", "lanes", "lanes")
def add_popcounts(builder: Any, sums: Any, value: Any) -> Any:
    """Add the set bits of each byte of `value` to that byte of `sums`, up to `MAX_ADDITIONS` times.

    AVX2 and NEON count bytes only, and would otherwise widen each count to a word.
    """
    counts = _call_llvm(builder, "llvm.ctpop.v64i8", _BYTES, builder.bitcast(value, _BYTES))
    return builder.bitcast(builder.add(builder.bitcast(sums, _BYTES), counts), _VECTOR)


@intrinsic("int32", "lanes")
def sum_bytes(builder: Any, value: Any) -> Any:
    """Sum the 64 bytes of `value`."""
    wide = builder.zext(builder.bitcast(value, _BYTES), _INTS)
    return _call_llvm(builder, "llvm.vector.reduce.add.v64i32", _INT, wide)


@intrinsic("lanes", "lanes")
def popcount_lanes(builder: Any, value: Any) -> Any:
    """Count the set bits of each lane of `value`."""
    return _call_llvm(builder, "llvm.ctpop.v8i64", _VECTOR, value)


@intrinsic("int64", "lanes")
def sum_lanes(builder: Any, value: Any) -> Any:
    """Sum the eight words of `value`."""
    return _call_llvm(builder, "llvm.vector.reduce.add.v8i64", _WORD, value)


@intrinsic("boolean", "lanes")
def has_any_bit(builder: Any, value: Any) -> Any:
    """Return whether any bit of `value` is set."""
    merged = _call_llvm(builder, "llvm.vector.reduce.or.v8i64", _WORD, value)
    return builder.icmp_unsigned("!=", merged, _WORD(0))
