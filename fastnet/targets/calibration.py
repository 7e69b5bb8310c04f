"""What held-out rows showed of a regression's misses, in the target's units after any transform."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base import checks
from fastnet.base.types import Values
from fastnet.errors import InputError
from fastnet.losses.forecast import Forecast
from fastnet.losses.noise import Gaussian, Noise, special
from fastnet.targets.distribution import TRUST, Distribution, to_share

MOST_RESIDUALS = 5000
SMEARING_BINS = 24
GROUP_ROWS = 500
FEWEST_TO_REPLACE = 50
ROUNDING = 1e-9  # so that a rank such as 0.05 * 20 counts as whole
TRUSTED_ROWS = 15  # with no more held-out rows than this, a learned spread is mostly overruled
# Members that hold out the same rows also share their training rows, so they differ by less than
# others do. This power makes up for that; it was fitted on 12 real and synthetic tables.
OWN_ROWS = 1.25
NARROWEST = 0.75
MOST_KNOTS = 128
GOLDEN = (math.sqrt(5) - 1) / 2


def _likeliest(nll: Callable[[Values], Values], misses: Values) -> Values:
    """Each target's dispersion, by golden section: the nll has one minimum in its log."""
    largest = misses.max(axis=0) + 1e-6
    outer = np.log(np.maximum(np.median(misses, axis=0), 1e-6 * largest) / 20)
    reach = np.log(3 * largest) - outer
    best = outer + GOLDEN * reach
    least = nll(np.exp(best))
    for _ in range(16):
        trial = outer + (1 - GOLDEN) * reach
        found = nll(np.exp(trial))
        gains = found < least
        outer, reach = (
            np.where(gains, outer, outer + reach),
            GOLDEN * np.where(gains, reach, -reach),
        )
        best, least = np.where(gains, trial, best), np.where(gains, found, least)
    return np.asarray(np.exp(best))


def summarise_residuals(residuals: Values) -> Values:
    """Points x (residual, share) x targets: two points a bin, with the bin's mean and variance."""
    count, ordered = min(SMEARING_BINS, len(residuals)), np.sort(residuals, axis=0)
    sizes = (len(ordered) + np.arange(count)[::-1]) // count
    starts = sizes.cumsum() - sizes
    means = np.add.reduceat(ordered, starts) / sizes[:, None]
    squares = np.add.reduceat((ordered - means.repeat(sizes, axis=0)) ** 2, starts)
    deviations = np.sqrt(squares / sizes[:, None])
    points = np.vstack([means - deviations, means + deviations])
    shares = np.broadcast_to(np.tile(sizes, 2)[:, None] / len(ordered) / 2, points.shape)
    return np.stack([points, shares], axis=1)


class Trial(NamedTuple):
    """Forecasts, with the targets that came."""

    forecast: Forecast
    targets: Values
    held_out: bool
    # Of the same rows, by two or more members where the model has them.
    rivals: Forecast
    lack: float  # 1 / the members that made each forecast - 1 / those of the model


def _narrowing(trial: Trial, rivals: Distribution) -> Values:
    """How much nearer the middle targets will fall in the whole model's forecasts than in these.

    More members miss by less, yet their mixture is wider. The step from one member to the rivals'
    mixture is measured, in normal scores, and is carried on in proportion to 1 / members.
    """
    count, mixed = rivals.forecast.members, rivals.position_of_targets(trial.targets)
    alone = (replace(rivals, forecast=rivals.forecast.member(index)) for index in range(count))
    ordered = np.sort(
        np.vstack([each.position_of_targets(trial.targets) for each in alone]), axis=0
    )
    ranks = [np.searchsorted(*pair) for pair in zip(ordered.T, mixed.T, strict=True)]
    scores = special().ndtri((np.array(ranks) + 0.5) / (len(ordered) + 1))
    shrink = np.sqrt(np.mean(scores**2, axis=1)) ** (trial.lack / (1 - 1 / count))
    return np.asarray(shrink ** (OWN_ROWS if count == 2 else 1)).clip(NARROWEST, 1)


