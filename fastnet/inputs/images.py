"""Decide whether rows of numbers are images or a table.

It matters because all of an image's pixels share one scale, which would ruin a table.
"""

import math

import numpy as np

from fastnet.base.types import Indices, Values
from fastnet.engine.distortion import ImageLayout
from fastnet.engine.rows import Rows
from fastnet.engine.statistics import Statistics
from fastnet.errors import InputError
from fastnet.messages import option

Shape = tuple[int, int]
SMALLEST_SIDE = 7  # Flat rows are not taken for a square image with a shorter side.
MOST_CHANNELS = 4  # as in RGBA; a longer axis is a height or a width
SAMPLE_CELLS = 2**17  # about how many values are sampled
LEAST_CORRELATION = 0.05  # Neighbouring pixels must correlate this much more than distant ones.


def could_be_square(width: int) -> bool:
    return math.isqrt(width) ** 2 == width and SMALLEST_SIDE**2 <= width <= SAMPLE_CELLS


def _share_a_range(stats: Statistics) -> bool:
    """Tell whether the columns have about the same minimum and range, as pixels do.

    A column that is nearly always at the minimum, like a pixel in a digit's corner, may have a
    smaller range.
    """
    spans = stats.high - stats.low
    varying = spans > 0
    if not varying.any():
        return False
    # The tests are loose: within a quarter for the minimum and the range, and 5% for "blank".
    floor = stats.low.min()
    starts_at_floor = stats.low[varying] - floor <= spans[varying] / 4
    full_range = spans >= (stats.high.max() - floor) / 4
    mostly_blank = stats.mean - floor < spans / 20
    exceptions = np.mean(~(full_range | mostly_blank)[varying])
    shared = min(starts_at_floor.mean(), full_range[varying].mean()) >= 0.5
    # From 16 x 16 pixels up, a tenth of the columns may be exceptions.
    return bool(shared and exceptions <= (0.1 if len(spans) >= 256 else 0))


def sample_images(rows: Rows, order: Indices) -> Values:
    """Return a sample of the rows, evenly spaced through `order`."""
    count = max(SAMPLE_CELLS // rows.width, 8)
    return rows.dense(order[:: -(-len(order) // count)]).astype(np.float64)


def _lagged_products(sample: Values, lags: tuple[int, ...]) -> list[float]:
    """Return the sample's autocovariance at each lag, up to one common factor."""
    sample = sample - sample.mean(axis=0)
    cells = sample.ravel() / (np.abs(sample).max() or 1)
    return [float(np.einsum("i,i", cells[lag:], cells[: len(cells) - lag])) for lag in lags]


def find_layout(shape: Shape, rows: Rows, sample: Values) -> ImageLayout:
    """Find whether a row holds one channel after another, or one pixel after another.

    The array's axes show that if it has them. Otherwise the layout is the one that makes each pixel
    more like the pixel below it.
    """
    channels = rows.width // math.prod(shape)
    axes = rows.array.shape[1:]
    if channels == 1 or (len(axes) == 3 and shape in (axes[:2], axes[1:])):
        return ImageLayout(*shape, channels, channels > 1 and shape != axes[:2])
    as_planes, as_pixels = _lagged_products(sample, (shape[1], shape[1] * channels))
    return ImageLayout(*shape, channels, as_planes > as_pixels)


def _neighbours_correlate(rows: Rows, order: Indices, side: int) -> bool:
    """Tell whether adjacent pixels correlate more than pixels that are half the width apart.

    Each row is read as a square with this `side`, and the test must hold both across and down. A
    table whose columns all correlate equally fails it. So does a time series, because the value
    "below" is then `side` steps away.
    """
    cells = sample_images(rows, order)
    variance, across, down, apart = _lagged_products(cells, (0, 1, side, side // 2))
    chance = 5 / math.sqrt(cells.size)  # five standard errors of a correlation
    return min(across, down) - max(apart, 0) > variance * max(LEAST_CORRELATION, chance)


def find_image_shape(
    stated: Shape | bool | None, rows: Rows, order: Indices, stats: Statistics
) -> Shape | None:
    """Return the images' (height, width), or None if the rows are not images.

    The shape is the one that the caller states, or else the array's own, or else a square if the
    values leave no doubt.
    """
    if isinstance(stated, tuple):
        if rows.width % math.prod(stated):  # The quotient is the number of channels.
            raise InputError(
                t"{option('image_shape', stated)} does not fit rows of {rows.width:,} values"
            )
        return stated
    if stated is False:
        return None
    if len(shape := rows.array.shape[1:]) > 1:
        channels_first = len(shape) == 3 and shape[0] <= MOST_CHANNELS < shape[2]
        return (shape[1], shape[2]) if channels_first else (shape[0], shape[1])
    side = math.isqrt(rows.width)
    could_be_image = could_be_square(rows.width) and _share_a_range(stats)
    return (side, side) if could_be_image and _neighbours_correlate(rows, order, side) else None
