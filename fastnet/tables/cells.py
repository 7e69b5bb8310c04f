"""Read a data frame's column as numbers, dates or text."""

import unicodedata
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastnet.errors import InputError, InputTypeError
from fastnet.tables import quantities
from fastnet.tables.dates import find_day_first, is_date, parse_date
from fastnet.tables.spelling import MISSING_TEXT, comma_to_point, is_missing, parse_number

Numbers = NDArray[np.float64]
MOST_CODES = 12  # "36 months" and "60 months" are fine as categories
MOST_STRAY_WORDS = 5


class Spellings(NamedTuple):
    """A column's distinct cells, so that each is parsed once."""

    cells: list[str]  # trimmed; "" for a missing one
    codes: NDArray[np.intp]  # for each row


class Reading(NamedTuple):
    """How a column's cells are read."""

    kind: str  # number, date or text
    notation: str = ""  # see `quantities`
    day_first: bool | None = None


def place(column: pd.Series, row: int) -> str:
    """A file's frame is indexed by line."""
    where = f"line {column.index[row]}" if column.index.name == "line" else f"row {row}"
    return f"{where}, column {column.name!r}"


def _as_categories(column: pd.Series) -> str:
    return f"declare the column a category (for a file, categorical=[{column.name!r}])"


def _as_text(value: Any) -> str:
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value)) if is_whole else unicodedata.normalize("NFC", str(value).strip())


def spellings(column: pd.Series) -> Spellings:
    try:
        codes, distinct = pd.factorize(column)
    except TypeError, NotImplementedError:
        raise InputTypeError(f"column {column.name!r} holds lists or records; drop it") from None
    return Spellings([*map(_as_text, distinct.tolist()), ""], codes % (len(distinct) + 1))


def as_spelt(column: pd.Series) -> NDArray[Any]:
    """Each cell as text, with none trimmed or taken for missing."""
    codes, distinct = pd.factorize(column)
    texts = [each if isinstance(each, str) else _as_text(each) for each in distinct.tolist()]
    return np.array([*texts, ""], object)[codes]


def is_declared_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def text_spellings(column: pd.Series) -> Spellings:
    """Every spelling of "missing" becomes "", unless the column is declared categorical."""
    cells, codes = spellings(column)
    if not is_declared_text(column):
        cells = ["" if cell.lower() in MISSING_TEXT else cell for cell in cells]
    return Spellings(cells, codes)


def _prevails(counts: Counter[str], good: set[str]) -> bool:
    """Whether the other cells are strays: they are rare, or a few words among many values."""
    rows = sum(counts[cell] for cell in good)
    strays, words = counts.total() - rows, len(counts) - len(good)
    is_rare = strays < rows and strays <= max(2, rows / 9)
    return is_rare or (len(good) > MOST_CODES and words <= MOST_STRAY_WORDS)


def _refuse_measures(column: pd.Series, counts: Counter[str], plain: set[str]) -> None:
    """As categories, amounts would lose their order, and a new one would mean nothing."""
    measures = quantities.find_measures(counts.keys() - plain)
    is_censored = len(plain) > 1 and any(map(quantities.is_bound, measures))
    are_codes = (
        len(counts) <= MOST_CODES and counts.total() >= 2 * len(counts) - 1 and not is_censored
    )
    if measures and not are_codes and _prevails(counts, measures | plain):
        example = next(cell for cell in counts if cell in measures)
        raise InputError(
            f"column {column.name!r} holds amounts such as {example!r}, which is not a plain "
            f"number; write them as numbers in one unit, or {_as_categories(column)}"
        )


def _count_filled(spelt: Spellings) -> Counter[str]:
    counts: Counter[str] = Counter()
    for cell, count in zip(spelt.cells, np.bincount(spelt.codes).tolist(), strict=False):
        if not is_missing(cell):
            counts[cell] += count
    return counts


