"""The objective for values: from outputs to means, intervals and likelihoods in their own units."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastnet.base import checks
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.net import Array
from fastnet.engine.rows import Indices
from fastnet.errors import InputError, list_some
from fastnet.losses.definition import FINITE, ErrorFunction
from fastnet.losses.noise import Forecast, Noise, Values
from fastnet.targets.calibration import Calibration
from fastnet.targets.objective import Objective, SeenTargets, checked_link
from fastnet.targets.values import ValueTargets, as_columns, r2, transform


class ValueObjective(Objective[ValueTargets]):
    encoder = ValueTargets

    @staticmethod
    def learn_targets(
        given: dict[str, Any], function: ErrorFunction, seen: SeenTargets
    ) -> tuple[ValueTargets, str]:
        link = checked_link(given.get("output") or function.value_link or "sigmoid", function)
        power, scaled = given.get("target_transform"), given.get("scale", "auto") is not None
        return ValueTargets.learn(seen.y, seen.order, function, link, power, scaled), link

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
        checks.finite_arrays(targets, (targets.outputs,), "shift", "scale", "highest", "mean")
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
        count = self.targets.outputs * self.repeats
        return ErrorKernel(self.function, self.settings.output, count, self.constants)

    @property
    def units(self) -> tuple[Values, Values]:
        return self.targets.shift, self.targets.scale

    @property
    def learns_spread(self) -> bool:
        return self.repeats > 1 or bool(self.function.noise and self.function.noise.learns_spread)

    @property
    def misses_mean(self) -> bool:
        is_indirect = self.function.weighs_rows or self.targets.power is not None
        return self.function.learns == "mean" and is_indirect

    @property
    def predicts(self) -> str:
        is_median = self.function.learns == "quantile" and self.constants == (0.5,)
        return "median" if is_median else self.function.learns

    def findings(self, y: Any, order: Indices | None, declared: Any) -> tuple[str, ...]:
        lines = getattr(y, "index", [])
        in_file = getattr(lines, "name", None) == "line"
        wild = [
            f"{value:.15g} " + (f"on line {lines[row]}" if in_file else f"in row {row}")
            for row, value in self.targets.wild_cells(np.asarray(y), order)
        ]
        cure = "If they are mistakes or codes, correct or delete those rows."
        return (f"Targets far from all others: {list_some(wild, 5)}. {cure}",) if wild else ()

    def encode(self, y: NDArray[Any]) -> Array:
        return self.targets.encode(y, self.function, self.settings.output, self.repeats)

    def central(self, values: NDArray[Any]) -> NDArray[Any]:
        """A column for each target: of several quantiles, the one nearest the median."""
        middle = int(np.argmin(np.abs(np.array(self.settings.quantiles) - 0.5)))
        return (values[:, None] if values.ndim == 1 else values)[:, middle :: self.repeats]

    def score(self, z: Array, y: NDArray[Any]) -> float:
        return r2(self.central(self.predict(z, None)), as_columns(y))

    def unexplained(self, z: Array, encoded: Array) -> float:
        outputs = self.kernel.apply_link(z.copy())[:, : encoded.shape[1]]
        predicted, targets = (self.central(each).astype(np.float64) for each in (outputs, encoded))
        return 1 - r2(predicted, targets)

    def forecast(self, outputs: Array, calibration: Calibration | None = None) -> Forecast:
        noise, levels = self.function.noise or Noise(), np.array(self.settings.quantiles)
        predicted = noise.forecast(outputs.astype(np.float64), *self.units, levels)
        if calibration and self.learns_spread:
            return predicted._replace(spread=np.hypot(predicted.spread, calibration.floor))
        return predicted

    def calibrate(self, z: Array, y: NDArray[Any], held_out: bool, samples: int) -> Calibration:
        predicted, noise = self.forecast(self.kernel.apply_link(z)), self.function.noise
        targets = transform(as_columns(y), self.targets.power)
        return Calibration.fit(predicted, targets, noise, self.learns_spread, held_out, samples)

    def _mean_and_lever(self, outputs: Array, calibration: Calibration) -> tuple[Values, Values]:
        """A correction is in proportion to the lever, so that it spares rows that are certain."""
        predicted = self.forecast(outputs, calibration)
        if self.targets.power is not None:
            mean = calibration.mean(predicted, self.function.noise, self.targets.invert)
            return mean, mean
        is_positive = self.settings.output == "exp"
        return predicted.centre, predicted.centre if is_positive else predicted.spread

    def match_mean(
        self, calibration: Calibration, z: Array, y: NDArray[Any], shares: Values
    ) -> Calibration:
        mean, lever = self._mean_and_lever(self.kernel.apply_link(z), calibration)
        missing, moved = (np.einsum("i,ij->j", shares, a) for a in (as_columns(y) - mean, lever))
        lift = np.divide(missing, moved, out=np.zeros_like(moved), where=moved > 0)
        return replace(calibration, lift=lift) if np.isfinite(lift).all() else calibration

    def values(self, outputs: Array, calibration: Calibration | None) -> Values:
        """Rows x targets, or with several quantiles a column for each level of each target."""
        targets, repeats = self.targets, self.repeats
        if repeats > 1:
            levels = np.sort(outputs.reshape(len(outputs), targets.outputs, repeats), axis=2)
            uncrossed = levels[:, :, np.argsort(np.argsort(self.constants))]
            values = targets.invert(uncrossed * targets.scale[:, None] + targets.shift[:, None])
            return values.reshape(len(outputs), targets.outputs * repeats)
        is_smeared = targets.power is not None and self.function.learns == "mean"
        if calibration and (is_smeared or calibration.lift is not None):
            mean, lever = self._mean_and_lever(outputs, calibration)
            return mean if calibration.lift is None else mean + calibration.lift * lever
        return targets.invert(outputs[:, : targets.outputs] * targets.scale + targets.shift)

    def predict(self, z: Array, calibration: Calibration | None) -> Values:
        values = self.values(self.kernel.apply_link(z), calibration)
        return values[:, 0] if self.targets.flat and self.repeats == 1 else values

    def interval(self, z: Array, calibration: Calibration | None, level: float) -> Values:
        if calibration is None:
            raise InputError("this model's run is unfinished, so it has no intervals; resume it")
        predicted = self.forecast(self.kernel.apply_link(z), calibration)
        noise = self.function.noise
        bounds = self.targets.invert(calibration.bounds(predicted, level))
        if self.settings.output in ("sigmoid", "softmax"):
            bounds = bounds.clip(0, 1)
        if noise and noise.counts and self.targets.whole:
            bounds = np.round(bounds)  # which keeps every count that was inside
        bounds = bounds if self.function.domain is FINITE else np.maximum(bounds, 0)
        return bounds[:, 0] if self.targets.flat else bounds

    def nll(self, outputs: Array, calibration: Calibration, y: Values) -> Values | None:
        """For each row, or None where the likelihood is not defined."""
        if self.function.noise is None:
            return None
        targets, predicted = transform(y, self.targets.power), self.forecast(outputs, calibration)
        costs = self.function.noise.nll(targets, predicted, calibration.dispersion)
        nll: Values = (costs - self.targets.log_slope(y)).sum(axis=1)
        return nll if np.isfinite(nll).all() else None
