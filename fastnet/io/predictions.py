"""Write predictions as CSV, or as a workbook."""

import csv
import io
import re
from typing import Any, BinaryIO

import numpy as np
import orjson
from numpy.typing import NDArray

from fastnet.errors import InputError, import_extra
from fastnet.tables.spelling import parse_number

SHEET_ROWS, SHEET_COLUMNS = 2**20, 2**14
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


_PLAIN_TEXT = re.compile(r'\w[^",\r\n]*')


def as_inert_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    is_number = parse_number(text) is not None and not re.search(
        "(?i)[a-df-z]", text
    )  # no currency
    risky = text.lstrip(" ").startswith(FORMULA_STARTS) and not is_number
    return f"'{text}" if risky else text


def _text_cell(text: str) -> bytes:
    if _PLAIN_TEXT.fullmatch(text):  # a column of ids has as many of these as rows
        return text.encode()
    line = io.StringIO()
    csv.writer(line).writerow([as_inert_text(text)])
    return line.getvalue().removesuffix("\r\n").encode()


def _cells(values: NDArray[Any]) -> list[bytes]:
    if values.dtype.kind in "iuf" and np.isfinite(values).all():
        # The shortest digits that read back exactly, as from `repr`, at ten times its speed.
        numbers = np.ascontiguousarray(values, f"{values.dtype.kind}8")
        return orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")
    labels = (values if values.dtype.kind == "O" else values.astype(str)).tolist()
    cells = {label: _text_cell(str(label)) for label in set(labels)}
    return [cells[label] for label in labels]


def write_columns(
    columns: dict[str, NDArray[Any]], file: BinaryIO, chunk_rows: int = 2**14
) -> None:
    file.write(b",".join(map(_text_cell, columns)) + b"\n")
    for top in range(0, len(next(iter(columns.values()))), chunk_rows):
        cells = (_cells(values[top : top + chunk_rows]) for values in columns.values())
        file.write(b"\n".join(map(b",".join, zip(*cells, strict=True))) + b"\n")
    file.flush()


def write_workbook(columns: dict[str, NDArray[Any]], file: BinaryIO) -> None:
    """Text goes into text cells, so it needs no apostrophe, and 007 stays 007."""
    xlsxwriter, rows = import_extra("xlsxwriter", "excel"), len(next(iter(columns.values())))
    if rows >= SHEET_ROWS or len(columns) > SHEET_COLUMNS:
        raise InputError(f"{rows:,} rows of {len(columns):,} cells overfill a sheet; write a CSV")
    with xlsxwriter.Workbook(file, {"nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet("predictions")
        for place, (name, values) in enumerate(columns.items()):
            is_text = values.dtype.kind not in "iuf" or (
                values.dtype.kind != "f" and np.abs(values).max(initial=0) >= 1e15
            )
            write = sheet.write_string if is_text else sheet.write_number
            sheet.write_string(0, place, name)
            for row, cell in enumerate(values.tolist(), start=1):
                if write(row, place, str(cell) if is_text else cell):
                    raise InputError(
                        f"{name!r} holds text too long for a sheet's cell; write a CSV"
                    )
