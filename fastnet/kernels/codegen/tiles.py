"""LLVM IR for the tiles, which are the innermost loops of the matrix products.

A *tile* is a patch of a product's result that is summed in registers. Its width is counted in
vectors. Python loops here unroll into straight code, and `_loop` emits a loop that runs in the
kernel. `kernels.language` declares each primitive, and says what it computes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba.core import cgutils

from fastnet.kernels import language
from fastnet.kernels.codegen import primitives
from fastnet.kernels.codegen.bfloat16 import add_pair_products
from fastnet.kernels.codegen.primitives import advance, load, row_pointer, shuffle, store
from fastnet.kernels.codegen.typemap import FLOAT, LONG, VECTOR, Emitter, implements, splat
from fastnet.kernels.machine import LANES, ROW_VECTORS, TILE_SUMS, TILE_VECTORS

TALLEST_TILE = 8  # Each row's address takes a general register.


def _each_width(builder: IRBuilder, vectors: Value, widest: int = ROW_VECTORS) -> Iterator[int]:
    """Emit the caller's loop body once for each width, behind a switch on `vectors`."""
    done = builder.append_basic_block("done")
    switch = builder.switch(vectors, done)
    for width in range(1, widest + 1):
        case = builder.append_basic_block(f"width{width}")
        switch.add_case(LONG(width), case)
        builder.position_at_end(case)
        yield width
        builder.branch(done)
    builder.position_at_end(done)


def _keep_rolled(builder: IRBuilder, back_edge: ir.Instruction) -> None:
    """Stop LLVM from unrolling a loop, which the tile has unrolled enough."""
    module = builder.module
    rolled = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    identity = module.add_metadata([rolled, LONG(len(module.metadata))])
    identity.operands = (identity, rolled)
    back_edge.set_metadata("llvm.loop", identity)


@contextmanager
def _loop(builder: IRBuilder, first: Value, stop: Value, step: int = 1) -> Iterator[Value]:
    with cgutils.for_range_slice(builder, first, stop, LONG(step)) as (index, _):
        yield index
        latch = builder.block
    _keep_rolled(builder, latch.terminator)


def _vector_pointers(builder: IRBuilder, row: Value, width: int) -> list[Value]:
    return [advance(builder, row, vector * LANES) for vector in range(width)]


def _load_row(builder: IRBuilder, row: Value, width: int) -> list[Value]:
    return [load(builder, pointer) for pointer in _vector_pointers(builder, row, width)]


def _add_products(builder: IRBuilder, left: Value, right: Value, total: Value) -> Value:
    return primitives.vector_intrinsic(builder, "fmuladd", left, right, total)


class _Sums:
    """One row of a tile, held in registers."""

    def __init__(self, builder: IRBuilder, first: list[Value]) -> None:
        self.builder = builder
        self.slots = [cgutils.alloca_once_value(builder, vector) for vector in first]

    def set(self, vectors: list[Value]) -> None:
        for slot, vector in zip(self.slots, vectors, strict=True):
            self.builder.store(vector, slot)

    def add(self, factor: Value, vectors: list[Value], accumulate: Emitter = _add_products) -> None:
        builder = self.builder
        spread = splat(builder, factor)
        for slot, vector in zip(self.slots, vectors, strict=True):
            builder.store(accumulate(builder, spread, vector, builder.load(slot)), slot)

    def save(self, row: Value) -> None:
        pointers = _vector_pointers(self.builder, row, len(self.slots))
        for pointer, slot in zip(pointers, self.slots, strict=True):
            store(self.builder, pointer, self.builder.load(slot))


def _each_height(
    builder: IRBuilder, rows: Value, tallest: int
) -> Iterator[tuple[int, Value, Value]]:
    """Yield each height of tile, with the first row and the end of the rows that it covers.

    The heights are nearly equal, because a short tile cannot fill the processor's pipeline.
    """
    if tallest == 1:
        yield 1, LONG(0), rows
        return
    tiles = builder.udiv(builder.add(rows, LONG(tallest - 1)), LONG(tallest))
    done = LONG(0)
    for height in range(tallest, 0, -1):
        # Take as many of this height as leave height - 1 rows for each of the other tiles.
        count = builder.sub(builder.sub(rows, done), builder.mul(tiles, LONG(height - 1)))
        count = builder.select(builder.icmp_signed(">", count, LONG(0)), count, LONG(0))
        stop = builder.add(done, builder.mul(count, LONG(height)))
        yield height, done, stop
        done, tiles = stop, builder.sub(tiles, count)


def _opaque(builder: IRBuilder, value: Value) -> Value:
    """Return the value unchanged, but hide from LLVM how it was computed.

    Otherwise LLVM would keep a separate loop counter for each address in a tile.
    """
    return builder.asm(ir.FunctionType(value.type, [value.type]), "", "=r,0", [value], False)


def _opaque_matrix(builder: IRBuilder, matrix: Value) -> Value:
    return builder.insert_value(matrix, _opaque(builder, builder.extract_value(matrix, 0)), 0)


