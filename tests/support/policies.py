"""Insurance policies, whose claims depend on how long each was exposed to risk."""

import numpy as np

from tests.support.noise import draw_tweedie

DRAWS = {
    "poisson": lambda rng, mean: rng.poisson(mean),
    "negative_binomial": lambda rng, mean: rng.negative_binomial(3, 3 / (3 + mean)),
    "gamma": lambda rng, mean: rng.gamma(3, mean / 3),
    "tweedie": lambda rng, mean: draw_tweedie(rng, mean, 1.0),
}
RATES = np.array([0.02, 0.05, 0.1])


def draw_policies(loss, rng, rows=3000):
    """Return each policy's risk group, its claims and its exposure in years.

    Riskier groups have shorter exposures, so a model that ignored them would get the rates wrong.
    """
    group = rng.integers(3, size=rows)
    years = rng.uniform(5, 100, rows) / (1 + group)
    return np.c_[group], DRAWS[loss](rng, RATES[group] * years), years
