"""Tell pictures from other data, without the time that it takes to import Pillow."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# The last are known only so that they are refused by name, and not skipped.
SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".pgm", ".ppm", ".pbm", ".heic", ".heif", ".avif"),
)


def visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def files_under(folder: Path) -> Iterator[Path]:
    for path in visible(folder):
        yield from files_under(path) if path.is_dir() else [path]


def is_picture_file(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def are_pictures(x: Any) -> bool:
    """Whether `x` is a path or one of Pillow's images, or a list of those."""
    first = x[0] if isinstance(x, list | tuple) and x else x
    pillow = sys.modules.get("PIL.Image")
    return isinstance(first, str | os.PathLike) or bool(pillow and isinstance(first, pillow.Image))
