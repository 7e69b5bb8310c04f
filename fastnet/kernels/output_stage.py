"""The output stage turns the last layer's z into outputs, losses and error terms (dE/dz).

It applies the *link*, such as softmax, then the error function, then the link's Jacobian.

It works on a few dozen rows at a time, which are called a *strip*. A strip is held transposed, one
output after another, so that vectors run across rows. One output then fills the lanes as well as a
thousand do, and softmax needs no horizontal sums.
"""

from collections.abc import Callable

from fastnet.kernels.activations import identity, sigmoid_slope
from fastnet.kernels.compiled import Kernel, kernel
from fastnet.kernels.language import Entry, Floats, Matrix, Vec, at, call, inline, load, store
from fastnet.kernels.machine import LANES
from fastnet.kernels.maths import exp, flush, larger, log, sigmoid
from fastnet.kernels.products import transpose
from fastnet.kernels.structs import Struct

LONGEST_STRIP = 64


class OutputStage(Struct):
    """One thread's error function and buffers. `z`, `o`, `t` and `terms` each hold a strip.

    A *side column* is data that the error function reads beside the targets, such as an exposure.
    """

    outputs: int
    strip: int  # the rows in a strip, padded to whole vectors
    targets: int
    target_width: int  # how many targets and side columns a row has
    exposed: int  # whether the last side column is a log exposure, to add to each target's first z
    labelled: int  # whether the target is a class number, to be expanded into one-hot targets
    off: float  # the target for each of the other classes
    on: float  # the target for the row's own class
    link: Entry  # Each of these three is a kernel(stage, rows).
    formula: Entry
    jacobian: Entry  # unused where the formula gives dE/dz itself
    constants: Floats  # the loss's constants, repeated to give one for each output
    resolutions: Floats  # the spacing of each target's possible values, in scaled units; 0 for none
    z: Floats
    o: Floats  # the outputs; on the linear link this is `z` itself, and `link` is unused
    t: Floats  # the targets
    terms: Floats  # the error terms
    losses: Floats  # each row's loss
    exception: Floats  # 1 and then the arguments, once a user's function has raised


@inline
def _runs(stage: OutputStage, rows: int) -> tuple[int, int]:
    """Return the spacing and length of the stretches of a strip's buffer that are in use.

    Each output has a stretch of `rows` numbers. In a full strip they join up into one.
    """
    whole = stage.outputs * stage.strip
    return (whole, whole) if rows == stage.strip else (stage.strip, rows)


def _elementwise_link(
    name: str, value: Callable[[Vec], Vec], slope: Callable[[Vec], Vec]
) -> tuple[Kernel, Kernel]:
    def link(stage: OutputStage, rows: int) -> None:
        z, o = stage.z, stage.o
        spacing, length = _runs(stage, rows)
        for first in range(0, stage.outputs * stage.strip, spacing):
            for here in range(first, first + length, LANES):
                store(o + here, value(load(z + here)))

    def jacobian(stage: OutputStage, rows: int) -> None:
        terms, o = stage.terms, stage.o
        spacing, length = _runs(stage, rows)
        for first in range(0, stage.outputs * stage.strip, spacing):
            for here in range(first, first + length, LANES):
                store(terms + here, load(terms + here) * slope(load(o + here)))

    return kernel(link, name), kernel(jacobian, name)


@kernel
def softmax(stage: OutputStage, rows: int) -> None:
    """Apply softmax, and also turn z into log o, which is what cross-entropy needs."""
    strip = stage.strip
    z, o, stop = stage.z, stage.o, stage.outputs * strip
    for row in range(0, rows, LANES):
        top = load(z + row)
        for here in range(row, stop, strip):
            top = larger(load(z + here), top)
        total = Vec(0.0)
        for here in range(row, stop, strip):
            power = exp(load(z + here) - top)
            store(o + here, power)
            total += power
        inverse, log_total = 1.0 / total, log(total)
        for here in range(row, stop, strip):
            store(o + here, load(o + here) * inverse)
            store(z + here, load(z + here) - top - log_total)


