"""A column of numbers."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Self

import numpy as np

from fastnet.base.fields import Finite, Share
from fastnet.base.types import Values
from fastnet.inputs.columns.base import Column, Entry, Exported, Graph, Heading, LeftOut
from fastnet.inputs.drift import Drift
from fastnet.inputs.far_values import FAR_KNEE, Tails, learn_column_tails
from fastnet.inputs.gaps import Gap, is_gap
from fastnet.inputs.identifiers import numbers_rows
from fastnet.inputs.training_rows import TargetColumns, TrainingRows
from fastnet.tables.quantities import CellFormat

if TYPE_CHECKING:
    from fastnet.tables.cells import Cells, Reading

Range = tuple[Finite, Finite]
PLAIN = CellFormat()  # the format of ordinary numbers: no currency, duration or date
# An excess input runs from 0 to 1 in training. This compresses it if a new row goes far past that.
EXCESS_TAILS = Tails(-FAR_KNEE, FAR_KNEE, 1.0)
# A new cell draws a warning if it lies outside the training range by this many times the range's
# width. Ordinary heavy-tailed data goes only a few widths outside.
FAR_SPANS = 15
SLOPE_STEP = 1e-7  # the step of the finite differences, as a share of the column's range


@dataclass(frozen=True)
class NumberColumn(Column, kind="number"):
    """The encoder of a column of numbers. It gives these inputs, in this order:

    - The number, with missing cells filled in and *far values* (outliers) compressed by `tails`.
      `inputs/far_values.py` explains the compression.
    - A flag for missing cells, if training had any, and one for each infinity that it had.
    - For each side, low or high, on which training had far values, the *excess*. That is the amount
      that compression removed, divided by the most that it removed in training.
    """

    format: CellFormat = PLAIN
    fill: Finite = 0.0  # the training median, which replaces a missing cell
    flagged: bool = False  # whether there is an input that flags missing cells
    tails: Tails | None = None
    excess_tails: Tails = EXCESS_TAILS
    origin: Finite = 0.0  # subtracted from the first input, to bring it near 0
    seen: Range = (0.0, 0.0)  # the lowest and highest training values
    missing_share: Share = 0.0  # the share of training cells that were missing
    infinities: tuple[Gap, ...] = ()  # the signs of the infinite cells, which `fill` replaces

    @classmethod
    def of_reading(cls, name: str, form: CellFormat, reading: Reading) -> Self:
        signs: tuple[Gap, ...] = (-1, 1)
        infinities = tuple(sign for sign in signs if is_gap(reading.values, sign).any())
        return cls(name, form, infinities=infinities)

    @classmethod
    def recognise(cls, cells: Cells) -> Self | None:
        form = cells.format
        if not form or form.is_date:
            return None
        return cls.of_reading(cells.name, form, cells.read(form))

    def identifies_rows(self, cells: Cells, is_sorted_by_class: bool) -> bool:
        is_plain = self.format == PLAIN and not self.infinities
        return is_plain and numbers_rows(self.name, self.parse(cells), is_sorted_by_class)

    def read(self, cells: Cells) -> Reading:
        return cells.read_without_words(self.format)

    def parse(self, cells: Cells) -> Values:
        values = self.read(cells).values
        if (is_infinite := np.isinf(values)).any():
            cells.refuse_infinite(is_infinite & ~np.isin(np.sign(values), self.infinities))
        return values

    def _finite(self, values: Values) -> Values:
        """Return the values with each infinite one missing."""
        return np.where(np.isinf(values), np.nan, values) if self.infinities else values

    def learn(self, cells: Cells, training: TrainingRows) -> Column:
        values = self.parse(cells)[training.rows]
        missing_share = float(np.isnan(values).mean())
        values = self._finite(values)
        present = values[~np.isnan(values)]
        if len(present) == 0:
            return LeftOut(self.name, "empty")
        return replace(
            self,
            fill=float(np.median(present)),
            flagged=missing_share > 0,
            missing_share=missing_share,
            seen=(float(present.min()), float(present.max())),
            tails=learn_column_tails(values, training) if training.settings.scaled else None,
        )

    def centred(self) -> Self:
        return replace(self, origin=self.compress(np.array([self.fill])).item())

    @property
    def is_logarithmic(self) -> bool:
        return bool(self.tails and self.tails.is_logarithmic)

    @cached_property
    def _far_extremes(self) -> list[float]:
        """The ends of the training range that are far values. Each gets an excess input."""
        tails = self.tails
        return [end for end in self.seen if tails and not tails.low <= end <= tails.high]

    @cached_property
    def width(self) -> int:
        return len(self.inputs(np.zeros(0)))

    def compress(self, values: Values) -> Values:
        """Return the first input, for values of which none is missing."""
        return (self.tails.compress(values) if self.tails else values) - self.origin

    def inputs(self, values: Values) -> list[Values]:
        """Return every input, for values that are NaN where a cell is missing."""
        missing = np.isnan(values)
        infinite = [is_gap(values, sign) for sign in self.infinities]
        values = np.where(reduce(operator.or_, infinite, missing), self.fill, values)
        inputs = [self.compress(values)]
        if self.flagged:
            inputs.append(missing * 1.0)
        inputs += [flags.astype(np.float64) for flags in infinite]
        if self.tails and self._far_extremes:
            excess = values - self.tails.compress(values)
            for extreme in self._far_extremes:
                largest = extreme - self.tails.compress(np.array([extreme]))
                inputs.append(self.excess_tails.compress(np.maximum(excess / largest, 0)))
        return inputs

    def _range_without_warning(self) -> Range:
        """Return the range outside which a single cell draws a warning."""
        low, high = self.seen
        # Far training values on one side must not widen the range on the other.
        has_bulk = self.tails and self._far_extremes and not self.is_logarithmic
        bulk = self.tails if self.tails and has_bulk else self.seen
        below = FAR_SPANS * (min(high, bulk[1]) - low)
        above = FAR_SPANS * (high - max(low, bulk[0]))
        return low - below, high + above

    def _checked(self, cells: Cells, drift: Drift) -> Values:
        """Parse the cells, and tell `drift` of any that are unlike training's."""
        values = self.parse(cells)
        missing = int(np.count_nonzero(np.isnan(values)))
        drift.check_missing(self.name, missing, len(values), self.missing_share)
        drift.check_range(cells, self._finite(values), self.seen, self._range_without_warning())
        return values

    def encode(self, cells: Cells, drift: Drift, targets: TargetColumns | None) -> Iterator[Entry]:
        return enumerate(self.inputs(self._checked(cells, drift)))

    @cached_property
    def _ordinary(self) -> Range | None:
        """The range in which `write_ordinary` may copy a number, or None if it never may.

        In this range, the first input is the number minus `origin`, and all the others are 0.
        """
        if type(self) is not NumberColumn or self.format != PLAIN:
            return None
        low, high = self.seen
        return (max(low, self.tails.low), min(high, self.tails.high)) if self.tails else self.seen

    def write_ordinary(self, cells: Sequence[object], out: Values) -> bool:
        if self._ordinary is None:
            return False
        low, high = self._ordinary
        for row, cell in enumerate(cells):
            if not ((type(cell) is float or type(cell) is int) and low <= cell <= high):
                return False
            out[row, 0] = cell - self.origin
        return True

    @property
    def has_slope(self) -> bool:
        return not self.format.is_date

    def slopes(self, cells: Cells) -> Iterator[Values]:
        return self.slopes_at(self._finite(self.parse(cells)))

    def slopes_at(self, values: Values) -> Iterator[Values]:
        """Yield each input's derivative by the column's value, at these values.

        It uses central differences. In float64 they are far more precise than the float32 net.
        """
        span = self.seen[1] - self.seen[0] + np.abs(values - self.fill)
        if self.tails and self.is_logarithmic:
            span = self.tails.unit + np.abs(values)
        step = SLOPE_STEP * (span + 1e-300)
        step = np.maximum(step, np.finfo(float).eps * np.abs(values))
        low, high = values - step, values + step
        for before, after in zip(self.inputs(low), self.inputs(high), strict=True):
            yield (after - before) / (high - low)

    @property
    def directions(self) -> Values:
        """For each input, whether it rises (1), falls (-1) or stays (0) as the number grows."""
        _, *others = np.sign(np.diff(self.inputs(np.array(self.seen)))).ravel()
        return np.pad([1.0, *others], (self.width - 1 - len(others), 0))

    def make_typical(self, inputs: Values) -> None:
        at_median = np.concatenate(self.inputs(np.array([self.fill])))
        inputs[-len(at_median) :] = at_median

    def export(self, graph: Graph) -> Exported:
        return Exported(self.inputs(graph.number_input(self.name)))

    def _entry(self) -> tuple[str, str]:
        """Return this column's heading and text in the model's summary."""
        if self.format.is_date:
            order = {None: "", True: " (day first)", False: " (month first)"}
            return Heading.DATES, self.name + order[self.format.day_first]
        notation = self.format.notation
        return Heading.NUMBERS, f"{self.name} ({notation})" if notation else self.name

    def notes(self) -> Iterator[tuple[str, str]]:
        yield self._entry()
        if self.flagged:
            yield Heading.FILLED, self.name
        if self.infinities:
            yield Heading.INFINITE, self.name
        if self._far_extremes:
            yield Heading.LOGARITHMS if self.is_logarithmic else Heading.COMPRESSED, self.name


@dataclass(frozen=True, kw_only=True)
class ClippedColumn(NumberColumn, kind="clipped"):
    """The encoder of numbers and dates in old model files, of formats 1 and 2.

    It clips far values instead of compressing them. No new model has such a column.
    """

    clipped: Range  # values are clipped to this range
    sane: Range  # a value outside this range is replaced by `fill`, as a missing one is

    @classmethod
    def recognise(cls, cells: Cells) -> None:
        return None

    def inputs(self, values: Values) -> list[Values]:
        outside = (values < self.sane[0]) | (values > self.sane[1])
        inputs = super().inputs(values)
        usable = np.where(np.isnan(values) | outside, self.fill, values.clip(*self.clipped))
        inputs[0] = usable - self.origin
        if self.seen[0] < self.sane[0] or self.seen[1] > self.sane[1]:
            inputs.append(np.where(outside, np.sign(values - self.fill), 0.0))
        return inputs

    def _range_without_warning(self) -> Range:
        return min(self.seen[0], self.clipped[0]), max(self.seen[1], self.clipped[1])

    def notes(self) -> Iterator[tuple[str, str]]:
        yield from super().notes()
        yield "Far values clipped or filled, as before version 0.3", self.name
