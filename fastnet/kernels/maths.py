"""Elementary functions on whole vectors. Numba's own make a library call for each element."""

import math

from fastnet.kernels.language import Vec, inline, mantissa_and_exponent, shift_to_exponent, where

EXP_LIMIT = 80.0  # Within this, exp is finite, and not subnormal even after a division.
NEGLIGIBLE = 1e-30  # `flush` turns anything smaller than this into 0.
_ROUNDER = 1.5 * 2**23 + 127  # Adding this leaves the rounded, biased exponent in the low bits.


@inline
def clip(x: Vec, low: float, high: float) -> Vec:
    """Hold x between two bounds. NaN stays NaN, so that divergence shows."""
    floored = where(x < low, low, x)
    return where(floored > high, high, floored)


@inline
def larger(x: Vec, other: Vec) -> Vec:
    """Return the larger in each lane, or `other` where either is NaN."""
    return where(x > other, x, other)


@inline
def sign(x: Vec) -> Vec:
    return where(x > 0.0, 1.0, where(x < 0.0, -1.0, x))


@inline
def flush(x: Vec) -> Vec:
    """Zero what is about to turn subnormal, which some cores process a hundred times slower."""
    return where(abs(x) < NEGLIGIBLE, 0.0, x)


@inline
def exp(x: Vec) -> Vec:
    """Return e^x as 2^n * p(r), where x = n ln 2 + r. The minimax polynomial p is good to 1e-7."""
    x = clip(x, -EXP_LIMIT, EXP_LIMIT)
    rounded = x * (1 / math.log(2)) + _ROUNDER
    n = rounded - _ROUNDER
    r = x - n * math.log(2)  # A float32 happens to hold ln 2 to within 2e-9.
    p = 0.166676362 + r * (0.0418979294 + r * 0.00829031453)
    p = 1.0 + r * (0.999999707 + r * (0.499991495 + r * p))
    return p * shift_to_exponent(rounded)


@inline
def log1p(x: Vec) -> Vec:
    """Return log(1 + x) for x in [-0.5, 1], by the series of 2 atanh(x / (2 + x))."""
    s = x / (2.0 + x)
    q = s * s
    tail = 2 / 7 + q * (2 / 9 + q * (2 / 11 + q * (2 / 13)))
    return s * (2.0 + q * (2 / 3 + q * (2 / 5 + q * tail)))


@inline
def log(x: Vec) -> Vec:
    mantissa, exponent = mantissa_and_exponent(x)
    return exponent * math.log(2) + log1p(mantissa - 1.0)


@inline
def log_ratio(above: Vec, below: Vec, gap: Vec) -> Vec:
    """Return log(above / below). `gap` is their exact difference, which keeps the digits near 0."""
    excess = gap / below
    mantissa, exponent = mantissa_and_exponent(above / below)
    is_near = abs(excess) < 0.3
    fraction = where(is_near, excess, mantissa - 1.0)
    return where(is_near, 0.0, exponent) * math.log(2) + log1p(fraction)


@inline
def stirling_error(x: Vec) -> tuple[Vec, Vec]:
    """Return lgamma(x) - ((x - 1/2) log x - x + log(2 pi) / 2) and its slope, for x above 0.

    A difference of two lgammas would lose all its digits for large x. Written with this, the
    large terms cancel algebraically. The series needs x of 3 or more, so a smaller x is raised by
    3, and the result is corrected.
    """
    is_small, small = x < 3.0, where(x < 3.0, x, 1.0)
    inverse = 1.0 / where(is_small, x + 3.0, x)
    q = inverse * inverse
    series = inverse * (1 / 12 + q * (-1 / 360 + q * (1 / 1260 - q * (1 / 1900))))
    series_slope = q * (-1 / 12 + q * (1 / 120 + q * (-1 / 252 + q * (7 / 1900))))
    growth, rest = log((small + 3.0) / small), (small + 1.0) * (small + 2.0)
    moved = (small + 2.5) * growth - 3.0 + log(small * small / rest)
    moved_slope = growth - (small + 1.5) / small * inverse - (2.0 * small + 3.0) / rest
    return series + where(is_small, moved, 0.0), series_slope + where(is_small, moved_slope, 0.0)


@inline
def sigmoid(z: Vec) -> Vec:
    return 1.0 / (1.0 + exp(-z))


@inline
def tanh(z: Vec) -> Vec:
    """Return tanh as a ratio of minimax polynomials, good to 3e-7. The clip keeps it within 1."""
    z = clip(z, -7.9, 7.9)
    s = z * z
    above = 0.134528592 + s * (0.00358164334 + s * (2.20669444e-05 + s * 1.5489638e-08))
    below = 0.467861891 + s * (0.0262023397 + s * (0.000342798448 + s * 8.62372019e-07))
    return z * (1.0 + s * above) / (1.0 + s * below)
