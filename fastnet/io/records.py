"""Split delimited text into records and count their fields, using arrays of byte offsets.

A *record* is the text of one row. It spans several lines if a quoted cell holds a newline.

This exists so that an error can name the line of a row with too few fields. pandas, which parses
the cells, cannot do that. The csv module could do both jobs, but reading would take five times as
long. Using it only to count the fields would still add 80%.
"""

import csv
import re
from dataclasses import dataclass
from itertools import chain

import numpy as np

from fastnet.base.types import Flags, Indices
from fastnet.errors import InputError

NEWLINE, QUOTE = b'\n"'


@dataclass(frozen=True)
class Records:
    """Records as spans of `data`, which is UTF-8 with a bare newline after every line."""

    data: bytes
    starts: Indices
    stops: Indices
    lines: Indices  # the line on which each record starts, counted from 1
    fields: Indices  # the number of fields in each record

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: slice | Flags | Indices) -> Records:
        columns = (self.starts, self.stops, self.lines, self.fields)
        return Records(self.data, *(column[which] for column in columns))

    def texts(self) -> list[str]:
        spans = zip(self.starts.tolist(), self.stops.tolist(), strict=True)
        return [self.data[start:stop].decode() for start, stop in spans]

    def joined(self) -> bytes:
        """Return the records' bytes end to end. Adjacent records are copied in one slice."""
        gaps = np.flatnonzero(self.starts[1:] != self.stops[:-1])
        runs = zip(self.starts[[0, *gaps + 1]], self.stops[[*gaps, -1]], strict=True)
        return b"".join(self.data[start:stop] for start, stop in runs)

    def with_texts(self, texts: list[str], fields: int) -> Records:
        """Return the same lines with other texts, each of which has this many fields."""
        encoded = [text.encode() for text in texts]
        stops = np.cumsum(list(map(len, encoded)))
        starts = np.append(0, stops[:-1])
        return Records(b"".join(encoded), starts, stops, self.lines, np.full(len(texts), fields))

    def lines_of(self, text: str) -> list[int]:
        """Return the line numbers of the records that are exactly `text`.

        `text` must come from a part of `data` outside these records, as the header does.
        """
        wanted = text.encode()
        if self.data.count(wanted) < 2:  # a single occurrence is the original, not a repeat
            return []
        same_length = self[self.stops - self.starts == len(wanted)]
        pairs = zip(same_length.lines, same_length.texts(), strict=True)
        return [line for line, each in pairs if each == text]


def _read_quoted(lines: Records, first: int, separator: str) -> tuple[int, int]:
    """Parse the record that starts at line index `first`, and count its fields and its lines."""
    rest = (lines.data[lines.starts[n] : lines.stops[n]].decode() for n in range(first, len(lines)))
    # The reader reaches the extra line only if a quote is never closed.
    reader = csv.reader(chain(rest, ["\0"]), delimiter=separator, skipinitialspace=True)
    try:
        fields = len(next(reader))
    except csv.Error as error:
        raise InputError(f"line {first + 1}: {error}; is a quote left open?") from None
    stop = first + reader.line_num
    if stop > len(lines):
        raise InputError(f"line {first + 1} opens a quote that is never closed")
    if stop > first + 1 and all(
        line.count(separator) == fields - 1 > 0 for line in lines[first:stop].texts()
    ):
        raise InputError(
            f"a quote on line {first + 1} joins it to whole rows, down to line {stop}; "
            "remove it, or double it inside a quoted cell"
        )
    return fields, reader.line_num


def _find_lines(data: bytes, separator: str) -> tuple[Records, Indices]:
    """Return each line as a record, and the indices of the lines that need a real parser.

    Those are the lines whose quotes do more than wrap a whole cell.
    """
    bounds = re.escape(separator).encode() + b"\n"
    # Delete each cell that is simply wrapped in quotes, so that separators in it are not counted.
    unwrapped = re.sub(b'"(?<![^%b]")[^"\n]*"(?=[%b])' % (bounds, bounds), b"", data)
    content = bytes(set(range(256)) - {ord(separator), NEWLINE, QUOTE})
    # Keep only separators, newlines and other quotes. A line with no quotes left then has one byte
    # for each of its fields.
    skeleton = np.frombuffer(unwrapped.translate(None, content), np.uint8)
    ends = np.flatnonzero(skeleton == NEWLINE)
    stops = np.flatnonzero(np.frombuffer(data, np.uint8) == NEWLINE) + 1
    numbers = np.arange(1, len(stops) + 1)
    lines = Records(data, np.append(0, stops[:-1]), stops, numbers, np.diff(ends, prepend=-1))
    return lines, np.unique(np.searchsorted(ends, np.flatnonzero(skeleton == QUOTE)))


def _split_off_blanks(records: Records, separator: str) -> tuple[Records, Records]:
    """Return the records that hold something, and those that are blank."""
    blank = separator + ' \t\n"\xa0'
    is_blank = np.isin(np.arange(256), list(blank.encode()))
    raw = np.frombuffer(records.data, np.uint8)
    candidates = np.arange(len(records))
    # The first few bytes rule out nearly all records, so that few need to be decoded.
    for offset in range(8):
        places = np.minimum(records.starts[candidates] + offset, records.stops[candidates] - 1)
        candidates = candidates[is_blank[raw[places]]]
    kept = np.ones(len(records), bool)
    texts = records[candidates].texts()
    # A record of just "" is kept, because it is a row with one missing cell.
    kept[candidates] = [bool(text.lstrip(blank)) or text.strip() == '""' for text in texts]
    return records[kept], records[~kept]


def find_records(data: bytes, separator: str) -> tuple[Records, Records]:
    """Return the records of `data` that hold something, and those that are blank."""
    lines, quoted_lines = _find_lines(data, separator)
    starts_record = np.ones(len(lines), bool)
    for first in quoted_lines.tolist():
        if starts_record[first]:
            lines.fields[first], span = _read_quoted(lines, first, separator)
            lines.stops[first] = lines.stops[first + span - 1]
            starts_record[first + 1 : first + span] = False
    return _split_off_blanks(lines[starts_record], separator)
