"""An error function bound to a link and a number of outputs, ready for the kernels."""

from ctypes import addressof
from dataclasses import dataclass, field

import numpy as np

from fastnet.engine.arena import Array
from fastnet.errors import InputError
from fastnet.kernels.machine import LANES
from fastnet.kernels.memory import address_of, allocate, padded
from fastnet.kernels.scoring import LINK_KERNELS, LONGEST_STRIP, Scorer, link_array, score_arrays
from fastnet.losses.definition import ErrorFunction
from fastnet.losses.loops import formula_kernel

STRIP_FLOATS = 1024  # so that a scorer's four strips stay in the first-level cache


@dataclass
class ErrorKernel:
    function: ErrorFunction
    link: str
    outputs: int
    settings: tuple[float, ...] = (0.0,)  # repeated across the outputs
    label_targets: tuple[float, float] | None = None  # off and on, where targets are class numbers
    _idle: list[Scorer] = field(default_factory=list, init=False)
    _exception: Array = field(default_factory=lambda: allocate(3), init=False)

    @property
    def target_width(self) -> int:
        return 1 if self.label_targets else self.outputs // self.function.outputs_per_target

    def make_scorer(self) -> Scorer:
        link, jacobian = LINK_KERNELS[self.link]
        formula = self.function.formulas.get(self.link)  # a loaded custom function has none
        off, on = self.label_targets or (0.0, 1.0)
        strip = min(padded(-(-STRIP_FLOATS // self.outputs), max(LANES, 8)), LONGEST_STRIP)
        z, o, t, terms = (allocate(self.outputs * strip) for _ in range(4))
        chained = formula is not None and formula.by_output and self.link != "linear"
        return Scorer(
            outputs=self.outputs,
            strip=strip,
            target_width=self.target_width,
            labelled=self.label_targets is not None,
            off=off,
            on=on,
            link=link.address,
            formula=formula_kernel(formula).address if formula else 0,
            jacobian=jacobian.address if chained else 0,
            settings=np.resize(np.array(self.settings, np.float32), self.outputs),
            z=z,
            o=o,
            t=t,
            terms=terms,
            losses=allocate(strip),
            exception=self._exception,
        )

    def report_exception(self) -> None:
        """Raise if a user's function has. Python runs it again to get its message."""
        if not self._exception[0]:
            return
        (_, output, target), self._exception[0] = self._exception.tolist(), 0
        where = f"at output={output:.6g}, target={target:.6g} (in scaled units)"
        try:
            self.function.formulas[self.link].function(output, target)
        except Exception as error:
            raise InputError(f"loss {self.function.name!r} raised {error!r} {where}") from error
        raise InputError(f"loss {self.function.name!r} raised an exception {where}")

    def _borrow(self) -> Scorer:
        """A scorer that no other thread is using."""
        try:
            return self._idle.pop()
        except IndexError:
            return self.make_scorer()

    def score(self, z: Array, targets: Array) -> tuple[Array, Array]:
        """A loss for each row, and dE/dz."""
        z, targets = np.ascontiguousarray(z, np.float32), np.ascontiguousarray(targets, np.float32)
        if z.shape[1:] != (self.outputs,) or targets.shape != (len(z), self.target_width):
            raise InputError(f"targets of shape {targets.shape} do not fit z of shape {z.shape}")
        losses, terms = np.empty(len(z), np.float32), np.empty_like(z)
        scorer = self._borrow()
        score_arrays.run(addressof(scorer), *map(address_of, (z, targets, losses, terms)), len(z))
        self._idle.append(scorer)
        self.report_exception()
        return losses, terms

    def apply_link(self, z: Array) -> Array:
        """Turn a fresh, C-ordered array of pre-activations into outputs, in place."""
        if self.link != "linear":
            scorer = self._borrow()
            link_array.run(addressof(scorer), address_of(z), z.size // self.outputs)
            self._idle.append(scorer)
        return z
