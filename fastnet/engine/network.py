"""A net laid out for the kernels, with the threads that run it."""

import ctypes
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.engine.arena import Arena, Array
from fastnet.engine.rows import Indices, Rows
from fastnet.engine.split import Split
from fastnet.engine.workspace import Needs, make_workers
from fastnet.kernels.gradients import GRADIENT_FLOATS
from fastnet.kernels.memory import allocate, padded
from fastnet.kernels.plan import SPACING, Job, Plan, Source, Team
from fastnet.kernels.scoring import Scorer
from fastnet.kernels.step import follow, lead


class InputMap(NamedTuple):
    """The first layer sees (x - shift) * scale."""

    shift: NDArray[np.float64]
    scale: NDArray[np.float64]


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


class Network:
    """Runs jobs on an arena. One Python thread may use it at a time."""

    def __init__(
        self,
        arena: Arena,
        split: Split,
        inputs: InputMap,
        needs: Needs,
        scorers: list[Scorer],
        **plan_fields: Any,
    ) -> None:
        widths = arena.widths
        shift, scale = (np.require(values, np.float64, ["C", "A"]) for values in inputs)
        if (
            not shift.shape == scale.shape == widths[:1]
            or len(needs.activations) != len(widths) - 2
        ):
            raise ValueError("the scaling and activations do not fit the weights")
        # Rows are scaled in float64, so that their type cannot change the result, unless float32
        # gives the same bits.
        narrow_scale = scale.clip(0, 1e30).astype(np.float32)
        self.arena, self.split, self.needs = arena, split, needs
        self.source = Source()
        self.job = Job(
            source=self.source,
            batch_blocks=split.batch_blocks,
            batch_rows=split.block_rows * split.batch_blocks,
        )
        self._dismissed = allocate(1, np.int64)
        team = Team(
            size=split.threads,
            arrivals=allocate(split.threads * SPACING, np.int64),
            dismissed=self._dismissed,
            **_system_calls(),
        )
        self.plan = Plan(
            job=self.job,
            team=team,
            last=len(widths) - 2,
            joint=arena.joint,
            arena=arena.buffer,
            gap=arena.gap,
            size=arena.size,
            block_rows=split.block_rows,
            crew=split.crew,
            unit_parts=split.unit_parts,
            row_parts=split.row_parts,
            shift=shift,
            scale=scale,
            scales_narrowly=bool((narrow_scale == scale).all() and not shift.any()),
            narrow_scale=narrow_scale,
            zeros=allocate(max(padded(max(widths[1:])), GRADIENT_FLOATS)),
            one=np.ones(1, np.float32),
            **plan_fields,
        )
        self.workers = make_workers(arena, self.plan, split, needs, scorers)
        self._leader = ctypes.addressof(self.workers[0])

    @contextmanager
    def team(self) -> Iterator[None]:
        """Keep the other threads waiting in compiled code, where starting a job costs nothing."""
        run = follow.run

        def serve(rank: int) -> None:  # holding `self` keeps the buffers alive
            run(ctypes.addressof(self.workers[rank]))

        threads = [
            threading.Thread(target=serve, args=(rank,), name=f"fastnet-{rank}", daemon=True)
            for rank in range(1, self.split.threads)
        ]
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
        batch, within = divmod(block, self.split.batch_blocks)
        return min(batch * self.job.batch_rows + within * self.split.block_rows, count)

    def count_blocks(self, count: int) -> int:
        batches, rest = divmod(count, self.job.batch_rows)
        return batches * self.split.batch_blocks - (-rest // self.split.block_rows)

    def run_blocks(self, rows: Rows, order: Indices, first: int, stop: int) -> int:
        """Returns the number of rows in them."""
        if rows.width != self.arena.widths[0]:
            raise ValueError(f"x has {rows.width} columns, not {self.arena.widths[0]}")
        job, position = self.job, self._locate(first, len(order))
        source_order = rows.aim(self.source, order[position : self._locate(stop, len(order))])
        job.set(source_order=source_order, source_count=len(source_order))
        job.source_position, job.first, job.stop = position, first, stop
        lead.run(self._leader)
        return len(source_order)

    def score(self, rows: Rows, order: Indices, out: Array) -> None:
        """Write the output layer's pre-activations for the rows in `order`."""
        self.job.set(learning=0, rows=len(order), scores=out)
        blocks, step = self.count_blocks(len(order)), self.job_blocks(rows)
        for first in range(0, blocks, step):
            self.run_blocks(rows, order, first, min(first + step, blocks))

    def job_blocks(self, rows: Rows) -> int:
        """Blocks to a compiled call: few enough that Ctrl-C is heard and a chunk stays small."""
        blocks = min(self.split.job_rows, rows.chunk_rows) // self.split.block_rows
        return padded(max(blocks, 1), self.split.row_parts)
