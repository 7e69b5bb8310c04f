"""Find the ink in a drawing, scan or photograph, and place it as in the training images.

*Ink* is whatever stands out from the background, which is the *paper*. An array of ink is height x
width, and runs from 0 for paper to 1. A *mark* is a connected patch of ink. To *frame* ink is to
crop, scale and centre it, and the *pen* is the width of its strokes. `colours` is always a picture
as height x width x channels, with values from 0 to 1.

Start reading at `find_ink` and `framed`. The thresholds inside the functions are heuristics.
"""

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

# A picture's longer side is shrunk to about this many pixels before ink is looked for.
WORKING_SIDE = 600
PEN_SIDE = 120  # Ink is enlarged to this many pixels before its strokes are redrawn.
LIGHTING_SIDE = 48  # The lighting is fitted to a grid of about this many pixels a side.
LEAST_CONTRAST = 0.06  # Ink differs from paper by at least this share of black to white.
SPECK = 0.06  # A mark with less than this share of the largest mark's ink is removed.
USUAL_PENS = (0.7, 1.6)  # Strokes within these multiples of the training width are not redrawn.


def resized(values: Pixels, height: int, width: int) -> Pixels:
    image = Image.fromarray(values.astype(np.float32))
    return np.asarray(image.resize((width, height), Image.Resampling.HAMMING), np.float64)


def _scaled(values: Pixels, factor: float) -> Pixels:
    return resized(values, *(max(round(side * factor), 1) for side in values.shape))


def _quadratic_terms(height: int, width: int) -> tuple[Pixels, ...]:
    """Return the six terms of a quadratic surface, at every pixel."""
    y, x = np.linspace(-1, 1, height)[:, None], np.linspace(-1, 1, width)
    return np.broadcast_arrays(np.ones(1), y, x, y * y, x * x, x * y)