def _drawn_in(positions: Values, narrowing: Values) -> Values:
    """Each rank takes the position of one whose normal score is `narrowing` times its own."""
    count = positions.shape[1]
    scores = special().ndtri(np.arange(1, count + 1) / (count + 1))[:, None] * narrowing
    ranks, fractions = np.divmod((special().ndtr(scores) * (count + 1) - 1).clip(0, count - 1), 1)
    lower, upper = (
        np.take_along_axis(positions, np.minimum(ranks + step, count - 1).astype(int)[None], axis=1)
        for step in (0, 1)
    )
    return np.asarray(np.sort(lower + fractions * (upper - lower), axis=1))


@dataclass(frozen=True)
class Calibration:
    # Where each target fell in its forecast (see `Distribution`), sorted: groups x rows x
    # targets. Narrow and wide forecasts can miss in different ways, so each third may have its own.
    positions: Values
    group_starts: Values  # the spreads at which the groups after the first begin
    dispersion: Values
    floor: Values  # added to the spread in quadrature
    smearing: Values  # see `summarise_residuals`
    widest: Values  # the largest spread that a back-transformed mean may use
    trust: float  # see `Distribution`
    held_out: bool
    samples: int  # that the net had trained on
    lift: Values | None = None  # see `ValueObjective.match_mean`
    interpolated: bool = False  # between ranks, as formats 1 and 2 did
    pools: bool = False  # the members' z are averaged first, as in format 5

    @classmethod
    def fit(
        cls,
        trial: Trial,
        noise: Noise,
        resolution: Values,
        learns_spread: bool,
        trusted: bool,
        samples: int,
    ) -> Calibration:
        (forecast, targets, held_out, *_), count = trial, len(trial.targets)
        errors = targets - forecast.mean
        doubt = (TRUSTED_ROWS / count) ** 1.5 * learns_spread
        floor = doubt * np.hypot.reduce(errors, axis=0) / count**0.5
        floored, rivals = (
            each._replace(spread=np.hypot(each.spread, floor)) for each in (forecast, trial.rivals)
        )
        misses = np.abs(errors / floored.average(floored.spread))

        def nll(size: Values) -> Values:
            return np.asarray(noise.nll(targets, noise.dispersed(floored, size, resolution)).sum(0))

        is_one_gaussian = isinstance(noise, Gaussian) and len(forecast.centre) == 1
        if noise.fits_dispersion and not is_one_gaussian:
            dispersion = _likeliest(nll, misses)
        else:
            dispersion = np.sqrt(np.mean(misses**2, axis=0) + 1e-12)
        trust, narrowing = TRUST * trusted, None
        if trial.lack > 0:
            rivals = noise.dispersed(rivals, dispersion, resolution)
            narrowing = _narrowing(trial, Distribution(noise, rivals, trust))
            dispersion = dispersion * narrowing
        forecast = noise.dispersed(floored, dispersion, resolution)
        distribution, spreads = (
            Distribution(noise, forecast, trust),
            forecast.average(forecast.spread),
        )
        smearing = summarise_residuals(errors / spreads)
        by_spread = np.argsort(spreads, axis=0, kind="stable")
        spreads, positions = (
            np.take_along_axis(values, by_spread, 0)
            for values in (spreads, distribution.position_of_targets(targets))
        )
        groups = 3 if count >= 3 * GROUP_ROWS and (spreads[0] < spreads[-1]).all() else 1
        size = count // groups
        grouped = np.sort(positions[: groups * size].reshape(groups, size, -1), axis=1)
        grouped = grouped if narrowing is None else _drawn_in(grouped, narrowing)
        starts, widest = spreads[size : groups * size : size], spreads[count * 99 // 100]
        return cls(grouped, starts, dispersion, floor, smearing, widest, trust, held_out, samples)

    def check(self, targets: int) -> None:
        lifted = ["lift"] * (self.lift is not None)
        checks.finite_arrays(self, (targets,), "dispersion", "floor", "widest", *lifted)
        checks.whole(0)("samples", self.samples)
        checks.fraction("trust", self.trust)
        groups, rows = (size or 1 for size in self.positions.shape[:2])
        checks.finite_arrays(self, (groups, rows, targets), "positions")
        checks.finite_arrays(self, (groups - 1, targets), "group_starts")
        checks.finite_arrays(self, (len(self.smearing) or 1, 2, targets), "smearing")

    def yields_to(self, rows: int, samples: int) -> bool:
        """Whether a `partial_fit` chunk knows better: it is as large, or the net has moved on."""
        is_larger = rows >= self.positions.shape[0] * self.positions.shape[1]
        return rows >= FEWEST_TO_REPLACE and (is_larger or samples >= 2 * self.samples)

    def apply(self, forecast: Forecast, noise: Noise, resolution: Values) -> Forecast:
        if self.floor.any():
            forecast = forecast._replace(spread=np.hypot(forecast.spread, self.floor))
        return noise.dispersed(forecast, self.dispersion, resolution)

    def mean(self, forecast: Forecast, noise: Noise, invert: Callable[[Values], Values]) -> Values:
        """Of the back-transformed target, over the noise model or else by Duan's smearing."""
        points, shares = noise.quadrature() or self.smearing.swapaxes(0, 1)
        spread, total = np.minimum(forecast.spread, self.widest), np.zeros_like(forecast.centre)
        for point, share in zip(points, shares, strict=True):
            total += share * invert(forecast.centre + spread * point)
        return forecast.average(total)

    def groups_of(self, forecast: Forecast) -> NDArray[np.int64]:
        """Rows x targets."""
        spreads = forecast.average(forecast.spread)
        return np.asarray((spreads[:, None] >= self.group_starts).sum(axis=1))

    @cached_property
    def shares(self) -> Values:
        """The positions as shares of the cdf, with 0 and 1 at their ends."""
        return np.pad(to_share(self.positions), [(0, 0), (1, 1), (0, 0)], constant_values=(0, 1))

    @cached_property
    def _knots(self) -> tuple[Values, Values]:
        """Shares and levels. Each of groups x targets is 2 further on, so one search serves all."""
        count = self.positions.shape[1]
        ranks = np.linspace(1, count, min(count, MOST_KNOTS)).round().astype(int)
        shares = self.shares[:, np.r_[0, 1, ranks, count, -1]].swapaxes(1, 2)
        shares = shares.reshape(-1, len(ranks) + 4)
        levels = np.r_[0, 0, ranks / (count + 1), 1, 1]
        return (shares + 2 * np.arange(len(shares))[:, None]).ravel(), np.tile(levels, len(shares))

    def levels(self, shares: Values, groups: NDArray[np.int64]) -> Values:
        """The corrected cdf, from the forecast's own. It ends where the held-out rows do."""
        return np.interp(shares + 2 * groups, *self._knots)

    def ends(self, level: float) -> Values:
        """(lower, upper) x groups x targets: positions at the ranks of conformal prediction."""
        positions, needed = self.positions, math.ceil(level / (1 - level) - ROUNDING)
        groups, count = positions.shape[:2]
        if (1 - level) / 2 * (count + 1) + ROUNDING < 1:
            positions, count = np.sort(np.vstack(list(positions)), axis=0)[None], groups * count
        if count < needed:
            cure = "train with more rows or a larger validation="
            if needed > MOST_RESIDUALS:
                cure = f"a model keeps at most {MOST_RESIDUALS:,}"
            raise InputError(
                f"a level of {level:g} needs {needed:,} held-out rows, but this model has "
                f"{count:,}; ask for a lower level ({cure})"
            )
        outer, fraction = divmod((1 - level) / 2 * (count + 1) + ROUNDING, 1)
        rank, fraction = int(outer), fraction * self.interpolated
        if rank == 0:  # too few rows to bound each side, but enough to bound a miss's size
            size = np.sort(np.abs(positions), axis=1)[
                :, math.ceil(level * (count + 1) - ROUNDING) - 1
            ]
            ends = [-size, size]
        else:
            sides = (positions[:, rank - 1 :], positions[:, ::-1][:, rank - 1 :])
            ends = [side[:, 0] + fraction * (side[:, :2][:, -1] - side[:, 0]) for side in sides]
        return np.broadcast_to(np.stack(ends), (2, groups, positions.shape[2]))