def _rows_from(builder: IRBuilder, matrix: Value, top: Value, count: int) -> list[Value]:
    """Return pointers to `count` rows of the matrix, from `top` on."""
    pointers = [row_pointer(builder, matrix, top)]
    stride = builder.extract_value(matrix, 1)
    while len(pointers) < count:
        pointers.append(_opaque(builder, advance(builder, pointers[-1], stride)))
    return pointers


def _run_to_fetch(
    builder: IRBuilder, coming: Value, top: Value, height: int, depth: Value
) -> tuple[Value, Value]:
    """Return the address at which the tile at row `top` starts to prefetch, and its step."""
    tile = builder.udiv(top, LONG(height))
    runs, step = LONG(language.FETCHED_RUNS), builder.extract_value(coming, 2)
    done = builder.mul(builder.mul(builder.udiv(tile, runs), depth), step)
    run = row_pointer(builder, coming, builder.urem(tile, runs))
    return _opaque(builder, advance(builder, run, done)), step


def _multiply(widest: int, tallest: int, add: Emitter, builder: IRBuilder, *values: Value) -> None:
    """Emit a product whose tiles have at most this shape. `add` is its multiply-add."""
    out, addend, left, right, size, *coming = values
    rows, depth, vectors = cgutils.unpack_tuple(builder, size)
    step = builder.extract_value(left, 2)
    for width in _each_width(builder, vectors, widest):
        terms = _opaque_matrix(builder, right)
        highest = max(min(TILE_SUMS // width, tallest), 1)
        for height, first, stop in _each_height(builder, rows, highest):
            with _loop(builder, first, stop, height) as counter:
                top = _opaque(builder, counter)
                tile = [
                    _Sums(builder, _load_row(builder, row, width))
                    for row in _rows_from(builder, addend, top, height)
                ]
                left_rows = _rows_from(builder, left, top, height)
                if coming:
                    run, pace = _run_to_fetch(builder, coming[0], top, height, depth)
                with _loop(builder, LONG(0), depth) as k:
                    if coming:
                        primitives.prefetch(0, builder, advance(builder, run, builder.mul(k, pace)))
                    right_row = _load_row(builder, row_pointer(builder, terms, k), width)
                    column = builder.mul(k, step)
                    for sums, row in zip(tile, left_rows, strict=True):
                        sums.add(builder.load(advance(builder, row, column)), right_row, add)
                for sums, row in zip(tile, _rows_from(builder, out, top, height), strict=True):
                    sums.save(row)


TILE = TILE_VECTORS, TALLEST_TILE
implements(language.multiply_tiles)(partial(_multiply, *TILE, _add_products))
implements(language.fetching_tiles)(partial(_multiply, *TILE, _add_products))
implements(language.pair_tiles)(partial(_multiply, *TILE, add_pair_products))
implements(language.multiply_row)(partial(_multiply, ROW_VECTORS, 1, _add_products))


def _add_multiple(
    builder: IRBuilder, out: Value, addend: Value, factor: Value, vectors: list[Value]
) -> None:
    """Emit `out = addend + factor * vectors` for one row."""
    spread = splat(builder, factor)
    targets, sources = (_vector_pointers(builder, row, len(vectors)) for row in (out, addend))
    for target, source, vector in zip(targets, sources, vectors, strict=True):
        store(builder, target, _add_products(builder, spread, vector, load(builder, source)))


@implements(language.outer_tiles)
def _outer_tiles(builder: IRBuilder, *values: Value) -> None:
    out, addend, left, right, size = values
    rows, _, vectors = cgutils.unpack_tuple(builder, size)
    for width in _each_width(builder, vectors):
        right_row = _load_row(builder, builder.extract_value(right, 0), width)
        matrices = [_opaque_matrix(builder, each) for each in (out, addend, left)]
        with _loop(builder, LONG(0), rows) as row:
            out_row, addend_row, factor = (row_pointer(builder, each, row) for each in matrices)
            _add_multiple(builder, out_row, addend_row, builder.load(factor), right_row)


@contextmanager
def _each_bit(builder: IRBuilder, word: Value) -> Iterator[Value]:
    """Emit a loop over the positions of the bits that are set in `word`."""
    before = builder.block
    body, done = builder.append_basic_block("bit"), builder.append_basic_block("no_bits")
    builder.cbranch(builder.icmp_unsigned("!=", word, LONG(0)), body, done)
    builder.position_at_end(body)
    bits = builder.phi(LONG)
    bits.add_incoming(word, before)
    yield builder.cttz(bits, cgutils.true_bit)
    rest = builder.and_(bits, builder.sub(bits, LONG(1)))
    bits.add_incoming(rest, builder.block)
    _keep_rolled(builder, builder.cbranch(builder.icmp_unsigned("!=", rest, LONG(0)), body, done))
    builder.position_at_end(done)


@implements(language.skip_tiles)
def _skip_tiles(builder: IRBuilder, *values: Value) -> None:
    out, addend, left, right, size, marks, flag = values
    rows, _, vectors = cgutils.unpack_tuple(builder, size)
    step = builder.extract_value(left, 2)
    adds = builder.icmp_signed("!=", flag, LONG(0))
    for width in _each_width(builder, vectors):
        with _loop(builder, LONG(0), rows) as row:
            mark = builder.load(advance(builder, marks, row))
            untouched = builder.and_(adds, builder.icmp_signed("==", mark, LONG(0)))
            with builder.if_then(builder.not_(untouched)):
                addend_row, left_row = (row_pointer(builder, each, row) for each in (addend, left))
                sums = _Sums(builder, [VECTOR(0.0)] * width)
                with builder.if_then(builder.not_(adds)):
                    sums.set(_load_row(builder, addend_row, width))
                with _each_bit(builder, mark) as k:
                    factor = builder.load(advance(builder, left_row, builder.mul(k, step)))
                    right_row = _opaque(builder, row_pointer(builder, right, k))
                    sums.add(factor, _load_row(builder, right_row, width))
                with builder.if_then(adds):
                    sums.add(FLOAT(1.0), _load_row(builder, addend_row, width))
                sums.save(row_pointer(builder, out, row))


@contextmanager
def _each_entry(
    builder: IRBuilder, starts: Value, entries: Value, row: Value
) -> Iterator[tuple[Value, Value]]:
    """Emit a loop over the (index, value) pairs of one sparse row."""
    bounds = advance(builder, starts, row)
    first, stop = (builder.zext(builder.load(advance(builder, bounds, i)), LONG) for i in (0, 1))
    with _loop(builder, first, stop) as position:
        entry = advance(builder, entries, builder.mul(position, LONG(2)))
        value = builder.load(builder.bitcast(advance(builder, entry, 1), FLOAT.as_pointer()))
        yield builder.zext(builder.load(entry), LONG), value


@implements(language.gather_tiles)
def _gather_tiles(builder: IRBuilder, *values: Value) -> None:
    out, addend, starts, entries, right, rows, vectors = values
    for width in _each_width(builder, vectors):
        with _loop(builder, LONG(0), rows) as row:
            sums = _Sums(builder, [VECTOR(0.0)] * width)
            with _each_entry(builder, starts, entries, row) as (index, value):
                sums.add(value, _load_row(builder, row_pointer(builder, right, index), width))
            # `addend` comes last, so that small steps add up before a large weight rounds them.
            sums.add(FLOAT(1.0), _load_row(builder, row_pointer(builder, addend, row), width))
            sums.save(row_pointer(builder, out, row))


@implements(language.scatter_tiles)
def _scatter_tiles(builder: IRBuilder, *values: Value) -> None:
    out, starts, entries, right, rows, vectors = values
    for width in _each_width(builder, vectors):
        with _loop(builder, LONG(0), rows) as row:
            right_row = _load_row(builder, row_pointer(builder, right, row), width)
            with _each_entry(builder, starts, entries, row) as (index, value):
                target = row_pointer(builder, out, index)
                _add_multiple(builder, target, target, value, right_row)


def _transpose_halves(builder: IRBuilder, rows: list[Value]) -> list[Value]:
    """Transpose the two 4 x 4 squares that four vectors hold. No shuffle crosses 128 bits."""
    for _ in range(2):
        rows = [
            shuffle(builder, rows[r], rows[r + 2], [i + side for i in (0, 8, 1, 9, 4, 12, 5, 13)])
            for r in (0, 1)
            for side in (0, 2)
        ]
    return rows


def _corner_rows(builder: IRBuilder, matrix: Value, count: int) -> list[Value]:
    return _rows_from(builder, _opaque_matrix(builder, matrix), LONG(0), count)


def _store_rows(builder: IRBuilder, matrix: Value, rows: list[Value]) -> None:
    for pointer, row in zip(_corner_rows(builder, matrix, len(rows)), rows, strict=True):
        store(builder, pointer, row)


@implements(language.transpose_square)
def _transpose_square(builder: IRBuilder, out: Value, source: Value) -> None:
    """Transpose in rounds. Each swaps the off-diagonal quarters of squares of twice `size`."""
    rows = [load(builder, row) for row in _corner_rows(builder, source, LANES)]
    for size in (1 << bit for bit in range(LANES.bit_length() - 1)):
        upper = [lane + (LANES - size) * bool(lane & size) for lane in range(LANES)]
        orders = upper, [lane + size for lane in upper]
        rows = [
            shuffle(builder, rows[row & ~size], rows[row | size], orders[bool(row & size)])
            for row in range(LANES)
        ]
    _store_rows(builder, out, rows)


@implements(language.transpose_tall)
def _transpose_tall(builder: IRBuilder, out: Value, source: Value) -> None:
    halves = [load(builder, row, 4) for row in _corner_rows(builder, source, 8)]
    rows = [shuffle(builder, halves[r], halves[r + 4], range(8)) for r in range(4)]
    _store_rows(builder, out, _transpose_halves(builder, rows))


@implements(language.transpose_flat)
def _transpose_flat(builder: IRBuilder, out: Value, source: Value) -> None:
    rows = [load(builder, row, 8) for row in _corner_rows(builder, source, 4)]
    rows = _transpose_halves(builder, rows)
    halves = [shuffle(builder, row, row, range(at, at + 4)) for at in (0, 4) for row in rows]
    _store_rows(builder, out, halves)
