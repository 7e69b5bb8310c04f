"""Whether things happen as often as a model says that they will."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.losses.forecast import Values
from fastnet.targets.labels import ClassTargets

CALIBRATION_BINS = 15
FEWEST_IN_BIN = 5


class Claims(NamedTuple):
    belief: Values
    happened: NDArray[Any]


def top_claims(targets: ClassTargets, shares: Values, y: NDArray[Any]) -> Claims:
    """Of each row's likeliest class, or of every label where a row can have several."""
    if targets.form == "multilabel":
        return Claims(shares.ravel(), y.ravel())
    return Claims(shares.max(axis=1), shares.argmax(axis=1) == targets.codes(y))


def calibration_error(claims: Claims) -> float:
    belief, happened = claims
    bins = (belief * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, belief - happened)).sum() / len(belief))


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
