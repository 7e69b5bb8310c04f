"""What makes up an operand."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from fastnet.kernels.compiled import Kernel, kernel
from fastnet.kernels.language import Longs, Pointer, inline, prefetch
from fastnet.kernels.plan import SOURCE_TYPES, Slice, Source, Worker

AnyKernel = Kernel[..., Any]
Reader = Callable[[type[Pointer[Any]]], AnyKernel]
PREFETCH_BYTES = 2048


class Operand(NamedTuple):
    """Every kernel takes the worker first. `source` is a slice of X."""

    prepare: AnyKernel  # (source): index it, once its values are written
    multiply: AnyKernel  # (layer, source, panel, out, start): out = start + X W
    dot: AnyKernel  # (source, vector, out): each row's product with the vector
    gradient: AnyKernel  # (layer, source): X^T D, piece by piece, into the layer's sink
    send_back: AnyKernel  # (layer, below): D W^T, the errors of our units in the layer below
    # (rows, order, known): scale the block's rows as they are read from a Source. They are the
    # first in `order`, of which `known` entries may be read. By element size and "is compressed".
    readers: Mapping[tuple[int, bool], AnyKernel]


def for_each_source(array: Reader, compressed: Reader) -> dict[tuple[int, bool], AnyKernel]:
    return {
        (size, make is compressed): make(kind)
        for size, kind in SOURCE_TYPES.items()
        for make in (array, compressed)
    }


@inline
def rows_ahead(source: Source) -> int:
    """Shuffled rows are a cache miss each, so a later one is fetched while one is read."""
    return 1 + min(PREFETCH_BYTES // (source.width * source.element), 15)


@inline
def locate_compressed(
    source: Source, data: Pointer[Any], order: Longs, row: int, known: int
) -> tuple[int, int]:
    """The bounds of a compressed row's entries. It also starts to fetch a later row."""
    coming = source.starts[order[min(row + 2, known - 1)]]
    first, stop = source.starts[order[row]], source.starts[order[row] + 1]
    for index in range(coming, coming + stop - first + 7, 8):
        prefetch(data + index)
        prefetch(source.indices + index)
    return first, stop


@kernel
def prepare_nothing(worker: Worker, source: Slice) -> None:
    pass
