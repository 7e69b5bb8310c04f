"""A layer's gradient, X^T D. It is made piece by piece, and used while each piece is in cache."""

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Floats, Matrix, at, call, inline
from fastnet.kernels.layers import even_strip, skips
from fastnet.kernels.machine import LANES
from fastnet.kernels.marks import marks_from
from fastnet.kernels.optimizers import Pace
from fastnet.kernels.plan import Layer, Slice, Worker
from fastnet.kernels.products import gather, multiply, multiply_marked, transpose

GRADIENT_FLOATS = 2304  # a piece of gradient stays in the first-level cache until it is used
GRADIENT_DEPTH = 128  # and so do the deltas that make it
STRIP_UNITS = 96
MARKED_UNITS = 128  # skipping zeros uses each row of deltas less often, so its pieces are taller
PADDED_ROWS = 16  # with fewer, multiplying the padding costs less than a transposition
COPY_ROWS = 80  # past both, reading down the inputs' columns costs more than a transposed copy
COPY_WIDTH = 112


@kernel
def update(worker: Worker, offset: int, gradient: Floats, count: int, is_bias: int) -> None:
    """The optimiser's step on a span of the arena. Decay spares biases."""
    plan, pace = worker.plan, worker.pace
    if is_bias:
        pace = Pace(pace.rate, 1.0, 0.0, pace[3], pace[4], pace[5], pace[6], pace[7], pace[8])
    schedule = plan.schedule
    call(schedule.update, plan.arena + offset, plan.gap, schedule.moments, gradient, count, pace)


@inline
def _gradient_space(worker: Worker, offset: int, width: int) -> tuple[Matrix, Matrix]:
    """Where a piece of gradient goes, and what it is added to."""
    plan = worker.plan
    if plan.direct:
        return Matrix(plan.arena + offset, width), Matrix(plan.arena + offset, width)
    if plan.fused:
        return Matrix(worker.scratch, width), Matrix(plan.zeros, 0)
    out = Matrix(plan.gradients + (worker.part * plan.gap + offset), width)
    return out, Matrix(plan.zeros, 0) if worker.opens_part else out


@inline
def _use_gradient(worker: Worker, offset: int, gradient: Floats, count: int, is_bias: bool) -> None:
    if worker.plan.fused and not worker.plan.direct:
        update(worker, offset, gradient, count, is_bias)


