"""Read IDX files, the format of MNIST and its relatives."""

import gzip
import math
import re
import zlib
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from fastnet.base.limits import MAX_FILE_BYTES, check_limit
from fastnet.base.types import RawArray
from fastnet.errors import InputError

GZIP_MAGIC = b"\x1f\x8b"
# The NumPy type for each value of the file's third byte. IDX is big-endian.
ELEMENT_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
CHUNK_BYTES = 2**22
# This matches names such as train-images-idx3-ubyte.gz. MNIST calls its test set t10k.
IDX_NAME = re.compile(
    r"(?:.*[-_])?(train|t10k|test)[-_](images|labels)[-._]idx\d[-._]\w+(\.gz)?", re.IGNORECASE
)


def _parse(stream: BufferedIOBase) -> RawArray:
    magic = stream.read(4)
    is_magic = len(magic) == 4 and magic[:2] == b"\0\0" and magic[2] in ELEMENT_TYPES
    if not (is_magic and 0 < magic[3] < 9):  # The last byte is the number of dimensions.
        raise InputError("it does not start with an IDX magic number")
    sizes = stream.read(4 * magic[3])
    if len(sizes) < 4 * magic[3]:
        raise InputError("its header is cut short")
    shape = np.frombuffer(sizes, ">u4").tolist()
    dtype = np.dtype(ELEMENT_TYPES[magic[2]])
    claimed = math.prod(shape) * dtype.itemsize
    check_limit("bytes that its header claims", claimed, MAX_FILE_BYTES)
    if claimed == 0:
        raise InputError(f"its shape {tuple(shape)} is empty")
    data = bytearray()  # It grows as data arrives, so a false header costs no memory.
    while len(data) <= claimed and (chunk := stream.read(CHUNK_BYTES)):
        data += chunk
    if len(data) != claimed:
        found = "more" if len(data) > claimed else f"only {len(data):,} (it is truncated)"
        raise InputError(f"its header promises {claimed:,} bytes, but it holds {found}")
    return np.frombuffer(data, dtype).reshape(shape)


def read_idx(path: Path) -> RawArray:
    """Read the array in an IDX file, which may be gzipped.

    Gzip is detected from the first bytes and not the name, because some browsers unpack a download
    but keep its .gz.
    """
    with path.open("rb") as file:
        try:
            return _parse(gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == GZIP_MAGIC else file)
        except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path} is not a sound IDX file: {error}") from None


def is_emnist(path: Path) -> bool:
    """Recognise EMNIST's files by name, as in emnist-letters-train-images-idx3-ubyte.gz."""
    return path.name.lower().startswith("emnist")


def _set_name(path: Path) -> str | None:
    """Return the part of a file's name that names its data set, such as "emnist-letters-"."""
    match = IDX_NAME.fullmatch(path.name)
    return match and path.name[: match.start(1)]


def find_idx_files(place: Path) -> dict[tuple[str, str], Path]:
    """Return a data set's files, keyed by ("train" or "test", "images" or "labels").

    `place` is a folder that holds one set, or one file of the set that is wanted. An unpacked copy
    is preferred to its .gz.
    """
    found: dict[tuple[str, str], Path] = {}
    folder, wanted = (place, None) if place.is_dir() else (place.parent, _set_name(place))
    files = [path for path in folder.iterdir() if path.is_file() and not path.name.startswith(".")]
    for path in sorted(files, key=lambda path: (path != place, path.suffix == ".gz", path.name)):
        match = IDX_NAME.fullmatch(path.name)
        if match and wanted in (None, _set_name(path)):
            key = ("train" if match[1].lower() == "train" else "test", match[2].lower())
            first = found.setdefault(key, path)
            if len({re.sub(r"\.gz$|[-._]", "", each.name) for each in (first, path)}) > 1:
                raise InputError(
                    f"{folder} holds both {first.name} and {path.name}; name one set's images file"
                )
    return found


def read_idx_pair(images: Path, labels: Path | None) -> tuple[RawArray, RawArray | None]:
    x = read_idx(images)
    y = None if labels is None else read_idx(labels)
    if x.ndim < 2:
        raise InputError(f"{images} has one dimension, so it holds labels, not images")
    if y is not None and y.shape != x.shape[:1]:
        raise InputError(f"{images} has {len(x):,} images, but {labels} has shape {y.shape}")
    return x, y
