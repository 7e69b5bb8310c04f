"""The likelihood behind each error function for regression.

A net gives each row a centre, and perhaps a spread and a shape. What is left, such as the size of
the noise, is one factor a target, the *dispersion*, fitted to held-out rows.
"""

import math
from importlib import import_module
from typing import Any

import numpy as np

from fastnet.base.types import Values
from fastnet.losses import learned
from fastnet.losses.forecast import ONE, Forecast, Units


def special() -> Any:
    """SciPy's special functions take a tenth of a second to import, which classes are spared."""
    return import_module("scipy.special")


def _bounded(raw: Values, span: learned.Span, low: Any) -> Values:
    place = 0.5 + 0.5 * np.tanh((raw * learned.RAW_SLOPE + span.offset) / 2)
    bounded: Values = np.exp(low + (span.high - low) * place)
    return bounded


def _spread(raw: Values, units: Units) -> Values:
    lows = list(map(learned.lowest_log_spread, units.resolution / units.scale))
    return _bounded(raw, learned.SPREAD, np.array(lows)) * units.scale


class Noise:
    """Noise whose density is exp(-penalty(r / s)) / (s * area), for a residual r and a spread s.

    A model with no likelihood uses this class itself, for its centre.
    """

    area = 1.0
    counts = False  # it gives probabilities of whole numbers
    has_density = True  # that is exact, and so can be reported
    is_pivotal = True  # a residual over its spread has the same distribution in every row
    fits_dispersion = True  # by likelihood; else it is the residuals' deviation
    learns_spread = False  # whether the net gives each row a spread of its own

    def components(self, outputs: Values, units: Units, constants: Values) -> Forecast:
        """From members x rows x outputs."""
        centre = outputs[..., : len(units.scale)] * units.scale + units.shift
        return Forecast(centre, np.full_like(centre, units.scale))

    def dispersed(self, forecast: Forecast, factor: Values, resolution: Values) -> Forecast:
        """With its noise times `factor`, but never denser than the target's resolution allows."""
        return forecast._replace(
            spread=np.maximum(forecast.spread * factor, resolution / self.area)
        )

    def penalty(self, residuals: Values, shape: Values) -> Values:
        return np.abs(residuals)

    def below(self, residuals: Values, shape: Values) -> Values:
        """The probability of a lower residual."""
        raise NotImplementedError

    def quadrature(self) -> tuple[Values, Values] | None:
        """Residuals and their shares, for taking a mean. None leaves it to the held-out ones."""
        return None

    def costs(self, targets: Values, forecast: Forecast) -> Values:
        """Minus the log of each component's density."""
        residuals = (targets - forecast.centre) / forecast.spread
        return self.penalty(residuals, forecast.shape) + np.log(forecast.spread * self.area)

    def cdfs(self, targets: Values, forecast: Forecast) -> Values:
        """Each component's. Between the values that a target can take, it rises smoothly."""
        return self.below((targets - forecast.centre) / forecast.spread, forecast.shape)

    def previous(self, targets: Values) -> Values:
        """Where the cdf stood before it took in each target's own probability."""
        return targets - 1 if self.counts else targets

    def nll(self, targets: Values, forecast: Forecast) -> Values:
        """Rows x targets."""
        costs = self.costs(targets, forecast)
        if len(costs) == 1:
            return np.asarray(costs[0])
        least = costs.min(axis=0)
        return np.asarray(least - np.log(forecast.average(np.exp(least - costs))))


class Gaussian(Noise):
    area = math.sqrt(2 * math.pi)

    def penalty(self, residuals: Values, shape: Values) -> Values:
        return residuals**2 / 2

    def below(self, residuals: Values, shape: Values) -> Values:
        return np.asarray(special().ndtr(residuals))


class LearnedGaussian(Gaussian):
    learns_spread = True

    def quadrature(self) -> tuple[Values, Values]:
        nodes, masses = np.polynomial.hermite_e.hermegauss(12)
        return nodes, masses / masses.sum()

    def components(self, outputs: Values, units: Units, constants: Values) -> Forecast:
        (mean, raw), span = np.split(outputs, 2, axis=2), learned.GAUSSIAN_SPREAD
        spread = _bounded(raw, span, span.low) * units.scale
        return Forecast(mean * units.scale + units.shift, spread)


