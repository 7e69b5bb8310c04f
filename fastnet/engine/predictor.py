"""Forward passes of a finished net, from any number of Python threads."""

import struct
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from fastnet.engine.arena import Arena
from fastnet.engine.layout import prediction_layout
from fastnet.engine.net import Array, Net
from fastnet.engine.rows import Rows
from fastnet.engine.runner import InputMap, Runner
from fastnet.kernels.machine import thread_limit

THREAD_WORK = 2**25  # multiply-adds that repay starting a thread
PIECE_ROWS = 2**16


class Predictor:
    """`density` is as in `training_layout`. `keeps_zeros` stages the rows uncentred."""

    def __init__(
        self,
        net: Net,
        inputs: InputMap,
        density: float | None,
        keeps_zeros: bool,
        threads: int | None,
    ) -> None:
        widths, layout = net.widths, prediction_layout(net, density, keeps_zeros)
        arena, rows = Arena(widths, layout), layout.partition.block_rows
        arena.write(arena.buffer[0], net.parameters)
        self._make_runner = partial(Runner, net, layout, arena, inputs, rows * widths[0], rows)
        self.threads, self.outputs, self._work = threads, widths[-1], arena.buffer.shape[1]
        self._idle: list[Runner] = []

    def _forward_piece(self, rows: Rows, first: int, out: Array) -> int:
        try:
            runner = self._idle.pop()
        except IndexError:
            runner = self._make_runner()
        runner.leader.peak_bits = 0
        runner.forward(rows, np.arange(first, first + len(out), dtype=np.int64), out)
        peak_bits = runner.leader.peak_bits
        self._idle.append(runner)
        return peak_bits

    def forward(self, rows: Rows, first: int, stop: int) -> tuple[Array, float]:
        """Pre-activations for these rows, and their largest scaled input (NaN if any is)."""
        out = np.empty((stop - first, self.outputs), np.float32)
        worth = len(out) * self._work // THREAD_WORK
        if worth < 2 and len(out) <= PIECE_ROWS:
            bits = self._forward_piece(rows, first, out)
        else:
            threads = max(min(worth, thread_limit(self.threads)), 1)
            step = min(-(-len(out) // threads), PIECE_ROWS, max(2**33 // self._work, 1))
            with ThreadPoolExecutor(threads) as pool:
                bits = max(
                    pool.map(
                        lambda top: self._forward_piece(rows, first + top, out[top : top + step]),
                        range(0, len(out), step),
                    )
                )
        return out, struct.unpack("f", struct.pack("i", bits))[0]
