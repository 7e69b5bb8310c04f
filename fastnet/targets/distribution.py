"""A forecast's cumulative distribution function (cdf) and its inverse, for any noise model.

A *forecast* is the mixture distribution that a regression predicts for each row, and its *width* is
its rough scale. A *share* is a value of the cdf, from 0 to 1. A *position* is a share stretched
over the whole real line by `to_position`. A *cell* is one target of one row.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Flags, Indices, Values
from fastnet.losses.forecast import ONE, Forecast
from fastnet.losses.noise import Noise, special

TRUST = 1 - 1e-6  # the usual value of `Distribution.trust`
MOST_STEPS = 200  # the most iterations of a search for a root
TOLERANCE = 1e-7  # A search ends at a step this small, which is about that many forecast widths.
BRACKET = 36.0  # The search is for the asinh of a residual, and stays within this of 0.


def to_share(positions: Values) -> Values:
    """Turn positions into shares. This is the cdf of a distribution with very heavy tails."""
    return np.asarray(0.5 + 0.5 * positions / (1 + np.abs(positions)))


def to_position(shares: Values) -> Values:
    """Turn shares into positions. This is the inverse of `to_share`."""
    return (shares - 0.5) / np.maximum(np.minimum(shares, 1 - shares), 1e-17)


class RootSearch(NamedTuple):
    """The state of many searches for a root, each by secant steps within a bracket.

    SciPy's root finder would first need a search for each bracket.
    """

    point: Values
    last_point: Values
    last_error: Values  # the function's value at `last_point`
    low: Values
    high: Values
    max_step: Values  # A secant step must be shorter than this to count as progress.
    is_active: Flags

    @classmethod
    def start(cls, guess: Values) -> RootSearch:
        initial = (np.full_like(guess, each) for each in (np.nan, -BRACKET, BRACKET, np.inf))
        return cls._make([guess, guess, *initial, np.ones(guess.shape, bool)])

    def step(self, error: Values) -> RootSearch:
        """Return the state after one more step, given the function's value at `point`.

        If a secant step would leave the bracket, or the steps shrink too slowly, bisect instead.
        """
        point = self.point
        is_first = np.isnan(self.last_error)
        low = np.where(error < 0, point, self.low)
        high = np.where(error < 0, self.high, point)
        with np.errstate(all="ignore"):
            slope = (error - self.last_error) / (np.sinh(point) - np.sinh(self.last_point))
            new = np.arcsinh(np.sinh(point) - error / np.where(is_first, 1, slope))
        is_safe = (low <= new) & (new <= high) & (np.abs(new - point) < self.max_step)
        is_safe &= is_first | np.isfinite(slope)
        limit = 1 + np.abs(point)  # Limit the move, as the first bracket is far too wide to bisect.
        new = np.where(is_safe, new, ((low + high) / 2).clip(point - limit, point + limit))
        new = np.where(self.is_active, new, point)
        max_step = np.where(is_first, np.inf, np.abs(point - self.last_point) / 2)
        is_active = np.abs(new - point) > TOLERANCE
        return RootSearch(new, point, error, low, high, max_step, is_active)


@dataclass(frozen=True)
class Distribution:
    """A blend of the forecast, with weight `trust`, and a distribution with very heavy tails.

    Some real targets fall where a noise model's cdf has rounded to 0 or 1. The blend still ranks
    those by their distance. If `trust` is 0, a position is just the residual divided by the
    forecast's width.
    """

    noise: Noise
    forecast: Forecast
    trust: float

    @cached_property
    def mean(self) -> Values:
        return self.forecast.mean

    @cached_property
    def width(self) -> Values:
        return self.forecast.width

    def select(self, cells: Indices) -> Distribution:
        """Return the distribution of some cells, as `Forecast.select` does."""
        selected = Distribution(self.noise, self.forecast.select(cells), self.trust)
        for name in ("mean", "width"):  # Fill in the cached properties.
            vars(selected)[name] = getattr(self, name).take(cells)[:, None]
        return selected

    def cdf(self, values: Values) -> Values:
        blend = (1 - self.trust) * to_share((values - self.mean) / self.width)
        if self.trust:
            blend += self.trust * self.forecast.average(self.noise.cdfs(values, self.forecast))
        return blend

    def position_of_targets(self, targets: Values) -> Values:
        """Return the position of each target in its own distribution.

        The cdf of counts rises in steps, so a count gets a random position within its step.
        """
        shares = self.cdf(targets)
        if self.trust and (previous := self.noise.value_before(targets)) is not targets:
            shares += np.random.default_rng(0).random(shares.shape) * (self.cdf(previous) - shares)
        return to_position(shares)

    def locate(self, positions: Values, which: Indices) -> Values:
        """Invert the cdf: return the target values at some positions, as n x rows x targets.

        `positions` has n rows, and `which` says which of its columns each cell uses.
        """
        if not self.trust:
            residuals = positions[:, which]
        elif len(self.forecast.centre) == 1 and self.noise.is_pivotal:
            # The standardised noise is the same in every row, so one search serves them all.
            standard = replace(self, forecast=Forecast(0 * ONE, ONE, self.forecast.shape))
            residuals = standard._solve(positions.reshape(-1, 1, 1))[:, 0, 0]
            residuals = residuals.reshape(positions.shape)[:, which]
        else:
            residuals = self._solve(positions[:, which])
        return self.mean + self.width * residuals

    def _solve(self, positions: Values) -> Values:
        """Return the residuals, divided by the width, that lie at these positions.

        The search is on the probit of the cdf, which is nearly linear in them.
        """
        probit = special().ndtri
        rows = np.arange(positions.size)
        wanted = probit(to_share(positions.reshape(-1, 1)).clip(1e-16, 1 - 1e-16))
        remaining = self.select(rows % (self.mean.size or 1))
        found = np.empty_like(wanted)
        search = RootSearch.start(np.arcsinh(wanted))
        for _ in range(MOST_STEPS):
            shares = remaining.cdf(remaining.mean + remaining.width * np.sinh(search.point))
            search = search.step(probit(shares.clip(0, 1)) - wanted)
            found[rows] = search.point
            active = search.is_active[:, 0]
            if not active.any():
                break
            # Drop the finished searches once they are a quarter of those that remain.
            if 4 * active.sum() <= 3 * len(active):
                remaining = remaining.select(np.flatnonzero(active))
                rows, wanted = rows[active], wanted[active]
                search = RootSearch._make(each[active] for each in search)
        return np.asarray(np.sinh(found)).reshape(positions.shape)
