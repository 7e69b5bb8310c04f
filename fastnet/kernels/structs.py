"""C structs that Python fills in for kernels. A wrong pointer would crash, so each is checked."""

import ctypes
import reprlib
from annotationlib import Format
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Self, get_type_hints

import numpy as np

from fastnet.kernels.language import Bytes, Entry, Pointer
from fastnet.kernels.memory import address_of, allocate

if TYPE_CHECKING:
    from _ctypes import _PyCStructType
else:
    _PyCStructType = type(ctypes.Structure)  # Only the type stubs give it a name to import.

# This is the only way to spell a null pointer, for a field that no kernel will read.
UNUSED: Any = object()

FIELD_TYPES: dict[type, dict[str, type]] = {}
_DEFAULTS: dict[type, dict[str, object]] = {}
Encoded = int | tuple[int, int] | None  # an address, perhaps with a stride; None for a wrong value


def _array_encoder(pointer: Any, strided: bool) -> Callable[[object], Encoded]:
    """Return an `_encoder` for arrays. A Bytes field accepts an array of any type."""
    dtype = None if pointer is Bytes else np.dtype(pointer.dtype)

    def encode(array: object) -> Encoded:
        if not isinstance(array, np.ndarray) or (dtype is not None and array.dtype != dtype):
            return None
        if not strided:
            return address_of(array) if array.flags.c_contiguous else None
        between_rows, within_row = array.strides
        is_row_packed = within_row == array.itemsize or array.shape[1] == 1
        return (address_of(array), between_rows // array.itemsize) if is_row_packed else None

    return encode


def _encoder(kind: type) -> Callable[[Any], Encoded]:
    """Return a function that gives what a field of this kind stores for a value."""
    if issubclass(kind, tuple):  # It holds an address and a stride.
        return _array_encoder(next(iter(get_type_hints(kind).values())), strided=True)
    if issubclass(kind, Pointer):
        return _array_encoder(kind, strided=False)
    if kind is Entry:
        return lambda value: value if type(value) is Entry else None
    # An array of structs names their class as its `_type_`.
    return lambda value: (
        ctypes.addressof(value) if getattr(value, "_type_", type(value)) is kind else None
    )


class _PointerField:
    """A field that checks its value. It has no `__get__`, so Python reads back what it set."""

    def __init__(self, name: str, kind: type, raw: Any) -> None:
        self._name, self._kind = name, kind
        self._encode = _encoder(kind)
        self._store = raw.__set__
        self._null = (0, 0) if issubclass(kind, tuple) else 0
        self.offset = raw.offset

    def __set__(self, record: Struct, value: object) -> None:
        encoded = self._null if value is UNUSED else self._encode(value)
        if encoded is None:
            field = f"{type(record).__name__}.{self._name}"
            raise TypeError(f"{field} needs {self._kind.__name__}, not {reprlib.repr(value)}")
        self._store(record, encoded)
        record.__dict__[self._name] = value


def c_type(kind: type) -> Any:
    if isinstance(kind, type) and issubclass(kind, tuple):
        return ctypes.c_int64 * len(get_type_hints(kind))
    return ctypes.c_double if kind is float else ctypes.c_int64


class _StructType(_PyCStructType):
    """Lays out the annotated fields of each Struct, eight bytes to a number or pointer."""

    def __init__(cls, *definition: Any) -> None:
        super().__init__(*definition)
        # A struct may point to its own kind, whose name is not bound until its class is complete.
        kinds = get_type_hints(cls, localns={cls.__name__: cls}, format=Format.FORWARDREF)
        FIELD_TYPES[cls] = kinds
        _DEFAULTS[cls] = {name: value for name, value in vars(cls).items() if name in kinds}
        cls._fields_ = [(name, c_type(kind)) for name, kind in kinds.items()]
        for name, kind in kinds.items():
            if kind not in (int, float):  # Numbers are checked by ctypes itself.
                setattr(cls, name, _PointerField(name, kind, getattr(cls, name)))


class Struct(ctypes.Structure, metaclass=_StructType):
    """A record that kernels read and write in place. In a kernel, `[i]` steps through an array.

    Every field must be given, unless the class has a default for it. Python sets a pointer field to
    an array or a struct, which the record then keeps alive.
    """

    def __init__(self, **fields: object) -> None:
        fields = _DEFAULTS[type(self)] | fields
        declared = FIELD_TYPES[type(self)].keys()
        if fields.keys() != declared:
            wrong = ", ".join(sorted(fields.keys() ^ declared))
            raise TypeError(f"{type(self).__name__} has missing or unknown fields: {wrong}")
        for name, value in fields.items():
            setattr(self, name, value)

    if TYPE_CHECKING:

        def __getitem__(self, index: int) -> Self: ...


@cache
def _array_type(kind: type[Struct], count: int) -> type[ctypes.Array[Struct]]:
    """Cache an array type. ctypes would make it anew, which burdens the garbage collector."""
    return kind * count


def struct_array(items: Sequence[Struct]) -> Any:
    """Copy `items` into an array that has its cache lines to itself."""
    if not items:
        return UNUSED
    kind = _array_type(type(items[0]), len(items))
    array = kind.from_buffer(allocate(ctypes.sizeof(kind), np.uint8).data)
    array[:] = list(items)
    array.__dict__["items"] = items  # They own the buffers that the copies point to.
    return array


def on_own_lines[Record: Struct](record: Record) -> Record:
    """Copy a struct that a kernel will write, so that it shares no cache line with other data."""
    copy: Record = struct_array([record])[0]
    copy.__dict__.update(record.__dict__)
    return copy
