"""Run jobs on a net, with the threads that share them.

A *job* is one call into compiled code, and a *pass* is the jobs that cover a set of rows once.
`kernels.plan` defines arena, block, stage and team.
"""

import ctypes
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fastnet.base.types import Array, Indices, Values
from fastnet.engine.arena import Arena
from fastnet.engine.bins import Bins
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.layout import Layout
from fastnet.engine.net import Net
from fastnet.engine.rows import Rows
from fastnet.engine.workspace import Workspace
from fastnet.kernels import plan as records
from fastnet.kernels.distortion import DISTORTERS
from fastnet.kernels.jobs import follow, lead, run_job
from fastnet.kernels.machine import LANES
from fastnet.kernels.memory import allocate, padded
from fastnet.kernels.per_sample import run_per_sample
from fastnet.kernels.plan import ADD, GATHER, PREDICT, SPACING, TRAIN, Schedule, Staging, Warps
from fastnet.kernels.sinks import PIECE_FLOATS
from fastnet.kernels.structs import UNUSED


class InputMap(NamedTuple):
    """How rows become inputs: (x - shift) * scale, which `bins` may then expand."""

    shift: Values
    scale: Values
    bins: Bins | None = None


class Examples(NamedTuple):
    """Rows with their targets and sample weights. Only the rows in `order` are used."""

    rows: Rows
    order: Indices
    targets: Array
    sample_weight: Array | None


class Backward(NamedTuple):
    """What the backward pass needs."""

    error: ErrorKernel | None = None  # None if there is no backward pass
    schedule: Schedule = UNUSED  # for jobs that take steps
    sends_raw: bool = False  # whether `backprop` is "split": see `kernels.plan.Plan.sends_raw`
    seed: int = 0  # for dropout
    warps: Warps = UNUSED  # for training on distorted images


FORWARD_ONLY = Backward()
ONES_THEN_ZEROS = np.array([1, 0], np.float32).repeat(LANES)


@cache
def _system_calls() -> dict[str, int | None]:
    """Return the fields of a Team that let a waiting thread yield its core or sleep."""
    if sys.platform == "win32":
        system = ctypes.windll.kernel32
        calls, length = (system.SwitchToThread, system.Sleep), 1  # in milliseconds
    else:
        system = ctypes.CDLL(None)
        calls, length = (system.sched_yield, system.usleep), 100  # in microseconds
    yield_core, sleep = (ctypes.cast(call, ctypes.c_void_p).value for call in calls)
    return {"yield_core": yield_core, "sleep": sleep, "sleep_length": length}


def _staging(inputs: InputMap, keeps_zeros: bool) -> tuple[Staging, Array]:
    """Return how rows are scaled as they are read, and the -m that `kernels.centring` needs.

    The second is UNUSED if the rows are centred as they are read, or if their centre m is 0.
    """
    shift, scale = np.zeros((2, padded(len(inputs.shift))))  # They are read in whole vectors.
    shift[: len(inputs.shift)], scale[: len(inputs.scale)] = inputs.shift, inputs.scale
    if not keeps_zeros:
        return Staging(shift=shift, scale=scale), UNUSED
    negative = allocate(len(shift))
    negative[:] = -shift * scale
    # Round the scale, so that float32 and float64 scale a row alike.
    mantissa, exponent = np.frexp(scale)
    scale = np.ldexp(np.float32(mantissa).astype(float), exponent)
    single = scale.clip(0, 1e38).astype(np.float32)
    staging = Staging(shift=np.zeros(len(shift)), scale=scale, single_scale=single)
    return staging, negative if negative.any() else UNUSED


