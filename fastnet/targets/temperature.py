"""The one factor on z that gives held-out rows their least log loss: the inverse temperature."""

import math

import numpy as np

from fastnet.base.types import Array
from fastnet.engine.error_kernel import ErrorKernel

FACTORS = (1 / 30, 3.0)
HALVINGS = 8
# A penalty on a factor above 1, in nats over all rows. Rows with no miss would raise it for ever.
CAUTION = 4.0


def fit_sharpness(cross_entropy: ErrorKernel, z: Array, targets: Array) -> float:
    low, high = map(math.log, FACTORS)
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        factor = math.exp(middle)
        terms = cross_entropy.errors(z * factor, targets)[1]
        slope = factor * np.sum(terms * z, dtype=np.float64) + 2 * CAUTION * max(middle, 0)
        low, high = (low, middle) if slope > 0 else (middle, high)
    return math.exp((low + high) / 2)
