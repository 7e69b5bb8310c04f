"""Suggest a better loss when a regression's residuals do not fit the noise its loss assumes.

Each function in CHECKS looks for one pattern, and returns a sentence of advice or None.
"""

from typing import NamedTuple

import numpy as np

from fastnet.base.types import Array, Values
from fastnet.losses.noise import Gaussian, Poisson, Tweedie
from fastnet.messages import join, message, option
from fastnet.targets.regression import ValueObjective
from fastnet.targets.values import MAD_TO_DEVIATION, transform

FEWEST_ROWS = 60  # With fewer rows, no advice is given.
MOST_ROWS = 20_000  # More rows are thinned to at most this many.
HUMP_BINS = 24  # The histogram in `two_humps` has this many bins.


class Sample(NamedTuple):
    """The values and residuals of one target."""

    objective: ValueObjective  # the model's loss, noise model and encoder of targets
    y: Values
    centre: Values  # the predicted means, on the scale of the transformed target
    residuals: Values  # Each is divided by its predicted spread.
    which: str  # It names the target in a sentence, if there are several.

    @property
    def chance(self) -> float:
        """1 / sqrt(rows), the scale of sampling noise. The checks' thresholds rise with it."""
        return float(len(self.y) ** -0.5)

    @property
    def is_whole(self) -> bool:
        return bool(self.y.min() >= 0 and (self.y == np.round(self.y)).all())

    @property
    def looks_counted(self) -> bool:
        """Whether these are counts. Whole amounts of money are seldom as small as 1 or 2."""
        small = np.isin(self.y, (1, 2)).sum()
        return bool(self.is_whole and small > 0.02 * np.count_nonzero(self.y))


def spike_at_zero(sample: Sample) -> str | None:
    """Suggest Tweedie for non-negative amounts with many exact zeros that the model misses."""
    y, noise = sample.y, sample.objective.noise
    zeros = float(np.mean(y == 0))
    amounts = len(np.unique(y))
    if y.min() < 0 or zeros < 0.1 or amounts < 12 or sample.looks_counted:
        return None
    is_foreseen = np.median(np.abs(sample.centre[y == 0])) < 0.1 * sample.centre.std()
    is_modelled = isinstance(noise, Tweedie) or sample.objective.function.has_components
    if is_modelled or is_foreseen or zeros * amounts < 4:
        return None
    return message(
        t"The targets{sample.which} have a spike at zero ({zeros:.0%} of them) beside their "
        t"amounts: try {option('loss', 'tweedie')}."
    )


def overdispersion(sample: Sample) -> str | None:
    """Suggest the negative binomial for counts that vary more than Poisson noise allows."""
    objective = sample.objective
    is_poisson = isinstance(objective.noise, Poisson)
    is_plain = objective.function.name == "squared" and objective.encoder.power is None
    if not (sample.is_whole if is_poisson else is_plain and sample.looks_counted):
        return None
    misses = sample.residuals if is_poisson else sample.y - sample.centre
    ratio = float(np.mean(misses**2) / (1 if is_poisson else sample.y.mean()))
    if not (ratio > 1.25 + 6 * sample.chance and (is_poisson or sample.y.min() == 0)):
        return None
    return message(
        t"The counts{sample.which} are overdispersed (their variance is {ratio:.1f}x what Poisson "
        t"noise allows): try {option('loss', 'negative_binomial')}."
    )


def two_humps(sample: Sample) -> str | None:
    """Suggest a mixture if the residuals' histogram has a valley well below a peak on each side.

    A target with coarse steps is skipped, since its humps mean nothing.
    """
    objective, residuals = sample.objective, sample.residuals
    is_suited = objective.settings.output == "linear" and not objective.function.has_components
    low, high = np.quantile(residuals, (0.01, 0.99))
    step = objective.encoder.resolution.max()
    if not is_suited or high - low < 1e-9 or 4 * step > np.abs(sample.y - sample.centre).mean():
        return None
    histogram = np.histogram(residuals, HUMP_BINS, (low, high))[0]
    counts = np.convolve(histogram, np.ones(3), "same")
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    is_clear = peaks - counts > 3.5 * np.sqrt(peaks + counts)
    if not (is_clear & (counts < 0.6 * peaks) & (peaks > 0.05 * len(residuals))).any():
        return None
    return message(t"The residuals{sample.which} have two humps: try {option('loss', 'mixture')}.")


def growing_spread(sample: Sample) -> str | None:
    """Suggest remedies if the residuals are much wider for high predictions than for low ones."""
    objective, y = sample.objective, sample.y
    thirds = np.array_split(np.abs(sample.residuals[np.argsort(sample.centre)]), 3)
    low, high = (float(np.quantile(thirds[index], 0.68)) for index in (0, 2))
    has_own = objective.learns_spread or objective.kernel.outputs > objective.kernel.targets
    if has_own or not high > (1.5 + 10 * sample.chance) * low > 0:
        return None
    remedies = []
    if objective.encoder.power is None and objective.settings.output == "linear":
        if y.min() > 0:
            remedies = [option("target_transform", "log"), option("loss", "gamma")]
        elif y.min() == 0:
            remedies = [option("loss", "poisson"), option("target_transform", "sqrt")]
    elif isinstance(objective.noise, Tweedie):
        remedies = [message(t"a higher {option('tweedie_power')}")]
    remedies.append(option("loss", "gaussian"))
    return message(
        t"The spread{sample.which} grows with the prediction ({high / low:.1f}x from the lowest "
        t"third to the highest): try {join(remedies, ' or ')}."
    )


def heavy_tails(sample: Sample) -> str | None:
    """Suggest a robust loss if the residuals' deviation far exceeds a robust estimate of it.

    The ratio of the two is 1 for Gaussian noise, and 1.38 for Laplace noise.
    """
    residuals, noise = sample.residuals, sample.objective.noise
    robust = MAD_TO_DEVIATION * float(np.median(np.abs(residuals - np.median(residuals))))
    ratio = float(residuals.std()) / robust if robust > 0 else 1.0
    is_gaussian = isinstance(noise, Gaussian) and not sample.objective.function.has_components
    if not (is_gaussian and ratio > 1.25 + 4 * sample.chance):
        return None
    student, huber, naive = (option("loss", name) for name in ("student", "huber", "naive"))
    return message(
        t"The residuals{sample.which} have heavy tails (their deviation is {ratio:.1f}x what the "
        t"bulk implies): try {student}, {huber} or {naive}."
    )


# Only the first advice found is given, so the most specific checks come first.
CHECKS = (spike_at_zero, overdispersion, two_humps, growing_spread, heavy_tails)


def residual_advice(objective: ValueObjective, z: Array, y: Values) -> str | None:
    """Return one line of advice, or None if the residuals look as they should.

    `z` is the last layer's pre-activations, with the shape (nets, rows, outputs).
    """
    if len(y) < FEWEST_ROWS:
        return None
    step = -(-len(y) // MOST_ROWS)
    forecast = objective.forecast(z[:, ::step].copy())
    y = y[::step]
    centres = forecast.mean
    spreads = forecast.average(forecast.spread)
    residuals = (transform(y, objective.encoder.power) - centres) / spreads
    for column in np.flatnonzero(y.min(axis=0) < y.max(axis=0)):
        which = f" of target {column}" if y.shape[1] > 1 else ""
        sample = Sample(objective, y[:, column], centres[:, column], residuals[:, column], which)
        if advice := next(filter(None, (check(sample) for check in CHECKS)), None):
            return advice
    return None
