"""Buffers that Python and the kernels share. They are aligned to cache lines."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastnet.base.types import Array
from fastnet.kernels.machine import LANES, LINE_BYTES

EXTRA_ROWS = 3  # A block's matrices are this much taller, as dot products read four rows at once.
GUARD_BYTES = 3072  # This gap keeps one core's prefetcher out of what another core writes.


def padded(count: int, multiple: int = LANES) -> int:
    """Round up to a multiple, which by default is a whole vector."""
    return -(-count // multiple) * multiple


def allocate(count: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Return aligned zeros, so far from other buffers that threads never contend for a line."""
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + 2 * LINE_BYTES + GUARD_BYTES, np.uint8)
    first = -address_of(raw) % (2 * LINE_BYTES)
    return raw[first : first + size].view(dtype)


def allocate_matrix(rows: int, columns: int) -> Array:
    """Return a matrix of zeros whose rows are padded to whole vectors.

    A long row is padded to an odd number of cache lines. With an even number, the elements of a
    column would compete for a few of the cache's sets.
    """
    line = LINE_BYTES // 4
    stride = padded(max(columns, 1))
    if stride > 4 * line:
        stride = (padded(stride, line) // line | 1) * line
    return allocate(rows * stride).reshape(rows, stride)


def address_of(array: NDArray[np.generic]) -> int:
    """Read an array's address from NumPy's C struct, since `array.ctypes.data` is much slower."""
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value