class Runner:
    """A net's buffers and threads, ready to run jobs. One Python thread may use it at a time.

    `entries` is the most non-zeros in a block.
    """

    def __init__(
        self,
        net: Net,
        layout: Layout,
        arena: Arena,
        inputs: InputMap,
        entries: int,
        batch_rows: int,
        backward: Backward = FORWARD_ONLY,
    ) -> None:
        widths, partition = arena.widths, layout.partition
        gathers = GATHER in layout.sinks
        bins = inputs.bins
        self._columns = layout.binned_columns or widths[0]
        fits = (len(bins.levels), len(bins.centres)) if bins else (0, widths[0])
        shapes = {inputs.shift.shape, inputs.scale.shape}
        if shapes != {(self._columns,)} or fits != (layout.binned_columns, widths[0]):
            raise ValueError("the scaling does not fit the weights")
        self.arena, self.layout, self.partition = arena, layout, partition
        self.error = backward.error
        staging, negative_centre = _staging(inputs, layout.keeps_zeros)
        # Deferred centring is applied at the end of each job: see `kernels.centring`.
        self.defers = negative_centre is not UNUSED and layout.sinks[:1] == (ADD,)
        # Python sets the job's pointers to arrays, which their annotations would not allow.
        self.job: Any = records.Job(source=records.Source())
        self._dismissed = allocate(1, np.int64)
        self._arrivals = allocate(partition.threads * SPACING, np.int64)
        floats = partition.row_parts * arena.buffer.shape[1] if gathers else 0
        self.gradients = allocate(floats).reshape(partition.row_parts, -1)
        team = records.Team(
            size=partition.threads,
            arrivals=self._arrivals,
            dismissed=self._dismissed,
            **_system_calls(),
        )
        self.plan = records.Plan(
            run=(run_per_sample if partition.per_sample else run_job).entry,
            job=self.job,
            team=team,
            schedule=backward.schedule,
            staging=staging,
            warps=backward.warps,
            last=arena.last,
            summed=arena.summed,
            arena=arena.buffer,
            moments=len(arena.buffer) - 1,
            gate_count=padded(layout.binned_columns),
            size=arena.size,
            block_rows=partition.block_rows,
            batch_rows=batch_rows,
            batch_blocks=partition.batch_blocks,
            gathers=gathers,
            gradients=self.gradients if gathers else UNUSED,
            part_losses=allocate(partition.row_parts * SPACING, np.float64),
            learns=self.error is not None,
            sends_raw=backward.sends_raw,
            signed=bool(backward.sends_raw and self.error and self.error.function.signed),
            seed=backward.seed,
            zeros=allocate(max(padded(max(widths[1:])), PIECE_FLOATS)),
            ones=ONES_THEN_ZEROS,
        )
        space = Workspace(net, layout, arena, self.plan, negative_centre, bins, entries, self.error)
        self.workers = space.workers()
        self.leader = self.workers[0]

    @contextmanager
    def team(self) -> Iterator[None]:
        """Keep the other threads waiting in compiled code, where starting a job costs nothing."""
        run = follow.run if self.partition.threads > 1 else UNUSED

        def serve(rank: int) -> None:  # Holding `self` keeps the buffers alive.
            run(ctypes.addressof(self.workers[rank]))

        threads = [
            threading.Thread(target=serve, args=(rank,), name=f"fastnet-{rank}", daemon=True)
            for rank in range(1, self.partition.threads)
        ]
        self._arrivals[:] = self._dismissed[:] = 0
        try:
            for thread in threads:
                thread.start()
            yield
        finally:
            self._dismissed[0] = 1
            for thread in threads:
                if thread.is_alive():
                    thread.join()

    def _locate(self, block: int, count: int) -> int:
        """Return the position at which a block starts, in a pass over `count` rows."""
        batch, within = divmod(block, self.partition.batch_blocks)
        return min(batch * self.plan.batch_rows + within * self.partition.block_rows, count)

    def count_blocks(self, count: int) -> int:
        """Return how many blocks a pass over `count` rows has."""
        batches, rest = divmod(count, self.plan.batch_rows)
        return batches * self.partition.batch_blocks - (-rest // self.partition.block_rows)

    def job_blocks(self, rows: Rows) -> int:
        """Return how many blocks to run in one job.

        A job is short, because Python handles Ctrl-C only between jobs, and may have to copy a
        job's rows into a type that the kernels read.
        """
        partition = self.partition
        blocks = min(partition.job_rows, rows.chunk_rows) // partition.block_rows
        return padded(max(blocks, 1), partition.row_parts) * partition.block_batches

    def begin_pass(
        self, kind: int, examples: Examples, first_step: int = 0, strength: float = 1.0
    ) -> None:
        """Set the job up for any kind of pass that reads targets."""
        rows, order, targets, sample_weight = examples
        if not self.error or targets.shape != (rows.count, self.error.target_width):
            raise ValueError(f"the targets' shape {targets.shape} does not fit the net")
        job = self.job
        job.kind, job.rows, job.order, job.first_step = kind, len(order), order, first_step
        job.targets, job.weighted = targets, sample_weight is not None
        job.sample_weight = sample_weight if job.weighted else UNUSED
        job.strength = strength

    def run_blocks(self, rows: Rows, order: Indices, first: int, stop: int) -> int:
        """Run blocks `first` to `stop` as one job, and return the number of rows in it."""
        if rows.width != self._columns:
            raise ValueError(f"x has {rows.width} columns, not {self._columns}")
        job = self.job
        position = self._locate(first, len(order))
        numbers = rows.fill_source(job.source, order[position : self._locate(stop, len(order))])
        element, is_sparse = job.source.element, rows.sparse is not None
        distorts = job.kind == TRAIN and self.plan.warps is not UNUSED
        job.distort = DISTORTERS[element, is_sparse].entry if distorts else UNUSED
        job.reader = self.layout.operands[0].readers[element, is_sparse and not distorts].entry
        job.source_order, job.source_count, job.source_position = numbers, len(numbers), position
        job.first, job.stop = first, stop
        lead.run(ctypes.addressof(self.leader))
        return len(numbers)

    def run_pass(self, rows: Rows, order: Indices) -> None:
        blocks = self.count_blocks(len(order))
        step = (
            self.job_blocks(rows) if blocks > 1 else 1
        )  # This spares a call on one row some time.
        for first in range(0, blocks, step):
            self.run_blocks(rows, order, first, min(first + step, blocks))

    def forward(self, rows: Rows, order: Indices, out: Array) -> None:
        """Write the outputs' z for the rows in `order`."""
        job = self.job
        job.kind, job.rows, job.out = PREDICT, len(order), out
        self.run_pass(rows, order)
        job.out = job.source.data = UNUSED  # Let go of the caller's arrays.
