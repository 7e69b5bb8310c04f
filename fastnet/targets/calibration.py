"""What held-out rows showed of a regression's misses, in the target's units after any transform."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastnet.base import checks
from fastnet.errors import InputError
from fastnet.losses.noise import Forecast, Noise, Values

MOST_RESIDUALS = 5000
SMEARING_BINS = 24
GROUP_ROWS = 500
FEWEST_TO_REPLACE = 50
ROUNDING = 1e-9  # so that a rank such as 0.05 * 20 counts as whole
TRUSTED_ROWS = 25  # with no more held-out rows than this, a learned spread is mostly overruled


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
    lift: Values | None = None  # see `ValueObjective.match_mean`
    interpolated: bool = False  # between ranks, as formats 1 and 2 did

    @classmethod
    def fit(
        cls,
        predicted: Forecast,
        targets: Values,
        noise: Noise | None,
        learns_spread: bool,
        held_out: bool,
        samples: int,
    ) -> "Calibration":
        errors, count = targets - predicted.centre, len(targets)
        doubt = (TRUSTED_ROWS / count) ** 0.75 * learns_spread
        floor = doubt * np.hypot.reduce(errors, axis=0) / count**0.5
        predicted = predicted._replace(spread=np.hypot(predicted.spread, floor))
        dispersion = noise.fit_dispersion(targets, predicted) if noise else np.ones(len(floor))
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

    def check(self, targets: int) -> None:
        lifted = ["lift"] * (self.lift is not None)
        checks.finite_arrays(self, (targets,), "dispersion", "floor", "widest", *lifted)
        checks.whole(0)("samples", self.samples)
        groups, rows = (size or 1 for size in self.residuals.shape[:2])
        checks.finite_arrays(self, (groups, rows, targets), "residuals")
        checks.finite_arrays(self, (groups - 1, targets), "group_starts")

    def yields_to(self, rows: int, samples: int) -> bool:
        """Whether a `partial_fit` chunk knows better: it is as large, or the net has moved on."""
        is_larger = rows >= self.residuals.shape[0] * self.residuals.shape[1]
        return rows >= FEWEST_TO_REPLACE and (is_larger or samples >= 2 * self.samples)

    def _pooled(self) -> Values:
        return np.sort(np.vstack(list(self.residuals)), axis=0)

    @cached_property
    def _smearing(self) -> tuple[Values, Values]:
        """The residuals in brief: two points a bin, with the bin's mean and variance."""
        pooled = self._pooled()
        bins = np.array_split(pooled, min(SMEARING_BINS, len(pooled)))
        points = [each.mean(axis=0) + side * each.std(axis=0) for each in bins for side in (-1, 1)]
        return np.array(points), np.repeat([len(each) for each in bins], 2) / 2 / len(pooled)

    def mean(
        self, predicted: Forecast, noise: Noise | None, invert: Callable[[Values], Values]
    ) -> Values:
        """Of the back-transformed target, over the noise model or else by Duan's smearing."""
        if quadrature := noise and noise.quadrature():
            points, shares = quadrature[0][:, None] * self.dispersion, quadrature[1]
        else:
            points, shares = self._smearing
        spread, total = np.minimum(predicted.spread, self.widest), np.zeros_like(predicted.centre)
        for point, share in zip(points, shares, strict=True):
            total += share * invert(predicted.centre + spread * point)
        return total

    def _ends(self, level: float) -> Values:
        """Groups x targets x (lower, upper): residuals at the ranks of conformal prediction."""
        residuals, needed = self.residuals, math.ceil(level / (1 - level) - ROUNDING)
        groups, count = residuals.shape[:2]
        if (1 - level) / 2 * (count + 1) + ROUNDING < 1:
            residuals, count = self._pooled()[None], groups * count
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
            size = np.sort(np.abs(residuals), axis=1)[
                :, math.ceil(level * (count + 1) - ROUNDING) - 1
            ]
            ends = [-size, size]
        else:
            sides = (residuals[:, rank - 1 :], residuals[:, ::-1][:, rank - 1 :])
            ends = [side[:, 0] + fraction * (side[:, :2][:, -1] - side[:, 0]) for side in sides]
        return np.broadcast_to(np.stack(ends, axis=2), (groups, residuals.shape[2], 2))

    def bounds(self, predicted: Forecast, level: float) -> Values:
        """Rows x targets x (lower, upper)."""
        group = (predicted.spread[:, None] >= self.group_starts).sum(axis=1)
        ends = self._ends(level)[group, np.arange(group.shape[1])]
        return np.asarray(predicted.centre[..., None] + predicted.spread[..., None] * ends)
