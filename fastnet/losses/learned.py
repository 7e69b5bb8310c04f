"""Loss formulas for nets that predict the noise around the target as well as the target itself.

Each loss is a negative log-likelihood without its constant terms. docs/error-functions.md derives
them, and `formula.py` explains `Row`.

A *spread* is a distribution's scale, such as a standard deviation. The outputs come in groups, such
as means and then spreads, and each group has one output for every target. A *raw* output is
unbounded, and `_bounded_log` turns it into the log of a parameter. A target's *resolution* is the
step between its values, such as 1 for counts. In the formulas, `precision` is 1 / spread, and
`chain` is the derivative of a parameter's log by its raw output.
"""

import math
from typing import NamedTuple

from fastnet.kernels.language import Vec, inline
from fastnet.kernels.maths import clip, exp, larger, log, log_ratio, sigmoid, stirling_error
from fastnet.losses.formula import Row, get, put, row_formula


class LogRange(NamedTuple):
    """The logs of a parameter's bounds. A sigmoid keeps the parameter's log between them."""

    low: float
    high: float
    offset: float  # the sigmoid's argument when the raw output is 0


def _log_range(low: float, start: float, high: float) -> LogRange:
    """Return the range from `low` to `high` in which a raw output of 0 gives `start`."""
    low, start, high = map(math.log, (low, start, high))
    return LogRange(low, high, math.log((start - low) / (high - start)))


RAW_SLOPE = 0.5  # the factor on a raw output, inside the sigmoid
# Each range gives the least, the starting and the greatest value. Spreads are in the units of the
# standardised target.
GAUSSIAN_SPREAD = _log_range(0.005, 1.0, 10.0)
SPREAD = _log_range(0.0005, 0.5, 10.0)  # the spread of a mixture's component or of Student's t
FREEDOM = _log_range(0.7, 8.0, 300.0)  # Student's degrees of freedom
# The negative binomial's r; a smaller one means more variance.
SIZE = _log_range(0.005, 2.0, 10_000.0)
# The least spread, as a multiple of the target's resolution. At this spread, a Gaussian's peak
# density times the resolution is 1, so it already gives one value all the probability.
SPREAD_PER_STEP = 1 / math.sqrt(2 * math.pi)
MAX_SPREAD_FLOOR = 5.0  # However coarse the resolution, the least spread is at most this.
# Beyond this many spreads from its mean, a mixture component's loss grows linearly instead of
# quadratically, which limits the gradient from an outlier.
FAR = 6.0


@inline
def _bounded_log(raw: Vec, bounds: LogRange, low: float) -> tuple[Vec, Vec]:
    """Turn a raw output into a parameter's log. Return that log and its derivative by `raw`.

    The log lies between `low`, which replaces `bounds.low`, and `bounds.high`.
    """
    fraction = sigmoid(raw * RAW_SLOPE + bounds.offset)
    length = bounds.high - low
    return low + length * fraction, fraction * (1.0 - fraction) * (length * RAW_SLOPE)


@inline
def lowest_log_spread(resolution: float) -> float:
    """Return the log of the least spread that is allowed for a target of this resolution.

    With a spread below the step between the target's values, the density could grow without limit
    while the fit became no better.
    """
    spread = min(resolution * SPREAD_PER_STEP, MAX_SPREAD_FLOOR)
    return math.log(spread) if spread > math.exp(SPREAD.low) else SPREAD.low


@row_formula
def gaussian(row: Row) -> Vec:
    """Compute the Gaussian loss. The outputs are the means, then the raw spreads."""
    total = Vec(0.0)
    for k in range(row.targets):
        raw = get(row.z, row.targets + k)
        log_spread, chain = _bounded_log(raw, GAUSSIAN_SPREAD, GAUSSIAN_SPREAD.low)
        precision = exp(-log_spread)
        residual = (get(row.z, k) - get(row.t, k)) * precision
        put(row.terms, k, residual * precision)
        put(row.terms, row.targets + k, (1.0 - residual * residual) * chain)
        total += 0.5 * residual * residual + log_spread
    return total


