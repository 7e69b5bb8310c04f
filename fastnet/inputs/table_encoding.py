"""Encode a table as one matrix of numbers.

Each of the user's *columns* has an encoder, a `Column`, that turns it into zero or more *inputs* of
the net. `TableEncoding` lays those side by side. While it encodes, a `Drift` collects warnings
about cells that are unlike the training rows.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import TYPE_CHECKING, Annotated

import numpy as np
from msgspec import Meta

from fastnet.base.types import Indices, UserData, Values
from fastnet.engine.rows import Compressed, Rows
from fastnet.errors import InputError, InputTypeError, attempt_all
from fastnet.inputs.columns.base import REASONS, Column, Entry, Heading, LeftOut, Reason
from fastnet.inputs.columns.number import NumberColumn
from fastnet.inputs.drift import Drift
from fastnet.inputs.training_rows import TargetColumns, TrainingRows
from fastnet.messages import join, list_some, message, option
from fastnet.tables.frames import is_frame, loosely
from fastnet.tables.table import Table, as_table, check_shape

if TYPE_CHECKING:
    from fastnet.tables.cells import Cells

MOST_NAMED = 40  # The summary lists no more columns than this under one heading.
FEW_ROWS = 32  # Up to this many rows skip pandas where they can, since its overhead would dominate.


def read_table(x: UserData, names: list[str]) -> Table | Rows:
    """Read `x` as a table. A sparse matrix stays one, since a frame might not fit in memory."""
    if isinstance(x, Table | Rows):
        return x
    if hasattr(x, "tocsc") and not is_frame(x):
        check_shape(x.shape, len(names))
        # `Rows` hold floats, which would confuse whole numbers beyond 2**53, such as hashed codes.
        has_long_codes = x.dtype.kind in "iu" and np.abs(x.tocoo().data).max(initial=0) > 2**53
        return as_table(x.toarray(), names) if has_long_codes else Rows(x)
    return as_table(x, names)


def positions_by_name(table: Table) -> dict[str, int]:
    """Return each column's position, under both its exact name and its loose one."""
    positions = {loosely(name): position for position, name in enumerate(table.names)}
    return positions | {name: position for position, name in enumerate(table.names)}


def find_positions(columns: Sequence[Column], wanted: Sequence[Column], table: Table) -> list[int]:
    """Find the `wanted` ones among a model's `columns` in a table. Case and spacing may differ."""
    positions = positions_by_name(table)
    own_names = {column.name for column in columns}
    keys = [
        name if name in positions or loosely(name) in own_names else loosely(name)
        for name in (column.name for column in wanted)
    ]
    absent = [
        repr(each.name) for each, key in zip(wanted, keys, strict=True) if key not in positions
    ]
    if absent:
        raise InputError(
            f"the table lacks {len(absent)} column(s) that the model needs: {list_some(absent, 5)}"
        )
    return [positions[key] for key in keys]


def _write(entries: Iterable[Entry], dense: Values) -> Values:
    """Write the columns' encoded values into the matrix `dense`, and return it."""
    for position, values in entries:
        rows = slice(None) if isinstance(position, int) else np.arange(len(dense))
        dense[rows, position] = values
    return dense


