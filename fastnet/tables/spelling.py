"""How people spell numbers, categories and missing values."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence

from fastnet.errors import InputError

# In a text column these mean "missing". "None" and "-" are often real categories there.
MISSING_TEXT = frozenset(
    ["", "na", "n/a", "#n/a", "n.a.", "nan", "null", "<na>", "nat", "?", "\\n"]
)
MISSING_NUMBER = MISSING_TEXT | {"none", "nil", "missing", "-", "--", ".", "\u2013", "\u2014"}

_CODES = (
    "AED|ARS|AUD|BDT|BGN|BHD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|DZD|EGP|ETB|GHS|HKD|HRK|HUF|IDR|ILS|INR|"
    "IQD|IRR|ISK|JOD|JPY|KES|KRW|KWD|KZT|LKR|MAD|MXN|MYR|NGN|NOK|NPR|NZD|OMR|PEN|PHP|PKR|PLN|QAR|RMB|"
    "RON|RSD|RUB|SAR|SEK|SGD|THB|TND|TRY|TWD|TZS|UAH|UGX|UYU|VND|XAF|XOF|ZAR|"
    r"Rs\.?|Rp\.?|RM|KSh|Tk|[Kk]r\.?|z\u0142|K\u010d"
)
# Most codes, straight before whole digits as in CAD12, are more likely part of a name.
CURRENCY = rf"(?:(?:[A-Z]{{1,2}})?\$|[\u00a3\u00a5\u20a0-\u20bf]|USD|EUR|GBP|(?:{_CODES})(?!\d+$))"
_GROUP_MARKS = " '\u2019\xa0\u202f"


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    groups, point = f"[{thousands}{_GROUP_MARKS}]", re.escape(decimal)
    lakhs = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"  # as in India
    whole = rf"(?:[1-9]\d{{0,2}}(?:{groups}\d{{3}})+|{lakhs}|\d+)"
    digits = rf"(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
    sign = "[-+\u2212]?"
    return re.compile(
        rf"(?P<sign>\(?{sign}(?:{CURRENCY}\s?{sign})?)(?P<digits>{digits})\s?(?P<unit>%|{CURRENCY})?\)?"
    )


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def parse_number(cell: str, decimal: str = ".") -> float | None:
    """Takes thousands marks, a currency, a percent sign, and brackets for a negative."""
    match = _NUMBERS[decimal].fullmatch(cell)
    if match is None or cell.startswith("(") != cell.endswith(")"):
        return None
    digits = re.sub(rf"[^-+\deE{decimal}]", "", match["digits"]).replace(decimal, ".")
    value = float(digits) / (100 if match["unit"] == "%" else 1)
    return -value if set(match["sign"]) & set("-(\u2212") else value


def comma_to_point(cell: str) -> str | None:
    """A number with a decimal comma, spelt with a point. None for any other cell."""
    if not (match := _NUMBERS[","].fullmatch(cell)):
        return None
    first, stop = match.span("digits")
    return cell[:first] + match["digits"].replace(".", "").replace(",", ".") + cell[stop:]


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBERS.values())


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_NUMBER


def without_zero_fraction(cell: str) -> str:
    """10.0 is how 10 is written once its column has had a gap."""
    return cell.partition(".")[0] if "." in cell and re.fullmatch(r"-?\d+\.0+", cell) else cell


def likeness(cell: str) -> str:
    """Equal for words that differ only in case, spacing or a final stop. Short codes stay apart."""
    plain = without_zero_fraction(" ".join(unicodedata.normalize("NFKC", cell).split()))
    return plain.casefold().removesuffix(".") if len(plain) > 2 else plain


def first_lookalike(cells: Sequence[str]) -> tuple[int, str] | None:
    """The place of the first cell that is an earlier one spelt another way, and that one."""
    first_spellings: dict[str, str] = {}
    for place, cell in enumerate(cells):
        if (first := first_spellings.setdefault(likeness(cell), cell)) != cell:
            return place, first
    return None


def _pointed(cell: str) -> str:
    """A file's reader respells a column of amounts, though in training they were categories."""
    return comma_to_point(cell) or cell


def _gist(cell: str) -> Hashable:
    """Looser than `likeness`: numbers by their value, and short codes in any case."""
    word = likeness(cell).casefold()
    if not is_code(word.lstrip("0")):
        for decimal in ".,":
            if (value := parse_number(word, decimal)) is not None and word[-1].isdigit():
                return value
    return {"false": 0.0, "true": 1.0}.get(word, word)


def find_alike(known: Sequence[str], cells: Sequence[str]) -> list[int]:
    """Each cell's place in `known`: as spelt, or else the only one that is alike. -1 for none."""
    keys: tuple[Callable[[str], Hashable], ...] = (likeness, _pointed, _gist)
    exact = {each: place for place, each in enumerate(known)}
    found = [exact.get(cell, -1) for cell in cells]
    for key in keys:
        if any(cell and place < 0 for place, cell in zip(found, cells, strict=True)):
            places: dict[Hashable, int] = {}
            for place, each in enumerate(map(key, known)):
                places[each] = -1 if each in places else place
            pairs = zip(found, cells, strict=True)
            found = [place if place >= 0 else places.get(key(cell), -1) for place, cell in pairs]
    return found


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
        "give the decimal mark with decimal=',' or decimal='.'"
    )
