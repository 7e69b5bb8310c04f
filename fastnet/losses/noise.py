"""The likelihood behind each error function for regression.

A net gives each row a centre and perhaps a spread. What is left, such as the size of the noise, is
one number a target, the *dispersion*, fitted to held-out rows.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

# `gaussian` keeps its spread between these shares of the target's standard deviation.
LOG_SPREAD_LOW, LOG_SPREAD_HIGH = math.log(0.005), math.log(10.0)
LOG_SPREAD_RANGE = LOG_SPREAD_HIGH - LOG_SPREAD_LOW
SPREAD_OFFSET = math.log(-LOG_SPREAD_LOW / LOG_SPREAD_HIGH)  # a raw output of 0 is a spread of 1
SPREAD_SLOPE = 0.5

TINY = 1e-12
_log_gamma = np.vectorize(math.lgamma, otypes=[float])


class Forecast(NamedTuple):
    """Rows x targets, in the target's units after any transform."""

    centre: Values
    spread: Values  # proportional to the noise's size in each row
    level: float = 0.5  # which quantile the centre is, for `quantile`

    def residuals(self, targets: Values) -> Values:
        return (targets - self.centre) / self.spread


def _likeliest(nll: Callable[[Values], Values], targets: int) -> Values:
    """Each target's dispersion, by ternary search: the nll has one minimum in its log."""
    low, high = np.full((2, targets), [[-16.0], [16.0]])
    for _ in range(26):
        left, right = 0.55 * low + 0.45 * high, 0.45 * low + 0.55 * high
        falling = nll(np.exp(right)) < nll(np.exp(left))
        low, high = np.where(falling, left, low), np.where(falling, high, right)
    return np.asarray(np.exp((low + high) / 2))


class Noise:
    """Noise whose density is exp(-penalty(r / s)) / (s * area), for a residual r and a size s."""

    area = 1.0
    counts = False
    learns_spread = False  # whether the net gives each row a spread of its own

    def forecast(self, outputs: Values, shift: Values, scale: Values, levels: Values) -> Forecast:
        centre = outputs[:, : len(scale)] * scale + shift
        return Forecast(centre, np.broadcast_to(scale, centre.shape))

    def penalty(self, residuals: Values, level: float) -> Values:
        raise NotImplementedError

    def quadrature(self) -> tuple[Values, Values] | None:
        """Residuals and their shares, for taking a mean. None leaves it to the held-out ones."""
        return None

    def nll(self, targets: Values, forecast: Forecast, dispersion: Values) -> Values:
        size = forecast.spread * dispersion
        residuals = (targets - forecast.centre) / size
        return self.penalty(residuals, forecast.level) + np.log(size * self.area)

    def fit_dispersion(self, targets: Values, forecast: Forecast) -> Values:
        columns = np.ascontiguousarray(forecast.residuals(targets).T)
        return _likeliest(
            lambda size: (
                self.penalty(columns / size[:, None], forecast.level).mean(axis=1) + np.log(size)
            ),
            len(columns),
        )


class Gaussian(Noise):
    area = math.sqrt(2 * math.pi)

    def penalty(self, residuals: Values, level: float) -> Values:
        return residuals**2 / 2

    def fit_dispersion(self, targets: Values, forecast: Forecast) -> Values:
        residuals = forecast.residuals(targets)
        return np.asarray(np.sqrt(np.mean(residuals**2, axis=0) + TINY))


class LearnedGaussian(Gaussian):
    learns_spread = True

    def quadrature(self) -> tuple[Values, Values]:
        nodes, masses = np.polynomial.hermite_e.hermegauss(12)
        return nodes, masses / masses.sum()

    def forecast(self, outputs: Values, shift: Values, scale: Values, levels: Values) -> Forecast:
        mean, raw = np.hsplit(outputs, 2)
        place = 0.5 + 0.5 * np.tanh((raw * SPREAD_SLOPE + SPREAD_OFFSET) / 2)
        spread = np.exp(LOG_SPREAD_LOW + LOG_SPREAD_RANGE * place)
        return Forecast(mean * scale + shift, spread * scale)


class Laplace(Noise):
    area = 2.0

    def penalty(self, residuals: Values, level: float) -> Values:
        return np.abs(residuals)

    def fit_dispersion(self, targets: Values, forecast: Forecast) -> Values:
        residuals, level = forecast.residuals(targets), forecast.level
        rise = self.penalty(residuals, level) - self.penalty(np.zeros(1), level)
        return np.asarray(np.maximum(rise.mean(axis=0), TINY**0.5))


class Huber(Noise):
    area = math.sqrt(2 * math.pi) * math.erf(math.sqrt(0.5)) + 2 * math.exp(-0.5)

    def penalty(self, residuals: Values, level: float) -> Values:
        slope = np.clip(residuals, -1, 1)
        return slope * (residuals - slope / 2)


class AsymmetricLaplace(Laplace):
    area = 1.0

    def forecast(self, outputs: Values, shift: Values, scale: Values, levels: Values) -> Forecast:
        """Centred on the level nearest the median. The outer levels show how wide a row is."""
        ordered = np.sort(outputs.reshape(len(outputs), len(scale), len(levels)), axis=2)
        levels = np.sort(levels)
        middle = int(np.argmin(np.abs(levels - 0.5)))
        width = ordered[:, :, -1] - ordered[:, :, 0] + 0.01
        return Forecast(ordered[:, :, middle] * scale + shift, width * scale, float(levels[middle]))

    def penalty(self, residuals: Values, level: float) -> Values:
        return residuals * (level - (residuals < 0)) - math.log(level * (1 - level))


class Poisson(Noise):
    counts = True

    def forecast(self, outputs: Values, shift: Values, scale: Values, levels: Values) -> Forecast:
        return Forecast(outputs * scale, np.sqrt(outputs * scale))

    def nll(self, targets: Values, forecast: Forecast, dispersion: Values) -> Values:
        distinct, which = np.unique(targets, return_inverse=True)
        log_factorial: Values = _log_gamma(distinct + 1)[which].reshape(targets.shape)
        return forecast.centre - targets * np.log(forecast.centre) + log_factorial

    def fit_dispersion(self, targets: Values, forecast: Forecast) -> Values:
        return np.ones(targets.shape[1])


class Gamma(Noise):
    """The dispersion is the distribution's shape."""

    def forecast(self, outputs: Values, shift: Values, scale: Values, levels: Values) -> Forecast:
        return Forecast(outputs * scale, outputs * scale)

    def nll(self, targets: Values, forecast: Forecast, dispersion: Values) -> Values:
        ratio = dispersion * targets / forecast.centre
        log_gamma: Values = _log_gamma(dispersion)
        return ratio - dispersion * np.log(ratio) + np.log(targets) + log_gamma

    def fit_dispersion(self, targets: Values, forecast: Forecast) -> Values:
        ratio = targets / forecast.centre
        misfit = np.mean(ratio - np.log(ratio), axis=0)
        return _likeliest(
            lambda shape: shape * (misfit - np.log(shape)) + _log_gamma(shape), len(misfit)
        )
