"""SGD with one row in each batch, rearranged so that most of the work is done a block at a time.

The result is that of updating the weights after every row. Only the order of the sums differs.

Let s_j be row j's *scaled deltas*: its first-layer dE/dz times -rate. When row i is reached, the
first layer's weights are W + sum of x_j^T s_j over the rows j before it. So a block X takes three
phases:

1. Z = X W and the Gram matrix G = X X^T are ordinary block products.
2. Row by row, z_i = Z_i + sum of G_ij s_j. The later layers are run and updated as usual.
3. W += X^T S, once.

In phases 1 and 3, each thread takes some of the first layer's units. Every thread does the whole of
phase 2, on its own copy of the later layers, so the threads need to meet only once a block. That
copy is transposed, so that a layer with few outputs wastes no vector lanes. It belongs to the
thread's `row_worker`, a second `Worker` whose blocks have one row.

`plan` defines block, sharers, errors and deltas.
"""

from fastnet.kernels.barrier import arrive, barrier, wait
from fastnet.kernels.blocks import output_errors, stage
from fastnet.kernels.centring import finish_centring
from fastnet.kernels.compiled import kernel
from fastnet.kernels.jobs import scheduled_rate
from fastnet.kernels.language import Matrix, at, inline, load, store, store_totals
from fastnet.kernels.layers import activate, differentiate, sink_gradient
from fastnet.kernels.machine import LANES
from fastnet.kernels.partition import compute_z, copy_weights, end_batch, wait_for_sharers
from fastnet.kernels.plan import TRAIN, UNCENTRED, Worker, weights_of
from fastnet.kernels.products import (
    add_four_products,
    as_is,
    four_zeros,
    multiply_flat,
    store_four_dots,
    transpose,
    transposed,
)
from fastnet.kernels.sinks import scale_deltas
from fastnet.kernels.step import run_block


@inline
def _transpose_weights(row_worker: Worker, back: bool) -> None:
    """Copy the later layers from the arena to their transposed copies, or `back` again."""
    plan = row_worker.plan
    for depth in range(1, plan.last + 1):
        layer, inputs = row_worker.layers[depth], row_worker.layers[depth - 1].own.units
        for index in range(layer.own.panel_count):
            panel = layer.own.panels[index]
            weights, weights_t = weights_of(plan, panel, 0), at(layer.weights_t, panel.column, 0)
            units = min(panel.width, layer.own.units - panel.column)
            biases = at(weights, layer.bias_row, 0)
            copies = at(layer.weights_t, layer.own.width, panel.column)
            if back:
                transpose(weights, weights_t, units, inputs)
                transpose(Matrix(biases.data, 1), copies, 1, units)
            else:
                transpose(weights_t, weights, inputs, units)
                transpose(Matrix(copies.data, 1), biases, 1, units)


@inline
def _find_gram(worker: Worker) -> None:
    """Compute the Gram matrix, the dot product of each two rows, below its diagonal.

    The rows are stored without their centre m subtracted (see `centring`), so this uses (x - m) .
    (y - m) = x . y - x . m - y . m + m . m. The sharers take turns at pairs of rows.
    """
    layer, inputs, centre = worker.layers[0], worker.block.inputs, worker.centre
    values, gram, share = inputs.values, worker.gram, worker.share
    # Every element gains m . m, and a term for the bias. A bias acts as a weight on an input of 1,
    # but it may learn at a different rate.
    constant = layer.biases.rate / layer.weights.rate + centre.norm
    for row in range(2 * share.place, worker.rows, 2 * share.sharers):
        upper, lower = at(values, row, 0).data, at(values, row + 1, 0).data
        for top in range(0, row + 1, 4):
            first = second = four_zeros()
            for column in range(0, inputs.width, LANES):
                first = add_four_products(first, load(upper + column), at(values, top, column))
                second = add_four_products(second, load(lower + column), at(values, top, column))
            store_totals(at(gram, row, top).data, *first)
            store_totals(at(gram, row + 1, top).data, *second)
        for own in range(row, row + 2):
            for top in range(0, own, LANES):
                total = load(at(gram, own, top).data) + constant
                if layer.centring != UNCENTRED:
                    total += load(centre.overlaps + top) + centre.overlaps[own]
                store(at(gram, own, top).data, total)