@kernel
def softmax_jacobian(stage: OutputStage, rows: int) -> None:
    strip = stage.strip
    terms, o, stop = stage.terms, stage.o, stage.outputs * strip
    for row in range(0, rows, LANES):
        dot = Vec(0.0)
        for here in range(row, stop, strip):
            dot += load(terms + here) * load(o + here)
        for here in range(row, stop, strip):
            store(terms + here, load(o + here) * (load(terms + here) - dot))


LINK_KERNELS = {
    "sigmoid": _elementwise_link("sigmoid", sigmoid, sigmoid_slope),
    "softmax": (softmax, softmax_jacobian),
    "exp": _elementwise_link("exp", exp, identity),
}


@inline
def _add_exposure(stage: OutputStage, rows: int) -> None:
    z, strip = stage.z, stage.strip
    for row in range(0, rows, LANES):
        offset = load(stage.t + ((stage.target_width - 1) * strip + row))
        for here in range(row, stage.targets * strip, strip):
            store(z + here, load(z + here) + offset)


@kernel
def find_errors(stage: OutputStage, values: Matrix, targets: Matrix, rows: int) -> None:
    """Leave the losses and error terms of at most a strip of rows in `stage`."""
    strip = stage.strip
    transpose(Matrix(stage.z, strip), values, rows, stage.outputs)
    t = stage.t
    if stage.labelled:
        off = Vec(stage.off)
        spacing, length = _runs(stage, rows)
        for first in range(0, stage.outputs * strip, spacing):
            for here in range(first, first + length, LANES):
                store(t + here, off)
        for row in range(rows):
            t[int(at(targets, row, 0).data[0]) * strip + row] = stage.on
    else:
        transpose(Matrix(t, strip), targets, rows, stage.target_width)
    if stage.exposed:
        _add_exposure(stage, rows)
    if stage.link:
        call(stage.link, stage, rows)
    call(stage.formula, stage, rows)
    if stage.jacobian:
        call(stage.jacobian, stage, rows)


@kernel
def export_terms(stage: OutputStage, raw: int, factors: Floats, out: Matrix, rows: int) -> None:
    """Write the strip's error terms, or its raw errors o - t, times each row's factor."""
    strip = stage.strip
    terms, o, t = stage.terms, stage.o, stage.t
    for row in range(0, rows, LANES):
        factor = load(factors + row)
        for here in range(row, stage.outputs * strip, strip):
            term = load(o + here) - load(t + here) if raw else load(terms + here)
            store(terms + here, flush(term * factor))
    transpose(out, Matrix(terms, strip), stage.outputs, rows)


@kernel
def errors_of_arrays(
    stage: OutputStage, z: Floats, t: Floats, losses: Floats, terms: Floats, rows: int
) -> None:
    """Find the losses and error terms of whole C-ordered arrays."""
    strip = stage.strip
    k, width = stage.outputs, stage.target_width
    for top in range(0, rows, strip):
        count = min(strip, rows - top)
        find_errors(stage, Matrix(z + top * k, k), Matrix(t + top * width, width), count)
        transpose(Matrix(terms + top * k, k), Matrix(stage.terms, strip), k, count)
        strip_losses = stage.losses
        for row in range(count):
            losses[top + row] = strip_losses[row]


@kernel
def link_array(stage: OutputStage, z: Floats, rows: int) -> None:
    """Apply the link to a C-ordered array, in place."""
    strip = stage.strip
    k = stage.outputs
    for top in range(0, rows, strip):
        count = min(strip, rows - top)
        values = Matrix(z + top * k, k)
        transpose(Matrix(stage.z, strip), values, count, k)
        call(stage.link, stage, count)
        transpose(values, Matrix(stage.o, strip), k, count)
