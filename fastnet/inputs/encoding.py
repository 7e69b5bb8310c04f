"""A table's columns as a matrix of numbers. pandas is imported only once there is a table."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnet.base import checks
from fastnet.base.types import Indices
from fastnet.engine.rows import Compressed, Rows
from fastnet.errors import InputError
from fastnet.inputs.column import LEFT_OUT, Column
from fastnet.inputs.cycles import CYCLES
from fastnet.inputs.drift import Drift
from fastnet.inputs.levels import KnownTargets, Levels
from fastnet.inputs.ordinary import FEW_ROWS, OrdinaryCells
from fastnet.inputs.tails import Tails, Taming
from fastnet.messages import list_some
from fastnet.tables.frames import OneRow, column_names, is_frame, loosely

MOST_NAMED = 40
DAY_ORDERS = {None: "", True: " (day first)", False: " (month first)"}


def plain_matrix(frame: Any) -> NDArray[Any] | None:
    """The frame's values, if they are all numbers and none is missing."""
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in frame.dtypes):
        return None
    values: NDArray[Any] = frame.to_numpy()
    return values if values.dtype.kind != "f" or np.isfinite(values).all() else None


def _write(entries: Iterable[tuple[Any, NDArray[Any]]], dense: NDArray[Any]) -> NDArray[Any]:
    for place, values in entries:
        dense[slice(None) if isinstance(place, int) else np.arange(len(dense)), place] = values
    return dense


