"""Tell images from tables. All of an image's pixels share one scale, which would ruin a table."""

import math

import numpy as np

from fastnet.engine.rows import Indices, Rows
from fastnet.engine.statistics import Statistics
from fastnet.errors import InputError

Shape = tuple[int, int]
SMALLEST_SIDE = 7
SAMPLE_CELLS = 2**17
LEAST_CORRELATION = 0.05


def could_be_square(width: int) -> bool:
    return math.isqrt(width) ** 2 == width and SMALLEST_SIDE**2 <= width <= SAMPLE_CELLS


def _share_a_range(stats: Statistics) -> bool:
    """Whether the columns share a floor and a range, apart from some that are seldom lit."""
    spans = stats.high - stats.low
    varying = spans > 0
    if not varying.any():
        return False
    floor = stats.low.min()
    grounded = stats.low[varying] - floor <= spans[varying] / 4
    full_range = spans >= (stats.high.max() - floor) / 4
    seldom_lit = stats.mean - floor < spans / 20
    misfits = np.mean(~(full_range | seldom_lit)[varying])
    shared = min(grounded.mean(), full_range[varying].mean()) >= 0.5
    return bool(shared and misfits <= (0.1 if len(spans) >= 256 else 0))


def _neighbours_move_together(rows: Rows, order: Indices, side: int) -> bool:
    """Both across and down, and more than pixels half an image apart do.

    Columns that share one cause fail that, and so does a series, in which "down" is further away.
    """
    count = max(SAMPLE_CELLS // rows.width, 8)
    sample = rows.dense(order[:: -(-len(order) // count)]).astype(np.float64)
    sample -= sample.mean(axis=0)
    cells = sample.ravel() / (np.abs(sample).max() or 1)
    power, across, down, apart = (
        float(np.einsum("i,i", cells[lag:], cells[: len(cells) - lag]))
        for lag in (0, 1, side, side // 2)
    )
    chance = 5 / math.sqrt(len(cells))
    return min(across, down) - max(apart, 0) > power * max(LEAST_CORRELATION, chance)


def find_image_shape(
    stated: Shape | bool | None, rows: Rows, order: Indices, stats: Statistics
) -> Shape | None:
    """The shape that the caller states, the array has, or the values leave no doubt of."""
    if isinstance(stated, tuple):
        if rows.width % math.prod(stated):  # the quotient is the number of channels
            raise InputError(f"image_shape={stated} does not fit rows of {rows.width:,} values")
        return stated
    if stated is False:
        return None
    if rows.array.ndim > 2:
        return rows.array.shape[1], rows.array.shape[2]
    side = math.isqrt(rows.width)
    is_image = (
        could_be_square(rows.width)
        and _share_a_range(stats)
        and _neighbours_move_together(rows, order, side)
    )
    return (side, side) if is_image else None
