"""A layer's three products: forward, errors back, and the weights' gradient.

With X (rows x fan_in), W (fan_in x fan_out) and deltas D (rows x fan_out), they are X W, D W^T
and X^T D. Each function works on the units that the calling thread owns.
"""

from fastnet.kernels.compiled import kernel
from fastnet.kernels.elementwise import drop
from fastnet.kernels.language import (
    Floats,
    Matrix,
    Vec,
    at,
    call,
    hash_integers,
    inline,
    load,
    store,
    store_totals,
)
from fastnet.kernels.machine import LANES, TILE_VECTORS
from fastnet.kernels.maths import sign
from fastnet.kernels.optimizers import Pace
from fastnet.kernels.plan import Layer, Panel, Plan, Slice, Worker
from fastnet.kernels.products import gather, multiply, transpose

FROM_ZERO, FROM_BIAS, FROM_OUT = range(3)
GRADIENT_FLOATS = 2304  # a piece of gradient stays in the first-level cache until it is used
GRADIENT_DEPTH = 128  # and so do the deltas that make it
STRIP_UNITS = 96
FLIP_ROWS, FLIP_WIDTH = (
    80,
    112,
)  # past both, reading down the inputs' columns costs more than a copy
DOT_ROWS = 3
BACK_WIDTH = TILE_VECTORS * LANES


@inline
def weights_of(plan: Plan, panel: Panel, row: int) -> Matrix:
    return Matrix(plan.arena + (panel.offset + row * panel.width), panel.width)


@kernel
def project(worker: Worker, layer: Layer, source: Slice, out: Matrix, begin: int) -> None:
    """Add the source's units, times their weights, to zero, the biases or `out`."""
    plan, block, rows = worker.plan, worker.block, worker.rows
    for index in range(layer.own.panel_count):
        panel = layer.own.panels[index]
        weights, target = weights_of(plan, panel, source.first), at(out, 0, panel.column)
        start = target if begin == FROM_OUT else Matrix(plan.zeros, 0)
        if begin == FROM_BIAS:
            start = Matrix(weights_of(plan, panel, layer.bias_row).data, 0)
        if not layer.sparse:
            multiply(target, start, source.values, 1, weights, rows, source.units, panel.width)
            continue
        if plan.lazy or plan.centred_columns:
            start = Matrix(worker.centred_bias + panel.column, 0)
        if plan.lazy and plan.centred_columns:
            drift = Matrix(worker.drift + panel.column, 0)
            multiply(target, start, Matrix(block.overlaps, 1), 1, drift, rows, 1, panel.width)
            start = target
        gather(target, start, block.row_starts, block.row_entries, weights, rows, panel.width)


@inline
def apply_dropout(worker: Worker, depth: int, values: Matrix) -> None:
    plan, own = worker.plan, worker.layers[depth].own
    if plan.keep < 1.0 and plan.job.learning:
        key = hash_integers(hash_integers(plan.seed, worker.step), depth)
        drop(values, plan.keep, key, worker.position, own.first, worker.rows, own.width)


@inline
def _multiply_back(worker: Worker, layer: Layer, own: Slice) -> None:
    """D W^T with the usual tiles, on a transposed copy of a few rows of W at a time."""
    plan = worker.plan
    for unit in range(0, own.width, BACK_WIDTH):
        width = min(BACK_WIDTH, own.width - unit)
        out, start = at(own.errors, 0, unit), Matrix(plan.zeros, 0)
        flipped = Matrix(worker.scratch, width)
        for owner in range(layer.slice_count):
            above = layer.slices[owner]
            for index in range(above.panel_count):
                panel = above.panels[index]
                weights = weights_of(plan, panel, own.first + unit)
                columns = min(panel.width, above.units - panel.column)
                transpose(at(flipped, panel.column, 0), weights, width, columns)
            multiply(out, start, above.errors, 1, flipped, worker.rows, above.units, width)
            start = out


