"""Noise models: the probability distribution that each regression loss assumes.

A net gives each row a *centre* (location), and perhaps a *spread* (scale) and a *shape* (one more
parameter). A `Forecast` holds these for a mixture, with *components* from each *member*, or net of
the ensemble. Calibration multiplies the spread by one factor for each target, the *dispersion*. A
target's *resolution* is the step between its values, such as 1 for counts.
"""

import math
from importlib import import_module
from types import ModuleType

import numpy as np

from fastnet.base.types import Values
from fastnet.losses import learned
from fastnet.losses.forecast import ONE, Forecast, Units


def special() -> ModuleType:
    """Return `scipy.special`.

    It takes a tenth of a second to import, so it waits until a regression needs it.
    """
    return import_module("scipy.special")


def _bounded(raw: Values, bounds: learned.LogRange, low: Values | float) -> Values:
    """Squash unbounded outputs into a parameter's range, as the losses in `learned` do.

    `low` is the log of the lower bound, and replaces `bounds.low`.
    """
    fraction = 0.5 + 0.5 * np.tanh((raw * learned.RAW_SLOPE + bounds.offset) / 2)
    return np.exp(low + (bounds.high - low) * fraction)


def _spread(raw: Values, units: Units) -> Values:
    """Turn unbounded outputs into spreads in the target's units, with a floor by its resolution."""
    lows = list(map(learned.lowest_log_spread, units.resolution / units.scale))
    return _bounded(raw, learned.SPREAD, np.array(lows)) * units.scale


class Noise:
    """Noise whose density is exp(-penalty(r / s)) / (s * area), for a residual r and a spread s.

    A loss with no likelihood uses this base class itself, which gives it a centre but no cdf.
    """

    area = 1.0  # the integral of exp(-penalty)
    counts = False  # whether it gives probabilities of whole numbers
    has_density = True  # whether its density is exact, and so can be reported
    is_pivotal = True  # whether residual / spread has the same distribution in every row
    fits_dispersion = True  # whether to fit the dispersion by likelihood, not as an RMS error
    learns_spread = False  # whether the net gives each row a spread of its own

    def components(self, outputs: Values, units: Units, constants: Values) -> Forecast:
        """Build a forecast from the nets' outputs, which are members x rows x outputs.

        `units` undo the scaling of the targets. `constants` are the values of the loss's own
        option, such as the quantile levels.
        """
        centre = outputs[..., : len(units.scale)] * units.scale + units.shift
        return Forecast(centre, np.full_like(centre, units.scale))

    def dispersed(self, forecast: Forecast, factor: Values, resolution: Values) -> Forecast:
        """Return the forecast with its spread multiplied by `factor`, the dispersion.

        The spread has a floor, which keeps the peak density at or below 1 / `resolution`.
        """
        spread = np.maximum(forecast.spread * factor, resolution / self.area)
        return forecast._replace(spread=spread)

    def widened(self, forecast: Forecast, factor: Values, resolution: Values) -> Forecast:
        """Multiply the noise's standard deviation by a factor for each row and target.

        This differs from `dispersed` only for counts, whose variance is tied to their mean.
        """
        return self.dispersed(forecast, factor[None], resolution)

    def penalty(self, residuals: Values, shape: Values) -> Values:
        """Return the negative log density, less log(area), of residuals divided by their spread."""
        return np.abs(residuals)

    def standard_cdf(self, residuals: Values, shape: Values) -> Values:
        """Return the probability of a lower residual, for residuals divided by their spread."""
        raise NotImplementedError

    def quadrature(self) -> tuple[Values, Values] | None:
        """Return the nodes and weights of a quadrature rule over the standardised noise.

        None means that expectations should be taken over the held-out residuals instead.
        """
        return None

    def costs(self, targets: Values, forecast: Forecast) -> Values:
        """Return the negative log density of each component at the targets."""
        residuals = (targets - forecast.centre) / forecast.spread
        return self.penalty(residuals, forecast.shape) + np.log(forecast.spread * self.area)

    def cdfs(self, targets: Values, forecast: Forecast) -> Values:
        """Return each component's cdf. It rises smoothly between the values a target can take."""
        return self.standard_cdf((targets - forecast.centre) / forecast.spread, forecast.shape)

    def value_before(self, targets: Values) -> Values:
        """Return values at which the cdf gives P(y < target), rather than P(y <= target)."""
        return targets - 1 if self.counts else targets

    def nll(self, targets: Values, forecast: Forecast) -> Values:
        """Return the whole mixture's negative log-likelihood, as rows x targets."""
        costs = self.costs(targets, forecast)
        if len(costs) == 1:
            return np.asarray(costs[0])
        least = costs.min(axis=0)
        return least - np.log(forecast.average(np.exp(least - costs)))


class Gaussian(Noise):
    area = math.sqrt(2 * math.pi)

    def penalty(self, residuals: Values, shape: Values) -> Values:
        return residuals**2 / 2

    def standard_cdf(self, residuals: Values, shape: Values) -> Values:
        return np.asarray(special().ndtr(residuals))


