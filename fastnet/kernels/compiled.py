"""Kernels: Python functions that are compiled on first use and called by address."""

import ctypes
import threading
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, Generic, ParamSpec, TypeVar, get_type_hints

import numpy as np

from fastnet.kernels.language import Entry, Floats, Matrix, at
from fastnet.kernels.memory import address_of
from fastnet.kernels.structs import c_type

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

KERNELS: list["Kernel[..., Any]"] = []
_building = threading.Lock()


class Kernel(Generic[Parameters, Result]):
    """One separately compiled and cached function. Its annotations are its signature.

    Kernels call each other through symbols, so that none is optimised twice.
    """

    def __init__(
        self,
        function: Callable[Parameters, Result],
        name: str,
        built_in: bool,
        on_demand: bool = False,
    ) -> None:
        self.function = function
        self.name = name
        self.built_in = built_in
        self.on_demand = on_demand
        self.code: Any = None  # Numba's, once it is built
        self.body = 0

    @cached_property
    def address(self) -> int:
        """Of its C wrapper. The first use compiles it, or loads it from the cache."""
        from fastnet.kernels.codegen.build import build

        with _building:
            # A first run also compiles those that load on demand, so that no later one has to.
            if build([*(each for each in KERNELS if not each.on_demand), self]):
                build(KERNELS)
            check_linkage()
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


def kernel(function: Callable[Parameters, Result], variant: str = "") -> Kernel[Parameters, Result]:
    """Declare a kernel. Closures from one factory each need a `variant` name, and go by address."""
    declared = Kernel(function, f"{function.__name__}_{variant}".rstrip("_"), True, bool(variant))
    KERNELS.append(declared)
    return declared


def addressed(function: Callable[Parameters, Result]) -> Kernel[Parameters, Result]:
    """Declare a kernel that no other calls by name, so that it need load only if it is used."""
    declared = kernel(function)
    declared.on_demand = True
    return declared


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
