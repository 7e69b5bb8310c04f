"""Whether things happen as often as a model says that they will."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Indices, Values
from fastnet.targets.labels import ClassTargets

CALIBRATION_BINS = 15
FEWEST_IN_BIN = 5


class Claims(NamedTuple):
    belief: Values
    happened: NDArray[Any]


def claims_of(targets: ClassTargets, shares: Values, y: NDArray[Any], codes: Indices) -> Claims:
    """Of every label where a row can have several, and otherwise of each row's likeliest class.

    Of two classes it is the second, since taking the likelier would hide a rare one.
    """
    if targets.form == "multilabel":
        return Claims(shares.ravel(), y.ravel())
    if shares.shape[1] == 2:
        return Claims(shares[:, 1], codes == 1 if y.ndim == 1 else y[:, 1])
    return Claims(shares.max(axis=1), shares.argmax(axis=1) == codes)


def calibration_error(claims: Claims, sample_weight: Values) -> float:
    """The mean gap between belief and outcome, over bins of the belief."""
    belief, happened = claims
    sizes = sample_weight.repeat(len(belief) // len(sample_weight))
    bins = (np.ceil(belief * CALIBRATION_BINS) - 1).astype(int).clip(0, CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, (belief - happened) * sizes)).sum() / sizes.sum())


def reliability_curve(claims: Claims) -> tuple[Values, Values, Values]:
    """The mean belief, the share that happened and the rows, in bins.

    Bins are tenths of the probability, cut again so that none holds over a tenth of the rows.
    """
    belief, happened = claims
    tenths = np.arange(1, 10) / 10
    bins = np.searchsorted(np.union1d(tenths, np.quantile(belief, tenths)), belief)
    rows = np.bincount(bins).astype(float)
    kept = rows >= min(FEWEST_IN_BIN, rows.max())
    said, found = (np.bincount(bins, each)[kept] / rows[kept] for each in (belief, happened))
    return said, found, rows[kept]
