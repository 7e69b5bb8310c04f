"""Formulas whose outputs describe the noise, as well as its centre.

The outputs come in groups, each with one for every target. Constants are left out of each loss.
"""

import math
from typing import NamedTuple

from fastnet.kernels.language import Vec, inline, where
from fastnet.kernels.maths import clip, exp, log, log_ratio, sigmoid, stirling_error
from fastnet.losses.formula import Row, get, put, row_formula


class Span(NamedTuple):
    """The logs of a parameter's bounds. Its own log is a sigmoid between, so it cannot run away."""

    low: float
    high: float
    offset: float


def _span(low: float, start: float, high: float) -> Span:
    """A raw output of 0 gives `start`."""
    low, start, high = map(math.log, (low, start, high))
    return Span(low, high, math.log((start - low) / (high - start)))


RAW_SLOPE = 0.5
# Spreads are shares of the target's scale.
GAUSSIAN_SPREAD, SPREAD = _span(0.005, 1.0, 10.0), _span(0.0005, 0.5, 10.0)
FREEDOM = _span(0.7, 8.0, 300.0)  # Student's degrees of freedom
SIZE = _span(0.005, 2.0, 10_000.0)  # the negative binomial's
# A Gaussian this many steps wide has a peak density of one per step, as a certainty has.
STEP_SPREAD = 1 / math.sqrt(2 * math.pi)
WIDEST_FLOOR = 5.0
FAR = 6.0  # spreads, beyond which a component's penalty grows only in proportion


@inline
def _bounded_log(raw: Vec, span: Span, low: float) -> tuple[Vec, Vec]:
    """With its slope by `raw`."""
    place, length = sigmoid(raw * RAW_SLOPE + span.offset), span.high - low
    return low + length * place, place * (1.0 - place) * (length * RAW_SLOPE)


@inline
def lowest_log_spread(resolution: float) -> float:
    """Below the target's own resolution, a density could grow without limit and say nothing."""
    spread = min(resolution * STEP_SPREAD, WIDEST_FLOOR)
    return math.log(spread) if spread > math.exp(SPREAD.low) else SPREAD.low


@row_formula
def gaussian(row: Row) -> Vec:
    """The groups are means and raw spreads."""
    total, span = Vec(0.0), GAUSSIAN_SPREAD
    for k in range(row.targets):
        log_spread, chain = _bounded_log(get(row.z, row.targets + k), span, span.low)
        precision = exp(-log_spread)
        residual = (get(row.z, k) - get(row.t, k)) * precision
        put(row.terms, k, residual * precision)
        put(row.terms, row.targets + k, (1.0 - residual * residual) * chain)
        total += 0.5 * residual * residual + log_spread
    return total


@row_formula
def mixture(row: Row) -> Vec:
    """Each component's means, then each one's raw spreads, then each one's logits.

    Once a component's mean and spread are read, their places hold its posterior and prior share.
    """
    total, third = Vec(0.0), row.outputs // 3
    for target in range(row.targets):
        low = lowest_log_spread(row.resolutions[target])
        top_prior = top_posterior = Vec(-math.inf)
        for k in range(target, third, row.targets):
            log_spread, chain = _bounded_log(get(row.z, third + k), SPREAD, low)
            precision, logit = exp(-log_spread), get(row.z, 2 * third + k)
            residual = (get(row.z, k) - get(row.t, target)) * precision
            slope = clip(residual, -FAR, FAR)
            joint = logit - slope * (residual - 0.5 * slope) - log_spread
            put(row.terms, k, slope * precision)
            put(row.terms, third + k, (1.0 - slope * residual) * chain)
            put(row.z, k, joint)
            top_prior = where(logit > top_prior, logit, top_prior)
            top_posterior = where(joint > top_posterior, joint, top_posterior)
        priors = posteriors = Vec(0.0)
        for k in range(target, third, row.targets):
            prior = exp(get(row.z, 2 * third + k) - top_prior)
            posterior = exp(get(row.z, k) - top_posterior)
            put(row.z, third + k, prior)
            put(row.z, k, posterior)
            priors, posteriors = priors + prior, posteriors + posterior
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
    """The groups are centres, raw spreads and raw degrees of freedom."""
    total, count = Vec(0.0), row.targets
    for k in range(count):
        low = lowest_log_spread(row.resolutions[k])
        log_spread, spread_chain = _bounded_log(get(row.z, count + k), SPREAD, low)
        log_freedom, freedom_chain = _bounded_log(get(row.z, 2 * count + k), FREEDOM, FREEDOM.low)
        precision, freedom = exp(-log_spread), exp(log_freedom)
        residual = clip((get(row.z, k) - get(row.t, k)) * precision, -1e15, 1e15)
        square, half = residual * residual, 0.5 * freedom
        weight = (freedom + 1.0) / (freedom + square)
        tail = log_ratio(freedom + square, freedom, square)
        step = log_ratio(freedom + 1.0, freedom, Vec(1.0))
        (lower, lower_slope), (upper, upper_slope) = (
            stirling_error(half),
            stirling_error(half + 0.5),
        )
        by_log_freedom = half * (tail - step + lower_slope - upper_slope)
        by_log_freedom += half / (freedom + 1.0) - 0.5 * weight * square
        put(row.terms, k, weight * residual * precision)
        put(row.terms, count + k, (1.0 - weight * square) * spread_chain)
        put(row.terms, 2 * count + k, by_log_freedom * freedom_chain)
        total += log_spread + (half + 0.5) * tail - half * step + 0.5 + lower - upper
    return total


@row_formula
def negative_binomial(row: Row) -> Vec:
    """The groups are log means and raw sizes. The variance is mean + mean^2 / size."""
    total = Vec(0.0)
    for k in range(row.targets):
        unit = 1.0 / (row.resolutions[k] or 1.0)  # this likelihood is of the counts themselves
        count, mean = get(row.t, k) * unit, clip(get(row.o, k) * unit, 1e-15, 1e15)
        log_size, chain = _bounded_log(get(row.z, row.targets + k), SIZE, SIZE.low)
        size, miss = exp(log_size), mean - count
        expected, found = size + mean, size + count
        by_size = log_ratio(expected, found, miss)
        by_count = log_ratio(count * expected, mean * found, -size * miss)
        (lower, lower_slope), (upper, upper_slope) = stirling_error(size), stirling_error(found)
        by_log_size = size * (by_size - miss / expected + lower_slope - upper_slope)
        put(row.terms, k, size * miss / expected)
        put(row.terms, row.targets + k, (by_log_size - 0.5 * count / found) * chain)
        total += size * by_size + count * by_count + 0.5 * log(found / size) + lower - upper
    return total
