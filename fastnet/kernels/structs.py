"""C structs that Python fills in for kernels. A wrong pointer would crash, so each is checked."""

import ctypes
from collections.abc import Callable, Sequence
from operator import index
from typing import TYPE_CHECKING, Any, Self, TypeVar, get_type_hints

import numpy as np

from fastnet.kernels.language import Bytes, Entry, Pointer
from fastnet.kernels.memory import address_of, allocate

UNUSED: Any = object()  # the only way to a null pointer, for a field that no kernel will read
Encode = Callable[[Any], Any]


class Struct(ctypes.Structure):
    """A record that kernels read and write in place. In a kernel, `[i]` steps through an array.

    Every field must be given, unless the class has a default for it.
    """

    def __init__(self, **fields: Any) -> None:
        fields = _DEFAULTS[type(self)] | fields
        if missing := FIELD_TYPES[type(self)].keys() - fields.keys():
            raise TypeError(f"{type(self).__name__} lacks {', '.join(sorted(missing))}")
        self.set(**fields)

    def set(self, **fields: Any) -> None:
        """Store numbers as they are, and arrays and structs by address, keeping them alive."""
        encoders = _ENCODERS[type(self)]
        for name, value in fields.items():
            try:
                _store(self, name, encoders[name](value))
            except TypeError as error:
                raise TypeError(f"{type(self).__name__}.{name}: {error}") from None
        self.__dict__.update(fields)

    def kept(self, name: str) -> Any:
        """The array or struct that a field points to."""
        return self.__dict__[name]

    if TYPE_CHECKING:

        def __getitem__(self, index: int) -> Self: ...

    else:

        def __setattr__(self, name: str, value: Any) -> None:
            self.set(**{name: value})


StructType = TypeVar("StructType", bound=type[Struct])
FIELD_TYPES: dict[type, dict[str, Any]] = {}
_DEFAULTS: dict[type, dict[str, Any]] = {}
_ENCODERS: dict[type, dict[str, Encode]] = {}
_store = ctypes.Structure.__setattr__


def _array_encoder(pointer: Any, strided: bool) -> Encode:
    """Any array may be read as Bytes."""
    dtype = None if pointer is Bytes else np.dtype(pointer.dtype)

    def encode(array: Any) -> Any:
        if array is UNUSED:
            return (0, 0) if strided else 0
        if not isinstance(array, np.ndarray) or (dtype is not None and array.dtype != dtype):
            raise TypeError(f"needs an array of {dtype}, not {getattr(array, 'dtype', array)!r}")
        if not (array[:1] if strided else array).flags.c_contiguous:
            raise TypeError("needs its elements side by side")
        address = address_of(array)
        return (address, array.strides[0] // array.itemsize) if strided else address

    return encode


def _encoder(kind: Any) -> Encode:
    """From a value to what a field of this kind holds, or TypeError."""
    if kind is int or kind is float:
        return index if kind is int else lambda number: number + 0.0
    if issubclass(kind, tuple):  # an address and a stride
        return _array_encoder(next(iter(get_type_hints(kind).values())), strided=True)
    if issubclass(kind, Pointer):
        return _array_encoder(kind, strided=False)

    def encode(value: Any) -> Any:
        if value is UNUSED:
            return 0
        if getattr(value, "_type_", type(value)) is not kind:  # an array of structs has a _type_
            raise TypeError(f"needs a {kind.__name__}, not {value!r}")
        return value if kind is Entry else ctypes.addressof(value)

    return encode


def c_type(kind: Any) -> Any:
    if isinstance(kind, type) and issubclass(kind, tuple):
        return ctypes.c_int64 * len(get_type_hints(kind))
    return ctypes.c_double if kind is float else ctypes.c_int64


def struct(cls: StructType) -> StructType:
    """Lay out the annotated fields of a Struct, eight bytes to a number or pointer."""
    kinds = FIELD_TYPES[cls] = get_type_hints(cls)
    _DEFAULTS[cls] = {name: value for name, value in vars(cls).items() if name in kinds}
    _ENCODERS[cls] = {name: _encoder(kind) for name, kind in kinds.items()}
    cls._fields_ = [(name, c_type(kind)) for name, kind in kinds.items()]
    return cls


def struct_array(items: Sequence[Struct]) -> Any:
    """Copies of `items` side by side, on cache lines of their own."""
    if not items:
        return UNUSED
    kind = type(items[0]) * len(items)
    array = kind.from_buffer(allocate(ctypes.sizeof(kind), np.uint8).data)
    array[:] = list(items)
    array.__dict__["items"] = items  # they own the buffers that the copies point to
    return array
