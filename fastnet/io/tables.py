"""Read a table's file as a data frame: delimited text, a workbook, Parquet or ARFF.

For a text file, the frame's index holds each row's line number, so that errors can name it.
`delimited.py` defines *title*, *header* and *record*. Start reading at `read_table`.
"""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Collection, Sequence
from compression import zstd
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.errors import EmptyDataError, ParserError

from fastnet.base.types import Indices
from fastnet.errors import InputError, attempt_all
from fastnet.io import delimited
from fastnet.io.aligned import is_aligned, with_tabs
from fastnet.io.decimal_marks import Evidence, find_decimal_mark
from fastnet.io.delimited import Sample, sample_columns
from fastnet.io.more_headers import skip_more_headers
from fastnet.io.ragged import even_out
from fastnet.io.records import Records, find_records
from fastnet.io.typed_tables import read_arff, read_parquet
from fastnet.io.workbooks import WORKBOOK_SUFFIXES, read_sheet
from fastnet.messages import join, list_some, message, option
from fastnet.tables.frames import distinct_names, find_column, loosely
from fastnet.tables.spelling import MISSING_NUMBER, is_number

DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".zst": zstd.decompress,
}
# The words for a missing number, in each letter case, since pandas matches them exactly.
_MISSING = {
    spell(word) for word in MISSING_NUMBER for spell in (str.lower, str.upper, str.title)
} | {"NaN"}
_PADDED = re.compile(r"0\d+")
_ARFF = re.compile(rb"(?:\s|%[^\n]*\n)*+@relation\s", re.IGNORECASE)
_LIBSVM_ROW = re.compile(r"(?i)[-+\d.,e]++(?: +qid:\d+)?(?:[ \t]+\d+:[-+\d.e]++)*\s*(?:#.*\s*)?")
_FILE_FAULTS = (InputError, csv.Error, ParserError, EmptyDataError, UnicodeError)


@dataclass(frozen=True)
class Dialect:
    """Options for reading a table's file. A `decimal`, `header` or `sheet` of None is guessed."""

    encoding: str = "utf-8"
    decimal: str | None = None
    header: bool | None = None
    categorical: Collection[str] = ()  # columns to read as categories, whatever they hold
    skip_unlabelled: bool = False  # whether rows with no target are left out, instead of refused
    sheet: str | None = None  # It names one of a workbook's sheets.
    # These columns, by name or position, keep their spelling even if they look numeric.
    as_text: Collection[str] = ()
    with_words: Collection[str] = ()  # These columns are known to have words among their numbers.
    one_column: bool = False  # whether a table of one column is acceptable, as it may be to predict
    usual_decimal: str | None = None  # the decimal mark to assume if the cells do not show it
    # Whether to keep rows whose cells are all empty. Prediction does, to give one result per row.
    empty_rows: bool = False


class TableFile(NamedTuple):
    """A table that was read from a file, with what was found out about that file."""

    frame: pd.DataFrame
    decimal: str | None = None
    header: bool = True
    notes: Sequence[str] = ()
    encoding: str | None = None  # Only a text file has one.


def _read_as_utf8(path: Path, encoding: str) -> bytes:
    """Return a file's text as UTF-8, decompressed, with a bare newline after every line."""
    data = path.read_bytes()
    if decompress := DECOMPRESSORS.get(path.suffix.lower()):
        try:
            data = decompress(data)
        except (EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError) as error:
            raise InputError(f"it is not a sound {path.suffix} file: {error}") from None
    examples = [option("encoding", name) for name in ("cp1252", "utf-16")]
    cure = message(t"save it as UTF-8 CSV, or give its encoding, such as {join(examples, ' or ')}")
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(t"line {line} is not {encoding} text; {cure}") from None
    except LookupError:
        raise InputError(f"unknown text encoding {encoding!r}") from None
    if "\0" in text:
        raise InputError(t"it holds zero bytes, so it is not {encoding} text; {cure}")
    text = io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)
    return (text if text.endswith("\n") else text + "\n").encode()


def _parse(records: Records, separator: str, decimal: str, text: set[int]) -> pd.DataFrame:
    """Parse the records with pandas, into a frame whose columns are named 0, 1, 2 and so on.

    The columns whose positions are in `text` stay as strings, for `tables/cells.py` to interpret.
    """
    places = range(records.fields[0])
    if decimal == separator:  # pandas cannot read such numbers.
        decimal, text = ".", set(places)
    missing: Any = {place: {""} if place in text else _MISSING for place in places}
    frame: pd.DataFrame = pd.read_csv(
        io.BytesIO(records.joined()),
        engine="c",
        sep=separator,
        header=None,
        decimal=decimal,
        skipinitialspace=True,
        skip_blank_lines=False,
        dtype=dict.fromkeys(text, object),
        keep_default_na=False,
        na_values=missing,
        low_memory=False,
    )
    frame.index = pd.Index(records.lines, name="line")
    return frame


def _text_columns(names: list[str], sample: Sample, as_text: Collection[str]) -> set[int]:
    """Return the positions of the columns that pandas must leave as strings.

    They are those named in `as_text`, and those with a sampled cell that is not a number or that
    has leading zeros. pandas would otherwise turn "true" into a boolean, and 007 into 7.
    """
    asked = {loosely(name) for name in as_text}
    return {
        place
        for place, (name, column) in enumerate(zip(names, sample, strict=False))
        if {loosely(name), str(place), str(place - len(names))} & asked
        or not all(is_number(cell) or cell in _MISSING for cell in set(column))
        or any(map(_PADDED.fullmatch, set(column)))
    }


