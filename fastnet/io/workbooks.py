"""Turn a spreadsheet's cells into delimited text, so that it is read by the same rules as CSV."""

import csv
import io
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fastnet.errors import InputError, import_extra
from fastnet.io.delimited import LONGEST_TITLE
from fastnet.messages import list_some, option, unknown_name
from fastnet.tables.frames import loosely
from fastnet.tables.spelling import find_decimal_mark

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SAMPLE_ROWS = 1000  # about how many rows are read to find the decimal mark


class Sheet(NamedTuple):
    data: bytes  # tab-separated text, with a line for each row
    decimal: str
    notes: list[str]


def _choose_sheet(sheets: list[CalamineSheet], columns: Collection[str]) -> CalamineSheet:
    """Return the one sheet that holds the data, or raise InputError if several could.

    It prefers sheets with at least two rows and two columns, and then those that name all of
    `columns` in one of their first rows.
    """

    def names_columns(sheet: CalamineSheet) -> bool:
        rows = sheet.to_python(nrows=LONGEST_TITLE + 1)
        return any(set(map(loosely, columns)) <= set(map(loosely, row)) for row in rows)

    for suits in (lambda each: min(each.height, each.width) > 1, names_columns):
        sheets = list(filter(suits, sheets)) or sheets
    if len(sheets) > 1:
        names = list_some([repr(each.name) for each in sheets], 12)
        raise InputError(t"it has several sheets, {names}; choose one with {option('sheet')}")
    return sheets[0]


def _filled_sheets(path: Path, name: str | None) -> list[CalamineSheet]:
    """Return the named sheet or else all visible ones, leaving out any that are empty."""
    calamine = import_extra("python_calamine", "excel")
    try:
        with path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        if name is not None and name not in book.sheet_names:
            raise InputError(unknown_name("sheet", name, book.sheet_names))
        kinds = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
        shown = [each.name for each in book.sheets_metadata if (each.typ, each.visible) == kinds]
        sheets = map(book.get_sheet_by_name, shown if name is None else [name])
        # Calamine gives a deprecation warning about merged cells.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return [each for each in sheets if each.height]
    except calamine.CalamineError as error:
        raise InputError(f"it is not a sound workbook, or it has a password: {error}") from None


def _spell(cell: object, decimal: str) -> object:
    """Spell a float as a text file would have it. Other cells are returned as they are."""
    if type(cell) is not float:
        return cell
    return int(cell) if cell.is_integer() and abs(cell) < 1e16 else repr(cell).replace(".", decimal)


def read_sheet(
    path: Path, name: str | None, columns: Collection[str], decimal: str | None
) -> Sheet:
    """Read one sheet of a workbook as text.

    If no `name` is given, `columns` that the sheet should have help to choose it. If no `decimal`
    mark is given, it is found from the text cells, since number cells have none.
    """
    if not (sheets := _filled_sheets(path, name)):
        raise InputError("it is empty")
    sheet = _choose_sheet(sheets, columns)
    rows = sheet.to_python(skip_empty_area=False)
    sample = rows[:: len(rows) // SAMPLE_ROWS + 1]
    text_cells = {cell.strip() for row in sample for cell in row if type(cell) is str}
    decimal = decimal or find_decimal_mark(text_cells, "\t", None)
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows([_spell(cell, decimal) for cell in row] for row in rows)
    notes = [f"{path.name}: read the sheet {sheet.name!r}."] if len(sheets) > 1 else []
    return Sheet(text.getvalue().encode(), decimal, notes)
