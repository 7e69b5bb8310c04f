"""Read and write the model file: an .npz of plain arrays, with a JSON header that names them.

The file holds a *record*, the nested dict of values and arrays that `archive.py` makes of a model.
"""

import hashlib
import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fastnet.base.atomic import replacing
from fastnet.base.limits import MAX_HEADER_BYTES, check_limit
from fastnet.base.types import FilePath, RawArray
from fastnet.errors import InputError
from fastnet.fitted.migrations import MIGRATIONS, Record
from fastnet.io.npz import read_npz

FORMAT_VERSION = len(MIGRATIONS) + 1
# Walking a header of the wrong form can raise any of these.
MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RecursionError)
Arrays = dict[str, RawArray]


def as_record(item: Any) -> Record:
    """Return a dataclass's fields. Unlike `dataclasses.asdict`, this copies no array."""
    return {each.name: getattr(item, each.name) for each in fields(item)}


def _set_aside(value: object, name: str, arrays: Arrays) -> object:
    """Return `value` ready for JSON. Its arrays move to `arrays`, and leave their names behind."""
    if is_dataclass(value):
        value = as_record(value)
    if isinstance(value, np.ndarray):
        if value.dtype.kind == "O":
            return {"$objects": value.tolist()}
        arrays[name] = value
        return {"$array": name}
    if isinstance(value, dict):
        return {key: _set_aside(each, f"{name}.{key}", arrays) for key, each in value.items()}
    # A list of text holds no arrays, and may be too long to walk.
    if isinstance(value, list | tuple) and set(map(type, value)) != {str}:
        return [_set_aside(each, f"{name}.{index}", arrays) for index, each in enumerate(value)]
    return value


def _put_back(value: object, arrays: Arrays) -> Any:
    """Undo `_set_aside`: replace each reference in `value` with its array."""
    if isinstance(value, list):
        return [_put_back(each, arrays) for each in value]
    if not isinstance(value, dict):
        return value
    if "$objects" in value:
        return np.array(value["$objects"], object)
    if "$array" in value:
        return arrays[value["$array"]]
    return {key: _put_back(each, arrays) for key, each in value.items()}


def checksum(content: object, arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def pack(record: Record) -> Arrays:
    """Return the file's arrays. None needs pickling, since arrays of objects go into the header."""
    arrays: Arrays = {}
    content = {key: _set_aside(value, key, arrays) for key, value in record.items()}
    header = {"format": "fastnet", "format_version": FORMAT_VERSION}
    text = json.dumps(header | {"sha256": checksum(content, arrays), "model": content})
    check_limit("bytes in the model's header", len(text), MAX_HEADER_BYTES)
    return {"header": np.frombuffer(text.encode(), np.uint8), **arrays}


def write_record(record: Record, path: FilePath) -> None:
    members: dict[str, Any] = pack(record)
    with replacing(path) as file:
        np.savez(file, **members)


def holds_unfinished_run(path: Path) -> bool:
    """Read only the header. Return False for a finished model, and for any other file."""
    try:
        header = read_npz(path, "a fastnet model", packed=False, only="header")["header"]
        return bool(json.loads(header.tobytes())["model"]["bookmark"])
    except (OSError, *MALFORMED):
        return False


def read_record(path: FilePath) -> Record:
    return unpack(read_npz(path, "a fastnet model", packed=False), path)


def unpack(members: Arrays, path: object) -> Record:
    """Return the record, migrated to the present format. `path` names the source in an error."""
    arrays = dict(members)
    try:
        check_limit("bytes in the header", arrays["header"].nbytes, MAX_HEADER_BYTES)
        header = json.loads(arrays.pop("header").tobytes())
        is_newer = header["format_version"] > FORMAT_VERSION
    except MALFORMED:
        raise InputError(f"{path} is not a fastnet model: it has no readable header") from None
    if is_newer:
        raise InputError(
            f"{path} has format version {header['format_version']}, which is newer than this "
            f"fastnet's {FORMAT_VERSION}; upgrade fastnet"
        )
    version = header["format_version"]
    known = header.get("format") == "fastnet" and version in range(1, FORMAT_VERSION + 1)
    if not known or header.get("sha256") != checksum(header.get("model"), arrays):
        raise InputError(f"{path} is damaged or was altered: its checksum does not match")
    try:
        record = dict(_put_back(header["model"], arrays))
        for migrate in MIGRATIONS[version - 1 :]:
            migrate(record)
        return record
    except MALFORMED as error:
        raise InputError(
            f"{path} is damaged: its header does not fit its arrays ({error})"
        ) from None
