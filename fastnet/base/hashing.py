"""Hash many whole numbers at once. The result is the same on every machine."""

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]
GOLDEN_RATIO = 0x9E3779B97F4A7C15  # An odd multiplier, which spreads small numbers over 64 bits.


def scramble(bits: Hashes) -> Hashes:
    """Mix each number's bits in place, with SplitMix64's constants, and return the array.

    A model of text holds such hashes, so a change here needs a new format of model file.
    """
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits ^= bits >> 31
        bits *= factor
    bits ^= bits >> 31
    return bits
