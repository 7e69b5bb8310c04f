"""A column of dates, with or without times."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from fastnet.base.types import Values
from fastnet.inputs.columns.base import Column
from fastnet.inputs.columns.number import NumberColumn
from fastnet.inputs.cycles import cycle_inputs, find_cycles
from fastnet.inputs.training_rows import TrainingRows

if TYPE_CHECKING:
    from fastnet.tables.cells import Cells


@dataclass(frozen=True)
class DateColumn(NumberColumn, kind="date"):
    """The encoder of a column of dates. It treats a date as a number of days since 1970.

    Each of its `cycles`, such as the weekday, adds three more inputs: see `inputs/cycles.py`.
    """

    cycles: tuple[str, ...] = ()

    @classmethod
    def recognise(cls, cells: Cells) -> Self | None:
        form = cells.format
        return cls(cells.name, form) if form and form.is_date else None

    def learn(self, cells: Cells, training: TrainingRows) -> Column:
        days = self.parse(cells)[training.rows]
        days = days[~np.isnan(days)]
        with_cycles = replace(self, cycles=find_cycles(days)) if len(days) else self
        return NumberColumn.learn(with_cycles, cells, training)

    def inputs(self, values: Values) -> list[Values]:
        days = np.where(np.isnan(values), self.fill, values)
        return [*super().inputs(values), *cycle_inputs(self.cycles, days)]

    def _entry(self) -> tuple[str, str]:
        heading, entry = super()._entry()
        return heading, f"{entry} (with {', '.join(self.cycles)})" if self.cycles else entry
