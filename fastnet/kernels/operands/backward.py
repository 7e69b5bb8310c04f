"""D W^T in float32, which is the same whatever form X has."""

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Matrix, Vec, at, inline, load, store_totals
from fastnet.kernels.machine import LANES, TILE_VECTORS
from fastnet.kernels.marks import even_strip, multiply_slice, skips
from fastnet.kernels.plan import Layer, Slice, Worker, weights_of
from fastnet.kernels.products import add_four_products, transpose

DOT_ROWS = 3


@inline
def _multiply_back(worker: Worker, layer: Layer, own: Slice) -> None:
    """D W^T with the usual tiles, on a flipped copy of a few rows of W at a time."""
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
            multiply_slice(out, start, above.errors, above, flipped, worker.rows)
            start = out


@kernel
def dot_back(worker: Worker, layer: Layer, own: Slice, row: int) -> None:
    """One row of D W^T as dot products, since so few rows cannot pay for a flipped copy."""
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
def send_back_dense(worker: Worker, layer: Layer, below: Slice) -> None:
    if worker.rows <= DOT_ROWS:
        for row in range(worker.rows):
            dot_back(worker, layer, below, row)
    else:
        _multiply_back(worker, layer, below)
