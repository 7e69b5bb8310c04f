"""LLVM IR for the primitives of `kernels.language`: vector arithmetic, pointers and atomics."""

import operator
from collections.abc import Iterable
from functools import partial

from llvmlite import binding, ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils
from numba.core.types import Type
from numba.core.typing import Signature

from fastnet.kernels import language
from fastnet.kernels.codegen.typemap import (
    BYTE,
    INT,
    LONG,
    MASK,
    VEC,
    VECTOR,
    Emitter,
    call_symbol,
    define,
    implements,
    numba_type,
    splat,
)
from fastnet.kernels.machine import HAS_AVX512, LANES

BITS = ir.VectorType(INT, LANES)
MANTISSA_BITS, EXPONENT_BIAS = 23, 127


def _define_operator(key: object, result: Type, emit: Emitter, arity: int = 2) -> None:
    def typer(*given: Type) -> Signature | None:
        return result(*[VEC] * arity) if VEC in given else None

    define(key, typer, emit, *[VEC] * arity)


def _define_arithmetic(instruction: str, *keys: object) -> None:
    def emit(builder: IRBuilder, left: Value, right: Value) -> Value:
        # LLVM may fuse a multiply with an add, but not reorder sums: `exp` depends on their order.
        return getattr(builder, instruction)(left, right, flags=["contract"])

    for key in keys:
        _define_operator(key, VEC, emit)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv)
_define_operator(operator.lt, MASK, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_define_operator(operator.gt, MASK, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_define_operator(operator.neg, VEC, lambda builder, a: builder.fneg(a), arity=1)
_define_operator(abs, VEC, lambda builder, a: vector_intrinsic(builder, "fabs", a), arity=1)
define(language.Vec, lambda _: VEC(VEC), lambda _, filled: filled)


def _type_pointer_sum(*given: Type) -> Signature | None:
    return given[0](given[0], types.int64) if isinstance(given[0], types.CPointer) else None


def advance(builder: IRBuilder, pointer: Value, elements: Value | int) -> Value:
    return builder.gep(pointer, [LONG(elements) if isinstance(elements, int) else elements])


define(operator.add, _type_pointer_sum, advance, types.CPointer, types.int64)
for _pointer in language.Pointer.__subclasses__():
    define(_pointer, numba_type(_pointer), lambda _, same_address: same_address)


def vector_intrinsic(builder: IRBuilder, name: str, *values: Value) -> Value:
    return call_symbol(builder, f"llvm.{name}.v{LANES}f32", VECTOR, *values)


def row_pointer(builder: IRBuilder, matrix: Value, row: Value) -> Value:
    data, stride, *_ = cgutils.unpack_tuple(builder, matrix)
    return advance(builder, data, builder.mul(row, stride))


@implements(language.at)
def _at(builder: IRBuilder, matrix: Value, row: Value, column: Value) -> Value:
    corner = advance(builder, row_pointer(builder, matrix, row), column)
    return builder.insert_value(matrix, corner, 0)


@implements(language.load)
def load(builder: IRBuilder, pointer: Value, lanes: int = LANES) -> Value:
    vector = ir.VectorType(pointer.type.pointee, lanes)
    return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=1)


@implements(language.store)
def store(builder: IRBuilder, pointer: Value, value: Value) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)


def shuffle(builder: IRBuilder, first: Value, second: Value, order: Iterable[int]) -> Value:
    lanes = list(order)
    return builder.shuffle_vector(first, second, ir.VectorType(INT, len(lanes))(lanes))


@implements(language.store_totals)
def _store_totals(builder: IRBuilder, pointer: Value, *vectors: Value) -> None:
    def halve(vector: Value) -> Value:
        half = vector.type.count // 2
        low, high = (shuffle(builder, vector, vector, range(at, at + half)) for at in (0, half))
        return builder.fadd(low, high)

    def add_pairs(first: Value, second: Value) -> Value:
        return builder.fadd(*(shuffle(builder, first, second, range(odd, 8, 2)) for odd in (0, 1)))

    while vectors[0].type.count > 4:
        vectors = tuple(map(halve, vectors))
    store(builder, pointer, add_pairs(add_pairs(*vectors[:2]), add_pairs(*vectors[2:])))


