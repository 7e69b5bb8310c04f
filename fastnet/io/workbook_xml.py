"""Find in a workbook's XML what calamine does not report: unsaved formulas, and ODS's merges."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from fastnet.errors import InputError
from fastnet.messages import list_some

CellRange = tuple[tuple[int, int], tuple[int, int]]  # the (row, column) of its first and last cells
# This matches a cell that has a formula, and gives the cell's attributes and its saved value.
_FORMULA = re.compile(rb"<c ([^>]*)>\s*<f\b(?:[^>]*/>|[^<]*</f>)\s*(?:<v>([^<]*))?")
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def _sheet_xml(book: zipfile.ZipFile, name: str) -> bytes:
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    attributes = next(each.attrib for each in sheets if each.get("name") == name)
    link = next(value for key, value in attributes.items() if key.endswith("}id"))
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return book.read(target[1:] if target.startswith("/") else f"xl/{target}")


def refuse_unsaved_formulas(path: Path, sheet: str) -> None:
    """Refuse a sheet that a program wrote without working out its formulas.

    Such a program saves no value, or saves 0 for them all and asks for them to be recalculated.
    """
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as book:
        if "xl/workbook.xml" not in book.namelist():
            return
        formulas = _FORMULA.findall(_sheet_xml(book, sheet))
        is_stale = b'fullCalcOnLoad="1"' in book.read("xl/workbook.xml")
    are_zeros = is_stale and all(value == b"0" for _, value in formulas)
    unsaved = [
        b"".join(re.findall(rb'\br="(\w+)"', cell)).decode()
        for cell, value in formulas
        if are_zeros or not (value or b't="str"' in cell)  # A formula may give empty text.
    ]
    if unsaved:
        raise InputError(
            f"the formulas in {list_some(unsaved, 5)} have no saved value; open the workbook in a "
            "spreadsheet program, and save it again"
        )


def open_document_ranges(path: Path, sheet: str) -> list[CellRange]:
    """Return the merged ranges of a sheet in an .ods file."""
    with zipfile.ZipFile(path) as book:
        content = book.read("content.xml")
    if b"-spanned=" not in content:
        return []
    tables = ElementTree.fromstring(content).iter(f"{_ODS}table")
    table = next(each for each in tables if each.get(f"{_ODS}name") == sheet)

    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_ODS}number-{what}", 1))

    ranges = []
    top = 0
    for row in table.iter(f"{_ODS}table-row"):
        left = 0
        for cell in row:
            last = top + count(cell, "rows-spanned") - 1, left + count(cell, "columns-spanned") - 1
            if last != (top, left):
                ranges.append(((top, left), last))
            left += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")
    return ranges
