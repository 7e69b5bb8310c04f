"""Write predictions as CSV."""

import csv
import io
import re
from typing import Any, BinaryIO

import numpy as np
import orjson
from numpy.typing import NDArray

from fastnet.tables.spelling import parse_number

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def as_inert_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    is_number = parse_number(text) is not None and not re.search(
        "(?i)[a-df-z]", text
    )  # no currency
    risky = text.lstrip(" ").startswith(FORMULA_STARTS) and not is_number
    return f"'{text}" if risky else text


def _text_cell(text: str) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow([as_inert_text(text)])
    return line.getvalue().removesuffix("\r\n").encode()


def _cells(values: NDArray[Any]) -> list[bytes]:
    if values.dtype.kind in "iuf" and np.isfinite(values).all():
        # The shortest digits that read back exactly, as from `repr`, at ten times its speed.
        numbers = np.ascontiguousarray(values, f"{values.dtype.kind}8")
        return orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")
    labels = values.astype(str).tolist()
    cells = {label: _text_cell(label) for label in set(labels)}
    return [cells[label] for label in labels]


def write_columns(
    columns: dict[str, NDArray[Any]], file: BinaryIO, chunk_rows: int = 2**14
) -> None:
    file.write(b",".join(map(_text_cell, columns)) + b"\n")
    for top in range(0, len(next(iter(columns.values()))), chunk_rows):
        cells = (_cells(values[top : top + chunk_rows]) for values in columns.values())
        file.write(b"\n".join(map(b",".join, zip(*cells, strict=True))) + b"\n")
    file.flush()
