"""Random distortions of images, drawn afresh for each epoch.

A distortion moves a coarse grid of *knots*, and the pixels between them follow. It is stored as a
*table* of the cell that each cell of a row is copied from. `kernels.distortion` applies the tables.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Array, RawArray
from fastnet.kernels.distortion import KNOTS, trace_pixels
from fastnet.kernels.machine import LANES
from fastnet.kernels.memory import address_of, allocate, padded
from fastnet.kernels.plan import Warps

# These are the sizes of each change at a strength of 1. WOBBLE is the standard deviation of each
# knot's own movement, and the others are limits. SHIFT and WOBBLE are fractions of the image's
# side.
ROTATION, STRETCH, SHEAR, SHIFT, WOBBLE = math.radians(12), 0.1, 0.18, 0.045, 0.05
# The distortions fade, so that training ends on images like those that the net will meet. The
# fading starts at this fraction of the epochs, and ends at this fraction of the strength.
FADE_FROM, LAST_STRENGTH = 0.5, 0.25
# An epoch has as many tables as fit in BANK_CELLS entries, within these two limits.
MOST_TABLES, FEWEST_TABLES, BANK_CELLS = 2048, 16, 2**21
STREAM = 6  # This keeps these random numbers apart from others that come from the same seed.


class ImageLayout(NamedTuple):
    height: int
    width: int
    channels: int = 1
    planar: bool = False  # whether a row holds channel after channel, and not pixel after pixel

    @property
    def cells(self) -> int:
        return self.height * self.width * self.channels

    def as_images(self, rows: RawArray) -> RawArray:
        """View flat rows as n x height x width x channels."""
        height, width, channels, planar = self
        if planar:
            return np.moveaxis(rows.reshape(len(rows), channels, height, width), 1, 3)
        return rows.reshape(len(rows), height, width, channels)


class Distortion(NamedTuple):
    layout: ImageLayout
    strength: float

    def faded(self, epoch: int, epochs: int) -> Distortion:
        """Return this distortion at the strength that it has in this epoch."""
        fraction = np.interp((epoch + 0.5) / epochs, (FADE_FROM, 1), (1, LAST_STRENGTH))
        return self._replace(strength=self.strength * float(fraction))

    def draw_grids(self, rng: np.random.Generator, count: int) -> Array:
        """Draw where each knot's pixel comes from, as count x (y, x) x KNOTS x KNOTS."""
        height, width = self.layout.height, self.layout.width
        draws = rng.uniform(-self.strength, self.strength, (6, count, 1, 1))
        angle, tall, wide, shear, down, along = draws.astype(np.float32)
        line = np.linspace(-0.5, 0.5, KNOTS, dtype=np.float32)
        y = line[:, None] * (height - 1) * np.exp(STRETCH * tall)
        x = line * (width - 1) * np.exp(STRETCH * wide) + SHEAR * shear * y
        cos, sin = np.cos(ROTATION * angle), np.sin(ROTATION * angle)
        wobble = rng.standard_normal((2, count, KNOTS, KNOTS), np.float32)
        wobble *= WOBBLE * self.strength
        source_y = cos * y + sin * x + (height - 1) / 2 + (SHIFT * down + wobble[0]) * height
        source_x = cos * x - sin * y + (width - 1) / 2 + (SHIFT * along + wobble[1]) * width
        return np.stack([source_y, source_x], axis=1, dtype=np.float32)

    def fill(self, tables: NDArray[np.int32], rng: np.random.Generator) -> None:
        """Write a new table into each row."""
        layout, count = self.layout, len(tables)
        height, width, channels, planar = layout
        grids = self.draw_grids(rng, count)
        down, across = _knot_weights(height), np.zeros((3 * KNOTS, padded(width)), np.float32)
        across[:KNOTS, :width] = _knot_weights(width).T
        sources = np.empty(count * height * width + LANES, np.float32)
        trace_pixels.run(*map(address_of, (sources, grids, down, across)), count, height, width)
        images = layout.as_images(tables)
        images[...] = sources[:-LANES].reshape(count, height, width, 1)
        if channels > 1:
            images *= 1 if planar else channels
            images += np.arange(channels, dtype=np.int32) * (height * width if planar else 1)


def _knot_weights(size: int) -> Array:
    """Return the weights, pixels x KNOTS, that interpolate linearly between the knots."""
    places = np.linspace(0, KNOTS - 1, size)[:, None] if size > 1 else np.array([[KNOTS // 2]])
    return np.asarray(np.maximum(1 - np.abs(places - np.arange(KNOTS)), 0), np.float32)


class Bank:
    """One epoch's tables. The kernels pick one of them for each row."""

    def __init__(self, distortion: Distortion, rows: int, seed: int) -> None:
        cells = distortion.layout.cells
        count = min(rows, MOST_TABLES, max(BANK_CELLS // cells, FEWEST_TABLES))
        self._distortion, self._seed = distortion, seed
        self.tables = allocate(count * cells, np.int32).reshape(count, cells)
        self.warps = Warps(tables=self.tables, count=count)

    def begin_epoch(self, epoch: int, epochs: int) -> None:
        rng = np.random.default_rng([self._seed, STREAM, epoch])
        self.warps.key = int(rng.integers(2**62))
        self._distortion.faded(epoch, epochs).fill(self.tables, rng)
