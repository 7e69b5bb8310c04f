"""Find the ink in a drawing, scan or photograph, and frame it as the training images were."""

import numpy as np
from PIL import Image
from scipy import ndimage

from fastnet.errors import InputError
from fastnet.inputs.framing import (
    FAINT,
    Framing,
    Pixels,
    border_of,
    ink_extents,
    mass_centres,
    pen_widths,
)

WORKING_SIDE, PEN_SIDE = (
    600,
    120,
)  # in pixels: where ink is looked for, and where strokes are redrawn
LIGHTING_SIDE = 48
LEAST_CONTRAST = 0.06  # of the range from black to white
SPECK = 0.06  # of the largest mark's mass
USUAL_PENS = (0.7, 1.6)  # times the training images'; a stroke between these is left as it is


def resized(values: Pixels, height: int, width: int) -> Pixels:
    image = Image.fromarray(values.astype(np.float32))
    return np.asarray(image.resize((width, height), Image.Resampling.HAMMING), np.float64)


def _scaled(values: Pixels, factor: float) -> Pixels:
    return resized(values, *(max(round(side * factor), 1) for side in values.shape))


def _quadratic(height: int, width: int) -> list[Pixels]:
    y, x = np.linspace(-1, 1, height)[:, None], np.linspace(-1, 1, width)
    return np.broadcast_arrays(np.ones(1), y, x, y * y, x * x, x * y)  # type: ignore[return-value]