def with_decimal_points(column: pd.Series) -> pd.Series:
    """A column of a file that has decimal commas, such that it reads the same with points."""
    cells, codes = spelt = spellings(column)
    counts = _count_filled(spelt)
    respelt = {cell: point for cell in counts if (point := comma_to_point(cell))}
    dotted = {cell for cell in counts.keys() - respelt.keys() if parse_number(cell) is not None}
    dtype = "object"
    if _prevails(counts, set(respelt)):
        # Such a stray is refused when it is read, which a dropped column never is.
        respelt |= {cell: f"{cell} (a point among decimal commas)" for cell in dotted}
    elif dotted and _prevails(counts, dotted | respelt.keys()):  # codes, such as 1.1 and 1.10
        respelt, dtype = dict.fromkeys(filter(is_missing, cells), ""), "category"
    else:
        return column
    values = np.array([respelt.get(cell, cell) or np.nan for cell in cells], object)
    return pd.Series(values[codes], column.index, dtype, column.name)


def find_reading(column: pd.Series) -> Reading:
    """A few stray cells do not make a column text: they are refused when it is read."""
    if is_declared_text(column) or column.dtype.kind == "b":
        return Reading("text")
    if column.dtype.kind in "iufmM":
        kind = column.dtype.kind
        return Reading("date" if kind == "M" else "number", quantities.LONG_CLOCK * (kind == "m"))
    counts = _count_filled(spellings(column))
    plain = {cell for cell in counts if parse_number(cell) is not None}
    if _prevails(counts, plain):
        currencies = Counter(quantities.notation_of(cell) for cell in counts if cell in plain)
        return Reading(
            "number", max(filter(None, currencies), key=currencies.__getitem__, default="")
        )
    if _prevails(counts, set(filter(is_date, counts))):
        try:
            return Reading("date", day_first=find_day_first(counts))
        except InputError as error:
            raise InputError(f"column {column.name!r}: {error}") from None
    for clock in (quantities.LONG_CLOCK, quantities.SHORT_CLOCK):
        times = {cell for cell in counts if ":" in cell and quantities.notation_of(cell) == clock}
        if _prevails(counts, times):
            return Reading("number", clock)
    _refuse_measures(column, counts, plain)
    return Reading("text")


def _parse(column: pd.Series, reading: Reading) -> Numbers:
    cells, codes = spellings(column)
    parsed = []
    for code, cell in enumerate(cells):
        try:
            if reading.kind == "date":
                value = parse_date(cell, reading.day_first)
            else:
                value = quantities.parse_quantity(cell, reading.notation)
            if value is None and not is_missing(cell):
                notation = reading.notation and f" in {reading.notation}"
                raise InputError(
                    f"{cell!r} is not a {reading.kind}{notation}; correct or empty the cell, or "
                    f"train again and {_as_categories(column)}"
                )
        except InputError as error:
            raise InputError(f"{place(column, int((codes == code).argmax()))}: {error}") from None
        parsed.append(value)
    return np.array(parsed, np.float64)[codes]


def read_values(column: pd.Series, reading: Reading) -> Numbers:
    """Numbers, with durations in seconds, or days since 1970. NaN where a cell is missing."""
    kind = column.dtype.kind
    counts_seconds = reading.kind == "number" and reading.notation != quantities.SHORT_CLOCK
    if kind == "M" and reading.kind == "date":
        moments = pd.DatetimeIndex(column).to_numpy("M8[us]")  # in UTC, if it has a zone
        values = (moments - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    elif kind == "m" and counts_seconds:
        values = column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
    elif kind in "biuf" and counts_seconds:
        values = column.to_numpy(np.float64, na_value=np.nan)
    else:
        values = _parse(column, reading)
    if np.isinf(values).any():
        row = int(np.isinf(values).argmax())
        raise InputError(f"{place(column, row)} is infinite; empty the cell")
    return np.asarray(values, np.float64)
