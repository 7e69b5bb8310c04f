"""Read tables whose columns are separated by spaces, as in UCI's .data files."""

import csv
import re
from collections import Counter

from fastnet.io.delimited import sample_lines
from fastnet.tables.dates import is_date
from fastnet.tables.spelling import is_number

_WORD = re.compile(rb'"[^"]*"(?!\S)|\S+')


def _words(line: bytes) -> list[bytes]:
    """Split a line at its spaces, except for those inside quotes."""
    return _WORD.findall(line) if b'"' in line else line.split()


def _could_be_cell(word: str, separator: str) -> bool:
    """Tell whether a word could be one cell: it lacks `separator`, is a number, or is quoted."""
    return separator not in word or is_number(word) or word.startswith('"')


def is_aligned(data: bytes, separator: str, one_column: bool) -> bool:
    """Tell whether the cells are separated by spaces rather than by `separator`.

    `one_column` says whether the caller would accept a table of a single column.
    """
    lines = sample_lines(data)
    split = [[word.decode() for word in _words(line.encode())] for line in lines]
    counts = Counter(map(len, split))
    usual, agreeing = counts.most_common(1)[0] if lines else (0, 0)
    # Splitting at spaces must give most lines the same number of cells, and at least two.
    if usual < 2 or 2 * agreeing <= len(lines):
        return False
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    words = [word for row in split[1:] or split for word in row]
    # If most lines lack `separator`, the file either uses spaces or has a single column.
    if 2 * sum(len(row) > 1 for row in rows) < len(rows):
        is_one_number = any(is_number(line.strip()) for line in lines)  # 1 200 is one number.
        return not one_column or (all(map(is_number, words)) and not is_one_number)
    # Both ways of splitting work. But the commas may be decimal commas, or a single tab may only
    # set off the last column of a file that otherwise uses spaces.
    may_be_mistaken = separator == "," or (separator == "\t" and max(map(len, rows)) == 2)
    are_cells = all(_could_be_cell(word, separator) for word in words)
    if not (may_be_mistaken and len(counts) == 1 and are_cells):
        return False
    # The separator is the wrong one if it often leaves several numbers in one cell.
    cells = [cell.strip() for row in rows[1:] or rows for cell in row]
    others = (cell for cell in cells if not is_number(cell) and not is_date(cell))
    return 2 * sum(sum(map(is_number, cell.split())) > 1 for cell in others) >= len(rows)


def with_tabs(data: bytes) -> bytes:
    """Replace the spaces between cells by tabs. Line numbers stay the same, for error messages."""
    return b"\n".join(b"\t".join(_words(line)) for line in data.split(b"\n"))
