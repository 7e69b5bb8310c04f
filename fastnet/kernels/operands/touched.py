"""A listed X under a lazy optimiser. A step visits only the weights of the block's own columns."""

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Matrix, at, call, prefetch
from fastnet.kernels.machine import LINE_BYTES
from fastnet.kernels.operands.listed import LISTED, sort_entries
from fastnet.kernels.plan import PREDICT, Layer, Slice, Worker
from fastnet.kernels.products import gather
from fastnet.kernels.sinks import PIECE_FLOATS

TOUCHED_AHEAD = 16  # rows of weights that are fetched while one is stepped


@kernel
def sort_touched(worker: Worker, source: Slice) -> None:
    """As `listed.sort_by_column`, with the columns numbered in the order that they are met."""
    if worker.plan.job.kind == PREDICT:
        return
    block, rows, count = worker.block, worker.rows, 0
    starts, entries, touched, slots = (
        block.row_starts,
        block.row_entries,
        block.touched,
        block.slots,
    )
    for index in range(starts[rows]):
        column = entries[2 * index]
        is_new, touched[count] = slots[column] == 0, column
        count += is_new
        slots[column] += count * is_new
        block.numbers[index] = slots[column] - 1
    for index in range(count):
        slots[touched[index]] = 0
    block.touched_count = count
    sort_entries(worker, block.numbers, 1, count)


@kernel
def gradient_touched(worker: Worker, layer: Layer, source: Slice) -> None:
    """The sink must be STEP."""
    plan, block, touched = worker.plan, worker.block, worker.block.touched
    for index in range(layer.own.panel_count):
        panel = layer.own.panels[index]
        steps, width = at(layer.own.steps, 0, panel.column), panel.width
        piece, height = Matrix(worker.scratch, width), PIECE_FLOATS // width
        for top in range(0, block.touched_count, height):
            count, starts = min(height, block.touched_count - top), block.column_starts + top
            gather(piece, Matrix(plan.zeros, 0), starts, block.column_entries, steps, count, width)
            for row in range(count):
                coming = at(
                    plan.arena, 0, panel.offset + touched[top + row + TOUCHED_AHEAD] * width
                )
                for moment in range(1 + plan.moments):
                    for unit in range(0, width, LINE_BYTES // 4):
                        prefetch(at(coming, moment, unit).data)
                offset, gradient = panel.offset + touched[top + row] * width, at(piece, row, 0).data
                call(plan.schedule.update, worker, layer.weights, offset, gradient, width)


TOUCHED = LISTED._replace(prepare=sort_touched, gradient=gradient_touched)
