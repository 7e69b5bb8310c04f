"""Measure whether events happen as often as a classifier's probabilities say that they will."""

from typing import NamedTuple

import numpy as np

from fastnet.base.types import Indices, RawArray, Values
from fastnet.targets.labels import ClassEncoder

CALIBRATION_BINS = 15  # The calibration error uses this many bins of equal width.
FEWEST_IN_BIN = 5  # The reliability curve leaves out bins with fewer rows than this.


class Claims(NamedTuple):
    """Predicted probabilities of events, and whether each event happened."""

    probability: Values
    outcome: RawArray


def claims_of(encoder: ClassEncoder, shares: Values, y: RawArray, codes: Indices) -> Claims:
    """Choose which of the predicted probabilities, `shares`, to check against the labels.

    If a row can have several labels, all are checked. With two classes it is the second, since
    taking the likelier would hide a rare one. Otherwise it is each row's likeliest class. `codes`
    holds the index of each row's true class.
    """
    if encoder.form == "multilabel":
        return Claims(shares.ravel(), y.ravel())
    if shares.shape[1] == 2:
        return Claims(shares[:, 1], codes == 1 if y.ndim == 1 else y[:, 1])
    return Claims(shares.max(axis=1), shares.argmax(axis=1) == codes)


def calibration_error(claims: Claims, sample_weight: Values) -> float:
    """Return the expected calibration error: the mean gap from probability to outcome, by bin."""
    probability, outcome = claims
    weights = sample_weight.repeat(len(probability) // len(sample_weight))
    bins = (np.ceil(probability * CALIBRATION_BINS) - 1).astype(int).clip(0, CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, (probability - outcome) * weights)).sum() / weights.sum())


def reliability_curve(claims: Claims) -> tuple[Values, Values, Values]:
    """Return each bin's mean probability, observed frequency and number of rows.

    Bins are tenths of the probability, cut again so that none holds over a tenth of the rows.
    """
    probability, outcome = claims
    tenths = np.arange(1, 10) / 10
    bins = np.searchsorted(np.union1d(tenths, np.quantile(probability, tenths)), probability)
    rows = np.bincount(bins).astype(float)
    kept = rows >= min(FEWEST_IN_BIN, rows.max())
    predicted = np.bincount(bins, probability)[kept] / rows[kept]
    observed = np.bincount(bins, outcome)[kept] / rows[kept]
    return predicted, observed, rows[kept]
