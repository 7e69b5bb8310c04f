"""Recognise a column that only names or numbers the rows, which a net would memorise."""

import re
from typing import TYPE_CHECKING

import numpy as np

from fastnet.base.types import Values
from fastnet.tables.spelling import likeness

if TYPE_CHECKING:
    from fastnet.tables.cells import Cells

FEWEST_ROWS = 20  # With fewer rows, any column's values may all differ by chance.
# Whole numbers repeat too seldom to be measurements if random values in their range would give more
# than this many times (1 + the repeats found).
FEWEST_MISSED_REPEATS = 15
MOST_REPEATS = 0.03  # An identifier may repeat in this share of the rows, which were entered twice.
# An identifier is judged on the distinct rows only if they are this share of all. Where rows repeat
# more often, the column is more likely the key to a look-up, such as a product's code.
FEWEST_DISTINCT = 1 / 3
FIRST_YEAR, LAST_YEAR = 1700, 2100  # Whole numbers that all lie in this range are taken as years.
# A pattern for names that end in one of the words put in its {}, as "fiscal_year" and "week_no" do.
_ENDING_IN = r"(.*[\W_]|.*[a-z](?=[A-Z]))?(?i:({})s?)([\W_](?i:index|number|num|no))?"
_CALENDAR_WORDS = "time(step|stamp)?|date|year|quarter|month|week|day|period"
CALENDAR_NAME = re.compile(_ENDING_IN.format(_CALENDAR_WORDS))
_TIME_NAME = re.compile(
    "t|x|" + _ENDING_IN.format(f"{_CALENDAR_WORDS}|hour|minute|second|step|age")
)


def _is_time(name: str, values: Values) -> bool:
    """Tell whether a column is time, which counts up as row numbers do but is worth keeping.

    It is time if its name says so, or if its values are years or dates like 20240131.
    """
    is_date = (values // 100 % 100 <= 12).all() and (values % 100 <= 31).all()
    years = values // 10_000 if is_date and values.min() > LAST_YEAR else values
    return bool(_TIME_NAME.fullmatch(name) or FIRST_YEAR <= years.min() <= years.max() <= LAST_YEAR)


def _starts_like_row_numbers(values: Values) -> bool:
    """Tell whether the first few values are whole and mostly distinct.

    This quick test spares most columns of a wide table from being sorted.
    """
    first = values[: 4 * FEWEST_ROWS]
    first = first[~np.isnan(first)]
    return 2 * len(set(first.tolist())) > len(first) and bool((first == np.round(first)).all())


def numbers_rows(name: str, values: Values, is_sorted_by_class: bool) -> bool:
    """Tell whether a column holds row numbers or serial numbers.

    Those are whole numbers that are packed so closely that, if they were measurements, more of them
    would be equal, or more numbers between them would be unused.
    """
    if not _starts_like_row_numbers(values):
        return False
    values = values[~np.isnan(values)]
    rows = len(values)
    if rows < FEWEST_ROWS or (values != np.round(values)).any():
        return False
    steps = np.diff(values)
    if is_sorted_by_class and steps[0] and np.mean(steps == steps[0]) > 1 - MOST_REPEATS:
        return True  # Even steps down a sorted file give the class away, whatever they count.
    distinct = np.unique(values)
    repeats = rows - len(distinct)
    # Random values over a span would give about rows**2 / (2 * span) equal pairs.
    widest_span = max(2 * rows, rows**2 / (2 * FEWEST_MISSED_REPEATS * (1 + repeats)))
    is_packed = repeats <= MOST_REPEATS * rows and np.ptp(distinct) < widest_span
    # Random values would also leave a share exp(-rows / span) of the numbers in their span unused.
    span = np.ptp(distinct) + 1
    has_no_gaps = span * np.exp(-rows / span) > FEWEST_MISSED_REPEATS * (1 + span - len(distinct))
    is_serial = is_packed or (has_no_gaps and 2 * repeats < rows)
    return bool(is_serial and np.diff(distinct).min() == 1 and not _is_time(name, distinct))


def may_be_repeated_identifier(cells: Cells) -> bool:
    """Tell quickly whether a column has enough distinct whole numbers or words to need a look."""
    if not cells.holds_numbers:
        return len(cells.spellings.distinct) >= 0.9 * FEWEST_DISTINCT * len(cells.series)
    first = np.asarray(cells.series.values[: 4 * FEWEST_ROWS], np.float64)
    first = first[np.isfinite(first)]
    return len(set(first.tolist())) >= FEWEST_ROWS and bool((first == np.round(first)).all())


def names_rows(cells: Cells) -> bool:
    """Tell whether nearly every row has text of its own."""
    words, codes = cells.words
    filled = int(np.array([word != "" for word in words])[codes].sum())
    if filled < FEWEST_ROWS or len(words) <= 0.9 * filled:
        return False
    return len(set(map(likeness, filter(None, words)))) > 0.9 * filled
