"""The training rows, targets and settings from which the encoders of `x` learn."""

from collections.abc import Callable
from typing import Any, NamedTuple

from fastnet.base.types import Indices, Values
from fastnet.options.settings import InputSettings


class TargetColumns(NamedTuple):
    """The training rows' targets, as a few columns with mean 0 and a variance of about 1.

    Classes become indicator columns. They are used to place bin edges (`bin_edges.py`), to
    target-encode rare categories (`columns/levels.py`), and to score text (`text_model.py`).
    """

    rows: Indices  # the training rows' positions in the data
    values: Values  # Its shape is (columns, rows).
    sample_weight: Values  # It has a mean of 1.
    # Given some rows' positions, this returns a fold number for each. It follows the same rule as
    # the run's split into training and held-out rows.
    deal_folds: Callable[[Indices], Indices]
    # This returns `values` with more columns if need be, so that they tell all the classes apart.
    every_class: Callable[[], Values]
    # A column keeps here, under its name, what it has fitted and would otherwise fit again.
    fitted: dict[str, Any]


class TrainingRows(NamedTuple):
    """Everything that an encoder may learn from, apart from `x` itself."""

    rows: Indices  # These are positions in the data. An encoder must learn from no other row.
    settings: InputSettings
    # The training rows' regression targets, after any transform. It is None for classification.
    amounts: Values | None
    targets: TargetColumns | None  # set only if the bins or some column need them
