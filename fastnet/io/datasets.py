"""Data sets by name or path: bundled ones, IDX folders, .npz files and tables."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fastnet.errors import InputError, unknown_name
from fastnet.io.idx import IDX_NAME, find_idx_files, read_idx_pair
from fastnet.io.npz import read_npz
from fastnet.losses.definition import CLASSIFICATION

BUNDLED_TARGETS = {"mnist": None, "penguins": "species", "diamonds": "price"}
_NPZ_NAMES = {"x": "x_train", "y": "y_train"}


@dataclass(frozen=True)
class Dataset:
    """What a source holds. A subset that it lacks is None."""

    x_train: Any = None
    y_train: Any = None
    x_test: Any = None
    y_test: Any = None
    task: str | None = None  # where the format decides it
    image_shape: tuple[int, int] | None = None  # of IDX images, whose rows come flat
    # Of a table's file: its decimal mark, what was skipped, and whether a number is spelt two ways
    # among the targets.
    decimal: str | None = None
    notes: Sequence[str] = ()
    respelt_targets: bool = False


def bundled_folder(name: str) -> Path:
    """A wheel holds the data inside the package, and a checkout beside it."""
    package = Path(__file__).parents[1]
    return (package if (package / "data").is_dir() else package.parent) / "data" / name


def locate(source: str | os.PathLike[str]) -> Path:
    if isinstance(source, str) and source in BUNDLED_TARGETS:
        if Path(source).is_dir() and find_idx_files(Path(source)):
            raise InputError(
                f"{source} is both a bundled set and a folder here; write ./{source} for the "
                "folder, or run from elsewhere for the bundled set"
            )
        return bundled_folder(source)
    if not Path(source).exists():
        raise InputError(
            f"no such file, and an {unknown_name('data set', str(source), BUNDLED_TARGETS)}"
        )
    return Path(source)


def _read_idx_folder(folder: Path, test_only: bool) -> Dataset:
    files = find_idx_files(folder)
    found: dict[str, Any] = {}
    present = [subset for subset in ("train", "test") if (subset, "images") in files]
    if not present:
        raise InputError(f"{folder} holds no IDX images, such as train-images-idx3-ubyte.gz")
    for subset in present[-1:] if test_only else present:
        x, y = read_idx_pair(files[subset, "images"], files.get((subset, "labels")))
        found |= {f"x_{subset}": x.reshape(len(x), -1), f"y_{subset}": y}
        found.setdefault("image_shape", x.shape[1:3] if x.ndim > 2 else None)
    return Dataset(**found, task=CLASSIFICATION)


def _read_arrays(path: Path) -> Dataset:
    arrays = read_npz(path, "an .npz file of arrays")
    named = {_NPZ_NAMES.get(name.lower(), name.lower()): array for name, array in arrays.items()}
    found: dict[str, Any] = {
        name: named.get(name) for name in ("x_train", "y_train", "x_test", "y_test")
    }
    if found["x_train"] is None and found["x_test"] is None:
        held = ", ".join(list(arrays)[:8])
        raise InputError(f"{path} needs arrays x and y, or x_train and y_train; it has {held}")
    return Dataset(**found)


def table_files(source: str | os.PathLike[str]) -> dict[str, Path]:
    """The source's tables by subset, "train" or "test". Empty if it holds arrays."""
    path = locate(source)
    if isinstance(source, str) and BUNDLED_TARGETS.get(source):
        return {subset: path / f"{subset}.csv.gz" for subset in ("train", "test")}
    holds_arrays = path.is_dir() or path.suffix.lower() == ".npz" or IDX_NAME.fullmatch(path.name)
    return {} if holds_arrays else {"train": path}


def read_arrays(path: Path, test_only: bool = False) -> Dataset:
    """An IDX folder or file, or an .npz file. With `test_only`, training rows may be skipped."""
    if path.is_dir():
        return _read_idx_folder(path, test_only)
    if path.suffix.lower() == ".npz":
        return _read_arrays(path)
    images, _ = read_idx_pair(path, None)
    return Dataset(images.reshape(len(images), -1))


def load_dataset(
    source: str | os.PathLike[str], target: str | int | None = None, **dialect: Any
) -> Dataset:
    """A bundled set (mnist, penguins, diamonds), a folder of IDX files, an .npz file or a table.

    A table comes as a data frame and its `target` column. `dialect` takes `encoding`, `decimal`,
    `header` and `categorical`.
    """
    files = table_files(source)
    if not files:
        if target is not None:
            raise InputError(f"{source} is not a table, so it has no target column to choose")
        return read_arrays(locate(source))
    from fastnet.io.tables import Dialect, read_table, respell_numbers
    from fastnet.io.target_column import take_target

    target = BUNDLED_TARGETS.get(str(source)) if target is None else target
    as_text = [] if target is None else [str(target)]
    table, *others = (read_table(path, Dialect(**dialect), as_text) for path in files.values())
    x, y = take_target(table, target)
    x = respell_numbers(x, table.decimal)
    data = Dataset(x, y.values, decimal=table.decimal, notes=table.notes, respelt_targets=y.respelt)
    for test in others:
        x, y = take_target(test, target)
        data = replace(data, x_test=respell_numbers(x, test.decimal), y_test=y.values)
    return data
