"""The operand for very sparse inputs of the first layer. It lists each row's non-zeros.

An *entry* is a (column, value) pair. `definition` says what an operand is.
"""

from fastnet.base.limits import check_limit
from fastnet.kernels import language, memory
from fastnet.kernels.compiled import Kernel, kernel
from fastnet.kernels.language import Floats, Ints, Longs, Matrix, at, inline
from fastnet.kernels.operands.backward import send_back_dense
from fastnet.kernels.operands.definition import Fields, Operand, Sizes, prepare_nothing
from fastnet.kernels.plan import PREDICT, Layer, Panel, Slice, Source, Worker, weights_of
from fastnet.kernels.products import gather, scatter
from fastnet.kernels.reading import SourcePointer, for_each_source, locate_compressed, rows_ahead
from fastnet.kernels.sinks import PIECE_FLOATS, close_piece, open_piece


def allocate_ints(**lengths: int) -> Fields:
    """Allocate an int32 array of the given length for each named field."""
    return {name: memory.allocate(length, "int32") for name, length in lengths.items()}


def _array_reader(kind: type[SourcePointer]) -> Kernel:
    def list_array(worker: Worker, source: Source, order: Longs, readable: int) -> None:
        starts = worker.block.row_starts
        positions = worker.positions
        data, width, scale = kind(source.data), source.width, worker.plan.staging.scale
        ahead = rows_ahead(source)
        for row in range(worker.rows):
            here = data + order[row] * width
            coming = data + order[min(row + ahead, readable - 1)] * width
            language.prefetch(coming + (width - 1))
            found = 0
            for first in range(0, width - 7, 8):
                language.prefetch(coming + first)
                found += language.list_nonzeros(here, first, positions + found)
            for column in range(width & -8, width):
                positions[found] = column
                found += here[column] != 0
            pairs = worker.block.row_entries + 2 * starts[row]
            starts[row + 1] = starts[row] + found
            for index in range(found):
                pairs[2 * index] = column = positions[index]
                Floats(pairs)[2 * index + 1] = here[column] * scale[column]
        worker.block.staged_words = 2 * starts[worker.rows]

    return kernel(list_array, kind.dtype)


def _compressed_reader(kind: type[SourcePointer]) -> Kernel:
    def list_compressed(worker: Worker, source: Source, order: Longs, readable: int) -> None:
        starts = worker.block.row_starts
        data, scale = kind(source.data), worker.plan.staging.scale
        for row in range(worker.rows):
            first, stop = locate_compressed(source, data, order, row, readable)
            values, columns = data + first, source.indices + first
            pairs = worker.block.row_entries + 2 * starts[row]
            starts[row + 1] = starts[row] + stop - first
            for index in range(stop - first):
                pairs[2 * index] = columns[index]
                Floats(pairs)[2 * index + 1] = values[index] * scale[columns[index]]
        worker.block.staged_words = 2 * starts[worker.rows]

    return kernel(list_compressed, kind.dtype)


@inline
def sort_entries(worker: Worker, columns: Ints, spacing: int, width: int) -> None:
    """Regroup the entries by column, as (row, value) pairs for the gradient, by a counting sort.

    Entry i is in column `columns[spacing * i]`, and there are `width` columns.
    """
    block, rows = worker.block, worker.rows
    starts, entries, out = block.row_starts, block.row_entries, block.column_entries
    cursors = block.column_starts + 1  # Filling a column moves its cursor to the next one's start.
    for column in range(width):
        cursors[column] = 0
    for index in range(starts[rows]):
        cursors[columns[spacing * index]] += 1
    total = 0
    for column in range(width):
        cursors[column], total = total, total + cursors[column]
    for row in range(rows):
        for index in range(starts[row], starts[row + 1]):
            column = columns[spacing * index]
            slot = cursors[column]
            cursors[column] = slot + 1
            out[2 * slot], out[2 * slot + 1] = row, entries[2 * index + 1]


