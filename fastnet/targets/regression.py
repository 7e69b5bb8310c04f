"""Regression: turn a net's outputs into means, intervals and likelihoods in the user's units.

`z` is the last layer's pre-activations, as members x rows x outputs, where a *member* is one net of
the ensemble. The *link* turns z into outputs. A *forecast* is the distribution predicted for each
row, and its *spread* is the scale of the noise. A *kernel* is a compiled loss with its link.
`Objective` documents the shared methods.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from fastnet.base import checks
from fastnet.base.processor import thread_limit
from fastnet.base.types import Array, Indices, RawArray, Values
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.net import pooled
from fastnet.errors import InputError
from fastnet.losses.definition import FINITE
from fastnet.losses.forecast import Forecast, Units
from fastnet.losses.noise import Noise
from fastnet.messages import list_some, message, option
from fastnet.options.choices import Choices
from fastnet.parsed.sides import Sides, exposure_of
from fastnet.parsed.targets import Targets, as_columns
from fastnet.tables.frames import name_row
from fastnet.targets.calibration import Calibration, CalibrationData
from fastnet.targets.links import apply_link
from fastnet.targets.objective import Objective, Statistic, checked_link
from fastnet.targets.predictive import Predictive
from fastnet.targets.values import PER_TARGET_FIELDS, ValueEncoder, r2
from fastnet.targets.widening import Widening

# Distributions are worked on about this many numbers at a time, to fit the cache.
PART_CELLS = 2**16


class ValueObjective(Objective[ValueEncoder]):
    """A regression's loss, together with the encoder of its targets."""

    encoder_type = ValueEncoder

    @staticmethod
    def learn_encoder(
        choices: Choices, targets: Targets, rows: Indices
    ) -> tuple[ValueEncoder, str]:
        function = choices["loss"]
        link = checked_link(choices["output"] or function.value_link or "sigmoid", function)
        power = choices["target_transform"]
        scaled = choices["scale"] is not None
        encoder = ValueEncoder.learn(targets.y, rows, function, link, power, scaled, targets.sides)
        if scaled and function.scales_targets and link == "linear" and power is None:
            encoder = encoder.with_floor(as_columns(targets.y)[targets.counted_rows()])
        return encoder, link

    def adapted(self, y: RawArray, rows: Indices) -> Self:
        """Rescale any constant target that now varies, and stop clipping at 0 any now negative."""
        if self.settings.scale is None:
            return self
        encoder = self.encoder.relearnt(y, rows, self.function, self.settings.output)
        encoder = encoder.allowing(y, rows)
        if encoder is self.encoder:
            return self
        return type(self)(self.settings, self.function, encoder)

    def check(self, calibration: Calibration | None) -> None:
        encoder = self.encoder
        checks.finite_arrays(encoder, (encoder.outputs,), *PER_TARGET_FIELDS)
        has_floors = len(encoder.non_negative) in (0, encoder.outputs)
        if encoder.power != self.settings.target_transform or not has_floors:
            raise InputError("its targets do not fit its settings")
        if calibration:
            calibration.check(encoder.outputs)

    @property
    def side_names(self) -> tuple[str, ...]:
        return self.encoder.side_names

    @property
    def repeats(self) -> int:
        """How many copies of each target the net fits: one for each level of a quantile loss."""
        return len(self.constants) if self.function.setting_per_output else 1

    @cached_property
    def kernel(self) -> ErrorKernel:
        encoder = self.encoder
        steps = (1.0 if self.noise.counts else encoder.resolution) / encoder.scale
        return ErrorKernel(
            self.function,
            self.settings.output,
            encoder.outputs * self.repeats,
            self.constants,
            resolutions=tuple(steps.repeat(self.repeats)),
            exposed=encoder.exposure > 0,
        )

    @cached_property
    def noise(self) -> Noise:
        """The noise model: the distribution of residuals that the loss assumes."""
        return self.function.noise or Noise()

    @property
    def units(self) -> tuple[Values, Values]:
        return self.encoder.shift, self.encoder.scale

    @property
    def learns_spread(self) -> bool:
        """Whether the net predicts each row's spread, directly or through several quantiles."""
        return self.repeats > 1 or self.noise.learns_spread

    @property
    def misses_mean(self) -> bool:
        is_indirect = self.function.weighs_rows or self.encoder.power is not None
        return self.function.learns == "mean" and is_indirect

    @property
    def mean_follows_spread(self) -> bool:
        """Whether a learned spread moves the prediction, as it does a transformed target's mean."""
        is_transformed = self.encoder.power is not None
        return is_transformed and self.function.learns == "mean" and self.noise.learns_spread

    @property
    def predicts(self) -> str:
        is_median = self.function.learns == "quantile" and self.constants == (0.5,)
        return "median" if is_median else self.function.learns

    def findings(self, targets: Targets) -> list[str]:
        findings = []
        if outliers := self.encoder.outliers(targets.y, targets.counted_rows()):
            named = [f"{value:.15g} {name_row(targets.lines, row)}" for row, value in outliers]
            findings.append(
                f"Targets far from all others: {list_some(named, 5)}. If they are mistakes or "
                "codes, correct or delete those rows."
            )
        if self.function.needs_counts and not self.encoder.whole:
            advice = (
                t"The targets are not whole numbers, so {self.function.name} depends on their "
                t"unit. For rates give the counts and their {option('exposure')}, and for amounts "
                t"try {option('loss', 'tweedie')}."
            )
            findings.append(message(advice))
        return findings

    def encode(self, y: RawArray, sides: Sides | None = None) -> Array:
        encoded = self.encoder.encode(y, self.function, self.settings.output, self.repeats)
        if sides is None:
            return encoded
        columns = self.encoder.log_exposure(sides.values) if self.kernel.exposed else sides.values
        return np.hstack([encoded, columns], dtype=np.float32)

    def check_sides(self, sides: Sides | None) -> None:
        super().check_sides(sides)
        exposure = option("exposure")
        if self.kernel.exposed and sides is None:
            raise InputError(t"the model is trained with {exposure}, so these rows need theirs too")
        if not self.kernel.exposed and exposure_of(sides) is not None:
            raise InputError(t"the model is trained without {exposure}, so it knows no rates")

    def combine(self, z: Array, calibration: Calibration | None = None) -> Array:
        """Keep the members apart, since it is their distributions that are mixed."""
        return pooled(z)[None] if calibration and calibration.pools else z

    def outputs(self, z: Array) -> Array:
        return self.kernel.apply_link(pooled(z))

    def losses(self, z: Array, encoded: Array) -> Array:
        """Return each row's loss. If the noise model learns a spread, mix the members' densities.

        Otherwise the loss is that of the members' mean z.
        """
        if len(z) == 1 or not self.noise.learns_spread:
            return self.kernel.errors(pooled(z), encoded)[0]
        losses = np.array([self.kernel.errors(each, encoded)[0] for each in z])
        least = losses.min(axis=0)
        with np.errstate(invalid="ignore"):
            return np.asarray(least - np.log(np.exp(least - losses).mean(axis=0)))

    @property
    def independent_groups(self) -> tuple[Indices, Indices]:
        """Make a group of each target, unless a softmax ties them together."""
        if self.settings.output == "softmax":
            return super().independent_groups
        targets, outputs = self.encoder.outputs, np.arange(self.kernel.outputs)
        if self.repeats > 1:  # A target's quantiles stand side by side.
            return outputs.reshape(targets, -1), outputs.reshape(targets, -1)
        return outputs.reshape(-1, targets).T, np.arange(targets)[:, None]

    def central(self, values: RawArray) -> RawArray:
        """Keep one column of predictions for each target: the quantile nearest the median."""
        middle = int(np.argmin(np.abs(np.array(self.settings.quantiles) - 0.5)))
        return (values[:, None] if values.ndim == 1 else values)[:, middle :: self.repeats]

    def score(self, z: Array, y: RawArray) -> float:
        return r2(self.central(self.predict(z, None)), as_columns(y))

    def _scaled_means(self, z: Array, encoded: Array) -> tuple[Values, Values]:
        """Return the predicted means together with their targets, both in scaled units."""
        means = (self.forecast(z).mean - self.encoder.shift) / self.encoder.scale
        return means, self.central(encoded[:, : self.kernel.targets]).astype(np.float64)

    def unexplained(self, z: Array, encoded: Array) -> float:
        return 1 - r2(*self._scaled_means(z, encoded))

    def squared_errors(self, z: Array, encoded: Array) -> Array:
        """Return each row's squared error in scaled units, summed over the targets."""
        means, targets = self._scaled_means(z, encoded)
        return np.asarray(np.square(means - targets).sum(1), np.float32)

    def error_sizes(self, z: Array, encoded: Array) -> Array:
        return np.sqrt(self.squared_errors(z, encoded))

    def forecast(self, z: Array, calibration: Calibration | None = None) -> Forecast:
        """Return each row's forecast, with its spread corrected if a calibration is given."""
        units = Units(*self.units, self.encoder.resolution)
        outputs = apply_link(self.settings.output, z.astype(np.float64, order="C"))
        forecast = self.noise.components(outputs, units, np.array(self.constants))
        forecast = forecast._replace(members=len(z))
        if calibration:
            return calibration.apply(forecast, self.noise, units.resolution)
        return forecast

    def calibrate(self, data: CalibrationData, samples: int) -> Calibration:
        """Fit a calibration to `data`. `samples` is how many the nets have trained on so far."""
        encoder = self.encoder
        # The noise model's cdf is of no use if the loss has none, or if it is for counts and the
        # targets are not whole numbers.
        trusted = self.function.noise is not None and (encoder.whole or not self.noise.counts)
        return Calibration.fit(
            data, self.noise, encoder.resolution, self.learns_spread, trusted, samples
        )

    def _mean_and_size(self, z: Array, calibration: Calibration) -> tuple[Values, Values]:
        """Return each predicted mean, and the size in proportion to which it may be corrected.

        The size is the mean itself for a transformed target or on the exp link. Otherwise it is the
        spread, so that a row which the model is sure of hardly moves. Under `monotone` it is 1,
        because a spread may move either way.
        """
        forecast = self.forecast(z, calibration)
        if self.encoder.power is not None:
            mean = calibration.mean(forecast, self.noise, self.encoder.invert)
            return mean, mean
        mean = forecast.mean
        if self.settings.output == "exp":
            return mean, mean
        if self.settings.monotone:
            return mean, np.zeros_like(mean) + 1
        return mean, forecast.average(forecast.spread)

    def match_mean(
        self, calibration: Calibration, z: Array, y: RawArray, shares: Values
    ) -> Calibration:
        """Return the calibration, corrected so that these rows' mean prediction is their mean `y`.

        The correction is its `lift`: a prediction becomes mean + lift * size, with both from
        `_mean_and_size`. `shares` are row weights that sum to 1.
        """
        mean, size = self._mean_and_size(z, calibration)
        shortfall, total = (np.einsum("i,ij->j", shares, a) for a in (as_columns(y) - mean, size))
        lift = np.divide(shortfall, total, out=np.zeros_like(total), where=total > 0)
        return replace(calibration, lift=lift) if np.isfinite(lift).all() else calibration

    def _learned_quantiles(self, z: Array) -> Values:
        """Return a column for each quantile of each target, sorted so that they never cross."""
        encoder = self.encoder
        outputs = pooled(z)
        levels = np.sort(outputs.reshape(len(outputs), encoder.outputs, self.repeats), axis=2)
        uncrossed = levels[:, :, np.argsort(np.argsort(self.constants))]
        values = encoder.invert(uncrossed.swapaxes(1, 2) * encoder.scale + encoder.shift)
        values = encoder.above_floor(values)
        return values.swapaxes(1, 2).reshape(len(outputs), encoder.outputs * self.repeats)

    def predict(self, z: Array, calibration: Calibration | None) -> Values:
        if self.repeats > 1:
            return self._learned_quantiles(z)
        is_transformed_mean = self.encoder.power is not None and self.function.learns == "mean"
        if calibration and (is_transformed_mean or calibration.lift is not None):
            mean, size = self._mean_and_size(z, calibration)
            values = mean if calibration.lift is None else mean + calibration.lift * size
        else:
            values = self.encoder.invert(self.forecast(z).mean)
        values = self.encoder.above_floor(values)
        return values[:, 0] if self.encoder.flat else values

    def estimates(self, z: RawArray, calibration: Calibration | None) -> Values:
        return self.predict(z, calibration)

    def from_distribution(
        self,
        z: Array,
        calibration: Calibration | None,
        statistic: Statistic,
        points: int,
        widening: Widening | None,
    ) -> Values:
        if calibration is None:
            raise InputError("this model's run is unfinished, so it has no intervals; resume it")
        if self.function.sides:
            raise InputError(
                f"loss {self.function.name!r} reads side columns, so its residuals give no "
                "intervals or quantiles; work them out from outputs()"
            )
        is_share = self.settings.output in ("sigmoid", "softmax")
        low = 0.0 if is_share or self.function.domain is not FINITE else self.encoder.floor
        support = low, 1 if is_share else np.inf
        step = PART_CELLS // (points * (len(z) + 2) * z.shape[2]) + 1
        parts = [slice(top, top + step) for top in range(0, z.shape[1] or 1, step)]

        def answer(rows: slice) -> Values:
            forecast = self.forecast(z[:, rows], calibration)
            if widening is not None:
                factor = widening.take(rows).whole_factor(forecast)
                forecast = self.noise.widened(forecast, factor, self.encoder.resolution)
            predictive = Predictive(self.noise, forecast, calibration, self.encoder, support)
            return statistic(predictive, rows)

        if len(parts) == 1:
            return answer(parts[0])
        with ThreadPoolExecutor(thread_limit(self.settings.threads)) as pool:
            return np.concatenate(list(pool.map(answer, parts)))
