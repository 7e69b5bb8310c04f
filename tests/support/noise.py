"""Regression data with noise that suits each loss."""

import numpy as np

from fastnet.losses.family import FAMILY

LOSSES_WITH_NOISE = [name for name, each in FAMILY.items() if each.noise]
LEVELS = np.array([0.02, 0.1, 0.5, 0.9, 0.98])
QUICK = {"task": "regression", "members": 10, "epochs": 20}


def draw_tweedie(rng, mean, dispersion=2.0, power=1.5):
    """Draw Tweedie values, each the sum of a Poisson number of gamma amounts."""
    count = rng.poisson(mean ** (2 - power) / (dispersion * (2 - power)))
    shape, scale = (2 - power) / (power - 1), dispersion * (power - 1) * mean ** (power - 1)
    return rng.gamma(count * shape, scale)


def draw_rows(loss, rng, rows=1500):
    """Draw inputs and skewed targets: counts if the loss needs them, and otherwise amounts."""
    x = rng.uniform(-1, 1, (rows, 2))
    mean = np.exp(1 + x[:, 0])
    if loss in ("poisson", "negative_binomial"):
        return x, rng.negative_binomial(2, 2 / (2 + mean))
    return x, draw_tweedie(rng, mean) if loss == "tweedie" else rng.gamma(4, mean / 4)


def is_covered(model, x, y, level=0.9):
    """For each row, say whether its target lies in the model's prediction interval."""
    lower, upper = model.predict_interval(x, level)
    return (lower <= y) & (y <= upper)
