"""Read one column of a data frame as numbers, dates or text. Each distinct cell is parsed once."""

import unicodedata
from collections import Counter
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastnet.base.types import Indices, RawArray, Values
from fastnet.errors import InputError, InputTypeError
from fastnet.messages import message, option
from fastnet.tables import dates, quantities
from fastnet.tables.quantities import CellFormat
from fastnet.tables.spelling import MISSING_TEXT, comma_to_point, is_missing, parse_number

# A column with at most this many distinct amounts, such as "36 months" and "60 months", may be
# taken as categories.
MOST_CODES = 12
# A column with more distinct numbers or dates than MOST_CODES keeps its kind despite this many
# distinct cells of another sort, however often they occur.
MOST_STRAY_WORDS = 5


class Spellings(NamedTuple):
    """A column as its distinct cells, and for each row the position of its own among them."""

    distinct: list[str]  # the distinct cells as trimmed text; a missing cell is ""
    codes: NDArray[np.intp]


def _as_text(value: object) -> str:
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return unicodedata.normalize("NFC", str(value).strip())


def _is_nearly_all(counts: Counter[str], matching: set[str]) -> bool:
    """Tell whether nearly all of a column is `matching`. `counts` has each distinct cell's rows.

    The other cells, the *strays*, must be in few rows, or be a few distinct words among many
    matching ones.
    """
    rows = sum(counts[cell] for cell in matching)
    stray_rows = counts.total() - rows
    stray_words = len(counts) - len(matching)
    is_rare = stray_rows < rows and stray_rows <= max(2, rows / 9)
    return is_rare or (len(matching) > MOST_CODES and stray_words <= MOST_STRAY_WORDS)


