"""Forward passes of trained nets, which any number of Python threads may ask for at once."""

import struct
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from fastnet.base.processor import thread_limit
from fastnet.base.types import Array
from fastnet.engine.arena import Arena
from fastnet.engine.layout import prediction_layout
from fastnet.engine.net import Net
from fastnet.engine.partition import count_weights
from fastnet.engine.rows import Rows
from fastnet.engine.runner import InputMap, Runner

THREAD_WORK = 2**25  # Each thread needs this many multiply-adds to be worth starting.
TASK_ROWS = 2**16  # the most rows that a thread takes at a time


class Predictor:
    """Gives the z of several nets of one shape.

    `density` is as in `training_layout`. `keeps_zeros` is as in `Layout`.
    """

    def __init__(
        self,
        nets: Sequence[Net],
        inputs: InputMap,
        density: float | None,
        keeps_zeros: bool,
        threads: int | None,
    ) -> None:
        widths = nets[0].widths
        layout = prediction_layout(nets[0], density, keeps_zeros)
        rows = layout.partition.block_rows
        self._makers = []
        for net in nets:
            arena = Arena(widths, layout)
            arena.write(arena.buffer[0], net.parameters)
            self._makers.append(partial(Runner, net, layout, arena, inputs, rows * widths[0], rows))
        self.threads = threads
        self.outputs = widths[-1]
        # A binned column costs about as much as four inputs.
        multiplied = 4 * layout.binned_columns or widths[0]
        self._work = len(nets) * count_weights((multiplied, *widths[1:]))
        self._idle: list[list[Runner]] = []

    def _forward_task(self, rows: Rows, first: int, out: Array) -> int:
        """Fill `out` for the rows from `first` on, and return the bits of their largest input."""
        try:
            runners = self._idle.pop()
        except IndexError:
            runners = [make() for make in self._makers]
        order = np.arange(first, first + out.shape[1], dtype=np.int64)
        runners[0].leader.peak_bits = 0
        for runner, z in zip(runners, out, strict=True):
            runner.forward(rows, order, z)
        peak_bits = runners[0].leader.peak_bits
        self._idle.append(runners)
        return peak_bits

    def forward(self, rows: Rows, first: int, stop: int) -> tuple[Array, float]:
        """Return z as nets x rows x outputs, and the largest scaled input, or NaN if any is NaN."""
        count = stop - first
        out = np.empty((len(self._makers), count, self.outputs), np.float32)
        worth = count * self._work // THREAD_WORK
        if worth < 2 and count <= TASK_ROWS:
            bits = self._forward_task(rows, first, out)
        else:
            threads = max(min(worth, thread_limit(self.threads)), 1)
            # A task does at most 2^33 multiply-adds.
            step = min(-(-count // threads), TASK_ROWS, max(2**33 // self._work, 1))
            firsts = range(first, stop, step)
            outs = [out[:, top : top + step] for top in range(0, count, step)]
            with ThreadPoolExecutor(threads) as pool:
                bits = max(pool.map(partial(self._forward_task, rows), firsts, outs))
        return out, struct.unpack("f", struct.pack("i", bits))[0]
