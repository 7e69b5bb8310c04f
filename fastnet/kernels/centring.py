"""Centre the first layer's inputs without subtracting anything from them.

Subtracting the means would turn a sparse row's zeros into non-zeros. So the rows are left as they
are, and the products are corrected instead.

With centre m, (x - m) W + b = x W + c, where c = b - m W is the *centred bias*. The gradient
(X - m)^T D is X^T D minus a *dense term*, which is m times the column sums of the deltas D. A
CENTRED layer applies that term in every step.

Under plain SGD the dense term is DEFERRED to the end of the job. Until then the arena holds V, and
the true weights are V - m u. Here u, the *drift*, is the sum of the deltas times -rate since the
job began. So (x - m) W + b is x V - (x . m) u + c, and a step changes only the rows of V whose
input is not zero.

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
    worker: Worker, out: Matrix, addend: Matrix, panel: Panel, row: int, rows: int
) -> None:
    """Add the dense term of the gradient to `addend`, for `rows` of the panel's rows."""
    sums = at(worker.layers[0].own.scaled_deltas, worker.rows, panel.column)
    multiply(out, addend, Strided(worker.centre.negative + row, 1, 1), sums, (rows, 1, panel.width))


@kernel
def defer_centre_gradient(worker: Worker) -> None:
    """Update u and c for the block, instead of adding the dense term to the weights."""
    centre, layer = worker.centre, worker.layers[0]
    deltas, width = layer.own.scaled_deltas, layer.own.width
    drift, biases = centre.drift, centre.biases
    for row in range(worker.rows):
        # c = b - m W changes through b, and also through W, by -m . (x - m) = m . m - x . m.
        effect = layer.biases.rate / layer.weights.rate + centre.norm + centre.overlaps[row]
        for unit in range(0, width, LANES):
            change = load(at(deltas, row, unit).data)
            store(drift + unit, load(drift + unit) + change)
            store(biases + unit, load(biases + unit) + effect * change)


@kernel
def finish_centring(worker: Worker) -> None:
    """Apply any deferred dense term at the end of a job, so that the arena holds true weights."""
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
