"""Decide from a column's distinct cells whether it holds numbers or dates, and in what format.

Throughout, `counts` gives the number of rows of each distinct cell that is not missing.
"""

from collections import Counter
from collections.abc import Collection

from fastnet.tables import dates
from fastnet.tables.compounds import COMPOUNDS
from fastnet.tables.quantities import (
    CellFormat,
    is_bound,
    is_common,
    is_currency,
    is_plain,
    parse_amount,
)

# A column with at most this many distinct amounts, such as "36 months" and "60 months", is taken as
# categories if they repeat.
MOST_CODES = 12


def is_mostly(counts: Counter[str], matching: Collection[str]) -> bool:
    """Tell whether the `matching` cells decide what kind of column this is.

    They do if they fill nine rows in ten. They also do if they are too many to be categories and
    are a third of the distinct cells, since the others then lose nothing: each becomes a category.
    """
    rows = sum(counts[cell] for cell in matching)
    other_rows = counts.total() - rows
    if other_rows < rows and other_rows <= max(2, rows / 9):
        return True
    return len(matching) > MOST_CODES and 3 * len(matching) >= len(counts)


def _notation(units: Counter[str]) -> str:
    """Choose a column's notation, given how many distinct cells have each unit."""
    ranked = [unit for unit, _ in units.most_common() if not is_bound(unit)]
    if ranked and ranked[0]:
        return ranked[0]
    return next(filter(is_currency, ranked), "")  # Money may leave out its sign in most cells.


def find_format(counts: Counter[str]) -> CellFormat | None:
    """Return how the cells spell their numbers or dates, or None if they are text."""
    unit_of = {cell: amount.unit for cell in counts if (amount := parse_amount(cell))}
    units = Counter(unit_of.values())
    plain_units = set(filter(is_plain, units))
    plain = {cell for cell, unit in unit_of.items() if unit in plain_units}
    others = [cell for cell in counts if cell not in plain]
    dated = list(filter(dates.is_date, others))
    if len(dated) > len(plain) and is_mostly(counts, dated):
        return CellFormat(is_date=True, day_first=dates.find_day_first(dated))

    # Any text that stands beside a number more often than all other text is taken for a unit.
    real_units = {*filter(is_common, units), *(unit for unit, _ in units.most_common(1))}
    amounts = {cell for cell, unit in unit_of.items() if unit in real_units}
    form = CellFormat(notation=_notation(units))
    totals = {notation: compound.find_in(others) for notation, compound in COMPOUNDS.items()}
    best = max(totals, key=lambda notation: len(totals[notation]))
    if len(totals[best]) >= max(units.values(), default=1):
        form = CellFormat(notation=best)
        amounts |= totals[best]
    is_repetitive = len(counts) <= MOST_CODES and counts.total() >= 2 * len(counts) - 1
    if is_repetitive and not form.is_clock:
        amounts = plain
    return form if is_mostly(counts, amounts) else None
