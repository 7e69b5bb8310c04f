"""Check that kernels can call each other. They do so by Numba's private calling convention."""

from functools import cache

import numpy as np

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Floats, Matrix, at
from fastnet.kernels.memory import address_of


@kernel
def _scale_cell(out: Floats, source: Matrix, row: int, column: int, factor: float) -> None:
    out[0] = at(source, row, column).data[0] * factor


@kernel
def _call_linked(out: Floats, values: Floats) -> None:
    _scale_cell(out, Matrix(values, 3), 2, 1, 0.5)


@cache
def check_linkage() -> None:
    out, values = np.zeros(1, np.float32), np.arange(9, dtype=np.float32).reshape(3, 3)
    _call_linked.bind(_call_linked.code.address)(address_of(out), address_of(values))
    if out[0] != values[2, 1] * 0.5:
        raise RuntimeError(
            "this version of Numba passes arguments between kernels in another way, so results "
            "would be wrong; install a version that fastnet's pyproject.toml allows"
        )
