"""Read a data frame's column as numbers, dates or text."""

import re
import unicodedata
from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastnet.errors import InputError
from fastnet.tables.spelling import MISSING_TEXT, is_missing, parse_number

Numbers = NDArray[np.float64]
MOST_CODES = 12  # "36 months" and "60 months" are fine as categories
MOST_STRAY_WORDS = 5
_WITH_UNIT = re.compile(r"[-+]?[\d.,]+\s?([^\d\s.,]{1,8}[23]?)")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_SHORT_DATE = re.compile(r"(\d\d?)([-./])(\d\d?)\2(\d\d(?:\d\d)?)\b")
_DATE = re.compile(
    rf"(?:\d{{4}}[-./]\d\d?[-./]\d\d?|{_SHORT_DATE.pattern}|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}})(?:,?[ T]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)


class Spellings(NamedTuple):
    """A column's distinct cells, so that each is parsed once."""

    cells: list[str]  # trimmed; "" for a missing one
    codes: NDArray[np.intp]  # for each row


def place(column: pd.Series, row: int) -> str:
    """A file's frame is indexed by line."""
    where = f"line {column.index[row]}" if column.index.name == "line" else f"row {row}"
    return f"{where}, column {column.name!r}"


def _as_text(value: Any) -> str:
    is_whole = isinstance(value, float) and value.is_integer()
    return str(int(value)) if is_whole else unicodedata.normalize("NFC", str(value).strip())


def spellings(column: pd.Series) -> Spellings:
    codes, distinct = pd.factorize(column)
    return Spellings([*map(_as_text, distinct.tolist()), ""], codes % (len(distinct) + 1))


def is_declared_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def text_spellings(column: pd.Series) -> Spellings:
    """Every spelling of "missing" becomes "", unless the column is declared categorical."""
    cells, codes = spellings(column)
    if not is_declared_text(column):
        cells = ["" if cell.lower() in MISSING_TEXT else cell for cell in cells]
    return Spellings(cells, codes)


def _fits(found: Spellings, parsed: list[bool]) -> tuple[int, int]:
    """How many rows parse, and how many neither parse nor are missing."""
    counts = np.bincount(found.codes, minlength=len(parsed))
    strays = [not (ok or is_missing(cell)) for ok, cell in zip(parsed, found.cells, strict=True)]
    return int(counts[parsed].sum()), int(counts[strays].sum())


def kind_of(column: pd.Series) -> str:
    """Number, date or text. A few stray cells do not make a column text: they are refused."""
    if is_declared_text(column):
        return "text"
    if column.dtype.kind in "biufmM":
        return {"b": "text", "M": "date"}.get(column.dtype.kind, "number")
    found, decimal = spellings(column), column.attrs.get("decimal", ".")
    for kind, parses in (
        ("number", lambda cell: parse_number(cell, decimal) is not None),
        ("date", lambda cell: _DATE.fullmatch(cell) is not None),
    ):
        parsed = list(map(parses, found.cells))
        good, stray = _fits(found, parsed)
        few_words = sum(parsed) > MOST_CODES and parsed.count(False) <= MOST_STRAY_WORDS
        if good > stray and (stray <= max(2, good / 9) or few_words):
            return kind
    units = {
        match and match[1]
        for match in map(_WITH_UNIT.fullmatch, filterfalse(is_missing, found.cells))
    }
    if len(found.cells) > MOST_CODES and len(units) == 1 and (unit := units.pop()):
        raise InputError(
            f"column {column.name!r} holds numbers with the unit {unit!r}; remove the unit, or "
            "declare the column categorical (--categorical)"
        )
    return "text"


def _refuse_strays(column: pd.Series, found: Spellings, values: Numbers, kind: str) -> Numbers:
    stray = np.isnan(values) & [not is_missing(cell) for cell in found.cells]
    if stray.any():
        row = int(np.argmax(stray[found.codes]))
        raise InputError(
            f"{place(column, row)}: {found.cells[found.codes[row]]!r} is not a {kind}; correct or "
            "empty the cell, or train with the column declared categorical (--categorical)"
        )
    return values[found.codes]


def numbers(column: pd.Series) -> Numbers:
    """NaN where a cell is missing."""
    if column.dtype.kind in "biuf":
        values = column.to_numpy(np.float64, na_value=np.nan)
    elif column.dtype.kind == "m":
        values = column.dt.total_seconds().to_numpy(np.float64)
    else:
        found, decimal = spellings(column), column.attrs.get("decimal", ".")
        parsed = np.array([parse_number(cell, decimal) for cell in found.cells], np.float64)
        values = _refuse_strays(column, found, parsed, "number")
    if np.isinf(values).any():
        raise InputError(
            f"{place(column, int(np.isinf(values).argmax()))} is infinite; empty the cell"
        )
    return values


def _day_first(column: pd.Series, cells: list[str], known: bool | None) -> bool | None:
    """Whether dates such as 01/02/2024 start with the day. None if there are no such dates."""
    matches = [match for cell in cells if (match := _SHORT_DATE.match(cell))]
    if not matches:
        return known
    day_first, month_first = (any(int(match[part]) > 12 for match in matches) for part in (1, 3))
    if day_first != month_first and known not in (None, day_first):
        raise InputError(
            f"column {column.name!r}: day and month are in the other order than in training; "
            "write the dates as YYYY-MM-DD"
        )
    if day_first != month_first:
        return day_first
    if not day_first and (known is not None or matches[0][2] == "."):
        return known is not False or matches[0][2] == "."
    raise InputError(
        f"column {column.name!r}: dates such as {matches[0][0]!r} could start with the day or the "
        "month; write them as YYYY-MM-DD"
    )


def _days(moments: Any) -> Numbers:
    elapsed = pd.DatetimeIndex(moments).as_unit("us") - pd.Timestamp(0, tz="UTC").as_unit("us")
    return np.asarray(elapsed / pd.Timedelta(days=1), np.float64)


def dates(column: pd.Series, day_first: bool | None) -> tuple[Numbers, bool | None]:
    """Days since 1970, and the order of day and month that was used."""
    if column.dtype.kind == "M":
        return _days(pd.to_datetime(column, utc=True)), day_first
    found = spellings(column)
    day_first = _day_first(column, found.cells, day_first)
    order = r"\3/\1/\4" if day_first else r"\1/\3/\4"
    cells = [
        (_SHORT_DATE.sub(order, cell, 1) if _SHORT_DATE.match(cell) else cell)
        if _DATE.fullmatch(cell)
        else None
        for cell in found.cells
    ]
    moments = pd.to_datetime(
        pd.Series(cells, dtype=object), format="mixed", utc=True, errors="coerce"
    )
    return _refuse_strays(column, found, _days(moments), "date"), day_first
