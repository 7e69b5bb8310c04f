"""Bring the record in an older model file up to the next format version."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from fastnet.kernels.memory import padded

Record = dict[str, Any]


def _blocks_in_a_batch(record: Record) -> int:
    """How version 1 cut a batch. The numbers are part of that format: never tune them."""
    rows, density = record["settings"]["batch_size"], record["scaling"]["density"]
    widths = [record["weights"][0].shape[0], *(layer.shape[1] for layer in record["weights"])]
    hidden, vectors, inputs = widths[1:-1], padded(widths[1]) // padded(1), widths[0]
    dense, sparse = (1.1, 2.1) if rows > 4 else (3.5, 3.2)
    if density is not None and density * (vectors * sparse + 9) + 0.4 < vectors * dense + 0.6:
        inputs *= density

    def parts(size: int, smallest: int) -> int:
        return min(1 << max(size // smallest, 1).bit_length() - 1, 16)

    parameters = sum(a * padded(b) for a, b in pairwise(widths))
    blocks = -(-rows // int(min(256, max(2**24 // (inputs + sum(widths[1:])), 1))))
    passed = sum(hidden[:-1] + hidden[1:]) / 2 + padded(widths[-1]) + inputs / 5
    if rows * passed >= parameters or max(hidden, default=0) < 64:
        by_rows = parts(rows, max(32, min(rows // 2, 128)))
        blocks = padded(blocks, min(by_rows, parts(2**24, parameters)))
    return int(-(-rows // -(-rows // blocks)))


def _count_batches(record: Record) -> None:
    """An unfinished run kept its place in blocks, whose size is the engine's own affair."""
    if bookmark := record["bookmark"]:
        block = bookmark.pop("block")
        bookmark["batch"] = block and block // _blocks_in_a_batch(record)


# The first turns version 1 into version 2, in place.
MIGRATIONS: list[Callable[[Record], None]] = [_count_batches]
