"""Read one column of a data frame as numbers, dates or text. Each distinct cell is parsed once."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastnet.base.types import Flags, Indices, RawArray, Values
from fastnet.errors import InputError, InputTypeError
from fastnet.messages import message, option
from fastnet.tables import dates, quantities
from fastnet.tables.compounds import COMPOUNDS, SECONDS
from fastnet.tables.formats import find_format
from fastnet.tables.quantities import CellFormat
from fastnet.tables.spelling import MISSING_TEXT, is_missing, is_number
from fastnet.tables.terms import Terms, count_terms

# A file's reader adds this to a cell such as 1.5 in a column of decimal commas, to have it refused.
STRAY_POINT = " (a point among decimal commas)"


class Spellings(NamedTuple):
    """A column as its distinct cells, and for each row the position of its own among them."""

    distinct: list[str]  # the distinct cells as trimmed text; a missing cell is ""
    codes: NDArray[np.intp]


class Reading(NamedTuple):
    """A column that was read as numbers or dates. Each array has an entry for each row."""

    values: Values  # seconds for durations, days for dates, and NaN where there is no number
    # What a cell holds beside its value, such as "ask the agent", the ">" of >20, or an unusual
    # unit. It is "" for an ordinary cell, and None if they all are.
    words: NDArray[np.object_] | None = None
    offsets: Values | None = None  # each date's `dates.Moment.offset`, or None if none has one

    def take(self, rows: Indices) -> Reading:
        values, words, offsets = self
        return Reading(
            values[rows],
            None if words is None else words[rows],
            None if offsets is None else offsets[rows],
        )


def _as_text(value: object) -> str:
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return unicodedata.normalize("NFC", str(value).strip())


class Cells:
    """One column of a table, with a cache of what has been parsed. `take` passes the cache on."""

    def __init__(self, series: pd.Series) -> None:
        self.series = series
        self._readings: dict[CellFormat, Reading] = {}

    @classmethod
    def of_texts(cls, texts: Sequence[str]) -> Cells:
        return cls(pd.Series(texts, dtype=object))

    def respelt(self, texts: NDArray[np.object_]) -> Cells:
        """Return a column of the same name and rows that holds these texts."""
        return Cells(pd.Series(texts, self.series.index, object, self.series.name))

    def take(self, rows: Indices) -> Cells:
        taken = Cells(self.series.iloc[rows])
        taken._readings = {form: reading.take(rows) for form, reading in self._readings.items()}
        if not self._readings and "spellings" in vars(self):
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
        series = self.series
        if series.dtype == object and pd.api.types.infer_dtype(series) == "datetime":
            series = series.map(str, na_action="ignore")  # Equal instants may differ in their zone.
        try:
            codes, distinct = pd.factorize(series)
        except TypeError, NotImplementedError:
            cure = option("drop", [self.name])
            raise InputTypeError(
                t"column {self.name!r} holds lists or records; give {cure}"
            ) from None
        return Spellings([*map(_as_text, distinct.tolist()), ""], codes % (len(distinct) + 1))

    @property
    def words(self) -> Spellings:
        """The spellings, with each word for "missing" as "", unless the column is categorical."""
        distinct, codes = self.spellings
        if not self.is_categorical:
            distinct = ["" if cell.lower() in MISSING_TEXT else cell for cell in distinct]
        return Spellings(distinct, codes)

    @cached_property
    def terms(self) -> list[Terms]:
        """The words and other terms of each distinct cell, for a column of free text."""
        return list(count_terms(self.words.distinct))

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

    def count_filled(self) -> Counter[str]:
        """Count the rows of each distinct cell that is not missing."""
        distinct, codes = self.spellings
        counts: Counter[str] = Counter()
        for cell, count in zip(distinct, np.bincount(codes).tolist(), strict=False):
            if count and not is_missing(cell):
                counts[cell] += count
        return counts

    @cached_property
    def _iso_dates(self) -> Values:
        """For each distinct cell, its days and its offset if it is an ISO date, or else NaN."""
        return dates.parse_iso_dates(self.spellings.distinct)

    @cached_property
    def format(self) -> CellFormat | None:
        """How most of the cells spell numbers or dates, or None if they are text."""
        kind = self.series.dtype.kind
        if self.is_categorical or kind == "b":
            return None
        if kind in "iufmM":
            return CellFormat(kind == "M", quantities.LONG_CLOCK if kind == "m" else "")
        distinct = self.spellings.distinct
        others = np.flatnonzero(np.isnan(self._iso_dates[:, 0]))
        if len(others) < len(distinct) and all(is_missing(distinct[code]) for code in others):
            return CellFormat(is_date=True)
        try:
            return find_format(self.count_filled())
        except InputError as error:
            raise InputError(
                t"column {self.name!r}: {error}, or {self._how_to_declare()}"
            ) from None

    @property
    def are_padded_codes(self) -> bool:
        """Whether the cells are whole numbers with leading zeros, as zip codes are.

        Padding gives codes one length, so a stray 07 among amounts of all sizes does not count.
        """
        if self.holds_numbers or self.format != CellFormat():
            return False
        distinct = self.spellings.distinct
        lengths = {len(cell) for cell in distinct[:-1] if cell[:1] == "0" and cell[1:].isdecimal()}
        if not lengths or any("." in cell and is_number(cell) for cell in distinct):
            return False
        return 2 * sum(len(cell) in lengths for cell in distinct) >= len(distinct) - 1

    def _how_to_declare(self) -> str:
        declared = option("categorical", [self.name])
        return message(t"read the column as categories with {declared}")

    def _read_cell(self, cell: str, form: CellFormat) -> tuple[float, float, str]:
        """Return one cell's part of a `Reading`: its value, its offset and its word."""
        if is_missing(cell):
            return np.nan, np.nan, ""
        if cell.endswith(STRAY_POINT):
            raise InputError(t"{cell!r} is not a number; correct it, or {self._how_to_declare()}")
        if form.is_date:
            moment = dates.parse_date(cell, form.day_first)
            return (*moment, "") if moment else (np.nan, np.nan, cell)
        value, word = quantities.parse_quantity(cell, form.notation) or (np.nan, cell)
        return value, np.nan, word

    def _read_text(self, form: CellFormat) -> Reading:
        distinct, codes = self.spellings
        parsed = self._iso_dates.copy() if form.is_date else np.full((len(distinct), 2), np.nan)
        words = [""] * len(distinct)
        for code in np.flatnonzero(np.isnan(parsed[:, 0])).tolist():
            try:
                parsed[code, 0], parsed[code, 1], words[code] = self._read_cell(
                    distinct[code], form
                )
            except InputError as error:
                raise InputError(t"{self.locate(int((codes == code).argmax()))}: {error}") from None
        values, offsets = parsed.T
        return Reading(
            values[codes],
            np.array(words, object)[codes] if any(words) else None,
            None if np.isnan(offsets).all() else offsets[codes],
        )

    def read(self, form: CellFormat) -> Reading:
        """Read every cell in this format, and keep as a word whatever does not fit it."""
        kind = self.series.dtype.kind
        if (
            kind in "biuf"
            and not form.is_date
            and not quantities.unit_of_plain_number(form.notation)
        ):
            # Caching a numeric column would cost memory and save nothing.
            return Reading(self.series.to_numpy(np.float64, na_value=np.nan))
        if form in self._readings:
            return self._readings[form]
        if kind == "M" and form.is_date:
            moments = pd.DatetimeIndex(self.series)
            reading = Reading(dates.days_since_1970(moments), offsets=dates.offsets_of(moments))
        elif kind == "m" and form.notation in ("", quantities.LONG_CLOCK, SECONDS):
            reading = Reading(self.series.dt.total_seconds().to_numpy(np.float64, na_value=np.nan))
        else:
            reading = self._read_text(form)
        self._readings[form] = reading
        return reading

    def _may_omit_unit(self, form: CellFormat) -> bool:
        """Tell whether a plain number surely means what 68 does for a column of "68 bhp".

        It does not where the cells had several fields or units, as 1:30 and 1h 30m have. But a
        column of a numeric type counts seconds, as one of a duration's type does.
        """
        if form.notation == quantities.LONG_CLOCK:
            return self.holds_numbers
        return not form.is_clock and form.notation not in COMPOUNDS

    def read_without_words(self, form: CellFormat, needs_unit: bool = False) -> Reading:
        """Read every cell in this format, or refuse the first that does not fit it."""
        reading = self.read(form)
        if reading.words is None:
            return reading
        is_word = reading.words != ""
        if self._may_omit_unit(form) and not needs_unit:
            is_word &= reading.words != quantities.NO_UNIT
        if not is_word.any():
            return reading
        row = int(is_word.argmax())
        distinct, codes = self.spellings
        wanted = "date" if form.is_date else "number"
        notation = f" in {form.notation}" if form.notation else ""
        others = f", and neither are {is_word.sum() - 1:,} more" if is_word.sum() > 1 else ""
        raise InputError(
            t"{self.locate(row)}: {distinct[codes[row]]!r} is not a {wanted}{notation}{others}; "
            t"correct or empty the cell, or train again and {self._how_to_declare()}"
        )

    def refuse_infinite(self, is_infinite: Flags) -> None:
        if is_infinite.any():
            raise InputError(
                f"{self.locate(int(is_infinite.argmax()))} is infinite; empty the cell"
            )

    def numbers(self, form: CellFormat) -> Values:
        """Return a finite number for each row, or NaN if it is missing. Refuse any other cell."""
        values = self.read_without_words(form, needs_unit=True).values
        self.refuse_infinite(np.isinf(values))
        return values
