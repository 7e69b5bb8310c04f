"""Centre sparse inputs without filling in their zeros.

With centre m, (x - m) W + b = x W + c, where c = b - m W is the *centred bias*.

Under plain SGD the dense part of W's step, -m (step of b), is put off as well. The arena holds V,
the true weights are V - m u, and u, the *drift*, is the step that a bias has taken since the job
began. Then (x - m) W + b = x V - (x . m) u + c, and only the rows of V with a non-zero input move.
"""

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Floats, Matrix, Vec, at, inline, load, store
from fastnet.kernels.layers import weights_of
from fastnet.kernels.machine import LANES
from fastnet.kernels.plan import Block, Plan, Worker
from fastnet.kernels.products import gather, multiply, multiply_marked, scatter, store_four_dots


@kernel
def centre_bias(worker: Worker) -> None:
    plan, layer = worker.plan, worker.layers[0]
    for index in range(layer.own.panel_count):
        panel = layer.own.panels[index]
        multiply(
            Matrix(worker.centred_bias + panel.column, 0),
            weights_of(plan, panel, layer.bias_row),
            Matrix(plan.negative_centre, 0),
            1,
            weights_of(plan, panel, 0),
            1,
            plan.centred_columns,
            panel.width,
        )


@inline
def _listed_overlaps(plan: Plan, block: Block, rows: int) -> None:
    starts, entries, centre = block.row_starts, block.row_entries, plan.negative_centre
    values = Floats(entries) + 1
    for row in range(rows):
        first, stop = 2 * starts[row], 2 * starts[row + 1]
        even = odd = 0.0  # two chains of sums run twice as fast as one
        for here in range(first, stop - 2, 4):
            even += values[here] * centre[entries[here]]
            odd += values[here + 2] * centre[entries[here + 2]]
        if (stop - first) & 2:
            even += values[stop - 2] * centre[entries[stop - 2]]
        block.overlaps[row] = even + odd


@kernel
def measure_overlaps(worker: Worker) -> None:
    """-(x . m) for each row of the block."""
    block, inputs, centre = worker.block, worker.block.inputs, worker.plan.negative_centre
    if worker.layers.listed:
        _listed_overlaps(worker.plan, block, worker.rows)
        return
    for top in range(0, worker.rows, 4):
        store_four_dots(block.overlaps + top, centre, at(inputs.values, top, 0), inputs.width)


@kernel
def descend_lazily(worker: Worker) -> None:
    plan, block, own, rows = worker.plan, worker.block, worker.layers[0].own, worker.rows
    deltas, drift, centred_bias = own.deltas, worker.drift, worker.centred_bias
    factor = 1.0 if plan.direct else -worker.pace.rate
    for row in range(rows):
        pull = plan.learns_biases + plan.centre_norm + block.overlaps[row]
        for unit in range(0, own.width, LANES):
            step = load(at(deltas, row, unit).data) * factor
            store(at(deltas, row, unit).data, step)
            store(drift + unit, load(drift + unit) + step)
            store(centred_bias + unit, load(centred_bias + unit) + pull * step)
    for index in range(own.panel_count):
        panel = own.panels[index]
        weights, steps = weights_of(plan, panel, 0), at(deltas, 0, panel.column)
        if not worker.layers.listed:
            inputs, stride = block.inputs, block.inputs.values.stride
            left, marks = Matrix(inputs.values.data, 1), inputs.unit_marks
            multiply_marked(
                weights, weights, left, stride, marks, steps, inputs.units, rows, panel.width, 1
            )
        elif plan.scatters:
            scatter(weights, block.row_starts, block.row_entries, steps, rows, panel.width)
        else:
            starts, entries = block.column_starts, block.column_entries
            gather(weights, weights, starts, entries, steps, block.inputs.units, panel.width)


@kernel
def absorb_drift(worker: Worker) -> None:
    """Leave the true weights and biases in the arena."""
    plan, layer = worker.plan, worker.layers[0]
    for index in range(layer.own.panel_count):
        panel = layer.own.panels[index]
        weights, biases = weights_of(plan, panel, 0), weights_of(plan, panel, layer.bias_row)
        drift, centre = Matrix(worker.drift + panel.column, 0), Matrix(plan.negative_centre, 1)
        multiply(weights, weights, centre, 1, drift, plan.centred_columns, 1, panel.width)
        multiply(biases, biases, Matrix(plan.one, 0), 0, drift, plan.learns_biases, 1, panel.width)
    for unit in range(0, layer.own.width, LANES):
        store(worker.drift + unit, Vec(0.0))
