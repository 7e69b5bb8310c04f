"""From a regression net's outputs to values, intervals and likelihoods in the target's units."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fastnet.engine.arena import Array
from fastnet.errors import InputError, InputTypeError
from fastnet.losses.definition import FINITE
from fastnet.losses.noise import Forecast, Noise, Values
from fastnet.targets.objective import Objective
from fastnet.targets.values import ValueTargets, transform

MOST_RESIDUALS = 5000
SMEARING_BINS = 24
GROUP_ROWS = 500
FEWEST_TO_REPLACE = 50
ROUNDING = 1e-9  # so that a rank such as 0.05 * 20 counts as whole
TRUSTED_ROWS = 25  # with no more held-out rows than this, a learned spread is mostly overruled


def _targets(objective: Objective) -> ValueTargets:
    if not isinstance(objective.targets, ValueTargets):
        raise InputTypeError("intervals are for regression; for classes use predict_proba")
    return objective.targets


def forecast(objective: Objective, outputs: Array) -> Forecast:
    targets, levels = _targets(objective), np.array(objective.settings.quantiles)
    noise = objective.function.noise or Noise()
    return noise.forecast(outputs.astype(np.float64), targets.shift, targets.scale, levels)


@dataclass(frozen=True)
class Calibration:
    # Divided by the forecast's spread, and sorted: groups x rows x targets. Narrow and wide
    # forecasts can miss in different ways, so with enough rows each third has its own.
    residuals: Values
    group_starts: Values  # the spreads at which the groups after the first begin
    dispersion: Values
    floor: Values  # added to the spread in quadrature
    widest: Values  # the largest spread that a back-transformed mean may use
    held_out: bool
    samples: int  # that the net had trained on
    lift: Values | None = None  # see `lifted`
    interpolated: bool = False  # between ranks, as formats 1 and 2 did

    @classmethod
    def fit(
        cls, objective: Objective, outputs: Array, y: Values, held_out: bool, samples: int
    ) -> "Calibration":
        predicted, noise = forecast(objective, outputs), objective.function.noise
        targets = transform(y, _targets(objective).power)
        errors, count = targets - predicted.centre, len(y)
        doubt = (TRUSTED_ROWS / count) ** 0.75 * objective.learns_spread
        floor = doubt * np.hypot.reduce(errors, axis=0) / count**0.5
        predicted = predicted._replace(spread=np.hypot(predicted.spread, floor))
        dispersion = noise.fit_dispersion(targets, predicted) if noise else np.ones(y.shape[1])
        by_spread = np.argsort(predicted.spread, axis=0, kind="stable")
        spreads, residuals = (
            np.take_along_axis(values, by_spread, 0)
            for values in (predicted.spread, errors / predicted.spread)
        )
        groups = 3 if count >= 3 * GROUP_ROWS and (spreads[0] < spreads[-1]).all() else 1
        size = count // groups
        grouped = np.sort(residuals[: groups * size].reshape(groups, size, -1), axis=1)
        starts, widest = spreads[size : groups * size : size], spreads[count * 99 // 100]
        return cls(grouped, starts, dispersion, floor, widest, held_out, samples)

    def yields_to(self, rows: int, samples: int) -> bool:
        """Whether a `partial_fit` chunk knows better: it is as large, or the net has moved on."""
        is_larger = rows >= self.residuals.shape[0] * self.residuals.shape[1]
        return rows >= FEWEST_TO_REPLACE and (is_larger or samples >= 2 * self.samples)

    def forecast(self, objective: Objective, outputs: Array) -> Forecast:
        predicted = forecast(objective, outputs)
        if not objective.learns_spread:
            return predicted
        return predicted._replace(spread=np.hypot(predicted.spread, self.floor))

    @cached_property
    def _smearing(self) -> tuple[Values, Values]:
        """The residuals in brief: two points a bin, with the bin's mean and variance."""
        pooled = np.sort(np.vstack(list(self.residuals)), axis=0)
        bins = np.array_split(pooled, min(SMEARING_BINS, len(pooled)))
        points = [each.mean(axis=0) + side * each.std(axis=0) for each in bins for side in (-1, 1)]
        return np.array(points), np.repeat([len(each) for each in bins], 2) / 2 / len(pooled)

    def _smeared(self, objective: Objective, outputs: Array) -> Values:
        """The mean of the back-transformed target, by Duan's smearing or a row's own Gaussian."""
        predicted, (points, weights) = self.forecast(objective, outputs), self._smearing
        if objective.function.outputs_per_target == 2:
            nodes, weights = np.polynomial.hermite_e.hermegauss(12)
            points, weights = nodes[:, None] * self.dispersion, weights / weights.sum()
        spread, invert = np.minimum(predicted.spread, self.widest), _targets(objective).invert
        total = np.zeros_like(predicted.centre)
        for point, weight in zip(points, weights, strict=True):
            total += weight * invert(predicted.centre + spread * point)
        return total

    def _mean_and_lever(self, objective: Objective, outputs: Array) -> tuple[Values, Values]:
        """A correction is in proportion to the lever, so that it spares rows that are certain."""
        if _targets(objective).power is not None:
            mean = self._smeared(objective, outputs)
            return mean, mean
        predicted = self.forecast(objective, outputs)
        is_positive = objective.settings.output == "exp"
        return predicted.centre, predicted.centre if is_positive else predicted.spread

    def lifted(self, objective: Objective, outputs: Array, y: Values, weights: Values) -> Self:
        """Corrected so that these rows' predictions add up to their targets."""
        mean, lever = self._mean_and_lever(objective, outputs)
        missing, moved = (np.einsum("i,ij->j", weights, each) for each in (y - mean, lever))
        lift = np.divide(missing, moved, out=np.zeros_like(moved), where=moved > 0)
        return replace(self, lift=lift) if np.isfinite(lift).all() else self

    def mean(self, objective: Objective, outputs: Array) -> Values:
        mean, lever = self._mean_and_lever(objective, outputs)
        return mean if self.lift is None else mean + self.lift * lever

    def _ends(self, level: float) -> Values:
        """Groups x targets x (lower, upper): residuals at the ranks of conformal prediction."""
        residuals, needed = self.residuals, math.ceil(level / (1 - level) - ROUNDING)
        groups, count = residuals.shape[:2]
        if (1 - level) / 2 * (count + 1) + ROUNDING < 1:
            residuals, count = np.sort(np.vstack(list(residuals)), axis=0)[None], groups * count
        if count < needed:
            cure = "train with more rows or a larger validation"
            if needed > MOST_RESIDUALS:
                cure = f"a model keeps at most {MOST_RESIDUALS:,}"
            raise InputError(
                f"a level of {level:g} needs {needed:,} held-out rows, but this model has "
                f"{count:,}; ask for a lower level ({cure})"
            )
        outer, fraction = divmod((1 - level) / 2 * (count + 1) + ROUNDING, 1)
        rank, fraction = int(outer), fraction * self.interpolated
        if rank == 0:  # too few rows to bound each side, but enough to bound a miss's size
            size = np.sort(np.abs(residuals), axis=1)[
                :, math.ceil(level * (count + 1) - ROUNDING) - 1
            ]
            ends = [-size, size]
        else:
            sides = (residuals[:, rank - 1 :], residuals[:, ::-1][:, rank - 1 :])
            ends = [side[:, 0] + fraction * (side[:, :2][:, -1] - side[:, 0]) for side in sides]
        return np.broadcast_to(np.stack(ends, axis=2), (groups, residuals.shape[2], 2))

    def interval(self, objective: Objective, outputs: Array, level: float) -> Values:
        """Rows x targets x (lower, upper)."""
        predicted, function = self.forecast(objective, outputs), objective.function
        group = (predicted.spread[:, None] >= self.group_starts).sum(axis=1)
        ends = self._ends(level)[group, np.arange(group.shape[1])]
        bounds: Values = predicted.centre[..., None] + predicted.spread[..., None] * ends
        bounds = _targets(objective).invert(bounds)
        if objective.settings.output in ("sigmoid", "softmax"):
            return bounds.clip(0, 1)
        if function.noise and function.noise.counts and _targets(objective).whole:
            bounds = np.round(bounds)  # which keeps every count that was inside
        return bounds if function.domain is FINITE else np.maximum(bounds, 0)

    def nll(self, objective: Objective, outputs: Array, y: Values) -> float | None:
        """The mean over rows, or None where the likelihood is not defined."""
        noise, targets = objective.function.noise, _targets(objective)
        if noise is None:
            return None
        costs = noise.nll(
            transform(y, targets.power), self.forecast(objective, outputs), self.dispersion
        )
        nll = float((costs - targets.log_slope(y)).sum(axis=1).mean())
        return nll if np.isfinite(nll) else None


def predict_values(objective: Objective, calibration: Calibration | None, outputs: Array) -> Values:
    """Rows x targets, or with several quantiles a column for each level of each target."""
    targets = _targets(objective)
    if objective.repeats > 1:
        levels = outputs.reshape(len(outputs), len(targets.shift), objective.repeats)
        uncrossed = np.sort(levels, axis=2)[
            :, :, np.argsort(np.argsort(objective.settings.quantiles))
        ]
        values = targets.invert(uncrossed * targets.scale[:, None] + targets.shift[:, None])
        return values.reshape(len(outputs), len(targets.shift) * objective.repeats)
    is_smeared = targets.power is not None and objective.function.learns == "mean"
    if calibration and (is_smeared or calibration.lift is not None):
        return calibration.mean(objective, outputs)
    return targets.invert(outputs[:, : len(targets.shift)] * targets.scale + targets.shift)
