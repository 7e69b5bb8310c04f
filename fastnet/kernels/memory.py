"""Memory that Python and the kernels share: aligned buffers and C structs."""

import ctypes
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar, get_type_hints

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
    return array.ctypes.data


class Struct(ctypes.Structure):
    """A record that kernels read and write in place. In a kernel, `[i]` steps through an array."""

    def __init__(self, **fields: Any) -> None:
        super().__init__()
        self.set(**fields)

    def set(self, **fields: Any) -> None:
        """Store numbers as they are, and arrays and structs by address, keeping them alive."""
        kinds = FIELD_TYPES[type(self)]
        for name, value in fields.items():
            kind = kinds[name]
            if kind is not int and kind is not float:
                self.__dict__[name] = value
                if issubclass(kind, tuple):  # an address and a stride
                    value = (address_of(value), value.strides[0] // value.itemsize)
                elif isinstance(value, np.ndarray):
                    value = address_of(value)
                else:
                    value = ctypes.addressof(value)
            setattr(self, name, value)

    def kept(self, name: str) -> Any:
        """The array or struct that a field points to."""
        return self.__dict__[name]

    if TYPE_CHECKING:

        def __getitem__(self, index: int) -> Self: ...


StructType = TypeVar("StructType", bound=type[Struct])
FIELD_TYPES: dict[type, dict[str, Any]] = {}


def c_type(kind: Any) -> Any:
    if isinstance(kind, type) and issubclass(kind, tuple):
        return ctypes.c_int64 * len(get_type_hints(kind))
    return ctypes.c_double if kind is float else ctypes.c_int64


def struct(cls: StructType) -> StructType:
    """Lay out the annotated fields of a Struct, eight bytes to a number or pointer."""
    FIELD_TYPES[cls] = get_type_hints(cls)
    cls._fields_ = [(name, c_type(kind)) for name, kind in FIELD_TYPES[cls].items()]
    return cls


def struct_array(items: Sequence[Struct]) -> Any:
    """Copies of `items` side by side, on cache lines of their own."""
    kind = (type(items[0]) if items else ctypes.c_int64) * len(items)
    array = kind.from_buffer(allocate(ctypes.sizeof(kind), np.uint8).data)
    array[:] = items
    array.__dict__["items"] = items  # they own the buffers that the copies point to
    return array
