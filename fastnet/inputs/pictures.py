"""Turn pictures of any size and colour into rows like a model's training images.

A *picture* is a file or a Pillow image. A `Framing` describes the training images: their size,
their range of values, and whether they are drawings (*ink* on plain *paper*) or photographs.

`framing.py` defines those words, and `ink.py` finds and places the ink.
"""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike
from PIL import ExifTags, Image, UnidentifiedImageError

from fastnet.base.limits import MAX_PICTURE_PIXELS
from fastnet.base.types import FilePath, RawArray
from fastnet.errors import InputError, warn
from fastnet.inputs.framing import FAINT, Framing, Pixels, border_of
from fastnet.inputs.ink import WORKING_SIDE, find_ink, framed, is_framed, resized
from fastnet.inputs.picture_files import files_under, is_picture_file
from fastnet.messages import list_some

Picture = Path | Image.Image
# Only these formats are opened. Pillow decodes some others, such as EPS, by running a program.
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
LUMA = np.array([0.299, 0.587, 0.114])  # the weights of red, green and blue in grey
ORIENTATION_FIXES = {  # The keys are the values of EXIF's orientation tag.
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIGNED_SAMPLES = 2  # the value of TIFF's SampleFormat tag for signed integers
OVERSHOOT = 0.25  # Resampling can push a float picture this far past black or white.


def list_pictures(
    given: FilePath | Image.Image | Iterable[FilePath | Image.Image],
) -> list[Picture]:
    """List the pictures among paths, folders and Pillow images. Folders are sorted by name."""
    found: list[Picture] = []
    skipped: list[str] = []
    for each in [given] if isinstance(given, str | os.PathLike | Image.Image) else given:
        if isinstance(each, Image.Image):
            found.append(each)
        elif not Path(each).is_dir():
            found.append(Path(each))
        else:
            files = list(files_under(Path(each)))
            if not (pictures := list(filter(is_picture_file, files))):
                raise InputError(f"{each} holds no pictures")
            found += pictures
            skipped += [path.name for path in files if not is_picture_file(path)]
    if skipped:
        warn([f"Skipped files that are not pictures: {list_some(skipped, 3)}."])
    return found


@contextmanager
def naming(picture: Picture, number: int) -> Iterator[None]:
    """Add the picture's path or number to any InputError that the block raises."""
    name = picture if isinstance(picture, Path) else f"picture {number}"
    try:
        yield
    except InputError as error:
        raise InputError(t"{name} cannot be used, as {error}") from None


def _upright(image: Image.Image) -> Image.Image:
    """Turn an image upright by its orientation tag.

    Pillow's own function for this fails if any other tag has the wrong type.
    """
    image.load()  # Loading a TIFF already turns it, and removes the tag.
    fix = ORIENTATION_FIXES.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if fix is None else image.transpose(fix)


def _decoded(picture: Picture, side: int) -> Image.Image:
    """Decode a picture and turn it upright. A JPEG may shrink, but to no less than `side`."""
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
    raise InputError(f"it has over {MAX_PICTURE_PIXELS:,} pixels; shrink it")


def _backdrop(colours: Pixels, alpha: Pixels) -> Pixels | float:
    """Return the colour to put behind a picture that has transparent parts.

    If the opaque part is a sheet with something drawn on it, that is the sheet's colour. Otherwise
    it is black or white, whichever contrasts with the ink.
    """
    solid = alpha > alpha.max() / 2
    if not solid.any():
        return 1.0
    greys = colours[solid].mean(axis=1)
    area = solid.any(axis=0).sum() * solid.any(axis=1).sum()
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


def _scaled_greys(values: Pixels, white: int) -> Pixels:
    """Scale a grey picture of more than 8 bits to run from 0 to 1."""
    shares = values / white
    if not (np.abs(shares - 0.5) <= 0.5 + OVERSHOOT).all():
        raise InputError(
            f"its values run from {values.min():g} to {values.max():g}, but its format has 0 for "
            f"black and {white:,} for white; scale it to that range, or save it with 8 bits"
        )
    return shares.clip(0, 1)


def read_colours(picture: Picture, side: int = WORKING_SIDE) -> Pixels:
    """Read a picture as height x width x channels, with values from 0 to 1.

    It has one channel for grey or three for RGB, and a large one is shrunk to about `side`.
    """
    image = _decoded(picture, side)
    if 0 in image.size:
        raise InputError("it is blank: it has no pixels")
    white = _white_level(image) if image.mode[0] in "IF" else None
    if white:
        mode = "F"
    elif image.has_transparency_data:
        mode = "RGBA"
    else:
        mode = "L" if image.mode in ("1", "L") else "RGB"
    image = image.convert(mode)
    image = image.reduce(max(max(image.size) // side, 1))
    colours = np.atleast_3d(np.asarray(image, np.float64))
    if white:
        return _scaled_greys(colours, white)
    colours /= 255
    if mode != "RGBA":
        return colours
    colours, alpha = colours[..., :3], colours[..., 3:]
    return alpha * colours + (1 - alpha) * _backdrop(colours, alpha[..., 0])


def _grey(colours: Pixels) -> Pixels:
    return colours[..., 0] if colours.shape[2] == 1 else np.einsum("ijk,k->ij", colours, LUMA)


def _drawing(colours: Pixels, framing: Framing) -> Pixels:
    """Convert a drawing to an array of ink, with the size and position of the training images'.

    A clean drawing that needs no cropping or centring keeps its own grey values, inverted if its
    paper is light.
    """
    ink = find_ink(colours)
    shape = framing.layout.height, framing.layout.width
    if framing.box and not (ink.shape == shape and is_framed(ink, framing)):
        return framed(ink, framing)
    grey = _grey(colours)
    paper = float(np.median(border_of(grey[None])))
    plain = 1 - grey if paper > 0.5 else grey
    is_clean = min(paper, 1 - paper) < FAINT and np.abs(plain - ink).max() < 0.5
    return resized(plain if is_clean else ink, *shape)


def _photograph(colours: Pixels, framing: Framing) -> Pixels:
    """Resize a picture to the training images' height, width and channels."""
    height, width, channels, _ = framing.layout
    if channels not in (1, 3):
        raise InputError(f"the model's images have {channels} channels, and so are not grey or RGB")
    if channels == 1:
        return resized(_grey(colours), height, width)
    planes = np.broadcast_to(colours, (*colours.shape[:2], 3)).transpose(2, 0, 1)
    return np.stack([resized(plane, height, width) for plane in planes], axis=2)


def picture_rows(
    pictures: Sequence[Picture], framing: Framing, dtype: DTypeLike = np.float32
) -> RawArray:
    """Return one flat row for each picture, with the training images' layout and range."""
    layout = framing.layout
    shape = layout.height, layout.width
    rows = np.empty((len(pictures), layout.cells), dtype)
    for number, (picture, out) in enumerate(zip(pictures, layout.as_images(rows), strict=True)):
        with naming(picture, number):
            colours = read_colours(picture, max(WORKING_SIDE, *shape))
            is_kept = framing.keeps_own_size and colours.shape[:2] == shape
            convert = _drawing if framing.is_inked and not is_kept else _photograph
            shares = convert(colours, framing)
        paper, ink = (0, 255) if is_kept else (framing.paper, framing.ink)
        values = paper + (ink - paper) * np.atleast_3d(shares).clip(0, 1)
        out[...] = values.round() if rows.dtype.kind == "u" else values
    return rows
