"""What a layer does in each pass. Each function works on the units that the calling thread owns.

X is rows x fan_in, W is fan_in x fan_out, and the deltas D are rows x fan_out. `plan` defines
slice, panel, operand, sink, errors and deltas.
"""

from fastnet.kernels import language
from fastnet.kernels.centring import centred_biases, defer_centre_gradient
from fastnet.kernels.compiled import kernel
from fastnet.kernels.elementwise import drop
from fastnet.kernels.language import Floats, Matrix, Vec, at, call, inline, load, store
from fastnet.kernels.machine import LANES
from fastnet.kernels.maths import sign
from fastnet.kernels.plan import (
    CENTRED,
    DEFERRED,
    PREDICT,
    UNCENTRED,
    Layer,
    Slice,
    Worker,
    weights_of,
)
from fastnet.kernels.products import add_four_products, four_zeros
from fastnet.kernels.sinks import close_piece, open_piece, scale_deltas

FROM_ZERO, FROM_BIAS, FROM_OUT = range(3)  # what a product is added to


@kernel
def multiply_x_slice(worker: Worker, layer: Layer, x_slice: Slice, out: Matrix, begin: int) -> None:
    """Multiply one slice of X by its weights. `begin` says what the product is added to."""
    plan = worker.plan
    for index in range(layer.own.panel_count):
        panel = layer.own.panels[index]
        target = at(out, 0, panel.column)
        addend = target if begin == FROM_OUT else Matrix(plan.zeros, 0)
        if layer.centring != UNCENTRED:
            addend = centred_biases(worker, layer, panel, target)
        elif begin == FROM_BIAS:
            addend = Matrix(weights_of(plan, panel, layer.bias_row).data, 0)
        call(layer.operand.multiply, worker, layer, x_slice, panel, target, addend)


@inline
def _kept_fraction(worker: Worker, layer: Layer) -> float:
    """Return the fraction of the layer's units that dropout keeps."""
    return 1 - layer.dropout * worker.plan.job.strength


@inline
def apply_dropout(worker: Worker, depth: int, values: Matrix) -> None:
    plan, layer = worker.plan, worker.layers[depth]
    if layer.dropout and plan.job.kind != PREDICT:
        key = language.hash_integers(language.hash_integers(plan.seed, worker.step), depth)
        own = layer.own
        keep = _kept_fraction(worker, layer)
        drop(values, keep, key, worker.position, own.first, worker.rows, own.width)


@inline
def activate(worker: Worker, depth: int) -> None:
    """Turn a layer's z into the next layer's X."""
    own = worker.layers[depth].own
    call(worker.layers[depth].activate, own, worker.rows)
    apply_dropout(worker, depth, own.values)
    call(worker.layers[depth + 1].operand.prepare, worker, own)


@inline
def send_back(worker: Worker, layer: Layer, below: Slice) -> None:
    """Compute D W^T, which gives the errors of the slice below."""
    call(layer.operand.send_back, worker, layer, below)


@inline
def differentiate(worker: Worker, depth: int) -> None:
    """Turn a hidden layer's errors into its deltas, by multiplying by the activation's slope."""
    layer, own = worker.layers[depth], worker.layers[depth].own
    errors = own.errors
    apply_dropout(worker, depth, errors)
    if worker.plan.signed:  # Use only each error's sign, times the row's weight in the batch.
        for row in range(worker.rows):
            for unit in range(0, own.width, LANES):
                error = load(at(errors, row, unit).data)
                store(at(own.deltas, row, unit).data, sign(error) * worker.factors[row])
        errors = own.deltas
    call(layer.differentiate, own, errors, _kept_fraction(worker, layer), worker.rows)


@inline
def _sum_columns(out: Floats, matrix: Matrix, rows: int, width: int) -> None:
    """Sum each column. With four running sums, an addition need not wait for the one before."""
    for unit in range(0, width, LANES):
        a, b, c, d = four_zeros()
        for row in range(0, rows - 3, 4):
            a, b, c, d = add_four_products((a, b, c, d), Vec(1.0), at(matrix, row, unit))
        for row in range(rows & -4, rows):
            a += load(at(matrix, row, unit).data)
        store(out + unit, (a + b) + (c + d))


@kernel
def sink_gradient(worker: Worker, layer: Layer) -> None:
    """Compute the layer's gradient from its scaled deltas D, and give it to the layer's sink.

    It is X^T D for the weights, and the column sums of D for the biases.
    """
    own, rows = layer.own, worker.rows
    if own.panel_count == 0:
        return
    sums = at(own.scaled_deltas, rows, 0)
    if rows == 1 and layer.centring != CENTRED:
        sums = own.scaled_deltas
    elif layer.owns_bias:
        _sum_columns(sums.data, own.scaled_deltas, rows, own.width)
    if layer.centring == DEFERRED:
        defer_centre_gradient(worker)
    for index in range(layer.x_slice_count):
        call(layer.operand.gradient, worker, layer, layer.x_slices[index])
    if not (layer.owns_bias and layer.biases.rate):
        return
    for index in range(own.panel_count):
        panel = own.panels[index]
        out, addend = open_piece(worker, layer, panel, layer.bias_row, 1)
        for unit in range(0, panel.width, LANES):
            total = load(addend.data + unit) + load(sums.data + (panel.column + unit))
            store(out.data + unit, total)
        close_piece(worker, layer, panel, layer.bias_row, 1)


@inline
def take_gradient(worker: Worker, layer: Layer) -> None:
    scale_deltas(worker, layer)
    sink_gradient(worker, layer)
