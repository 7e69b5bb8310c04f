"""IDX files, the format of MNIST and its relatives."""

import gzip
import math
import re
import zlib
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnet.base.limits import MAX_FILE_BYTES, check_limit
from fastnet.errors import InputError

GZIP_MAGIC = b"\x1f\x8b"
ELEMENT_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
PIECE_BYTES = 2**22
IDX_NAME = re.compile(
    r"(?:.*[-_])?(train|t10k|test)[-_](images|labels)[-._]idx\d[-._]\w+(\.gz)?", re.IGNORECASE
)


def _parse(stream: BufferedIOBase) -> NDArray[Any]:
    magic = stream.read(4)
    if (
        len(magic) < 4
        or magic[:2] != b"\0\0"
        or magic[2] not in ELEMENT_TYPES
        or not 0 < magic[3] < 9
    ):
        raise InputError("it does not start with an IDX magic number")
    sizes = stream.read(4 * magic[3])
    if len(sizes) < 4 * magic[3]:
        raise InputError("its header is cut short")
    shape, dtype = np.frombuffer(sizes, ">u4").tolist(), np.dtype(ELEMENT_TYPES[magic[2]])
    claimed = math.prod(shape) * dtype.itemsize
    check_limit("bytes that its header claims", claimed, MAX_FILE_BYTES)
    if claimed == 0:
        raise InputError(f"its shape {tuple(shape)} is empty")
    data = bytearray()  # grown by what is really there, so a false claim costs no memory
    while len(data) <= claimed and (piece := stream.read(PIECE_BYTES)):
        data += piece
    if len(data) != claimed:
        found = "more" if len(data) > claimed else f"only {len(data):,} (it is truncated)"
        raise InputError(f"its header promises {claimed:,} bytes, but it holds {found}")
    return np.frombuffer(data, dtype).reshape(shape)


def read_idx(path: Path) -> NDArray[Any]:
    """Browsers unpack downloads and keep the name, so the first bytes say if it is gzipped."""
    with path.open("rb") as file:
        try:
            return _parse(gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == GZIP_MAGIC else file)
        except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path} is not a sound IDX file: {error}") from None


def is_emnist(path: Path) -> bool:
    """Tell EMNIST's files by their names, such as emnist-letters-train-images-idx3-ubyte.gz."""
    return path.name.lower().startswith("emnist")


def _set_name(path: Path) -> str | None:
    match = IDX_NAME.fullmatch(path.name)
    return match and path.name[: match.start(1)]


def find_idx_files(place: Path) -> dict[tuple[str, str], Path]:
    """Files by ("train" or "test", "images" or "labels"). An unpacked copy wins over its .gz.

    `place` is a folder that holds one set, or one file of the set that is wanted.
    """
    found: dict[tuple[str, str], Path] = {}
    folder, wanted = (place, None) if place.is_dir() else (place.parent, _set_name(place))
    for path in sorted(
        folder.iterdir(), key=lambda path: (path != place, path.suffix == ".gz", path.name)
    ):
        if (
            path.is_file()
            and not path.name.startswith(".")
            and wanted in (None, _set_name(path))
            and (match := IDX_NAME.fullmatch(path.name))
        ):
            key = ("train" if match[1].lower() == "train" else "test", match[2].lower())
            first = found.setdefault(key, path)
            if len({re.sub(r"\.gz$|[-._]", "", each.name) for each in (first, path)}) > 1:
                raise InputError(
                    f"{folder} holds both {first.name} and {path.name}; name one set's images file"
                )
    return found


def read_idx_pair(images: Path, labels: Path | None) -> tuple[NDArray[Any], NDArray[Any] | None]:
    x, y = read_idx(images), None if labels is None else read_idx(labels)
    if x.ndim < 2:
        raise InputError(f"{images} has one dimension, so it holds labels, not images")
    if y is not None and y.shape != x.shape[:1]:
        raise InputError(f"{images} has {len(x):,} images, but {labels} has shape {y.shape}")
    return x, y
