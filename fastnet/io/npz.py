"""Read the arrays of an .npz file, without trusting the sizes that it claims."""

import lzma
import math
import os
import tokenize
import zipfile
import zlib
from compression import zstd
from typing import IO

from numpy.lib import format as npy

from fastnet.base.limits import MAX_FILE_BYTES, check_limit
from fastnet.base.types import FilePath, RawArray
from fastnet.errors import InputError

MOST_DEFLATION = 1032  # the highest compression ratio that zlib can reach
# Reading a damaged file can raise any of these.
_DAMAGE_ERRORS = (
    ValueError,
    TypeError,
    EOFError,
    OSError,
    RuntimeError,
    SyntaxError,
    OverflowError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    tokenize.TokenError,
)


def _read_member(member: IO[bytes], info: zipfile.ZipInfo) -> RawArray:
    """Read one array from the archive, after checking that its header's size is possible."""
    old = npy.read_magic(member) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(member)
    if dtype.hasobject:
        raise InputError(f"{info.filename} holds pickled objects, which fastnet never loads")
    claimed = math.prod(shape) * max(dtype.itemsize, 1)
    if claimed > info.file_size:
        raise InputError(f"{info.filename} claims {claimed:,} bytes but holds {info.file_size:,}")
    member.seek(0)
    return npy.read_array(member, allow_pickle=False)


def read_npz(
    path: FilePath, what: str, packed: bool = True, only: str | None = None
) -> dict[str, RawArray]:
    """Return the file's arrays by name, or just the one named `only`.

    `what` names the kind of file in an error message. `packed` says whether it may be compressed.
    """
    with open(path, "rb") as file:  # noqa: PTH123
        try:
            with zipfile.ZipFile(file) as archive:
                members = archive.infolist()
                total = sum(info.file_size for info in members)
                check_limit("bytes claimed", total, MAX_FILE_BYTES)
                # Refuse a zip bomb. A file that should not be compressed is allowed a ratio of 20.
                if total > os.fstat(file.fileno()).st_size * (MOST_DEFLATION if packed else 20):
                    raise InputError(f"it claims {total:,} bytes, far more than its size allows")
                if only is not None:
                    members = [archive.getinfo(f"{only}.npy")]
                arrays = {}
                for info in members:
                    with archive.open(info) as member:
                        arrays[info.filename.removesuffix(".npy")] = _read_member(member, info)
                return arrays
        except _DAMAGE_ERRORS as error:
            raise InputError(f"{path} is not {what}, or is damaged: {error}") from None
