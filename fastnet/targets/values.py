"""Transform and scale regression targets for training, and undo that for predictions.

The *link* is the output activation, and `function` is the loss. `power` is the target transform;
see `transform`. `order` lists the rows in use. A target with a *floor* is never predicted below 0.
An *exposure*, such as a duration, multiplies a row's predicted rate.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from fastnet.base.fields import NonNegative
from fastnet.base.types import Array, Indices, RawArray, Values
from fastnet.errors import InputError
from fastnet.inputs.far_values import isolated
from fastnet.losses.definition import NON_NEGATIVE, POSITIVE, UNIT_INTERVAL, Domain, ErrorFunction
from fastnet.messages import message, option
from fastnet.parsed.sides import Sides, exposure_of
from fastnet.parsed.targets import as_columns
from fastnet.targets.labels import SUMS_TO_ONE

FLOAT32_RANGE = Domain("targets within float32's range", lambda t: np.abs(t) < 1e30)
FEWEST_ROWS = 20  # With fewer rows, no outliers are reported and the resolution is 0.
# A positive target gets a floor if its lowest value is within NEAR_ZERO standard deviations of 0,
# and more than LOW_END_SHARE of its values are below LOW_END times the highest.
NEAR_ZERO = 0.5
LOW_END, LOW_END_SHARE = 0.2, 0.25
RESOLUTION_ROWS = 2000  # The resolution is found from a sample of at most this many rows.
MAD_TO_DEVIATION = 1.4826  # a Gaussian's standard deviation over its median absolute deviation
# These fields of a `ValueEncoder` hold a number for each target.
PER_TARGET_FIELDS = ("shift", "scale", "highest", "mean", "resolution")


def transform(targets: Values, power: float | None) -> Values:
    """Raise the targets to `power`, or take their logarithm if it is 0.

    Negative powers are negated, so that every transform rises.
    """
    if power is None:
        return targets
    domain = NON_NEGATIVE if power > 0 else POSITIVE
    domain.check(targets, message(t"this {option('target_transform')}"))
    transformed: Values = np.log(targets) if power == 0 else np.sign(power) * targets**power
    return transformed


def binary_unit(largest: Values) -> Values:
    """Return a power of two near `largest`. Dividing by it is exact, and keeps squares in range."""
    return np.asarray(2.0 ** np.frexp(largest)[1])


def _centre_and_spread(targets: Values, robust: bool) -> tuple[Values, Values]:
    """Return each target's mean and standard deviation, or if `robust`, estimates by medians."""
    columns = np.ascontiguousarray(targets.T)  # NumPy is slow down the rows of a narrow array.
    low, high = columns.min(axis=1), columns.max(axis=1)
    unit = binary_unit(np.maximum(-low, high))
    centre, spread = targets.mean(axis=0), (targets / unit).std(axis=0) * unit
    spread[low == high] = 0
    if robust:  # A robust loss is chosen when there are outliers, so they must not set the scale.
        centre = np.median(columns, axis=1)
        typical = MAD_TO_DEVIATION * np.median(np.abs(columns - centre[:, None]), axis=1)
        spread = np.where(typical > 0, np.minimum(spread, 3 * typical), spread)
    return centre, spread


def _stops_at_zero(values: Values) -> bool:
    """Tell whether the lowest value is 0, or the values crowd down towards 0 without passing it.

    Values that are spread evenly down to near 0 may only be a trend whose inputs end there.
    """
    lowest = values.min()
    if lowest <= 0:
        return bool(lowest == 0)
    scaled = values / values.max()
    is_near = scaled.min() <= NEAR_ZERO * scaled.std()
    return bool(is_near and np.mean(scaled < LOW_END) > LOW_END_SHARE)


def find_resolution(values: Values) -> float:
    """Return the *resolution*: the median step between neighbouring distinct values.

    It shrinks towards 0 as fewer of the values repeat, so a continuous target has none.
    """
    gaps = np.diff(np.unique(values))
    has_steps = len(gaps) > 0 and len(values) >= FEWEST_ROWS
    repeats = 1 - (len(gaps) + 1) / len(values)
    return float(np.median(gaps)) * min(2 * repeats, 1) if has_steps else 0.0


