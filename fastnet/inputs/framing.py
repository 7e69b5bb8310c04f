"""Describe the training images, so that a user's pictures can be converted to look like them.

*Paper* is an image's plain background, and *ink* is what is drawn on it. An array of ink runs from
0 for paper to 1. The *box* is the ink's bounding box, and the *pen* is the width of its strokes. A
`Framing` records these for a training set. `pictures.py` and `ink.py` apply it.
"""

from dataclasses import dataclass, replace

import numpy as np

from fastnet.base.fields import Finite, Share
from fastnet.base.types import Flags, Values
from fastnet.engine.distortion import ImageLayout
from fastnet.engine.rows import Rows

Pixels = Values
# Images count as ink on paper if over this share of their border pixels are the paper's colour.
PAPER_SHARE = 0.6
FAINT = 0.1  # a pixel with less than this share of full ink counts as paper
# Ink that is thicker than this share of its box is a solid shape, such as a shoe, and not strokes.
WIDEST_PEN = 0.27
SAMPLE_IMAGES = 64  # the most images that are checked for inverted colours


def border_of(images: Pixels) -> Pixels:
    """Return the edge pixels of each image. The axes are images, height, width and any channels."""
    sides = images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]
    return np.concatenate(sides, axis=1)


def ink_extents(ink: Pixels) -> Pixels:
    """Return each image's bounding box, as [[top, left], [bottom, right]] x images.

    The bottom and right are exclusive, as in a slice.
    """
    lit = [np.asarray((ink > FAINT).any(axis=axis)) for axis in (2, 1)]
    firsts = [each.argmax(axis=1) for each in lit]
    stops = [each.shape[1] - each[:, ::-1].argmax(axis=1) for each in lit]
    return np.array([firsts, stops], np.float64)


def mass_centres(ink: Pixels) -> Pixels:
    """Return each image's centre of mass, in pixels from the top left, as [y, x] x images."""
    masses = [ink.sum(axis=axis) for axis in (2, 1)]
    return np.array([(m * (np.arange(m.shape[1]) + 0.5)).sum(1) / m.sum(1) for m in masses])


def pen_widths(ink: Pixels) -> Pixels:
    """Estimate each image's stroke width in pixels, as twice the ink's area over its perimeter."""
    ink = np.pad(ink, [(0, 0), (1, 1), (1, 1)])
    outline = np.hypot(np.diff(ink, axis=1)[:, :, 1:], np.diff(ink, axis=2)[:, 1:])
    return np.asarray(2 * ink.sum(axis=(1, 2)) / outline.sum(axis=(1, 2)))


@dataclass(frozen=True)
class Framing:
    """What the training images look like: their size, their values, and where their ink lies."""

    layout: ImageLayout
    paper: Finite  # the background's pixel value, or for photographs that of black
    ink: Finite  # the pixel value of full ink, or for photographs that of white
    is_inked: bool  # whether they are grey drawings on a plain background, and not photographs
    # The share of the image's height or width that the box spans, whichever is larger. It is 0 if
    # the ink's size or position varies between images.
    box: Share = 0.0
    by_mass: bool = True  # whether the ink is centred by its centre of mass, or by its box
    pen: Share = 0.0  # the stroke width over the box's longer side, or 0 for solid shapes
    # Whether training used its picture files unchanged. New pictures of that size are then too.
    keeps_own_size: bool = False

    def read_as(self, folder: Framing | None) -> Framing:
        """Return the framing to save with a model, given this one, which was learnt from its rows.

        `folder` is the framing with which the rows were read from picture files, if they were. It
        takes priority, so that new pictures are converted in the same way.
        """
        if folder is None:
            return self
        return replace(self, keeps_own_size=True) if folder.keeps_own_size else folder

    @classmethod
    def learn(cls, layout: ImageLayout, sample: Pixels) -> Framing:
        """Measure the framing of `sample`, which holds training images as flat rows."""
        images = layout.as_images(sample)
        low, high = float(sample.min()), float(sample.max())
        paper = float(np.median(border_of(images)))
        furthest = high if high - paper >= paper - low else low
        ink = ((images[..., 0] - paper) / (furthest - paper or 1)).clip(0)
        is_plain = np.mean(np.abs(border_of(images) - paper) <= FAINT * (high - low)) > PAPER_SHARE
        ink = ink[(ink > FAINT).any(axis=(1, 2))]
        # In a drawing, the paper is near one end of the range of values, and the ink at the other.
        is_inked = is_plain and abs(furthest - paper) > 0.7 * (high - low) and len(ink) > 0
        if layout.channels > 1 or not is_inked:
            return cls(layout, low, high, False)
        first, stop = ink_extents(ink)
        frame = np.c_[[layout.height, layout.width]]
        least, box, most = np.quantile(((stop - first) / frame).max(axis=0), (0.2, 0.5, 0.8))
        by_mass, by_box = (
            float(np.abs(each / frame - 0.5).mean())
            for each in (mass_centres(ink), (first + stop) / 2)
        )
        # Record no box if its size varies by over 20%, or the ink is on average over 6% off centre.
        if most - least > 0.2 * box or min(by_mass, by_box) > 0.06:
            return cls(layout, paper, furthest, True)
        pen = float(np.median(pen_widths(ink) / (stop - first).max(axis=0)))
        pen = pen if pen < WIDEST_PEN else 0.0
        return cls(layout, paper, furthest, True, float(box), by_mass < by_box, pen)

    def _is_ink(self, values: Pixels | float) -> Flags:
        return np.abs(values - self.ink) < np.abs(values - self.paper)

    def ink_warnings(self, rows: Rows) -> list[str]:
        """Return a warning if the images have ink and paper swapped, compared with training.

        For speed, it looks no further if the first image's corner pixel is paper.
        """
        if not self.is_inked or rows.sparse or not rows.count:
            return []
        if not self._is_ink(float(rows.array.flat[0])):
            return []
        sample = rows.dense(np.arange(0, rows.count, -(-rows.count // SAMPLE_IMAGES))).astype(float)
        if self._is_ink(border_of(self.layout.as_images(sample))).mean() < PAPER_SHARE:
            return []
        return [
            f"These images have the wrong ink: in training the background was {self.paper:g} and "
            f"the ink {self.ink:g}. Invert them."
        ]
