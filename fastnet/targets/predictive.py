"""The calibrated predictive distribution, which gives intervals, quantiles, nll and CRPS.

A *forecast* is the distribution that the nets predict for a row, and its *width* is its rough
scale. A *share* is a value of the forecast's cdf, and a *position* is a share stretched over the
whole real line. A *level* is a calibrated probability. A *cell* is one target of one row. The
calibration may treat rows in separate *groups*, by how wide their forecasts are.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastnet.base.types import Indices, Values
from fastnet.losses.forecast import Forecast
from fastnet.losses.noise import Noise
from fastnet.targets.calibration import Calibration
from fastnet.targets.distribution import TOLERANCE, Distribution, to_position
from fastnet.targets.values import ValueEncoder, transform

# CRPS is summed over intervals with these edges, in forecast widths from the mean.
CRPS_EDGES = np.sinh(np.linspace(-4.4, 4.4, 33))[:, None, None] / 2
NEAR_ZERO = 0.002  # A lower bound under this fraction of the target's scale may be moved to 0.
COUNT_SLACK = 1e-5  # A value this little above a whole number counts as that number.


@dataclass(frozen=True)
class Predictive:
    """The ensemble's forecast, with its cdf corrected by where held-out targets fell in it.

    Arrays are rows x targets, in the target's own units.
    """

    noise: Noise
    forecast: Forecast  # the forecast, with its spread already calibrated
    calibration: Calibration
    encoder: ValueEncoder
    support: tuple[Values | float, float]  # the range of the transformed targets

    @cached_property
    def _distribution(self) -> Distribution:
        return Distribution(self.noise, self.forecast, self.calibration.trust)

    @cached_property
    def _groups(self) -> Indices:
        """Each cell's index into the calibration's flattened groups x targets."""
        groups = self.calibration.groups_of(self.forecast)
        return np.asarray(groups * groups.shape[1] + np.arange(groups.shape[1]))

    @property
    def _is_whole(self) -> bool:
        """Whether the targets are counts, so that bounds and quantiles must be whole numbers."""
        return self.noise.counts and self.encoder.whole

    def nll(self, y: Values) -> Values:
        """Return the negative log-likelihood, which is NaN or infinite where it is not defined."""
        if not self.noise.has_density:
            return np.full(y.shape, np.nan)
        costs = self.noise.nll(transform(y, self.encoder.power), self.forecast)
        return costs - self.encoder.log_slope(y)

    def _values_at(self, positions: Values, margins: Values | float = 0) -> Values:
        """Turn positions (levels x groups x targets) into values (rows x targets x levels)."""
        flat = positions.reshape(len(positions), -1)
        values = self._distribution.locate(flat, self._groups) + margins
        if self._is_whole:
            values = np.ceil(values - COUNT_SLACK) if self.calibration.trust else np.round(values)
        # Adding 0.0 turns a negative zero into a plain one.
        values = self.encoder.invert(values.clip(*self.support)) + 0.0
        return np.moveaxis(values, 0, 2)

    def interval(self, level: float) -> Values:
        """Return prediction intervals, with the lower and upper bounds on the last axis."""
        # The margin keeps a target that lies exactly on a bound inside the interval.
        margin = self._distribution.width * TOLERANCE
        margins = 0 if self._is_whole else np.array([-margin, margin])
        bounds = self._values_at(self.calibration.interval_positions(level), margins)
        # If many targets are exactly 0, a lower bound just above 0 would leave them all out.
        if self.encoder.power is None:
            near_zero = np.minimum(NEAR_ZERO * self.encoder.scale, self.encoder.resolution / 2)
            lower = bounds[..., 0]
            lower[(lower > 0) & (lower < near_zero)] = 0
        return bounds

    def quantiles(self, levels: Sequence[float]) -> Values:
        """Return quantiles, with the levels on the last axis.

        Beyond the most extreme held-out row, they follow the noise model's own tail.
        """
        shares = self.calibration.shares
        rising, places = np.unique(levels, return_inverse=True)
        ranks, fractions = np.divmod(rising * (shares.shape[1] - 1), 1)
        lower, upper = (shares[:, ranks.astype(int) + step].swapaxes(0, 1) for step in (0, 1))
        values = self._values_at(to_position(lower + fractions[:, None, None] * (upper - lower)))
        return np.maximum.accumulate(values, axis=2)[..., places]

    def crps(self, y: Values) -> Values:
        """Return the continuous ranked probability score.

        It is the integral of (cdf - step at y)^2, taken by the midpoint rule.
        """
        distribution = self._distribution
        truth = transform(y, self.encoder.power)
        edges = (distribution.mean + distribution.width * CRPS_EDGES).clip(*self.support)
        edges = np.round(edges) if self._is_whole else edges
        first, last = np.minimum(edges[:1], truth), np.maximum(edges[-1:], truth)
        edges = np.vstack([first, truth.clip(edges[:-1], edges[1:]), last])
        lengths = np.diff(self.encoder.invert(edges), axis=0).ravel()
        nonempty = np.flatnonzero(lengths)
        cells = nonempty % y.size
        lower, upper = edges.take(nonempty), edges.take(nonempty + y.size)
        # For counts, the smooth cdf reaches a step's height at the start of the step, so it is read
        # half a count before each interval's midpoint.
        shares = distribution.select(cells).cdf((lower + upper - self._is_whole)[:, None] / 2)[:, 0]
        cdf = self.calibration.levels(shares, self._groups.take(cells))
        errors = cdf - (lower >= truth.take(cells))
        totals = np.bincount(cells, errors * errors * lengths[nonempty], y.size)
        return np.asarray(totals, float).reshape(y.shape)
