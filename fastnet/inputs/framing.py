"""What the training images were like, so that pictures can be made like them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnet.base import checks
from fastnet.engine.distortion import ImageLayout
from fastnet.engine.rows import Rows

Pixels = NDArray[np.float64]
PAPER_SHARE = 0.6  # of the border that is plain, in images of ink on paper
FAINT = 0.1  # ink under this share of the strongest counts as paper
WIDEST_PEN = 0.27  # of the box; wider shapes are not strokes
LOOKED_AT = 64


def border_of(images: Pixels) -> Pixels:
    """Of n x height x width, and perhaps channels."""
    sides = images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]
    return np.concatenate(sides, axis=1)


def ink_extents(ink: Pixels) -> Pixels:
    """For n x height x width: (first, stop) x (down, across) x n."""
    lit: list[Any] = [(ink > FAINT).any(axis=axis) for axis in (2, 1)]
    firsts = [each.argmax(axis=1) for each in lit]
    stops = [each.shape[1] - each[:, ::-1].argmax(axis=1) for each in lit]
    return np.array([firsts, stops], np.float64)


def mass_centres(ink: Pixels) -> Pixels:
    """(down, across) x n, measured from the image's corner."""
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
    paper: float  # the background's value, or for photographs black's
    ink: float  # the value furthest from it
    is_inked: bool  # grey images of something on a plain ground
    box: float = (
        0.0  # the share of the frame that the ink spans, one way or the other; 0 if it varies
    )
    by_mass: bool = True  # whether the ink's mass is centred, or else its box
    pen: float = 0.0  # the width of a stroke over the box's longer side; 0 if it is no stroke
    keeps_own_size: bool = False  # training read pictures of just this size as they were

    def read_as(self, folder: Framing | None) -> Framing:
        """For images that came from a folder of pictures, which must go on being read alike."""
        if folder is None:
            return self
        return replace(self, keeps_own_size=True) if folder.keeps_own_size else folder

    @classmethod
    def learn(cls, layout: ImageLayout, sample: Pixels) -> Framing:
        images, low, high = layout.as_images(sample), float(sample.min()), float(sample.max())
        paper = float(np.median(border_of(images)))
        furthest = high if high - paper >= paper - low else low
        ink = ((images[..., 0] - paper) / (furthest - paper or 1)).clip(0)
        is_plain = np.mean(np.abs(border_of(images) - paper) <= FAINT * (high - low)) > PAPER_SHARE
        ink = ink[(ink > FAINT).any(axis=(1, 2))]
        is_inked = is_plain and abs(furthest - paper) > 0.7 * (high - low) and len(ink) > 0
        if layout.channels > 1 or not is_inked:
            return cls(layout, low, high, False)
        (first, stop), frame = ink_extents(ink), np.c_[list(layout[:2])]
        least, box, most = np.quantile(((stop - first) / frame).max(axis=0), (0.2, 0.5, 0.8))
        by_mass, by_box = (
            float(np.abs(each / frame - 0.5).mean())
            for each in (mass_centres(ink), (first + stop) / 2)
        )
        if most - least > 0.2 * box or min(by_mass, by_box) > 0.06:
            return cls(layout, paper, furthest, True)
        pen = float(np.median(pen_widths(ink) / (stop - first).max(axis=0)))
        return cls(
            layout, paper, furthest, True, float(box), by_mass < by_box, pen * (pen < WIDEST_PEN)
        )

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Framing:
        *sizes, planar = record["layout"]
        height, width, channels = checks.several(checks.whole(1), 3)("layout", sizes)
        framing = replace(cls(**record), layout=ImageLayout(height, width, channels, bool(planar)))
        checks.several(checks.finite)("ink", (framing.paper, framing.ink))
        checks.several(checks.share)("framing", (framing.box, framing.pen))
        return framing

    def _is_ink(self, values: Any) -> Any:
        return abs(values - self.ink) < abs(values - self.paper)

    def ink_warnings(self, rows: Rows) -> list[str]:
        """If the rows are negatives of the training images. One cell clears most calls."""
        if not self.is_inked or rows.sparse or not rows.count:
            return []
        if not self._is_ink(float(rows.array.flat[0])):
            return []
        sample = rows.dense(np.arange(0, rows.count, -(-rows.count // LOOKED_AT))).astype(float)
        if self._is_ink(border_of(self.layout.as_images(sample))).mean() < PAPER_SHARE:
            return []
        return [
            f"These images have the wrong ink: in training the background was {self.paper:g} and "
            f"the ink {self.ink:g}. Invert them."
        ]