class Mixture(LearnedGaussian):
    def components(self, outputs: Values, units: Units, constants: Values) -> Forecast:
        members, rows, targets, count = *outputs.shape[:2], len(units.scale), int(constants[0])
        groups = outputs.reshape(members, rows, 3, count, targets).transpose(2, 3, 0, 1, 4)
        mean, raw, logits = groups.copy()
        powers = np.exp(np.maximum(logits - logits.max(axis=0), -600))
        centre, spread, shares = (
            each.reshape(count * members, rows, targets)
            for each in (
                mean * units.scale + units.shift,
                _spread(raw, units),
                powers / sum(powers),
            )
        )
        return Forecast(centre, spread, shares=shares)


class Student(Noise):
    """The shape is the degrees of freedom."""

    area = Gaussian.area
    learns_spread = True
    is_pivotal = False  # since each row has a shape of its own

    def components(self, outputs: Values, units: Units, constants: Values) -> Forecast:
        centre, raw_spread, raw_freedom = np.split(outputs, 3, axis=2)
        freedom = _bounded(raw_freedom, learned.FREEDOM, learned.FREEDOM.low)
        return Forecast(centre * units.scale + units.shift, _spread(raw_spread, units), freedom)

    def penalty(self, residuals: Values, shape: Values) -> Values:
        half, log_gamma = shape / 2, special().gammaln
        excess = np.log(half) / 2 + log_gamma(half) - log_gamma(half + 0.5)
        return np.asarray((half + 0.5) * np.log1p(residuals**2 / shape) + excess)

    def below(self, residuals: Values, shape: Values) -> Values:
        return np.asarray(special().stdtr(shape, residuals))


class Laplace(Noise):
    area = 2.0

    def below(self, residuals: Values, shape: Values) -> Values:
        tail = np.exp(-np.abs(residuals)) / 2
        return np.where(residuals < 0, tail, 1 - tail)


class Huber(Noise):
    area = math.sqrt(2 * math.pi) * math.erf(math.sqrt(0.5)) + 2 * math.exp(-0.5)

    def penalty(self, residuals: Values, shape: Values) -> Values:
        slope = np.clip(residuals, -1, 1)
        return slope * (residuals - slope / 2)

    def below(self, residuals: Values, shape: Values) -> Values:
        size = np.abs(residuals)
        middle = Gaussian.area * (special().ndtr(np.minimum(size, 1)) - 0.5)
        outer = math.exp(-0.5) - np.exp(0.5 - np.maximum(size, 1))
        return np.asarray(0.5 + np.sign(residuals) * (middle + outer) / self.area)


class AsymmetricLaplace(Noise):
    """The shape is the quantile's level."""

    def components(self, outputs: Values, units: Units, constants: Values) -> Forecast:
        """Centred on the level nearest the median. The outer levels show how wide a row is."""
        levels = np.sort(constants)
        ordered = np.sort(outputs.reshape(*outputs.shape[:2], len(units.scale), len(levels)))
        middle = int(np.argmin(np.abs(levels - 0.5)))
        width = ordered[..., -1] - ordered[..., 0] + 0.01
        centre = ordered[..., middle] * units.scale + units.shift
        return Forecast(centre, width * units.scale, ONE * levels[middle])

    def dispersed(self, forecast: Forecast, factor: Values, resolution: Values) -> Forecast:
        peak = (forecast.shape * (1 - forecast.shape)).item()
        return super().dispersed(forecast, factor, resolution * peak)

    def penalty(self, residuals: Values, shape: Values) -> Values:
        return residuals * (shape - (residuals < 0)) - np.log(shape * (1 - shape))

    def below(self, residuals: Values, shape: Values) -> Values:
        decay = np.exp(-residuals * (shape - (residuals < 0)))
        return np.where(residuals < 0, shape * decay, 1 - (1 - shape) * decay)


def _gamma_costs(targets: Values, mean: Values, shape: Values) -> Values:
    ratio = shape * targets / mean
    return np.asarray(ratio - shape * np.log(ratio) + np.log(targets) + special().gammaln(shape))


def _gamma_cdfs(targets: Values, mean: Values, shape: Values) -> Values:
    return np.asarray(special().gammainc(shape, shape * np.maximum(targets, 0) / mean))


