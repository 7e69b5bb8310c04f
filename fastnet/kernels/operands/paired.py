"""The operand for a plain matrix X whose products are taken in bfloat16, with float32 sums.

A *pair* is two bfloat16 numbers in one lane. `definition` says what an operand is.

Each side is rounded into pairs just before it is used, which also brings it into cache. So the
weights need no second copy, and prediction can use them as they are.
"""

from fastnet.kernels import language, memory
from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Matrix, Strided, Vec, at, inline, load, store
from fastnet.kernels.machine import L1_FLOATS, LANES, ROW_VECTORS, TILE_VECTORS
from fastnet.kernels.operands.definition import Fields, Sizes
from fastnet.kernels.operands.dense import DENSE, gradient_in_pieces, multiply_dense
from fastnet.kernels.plan import PREDICT, Layer, Panel, Slice, Worker, weights_of
from fastnet.kernels.products import as_is, following, multiply_paired, transpose

BAND = TILE_VECTORS * LANES  # the columns in a band, which is one tile wide
# The product takes this many rows of weights at a time. One band of them, as pairs, fills half of
# the first-level cache.
PAIRED_DEPTH = L1_FLOATS // BAND


@inline
def paired_stride(width: int) -> int:
    """Round up to an odd number of cache lines, so that the rows use every set of the cache."""
    return (-(-width // 16) | 1) * 16


@kernel
def pair_columns(out: Matrix, source: Matrix, rows: int, width: int) -> None:
    """Pair each two neighbouring columns."""
    for row in range(rows):
        for column in range(0, width, LANES):
            language.store_pairs(at(out, row, column >> 1).data, load(at(source, row, column).data))


@kernel
def pair_rows(out: Matrix, source: Matrix, rows: int, width: int) -> None:
    """Pair each two neighbouring rows. An odd last row is paired with zeros."""
    for row in range(0, rows, 2):
        first, second, both = at(source, row, 0), at(source, row + 1, 0), at(out, row >> 1, 0)
        for column in range(0, width, LANES):
            other = load(second.data + column) if row + 1 < rows else Vec(0.0)
            store(both.data + column, language.pair(load(first.data + column), other))


@kernel
def multiply_in_pairs(
    worker: Worker, layer: Layer, x_slice: Slice, panel: Panel, out: Matrix, addend: Matrix
) -> None:
    if worker.plan.job.kind == PREDICT or x_slice.width == 0:
        multiply_dense(worker, layer, x_slice, panel, out, addend)
        return
    left = Matrix(worker.paired_left, paired_stride(x_slice.width >> 1))
    right = Matrix(worker.paired_right, panel.width)
    if panel.column == 0:  # The later panels use the same pairs.
        pair_columns(left, x_slice.values, worker.rows, x_slice.width)
    for top in range(0, x_slice.width, PAIRED_DEPTH):
        depth = min(PAIRED_DEPTH, x_slice.width - top)
        weights = weights_of(worker.plan, panel, x_slice.first + top)
        pair_rows(right, weights, depth, panel.width)
        size = worker.rows, depth >> 1, panel.width
        inputs = as_is(at(left, 0, top >> 1))
        multiply_paired(out, addend, inputs, right, size, following(weights, depth))
        addend = out


_gradient_pieces = gradient_in_pieces(multiply_paired)


@kernel
def gradient_paired(worker: Worker, layer: Layer, x_slice: Slice) -> None:
    own, rows = layer.own, worker.rows
    inputs = Matrix(worker.paired_left, paired_stride(x_slice.width))
    deltas = Matrix(worker.paired_right, paired_stride(own.width))
    pair_rows(inputs, x_slice.values, rows, x_slice.width)
    pair_rows(deltas, own.scaled_deltas, rows, own.width)
    _gradient_pieces(worker, layer, x_slice, inputs, deltas, (rows + 1) >> 1)


@kernel
def send_back_paired(worker: Worker, layer: Layer, own: Slice) -> None:
    """Compute D W^T. The weights are paired first, which leaves half as much to transpose."""
    plan = worker.plan
    addend = Matrix(worker.plan.zeros, 0)
    for owner in range(layer.slice_count):
        above = layer.slices[owner]
        errors = Matrix(worker.paired_left, paired_stride(above.width >> 1))
        pair_columns(errors, above.errors, worker.rows, above.width)
        for unit in range(0, own.width, BAND):
            width = min(BAND, own.width - unit)
            weights_t = Matrix(worker.scratch, width)
            for index in range(above.panel_count):
                panel = above.panels[index]
                pairs = Matrix(worker.paired_right, panel.width >> 1)
                pair_columns(pairs, weights_of(plan, panel, own.first + unit), width, panel.width)
                transpose(at(weights_t, panel.column >> 1, 0), pairs, width, pairs.stride)
            size = worker.rows, above.width >> 1, width
            out = at(own.errors, 0, unit)
            nothing = Strided(plan.zeros, 0, 0)
            multiply_paired(out, at(addend, 0, unit), as_is(errors), weights_t, size, nothing)
        addend = own.errors


def _worker_buffers(sizes: Sizes) -> Fields:
    # Each buffer holds a block's pairs, or PAIRED_DEPTH rows of a panel. The extra terms leave room
    # for an odd last row, and for the padding that `paired_stride` adds.
    widest = memory.padded(max(sizes.widths)) + 2 * LANES + 32
    block = (sizes.rows + 1) * widest // 2 + 32 * sizes.rows
    floats = max(block, PAIRED_DEPTH * ROW_VECTORS * LANES)
    return {"paired_left": memory.allocate(floats), "paired_right": memory.allocate(floats)}


PAIRED = DENSE._replace(
    multiply=multiply_in_pairs,
    gradient=gradient_paired,
    send_back=send_back_paired,
    worker_buffers=_worker_buffers,
)
