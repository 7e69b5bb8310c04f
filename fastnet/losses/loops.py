"""Run a formula over a strip of rows."""

from collections.abc import Callable
from functools import cache
from typing import Any

from fastnet.kernels.compiled import Kernel, kernel
from fastnet.kernels.language import Matrix, Vec, store
from fastnet.kernels.machine import LANES
from fastnet.kernels.output_stage import OutputStage
from fastnet.losses.definition import ErrorFunction
from fastnet.losses.family import FAMILY
from fastnet.losses.formula import Formula, Row, each_output


def _strip_loop(formula: Formula) -> Callable[[OutputStage, int], None]:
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


# Its targets are its error terms, so the backward pass can start from any slopes by z.
GIVEN_TERMS = ErrorFunction("given_terms", {"linear": given_terms})

_BUILT_IN = {
    formula: kernel(_strip_loop(formula), formula.name)
    for formula in dict.fromkeys(
        f for error in (*FAMILY.values(), GIVEN_TERMS) for f in error.formulas.values()
    )
}


@cache
def formula_kernel(formula: Formula) -> Kernel[..., Any]:
    """A user's formula is compiled alone and never cached on disk, since its source can change."""
    return _BUILT_IN.get(formula) or Kernel(_strip_loop(formula), f"custom{id(formula)}", False)
