"""Run a *job*: one call from Python, which does a few milliseconds of work on blocks of rows.

The calling thread *leads* the job. The team's other threads *follow*, and wait here between jobs.
`plan` defines block, team and arena, and `partition` defines the summed layer.
"""

import math

from fastnet.kernels.barrier import barrier
from fastnet.kernels.centring import finish_centring
from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Longs, call, hash_integers, inline, observe
from fastnet.kernels.partition import copy_weights, end_batch, takes_block
from fastnet.kernels.plan import DEFERRED, PREDICT, TRAIN, Schedule, Worker
from fastnet.kernels.step import run_block


@inline
def scheduled_rate(schedule: Schedule, step: int) -> float:
    """Return the learning rate, after any linear warm-up and cosine decay."""
    rate, warmup = schedule.rate, schedule.warmup_steps
    if step < warmup:
        return rate * (step + 1) / warmup
    if schedule.total_steps:
        rate *= 0.5 + 0.5 * math.cos(math.pi * (step - warmup) / (schedule.total_steps - warmup))
    return rate


@kernel
def run_job(worker: Worker) -> None:
    """Do this thread's share of the job's blocks."""
    plan, job = worker.plan, worker.plan.job
    # Refresh this thread's private copy of the last layers. The two offsets count from that copy,
    # so the first means the originals and 0 means the copy.
    copy_weights(worker, plan.last, -worker.share.copy, 0)
    for index in range(job.first, job.stop):
        batch, within = divmod(index, plan.batch_blocks)
        skipped = within * plan.block_rows
        worker.batch_rows = min(plan.batch_rows, job.rows - batch * plan.batch_rows)
        worker.position = batch * plan.batch_rows + skipped
        worker.rows = min(plan.block_rows, worker.batch_rows - skipped)
        worker.step = job.first_step + batch
        ends_batch = skipped + worker.rows == worker.batch_rows
        if ends_batch and job.kind == TRAIN:
            worker.rate = scheduled_rate(plan.schedule, worker.step)
            call(plan.schedule.begin_step, worker)
        if takes_block(worker, within):
            run_block(worker)
        if ends_batch and job.kind != PREDICT:
            end_batch(worker, within + 1)
            if worker.layers[0].centring != DEFERRED:
                worker.stale = 1
    finish_centring(worker)
    # Copy this thread's rows of the summed layer back to the originals. Any later layers need no
    # copying, because the leader works on their originals.
    copy_weights(worker, plan.summed, 0, -worker.share.copy)
    barrier(worker)


@kernel
def lead(worker: Worker) -> None:
    """Release the waiting threads and do the plan's job with them."""
    barrier(worker)
    call(worker.plan.run, worker)


@kernel
def follow(worker: Worker) -> None:
    """Do each job that the leader starts, until the team is dismissed."""
    barrier(worker)
    while not observe(worker.plan.team.dismissed):
        call(worker.plan.run, worker)
        barrier(worker)


@kernel
def shuffle(order: Longs, count: int, seed: int, epoch: int) -> None:
    """Do a Fisher-Yates shuffle that depends only on the seed and the epoch."""
    key = hash_integers(seed, -1 - epoch)  # Dropout's keys use the numbers from 0 up.
    for index in range(count - 1, 0, -1):
        other = int(hash_integers(key, index) * 2.0**-63 * (index + 1))
        other = min(other, index)
        order[index], order[other] = order[other], order[index]