implements(language.where)(IRBuilder.select)


@implements(language.sqrt)
def _sqrt(builder: IRBuilder, value: Value) -> Value:
    return vector_intrinsic(builder, "sqrt", value)


def _times_estimate(builder: IRBuilder, factor: Value, name: str, value: Value) -> Value:
    """Multiply `factor` by one of AVX-512's 14-bit estimates of a function of `value`."""
    every_lane = VECTOR(0.0), ir.IntType(LANES)(-1)
    estimate = call_symbol(builder, f"llvm.x86.avx512.{name}.ps.512", VECTOR, value, *every_lane)
    return builder.fmul(factor, estimate, flags=["contract"])


@implements(language.rough_sqrt)
def _rough_sqrt(builder: IRBuilder, value: Value) -> Value:
    if HAS_AVX512:
        return _times_estimate(builder, value, "rsqrt14", value)
    return _sqrt(builder, value)


@implements(language.rough_divide)
def _rough_divide(builder: IRBuilder, above: Value, below: Value) -> Value:
    if HAS_AVX512:
        return _times_estimate(builder, above, "rcp14", below)
    return builder.fdiv(above, below)


@implements(language.shift_to_exponent)
def _shift_to_exponent(builder: IRBuilder, value: Value) -> Value:
    return builder.shl(builder.bitcast(value, BITS), BITS(MANTISSA_BITS))


@implements(language.mantissa_and_exponent)
def _mantissa_and_exponent(builder: IRBuilder, value: Value) -> tuple[Value, Value]:
    bits = builder.bitcast(value, BITS)
    exponent = builder.sub(builder.lshr(bits, BITS(MANTISSA_BITS)), BITS(EXPONENT_BIAS))
    mantissa = builder.sub(bits, builder.shl(exponent, BITS(MANTISSA_BITS)))
    return builder.bitcast(mantissa, VECTOR), builder.sitofp(exponent, VECTOR)


def _scramble(builder: IRBuilder, bits: Value, rounds: list[tuple[int, int]]) -> Value:
    """Mix the bits. Each round is an xor with a right shift, and then a multiplication."""
    for shift, odd in rounds:
        bits = builder.mul(builder.xor(bits, builder.lshr(bits, bits.type(shift))), bits.type(odd))
    return bits


@implements(language.hash_lanes)
def _hash_lanes(builder: IRBuilder, first: Value) -> Value:
    counters = builder.add(splat(builder, builder.trunc(first, INT)), BITS(list(range(LANES))))
    spread = builder.mul(counters, BITS(0x9E3779B1))  # This is about 2^32 over the golden ratio.
    # These are the constants of MurmurHash3's last step.
    bits = _scramble(builder, spread, [(16, 0x85EBCA6B), (13, 0xC2B2AE35)])
    return builder.fmul(builder.sitofp(builder.lshr(bits, BITS(8)), VECTOR), VECTOR(2.0**-24))


@implements(language.hash_integers)
def _hash_integers(builder: IRBuilder, first: Value, second: Value) -> Value:
    state = builder.add(first, builder.mul(builder.add(second, LONG(1)), LONG(0x9E3779B97F4A7C15)))
    # These are the constants of SplitMix64.
    bits = _scramble(builder, state, [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)])
    return builder.lshr(builder.xor(bits, builder.lshr(bits, LONG(31))), LONG(1))