class LearnedGaussian(Gaussian):
    """Gaussian noise whose spread the net gives for each row."""

    learns_spread = True

    def quadrature(self) -> tuple[Values, Values]:
        nodes, masses = np.polynomial.hermite_e.hermegauss(12)
        return nodes, masses / masses.sum()

    def components(self, outputs: Values, units: Units, constants: Values) -> Forecast:
        mean, raw = np.split(outputs, 2, axis=2)
        spread = _bounded(raw, learned.GAUSSIAN_SPREAD, learned.GAUSSIAN_SPREAD.low) * units.scale
        return Forecast(mean * units.scale + units.shift, spread)


class Mixture(LearnedGaussian):
    """A mixture of Gaussians, whose means, spreads and weights the net gives for each row."""

    def components(self, outputs: Values, units: Units, constants: Values) -> Forecast:
        members, rows, _ = outputs.shape
        count = int(constants[0])
        groups = outputs.reshape(members, rows, 3, count, len(units.scale))
        mean, raw, logits = groups.transpose(2, 3, 0, 1, 4).copy()
        powers = np.exp(np.maximum(logits - logits.max(axis=0), -600))
        shape = count * members, rows, len(units.scale)
        centre = (mean * units.scale + units.shift).reshape(*shape)
        shares = (powers / sum(powers)).reshape(*shape)
        return Forecast(centre, _spread(raw, units).reshape(*shape), shares=shares)


class Student(Noise):
    """Student's t noise. The shape is the degrees of freedom."""

    area = Gaussian.area
    learns_spread = True
    is_pivotal = False  # Each row has a shape of its own.

    def components(self, outputs: Values, units: Units, constants: Values) -> Forecast:
        centre, raw_spread, raw_freedom = np.split(outputs, 3, axis=2)
        freedom = _bounded(raw_freedom, learned.FREEDOM, learned.FREEDOM.low)
        return Forecast(centre * units.scale + units.shift, _spread(raw_spread, units), freedom)

    def penalty(self, residuals: Values, shape: Values) -> Values:
        half = shape / 2
        excess = np.log(half) / 2 + special().gammaln(half) - special().gammaln(half + 0.5)
        return np.asarray((half + 0.5) * np.log1p(residuals**2 / shape) + excess)

    def standard_cdf(self, residuals: Values, shape: Values) -> Values:
        return np.asarray(special().stdtr(shape, residuals))


class Laplace(Noise):
    area = 2.0

    def standard_cdf(self, residuals: Values, shape: Values) -> Values:
        tail = np.exp(-np.abs(residuals)) / 2
        return np.where(residuals < 0, tail, 1 - tail)


class Huber(Noise):
    """The noise behind the Huber loss: Gaussian within one spread, with exponential tails."""

    area = math.sqrt(2 * math.pi) * math.erf(math.sqrt(0.5)) + 2 * math.exp(-0.5)

    def penalty(self, residuals: Values, shape: Values) -> Values:
        slope = np.clip(residuals, -1, 1)
        return slope * (residuals - slope / 2)

    def standard_cdf(self, residuals: Values, shape: Values) -> Values:
        size = np.abs(residuals)
        middle = Gaussian.area * (special().ndtr(np.minimum(size, 1)) - 0.5)
        outer = math.exp(-0.5) - np.exp(0.5 - np.maximum(size, 1))
        return np.asarray(0.5 + np.sign(residuals) * (middle + outer) / self.area)


class AsymmetricLaplace(Noise):
    """The noise behind the quantile loss. The shape is the quantile's level."""

    def components(self, outputs: Values, units: Units, constants: Values) -> Forecast:
        """Take the quantile nearest the median as the centre, and the spread from the outer two."""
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

    def standard_cdf(self, residuals: Values, shape: Values) -> Values:
        decay = np.exp(-residuals * (shape - (residuals < 0)))
        return np.where(residuals < 0, shape * decay, 1 - (1 - shape) * decay)


def _gamma_costs(targets: Values, mean: Values, shape: Values) -> Values:
    ratio = shape * targets / mean
    return np.asarray(ratio - shape * np.log(ratio) + np.log(targets) + special().gammaln(shape))


def _gamma_cdfs(targets: Values, mean: Values, shape: Values) -> Values:
    return np.asarray(special().gammainc(shape, shape * np.maximum(targets, 0) / mean))


class Gamma(Noise):
    """Gamma noise. The spread is the standard deviation."""

    area = Gaussian.area
    is_pivotal = False

    def components(self, outputs: Values, units: Units, constants: Values) -> Forecast:
        return Forecast(outputs * units.scale, outputs * units.scale)

    def costs(self, targets: Values, forecast: Forecast) -> Values:
        return _gamma_costs(targets, forecast.centre, (forecast.centre / forecast.spread) ** 2)

    def cdfs(self, targets: Values, forecast: Forecast) -> Values:
        return _gamma_cdfs(targets, forecast.centre, (forecast.centre / forecast.spread) ** 2)


