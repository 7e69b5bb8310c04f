"""Recognise and parse dates, in the forms that people write them.

Only the order of day and month, as in 01/02/2024, is decided for a whole column. Given that order,
each cell is parsed without looking at the others.
"""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from fastnet.base.types import Values
from fastnet.errors import InputError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# A two-digit year means one from 1969 to 2068. This is POSIX's rule, which ignores today's date.
FIRST_SHORT_YEAR = 1969

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>(?:{'|'.join(_MONTHS)})[a-z]*)\.?"
_YEAR, _TIME = r"(?P<year>\d\d(?:\d\d)?)", r"(?:,?[ T](?P<time>\d\d?:\d\d.*))?"
# In order: 2024-01-31, 31/01/2024 or 01/31/24, 31 Jan 2024, and Jan 31, 2024. A time may follow.
_FORMS = tuple(
    re.compile(form + _TIME, re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})[-./](?P<month>\d\d?)[-./](?P<day>\d\d?)",
        rf"(?P<first>\d\d?)(?P<mark>[-./])(?P<second>\d\d?)(?P=mark){_YEAR}",
        rf"(?P<day>\d\d?)[-. ]+{_MONTH}[-, ]+{_YEAR}",
        rf"{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
)
_SHORT = _FORMS[1]  # Only this form leaves the order of day and month open.
# pandas would also take "2024" or "today" for a date, so only cells of this form are given to it.
_ISO = re.compile(
    r"(?a)(?!0000)\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(Z|[-+]\d\d:\d\d)?)?"
)
ONE_DAY = timedelta(days=1)


class Moment(NamedTuple):
    """A date and time, in days. One that states no time zone is counted as if it were in UTC."""

    days: float  # since 1970 began in UTC
    offset: float = math.nan  # how far its clock is ahead of UTC, or NaN if it does not say


def days_since_1970(moments: pd.DatetimeIndex) -> Values:
    """Count in UTC if the moments have a time zone. A missing one gives NaN."""
    days: Values = (moments.to_numpy("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    return days


def offsets_of(moments: pd.DatetimeIndex) -> Values | None:
    """Return each moment's `Moment.offset`, or None if they have no time zone."""
    if moments.tz is None:
        return None
    offsets = moments.tz_localize(None) - moments.tz_convert(None)
    return np.asarray(offsets / ONE_DAY, np.float64)


def _offset(moment: datetime) -> float:
    offset = moment.utcoffset()
    return math.nan if offset is None else offset / ONE_DAY


def parse_iso_dates(cells: Sequence[str]) -> Values:
    """Parse all the ISO 8601 dates at once, into a `Moment` in each row. Other cells give NaN."""
    zones = [match and (match[1] or "") for match in map(_ISO.fullmatch, cells)]
    dates = [None if zone is None else cell for cell, zone in zip(cells, zones, strict=True)]
    moments = pd.to_datetime(
        np.array(dates, object), format="ISO8601", utc=True, errors="coerce", cache=False
    )
    parsed = np.column_stack([days_since_1970(moments), np.full(len(cells), np.nan)])
    if stated := set(filter(None, zones)):
        midnights = {zone: parse_date(f"1970-01-01 00:00{zone}", None) for zone in stated}
        offsets: dict[object, float] = {zone: at.offset for zone, at in midnights.items() if at}
        parsed[:, 1] = [offsets.get(zone, np.nan) for zone in zones]
    return parsed


def _match(cell: str) -> re.Match[str] | None:
    for form in _FORMS:
        if match := form.fullmatch(cell):
            return match
    return None


def is_date(cell: str) -> bool:
    return _match(cell) is not None


def _ambiguous(example: str) -> InputError:
    return InputError(
        f"dates such as {example!r} could start with the day or the month; write them as YYYY-MM-DD"
    )


def find_day_first(cells: Iterable[str]) -> bool | None:
    """Tell whether dates such as 01/02/2024 start with the day. Return None if there are none.

    A field over 12 must be the day. If there is none, dots (01.02.2024) mean day first. Raise
    InputError if the order is still unknown, or if the cells show both orders.
    """
    matches = list(filter(None, map(_SHORT.fullmatch, cells)))
    if not matches:
        return None
    day_first, month_first = (
        any(int(m[field]) > 12 for m in matches) for field in ("first", "second")
    )
    if day_first != month_first or (not day_first and matches[0]["mark"] == "."):
        return not month_first
    raise _ambiguous(matches[0][0])


def _day_and_month(match: re.Match[str], day_first: bool | None) -> tuple[int, int]:
    if match.re is not _SHORT:
        month = match["month"].lower()
        return int(match["day"]), int(month) if month.isdecimal() else _MONTHS.index(month[:3]) + 1
    first, second = int(match["first"]), int(match["second"])
    if day_first is None:  # Training saw no such dates, so the cell itself must show the order.
        if first != second and max(first, second) <= 12 and match["mark"] != ".":
            raise _ambiguous(match[0])
        day_first = match["mark"] == "." or first > 12
    day, month = (first, second) if day_first else (second, first)
    if day <= 12 < month:
        raise InputError(
            f"{match[0]!r} has day and month in the other order than in training; write the dates "
            "as YYYY-MM-DD"
        )
    return day, month


def _in_utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else datetime.combine(moment, moment.time(), UTC)


def parse_date(cell: str, day_first: bool | None) -> Moment | None:
    """Return the moment that a cell spells, or None if it is no date."""
    if not (match := _match(cell)):
        return None
    day, month = _day_and_month(match, day_first)
    year = int(match["year"])
    if len(match["year"]) == 2:
        year = FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100
    # pandas reads more kinds of time, such as 3:05 pm, but is slower.
    for read in (datetime.fromisoformat, pd.Timestamp):
        with suppress(ValueError):
            time = read(f"1970-01-01 {match['time'] or '00:00'}")
            since_midnight = _in_utc(time) - EPOCH
            within = timedelta(seconds=since_midnight.total_seconds())
            midnight = datetime(year, month, day, tzinfo=UTC)
            return Moment((midnight - EPOCH + within) / ONE_DAY, _offset(time))
    return None
