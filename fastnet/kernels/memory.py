"""Memory that Python and the kernels share: buffers that are aligned to cache lines."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastnet.kernels.machine import LANES, LINE_BYTES

GUARD_BYTES = 3072  # between what two threads write, for a core's prefetcher to run out in


def padded(count: int, multiple: int = LANES) -> int:
    return -(-count // multiple) * multiple


def allocate(count: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Aligned zeros, far enough from any others that threads never contend for a line."""
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + 2 * LINE_BYTES + GUARD_BYTES, np.uint8)
    first = -address_of(raw) % (2 * LINE_BYTES)
    return raw[first : first + size].view(dtype)


def allocate_matrix(rows: int, columns: int) -> NDArray[np.float32]:
    """Zeros in whole vectors. Long rows span an odd number of lines, to use every cache set."""
    line = LINE_BYTES // 4
    stride = padded(max(columns, 1))
    if stride > 4 * line:
        stride = (padded(stride, line) // line | 1) * line
    return allocate(rows * stride).reshape(rows, stride)


def address_of(array: NDArray[Any]) -> int:
    """NumPy's C layout puts it first in the object. `array.ctypes.data` is much slower."""
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value
