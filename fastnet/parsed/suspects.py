"""Find a column that may be the rows' time, or their subject, though the caller named none.

A suspect is only put to a test, in `fitting/next_rows.py`. It never changes how rows are split.
"""

from typing import NamedTuple

import numpy as np

from fastnet.base.types import Indices, RawArray
from fastnet.engine.rows import Rows
from fastnet.inputs.columns import DateColumn, LeftOut, NumberColumn
from fastnet.inputs.identifiers import CALENDAR_NAME
from fastnet.parsed.data import Data
from fastnet.parsed.relations import TimeColumn, renumber

FEWEST_TIMES = 5  # With fewer, the latest rows are more a category than a stretch of time.
MOST_ROWS = 20_000  # Subjects are sought among the first so many rows.
FIRST_LOOK_ROWS = 200
# With fewer values than this, a column is an ordinary category. Runs are better evidence of
# subjects, so with those half as many will do.
FEWEST_SUBJECTS = 20
FEWEST_REPEATS = 0.25  # At least this share of the rows must repeat an earlier row's subject.
LARGEST_SUBJECT = 0.2  # No subject has a larger share of the rows.
MOST_PAIRS = 200


def find_time(data: Data) -> TimeColumn | None:
    """Return a column of dates, or a sorted one with a name such as "week".

    Of several, take one that the rows are sorted by, and then the one that runs latest. So a date
    of sale wins over a date of birth.
    """
    ranks = {}
    for column in data.columns:
        if not isinstance(column, NumberColumn):
            continue
        is_date = isinstance(column, DateColumn)
        if not (is_date or CALENDAR_NAME.fullmatch(column.name)):
            continue
        suspect = TimeColumn(column.name, column.format)
        times = np.asarray(suspect.read(data.x))
        times = times[np.isfinite(times)]
        steps = np.diff(times)
        is_sorted = bool((steps >= 0).all() or (steps <= 0).all())
        counts = np.unique_counts(times).counts
        # A last date that many rows share, such as 9999-12-31, stands for "not yet".
        is_gradual = len(counts) >= FEWEST_TIMES and 3 * counts[-1] < len(times)
        if (is_date or is_sorted) and is_gradual:
            ranks[suspect] = is_sorted, is_date, times.max()
    return max(ranks, key=ranks.__getitem__, default=None)


class Subjects(NamedTuple):
    position: int
    groups: Indices  # The rows of one subject share a number.


def _could_be_labels(data: Data, time: TimeColumn | None) -> Indices:
    """Return the positions of the columns of text or whole numbers, dropped ones included."""
    positions = data.used_positions.tolist()
    if not isinstance(data.x, Rows):
        positions = [
            at
            for at, column in enumerate(data.columns)
            if not isinstance(column, DateColumn)
            and not (time and column.name == time.name)
            and not (isinstance(column, LeftOut) and data.x.column(at).series.dtype == object)
        ]
    found = np.array(positions, np.int64)
    first = data.comparable(np.arange(min(data.x.count, FIRST_LOOK_ROWS)), found)
    return found[~(first % 1 > 0).any(axis=1)] if len(found) else found


def _count_fixed(data: Data, rows: Indices, labels: RawArray, others: Indices) -> int:
    """Count the other columns that hardly vary within a label.

    Pairs of rows with one label are set against pairs with neighbouring labels. So an amount that
    other columns merely follow does not pass for a subject.
    """
    shuffled = np.random.default_rng(0).permutation(len(rows))
    by_label = shuffled[np.argsort(labels[shuffled], kind="stable")]
    is_same = labels[by_label[1:]] == labels[by_label[:-1]]
    within, between = np.flatnonzero(is_same), np.flatnonzero(~is_same)
    count = min(len(within), len(between), MOST_PAIRS)
    firsts = np.concatenate(
        [each[np.arange(count) * len(each) // count] for each in (within, between)]
    )
    pairs = data.comparable(rows[by_label[np.r_[firsts, firsts + 1]]], others).astype(np.float64)
    gaps_within, gaps_between = np.hsplit(np.abs(np.subtract(*np.hsplit(pairs, 2))), 2)
    closer = (gaps_within < gaps_between).sum(axis=1)
    further = (gaps_within > gaps_between).sum(axis=1)
    return int(np.count_nonzero((closer > 10 * further) & (closer >= max(count / 4, 10))))


def find_subjects(data: Data, time: TimeColumn | None) -> Subjects | None:
    """Return a column whose repeated values come in runs, or fix several other columns."""
    if isinstance(data.x, Rows) and data.x.sparse:
        return None
    rows = data.targets.counted_rows()[:MOST_ROWS]
    if data.relations.copies is not None:  # Copies would make any column seem to fix the others.
        rows = rows[np.sort(np.unique(data.relations.copies[rows], return_index=True)[1])]
    used = data.used_positions
    ranks = {}
    for position in _could_be_labels(data, time).tolist():
        (labels,) = data.comparable(rows, np.array([position]))
        counts = np.unique_counts(labels).counts
        repeats = len(rows) - len(counts)
        has_runs = bool(2 * np.count_nonzero(labels[1:] == labels[:-1]) > repeats)
        are_many = len(counts) >= (FEWEST_SUBJECTS // 2 if has_runs else FEWEST_SUBJECTS)
        is_spread = are_many and counts.max() <= LARGEST_SUBJECT * len(rows)
        if is_spread and repeats >= FEWEST_REPEATS * len(rows):
            fixed = _count_fixed(data, rows, labels, used[used != position])
            if has_runs or fixed >= 2:
                ranks[position] = has_runs, fixed, len(counts)
    if not ranks:
        return None
    best = max(ranks, key=ranks.__getitem__)
    return Subjects(best, renumber(data.comparable(np.arange(data.x.count), np.array([best]))[0]))
