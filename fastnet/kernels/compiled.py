"""A kernel is a Python function that is compiled on first use, and then called by address."""

import ctypes
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from types import FunctionType, ModuleType
from typing import Any, ClassVar, get_type_hints

import numpy as np

from fastnet.kernels.language import Entry, Floats, Matrix, at
from fastnet.kernels.memory import address_of
from fastnet.kernels.structs import c_type

_building = threading.Lock()


@dataclass(eq=False, repr=False)
class Kernel[**Parameters = ..., Result = None]:
    """One separately compiled and cached function. Its annotations are its signature.

    Kernels call each other through symbols, so that none is optimised twice.
    """

    building_seconds: ClassVar[float] = 0.0  # the time that this process has spent on all kernels

    function: Callable[Parameters, Result]
    name: str
    built_in: bool  # False for a user's function, which is not cached or linked by name
    code: Any = None  # Numba's compiled function, once it is built
    body: int = 0  # the address of that code, without the C wrapper that Python calls

    @cached_property
    def address(self) -> int:
        """The address of its C wrapper. The first use compiles or loads it and its callees."""
        # Numba is slow to import, so that waits until a kernel is needed.
        from fastnet.kernels.codegen.build import build

        with _building:
            began = time.perf_counter()
            build(_with_callees(_call_linked, set()))
            build(_with_callees(self, set()))
            check_linkage()
            Kernel.building_seconds += time.perf_counter() - began
        return int(self.code.address)

    @cached_property
    def entry(self) -> Entry:
        """The address by which other kernels `call` it."""
        return Entry(self.address and self.body)

    @cached_property
    def run(self) -> Callable[..., Result]:
        """The function for Python to call, with addresses for pointers. It releases the GIL."""
        return self.bind(self.address)

    def bind(self, address: int) -> Callable[..., Result]:
        """Wrap the machine code at `address` in a Python function with this kernel's signature."""
        kinds = get_type_hints(self.function)
        result = kinds.pop("return")
        returns = None if result is type(None) else c_type(result)
        return ctypes.CFUNCTYPE(returns, *map(c_type, kinds.values()))(address)

    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        raise TypeError(f"only kernels call {self.name} directly; Python calls its run()")


def working_clock() -> float:
    """Read a clock, in seconds, that stands still while kernels are compiled or loaded."""
    return time.perf_counter() - Kernel.building_seconds


def kernel[**Parameters, Result](
    function: Callable[Parameters, Result], variant: str = ""
) -> Kernel[Parameters, Result]:
    """Declare a kernel. Closures from one factory each need a `variant` name."""
    return Kernel(function, f"{function.__name__}_{variant}".rstrip("_"), True)


def _named_by(function: FunctionType) -> Iterator[object]:
    """Yield what a function may name: globals, members of fastnet's modules, and closure cells."""
    names = function.__code__.co_names
    for value in map(function.__globals__.get, names):
        yield value
        if isinstance(value, ModuleType) and value.__name__.startswith("fastnet."):
            yield from map(vars(value).get, names)
    yield from (cell.cell_contents for cell in function.__closure__ or ())


def _with_callees(named: object, seen: set[int]) -> Iterator[Kernel]:
    """Yield the unbuilt kernels that `named` uses, even through inline functions, callees first."""
    unbuilt = named if isinstance(named, Kernel) and named.code is None else None
    function = unbuilt.function if unbuilt else named
    if isinstance(function, FunctionType) and id(named) not in seen:
        seen.add(id(named))
        for callee in _named_by(function):
            yield from _with_callees(callee, seen)
        if unbuilt:
            yield unbuilt


@kernel
def _scale_cell(out: Floats, source: Matrix, row: int, column: int, factor: float) -> None:
    out[0] = at(source, row, column).data[0] * factor


@kernel
def _call_linked(out: Floats, values: Floats) -> None:
    _scale_cell(out, Matrix(values, 3), 2, 1, 0.5)


@cache
def check_linkage() -> None:
    """Try one call between kernels, because such calls rely on Numba's private convention."""
    out, values = np.zeros(1, np.float32), np.arange(9, dtype=np.float32).reshape(3, 3)
    _call_linked.bind(_call_linked.code.address)(address_of(out), address_of(values))
    if out[0] != values[2, 1] * 0.5:
        raise RuntimeError(
            "this version of Numba passes arguments between kernels in another way, so results "
            "would be wrong; install a version that fastnet's pyproject.toml allows"
        )