@dataclass(frozen=True)
class TableEncoding:
    """The encoders of all of a table's columns, in the training table's order."""

    columns: tuple[Column, ...]
    pixels: bool = False  # The columns are the pixels of an image.
    # The training file's decimal mark, for reading a later file whose own mark is ambiguous.
    decimal: Annotated[str, Meta(pattern="^[.,]$")] | None = None
    file_encoding: str | None = None  # the training file's text encoding, if it was a text file

    @classmethod
    def learn(
        cls, table: Table, surveyed: Sequence[Column], training: TrainingRows
    ) -> TableEncoding:
        """Fit each column's encoder to the training rows. `surveyed` gives the columns' kinds."""
        columns = [column.learn(table.column(at), training) for at, column in enumerate(surveyed)]
        encoding = cls(tuple(columns), decimal=table.decimal, file_encoding=table.file_encoding)
        if encoding.width == 0:
            raise InputError(join(["x has no columns to learn from.", *encoding.warnings()]))
        if not encoding._is_sparse:
            return encoding
        # The engine centres sparse rows only after multiplying them by the weights. That is
        # accurate only for numbers near zero, so the columns are moved there first.
        return replace(encoding, columns=tuple(column.centred() for column in columns))

    @classmethod
    def of_pixels(cls, surveyed: Sequence[Column], means: Values) -> TableEncoding:
        """Describe a table of images. A missing pixel will be filled with its mean."""
        fills = iter(means.tolist())
        columns = (
            each if isinstance(each, LeftOut) else NumberColumn(each.name, fill=next(fills))
            for each in surveyed
        )
        return cls(tuple(columns), pixels=True)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def used(self) -> dict[int, Column]:
        """The columns that give inputs, by their position in the training table."""
        return {position: column for position, column in enumerate(self.columns) if column.width}

    @cached_property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @cached_property
    def spans(self) -> dict[str | int, slice]:
        """The inputs that each column gives. One that was left out has none."""
        stops = accumulate(column.width for column in self.columns)
        pairs = zip(self.columns, stops, strict=True)
        return {column.name: slice(stop - column.width, stop) for column, stop in pairs}

    @property
    def numeric_columns(self) -> list[str]:
        return [column.name for column in self.columns if column.has_slope]

    @property
    def level_counts(self) -> Indices:
        """For each input, how many category codes (*levels*) it can hold, or 0 for a number."""
        counts = np.zeros(self.width, np.int64)
        for column in self.used.values():
            counts[self.spans[column.name].start] = column.level_count
        return counts

    @cached_property
    def _is_sparse(self) -> bool:
        """Whether one-hot categories make most of the inputs zero."""
        has_one_hot = any(column.is_one_hot for column in self.columns)
        return has_one_hot and self.width > max(32, 4 * len(self.used))

    def _locate(self, table: Table) -> Mapping[int, Column]:
        """Return the used columns by their position in this table."""
        if table.names == self.names:
            return self.used
        used = list(self.used.values())
        return dict(zip(find_positions(self.columns, used, table), used, strict=True))

    def _entries(
        self,
        columns: Iterable[tuple[Column, Cells]],
        drift: Drift,
        targets: TargetColumns | None = None,
    ) -> Iterator[Entry]:
        """Encode the columns, and yield each input's position in the matrix and its values."""
        remaining = iter(columns)
        for column, cells in remaining:
            try:
                for offset, values in column.encode(cells, drift, targets):
                    yield self.spans[column.name].start + offset, values
            except InputError, InputTypeError:  # Report the other columns' faults with this one's.
                attempt_all(partial(each.parse, own) for each, own in [(column, cells), *remaining])
                raise

    def _encode_sparse_matrix(self, rows: Rows, drift: Drift) -> Rows:
        """Encode a sparse matrix, making only one column dense at a time."""
        import pandas as pd
        from scipy.sparse import coo_array

        from fastnet.tables.cells import Cells

        if self.pixels and self.width == rows.width and np.isfinite(rows.array).all():
            return rows
        matrix = rows.as_scipy().tocsc()
        columns = (
            (column, Cells(pd.Series(matrix[:, [at]].toarray().ravel(), name=column.name)))
            for at, column in self.used.items()
        )
        pieces = []
        for position, values in self._entries(columns, drift):
            non_zero = np.flatnonzero(values)
            pieces.append(
                (values[non_zero], non_zero, np.broadcast_to(position, len(values))[non_zero])
            )
        values, *coordinates = map(np.concatenate, zip(*pieces, strict=True))
        return Rows(coo_array((values, coordinates), (rows.count, self.width)))

    def _encode_few(self, table: Table, drift: Drift) -> Values:
        """Encode a few rows, using pandas only for the columns that `write_ordinary` declines."""
        dense = np.zeros((table.count, self.width))
        cells = table.python_cells()
        others = [
            (column, table.column(at))
            for at, column in self._locate(table).items()
            if not column.write_ordinary(cells[at], dense[:, self.spans[column.name]])
        ]
        return _write(self._entries(others, drift), dense)

    def _as_sparse(self, entries: list[Entry], count: int) -> Compressed:
        positions = np.column_stack([np.broadcast_to(position, count) for position, _ in entries])
        starts = np.arange(count + 1, dtype=np.int64) * len(entries)
        values = np.column_stack([values for _, values in entries])
        return Compressed(starts, positions.astype(np.int32).ravel(), values.ravel(), self.width)

    def read(self, x: UserData) -> Table | Rows:
        if isinstance(x, Rows) and not (x.sparse or self.pixels):
            x = x.array
        return read_table(x, self.names)

    def encode(
        self,
        x: UserData,
        drift: Drift,
        targets: TargetColumns | None = None,
        read_often: bool = False,
    ) -> Rows:
        """Return the net's inputs for the rows `x`.

        Give `targets` only with the rows that this encoding was learnt from, so that target
        encoding can be cross-fitted on them.
        """
        table = self.read(x)
        if isinstance(table, Rows):  # Dense ones come from pictures, and so are pixels already.
            return self._encode_sparse_matrix(table, drift) if table.sparse else table
        if table.count <= FEW_ROWS and not (self.pixels or self._is_sparse or targets):
            return Rows(self._encode_few(table, drift))
        located = self._locate(table)
        if self.pixels and (matrix := table.matrix(list(located))) is not None:
            return Rows(matrix, read_often=read_often)
        columns = ((column, table.column(at)) for at, column in located.items())
        entries = self._entries(columns, drift, targets)
        if self._is_sparse:
            return Rows(self._as_sparse(list(entries), table.count))
        return Rows(_write(entries, np.zeros((table.count, self.width))))

    def chain_slopes(self, x: UserData, slopes: Values) -> Values:
        """Turn derivatives by the inputs into derivatives by `numeric_columns`, by the chain rule.

        The inputs are the last axis of `slopes`, and the columns are that of the result.
        """
        table = self.read(x)
        if isinstance(table, Rows):
            table = as_table(table.dense(np.arange(table.count)), self.names)
        numeric = {at: column for at, column in self._locate(table).items() if column.has_slope}
        chained = np.zeros((*slopes.shape[:2], len(numeric)))
        for index, (at, column) in enumerate(numeric.items()):
            first = self.spans[column.name].start
            for position, slope in enumerate(column.slopes(table.column(at)), first):
                chained[..., index] += slopes[..., position] * slope[:, None]
        return chained

    def left_out(self, *reasons: Reason) -> list[LeftOut]:
        columns = (column for column in self.columns if isinstance(column, LeftOut))
        return [column for column in columns if column.reason in reasons]

    def _explain(self, *reasons: Reason) -> list[str]:
        return [column.explain() for column in self.left_out(*reasons)]

    def notes(self) -> list[str]:
        """Say what became of the columns, for the summary."""
        listed: dict[str, list[str]] = {heading: [] for heading in Heading}
        if not self.pixels:
            for column in self.columns:
                for heading, entry in column.notes():
                    listed.setdefault(heading, []).append(entry)
        notes = [
            f"{title}: {list_some(each, MOST_NAMED)}" for title, each in listed.items() if each
        ]
        return notes + self._explain(*REASONS)

    def warnings(self) -> list[str]:
        """Name the columns that were left out unasked, and those that the user should check."""
        sentences = self._explain("identifier")
        if sentences:
            keep, drop = option("keep"), option("drop")
            cure = t"To use such a column, name it in {keep}; to agree, name it in {drop}."
            sentences.append(message(cure))
        doubts = filter(None, (column.warning() for column in self.columns))
        return [*sentences, *self._explain("empty"), *doubts]