class Gamma(Noise):
    """The spread is the deviation."""

    area = Gaussian.area
    is_pivotal = False

    def components(self, outputs: Values, units: Units, constants: Values) -> Forecast:
        return Forecast(outputs * units.scale, outputs * units.scale)

    def costs(self, targets: Values, forecast: Forecast) -> Values:
        return _gamma_costs(targets, forecast.centre, (forecast.centre / forecast.spread) ** 2)

    def cdfs(self, targets: Values, forecast: Forecast) -> Values:
        return _gamma_cdfs(targets, forecast.centre, (forecast.centre / forecast.spread) ** 2)


class Tweedie(Noise):
    """A Poisson number of gamma amounts. The spread is the deviation, and the shape the power.

    The density is an infinite series. This keeps its chance of 0, its mean and its variance, and
    takes the amounts above 0 as one gamma.
    """

    has_density = is_pivotal = False

    def components(self, outputs: Values, units: Units, constants: Values) -> Forecast:
        spread = outputs ** (constants[0] / 2) * units.scale
        return Forecast(outputs * units.scale, spread, ONE * constants[0])

    def dispersed(self, forecast: Forecast, factor: Values, resolution: Values) -> Forecast:
        return forecast._replace(spread=forecast.spread * factor)

    def _parts(self, forecast: Forecast) -> tuple[Values, Values, Values, Values]:
        """The mean number of amounts, the chance of any, and their total's mean and shape."""
        variation = (forecast.spread / forecast.centre) ** 2
        rate = 1 / ((2 - forecast.shape) * variation)
        chance = -np.expm1(-rate)
        return rate, chance, forecast.centre / chance, 1 / (chance * variation - np.exp(-rate))

    def costs(self, targets: Values, forecast: Forecast) -> Values:
        rate, chance, mean, shape = self._parts(forecast)
        positive = _gamma_costs(np.where(targets > 0, targets, mean), mean, shape) - np.log(chance)
        return np.where(targets > 0, positive, rate)

    def cdfs(self, targets: Values, forecast: Forecast) -> Values:
        rate, chance, mean, shape = self._parts(forecast)
        zeros = np.exp(np.minimum(targets, 0) / mean - rate)
        return np.asarray(zeros + chance * _gamma_cdfs(targets, mean, shape))

    def previous(self, targets: Values) -> Values:
        return np.where(targets > 0, targets, -1e100)


class Poisson(Noise):
    """Its spread plays no part in the likelihood, but sizes the misses that lie beyond it."""

    counts = True
    fits_dispersion = is_pivotal = False

    def components(self, outputs: Values, units: Units, constants: Values) -> Forecast:
        return Forecast(outputs * units.scale, np.sqrt(outputs * units.scale))

    def dispersed(self, forecast: Forecast, factor: Values, resolution: Values) -> Forecast:
        return forecast._replace(spread=forecast.spread * factor)

    def costs(self, targets: Values, forecast: Forecast) -> Values:
        log_factorial: Values = special().gammaln(targets + 1)
        return forecast.centre - targets * np.log(forecast.centre) + log_factorial

    def cdfs(self, targets: Values, forecast: Forecast) -> Values:
        return np.asarray(special().gammaincc(np.maximum(targets + 1, 0), forecast.centre))


class NegativeBinomial(Noise):
    """The spread is the deviation, and the shape the size."""

    counts = True
    is_pivotal = False

    def components(self, outputs: Values, units: Units, constants: Values) -> Forecast:
        mean, power = np.split(outputs, 2, axis=2)
        size = _bounded(np.log(power), learned.SIZE, learned.SIZE.low)
        return self.dispersed(Forecast(mean * units.scale, ONE, size), ONE, ONE)

    def dispersed(self, forecast: Forecast, factor: Values, resolution: Values) -> Forecast:
        mean, size = forecast.centre, forecast.shape / factor**2
        return forecast._replace(spread=np.sqrt(mean + mean * mean / size), shape=size)

    def costs(self, targets: Values, forecast: Forecast) -> Values:
        mean, size, log_gamma = forecast.centre, forecast.shape, special().gammaln
        ways = log_gamma(targets + size) - log_gamma(size) - log_gamma(targets + 1)
        return np.asarray(size * np.log1p(mean / size) + targets * np.log1p(size / mean) - ways)

    def cdfs(self, targets: Values, forecast: Forecast) -> Values:
        mean, size = forecast.centre, forecast.shape
        return np.asarray(
            special().betainc(size, np.maximum(targets + 1, 1e-300), size / (size + mean))
        )
