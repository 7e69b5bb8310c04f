"""How a batch is cut up, and how many threads share it.

A batch is cut into *blocks* of rows, and each long sum into *parts*, or partial sums. The cuts
depend only on the net, the batch and the inputs' density. Threads just divide the parts among
themselves, so any number of them gives the same bits. `kernels.partition` does the sharing.
"""

from itertools import pairwise
from typing import NamedTuple

from fastnet.engine.costs import COSTS
from fastnet.kernels.memory import padded

MOST_PARTS = 16
BLOCK_ROWS = 256
BLOCK_FLOATS = 2**24  # This bounds the memory for a block of a very wide net.
PART_ROWS = 32  # Fewer rows would not repay a gradient of their own.
PART_UNITS = 32
JOB_WORK = 2**27  # the forward multiply-adds in a job, which train in a few milliseconds
BARRIER_FLOATS = 200  # This many pass between two cores in the time of a barrier.
DIVIDED_OUTPUTS = 512  # A block with this many outputs repays one more barrier.


class Partition(NamedTuple):
    """The cuts and the threads. They share by units if `unit_parts` is over 1, or else by rows."""

    block_rows: int
    job_rows: int  # the most rows in one call into compiled code
    batch_blocks: int = 1
    unit_parts: int = 1
    row_parts: int = 1
    threads: int = 1
    divides_rows: bool = False  # whether sharers divide a block's rows for the output stage
    repeated_layers: int = 0  # how many of the last layers each sharer computes for itself
    per_sample: bool = False  # whether each row of a block is a batch, as in `kernels.per_sample`

    @property
    def block_batches(self) -> int:
        return self.block_rows if self.per_sample else 1

    @property
    def sharers(self) -> int:
        """How many threads share each block."""
        return self.threads if self.unit_parts > 1 else 1


def count_weights(widths: tuple[int, ...]) -> int:
    """Count the weights, with those of padding units, which cost as much as the others."""
    return sum(a * padded(b) for a, b in pairwise(widths))


def block_limit(widths: tuple[int, ...], inputs: float, most: int = BLOCK_ROWS) -> int:
    """Return the most rows in a block, if each row holds this many inputs."""
    return int(min(most, max(BLOCK_FLOATS // (inputs + sum(widths[1:])), 1)))


def _parts(size: int, smallest: int) -> int:
    """Return the most parts, a power of two, that leave each at least `smallest`."""
    return min(1 << max(size // smallest, 1).bit_length() - 1, MOST_PARTS)


def _threads(parts: int, worth: float, limit: int) -> int:
    """Return the fewest threads that finish `parts` equal parts as soon as the most allowed."""
    most = max(min(parts, limit, int(worth)), 1)
    rounds = -(-parts // most)
    return -(-parts // rounds)


def _repeated_layers(widths: tuple[int, ...], batch_rows: int) -> int:
    """Return how many of the last layers are cheaper for each thread to repeat than to share."""

    def cost(count: int) -> float:
        """Estimate one row's cost, in floats passed between two cores."""
        sliced, whole = widths[1 : -1 - count], widths[-1 - count :]
        passed = sum(sliced[:-1] + sliced[1:]) / 2
        # Partial sums stream well.
        passed += _parts(max(sliced), PART_UNITS) * padded(whole[0]) / 3
        each_batch = sum(a * b / 4 + 2 * BARRIER_FLOATS for a, b in pairwise(sliced))
        repeated = count_weights(whole)
        return passed + repeated / 32 + sum(whole) / 5 + (each_batch + repeated / 5) / batch_rows

    # The widest layer sets the number of parts, so it must stay sliced.
    usable = [n for n in range(len(widths) - 2) if max(widths[1 : -1 - n]) == max(widths[1:-1])]
    return min(usable, key=cost)


def choose_partition(
    widths: tuple[int, ...],
    inputs: float,
    batch_rows: int,
    moments: int,
    limit: int,
    by_units: bool = True,
    by_rows: bool = True,
) -> Partition:
    """Choose how to cut a batch, and how many threads, up to `limit`, share it.

    `inputs` is how many of a row's inputs are multiplied: all of them, or the non-zeros. Without
    `by_units`, each block costs a sweep of the weights, so blocks stay large. Without `by_rows`, a
    batch is one block if memory allows.
    """
    hidden = widths[1:-1]
    parameters = count_weights(widths)
    work = batch_rows * (parameters - (widths[0] - max(inputs, 1)) * padded(widths[1]))
    # A job may also sweep all the weights once or twice, which must not outweigh its rows.
    job_rows = int(max(JOB_WORK / min(1 + 8 / batch_rows, 4), 30 * parameters) * batch_rows / work)
    blocks = -(-batch_rows // block_limit(widths, inputs, BLOCK_ROWS if by_rows else batch_rows))
    unit_parts = _parts(max(hidden, default=0), PART_UNITS) if by_units else 1
    # Row parts pass weights and gradients between cores. Unit parts pass the units' values and
    # deltas, and each thread stages every row.
    passed = sum(hidden[:-1] + hidden[1:]) / 2 + padded(widths[-1]) + inputs / 5
    row_parts = _parts(batch_rows, max(PART_ROWS, min(batch_rows // 2, 4 * PART_ROWS)))
    row_parts = min(row_parts if by_units else _parts(blocks, 1), _parts(BLOCK_FLOATS, parameters))
    if by_rows and row_parts > 1 and (batch_rows * passed >= parameters or unit_parts == 1):
        block_rows = -(-batch_rows // padded(blocks, row_parts))
        threads = _threads(row_parts, work / (2 * COSTS.barrier_work + 4 * parameters), limit)
        return Partition(block_rows, job_rows, -(-batch_rows // block_rows), 1, row_parts, threads)
    block_rows = -(-batch_rows // blocks)
    repeated = _repeated_layers(widths, batch_rows) if unit_parts > 1 and blocks == 1 else 0
    barriers = 1 if len(hidden) - repeated == 1 else 2 * (len(hidden) - repeated) + 1
    work += COSTS.update_rows * moments * parameters
    threads = _threads(unit_parts, work / (barriers * COSTS.barrier_work), limit)
    divides = threads > 1 and not repeated and block_rows * widths[-1] >= DIVIDED_OUTPUTS
    blocks = -(-batch_rows // block_rows)
    return Partition(block_rows, job_rows, blocks, unit_parts, 1, threads, divides, repeated)
