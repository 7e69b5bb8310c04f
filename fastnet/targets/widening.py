"""Widen a regression's predicted distribution for noisy rows, and for rows later in time.

A *forecast* is that distribution, and its *spread* is the scale of its noise.
`fastnet.fitting.spread` trains the nets that find the noisy rows.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Values
from fastnet.engine.net import Parameters
from fastnet.losses.forecast import Forecast


@dataclass(frozen=True)
class SpreadNets:
    """Small nets that predict the log of each row's noise size. Arrays have an entry per target."""

    parameters: list[Parameters]  # the parameters of each net
    low: Values  # The nets' mean output is clipped between this and `high`.
    high: Values
    power: Values  # the exponent on the predicted size; 0 makes the spread constant
    factor: Values  # a constant that normalises the factors

    def factors(self, outputs: Values) -> Values:
        """Turn the nets' mean outputs into factors on each row's spread."""
        return np.asarray(self.factor * np.exp(self.power * outputs.clip(self.low, self.high)))


class Widening(NamedTuple):
    """How each row's spread is changed. Both arrays are rows x targets."""

    factors: Values  # The spread is multiplied by these, which come from `SpreadNets`.
    # Then these are added in quadrature. Only rows after the training period get any.
    added: Values

    def take(self, rows: slice) -> Widening:
        return Widening(self.factors[rows], self.added[rows])

    def whole_factor(self, forecast: Forecast) -> Values:
        """Return the one factor on this forecast's spread that has the effect of both."""
        return np.hypot(self.factors, self.added / forecast.average(forecast.spread))
