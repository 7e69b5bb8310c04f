"""How people spell numbers and missing values."""

import re
import unicodedata
from collections.abc import Iterable

from fastnet.errors import InputError

# In a text column these mean "missing". "None" and "-" are often real categories there.
MISSING_TEXT = frozenset(
    ["", "na", "n/a", "#n/a", "n.a.", "nan", "null", "<na>", "nat", "?", "\\n"]
)
MISSING_NUMBER = MISSING_TEXT | {"none", "nil", "missing", "-", "--", ".", "\u2013", "\u2014"}

_CURRENCY = "[$\u20ac\u00a3\u00a5]"
_GROUP_MARKS = " '\u2019\xa0\u202f"


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    groups, point = f"[{thousands}{_GROUP_MARKS}]", re.escape(decimal)
    whole = rf"(?:[1-9]\d{{0,2}}(?:{groups}\d{{3}})+|\d+)"
    digits = rf"(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
    sign = "[-+\u2212]?"
    return re.compile(
        rf"(?P<sign>\(?{sign}(?:{_CURRENCY}\s?{sign})?)(?P<digits>{digits})\s?(?P<unit>%|{_CURRENCY})?\)?"
    )


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def parse_number(cell: str, decimal: str = ".") -> float | None:
    """Takes thousands marks, a currency sign, a percent sign, and brackets for a negative."""
    match = _NUMBERS[decimal].fullmatch(cell)
    if match is None or cell.startswith("(") != cell.endswith(")"):
        return None
    digits = re.sub(rf"[^-+\deE{decimal}]", "", match["digits"]).replace(decimal, ".")
    value = float(digits) / (100 if match["unit"] == "%" else 1)
    return -value if set(match["sign"]) & set("-(\u2212") else value


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBERS.values())


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_NUMBER


def likeness(cell: str) -> str:
    """Equal for words that differ only in case, spacing or a final stop. Short codes stay apart."""
    plain = " ".join(unicodedata.normalize("NFKC", cell).split())
    return plain.casefold().removesuffix(".") if len(plain) > 2 else plain


def is_code(cell: str) -> bool:
    """Digits that a number would not give back: 007, or more than a float holds."""
    return re.match(r"0\d|\d{16,}$", cell) is not None


def find_decimal_mark(cells: Iterable[str], separator: str, usual: str | None) -> str:
    """The mark under which more cells are numbers. 1,234 and 1.234 are numbers under both."""
    votes, doubtful = {".": 0, ",": 0}, {}
    for cell in cells:
        if "," in cell or "." in cell:
            marks = [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(cell)]
            if len(marks) == 1:
                votes[marks[0]] += 1
            elif marks:
                doubtful["," if "," in cell else "."] = cell
    if votes["."] != votes[","]:
        return max(votes, key=votes.__getitem__)
    if usual or not doubtful:
        return usual or "."
    expected = "," if separator == ";" else "."
    if doubtful.keys() == {expected}:
        return expected
    raise InputError(
        f"in {max(doubtful.values())!r} the mark could set off decimals or thousands; "
        "give the decimal mark with --decimal , or --decimal ."
    )
