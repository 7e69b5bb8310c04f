"""Loops that apply an activation, an optimiser or dropout. The step calls them by address."""

from typing import Any

from fastnet.kernels.activations import ACTIVATIONS
from fastnet.kernels.compiled import Kernel, kernel
from fastnet.kernels.language import (
    Floats,
    Matrix,
    Vec,
    at,
    hash_integers,
    hash_lanes,
    load,
    store,
    where,
)
from fastnet.kernels.machine import LANES
from fastnet.kernels.maths import flush
from fastnet.kernels.optimizers import OPTIMIZERS, Pace


def _activation_kernels(name: str) -> tuple[Kernel[..., Any], Kernel[..., Any]]:
    value, slope = ACTIVATIONS[name].value, ACTIVATIONS[name].slope

    def activate(values: Matrix, rows: int, width: int) -> None:
        for row in range(rows):
            for unit in range(0, width, LANES):
                here = at(values, row, unit).data
                store(here, value(load(here)))

    def differentiate(
        deltas: Matrix, errors: Matrix, values: Matrix, keep: float, rows: int, width: int
    ) -> None:
        for row in range(rows):
            for unit in range(0, width, LANES):
                output = load(at(values, row, unit).data) * keep  # as it was before dropout
                delta = load(at(errors, row, unit).data) * slope(output)
                store(at(deltas, row, unit).data, flush(delta))

    return kernel(activate, name), kernel(differentiate, name)


def _optimizer_kernel(name: str) -> Kernel[..., Any]:
    rule = OPTIMIZERS[name].rule

    def update(
        weights: Floats, gap: int, moments: int, gradients: Floats, count: int, pace: Pace
    ) -> None:
        """Step `count` weights. Each moment lies `gap` elements after the one before."""
        for index in range(0, count, LANES):
            here = weights + index
            weight = load(here)
            first = load(here + gap) if moments > 0 else Vec(0.0)
            second = load(here + 2 * gap) if moments > 1 else Vec(0.0)
            gradient = load(gradients + index)
            if pace.shrink != 1.0 or pace.penalty != 0.0:
                gradient += pace.penalty * weight
                weight = flush(weight * pace.shrink)
            direction, first, second = rule(gradient, first, second, pace)
            store(here, weight - pace.rate * direction)
            if moments > 0:
                store(here + gap, first)
            if moments > 1:
                store(here + 2 * gap, second)

    return kernel(update, name)


ACTIVATION_KERNELS = {name: _activation_kernels(name) for name in ACTIVATIONS}
OPTIMIZER_KERNELS = {name: _optimizer_kernel(name) for name in OPTIMIZERS}


@kernel
def drop(
    values: Matrix, keep: float, key: int, first_row: int, first_unit: int, rows: int, width: int
) -> None:
    """Inverted dropout. The mask is a hash of key, row and unit, so no thread has to store it."""
    for row in range(rows):
        counter = hash_integers(key, first_row + row) % 2**32 + first_unit
        for unit in range(0, width, LANES):
            here = at(values, row, unit).data
            store(here, where(hash_lanes(counter + unit) < keep, load(here) * (1 / keep), 0.0))