class Cells:
    """One column of a table, with a cache of what has been parsed. `take` passes the cache on."""

    def __init__(self, series: pd.Series) -> None:
        self.series = series
        self._numbers: dict[CellFormat, Values] = {}

    def take(self, rows: Indices) -> Cells:
        taken = Cells(self.series.iloc[rows])
        taken._numbers = {form: values[rows] for form, values in self._numbers.items()}
        if not self._numbers and "spellings" in vars(self):
            taken.spellings = Spellings(self.spellings.distinct, self.spellings.codes[rows])
        return taken

    @property
    def name(self) -> str:
        return str(self.series.name)

    @property
    def is_categorical(self) -> bool:
        """Whether the user declared the column to be categories."""
        return isinstance(self.series.dtype, pd.CategoricalDtype)

    @property
    def holds_numbers(self) -> bool:
        """Whether the column's type is numeric or boolean, so that there is nothing to parse."""
        return self.series.dtype.kind in "biuf"

    @property
    def holds_objects(self) -> bool:
        """Whether the cells are Python objects other than just text, which could be lists."""
        return self.series.dtype == object and pd.api.types.infer_dtype(self.series) != "string"

    def locate(self, row: int) -> str:
        """Name a cell for a message. A frame that was read from a file is indexed by line."""
        index = self.series.index
        where = f"line {index[row]}" if index.name == "line" else f"row {row}"
        return f"{where}, column {self.series.name!r}"

    @cached_property
    def spellings(self) -> Spellings:
        try:
            codes, distinct = pd.factorize(self.series)
        except TypeError, NotImplementedError:
            raise InputTypeError(f"column {self.name!r} holds lists or records; drop it") from None
        return Spellings([*map(_as_text, distinct.tolist()), ""], codes % (len(distinct) + 1))

    @property
    def words(self) -> Spellings:
        """The spellings, with each word for "missing" as "", unless the column is categorical."""
        distinct, codes = self.spellings
        if not self.is_categorical:
            distinct = ["" if cell.lower() in MISSING_TEXT else cell for cell in distinct]
        return Spellings(distinct, codes)

    @cached_property
    def comparable(self) -> RawArray:
        """A number for each row, which is equal where the cells are."""
        if self.holds_numbers and isinstance(self.series.dtype, np.dtype):
            return self.series.to_numpy()
        if self.holds_numbers:
            return self.series.to_numpy(np.float64, na_value=np.nan)
        return pd.factorize(self.series)[0]

    def as_spelt(self) -> NDArray[np.object_]:
        """Return each cell as text, with none trimmed or taken for missing."""
        codes, distinct = pd.factorize(self.series)
        texts = [each if isinstance(each, str) else _as_text(each) for each in distinct.tolist()]
        return np.array([*texts, ""], object)[codes]

    def _count_filled(self) -> Counter[str]:
        """Count the rows of each distinct cell that is not missing."""
        distinct, codes = self.spellings
        counts: Counter[str] = Counter()
        for cell, count in zip(distinct, np.bincount(codes).tolist(), strict=False):
            if not is_missing(cell):
                counts[cell] += count
        return counts

    def with_decimal_points(self) -> pd.Series:
        """Respell a column that has decimal commas, so that it reads the same with points."""
        counts = self._count_filled()
        distinct, codes = self.spellings
        respelt = {cell: point for cell in counts if (point := comma_to_point(cell))}
        dotted = {cell for cell in counts.keys() - respelt.keys() if parse_number(cell) is not None}
        if _is_nearly_all(counts, set(respelt)):
            # Mark a stray cell with a decimal point, so that it fails to parse later. It is not
            # refused here, because the user may yet drop the column.
            respelt |= {cell: f"{cell} (a point among decimal commas)" for cell in dotted}
            dtype = "object"
        elif dotted and _is_nearly_all(counts, dotted | respelt.keys()):
            # In a file with decimal commas, cells like 1.1 and 1.10 are category codes, not
            # numbers.
            respelt = dict.fromkeys(filter(is_missing, distinct), "")
            dtype = "category"
        else:
            return self.series
        values = np.array([respelt.get(cell, cell) or np.nan for cell in distinct], object)
        return pd.Series(values[codes], self.series.index, dtype, self.series.name)

    @cached_property
    def _iso_days(self) -> Values:
        """For each distinct cell, its days since 1970 if it is an ISO date, and otherwise NaN."""
        return dates.parse_iso_dates(self.spellings.distinct)

    @cached_property
    def format(self) -> CellFormat | None:
        """How the cells spell numbers or dates, or None if they are text.

        A few stray cells do not make a column text. They are refused when it is parsed.
        """
        kind = self.series.dtype.kind
        if self.is_categorical or kind == "b":
            return None
        if kind in "iufmM":
            return CellFormat(kind == "M", quantities.LONG_CLOCK if kind == "m" else "")
        distinct = self.spellings.distinct
        others = np.flatnonzero(np.isnan(self._iso_days))
        if len(others) < len(distinct) and all(is_missing(distinct[code]) for code in others):
            return CellFormat(is_date=True)
        return self._judge_spellings(self._count_filled())

    def _judge_spellings(self, counts: Counter[str]) -> CellFormat | None:
        """Return the format that nearly all cells have: numbers, dates or clock times, or None."""
        plain = {cell for cell in counts if parse_number(cell) is not None}
        if _is_nearly_all(counts, plain):
            signs = Counter(quantities.notation_of(cell) for cell in counts if cell in plain)
            return CellFormat(notation=max(filter(None, signs), key=signs.__getitem__, default=""))
        if _is_nearly_all(counts, set(filter(dates.is_date, counts))):
            try:
                return CellFormat(is_date=True, day_first=dates.find_day_first(counts))
            except InputError as error:
                raise InputError(f"column {self.name!r}: {error}") from None
        for clock in (quantities.LONG_CLOCK, quantities.SHORT_CLOCK):
            times = {
                cell for cell in counts if ":" in cell and quantities.notation_of(cell) == clock
            }
            if _is_nearly_all(counts, times):
                return CellFormat(notation=clock)
        self._refuse_measures(counts, plain)
        return None

    def _how_to_declare(self) -> str:
        declared = option("categorical", [self.series.name])
        return message(t"declare the column a category (for a file, {declared})")

    def _refuse_measures(self, counts: Counter[str], plain: set[str]) -> None:
        """Refuse a column of amounts with units, which as categories would lose their order.

        `plain` holds the cells that are plain numbers. A few amounts that repeat may pass as
        categories, unless they are bounds such as "<5" among plain numbers.
        """
        measures = quantities.find_measures(counts.keys() - plain)
        is_censored = len(plain) > 1 and any(map(quantities.is_bound, measures))
        is_repetitive = len(counts) <= MOST_CODES and counts.total() >= 2 * len(counts) - 1
        are_codes = is_repetitive and not is_censored
        if measures and not are_codes and _is_nearly_all(counts, measures | plain):
            example = next(cell for cell in counts if cell in measures)
            raise InputError(
                t"column {self.name!r} holds amounts such as {example!r}, which is not a plain "
                t"number; write them as numbers in one unit, or {self._how_to_declare()}"
            )

    def _parse_cell(self, cell: str, form: CellFormat) -> float | None:
        if form.is_date:
            value = dates.parse_date(cell, form.day_first)
        else:
            value = quantities.parse_quantity(cell, form.notation)
        if value is None and not is_missing(cell):
            wanted = "date" if form.is_date else "number"
            notation = f" in {form.notation}" if form.notation else ""
            raise InputError(
                t"{cell!r} is not a {wanted}{notation}; correct or empty the cell, or train again "
                t"and {self._how_to_declare()}"
            )
        return value

    def _parse_text(self, form: CellFormat) -> Values:
        distinct, codes = self.spellings
        parsed = self._iso_days.copy() if form.is_date else np.full(len(distinct), np.nan)
        for code in np.flatnonzero(np.isnan(parsed)).tolist():
            try:
                parsed[code] = self._parse_cell(distinct[code], form)
            except InputError as error:
                raise InputError(t"{self.locate(int((codes == code).argmax()))}: {error}") from None
        return parsed[codes]

    def _parse(self, form: CellFormat) -> Values:
        kind = self.series.dtype.kind
        if kind == "M" and form.is_date:
            return dates.days_since_1970(pd.DatetimeIndex(self.series))
        # A typed column counts seconds, and the unit of a short clock such as 1:30 is unknown.
        if kind in "biufm" and not form.is_date and form.notation != quantities.SHORT_CLOCK:
            typed = self.series.dt.total_seconds() if kind == "m" else self.series
            return typed.to_numpy(np.float64, na_value=np.nan)
        return self._parse_text(form)

    def numbers(self, form: CellFormat) -> Values:
        """Return a number for each row: seconds for durations, days for dates, NaN if missing."""
        if form in self._numbers:
            return self._numbers[form]
        values = self._parse(form)
        if np.isinf(values).any():
            row = int(np.isinf(values).argmax())
            raise InputError(f"{self.locate(row)} is infinite; empty the cell")
        if not self.holds_numbers:  # Caching a numeric column would cost memory and save nothing.
            self._numbers[form] = values
        return values
