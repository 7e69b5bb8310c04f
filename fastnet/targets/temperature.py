"""Temperature scaling, which calibrates a classifier by multiplying its logits by one factor."""

import math

import numpy as np

from fastnet.base.types import Array
from fastnet.engine.error_kernel import ErrorKernel

FACTOR_RANGE = (1 / 30, 3.0)  # the least and the greatest factor on the logits
BISECTIONS = 8  # the number of times that the search halves that range, on a log scale
# A factor above 1 costs this times its squared log, in nats over all rows. Without that, rows that
# are all classified correctly would raise the factor without limit.
PENALTY = 4.0


def fit_inverse_temperature(cross_entropy: ErrorKernel, z: Array, targets: Array) -> float:
    """Return the factor on the logits `z` that minimises these rows' log loss plus the penalty."""
    low, high = map(math.log, FACTOR_RANGE)
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        factor = math.exp(middle)
        terms = cross_entropy.errors(z * factor, targets)[1]
        slope = factor * np.sum(terms * z, dtype=np.float64) + 2 * PENALTY * max(middle, 0)
        low, high = (low, middle) if slope > 0 else (middle, high)
    return math.exp((low + high) / 2)
