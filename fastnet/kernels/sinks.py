"""A *sink* is where a layer's gradient goes. There are three.

GATHER  It is added to the whole gradient, which is applied after the batch, or returned.
STEP    It goes to scratch memory, and the optimiser applies it at once. This needs a batch that
        is a single block.
ADD     It is added straight into the weights. The deltas are first multiplied by -rate, so that
        this addition is the whole update. Only SGD without momentum or penalties can do so.

The gradient is made in *pieces*, each a few rows of a panel, so that each is used while it is in
cache. An operand calls `open_piece`, which gives it two matrices, `out` and `addend`. It writes
`out = addend + piece`, and then calls `close_piece`.

A *gate* is a learned multiplier on a binned column. `plan` defines operand, panel, part and arena.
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

TILE_FLOATS = TILE_SUMS * LANES  # A tile is the patch of a product that is summed in registers.
# A piece fills at most about three tenths of the first-level cache, so that it is still there when
# it is used. Its tiles take turns to prefetch the weights and their two moments, so it has a
# multiple of FETCHED_RUNS (3) tiles. Each of those three thus gets a tenth of the cache.
PIECE_FLOATS = language.FETCHED_RUNS * max(L1_FLOATS // (10 * TILE_FLOATS), 1) * TILE_FLOATS
# A piece has this many rows in the two products that need taller ones: `gradient_marked`, which
# skips zeros, and `gradient_transposed`. Both are in `operands`.
TALL_PIECE = 128
LARGEST_PIECE = max(PIECE_FLOATS, TALL_PIECE * ROW_VECTORS * LANES)  # in floats


@kernel
def scale_deltas(worker: Worker, layer: Layer) -> None:
    """Fill in `scaled_deltas`, from which the gradient is computed.

    Under ADD they are the deltas times -rate. Under the other sinks they are the same buffer as the
    deltas, so there is nothing to do.
    """
    if layer.sink == ADD:
        deltas, scaled = layer.own.deltas, layer.own.scaled_deltas
        factor = -worker.rate * layer.weights.rate
        for row in range(worker.rows):
            for unit in range(0, layer.own.width, LANES):
                store(at(scaled, row, unit).data, load(at(deltas, row, unit).data) * factor)


@inline
def starts_from_zero(worker: Worker, layer: Layer) -> bool:
    """Return whether a product may overwrite a piece, rather than add to it."""
    return layer.sink != ADD and worker.share.is_first_in_part != 0 and layer.centring == UNCENTRED


@inline
def open_piece(
    worker: Worker, layer: Layer, panel: Panel, row: int, count: int
) -> tuple[Matrix, Matrix]:
    """Return `out` and `addend` for the gradient of `count` of the panel's rows, from `row` on."""
    plan, share = worker.plan, worker.share
    out, addend = Matrix(worker.scratch, panel.width), Matrix(plan.zeros, 0)
    if layer.sink == ADD:
        out = addend = weights_of(plan, panel, row)
    elif layer.sink == GATHER:
        offset = panel.offset + row * panel.width
        out = Matrix(at(plan.gradients, share.row_part, offset).data, panel.width)
        addend = addend if share.is_first_in_part else out
    elif layer.x_slice_count > 1:
        # Other threads have just read these weights, so take them back from those cores' caches.
        for index in range(0, count * panel.width, LINE_BYTES // 4):
            language.prefetch_to_write(weights_of(plan, panel, row).data + index)
    if layer.centring == CENTRED and row < layer.bias_row:
        add_centre_gradient(worker, out, addend, panel, row, count)
        addend = out
    return out, addend


@inline
def memory_to_update(worker: Worker, layer: Layer, panel: Panel, row: int, count: int) -> Strided:
    """Describe the weights and moments that `close_piece` will update, for prefetching.

    The result is the `coming` argument of `products.multiply_fetching`.
    """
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
            out[gate] = gradient[gate] + (0.0 if share.is_first_in_part else out[gate])


@inline
def _apply_span(worker: Worker, group: Group, parts: int, first: int, stop: int) -> None:
    """Add up the gradient's parts from `first` to `stop` in the arena, and update that span."""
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
    """Update the parameters from `first` to `stop` in the arena, by the gathered gradient."""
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
