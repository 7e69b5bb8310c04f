"""Load a data set: a bundled one, a table, IDX files, an .npz file or a folder of pictures.

IDX is MNIST's file format. A *source* is a path, or the name of a set that is bundled with fastnet.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fastnet.base import checks
from fastnet.base.types import FilePath, UserData
from fastnet.errors import InputError
from fastnet.inputs.framing import Framing
from fastnet.inputs.images import Shape
from fastnet.inputs.picture_files import files_under, is_picture_file
from fastnet.io.idx import IDX_NAME, find_idx_files, is_emnist, read_idx_pair
from fastnet.io.npz import read_npz
from fastnet.losses.definition import CLASSIFICATION
from fastnet.messages import unknown_name

# The bundled sets, each with its target column. MNIST is not a table, so it has none.
BUNDLED_TARGETS = {"mnist": None, "penguins": "species", "diamonds": "price"}
_NPZ_NAMES = {"x": "x_train", "y": "y_train"}


@dataclass(frozen=True)
class Dataset:
    """What `load_dataset` returns. A part that the source lacks is None.

    Attributes
    ----------
    x_train, y_train, x_test, y_test : arrays, or data frames and their columns
    notes : list of str
        What was skipped or changed while reading.
    """

    x_train: UserData = None
    y_train: UserData = None
    x_test: UserData = None
    y_test: UserData = None
    # "classification" if the format holds only class labels
    task: str | None = None
    image_shape: tuple[int, int] | None = None  # IDX images come as flat rows, of this shape.
    decimal: str | None = None  # It is the decimal mark of a table's file.
    notes: Sequence[str] = ()
    # Whether a target is spelt in two ways, such as 1.1 and 1.10. Both were read as one number,
    # which is wrong if they are different classes.
    respelt_targets: bool = False
    framing: Framing | None = None  # how a folder's pictures were resized, cropped and centred
    encoding: str | None = None  # It is the text encoding of a table's file.


def bundled_folder(name: str) -> Path:
    """Find a bundled set. A wheel holds it inside the package, and a checkout beside it."""
    package = Path(__file__).parents[1]
    return (package if (package / "data").is_dir() else package.parent) / "data" / name


def locate(source: FilePath) -> Path:
    """Return the path of a source, or raise InputError if it is unknown or ambiguous."""
    if isinstance(source, str) and source in BUNDLED_TARGETS:
        if Path(source).is_dir() and find_idx_files(Path(source)):
            raise InputError(
                f"{source} is both a bundled set and a folder here; write ./{source} for the "
                "folder, or run from elsewhere for the bundled set"
            )
        return bundled_folder(source)
    if not Path(source).exists():
        unknown = unknown_name("data set", str(source), BUNDLED_TARGETS)
        raise InputError(f"no such file, and an {unknown}")
    return Path(source)


def _read_idx_set(place: Path, test_only: bool, upright: bool) -> Dataset:
    """Read the IDX files in a folder, or those that belong with one named images file.

    If the named file holds test images, only those are read, and they are returned as `x_train`.
    `read_arrays` explains the other arguments.
    """
    files = find_idx_files(place)
    found: dict[str, Any] = {}
    if place.is_file():
        ((own, kind),) = (key for key, path in files.items() if path == place)
        if kind == "labels":
            raise InputError(f"{place} holds labels, not images; name the images file beside it")
        if test_only or own == "test":
            files = {
                ("train", kind): files[subset, kind] for subset, kind in files if subset == own
            }
    present = [subset for subset in ("train", "test") if (subset, "images") in files]
    if not present:
        raise InputError(
            f"{place} holds no pictures, and no IDX images such as train-images-idx3-ubyte.gz"
        )
    for subset in present[-1:] if test_only else present:
        x, y = read_idx_pair(files[subset, "images"], files.get((subset, "labels")))
        if upright and is_emnist(files[subset, "images"]) and x.ndim == 3:
            x = x.swapaxes(1, 2)
            found["notes"] = ["EMNIST stores its images transposed, so they were turned upright."]
        found |= {f"x_{subset}": x.reshape(len(x), -1), f"y_{subset}": y}
        found.setdefault("image_shape", x.shape[1:3] if x.ndim > 2 else None)
    return Dataset(**found, task=CLASSIFICATION)


def _read_npz_set(path: Path) -> Dataset:
    arrays = read_npz(path, "an .npz file of arrays")
    named = {_NPZ_NAMES.get(name.lower(), name.lower()): array for name, array in arrays.items()}
    if not named.keys() & {"x_train", "x_test"}:
        held = ", ".join(list(arrays)[:8])
        raise InputError(f"{path} needs arrays x and y, or x_train and y_train; it has {held}")
    x_train, y_train, x_test, y_test = map(named.get, ("x_train", "y_train", "x_test", "y_test"))
    return Dataset(x_train, y_train, x_test, y_test)


def table_files(source: FilePath) -> dict[str, Path]:
    """Return the paths of a source's tables, if it has any, keyed by "train" or "test"."""
    path = locate(source)
    if isinstance(source, str) and BUNDLED_TARGETS.get(source):
        return {subset: path / f"{subset}.csv.gz" for subset in ("train", "test")}
    is_file_of_arrays = path.suffix.lower() == ".npz" or IDX_NAME.fullmatch(path.name)
    return {} if path.is_dir() or is_file_of_arrays or is_picture_file(path) else {"train": path}


