"""The output stage: link, error term and Jacobian, on strips of rows.

A strip is held transposed, one output after another, so that vectors run across rows. One output
then fills the lanes as well as a thousand do, and softmax needs no horizontal sums.
"""

from collections.abc import Callable
from typing import Any

from fastnet.kernels.activations import identity, identity_slope, sigmoid_slope
from fastnet.kernels.compiled import Kernel, kernel
from fastnet.kernels.language import Floats, Matrix, Vec, at, call, inline, load, store, where
from fastnet.kernels.machine import LANES
from fastnet.kernels.maths import exp, flush, log, sigmoid
from fastnet.kernels.memory import Struct, struct
from fastnet.kernels.products import transpose

LONGEST_STRIP = 64


@struct
class Scorer(Struct):
    """One thread's error function and workspace. The strips are outputs x `strip`."""

    outputs: int
    strip: int  # rows, in whole vectors
    target_width: int
    labelled: int  # a target is a class number, to be spread into `off` and `on`
    off: float
    on: float
    link: int  # each of these three is the address of a kernel(scorer, rows)
    formula: int
    jacobian: int  # 0 where the formula gives dE/dz itself
    settings: Floats  # one number an output, for the formula
    z: Floats
    o: Floats
    t: Floats
    terms: Floats
    losses: Floats  # one a row
    exception: Floats  # 1, the output and the target, once a user's function has raised


@inline
def _runs(scorer: Scorer, rows: int) -> tuple[int, int]:
    """The spacing and length of the runs that hold a strip's rows. A full strip is one run."""
    whole = scorer.outputs * scorer.strip
    return (whole, whole) if rows == scorer.strip else (scorer.strip, rows)


def _elementwise_link(
    name: str, value: Callable[[Vec], Vec], slope: Callable[[Vec], Vec]
) -> tuple[Kernel[..., Any], Kernel[..., Any]]:
    def link(scorer: Scorer, rows: int) -> None:
        z, o, (spacing, length) = scorer.z, scorer.o, _runs(scorer, rows)
        for first in range(0, scorer.outputs * scorer.strip, spacing):
            for here in range(first, first + length, LANES):
                store(o + here, value(load(z + here)))

    def jacobian(scorer: Scorer, rows: int) -> None:
        terms, o, (spacing, length) = scorer.terms, scorer.o, _runs(scorer, rows)
        for first in range(0, scorer.outputs * scorer.strip, spacing):
            for here in range(first, first + length, LANES):
                store(terms + here, load(terms + here) * slope(load(o + here)))

    return kernel(link, name), kernel(jacobian, name)


@kernel
def softmax(scorer: Scorer, rows: int) -> None:
    """Also turns z into log o, which is what cross-entropy needs."""
    strip = scorer.strip
    z, o, stop = scorer.z, scorer.o, scorer.outputs * strip
    for row in range(0, rows, LANES):
        top = load(z + row)
        for here in range(row, stop, strip):
            top = where(load(z + here) > top, load(z + here), top)
        total = Vec(0.0)
        for here in range(row, stop, strip):
            power = exp(load(z + here) - top)
            store(o + here, power)
            total += power
        share, log_total = 1.0 / total, log(total)
        for here in range(row, stop, strip):
            store(o + here, load(o + here) * share)
            store(z + here, load(z + here) - top - log_total)


@kernel
def softmax_jacobian(scorer: Scorer, rows: int) -> None:
    strip = scorer.strip
    terms, o, stop = scorer.terms, scorer.o, scorer.outputs * strip
    for row in range(0, rows, LANES):
        overlap = Vec(0.0)
        for here in range(row, stop, strip):
            overlap += load(terms + here) * load(o + here)
        for here in range(row, stop, strip):
            store(terms + here, load(o + here) * (load(terms + here) - overlap))


LINK_KERNELS = {
    "sigmoid": _elementwise_link("sigmoid", sigmoid, sigmoid_slope),
    "softmax": (softmax, softmax_jacobian),
    "linear": _elementwise_link("linear", identity, identity_slope),
    "exp": _elementwise_link("exp", exp, identity),
}


@inline
def load_scores(scorer: Scorer, scores: Matrix, rows: int) -> None:
    strip = scorer.strip
    transpose(Matrix(scorer.z, strip), scores, rows, scorer.outputs)
    call(scorer.link, scorer, rows)


@kernel
def score_strip(scorer: Scorer, scores: Matrix, targets: Matrix, rows: int) -> None:
    """Leave the losses and error terms of at most a strip of rows in `scorer`."""
    strip = scorer.strip
    load_scores(scorer, scores, rows)
    t = scorer.t
    if scorer.labelled:
        off, (spacing, length) = Vec(scorer.off), _runs(scorer, rows)
        for first in range(0, scorer.outputs * strip, spacing):
            for here in range(first, first + length, LANES):
                store(t + here, off)
        for row in range(rows):
            t[int(at(targets, row, 0).data[0]) * strip + row] = scorer.on
    else:
        transpose(Matrix(t, strip), targets, rows, scorer.target_width)
    call(scorer.formula, scorer, rows)
    if scorer.jacobian:
        call(scorer.jacobian, scorer, rows)


@kernel
def export_terms(scorer: Scorer, raw: int, factors: Floats, out: Matrix, rows: int) -> None:
    """Write the strip's error terms, or its raw errors, times a factor a row."""
    strip = scorer.strip
    terms, o, t = scorer.terms, scorer.o, scorer.t
    for row in range(0, rows, LANES):
        factor = load(factors + row)
        for here in range(row, scorer.outputs * strip, strip):
            term = load(o + here) - load(t + here) if raw else load(terms + here)
            store(terms + here, flush(term * factor))
    transpose(out, Matrix(terms, strip), scorer.outputs, rows)


@kernel
def score_arrays(
    scorer: Scorer, z: Floats, t: Floats, losses: Floats, terms: Floats, rows: int
) -> None:
    """The losses and error terms of whole C-ordered arrays."""
    strip = scorer.strip
    k, width = scorer.outputs, scorer.target_width
    for top in range(0, rows, strip):
        count = min(strip, rows - top)
        score_strip(scorer, Matrix(z + top * k, k), Matrix(t + top * width, width), count)
        transpose(Matrix(terms + top * k, k), Matrix(scorer.terms, strip), k, count)
        strip_losses = scorer.losses
        for row in range(count):
            losses[top + row] = strip_losses[row]


@kernel
def link_array(scorer: Scorer, z: Floats, rows: int) -> None:
    """Apply the link to a C-ordered array, in place."""
    strip = scorer.strip
    k = scorer.outputs
    for top in range(0, rows, strip):
        count, scores = min(strip, rows - top), Matrix(z + top * k, k)
        load_scores(scorer, scores, count)
        transpose(scores, Matrix(scorer.o, strip), k, count)