@kernel
def dot_back(worker: Worker, layer: Layer, own: Slice, row: int) -> None:
    """One row of D W^T as dot products, since so few rows cannot pay for a transposed copy."""
    plan = worker.plan
    for unit in range(0, own.width, 4):
        a = b = c = d = Vec(0.0)
        for owner in range(layer.slice_count):
            above = layer.slices[owner]
            for index in range(above.panel_count):
                panel = above.panels[index]
                weights, errors = (
                    weights_of(plan, panel, own.first + unit),
                    at(above.errors, row, panel.column),
                )
                for column in range(0, panel.width, LANES):
                    error = load(errors.data + column)
                    a += error * load(at(weights, 0, column).data)
                    b += error * load(at(weights, 1, column).data)
                    c += error * load(at(weights, 2, column).data)
                    d += error * load(at(weights, 3, column).data)
        store_totals(at(own.errors, row, unit).data, a, b, c, d)


@kernel
def send_back(worker: Worker, depth: int) -> None:
    """From the errors of layer `depth`, make the deltas of our units in the layer below."""
    plan, layer, below = worker.plan, worker.layers[depth], worker.layers[depth - 1]
    own, rows = below.own, worker.rows
    if rows <= DOT_ROWS:
        for row in range(rows):
            dot_back(worker, layer, own, row)
    else:
        _multiply_back(worker, layer, own)
    apply_dropout(worker, depth - 1, own.errors)
    errors = own.errors
    if plan.signed:
        for row in range(rows):
            for unit in range(0, own.width, LANES):
                error = load(at(errors, row, unit).data)
                store(at(own.deltas, row, unit).data, sign(error) * abs(worker.factors[row]))
        errors = own.deltas
    call(below.differentiate, own.deltas, errors, own.values, plan.keep, rows, own.width)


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
def _descend_sparse(worker: Worker, layer: Layer) -> None:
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
def _descend_dense(worker: Worker, own: Slice, source: Slice) -> None:
    """A strip of inputs at a time, so that it stays in cache across the panels."""
    rows, height = worker.rows, min(GRADIENT_FLOATS // own.widest_panel, STRIP_UNITS)
    for top in range(0, source.units, height):
        count = min(height, source.units - top)
        inputs, step = Matrix(source.values.data + top, 1), source.values.stride
        if rows > FLIP_ROWS and own.width >= FLIP_WIDTH:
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


@kernel
def descend(worker: Worker, layer: Layer) -> None:
    """Make the gradient of our weights piece by piece, and step on it or add it to the batch's."""
    plan, own = worker.plan, layer.own
    if own.panel_count == 0:
        return
    sums = at(own.deltas, worker.rows, 0)  # the spare row, which the centring entries refer to
    ones = Matrix(plan.one, 0)
    if layer.owns_bias:
        multiply(sums, Matrix(plan.zeros, 0), ones, 0, own.deltas, 1, worker.rows, own.width)
    if layer.sparse:
        _descend_sparse(worker, layer)
    else:
        for owner in range(layer.source_count):
            _descend_dense(worker, own, layer.sources[owner])
    if layer.owns_bias and plan.learns_biases:
        for index in range(own.panel_count):
            panel = own.panels[index]
            offset = panel.offset + layer.bias_row * panel.width
            out, start = _gradient_space(worker, offset, panel.width)
            multiply(out, start, ones, 0, at(sums, 0, panel.column), 1, 1, panel.width)
            _use_gradient(worker, offset, out.data, panel.width, True)


@inline
def _settle_span(worker: Worker, parts: int, offset: int, count: int, is_bias: bool) -> None:
    plan = worker.plan
    for first in range(offset, offset + count, GRADIENT_FLOATS):
        size = min(GRADIENT_FLOATS, offset + count - first)
        total, pieces = Matrix(worker.scratch, 0), Matrix(plan.gradients + first, plan.gap)
        multiply(total, Matrix(plan.zeros, 0), Matrix(plan.one, 0), 0, pieces, 1, parts, size)
        update(worker, first, total.data, size, is_bias)


@kernel
def settle(worker: Worker, layer: Layer, parts: int) -> None:
    """Add up the batch's partial gradients, in a fixed order, and step on our share of them."""
    plan, rank = worker.plan, worker.rank
    top = layer.bias_row * rank // plan.team.size
    count = layer.bias_row * (rank + 1) // plan.team.size - top
    for owner in range(layer.slice_count):
        for index in range(layer.slices[owner].panel_count):
            panel = layer.slices[owner].panels[index]
            offset, width = panel.offset, panel.width
            _settle_span(worker, parts, offset + top * width, count * width, False)
            if plan.learns_biases and rank == plan.team.size - 1:
                _settle_span(worker, parts, offset + layer.bias_row * width, width, True)
