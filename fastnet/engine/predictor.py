"""Forward passes of a finished net, from any number of Python threads."""

import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fastnet.engine.arena import Arena, Array, Parameters
from fastnet.engine.network import InputMap, Network
from fastnet.engine.rows import Rows
from fastnet.engine.split import Split, block_limit
from fastnet.engine.workspace import Needs
from fastnet.engine.zeros import Zeros
from fastnet.kernels.machine import thread_limit

BLOCK_ROWS = 96
THREAD_WORK = 2**25  # multiply-adds that repay starting a thread
PIECE_ROWS = 2**16


class Predictor:
    """With `folded`, the inputs' shift moves into the first biases, so that zeros stay zeros."""

    def __init__(
        self,
        parameters: Parameters,
        activations: tuple[str, ...],
        inputs: InputMap,
        sparse: bool,
        folded: bool,
        threads: int | None,
    ) -> None:
        weights, biases = parameters
        if sparse or folded:
            offset = np.einsum("i,ij->j", inputs.shift * inputs.scale, weights[0])
            biases = [(biases[0] - offset).astype(np.float32), *biases[1:]]
            inputs = InputMap(np.zeros_like(inputs.shift), inputs.scale)
        widths = parameters.widths
        job_rows = 2**32 // sum(layer.size for layer in weights)
        self.split = Split(min(BLOCK_ROWS, block_limit(widths, widths[0])), job_rows)
        self.arena = Arena(widths, self.split, Zeros(listed=sparse), moments=0, wide=True)
        self.arena.write(self.arena.buffer[0], Parameters(weights, biases))
        self.inputs, self.threads, self.outputs = inputs, threads, widths[-1]
        self.needs = Needs(activations, self.split.block_rows * widths[0], learning=False)
        self._idle: list[Network] = []

    def _score_piece(self, rows: Rows, first: int, out: Array) -> int:
        try:
            network = self._idle.pop()
        except IndexError:
            network = Network(self.arena, self.split, self.inputs, self.needs, [])
        worker = network.workers[0]
        worker.peak_bits = 0
        network.score(rows, np.arange(first, first + len(out), dtype=np.int64), out)
        network.source.__dict__.clear()  # let go of the caller's rows and of `out`
        del network.job.__dict__["scores"]
        peak_bits = worker.peak_bits
        self._idle.append(network)
        return peak_bits

    def score(self, rows: Rows, first: int, stop: int) -> tuple[Array, float]:
        """Pre-activations for these rows, and their largest scaled input (NaN if any is)."""
        out = np.empty((stop - first, self.outputs), np.float32)
        worth = len(out) * self.arena.gap // THREAD_WORK
        if worth < 2 and len(out) <= PIECE_ROWS:
            bits = self._score_piece(rows, first, out)
        else:
            threads = max(min(worth, thread_limit(self.threads)), 1)
            step = min(-(-len(out) // threads), PIECE_ROWS, max(2**33 // self.arena.gap, 1))
            with ThreadPoolExecutor(threads) as pool:
                bits = max(
                    pool.map(
                        lambda top: self._score_piece(rows, first + top, out[top : top + step]),
                        range(0, len(out), step),
                    )
                )
        return out, struct.unpack("f", struct.pack("i", bits))[0]