def _paper(colours: Pixels) -> Pixels:
    """Estimate the paper's colour at every pixel.

    Light falls unevenly on real paper, so this is a smooth surface, unless the picture is small.
    """
    height, width, channels = colours.shape
    grid = np.s_[:: max(height // LIGHTING_SIDE, 1), :: max(width // LIGHTING_SIDE, 1)]
    cells = colours[grid].reshape(-1, channels)
    usual = np.median(cells, axis=0)
    share = np.mean(np.abs(cells - usual).max(axis=1) < FAINT)
    middle = colours[height // 4 : height - height // 4, width // 4 : width - width // 4]
    # A long, thin picture with a uniform middle may be a single stroke, such as a cropped 1.
    is_bar = max(height, width) > 2 * min(height, width) and np.abs(middle - usual).max() < FAINT
    # The median colour is normally the paper's. But in a picture that is cropped to its ink it may
    # be the ink's, so the corners are used if under 75% of the pixels are near it.
    if share < 0.75 or is_bar:
        usual = np.median(colours[[0, 0, -1, -1], [0, -1, 0, -1]], axis=0)
    if min(height, width) < LIGHTING_SIDE:
        return usual
    terms = _quadratic_terms(height, width)
    fitted = usual
    sampled = np.column_stack([term[grid].ravel() for term in terms])
    # Each round fits the surface to the pixels that are near the last fit, which leaves out ink.
    for _ in range(4):
        errors = np.abs(cells - fitted).max(axis=1)
        is_paper = errors <= 3.5 * np.quantile(errors, 0.2) + 0.01
        weights = np.linalg.lstsq(sampled[is_paper], cells[is_paper], rcond=1e-3)[0]
        fitted = sampled @ weights
    return np.asarray(np.stack(terms, axis=2) @ weights)


def _without_strays(ink: Pixels) -> Pixels:
    """Remove specks, and long marks along the edge, such as a scanner's border.

    They would enlarge the bounding box, so that the real ink came out too small.
    """
    # Thickening the ink joins broken strokes into one mark.
    near = ndimage.maximum_filter(ink > 0, max(max(ink.shape) // 50, 1) | 1)
    marks, count = ndimage.label(near, np.ones((3, 3)))
    masses = np.bincount(marks.ravel(), ink.ravel())
    height, width = ink.shape
    inner = marks[height // 10 : height - height // 10, width // 10 : width - width // 10]
    is_inner = np.bincount(inner.ravel(), minlength=count + 1) > 0
    for number, (down, across) in enumerate(ndimage.find_objects(marks), start=1):
        spans = (down.stop - down.start) / height, (across.stop - across.start) / width
        if count > 1 and not is_inner[number] and max(spans) >= 0.9:
            masses[number] = 0
    return np.asarray(ink * (masses >= SPECK * masses.max())[marks])


def _ink_from(distance: Pixels) -> Pixels | None:
    """Turn each pixel's distance from the paper's colour into ink.

    Return None if nothing stands out from the noise of the paper.
    """
    # The lowest 15% of distances are taken to be paper, and a multiple of them bounds its noise.
    noise = 6 * float(np.quantile(distance, 0.15))
    strongest = float(ndimage.uniform_filter(distance, 1 + (min(distance.shape) > 100)).max())
    if strongest < max(LEAST_CONTRAST, 1.5 * noise):
        return None
    # Distances from `floor` to `full` are mapped to ink from 0 to 1. A small, noise-free picture
    # gets a low floor, which keeps the soft edges of its strokes.
    full = float(np.quantile(distance[distance >= strongest / 2], 0.75))
    is_clean = noise < 0.01 and max(distance.shape) < 2 * LIGHTING_SIDE
    floor = 0.02 * full if is_clean else min(max(noise, 0.3 * full), 0.7 * full)
    return _without_strays(((distance - floor) / (full - floor)).clip(0, 1))


def _stroke_contrast(colours: Pixels) -> Pixels:
    """Return each pixel's distance from the paper's colour, counting only thin marks.

    That leaves out shadows, a desk, and lines that cross the whole page.
    """
    smooth = ndimage.uniform_filter(colours.mean(axis=2), 3)
    window = min(colours.shape[:2]) // 8 | 1
    detail = (smooth - ndimage.uniform_filter(smooth, window // 2 | 1)).clip(-0.15, 0.15)
    # Ink is taken as dark, unless thin marks are light and the page's middle is dark too.
    middle = smooth[tuple(slice(side // 4, -side // 4) for side in smooth.shape)]
    # Assume dark ink on light paper. Invert the picture if its fine detail is skewed towards light
    # and its middle is mostly dark, as with chalk on a board.
    if np.sum(detail**3) > 0 and np.median(middle) < (middle.min() + middle.max()) / 2:
        smooth = 1 - smooth
    # A morphological closing erases dark marks thinner than the window, which leaves the paper.
    paper = ndimage.grey_closing(smooth, window, mode="nearest")
    distance = (paper - smooth) / np.maximum(paper, 0.2)  # Shade dims ink and paper alike.
    # Subtract what is common to a whole row or column of pixels, which removes ruled lines.
    for axis in (0, 1):
        distance = distance - np.quantile(distance, 0.3, axis=axis, keepdims=True)
    return np.asarray(np.abs(distance) * np.where(distance > 0, 1, 0.3)).clip(0, 1)


def _clear_of_edge(ink: Pixels) -> Pixels | None:
    """Return the marks that do not reach the edge, or None unless they are most of the ink."""
    marks = ndimage.label(ink > 0, np.ones((3, 3)))[0]
    inner = ink * ~np.isin(marks, border_of(marks[None]))
    return inner if inner.sum() > 0.6 * ink.sum() else None


def _is_sheet(ink: Pixels, colours: Pixels) -> bool:
    """Tell whether the supposed ink is a large, solid, light patch, like a sheet on a desk."""
    covered = ink > FAINT
    is_solid = covered.mean() > 0.15 and np.mean(_cropped(ink) > FAINT) > 0.7
    return bool(is_solid and colours[covered].mean() > colours.mean())


def find_ink(colours: Pixels) -> Pixels:
    """Return how much ink each pixel holds, or raise InputError if the picture is blank.

    Ink is first taken to be whatever differs from the paper's colour. In a photograph of a page
    that can pick the wrong thing: a shadow that runs off the edge, or the whole sheet against a
    desk. In those cases, any thin marks that lie clear of the edge are taken as the ink instead.
    """
    ink = _ink_from(np.abs(colours - _paper(colours)).max(axis=2))
    # A photograph of a page is never almost all pure black and white.
    is_black_and_white = np.mean(np.abs(colours - 0.5) > 0.45) > 0.9
    is_page = min(colours.shape[:2]) >= 2 * LIGHTING_SIDE and not is_black_and_white
    # Try thin marks if no ink was found, or it touches the border, or it looks like a sheet.
    if is_page and (ink is None or border_of(ink[None]).max() > FAINT or _is_sheet(ink, colours)):
        strokes = _ink_from(_stroke_contrast(colours))
        if strokes is not None and (inner := _clear_of_edge(strokes)) is not None:
            return inner
    if ink is None:
        raise InputError("it is blank: nothing stands out from its background")
    return ink


def _cropped(ink: Pixels) -> Pixels:
    (top, left), (bottom, right) = ink_extents(ink[None])[..., 0].astype(int)
    return ink[top:bottom, left:right]


def _with_stroke_width(ink: Pixels, pen: float) -> Pixels:
    """Thicken or thin the strokes, if their width is far from `pen` times the ink's longer side."""
    current = float(pen_widths(ink[None])[0]) / max(ink.shape)
    if not pen or USUAL_PENS[0] < current / pen < USUAL_PENS[1]:
        return ink
    if max(ink.shape) < PEN_SIDE:
        ink = _scaled(ink, PEN_SIDE / max(ink.shape))
    # Thinning is cautious: it stops at 1.3 times the pen, and at half the present width.
    wanted = pen if current < pen else max(pen * 1.3, current / 2)
    # The pixels to add on each side of a stroke, allowing for the box growing with it.
    growth = (wanted - current) * max(ink.shape) / (2 - 2 * wanted)
    is_ink = np.pad(ink > (0.2 if growth > 0 else 0.5) * ink.max(), max(int(growth), 0) + 2)
    # This is the signed distance to the ink's outline, which is positive inside.
    depth = ndimage.distance_transform_edt(is_ink) - ndimage.distance_transform_edt(~is_ink)
    redrawn = (depth + growth + 0.5).clip(0, 1)
    return _cropped(redrawn) if redrawn.max() > FAINT else ink


def framed(ink: Pixels, framing: Framing) -> Pixels:
    """Scale the ink to the size that it had in the training images, and centre it as they did."""
    frame = np.array([framing.layout.height, framing.layout.width])
    ink = _with_stroke_width(_cropped(ink), framing.pen)
    ink = _scaled(ink, framing.box * float((frame / ink.shape).min()))
    centre = mass_centres(ink[None])[:, 0] if framing.by_mass else np.divide(ink.shape, 2)
    top, left = np.round(frame / 2 - centre).astype(int).clip(0, frame - ink.shape)
    image = np.zeros(frame)
    image[top : top + ink.shape[0], left : left + ink.shape[1]] = ink / ink.max()
    return image


def is_framed(ink: Pixels, framing: Framing) -> bool:
    """Tell whether the ink already has the size and position that it had in the training images."""
    first, stop = ink_extents(ink[None])[..., 0]
    centre = mass_centres(ink[None])[:, 0] if framing.by_mass else (first + stop) / 2
    size = ((stop - first) / ink.shape).max() / framing.box
    offset = np.abs(centre / ink.shape - 0.5).max()
    return bool(0.8 < size < 1.12 and offset < 0.05)
