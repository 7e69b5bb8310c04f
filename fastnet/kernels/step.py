"""The training step. Every thread of a team runs it, and one thread is a team of one.

Threads either take whole blocks, or share each block as a *crew*. A crew's threads own some units
of each layer below the *joint*, and each adds its part to the joint's sums. Every thread repeats
any layer above it. The net's shape fixes the order of every sum, whatever the number of threads.
"""

import math

from fastnet.kernels.centring import absorb_drift, centre_bias, descend_lazily
from fastnet.kernels.compiled import kernel
from fastnet.kernels.copies import borrow_copy, return_copy
from fastnet.kernels.gradients import descend, settle
from fastnet.kernels.language import Matrix, at, call, inline, observe
from fastnet.kernels.layers import FROM_BIAS, FROM_OUT, FROM_ZERO, apply_dropout, project, send_back
from fastnet.kernels.marks import mark_row, mark_units
from fastnet.kernels.optimizers import Pace
from fastnet.kernels.plan import SPACING, Layer, Schedule, Worker
from fastnet.kernels.products import multiply
from fastnet.kernels.scoring import LONGEST_STRIP, export_terms, score_strip
from fastnet.kernels.staging import stage
from fastnet.kernels.team import meet, meet_crew


@inline
def _partial(worker: Worker, part: int) -> Matrix:
    plan = worker.plan
    return at(worker.partials, (worker.turn * plan.unit_parts + part) * plan.block_rows, 0)


@inline
def _add_partials(worker: Worker, top: int, count: int) -> Matrix:
    """The joint's pre-activations for these rows, which are added up as one long row."""
    plan, first = worker.plan, at(_partial(worker, 0), top, 0)
    if plan.unit_parts == 1:
        return first
    total, gap = worker.layers[plan.joint].own.values, plan.block_rows * first.stride
    others, ones = Matrix(first.data + gap, gap), Matrix(plan.one, 0)
    multiply(total, first, ones, 0, others, 1, plan.unit_parts - 1, count * first.stride)
    return total


@inline
def _scores(worker: Worker, top: int, count: int) -> Matrix:
    if worker.plan.joint == worker.plan.last:
        return _add_partials(worker, top, count)
    return at(worker.layers[worker.plan.last].own.values, top, 0)


@inline
def _join(worker: Worker, layer: Layer) -> None:
    """Leave our units' contributions to the joint, and wait for the others'."""
    worker.turn = 1 - worker.turn  # a slower teammate may still be reading the other set
    for index in range(worker.part_count):
        part = worker.first_part + index
        begin = FROM_BIAS if part == worker.plan.unit_parts - 1 else FROM_ZERO
        project(worker, layer, worker.parts[index], _partial(worker, part), begin)
    meet_crew(worker)


@kernel
def forward(worker: Worker) -> None:
    plan, rows = worker.plan, worker.rows
    if plan.centred_columns and not plan.lazy:
        centre_bias(worker)
    for depth in range(plan.last + 1):
        layer = worker.layers[depth]
        own = layer.own
        if 0 < depth < plan.joint:
            meet_crew(worker)
        if depth == plan.joint:
            _join(worker, layer)
        else:
            for index in range(layer.source_count):
                begin = FROM_OUT if index else FROM_BIAS
                project(worker, layer, layer.sources[index], own.values, begin)
        if depth == plan.last:
            return
        if depth == plan.joint:
            _add_partials(worker, 0, rows)
        call(layer.activate, own.values, rows, own.width)
        apply_dropout(worker, depth, own.values)
        if own.skip_width:
            for row in range(rows):
                mark_row(own, row)
            if plan.job.learning:  # only gradients read them
                mark_units(own, rows)


@kernel
def judge(worker: Worker, batch_rows: int) -> None:
    """Turn the outputs into losses and the output layer's deltas."""
    plan, block, rows, scorer = worker.plan, worker.block, worker.rows, worker.scorer
    own, row_weights = worker.layers[plan.last].own, block.row_weights
    first, stop = 0, rows
    if plan.shares_scoring:
        first, stop = rows * worker.rank // plan.crew, rows * (worker.rank + 1) // plan.crew
    factors, losses = worker.factors, worker.losses
    share = (-worker.pace.rate if plan.direct else 1.0) / batch_rows
    for row in range(rows):
        factors[row] = row_weights[row] * share
    for top in range(first, stop, scorer.strip):
        count = min(scorer.strip, stop - top)
        score_strip(scorer, _scores(worker, top, count), at(block.targets, top, 0), count)
        export_terms(scorer, False, factors + top, at(own.deltas, top, 0), count)
        if plan.sends_raw:
            export_terms(scorer, True, factors + top, at(own.errors, top, 0), count)
        for row in range(count):
            losses[top + row] = scorer.losses[row] * row_weights[top + row]
    if plan.shares_scoring:
        meet(worker)
    if worker.crew_rank == 0:
        total = 0.0
        for row in range(rows):
            total += losses[row]
        plan.part_losses[worker.part * SPACING] += total


