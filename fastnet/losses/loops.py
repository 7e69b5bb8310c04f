"""Turn a formula for one output into a kernel for a strip. All have one signature."""

import math
from collections.abc import Callable
from typing import Any

from fastnet.kernels.compiled import Kernel, kernel
from fastnet.kernels.language import Floats, Vec, inline, load, store
from fastnet.kernels.machine import LANES
from fastnet.kernels.scoring import Scorer
from fastnet.losses.definition import Formula
from fastnet.losses.family import FAMILY

StripLoop = Callable[[Scorer, int], None]


def _each_output(formula: Formula) -> StripLoop:
    function, by_output = formula.function, formula.by_output

    def error_terms(scorer: Scorer, rows: int) -> None:
        strip = scorer.strip
        z, o, t, terms, settings = scorer.z, scorer.o, scorer.t, scorer.terms, scorer.settings
        for row in range(0, rows, LANES):
            total = Vec(0.0)
            for output in range(scorer.outputs):
                here = output * strip + row
                if by_output:
                    loss, slope = function(load(o + here), load(t + here), Vec(settings[output]))
                else:
                    loss, slope = function(load(z + here), load(o + here), load(t + here))
                total += loss
                store(terms + here, slope)
            store(scorer.losses + row, total)

    return error_terms


def _each_pair(formula: Formula) -> StripLoop:
    function = formula.function

    def error_terms(scorer: Scorer, rows: int) -> None:
        strip = scorer.strip
        z, t, terms, half = scorer.z, scorer.t, scorer.terms, scorer.target_width * strip
        for row in range(0, rows, LANES):
            total = Vec(0.0)
            for here in range(row, half, strip):
                loss, first, second = function(
                    load(z + here), load(z + here + half), load(t + here)
                )
                total += loss
                store(terms + here, first)
                store(terms + here + half, second)
            store(scorer.losses + row, total)

    return error_terms


def _each_scalar(formula: Formula) -> StripLoop:
    function = inline(formula.function)

    @inline
    def guarded(output: float, target: float, exception: Floats) -> tuple[float, float]:
        """An exception could not leave compiled code, so Python is told of it through memory."""
        loss = slope = math.nan
        raised = True
        try:
            loss, slope = function(output, target)
            raised = False
        except Exception:
            pass
        if raised:
            exception[0], exception[1], exception[2] = 1.0, output, target
        return loss, slope

    def error_terms(scorer: Scorer, rows: int) -> None:
        strip = scorer.strip
        o, t, terms, losses = scorer.o, scorer.t, scorer.terms, scorer.losses
        for row in range(rows):
            losses[row] = 0.0
        for first in range(0, scorer.outputs * strip, strip):
            for row in range(rows):
                loss, slope = guarded(o[first + row], t[first + row], scorer.exception)
                losses[row] += loss
                terms[first + row] = slope

    return error_terms


_KERNELS: dict[Formula, Kernel[..., Any]] = {
    formula: kernel(
        (_each_pair if formula.kind == "pair" else _each_output)(formula), formula.function.__name__
    )
    for formula in dict.fromkeys(f for error in FAMILY.values() for f in error.formulas.values())
}


def formula_kernel(formula: Formula) -> Kernel[..., Any]:
    """A user's formula is compiled alone and never cached, since its source can change."""
    if formula not in _KERNELS:
        _KERNELS[formula] = Kernel(_each_scalar(formula), f"custom{len(_KERNELS)}", built_in=False)
    return _KERNELS[formula]
