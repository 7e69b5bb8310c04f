"""Make some rows' forecasts wider than others: noisy rows, and rows that are later in time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Values
from fastnet.engine.net import Parameters
from fastnet.losses.forecast import Forecast


@dataclass(frozen=True)
class SpreadNets:
    """Small nets that say in which rows the noise is larger. Each array has an entry per target."""

    parameters: list[Parameters]  # There is a set for each net.
    low: Values  # The nets' mean output is held between this and `high`.
    high: Values
    power: Values
    factor: Values

    def factors(self, outputs: Values) -> Values:
        """Turn the nets' mean outputs into factors on each row's spread."""
        return np.asarray(self.factor * np.exp(self.power * outputs.clip(self.low, self.high)))


class Widening(NamedTuple):
    """How each row's spread is changed. Both arrays are rows x targets."""

    factors: Values  # The spread is multiplied by these, which follow the noise.
    added: Values  # Then these are added in quadrature. They are 0 but for later rows.

    def take(self, rows: slice) -> Widening:
        return Widening(self.factors[rows], self.added[rows])

    def whole_factor(self, forecast: Forecast) -> Values:
        """Return the one factor on this forecast's spread that has the effect of both."""
        return np.hypot(self.factors, self.added / forecast.average(forecast.spread))
