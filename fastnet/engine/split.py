"""How a batch is cut up, and how many threads share it.

The cuts depend on the net, the batch and the inputs' density alone. Threads only take turns at the
parts, so any number of them gives the same bits.
"""

from itertools import pairwise
from typing import NamedTuple

from fastnet.kernels.memory import padded

MOST_PARTS = 16
BLOCK_ROWS = 256
BLOCK_FLOATS = 2**24  # bounds a block of a very wide net
PART_ROWS = 32  # fewer would not pay for a gradient of their own
PART_UNITS = 32
UPDATE_ROWS = 3  # an optimiser costs as much as this many rows for each of its moments
JOB_WORK = 2**27  # multiply-adds of the forward pass: a few milliseconds of training
MEETING_WORK = 12_000  # multiply-adds that a thread must have between barriers to earn its place
MEETING_FLOATS = 200  # that pass between cores in the time of one barrier


class Split(NamedTuple):
    block_rows: int
    job_rows: int  # in one compiled call
    batch_blocks: int = 1
    unit_parts: int = 1
    row_parts: int = 1
    threads: int = 1
    head_layers: int = 0  # above the joint; see `kernels.step`

    @property
    def crew(self) -> int:
        """The threads that share each block."""
        return self.threads if self.unit_parts > 1 else 1


def count_weights(widths: tuple[int, ...]) -> int:
    """With the padding units, which cost as much as the others."""
    return sum(a * padded(b) for a, b in pairwise(widths))


def block_limit(widths: tuple[int, ...], inputs: float) -> int:
    return int(min(BLOCK_ROWS, max(BLOCK_FLOATS // (inputs + sum(widths[1:])), 1)))


def _parts(size: int, smallest: int) -> int:
    """The largest power of two that leaves each part `smallest`."""
    return min(1 << max(size // smallest, 1).bit_length() - 1, MOST_PARTS)


def _threads(parts: int, worth: float, limit: int) -> int:
    """The fewest threads that finish `parts` equal parts as soon as the most allowed would."""
    most = max(min(parts, limit, int(worth)), 1)
    turns = -(-parts // most)
    return -(-parts // turns)


def _head_layers(widths: tuple[int, ...], batch_rows: int) -> int:
    """How many small last layers are cheaper for each thread to repeat than to share."""

    def cost(head_layers: int) -> float:
        """In floats passed between two cores, for one row."""
        shared, head = widths[1 : -1 - head_layers], widths[-1 - head_layers :]
        passed = sum(shared[:-1] + shared[1:]) / 2
        passed += _parts(max(shared), PART_UNITS) * padded(head[0]) / 3  # partial sums stream well
        each_batch = sum(a * b / 4 + 2 * MEETING_FLOATS for a, b in pairwise(shared))
        repeated = count_weights(head)
        return passed + repeated / 32 + sum(head) / 5 + (each_batch + repeated / 5) / batch_rows

    # The joint must not leave fewer parts than the widest layer would have.
    usable = [n for n in range(len(widths) - 2) if max(widths[1 : -1 - n]) == max(widths[1:-1])]
    return min(usable, key=cost)


def choose_split(
    widths: tuple[int, ...], inputs: float, batch_rows: int, moments: int, limit: int
) -> Split:
    """`inputs` is how many of a row's inputs are multiplied: all, or the non-zeros."""
    hidden = widths[1:-1]
    parameters = count_weights(widths)
    work = batch_rows * (parameters - (widths[0] - max(inputs, 1)) * padded(widths[1]))
    # A job may also sweep all the weights once or twice, which must not outweigh its rows.
    job_rows = int(max(JOB_WORK / min(1 + 8 / batch_rows, 4), 30 * parameters) * batch_rows / work)
    blocks = -(-batch_rows // block_limit(widths, inputs))
    unit_parts = _parts(max(hidden, default=0), PART_UNITS)
    # Row parts pass weights and gradients between cores. Unit parts pass the units' values and
    # deltas, and each thread stages every row.
    passed = sum(hidden[:-1] + hidden[1:]) / 2 + padded(widths[-1]) + inputs / 5
    row_parts = _parts(batch_rows, max(PART_ROWS, min(batch_rows // 2, 4 * PART_ROWS)))
    row_parts = min(row_parts, _parts(BLOCK_FLOATS, parameters))
    if row_parts > 1 and (batch_rows * passed >= parameters or unit_parts == 1):
        block_rows = -(-batch_rows // padded(blocks, row_parts))
        threads = _threads(row_parts, work / (2 * MEETING_WORK + 4 * parameters), limit)
        return Split(block_rows, job_rows, -(-batch_rows // block_rows), 1, row_parts, threads)
    block_rows = -(-batch_rows // blocks)
    head_layers = _head_layers(widths, batch_rows) if unit_parts > 1 and blocks == 1 else 0
    shared = len(hidden) - head_layers
    meetings = 1 if shared == 1 else 2 * shared + 1
    work += UPDATE_ROWS * moments * parameters
    threads = _threads(unit_parts, work / (meetings * MEETING_WORK), limit)
    blocks = -(-batch_rows // block_rows)
    return Split(block_rows, job_rows, blocks, unit_parts, 1, threads, head_layers)
