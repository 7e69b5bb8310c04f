"""LLVM IR for pairs of bfloat16. A pair is the upper halves of two float32 numbers, in one lane."""

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value

from fastnet.kernels import language
from fastnet.kernels.codegen.primitives import BITS, store, vector_intrinsic
from fastnet.kernels.codegen.typemap import VECTOR, call_symbol, implements
from fastnet.kernels.machine import HAS_BFLOAT16, LANES

HALF, UPPER = BITS(16), BITS(-(2**16))


class BFloatType(ir.Type):
    """LLVM's bfloat type, which llvmlite lacks."""

    def _to_string(self) -> str:
        return "bfloat"


PAIRS = ir.VectorType(BFloatType(), 2 * LANES)


def _rounded(builder: IRBuilder, value: Value) -> Value:
    """Return bits whose upper half is the nearest bfloat16. A tie goes to the even one."""
    bits = builder.bitcast(value, BITS)
    is_odd = builder.and_(builder.lshr(bits, HALF), BITS(1))
    return builder.add(builder.add(bits, BITS(2**15 - 1)), is_odd)


@implements(language.pair)
def _pair(builder: IRBuilder, first: Value, second: Value) -> Value:
    upper = builder.and_(_rounded(builder, second), UPPER)
    return builder.or_(builder.lshr(_rounded(builder, first), HALF), upper)


@implements(language.store_pairs)
def _store_pairs(builder: IRBuilder, pointer: Value, value: Value) -> None:
    halves = builder.lshr(_rounded(builder, value), HALF)
    store(builder, pointer, builder.trunc(halves, ir.VectorType(ir.IntType(16), LANES)))


def add_pair_products(builder: IRBuilder, left: Value, right: Value, total: Value) -> Value:
    """Multiply the pairs in each lane, and add both products to the float32 total."""
    if HAS_BFLOAT16:
        sides = (builder.bitcast(side, PAIRS) for side in (left, right))
        return call_symbol(builder, "llvm.x86.avx512bf16.dpbf16ps.512", VECTOR, total, *sides)
    for widen, by in ((builder.and_, UPPER), (builder.shl, HALF)):
        halves = (widen(builder.bitcast(side, BITS), by) for side in (left, right))
        sides = (builder.bitcast(half, VECTOR) for half in halves)
        total = vector_intrinsic(builder, "fmuladd", *sides, total)
    return total
