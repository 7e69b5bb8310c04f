"""Read cells that hold a quantity but are not plain numbers, such as $5, 1:30, >20 or 3 kg.

An *amount* is a number with its *unit*, which is whatever stands round the number: a currency,
"kg", or a sign such as ">". A *clock* is a duration or time of day that is written with colons. A
column's *notation* is the unit in which its numbers are counted.
"""

import math
import re
from typing import NamedTuple

from fastnet.tables.compounds import COMPOUNDS, SECONDS
from fastnet.tables.spelling import CURRENCY, parse_number, split_affixes

LONG_CLOCK = "h:mm:ss"
SHORT_CLOCK = "h:mm or m:ss"
PERCENT = "%"  # The value of such a cell is a share: 5% gives 0.05.
NO_UNIT = "(no unit)"  # the unit of a plain number in a column whose other cells have one


class CellFormat(NamedTuple):
    """How the cells of one column spell their numbers or dates."""

    is_date: bool = False
    # A kind of clock, a key of COMPOUNDS, a currency, another unit, or "" for plain numbers.
    notation: str = ""
    day_first: bool | None = None  # It is None unless there are dates such as 01/02/2024.

    @property
    def is_clock(self) -> bool:
        return self.notation in (LONG_CLOCK, SHORT_CLOCK)


class Amount(NamedTuple):
    value: float
    unit: str = ""


# East Asian keyboards type wide forms of the ASCII characters.
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_BARE_NUMBER = re.compile(r"-?\d+(?:\.\d+)?", re.ASCII)
_CURRENCY = re.compile(CURRENCY)
# These multiply money, as in $1.2M. After other numbers, "m" or "k" could be a unit of its own.
_MULTIPLES = {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9, "lakh": 1e5, "crore": 1e7}
_MULTIPLES |= {"thousand": 1e3, "million": 1e6, "billion": 1e9}
_INFINITY = re.compile(r"(?i)([-+\u2212]?)(?:inf|infinity|\u221e)")
_BOUND = re.compile(r"([<>\u2264\u2265~\u2248]=?)\s*")
# This matches 1:30, -0:05:12.5, 2 days 03:00:00 or 3:05 pm. The group `half` is am or pm.
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d+) days?,? \+?|(?P<minus>-))?(?P<first>\d+):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d))?(?:[.,](?P<fraction>\d+))?(?: ?(?P<half>[ap])\.?m\.?)?",
    re.IGNORECASE,
)
# Common units, in the singular. Most capital letters are left out, as 4H or 7B is a seat or a flat.
_COMMON_UNIT = re.compile(
    rf"(?:{CURRENCY} ?)?(?:[mnu\u00b5\u03bc]s|sec|second|min|minute|hr|hour|day|wk|week|mo|month|"
    r"yr|year|[kcm]m|mi|mile|ft|feet|in|[kmu\u00b5]g|lb|oz|[mcd]l|[kmgt]i?b|mn|bn|thousand|"
    r"million|billion|lakh|crore|['\"\u2032\u2033+]|(?-i:[shdwymglkKM]))?",
    re.IGNORECASE,
)


def _read_clock(match: re.Match[str]) -> Amount:
    """Return a clock's value in the unit of its last field: 1:30 gives 90, and 1:30:00 gives 5400.

    The two kinds of clock may thus have different units.
    """
    value = int(match["first"])
    if match["half"]:
        value = value % 12 + 12 * (match["half"] in "pP")
    for field in filter(None, (match["second"], match["third"])):
        value = 60 * value + int(field)
    total = value + float(f"0.{match['fraction'] or 0}")
    total += int(match["days"] or 0) * (86_400 if match["third"] else 1440)
    return Amount(
        -total if match["minus"] else total, LONG_CLOCK if match["third"] else SHORT_CLOCK
    )


def _usual_spelling(unit: str) -> str:
    """Spell a unit in lower case and in the singular, unless it is short, as "M" and "ms" are."""
    unit = " ".join(unit.split()).removesuffix(".")
    return unit.lower().removesuffix("s") if len(unit) > 2 else unit


def parse_amount(cell: str) -> Amount | None:
    """Split a cell into its number and its unit, or return None if it is not one amount."""
    if _BARE_NUMBER.fullmatch(cell):  # Most cells are, and this is far quicker than what follows.
        return Amount(float(cell))
    if not cell.isascii():
        cell = cell.translate(_FULL_WIDTH)
    if (value := parse_number(cell)) is not None:
        currency = _CURRENCY.search(cell)
        return Amount(value, currency[0] if currency else PERCENT if PERCENT in cell else "")
    if infinity := _INFINITY.fullmatch(cell):
        return Amount(math.inf if infinity[1] in ("", "+") else -math.inf)
    if clock := _CLOCK.fullmatch(cell):
        return _read_clock(clock)
    if (bound := _BOUND.match(cell)) and not _BOUND.match(rest := cell[bound.end() :]):
        amount = parse_amount(rest)
        return amount and Amount(amount.value, f"{bound[1]} {amount.unit}".strip())
    if (parts := split_affixes(cell)) and (value := parse_number(parts.number)) is not None:
        before, after = parts.before.strip(), _usual_spelling(parts.after)
        if before[:1] in ("-", "\u2212"):
            before, value = before[1:], -value
        if is_currency(before) and after.lower() in _MULTIPLES:
            return Amount(value * _MULTIPLES[after.lower()], before)
        return Amount(value, f"{before} {after}".strip())
    return None


def is_currency(unit: str) -> bool:
    return _CURRENCY.fullmatch(unit) is not None


def is_plain(unit: str) -> bool:
    """Tell whether a cell in this unit is an ordinary number, as 5, $5 and 5% are."""
    return unit in ("", PERCENT) or is_currency(unit)


def is_bound(unit: str) -> bool:
    """Tell whether the unit marks a bound or an estimate, as those of >20 and ~5 do."""
    return _BOUND.match(unit) is not None


def is_common(unit: str) -> bool:
    """Tell whether a unit is well known, so that one cell is enough to show that it is a unit."""
    is_clock = unit in (LONG_CLOCK, SHORT_CLOCK)
    return is_clock or is_plain(unit) or is_bound(unit) or _COMMON_UNIT.fullmatch(unit) is not None


def unit_of_plain_number(notation: str) -> str:
    """Return "" if a plain number is surely in this notation, as for money, or else NO_UNIT."""
    return NO_UNIT if notation and not is_currency(notation) else ""


def parse_quantity(cell: str, notation: str) -> Amount | None:
    """Return a cell's amount, or None if it has none. The unit is "" if it is `notation`."""
    compound = COMPOUNDS.get(SECONDS if notation == LONG_CLOCK else notation)
    if compound and (total := compound.add_up(cell)) is not None:
        return Amount(total)
    if (amount := parse_amount(cell)) is None:
        return None
    value, unit = amount
    if math.isinf(value) or unit == notation or (not notation and is_plain(unit)):
        return Amount(value)
    if notation == SECONDS and unit == LONG_CLOCK:
        return Amount(value)
    if unit or value == 0:  # Zero is the same in any unit.
        return Amount(value, unit)
    return Amount(value, unit_of_plain_number(notation))
