"""A table's columns as a matrix of numbers. pandas is imported only once there is a table."""

import math
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnet import checks
from fastnet.engine.rows import Compressed, Indices, Rows
from fastnet.engine.statistics import column_statistics
from fastnet.errors import InputError
from fastnet.limits import MAX_INPUTS, check_limit
from fastnet.scaling import FEWEST_PIXELS, looks_like_pixels

Range = tuple[float, float]
UNBOUNDED = (-sys.float_info.max, sys.float_info.max)
LEFT_OUT = {"identifier": "it only identifies rows", "empty": "it has no values"}


def is_frame(data: Any) -> bool:
    return hasattr(data, "iloc") and hasattr(data, "columns")


def loosely(name: object) -> str:
    """A column's name without the differences that people do not mean."""
    return " ".join(str(name).split()).casefold()


@dataclass(frozen=True)
class Column:
    name: str
    kind: str  # number, date, text, or one of LEFT_OUT
    fill: float = 0.0  # for a missing cell
    flagged: bool = False  # an extra input says whether the cell was missing
    clipped: Range = UNBOUNDED
    sane: Range = UNBOUNDED  # a cell outside it is filled like a missing one
    seen: Range = (0.0, 0.0)  # in the training rows
    day_first: bool | None = None
    categories: tuple[str, ...] = ()
    merged: bool = False  # some categories had several spellings

    @property
    def flags_wild(self) -> bool:
        """Training had cells outside `sane`, so an input says on which side: they may mean much."""
        return self.seen[0] < self.sane[0] or self.seen[1] > self.sane[1]

    @property
    def has_wild_cells(self) -> bool:
        return self.flags_wild or self.seen[0] < self.clipped[0] or self.seen[1] > self.clipped[1]

    @property
    def width(self) -> int:
        if self.kind in LEFT_OUT:
            return 0
        return len(self.categories) if self.kind == "text" else 1 + self.flagged + self.flags_wild


def _plain_matrix(frame: Any) -> NDArray[Any] | None:
    """The frame's values, if they are all numbers and none is missing."""
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in frame.dtypes):
        return None
    values: NDArray[Any] = frame.to_numpy()
    return values if values.dtype.kind != "f" or np.isfinite(values).all() else None


def _column_names(frame: Any) -> list[str]:
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"two columns are named {twice!r}; rename one")
    return names


