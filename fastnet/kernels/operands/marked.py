"""X as a matrix with a bit for each non-zero. A product too narrow to gain from them is dense."""

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Matrix, at
from fastnet.kernels.marks import mark_row, mark_units, marks_from, multiply_slice, skips
from fastnet.kernels.operands.dense import DENSE, gradient_dense
from fastnet.kernels.plan import ADD, PREDICT, Layer, Panel, Slice, Worker, weights_of
from fastnet.kernels.products import multiply_skipping, transposed
from fastnet.kernels.sinks import close_piece, open_piece

MARKED_UNITS = 128  # skipping zeros uses each row of deltas less often, so its pieces are taller


@kernel
def prepare_marked_inputs(worker: Worker, source: Slice) -> None:
    """The reader has marked the rows. Only gradients read the units' marks."""
    if worker.plan.job.kind != PREDICT and source.skip_width:
        mark_units(source, worker.rows)


@kernel
def prepare_marked(worker: Worker, source: Slice) -> None:
    for row in range(worker.rows if source.skip_width else 0):
        mark_row(source, row)
    prepare_marked_inputs(worker, source)


@kernel
def multiply_marked(
    worker: Worker, layer: Layer, source: Slice, panel: Panel, out: Matrix, start: Matrix
) -> None:
    weights = weights_of(worker.plan, panel, source.first)
    multiply_slice(out, start, source.values, source, weights, worker.rows)


@kernel
def gradient_marked(worker: Worker, layer: Layer, source: Slice) -> None:
    own, in_place = layer.own, layer.sink == ADD
    if not skips(source, own.widest_panel):
        gradient_dense(worker, layer, source)
        return
    for top in range(0, source.units, MARKED_UNITS):
        count = min(MARKED_UNITS, source.units - top)
        inputs, marks = transposed(at(source.values, 0, top)), marks_from(source.unit_marks, top)
        for index in range(own.panel_count):
            panel = own.panels[index]
            steps, size = at(own.steps, 0, panel.column), (count, worker.rows, panel.width)
            out, start = open_piece(worker, layer, panel, source.first + top, count)
            multiply_skipping(out, start, inputs, steps, size, marks, in_place)
            close_piece(worker, layer, panel, source.first + top, count)


MARKED = DENSE._replace(prepare=prepare_marked, multiply=multiply_marked, gradient=gradient_marked)
MARKED_INPUTS = MARKED._replace(prepare=prepare_marked_inputs)
