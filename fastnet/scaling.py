"""How inputs are scaled, learnt from the training rows' statistics."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from fastnet.engine.network import InputMap
from fastnet.engine.statistics import Column, Statistics
from fastnet.errors import DataWarning, InputError

FEWEST_PIXELS = 49
MOSTLY_ZERO = 0.25
LARGEST_CENTRE = 32  # in scaled units; past it, centring after the product would lose digits
FAR_OUTSIDE = 5
LARGEST_INPUT = 1e30


def looks_like_pixels(stats: Statistics) -> bool:
    """Many columns that share a floor and a range, apart from some that are seldom lit."""
    spans = stats.high - stats.low
    varying = spans > 0
    if len(spans) < FEWEST_PIXELS or not varying.any():
        return False
    floor = stats.low.min()
    grounded = stats.low[varying] == floor
    full_range = spans >= (stats.high.max() - floor) / 4
    seldom_lit = stats.mean - floor < spans / 20
    misfits = np.mean(~(full_range | seldom_lit)[varying])
    shared = min(grounded.mean(), full_range[varying].mean()) >= 0.5
    return bool(shared and misfits <= (0.1 if len(spans) >= 256 else 0))


def _column_scale(stats: Statistics) -> Column:
    spans, spread = stats.high - stats.low, np.sqrt(stats.variance)
    # Dividing a rare column by its deviation would make its few values huge.
    typical = np.sqrt((stats.variance + stats.mean**2) / stats.density)
    spread = np.where(stats.density < MOSTLY_ZERO, typical, spread)
    spread = np.where(np.isfinite(spread) & (spread > 0), spread, spans / 4)  # squares out of range
    rounding = 1e-15 * np.abs(stats.mean) + 1e-300
    return np.where(spans > rounding, 1 / spread, 0.0)


@dataclass(frozen=True)
class Scaling:
    """The net sees (x - shift) * scale."""

    shift: Column
    scale: Column
    pixels: bool
    density: float | None  # the share of non-zeros, if the zeros can be skipped
    peak: float  # the largest size among the training inputs, shifted or not
    faint: float  # pixels that never exceed this are probably on another scale

    @classmethod
    def learn(cls, stats: Statistics, scaled: bool, centred: bool, pixels: bool) -> "Scaling":
        with np.errstate(all="ignore"):
            shift, scale = np.zeros_like(stats.mean), np.ones_like(stats.mean)
            if scaled and pixels:
                scale /= stats.high.max() - stats.low.min()
                shift = stats.mean if centred else shift
            elif scaled:
                shift, scale = stats.mean, _column_scale(stats)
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
        return InputMap(self.shift, self.scale)

    def widened(self, stats: Statistics) -> "Scaling":
        """With a scale for each column that was constant and now varies."""
        reach = np.maximum(stats.high - self.shift, self.shift - stats.low)
        waking = (self.scale == 0) & (reach > 1e-12 * np.abs(self.shift) + 1e-300)
        if not waking.any():
            return self
        scale = np.divide(2, reach, out=self.scale.copy(), where=waking)
        density = self.density if np.abs(self.shift * scale).max() <= LARGEST_CENTRE else None
        return replace(self, scale=scale, density=density, peak=self.peak and max(self.peak, 2))

    def check_range(self, peak: float) -> None:
        """Warn if the largest scaled input does not look like the training rows'."""
        if peak > FAR_OUTSIDE * self.peak > 0 or 0 < peak < self.faint:
            warnings.warn(
                f"x is far outside the training range: its largest scaled value is {peak:.3g}, "
                f"against {self.peak:.3g} in training. Is it in the same units?",
                DataWarning,
                stacklevel=5,
            )
