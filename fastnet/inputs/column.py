"""How one column of a table becomes inputs."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastnet.base.types import Values
from fastnet.inputs.cycles import CYCLE_INPUTS, cycle_inputs
from fastnet.inputs.levels import Levels
from fastnet.inputs.tails import FAR_KNEE, Tails

Range = tuple[float, float]
UNBOUNDED = (-sys.float_info.max, sys.float_info.max)
LEFT_OUT = {
    "identifier": "it only identifies rows",
    "empty": "it has no values",
    "dropped": "it was dropped",
}
EXCESS_TAILS = Tails(-FAR_KNEE, FAR_KNEE, 1.0)


@dataclass(frozen=True)
class Column:
    name: str
    kind: str  # number, date, text, or one of LEFT_OUT
    notation: str = ""  # of numbers: see `quantities`
    day_first: bool | None = None
    cycles: tuple[str, ...] = ()  # of dates: see `cycles`
    fill: float = 0.0  # for a missing cell
    flagged: bool = False  # an extra input says whether the cell was missing
    tails: Tails | None = None
    excess_tails: Tails = EXCESS_TAILS  # for the inputs that hold what `tails` compress away
    origin: float = 0.0  # subtracted from the first input
    categories: tuple[str, ...] = ()
    levels: Levels | None = None  # without them, each category is an input of its own
    spellings: tuple[str, ...] = ()  # the others that training met, for an export to list
    merged: bool = False  # some categories had several spellings
    # What the training rows were like, to compare later rows with.
    seen: Range = (0.0, 0.0)
    gap_share: float = 0.0
    novel_share: float = 0.0  # of cells that can be expected to be of an unseen category
    # Only models of formats 1 and 2 have these. They fill a cell outside `sane` and clip the rest.
    clipped: Range = UNBOUNDED
    sane: Range = UNBOUNDED

    @property
    def wild_extremes(self) -> list[float]:
        """Training's extremes past the knees. On each such side, an input holds what was lost."""
        return [
            end for end in self.seen if self.tails and not self.tails[0] <= end <= self.tails[1]
        ]

    @property
    def is_fenced(self) -> bool:
        return (self.clipped, self.sane) != (UNBOUNDED, UNBOUNDED)

    @property
    def flags_outside(self) -> bool:
        """Training had cells outside `sane`, so an input says on which side a cell lies."""
        return self.seen[0] < self.sane[0] or self.seen[1] > self.sane[1]

    @cached_property
    def width(self) -> int:
        if self.levels:
            return 1 + len(self.levels.means)
        if self.kind in LEFT_OUT or self.kind == "text":
            return len(self.categories)
        flags = self.flagged + self.flags_outside
        return 1 + flags + len(self.wild_extremes) + CYCLE_INPUTS * len(self.cycles)

    def inputs(
        self, values: Values, compress: Callable[[Tails, Values], Values] = Tails.compress
    ) -> list[Values]:
        """From numbers or days, which are NaN where a cell is missing."""
        missing = np.isnan(values)
        values = np.where(missing, self.fill, values)
        inputs = [values, *[missing * 1.0] * self.flagged]
        if self.tails:
            inputs[0] = compress(self.tails, values)
            for extreme in self.wild_extremes:
                most = extreme - self.tails.compress(np.array([extreme]))
                inputs.append(
                    compress(self.excess_tails, np.maximum((values - inputs[0]) / most, 0))
                )
        elif self.is_fenced:
            outside = (values < self.sane[0]) | (values > self.sane[1])
            inputs[0] = np.where(missing | outside, self.fill, values.clip(*self.clipped))
            inputs += [np.where(outside, np.sign(values - self.fill), 0.0)] * self.flags_outside
        inputs[0] = inputs[0] - self.origin
        return [*inputs, *cycle_inputs(self.cycles, values)]
