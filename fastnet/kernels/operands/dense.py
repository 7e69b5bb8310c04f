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
from fastnet.kernels.marks import even_strip, mark_row, marks_from, skips
from fastnet.kernels.operands.backward import send_back_dense
from fastnet.kernels.operands.definition import Fields, Operand, Sizes, prepare_nothing
from fastnet.kernels.plan import Layer, Panel, Slice, Source, Worker, weights_of
from fastnet.kernels.reading import SourcePointer, for_each_source, locate_compressed, rows_ahead

# The rows of deltas that stay in cache.
GRADIENT_DEPTH = 2 * L1_FLOATS // (3 * TILE_VECTORS * LANES)
STRIP_UNITS = 96  # the most inputs in a piece of gradient
PADDED_ROWS = 16  # With fewer rows, multiplying the padding costs less than a transposition.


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

    A row is read in whole vectors, on into the next row, and what lies past its end is zeroed.
    """

    def read_array(worker: Worker, source: Source, order: Longs, readable: int) -> None:
        staging, inputs = worker.plan.staging, worker.block.inputs
        values, width, shift, scale = inputs.values, inputs.units, staging.shift, staging.scale
        data = kind(source.data)
        ahead = rows_ahead(source)
        last = inputs.width - LANES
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
    worker: Worker, layer: Layer, source: Slice, panel: Panel, out: Matrix, start: Matrix
) -> None:
    weights = weights_of(worker.plan, panel, source.first)
    size = worker.rows, source.units, weights.stride
    products.multiply(out, start, products.as_is(source.values), weights, size)


@kernel
def dot_dense(worker: Worker, source: Slice, vector: Floats, out: Floats) -> None:
    for top in range(0, worker.rows, 4):
        products.store_four_dots(out + top, vector, at(source.values, top, 0), source.width)


@kernel
def multiply_by_dots(
    worker: Worker, layer: Layer, source: Slice, panel: Panel, out: Matrix, start: Matrix
) -> None:
    """Compute X W as dot products, for so few units that a tile would be mostly padding."""
    weights = weights_of(worker.plan, panel, source.first)
    column, totals = worker.scratch, worker.totals
    for unit in range(layer.own.units):
        for k in range(source.width):
            column[k] = at(weights, k, unit).data[0]
        dot_dense(worker, source, column, totals)
        for row in range(worker.rows):
            at(out, row, unit).data[0] = at(start, row, unit).data[0] + totals[row]


@inline
def _transposed_piece(
    worker: Worker, own: Slice, first: int, stop: int, inputs: Matrix, width: int
) -> None:
    """Compute D^T X for the units from `first` to `stop`."""
    out = Matrix(worker.transposed, width)
    zeros = Matrix(worker.plan.zeros, 0)
    rows = worker.rows
    steps, count = products.transposed(at(own.steps, 0, first)), stop - first
    if skips(own, width):
        marks = marks_from(own.unit_marks, first)
        products.multiply_skipping(out, zeros, steps, inputs, (count, rows, width), marks, 0)
    else:
        real = min(count, own.units - first)
        products.multiply(out, zeros, steps, inputs, (real, rows, width))
        products.multiply(at(out, real, 0), zeros, steps, zeros, (count - real, 0, width))


@kernel
def gradient_transposed(worker: Worker, layer: Layer, source: Slice) -> None:
    """Compute X^T D as (D^T X)^T, since only a product's left side can skip zeros or padding."""
    own = layer.own
    strip = even_strip(source.width)
    for top in range(0, source.units, strip):
        count, width = min(strip, source.units - top), min(strip, source.width - top)
        first = stop = 0  # the units that `worker.transposed` holds
        for index in range(own.panel_count):
            panel = own.panels[index]
            if panel.column + panel.width > stop:
                first = panel.column
                stop = min(first + max(sinks.TALL_PIECE, panel.width), own.width)
                _transposed_piece(worker, own, first, stop, at(source.values, 0, top), width)
            piece = at(Matrix(worker.transposed, width), panel.column - first, 0)
            out, _ = sinks.open_piece(worker, layer, panel, source.first + top, count)
            products.transpose(out, piece, panel.width, count)
            sinks.close_piece(worker, layer, panel, source.first + top, count)


@inline
def _transposing_pays(worker: Worker, own: Slice, source: Slice) -> bool:
    is_padding = 4 * own.units <= 3 * own.width and source.units >= 2 * LANES
    return skips(own, even_strip(source.width)) or (is_padding and worker.rows >= PADDED_ROWS)


def gradient_in_pieces(product: products.Product) -> Callable[..., None]:
    """Make a function that computes X^T D with this product, and gives it to the layer's sink."""

    @inline
    def pieces(
        worker: Worker, layer: Layer, source: Slice, x: Matrix, d: Matrix, rows: int
    ) -> None:
        """Take a strip of inputs at a time, so that it stays in cache across the panels."""
        own = layer.own
        height = min(sinks.PIECE_FLOATS // own.widest_panel, STRIP_UNITS)
        for top in range(0, source.units, height):
            count = min(height, source.units - top)
            for index in range(own.panel_count):
                panel = own.panels[index]
                out, start = sinks.open_piece(worker, layer, panel, source.first + top, count)
                coming = sinks.stepped_memory(worker, layer, panel, source.first + top, count)
                for row in range(0, rows, GRADIENT_DEPTH):
                    size = count, min(GRADIENT_DEPTH, rows - row), panel.width
                    left, right = products.transposed(at(x, row, top)), at(d, row, panel.column)
                    product(out, start, left, right, size, coming)
                    start = out
                sinks.close_piece(worker, layer, panel, source.first + top, count)

    return pieces


@inline
def _multiply_in_cache(
    out: Matrix, start: Matrix, left: Strided, right: Matrix, size: Size, _: Strided
) -> None:
    products.multiply(out, start, left, right, size)


_gradient_pieces = gradient_in_pieces(_multiply_in_cache)


@kernel
def gradient_dense(worker: Worker, layer: Layer, source: Slice) -> None:
    own = layer.own
    may_transpose = source.units > 0 and sinks.starts_from_zero(worker, layer)
    if may_transpose and _transposing_pays(worker, own, source):
        gradient_transposed(worker, layer, source)
    else:
        _gradient_pieces(worker, layer, source, source.values, own.steps, worker.rows)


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
