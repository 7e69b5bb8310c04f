"""Turn a spreadsheet's cells into delimited text, so that it is read by the same rules as CSV."""

import csv
import io
from collections.abc import Collection, Iterable
from functools import partial
from itertools import compress, product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fastnet.errors import InputError, import_extra
from fastnet.io.decimal_marks import Evidence, ambiguous_mark, find_decimal_mark
from fastnet.io.delimited import LONGEST_TITLE
from fastnet.io.workbook_xml import CellRange, open_document_ranges, refuse_unsaved_formulas
from fastnet.messages import list_some, option, unknown_name
from fastnet.tables.frames import loosely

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
        read = partial(book.get_sheet_by_name, load_merged_cells=not _is_open_document(path))
        return [each for each in map(read, shown if name is None else [name]) if each.height]
    except calamine.CalamineError as error:
        raise InputError(f"it is not a sound workbook, or it has a password: {error}") from None


def _is_open_document(path: Path) -> bool:
    return path.suffix.lower() == ".ods"


def _fill_merged(rows: list[list[Any]], ranges: Iterable[CellRange]) -> int:
    """Copy each merged range's value into its other cells, and return how many ranges had one.

    A range spreads sideways only in a row of data. In a title, a header or a footnote, which have
    no number beside it, its value stays in its first column. A row or column with no value of its
    own stays empty, since it was merged only to make room.
    """
    used_columns = [any(cell != "" for cell in column) for column in zip(*rows, strict=True)]
    used_rows = [any(cell != "" for cell in row) for row in rows]
    filled = 0
    for (top, left), (bottom, right) in ranges:
        if top >= len(rows) or left >= len(used_columns) or (value := rows[top][left]) == "":
            continue
        beside = rows[top][:left] + rows[top][right + 1 :]
        last = right if any(type(cell) in (int, float) for cell in beside) else left
        own_rows = list(compress(rows[top : bottom + 1], used_rows[top : bottom + 1]))
        own_columns = list(compress(range(left, last + 1), used_columns[left:]))
        for row, column in product(own_rows, own_columns):
            row[column] = value
        filled += len(own_rows) * len(own_columns) > 1
    return filled


def _spell(cell: object, decimal: str) -> object:
    """Spell a float or an error as a text file would have it. Other cells stay as they are."""
    if type(cell) is not float:
        return getattr(cell, "value", cell)
    return int(cell) if cell.is_integer() and abs(cell) < 1e16 else repr(cell).replace(".", decimal)


def _find_decimal_mark(rows: list[list[Any]]) -> str:
    """Find the decimal mark of the numbers that are stored as text.

    A sheet's columns may be pasted from different places, so a comma in one does not settle what
    1.234 means in another.
    """
    sample = rows[:: len(rows) // SAMPLE_ROWS + 1]
    # A true number is spelt with no mark, so that it counts as a number but has no vote.
    columns = [
        Evidence.of(str(_spell(cell, "")).strip() for cell in column)
        for column in zip(*sample, strict=True)
    ]
    decimal = find_decimal_mark(columns, "\t", None)
    for column in columns:
        if decimal == "," and "." in column.ambiguous and not column.votes[","]:
            raise ambiguous_mark(column.ambiguous["."])
    return decimal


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
    refuse_unsaved_formulas(path, sheet.name)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ranges = open_document_ranges(path, sheet.name) if _is_open_document(path) else None
    merged = _fill_merged(rows, sheet.merged_cell_ranges if ranges is None else ranges)
    decimal = decimal or _find_decimal_mark(rows)
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows([_spell(cell, decimal) for cell in row] for row in rows)
    notes = [f"{path.name}: read the sheet {sheet.name!r}."] if len(sheets) > 1 else []
    if merged:
        notes.append(f"{path.name}: each cell of {merged:,} merged range(s) has the range's value.")
    return Sheet(text.getvalue().encode(), decimal, notes)