@inline
def _compute_row_z(row_worker: Worker, depth: int) -> None:
    """Compute one row's z = x W + b in a later layer, from the transposed weights."""
    layer, below = row_worker.layers[depth], row_worker.layers[depth - 1].own
    z, biases = layer.own.z.data, at(layer.weights_t, layer.own.width, 0).data
    # Zero the padding units in the last vector of inputs, so that they change no weight. Reading
    # `ones` at an offset gives a mask with that many zeros at its end.
    last = below.values.data + (below.width - LANES)
    store(last, load(last) * load(row_worker.plan.ones + (below.width - below.units)))
    for unit in range(0, layer.own.units, 4):
        store_four_dots(z + unit, below.values.data, at(layer.weights_t, unit, 0), below.width)
    for unit in range(0, layer.own.width, LANES):
        store(z + unit, load(z + unit) + load(biases + unit))


@inline
def _update_layer(row_worker: Worker, depth: int) -> None:
    """Send one row's errors back through a later layer, and then update that layer."""
    layer, below = row_worker.layers[depth], row_worker.layers[depth - 1].own
    own, weights = layer.own, layer.weights_t
    zeros = Matrix(row_worker.plan.zeros, 0)
    multiply_flat(below.errors, zeros, as_is(own.errors), weights, (1, own.units, below.width))
    scale_deltas(row_worker, layer)
    size = own.units, 1, below.width
    multiply_flat(weights, weights, transposed(own.scaled_deltas), below.values, size)
    if layer.biases.rate:
        biases = at(weights, own.width, 0).data
        for unit in range(0, own.width, LANES):
            store(biases + unit, load(biases + unit) + load(own.scaled_deltas.data + unit))


@inline
def _train_row(worker: Worker, row: int) -> None:
    """Do phase 2 for one row: correct its first-layer z, then run and update the later layers."""
    plan, row_worker, layer = worker.plan, worker.row_worker, worker.layers[0]
    first = row_worker.layers[0].own
    for index in range(layer.slice_count):
        owned = layer.slices[index]
        z, deltas = at(first.z, 0, owned.first), at(worker.row_deltas, 0, owned.first)
        gram_row = as_is(at(worker.gram, row, 0))
        multiply_flat(z, at(owned.z, row, 0), gram_row, deltas, (1, row, owned.width))
    for depth in range(plan.last):
        activate(row_worker, depth)
        _compute_row_z(row_worker, depth + 1)
    output_errors(row_worker)
    for depth in range(plan.last, 0, -1):
        _update_layer(row_worker, depth)
        differentiate(row_worker, depth - 1)
    # Keep this row's s, for the later rows and for phase 3.
    first.scaled_deltas = at(worker.row_deltas, row, 0)
    scale_deltas(row_worker, row_worker.layers[0])


@inline
def _train_block(worker: Worker) -> None:
    """Do the three phases for one block."""
    plan, row_worker, block = worker.plan, worker.row_worker, worker.block
    stage(worker)
    if worker.share.sharers > 1:
        # The others may still be reading this thread's z and its rows of the Gram matrix.
        wait(worker)
    compute_z(worker, 0)
    _find_gram(worker)
    wait_for_sharers(worker, True)  # Always wait: phase 2 reads every thread's z and Gram rows.
    for row in range(worker.rows):
        row_worker.position, row_worker.step = worker.position + row, worker.step + row
        row_worker.rate = scheduled_rate(plan.schedule, row_worker.step)
        row_worker.block.targets = at(block.targets, row, 0)
        row_worker.block.sample_weight = block.sample_weight + row
        _train_row(worker, row)
    if worker.share.sharers > 1:
        arrive(worker)  # Say that this thread has finished reading them.
    sink_gradient(worker, worker.layers[0])
    end_batch(worker, 1)  # The 1 is the number of blocks whose losses are added up.


@kernel
def run_per_sample(worker: Worker) -> None:
    """Do a job as `jobs.run_job` does. Here the job's `first` and `stop` count rows, not blocks."""
    plan, job, row_worker = worker.plan, worker.plan.job, worker.row_worker
    row_worker.rows = row_worker.batch_rows = 1
    if job.kind == TRAIN:
        _transpose_weights(row_worker, False)  # from the arena to the transposed copies
    # Refresh this thread's private copy of the last layers. The two offsets count from that copy,
    # so the first means the originals and 0 means the copy.
    copy_weights(worker, plan.last, -worker.share.copy, 0)
    for position in range(job.first, job.stop, plan.block_rows):
        worker.position, worker.step = position, job.first_step + position
        worker.rows = min(plan.block_rows, job.stop - position)
        if job.kind == TRAIN:
            _train_block(worker)
        else:
            run_block(worker)
    finish_centring(worker)
    if job.kind == TRAIN and worker.rank == 0:
        _transpose_weights(row_worker, True)  # back to the arena
    barrier(worker)
