"""Find the structure of a delimited text file: its separator, its title and its header.

The *title* is any text above the table, and the *header* is the row of column names. A *record* is
the text of one row, which may span several lines.
"""

import csv
import io
import re
from collections import Counter
from itertools import islice, pairwise, starmap, takewhile

from fastnet.errors import InputError
from fastnet.io.records import Records
from fastnet.tables.dates import is_date
from fastnet.tables.quantities import is_bound, parse_amount
from fastnet.tables.spelling import SPREADSHEET_ERROR, is_missing, is_number

SEPARATORS = "\t;|,"  # On a tie the first wins, since commas also occur inside numbers.
SAMPLE_LINES = 100  # the lines from the top of the file that are used to guess its structure
Sample = list[tuple[str, ...]]  # It holds some cells of each column.
SAMPLE_CELLS = 20_000  # about how many cells are used to guess the header, types and decimal mark
LONGEST_TITLE = 30  # the most records that may stand above the table
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum):?")
_SEPARATOR_HINT = re.compile(r'"?sep=(.)"?\s*')


def cells_of(text: str, separator: str) -> list[str]:
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def sample_lines(data: bytes) -> list[str]:
    """Return the first few lines that are not blank."""
    lines = (line.decode()[:100_000] for line in islice(io.BytesIO(data), SAMPLE_LINES))
    return [line for line in lines if line.strip()]


def sample_columns(records: Records, separator: str, unlike: str = "") -> Sample:
    """Sample the records evenly, leaving out any whose text is `unlike`."""
    step = len(records) // max(SAMPLE_CELLS // records.fields[0], 20) + 1
    texts = [text for text in records[::step].texts() if text != unlike]
    return list(zip(*(cells_of(text, separator) for text in texts), strict=False))


def find_separator(data: bytes, decimal: str | None) -> str:
    """Return the separator that gives the most lines the same number of fields.

    A first line such as `sep=;` overrules that.
    """
    sample = sample_lines(data)
    if hint := _SEPARATOR_HINT.fullmatch("".join(sample[:1])):
        if not hint[1].isascii():
            raise InputError(f"cells cannot be separated by {hint[1]!r}; use commas or tabs")
        return hint[1]

    def agreement(separator: str) -> int:
        rows = csv.reader(sample, delimiter=separator, skipinitialspace=True)
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    best = max(SEPARATORS, key=agreement)
    if best == decimal and not any('"' in line for line in sample):
        return ";"  # The file is one column of numbers with decimal commas.
    return best if agreement(best) else ","


def count_title_records(records: Records, separator: str, header: bool | None) -> int:
    """Return the number of title records at the top of the file.

    A record may be a title if it fills at most two cells, or at most half as many as the fullest of
    the first rows. `header` is the user's option, which is None if it was not given.
    """
    rows = [cells_of(text, separator) for text in records[: LONGEST_TITLE + 1].texts()]
    width = Counter(records.fields[:SAMPLE_LINES].tolist()).most_common(1)[0][0]
    usual = max(sum(map(bool, row)) for row in rows)

    def could_be_title(row: list[str]) -> bool:
        filled = sum(map(bool, row))
        # Pandas writes a header whose first cell, above the index, is empty. That is not a title.
        is_index_header = len(row) == width and not row[0] and all(row[1:])
        return filled < usual and filled <= max(2, usual // 2) and not is_index_header

    titles = len(list(takewhile(could_be_title, rows)))
    columns = list(zip(*rows[titles + 1 :], strict=False))
    has_words = any(cell and not is_number(cell) for cell in rows[titles])
    if titles and header is not False and has_words and has_header(rows[titles], columns):
        return titles
    # With no header below them, full-width records are rows that lack some cells.
    return len(list(takewhile(lambda row: len(row) < width and could_be_title(row), rows)))


def is_value(cell: str) -> bool:
    return parse_amount(cell) is not None or is_number(cell) or is_date(cell)


def is_like(cell: str, column: tuple[str, ...]) -> bool:
    """Tell whether a cell could be this column's data. "1000 EUR" over plain numbers cannot."""
    if cell in column or is_date(cell) or SPREADSHEET_ERROR.fullmatch(cell):
        return True
    if (amount := parse_amount(cell)) is None:
        return is_number(cell)
    units = (each.unit for each in map(parse_amount, column) if each)
    return not amount.unit or is_bound(amount.unit) or amount.unit in units


def _could_be_years(numbers: list[str], columns: list[tuple[str, ...]]) -> bool:
    """Tell whether `numbers` could be years that name the columns.

    They must be three or more consecutive four-digit numbers, and no cell below them may have four
    digits before its decimal mark.
    """
    if len(numbers) < 3 or not all(map(str.isdecimal, numbers)) or not columns:
        return False
    counts_up = all(int(b) - int(a) == 1 for a, b in pairwise(numbers))
    digits = {len(re.split("[.,]", cell)[0]) for column in columns for cell in column}
    return counts_up and len(numbers[0]) == 4 and 4 not in digits


def has_header(first: list[str], columns: list[tuple[str, ...]]) -> bool | None:
    """Tell whether the row `first` names the `columns` below it. Return None if that is unclear."""
    named = [cell for cell in first if not is_missing(cell)]
    numbers = [cell for cell in named if is_number(cell)]
    if len(numbers) > 2 and numbers == [str(position) for position in range(len(numbers))]:
        return True  # These are a data frame's default column names.
    if len(numbers) == len(named):
        return None if _could_be_years(numbers, columns) else False
    pairs = [pair for pair in zip(first, columns, strict=False) if not is_missing(pair[0])]
    if any(map(is_value, named)) and pairs and all(starmap(is_like, pairs)):
        return False  # It has cells such as ">20" or "68 bhp", which are data too.
    # Compare each word in `first` with the column below it. A word above numbers is a name. A word
    # that occurs again in its column is data.
    repeats = []
    all_distinct = True
    for cell, column in zip(first, columns, strict=False):
        present = [each for each in column if not is_missing(each)]
        if not is_missing(cell) and not is_number(cell):
            if 2 * sum(map(is_number, present)) > len(present):
                return True
            repeats.append(cell in present)
            all_distinct &= 2 * len(set(present)) > len(present)
    if (repeats and all(repeats)) or (numbers and any(repeats)):
        return False
    if not numbers:
        return True
    # The row mixes words and numbers. It is data if the words head columns of mostly distinct text,
    # such as ids, and some number has more than digits in it, so that it cannot be a name like
    # 2024.
    return False if all_distinct and not all(cell.isdecimal() for cell in numbers) else None


def refuse_totals(records: Records, separator: str) -> None:
    """Raise InputError if the last row starts with a word such as "Total", and no other has it."""
    title = next(filter(None, cells_of(records[-1:].texts()[0], separator)), "")
    if _TOTAL.fullmatch(title) and len(records) > 2 and title.encode() not in records[:-1].joined():
        raise InputError(f"line {records.lines[-1]} looks like a row of totals; delete it")
