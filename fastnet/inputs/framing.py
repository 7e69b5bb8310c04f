"""What the training images were like, so that a user's pictures can be made like them.

*Paper* is an image's plain background, and *ink* is what is drawn on it.
"""

from dataclasses import dataclass, replace

import numpy as np

from fastnet.base.types import Finite, Flags, Share, Values
from fastnet.engine.distortion import ImageLayout
from fastnet.engine.rows import Rows

Pixels = Values
PAPER_SHARE = 0.6  # In images of ink on paper, at least this share of the border is plain.
FAINT = 0.1  # Ink under this share of the strongest counts as paper.
WIDEST_PEN = 0.27  # A shape that is wider than this share of its box is not a stroke.
SAMPLE_IMAGES = 64


def border_of(images: Pixels) -> Pixels:
    """Return the edge pixels of each image. The axes are images, height, width and any channels."""
    sides = images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]
    return np.concatenate(sides, axis=1)


def ink_extents(ink: Pixels) -> Pixels:
    """Return where the ink starts and stops. The axes are (start, stop), (down, across), images."""
    lit = [np.asarray((ink > FAINT).any(axis=axis)) for axis in (2, 1)]
    firsts = [each.argmax(axis=1) for each in lit]
    stops = [each.shape[1] - each[:, ::-1].argmax(axis=1) for each in lit]
    return np.array([firsts, stops], np.float64)


def mass_centres(ink: Pixels) -> Pixels:
    """Return each centre of mass, from the corner. The axes are (down, across), images."""
    masses = [ink.sum(axis=axis) for axis in (2, 1)]
    return np.array([(m * (np.arange(m.shape[1]) + 0.5)).sum(1) / m.sum(1) for m in masses])


def pen_widths(ink: Pixels) -> Pixels:
    """A stroke's width is twice its area over its outline."""
    ink = np.pad(ink, [(0, 0), (1, 1), (1, 1)])
    outline = np.hypot(np.diff(ink, axis=1)[:, :, 1:], np.diff(ink, axis=2)[:, 1:])
    return np.asarray(2 * ink.sum(axis=(1, 2)) / outline.sum(axis=(1, 2)))


@dataclass(frozen=True)
class Framing:
    layout: ImageLayout
    paper: Finite  # It is the background's value, or for photographs that of black.
    ink: Finite  # It is the value furthest from the paper's.
    is_inked: bool  # The images are grey, and show something on a plain ground.
    box: Share = 0.0  # The ink spans this share of the height or width. It is 0 if that varies.
    by_mass: bool = True  # The ink's mass is centred. Otherwise its bounding box is.
    pen: Share = 0.0  # It is a stroke's width over the box's longer side, or 0 for no strokes.
    keeps_own_size: bool = False  # Training read pictures of just this size as they were.

    def read_as(self, folder: Framing | None) -> Framing:
        """Make sure that later pictures are read as those in the training `folder` were."""
        if folder is None:
            return self
        return replace(self, keeps_own_size=True) if folder.keeps_own_size else folder

    @classmethod
    def learn(cls, layout: ImageLayout, sample: Pixels) -> Framing:
        images = layout.as_images(sample)
        low, high = float(sample.min()), float(sample.max())
        paper = float(np.median(border_of(images)))
        furthest = high if high - paper >= paper - low else low
        ink = ((images[..., 0] - paper) / (furthest - paper or 1)).clip(0)
        is_plain = np.mean(np.abs(border_of(images) - paper) <= FAINT * (high - low)) > PAPER_SHARE
        ink = ink[(ink > FAINT).any(axis=(1, 2))]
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
        if most - least > 0.2 * box or min(by_mass, by_box) > 0.06:
            return cls(layout, paper, furthest, True)
        pen = float(np.median(pen_widths(ink) / (stop - first).max(axis=0)))
        pen = pen if pen < WIDEST_PEN else 0.0
        return cls(layout, paper, furthest, True, float(box), by_mass < by_box, pen)

    def _is_ink(self, values: Pixels | float) -> Flags:
        return np.abs(values - self.ink) < np.abs(values - self.paper)

    def ink_warnings(self, rows: Rows) -> list[str]:
        """Warn if the rows are negatives of the training images. One corner clears most calls."""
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
