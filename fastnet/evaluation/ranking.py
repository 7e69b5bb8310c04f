"""ROC AUC and average precision: how well probabilities rank one class above the others."""

from typing import NamedTuple

import numpy as np

from fastnet.base.types import Flags, Values


class Ranking(NamedTuple):
    auc: float
    average_precision: float
    share: float  # the class's share of the rows, which is a constant guess's average precision


def _in_order(scores: Values, weights: Values) -> tuple[Values, Values]:
    """Return the scores sorted, and the running sum of their weights, which starts at 0."""
    if weights.min() < weights.max():  # Equal weights can skip this slow step.
        weights = weights[np.argsort(scores)]
    return np.sort(scores), np.append(0, np.cumsum(weights))


def rank(probabilities: Values, is_in_class: Flags, sample_weight: Values) -> Ranking | None:
    """Score one class's predicted probabilities. `is_in_class` marks the rows that belong to it.

    Return None unless some rows are of the class and some are not. Ties count as in scikit-learn.
    """
    counted = sample_weight > 0
    is_positive, is_negative = counted & is_in_class, counted & ~is_in_class
    if not (is_positive.any() and is_negative.any()):
        return None
    positives, positive_sums = _in_order(probabilities[is_positive], sample_weight[is_positive])
    negatives, negative_sums = _in_order(probabilities[is_negative], sample_weight[is_negative])
    below = negative_sums[np.searchsorted(negatives, positives, "left")]
    up_to = negative_sums[np.searchsorted(negatives, positives, "right")]
    true_positives = positive_sums[-1] - positive_sums[np.searchsorted(positives, positives)]
    shares = np.diff(positive_sums) / positive_sums[-1]
    predicted = true_positives + negative_sums[-1] - below
    precisions = true_positives / np.maximum(predicted, np.finfo(float).tiny)
    return Ranking(
        float(np.sum(shares * (below + up_to)) / (2 * negative_sums[-1])),
        float(np.sum(shares * precisions)),
        float(positive_sums[-1] / (positive_sums[-1] + negative_sums[-1])),
    )