@kernel
def sort_by_column(worker: Worker, x_slice: Slice) -> None:
    if worker.plan.job.kind != PREDICT:
        # The spacing is 2 because each entry's column is followed by its value.
        sort_entries(worker, worker.block.row_entries, 2, x_slice.units)


@inline
def multiply_pairs(worker: Worker, out: Matrix, addend: Matrix, w: Matrix, width: int) -> None:
    """Compute `out = addend + X @ w`, where X is the block's (index, value) pairs."""
    gather(out, addend, worker.block.row_starts, worker.block.row_entries, w, worker.rows, width)


@kernel
def multiply_listed(
    worker: Worker, layer: Layer, x_slice: Slice, panel: Panel, out: Matrix, addend: Matrix
) -> None:
    multiply_pairs(worker, out, addend, weights_of(worker.plan, panel, 0), panel.width)


@kernel
def dot_listed(worker: Worker, x_slice: Slice, vector: Floats, out: Floats) -> None:
    starts, entries = worker.block.row_starts, worker.block.row_entries
    values = Floats(entries) + 1
    for row in range(worker.rows):
        first, stop = 2 * starts[row], 2 * starts[row + 1]
        even = odd = 0.0  # Two chains of sums run twice as fast as one.
        for here in range(first, stop - 2, 4):
            even += values[here] * vector[entries[here]]
            odd += values[here + 2] * vector[entries[here + 2]]
        if (stop - first) & 2:
            even += values[stop - 2] * vector[entries[stop - 2]]
        out[row] = even + odd


@kernel
def gradient_listed(worker: Worker, layer: Layer, x_slice: Slice) -> None:
    """Compute X^T D a panel at a time, so that the deltas stay in cache."""
    starts, entries = worker.block.column_starts, worker.block.column_entries
    for index in range(layer.own.panel_count):
        panel = layer.own.panels[index]
        deltas = at(layer.own.scaled_deltas, 0, panel.column)
        height = PIECE_FLOATS // panel.width
        for top in range(0, x_slice.units, height):
            count = min(height, x_slice.units - top)
            out, addend = open_piece(worker, layer, panel, top, count)
            gather(out, addend, starts + top, entries, deltas, count, panel.width)
            close_piece(worker, layer, panel, top, count)


@kernel
def gradient_scattered(worker: Worker, layer: Layer, x_slice: Slice) -> None:
    """Add X^T D into the weights entry by entry, with no sort. The sink must be ADD."""
    starts, entries = worker.block.row_starts, worker.block.row_entries
    for index in range(layer.own.panel_count):
        panel = layer.own.panels[index]
        weights, d = weights_of(worker.plan, panel, 0), at(layer.own.scaled_deltas, 0, panel.column)
        scatter(weights, starts, entries, d, worker.rows, panel.width)


def _block_buffers(sizes: Sizes) -> Fields:
    check_limit("non-zeros in a block of rows", sizes.entries, 2**30)
    lengths = {"row_starts": sizes.rows + 1, "row_entries": 2 * sizes.entries}
    if sizes.has_backward:
        lengths |= {"column_starts": sizes.columns + 1, "column_entries": 2 * sizes.entries}
    lists = allocate_ints(**lengths)
    return lists | {"staged": lists["row_entries"]}


LISTED = Operand(
    sort_by_column,
    multiply_listed,
    dot_listed,
    gradient_listed,
    send_back_dense,
    for_each_source(_array_reader, _compressed_reader),
    _block_buffers,
    # `list_nonzeros` always writes eight positions, so there are eight to spare.
    worker_buffers=lambda sizes: allocate_ints(positions=sizes.columns + 8),
    is_listed=True,
)
# This variant skips the sort, and adds each entry's gradient straight into its row of weights.
SCATTERED = LISTED._replace(prepare=prepare_nothing, gradient=gradient_scattered)
