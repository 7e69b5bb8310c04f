"""Scale a block's rows as they are read from the caller's array, whatever its type and form.

A reader takes the block's rows from the start of `order`, of which `known` entries may be read.
"""

from typing import Any

from fastnet.kernels.compiled import Kernel, kernel
from fastnet.kernels.language import (
    Floats,
    Ints,
    Longs,
    Pointer,
    at,
    inline,
    list_nonzeros,
    prefetch,
    rescale_eight,
)
from fastnet.kernels.marks import mark_row
from fastnet.kernels.plan import SOURCE_TYPES, Worker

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


def _dense_reader(kind: type[Pointer[Any]]) -> Kernel[..., Any]:
    """Shuffled rows are a cache miss each, so a later one is fetched while one is read."""

    def read_dense(worker: Worker, order: Longs, known: int) -> None:
        block, data = worker.block, kind(worker.plan.job.source.data)
        plan, inputs, starts = worker.plan, block.inputs, block.row_starts
        values, width, shift, scale = inputs.values, inputs.units, plan.shift, plan.scale
        listed, marked, narrow = worker.layers.listed, inputs.skip_width > 0, plan.scales_narrowly
        ahead = 1 + min(PREFETCH_BYTES // (width * plan.job.source.element), 15)
        for row in range(worker.rows):
            here = data + order[row] * width
            coming = data + order[min(row + ahead, known - 1)] * width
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

    return kernel(read_dense, kind.dtype)


def _compressed_reader(kind: type[Pointer[Any]]) -> Kernel[..., Any]:
    def read_compressed(worker: Worker, order: Longs, known: int) -> None:
        block, data = worker.block, kind(worker.plan.job.source.data)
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
                if block.inputs.skip_width:
                    mark_row(block.inputs, row)

    return kernel(read_compressed, kind.dtype)


# By the size of an element: for an array, then for compressed rows.
READERS = {
    size: (_dense_reader(kind), _compressed_reader(kind)) for size, kind in SOURCE_TYPES.items()
}
