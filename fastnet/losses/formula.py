"""The one signature of every loss, and the shorter forms that are turned into it."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from fastnet.kernels.language import Floats, Matrix, Vec, at, inline, load, store

Scalar = Callable[..., tuple[float, ...]]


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
    losses: Floats  # where the result will go; until then it is free
    constants: Floats
    resolutions: Floats  # the step between each target's values, or 0
    lanes: int  # that hold real rows
    exception: Floats  # receives 1 and its arguments, if a user's function raises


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


def describe_call(function: Scalar, arguments: Sequence[float]) -> str:
    names = ("output", "target") if len(arguments) == 2 else function.__code__.co_varnames
    return "at " + ", ".join(f"{n}={value:.6g}" for n, value in zip(names, arguments, strict=False))


def _reader(count: int) -> Callable[[Floats, int], Any]:
    """Reads a tuple of evenly spaced numbers. Numba must know its length as it compiles."""
    if count == 0:
        return inline(lambda values, step: ())
    rest = _reader(count - 1)
    return inline(lambda values, step: (values[0],) + rest(values + step, step))  # noqa: RUF005


def _writer(count: int) -> Callable[[Floats, int, Any], None]:
    """The reverse. A user's tuple may mix types, so Numba cannot loop over it."""
    if count == 0:
        return inline(lambda values, step, numbers: None)
    rest = _writer(count - 1)

    def write(values: Floats, step: int, numbers: Any) -> None:
        values[0] = numbers[0]
        rest(values + step, step, numbers[1:])

    return inline(write)


def each_scalar(function: Scalar, outputs: int, sides: int) -> Formula:
    """The same from a user's `(*outputs, target, *sides) -> (loss, *slopes)`, on plain floats."""
    read_outputs, read_sides = _reader(outputs), _reader(sides)
    write_slopes, write_arguments = _writer(outputs), _writer(outputs + 1 + sides)

    @inline
    def guarded(arguments: Any, terms: Floats, step: int, exception: Floats) -> float:
        """An exception cannot leave compiled code, so Python is told of it through memory.

        This is a function of its own because Numba leaves a loop after an `except`.
        """
        loss, raised = math.nan, True
        try:
            result = function(*arguments)
            write_slopes(terms, step, result[1:])
            loss, raised = result[0], False
        except Exception:
            pass
        if raised:
            exception[0] = 1.0
            write_arguments(exception + 1, 1, arguments)
        return loss

    def summed(row: Row) -> Vec:
        losses = row.losses
        store(losses, Vec(0.0))
        step, side = row.targets * row.o.stride, at(row.t, row.targets, 0).data
        for k in range(row.targets):
            o, t, terms = at(row.o, k, 0).data, at(row.t, k, 0).data, at(row.terms, k, 0).data
            for lane in range(row.lanes):
                given = (t[lane],) + read_sides(side + lane, row.t.stride)  # noqa: RUF005
                arguments = read_outputs(o + lane, step) + given
                losses[lane] += guarded(arguments, terms + lane, step, row.exception)
        return load(losses)

    return Formula(inline(summed), "custom", by_output=True, source=inline(function))
