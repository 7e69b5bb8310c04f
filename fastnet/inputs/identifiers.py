"""Recognise a column that only names or numbers the rows. A net would learn it by heart."""

import re
from typing import TYPE_CHECKING

import numpy as np

from fastnet.base.types import Values
from fastnet.tables.quantities import CellFormat
from fastnet.tables.spelling import likeness

if TYPE_CHECKING:
    from fastnet.tables.cells import Cells

FEWEST_ROWS = 20  # With fewer, any column may be all different by chance.
FEWEST_MISSED_REPEATS = 15  # To find no repeat where so many are expected is not chance.
MOST_REPEATS = 0.03  # This share of the rows may have been entered twice.
FIRST_YEAR, LAST_YEAR = 1700, 2100
# These match names that end in such a word, as "fiscal_year" and "week_no" do.
_ENDING_IN = r"(.*[\W_]|.*[a-z](?=[A-Z]))?(?i:({})s?)([\W_](?i:index|number|num|no))?"
_CALENDAR_WORDS = "time(step|stamp)?|date|year|quarter|month|week|day|period"
CALENDAR_NAME = re.compile(_ENDING_IN.format(_CALENDAR_WORDS))
_TIME_NAME = re.compile(
    "t|x|" + _ENDING_IN.format(f"{_CALENDAR_WORDS}|hour|minute|second|step|age")
)


def _is_time(name: str, values: Values) -> bool:
    """Time counts up as rows do. Tell it by its name, as years, or as dates like 20240131."""
    is_date = (values // 100 % 100 <= 12).all() and (values % 100 <= 31).all()
    years = values // 10_000 if is_date and values.min() > LAST_YEAR else values
    return bool(_TIME_NAME.fullmatch(name) or FIRST_YEAR <= years.min() <= years.max() <= LAST_YEAR)


def _starts_like_row_numbers(cells: Cells) -> bool:
    """Look at the first few cells, which spares most columns of a wide table from being read."""
    first = np.asarray(cells.series.values[: 4 * FEWEST_ROWS], np.float64)
    first = first[~np.isnan(first)]
    return len(set(first.tolist())) >= 0.9 * len(first) and bool((first == np.round(first)).all())


def numbers_rows(cells: Cells, is_sorted_by_class: bool) -> bool:
    """Tell whether these are whole numbers so close that, if measured, more would be equal."""
    if cells.holds_numbers and not _starts_like_row_numbers(cells):
        return False
    values = cells.numbers(CellFormat())
    values = values[~np.isnan(values)]
    rows = len(values)
    if rows < FEWEST_ROWS or (values != np.round(values)).any():
        return False
    steps = np.diff(values)
    if is_sorted_by_class and steps[0] and np.mean(steps == steps[0]) > 1 - MOST_REPEATS:
        return True  # Even steps down a sorted file give the class away, whatever they count.
    distinct = np.unique(values)
    repeats = rows - len(distinct)
    widest_span = max(2 * rows, rows**2 / (2 * FEWEST_MISSED_REPEATS * (1 + repeats)))
    is_packed = repeats <= MOST_REPEATS * rows and np.ptp(distinct) < widest_span
    return bool(is_packed and np.diff(distinct).min() == 1 and not _is_time(cells.name, distinct))


def names_rows(cells: Cells) -> bool:
    """Tell whether nearly every row has text of its own."""
    words, codes = cells.words
    filled = int(np.array([word != "" for word in words])[codes].sum())
    if filled < FEWEST_ROWS or len(words) <= 0.9 * filled:
        return False
    return len(set(map(likeness, filter(None, words)))) > 0.9 * filled
