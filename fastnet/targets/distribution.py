"""A forecast's cumulative distribution and its inverse, whatever the noise model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Values
from fastnet.losses.forecast import ONE, Forecast
from fastnet.losses.noise import Noise, special

TRUST = 1 - 1e-6
MOST_STEPS = 200
TOLERANCE = 1e-7  # in widths
FURTHEST = 36.0  # the asinh of a residual


def to_share(positions: Values) -> Values:
    """The cdf of a distribution with very heavy tails."""
    return np.asarray(0.5 + 0.5 * positions / (1 + np.abs(positions)))


def to_position(shares: Values) -> Values:
    return np.asarray((shares - 0.5) / np.maximum(np.minimum(shares, 1 - shares), 1e-17))


class Search(NamedTuple):
    """For many roots at once, by secant steps within a bracket.

    SciPy's needs a bracket first.
    """

    here: Values
    before: Values
    missed: Values  # at `before`
    low: Values
    high: Values
    longest: Values  # step that counts as progress
    is_going: NDArray[np.bool_]

    @classmethod
    def start(cls, guess: Values) -> Search:
        missed, low, high, longest = (
            np.full_like(guess, each) for each in (np.nan, -FURTHEST, FURTHEST, np.inf)
        )
        return cls(guess, guess, missed, low, high, longest, np.ones(guess.shape, bool))

    def step(self, miss: Values) -> Search:
        """A step that would leave the bracket, or that is slow to shrink, halves it instead."""
        here, is_first = self.here, np.isnan(self.missed)
        low, high = np.where(miss < 0, here, self.low), np.where(miss < 0, self.high, here)
        with np.errstate(all="ignore"):
            slope = (miss - self.missed) / (np.sinh(here) - np.sinh(self.before))
            after = np.arcsinh(np.sinh(here) - miss / np.where(is_first, 1, slope))
        is_sound = (low <= after) & (after <= high) & (np.abs(after - here) < self.longest)
        is_sound &= is_first | np.isfinite(slope)
        reach = 1 + np.abs(here)  # the first bracket is far too wide to halve
        after = np.where(is_sound, after, ((low + high) / 2).clip(here - reach, here + reach))
        after = np.where(self.is_going, after, here)
        longest = np.where(is_first, np.inf, np.abs(here - self.before) / 2)
        return Search(after, here, miss, low, high, longest, np.abs(after - here) > TOLERANCE)


@dataclass(frozen=True)
class Distribution:
    """The forecast, with a share `trust`, blended with very heavy tails.

    Real targets fall where a noise model's cdf has rounded to 0 or 1. The blend still ranks those,
    by their distance. With no trust, a position is just the residual over the width.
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

    def part(self, cells: Any) -> Distribution:
        """See `Forecast.part`."""
        part = Distribution(self.noise, self.forecast.part(cells), self.trust)
        vars(part).update(
            mean=self.mean.take(cells)[:, None], width=self.width.take(cells)[:, None]
        )
        return part

    def cdf(self, values: Values) -> Values:
        blend = (1 - self.trust) * to_share((values - self.mean) / self.width)
        if self.trust:
            blend += self.trust * self.forecast.average(self.noise.cdfs(values, self.forecast))
        return blend

    def position_of_targets(self, targets: Values) -> Values:
        """A count could lie anywhere within its step of the cdf, so rows are spread over it."""
        shares = self.cdf(targets)
        if self.trust and (previous := self.noise.previous(targets)) is not targets:
            shares += np.random.default_rng(0).random(shares.shape) * (self.cdf(previous) - shares)
        return to_position(shares)

    def locate(self, positions: Values, which: NDArray[np.int64]) -> Values:
        """Any x rows x targets: the values at those `positions` whose number each cell is given."""
        forecast = self.forecast
        if not self.trust:
            residuals = positions[:, which]
        elif len(forecast.centre) == 1 and self.noise.is_pivotal:  # one search serves all rows
            unit = Forecast(0 * ONE, ONE, forecast.shape)
            standard = Distribution(self.noise, unit, self.trust)
            residuals = standard._solve(positions.reshape(-1, 1, 1))[:, 0, 0]
            residuals = residuals.reshape(positions.shape)[:, which]
        else:
            residuals = self._solve(positions[:, which])
        return np.asarray(self.mean + self.width * residuals)

    def _solve(self, positions: Values) -> Values:
        """For residuals over the width. The cdf's probit is nearly straight in those."""
        probit, rows = special().ndtri, np.arange(positions.size)
        wanted = probit(to_share(positions.reshape(-1, 1)).clip(1e-16, 1 - 1e-16))
        live = self.part(rows % (self.mean.size or 1))
        found, search = np.empty_like(wanted), Search.start(np.arcsinh(wanted))
        for _ in range(MOST_STEPS):
            shares = live.cdf(live.mean + live.width * np.sinh(search.here))
            search = search.step(probit(shares.clip(0, 1)) - wanted)
            found[rows], going = search.here, search.is_going[:, 0]
            if not going.any():
                break
            if 4 * going.sum() <= 3 * len(going):
                live, rows, wanted = live.part(np.flatnonzero(going)), rows[going], wanted[going]
                search = Search._make(each[going] for each in search)
        return np.asarray(np.sinh(found)).reshape(positions.shape)