@row_formula
def mixture(row: Row) -> Vec:
    """Compute the loss of a Gaussian mixture.

    The outputs are every component's means, then their raw spreads, then their logits. Once a
    component's mean and spread have been read, their slots in `z` are reused for its posterior and
    prior weight.
    """
    total = Vec(0.0)
    third = row.outputs // 3
    for target in range(row.targets):
        low = lowest_log_spread(row.resolutions[target])
        # Three passes over the components: find each one's log joint probability and the maxima
        # that keep exp from overflowing; sum the exponentials; weight the error terms by the
        # posteriors.
        top_prior = top_posterior = Vec(-math.inf)
        for k in range(target, third, row.targets):
            log_spread, chain = _bounded_log(get(row.z, third + k), SPREAD, low)
            precision = exp(-log_spread)
            logit = get(row.z, 2 * third + k)
            residual = (get(row.z, k) - get(row.t, target)) * precision
            slope = clip(residual, -FAR, FAR)
            joint = logit - slope * (residual - 0.5 * slope) - log_spread
            put(row.terms, k, slope * precision)
            put(row.terms, third + k, (1.0 - slope * residual) * chain)
            put(row.z, k, joint)
            top_prior = larger(logit, top_prior)
            top_posterior = larger(joint, top_posterior)
        priors = posteriors = Vec(0.0)
        for k in range(target, third, row.targets):
            prior = exp(get(row.z, 2 * third + k) - top_prior)
            posterior = exp(get(row.z, k) - top_posterior)
            put(row.z, third + k, prior)
            put(row.z, k, posterior)
            priors += prior
            posteriors += posterior
        prior_unit, posterior_unit = 1.0 / priors, 1.0 / posteriors
        total += top_prior - top_posterior + log(priors * posterior_unit)
        for k in range(target, third, row.targets):
            share = get(row.z, k) * posterior_unit
            put(row.terms, k, get(row.terms, k) * share)
            put(row.terms, third + k, get(row.terms, third + k) * share)
            put(row.terms, 2 * third + k, get(row.z, third + k) * prior_unit - share)
    return total


@row_formula
def student(row: Row) -> Vec:
    """Compute Student's t loss. The outputs are centres, raw spreads and raw degrees of freedom."""
    total = Vec(0.0)
    count = row.targets
    for k in range(count):
        low = lowest_log_spread(row.resolutions[k])
        log_spread, spread_chain = _bounded_log(get(row.z, count + k), SPREAD, low)
        log_freedom, freedom_chain = _bounded_log(get(row.z, 2 * count + k), FREEDOM, FREEDOM.low)
        precision = exp(-log_spread)
        freedom = exp(log_freedom)
        residual = clip((get(row.z, k) - get(row.t, k)) * precision, -1e15, 1e15)
        square = residual * residual
        half = 0.5 * freedom
        weight = (freedom + 1.0) / (freedom + square)
        # Log_ratio(a, b, a - b) is log(a / b), and stays accurate when a is close to b.
        tail = log_ratio(freedom + square, freedom, square)
        step = log_ratio(freedom + 1.0, freedom, Vec(1.0))
        # The log-gamma terms are written as Stirling's formula plus its error, so that their large
        # parts cancel exactly.
        lower, lower_slope = stirling_error(half)
        upper, upper_slope = stirling_error(half + 0.5)
        by_log_freedom = half * (tail - step + lower_slope - upper_slope)
        by_log_freedom += half / (freedom + 1.0) - 0.5 * weight * square
        put(row.terms, k, weight * residual * precision)
        put(row.terms, count + k, (1.0 - weight * square) * spread_chain)
        put(row.terms, 2 * count + k, by_log_freedom * freedom_chain)
        total += log_spread + (half + 0.5) * tail - half * step + 0.5 + lower - upper
    return total


@row_formula
def negative_binomial(row: Row) -> Vec:
    """Compute the negative binomial loss. The outputs are the log means, then the raw sizes.

    The variance is mean + mean^2 / size.
    """
    total = Vec(0.0)
    for k in range(row.targets):
        # This likelihood needs the unscaled counts. One count is `resolution` in scaled units.
        unit = 1.0 / (row.resolutions[k] or 1.0)
        count = get(row.t, k) * unit
        mean = clip(get(row.o, k) * unit, 1e-15, 1e15)
        log_size, chain = _bounded_log(get(row.z, row.targets + k), SIZE, SIZE.low)
        size = exp(log_size)
        residual = mean - count
        with_mean, with_count = size + mean, size + count
        by_size = log_ratio(with_mean, with_count, residual)
        by_count = log_ratio(count * with_mean, mean * with_count, -size * residual)
        lower, lower_slope = stirling_error(size)
        upper, upper_slope = stirling_error(with_count)
        by_log_size = size * (by_size - residual / with_mean + lower_slope - upper_slope)
        put(row.terms, k, size * residual / with_mean)
        put(row.terms, row.targets + k, (by_log_size - 0.5 * count / with_count) * chain)
        total += size * by_size + count * by_count + 0.5 * log(with_count / size) + lower - upper
    return total
