"""The calibrated predictive distribution. Every kind of regression answer comes from here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Values
from fastnet.losses.forecast import Forecast
from fastnet.losses.noise import Noise
from fastnet.targets.calibration import Calibration
from fastnet.targets.distribution import TOLERANCE, Distribution, to_position
from fastnet.targets.values import ValueTargets, transform

# The edges of the cells in which CRPS is summed, in widths from the mean.
CRPS_EDGES = np.sinh(np.linspace(-4.4, 4.4, 33))[:, None, None] / 2
HAIR = 0.002  # of the target's scale
WHOLE = 1e-5  # a root this little above a whole number is that number


@dataclass(frozen=True)
class Predictive:
    """The members' mixture, with its levels corrected by where held-out targets fell in it.

    Arrays are rows x targets, in the target's own units.
    """

    noise: Noise
    forecast: Forecast  # with the calibration applied
    calibration: Calibration
    targets: ValueTargets
    support: tuple[float, float]  # of the transformed targets

    @cached_property
    def _distribution(self) -> Distribution:
        return Distribution(self.noise, self.forecast, self.calibration.trust)

    @cached_property
    def _groups(self) -> NDArray[np.int64]:
        """Each cell's place in the calibration's groups x targets."""
        groups = self.calibration.groups_of(self.forecast)
        return np.asarray(groups * groups.shape[1] + np.arange(groups.shape[1]))

    @property
    def _is_whole(self) -> bool:
        return self.noise.counts and self.targets.whole

    def nll(self, y: Values) -> Values:
        """NaN or infinite where it is not defined."""
        if not self.noise.has_density:
            return np.full(y.shape, np.nan)
        costs = self.noise.nll(transform(y, self.targets.power), self.forecast)
        return costs - self.targets.log_slope(y)

    def _at(self, positions: Values, margins: Any = 0) -> Values:
        """From levels x groups x targets to rows x targets x levels."""
        flat = positions.reshape(len(positions), -1)
        values = self._distribution.locate(flat, self._groups) + margins
        if self._is_whole:
            values = np.ceil(values - WHOLE) if self.calibration.trust else np.round(values)
        values = self.targets.invert(values.clip(*self.support)) + 0.0  # never a negative zero
        return np.moveaxis(values, 0, 2)

    def interval(self, level: float) -> Values:
        """The last axis holds the lower and upper bounds."""
        margin = self._distribution.width * TOLERANCE  # so that a target on a bound is inside
        bounds = self._at(
            self.calibration.ends(level), np.array([-margin, margin]) * (not self._is_whole)
        )
        if self.targets.power is None:  # a hair above a spike at zero would leave all of it out
            hair = np.minimum(HAIR * self.targets.scale, self.targets.resolution / 2)
            lower = bounds[..., 0]
            lower[(lower > 0) & (lower < hair)] = 0
        return bounds

    def quantiles(self, levels: Sequence[float]) -> Values:
        """Past the held-out rows' last rank, the noise model's own tail goes on."""
        shares = self.calibration.shares
        rising, places = np.unique(levels, return_inverse=True)
        ranks, fractions = np.divmod(rising * (shares.shape[1] - 1), 1)
        lower, upper = (shares[:, ranks.astype(int) + step].swapaxes(0, 1) for step in (0, 1))
        values = self._at(to_position(lower + fractions[:, None, None] * (upper - lower)))
        return np.maximum.accumulate(values, axis=2)[..., places]

    def crps(self, y: Values) -> Values:
        """The integral of (cdf - step at y)^2, by the midpoint rule."""
        distribution, truth = self._distribution, transform(y, self.targets.power)
        edges = (distribution.mean + distribution.width * CRPS_EDGES).clip(*self.support)
        edges = np.round(edges) if self._is_whole else edges
        edges = np.vstack(
            [
                np.minimum(edges[:1], truth),
                truth.clip(edges[:-1], edges[1:]),
                np.maximum(edges[-1:], truth),
            ]
        )
        lengths = np.diff(self.targets.invert(edges), axis=0).ravel()
        wide = np.flatnonzero(lengths)
        cells, lower, upper = wide % y.size, edges.take(wide), edges.take(wide + y.size)
        # The smooth cdf of counts is halfway up each step half a count early.
        shares = distribution.part(cells).cdf((lower + upper - self._is_whole)[:, None] / 2)[:, 0]
        misses = self.calibration.levels(shares, self._groups.take(cells)) - (
            lower >= truth.take(cells)
        )
        totals = np.bincount(cells, misses * misses * lengths[wide], y.size)
        return np.asarray(totals, float).reshape(y.shape)
