"""Read a *compound*: an amount that is written as a sum of units, such as 1h 25m or 5 ft 3 in."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_PART = re.compile(r"(\d+(?:\.\d+|,\d\d?)?) ?([a-z]+|['\"\u2032\u2033])\.?[ ,]*(?:and )?")
_WHOLE = re.compile(f"(?:{_PART.pattern})++")
_ISO_DURATION = re.compile(r"p(?=.*\d)((?:[\d.]+[wd])*)(?:t(.+))?")  # PT1H25M, for example
DAY = 86_400
DAYS_IN_MONTH = 365.25 / 12


def _parts(cell: str) -> list[tuple[str, str]]:
    """Return the (number, unit) pairs that make up the cell, or none if it holds anything else."""
    if re.fullmatch(r"\d+[A-Z]", cell):  # 4D or 2H is more likely a seat or a flat.
        return []
    cell = cell.lower()
    if iso := _ISO_DURATION.fullmatch(cell):
        cell = iso[1] + (iso[2] or "").replace("m", "min")
    return _PART.findall(cell) if _WHOLE.fullmatch(cell) else []


def _by_spelling(sizes: dict[str, float]) -> dict[str, float]:
    return {word: size for words, size in sizes.items() for word in words.split()}


class Compound(NamedTuple):
    """A family of units that can be added up."""

    sizes: dict[str, float]  # each unit's size, by every spelling of the unit
    # An "m" may be minutes, months or metres. It belongs to this family only beside one of these.
    beside_m: tuple[str, ...] = ()

    def add_up(self, cell: str) -> float | None:
        """Return the cell's total, or None unless it is made of this family's units."""
        parts = _parts(cell)
        if not parts or any(unit not in self.sizes for _, unit in parts):
            return None
        return sum(float(number.replace(",", ".")) * self.sizes[unit] for number, unit in parts)

    def find_in(self, cells: Iterable[str]) -> set[str]:
        """Return the cells of a column that add up, or none if they are all in one plain unit."""
        found = {cell for cell in cells if self.add_up(cell) is not None}
        units = {unit for cell in found for _, unit in _parts(cell)}
        sizes = {self.sizes[unit] for unit in units}
        if "m" in units and sizes.isdisjoint(self.sizes[unit] for unit in self.beside_m):
            return set()
        return found if len(sizes) > 1 or any(cell[0] in "Pp" for cell in found) else set()


SECONDS = "total seconds"
_SECONDS = {
    "w wk wks week weeks": 7 * DAY,
    "d day days": DAY,
    "h hr hrs hour hours": 3600,
    "m min mins minute minutes": 60,
    "s sec secs second seconds": 1,
    "ms": 0.001,
}
_MONTHS = {
    "y yr yrs year years": 12,
    "m mo mos mon mons month months": 1,
    "w wk wks week weeks": 7 / DAYS_IN_MONTH,
    "d day days": 1 / DAYS_IN_MONTH,
}
# The keys are the notations that model files hold. Each names the unit of the total.
COMPOUNDS = {
    SECONDS: Compound(_by_spelling(_SECONDS), beside_m=("h", "s")),
    "total months": Compound(_by_spelling(_MONTHS), beside_m=("y",)),
    "total inches": Compound(_by_spelling({"' \u2032 ft foot feet": 12, '" \u2033 in inches': 1})),
}
