"""Recognise pictures and their files without importing Pillow, which is slow."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

# The last three cannot be read. They are listed so that such files are refused, and not skipped.
SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".pgm", ".ppm", ".pbm", ".heic", ".heif", ".avif"),
)


def visible(folder: Path) -> list[Path]:
    """List a folder in order of name, without hidden entries or those that macOS adds to a zip."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def files_under(folder: Path) -> Iterator[Path]:
    """Yield the visible files in a folder and all its subfolders, in order of name."""
    for path in visible(folder):
        yield from files_under(path) if path.is_dir() else [path]


def is_picture_file(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def are_pictures(x: object) -> bool:
    """Tell whether `x` is a path or a Pillow image, or a list of those."""
    first = x[0] if isinstance(x, list | tuple) and x else x
    pillow = sys.modules.get("PIL.Image")
    return isinstance(first, str | os.PathLike) or bool(pillow and isinstance(first, pillow.Image))
