"""Compile each `compiled.Kernel` with Numba, or load it from the cache, and link it to the rest."""

import gc
import hashlib
import os
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from llvmlite import binding, ir
from numba.core import errors, event
from numba.core.ccallback import CFunc
from numba.extending import register_jitable

from fastnet.errors import InputTypeError
from fastnet.kernels.codegen import primitives, tiles  # noqa: F401 (importing registers their IR)
from fastnet.kernels.codegen.cache import KernelCache
from fastnet.kernels.codegen.typemap import declared_signature, implements
from fastnet.kernels.language import INLINE_FUNCTIONS
from fastnet.kernels.machine import FEATURES, L1_FLOATS, L2_FLOATS, SHAPE_NAME

# Fastmath stays off. It would break NaN checks, and let the compiler choose the order of sums.
OPTIONS = {"error_model": "numpy", "boundscheck": False, "_nrt": False}


@cache
def _cache_key() -> str:
    """Hash the processor and all the kernels' source, to go in each kernel's name.

    Numba's cache watches only a kernel's own file, so it would miss a change to what that inlines.
    """
    package = Path(__file__).parents[2]
    target = (SHAPE_NAME, L1_FLOATS, L2_FLOATS, os.environ.get("NUMBA_CPU_NAME"), FEATURES)
    digest = hashlib.sha256(repr(target).encode())
    for folder in ("kernels", "losses"):
        for source in sorted((package / folder).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:12]


class _CompileNotice(event.Listener):
    """Tells the user, once, that the wait is for the compiler."""

    given = False

    def on_start(self, _: event.Event) -> None:
        if not _CompileNotice.given:
            _CompileNotice.given = True
            notice = "fastnet: compiling kernels for this CPU (once for each kind of job)..."
            print(notice, file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass


def _compile(kernel: Any) -> Any:
    result, parameters = declared_signature(kernel.function)
    kernel.function.__qualname__ = f"{kernel.name}_{_cache_key()}"

    def attempt(cached: bool) -> Any:
        code: Any = CFunc(kernel.function, (tuple(parameters), result), locals={}, options=OPTIONS)
        if cached:
            code._cache = KernelCache(kernel.function)
        code.compile()
        return code

    if not kernel.built_in:
        try:
            return attempt(cached=False)
        except (errors.NumbaError, errors.UnsupportedBytecodeError) as error:
            raise InputTypeError(
                "Numba cannot compile the error function: it may use only arithmetic, `if`, the "
                "math module and other @numba.njit functions"
            ) from error
    with event.install_listener("numba:run_pass", _CompileNotice()):
        try:
            return attempt(cached=True)
        except RuntimeError, OSError:  # No cache folder can be written, or its disk is full.
            return attempt(cached=False)


def _link(kernel: Any) -> None:
    """Let the kernels that are compiled later call this one by name."""
    symbol = f"fastnet_{kernel.name}"
    binding.add_symbol(symbol, kernel.body)

    @implements(kernel, kernel.function)
    def _call(builder: ir.IRBuilder, *values: ir.Value) -> None:
        primitives.call_kernel(builder, symbol, *values)


def build(kernels: Iterable[Any]) -> None:
    """Make each kernel callable. Callees must come first."""
    while INLINE_FUNCTIONS:
        options = {**OPTIONS, "forceinline": True, "no_cfunc_wrapper": True}
        register_jitable(**options)(INLINE_FUNCTIONS.pop())
    # Numba makes so many objects that the garbage collector would take a seventh of its time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        for kernel in kernels:
            if kernel.code is None:
                code = _compile(kernel)
                body = code.native_name.removeprefix("cfunc.")
                kernel.body = code._library.get_pointer_to_function(body)
                if kernel.built_in:
                    _link(kernel)
                kernel.code = code
    finally:
        if was_collecting:
            gc.enable()
