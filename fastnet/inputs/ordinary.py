"""A shortcut for a few rows, where the fixed cost of reading each column would be all the time.

An *ordinary* cell is a number within the training range, or a category spelt as in training. It
needs no parsing, filling or warning. A column with any other cell takes the usual way.
"""

import math
from collections.abc import Sequence
from typing import Any

from fastnet.base.types import Values
from fastnet.inputs.column import Column

FEW_ROWS = 32


class OrdinaryCells:
    """Of one column."""

    def __init__(self, rule: Column) -> None:
        self._rule, (self._low, self._high) = rule, rule.seen
        self._numbers = {name: number for number, name in enumerate(rule.categories) if name}
        if rule.kind != "number" or rule.notation or rule.is_fenced:
            self._low = math.inf
        elif rule.tails:
            self._low, self._high = max(self._low, rule.tails.low), min(self._high, rule.tails.high)

    def write(self, cells: Sequence[Any], out: Values, first: int) -> bool:
        """Into the zeros of `out`, from column `first`. False at a cell that is not ordinary."""
        rule = self._rule
        for row, cell in enumerate(cells):
            if type(cell) in (float, int) and self._low <= cell <= self._high:
                out[row, first] = cell - rule.origin
                continue
            number = (
                self._numbers.get(str(cell).strip()) if type(cell) in (str, bool, int) else None
            )
            if number is None:
                return False
            if rule.levels:
                out[row, first] = rule.levels.of_category[number]
                out[row, first + 1 : first + rule.width] = rule.levels.means[:, number]
            else:
                out[row, first + number] = 1
        return True
