"""Distort a block's images before they are staged. `plan` defines block and stage.

A distortion is a table that says which cell of a row each cell is copied from. Nothing is
interpolated: a pixel takes the value of the nearest source. `engine.distortion` draws the tables.
"""

from typing import Any

from fastnet.kernels import language
from fastnet.kernels.compiled import Kernel, kernel
from fastnet.kernels.language import Floats, Ints, Longs, Pointer, Vec, inline, load, store
from fastnet.kernels.machine import LANES, LINE_BYTES
from fastnet.kernels.maths import clip
from fastnet.kernels.partition import own_rows
from fastnet.kernels.plan import Source, Worker
from fastnet.kernels.reading import for_each_source, locate_compressed

KNOTS = 5  # the points along each side of the grid that a distortion is interpolated from
_ROUNDER = 1.5 * 2**23  # Adding and subtracting this rounds a float32 to a whole number.


@inline
def _blend(weights: Floats, vectors: Floats, stride: int) -> Vec:
    """Return the weighted sum of KNOTS vectors, which lie `stride` floats apart."""
    total = Vec(0.0)
    for knot in range(KNOTS):
        total += weights[knot] * load(vectors + knot * stride)
    return total


@kernel
def trace_pixels(
    out: Floats, grids: Floats, down: Floats, across: Floats, count: int, height: int, width: int
) -> None:
    """Write the number of each pixel's source pixel, for each of `count` grids of positions.

    `grids` is count x (y, x) x KNOTS x KNOTS. `down` and `across` hold each knot's weight: the
    first is height x KNOTS, and the second KNOTS x width in whole vectors. `across` must be
    followed by twice its size in scratch space, and `out` by one extra vector.
    """
    stride = -(-width // LANES) * LANES
    lines = across + KNOTS * stride
    for index in range(count):
        for line in range(2 * KNOTS):
            knots = grids + (index * 2 * KNOTS + line) * KNOTS
            for first in range(0, width, LANES):
                store(lines + (line * stride + first), _blend(knots, across + first, stride))
        for line in range(height):
            for first in range(0, width, LANES):
                y = _blend(down + line * KNOTS, lines + first, stride)
                x = _blend(down + line * KNOTS, lines + (KNOTS * stride + first), stride)
                y = clip(y, 0.0, height - 1.0) + _ROUNDER - _ROUNDER
                x = clip(x, 0.0, width - 1.0) + _ROUNDER - _ROUNDER
                store(out + ((index * height + line) * width + first), y * float(width) + x)


@inline
def _table(worker: Worker, row: int, width: int) -> Ints:
    """Pick a row's table by the row's own number, so that shuffling does not change it."""
    job, warps = worker.plan.job, worker.plan.warps
    number = job.order[min(worker.position + row, job.rows - 1)]
    return warps.tables + language.hash_integers(warps.key, number) % warps.count * width


@inline
def _gather(worker: Worker, out: Pointer[Any], cells: Pointer[Any], row: int, width: int) -> None:
    """Copy one row's `cells` to `out` through its table, and prefetch the next row's table."""
    table, coming = _table(worker, row, width), _table(worker, row + 1, width)
    for first in range(0, width - 15, 16):  # A cache line holds 16 entries of a table.
        language.prefetch(coming + first)
        # Loads limit the speed, so one 64-bit load reads two entries of the table.
        for cell in range(first, first + 16, 2):
            places = Longs(table + cell)[0]
            out[cell], out[cell + 1] = cells[places & 0xFFFFFFFF], cells[places >> 32]
    for cell in range(width & -16, width):
        out[cell] = cells[table[cell]]


def _array_distorter(kind: type[Pointer[Any]]) -> Kernel:
    def distort_array(worker: Worker, source: Source, order: Longs, readable: int) -> None:
        data, out, width = kind(source.data), kind(worker.block.distorted.data), source.width
        top, bottom = own_rows(worker, worker.block.shares_distorted)
        for row in range(top, bottom):
            coming = data + order[min(row + 2, readable - 1)] * width
            for cell in range(0, width, LINE_BYTES // source.element):
                language.prefetch(coming + cell)
            _gather(worker, out + row * width, data + order[row] * width, row, width)

    return kernel(distort_array, kind.dtype)


def _compressed_distorter(kind: type[Pointer[Any]]) -> Kernel:
    def distort_compressed(worker: Worker, source: Source, order: Longs, readable: int) -> None:
        """Expand each sparse row first, into this thread's extra row after the block's."""
        data, out, width = kind(source.data), kind(worker.block.distorted.data), source.width
        spread = out + (worker.plan.block_rows + worker.share.place) * width
        top, bottom = own_rows(worker, worker.block.shares_distorted)
        for row in range(top, bottom):
            first, stop = locate_compressed(source, data, order, row, readable)
            for cell in range(width):
                spread[cell] = 0
            for index in range(first, stop):
                spread[source.indices[index]] = data[index]
            _gather(worker, out + row * width, spread, row, width)

    return kernel(distort_compressed, kind.dtype)


DISTORTERS = for_each_source(_array_distorter, _compressed_distorter)
