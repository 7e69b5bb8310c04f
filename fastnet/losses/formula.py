"""The signature that every loss formula has, and ways to build one from a simpler function.

A *formula* is code that is compiled into the kernels. It takes a `Row`, writes the *error terms*,
and returns the loss E. The error terms are the derivatives dE/dz, or dE/do if the formula is
`by_output`. Here z is the last layer's pre-activations, and o the outputs after the *link* (the
output function, such as softmax). A `Vec` is one SIMD register of floats, with a row in each
*lane*.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fastnet.kernels.language import Floats, Matrix, Vec, at, inline, load, store

Scalar = Callable[..., tuple[float, ...]]  # a user's function, which works on plain floats
OutputFormula = Callable[[Vec, Vec, Vec, Vec], tuple[Vec, Vec]]


class Row(NamedTuple):
    """One row's outputs and targets. Read them with `get`, and write each error term with `put`.

    Each value is a Vec, so a formula that is written for one row computes several side by side.
    """

    outputs: int
    z: Matrix  # the pre-activations, or log o under softmax
    o: Matrix  # the outputs, after the link
    terms: Matrix  # the error terms, which the formula writes
    targets: int
    t: Matrix  # the targets, then any side columns (extra data about each row)
    losses: Floats  # where the loss will be stored, and scratch space until then
    constants: Floats  # the loss's own parameters, such as Huber's delta
    resolutions: Floats  # the step between each target's values, in scaled units, or 0 if none
    lanes: int  # the number of vector lanes that hold real rows
    exception: Floats  # if a user's function raises, this gets a 1 and then its arguments


class Formula(NamedTuple):
    function: Callable[[Row], Vec]  # It writes the error terms and returns the loss.
    name: str
    by_output: bool = False  # whether it writes dE/do, to which the link's Jacobian is applied
    source: Scalar | None = None  # the user's function that it was made from


def on_every_link(formula: Formula) -> dict[str, Formula]:
    """Map the sigmoid, softmax and linear links to one formula, for `ErrorFunction.formulas`."""
    return dict.fromkeys(("sigmoid", "softmax", "linear"), formula)


@inline
def get(values: Matrix, index: int) -> Vec:
    return load(at(values, index, 0).data)


@inline
def put(values: Matrix, index: int, value: Vec) -> None:
    store(at(values, index, 0).data, value)


def row_formula(function: Callable[[Row], Vec]) -> Formula:
    """Declare a formula that reads a whole row, and whose error terms are dE/dz."""
    return Formula(inline(function), function.__name__)


def each_output(by_output: bool) -> Callable[[OutputFormula], Formula]:
    """Return a decorator that builds a formula from a function for a single output.

    That function is `(z, o, t, constant) -> (loss, error term)`. The formula sums its losses.
    """

    def declare(function: OutputFormula) -> Formula:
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
    """Name a call's arguments for an error message, as in "at output=0.3, target=1"."""
    names = ("output", "target") if len(arguments) == 2 else function.__code__.co_varnames
    return "at " + ", ".join(f"{n}={value:.6g}" for n, value in zip(names, arguments, strict=False))


def _reader(count: int) -> Callable[[Floats, int], tuple[float, ...]]:
    """Build a function that reads `count` evenly spaced numbers into a tuple.

    It is built by recursion, because Numba must know a tuple's length when it compiles.
    """
    if count == 0:
        return inline(lambda values, step: ())
    rest = _reader(count - 1)
    return inline(lambda values, step: (values[0],) + rest(values + step, step))  # noqa: RUF005


def _writer(count: int) -> Callable[[Floats, int, tuple[float, ...]], None]:
    """Build a function that writes a tuple of `count` numbers to evenly spaced addresses.

    It is built by recursion, because Numba cannot loop over a tuple of mixed types.
    """
    if count == 0:
        return inline(lambda values, step, numbers: None)
    rest = _writer(count - 1)

    def write(values: Floats, step: int, numbers: tuple[float, ...]) -> None:
        values[0] = numbers[0]
        rest(values + step, step, numbers[1:])

    return inline(write)


def each_scalar(function: Scalar, outputs: int, sides: int) -> Formula:
    """Build a formula from a user's function `(*outputs, target, *sides) -> (loss, *slopes)`."""
    read_outputs, read_sides = _reader(outputs), _reader(sides)
    write_slopes, write_arguments = _writer(outputs), _writer(outputs + 1 + sides)

    @inline
    def guarded(arguments: tuple[float, ...], terms: Floats, step: int, exception: Floats) -> float:
        """Call the user's function, write its slopes, and return its loss.

        An exception cannot leave compiled code, so it is reported to Python through memory. This is
        a function of its own because Numba leaves a loop after an `except`.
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
        store(row.losses, Vec(0.0))
        # Outputs come in groups, with one for each target, so a target's own are this far apart.
        step = row.targets * row.o.stride
        side = at(row.t, row.targets, 0).data
        for k in range(row.targets):
            o, t, terms = at(row.o, k, 0).data, at(row.t, k, 0).data, at(row.terms, k, 0).data
            for lane in range(row.lanes):
                given = (t[lane],) + read_sides(side + lane, row.t.stride)  # noqa: RUF005
                arguments = read_outputs(o + lane, step) + given
                row.losses[lane] += guarded(arguments, terms + lane, step, row.exception)
        return load(row.losses)

    return Formula(inline(summed), "custom", by_output=True, source=inline(function))
