"""Helpers for the kernels that read the caller's rows, which a `plan.Source` describes."""

from collections.abc import Callable
from typing import Any

from fastnet.kernels.compiled import Kernel
from fastnet.kernels.language import Bytes, Doubles, Floats, Longs, Pointer, inline, prefetch
from fastnet.kernels.plan import Source

SourcePointer = Bytes | Floats | Doubles
KernelMaker = Callable[[type[SourcePointer]], Kernel]
# These are keyed by the size of a Source's elements, and by whether its rows are compressed.
SourceKernels = dict[tuple[int, bool], Kernel]
PREFETCH_BYTES = 2048  # roughly how far ahead to prefetch, up to 16 rows


def for_each_source(array: KernelMaker, compressed: KernelMaker) -> SourceKernels:
    """Make a kernel for each type of element, for arrays and for compressed rows."""
    return {
        (size, make is compressed): make(kind)
        for size, kind in ((1, Bytes), (4, Floats), (8, Doubles))
        for make in (array, compressed)
    }


@inline
def rows_ahead(source: Source) -> int:
    """Return how many rows ahead to prefetch. Each shuffled row would be a cache miss."""
    return 1 + min(PREFETCH_BYTES // (source.width * source.element), 15)


@inline
def locate_compressed(
    source: Source, data: Pointer[Any], order: Longs, row: int, readable: int
) -> tuple[int, int]:
    """Return the bounds of a compressed row's entries, and prefetch a later row."""
    coming = source.starts[order[min(row + 2, readable - 1)]]
    first, stop = source.starts[order[row]], source.starts[order[row] + 1]
    for index in range(coming, coming + stop - first + 7, 8):
        prefetch(data + index)
        prefetch(source.indices + index)
    return first, stop
