"""A folder with a subfolder of pictures for each class."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.engine.distortion import ImageLayout
from fastnet.errors import InputError
from fastnet.inputs.framing import FAINT, Framing, Pixels, border_of
from fastnet.inputs.images import Shape
from fastnet.inputs.ink import find_ink
from fastnet.inputs.picture_files import files_under, is_picture_file, visible
from fastnet.inputs.pictures import naming, read_colours
from fastnet.messages import list_some

SUBSETS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
LARGEST_KEPT_SIDE = 64
DRAWING_SHAPE, PHOTOGRAPH_SHAPE = (28, 28), (32, 32)
LOOKED_AT = 40


class ClassFolder(NamedTuple):
    files: list[Path]
    labels: NDArray[Any]
    skipped: list[Path]  # files that are not pictures

    @classmethod
    def scan(cls, folder: Path) -> ClassFolder:
        if not folder.is_dir():
            raise InputError(
                f"{folder} has no class; give a folder with a subfolder for each class"
            )
        found = [
            (path, each.name)
            for each in visible(folder)
            if each.is_dir()
            for path in files_under(each)
        ]
        pictures = [(path, label) for path, label in found if is_picture_file(path)]
        loose = [path.name for path in visible(folder) if path.is_file() and is_picture_file(path)]
        if loose or not pictures:
            strays = f"; these have no class: {list_some(loose, 3)}" * bool(loose)
            raise InputError(f"{folder} needs a subfolder of pictures for each class{strays}")
        labels = np.array([label for _, label in pictures])
        if all(
            label.isdecimal() and str(int(label)) == label and len(label) < 18
            for label in set(labels)
        ):
            labels = labels.astype(np.int64)
        skipped = [path for path, _ in found if not is_picture_file(path)]
        return cls([path for path, _ in pictures], labels, skipped)

    def notes(self) -> list[str]:
        names = list_some(list(map(str, self.skipped)), 3)
        return [f"Skipped files that are not pictures: {names}"] * bool(self.skipped)


def scan_subsets(folder: Path) -> dict[str, ClassFolder]:
    """By "train" or "test". A folder is one set, unless it has those with classes inside."""
    named = {
        SUBSETS.get(each.name.lower()): each
        for each in (visible(folder) if folder.is_dir() else ())
        if each.is_dir()
    }
    if "train" not in named or not any(each.is_dir() for each in visible(named["train"])):
        return {"train": ClassFolder.scan(folder)}
    return {name: ClassFolder.scan(each) for name, each in named.items() if name}


def unused_folders(folder: Path, subsets: dict[str, ClassFolder]) -> list[str]:
    used = {path.relative_to(folder).parts[0] for each in subsets.values() for path in each.files}
    names = [each.name for each in visible(folder) if each.is_dir() and each.name not in used]
    return [f"Skipped folders: {list_some(names, 5)}"] * bool(names)


def _is_drawing(colours: Pixels) -> bool:
    """Whether it has a little ink, of about one colour, on a bare ground."""
    with suppress(InputError):
        ink = find_ink(colours)
        is_even = colours[ink > 0.9].std(axis=0).max() < 0.12 if (ink > 0.9).any() else False
        return bool(
            is_even and np.mean(ink > FAINT) < 0.4 and np.mean(border_of(ink[None]) > FAINT) < 0.1
        )
    return False


def choose_framing(files: list[Path], shape: Shape | None) -> Framing:
    """Small pictures of one size are kept as they are. Drawings are framed as MNIST's were."""
    sample = []
    for path in files[:: -(-len(files) // LOOKED_AT)]:
        with naming(path, 0):
            sample.append(read_colours(path))
    (size, *others) = {colours.shape[:2] for colours in sample}
    is_kept = not others and (size == shape or (shape is None and max(size) <= LARGEST_KEPT_SIDE))
    if not is_kept and np.mean(list(map(_is_drawing, sample))) > 0.75:
        layout = ImageLayout(*shape or DRAWING_SHAPE)
        return Framing(layout, 0, 255, is_inked=True, box=20 / 28, pen=0.12)
    channels = 3 if any(np.ptp(colours, axis=2).max() > FAINT for colours in sample) else 1
    height, width = size if is_kept else shape or PHOTOGRAPH_SHAPE
    return Framing(ImageLayout(height, width, channels), 0, 255, False, keeps_own_size=is_kept)


def describe(framing: Framing) -> str:
    height, width, channels, _ = framing.layout
    how = (
        "cropped to their ink, in grey"
        if framing.is_inked
        else "in grey"
        if channels == 1
        else "in colour"
    )
    return f"The pictures are read at {height} x {width}, {how}."
