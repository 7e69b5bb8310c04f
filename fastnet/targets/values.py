"""Regression targets: their transform and scaling."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Array, Indices, Values
from fastnet.engine.rows import real_array
from fastnet.errors import InputError
from fastnet.inputs.tails import isolated
from fastnet.losses.definition import NON_NEGATIVE, POSITIVE, UNIT_INTERVAL, Domain, ErrorFunction
from fastnet.targets.labels import SUMS_TO_ONE
from fastnet.targets.sides import Sides, exposure_of

FLOAT32_RANGE = Domain("targets within float32's range", lambda t: np.abs(t) < 1e30)
FEWEST_TO_TELL = 20  # rows, before a target can be called wild, or be said to move in steps
RESOLUTION_ROWS = 2000
MAD_TO_DEVIATION = 1.4826  # for Gaussian noise


def as_columns(y: NDArray[Any]) -> Values:
    return real_array(y, "y, for regression,").astype(np.float64).reshape(len(y), -1)


def transform(targets: Values, power: float | None) -> Values:
    """Power 0 is the logarithm. Negative powers are negated, so that every transform rises."""
    if power is None:
        return targets
    (NON_NEGATIVE if power > 0 else POSITIVE).check(targets, "this target_transform=")
    transformed: Values = np.log(targets) if power == 0 else np.sign(power) * targets**power
    return transformed


def binary_unit(largest: Any) -> Any:
    """A power of two, so dividing by it keeps squares in range and changes no digit."""
    return 2.0 ** np.frexp(largest)[1]


def _centre_and_spread(targets: Values, robust: bool) -> tuple[Values, Values]:
    columns = np.ascontiguousarray(targets.T)  # NumPy is slow down the rows of a narrow array
    low, high = columns.min(axis=1), columns.max(axis=1)
    unit = binary_unit(np.maximum(-low, high))
    centre, spread = targets.mean(axis=0), (targets / unit).std(axis=0) * unit
    spread[low == high] = 0
    if robust:  # wild targets are why such a loss was chosen, so they must not set the unit
        centre = np.median(columns, axis=1)
        typical = MAD_TO_DEVIATION * np.median(np.abs(columns - centre[:, None]), axis=1)
        spread = np.where(typical > 0, np.minimum(spread, 3 * typical), spread)
    return centre, spread


def find_resolution(values: Values) -> float:
    """The usual step between neighbouring values. It fades to 0 as fewer of them repeat."""
    gaps = np.diff(np.unique(values))
    is_told = len(gaps) > 0 and len(values) >= FEWEST_TO_TELL
    repeats = 1 - (len(gaps) + 1) / len(values)
    return float(np.median(gaps)) * min(2 * repeats, 1) if is_told else 0.0


@dataclass(frozen=True)
class ValueTargets:
    """The net fits (transform(y) - shift) / scale."""

    flat: bool  # y came as one dimension
    whole: bool  # and held only whole numbers
    power: float | None
    shift: Values
    scale: Values
    highest: Values  # training target
    mean: Values  # of the training targets: the constant guess
    resolution: Values  # see `find_resolution`
    exposure: float = 0.0  # the training rows' mean, if they had any
    side_names: tuple[str, ...] = ()  # of the exposure or the side columns

    @classmethod
    def learn(
        cls,
        y: NDArray[Any],
        order: Indices,
        function: ErrorFunction,
        link: str,
        power: float | None,
        scaled: bool,
        sides: Sides | None = None,
    ) -> ValueTargets:
        if power is not None and link != "linear":
            raise InputError(f"target_transform= needs the linear link, not {link}")
        raw = as_columns(y)
        targets, raw = transform(raw, power)[order], raw[order]
        shift, scale = np.zeros(raw.shape[1]), np.ones(raw.shape[1])
        scaled &= function.scales_targets
        if scaled and link == "linear":
            shift, scale = _centre_and_spread(targets, robust=function.learns != "mean")
        elif scaled and link == "exp":
            scale = targets.mean(axis=0)
        scale = np.where(scale > 0, scale, 1.0)
        whole = bool((raw == np.round(raw)).all())
        sample, exposure = targets[:: -(-len(targets) // RESOLUTION_ROWS)], exposure_of(sides)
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
        """One for each target, though an error function may ask for more."""
        return len(self.shift)

    def relearnt(
        self, y: NDArray[Any], order: Indices, function: ErrorFunction, link: str
    ) -> ValueTargets:
        """With each target that was constant, and now differs, learnt again from these rows."""
        constant = np.abs(self.highest - self.mean) <= 1e-12 * np.abs(self.mean)
        if not constant.any():
            return self
        raw = as_columns(y)[order]
        if not (varying := constant & (raw != self.highest).any(axis=0)).any():
            return self
        if not np.ptp(raw, axis=0)[varying].all():  # as in one row; the change is then the unit
            raw = np.vstack([raw, self.highest])
        new = self.learn(raw, np.arange(len(raw)), function, link, self.power, scaled=True)
        names = ("shift", "scale", "highest", "mean", "resolution")
        merged: Any = {n: np.where(varying, getattr(new, n), getattr(self, n)) for n in names}
        return replace(self, whole=self.whole and new.whole, **merged)

    def wild_cells(self, y: NDArray[Any], order: Indices | None) -> list[tuple[int, float]]:
        """The rows and values of those targets that lie far from all the others."""
        raw = as_columns(y if order is None else y[order])
        if len(raw) < FEWEST_TO_TELL:
            return []
        apart = isolated(np.ascontiguousarray(transform(raw, self.power).T))
        if not apart.any():
            return []
        rows, columns = np.nonzero(apart.T)
        numbers = rows if order is None else order[rows]
        return list(zip(numbers.tolist(), raw[rows, columns].tolist(), strict=True))

    def encode(self, y: NDArray[Any], function: ErrorFunction, link: str, repeats: int) -> Array:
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

    def encode_sides(self, sides: Sides | None, count: int) -> Array:
        """An exposure becomes the log of its ratio to the mean. Without one, it is 1."""
        exposure = exposure_of(sides)
        if not self.exposure:
            return np.asarray(sides.values if sides else np.empty((count, 0)), np.float32)
        exposure = np.ones((count, 1)) if exposure is None else exposure
        return np.asarray(np.log(exposure / self.exposure), np.float32)

    def invert(self, transformed: Values) -> Values:
        """Back to the target's units. The last axis runs over the targets."""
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
        """The log of the transform's Jacobian, which carries a density to the target's units."""
        if self.power is None or self.power == 1:
            return 0.0
        with np.errstate(divide="ignore"):
            slope: Values = np.log(abs(self.power) or 1) + (self.power - 1) * np.log(targets)
        return slope


def r2(predicted: Values, y: Values, sample_weight: Values | None = None) -> float:
    """The mean over the targets. A constant one gives 1 if it is met exactly, and otherwise 0."""
    unit = binary_unit(np.abs(y).max(axis=0))
    mean = partial(np.average, axis=0, weights=sample_weight)
    offsets = (y - y[0]) / unit  # so that a constant's variance is exactly 0
    squares, variance = mean(((predicted - y) / unit) ** 2), mean((offsets - mean(offsets)) ** 2)
    return float(
        1 - np.divide(squares, variance, out=(squares > 0) * 1.0, where=variance > 0).mean()
    )
