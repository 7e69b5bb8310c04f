"""Centre the first layer's inputs without filling in their zeros, whatever the operand.

With centre m, (x - m) W + b = x W + c, where c = b - m W is the *centred bias*. The gradient
(X - m)^T D is X^T D, less m times the column sums of D.

Under plain SGD that dense term is DEFERRED to the end of the job. Until then the arena holds V, and
the true weights are V - m u. Here u, the *drift*, is the step that a bias has taken since the job
began. So (x - m) W + b is x V - (x . m) u + c, and only the rows of V with a non-zero input move.

`plan` defines operand, job, arena and panel.
"""

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Matrix, Strided, Vec, at, call, inline, load, store
from fastnet.kernels.machine import LANES
from fastnet.kernels.plan import DEFERRED, TRAIN, Layer, Panel, Worker, weights_of
from fastnet.kernels.products import multiply


@kernel
def prepare_centring(worker: Worker) -> None:
    """Bring c up to date and find each row's -(x . m), before a block's forward pass."""
    plan, layer, centre = worker.plan, worker.layers[0], worker.centre
    inputs = worker.block.inputs
    negative = Strided(centre.negative, 0, 1)
    if worker.stale:
        for index in range(layer.own.panel_count):
            panel = layer.own.panels[index]
            out, weights = Matrix(centre.biases + panel.column, 0), weights_of(plan, panel, 0)
            size = 1, inputs.units, panel.width
            multiply(out, at(weights, layer.bias_row, 0), negative, weights, size)
    worker.stale = 0
    if layer.centring == DEFERRED and plan.job.kind == TRAIN:
        call(layer.operand.dot, worker, inputs, centre.negative, centre.overlaps)


@inline
def centred_biases(worker: Worker, layer: Layer, panel: Panel, space: Matrix) -> Matrix:
    """Return the matrix to which the panel's x W is added. It may be written to `space`."""
    centre = worker.centre
    biases = Matrix(centre.biases + panel.column, 0)
    if layer.centring != DEFERRED or worker.plan.job.kind != TRAIN:
        return biases
    overlaps, drift = Strided(centre.overlaps, 1, 1), Matrix(centre.drift + panel.column, 0)
    multiply(space, biases, overlaps, drift, (worker.rows, 1, panel.width))
    return space


@kernel
def add_centre_gradient(
    worker: Worker, out: Matrix, start: Matrix, panel: Panel, row: int, count: int
) -> None:
    """Add the dense term of the gradient to `start`, for `count` of the panel's rows."""
    sums = at(worker.layers[0].own.steps, worker.rows, panel.column)
    multiply(out, start, Strided(worker.centre.negative + row, 1, 1), sums, (count, 1, panel.width))


@kernel
def defer_centre_gradient(worker: Worker) -> None:
    """Add the block's steps to u and c, instead of adding the dense term to the weights."""
    centre, layer = worker.centre, worker.layers[0]
    steps, width = layer.own.steps, layer.own.width
    drift, biases = centre.drift, centre.biases
    for row in range(worker.rows):
        effect = layer.biases.rate / layer.weights.rate + centre.norm + centre.overlaps[row]
        for unit in range(0, width, LANES):
            step = load(at(steps, row, unit).data)
            store(drift + unit, load(drift + unit) + step)
            store(biases + unit, load(biases + unit) + effect * step)


@kernel
def finish_centring(worker: Worker) -> None:
    """Leave the true weights in the arena, at the end of a job."""
    plan, centre, own = worker.plan, worker.centre, worker.layers[0].own
    worker.stale |= plan.learns
    if worker.layers[0].centring != DEFERRED or plan.job.kind != TRAIN:
        return
    negative = Strided(centre.negative, 1, 1)
    inputs = worker.block.inputs.units
    for index in range(own.panel_count):
        panel = own.panels[index]
        weights, drift = weights_of(plan, panel, 0), Matrix(centre.drift + panel.column, 0)
        multiply(weights, weights, negative, drift, (inputs, 1, panel.width))
    for unit in range(0, own.width, LANES):
        store(centre.drift + unit, Vec(0.0))
