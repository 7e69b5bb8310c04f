"""Calibrate a regression's forecasts against the errors that it made on held-out rows.

There are two corrections. The *dispersion* is a factor on the size of the noise. Then the levels of
intervals and quantiles are read from where the held-out targets fell in their own forecasts, as in
conformal prediction. Everything is in the target's units after any transform.

A *member* is one net of the ensemble. `fastnet.targets.distribution` explains the words *position*
and *share*.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastnet.base import checks
from fastnet.base.types import Indices, Values
from fastnet.errors import InputError
from fastnet.losses.forecast import Forecast
from fastnet.losses.noise import Gaussian, Noise, special
from fastnet.messages import message, option
from fastnet.targets.distribution import TRUST, Distribution, to_share
from fastnet.targets.widening import SpreadNets

MOST_RESIDUALS = 5000  # the most held-out rows that a model keeps
SMEARING_BINS = 24
GROUP_ROWS = 500  # Rows are split into three groups by their spread if each gets this many.
FEWEST_TO_REPLACE = 50  # A `partial_fit` chunk needs this many rows to replace a calibration.
ROUNDING = 1e-9  # This is added to a rank, so that one such as 0.05 * 20 counts as whole.
TRUSTED_ROWS = 15  # With no more held-out rows than this, a learned spread is mostly overruled.
# Two members that hold out the same rows also share their training rows, so they differ by less
# than others do. This power makes up for that. It was fitted on 12 real and synthetic tables.
PAIR_POWER = 1.25
NARROWEST = 0.75  # the lowest factor by which a forecast is narrowed
MOST_KNOTS = 128  # the most points through which the corrected cdf is interpolated
GAUSSIAN_REACH = 1.645  # Of Gaussian noise, 90% lies within so many deviations.
LEAST_REACH = 0.1  # It guards the division, where nearly all the errors are 0.
GOLDEN = (math.sqrt(5) - 1) / 2


def _best_dispersion(nll: Callable[[Values], Values], error_sizes: Values) -> Values:
    """Return the dispersion that minimises `nll` for each target.

    A golden-section search finds it, since the nll has one minimum in the dispersion's log.
    """
    largest = error_sizes.max(axis=0) + 1e-6
    outer = np.log(np.maximum(np.median(error_sizes, axis=0), 1e-6 * largest) / 20)
    reach = np.log(3 * largest) - outer
    best = outer + GOLDEN * reach
    least = nll(np.exp(best))
    for _ in range(16):
        candidate = outer + (1 - GOLDEN) * reach
        found = nll(np.exp(candidate))
        is_better = found < least
        outer = np.where(is_better, outer, outer + reach)
        reach = GOLDEN * np.where(is_better, reach, -reach)
        best = np.where(is_better, candidate, best)
        least = np.where(is_better, found, least)
    return np.asarray(np.exp(best))


def summarise_residuals(residuals: Values) -> Values:
    """Summarise residuals as weighted points, in an array of points x (residual, weight) x targets.

    The sorted residuals are cut into bins, and each bin becomes two points that have its mean and
    variance.
    """
    count = min(SMEARING_BINS, len(residuals))
    ordered = np.sort(residuals, axis=0)
    sizes = (len(ordered) + np.arange(count)[::-1]) // count
    starts = sizes.cumsum() - sizes
    means = np.add.reduceat(ordered, starts) / sizes[:, None]
    squares = np.add.reduceat((ordered - means.repeat(sizes, axis=0)) ** 2, starts)
    deviations = np.sqrt(squares / sizes[:, None])
    points = np.vstack([means - deviations, means + deviations])
    shares = np.broadcast_to(np.tile(sizes, 2)[:, None] / len(ordered) / 2, points.shape)
    return np.stack([points, shares], axis=1)


class CalibrationData(NamedTuple):
    """The forecasts and true targets of the rows to which a calibration is fitted."""

    forecast: Forecast
    targets: Values
    held_out: bool  # whether training left these rows out
    # This forecasts the same rows, but with two or more members if the model has them.
    joint_forecast: Forecast
    ensemble_gap: float  # 1 / (members behind each forecast) - 1 / (members of the model)
    widening: Values | None = (
        None  # the factors that `SpreadNets` give these rows, if there are any
    )


def _narrowing(data: CalibrationData, joint: Distribution) -> Values:
    """Return the factor by which to narrow the forecasts to suit the whole ensemble.

    More members have smaller errors, yet their mixture is wider, so targets fall nearer its middle.
    This measures that effect between one member and the joint forecast, in normal scores, and
    extrapolates it in proportion to 1 / members.
    """
    count = joint.forecast.members
    mixed = joint.position_of_targets(data.targets)
    alone = (replace(joint, forecast=joint.forecast.member(index)) for index in range(count))
    ordered = np.sort(np.vstack([each.position_of_targets(data.targets) for each in alone]), axis=0)
    ranks = [np.searchsorted(*pair) for pair in zip(ordered.T, mixed.T, strict=True)]
    scores = special().ndtri((np.array(ranks) + 0.5) / (len(ordered) + 1))
    shrink = np.sqrt(np.mean(scores**2, axis=1)) ** (data.ensemble_gap / (1 - 1 / count))
    return np.asarray(shrink ** (PAIR_POWER if count == 2 else 1)).clip(NARROWEST, 1)


def _narrowed(positions: Values, narrowing: Values) -> Values:
    """Move sorted positions towards the middle.

    Each rank takes the position of the rank whose normal score is `narrowing` times its own.
    """
    count = positions.shape[1]
    scores = special().ndtri(np.arange(1, count + 1) / (count + 1))[:, None] * narrowing
    ranks, fractions = np.divmod((special().ndtr(scores) * (count + 1) - 1).clip(0, count - 1), 1)
    below = ranks.astype(int)[None]
    lower = np.take_along_axis(positions, below, axis=1)
    upper = np.take_along_axis(positions, np.minimum(below + 1, count - 1), axis=1)
    return np.asarray(np.sort(lower + fractions * (upper - lower), axis=1))


def _with_floor(forecast: Forecast, floor: Values) -> Forecast:
    return forecast._replace(spread=np.hypot(forecast.spread, floor))


@dataclass(frozen=True)
class Calibration:
    """The corrections to a model's forecasts. Model files hold these fields under these names."""

    # These are the positions of the targets in their forecasts, sorted, as groups x rows x targets.
    # Narrow and wide forecasts can err differently, so each third of the spreads may be a group.
    positions: Values
    group_starts: Values  # the spreads at which the groups after the first begin
    dispersion: Values  # the factor on each target's spread
    floor: Values  # a constant spread, which is added to the forecast's in quadrature
    smearing: Values  # the residuals, as `summarise_residuals` returns them
    widest: Values  # the largest spread that a back-transformed mean may use
    trust: float  # the noise model's weight in a `Distribution`
    held_out: bool  # whether training left the calibration's rows out
    samples: int  # the number of samples that the net had trained on by then
    lift: Values | None = None  # the correction to the mean, from `ValueObjective.match_mean`
    interpolated: bool = False  # whether bounds lie between ranks, as in file formats 1 and 2
    pools: bool = False  # whether the members' z are averaged first, as in file format 5
    spread_nets: SpreadNets | None = None
    # These two describe the errors: their root mean square, and how many spreads hold 90% of them.
    # Files before format 10 lack them.
    rmse: Values | None = None
    reach: Values | None = None

    @classmethod
    def fit(
        cls,
        data: CalibrationData,
        noise: Noise,
        resolution: Values,
        learns_spread: bool,
        trusted: bool,
        samples: int,
    ) -> Calibration:
        """Fit the corrections. `trusted` says whether the noise model's cdf suits these targets."""
        forecast, targets, held_out = data.forecast, data.targets, data.held_out
        count = len(targets)
        errors = targets - forecast.mean
        # A few rows cannot confirm a learned spread, so it is blended with a constant one.
        doubt = (TRUSTED_ROWS / count) ** 1.5 if learns_spread else 0.0
        rmse = np.hypot.reduce(errors, axis=0) / count**0.5
        floor = doubt * rmse
        floored = _with_floor(forecast, floor)
        error_sizes = np.abs(errors / floored.average(floored.spread))

        def nll(size: Values) -> Values:
            return noise.nll(targets, noise.dispersed(floored, size, resolution)).sum(0)

        is_one_gaussian = isinstance(noise, Gaussian) and len(forecast.centre) == 1
        if noise.fits_dispersion and not is_one_gaussian:
            dispersion = _best_dispersion(nll, error_sizes)
        else:
            dispersion = np.sqrt(np.mean(error_sizes**2, axis=0) + 1e-12)
        trust = TRUST if trusted else 0.0
        narrowing = None
        if data.ensemble_gap > 0:
            joint = noise.dispersed(_with_floor(data.joint_forecast, floor), dispersion, resolution)
            narrowing = _narrowing(data, Distribution(noise, joint, trust))
            dispersion = dispersion * narrowing
        forecast = noise.dispersed(floored, dispersion, resolution)
        spreads = forecast.average(forecast.spread)
        smearing = summarise_residuals(errors / spreads)
        # A mean must not depend on the spread nets, so they come in only now.
        widest = np.sort(spreads, axis=0)[count * 99 // 100]
        if data.widening is not None:
            forecast = noise.widened(forecast, data.widening, resolution)
            spreads = forecast.average(forecast.spread)
        reach = np.quantile(np.abs(errors / spreads), 0.9, axis=0)
        by_spread = np.argsort(spreads, axis=0, kind="stable")
        positions = Distribution(noise, forecast, trust).position_of_targets(targets)
        positions = np.take_along_axis(positions, by_spread, 0)
        spreads = np.sort(spreads, axis=0)
        groups = 3 if count >= 3 * GROUP_ROWS and (spreads[0] < spreads[-1]).all() else 1
        size = count // groups
        grouped = np.sort(positions[: groups * size].reshape(groups, size, -1), axis=1)
        grouped = grouped if narrowing is None else _narrowed(grouped, narrowing)
        starts = spreads[size : groups * size : size]
        fitted = cls(grouped, starts, dispersion, floor, smearing, widest, trust, held_out, samples)
        return replace(fitted, rmse=rmse, reach=reach)

    def check(self, targets: int) -> None:
        """Raise an error if the fields, as read from a file, do not suit this many targets."""
        checks.finite_arrays(self, (targets,), "dispersion", "floor", "widest")
        if self.lift is not None:
            checks.finite_arrays(self, (targets,), "lift")
        if nets := self.spread_nets:
            checks.finite_arrays(nets, (targets,), "low", "high", "power", "factor")
            checks.whole(1)("spread nets", len(nets.parameters))
        checks.whole(0)("samples", self.samples)
        checks.fraction("trust", self.trust)
        groups, rows = (size or 1 for size in self.positions.shape[:2])
        checks.finite_arrays(self, (groups, rows, targets), "positions")
        checks.finite_arrays(self, (groups - 1, targets), "group_starts")
        checks.finite_arrays(self, (len(self.smearing) or 1, 2, targets), "smearing")

    def spread_to_add(self, rmse: Values) -> Values:
        """Return the spread that stands for the Gaussian noise which would raise the RMSE to this.

        The model's own noise may have another shape, so the two are matched by their 90% intervals.
        """
        assert self.rmse is not None
        assert self.reach is not None
        excess = np.sqrt(np.maximum(rmse - self.rmse, 0)) * np.sqrt(rmse + self.rmse)
        return np.asarray(excess * GAUSSIAN_REACH / np.maximum(self.reach, LEAST_REACH))

    def yields_to(self, rows: int, samples: int) -> bool:
        """Tell whether a `partial_fit` chunk of `rows` rows should replace this calibration.

        It should if it is at least as large, or if the net has since trained as much again.
        """
        is_larger = rows >= self.positions.shape[0] * self.positions.shape[1]
        return rows >= FEWEST_TO_REPLACE and (is_larger or samples >= 2 * self.samples)

    def apply(self, forecast: Forecast, noise: Noise, resolution: Values) -> Forecast:
        """Return the forecast with its spread corrected."""
        if self.floor.any():
            forecast = _with_floor(forecast, self.floor)
        return noise.dispersed(forecast, self.dispersion, resolution)

    def mean(self, forecast: Forecast, noise: Noise, invert: Callable[[Values], Values]) -> Values:
        """Return the mean of the target after `invert` has undone its transform.

        The mean is taken over the noise model if that has a quadrature rule, and otherwise over the
        held-out residuals (Duan's smearing).
        """
        points, shares = noise.quadrature() or self.smearing.swapaxes(0, 1)
        spread = np.minimum(forecast.spread, self.widest)
        total = np.zeros_like(forecast.centre)
        for point, share in zip(points, shares, strict=True):
            total += share * invert(forecast.centre + spread * point)
        return forecast.average(total)

    def groups_of(self, forecast: Forecast) -> Indices:
        """Return the group into which each spread falls, as rows x targets."""
        spreads = forecast.average(forecast.spread)
        return (spreads[:, None] >= self.group_starts).sum(axis=1)

    @cached_property
    def shares(self) -> Values:
        """The positions as shares of the cdf, with 0 and 1 at their ends."""
        return np.pad(to_share(self.positions), [(0, 0), (1, 1), (0, 0)], constant_values=(0, 1))

    @cached_property
    def _knots(self) -> tuple[Values, Values]:
        """The shares and levels between which the corrected cdf is interpolated.

        The shares of each group and target are offset by a further 2, so that one call of
        `np.interp` serves them all.
        """
        count = self.positions.shape[1]
        ranks = np.linspace(1, count, min(count, MOST_KNOTS)).round().astype(int)
        shares = self.shares[:, np.r_[0, 1, ranks, count, -1]].swapaxes(1, 2)
        shares = shares.reshape(-1, len(ranks) + 4)
        levels = np.r_[0, 0, ranks / (count + 1), 1, 1]
        return (shares + 2 * np.arange(len(shares))[:, None]).ravel(), np.tile(levels, len(shares))

    def levels(self, shares: Values, groups: Indices) -> Values:
        """Correct values of the forecast's cdf. The result is 0 or 1 beyond the held-out rows."""
        return np.interp(shares + 2 * groups, *self._knots)

    def interval_positions(self, level: float) -> Values:
        """Return the positions of a conformal interval, as (lower, upper) x groups x targets."""
        positions = self.positions
        needed = math.ceil(level / (1 - level) - ROUNDING)
        groups, count = positions.shape[:2]
        if (1 - level) / 2 * (count + 1) + ROUNDING < 1:
            # One group has too few rows for this level, so pool them all.
            positions = np.sort(np.vstack(list(positions)), axis=0)[None]
            count *= groups
        if count < needed:
            cure = message(t"train with more rows or a larger {option('validation')}")
            if needed > MOST_RESIDUALS:
                cure = message(t"a model keeps at most {MOST_RESIDUALS:,}")
            raise InputError(
                t"a level of {level:g} needs {needed:,} held-out rows, but this model has "
                t"{count:,}; ask for a lower level ({cure})"
            )
        outer, fraction = divmod((1 - level) / 2 * (count + 1) + ROUNDING, 1)
        rank = int(outer)
        fraction = fraction if self.interpolated else 0.0
        if rank == 0:  # There are too few rows to bound each side, so bound the error's size.
            rank = math.ceil(level * (count + 1) - ROUNDING)
            size = np.sort(np.abs(positions), axis=1)[:, rank - 1]
            ends = [-size, size]
        else:
            sides = (positions[:, rank - 1 :], positions[:, ::-1][:, rank - 1 :])
            ends = [side[:, 0] + fraction * (side[:, :2][:, -1] - side[:, 0]) for side in sides]
        return np.broadcast_to(np.stack(ends), (2, groups, positions.shape[2]))
