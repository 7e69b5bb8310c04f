"""The one signature of every loss, and the shorter forms that are turned into it."""

import math
from collections.abc import Callable
from typing import NamedTuple

from fastnet.kernels.language import Floats, Matrix, Vec, at, inline, load, store

Scalar = Callable[[float, float], tuple[float, float]]


class Row(NamedTuple):
    """One row's outputs and targets. Read them with `get`, and write each error term with `put`.

    Each value is a Vec, so a formula that is written for one row computes several side by side.
    """

    outputs: int
    z: Matrix  # the pre-activations; on softmax, log o
    o: Matrix  # the outputs, after the link
    terms: Matrix
    targets: int
    t: Matrix  # the targets, then any side data
    constants: Floats
    lanes: int  # that hold real rows
    exception: Floats  # receives 1, the output and the target, if a user's function raises


class Formula(NamedTuple):
    function: Callable[[Row], Vec]  # returns the loss
    name: str
    by_output: bool = False  # its terms are dE/do, and the link's Jacobian is applied to them
    source: Scalar | None = None  # the user's function that it was made from


@inline
def get(values: Matrix, index: int) -> Vec:
    return load(at(values, index, 0).data)


@inline
def put(values: Matrix, index: int, value: Vec) -> None:
    store(at(values, index, 0).data, value)


def row_formula(function: Callable[[Row], Vec]) -> Formula:
    """Declare a formula whose terms are dE/dz."""
    return Formula(inline(function), function.__name__)


def each_output(
    by_output: bool,
) -> Callable[[Callable[[Vec, Vec, Vec, Vec], tuple[Vec, Vec]]], Formula]:
    """Declare a sum over the outputs, from `(z, o, t, constant) -> (loss, term)` for one."""

    def declare(function: Callable[[Vec, Vec, Vec, Vec], tuple[Vec, Vec]]) -> Formula:
        def summed(row: Row) -> Vec:
            total = Vec(0.0)
            for k in range(row.outputs):
                constant = Vec(row.constants[k])
                loss, term = function(get(row.z, k), get(row.o, k), get(row.t, k), constant)
                put(row.terms, k, term)
                total += loss
            return total

        return Formula(inline(summed), inline(function).__name__, by_output)

    return declare


def each_scalar(function: Scalar) -> Formula:
    """The same from a user's `(output, target) -> (loss, slope)`, on plain floats."""

    @inline
    def guarded(output: float, target: float, exception: Floats) -> tuple[float, float]:
        """An exception cannot leave compiled code, so Python is told of it through memory.

        This is a function of its own because on Python 3.12 Numba leaves a loop after an `except`.
        """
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

    def summed(row: Row) -> Vec:
        losses = row.z.data  # the function never reads z, so they can add up there
        store(losses, Vec(0.0))
        for k in range(row.outputs):
            o, t, terms = at(row.o, k, 0).data, at(row.t, k, 0).data, at(row.terms, k, 0).data
            for lane in range(row.lanes):
                loss, terms[lane] = guarded(o[lane], t[lane], row.exception)
                losses[lane] += loss
        return load(losses)

    return Formula(inline(summed), "custom", by_output=True, source=inline(function))
