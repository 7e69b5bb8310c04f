"""A *sink* is where a layer's gradient goes. There are three.

GATHER  It is added to the whole gradient, which is applied after the batch, or returned.
STEP    It goes to scratch memory, and the optimiser applies it at once. The batch is one block.
ADD     It is added straight into the weights. Plain SGD needs no more, if the deltas carry -rate.

The gradient is made in *pieces*, each a few rows of a panel, so that each is used while it is in
cache. An operand calls `open_piece`, writes the piece, and calls `close_piece`. `plan` defines
operand, panel and arena.
"""

from fastnet.kernels import language
from fastnet.kernels.centring import add_centre_gradient
from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Floats, Matrix, Strided, at, call, inline, load, store
from fastnet.kernels.machine import L1_FLOATS, LANES, LINE_BYTES, ROW_VECTORS, TILE_SUMS
from fastnet.kernels.plan import (
    ADD,
    CENTRED,
    GATHER,
    STEP,
    UNCENTRED,
    Group,
    Layer,
    Panel,
    Worker,
    weights_of,
)
from fastnet.kernels.products import add_rows

TILE_FLOATS = TILE_SUMS * LANES
# A piece of gradient is whole tiles, and stays in the first-level cache until it is used.
PIECE_FLOATS = language.FETCHED_RUNS * max(L1_FLOATS // (10 * TILE_FLOATS), 1) * TILE_FLOATS
TALL_PIECE = 128  # the rows in a piece of a marked or a transposed product
LARGEST_PIECE = max(PIECE_FLOATS, TALL_PIECE * ROW_VECTORS * LANES)  # in floats


@kernel
def make_steps(worker: Worker, layer: Layer) -> None:
    """Multiply the deltas by -rate for ADD. For the other sinks, the steps are the deltas."""
    if layer.sink == ADD:
        deltas, steps = layer.own.deltas, layer.own.steps
        factor = -worker.rate * layer.weights.rate
        for row in range(worker.rows):
            for unit in range(0, layer.own.width, LANES):
                store(at(steps, row, unit).data, load(at(deltas, row, unit).data) * factor)


@inline
def starts_from_zero(worker: Worker, layer: Layer) -> bool:
    """Return whether a product may overwrite a piece, rather than add to it."""
    return layer.sink != ADD and worker.share.opens_part != 0 and layer.centring == UNCENTRED


@inline
def open_piece(
    worker: Worker, layer: Layer, panel: Panel, row: int, count: int
) -> tuple[Matrix, Matrix]:
    """Return where the gradient of `count` of the panel's rows goes, and what it is added to."""
    plan, share = worker.plan, worker.share
    out, start = Matrix(worker.scratch, panel.width), Matrix(plan.zeros, 0)
    if layer.sink == ADD:
        out = start = weights_of(plan, panel, row)
    elif layer.sink == GATHER:
        offset = panel.offset + row * panel.width
        out = Matrix(at(plan.gradients, share.row_part, offset).data, panel.width)
        start = start if share.opens_part else out
    elif layer.source_count > 1:  # Other threads have just read these weights.
        for index in range(0, count * panel.width, LINE_BYTES // 4):
            language.prefetch_to_write(weights_of(plan, panel, row).data + index)
    if layer.centring == CENTRED and row < layer.bias_row:
        add_centre_gradient(worker, out, start, panel, row, count)
        start = out
    return out, start


@inline
def stepped_memory(worker: Worker, layer: Layer, panel: Panel, row: int, count: int) -> Strided:
    """Describe the weights and moments that `close_piece` will update, for prefetching."""
    moments_stride = worker.plan.arena.stride if worker.plan.moments > 1 else 0
    length = count * panel.width if layer.sink == STEP else 0
    return Strided(weights_of(worker.plan, panel, row).data, moments_stride, length)


@inline
def close_piece(worker: Worker, layer: Layer, panel: Panel, row: int, count: int) -> None:
    """Let the optimiser apply a finished piece, if the sink is STEP."""
    if layer.sink == STEP:
        group = layer.weights if row < layer.bias_row else layer.biases
        offset = panel.offset + row * panel.width
        update = worker.plan.schedule.update
        call(update, worker, group, offset, worker.scratch, count * panel.width)


@inline
def sink_gates(worker: Worker, layer: Layer, gradient: Floats) -> None:
    """Apply or gather the gradient of the gates, which lie at the start of the arena."""
    plan, share = worker.plan, worker.share
    if layer.sink == STEP:
        call(plan.schedule.update, worker, layer.gates, 0, gradient, plan.gate_count)
    else:
        out = at(plan.gradients, share.row_part, 0).data
        for gate in range(plan.gate_count):
            out[gate] = gradient[gate] + (0.0 if share.opens_part else out[gate])


@inline
def _apply_span(worker: Worker, group: Group, parts: int, first: int, stop: int) -> None:
    plan = worker.plan
    total = Matrix(worker.scratch, 0)
    if not group.rate:
        return
    for offset in range(first, stop, PIECE_FLOATS):
        size, pieces = min(PIECE_FLOATS, stop - offset), at(plan.gradients, 0, offset)
        add_rows(total, Matrix(plan.zeros, 0), pieces, parts, size, plan.ones)
        call(plan.schedule.update, worker, group, offset, total.data, size)


@kernel
def apply_gathered(worker: Worker, parts: int, first: int, stop: int) -> None:
    """Add up the gradient's parts, in order, and step on this stretch of the arena."""
    if worker.plan.gate_count:
        _apply_span(worker, worker.layers[0].gates, parts, first, min(worker.plan.gate_count, stop))
    for depth in range(worker.plan.last + 1):
        layer = worker.layers[depth]
        for owner in range(layer.slice_count):
            for index in range(layer.slices[owner].panel_count):
                panel = layer.slices[owner].panels[index]
                biases = panel.offset + layer.bias_row * panel.width
                top, end = max(panel.offset, first), min(biases + panel.width, stop)
                _apply_span(worker, layer.weights, parts, top, min(biases, stop))
                _apply_span(worker, layer.biases, parts, max(biases, first), end)
