"""Kernels that run a loss formula over a strip of rows, one SIMD vector of rows at a time.

A *strip* holds some rows transposed, so that each output's values lie side by side. `formula.py`
defines *formula* and *error term*.
"""

from collections.abc import Callable
from functools import cache

from fastnet.kernels.compiled import Kernel, kernel
from fastnet.kernels.language import Matrix, Vec, store
from fastnet.kernels.machine import LANES
from fastnet.kernels.output_stage import OutputStage
from fastnet.losses.definition import ErrorFunction
from fastnet.losses.family import FAMILY
from fastnet.losses.formula import Formula, Row, each_output


def _strip_loop(formula: Formula) -> Callable[[OutputStage, int], None]:
    """Return the uncompiled function that applies `formula` to the rows of a strip."""
    function = formula.function

    def error_terms(stage: OutputStage, rows: int) -> None:
        strip = stage.strip
        for first in range(0, rows, LANES):
            row = Row(
                stage.outputs,
                Matrix(stage.z + first, strip),
                Matrix(stage.o + first, strip),
                Matrix(stage.terms + first, strip),
                stage.targets,
                Matrix(stage.t + first, strip),
                stage.losses + first,
                stage.constants,
                stage.resolutions,
                min(LANES, rows - first),
                stage.exception,
            )
            store(stage.losses + first, function(row))

    return error_terms


@each_output(by_output=False)
def given_terms(z: Vec, o: Vec, t: Vec, _: Vec) -> tuple[Vec, Vec]:
    return t * z, t


# This passes its targets on as error terms, so that a backward pass can start from any dE/dz.
GIVEN_TERMS = ErrorFunction("given_terms", {"linear": given_terms})

_BUILT_IN = {
    formula: kernel(_strip_loop(formula), formula.name)
    for error in (*FAMILY.values(), GIVEN_TERMS)
    for formula in error.formulas.values()
}


@cache
def formula_kernel(formula: Formula) -> Kernel[[OutputStage, int], None]:
    """Return the kernel that runs a formula.

    A user's formula is compiled alone and never cached on disk, because its source can change.
    """
    return _BUILT_IN.get(formula) or Kernel(_strip_loop(formula), f"custom{id(formula)}", False)
