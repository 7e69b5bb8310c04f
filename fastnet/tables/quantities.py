"""Recognise cells that hold a quantity but are not plain numbers, such as $5, 1:30, >20 or 3 kg.

A *clock* is a duration or time of day that is written with colons. A column's *notation* is the
kind of clock or the currency that its cells use. Clocks and money are parsed to numbers. Bounds
(>20) and numbers with units (3 kg) are only recognised.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from fastnet.tables.spelling import CURRENCY, parse_number

LONG_CLOCK = "h:mm:ss"
SHORT_CLOCK = "h:mm or m:ss"


class CellFormat(NamedTuple):
    """How the cells of one column spell their numbers or dates."""

    is_date: bool = False
    # LONG_CLOCK, SHORT_CLOCK, a currency, or "" for plain numbers.
    notation: str = ""
    day_first: bool | None = None  # It is None unless there are dates such as 01/02/2024.

    @property
    def is_clock(self) -> bool:
        return self.notation in (LONG_CLOCK, SHORT_CLOCK)


_CURRENCY = re.compile(CURRENCY)
# This matches 1:30, -0:05:12.5, 2 days 03:00:00 or 3:05 pm. The group `half` is am or pm.
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d+) days?,? \+?|(?P<minus>-))?(?P<first>\d+):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d))?(?:[.,](?P<fraction>\d+))?(?: ?(?P<half>[ap])\.?m\.?)?",
    re.IGNORECASE,
)
_DIGITS = r"[-+]?(?:\d[\d.,]*|\.\d+)(?:e[-+]?\d+)?"
_UNITS = (
    r"[mnu\u00b5\u03bc]s|secs?|seconds?|mins?|minutes?|hrs?|hours?|days?|wks?|weeks?|mos?|months?|"
    r"yrs?|years?|[kcm]m|mi|miles?|ft|feet|in|[kmu\u00b5]g|lbs?|oz|[mcd]l|[kmgt]i?b|mn|bn|"
    r"thousand|million|billion|lakh|crore|['\"\u2032\u2033%+]|"
    r"(?-i:[shdwymglkKM])|(?<=\.\d)b|(?<=\.\d\d)b"  # not 4H or 7B, which are seats and flats
)
# This matches >20, <=0.5 mg or ~5.
_BOUND = re.compile(rf"[<>\u2264\u2265~\u2248]=?\s*{CURRENCY}?{_DIGITS}\s?[^\d\s]{{0,8}}", re.I)
# This matches numbers with units from _UNITS, such as 3 kg, $2M or 5 ft 3 in.
_MEASURE = re.compile(
    rf"{CURRENCY}?\s?(?>{_DIGITS}\s?(?:{_UNITS})(?![a-z])\.?[\s,]*(?:and\s)?)+"
    r"|P(?=.*\d)(?:[\d.]+[YMWD])*T(?:[\d.]+[HMS])+|P\d+[WD]",  # ISO 8601's durations
    re.IGNORECASE,
)
# This matches a number with any short text after it (12 apples, but not 12th), or a decimal with a
# few letters before it (Fr. 12.50). That text may be a unit that _UNITS lacks.
_AFFIXED = re.compile(
    rf"{CURRENCY}?\s?{_DIGITS}\s?(?!(?:st|nd|rd|th)\b)(?P<after>[^\d\s.,][^\d,]{{0,15}}[23]?)"
    r"|(?P<before>[^\W\d]{1,3}\.?\s|[^\W\d]{2,3}\.?)\d[\d.,]*[.,]\d{2,3}"
)


def _read_clock(match: re.Match[str]) -> float:
    """Return a clock's value in the unit of its last field: 1:30 gives 90, and 1:30:00 gives 5400.

    The two kinds of clock may thus have different units, so one column cannot mix them.
    """
    value = int(match["first"])
    if match["half"]:
        value = value % 12 + 12 * (match["half"] in "pP")
    for field in filter(None, (match["second"], match["third"])):
        value = 60 * value + int(field)
    total = value + float(f"0.{match['fraction'] or 0}")
    total += int(match["days"] or 0) * (86_400 if match["third"] else 1440)
    return -total if match["minus"] else total


def notation_of(cell: str) -> str:
    """Return the clock or the currency that a cell is written in, or "" for neither."""
    if clock := _CLOCK.fullmatch(cell):
        return LONG_CLOCK if clock["third"] else SHORT_CLOCK
    currency = _CURRENCY.search(cell)
    return currency[0] if currency else ""


def parse_quantity(cell: str, notation: str) -> float | None:
    """Return a cell's number, or None if it is not a number in this `notation`.

    In a column of money, a cell may leave the currency out.
    """
    if notation in (LONG_CLOCK, SHORT_CLOCK):
        clock = _CLOCK.fullmatch(cell)
        return _read_clock(clock) if clock and notation_of(cell) == notation else None
    return None if notation and notation_of(cell) not in ("", notation) else parse_number(cell)


def is_bound(cell: str) -> bool:
    """Tell whether a cell gives only a bound or an estimate, as >20 and ~5 do."""
    return _BOUND.fullmatch(cell) is not None


def find_measures(cells: Iterable[str]) -> set[str]:
    """Return the cells that are measurements: bounds, clocks, and numbers with a unit.

    A unit is one in _UNITS, or else the text that is most often attached to a number in `cells`.
    """
    measures: set[str] = set()
    by_unit: dict[str, list[str]] = {}
    for cell in cells:
        if is_bound(cell) or _MEASURE.fullmatch(cell) or _CLOCK.fullmatch(cell):
            measures.add(cell)
        if match := _AFFIXED.fullmatch(cell):
            by_unit.setdefault((match["after"] or match["before"]).strip().lower(), []).append(cell)
    return measures.union(*sorted(by_unit.values(), key=len)[-1:])
