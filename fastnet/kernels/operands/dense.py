"""The operand for X as a plain matrix. Most of the others are variations on it.

`definition` says what an operand is, and `kernels.sinks` what a piece is.
"""

from collections.abc import Callable

from fastnet.kernels import memory, products, sinks
from fastnet.kernels.compiled import Kernel, kernel
from fastnet.kernels.language import (
    Doubles,
    Floats,
    Longs,
    Matrix,
    Size,
    Strided,
    at,
    inline,
    load,
    prefetch,
    rescale,
    store,
    where,
)
from fastnet.kernels.machine import L1_FLOATS, LANES, TILE_VECTORS
from fastnet.kernels.marks import even_band, mark_row, marks_from, skips
from fastnet.kernels.operands.backward import send_back_dense
from fastnet.kernels.operands.definition import Fields, Operand, Sizes, prepare_nothing
from fastnet.kernels.plan import Layer, Panel, Slice, Source, Worker, weights_of
from fastnet.kernels.reading import SourcePointer, for_each_source, locate_compressed, rows_ahead

# The gradient sums over this many rows at a time. One tile's width of their deltas then fills two
# thirds of the first-level cache.
GRADIENT_DEPTH = 2 * L1_FLOATS // (3 * TILE_VECTORS * LANES)
MOST_PIECE_ROWS = 96  # A piece of gradient has a row for each of at most this many inputs.
# In a block of fewer rows, multiplying the padding units costs less than a transposition.
PADDED_ROWS = 16


@inline
def _scale_row(
    out: Floats,
    values: SourcePointer,
    coming: SourcePointer,
    shift: Floats | Doubles,
    scale: Floats | Doubles,
    width: int,
) -> None:
    for first in range(0, width, LANES):
        prefetch(coming + first)
        store(out + first, rescale(values + first, shift + first, scale + first))


def _array_reader(kind: type[SourcePointer]) -> Kernel:
    """Make the reader for an array. It scales in float64, so the rows' type changes no result.

    A row is read in whole vectors. The last may run on into the next row, and those lanes are
    zeroed. Where that would run past the end of the array, it is read one number at a time.
    """

    def read_array(worker: Worker, source: Source, order: Longs, readable: int) -> None:
        staging, inputs = worker.plan.staging, worker.block.inputs
        values, width, shift, scale = inputs.values, inputs.units, staging.shift, staging.scale
        data = kind(source.data)
        ahead = rows_ahead(source)
        last = inputs.width - LANES
        # the lanes that are not padding
        is_real = load(worker.plan.ones + (inputs.width - width)) > 0.0
        safe_rows = source.rows - (inputs.width - 1) // width
        for row in range(worker.rows):
            here, out = data + order[row] * width, at(values, row, 0).data
            coming = data + order[min(row + ahead, readable - 1)] * width
            if inputs.skip_width:  # The shift is all zeros, so float32 gives the same bits.
                _scale_row(out, here, coming, Floats(shift), staging.single_scale, last)
            else:
                _scale_row(out, here, coming, shift, scale, last)
            prefetch(coming + last)
            prefetch(coming + (width - 1))
            if order[row] < safe_rows:
                end = rescale(here + last, shift + last, scale + last)
                store(out + last, where(is_real, end, 0.0))
            else:
                for column in range(last, width):
                    out[column] = (here[column] - shift[column]) * scale[column]
            if inputs.skip_width:  # Mark the row while it is in cache.
                mark_row(inputs, row)
        worker.block.staged_words = worker.rows * values.stride

    return kernel(read_array, kind.dtype)


def _compressed_reader(kind: type[SourcePointer]) -> Kernel:
    def read_compressed(worker: Worker, source: Source, order: Longs, readable: int) -> None:
        staging, inputs = worker.plan.staging, worker.block.inputs
        data = kind(source.data)
        columns = source.indices
        shift, scale = staging.shift, staging.scale
        for row in range(worker.rows):
            first, stop = locate_compressed(source, data, order, row, readable)
            out = at(inputs.values, row, 0).data
            if inputs.skip_width:
                for column in range(source.width):
                    out[column] = 0.0
            else:
                for column in range(source.width):
                    out[column] = (0.0 - shift[column]) * scale[column]
            for index in range(first, stop):
                column = columns[index]
                out[column] = (data[index] - shift[column]) * scale[column]
            if inputs.skip_width:
                mark_row(inputs, row)
        worker.block.staged_words = worker.rows * inputs.values.stride

    return kernel(read_compressed, kind.dtype)


@kernel
def multiply_dense(
    worker: Worker, layer: Layer, x_slice: Slice, panel: Panel, out: Matrix, addend: Matrix
) -> None:
    weights = weights_of(worker.plan, panel, x_slice.first)
    size = worker.rows, x_slice.units, weights.stride
    products.multiply(out, addend, products.as_is(x_slice.values), weights, size)


@kernel
def dot_dense(worker: Worker, x_slice: Slice, vector: Floats, out: Floats) -> None:
    for top in range(0, worker.rows, 4):
        products.store_four_dots(out + top, vector, at(x_slice.values, top, 0), x_slice.width)


