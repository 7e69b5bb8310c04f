"""Calibrate a regression's forecasts against the errors that it made on held-out rows.

A *forecast* is the distribution predicted for a row: a mixture over the *members*, which are the
nets of the ensemble. Its *spread* is the scale of its noise, such as a standard deviation.
`Calibration` lists the corrections. Everything is in the target's units after any transform.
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

# Three words say where a value lies in its forecast:
# - A *share* is the forecast's own cdf at that value, from 0 to 1.
# - A *position* is a share stretched over the whole real line, with the median at 0.
# - A *level* is a calibrated probability. If 95% of the held-out targets had a share below 0.9,
#   then the share 0.9 has the level 0.95.

MOST_RESIDUALS = 5000  # the most held-out rows that a model keeps
SMEARING_BINS = 24  # the most bins into which `summarise_residuals` cuts the residuals
GROUP_ROWS = 500  # Rows are split into three groups by their spread if each gets this many.
FEWEST_TO_REPLACE = 50  # A `partial_fit` chunk needs this many rows to replace a calibration.
ROUNDING = 1e-9  # This is added to a rank, so that one such as 0.05 * 20 counts as whole.
# A learned spread gets a floor of RMSE * (TRUSTED_ROWS / rows) ** 1.5. So with this many rows or
# fewer, the floor mostly overrules it.
TRUSTED_ROWS = 15
# Two members that hold out the same rows also share their training rows, so they differ by less
# than others do. A narrowing that was measured on two members is raised to this power to make up
# for that. It was fitted on 12 real and synthetic tables.
PAIR_POWER = 1.25
NARROWEST = 0.75  # the lowest factor that `_narrowing` may return
MOST_KNOTS = 128  # the most points through which the corrected cdf is interpolated
GAUSSIAN_REACH = 1.645  # 90% of Gaussian noise lies within this many standard deviations.
LEAST_REACH = 0.1  # the floor on `Calibration.reach` as a divisor, in case most errors are 0
GOLDEN = (math.sqrt(5) - 1) / 2


def _best_dispersion(nll: Callable[[Values], Values], error_sizes: Values) -> Values:
    """Return, for each target, the dispersion (factor on the spread) that minimises `nll`.

    A golden-section search finds it, since the negative log-likelihood has one minimum in the
    dispersion's log. `error_sizes`, the absolute errors in spreads, set the range of the search.
    """
    largest = error_sizes.max(axis=0) + 1e-6
    outer = np.log(np.maximum(np.median(error_sizes, axis=0), 1e-6 * largest) / 20)
    span = np.log(3 * largest) - outer  # the signed distance to the bracket's other end
    best = outer + GOLDEN * span
    least = nll(np.exp(best))
    for _ in range(16):
        candidate = outer + (1 - GOLDEN) * span
        found = nll(np.exp(candidate))
        is_better = found < least
        outer = np.where(is_better, outer, outer + span)
        span = GOLDEN * np.where(is_better, span, -span)
        best = np.where(is_better, candidate, best)
        least = np.where(is_better, found, least)
    return np.asarray(np.exp(best))


def summarise_residuals(residuals: Values) -> Values:
    """Summarise residuals as weighted points, in an array of points x (residual, weight) x targets.

    Averaging over them (*smearing*, after Duan) gives the mean of a target that was transformed.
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
    weights = np.broadcast_to(np.tile(sizes, 2)[:, None] / len(ordered) / 2, points.shape)
    return np.stack([points, weights], axis=1)


class CalibrationData(NamedTuple):
    """The forecasts and true targets of the rows to which a calibration is fitted."""

    forecast: Forecast  # A held-out row is forecast only by the members that did not train on it.
    targets: Values
    held_out: bool  # whether training left these rows out
    # A forecast of the same rows by several members together, from which `_narrowing` measures the
    # effect of mixing them. It comes from the whole ensemble if a row is held out by fewer than two
    # members on average. Otherwise it is just `forecast`.
    joint_forecast: Forecast
    # How far `forecast` falls short of using the whole ensemble, as 1 / (members behind each row's
    # forecast) - 1 / (members of the model). It is 0 if every member forecasts every row.
    ensemble_gap: float
    subjects: Indices | None  # each row's number, if the caller grouped the rows with `groups`
    widening: Values | None = None  # any factors that `SpreadNets` put on these rows' spreads


