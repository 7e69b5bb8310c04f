"""The operand for a `listed` X under a *lazy* optimiser, one that ignores gradients of 0.

A step visits only the weights of the columns that the block *touches*, those in which it has a
non-zero. `definition` says what an operand is.
"""

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Matrix, at, call, prefetch
from fastnet.kernels.machine import LINE_BYTES
from fastnet.kernels.operands.definition import Fields, Sizes
from fastnet.kernels.operands.listed import LISTED, allocate_ints, sort_entries
from fastnet.kernels.plan import PREDICT, Layer, Slice, Worker
from fastnet.kernels.products import gather
from fastnet.kernels.sinks import PIECE_FLOATS

TOUCHED_AHEAD = 16  # how many rows of weights ahead to prefetch


@kernel
def sort_touched(worker: Worker, x_slice: Slice) -> None:
    """Do `listed.sort_by_column` on only the touched columns, numbered as they are met."""
    if worker.plan.job.kind == PREDICT:
        return
    block, rows = worker.block, worker.rows
    count = 0
    starts, entries = block.row_starts, block.row_entries
    touched, slots = block.touched, block.slots
    for index in range(starts[rows]):
        column = entries[2 * index]
        is_new = slots[column] == 0
        touched[count] = column
        count += is_new
        slots[column] += count * is_new
        block.numbers[index] = slots[column] - 1
    for index in range(count):
        slots[touched[index]] = 0
    block.touched_count = count
    sort_entries(worker, block.numbers, 1, count)  # These numbers are adjacent: a spacing of 1.


@kernel
def gradient_touched(worker: Worker, layer: Layer, x_slice: Slice) -> None:
    """Compute and apply the gradient of the touched columns' weights. The sink must be STEP."""
    plan, block, touched = worker.plan, worker.block, worker.block.touched
    for index in range(layer.own.panel_count):
        panel = layer.own.panels[index]
        deltas, width = at(layer.own.scaled_deltas, 0, panel.column), panel.width
        piece = Matrix(worker.scratch, width)
        height = PIECE_FLOATS // width
        for top in range(0, block.touched_count, height):
            count = min(height, block.touched_count - top)
            starts = block.column_starts + top
            gather(piece, Matrix(plan.zeros, 0), starts, block.column_entries, deltas, count, width)
            for row in range(count):
                later = touched[top + row + TOUCHED_AHEAD]
                coming = at(plan.arena, 0, panel.offset + later * width)
                for moment in range(1 + plan.moments):
                    for unit in range(0, width, LINE_BYTES // 4):
                        prefetch(at(coming, moment, unit).data)
                offset, gradient = panel.offset + touched[top + row] * width, at(piece, row, 0).data
                call(plan.schedule.update, worker, layer.weights, offset, gradient, width)


def _block_buffers(sizes: Sizes) -> Fields:
    touched = sizes.entries + TOUCHED_AHEAD + 1
    lists = allocate_ints(touched=touched, slots=sizes.columns, numbers=sizes.entries)
    return LISTED.block_buffers(sizes) | lists


TOUCHED = LISTED._replace(
    prepare=sort_touched,
    gradient=gradient_touched,
    block_buffers=_block_buffers,
    sweeps_weights=False,
)
