"""What a regression's members say of each row, before any calibration."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from fastnet.base.types import Values

ONE = np.ones((1, 1, 1))


class Units(NamedTuple):
    """Of each target, after any transform."""

    shift: Values
    scale: Values
    resolution: Values  # the step between its values, or 0


class Forecast(NamedTuple):
    """A mixture for each row and target, with one or more components from each member.

    The arrays broadcast to components x rows x targets, in the target's units after any transform.
    """

    centre: Values
    spread: Values  # proportional to the noise's size
    shape: Values = ONE  # whatever else the noise model needs
    shares: Values = ONE  # within a member
    members: int = 1

    def average(self, values: Values) -> Values:
        """Over the components. NumPy's own sum would round otherwise for a single row."""
        weighted = values if self.shares is ONE else values * self.shares
        total: Values = reduce(np.add, weighted)
        return total / self.members

    @property
    def mean(self) -> Values:
        return self.average(self.centre)

    @property
    def width(self) -> Values:
        """A rough size, which a rare and distant component hardly moves."""
        return np.hypot(self.average(self.spread), self.average(np.abs(self.centre - self.mean)))

    def member(self, index: int) -> Forecast:
        centre, spread, shape, shares = (
            each if len(each) == 1 else each[index :: self.members] for each in self[:4]
        )
        return Forecast(centre, spread, shape, shares)

    def part(self, cells: Any) -> Forecast:
        """Some cells of rows x targets, counted row after row, as the rows of one target."""
        centre, spread, shape, shares = (
            each if each.size == 1 else each.reshape(len(each), -1).take(cells, axis=1)[..., None]
            for each in self[:4]
        )
        return Forecast(centre, spread, shape, shares, self.members)
