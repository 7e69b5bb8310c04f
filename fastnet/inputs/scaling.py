"""How inputs are scaled, learnt from the training rows' statistics."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastnet.base.types import Indices
from fastnet.engine.bins import Bins
from fastnet.engine.rows import Rows
from fastnet.engine.runner import InputMap
from fastnet.engine.statistics import ByColumn, Statistics, column_statistics
from fastnet.errors import InputError
from fastnet.inputs.edges import learn_bins
from fastnet.inputs.levels import KnownTargets
from fastnet.inputs.tails import BOUNDED_KNEE, BOUNDED_UNIT, Tails, Taming, find_tails, is_followed
from fastnet.messages import list_some

TAIL_ROWS, TAIL_COLUMNS = 1024, 2048  # that are looked at, and at a time
FIRST_ROWS = 64
FEWEST_TO_TELL = 12  # non-zeros among those rows
# An array gets no input for what is compressed away. So a tail of many values, which is likely to
# be real, is compressed only where it would leave nothing of the rest.
LEAST_GAIN, RUINOUS_GAIN = 3, 20
MOST_CODES = 5
MOST_WILD = 0.3
MOSTLY_ZERO, RARELY_LIT = 0.25, 0.05
LARGEST_CENTRE = 32  # in scaled units; past it, centring after the product would lose digits
FAR_OUTSIDE = 5
LARGEST_INPUT = 1e30


def learn_tails(rows: Rows, order: Indices, stats: Statistics, taming: Taming) -> dict[int, Tails]:
    """For the columns of an array in which a few wild cells dwarf the rest."""
    sampled = order[:: -(-len(order) // TAIL_ROWS)]
    telling = np.flatnonzero(
        (stats.density * len(sampled) >= FEWEST_TO_TELL) & (stats.variance != 0)
    )
    found: dict[int, Tails] = {}
    for first in range(0, len(telling), TAIL_COLUMNS):
        columns = telling[first : first + TAIL_COLUMNS]
        # A first look clears the columns whose typical cell explains their deviation.
        few = rows.columns(sampled[:: -(-len(sampled) // FIRST_ROWS)], columns).astype(np.float64)
        few.sort(axis=1)
        typical = np.sort(np.abs(few - few[:, [few.shape[1] // 2]]), axis=1)[:, few.shape[1] // 2]
        if not len(columns := columns[LEAST_GAIN * typical < np.sqrt(stats.variance[columns])]):
            continue
        samples = rows.columns(sampled, columns)
        extremes = np.array([stats.low[columns], stats.high[columns]])
        deviations = np.sqrt(stats.variance[columns])
        for place, (tails, gain) in find_tails(samples, extremes, deviations, LEAST_GAIN).items():
            values = rows.columns(order, columns[[place]])[0].astype(np.float64)
            far = values[tails.outside(values)]
            is_tail = len(np.unique(far)) > MOST_CODES and gain < RUINOUS_GAIN
            if not (
                is_tail
                or len(far) > MOST_WILD * len(values)
                or is_followed(values, tails, taming.amounts())
            ):
                found[int(columns[place])] = tails
    return found


def compressed(rows: Rows, tails: dict[int, Tails], read_often: bool) -> Rows:
    """Each such column is also moved so that 0 stays 0, as a sparse matrix needs."""

    def compress(column: Tails, values: ByColumn) -> ByColumn:
        return column.compress(values) - column.compress(np.zeros(1))

    maps = {place: partial(compress, column) for place, column in tails.items()}
    return rows.mapped(maps, read_often)


def _column_scale(stats: Statistics, centred: bool) -> ByColumn:
    spans, spread = stats.high - stats.low, np.sqrt(stats.variance)
    # Dividing a rare column by its deviation would make its few values huge.
    typical = np.sqrt((stats.variance + stats.mean**2) / stats.density)
    spread = np.where(stats.density < MOSTLY_ZERO, typical, spread)
    spread = spread if centred else np.maximum(spread, np.abs(stats.mean))  # values stay near 1
    spread = np.where(np.isfinite(spread) & (spread > 0), spread, spans / 4)  # squares out of range
    rounding = 1e-15 * np.abs(stats.mean) + 1e-300
    return np.where(spans > rounding, 1 / spread, 0.0)


@dataclass(frozen=True)
class Scaling:
    """The net sees (x - shift) * scale, once any column that has tails is compressed."""

    shift: ByColumn
    scale: ByColumn
    pixels: bool
    density: float | None  # the share of non-zeros, if the zeros can be skipped
    peak: float  # the largest size among the training inputs, shifted or not
    faint: float  # pixels that never exceed this are probably on another scale
    tails: dict[int, Tails] | None = None  # by column
    knee: float = 0.0  # if not 0, any scaled value is compressed past it; no training value is
    knee_unit: float = 2 * BOUNDED_UNIT  # of that compression, as a share of `peak`
    bins: Bins | None = None

    @classmethod
    def learn(cls, stats: Statistics, scaled: bool, centred: bool, pixels: bool) -> Scaling:
        with np.errstate(all="ignore"):
            shift, scale = np.zeros_like(stats.mean), np.ones_like(stats.mean)
            if scaled and pixels:
                scale /= stats.high.max() - stats.low.min()
                shift = stats.mean if centred else shift
            elif scaled:
                shift, scale = stats.mean if centred else shift, _column_scale(stats, centred)
            foldable = np.abs(shift * scale).max() <= LARGEST_CENTRE
            ends = np.array([stats.low, stats.high])
            peak = float(np.abs((ends - shift) * scale).max())
            if not peak < LARGEST_INPUT:
                raise InputError(f"x reaches {peak:.3g}, too large for float32; use scale='auto'")
            lit = np.sum((stats.variance + stats.mean**2) * scale**2) / stats.density.sum()
        if foldable and (pixels or stats.density.mean() < 0.9):
            peak = max(peak, float(np.abs(ends * scale).max()))
        return cls(
            shift,
            scale,
            bool(pixels and foldable),
            float(stats.density.mean()) if foldable else None,
            peak,
            float(np.sqrt(lit)) / 50 if pixels and foldable else 0.0,
        )

    @property
    def inputs(self) -> InputMap:
        return InputMap(self.shift, self.scale, self.bins)

    @property
    def width(self) -> int:
        """The first layer's inputs."""
        return len(self.bins.centres if self.bins else self.shift)

    def with_bins(self, rows: Rows, levels: Indices, known: KnownTargets, pieces: int) -> Scaling:
        """A column of levels is read as it is."""
        shift, scale = np.where(levels, 0.0, self.shift), np.where(levels, 1.0, self.scale)
        bins = learn_bins(rows, InputMap(shift, scale), levels, known, pieces)
        return replace(self, shift=shift, scale=scale, density=None, bins=bins)

    def widened(self, stats: Statistics) -> Scaling:
        """With a scale for each column that was constant and now varies."""
        reach = np.maximum(stats.high - self.shift, self.shift - stats.low)
        varying = (self.scale == 0) & (reach > 1e-12 * np.abs(self.shift) + 1e-300)
        knee = self.knee
        if knee and (furthest := float((reach * self.scale).max())) > knee:
            knee = furthest * (1 + 2 * BOUNDED_KNEE)  # the net is about to learn from out there
        if not varying.any():
            return self if knee == self.knee else replace(self, knee=knee)
        scale = np.divide(2, reach, out=self.scale.copy(), where=varying)
        density = self.density if np.abs(self.shift * scale).max() <= LARGEST_CENTRE else None
        return replace(
            self,
            scale=scale,
            density=density,
            peak=self.peak and max(self.peak, 2),
            knee=knee and max(knee, 2),
        )

    def with_knee(self) -> Scaling:
        """For an array and a net of bounded units, as `distant_tails` does for a table."""
        is_centred = self.density is None or self.density > 0.9  # else zeros may be skipped
        return replace(self, knee=self.peak * (1 + 2 * BOUNDED_KNEE) * is_centred)

    def reach(self, rows: Rows) -> ByColumn:
        """Each column's greatest distance from its centre."""
        stats = column_statistics(rows, np.arange(rows.count), threads=1)
        return np.asarray(np.maximum(stats.high - self.shift, self.shift - stats.low))

    def knee_tails(self, columns: Any) -> Tails:
        """For a column that varies, or with an array in each field for several."""
        centre, half = self.shift[columns], self.knee / self.scale[columns]
        return Tails(centre - half, centre + half, self.knee_unit * self.peak / self.scale[columns])

    def within_knee(self, rows: Rows) -> Rows:
        far = np.flatnonzero(self.reach(rows) * self.scale > self.knee).tolist()
        return rows.mapped({at: self.knee_tails(at).compress for at in far}, read_often=False)

    def range_warnings(self, rows: Rows, peak: float) -> list[str]:
        """If the largest scaled input does not look like the training rows'."""
        if 0 < peak < self.faint or (self.pixels and peak > FAR_OUTSIDE * self.peak > 0):
            return [
                f"x is far outside the training range: its largest scaled value is {peak:.3g}, "
                f"against {self.peak:.3g} in training. Is it in the same units?"
            ]
        if not peak > FAR_OUTSIDE * self.peak > 0:
            return []
        scale = self.scale
        if (self.density or 1) < RARELY_LIT:  # a column's few values do not show its own range
            scale = (scale > 0) * scale[scale > 0].min(initial=np.inf)
        reach = self.reach(rows) * scale
        far = [f"column {column}" for column in np.flatnonzero(reach > FAR_OUTSIDE * self.peak)]
        return [f"x is far outside the training range in {list_some(far, 20)}."] * bool(far)