@dataclass(frozen=True)
class TableEncoding:
    columns: tuple[Column, ...]
    pixels: bool = False
    decimal: str | None = None  # the training file's mark, for a later file that leaves it open

    @classmethod
    def learn(
        cls, frame: Any, order: Indices, guarded: bool, threads: int
    ) -> tuple["TableEncoding", Any]:
        """The encoding and the encoded frame. With `guarded`, wild cells are tamed."""
        from fastnet.tables.columns import learn_column

        names = _column_names(frame)
        if len(names) >= FEWEST_PIXELS and (values := _plain_matrix(frame)) is not None:
            rows = Rows(values, read_often=True)
            stats = column_statistics(rows, order, threads)
            if looks_like_pixels(stats):
                means = zip(names, stats.mean.tolist(), strict=True)
                return cls(
                    tuple(Column(name, "number", mean) for name, mean in means), True
                ), rows.array
        table = cls(
            tuple(
                learn_column(column, order, guarded, len(names) == 1) for _, column in frame.items()
            )
        )
        table = replace(table, decimal=frame.attrs.get("decimal"))
        check_limit("input columns", table.width, MAX_INPUTS)
        if table.width == 0:
            raise InputError("x has no columns to learn from. " + " ".join(table.notes()))
        return table, table.encode(frame, warn=False)

    @cached_property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.width]

    @cached_property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if len(shape) < 2 or math.prod(shape[1:]) != len(self.columns):
            raise InputError(f"the model takes {len(self.columns)} columns, not shape {shape}")

    def _select(self, x: Any) -> Any:
        """The used columns of `x`: by name from a frame, by position from an array."""
        import pandas as pd

        if not is_frame(x):
            array = np.asarray(x)
            self._check_shape(array.shape)
            names = [column.name for column in self.columns]
            x = pd.DataFrame(array.reshape(len(array), len(names)), columns=names, copy=False)
        names = _column_names(x)
        places = {
            key: place for spell in (loosely, str) for place, key in enumerate(map(spell, names))
        }
        own = {column.name for column in self.columns}
        found = [
            places.get(
                column.name
                if column.name in places or loosely(column.name) in own
                else loosely(column.name)
            )
            for column in self.used
        ]
        absent = [
            column.name for column, place in zip(self.used, found, strict=True) if place is None
        ]
        if absent:
            listed = ", ".join(map(repr, absent[:5])) + (", ..." if len(absent) > 5 else "")
            raise InputError(
                f"the table lacks {len(absent)} column(s) that the model needs: {listed}"
            )
        return x if found == list(range(len(names))) else x.iloc[:, found]

    @cached_property
    def _compresses(self) -> bool:
        return self.width > max(32, 4 * len(self.used))

    def _entries(self, columns: Iterable[Any], warn: bool) -> Iterator[tuple[Any, NDArray[Any]]]:
        """The inputs that the used columns give: each row's value, and its place or places."""
        from fastnet.tables.columns import encode_column

        first = 0
        for rule, column in zip(self.used, columns, strict=True):
            for index, (offset, values) in enumerate(encode_column(rule, column, warn)):
                # Near zero, a number such as a date can be centred after the sparse product.
                centred = self._compresses and index == 0
                yield first + offset, values - rule.fill if centred else values
            first += rule.width

    def _encode_sparse(self, x: Any, warn: bool) -> Any:
        """A SciPy matrix as another, with one column dense at a time."""
        import pandas as pd
        from scipy.sparse import coo_array

        self._check_shape(x.shape)
        if np.isfinite(Rows(x).array).all() and self.pixels:  # Rows refuses a malformed matrix
            return x
        x, pieces = x.tocsc(), []
        columns = (
            pd.Series(x[:, [place]].toarray().ravel(), name=rule.name)
            for place, rule in enumerate(self.columns)
            if rule.width
        )
        for place, values in self._entries(columns, warn):
            rows = np.flatnonzero(values)
            pieces.append((values[rows], rows, np.broadcast_to(place, len(values))[rows]))
        values, rows, places = map(np.concatenate, zip(*pieces, strict=True))
        return coo_array((values, (rows, places)), (x.shape[0], self.width))

    def encode(self, x: Any, warn: bool = True) -> Any:
        """`x` as something that Rows reads."""
        if hasattr(x, "tocsc") and not is_frame(x):
            return self._encode_sparse(x, warn)
        frame = self._select(x)
        if self.pixels and (plain := _plain_matrix(frame)) is not None:
            return plain
        entries, count = (
            list(self._entries((column for _, column in frame.items()), warn)),
            len(frame),
        )
        if not self._compresses:
            dense = np.zeros((self.width, count))
            for place, values in entries:
                dense[place, np.arange(count) if np.ndim(place) else slice(None)] = values
            return dense.T
        places = np.column_stack([np.broadcast_to(place, count) for place, _ in entries])
        starts = np.arange(count + 1, dtype=np.int64) * len(entries)
        stacked = np.column_stack([values for _, values in entries])
        return Compressed(starts, places.astype(np.int32).ravel(), stacked.ravel(), self.width)

    def notes(self) -> list[str]:
        """What was done to the columns, for the summary."""
        described = {
            "Categories": [f"{c.name} ({c.width})" for c in self.columns if c.kind == "text"],
            "Spellings that differ only in case, spacing or a final stop were merged": [
                c.name for c in self.columns if c.merged
            ],
            "Dates, as numbers": [c.name for c in self.columns if c.kind == "date"],
            "Missing cells filled with the median and flagged": [
                c.name for c in self.columns if c.flagged
            ],
            "Wild cells tamed": [c.name for c in self.columns if c.has_wild_cells],
        }
        notes = [f"{title}: {', '.join(names)}" for title, names in described.items() if names]
        left_out = (c for c in self.columns if c.kind in LEFT_OUT)
        return notes + [f"Left out column {c.name!r}: {LEFT_OUT[c.kind]}." for c in left_out]

    def to_record(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "TableEncoding":
        pair, columns = checks.several(checks.finite, 2), []
        for fields in record["columns"]:
            checks.one_of(("number", "date", "text", *LEFT_OUT))("kind", fields["kind"])
            checked = {
                "name": str(fields["name"]),
                "fill": checks.finite("fill", fields["fill"]),
                "flagged": checks.boolean("flagged", fields["flagged"]),
                **{name: pair(name, fields[name]) for name in ("clipped", "sane", "seen")},
                "categories": tuple(map(str, fields["categories"])),
            }
            columns.append(Column(**fields | checked))
        decimal = record["decimal"] and checks.one_of((".", ","))("decimal", record["decimal"])
        return cls(tuple(columns), bool(record["pixels"]), decimal or None)
