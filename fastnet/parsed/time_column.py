"""Read the column that puts the rows in order of time.

It may hold dates, numbers, or *periods*: text such as 2024-03, 2024Q1 or 2024-W05.
"""

import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastnet.base.types import Values
from fastnet.engine.rows import Rows
from fastnet.errors import InputError
from fastnet.messages import option
from fastnet.tables.frames import find_column, loosely
from fastnet.tables.quantities import CellFormat
from fastnet.tables.table import Table

if TYPE_CHECKING:
    from fastnet.tables.cells import Cells

# A year, and then the number of a half, quarter, month or week.
PERIOD = re.compile(r"((?:1[89]|2[01])\d\d)(?:[-/ ]?[HQMW]|[-/])(\d\d?)", re.IGNORECASE)


def read_periods(cells: Cells) -> Values | None:
    """Return numbers in the order of the cells' periods, or None if any cell is other text.

    Only the order matters, so 2024-03 becomes 202403 whether 03 is a month or a week.
    """
    distinct, codes = cells.words
    numbers = []
    for cell in distinct:
        match = PERIOD.fullmatch(cell)
        if cell and not match:
            return None
        numbers.append(100 * int(match[1]) + int(match[2]) if match else np.nan)
    return np.array(numbers, np.float64)[codes]


class TimeColumn(NamedTuple):
    """The column that orders the rows. An array's is named by its position."""

    name: str
    format: CellFormat | None = CellFormat()  # It is None for periods.

    @classmethod
    def find(cls, x: Table | Rows, wanted: str) -> TimeColumn:
        """Return the column that `wanted` names, or raise InputError if it cannot hold times."""
        if isinstance(x, Rows):
            if not (wanted.removeprefix("-").isdecimal() and -x.width <= int(wanted) < x.width):
                raise InputError(
                    t"x is an array, so {option('time')} must be the position of one of its "
                    t"{x.width} columns, not {wanted!r}"
                )
            return cls(str(int(wanted) % x.width))
        name = find_column(x.names, wanted)
        cells = x.column(x.names.index(name))
        if cells.is_categorical:  # Its categories may still be dates or numbers.
            cells = type(cells)(cells.series.astype(object))
        if cells.format is None and read_periods(cells) is None:
            raise InputError(
                t"{option('time')} needs dates or numbers, or periods such as 2024-03, but "
                t"{name!r} holds other text"
            )
        return cls(name, cells.format)

    def read(self, x: Table | Rows) -> Values | None:
        """Return each row's time, or None if `x` has no such times. A non-time is the earliest."""
        if isinstance(x, Rows):
            if not (self.name.isdecimal() and int(self.name) < x.width):
                return None
            (column,) = x.columns(np.arange(x.count), np.array([int(self.name)]))
            return np.where(np.isnan(column), -np.inf, column.astype(np.float64))
        alike = [name for name in x.names if loosely(name) == loosely(self.name)]
        if not alike:
            return None
        cells = x.column(x.names.index(self.name if self.name in alike else alike[0]))
        times = read_periods(cells) if self.format is None else cells.read(self.format).values
        return None if times is None else np.where(np.isnan(times), -np.inf, times)


def find_end(times: Values) -> float:
    """Return the latest of the times, leaving out any stray such as a mistyped year.

    A stray is in the last 1% of the rows, and further ahead of the rest than the last 15% span.
    """
    known = times[np.isfinite(times)]
    if len(known) == 0:
        return -np.inf
    late, last = np.quantile(known, [0.85, 0.99], method="lower")
    return float(known[known <= last + (last - late)].max())
