"""Guess which column is the rows' time, or their *subject*, when the caller named none.

A subject is something that several rows describe, such as a patient or a shop. A guessed column, or
*suspect*, never changes how rows are split. `fitting/next_rows.py` only uses it to test whether the
model's score holds on later rows or on new subjects.
"""

from typing import NamedTuple

import numpy as np

from fastnet.base.types import Indices, RawArray
from fastnet.engine.rows import Rows
from fastnet.inputs.columns import DateColumn, LeftOut, NumberColumn
from fastnet.inputs.identifiers import CALENDAR_NAME
from fastnet.parsed.data import Data
from fastnet.parsed.relations import renumber
from fastnet.parsed.time_column import TimeColumn

# A time column needs this many distinct values. With fewer, it is more like a category.
FEWEST_TIMES = 5
MOST_ROWS = 20_000  # The search for subjects reads at most this many rows, from the top.
FIRST_LOOK_ROWS = 200  # A column with a fraction in this many first rows cannot name subjects.
# A column with fewer distinct values than this is an ordinary category. Half as many will do if
# equal values come in consecutive runs, which is better evidence of subjects.
FEWEST_SUBJECTS = 20
FEWEST_REPEATS = 0.25  # At least this share of the rows must repeat an earlier row's subject.
LARGEST_SUBJECT = 0.2  # No subject has a larger share of the rows.
MOST_PAIRS = 200  # `_count_fixed` compares at most this many pairs of rows of each sort.


def find_time(data: Data) -> TimeColumn | None:
    """Return a column of dates or periods (2024-03), or a sorted one with a name such as "week".

    Of several, take one that the rows are sorted by, and then the one that runs latest. So a date
    of sale wins over a date of birth.
    """
    ranks = {}
    for column in data.columns:
        if isinstance(column, NumberColumn):
            suspect = TimeColumn(column.name, column.format)
            is_date = isinstance(column, DateColumn)
        else:
            suspect = TimeColumn(column.name, format=None)
            is_date = not isinstance(column, LeftOut)  # Text counts only if it reads as periods.
        if not (is_date or (suspect.format and CALENDAR_NAME.fullmatch(column.name))):
            continue
        if (times := suspect.read(data.x)) is None:
            continue
        times = times[np.isfinite(times)]
        steps = np.diff(times)
        is_sorted = bool((steps >= 0).all() or (steps <= 0).all())
        counts = np.unique_counts(times).counts
        # A last date that many rows share, such as 9999-12-31, stands for "not yet".
        has_many_times = len(counts) >= FEWEST_TIMES and 3 * counts[-1] < len(times)
        if (is_date or is_sorted) and has_many_times:
            ranks[suspect] = is_sorted, is_date, times.max()
    return max(ranks, key=ranks.__getitem__, default=None)


class Subjects(NamedTuple):
    """A column that seems to name the rows' subjects."""

    position: int
    groups: Indices  # The rows of one subject share a number.


def _candidate_positions(data: Data, time: TimeColumn | None) -> Indices:
    """Return the positions of the columns of text or whole numbers, dropped ones included."""
    positions = data.used_positions.tolist()
    if not isinstance(data.x, Rows):
        positions = [
            at
            for at, column in enumerate(data.columns)
            if not isinstance(column, DateColumn)
            and not (time and column.name == time.name)
            and not (isinstance(column, LeftOut) and data.x.column(at).holds_objects)
        ]
    found = np.array(positions, np.int64)
    first = data.comparable(np.arange(min(data.x.count, FIRST_LOOK_ROWS)), found)
    return found[~(np.floor(first) < first).any(axis=1)] if len(found) else found


def _count_fixed(data: Data, rows: Indices, ids: RawArray, others: Indices) -> int:
    """Count the columns in `others` that hardly vary among rows with the same value of `ids`.

    Pairs of rows with the same id are compared with pairs whose ids are adjacent in sorted
    order. A measurement that other columns merely correlate with is about as close in both sorts of
    pair, so it does not pass for a subject.
    """
    shuffled = np.random.default_rng(0).permutation(len(rows))
    by_id = shuffled[np.argsort(ids[shuffled], kind="stable")]
    is_same = ids[by_id[1:]] == ids[by_id[:-1]]
    within, between = np.flatnonzero(is_same), np.flatnonzero(~is_same)
    count = min(len(within), len(between), MOST_PAIRS)
    firsts = np.concatenate(
        [each[np.arange(count) * len(each) // count] for each in (within, between)]
    )
    pairs = data.comparable(rows[by_id[np.r_[firsts, firsts + 1]]], others).astype(np.float64)
    gaps_within, gaps_between = np.hsplit(np.abs(np.subtract(*np.hsplit(pairs, 2))), 2)
    closer = (gaps_within < gaps_between).sum(axis=1)
    further = (gaps_within > gaps_between).sum(axis=1)
    return int(np.count_nonzero((closer > 10 * further) & (closer >= max(count / 4, 10))))


def find_subjects(data: Data, time: TimeColumn | None) -> Subjects | None:
    """Return the column most likely to name the rows' subjects, or None.

    Its repeated values must come in consecutive runs, or nearly determine at least two other
    columns, as a patient's number determines their sex and date of birth.
    """
    if isinstance(data.x, Rows) and data.x.sparse:
        return None
    rows = data.targets.counted_rows()[:MOST_ROWS]
    if data.relations.copies is not None:  # In duplicate rows, any column determines the rest.
        rows = rows[np.sort(np.unique(data.relations.copies[rows], return_index=True)[1])]
    used = data.used_positions
    ranks = {}
    for position in _candidate_positions(data, time).tolist():
        (ids,) = data.comparable(rows, np.array([position]))
        counts = np.unique_counts(ids).counts
        repeats = len(rows) - len(counts)
        has_runs = bool(2 * np.count_nonzero(ids[1:] == ids[:-1]) > repeats)
        are_many = len(counts) >= (FEWEST_SUBJECTS // 2 if has_runs else FEWEST_SUBJECTS)
        is_spread = are_many and counts.max() <= LARGEST_SUBJECT * len(rows)
        if is_spread and repeats >= FEWEST_REPEATS * len(rows):
            fixed = _count_fixed(data, rows, ids, used[used != position])
            if has_runs or fixed >= 2:
                ranks[position] = fixed, has_runs, len(counts)
    if not ranks:
        return None
    best = max(ranks, key=ranks.__getitem__)
    return Subjects(best, renumber(data.comparable(np.arange(data.x.count), np.array([best]))[0]))