def _name_columns(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Name the columns. Drop any with neither a name nor a value: a stray separator made it."""
    names = (names + [""] * frame.shape[1])[: frame.shape[1]]
    kept = [place for place, name in enumerate(names) if name or frame[place].notna().any()]
    return frame.iloc[:, kept].set_axis([names[p] or f"unnamed {p}" for p in kept], axis=1)


def _empty_rows(records: Records, blanks: Records, columns: int) -> Indices:
    """Return the line numbers of the blank records that count as rows of missing cells.

    With several columns, those are the ones with a separator, such as ",,". With one column, they
    are the blank lines before the last row.
    """
    if columns > 1:
        return blanks.lines[blanks.fields > 1]
    return blanks[blanks.lines < records.lines.max(initial=0)].lines


def _read_text(
    path: Path, data: bytes, separator: str, dialect: Dialect, spelt: str = ""
) -> TableFile:
    """Read delimited text. `spelt` is the separator in the user's file, if that was replaced."""
    records, blanks = find_records(data, separator)
    if not records:
        raise InputError("it is empty")
    titles = delimited.count_title_records(records, separator, dialect.header)
    records, mended = even_out(records[titles:], separator, spelt)
    top = records.lines[0]
    first = records[:1].texts()[0]
    names = delimited.cells_of(first, separator)
    sample = sample_columns(records, separator, first)
    header = delimited.has_header(names, sample) if dialect.header is None else dialect.header
    if header is None:
        yes, no = option("header", True), option("header", False)
        raise InputError(t"line {top} could be names or data; give {yes} or {no}")
    headers: list[int] = []
    if header:
        records, names, headers = skip_more_headers(
            records[1:], first, separator, dialect.with_words
        )
        if headers and records:
            sample = sample_columns(records, separator)
    else:
        sample = sample_columns(records, separator)
        names = [str(place) for place in range(len(names))]
        if not any(sample[-1]):  # Every row ends with a stray separator.
            names[-1] = ""
    blanks = blanks[blanks.lines > (top if header or titles else 0)]
    empty = _empty_rows(records, blanks, len(names)) if dialect.empty_rows else blanks.lines[:0]
    if not records and not len(empty):
        raise InputError("it has a header but no rows")
    decimal = dialect.decimal or find_decimal_mark(
        list(map(Evidence.of, sample)), separator, dialect.usual_decimal
    )
    frame = pd.DataFrame(columns=range(len(names)), index=pd.Index([], int, name="line"))
    if records:
        delimited.refuse_totals(records, separator)
        frame = _parse(records, separator, decimal, _text_columns(names, sample, dialect.as_text))
    frame = _name_columns(frame, names)
    if len(empty):
        frame = frame.reindex(pd.Index(np.union1d(frame.index, empty), name="line"))
    above, below = records.lines.min(initial=top), records.lines.max(initial=0)
    blank = len(np.setdiff1d(blanks.lines[(above < blanks.lines) & (blanks.lines < below)], empty))
    notes = [f"{path.name}: {note}" for note in mended]
    if headers:
        lines = list_some(list(map(str, headers)), 5)
        notes.append(f"{path.name}: skipped another header row, on line {lines}.")
    if titles:
        notes.append(f"{path.name}: skipped the title above line {top}.")
    if not header:
        notes.append(f"{path.name} has no header, so its columns are numbered from 0.")
    if blank:
        notes.append(f"{path.name}: skipped {blank:,} blank row(s) between others.")
    return TableFile(frame, decimal, header, notes)


def _is_libsvm(data: bytes) -> bool:
    """Tell whether the text is in libsvm's format, which is a label and then index:value pairs.

    Exactly one colon on every line is more likely a time of day, and does not count.
    """
    lines = [line for line in delimited.sample_lines(data) if not line.startswith("#")]
    pairs = {line.count(":") for line in lines}
    return max(pairs, default=0) > 0 and pairs != {1} and all(map(_LIBSVM_ROW.fullmatch, lines))


def _read_file(path: Path, dialect: Dialect) -> TableFile:
    if path.suffix.lower() in (".parquet", ".pq"):
        return TableFile(read_parquet(path, dialect.as_text))
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        # The columns in `as_text` help to choose the sheet. But when predicting, which is when
        # `empty_rows` is set, the sheet need not have them all: it may lack the target.
        named = () if dialect.empty_rows else dialect.as_text
        data, decimal, notes = read_sheet(path, dialect.sheet, named, dialect.decimal)
        table = _read_text(path, data, "\t", replace(dialect, decimal=decimal))
        return table._replace(notes=[*notes, *table.notes])
    data = _read_as_utf8(path, dialect.encoding)
    return _read_text_file(path, data, dialect)._replace(encoding=dialect.encoding)


def _read_text_file(path: Path, data: bytes, dialect: Dialect) -> TableFile:
    if _ARFF.match(data):
        return TableFile(read_arff(data.decode()))
    if _is_libsvm(data):
        raise InputError(
            "it is in libsvm's format, which does not say how many columns it has; in Python, read "
            "it with sklearn.datasets.load_svmlight_files and give the rows to fastnet.train"
        )
    separator = delimited.find_separator(data, dialect.decimal)
    if is_aligned(data, separator, dialect.one_column):
        return _read_text(path, with_tabs(data), "\t", dialect, spelt=" ")
    return _read_text(path, data, separator, dialect)


def read_table(path: Path, dialect: Dialect) -> TableFile:
    """Read a table's file of any format. An error names the file."""
    try:
        table = _read_file(path, replace(dialect, as_text=[*dialect.as_text, *dialect.categorical]))
        names = distinct_names(table.frame.columns)
        for name in attempt_all(partial(find_column, names, each) for each in dialect.categorical):
            table.frame[name] = table.frame[name].astype("category")
    except _FILE_FAULTS as error:
        raise InputError(t"{path}: {error}") from None
    return table