@dataclass(frozen=True)
class ValueEncoder:
    """The encoder of regression targets. The net fits (transform(y) - shift) / scale."""

    flat: bool  # `y` had one dimension.
    whole: bool  # `y` held only whole numbers.
    power: float | None
    shift: Values
    scale: Values
    highest: Values  # the largest training value of each target, before any transform
    mean: Values  # the mean training value of each target, before any transform
    resolution: Values  # the step between each transformed target's values, or 0 if continuous
    exposure: NonNegative = 0.0  # the mean exposure in training, or 0 if there was none
    side_names: tuple[str, ...] = ()  # the names of any extra columns that the loss reads
    # whether each target has a floor; it may be empty if none has
    non_negative: tuple[bool, ...] = ()

    @classmethod
    def learn(
        cls,
        y: RawArray,
        order: Indices,
        function: ErrorFunction,
        link: str,
        power: float | None,
        scaled: bool,
        sides: Sides | None = None,
    ) -> ValueEncoder:
        if power is not None and link != "linear":
            raise InputError(t"{option('target_transform')} needs the linear link, not {link}")
        raw = as_columns(y)
        targets = transform(raw, power)[order]
        raw = raw[order]
        shift, scale = np.zeros(raw.shape[1]), np.ones(raw.shape[1])
        scaled &= function.scales_targets
        if scaled and link == "linear":
            shift, scale = _centre_and_spread(targets, robust=function.learns != "mean")
        elif scaled and link == "exp":
            scale = targets.mean(axis=0)
        scale = np.where(scale > 0, scale, 1.0)
        whole = bool((raw == np.round(raw)).all())
        sample = targets[:: -(-len(targets) // RESOLUTION_ROWS)]
        exposure = exposure_of(sides)
        return cls(
            y.ndim == 1,
            whole,
            power,
            shift,
            scale,
            raw.max(axis=0),
            raw.mean(axis=0),
            np.array([find_resolution(column) for column in sample.T]),
            0.0 if exposure is None else float(exposure[order].mean()),
            sides.names if sides else (),
        )

    @property
    def outputs(self) -> int:
        """The number of targets. An error function may ask for several outputs for each."""
        return len(self.shift)

    def with_floor(self, raw: Values) -> ValueEncoder:
        """Give a floor to each target that reaches down to 0 and never below, as spending does."""
        flags = tuple(map(_stops_at_zero, np.ascontiguousarray(raw.T)))
        return replace(self, non_negative=flags) if any(flags) else self

    def allowing(self, y: RawArray, order: Indices) -> ValueEncoder:
        """Return the encoder without the floor of any target that is negative in these rows."""
        if not self.non_negative:
            return self
        flags = np.logical_and(self.non_negative, (as_columns(y)[order] >= 0).all(axis=0))
        kept = tuple(flags.tolist())
        return self if kept == self.non_negative else replace(self, non_negative=kept)

    @cached_property
    def floor(self) -> Values:
        """The lowest value that a prediction or a bound may have, for each target."""
        return np.where(self.non_negative or False, 0.0, -np.inf)

    def above_floor(self, values: Values) -> Values:
        return np.maximum(values, self.floor) if any(self.non_negative) else values

    def relearnt(
        self, y: RawArray, order: Indices, function: ErrorFunction, link: str
    ) -> ValueEncoder:
        """Return the encoder refitted to these rows, for each constant target that now differs."""
        constant = np.abs(self.highest - self.mean) <= 1e-12 * np.abs(self.mean)
        if not constant.any():
            return self
        raw = as_columns(y)[order]
        if not (varying := constant & (raw != self.highest).any(axis=0)).any():
            return self
        if not np.ptp(raw, axis=0)[varying].all():  # Include the old constant, so there is a scale.
            raw = np.vstack([raw, self.highest])
        new = self.learn(raw, np.arange(len(raw)), function, link, self.power, scaled=True)
        merged: dict[str, Any] = {}
        for name in PER_TARGET_FIELDS:
            merged[name] = np.where(varying, getattr(new, name), getattr(self, name))
        return replace(self, whole=self.whole and new.whole, **merged)

    def outliers(self, y: RawArray, order: Indices) -> list[tuple[int, float]]:
        """Return the rows and values of the targets that lie far from all the others."""
        raw = as_columns(y[order])
        if len(raw) < FEWEST_ROWS:
            return []
        flags = isolated(np.ascontiguousarray(transform(raw, self.power).T))
        rows, columns = np.nonzero(flags.T)
        return list(zip(order[rows].tolist(), raw[rows, columns].tolist(), strict=True))

    def encode(self, y: RawArray, function: ErrorFunction, link: str, repeats: int) -> Array:
        """Check, transform and scale the targets. Each is repeated for `repeats` outputs."""
        raw = as_columns(y)
        if raw.shape[1] != len(self.shift):
            raise InputError(f"y has {raw.shape[1]} columns, but the model has {len(self.shift)}")
        function.domain.check(raw, f"loss {function.name!r}")
        if link in ("sigmoid", "softmax"):
            UNIT_INTERVAL.check(raw, f"the {link} link")
        if link == "softmax":
            SUMS_TO_ONE.check(raw.sum(axis=1), "the softmax link")
        scaled = (transform(raw, self.power) - self.shift) / self.scale
        FLOAT32_RANGE.check(scaled, "fastnet")
        return np.ascontiguousarray(np.repeat(scaled, repeats, axis=1), np.float32)

    def log_exposure(self, exposure: Values) -> Array:
        """Return what an exposure adds to the pre-activations: 0 for the mean training exposure."""
        return np.log(exposure / self.exposure).astype(np.float32)

    def invert(self, transformed: Values) -> Values:
        """Undo the transform. The last axis runs over the targets."""
        power = self.power
        if power is None:
            return transformed
        if power == 0:
            return np.exp(np.minimum(transformed, 700))
        # A negative power's inverse has a pole at 0, so stop at ten times the largest target.
        floor = 0 if power > 0 else (10 * self.highest) ** power
        inverted: Values = np.maximum(np.sign(power) * transformed, floor) ** (1 / power)
        return inverted

    def log_slope(self, targets: Values) -> Values | float:
        """Return the log of the transform's slope. It takes a density to the target's units."""
        if self.power is None or self.power == 1:
            return 0.0
        with np.errstate(divide="ignore"):
            slope: Values = np.log(abs(self.power) or 1) + (self.power - 1) * np.log(targets)
        return slope


def r2(predicted: Values, y: Values, sample_weight: Values | None = None) -> float:
    """Return the mean R2 of the targets. A constant one gives 1 if it is met exactly, else 0."""
    unit = binary_unit(np.abs(y).max(axis=0))
    mean = partial(np.average, axis=0, weights=sample_weight)
    offsets = (y - y[0]) / unit  # This makes a constant's variance exactly 0.
    squares = mean(((predicted - y) / unit) ** 2)
    variance = mean((offsets - mean(offsets)) ** 2)
    unexplained = np.divide(squares, variance, out=(squares > 0) * 1.0, where=variance > 0)
    return float(1 - unexplained.mean())
