"""The operand for a matrix X with *marks*, a bit for each non-zero, so that products skip zeros.

A product with too few columns to gain from the marks ignores them. `definition` says what an
operand is, and `kernels.sinks` what a piece is.
"""

from fastnet.kernels import memory
from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import WORD_BITS, Matrix, at
from fastnet.kernels.marks import mark_row, mark_units, marks_from, multiply_slice, skips
from fastnet.kernels.operands.definition import Fields
from fastnet.kernels.operands.dense import DENSE, gradient_dense
from fastnet.kernels.plan import ADD, PREDICT, Layer, Panel, Slice, Worker, weights_of
from fastnet.kernels.products import multiply_skipping, transposed
from fastnet.kernels.sinks import TALL_PIECE, close_piece, open_piece


@kernel
def prepare_marked_inputs(worker: Worker, x_slice: Slice) -> None:
    """Make the units' marks, which only gradients read. The rows must be marked already."""
    if worker.plan.job.kind != PREDICT and x_slice.skip_width:
        mark_units(x_slice, worker.rows)


@kernel
def prepare_marked(worker: Worker, x_slice: Slice) -> None:
    if x_slice.skip_width:
        for row in range(worker.rows):
            mark_row(x_slice, row)
    prepare_marked_inputs(worker, x_slice)


@kernel
def multiply_marked(
    worker: Worker, layer: Layer, x_slice: Slice, panel: Panel, out: Matrix, addend: Matrix
) -> None:
    weights = weights_of(worker.plan, panel, x_slice.first)
    multiply_slice(out, addend, x_slice.values, x_slice, weights, worker.rows)


@kernel
def gradient_marked(worker: Worker, layer: Layer, x_slice: Slice) -> None:
    own = layer.own
    adds = layer.sink == ADD
    if not skips(x_slice, own.widest_panel):
        gradient_dense(worker, layer, x_slice)
        return

    # Skipping zeros uses each row of deltas less often, so the pieces are taller than usual.
    for top in range(0, x_slice.units, TALL_PIECE):
        count = min(TALL_PIECE, x_slice.units - top)
        inputs, marks = transposed(at(x_slice.values, 0, top)), marks_from(x_slice.unit_marks, top)
        for index in range(own.panel_count):
            panel = own.panels[index]
            deltas = at(own.scaled_deltas, 0, panel.column)
            size = count, worker.rows, panel.width
            out, addend = open_piece(worker, layer, panel, x_slice.first + top, count)
            multiply_skipping(out, addend, inputs, deltas, size, marks, adds)
            close_piece(worker, layer, panel, x_slice.first + top, count)


def _allocate_marks(rows: int, columns: int) -> object:
    stride = memory.padded(rows, WORD_BITS)
    return memory.allocate(stride * -(-columns // WORD_BITS), "int64").reshape(-1, stride)


def _slice_buffers(rows: int, units: int, skip_width: int) -> Fields:
    if not (skip_width and units):
        return {}
    by_row, by_unit = _allocate_marks(rows, units), _allocate_marks(units, rows)
    return {"skip_width": skip_width, "row_marks": by_row, "unit_marks": by_unit}


MARKED = DENSE._replace(
    prepare=prepare_marked,
    multiply=multiply_marked,
    gradient=gradient_marked,
    slice_buffers=_slice_buffers,
)
# This variant is for the first layer, whose readers mark each row as they read it.
MARKED_INPUTS = MARKED._replace(prepare=prepare_marked_inputs)