@inline
def backward(worker: Worker) -> None:
    plan = worker.plan
    for depth in range(plan.last, 0, -1):
        send_back(worker, depth)
        if plan.joint >= max(depth, 2):  # teammates need our deltas, and the old weights
            meet_crew(worker)
        descend(worker, worker.layers[depth])
    if plan.lazy:
        descend_lazily(worker)
    else:
        descend(worker, worker.layers[0])
    if plan.joint > 1:  # teammates must be done with our first layer's values
        meet_crew(worker)


@inline
def emit_scores(worker: Worker) -> None:
    plan = worker.plan
    own = worker.layers[plan.last].own
    for top in range(worker.crew_rank * LONGEST_STRIP, worker.rows, plan.crew * LONGEST_STRIP):
        count = min(LONGEST_STRIP, worker.rows - top)
        scores = _scores(worker, top, count)
        for row in range(count):
            out = plan.job.scores + (worker.position + top + row) * own.units
            for unit in range(own.units):
                out[unit] = at(scores, row, unit).data[0]


@inline
def _pace(schedule: Schedule, step: int, batch_rows: int) -> Pace:
    rate, warmup = schedule.rate, schedule.warmup_steps
    if step < warmup:
        rate *= (step + 1) / warmup
    elif schedule.total_steps:
        rate *= 0.5 + 0.5 * math.cos(math.pi * (step - warmup) / (schedule.total_steps - warmup))
    first_boost = second_boost = 1.0
    if schedule.moments > 1:
        first_boost = 1 / (1 - schedule.first_decay ** (step + 1.0))
        second_boost = 1 / math.sqrt(1 - schedule.second_decay ** (step + 1.0))
    return Pace(
        rate,
        1 - rate * schedule.weight_decay,
        schedule.l2 / batch_rows,
        schedule.first_decay,
        schedule.second_decay,
        first_boost,
        second_boost,
        schedule.epsilon,
        schedule.nesterov * 1.0,
    )


@inline
def _finish_batch(worker: Worker, parts: int) -> None:
    plan = worker.plan
    if not plan.fused:
        meet(worker)
        for depth in range(plan.last + 1):
            settle(worker, worker.layers[depth], parts)
    if worker.rank == 0:
        for part in range(parts):
            worker.loss_total += plan.part_losses[part * SPACING]
            plan.part_losses[part * SPACING] = 0.0
    if not plan.fused:
        meet(worker)


@kernel
def run_job(worker: Worker) -> None:
    plan = worker.plan
    job = plan.job
    crews = plan.team.size // plan.crew
    borrow_copy(worker)
    if plan.lazy:
        centre_bias(worker)
    for index in range(job.first, job.stop):
        batch, within = divmod(index, job.batch_blocks)
        batch_rows = min(job.batch_rows, job.rows - batch * job.batch_rows)
        skipped = within * plan.block_rows
        worker.position = batch * job.batch_rows + skipped
        worker.rows = min(plan.block_rows, batch_rows - skipped)
        worker.step = job.first_step + batch
        worker.part, worker.opens_part = within % plan.row_parts, within < plan.row_parts
        ends_batch = job.learning and skipped + worker.rows == batch_rows
        if ends_batch:
            worker.pace = _pace(plan.schedule, worker.step, batch_rows)
        if worker.part % crews == worker.rank // plan.crew:
            stage(worker)
            forward(worker)
            if job.learning:
                judge(worker, batch_rows)
                backward(worker)
            else:
                emit_scores(worker)
        if ends_batch:
            _finish_batch(worker, min(within + 1, plan.row_parts))
    if plan.lazy and job.learning:
        absorb_drift(worker)
    return_copy(worker)
    meet(worker)


@kernel
def lead(worker: Worker) -> None:
    """Release the waiting threads and do the plan's job with them."""
    meet(worker)
    run_job(worker)


@kernel
def follow(worker: Worker) -> None:
    """Do each job that the leader starts, until the team is dismissed."""
    meet(worker)
    while not observe(worker.plan.team.dismissed):
        run_job(worker)
        meet(worker)
