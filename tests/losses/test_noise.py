"""Each noise model's density agrees with its cdf and with its kernel."""

import numpy as np
import pytest

from fastnet.engine.error_kernel import ErrorKernel
from fastnet.losses.family import FAMILY
from fastnet.losses.forecast import Units
from tests.support import reference
from tests.support.noise import LOSSES_WITH_NOISE, draw_tweedie


@pytest.mark.parametrize("loss", ["gaussian", "mixture", "student", "negative_binomial"])
def test_a_kernel_and_its_noise_model_are_one_likelihood(loss, rng):
    """They may differ by a term in the target alone. Each target has its own resolution."""
    function, steps = FAMILY[loss], np.array([0.25, 0.5])
    kernel = ErrorKernel(function, function.value_link, 2, (3,), resolutions=tuple(steps))
    z, t = rng.standard_normal((40, kernel.outputs), np.float32) / 2, np.tile([0.5, 1.0], (40, 1))
    losses = kernel.errors(z, t)[0]
    expected = reference.row_losses(loss, kernel.link, np.float64(z), t, resolution=steps)
    np.testing.assert_allclose(losses, expected, atol=1e-4)
    outputs = np.float64(kernel.apply_link(z))[None]
    forecast = function.noise.components(outputs, Units(0, 1 / steps, np.ones(2)), [3])
    assert np.ptp(function.noise.nll(t / steps, forecast).sum(axis=1) - losses) < 1e-4


@pytest.mark.parametrize("loss", LOSSES_WITH_NOISE)
def test_each_cdf_is_the_sum_of_its_density(loss):
    function, constants = FAMILY[loss], {"mixture": [2], "tweedie": [1.4]}.get(loss, [0.3])
    noise, count = function.noise, function.outputs_per_target(constants)
    outputs = np.linspace(2, 0.5, count).reshape(1, 1, -1)
    forecast = noise.components(outputs, Units(*np.c_[[0.0, 1.0, 0.0]]), np.array(constants))
    forecast = noise.dispersed(forecast, 60.0 if loss == "quantile" else 0.7, 0.0)
    values = np.arange(12.0) if noise.counts else np.linspace(0.01, 8, 4001)
    density = np.exp(-noise.nll(values[:, None], forecast))[:, 0]
    steps = density[1:] if noise.counts else (density[1:] + density[:-1]) / 2 * np.diff(values)
    cdf = forecast.average(noise.cdfs(values[:, None], forecast))[:, 0]
    np.testing.assert_allclose(cdf[1:] - cdf[0], steps.cumsum(), atol=1e-5)
    ends = forecast.average(noise.cdfs(np.c_[[-1e6, 1e6]], forecast))
    np.testing.assert_allclose(ends, [[0], [1]], atol=1e-9)


def test_tweedies_cdf_is_near_that_of_its_draws(rng):
    noise, draws = FAMILY["tweedie"].noise, draw_tweedie(rng, np.full(200_000, 1.5))
    forecast = noise.components(np.full((1, 1, 1), 1.5), Units(*np.c_[[0.0, 1.0, 0.0]]), [1.5])
    values = np.c_[[0, 0.5, 1, 2, 5, 10]]
    cdf = noise.cdfs(values, noise.dispersed(forecast, 2**0.5, 0))[0, :, 0]
    np.testing.assert_allclose(cdf, (draws <= values).mean(axis=1), atol=0.012)


def test_hubers_density_integrates_to_one():
    noise, residuals = FAMILY["huber"].noise, np.linspace(-40, 40, 80_001)
    assert np.trapezoid(np.exp(-noise.penalty(residuals, 0.5)), residuals) == pytest.approx(
        noise.area
    )
