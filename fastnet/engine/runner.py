"""Run jobs on a net that is laid out in an arena, with the threads that share them."""

import ctypes
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Array, Indices
from fastnet.engine.arena import Arena
from fastnet.engine.bins import Bins
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.layout import Layout
from fastnet.engine.net import Net
from fastnet.engine.rows import Rows, empty_source
from fastnet.engine.workspace import Workspace
from fastnet.kernels.distortion import DISTORTERS
from fastnet.kernels.jobs import follow, lead, run_job
from fastnet.kernels.machine import LANES
from fastnet.kernels.memory import allocate, padded
from fastnet.kernels.plan import (
    ADD,
    GATHER,
    PREDICT,
    SPACING,
    TRAIN,
    Job,
    Plan,
    Schedule,
    Staging,
    Team,
    Warps,
)
from fastnet.kernels.sinks import PIECE_FLOATS
from fastnet.kernels.structs import UNUSED
from fastnet.kernels.turns import run_in_turn


class InputMap(NamedTuple):
    """The first layer sees (x - shift) * scale, or the inputs that `bins` make of that."""

    shift: NDArray[np.float64]
    scale: NDArray[np.float64]
    bins: Bins | None = None


class Examples(NamedTuple):
    """`targets` and `sample_weight` have a row for each of `rows`. Only those in `order` count."""

    rows: Rows
    order: Indices
    targets: Array
    sample_weight: Array | None


class Backward(NamedTuple):
    """What the backward pass needs."""

    error: ErrorKernel
    schedule: Schedule = UNUSED  # for jobs that take steps
    sends_raw: bool = False  # the split backward pass
    seed: int = 0  # for dropout
    warps: Warps = UNUSED  # for training on distorted images


ONES_THEN_ZEROS = np.array([1, 0], np.float32).repeat(LANES)
NO_ROWS = dict.fromkeys(("source_order", "order", "targets", "sample_weight", "out"), UNUSED)


@cache
def _system_calls() -> dict[str, Any]:
    if sys.platform == "win32":
        system = ctypes.windll.kernel32
        yield_core, sleep, length = system.SwitchToThread, system.Sleep, 1
    else:
        system = ctypes.CDLL(None)
        yield_core, sleep, length = system.sched_yield, system.usleep, 100
    addresses = [ctypes.cast(call, ctypes.c_void_p).value for call in (yield_core, sleep)]
    return {"yield_core": addresses[0], "sleep": addresses[1], "sleep_length": length}


def _staging(inputs: InputMap, keeps_zeros: bool) -> tuple[Staging, Array]:
    """What is done to a row as it is read, and minus any centre that is left to the first layer."""
    shift, scale = np.zeros((2, padded(len(inputs.shift))))  # they are read in whole vectors
    shift[: len(inputs.shift)], scale[: len(inputs.scale)] = inputs[:2]
    if not keeps_zeros:
        return Staging(shift=shift, scale=scale, single_scale=UNUSED), UNUSED
    negative = allocate(len(shift))
    negative[:] = -shift * scale
    mantissa, exponent = np.frexp(scale)  # so that float32 and float64 scale a row alike
    scale = np.ldexp(np.float32(mantissa).astype(float), exponent)
    single = scale.clip(0, 1e38).astype(np.float32)
    staging = Staging(shift=np.zeros(len(shift)), scale=scale, single_scale=single)
    return staging, negative if negative.any() else UNUSED


