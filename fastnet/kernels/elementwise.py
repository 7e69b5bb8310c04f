"""Loops that apply an activation, an optimiser or dropout to each element of an array.

Each activation and optimiser gets its own kernels, which are called by address. `plan` defines
slice, arena, errors and deltas.
"""

from fastnet.kernels import language
from fastnet.kernels.activations import ACTIVATIONS
from fastnet.kernels.compiled import Kernel, kernel
from fastnet.kernels.language import Floats, Matrix, at, load, store, where
from fastnet.kernels.machine import LANES
from fastnet.kernels.maths import clip, flush
from fastnet.kernels.optimizers import OPTIMIZERS
from fastnet.kernels.plan import Group, Slice, Worker


def _activation_kernels(name: str) -> tuple[Kernel, Kernel]:
    """Make the kernels that apply an activation, and that multiply errors by its slope."""
    activation = ACTIVATIONS[name]
    value, slope, needs_z = activation.value, activation.slope, activation.slope_needs_z

    def activate(own: Slice, rows: int) -> None:
        values, z, width = own.values, own.z, own.width
        for row in range(rows):
            for unit in range(0, width, LANES):
                store(at(values, row, unit).data, value(load(at(z, row, unit).data)))

    def differentiate(own: Slice, errors: Matrix, keep: float, rows: int) -> None:
        deltas, z, width = own.deltas, own.z, own.width
        for row in range(rows):
            for unit in range(0, width, LANES):
                held = load(at(z, row, unit).data)  # This is the output, unless z is kept.
                local = slope(held if needs_z else held * keep)  # `keep` undoes dropout's scaling.
                store(at(deltas, row, unit).data, flush(load(at(errors, row, unit).data) * local))

    return kernel(activate, name), kernel(differentiate, name)


def _optimizer_kernels(name: str) -> tuple[Kernel, Kernel]:
    """Make the kernels that find a step's coefficients, and that update parameters."""
    coefficients, direction = OPTIMIZERS[name].coefficients, OPTIMIZERS[name].direction

    def begin_step(worker: Worker) -> None:
        out = worker.coefficients
        out[0], out[1], out[2], out[3] = coefficients(worker.plan.schedule.constants, worker.step)

    def update(worker: Worker, group: Group, offset: int, gradient: Floats, count: int) -> None:
        """Update `count` parameters from `offset` in the arena, with the group's settings."""
        arena = at(worker.plan.arena, 0, offset)
        held = worker.coefficients
        numbers = held[0], held[1], held[2], held[3]
        rate = worker.rate * group.rate
        strength = worker.plan.job.strength
        shrink = 1 - rate * group.decay * strength  # decoupled weight decay
        penalty = group.l2 / worker.batch_rows
        pull = rate * group.sparsity * strength  # how far the L1 penalty moves a value towards 0
        has_signs, signs = worker.plan.schedule.has_signs, worker.plan.schedule.signs + offset
        for index in range(0, count, LANES):
            value, slope = load(arena.data + index), load(gradient + index)
            if shrink != 1.0 or penalty != 0.0:
                slope += penalty * value
                value = flush(value * shrink)
            value -= rate * direction(slope, at(arena, 1, index), numbers)
            if pull != 0.0:
                value -= clip(value, -pull, pull)
            if has_signs:
                value = where(value * load(signs + index) < 0.0, 0.0, value)
            store(arena.data + index, value)

    return kernel(begin_step, name), kernel(update, name)


ACTIVATION_KERNELS = {name: _activation_kernels(name) for name in ACTIVATIONS}
OPTIMIZER_KERNELS = {name: _optimizer_kernels(name) for name in OPTIMIZERS}


@kernel
def drop(
    values: Matrix, keep: float, key: int, first_row: int, first_unit: int, rows: int, width: int
) -> None:
    """Apply inverted dropout. The mask is a hash of key, row and unit, so it is never stored."""
    for row in range(rows):
        counter = language.hash_integers(key, first_row + row) % 2**32 + first_unit
        for unit in range(0, width, LANES):
            here = at(values, row, unit).data
            is_kept = language.hash_lanes(counter + unit) < keep
            store(here, where(is_kept, load(here) * (1 / keep), 0.0))
