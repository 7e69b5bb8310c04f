"""Write predictions as CSV, or as a workbook."""

import csv
import io
import re
from typing import BinaryIO

import numpy as np
import orjson

from fastnet.base.types import RawArray
from fastnet.errors import InputError, import_extra
from fastnet.tables.spelling import parse_number

SHEET_ROWS, SHEET_COLUMNS = 2**20, 2**14  # the size of an Excel sheet
CHUNK_ROWS = 2**14  # the rows that are formatted at a time, which bounds the memory used
# A spreadsheet may run a cell that starts with one of these as a formula (CSV injection).
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_PLAIN_TEXT = re.compile(r'\w[^",\r\n]*')  # text that needs no quotes and cannot be a formula


def as_inert_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    # A number such as -5 or -1e3 is safe. One with a currency in letters, such as -USD5, is not.
    is_number = parse_number(text) is not None and not re.search("(?i)[a-df-z]", text)
    risky = text.lstrip(" ").startswith(FORMULA_STARTS) and not is_number
    return f"'{text}" if risky else text


def _text_cell(text: str) -> bytes:
    if _PLAIN_TEXT.fullmatch(text):  # This shortcut matters for ids, which differ in every row.
        return text.encode()
    line = io.StringIO()
    csv.writer(line).writerow([as_inert_text(text)])
    return line.getvalue().removesuffix("\r\n").encode()


def _cells(values: RawArray) -> list[bytes]:
    """Format a column's values as CSV cells."""
    if values.dtype.kind in "iuf" and np.isfinite(values).all():
        # Like `repr`, orjson gives the shortest digits that read back exactly, but 10 times faster.
        numbers = np.ascontiguousarray(values, f"{values.dtype.kind}8")
        return orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")
    labels = (values if values.dtype.kind == "O" else values.astype(str)).tolist()
    cells = {label: _text_cell(str(label)) for label in set(labels)}
    return [cells[label] for label in labels]


def write_columns(columns: dict[str, RawArray], file: BinaryIO) -> None:
    """Write the columns as CSV, under a header of their names."""
    file.write(b",".join(map(_text_cell, columns)) + b"\n")
    for start in range(0, len(next(iter(columns.values()))), CHUNK_ROWS):
        cells = (_cells(values[start : start + CHUNK_ROWS]) for values in columns.values())
        file.write(b"\n".join(map(b",".join, zip(*cells, strict=True))) + b"\n")
    file.flush()


def write_workbook(columns: dict[str, RawArray], file: BinaryIO) -> None:
    """Write the columns as an Excel workbook.

    Text goes into text cells, so it needs no apostrophe, and 007 stays 007.
    """
    xlsxwriter = import_extra("xlsxwriter", "excel")
    rows = len(next(iter(columns.values())))
    if rows >= SHEET_ROWS or len(columns) > SHEET_COLUMNS:
        raise InputError(f"{rows:,} rows of {len(columns):,} cells overfill a sheet; write a CSV")
    with xlsxwriter.Workbook(file, {"nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet("predictions")
        for column, (name, values) in enumerate(columns.items()):
            kind = values.dtype.kind
            # A sheet keeps 15 digits of a number, so longer whole numbers are written as text.
            is_text = kind not in "iuf" or (kind != "f" and np.abs(values).max(initial=0) >= 1e15)
            write = sheet.write_string if is_text else sheet.write_number
            sheet.write_string(0, column, name)
            for row, cell in enumerate(values.tolist(), start=1):
                if write(row, column, str(cell) if is_text else cell):
                    raise InputError(
                        f"{name!r} holds text too long for a sheet's cell; write a CSV"
                    )
