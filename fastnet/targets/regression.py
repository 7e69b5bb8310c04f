"""The objective for values: from outputs to means, intervals and likelihoods in their own units."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastnet.base import checks
from fastnet.base.processor import thread_limit
from fastnet.base.types import Array, Indices, Values
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.net import pooled
from fastnet.errors import InputError
from fastnet.losses.definition import FINITE, ErrorFunction
from fastnet.losses.family import NEGATIVE_BINOMIAL
from fastnet.losses.forecast import Forecast, Units
from fastnet.losses.noise import Noise
from fastnet.messages import list_some
from fastnet.targets.arrays import name_row
from fastnet.targets.calibration import Calibration, Trial
from fastnet.targets.links import apply_link
from fastnet.targets.objective import HeldOut, Objective, Question, SeenTargets, checked_link
from fastnet.targets.predictive import Predictive
from fastnet.targets.sides import Sides, exposure_of
from fastnet.targets.values import ValueTargets, as_columns, r2, transform

NOT_COUNTS = (
    "The targets are not whole numbers, so negative_binomial depends on their unit. For rates give "
    "the counts and their exposure=, and for amounts try loss='tweedie'."
)
PART_CELLS = 2**16  # that are worked on at once, so that they stay in cache


class ValueObjective(Objective[ValueTargets]):
    encoder = ValueTargets

    @staticmethod
    def learn_targets(
        given: dict[str, Any], function: ErrorFunction, seen: SeenTargets
    ) -> tuple[ValueTargets, str]:
        link = checked_link(given.get("output") or function.value_link or "sigmoid", function)
        power, scaled = given.get("target_transform"), given.get("scale", "auto") is not None
        targets = ValueTargets.learn(seen.y, seen.order, function, link, power, scaled, seen.sides)
        return targets, link

    def adapted(self, y: NDArray[Any], order: Indices) -> Self:
        """A target that was constant gets its scale once it varies."""
        if self.settings.scale is None:
            return self
        targets = self.targets.relearnt(y, order, self.function, self.settings.output)
        return (
            self if targets is self.targets else type(self)(self.settings, self.function, targets)
        )

    def check(self, calibration: Calibration | None) -> None:
        targets = self.targets
        names = ("shift", "scale", "highest", "mean", "resolution")
        checks.finite_arrays(targets, (targets.outputs,), *names)
        checks.non_negative("exposure", targets.exposure)
        checks.several(checks.column)("side_names", targets.side_names)
        if targets.power != self.settings.target_transform:
            raise InputError("its targets do not fit its settings")
        if calibration:
            calibration.check(targets.outputs)

    @property
    def repeats(self) -> int:
        """Copies of each target: the levels of `quantile`."""
        return len(self.constants) if self.function.setting_per_output else 1

    @cached_property
    def kernel(self) -> ErrorKernel:
        targets = self.targets
        steps = (1.0 if self.noise.counts else targets.resolution) / targets.scale
        return ErrorKernel(
            self.function,
            self.settings.output,
            targets.outputs * self.repeats,
            self.constants,
            resolutions=tuple(steps.repeat(self.repeats)),
            exposed=targets.exposure > 0,
        )

    @cached_property
    def noise(self) -> Noise:
        return self.function.noise or Noise()

    @property
    def units(self) -> tuple[Values, Values]:
        return self.targets.shift, self.targets.scale

    @property
    def learns_spread(self) -> bool:
        return self.repeats > 1 or self.noise.learns_spread

    @property
    def misses_mean(self) -> bool:
        is_indirect = self.function.weighs_rows or self.targets.power is not None
        return self.function.learns == "mean" and is_indirect

    @property
    def predicts(self) -> str:
        is_median = self.function.learns == "quantile" and self.constants == (0.5,)
        return "median" if is_median else self.function.learns

    def findings(self, y: Any, order: Indices | None, declared: Any) -> tuple[str, ...]:
        wild = [
            f"{value:.15g} {name_row(y, row)}"
            for row, value in self.targets.wild_cells(np.asarray(y), order)
        ]
        cure = "If they are mistakes or codes, correct or delete those rows."
        found = (f"Targets far from all others: {list_some(wild, 5)}. {cure}",) * bool(wild)
        is_misfit = self.function is NEGATIVE_BINOMIAL and not self.targets.whole
        return found + (NOT_COUNTS,) * is_misfit

    def encode(self, y: NDArray[Any], sides: Sides | None = None) -> Array:
        encoded = self.targets.encode(y, self.function, self.settings.output, self.repeats)
        if self.kernel.target_width == self.kernel.targets:
            return encoded
        return np.hstack([encoded, self.targets.encode_sides(sides, len(y))])

    def check_sides(self, sides: Sides | None) -> None:
        super().check_sides(sides)
        if self.kernel.exposed and sides is None:
            raise InputError("the model is trained with exposure=, so these rows need theirs too")
        if not self.kernel.exposed and exposure_of(sides) is not None:
            raise InputError("the model is trained without exposure=, so it knows no rates")

    def expose(self, z: Array, sides: Sides | None) -> Array:
        if self.kernel.exposed:
            z[..., : self.targets.outputs] += self.targets.encode_sides(sides, z.shape[-2])
        return z

    def combine(self, z: Array, calibration: Calibration | None = None) -> Array:
        """Members stay apart, since it is their distributions that are mixed."""
        return pooled(z)[None] if calibration and calibration.pools else z

    def outputs(self, z: Array) -> Array:
        return self.kernel.apply_link(pooled(z))

    def losses(self, z: Array, encoded: Array) -> Array:
        """Where the loss is a whole likelihood, that of the members' mixture."""
        if len(z) == 1 or not self.noise.learns_spread:
            return self.kernel.errors(pooled(z), encoded)[0]
        losses = np.array([self.kernel.errors(each, encoded)[0] for each in z])
        least = losses.min(axis=0)
        with np.errstate(invalid="ignore"):
            return np.asarray(least - np.log(np.exp(least - losses).mean(axis=0)))

    def central(self, values: NDArray[Any]) -> NDArray[Any]:
        """A column for each target: of several quantiles, the one nearest the median."""
        middle = int(np.argmin(np.abs(np.array(self.settings.quantiles) - 0.5)))
        return (values[:, None] if values.ndim == 1 else values)[:, middle :: self.repeats]

    def score(self, z: Array, y: NDArray[Any]) -> float:
        return r2(self.central(self.predict(z, None)), as_columns(y))

    def _scaled_means(self, z: Array, encoded: Array) -> tuple[Values, Values]:
        """With their targets."""
        means = (self.forecast(z).mean - self.targets.shift) / self.targets.scale
        return means, self.central(encoded[:, : self.kernel.targets]).astype(np.float64)

    def unexplained(self, z: Array, encoded: Array) -> float:
        return 1 - r2(*self._scaled_means(z, encoded))

    def squared_misses(self, z: Array, encoded: Array) -> Array:
        return np.asarray(
            np.square(np.subtract(*self._scaled_means(z, encoded))).sum(1), np.float32
        )

    def forecast(self, z: Array, calibration: Calibration | None = None) -> Forecast:
        units = Units(*self.units, self.targets.resolution)
        outputs = apply_link(self.settings.output, z.astype(np.float64, order="C"))
        forecast = self.noise.components(outputs, units, np.array(self.constants))
        forecast = forecast._replace(members=len(z))
        return (
            calibration.apply(forecast, self.noise, units.resolution) if calibration else forecast
        )

    def calibrate(self, sample: HeldOut, samples: int) -> Calibration:
        targets, noise, forecast = self.targets, self.noise, self.forecast(sample.z)
        rivals = forecast if sample.rivals is None else self.forecast(sample.rivals)
        transformed = transform(as_columns(sample.y), targets.power)
        trial = Trial(forecast, transformed, sample.is_held_out, rivals, sample.lack)
        trusted = self.function.noise is not None and (targets.whole or not noise.counts)
        return Calibration.fit(
            trial, noise, targets.resolution, self.learns_spread, trusted, samples
        )

    def _mean_and_lever(
        self, forecast: Forecast, calibration: Calibration
    ) -> tuple[Values, Values]:
        """A correction is in proportion to the lever, so that it spares rows that are certain."""
        if self.targets.power is not None:
            mean = calibration.mean(forecast, self.noise, self.targets.invert)
            return mean, mean
        mean = forecast.mean
        return mean, mean if self.settings.output == "exp" else forecast.average(forecast.spread)

    def match_mean(
        self, calibration: Calibration, z: Array, y: NDArray[Any], shares: Values
    ) -> Calibration:
        mean, lever = self._mean_and_lever(self.forecast(z, calibration), calibration)
        missing, moved = (np.einsum("i,ij->j", shares, a) for a in (as_columns(y) - mean, lever))
        lift = np.divide(missing, moved, out=np.zeros_like(moved), where=moved > 0)
        return replace(calibration, lift=lift) if np.isfinite(lift).all() else calibration

    def _learned_quantiles(self, z: Array) -> Values:
        """A column for each level of each target."""
        targets, outputs = self.targets, pooled(z)
        levels = np.sort(outputs.reshape(len(outputs), targets.outputs, self.repeats), axis=2)
        uncrossed = levels[:, :, np.argsort(np.argsort(self.constants))]
        values = targets.invert(uncrossed.swapaxes(1, 2) * targets.scale + targets.shift)
        return values.swapaxes(1, 2).reshape(len(outputs), targets.outputs * self.repeats)

    def predict(self, z: Array, calibration: Calibration | None) -> Values:
        if self.repeats > 1:
            return self._learned_quantiles(z)
        is_smeared = self.targets.power is not None and self.function.learns == "mean"
        if calibration and (is_smeared or calibration.lift is not None):
            mean, lever = self._mean_and_lever(self.forecast(z, calibration), calibration)
            values = mean if calibration.lift is None else mean + calibration.lift * lever
        else:
            values = self.targets.invert(self.forecast(z).mean)
        return values[:, 0] if self.targets.flat else values

    def estimates(self, z: NDArray[Any], calibration: Calibration | None) -> Values:
        return self.predict(z, calibration)

    def ask(
        self, z: Array, calibration: Calibration | None, question: Question, points: int
    ) -> Values:
        if calibration is None:
            raise InputError("this model's run is unfinished, so it has no intervals; resume it")
        if self.function.sides:
            raise InputError(
                f"loss {self.function.name!r} reads side columns, so its residuals give no "
                "intervals or quantiles; work them out from outputs()"
            )
        is_share = self.settings.output in ("sigmoid", "softmax")
        low = 0 if is_share or self.function.domain is not FINITE else -np.inf
        support = low, 1 if is_share else np.inf
        step = PART_CELLS // (points * (len(z) + 2) * z.shape[2]) + 1
        parts = [slice(top, top + step) for top in range(0, z.shape[1] or 1, step)]

        def answer(rows: slice) -> Values:
            forecast = self.forecast(z[:, rows], calibration)
            return question(
                Predictive(self.noise, forecast, calibration, self.targets, support), rows
            )

        if len(parts) == 1:
            return answer(parts[0])
        with ThreadPoolExecutor(thread_limit(self.settings.threads)) as pool:
            return np.concatenate(list(pool.map(answer, parts)))
