"""Tell images from tables. All of an image's pixels share one scale, which would ruin a table."""

import math

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Indices
from fastnet.engine.distortion import ImageLayout
from fastnet.engine.rows import Rows
from fastnet.engine.statistics import Statistics
from fastnet.errors import InputError

Shape = tuple[int, int]
SMALLEST_SIDE = 7
MOST_CHANNELS = 4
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


def sample_images(rows: Rows, order: Indices) -> NDArray[np.float64]:
    count = max(SAMPLE_CELLS // rows.width, 8)
    return rows.dense(order[:: -(-len(order) // count)]).astype(np.float64)


def _lagged_products(sample: NDArray[np.float64], lags: tuple[int, ...]) -> list[float]:
    sample = sample - sample.mean(axis=0)
    cells = sample.ravel() / (np.abs(sample).max() or 1)
    return [float(np.einsum("i,i", cells[lag:], cells[: len(cells) - lag])) for lag in lags]


def find_layout(shape: Shape, rows: Rows, sample: NDArray[np.float64]) -> ImageLayout:
    """Flat rows' channels lie whichever way puts like values in the pixel below."""
    channels, axes = rows.width // math.prod(shape), rows.array.shape[1:]
    if channels == 1 or (len(axes) == 3 and shape in (axes[:2], axes[1:])):
        return ImageLayout(*shape, channels, channels > 1 and shape != axes[:2])
    as_planes, as_pixels = _lagged_products(sample, (shape[1], shape[1] * channels))
    return ImageLayout(*shape, channels, as_planes > as_pixels)


def _neighbours_move_together(rows: Rows, order: Indices, side: int) -> bool:
    """Both across and down, and more than pixels half an image apart do.

    Columns that share one cause fail that, and so does a series, in which "down" is further away.
    """
    cells = sample_images(rows, order)
    power, across, down, apart = _lagged_products(cells, (0, 1, side, side // 2))
    chance = 5 / math.sqrt(cells.size)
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
    if (shape := rows.array.shape[1:])[1:]:
        channels_first = len(shape) == 3 and shape[0] <= MOST_CHANNELS < shape[2]
        return (shape[1], shape[2]) if channels_first else (shape[0], shape[1])
    side = math.isqrt(rows.width)
    is_image = (
        could_be_square(rows.width)
        and _share_a_range(stats)
        and _neighbours_move_together(rows, order, side)
    )
    return (side, side) if is_image else None
