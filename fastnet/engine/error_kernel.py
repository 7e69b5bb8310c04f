"""An error function bound to a link and a number of targets, ready for the kernels.

`kernels.output_stage` runs it, and defines link, strip and output stage.
"""

from ctypes import addressof
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from fastnet.base.types import Array
from fastnet.errors import InputError
from fastnet.kernels import output_stage
from fastnet.kernels.machine import LANES
from fastnet.kernels.memory import address_of, allocate, padded
from fastnet.kernels.output_stage import LINK_KERNELS, LONGEST_STRIP, OutputStage
from fastnet.kernels.structs import UNUSED
from fastnet.losses.definition import ErrorFunction
from fastnet.losses.formula import Scalar, describe_call
from fastnet.losses.loops import formula_kernel

# A strip holds about this many floats, so that an output stage's four stay in first-level cache.
STRIP_FLOATS = 1024


@dataclass
class ErrorKernel:
    """Computes losses, error terms and outputs from z. It is safe to call from any thread."""

    function: ErrorFunction
    link: str
    targets: int  # how many each row has; for class numbers, how many classes there are
    constants: tuple[float, ...] = (0.0,)
    label_targets: tuple[float, float] | None = None  # (off, on), if the targets are class numbers
    resolutions: tuple[float, ...] = ()  # the spacing of each target's values, in scaled units
    exposed: bool = False  # whether the targets end in the log of each row's exposure
    _idle: list[OutputStage] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self.outputs = self.targets * self.function.outputs_per_target(self.constants)
        sides = self.function.sides + self.exposed
        self.target_width = 1 if self.label_targets else self.targets + sides
        self._exception = allocate(2 + self.outputs // self.targets + sides)

    def make_stage(self, adds_exposure: bool = True) -> OutputStage:
        """Allocate an output stage for one thread."""
        link, jacobian = LINK_KERNELS.get(self.link, (None, None))
        formula = self.function.formulas.get(self.link)  # A loaded custom function has none.
        off, on = self.label_targets or (0.0, 1.0)
        strip = min(padded(-(-STRIP_FLOATS // self.outputs), max(LANES, 8)), LONGEST_STRIP)
        z, o, t, terms = (allocate(max(self.outputs, self.target_width) * strip) for _ in range(4))
        chained = formula is not None and formula.by_output  # whether it gives dE/do, and not dE/dz
        return OutputStage(
            outputs=self.outputs,
            strip=strip,
            targets=self.targets,
            target_width=self.target_width,
            exposed=self.exposed and adds_exposure,
            labelled=self.label_targets is not None,
            off=off,
            on=on,
            link=link.entry if link else UNUSED,
            formula=formula_kernel(formula).entry if formula else UNUSED,
            jacobian=jacobian.entry if jacobian and chained else UNUSED,
            constants=np.array(self.constants * self.outputs, np.float32),
            resolutions=np.array(self.resolutions or (0,) * self.targets, np.float32),
            z=z,
            o=o if link else z,
            t=t,
            terms=terms,
            losses=allocate(strip),
            exception=self._exception,
        )

    def report_exception(self) -> None:
        """Raise an error if a user's loss function raised one in compiled code.

        Compiled code keeps only the arguments, so Python calls the function again to get the
        message.
        """
        if not self._exception[0]:
            return
        arguments = self._exception[1:].tolist()
        self._exception[0] = 0
        source = cast(Scalar, self.function.formulas[self.link].source)
        where = f"{describe_call(source, arguments)} (in scaled units)"
        try:
            source(*arguments)
        except Exception as error:
            raise InputError(f"loss {self.function.name!r} raised {error!r} {where}") from error
        raise InputError(f"loss {self.function.name!r} raised an exception {where}")

    def _borrow(self) -> OutputStage:
        """Take an output stage that no other thread is using."""
        try:
            return self._idle.pop()
        except IndexError:
            return self.make_stage(adds_exposure=False)

    def errors(self, z: Array, targets: Array) -> tuple[Array, Array]:
        """Return each row's loss, and dE/dz. Any exposure must be in `z` already."""
        z, targets = np.ascontiguousarray(z, np.float32), np.ascontiguousarray(targets, np.float32)
        if z.shape[1:] != (self.outputs,) or targets.shape != (len(z), self.target_width):
            raise InputError(f"targets of shape {targets.shape} do not fit z of shape {z.shape}")
        losses, terms = np.empty(len(z), np.float32), np.empty_like(z)
        stage = self._borrow()
        addresses = map(address_of, (z, targets, losses, terms))
        output_stage.errors_of_arrays.run(addressof(stage), *addresses, len(z))
        self._idle.append(stage)
        self.report_exception()
        return losses, terms

    def apply_link(self, z: Array) -> Array:
        """Turn a fresh, C-ordered array of pre-activations into outputs, in place."""
        if self.link != "linear":
            stage = self._borrow()
            output_stage.link_array.run(addressof(stage), address_of(z), z.size // self.outputs)
            self._idle.append(stage)
        return z
