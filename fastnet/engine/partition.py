"""How a batch is cut up, and how many threads share it.

A batch is cut into *blocks* of rows, and each long sum into *parts*, or partial sums. The cuts
depend only on the net, the batch and the inputs' density. Threads just divide the parts among
themselves, so any number of them gives the same bits. `kernels.partition` does the sharing.

Threads share a batch *by rows*, where each takes whole blocks, or *by units*, where each takes some
of every hidden layer's units. Threads that work on the same block are *sharers*.
"""

from itertools import pairwise
from typing import NamedTuple

from fastnet.engine.costs import COSTS
from fastnet.kernels.memory import padded

MOST_PARTS = 16
BLOCK_ROWS = 256  # the most rows in a block, as a rule
BLOCK_FLOATS = 2**24  # This bounds the memory for a block of a very wide net.
PART_ROWS = 32  # the fewest rows that are worth a partial sum of the gradient
PART_UNITS = 32  # the fewest units that are worth a partial sum of z
JOB_WORK = 2**27  # the forward multiply-adds in a job, which train in a few milliseconds
BARRIER_FLOATS = 200  # This many floats can pass between two cores in the time of one barrier.
# If a block has this many outputs in all, dividing its rows among the threads for the output stage
# saves more time than the extra barrier takes.
DIVIDED_OUTPUTS = 512


class Partition(NamedTuple):
    """How a batch is cut up. Threads share it by units if `unit_parts` > 1, or else by rows."""

    block_rows: int
    job_rows: int  # the most rows in one call into compiled code
    batch_blocks: int = 1  # how many blocks make up a batch
    unit_parts: int = 1  # how many partial sums, each over some units, make up a layer's z
    row_parts: int = 1  # how many partial sums, each over some rows, make up the gradient
    threads: int = 1
    divides_rows: bool = False  # whether sharers divide a block's rows for the output stage
    repeated_layers: int = 0  # how many of the last layers each sharer computes for itself
    per_sample: bool = False  # whether each row of a block is a batch, as in `kernels.per_sample`

    @property
    def block_batches(self) -> int:
        """How many batches a block holds. It is more than one only in per-sample SGD."""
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
    """Return how many threads should share `parts` equal parts.

    The most allowed is the least of `parts`, `limit`, and `worth`, the number that the work can
    keep busy. Fewer are used if they would finish in as many rounds.
    """
    most = max(min(parts, limit, int(worth)), 1)
    rounds = -(-parts // most)
    return -(-parts // rounds)


def _repeated_layers(widths: tuple[int, ...], batch_rows: int) -> int:
    """Return how many of the last layers are cheaper for each thread to repeat than to share."""

    def cost(count: int) -> float:
        """Estimate one row's cost if `count` layers are repeated, in floats passed between cores.

        The divisors convert each other kind of work into that unit.
        """
        sliced, whole = widths[1 : -1 - count], widths[-1 - count :]
        passed = sum(sliced[:-1] + sliced[1:]) / 2
        # Partial sums are read in order, so they count for only a third.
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

    `inputs` is how many of a row's inputs are multiplied: all of them, or the non-zeros.

    `by_units` and `by_rows` say which ways of sharing are allowed. `by_units` is False for a binned
    net, where each block costs a visit to every weight, so its blocks stay large. If `by_rows` is
    False, a batch is one block if memory allows.
    """
    hidden = widths[1:-1]
    parameters = count_weights(widths)
    # This is the forward multiply-adds in a batch.
    work = batch_rows * (parameters - (widths[0] - max(inputs, 1)) * padded(widths[1]))
    # A job does JOB_WORK, or as little as a quarter of it if small batches make each row slower.
    # But a job may also visit all the weights once or twice, so it does at least 30 times that much
    # work.
    job_rows = int(max(JOB_WORK / min(1 + 8 / batch_rows, 4), 30 * parameters) * batch_rows / work)
    blocks = -(-batch_rows // block_limit(widths, inputs, BLOCK_ROWS if by_rows else batch_rows))
    unit_parts = _parts(max(hidden, default=0), PART_UNITS) if by_units else 1
    # Sharing by rows passes the weights and gradients between cores. Sharing by units passes the
    # units' values and deltas, and each thread reads every row. `passed` estimates the second cost
    # for one row, in floats.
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
