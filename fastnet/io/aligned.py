"""Tables whose columns are set apart by spaces, as in UCI's .data files."""

import re
from collections import Counter

from fastnet.io.delimited import cells_of, sample_lines
from fastnet.tables.dates import is_date
from fastnet.tables.spelling import is_number

_WORD = re.compile(rb'"[^"]*"(?!\S)|\S+')


def _words(line: bytes) -> list[bytes]:
    return _WORD.findall(line) if b'"' in line else line.split()


def _is_several_numbers(cell: str) -> bool:
    return sum(map(is_number, cell.split())) > 1 and not (is_number(cell) or is_date(cell))


def is_aligned(data: bytes, separator: str, one_column: bool) -> bool:
    """Whether spaces part the cells, and not `separator`. `one_column` says that one would do."""
    lines = sample_lines(data)
    counts = Counter(len(_words(line.encode())) for line in lines)
    if not lines or (usual := counts.most_common(1)[0][0]) < 2:
        return False
    cells = cells_of(lines[-1], separator)
    if len(cells) == 1:
        return not one_column or (usual == len(cells[0].split()) and _is_several_numbers(cells[0]))
    # A tab before the last column, or a decimal comma, may pass for the separator.
    is_padded = any("  " in cell and _is_several_numbers(cell) for cell in cells)
    return is_padded and len(counts) == 1 and separator in "\t,"


def with_tabs(data: bytes) -> bytes:
    """Line for line."""
    return b"\n".join(b"\t".join(_words(line)) for line in data.split(b"\n"))