def _narrowing(data: CalibrationData, joint: Distribution) -> Values:
    """Return the factor by which to narrow the forecasts to suit the whole ensemble.

    The calibration is fitted to forecasts by a few members, but is applied to those of all of them.
    More members have smaller errors, yet their mixture is wider, so targets fall nearer its middle.
    This measures that effect between single members and `joint`, in normal scores (ranks mapped to
    Gaussian quantiles), and extrapolates it in proportion to 1 / members.
    """
    count = joint.forecast.members
    mixed = joint.position_of_targets(data.targets)
    alone = (replace(joint, forecast=joint.forecast.member(index)) for index in range(count))
    ordered = np.sort(np.vstack([each.position_of_targets(data.targets) for each in alone]), axis=0)
    ranks = [np.searchsorted(*pair) for pair in zip(ordered.T, mixed.T, strict=True)]
    scores = special().ndtri((np.array(ranks) + 0.5) / (len(ordered) + 1))
    shrink = np.sqrt(np.mean(scores**2, axis=1)) ** (data.ensemble_gap / (1 - 1 / count))
    return np.asarray(shrink ** (PAIR_POWER if count == 2 else 1)).clip(NARROWEST, 1)


def _even_levels(positions: Values) -> Values:
    """Return the level of each rank of the sorted positions, as a column."""
    count = positions.shape[1]
    return np.asarray(np.arange(1, count + 1)[:, None] / (count + 1))


def _positions_at(positions: Values, levels: Values) -> Values:
    """Interpolate sorted positions at `levels`, an array of ranks x targets."""
    count = positions.shape[1]
    ranks, fractions = np.divmod((levels * (count + 1) - 1).clip(0, count - 1), 1)
    below = ranks.astype(int)[None]
    lower = np.take_along_axis(positions, below, axis=1)
    upper = np.take_along_axis(positions, np.minimum(below + 1, count - 1), axis=1)
    return np.asarray(np.sort(lower + fractions * (upper - lower), axis=1))


def _narrowed(positions: Values, narrowing: Values) -> Values:
    """Move sorted positions towards the middle.

    Each rank takes the position of the rank whose normal score is `narrowing` times its own.
    """
    scores = special().ndtri(_even_levels(positions)) * narrowing
    return _positions_at(positions, special().ndtr(scores))


def _widened_for_subjects(positions: Values, errors: Values, subjects: Indices) -> Values:
    """Move sorted positions outwards, because rows of one subject tend to err together.

    Errors of n subjects bound those of a new one only if each interval's coverage is raised by a
    factor of 1 + 1 / n (hierarchical conformal prediction). Here n is the effective number of
    independent rows: as many as the subjects if their rows err alike, and all the rows if not.
    """
    totals = np.array([np.bincount(subjects, column) for column in errors.T])
    inverse_count = (totals**2).sum(axis=1) / (len(errors) * (errors**2).sum(axis=0) + 1e-300)
    return _positions_at(positions, 0.5 + (_even_levels(positions) - 0.5) * (1 + inverse_count))


def _with_floor(forecast: Forecast, floor: Values) -> Forecast:
    return forecast._replace(spread=np.hypot(forecast.spread, floor))


