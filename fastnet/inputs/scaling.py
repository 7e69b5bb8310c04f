"""The shift and scale of each input, learnt from the statistics of the training rows.

Two other things are decided here. One is whether the kernels may *skip zeros*: multiply only the
non-zero inputs, and apply the shift after the product (see `kernels/centring.py`). The other is an
array's *knee*: the distance from the shift beyond which new values are compressed, as
`far_values.py` describes.
"""

from dataclasses import dataclass, replace

import numpy as np

from fastnet.base import checks
from fastnet.base.fields import NonNegative, Positive
from fastnet.base.types import Values
from fastnet.engine.bins import Bins
from fastnet.engine.rows import Rows
from fastnet.engine.runner import InputMap
from fastnet.engine.statistics import Statistics, column_statistics
from fastnet.errors import InputError
from fastnet.inputs.array_encoding import ArrayEncoding, compressed_column
from fastnet.inputs.far_values import SATURATING_KNEE, SATURATING_TAIL_SCALE, Tails
from fastnet.messages import list_some, option
from fastnet.options.settings import InputSettings

# A column with a smaller share of non-zeros is divided by the root mean square of its non-zeros.
MOSTLY_ZERO = 0.25
# With a smaller share of non-zeros, a column has too few values to show its true range. Range
# warnings then judge every column by the scale of the widest.
NEARLY_ALL_ZERO = 0.05
MOSTLY_FILLED = 0.9  # with a larger share of non-zeros, the kernels never skip zeros
# Zeros are skipped only if no |shift * scale| is larger than this. Subtracting a larger one after
# the product would lose too many of float32's digits.
LARGEST_CENTRE = 32
FAR_OUTSIDE = 5  # An input this many times the largest in training draws a warning.
LARGEST_INPUT = 1e30  # larger scaled inputs are refused, since float32 overflows at 3e38
# The knee as a multiple of `Scaling.peak`. It lies SATURATING_KNEE training ranges beyond the peak,
# and the training range, from -peak to peak, is two peaks wide.
KNEE_OVER_PEAK = 1 + 2 * SATURATING_KNEE


def _column_scale(stats: Statistics, centred: bool) -> Values:
    """Return each column's scale: normally 1 / its standard deviation, and 0 if it is constant."""
    spans = stats.high - stats.low
    # Dividing a column that is mostly zeros by its deviation would make its few values huge.
    non_zero_size = np.sqrt((stats.variance + stats.mean**2) / stats.density)
    spread = np.where(stats.density < MOSTLY_ZERO, non_zero_size, np.sqrt(stats.variance))
    if not centred:  # The values must still come out near 1.
        spread = np.maximum(spread, np.abs(stats.mean))
    # If the variance overflowed or underflowed, use a quarter of the range instead.
    spread = np.where(np.isfinite(spread) & (spread > 0), spread, spans / 4)
    rounding = 1e-15 * np.abs(stats.mean) + 1e-300
    return np.where(spans > rounding, 1 / spread, 0.0)


