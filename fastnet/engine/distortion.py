"""Random distortions of images, drawn afresh for each epoch as a bank of tables."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.kernels.distortion import KNOTS, trace_pixels
from fastnet.kernels.machine import LANES
from fastnet.kernels.memory import address_of, allocate, padded
from fastnet.kernels.plan import Warps

# The most of each at a strength of 1. The last two are shares of the image's side.
ROTATION, STRETCH, SHEAR, SHIFT, WOBBLE = math.radians(12), 0.1, 0.18, 0.045, 0.05
FADE_FROM, LAST_STRENGTH = 0.5, 0.25  # the net ends on images that are like those it will meet
MOST_TABLES, FEWEST_TABLES, BANK_CELLS = 2048, 16, 2**21
STREAM = 6


class ImageLayout(NamedTuple):
    height: int
    width: int
    channels: int = 1
    planar: bool = False  # a row holds one channel after another, not one pixel after another

    @property
    def cells(self) -> int:
        return self.height * self.width * self.channels

    def as_images(self, rows: NDArray[Any]) -> NDArray[Any]:
        """A view of flat rows as n x height x width x channels."""
        if self.planar:
            return np.moveaxis(rows.reshape(len(rows), self.channels, *self[:2]), 1, 3)
        return rows.reshape(len(rows), *self[:3])


class Distortion(NamedTuple):
    layout: ImageLayout
    strength: float

    def faded(self, epoch: int, epochs: int) -> Distortion:
        share = np.interp((epoch + 0.5) / epochs, (FADE_FROM, 1), (1, LAST_STRENGTH))
        return self._replace(strength=self.strength * float(share))

    def draw_grids(self, rng: np.random.Generator, count: int) -> NDArray[np.float32]:
        """Where each knot's pixel comes from: count x (y, x) x KNOTS x KNOTS."""
        (height, width, _, _), strength = self.layout, self.strength
        angle, tall, wide, shear, down, along = rng.uniform(
            -strength, strength, (6, count, 1, 1)
        ).astype(np.float32)
        line = np.linspace(-0.5, 0.5, KNOTS, dtype=np.float32)
        y = line[:, None] * (height - 1) * np.exp(STRETCH * tall)
        x = line * (width - 1) * np.exp(STRETCH * wide) + SHEAR * shear * y
        cos, sin = np.cos(ROTATION * angle), np.sin(ROTATION * angle)
        wobble = rng.standard_normal((2, count, KNOTS, KNOTS), np.float32) * (WOBBLE * strength)
        y, x = (
            cos * y + sin * x + (height - 1) / 2 + (SHIFT * down + wobble[0]) * height,
            cos * x - sin * y + (width - 1) / 2 + (SHIFT * along + wobble[1]) * width,
        )
        return np.stack([y, x], axis=1, dtype=np.float32)

    def fill(self, tables: NDArray[np.int32], rng: np.random.Generator) -> None:
        """Write a new table into each row."""
        layout, count = self.layout, len(tables)
        (height, width, channels, planar), grids = layout, self.draw_grids(rng, count)
        down, across = _knot_weights(height), np.zeros((3 * KNOTS, padded(width)), np.float32)
        across[:KNOTS, :width] = _knot_weights(width).T
        sources = np.empty(count * height * width + LANES, np.float32)
        trace_pixels.run(*map(address_of, (sources, grids, down, across)), count, height, width)
        images = layout.as_images(tables)
        images[...] = sources[:-LANES].reshape(count, height, width, 1)
        if channels > 1:
            images *= 1 if planar else channels
            images += np.arange(channels, dtype=np.int32) * (height * width if planar else 1)


def _knot_weights(size: int) -> NDArray[np.float32]:
    """Pixels x KNOTS, for straight lines between the knots."""
    places = np.linspace(0, KNOTS - 1, size)[:, None] if size > 1 else np.array([[KNOTS // 2]])
    return np.asarray(np.maximum(1 - np.abs(places - np.arange(KNOTS)), 0), np.float32)


class Bank:
    """The tables that the kernels read."""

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
