"""A *span* is the inputs of the net that one of the user's columns became."""

from collections.abc import Sequence

import numpy as np

from fastnet.base.types import Indices

Span = slice | list[int]


def owners_of(spans: Sequence[Span], width: int) -> Indices:
    """Given the inputs that each column became, return the column of each of `width` inputs."""
    owners, inputs = np.zeros(width, np.int64), np.arange(width)
    for column, span in enumerate(spans):
        owners[inputs[span]] = column
    return owners
