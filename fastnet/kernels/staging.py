"""Bring a block's rows from the caller's array into the form that the first layer reads."""

from typing import Any

from fastnet.kernels.centring import measure_overlaps
from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import (
    Doubles,
    Floats,
    Ints,
    Longs,
    Pointer,
    at,
    hash_integers,
    inline,
    list_nonzeros,
    load,
    prefetch,
    rescale_eight,
    store,
)
from fastnet.kernels.machine import LANES
from fastnet.kernels.marks import mark_row, mark_units
from fastnet.kernels.plan import FLOAT32, UINT8, Block, Plan, Slice, Worker

PREFETCH_BYTES = 2048


@inline
def _expand(
    out: Floats,
    values: Pointer[Any],
    coming: Pointer[Any],
    shift: Pointer[Any],
    scale: Pointer[Any],
    width: int,
) -> None:
    """One dense row of at least eight values. Its last eight may overlap those before."""
    for first in range(0, width - 8, 8):
        prefetch(coming + first)
        rescale_eight(out + first, values + first, shift + first, scale + first)
    last = width - 8
    rescale_eight(out + last, values + last, shift + last, scale + last)


@inline
def _compress(worker: Worker, values: Pointer[Any], coming: Pointer[Any], out: Ints) -> int:
    """One dense row as (column, value) pairs. Returns their number."""
    width, scale, positions = worker.plan.job.source.width, worker.plan.scale, worker.positions
    found = 0
    for first in range(0, width - 7, 8):
        prefetch(coming + first)
        found += list_nonzeros(values, first, positions + found)
    for column in range(width & -8, width):
        positions[found] = column
        found += values[column] != 0
    for index in range(found):
        column = positions[index]
        out[2 * index] = column
        Floats(out)[2 * index + 1] = values[column] * scale[column]
    return found


@inline
def _stage_dense(
    worker: Worker, block: Block, data: Pointer[Any], order: Longs, known: int
) -> None:
    """Shuffled rows are a cache miss each, so a later one is fetched while one is read."""
    plan, inputs, starts = worker.plan, block.inputs, block.row_starts
    values, width, shift, scale = inputs.values, inputs.units, plan.shift, plan.scale
    listed, marked, narrow = worker.layers.listed, inputs.marked, plan.scales_narrowly
    ahead = 1 + min(PREFETCH_BYTES // (width * plan.job.source.element), 15)
    for row in range(worker.rows):
        here, coming = data + order[row] * width, data + order[min(row + ahead, known - 1)] * width
        prefetch(coming + (width - 1))
        if listed:
            found = _compress(worker, here, coming, block.row_entries + 2 * starts[row])
            starts[row + 1] = starts[row] + found
            continue
        out = at(values, row, 0).data
        if width < 8:
            for column in range(7):  # a fixed count is unrolled
                if column < width:
                    out[column] = (here[column] - shift[column]) * scale[column]
        elif narrow:  # zeros read as zeros in either type
            _expand(out, here, coming, Floats(shift), plan.narrow_scale, width)
        else:
            _expand(out, here, coming, shift, scale, width)
        if marked:
            mark_row(inputs, row)


@inline
def _stage_compressed(
    worker: Worker, block: Block, data: Pointer[Any], order: Longs, known: int
) -> None:
    plan, starts, out = worker.plan, block.row_starts, block.row_entries
    source, shift, scale = plan.job.source, plan.shift, plan.scale
    for row in range(worker.rows):
        coming = source.starts[order[min(row + 2, known - 1)]]
        first, stop = source.starts[order[row]], source.starts[order[row] + 1]
        for index in range(coming, coming + stop - first + 7, 8):
            prefetch(data + index)
            prefetch(source.indices + index)
        values, columns = data + first, source.indices + first
        if worker.layers.listed:
            pairs, starts[row + 1] = out + 2 * starts[row], starts[row] + stop - first
            for index in range(stop - first):
                pairs[2 * index] = columns[index]
                Floats(pairs)[2 * index + 1] = values[index] * scale[columns[index]]
        else:
            dense = at(block.inputs.values, row, 0).data
            if plan.scales_narrowly:
                for column in range(source.width):
                    dense[column] = 0.0
            else:
                for column in range(source.width):
                    dense[column] = (0.0 - shift[column]) * scale[column]
            for index in range(stop - first):
                column = columns[index]
                dense[column] = (values[index] - shift[column]) * scale[column]
            if block.inputs.marked:
                mark_row(block.inputs, row)


@inline
def _stage_inputs(worker: Worker, block: Block, data: Pointer[Any], position: int) -> None:
    job = worker.plan.job
    skipped = position - job.source_position
    order, known = job.source_order + skipped, job.source_count - skipped
    if job.source.compressed:
        _stage_compressed(worker, block, data, order, known)
    else:
        _stage_dense(worker, block, data, order, known)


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
    source, rows = plan.job.source, worker.rows
    if source.element == UINT8:
        _stage_inputs(worker, block, source.data, position)
    elif source.element == FLOAT32:
        _stage_inputs(worker, block, Floats(source.data), position)
    else:
        _stage_inputs(worker, block, Doubles(source.data), position)
    if not plan.job.learning:
        _track_peak(worker, block, rows)
        return
    _stage_targets(plan, block, position, rows)
    if worker.layers.listed and not plan.scatters:
        index_columns(plan, block, rows)
    if block.inputs.marked:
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
