"""The encoding of an array. Each column is one input, and only its far values are changed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastnet.base.types import Indices, UserData, Values
from fastnet.engine.rows import Rows
from fastnet.engine.statistics import Statistics
from fastnet.errors import InputError
from fastnet.inputs.columns.base import Heading
from fastnet.inputs.columns.number import NumberColumn
from fastnet.inputs.drift import Drift, is_most
from fastnet.inputs.far_values import Tails, find_tails, targets_follow
from fastnet.inputs.training_rows import TargetColumns, TrainingRows
from fastnet.messages import list_some
from fastnet.tables.frames import as_pandas, is_series
from fastnet.tables.table import Table, is_dict

SAMPLE_ROWS = 1024
FIRST_LOOK_ROWS = 64
COLUMNS_AT_ONCE = 2048
FEWEST_NON_ZEROS = 12  # With fewer in the sample, a column's bulk cannot be told.
# An array gets no input for what is compressed away. So compressing must divide the deviation by
# LEAST_GAIN. Far values that are more than a few codes are likely real, and need RUINOUS_GAIN.
LEAST_GAIN = 3
RUINOUS_GAIN = 20
MOST_CODES = 5
MOST_FAR_SHARE = 0.3


def as_rows(x: UserData) -> Rows:
    """Read `x` as a matrix of numbers, whose columns go by position. A Series is one row."""
    if type(x) is np.ndarray:
        return Rows(x)
    if isinstance(x, Rows):
        return x
    if is_dict(x):
        raise InputError("the model was trained on an array, so a dict's names mean nothing to it")
    if is_series(x):
        return Rows(x.to_numpy()[None])
    return Rows(x.frame if isinstance(x, Table) else as_pandas(x))


def for_training(rows: Rows) -> Rows:
    """Convert the rows once to a type that the kernels read, since each epoch reads them again."""
    return rows if rows.in_place else Rows(rows.array, read_often=True)


def _all_values(rows: Rows, order: Indices, position: int) -> Values:
    return np.asarray(rows.columns(order, np.array([position]))[0], np.float64)


def compressed_column(position: int, tails: Tails) -> NumberColumn:
    """Describe a column that gives no input for its excess, as none of an array's do."""
    middle = tails.low / 2 + tails.high / 2
    return NumberColumn(str(position), fill=middle, tails=tails, seen=(tails.low, tails.high))


def _suspects(rows: Rows, sample: Indices, stats: Statistics) -> Iterator[Indices]:
    """Yield, a few at a time, the columns whose typical cell does not explain their deviation."""
    telling = (stats.density * len(sample) >= FEWEST_NON_ZEROS) & (stats.variance != 0)
    candidates = np.flatnonzero(telling)
    few_rows = sample[:: -(-len(sample) // FIRST_LOOK_ROWS)]
    middle = len(few_rows) // 2
    for first in range(0, len(candidates), COLUMNS_AT_ONCE):
        positions = candidates[first : first + COLUMNS_AT_ONCE]
        ordered = np.sort(rows.columns(few_rows, positions).astype(np.float64), axis=1)
        typical = np.sort(np.abs(ordered - ordered[:, [middle]]), axis=1)[:, middle]
        suspects = positions[LEAST_GAIN * typical < np.sqrt(stats.variance[positions])]
        if len(suspects):
            yield suspects


@dataclass(frozen=True)
class ArrayEncoding:
    width: int
    compressed: tuple[NumberColumn, ...] = ()  # Each is named by its position.

    def __post_init__(self) -> None:
        if not all(0 <= position < self.width for position in self.by_position):
            raise InputError("a compressed column lies outside the array")

    @classmethod
    def learn(cls, rows: Rows, stats: Statistics, training: TrainingRows) -> ArrayEncoding:
        """Find the columns in which a few far values dwarf the rest."""
        sample = training.rows[:: -(-len(training.rows) // SAMPLE_ROWS)]
        compressed = []
        for positions in _suspects(rows, sample, stats):
            extremes = np.array([stats.low[positions], stats.high[positions]])
            deviations = np.sqrt(stats.variance[positions])
            found = find_tails(rows.columns(sample, positions), extremes, deviations, LEAST_GAIN)
            for index, (tails, gain) in found.items():
                values = _all_values(rows, training.rows, positions[index])
                far = values[tails.outside(values)]
                is_real_tail = len(np.unique(far)) > MOST_CODES and gain < RUINOUS_GAIN
                are_many = len(far) > MOST_FAR_SHARE * len(values)
                if not (
                    is_real_tail or are_many or targets_follow(values, tails, training.amounts)
                ):
                    column = compressed_column(positions[index], tails)
                    # This origin keeps 0 at 0, as a sparse matrix needs.
                    compressed.append(replace(column, origin=column.compress(np.zeros(1)).item()))
        return cls(rows.width, tuple(compressed))

    @cached_property
    def by_position(self) -> dict[int, NumberColumn]:
        return {int(column.name): column for column in self.compressed}

    @property
    def spans(self) -> dict[str | int, slice]:
        """The inputs that each column gives."""
        return {position: slice(position, position + 1) for position in range(self.width)}

    @property
    def numeric_columns(self) -> list[int]:
        return list(range(self.width))

    @property
    def level_counts(self) -> Indices:
        return np.zeros(self.width, np.int64)

    def read(self, x: UserData) -> Rows:
        rows = as_rows(x)
        if rows.width != self.width:
            raise InputError(
                f"x has {rows.width} columns, but the model was trained on {self.width}"
            )
        return rows

    def compress(self, rows: Rows, read_often: bool = False) -> Rows:
        if not self.compressed:
            return for_training(rows) if read_often else rows
        maps = {position: column.compress for position, column in self.by_position.items()}
        return rows.mapped(maps, read_often)

    def encode(
        self,
        x: UserData,
        drift: Drift,
        targets: TargetColumns | None = None,
        read_often: bool = False,
    ) -> Rows:
        rows = self.read(x)
        for position, column in self.by_position.items():
            values = _all_values(rows, np.arange(rows.count), position)
            far = np.count_nonzero((values < column.seen[0]) | (values > column.seen[1]))
            if is_most(int(far), rows.count, MOST_FAR_SHARE):
                drift.far.append(f"column {position}")
        return self.compress(rows, read_often)

    def chain_slopes(self, x: UserData, slopes: Values) -> Values:
        """Turn slopes by the inputs into slopes by the columns. Both are on the last axis."""
        rows = self.read(x)
        for position, column in self.by_position.items():
            (slope,) = column.slopes_at(_all_values(rows, np.arange(rows.count), position))
            slopes[..., position] *= slope[:, None]
        return slopes

    def export(self, values: Values) -> Values:
        """Compress a graph's matrix. One formula serves all columns, to keep the graph small."""
        if not self.compressed:
            return values
        positions = list(self.by_position)
        tails = Tails(*np.transpose(np.array([column.tails for column in self.compressed])))
        origins = np.array([column.origin for column in self.compressed])
        sources = np.arange(self.width)
        sources[positions] = self.width + np.arange(len(positions))
        return np.hstack([values, tails.compress(values[:, positions]) - origins])[:, sources]

    def notes(self) -> list[str]:
        names = [f"column {position}" for position in self.by_position]
        return [f"{Heading.COMPRESSED}: {list_some(names, 20)}"] if names else []

    def warnings(self) -> list[str]:
        return []
