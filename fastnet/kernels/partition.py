"""How threads share a batch, and every barrier within a step. One thread is a team of one.

Threads share a batch in one of two ways. `plan` defines block and slice.

- By rows: each thread takes whole blocks, and adds to a *part*, or partial sum, of the gradient.
- By units: the threads, now called *sharers*, all work on each block. Each owns a slice of every
  layer below the *summed* layer, and adds a partial sum to that layer's z. That is usually the
  output layer. If the last layers are very small, it is an earlier one, and every thread computes
  the layers after it in full.

The net's shape fixes the parts and the order in which they are added. So the result is the same,
bit for bit, on any number of threads.
"""

from fastnet.kernels.barrier import arrive, barrier, wait
from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Matrix, at, inline, load, store
from fastnet.kernels.layers import FROM_BIAS, FROM_OUT, FROM_ZERO, multiply_x_slice
from fastnet.kernels.machine import LANES
from fastnet.kernels.plan import SPACING, TRAIN, Plan, Worker
from fastnet.kernels.products import add_rows
from fastnet.kernels.sinks import apply_gathered


@inline
def takes_block(worker: Worker, within: int) -> bool:
    """Choose the part for block `within` of a batch, and return whether this thread owns it."""
    share = worker.share
    share.row_part, share.is_first_in_part = within % share.row_parts, within < share.row_parts
    owners = worker.plan.team.size // share.sharers
    return share.row_part % owners == worker.rank // share.sharers


@inline
def wait_for_sharers(worker: Worker, needed: bool) -> None:
    if needed and worker.share.sharers > 1:
        barrier(worker)


@inline
def share_values(worker: Worker, depth: int) -> None:
    """Wait for the other threads' activations, if the next layer reads all of them.

    The summed layer does not, because each thread multiplies only its own.
    """
    wait_for_sharers(worker, depth + 1 < worker.plan.summed)


@inline
def share_deltas(worker: Worker, depth: int) -> None:
    """Wait, between sliced layers, until all deltas are written and all old weights are read."""
    wait_for_sharers(worker, worker.plan.summed > 1 and depth < worker.plan.summed)


@inline
def release_values(worker: Worker) -> None:
    """Say that this thread has read the others' values for the last time in this block."""
    if worker.plan.summed > 1 and worker.share.sharers > 1:
        arrive(worker)


@inline
def reclaim_values(worker: Worker) -> None:
    """Wait until the others have released this thread's values, as they usually have long ago."""
    if worker.plan.summed > 1 and worker.share.sharers > 1:
        wait(worker)


@inline
def _partial(worker: Worker, part: int) -> Matrix:
    """Return the buffer for one of the partial sums of the summed layer's z."""
    index = worker.share.partials_set * worker.share.unit_parts + part
    return at(worker.share.partials, index * worker.plan.block_rows, 0)


@kernel
def sum_parts(worker: Worker, depth: int, top: int, count: int) -> None:
    """Add up the partial sums for `count` rows from `top` on, into the first rows of the layer's z.

    Each partial sum's rows are contiguous, so they are treated as one long row.
    """
    plan = worker.plan
    parts = worker.share.unit_parts
    first = at(_partial(worker, 0), top, 0)
    total, gap = worker.layers[depth].own.z, plan.block_rows * first.stride
    others = Matrix(first.data + gap, gap)
    add_rows(total, first, others, parts - 1, count * first.stride, plan.ones)


@inline
def compute_z(worker: Worker, depth: int) -> None:
    """Compute z = X W + b. Partial sums of the outputs are left for `output_z` to add up."""
    share, layer = worker.share, worker.layers[depth]
    if depth != worker.plan.summed or share.unit_parts == 1:
        for index in range(layer.x_slice_count):
            begin = FROM_OUT if index else FROM_BIAS
            multiply_x_slice(worker, layer, layer.x_slices[index], layer.own.z, begin)
        return
    share.partials_set = 1 - share.partials_set  # A slower thread may still read the other set.
    for index in range(share.part_count):
        part = share.first_part + index
        begin = FROM_BIAS if part == share.unit_parts - 1 else FROM_ZERO
        multiply_x_slice(worker, layer, share.parts[index], _partial(worker, part), begin)
    wait_for_sharers(worker, True)  # Always wait: every partial sum must be complete.
    if depth < worker.plan.last:
        sum_parts(worker, depth, 0, worker.rows)


@inline
def output_z(worker: Worker, top: int, count: int) -> Matrix:
    """Return the output layer's z for `count` of the block's rows, from `top` on."""
    plan, z = worker.plan, worker.layers[worker.plan.last].own.z
    if plan.summed < plan.last or worker.share.unit_parts == 1:
        return at(z, top, 0)
    sum_parts(worker, plan.last, top, count)
    return z


@inline
def own_rows(worker: Worker, divided: int) -> tuple[int, int]:
    """Return the bounds of this thread's rows: its share if `divided`, or else the whole block."""
    rows, place, sharers = worker.rows, worker.share.place, worker.share.sharers
    return (rows * place // sharers, rows * (place + 1) // sharers) if divided else (0, rows)


@inline
def add_losses(worker: Worker) -> None:
    """Wait until every row's loss is known, and add the block's loss to its part's total."""
    wait_for_sharers(worker, worker.share.divides_rows != 0)
    if worker.share.place == 0:
        total = 0.0
        losses = worker.losses
        for row in range(worker.rows):
            total += losses[row]
        worker.plan.part_losses[worker.share.row_part * SPACING] += total


@inline
def end_batch(worker: Worker, blocks: int) -> None:
    """Finish a batch of `blocks` blocks: apply any gathered gradient, and add up the losses."""
    plan = worker.plan
    parts = min(blocks, worker.share.row_parts)
    if plan.gathers:
        barrier(worker)
        if plan.job.kind == TRAIN:
            # Each thread updates an equal stretch of the arena, rounded up to four vectors.
            stretch = -(-plan.size // (plan.team.size * 4 * LANES)) * 4 * LANES
            apply_gathered(worker, parts, worker.rank * stretch, (worker.rank + 1) * stretch)
    if worker.rank == 0:
        for part in range(parts):
            worker.loss_total += plan.part_losses[part * SPACING]
            plan.part_losses[part * SPACING] = 0.0
    if plan.gathers:
        barrier(worker)


@inline
def _copy_span(plan: Plan, source: int, target: int, count: int) -> None:
    """Copy `count` parameters and their moments from one offset in the arena to another."""
    for moment in range(1 + plan.moments):
        values = at(plan.arena, moment, 0).data
        for index in range(0, count, LANES):
            store(values + (target + index), load(values + (source + index)))


@kernel
def copy_weights(worker: Worker, top: int, source: int, target: int) -> None:
    """Copy this thread's weights between the originals and its private copy, both in the arena.

    It copies the layers from the summed one to `top`. `source` and `target` are offsets from the
    private copy, so 0 means that copy, and `-worker.share.copy` means the originals.

    A job updates the private copy. In the originals, two threads' rows lie side by side, and would
    pass back and forth between the cores, since a prefetcher reads past the end of what is asked
    for.
    """
    plan = worker.plan
    if not worker.share.copy:
        return
    for depth in range(plan.summed, top + 1):
        layer, below = worker.layers[depth], worker.layers[depth].x_slices[0]
        for index in range(layer.own.panel_count):
            panel = layer.own.panels[index]
            rows = panel.offset + below.first * panel.width
            biases = panel.offset + layer.bias_row * panel.width
            _copy_span(plan, rows + source, rows + target, below.width * panel.width)
            _copy_span(plan, biases + source, biases + target, layer.owns_bias * panel.width)