class Tweedie(Noise):
    """The total of a Poisson number of gamma amounts.

    The spread is the standard deviation, and the shape is the Tweedie power. The true density is an
    infinite series. This approximation keeps its probability of 0, its mean and its variance, and
    treats the totals above 0 as one gamma distribution.
    """

    has_density = is_pivotal = False

    def components(self, outputs: Values, units: Units, constants: Values) -> Forecast:
        spread = outputs ** (constants[0] / 2) * units.scale
        return Forecast(outputs * units.scale, spread, ONE * constants[0])

    def dispersed(self, forecast: Forecast, factor: Values, resolution: Values) -> Forecast:
        return forecast._replace(spread=forecast.spread * factor)

    def _parameters(self, forecast: Forecast) -> tuple[Values, Values, Values, Values]:
        """Return the Poisson rate, P(total > 0), and the mean and shape of the totals above 0."""
        variation = (forecast.spread / forecast.centre) ** 2
        rate = 1 / ((2 - forecast.shape) * variation)
        chance = -np.expm1(-rate)
        return rate, chance, forecast.centre / chance, 1 / (chance * variation - np.exp(-rate))

    def costs(self, targets: Values, forecast: Forecast) -> Values:
        rate, chance, mean, shape = self._parameters(forecast)
        positive = _gamma_costs(np.where(targets > 0, targets, mean), mean, shape) - np.log(chance)
        return np.where(targets > 0, positive, rate)

    def cdfs(self, targets: Values, forecast: Forecast) -> Values:
        rate, chance, mean, shape = self._parameters(forecast)
        zeros = np.exp(np.minimum(targets, 0) / mean - rate)
        return zeros + chance * _gamma_cdfs(targets, mean, shape)

    def value_before(self, targets: Values) -> Values:
        return np.where(targets > 0, targets, -1e100)


class Poisson(Noise):
    """Poisson counts.

    The spread plays no part in the likelihood. It only gives a scale to residuals so large that the
    cdf rounds to 0 or 1. The shape multiplies the variance in the cdf, as if events came in
    clusters of that size.
    """

    counts = True
    fits_dispersion = is_pivotal = False

    def components(self, outputs: Values, units: Units, constants: Values) -> Forecast:
        return Forecast(outputs * units.scale, np.sqrt(outputs * units.scale))

    def dispersed(self, forecast: Forecast, factor: Values, resolution: Values) -> Forecast:
        return forecast._replace(spread=forecast.spread * factor)

    def widened(self, forecast: Forecast, factor: Values, resolution: Values) -> Forecast:
        return forecast._replace(spread=forecast.spread * factor, shape=factor[None] ** 2)

    def costs(self, targets: Values, forecast: Forecast) -> Values:
        log_factorial: Values = special().gammaln(targets + 1)
        return forecast.centre - targets * np.log(forecast.centre) + log_factorial

    def cdfs(self, targets: Values, forecast: Forecast) -> Values:
        clusters = np.maximum((targets + 0.5) / forecast.shape + 0.5, 0)
        return np.asarray(special().gammaincc(clusters, forecast.centre / forecast.shape))


class NegativeBinomial(Noise):
    """Overdispersed counts, whose variance is mean + mean**2 / size.

    The spread is the standard deviation, and the shape is the size (often written r).
    """

    counts = True
    is_pivotal = False

    def components(self, outputs: Values, units: Units, constants: Values) -> Forecast:
        mean, power = np.split(outputs, 2, axis=2)
        size = _bounded(np.log(power), learned.SIZE, learned.SIZE.low)
        return self.dispersed(Forecast(mean * units.scale, ONE, size), ONE, ONE)

    def dispersed(self, forecast: Forecast, factor: Values, resolution: Values) -> Forecast:
        """Multiply the variance in excess of Poisson's by `factor` squared."""
        mean, size = forecast.centre, forecast.shape / factor**2
        return forecast._replace(spread=np.sqrt(mean + mean * mean / size), shape=size)

    def widened(self, forecast: Forecast, factor: Values, resolution: Values) -> Forecast:
        """Multiply the standard deviation by `factor`.

        The Poisson part of the variance is fixed, so the rest must grow by more.
        """
        growth = factor**2 + (factor**2 - 1) * forecast.shape / forecast.centre
        return self.dispersed(forecast, np.sqrt(growth), resolution)

    def costs(self, targets: Values, forecast: Forecast) -> Values:
        mean, size = forecast.centre, forecast.shape
        log_gamma = special().gammaln
        ways = log_gamma(targets + size) - log_gamma(size) - log_gamma(targets + 1)
        return np.asarray(size * np.log1p(mean / size) + targets * np.log1p(size / mean) - ways)

    def cdfs(self, targets: Values, forecast: Forecast) -> Values:
        mean, size = forecast.centre, forecast.shape
        chance = size / (size + mean)
        return np.asarray(special().betainc(size, np.maximum(targets + 1, 1e-300), chance))
