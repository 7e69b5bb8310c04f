"""Bring a block's rows from the caller's array into the form that the first layer reads."""

from typing import Any

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import (
    Bytes,
    Doubles,
    Floats,
    Ints,
    Longs,
    Pointer,
    at,
    hash_integers,
    inline,
    list_nonzeros,
    prefetch,
)
from fastnet.kernels.machine import LINE_BYTES
from fastnet.kernels.plan import FLOAT32, UINT8, Block, Plan, Source, Worker

PREFETCH_BYTES = 2048


@inline
def _extent(source: Source, row: int) -> tuple[int, int]:
    """Where a row's values start, and how many are stored."""
    if source.compressed:
        return source.starts[row], source.starts[row + 1] - source.starts[row]
    return row * source.width, source.width


@inline
def _expand(plan: Plan, values: Pointer[Any], columns: Ints, count: int, out: Floats) -> None:
    """One dense row. Scaling is in float64, so the source's type cannot change the result."""
    source, shift, scale = plan.job.source, plan.shift, plan.scale
    if source.compressed:
        for column in range(source.width):
            out[column] = (0.0 - shift[column]) * scale[column]
        for index in range(count):
            column = columns[index]
            out[column] = (values[index] - shift[column]) * scale[column]
    else:
        for column in range(count):
            out[column] = (values[column] - shift[column]) * scale[column]


@inline
def _compress(worker: Worker, values: Pointer[Any], columns: Ints, count: int, out: Ints) -> int:
    """One row as (column, value) pairs. Returns their number."""
    scale, out_values = worker.plan.scale, Floats(out) + 1
    if worker.plan.job.source.compressed:
        for index in range(count):
            column = columns[index]
            out[2 * index] = column
            out_values[2 * index] = values[index] * scale[column]
        return count
    positions, found, whole = worker.positions, 0, count & -8
    for first in range(0, whole, 8):
        found += list_nonzeros(values, first, positions + found)
    for column in range(whole, count):
        positions[found] = column
        found += values[column] != 0
    for index in range(found):
        column = positions[index]
        out[2 * index] = column
        out_values[2 * index] = values[column] * scale[column]
    return found


@inline
def _stage_rows(worker: Worker, block: Block, data: Pointer[Any], position: int, rows: int) -> None:
    plan = worker.plan
    job, sparse, starts = plan.job, worker.layers.sparse, block.row_starts
    source, order = job.source, job.source_order + (position - job.source_position)
    known = job.source_position + job.source_count - position
    ahead = 1 + min(PREFETCH_BYTES // (source.width * source.element), 15)
    for row in range(rows):
        if row + ahead < known:  # shuffled rows are a cache miss each
            first, count = _extent(source, order[row + ahead])
            for byte in range(0, count * source.element + LINE_BYTES - 1, LINE_BYTES):
                prefetch(Bytes(data + first) + byte)
        first, count = _extent(source, order[row])
        values, columns = data + first, source.indices + first
        if sparse:
            found = _compress(worker, values, columns, count, block.row_entries + 2 * starts[row])
            starts[row + 1] = starts[row] + found
        else:
            _expand(plan, values, columns, count, at(block.inputs.values, row, 0).data)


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
def _measure_overlaps(plan: Plan, block: Block, rows: int) -> None:
    starts, entries, centre = block.row_starts, block.row_entries, plan.negative_centre
    values = Floats(entries) + 1
    for row in range(rows):
        first, stop = 2 * starts[row], 2 * starts[row + 1]
        even = odd = 0.0  # two chains of sums run twice as fast as one
        for here in range(first, stop - 2, 4):
            even += values[here] * centre[entries[here]]
            odd += values[here + 2] * centre[entries[here + 2]]
        if (stop - first) & 2:
            even += values[stop - 2] * centre[entries[stop - 2]]
        block.overlaps[row] = even + odd


@inline
def _track_peak(worker: Worker, block: Block, rows: int) -> None:
    """As integers, float32 sizes sort with infinity and NaN on top, and indices at the bottom."""
    if worker.layers.sparse:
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
def stage(worker: Worker, block: Block, position: int, rows: int) -> None:
    plan = worker.plan
    source = plan.job.source
    if source.element == UINT8:
        _stage_rows(worker, block, source.data, position, rows)
    elif source.element == FLOAT32:
        _stage_rows(worker, block, Floats(source.data), position, rows)
    else:
        _stage_rows(worker, block, Doubles(source.data), position, rows)
    if not plan.job.learning:
        _track_peak(worker, block, rows)
        return
    _stage_targets(plan, block, position, rows)
    if worker.layers.sparse and not plan.scatters:
        index_columns(plan, block, rows)
    if plan.lazy and plan.centred_columns:
        _measure_overlaps(plan, block, rows)


@kernel
def shuffle(order: Longs, count: int, seed: int, epoch: int) -> None:
    """Fisher and Yates's shuffle, as a pure function of seed and epoch."""
    key = hash_integers(seed, -1 - epoch)
    for index in range(count - 1, 0, -1):
        other = int(hash_integers(key, index) * 2.0**-63 * (index + 1))
        other = min(other, index)
        order[index], order[other] = order[other], order[index]
