"""Send errors back through a layer: D W^T in float32, which does not depend on the operand.

D is the layer's deltas and W its weights. `kernels.plan` defines operand, slice and panel.
"""

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Matrix, at, inline, load, store_totals
from fastnet.kernels.machine import LANES, TILE_VECTORS
from fastnet.kernels.marks import even_band, multiply_slice, skips
from fastnet.kernels.plan import Layer, Slice, Worker, weights_of
from fastnet.kernels.products import add_four_products, four_zeros, transpose

# Up to this many rows, dot products are faster than making a transposed copy of the weights.
DOT_ROWS = 3


@inline
def _multiply_back(worker: Worker, layer: Layer, own: Slice) -> None:
    """Compute D W^T with the usual tiles, on a transposed copy of a few rows of W at a time."""
    plan = worker.plan
    band = TILE_VECTORS * LANES
    if own.width and skips(layer.own, even_band(own.width)):
        band = even_band(own.width)
    for unit in range(0, own.width, band):
        width = min(band, own.width - unit)
        out, addend = at(own.errors, 0, unit), Matrix(plan.zeros, 0)
        weights_t = Matrix(worker.scratch, width)
        for owner in range(layer.slice_count):
            above = layer.slices[owner]
            for index in range(above.panel_count):
                panel = above.panels[index]
                weights = weights_of(plan, panel, own.first + unit)
                columns = min(panel.width, above.units - panel.column)
                transpose(at(weights_t, panel.column, 0), weights, width, columns)
            multiply_slice(out, addend, above.errors, above, weights_t, worker.rows)
            addend = out


@kernel
def dot_back(worker: Worker, layer: Layer, own: Slice, row: int) -> None:
    """Compute one row of D W^T as dot products, for two groups of four units at a time."""
    plan, out = worker.plan, at(own.errors, row, 0).data
    for unit in range(0, own.width, 8):
        # 0 if only one group is left, which is then done twice
        apart = min(own.width - unit - 4, 4)
        near = far = four_zeros()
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
