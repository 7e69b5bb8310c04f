"""Make a block ready: its rows in the form that the first layer reads, and their targets."""

from fastnet.kernels.centring import measure_overlaps
from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Ints, Longs, at, call, hash_integers, inline, load, store
from fastnet.kernels.machine import LANES
from fastnet.kernels.marks import mark_row, mark_units
from fastnet.kernels.plan import Block, Plan, Slice, Worker


@kernel
def index_columns(plan: Plan, block: Block, rows: int) -> None:
    """Sort the block's entries by column. Centring adds row `rows`: minus the centre."""
    width, centred = plan.job.source.width, 0 if plan.lazy else plan.centred_columns
    starts, entries = block.row_starts, block.row_entries
    out, centre = block.column_entries, Ints(plan.negative_centre)
    cursors = block.column_starts + 1  # filling a column moves its cursor to the next one's start
    for column in range(width):
        cursors[column] = column < centred
    for index in range(starts[rows]):
        cursors[entries[2 * index]] += 1
    total = 0
    for column in range(width):
        cursors[column], total = total, total + cursors[column]
    for row in range(rows):
        for index in range(starts[row], starts[row + 1]):
            column = entries[2 * index]
            slot = cursors[column]
            cursors[column] = slot + 1
            out[2 * slot], out[2 * slot + 1] = row, entries[2 * index + 1]
    for column in range(centred):
        slot = cursors[column]
        cursors[column] = slot + 1
        out[2 * slot], out[2 * slot + 1] = rows, centre[column]


@inline
def _mark_inputs(plan: Plan, inputs: Slice, rows: int) -> None:
    """Centring adds row `rows`, as in `index_columns`."""
    if plan.centred_columns and not plan.lazy:
        for column in range(0, inputs.width, LANES):
            store(at(inputs.values, rows, column).data, load(plan.negative_centre + column))
        mark_row(inputs, rows)
        rows += 1
    mark_units(inputs, rows)


@inline
def _track_peak(worker: Worker, block: Block, rows: int) -> None:
    """As integers, float32 sizes sort with infinity and NaN on top, and indices at the bottom."""
    if worker.layers.listed:
        bits, count = block.row_entries, 2 * block.row_starts[rows]
    else:
        bits, count = Ints(block.inputs.values.data), rows * block.inputs.values.stride
    peak = worker.peak_bits
    for index in range(count):
        peak = max(peak, bits[index] & 0x7FFFFFFF)
    worker.peak_bits = peak


@inline
def _stage_targets(plan: Plan, block: Block, position: int, rows: int) -> None:
    order, targets, out = plan.job.order + position, plan.targets, block.targets
    for column in range(plan.target_width):
        for row in range(rows):
            at(out, row, column).data[0] = at(targets, order[row], column).data[0]
    if plan.weighted:
        for row in range(rows):
            block.row_weights[row] = plan.row_weights[order[row]]


@kernel
def stage(worker: Worker) -> None:
    """Every thread of a crew stages the block for itself. Passing it between cores costs more."""
    plan, block, position = worker.plan, worker.block, worker.position
    job, rows = plan.job, worker.rows
    skipped = position - job.source_position
    call(job.source.reader, worker, job.source_order + skipped, job.source_count - skipped)
    if not plan.job.learning:
        _track_peak(worker, block, rows)
        return
    _stage_targets(plan, block, position, rows)
    if worker.layers.listed and not plan.scatters:
        index_columns(plan, block, rows)
    if block.inputs.skip_width:
        _mark_inputs(plan, block.inputs, rows)
    if plan.lazy and plan.centred_columns:
        measure_overlaps(worker)


@kernel
def shuffle(order: Longs, count: int, seed: int, epoch: int) -> None:
    """Fisher and Yates's shuffle, as a pure function of seed and epoch."""
    key = hash_integers(seed, -1 - epoch)
    for index in range(count - 1, 0, -1):
        other = int(hash_integers(key, index) * 2.0**-63 * (index + 1))
        other = min(other, index)
        order[index], order[other] = order[other], order[index]
