"""The distribution that a regression model gives each row, before any calibration.

A *member* is one of the nets in the model's ensemble.

`noise.py` defines the distributions, whose parameters are a *centre* (location), a *spread* (scale)
and perhaps a *shape*.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Indices, Values

ONE = np.ones((1, 1, 1))  # the default for a parameter that is 1 everywhere


class Units(NamedTuple):
    """How each target was standardised for the net: target = output * scale + shift.

    "Target" here means its value after any `target_transform`.
    """

    shift: Values
    scale: Values
    resolution: Values  # the step between the target's values, such as 1 for counts, or 0 if none


class Forecast(NamedTuple):
    """A mixture for each row and target, with one or more components from each member.

    The arrays broadcast to components x rows x targets, in the target's units after any transform.
    """

    centre: Values
    spread: Values  # the scale parameter, such as a Gaussian's standard deviation
    shape: Values = ONE  # any third parameter, such as Student's degrees of freedom
    shares: Values = ONE  # the components' mixture weights, which sum to 1 within a member
    members: int = 1

    def average(self, values: Values) -> Values:
        """Return the weighted mean of `values` over the components.

        They are added one by one, because NumPy's sum would round differently for a single row.
        """
        weighted = values if self.shares is ONE else values * self.shares
        total: Values = reduce(np.add, weighted)
        return total / self.members

    @property
    def mean(self) -> Values:
        return self.average(self.centre)

    @property
    def width(self) -> Values:
        """The rough width of the mixture, which a rare and distant component hardly changes."""
        return np.hypot(self.average(self.spread), self.average(np.abs(self.centre - self.mean)))

    def _map(self, change: Callable[[Values], Values], members: int) -> Forecast:
        """Return a forecast with `change` applied to each array that is not one broadcast value."""
        arrays = self.centre, self.spread, self.shape, self.shares
        centre, spread, shape, shares = (a if a.size == 1 else change(a) for a in arrays)
        return Forecast(centre, spread, shape, shares, members)

    def member(self, index: int) -> Forecast:
        """Return the forecast of one member alone."""
        return self._map(lambda each: each if len(each) == 1 else each[index :: self.members], 1)

    def select(self, cells: Indices) -> Forecast:
        """Return the forecast for some (row, target) pairs, as that many rows of a single target.

        `cells` holds their indices in the flattened rows x targets array.
        """
        column = cells[:, None]
        return self._map(lambda each: each.reshape(len(each), -1).take(column, 1), self.members)
