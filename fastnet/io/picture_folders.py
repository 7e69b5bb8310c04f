"""Read a data set from a folder that has a subfolder of pictures for each class.

All the pictures are converted to one size and style, which a `Framing` describes.
`inputs/framing.py` defines that, and the words *ink*, *box* and *pen*.
"""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastnet.base.types import RawArray
from fastnet.engine.distortion import ImageLayout
from fastnet.errors import InputError
from fastnet.inputs.framing import FAINT, Framing, Pixels, border_of
from fastnet.inputs.images import Shape
from fastnet.inputs.ink import find_ink
from fastnet.inputs.picture_files import files_under, is_picture_file, visible
from fastnet.inputs.pictures import naming, read_colours
from fastnet.messages import list_some

# The names of subfolders that hold a training or a test set, and which of the two each means.
SUBSETS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
LARGEST_KEPT_SIDE = 64  # Pictures of one size are not resized if no side is longer than this.
DRAWING_SHAPE = (28, 28)  # the default size for drawings, which is MNIST's
PHOTOGRAPH_SHAPE = (32, 32)  # the default size for other pictures, which is CIFAR's
SAMPLE_PICTURES = 40  # the most pictures that are read to choose a framing


def _subfolders(folder: Path) -> list[Path]:
    return list(filter(Path.is_dir, visible(folder)))


class ClassFolder(NamedTuple):
    """The picture files under a folder, each labelled with the name of its subfolder."""

    files: list[Path]
    labels: RawArray
    skipped: list[Path]  # files that are not pictures

    @classmethod
    def scan(cls, folder: Path) -> ClassFolder:
        if not folder.is_dir():
            raise InputError(
                f"{folder} has no class; give a folder with a subfolder for each class"
            )
        found = [(path, each.name) for each in _subfolders(folder) for path in files_under(each)]
        pictures = [(path, label) for path, label in found if is_picture_file(path)]
        loose = [path.name for path in visible(folder) if path.is_file() and is_picture_file(path)]
        if loose or not pictures:
            strays = f"; these have no class: {list_some(loose, 3)}" if loose else ""
            raise InputError(f"{folder} needs a subfolder of pictures for each class{strays}")
        labels = np.array([label for _, label in pictures])
        # Labels become numbers only if they all read back the same, which 007 would not.
        if all(re.fullmatch("0|[1-9][0-9]{0,16}", label) for label in set(labels)):
            labels = labels.astype(np.int64)
        skipped = [path for path, _ in found if not is_picture_file(path)]
        return cls([path for path, _ in pictures], labels, skipped)

    def notes(self) -> list[str]:
        names = list_some(list(map(str, self.skipped)), 3)
        return [f"Skipped files that are not pictures: {names}"] if self.skipped else []


def scan_subsets(folder: Path) -> dict[str, ClassFolder]:
    """Return the folder's subsets, keyed by "train" or "test".

    The whole folder is the training set, unless it has a training subfolder with classes inside.
    """
    if folder.is_dir():
        named = {SUBSETS.get(each.name.lower()): each for each in _subfolders(folder)}
        if "train" in named and _subfolders(named["train"]):
            return {name: ClassFolder.scan(each) for name, each in named.items() if name}
    return {"train": ClassFolder.scan(folder)}


def unused_folders(folder: Path, subsets: dict[str, ClassFolder]) -> list[str]:
    """Return a note that names the subfolders from which no picture was taken, if there are any."""
    used = {path.relative_to(folder).parts[0] for each in subsets.values() for path in each.files}
    names = [each.name for each in _subfolders(folder) if each.name not in used]
    return [f"Skipped folders: {list_some(names, 5)}"] if names else []


def _is_drawing(colours: Pixels) -> bool:
    """Tell whether a picture is a little ink, of about one colour, on a plain background."""
    try:
        ink = find_ink(colours)
    except InputError:
        return False
    is_one_colour = (ink > 0.9).any() and colours[ink > 0.9].std(axis=0).max() < 0.12
    # Ink must cover under 40% of the picture, and under 10% of its border.
    is_sparse = np.mean(ink > FAINT) < 0.4 and np.mean(border_of(ink[None]) > FAINT) < 0.1
    return bool(is_one_colour and is_sparse)


def choose_framing(files: list[Path], shape: Shape | None) -> Framing:
    """Choose how pictures become images of one size, from a sample of them.

    Small pictures of one size are kept as they are. Drawings are cropped and centred as MNIST's
    digits were, and anything else is resized.
    """
    sample = []
    for path in files[:: -(-len(files) // SAMPLE_PICTURES)]:
        with naming(path, 0):
            sample.append(read_colours(path))
    (size, *others) = {colours.shape[:2] for colours in sample}
    is_kept = not others and (size == shape or (shape is None and max(size) <= LARGEST_KEPT_SIDE))
    if not is_kept and np.mean(list(map(_is_drawing, sample))) > 0.75:
        layout = ImageLayout(*shape or DRAWING_SHAPE)
        # MNIST's digits span 20 of its 28 pixels, with strokes about 0.12 of that wide.
        return Framing(layout, 0, 255, is_inked=True, box=20 / 28, pen=0.12)
    channels = 3 if any(np.ptp(colours, axis=2).max() > FAINT for colours in sample) else 1
    height, width = size if is_kept else shape or PHOTOGRAPH_SHAPE
    return Framing(ImageLayout(height, width, channels), 0, 255, False, keeps_own_size=is_kept)


def describe(framing: Framing) -> str:
    height, width, channels, _ = framing.layout
    how = "in grey" if channels == 1 else "in colour"
    if framing.is_inked:
        how = "cropped to their ink, in grey"
    return f"The pictures are read at {height} x {width}, {how}."