@dataclass(frozen=True)
class Scaling:
    """The scaling of the inputs. The net sees (input - shift) * scale, cut into any `bins`.

    A constant input has a scale of 0.
    """

    shift: Values
    scale: Values
    pixels: bool  # whether the inputs are pixels that share one scale, and zeros may be skipped
    density: NonNegative | None  # the share of non-zeros, or None if zeros may not be skipped
    peak: NonNegative  # the largest absolute scaled input in training, or 0 if unknown
    # New images draw a warning if no scaled pixel reaches this. They probably run from 0 to 1 where
    # training had 0 to 255. It is 0 unless the inputs are pixels.
    faint: NonNegative
    # An array's scaled inputs are compressed beyond plus or minus this, which no training value
    # passes. It is 0 for no compression.
    knee: NonNegative = 0.0
    knee_unit: Positive = 2 * SATURATING_TAIL_SCALE  # that compression's `Tails.unit`, over `peak`
    bins: Bins | None = None

    @classmethod
    def learn(cls, stats: Statistics, settings: InputSettings, pixels: bool = False) -> Scaling:
        centred = settings.centres_pixels if pixels else settings.centres_columns
        shift = stats.mean if settings.scaled and centred else np.zeros_like(stats.mean)
        scale = np.ones_like(stats.mean)
        with np.errstate(all="ignore"):
            if settings.scaled and pixels:
                scale /= stats.high.max() - stats.low.min()
            elif settings.scaled:
                scale = _column_scale(stats, centred)
            can_skip_zeros = np.abs(shift * scale).max() <= LARGEST_CENTRE
            ends = np.array([stats.low, stats.high])
            peak = float(np.abs((ends - shift) * scale).max())
            mean_square = np.sum((stats.variance + stats.mean**2) * scale**2) / stats.density.sum()
        if not peak < LARGEST_INPUT:
            cure = option("scale", "auto")
            raise InputError(t"x reaches {peak:.3g}, too large for float32; use {cure}")
        if not can_skip_zeros:
            return cls(shift, scale, False, None, peak, 0.0)
        density = float(stats.density.mean())
        if pixels or density < MOSTLY_FILLED:  # The kernels may then see the inputs unshifted.
            peak = max(peak, float(np.abs(ends * scale).max()))
        faint = float(np.sqrt(mean_square)) / 50 if pixels else 0.0
        return cls(shift, scale, pixels, density, peak, faint)

    def check(self, width: int) -> None:
        """Raise InputError unless arrays from a model file suit `width` inputs."""
        checks.finite_arrays(self, (width,), "shift", "scale")
        if self.bins:
            self.bins.check(width)

    @property
    def inputs(self) -> InputMap:
        return InputMap(self.shift, self.scale, self.bins)

    @property
    def width(self) -> int:
        """The number of inputs to the first layer, after any bins."""
        return len(self.bins.centres if self.bins else self.shift)

    def _distances(self, stats: Statistics) -> Values:
        """Return each input's greatest distance from its shift."""
        return np.asarray(np.maximum(stats.high - self.shift, self.shift - stats.low))

    def _distances_in(self, rows: Rows) -> Values:
        return self._distances(column_statistics(rows, np.arange(rows.count), threads=1))

    def widened(self, stats: Statistics) -> Scaling:
        """Return the scaling adjusted for further training rows, whose statistics are `stats`.

        An input that was constant and now varies gets a scale that puts it within -2 to 2. The knee
        moves out if the new rows pass it.
        """
        distances = self._distances(stats)
        now_varies = (self.scale == 0) & (distances > 1e-12 * np.abs(self.shift) + 1e-300)
        knee = self.knee
        if knee and (furthest := float((distances * self.scale).max())) > knee:
            knee = furthest * KNEE_OVER_PEAK  # values that the net trains on stay uncompressed
        if not now_varies.any():
            return self if knee == self.knee else replace(self, knee=knee)
        scale = np.divide(2, distances, out=self.scale.copy(), where=now_varies)
        density = self.density if np.abs(self.shift * scale).max() <= LARGEST_CENTRE else None
        peak = self.peak and max(self.peak, 2)
        return replace(self, scale=scale, density=density, peak=peak, knee=knee and max(knee, 2))

    def with_knee(self, is_binned: bool) -> Scaling:
        """Return the scaling with a knee, which keeps new values near the training range.

        An array needs that if the net has a bounded activation: see SATURATING_KNEE. Inputs that
        are sparse enough for their zeros to be skipped get no knee. Bins never skip zeros.
        """
        is_sparse = self.density is not None and self.density <= MOSTLY_FILLED
        if is_sparse and not is_binned:
            return self
        return replace(self, knee=self.peak * KNEE_OVER_PEAK)

    def knee_encoding(self, rows: Rows | None = None) -> ArrayEncoding:
        """Return an encoder that compresses the values beyond the knee.

        It covers the columns in which `rows` pass the knee, or every varying column if `rows` is
        None.
        """
        if not self.knee:
            return ArrayEncoding(len(self.shift))
        needed = self.scale if rows is None else self._distances_in(rows) * self.scale > self.knee
        columns = []
        for position in np.flatnonzero(needed).tolist():
            centre, scale = self.shift[position], self.scale[position]
            reach = self.knee / scale
            tails = Tails(centre - reach, centre + reach, self.knee_unit * self.peak / scale)
            columns.append(compressed_column(position, tails))
        return ArrayEncoding(len(self.shift), tuple(columns))

    def range_warnings(self, rows: Rows, peak: float) -> list[str]:
        """Warn if `peak`, the largest scaled input in `rows`, is unlike that of training."""
        is_far = peak > FAR_OUTSIDE * self.peak > 0
        if 0 < peak < self.faint or (self.pixels and is_far):
            return [
                f"x is far outside the training range: its largest scaled value is {peak:.3g}, "
                f"against {self.peak:.3g} in training. Is it in the same units?"
            ]
        if not is_far:
            return []
        scale = self.scale
        if (self.density or 1) < NEARLY_ALL_ZERO:
            scale = (scale > 0) * scale[scale > 0].min(initial=np.inf)
        positions = np.flatnonzero(self._distances_in(rows) * scale > FAR_OUTSIDE * self.peak)
        far = [f"column {position}" for position in positions]
        return [f"x is far outside the training range in {list_some(far, 20)}."] if far else []