def _paper(colours: Pixels) -> Pixels:
    """Its colour everywhere. Light falls unevenly on real paper, so it is a smooth surface."""
    steps = [max(side // LIGHTING_SIDE, 1) for side in colours.shape[:2]]
    cells = colours[:: steps[0], :: steps[1]].reshape(-1, colours.shape[2])
    usual, (height, width) = np.median(cells, axis=0), colours.shape[:2]
    share = np.mean(np.abs(cells - usual).max(axis=1) < FAINT)
    middle = colours[height // 4 : height - height // 4, width // 4 : width - width // 4]
    is_bar = max(height, width) > 2 * min(height, width) and np.abs(middle - usual).max() < FAINT
    if share < 0.75 or is_bar:  # as when cropped to the ink
        usual = np.median(colours[[0, 0, -1, -1], [0, -1, 0, -1]], axis=0)
    if min(colours.shape[:2]) < LIGHTING_SIDE:
        return np.asarray(usual)
    terms, fitted = _quadratic(*colours.shape[:2]), usual
    sampled = np.column_stack([term[:: steps[0], :: steps[1]].ravel() for term in terms])
    for _ in range(4):
        misses = np.abs(cells - fitted).max(axis=1)
        bare = misses <= 3.5 * np.quantile(misses, 0.2) + 0.01
        weights = np.linalg.lstsq(sampled[bare], cells[bare], rcond=1e-3)[0]
        fitted = sampled @ weights
    return np.asarray(np.stack(terms, axis=2) @ weights)


def _without_strays(ink: Pixels) -> Pixels:
    """Specks and a line round the edge would shrink the rest, once it is fitted to its box."""
    near = ndimage.maximum_filter(ink > 0, max(max(ink.shape) // 50, 1) | 1)  # joins broken strokes
    marks, count = ndimage.label(near, np.ones((3, 3)))
    masses = np.bincount(marks.ravel(), ink.ravel())
    margins = [side // 10 for side in ink.shape]
    inner = marks[margins[0] : len(marks) - margins[0], margins[1] : marks.shape[1] - margins[1]]
    is_inner = np.bincount(inner.ravel(), minlength=count + 1) > 0
    for number, (down, across) in enumerate(ndimage.find_objects(marks), start=1):
        spans = (down.stop - down.start) / len(ink), (across.stop - across.start) / ink.shape[1]
        masses[number] *= is_inner[number] or max(spans) < 0.9 or count == 1
    return np.asarray(ink * (masses >= SPECK * masses.max())[marks])


def _ink_from(distance: Pixels) -> Pixels | None:
    """From each pixel's distance from the paper. None if nothing stands out from the grain."""
    grain = 6 * float(np.quantile(distance, 0.15))
    strongest = float(ndimage.uniform_filter(distance, 1 + (min(distance.shape) > 100)).max())
    if strongest < max(LEAST_CONTRAST, 1.5 * grain):
        return None
    full = float(np.quantile(distance[distance >= strongest / 2], 0.75))
    is_clean = grain < 0.01 and max(distance.shape) < 2 * LIGHTING_SIDE
    floor = 0.02 * full if is_clean else min(max(grain, 0.3 * full), 0.7 * full)
    return _without_strays(((distance - floor) / (full - floor)).clip(0, 1))


def _strokes(colours: Pixels) -> Pixels:
    """Distances of thin marks alone: not of shadows, a desk, or lines that cross the whole page."""
    smooth, window = (
        ndimage.uniform_filter(colours.mean(axis=2), 3),
        min(colours.shape[:2]) // 8 | 1,
    )
    detail = (smooth - ndimage.uniform_filter(smooth, window // 2 | 1)).clip(-0.15, 0.15)
    # Ink is taken as dark, unless thin marks are light and the page's middle is dark too.
    middle = smooth[tuple(slice(side // 4, -side // 4) for side in smooth.shape)]
    if np.sum(detail**3) > 0 and np.median(middle) < (middle.min() + middle.max()) / 2:
        smooth = 1 - smooth
    paper = ndimage.grey_closing(smooth, window, mode="nearest")
    distance = (paper - smooth) / np.maximum(paper, 0.2)  # shade dims ink and paper alike
    for axis in (0, 1):
        distance = distance - np.quantile(distance, 0.3, axis=axis, keepdims=True)
    return np.asarray(np.abs(distance) * np.where(distance > 0, 1, 0.3)).clip(0, 1)


def _is_cut_off(ink: Pixels) -> bool:
    return bool((border_of(ink[None]) > FAINT).any())


def _clear_of_edge(ink: Pixels) -> Pixels | None:
    """The marks that do not reach the edge, if they are most of the ink."""
    marks = ndimage.label(ink > 0, np.ones((3, 3)))[0]
    inner = ink * ~np.isin(marks, border_of(marks[None]))
    return inner if inner.sum() > 0.6 * ink.sum() else None


def _is_sheet(ink: Pixels, colours: Pixels) -> bool:
    covered = ink > FAINT
    is_slab = covered.mean() > 0.15 and np.mean(_cropped(ink) > FAINT) > 0.7
    return bool(is_slab and colours[covered].mean() > colours.mean())


def find_ink(colours: Pixels) -> Pixels:
    """From height x width x channels of 0 to 1: how much ink each pixel holds, from 0 to 1.

    What runs off the edge may be a shadow, and a light slab may be the sheet itself. They are, if
    thin marks lie clear of the edge.
    """
    ink = _ink_from(np.abs(colours - _paper(colours)).max(axis=2))
    is_pure = np.mean(np.abs(colours - 0.5) > 0.45) > 0.9  # as no photograph of a page is
    is_page = min(colours.shape[:2]) >= 2 * LIGHTING_SIDE and not is_pure
    if is_page and (ink is None or _is_cut_off(ink) or _is_sheet(ink, colours)):
        strokes = _ink_from(_strokes(colours))
        inner = None if strokes is None else _clear_of_edge(strokes)
        ink = ink if inner is None else inner
    if ink is None:
        raise InputError("it is blank: nothing stands out from its background")
    return ink


def _cropped(ink: Pixels) -> Pixels:
    (top, left), (bottom, right) = ink_extents(ink[None])[..., 0].astype(int)
    return ink[top:bottom, left:right]


def _with_pen(ink: Pixels, pen: float) -> Pixels:
    """Strokes redrawn `pen` times as wide as the box is long, unless they are near that already."""
    own = float(pen_widths(ink[None])[0]) / max(ink.shape)
    if not pen or USUAL_PENS[0] < own / pen < USUAL_PENS[1]:
        return ink
    if max(ink.shape) < PEN_SIDE:
        ink = _scaled(ink, PEN_SIDE / max(ink.shape))
    wanted = pen if own < pen else max(pen * 1.3, own / 2)
    growth = (wanted - own) * max(ink.shape) / (2 - 2 * wanted)
    is_ink = np.pad(ink > (0.2 if growth > 0 else 0.5) * ink.max(), max(int(growth), 0) + 2)
    depth = ndimage.distance_transform_edt(is_ink) - ndimage.distance_transform_edt(~is_ink)
    redrawn = (depth + growth + 0.5).clip(0, 1)
    return _cropped(redrawn) if redrawn.max() > FAINT else ink


def framed(ink: Pixels, framing: Framing) -> Pixels:
    """Fitted to the training images' box, and centred as they were."""
    frame, ink = np.array(framing.layout[:2]), _with_pen(_cropped(ink), framing.pen)
    ink = _scaled(ink, framing.box * float((frame / ink.shape).min()))
    centre = mass_centres(ink[None])[:, 0] if framing.by_mass else np.divide(ink.shape, 2)
    top, left = np.round(frame / 2 - centre).astype(int).clip(0, frame - ink.shape)
    image = np.zeros(frame)
    image[top : top + ink.shape[0], left : left + ink.shape[1]] = ink / ink.max()
    return image


def is_framed(ink: Pixels, framing: Framing) -> bool:
    """Whether an image of the right shape could have come from the training set."""
    (first, stop), frame = ink_extents(ink[None])[..., 0], np.array(ink.shape)
    centre = mass_centres(ink[None])[:, 0] if framing.by_mass else (first + stop) / 2
    size, offset = ((stop - first) / frame).max() / framing.box, np.abs(centre / frame - 0.5).max()
    return bool(0.8 < size < 1.12 and offset < 0.05)
