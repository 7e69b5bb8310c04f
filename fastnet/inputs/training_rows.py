"""What an encoder may learn from."""

from collections.abc import Callable
from typing import NamedTuple

from fastnet.base.types import Indices, Values
from fastnet.options.settings import InputSettings


class TargetColumns(NamedTuple):
    """The training rows' targets as a few standardised columns, which guide bins and levels."""

    rows: Indices
    values: Values  # Its shape is (columns, rows).
    # It gives some of the rows a fold number each, in the way that the run's rows were split.
    deal_folds: Callable[[Indices], Indices]


class TrainingRows(NamedTuple):
    rows: Indices  # These are positions in the data. An encoder must learn from no other row.
    settings: InputSettings
    amounts: Values | None  # These are a regression's targets, after any transform.
    targets: TargetColumns | None  # Only a net with bins has them.
