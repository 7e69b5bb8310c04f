"""How well probabilities put the rows of a class above the others."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Values


class Ranking(NamedTuple):
    auc: float
    average_precision: float
    share: float  # of the rows that are of the class: a constant guess's average precision


def _in_order(beliefs: Values, sizes: Values) -> tuple[Values, Values]:
    """The beliefs sorted, and the sample weight that lies before each place."""
    if sizes.min() < sizes.max():  # else the plain sort will do, which is far quicker
        sizes = sizes[np.argsort(beliefs)]
    return np.sort(beliefs), np.append(0, np.cumsum(sizes))


def rank(beliefs: Values, is_own: NDArray[Any], sample_weight: Values) -> Ranking | None:
    """None unless some rows are of the class and some are not. Ties count as in scikit-learn."""
    counted = sample_weight > 0
    groups = [counted & is_own, counted & ~is_own]
    if not all(rows.any() for rows in groups):
        return None
    (own, own_mass), (others, other_mass) = (
        _in_order(beliefs[rows], sample_weight[rows]) for rows in groups
    )
    below, up_to = (other_mass[np.searchsorted(others, own, side)] for side in ("left", "right"))
    found = own_mass[-1] - own_mass[np.searchsorted(own, own)]
    shares = np.diff(own_mass) / own_mass[-1]
    precisions = found / np.maximum(found + other_mass[-1] - below, np.finfo(float).tiny)
    return Ranking(
        float(np.sum(shares * (below + up_to)) / (2 * other_mass[-1])),
        float(np.sum(shares * precisions)),
        float(own_mass[-1] / (own_mass[-1] + other_mass[-1])),
    )
