"""Recognise the ways in which people spell numbers, categories and missing values in a table.

Here a cell is one entry of a table, as text. The *decimal mark* is the point or comma that starts a
number's fraction.
"""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from typing import NamedTuple

# These cells mean "missing" in a text column, where "None" and "-" are often real categories.
# The last is a backslash and an N, which MySQL and PostgreSQL write for a null.
MISSING_TEXT = frozenset(
    ["", "na", "n/a", "#n/a", "n.a.", "nan", "null", "<na>", "nat", "?", "\\n"]
)
# These mean "missing" in a column of numbers. The last two are an en dash and an em dash.
MISSING_NUMBER = MISSING_TEXT | {"none", "nil", "missing", "-", "--", ".", "\u2013", "\u2014"}
# A spreadsheet shows one of these, such as #DIV/0! or #NAME?, where a formula has failed.
SPREADSHEET_ERROR = re.compile(r"#[A-Z][A-Z/0_]*[!?]")

# ISO 4217 names of currencies, and then common local abbreviations.
_NAMES = (
    "AED|ARS|AUD|BDT|BGN|BHD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|DZD|EGP|ETB|GHS|HKD|HRK|HUF|IDR|ILS|INR|"
    "IQD|IRR|ISK|JOD|JPY|KES|KRW|KWD|KZT|LKR|MAD|MXN|MYR|NGN|NOK|NPR|NZD|OMR|PEN|PHP|PKR|PLN|QAR|RMB|"
    "RON|RSD|RUB|SAR|SEK|SGD|THB|TND|TRY|TWD|TZS|UAH|UGX|UYU|VND|XAF|XOF|ZAR|"
    r"Rs\.?|Rp\.?|RM|KSh|Tk|[Kk]r\.?|z\u0142|K\u010d"
)
# A pattern for a currency's symbol or name. A name directly before a whole number, as in CAD12,
# does not match, because the cell is more likely an identifier. USD, EUR and GBP always match.
CURRENCY = rf"(?:(?:[A-Z]{{1,2}})?\$|[\u00a3\u00a5\u20a0-\u20bf]|USD|EUR|GBP|(?:{_NAMES})(?!\d+$))"
# Spaces and apostrophes, which can separate thousands just as a comma or point can.
_GROUP_MARKS = " '\u2019\xa0\u202f"


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    """Compile the pattern of a number that has this decimal mark and thousands separator."""
    groups = f"[{thousands}{_GROUP_MARKS}]"
    point = re.escape(decimal)
    lakhs = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"  # India writes 12,34,567.
    whole = rf"(?:[1-9]\d{{0,2}}(?:{groups}\d{{3}})+|{lakhs}|\d+)"
    digits = rf"(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
    sign = "[-+\u2212]?"
    return re.compile(
        rf"(?P<sign>\(?{sign}(?:{CURRENCY}\s?{sign})?)(?P<digits>{digits})\s?(?P<unit>%|{CURRENCY})?\)?"
    )


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def parse_number(cell: str, decimal: str = ".") -> float | None:
    """Return the number in a cell, or None if it is not one.

    It may have thousands separators, a currency, a percent sign, or brackets for a negative.
    """
    match = _NUMBERS[decimal].fullmatch(cell)
    if match is None or cell.startswith("(") != cell.endswith(")"):
        return None
    digits = re.sub(rf"[^-+\deE{decimal}]", "", match["digits"]).replace(decimal, ".")
    value = float(digits) / (100 if match["unit"] == "%" else 1)
    return -value if set(match["sign"]) & set("-(\u2212") else value


# This matches a number with a little text round it: 12 apples (but not 12th), >5, $3M or Fr. 12.50.
# Other letters may stand in front only of a decimal, since AB12 is more likely an identifier.
_AFFIXED = re.compile(
    rf"(?P<before>(?:[<>\u2264\u2265~\u2248]=?\s*)?(?:[-\u2212]?{CURRENCY}\s?)?|"
    r"(?:[^\W\d]{1,3}\.?\s|[^\W\d]{2,3}\.?)(?=[\d.,]+[.,]\d{2,3}$))"
    rf"(?P<number>[-+\u2212]?[.,]?\d++(?:[.,]\d++|[{_GROUP_MARKS}]\d{{3}})*+(?:[eE][-+]?\d+)?)"
    r"(?P<after>\s?(?!(?:st|nd|rd|th)\b)[^\d\s.,][^\d,]{0,15}(?:(?<=[a-z])[23])?|)"
)


