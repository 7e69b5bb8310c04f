"""Tables whose columns are set apart by spaces, as in UCI's .data files."""

import csv
import re
from collections import Counter

from fastnet.io.delimited import sample_lines
from fastnet.tables.dates import is_date
from fastnet.tables.spelling import is_number

_WORD = re.compile(rb'"[^"]*"(?!\S)|\S+')


def _words(line: bytes) -> list[bytes]:
    return _WORD.findall(line) if b'"' in line else line.split()


def _is_plain(word: str, separator: str) -> bool:
    return separator not in word or is_number(word) or word.startswith('"')


def is_aligned(data: bytes, separator: str, one_column: bool) -> bool:
    """Whether spaces part the cells, and not `separator`. `one_column` says that one would do."""
    lines = sample_lines(data)
    split = [[word.decode() for word in _words(line.encode())] for line in lines]
    counts = Counter(map(len, split))
    usual, agreeing = counts.most_common(1)[0] if lines else (0, 0)
    if usual < 2 or 2 * agreeing <= len(lines):
        return False
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    words = [word for row in split[1:] or split for word in row]
    if 2 * sum(len(row) > 1 for row in rows) < len(rows):
        is_whole = any(is_number(line.strip()) for line in lines)  # such as 1 200
        return not one_column or (all(map(is_number, words)) and not is_whole)
    # A decimal comma, or a tab before the last column, may pass for the separator.
    could_pass = separator == "," or (separator == "\t" and max(map(len, rows)) == 2)
    if not (could_pass and len(counts) == 1 and all(_is_plain(word, separator) for word in words)):
        return False
    cells = [cell.strip() for row in rows[1:] or rows for cell in row]
    crowded = (cell for cell in cells if not is_number(cell) and not is_date(cell))
    return 2 * sum(sum(map(is_number, cell.split())) > 1 for cell in crowded) >= len(rows)


def with_tabs(data: bytes) -> bytes:
    """Line for line."""
    return b"\n".join(b"\t".join(_words(line)) for line in data.split(b"\n"))