@inline
def _descend_listed(worker: Worker, layer: Layer) -> None:
    """Panel by panel, so that the deltas stay in cache."""
    own, block = layer.own, worker.block
    for index in range(own.panel_count):
        panel = own.panels[index]
        deltas, width = at(own.deltas, 0, panel.column), panel.width
        for top in range(0, block.inputs.units, GRADIENT_FLOATS // width):
            count = min(GRADIENT_FLOATS // width, block.inputs.units - top)
            out, start = _gradient_space(worker, panel.offset + top * width, width)
            gather(
                out, start, block.column_starts + top, block.column_entries, deltas, count, width
            )
            _use_gradient(worker, panel.offset + top * width, out.data, count * width, False)


@inline
def _descend_marked_inputs(worker: Worker, own: Slice, source: Slice, rows: int) -> None:
    for top in range(0, source.units, MARKED_UNITS):
        count = min(MARKED_UNITS, source.units - top)
        inputs, step = Matrix(source.values.data + top, 1), source.values.stride
        marks = marks_from(source.unit_marks, top)
        for index in range(own.panel_count):
            panel = own.panels[index]
            offset, width = panel.offset + (source.first + top) * panel.width, panel.width
            out, start = _gradient_space(worker, offset, width)
            deltas = at(own.deltas, 0, panel.column)
            multiply_marked(out, start, inputs, step, marks, deltas, count, rows, width, 0)
            _use_gradient(worker, offset, out.data, count * width, False)


@inline
def _flipped_piece(
    worker: Worker, own: Slice, first: int, stop: int, inputs: Matrix, rows: int, width: int
) -> None:
    """D^T X for the units from `first` to `stop`."""
    out, zeros = Matrix(worker.flipped_gradient, width), Matrix(worker.plan.zeros, 0)
    deltas, step, count = Matrix(own.deltas.data + first, 1), own.deltas.stride, stop - first
    if skips(own, width):
        marks = marks_from(own.unit_marks, first)
        multiply_marked(out, zeros, deltas, step, marks, inputs, count, rows, width, 0)
    else:
        real = min(count, own.units - first)
        multiply(out, zeros, deltas, step, inputs, real, rows, width)
        multiply(at(out, real, 0), zeros, zeros, 0, zeros, count - real, 0, width)


@inline
def _descend_flipped(worker: Worker, own: Slice, source: Slice, rows: int) -> None:
    """As (D^T X)^T, since only a product's left side can shed its zeros or its padding."""
    strip = even_strip(source.width)
    for top in range(0, source.units, strip):
        count, width = min(strip, source.units - top), min(strip, source.width - top)
        flipped = Matrix(worker.flipped_gradient, width)
        first = stop = 0  # the units that it holds
        for index in range(own.panel_count):
            panel = own.panels[index]
            if panel.column + panel.width > stop:
                first = panel.column
                stop = min(first + max(MARKED_UNITS, panel.width), own.width)
                _flipped_piece(worker, own, first, stop, at(source.values, 0, top), rows, width)
            offset = panel.offset + (source.first + top) * panel.width
            out, _ = _gradient_space(worker, offset, panel.width)
            transpose(out, at(flipped, panel.column - first, 0), panel.width, count)
            _use_gradient(worker, offset, out.data, count * panel.width, False)


@inline
def _descend_dense(worker: Worker, own: Slice, source: Slice, rows: int) -> None:
    """A strip of inputs at a time, so that it stays in cache across the panels."""
    height = min(GRADIENT_FLOATS // own.widest_panel, STRIP_UNITS)
    for top in range(0, source.units, height):
        count = min(height, source.units - top)
        inputs, step = Matrix(source.values.data + top, 1), source.values.stride
        if rows > COPY_ROWS and own.width >= COPY_WIDTH:
            transpose(worker.flipped, at(source.values, 0, top), rows, count)
            inputs, step = worker.flipped, 1
        for index in range(own.panel_count):
            panel = own.panels[index]
            offset, width = panel.offset + (source.first + top) * panel.width, panel.width
            out, start = _gradient_space(worker, offset, width)
            for row in range(0, rows, GRADIENT_DEPTH):
                left, deltas = at(inputs, 0, row * step), at(own.deltas, row, panel.column)
                multiply(
                    out, start, left, step, deltas, count, min(GRADIENT_DEPTH, rows - row), width
                )
                start = out
            _use_gradient(worker, offset, out.data, count * width, False)


@inline
def _flips(worker: Worker, layer: Layer, source: Slice) -> bool:
    own = layer.own
    if not worker.opens_part or worker.plan.direct or layer.centred or source.units == 0:
        return False  # it cannot add to what is there, nor take in the centring row
    is_padding = 4 * own.units <= 3 * own.width and source.units >= 2 * LANES
    return skips(own, even_strip(source.width)) or (is_padding and worker.rows >= PADDED_ROWS)


@kernel
def descend(worker: Worker, layer: Layer) -> None:
    """Make the gradient of our weights piece by piece, and step on it or add it to the batch's."""
    plan, own = worker.plan, layer.own
    if own.panel_count == 0:
        return
    sums = at(own.deltas, worker.rows, 0)  # the spare row, which the centring entries refer to
    ones = Matrix(plan.one, 0)
    if worker.rows == 1 and not layer.centred:
        sums = own.deltas
    elif layer.owns_bias:
        multiply(sums, Matrix(plan.zeros, 0), ones, 0, own.deltas, 1, worker.rows, own.width)
    if layer.listed:
        _descend_listed(worker, layer)
    else:
        rows = worker.rows + layer.centred
        for owner in range(layer.source_count):
            source = layer.sources[owner]
            if skips(source, own.widest_panel):
                _descend_marked_inputs(worker, own, source, rows)
            elif _flips(worker, layer, source):
                _descend_flipped(worker, own, source, rows)
            else:
                _descend_dense(worker, own, source, rows)
    if layer.owns_bias and plan.learns_biases:
        for index in range(own.panel_count):
            panel = own.panels[index]
            offset = panel.offset + layer.bias_row * panel.width
            out, start = _gradient_space(worker, offset, panel.width)
            multiply(out, start, ones, 0, at(sums, 0, panel.column), 1, 1, panel.width)
            _use_gradient(worker, offset, out.data, panel.width, True)


@inline
def _settle_span(worker: Worker, parts: int, offset: int, count: int, is_bias: bool) -> None:
    """As much of the span as lies in our stretch of the arena."""
    plan = worker.plan
    stretch = -(-plan.size // (plan.team.size * 4 * LANES)) * 4 * LANES
    stop = min(offset + count, (worker.rank + 1) * stretch)
    for first in range(max(offset, worker.rank * stretch), stop, GRADIENT_FLOATS):
        size = min(GRADIENT_FLOATS, stop - first)
        total, pieces = Matrix(worker.scratch, 0), Matrix(plan.gradients + first, plan.gap)
        multiply(total, Matrix(plan.zeros, 0), Matrix(plan.one, 0), 0, pieces, 1, parts, size)
        update(worker, first, total.data, size, is_bias)


@kernel
def settle(worker: Worker, layer: Layer, parts: int) -> None:
    """Add up the batch's partial gradients, in a fixed order, and step on our share of them."""
    for owner in range(layer.slice_count):
        for index in range(layer.slices[owner].panel_count):
            panel = layer.slices[owner].panels[index]
            weights = layer.bias_row * panel.width
            _settle_span(worker, parts, panel.offset, weights, False)
            if worker.plan.learns_biases:
                _settle_span(worker, parts, panel.offset + weights, panel.width, True)