@implements(language.list_nonzeros)
def _list_nonzeros(builder: IRBuilder, values: Value, first: Value, positions: Value) -> Value:
    eight = load(builder, advance(builder, values, first), 8)
    compare = builder.icmp_unsigned if eight.type.element == BYTE else builder.fcmp_unordered
    mask = builder.zext(builder.bitcast(compare("!=", eight, eight.type(None)), BYTE), LONG)
    # This table lists the positions of the set bits in each possible byte.
    set_bits = b"".join(
        bytes(bit for bit in range(8) if pattern >> bit & 1).ljust(8, b"\0")
        for pattern in range(256)
    )
    name = builder.module.get_unique_name("set_bits")
    table = cgutils.global_constant(builder.module, name, cgutils.make_bytearray(set_bits))
    offsets = load(builder, builder.gep(table, [LONG(0), builder.mul(mask, LONG(8))]), 8)
    base = splat(builder, builder.trunc(first, INT), 8)
    store(builder, positions, builder.add(builder.zext(offsets, base.type), base))
    return builder.ctpop(mask)


@implements(language.nonzero_bits)
def _nonzero_bits(builder: IRBuilder, value: Value) -> Value:
    lanes = builder.fcmp_unordered("!=", value, VECTOR(0.0))
    return builder.zext(builder.bitcast(lanes, ir.IntType(LANES)), LONG)


@implements(language.rescale)
def _rescale(builder: IRBuilder, *pointers: Value) -> Value:
    operands = [load(builder, pointer) for pointer in pointers]
    is_double = any(each.type.element == ir.DoubleType() for each in operands)
    kind = ir.VectorType(ir.DoubleType(), LANES) if is_double else VECTOR
    values, shifts, scales = (
        (builder.uitofp if each.type.element == BYTE else builder.fpext)(each, kind)
        for each in operands
    )
    return builder.fptrunc(builder.fmul(builder.fsub(values, shifts), scales), VECTOR)


def prefetch(to_write: int, builder: IRBuilder, pointer: Value) -> None:
    into_second_level, data_cache = INT(2), INT(1)
    address = builder.bitcast(pointer, BYTE.as_pointer())
    hints = (INT(to_write), into_second_level, data_cache)
    call_symbol(builder, "llvm.prefetch.p0", ir.VoidType(), address, *hints)


implements(language.prefetch)(partial(prefetch, 0))
implements(language.prefetch_to_write)(partial(prefetch, 1))


@implements(language.publish)
def _publish(builder: IRBuilder, pointer: Value, value: Value) -> None:
    builder.store_atomic(value, pointer, "release", 8)


@implements(language.observe)
def _observe(builder: IRBuilder, pointer: Value) -> Value:
    return builder.load_atomic(pointer, "acquire", 8)


@implements(language.pause)
def _pause(builder: IRBuilder) -> None:
    architecture = binding.get_process_triple()
    if architecture.startswith("x86_64"):
        call_symbol(builder, "llvm.x86.sse2.pause", ir.VoidType())
    elif architecture.startswith(("aarch64", "arm64")):
        # Arm's own `yield` instruction seldom waits at all.
        call_symbol(builder, "llvm.aarch64.isb", ir.VoidType(), INT(15))  # 15 is the option SY.


def call_kernel(builder: IRBuilder, callee: Value | str, *values: Value) -> None:
    """Call a kernel's body, by address or symbol. Its C wrapper would copy the arguments again."""
    # Numba passes pointers for a result and an exception, then the arguments with tuples flattened.
    flat = [cgutils.alloca_once(builder, LONG)] * 2
    for value in values:
        is_tuple = isinstance(value.type, ir.Aggregate)
        flat += cgutils.unpack_tuple(builder, value) if is_tuple else [value]
    if isinstance(callee, str):
        call_symbol(builder, callee, INT, *flat)
    else:
        kind = ir.FunctionType(INT, [value.type for value in flat])
        builder.call(builder.inttoptr(callee, kind.as_pointer()), flat)


implements(language.call)(call_kernel)


@implements(language.call_system)
def _call_system(builder: IRBuilder, address: Value, argument: Value) -> None:
    kind = ir.FunctionType(ir.VoidType(), [LONG])
    builder.call(builder.inttoptr(address, kind.as_pointer()), [argument])