class Affixed(NamedTuple):
    before: str
    number: str
    after: str


def split_affixes(cell: str) -> Affixed | None:
    """Split a cell such as "$3 million" round its number. Return None if it has no such form."""
    match = _AFFIXED.fullmatch(cell)
    return Affixed(*match.groups()) if match else None


def possible_marks(cell: str) -> str:
    """Return the decimal marks under which a cell is a number, with or without a unit."""
    marks = "".join([mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(cell)])
    parts = None if marks else split_affixes(cell)
    return possible_marks(parts.number) if parts and parts.number != cell else marks


def comma_to_point(cell: str) -> str | None:
    """Respell a number that has a decimal comma with a point. Return None for any other cell."""
    before, number, after = (not is_number(cell) and split_affixes(cell)) or ("", cell, "")
    if not (match := _NUMBERS[","].fullmatch(number)):
        return None
    first, stop = match.span("digits")
    digits = match["digits"].replace(".", "").replace(",", ".")
    return before + number[:first] + digits + number[stop:] + after


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBERS.values())


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_NUMBER


def without_zero_fraction(cell: str) -> str:
    """Turn "10.0" into "10". Programs write the former once a column has a missing value."""
    return cell.partition(".")[0] if "." in cell and re.fullmatch(r"-?\d+\.0+", cell) else cell


def likeness(cell: str) -> str:
    """Return a cell's normalised spelling, for use as a key when matching categories.

    Cells get the same key if they differ only in case, spacing, Unicode form, a final full stop or
    a zero fraction. So "New  York." gives "new york", and "10.0" gives "10". Cells of one or two
    characters keep their case and full stop, because "m" and "M" may be different categories.
    """
    plain = without_zero_fraction(" ".join(unicodedata.normalize("NFKC", cell).split()))
    return plain.casefold().removesuffix(".") if len(plain) > 2 else plain


def first_lookalike(cells: Sequence[str]) -> tuple[int, str] | None:
    """Find the first cell that is another spelling of an earlier one.

    Return its index and the earlier spelling, or None if there is no such cell.
    """
    first_spellings: dict[str, str] = {}
    for index, cell in enumerate(cells):
        if (first := first_spellings.setdefault(likeness(cell), cell)) != cell:
            return index, first
    return None


def _with_decimal_point(cell: str) -> str:
    """Turn a number such as "1,5" into "1.5", and return any other cell unchanged.

    `io/decimal_marks.py` makes the same change when it reads a file with decimal commas. So a
    category that was "1,5" in training may arrive as "1.5", and must still match.
    """
    return comma_to_point(cell) or cell


def _value_key(cell: str) -> Hashable:
    """Return a key that matches more cells than `likeness` does.

    Numbers match by value, so "01" matches "1", unless they are too long for a float. "true" and
    "false" match 1 and 0. Case is ignored even in cells of one or two characters.
    """
    word = likeness(cell).casefold()
    if not is_code(word.lstrip("0")):
        for decimal in ".,":
            if (value := parse_number(word, decimal)) is not None and word[-1].isdigit():
                return value
    return {"false": 0.0, "true": 1.0}.get(word, word)


def find_alike(known: Sequence[str], cells: Sequence[str]) -> list[int]:
    """Return each cell's index in `known`, or -1 if it has none.

    An exact match wins. Otherwise three keys are tried in turn, from the strictest to the loosest.
    A key counts only if it matches exactly one entry of `known`.
    """
    exact = {each: index for index, each in enumerate(known)}
    found = [exact.get(cell, -1) for cell in cells]
    for key in (likeness, _with_decimal_point, _value_key):
        if any(cell and index < 0 for index, cell in zip(found, cells, strict=True)):
            indices: dict[Hashable, int] = {}
            for index, each in enumerate(map(key, known)):
                indices[each] = -1 if each in indices else index
            pairs = zip(found, cells, strict=True)
            found = [index if index >= 0 else indices.get(key(cell), -1) for index, cell in pairs]
    return found


def is_code(cell: str) -> bool:
    """Tell whether a cell is an identifier that would lose digits if it were read as a number.

    That is so if it has a leading zero, as 007 has, or if it is a run of 16 or more digits, which a
    float may not hold exactly.
    """
    return re.match(r"0\d|\d{16,}$", cell) is not None
