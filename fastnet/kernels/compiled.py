"""Kernels: Python functions that are compiled on first use and called by address."""

import ctypes
import threading
import time
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from types import FunctionType
from typing import Any, ClassVar, get_type_hints

import numpy as np

from fastnet.kernels.language import Entry, Floats, Matrix, at
from fastnet.kernels.memory import address_of
from fastnet.kernels.structs import c_type

_building = threading.Lock()


class Kernel[**Parameters, Result]:
    """One separately compiled and cached function. Its annotations are its signature.

    Kernels call each other through symbols, so that none is optimised twice.
    """

    building_seconds: ClassVar[float] = 0.0  # spent on them all, in this process

    def __init__(self, function: Callable[Parameters, Result], name: str, built_in: bool) -> None:
        self.function = function
        self.name = name
        self.built_in = built_in
        self.code: Any = None  # Numba's, once it is built
        self.body = 0

    @cached_property
    def address(self) -> int:
        """Of its C wrapper. The first use compiles it and its callees, or loads them."""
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
        """For other kernels to `call`."""
        return Entry(self.address and self.body)

    @cached_property
    def run(self) -> Callable[..., Result]:
        """The kernel for Python to call, with addresses for pointers. It releases the GIL."""
        return self.bind(self.address)

    def bind(self, address: int) -> Callable[..., Result]:
        kinds = get_type_hints(self.function)
        result = kinds.pop("return")
        returns = None if result is type(None) else c_type(result)
        return ctypes.CFUNCTYPE(returns, *map(c_type, kinds.values()))(address)

    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        raise TypeError(f"only kernels call {self.name} directly; Python calls its run()")


def working_clock() -> float:
    """Seconds that stand still while kernels are compiled or loaded."""
    return time.perf_counter() - Kernel.building_seconds


def kernel[**Parameters, Result](
    function: Callable[Parameters, Result], variant: str = ""
) -> Kernel[Parameters, Result]:
    """Declare a kernel. Closures from one factory each need a `variant` name."""
    return Kernel(function, f"{function.__name__}_{variant}".rstrip("_"), True)


def _with_callees(named: Any, seen: set[int]) -> Iterator[Kernel[..., Any]]:
    """The unbuilt kernels that this names, through inline functions too. Callees come first."""
    is_unbuilt = isinstance(named, Kernel) and named.code is None
    function = named.function if is_unbuilt else named
    if isinstance(function, FunctionType) and id(named) not in seen:
        seen.add(id(named))
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        for callee in (*map(function.__globals__.get, function.__code__.co_names), *enclosed):
            yield from _with_callees(callee, seen)
        if is_unbuilt:
            yield named


@kernel
def _scale_cell(out: Floats, source: Matrix, row: int, column: int, factor: float) -> None:
    out[0] = at(source, row, column).data[0] * factor


@kernel
def _call_linked(out: Floats, values: Floats) -> None:
    _scale_cell(out, Matrix(values, 3), 2, 1, 0.5)


@cache
def check_linkage() -> None:
    """Kernels call each other by Numba's private convention, so one such call is tried first."""
    out, values = np.zeros(1, np.float32), np.arange(9, dtype=np.float32).reshape(3, 3)
    _call_linked.bind(_call_linked.code.address)(address_of(out), address_of(values))
    if out[0] != values[2, 1] * 0.5:
        raise RuntimeError(
            "this version of Numba passes arguments between kernels in another way, so results "
            "would be wrong; install a version that fastnet's pyproject.toml allows"
        )
