"""Pictures of any size and colour, as rows like a model's training images."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from fastnet.base.limits import MAX_PICTURE_PIXELS
from fastnet.errors import InputError, list_some, warn
from fastnet.inputs.framing import FAINT, Framing, Pixels, border_of
from fastnet.inputs.ink import WORKING_SIDE, find_ink, framed, is_framed, resized
from fastnet.inputs.picture_files import files_under, is_picture_file

Picture = Path | Image.Image
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # none runs another program
LUMA = np.array([0.299, 0.587, 0.114])


def _pictures_in(folder: str | os.PathLike[str]) -> tuple[list[Path], list[str]]:
    """Its pictures, and the names of its other files."""
    files = list(files_under(Path(folder)))
    pictures = list(filter(is_picture_file, files))
    if not pictures:
        raise InputError(f"{folder} holds no pictures")
    return pictures, [path.name for path in files if not is_picture_file(path)]


def list_pictures(given: Any) -> list[Picture]:
    """From paths, folders and Pillow's images. A folder gives its pictures in order of name."""
    found: list[Picture] = []
    skipped: list[str] = []
    for each in [given] if isinstance(given, str | os.PathLike | Image.Image) else given:
        if isinstance(each, Image.Image):
            found.append(each)
        elif not Path(each).is_dir():
            found.append(Path(each))
        else:
            inside, others = _pictures_in(each)
            found += inside
            skipped += others
    warn([f"Skipped files that are not pictures: {list_some(skipped, 3)}."] * bool(skipped))
    return found


@contextmanager
def naming(picture: Picture, number: int) -> Iterator[None]:
    name = picture if isinstance(picture, Path) else f"picture {number}"
    try:
        yield
    except InputError as error:
        raise InputError(f"{name} cannot be used, as {error}") from None


def _decoded(picture: Picture, side: int) -> Image.Image:
    """Upright. A JPEG may come smaller, but with no side under `side`."""
    too_large = InputError(f"it has over {MAX_PICTURE_PIXELS:,} pixels; shrink it")
    if isinstance(picture, Image.Image):
        return ImageOps.exif_transpose(picture) or picture
    with picture.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            image = Image.open(file, formats=FORMATS)
            if image.width * image.height <= MAX_PICTURE_PIXELS:
                image.draft(None, (side, side))
                return ImageOps.exif_transpose(image) or image
        except Image.DecompressionBombError:
            pass
        except UnidentifiedImageError:
            raise InputError(f"it is none of {', '.join(FORMATS)}; convert it") from None
        except (OSError, SyntaxError, ValueError) as error:
            raise InputError(f"it is damaged ({error})") from None
    raise too_large


def _backdrop(colours: Pixels, alpha: Pixels) -> Any:
    """What shows through: the sheet's own colour if there is a sheet, else the ink's opposite."""
    solid = alpha > alpha.max() / 2
    if not solid.any():
        return 1.0
    greys, area = colours[solid].mean(axis=1), solid.any(axis=0).sum() * solid.any(axis=1).sum()
    if solid.sum() > 0.75 * area and np.ptp(greys) > 0.25:
        return np.median(colours[solid], axis=0)
    return float(np.median(greys) < 0.5)


def read_colours(picture: Picture, side: int = WORKING_SIDE) -> Pixels:
    """Height x width x (grey, or red, green and blue) from 0 to 1, shrunk to about `side`."""
    image = _decoded(picture, side)
    if 0 in image.size:
        raise InputError("it is blank: it has no pixels")
    is_deep = image.mode[0] in "IF"
    mode = "F" if is_deep else "RGBA" if image.has_transparency_data else "RGB"
    image = image.convert("L" if image.mode in ("1", "L") and mode == "RGB" else mode)
    image = image.reduce(max(max(image.size) // side, 1))
    colours = np.atleast_3d(np.nan_to_num(np.asarray(image, np.float64)))
    if is_deep:  # whose white the file does not state
        return np.asarray(
            colours / next(top for top in (1, 255, 65535, colours.max()) if top >= colours.max())
        ).clip(0)
    colours /= 255
    if mode != "RGBA":
        return colours
    colours, alpha = colours[..., :3], colours[..., 3:]
    return np.asarray(alpha * colours + (1 - alpha) * _backdrop(colours, alpha[..., 0]))


def _grey(colours: Pixels) -> Pixels:
    return colours[..., 0] if colours.shape[2] == 1 else np.einsum("ijk,k->ij", colours, LUMA)


def _inked(colours: Pixels, framing: Framing) -> Pixels:
    """One that is already like the training images keeps its values."""
    ink, shape = find_ink(colours), framing.layout[:2]
    if framing.box and not (ink.shape == shape and is_framed(ink, framing)):
        return framed(ink, framing)
    grey = _grey(colours)
    paper = float(np.median(border_of(grey[None])))
    plain = 1 - grey if paper > 0.5 else grey
    is_pure = min(paper, 1 - paper) < FAINT and np.abs(plain - ink).max() < 0.5
    return resized(plain if is_pure else ink, *shape)


def _photograph(colours: Pixels, framing: Framing) -> Pixels:
    height, width, channels, _ = framing.layout
    if channels not in (1, 3):
        raise InputError(f"the model's images have {channels} channels, and so are not grey or RGB")
    planes = (
        [_grey(colours)]
        if channels == 1
        else np.broadcast_to(colours, (*colours.shape[:2], 3)).transpose(2, 0, 1)
    )
    return np.stack([resized(plane, height, width) for plane in planes], axis=2)


def picture_rows(
    pictures: Sequence[Picture], framing: Framing, dtype: Any = np.float32
) -> NDArray[Any]:
    layout = framing.layout
    rows = np.empty((len(pictures), layout.cells), dtype)
    for number, (picture, out) in enumerate(zip(pictures, layout.as_images(rows), strict=True)):
        with naming(picture, number):
            colours = read_colours(picture, max(WORKING_SIDE, *layout[:2]))
            is_kept = framing.keeps_own_size and colours.shape[:2] == layout[:2]
            shares = (_inked if framing.is_inked and not is_kept else _photograph)(colours, framing)
        paper, ink = (0, 255) if is_kept else (framing.paper, framing.ink)
        values = paper + (ink - paper) * np.atleast_3d(shares).clip(0, 1)
        out[...] = values.round() if rows.dtype.kind == "u" else values
    return rows