@dataclass(frozen=True)
class Calibration:
    """The corrections to a regression's forecasts. Model files hold the fields under these names.

    - `floor` and `dispersion` correct the size of the spread.
    - `spread_nets`, if there are any, make the spread vary from row to row.
    - `positions` correct the shape: intervals and quantiles are read from where the held-out
      targets fell in their own forecasts, as in conformal prediction.
    - `smearing` and `widest` serve to estimate the mean of a target that was transformed.
    - `lift` removes any remaining bias from the mean.
    """

    # The sorted positions of the targets in their forecasts, as groups x rows x targets. Narrow and
    # wide forecasts can err differently, so the rows may be cut into three groups by their spread.
    positions: Values
    group_starts: Values  # the spreads at which the groups after the first begin
    dispersion: Values  # the factor on each target's spread
    floor: Values  # a constant spread, which is added to the forecast's in quadrature
    smearing: Values  # the residuals divided by their spreads, from `summarise_residuals`
    widest: Values  # the cap on the spread in `mean`: the 99th percentile of the rows' spreads
    # The weight of the noise model's cdf against a heavy-tailed fallback; see `Distribution`. It is
    # nearly 1, or 0 if the noise model does not suit the targets.
    trust: float
    held_out: bool  # whether training left the calibration's rows out
    samples: int  # the number of samples that the net had trained on by then
    # Each predicted mean is raised by this times its spread, or for positive amounts by this times
    # the mean itself. `ValueObjective.match_mean` sets it.
    lift: Values | None = None
    interpolated: bool = False  # whether interval bounds lie between ranks (file formats 1 and 2)
    # Whether the members' pre-activations are averaged instead of their forecasts being mixed, as
    # in file format 5.
    pools: bool = False
    spread_nets: SpreadNets | None = None
    # The last two describe the errors, for `spread_to_add`. Files before format 10 lack them.
    rmse: Values | None = None
    reach: Values | None = None  # 90% of the errors lie within this many spreads.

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
        """Fit the corrections to `data`.

        `resolution` is the step between each target's values. `learns_spread` says whether the nets
        predict each row's spread, and `trusted` whether the noise model's cdf suits these targets.
        """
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
        # The predicted mean must not depend on the spread nets, so `smearing` and `widest` are
        # found before their factors are applied.
        widest = np.sort(spreads, axis=0)[count * 99 // 100]
        if data.widening is not None:
            forecast = noise.widened(forecast, data.widening, resolution)
            spreads = forecast.average(forecast.spread)
        standardised = errors / spreads
        reach = np.quantile(np.abs(standardised), 0.9, axis=0)
        by_spread = np.argsort(spreads, axis=0, kind="stable")
        positions = Distribution(noise, forecast, trust).position_of_targets(targets)
        positions = np.take_along_axis(positions, by_spread, 0)
        spreads = np.sort(spreads, axis=0)
        groups = 3 if count >= 3 * GROUP_ROWS and (spreads[0] < spreads[-1]).all() else 1
        size = count // groups
        grouped = np.sort(positions[: groups * size].reshape(groups, size, -1), axis=1)
        grouped = grouped if narrowing is None else _narrowed(grouped, narrowing)
        if data.subjects is not None:
            grouped = _widened_for_subjects(grouped, standardised, data.subjects)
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
        """Return the spread to add in quadrature, if Gaussian noise raises the RMSE to `rmse`.

        The model's own noise may have another shape, so the two are matched by their 90% intervals.
        """
        assert self.rmse is not None
        assert self.reach is not None
        excess = np.sqrt(np.maximum(rmse - self.rmse, 0)) * np.sqrt(rmse + self.rmse)
        return np.asarray(excess * GAUSSIAN_REACH / np.maximum(self.reach, LEAST_REACH))

    def is_outdated_by(self, rows: int, samples: int) -> bool:
        """Tell whether a `partial_fit` chunk of `rows` rows should replace this calibration.

        It should if it has at least as many rows, or if `samples`, the count of samples trained on,
        has doubled. A very small chunk never does.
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
        points, weights = noise.quadrature() or self.smearing.swapaxes(0, 1)
        spread = np.minimum(forecast.spread, self.widest)
        total = np.zeros_like(forecast.centre)
        for point, weight in zip(points, weights, strict=True):
            total += weight * invert(forecast.centre + spread * point)
        return forecast.average(total)

    def groups_of(self, forecast: Forecast) -> Indices:
        """Return the group into which each spread falls, as rows x targets."""
        spreads = forecast.average(forecast.spread)
        return (spreads[:, None] >= self.group_starts).sum(axis=1)

    @cached_property
    def shares(self) -> Values:
        """The positions converted to shares, with a 0 before and a 1 after each group's rows."""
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
        """Turn shares into levels. The result is 0 or 1 beyond the most extreme held-out rows.

        `groups` holds each share's index into the flattened groups x targets.
        """
        return np.interp(shares + 2 * groups, *self._knots)

    def interval_positions(self, level: float) -> Values:
        """Return the positions that bound a conformal interval whose coverage is `level`.

        The shape is (lower, upper) x groups x targets.
        """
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
