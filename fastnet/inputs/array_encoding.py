"""The encoder for an `x` that is an array of numbers, as opposed to a table with named columns.

Each column becomes one input of the net. *Far values* (outliers, such as -9999) are compressed.
`far_values.py` explains how, and defines *bulk*, *gain* and *sentinel*. For a net with bins, cells
that are NaN or infinite are filled, and further inputs after the columns' own flag them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fastnet.base.fields import Finite
from fastnet.base.types import Indices, UserData, Values
from fastnet.engine.rows import Compressed, Rows
from fastnet.engine.statistics import Statistics
from fastnet.errors import InputError
from fastnet.inputs.columns.base import Heading
from fastnet.inputs.columns.number import NumberColumn
from fastnet.inputs.drift import Drift, is_mostly_affected
from fastnet.inputs.far_values import Tails, find_tails, logarithmic_tails, targets_follow
from fastnet.inputs.gaps import Gaps
from fastnet.inputs.training_rows import TargetColumns, TrainingRows
from fastnet.messages import list_some
from fastnet.tables.frames import as_pandas, is_series
from fastnet.tables.table import Table, is_dict

SAMPLE_ROWS = 1024  # the most rows that are used to find a column's bulk
FIRST_LOOK_ROWS = 64  # the most rows in the quick test that rules most columns out
COLUMNS_AT_ONCE = 2048  # the columns examined together, which bounds the memory used
# A column is skipped if the sample would hold fewer non-zeros than this: too few to find its bulk.
FEWEST_NON_ZEROS = 12
# Compress a column only if its standard deviation shrinks by at least this factor. It is higher
# than for a table, because an array gets no extra input for the part that is removed.
LEAST_GAIN = 3
# If a column has more than MOST_SENTINELS distinct far values, they are probably real measurements.
# Compressing them must then shrink the standard deviation by this larger factor.
LEAST_GAIN_IF_REAL = 20
MOST_SENTINELS = 5
MOST_FAR_SHARE = 0.3  # a column with a larger share of far values is not compressed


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
    """Return the values of the column at `position`, for the rows whose indices are in `order`."""
    return np.asarray(rows.columns(order, np.array([position]))[0], np.float64)


def compressed_column(position: int, tails: Tails) -> NumberColumn:
    """Return the encoder that compresses the array's column at `position`, and adds no input.

    `NumberColumn` adds an input if its `seen` range passes a knee, so `seen` is set to the knees.
    """
    middle = tails.low / 2 + tails.high / 2
    return NumberColumn(str(position), fill=middle, tails=tails, seen=(tails.low, tails.high))


def _suspects(rows: Rows, sample: Indices, stats: Statistics) -> Iterator[Indices]:
    """Yield, in groups, the positions of the columns that may have far values.

    This is a quick filter. It picks a column if its standard deviation is over LEAST_GAIN times its
    median absolute deviation in a few rows.
    """
    has_enough_values = (stats.density * len(sample) >= FEWEST_NON_ZEROS) & (stats.variance != 0)
    candidates = np.flatnonzero(has_enough_values)
    few_rows = sample[:: -(-len(sample) // FIRST_LOOK_ROWS)]
    middle = len(few_rows) // 2
    for first in range(0, len(candidates), COLUMNS_AT_ONCE):
        positions = candidates[first : first + COLUMNS_AT_ONCE]
        ordered = np.sort(rows.columns(few_rows, positions).astype(np.float64), axis=1)
        typical = np.sort(np.abs(ordered - ordered[:, [middle]]), axis=1)[:, middle]
        suspects = positions[LEAST_GAIN * typical < np.sqrt(stats.variance[positions])]
        if len(suspects):
            yield suspects


def _find_compressed(rows: Rows, stats: Statistics, training: TrainingRows) -> dict[int, Tails]:
    """Find the columns in which a few far values dwarf the rest, or that span many decades."""
    sample = training.rows[:: -(-len(training.rows) // SAMPLE_ROWS)]
    chosen = {}
    for positions in _suspects(rows, sample, stats):
        samples = rows.columns(sample, positions)
        extremes = np.array([stats.low[positions], stats.high[positions]])
        deviations = np.sqrt(stats.variance[positions])
        for index, (tails, gain) in find_tails(samples, extremes, deviations, LEAST_GAIN).items():
            values = _all_values(rows, training.rows, positions[index])
            far = values[tails.outside(values)]
            is_real_tail = len(np.unique(far)) > MOST_SENTINELS and gain < LEAST_GAIN_IF_REAL
            are_many = len(far) > MOST_FAR_SHARE * len(values)
            if not (is_real_tail or are_many or targets_follow(values, tails, training.amounts)):
                chosen[int(positions[index])] = tails
        for position, own_sample in zip(positions.tolist(), samples, strict=True):
            if logarithmic := logarithmic_tails(own_sample):
                values = _all_values(rows, training.rows, position)
                if not targets_follow(values, logarithmic, training.amounts):
                    chosen[position] = logarithmic
    return chosen


def _subtract(rows: Rows, origins: dict[int, float], read_often: bool) -> Rows:
    """Subtract an origin from some columns. In a sparse matrix, that fills in their zeros."""
    if rows.sparse is None:
        maps = {position: partial(np.add, -origin) for position, origin in origins.items()}
        return rows.mapped(maps, read_often)
    starts = np.arange(rows.count + 1) * len(origins)
    positions = np.tile(np.array(list(origins), np.int32), rows.count)
    values = np.tile(list(origins.values()), rows.count)
    subtracted = Rows(Compressed(starts, positions, values, rows.width))
    return Rows(rows.as_scipy() - subtracted.as_scipy())


@dataclass(frozen=True)
class ArrayEncoding:
    """What is done to an array's columns: filling, compressing and centring, in that order.

    It shares its interface with `TableEncoding`.
    """

    width: int  # the number of inputs, with those that flag gaps
    compressed: tuple[NumberColumn, ...] = ()  # each one's `name` is its position in the array
    gaps: Gaps | None = None  # It is None if NaN is refused.
    origins: tuple[tuple[int, Finite], ...] = ()  # the position and mean of each centred column

    def __post_init__(self) -> None:
        positions = [*self.by_position, *dict(self.origins)]
        fits_gaps = not self.gaps or len(self.gaps.fills) + len(self.gaps.flagged) == self.width
        if not (fits_gaps and all(0 <= position < self.width for position in positions)):
            raise InputError("an encoded column lies outside the array")

    @classmethod
    def learn(cls, rows: Rows, stats: Statistics, training: TrainingRows) -> ArrayEncoding:
        """Build the encoding of rows that have no gaps."""
        compressed = []
        for position, tails in _find_compressed(rows, stats, training).items():
            column = compressed_column(position, tails)
            # `origin` is subtracted after compression. This one keeps 0 at 0, as a sparse matrix
            # needs.
            compressed.append(replace(column, origin=column.compress(np.zeros(1)).item()))
        return cls(rows.width, tuple(compressed))

    def with_origins(self, stats: Statistics) -> ArrayEncoding:
        """Centre each column whose mean dwarfs its variation, as that of a year does.

        The scaling normally does that, but not for a lazy optimiser, which needs the zeros. Such a
        column is mostly filled, so centring it costs little. `stats` are of the compressed rows.
        """
        is_offset = (stats.mean**2 > stats.variance) & (stats.variance > 0)
        origins = ((at, float(stats.mean[at])) for at in np.flatnonzero(is_offset).tolist())
        return replace(self, origins=tuple(origins))

    @property
    def column_count(self) -> int:
        return len(self.gaps.fills) if self.gaps else self.width

    @cached_property
    def by_position(self) -> dict[int, NumberColumn]:
        return {int(column.name): column for column in self.compressed}

    @property
    def spans(self) -> dict[str | int, list[int]]:
        """For each column, the positions of the net's inputs that it gives."""
        spans: dict[str | int, list[int]] = {at: [at] for at in range(self.column_count)}
        for index, (position, _, _) in enumerate(self.gaps.flagged if self.gaps else ()):
            spans[position].append(self.column_count + index)
        return spans

    @property
    def numeric_columns(self) -> list[int]:
        return list(range(self.column_count))

    @property
    def level_counts(self) -> Indices:
        """The number of category levels in each input. It is 0, as an array has no categories."""
        return np.zeros(self.width, np.int64)

    def read(self, x: UserData) -> Rows:
        rows = as_rows(x)
        if rows.width != self.column_count:
            raise InputError(
                f"x has {rows.width} columns, but the model was trained on {self.column_count}"
            )
        return rows

    def compress(self, rows: Rows, read_often: bool = False) -> Rows:
        """Compress and centre rows that have no gaps. Set `read_often` for training rows."""
        if self.compressed:
            maps = {position: column.compress for position, column in self.by_position.items()}
            rows = rows.mapped(maps, read_often)
        elif read_often:
            rows = for_training(rows)
        return _subtract(rows, dict(self.origins), read_often) if self.origins else rows

    def encode(
        self,
        x: UserData,
        drift: Drift,
        targets: TargetColumns | None = None,
        read_often: bool = False,
    ) -> Rows:
        """Return `x` as the net's inputs. Note in `drift` any column that is mostly far values.

        `targets` is unused. It is there to match `TableEncoding.encode`.
        """
        rows = x if isinstance(x, Rows) else self.read(x)
        if self.gaps:
            rows = self.gaps.encode(rows, drift)
        for position, column in self.by_position.items():
            if column.is_logarithmic:
                continue
            values = _all_values(rows, np.arange(rows.count), position)
            far = np.count_nonzero((values < column.seen[0]) | (values > column.seen[1]))
            if is_mostly_affected(int(far), rows.count, MOST_FAR_SHARE):
                drift.far.append(f"column {position}")
        return self.compress(rows, read_often)

    def chain_slopes(self, x: UserData, slopes: Values) -> Values:
        """Turn gradients by the net's inputs into gradients by the columns of `x`, in place.

        This is the chain rule through the compression. The last axis of `slopes` is the columns.
        """
        rows = self.read(x)
        slopes = slopes[..., : rows.width]
        if self.gaps and not rows.are_finite:
            values = rows.dense(np.arange(rows.count))
            slopes *= np.where(np.isfinite(values), 1, np.nan)[:, None]
            rows = self.gaps.encode(rows, Drift())
        for position, column in self.by_position.items():
            (slope,) = column.slopes_at(_all_values(rows, np.arange(rows.count), position))
            slopes[..., position] *= slope[:, None]
        return slopes

    def export(self, values: Values) -> Values:
        """Add the encoding to an ONNX graph. `values` is symbolic: see `export/tracing.py`."""
        values = self._export_compression(self.gaps.fill(values) if self.gaps else values)
        return values - self.subtracted if self.origins else values

    @property
    def subtracted(self) -> Values:
        """The origin of every input, which is 0 unless it is centred."""
        subtracted = np.zeros(self.width)
        for position, origin in self.origins:
            subtracted[position] = origin
        return subtracted

    def _export_compression(self, values: Values) -> Values:
        """Put all the compressed columns through one formula, which keeps the graph small."""
        if not self.compressed:
            return values
        positions = list(self.by_position)
        tails = Tails(*np.transpose(np.array([column.tails for column in self.compressed])))
        origins = np.array([column.origin for column in self.compressed])
        sources = np.arange(self.width)
        sources[positions] = self.width + np.arange(len(positions))
        return np.hstack([values, tails.compress(values[:, positions]) - origins])[:, sources]

    def notes(self) -> list[str]:
        """Return the lines that describe this encoding in the model's summary."""
        listed: dict[str, set[int]] = {heading: set() for heading in Heading}
        for position, gap, _ in self.gaps.flagged if self.gaps else ():
            listed[Heading.INFINITE if gap else Heading.FILLED].add(position)
        for position, column in self.by_position.items():
            heading = Heading.LOGARITHMS if column.is_logarithmic else Heading.COMPRESSED
            listed[heading].add(position)
        return [
            f"{title}: {list_some([f'column {position}' for position in sorted(positions)], 20)}"
            for title, positions in listed.items()
            if positions
        ]

    def warnings(self) -> list[str]:
        return []
