"""A spreadsheet's cells as the text of a CSV file, so that both are read by the same rules."""

import csv
import io
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from fastnet.errors import InputError, import_extra
from fastnet.io.delimited import LONGEST_TITLE
from fastnet.messages import list_some, unknown_name
from fastnet.tables.frames import loosely
from fastnet.tables.spelling import find_decimal_mark

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SAMPLE_ROWS = 1000


class Sheet(NamedTuple):
    data: bytes  # with tabs, and a line for each row
    decimal: str
    notes: list[str]


def _choose(sheets: list[Any], columns: Collection[str]) -> Any:
    """The only one that is a table, or the only table that names these columns."""

    def names_columns(sheet: Any) -> bool:
        rows = sheet.to_python(nrows=LONGEST_TITLE + 1)
        return any(set(map(loosely, columns)) <= set(map(loosely, row)) for row in rows)

    for suits in (lambda each: min(each.height, each.width) > 1, names_columns):
        sheets = list(filter(suits, sheets)) or sheets
    if len(sheets) > 1:
        names = list_some([repr(each.name) for each in sheets], 12)
        raise InputError(f"it has several sheets, {names}; choose one with sheet=")
    return sheets[0]


def _filled_sheets(path: Path, name: str | None) -> list[Any]:
    calamine = import_extra("python_calamine", "excel")
    try:
        with path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        if name is not None and name not in book.sheet_names:
            raise InputError(unknown_name("sheet", name, book.sheet_names))
        kinds = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
        shown = [each.name for each in book.sheets_metadata if (each.typ, each.visible) == kinds]
        sheets = map(book.get_sheet_by_name, shown if name is None else [name])
        with warnings.catch_warnings(
            action="ignore", category=DeprecationWarning
        ):  # of merged cells
            return [each for each in sheets if each.height]
    except calamine.CalamineError as error:
        raise InputError(f"it is not a sound workbook, or it has a password: {error}") from None


def _spell(cell: Any, decimal: str) -> Any:
    if type(cell) is not float:
        return cell
    return int(cell) if cell.is_integer() and abs(cell) < 1e16 else repr(cell).replace(".", decimal)


def read_sheet(
    path: Path, name: str | None, columns: Collection[str], decimal: str | None
) -> Sheet:
    """`columns` are some that it should have. Only text cells can show its decimal mark."""
    if not (sheets := _filled_sheets(path, name)):
        raise InputError("it is empty")
    sheet = _choose(sheets, columns)
    rows = sheet.to_python(skip_empty_area=False)
    sample = rows[:: len(rows) // SAMPLE_ROWS + 1]
    typed = {cell.strip() for row in sample for cell in row if type(cell) is str}
    decimal = decimal or find_decimal_mark(typed, "\t", None)
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows([_spell(cell, decimal) for cell in row] for row in rows)
    notes = [f"{path.name}: read the sheet {sheet.name!r}."] * (len(sheets) > 1)
    return Sheet(text.getvalue().encode(), decimal, notes)
