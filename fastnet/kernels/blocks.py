"""The input and output of one block: read its rows, and find its losses or write its results.

`plan` defines block, job, stage, sharers and deltas. `output_stage` defines strip.
"""

from fastnet.kernels.centring import prepare_centring
from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Matrix, at, call, inline
from fastnet.kernels.layers import send_back
from fastnet.kernels.output_stage import export_terms, find_errors
from fastnet.kernels.partition import add_losses, output_z, own_rows, wait_for_sharers
from fastnet.kernels.plan import PREDICT, UNCENTRED, Worker


@inline
def _track_peak(worker: Worker) -> None:
    """Record the largest magnitude among the staged inputs, so that Python can check them.

    It compares their bits as integers, without the sign bit. Infinity and NaN then count as the
    largest. The column numbers among sparse entries count as tiny floats, so they do no harm.
    """
    words, peak = worker.block.staged, worker.peak_bits
    for index in range(worker.block.staged_words):
        peak = max(peak, words[index] & 0x7FFFFFFF)
    worker.peak_bits = peak


@inline
def _stage_targets(worker: Worker) -> None:
    job, block, rows = worker.plan.job, worker.block, worker.rows
    order, targets, out = job.order + worker.position, job.targets, block.targets
    for column in range(worker.output.target_width):
        for row in range(rows):
            at(out, row, column).data[0] = at(targets, order[row], column).data[0]
    for row in range(rows):
        block.sample_weight[row] = job.sample_weight[order[row]] if job.weighted else 1.0


@kernel
def stage(worker: Worker) -> None:
    """Read, distort and scale the block's rows, and copy its targets.

    Each sharer stages the whole block, which costs less than passing it between cores.
    """
    job, first = worker.plan.job, worker.layers[0]
    # `order` lists the rows to read, from this block on. It has `readable` entries.
    skipped = worker.position - job.source_position
    source, order, readable = job.source, job.source_order + skipped, job.source_count - skipped
    if job.distort:
        call(job.distort, worker, source, order, readable)
        wait_for_sharers(worker, worker.block.shares_distorted > 0)
        source, order, readable = worker.block.distorted, worker.block.in_order, worker.rows
    call(job.reader, worker, source, order, readable)
    call(first.operand.prepare, worker, worker.block.inputs)
    if first.centring != UNCENTRED:
        prepare_centring(worker)
    if job.kind == PREDICT:
        _track_peak(worker)
    else:
        _stage_targets(worker)


@kernel
def output_errors(worker: Worker) -> None:
    """Turn the outputs into losses and the output layer's deltas."""
    plan, block, output = worker.plan, worker.block, worker.output
    own, sample_weight = worker.layers[plan.last].own, block.sample_weight
    factors, losses = worker.factors, worker.losses
    fraction = 1.0 / worker.batch_rows
    for row in range(worker.rows):
        factors[row] = sample_weight[row] * fraction
    first, stop = own_rows(worker, worker.share.divides_rows)
    for top in range(first, stop, output.strip):
        count = min(output.strip, stop - top)
        find_errors(output, output_z(worker, top, count), at(block.targets, top, 0), count)
        # The second argument is `raw`: False writes dE/dz, and True writes o - t.
        export_terms(output, False, factors + top, at(own.deltas, top, 0), count)
        if plan.sends_raw:
            export_terms(output, True, factors + top, at(own.errors, top, 0), count)
        for row in range(count):
            losses[top + row] = output.losses[row] * sample_weight[top + row]
    add_losses(worker)


@kernel
def emit(worker: Worker, values: Matrix, top: int, count: int, width: int) -> None:
    """Copy results for the block's rows from `top` on to the job's `out`."""
    for row in range(count):
        out = worker.plan.job.out + (worker.position + top + row) * width
        for unit in range(width):
            out[unit] = at(values, row, unit).data[0]


@inline
def emit_outputs(worker: Worker) -> None:
    """Write the output layer's z to the job's `out`."""
    first, stop = own_rows(worker, True)  # True divides the block's rows among the sharers.
    outputs = worker.layers[worker.plan.last].own.units
    emit(worker, output_z(worker, first, stop - first), first, stop - first, outputs)


@inline
def emit_input_errors(worker: Worker) -> None:
    """Write the gradient by the inputs. It sums over all units, so the block must not be shared."""
    inputs = worker.block.input_errors
    send_back(worker, worker.layers[0], inputs)
    emit(worker, inputs.errors, 0, worker.rows, inputs.units)
