"""A column of dates, with or without times.

A time has an *instant*, counted in UTC, and a *local clock*, which is its offset ahead of that. A
trend follows the instant. Weekdays and office hours follow the local clock.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from fastnet.base.fields import Finite
from fastnet.base.types import Values
from fastnet.inputs.columns.base import Column, Entry, Exported, Graph
from fastnet.inputs.columns.number import NumberColumn
from fastnet.inputs.cycles import cycle_inputs, find_cycles, local_days, without_rounding
from fastnet.inputs.drift import Drift
from fastnet.inputs.training_rows import TargetColumns, TrainingRows

if TYPE_CHECKING:
    from fastnet.tables.cells import Cells

SUMMER_TIME = 1.01 / 24  # The offsets of one time zone differ by less than this many days.


@dataclass(frozen=True)
class DateColumn(NumberColumn, kind="date"):
    """The encoder of a column of dates. It treats a date as a number of days since 1970.

    Each of its `cycles`, such as the weekday, adds three more inputs: see `inputs/cycles.py`.
    """

    cycles: tuple[str, ...] = ()
    offsets: tuple[Finite, ...] = ()  # those that training's times stated, the commonest first

    @classmethod
    def recognise(cls, cells: Cells) -> Self | None:
        form = cells.format
        return cls(cells.name, form) if form and form.is_date else None

    @property
    def _usual_offset(self) -> float:
        return self.offsets[0] if self.offsets else 0.0

    def parse(self, cells: Cells) -> Values:
        """Return the instants. A time that states no zone is taken to be in the usual one."""
        days, _, stated = self.read(cells)
        if not self._usual_offset:
            return days
        shifted = days - self._usual_offset
        return shifted if stated is None else np.where(np.isnan(stated), shifted, days)

    def _offsets_of(self, cells: Cells, drift: Drift) -> Values | float:
        """Return the offset of each row's local clock.

        Times are often stored in UTC, wherever they happened. So if training had one zone, and
        either it or a new time is in UTC, the new time is read on training's clock.
        """
        stated = self.read(cells).offsets
        if stated is None:
            return self._usual_offset
        is_replaced = np.isnan(stated)
        if self.offsets and np.ptp(self.offsets) < SUMMER_TIME:
            is_stored = (stated == 0) | (self.offsets == (0,))
            is_converted = is_stored & ~np.isin(stated, self.offsets)
            is_replaced |= is_converted
            if is_converted.any() and len(self.offsets) > 1 and self.cycles:
                drift.notes.append(
                    f"Column {self.name!r} is now in UTC, but was in a zone with summer time, so "
                    "its clock may be read an hour off; convert it to that zone."
                )
        return np.where(is_replaced, self._usual_offset, stated)

    def learn(self, cells: Cells, training: TrainingRows) -> Column:
        column = self
        if (stated := self.read(cells).offsets) is not None:
            stated = stated[training.rows]
            offsets, counts = np.unique_counts(stated[~np.isnan(stated)])
            commonest_first = offsets[np.argsort(-counts, stable=True)]
            column = replace(self, offsets=tuple(commonest_first.tolist()))
        days = local_days(column.parse(cells), column._offsets_of(cells, Drift()))[training.rows]
        days = days[~np.isnan(days)]
        column = replace(column, cycles=find_cycles(days) if len(days) else ())
        return NumberColumn.learn(column, cells, training)

    def _cycle_inputs(self, days: Values, offsets: Values | float) -> list[Values]:
        return list(map(without_rounding, cycle_inputs(self.cycles, local_days(days, offsets))))

    def inputs(self, values: Values, offsets: Values | float = 0.0) -> list[Values]:
        is_missing = np.isnan(values)
        days = np.where(is_missing, self.fill, values)
        offsets = np.where(is_missing, self._usual_offset, offsets)
        return [*super().inputs(values), *self._cycle_inputs(days, offsets)]

    def encode(self, cells: Cells, drift: Drift, targets: TargetColumns | None) -> Iterator[Entry]:
        return enumerate(self.inputs(self._checked(cells, drift), self._offsets_of(cells, drift)))

    def export(self, graph: Graph) -> Exported:
        days = graph.number_input(self.name)
        if len(self.offsets) > 1 and self.cycles:
            return Exported(self.inputs(days, graph.number_input(f"{self.name} offset") / 24))
        return Exported(self.inputs(days, self._usual_offset))

    def _entry(self) -> tuple[str, str]:
        heading, entry = super()._entry()
        return heading, f"{entry} (with {', '.join(self.cycles)})" if self.cycles else entry


@dataclass(frozen=True)
class UtcDateColumn(DateColumn, kind="UTC date"):
    """The encoder of dates in model files of formats 3 to 10. No new model has such a column.

    It takes the cycles in UTC, and keeps the rounding errors of their sines.
    """

    @classmethod
    def recognise(cls, cells: Cells) -> None:
        return None

    def _cycle_inputs(self, days: Values, offsets: Values | float) -> list[Values]:
        return list(cycle_inputs(self.cycles, days))
