"""A layer's products with its weights: X W forward, and D W^T back.

X is rows x fan_in, W is fan_in x fan_out, and the deltas D are rows x fan_out. Each function works
on the units that the calling thread owns.
"""

from fastnet.kernels.compiled import kernel
from fastnet.kernels.elementwise import drop
from fastnet.kernels.language import (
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
from fastnet.kernels.plan import Layer, Panel, Plan, Slice, Worker
from fastnet.kernels.products import (
    SKIP_WIDTH,
    add_four_products,
    gather,
    multiply,
    multiply_marked,
    store_four_dots,
    transpose,
)

FROM_ZERO, FROM_BIAS, FROM_OUT = range(3)
DOT_ROWS = 3


@inline
def skips(units: Slice, width: int) -> bool:
    """Whether a product this wide should skip the slice's zeros."""
    return 0 < units.skip_width <= width <= SKIP_WIDTH


@inline
def even_strip(width: int) -> int:
    """The width of the fewest equal strips in which a product can skip zeros."""
    strips = -(-width // SKIP_WIDTH)
    return -(-width // (strips * LANES)) * LANES


@inline
def _multiply_rows(
    out: Matrix, start: Matrix, left: Matrix, units: Slice, right: Matrix, rows: int, width: int
) -> None:
    """`left` is the slice's values, or its deltas."""
    if skips(units, width):
        multiply_marked(out, start, left, 1, units.row_marks, right, rows, units.units, width, 0)
    else:
        multiply(out, start, left, 1, right, rows, units.units, width)


@inline
def weights_of(plan: Plan, panel: Panel, row: int) -> Matrix:
    return Matrix(plan.arena + (panel.offset + row * panel.width), panel.width)


@kernel
def dot_forward(
    worker: Worker, out: Matrix, start: Matrix, source: Slice, weights: Matrix, units: int
) -> None:
    """X W as dot products, for so few units that a tile would be mostly padding."""
    column, totals, rows = worker.scratch, worker.totals, worker.rows
    for unit in range(units):
        for k in range(source.width):
            column[k] = at(weights, k, unit).data[0]
        for top in range(0, rows, 4):
            store_four_dots(totals + top, column, at(source.values, top, 0), source.width)
        for row in range(rows):
            at(out, row, unit).data[0] = at(start, row, unit).data[0] + totals[row]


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
        if layer.centred:
            start = Matrix(worker.centred_bias + panel.column, 0)
            if plan.lazy and plan.centred_columns:
                drift = Matrix(worker.drift + panel.column, 0)
                multiply(target, start, Matrix(block.overlaps, 1), 1, drift, rows, 1, panel.width)
                start = target
        if layer.listed:
            gather(target, start, block.row_starts, block.row_entries, weights, rows, panel.width)
        elif layer.dots:
            dot_forward(worker, target, start, source, weights, layer.own.units)
        else:
            _multiply_rows(target, start, source.values, source, weights, rows, panel.width)


@inline
def apply_dropout(worker: Worker, depth: int, values: Matrix) -> None:
    plan, own = worker.plan, worker.layers[depth].own
    if plan.keep < 1.0 and plan.job.learning:
        key = hash_integers(hash_integers(plan.seed, worker.step), depth)
        drop(values, plan.keep, key, worker.position, own.first, worker.rows, own.width)


@inline
def _multiply_back(worker: Worker, layer: Layer, own: Slice) -> None:
    """D W^T with the usual tiles, on a transposed copy of a few rows of W at a time."""
    plan, strip = worker.plan, TILE_VECTORS * LANES
    if own.width and skips(layer.own, even_strip(own.width)):
        strip = even_strip(own.width)
    for unit in range(0, own.width, strip):
        width = min(strip, own.width - unit)
        out, start = at(own.errors, 0, unit), Matrix(plan.zeros, 0)
        flipped = Matrix(worker.scratch, width)
        for owner in range(layer.slice_count):
            above = layer.slices[owner]
            for index in range(above.panel_count):
                panel = above.panels[index]
                weights = weights_of(plan, panel, own.first + unit)
                columns = min(panel.width, above.units - panel.column)
                transpose(at(flipped, panel.column, 0), weights, width, columns)
            _multiply_rows(out, start, above.errors, above, flipped, worker.rows, width)
            start = out


@kernel
def dot_back(worker: Worker, layer: Layer, own: Slice, row: int) -> None:
    """One row of D W^T as dot products, since so few rows cannot pay for a transposed copy."""
    plan, out = worker.plan, at(own.errors, row, 0).data
    for unit in range(0, own.width, 8):
        apart = min(own.width - unit - 4, 4)
        near = far = (Vec(0.0), Vec(0.0), Vec(0.0), Vec(0.0))
        for owner in range(layer.slice_count):
            above = layer.slices[owner]
            for index in range(above.panel_count):
                panel = above.panels[index]
                weights = weights_of(plan, panel, own.first + unit)
                errors = at(above.errors, row, panel.column).data
                for column in range(0, panel.width, LANES):
                    error = load(errors + column)
                    near = add_four_products(near, error, at(weights, 0, column))
                    far = add_four_products(far, error, at(weights, apart, column))
        store_totals(out + unit, *near)
        store_totals(out + unit + apart, *far)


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