@dataclass(frozen=True)
class TableEncoding:
    columns: tuple[Column, ...]
    pixels: bool = False
    decimal: str | None = None  # the training file's mark, for a later file that leaves it open

    @classmethod
    def learn(
        cls,
        frame: Any,
        surveyed: Sequence[Column],
        order: Indices,
        taming: Taming | None,
        decimal: str | None = None,
        known: KnownTargets | None = None,
    ) -> TableEncoding:
        from fastnet.inputs.column_coding import learn_column

        pairs = zip(surveyed, frame.items(), strict=True)
        columns = tuple(
            learn_column(rule, column, order, taming, known) for rule, (_, column) in pairs
        )
        table = cls(columns, decimal=decimal)
        if table.width == 0:
            raise InputError(" ".join(["x has no columns to learn from.", *table.warnings()]))
        if not table._compresses:
            return table
        # Sparse rows are centred after their product, which suits only numbers near zero.
        return replace(table, columns=tuple(replace(each, origin=each.fill) for each in columns))

    @classmethod
    def of_pixels(cls, surveyed: Sequence[Column], means: NDArray[Any]) -> TableEncoding:
        fills = iter(means.tolist())
        columns = (c if c.kind in LEFT_OUT else replace(c, fill=next(fills)) for c in surveyed)
        return cls(tuple(columns), pixels=True)

    @cached_property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.width]

    @cached_property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @cached_property
    def _names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def _places(self) -> list[int]:
        """Of the used columns, in the training table."""
        return [place for place, column in enumerate(self.columns) if column.width]

    @cached_property
    def _firsts(self) -> list[int]:
        """Where each used column's inputs begin."""
        return [self.spans[rule.name].start for rule in self.used]

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Each column's inputs. One that was left out has none."""
        stops = accumulate(rule.width for rule in self.columns)
        pairs = zip(self.columns, stops, strict=True)
        return {rule.name: slice(stop - rule.width, stop) for rule, stop in pairs}

    @cached_property
    def _ordinary(self) -> list[OrdinaryCells]:
        return list(map(OrdinaryCells, self.used))

    @property
    def levels(self) -> Indices:
        """For each column of the matrix, as `Bins` takes them."""
        levels = np.zeros(self.width, np.int64)
        for rule, first in zip(self.used, self._firsts, strict=True):
            levels[first] = rule.levels.count if rule.levels else 0
        return levels

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if len(shape) < 2 or math.prod(shape[1:]) != len(self.columns):
            raise InputError(f"the model takes {len(self.columns)} columns, not shape {shape}")

    def select(self, x: Any) -> tuple[Any, list[Any]]:
        """`x` as a frame, and where the used columns are: by name, or in an array by position."""
        import pandas as pd

        if isinstance(x, OneRow):
            x = pd.DataFrame([x.cells], columns=x.names)
        elif not is_frame(x):
            array = np.asarray(x)
            self._check_shape(array.shape)
            flat = array.reshape(len(array), len(self._names))
            x = pd.DataFrame(flat, columns=self._names, copy=False)
        return x, self._find(column_names(x))

    def _find(self, names: list[str]) -> list[Any]:
        if names == self._names:
            return self._places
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
            listed = list_some(list(map(repr, absent)), 5)
            raise InputError(
                f"the table lacks {len(absent)} column(s) that the model needs: {listed}"
            )
        return found

    @cached_property
    def _compresses(self) -> bool:
        categories = sum(
            each.width for each in self.used if each.kind == "text" and not each.levels
        )
        return categories > 0 and self.width > max(32, 4 * len(self.used))

    def _entries(
        self, columns: Iterable[Any], drift: Drift, known: KnownTargets | None = None
    ) -> Iterator[tuple[Any, NDArray[Any]]]:
        """The inputs that the used columns give: each row's value, and its place or places.

        A column that is None is skipped.
        """
        from fastnet.inputs.column_coding import encode_column

        for rule, first, column in zip(self.used, self._firsts, columns, strict=True):
            for offset, values in (
                encode_column(rule, column, drift, known) if column is not None else ()
            ):
                yield first + offset, values

    def _encode_sparse(self, x: Any, drift: Drift) -> Any:
        """A SciPy matrix as another, with one column dense at a time."""
        import pandas as pd
        from scipy.sparse import coo_array

        self._check_shape(x.shape)
        is_finite = np.isfinite(Rows(x).array).all()  # Rows refuses a malformed matrix
        if is_finite and self.pixels and self.width == len(self.columns):
            return x
        x, pieces = x.tocsc(), []
        columns = (
            pd.Series(x[:, [place]].toarray().ravel(), name=rule.name)
            for place, rule in enumerate(self.columns)
            if rule.width
        )
        for place, values in self._entries(columns, drift):
            rows = np.flatnonzero(values)
            pieces.append((values[rows], rows, np.broadcast_to(place, len(values))[rows]))
        values, rows, places = map(np.concatenate, zip(*pieces, strict=True))
        return coo_array((values, (rows, places)), (x.shape[0], self.width))

    def encode(self, x: Any, drift: Drift, known: KnownTargets | None = None) -> Any:
        """`x` as something that Rows reads. Give `known` with the rows it was learnt from."""
        if hasattr(x, "tocsc") and not is_frame(x):
            return self._encode_sparse(x, drift)
        has_shortcut = not (self.pixels or self._compresses or known)
        if isinstance(x, OneRow) and has_shortcut:
            return self._encode_few(
                [[cell] for cell in x.cells], x.column, self._find(x.names), drift
            )
        frame, found = self.select(x)
        if len(frame) <= FEW_ROWS and has_shortcut:
            cells = frame.to_numpy(object).T.tolist()
            return self._encode_few(cells, lambda place: frame.iloc[:, place], found, drift)
        frame = frame if found == list(range(frame.shape[1])) else frame.iloc[:, found]
        if self.pixels and (plain := plain_matrix(frame)) is not None:
            return plain
        entries = self._entries((column for _, column in frame.items()), drift, known)
        if self._compresses:
            return self._compress(list(entries), len(frame))
        return _write(entries, np.zeros((len(frame), self.width)))

    def _encode_few(
        self, cells: list[list[Any]], column: Callable[[int], Any], found: list[int], drift: Drift
    ) -> NDArray[Any]:
        """`cells` are by column, and `column` gives one as pandas holds it."""
        dense = np.zeros((len(cells[0]), self.width))
        others = [
            None if ordinary.write(cells[place], dense, first) else column(place)
            for ordinary, first, place in zip(self._ordinary, self._firsts, found, strict=True)
        ]
        return _write(self._entries(others, drift), dense)

    def _compress(self, entries: list[tuple[Any, NDArray[Any]]], count: int) -> Compressed:
        places = np.column_stack([np.broadcast_to(place, count) for place, _ in entries])
        starts = np.arange(count + 1, dtype=np.int64) * len(entries)
        stacked = np.column_stack([values for _, values in entries])
        return Compressed(starts, places.astype(np.int32).ravel(), stacked.ravel(), self.width)

    def notes(self) -> list[str]:
        """What became of the columns, for the summary."""
        used = [] if self.pixels else self.used
        described = {
            "Numbers": [
                c.name + (c.notation and f" ({c.notation})") for c in used if c.kind == "number"
            ],
            "Categories": [f"{c.name} ({len(c.categories)})" for c in used if c.kind == "text"],
            "Rare categories share one input": [
                c.name + " (and give their mean target)" * (c.width > 1)
                for c in used
                if c.levels and c.levels.of_category[-1] >= 0
            ],
            "Spellings that differ only in case, spacing or a final stop were merged": [
                c.name for c in used if c.merged
            ],
            "Dates, as numbers": [
                c.name + DAY_ORDERS[c.day_first] + f" (with {', '.join(c.cycles)})" * bool(c.cycles)
                for c in used
                if c.kind == "date"
            ],
            "Missing cells filled with the median and flagged": [c.name for c in used if c.flagged],
            "Far values compressed": [c.name for c in used if c.wild_extremes],
            "Far values clipped or filled, as before version 0.3": [
                c.name for c in used if c.is_fenced
            ],
        }
        notes = [
            f"{title}: {list_some(names, MOST_NAMED)}"
            for title, names in described.items()
            if names
        ]
        return notes + self._left_out(LEFT_OUT)

    def _left_out(self, kinds: Collection[str]) -> list[str]:
        return [
            f"Left out column {c.name!r}: {LEFT_OUT[c.kind]}."
            for c in self.columns
            if c.kind in kinds
        ]

    def warnings(self) -> list[str]:
        """Of the columns that were left out unasked."""
        cure = "To use such a column, name it in keep=; to agree, name it in drop=."
        identifiers = self._left_out(["identifier"])
        return [*identifiers, *[cure] * bool(identifiers), *self._left_out(["empty"])]

    def to_record(self) -> dict[str, Any]:
        names = [each.name for each in fields(Column)]
        columns = [{name: getattr(column, name) for name in names} for column in self.columns]
        for column in columns:
            levels = column["levels"]
            column["levels"] = levels and (levels.of_category, levels.means)
        return {"columns": columns, "pixels": self.pixels, "decimal": self.decimal}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> TableEncoding:
        pair = checks.several(checks.finite, 2)
        columns = []
        for saved in record["columns"]:
            checks.one_of(("number", "date", "text", *LEFT_OUT))("kind", saved["kind"])
            checked = {
                **{name: str(saved[name]) for name in ("name", "notation")},
                **{name: checks.finite(name, saved[name]) for name in ("fill", "origin")},
                "excess_tails": Tails.checked(saved["excess_tails"]),
                "flagged": checks.boolean("flagged", saved["flagged"]),
                "tails": None if saved["tails"] is None else Tails.checked(saved["tails"]),
                **{name: pair(name, saved[name]) for name in ("clipped", "sane", "seen")},
                **{name: checks.share(name, saved[name]) for name in ("gap_share", "novel_share")},
                **{name: tuple(map(str, saved[name])) for name in ("categories", "spellings")},
                "levels": saved["levels"]
                and Levels(*saved["levels"]).check(len(saved["categories"])),
                "cycles": checks.several(checks.one_of(CYCLES))("cycles", saved["cycles"]),
            }
            columns.append(Column(**saved | checked))
        decimal = record["decimal"] and checks.one_of((".", ","))("decimal", record["decimal"])
        return cls(tuple(columns), bool(record["pixels"]), decimal or None)
