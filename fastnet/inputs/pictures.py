"""Pictures of any size and colour, as rows like a model's training images."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from fastnet.base.limits import MAX_PICTURE_PIXELS
from fastnet.errors import InputError, warn
from fastnet.inputs.framing import FAINT, Framing, Pixels, border_of
from fastnet.inputs.ink import WORKING_SIDE, find_ink, framed, is_framed, resized
from fastnet.inputs.picture_files import files_under, is_picture_file
from fastnet.messages import list_some

Picture = Path | Image.Image
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # none runs another program
LUMA = np.array([0.299, 0.587, 0.114])
UPRIGHT_TURNS = {  # by the value of EXIF's orientation tag
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIGNED_SAMPLES = 2  # the value of TIFF's SampleFormat tag
OVERSHOOT = 0.25  # Resampling can push a float picture this far past black or white.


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


def _upright(image: Image.Image) -> Image.Image:
    """Turn it by its orientation tag. Pillow's own function fails if another tag is mistyped."""
    image.load()  # Loading a TIFF already turns it, and removes the tag.
    turn = UPRIGHT_TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def _decoded(picture: Picture, side: int) -> Image.Image:
    """Upright. A JPEG may come smaller, but with no side under `side`."""
    too_large = InputError(f"it has over {MAX_PICTURE_PIXELS:,} pixels; shrink it")
    if isinstance(picture, Image.Image):
        return _upright(picture)
    with picture.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            image = Image.open(file, formats=FORMATS)
            if image.width * image.height <= MAX_PICTURE_PIXELS:
                image.draft(None, (side, side))
                return _upright(image)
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


def _white_level(image: Image.Image) -> int:
    """Return the value that means white in a grey picture of more than 8 bits."""
    if image.mode == "F":
        return 1
    tags = getattr(image, "tag_v2", {})  # Only TIFF has whole-number depths other than 16 bits.
    bits = tags.get(ExifTags.Base.BitsPerSample, (16,))[0]
    is_signed = SIGNED_SAMPLES in tags.get(ExifTags.Base.SampleFormat, ())
    return int(2 ** (bits - is_signed) - 1)


def _deep_greys(values: Pixels, white: int) -> Pixels:
    shares = values / white
    if not (np.abs(shares - 0.5) <= 0.5 + OVERSHOOT).all():
        raise InputError(
            f"its values run from {values.min():g} to {values.max():g}, but its format has 0 for "
            f"black and {white:,} for white; scale it to that range, or save it with 8 bits"
        )
    return shares.clip(0, 1)


def read_colours(picture: Picture, side: int = WORKING_SIDE) -> Pixels:
    """Height x width x (grey, or red, green and blue) from 0 to 1, shrunk to about `side`."""
    image = _decoded(picture, side)
    if 0 in image.size:
        raise InputError("it is blank: it has no pixels")
    white = _white_level(image) if image.mode[0] in "IF" else None
    mode = "F" if white else "RGBA" if image.has_transparency_data else "RGB"
    image = image.convert("L" if image.mode in ("1", "L") and mode == "RGB" else mode)
    image = image.reduce(max(max(image.size) // side, 1))
    colours = np.atleast_3d(np.asarray(image, np.float64))
    if white:
        return _deep_greys(colours, white)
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