class Runner:
    """One Python thread may use it at a time. `entries` bounds the non-zeros in a block."""

    def __init__(
        self,
        net: Net,
        layout: Layout,
        arena: Arena,
        inputs: InputMap,
        entries: int,
        batch_rows: int,
        backward: Backward | None = None,
    ) -> None:
        widths, partition, gathers = arena.widths, layout.partition, GATHER in layout.sinks
        bins, self._columns = inputs.bins, layout.gates or widths[0]
        fits = (len(bins.levels), len(bins.centres)) if bins else (0, widths[0])
        shapes = {inputs.shift.shape, inputs.scale.shape}
        if shapes != {(self._columns,)} or fits != (layout.gates, widths[0]):
            raise ValueError("the scaling does not fit the weights")
        self.arena, self.layout, self.partition = arena, layout, partition
        self.error, sends_raw = backward and backward.error, bool(backward and backward.sends_raw)
        staging, negative_centre = _staging(inputs, layout.keeps_zeros)
        self.defers = negative_centre is not UNUSED and layout.sinks[:1] == (ADD,)
        # Python sets its pointers to arrays, which its annotations would not allow.
        self.job: Any = Job(source=empty_source(), distort=UNUSED, reader=UNUSED, **NO_ROWS)
        self._readers = layout.operands[0].readers
        self._dismissed = allocate(1, np.int64)
        self._arrivals = allocate(partition.threads * SPACING, np.int64)
        self.gradients = allocate(gathers * partition.row_parts * arena.buffer.shape[1])
        self.gradients = self.gradients.reshape(partition.row_parts, -1)
        self.plan = Plan(
            run=(run_in_turn if partition.in_turn else run_job).entry,
            job=self.job,
            team=Team(
                size=partition.threads,
                arrivals=self._arrivals,
                dismissed=self._dismissed,
                **_system_calls(),
            ),
            schedule=backward.schedule if backward else UNUSED,
            staging=staging,
            warps=backward.warps if backward else UNUSED,
            last=arena.last,
            summed=arena.summed,
            arena=arena.buffer,
            moments=len(arena.buffer) - 1,
            gates=padded(layout.gates),
            size=arena.size,
            block_rows=partition.block_rows,
            batch_rows=batch_rows,
            batch_blocks=partition.batch_blocks,
            gathers=gathers,
            gradients=self.gradients if gathers else UNUSED,
            part_losses=allocate(partition.row_parts * SPACING, np.float64),
            learns=backward is not None,
            sends_raw=sends_raw,
            signed=bool(sends_raw and self.error and self.error.function.signed),
            seed=backward.seed if backward else 0,
            zeros=allocate(max(padded(max(widths[1:])), PIECE_FLOATS)),
            one=ONES_THEN_ZEROS,
        )
        workspace = Workspace(
            net, layout, arena, self.plan, negative_centre, bins, entries, self.error
        )
        self.workers = workspace.workers()
        self.leader = self.workers[0]

    @contextmanager
    def team(self) -> Iterator[None]:
        """Keep the other threads waiting in compiled code, where starting a job costs nothing."""
        run = follow.run if self.partition.threads > 1 else UNUSED

        def serve(rank: int) -> None:  # holding `self` keeps the buffers alive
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
        """The position at which a block starts, in a pass over `count` rows."""
        batch, within = divmod(block, self.partition.batch_blocks)
        return min(batch * self.plan.batch_rows + within * self.partition.block_rows, count)

    def count_blocks(self, count: int) -> int:
        batches, rest = divmod(count, self.plan.batch_rows)
        return batches * self.partition.batch_blocks - (-rest // self.partition.block_rows)

    def job_blocks(self, rows: Rows) -> int:
        """Blocks to a compiled call: few enough that Ctrl-C is heard and a chunk stays small."""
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
        job, weighted = self.job, sample_weight is not None
        job.kind, job.rows, job.order, job.first_step = kind, len(order), order, first_step
        job.targets, job.weighted, job.strength = targets, weighted, strength
        job.sample_weight = sample_weight if weighted else UNUSED

    def run_blocks(self, rows: Rows, order: Indices, first: int, stop: int) -> int:
        """One job. Returns the number of rows in it."""
        if rows.width != self._columns:
            raise ValueError(f"x has {rows.width} columns, not {self._columns}")
        job, position = self.job, self._locate(first, len(order))
        within = rows.aim(job.source, order[position : self._locate(stop, len(order))])
        element, is_sparse = job.source.element, rows.sparse is not None
        distorts = job.kind == TRAIN and self.plan.warps is not UNUSED
        job.distort = DISTORTERS[element, is_sparse].entry if distorts else UNUSED
        job.reader = self._readers[element, is_sparse and not distorts].entry
        job.source_order, job.source_count, job.source_position = within, len(within), position
        job.first, job.stop = first, stop
        lead.run(ctypes.addressof(self.leader))
        return len(within)

    def run_pass(self, rows: Rows, order: Indices) -> None:
        blocks, step = self.count_blocks(len(order)), self.job_blocks(rows)
        for first in range(0, blocks, step):
            self.run_blocks(rows, order, first, min(first + step, blocks))

    def forward(self, rows: Rows, order: Indices, out: Array) -> None:
        """Write the outputs' z for the rows in `order`."""
        job = self.job
        job.kind, job.rows, job.out = PREDICT, len(order), out
        self.run_pass(rows, order)
        job.out = job.source.data = UNUSED  # let go of the caller's arrays