@kernel
def multiply_by_dots(
    worker: Worker, layer: Layer, x_slice: Slice, panel: Panel, out: Matrix, addend: Matrix
) -> None:
    """Compute X W as dot products, for so few units that a tile would be mostly padding."""
    weights = weights_of(worker.plan, panel, x_slice.first)
    column, totals = worker.scratch, worker.totals
    for unit in range(layer.own.units):
        for k in range(x_slice.width):
            column[k] = at(weights, k, unit).data[0]
        dot_dense(worker, x_slice, column, totals)
        for row in range(worker.rows):
            at(out, row, unit).data[0] = at(addend, row, unit).data[0] + totals[row]


@inline
def _transposed_piece(
    worker: Worker, own: Slice, first: int, stop: int, inputs: Matrix, width: int
) -> None:
    """Compute D^T X for the units from `first` to `stop`."""
    out = Matrix(worker.transposed, width)
    zeros = Matrix(worker.plan.zeros, 0)
    rows = worker.rows
    deltas, count = products.transposed(at(own.scaled_deltas, 0, first)), stop - first
    if skips(own, width):
        marks = marks_from(own.unit_marks, first)
        products.multiply_skipping(out, zeros, deltas, inputs, (count, rows, width), marks, 0)
    else:
        real = min(count, own.units - first)
        products.multiply(out, zeros, deltas, inputs, (real, rows, width))
        products.multiply(at(out, real, 0), zeros, deltas, zeros, (count - real, 0, width))


@kernel
def gradient_transposed(worker: Worker, layer: Layer, x_slice: Slice) -> None:
    """Compute X^T D as (D^T X)^T, because only a product's left side can skip zeros or padding."""
    own = layer.own
    band = even_band(x_slice.width)
    for top in range(0, x_slice.units, band):
        count, width = min(band, x_slice.units - top), min(band, x_slice.width - top)
        first = stop = 0  # the units that `worker.transposed` holds
        for index in range(own.panel_count):
            panel = own.panels[index]
            if panel.column + panel.width > stop:
                first = panel.column
                stop = min(first + max(sinks.TALL_PIECE, panel.width), own.width)
                _transposed_piece(worker, own, first, stop, at(x_slice.values, 0, top), width)
            piece = at(Matrix(worker.transposed, width), panel.column - first, 0)
            out, _ = sinks.open_piece(worker, layer, panel, x_slice.first + top, count)
            products.transpose(out, piece, panel.width, count)
            sinks.close_piece(worker, layer, panel, x_slice.first + top, count)


@inline
def _transposing_pays(worker: Worker, own: Slice, x_slice: Slice) -> bool:
    """Return whether D has zeros to skip, or so much padding that skipping it saves time."""
    is_padding = 4 * own.units <= 3 * own.width and x_slice.units >= 2 * LANES  # at least a quarter
    return skips(own, even_band(x_slice.width)) or (is_padding and worker.rows >= PADDED_ROWS)


def gradient_in_pieces(product: products.Product) -> Callable[..., None]:
    """Make a function that computes X^T D with this product, and gives it to the layer's sink."""

    @inline
    def pieces(
        worker: Worker, layer: Layer, x_slice: Slice, x: Matrix, d: Matrix, rows: int
    ) -> None:
        """Take a band of inputs at a time, so that it stays in cache across the panels."""
        own = layer.own
        height = min(sinks.PIECE_FLOATS // own.widest_panel, MOST_PIECE_ROWS)
        for top in range(0, x_slice.units, height):
            count = min(height, x_slice.units - top)
            for index in range(own.panel_count):
                panel = own.panels[index]
                out, addend = sinks.open_piece(worker, layer, panel, x_slice.first + top, count)
                coming = sinks.memory_to_update(worker, layer, panel, x_slice.first + top, count)
                for row in range(0, rows, GRADIENT_DEPTH):
                    size = count, min(GRADIENT_DEPTH, rows - row), panel.width
                    left, right = products.transposed(at(x, row, top)), at(d, row, panel.column)
                    product(out, addend, left, right, size, coming)
                    addend = out
                sinks.close_piece(worker, layer, panel, x_slice.first + top, count)

    return pieces


@inline
def _multiply_in_cache(
    out: Matrix, addend: Matrix, left: Strided, right: Matrix, size: Size, _: Strided
) -> None:
    products.multiply(out, addend, left, right, size)


_gradient_pieces = gradient_in_pieces(_multiply_in_cache)


@kernel
def gradient_dense(worker: Worker, layer: Layer, x_slice: Slice) -> None:
    own = layer.own
    may_transpose = x_slice.units > 0 and sinks.starts_from_zero(worker, layer)
    if may_transpose and _transposing_pays(worker, own, x_slice):
        gradient_transposed(worker, layer, x_slice)
    else:
        _gradient_pieces(worker, layer, x_slice, x_slice.values, own.scaled_deltas, worker.rows)


def _block_buffers(sizes: Sizes) -> Fields:
    values = memory.allocate_matrix(sizes.rows + memory.EXTRA_ROWS, sizes.columns)
    return {"values": values, "staged": values.view("int32")}


def _worker_buffers(sizes: Sizes) -> Fields:
    return {"transposed": memory.allocate(sinks.LARGEST_PIECE)} if sizes.has_backward else {}


DENSE = Operand(
    prepare_nothing,
    multiply_dense,
    dot_dense,
    gradient_dense,
    send_back_dense,
    for_each_source(_array_reader, _compressed_reader),
    _block_buffers,
    _worker_buffers,
)