def is_picture_source(source: FilePath) -> bool:
    """Tell whether the source is a picture file, or a folder that has pictures and no IDX files."""
    path = locate(source)
    if source in BUNDLED_TARGETS or (path.is_dir() and find_idx_files(path)):
        return False
    return any(map(is_picture_file, files_under(path) if path.is_dir() else [path]))


def _read_picture_folder(folder: Path, shape: Shape | None) -> Dataset:
    from fastnet.inputs.pictures import picture_rows
    from fastnet.io.picture_folders import choose_framing, describe, scan_subsets, unused_folders

    subsets = scan_subsets(folder)
    framing = choose_framing(subsets["train"].files, shape)
    found: dict[str, Any] = {"notes": [describe(framing), *unused_folders(folder, subsets)]}
    for name, subset in subsets.items():
        images = framing.layout.as_images(picture_rows(subset.files, framing, np.uint8))
        found[f"x_{name}"] = images[..., 0] if images.shape[3] == 1 else images
        found[f"y_{name}"] = subset.labels
        found["notes"] += subset.notes()
    return Dataset(**found, task=CLASSIFICATION, image_shape=framing.layout[:2], framing=framing)


def read_arrays(path: Path, test_only: bool = False, upright: bool = True) -> Dataset:
    """Read an IDX folder or file, or an .npz file.

    With `test_only`, training rows may be skipped. Unless `upright`, EMNIST stays transposed.
    """
    if path.suffix.lower() == ".npz" and not path.is_dir():
        return _read_npz_set(path)
    return _read_idx_set(path, test_only, upright)


def load_dataset(
    source: FilePath,
    target: str | int | None = None,
    *,
    image_shape: Shape | None = None,
    **dialect: Any,
) -> Dataset:
    """Read a data set.

    Parameters
    ----------
    source : str or path
        A bundled set ("mnist", "penguins" or "diamonds"), a table's file, an .npz file, IDX files,
        or a folder with a subfolder of pictures for each class.
    target : str or int, optional
        The name or position of a table's target column.
    image_shape : (height, width), optional
        The size that a folder's pictures are brought to.
    **dialect
        How to read a table's file: `encoding`, `decimal`, `header`, `categorical`, `sheet`.
        With `skip_unlabelled=True`, rows that have no target are left out instead of refused.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> data = fastnet.load_dataset("diamonds")
    >>> data.y_train.name, data.x_train.shape[1]
    ('price', 9)
    """
    files = table_files(source)
    if not files:
        if target is not None:
            raise InputError(f"{source} is not a table, so it has no target column to choose")
        if is_picture_source(source):
            shape = image_shape and checks.several(checks.whole(1), 2)("image_shape", image_shape)
            return _read_picture_folder(locate(source), shape)
        return read_arrays(locate(source))
    from fastnet.io.decimal_marks import respell_numbers
    from fastnet.io.tables import Dialect, read_table
    from fastnet.io.target_column import take_target

    target = BUNDLED_TARGETS.get(str(source)) if target is None else target
    stated = Dialect(**dialect, as_text=[] if target is None else [str(target)])
    table, *others = (read_table(path, stated) for path in files.values())
    x, y = take_target(table, target, stated.skip_unlabelled)
    data = Dataset(
        respell_numbers(x, table.decimal),
        y.values,
        decimal=table.decimal,
        encoding=table.encoding,
        notes=[*table.notes, *y.notes],
        respelt_targets=y.respelt,
    )
    for test in others:
        x, y = take_target(test, target, stated.skip_unlabelled)
        data = replace(data, x_test=respell_numbers(x, test.decimal), y_test=y.values)
    return data
