"""`Data`: the caller's labelled rows, which every entry point reads once and then passes on."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Indices, RawArray, UserData
from fastnet.engine.rows import Rows
from fastnet.errors import InputError, attempt_all
from fastnet.inputs.array_encoding import as_rows
from fastnet.inputs.columns import Column, LeftOut
from fastnet.inputs.columns.base import Reason
from fastnet.inputs.framing import Framing
from fastnet.inputs.picture_files import are_pictures
from fastnet.inputs.survey import Declared, survey_columns
from fastnet.inputs.table_encoding import find_positions, read_table
from fastnet.messages import option
from fastnet.options.choices import Choices
from fastnet.parsed.equal_rows import comparable, find_distinct
from fastnet.parsed.relations import Relations, read_groups
from fastnet.parsed.sides import Sides
from fastnet.parsed.targets import Targets, strata_of
from fastnet.tables.frames import as_pandas, find_column, index_warnings, is_frame, is_series
from fastnet.tables.table import Pictures, Table, as_table


class Data(NamedTuple):
    """The inputs and targets of some rows, checked but not yet encoded.

    `x` is a `Table` for a data frame, and `Rows` for an array or a sparse matrix.
    """

    x: Table | Rows
    targets: Targets
    # the kind of each column of a table, which `surveyed` fills in
    columns: tuple[Column, ...] = ()
    framing: Framing | None = None  # how pictures from a folder were fitted into rows of pixels
    # After `take`, these are the targets of every row, so that warnings cover the test rows too.
    all_targets: Targets | None = None
    relations: Relations = Relations()  # which rows are tied by group, time or duplication
    weight_column: str | None = None  # The sample weights came from this column of the table.
    is_tabular: bool = False  # whether it gets the table recipe whatever net the caller describes
    notes: tuple[str, ...] = ()  # warnings about how the caller's `x` and `y` go together

    @classmethod
    def read(
        cls,
        x: UserData,
        y: UserData,
        sample_weight: UserData = None,
        sides: Sides | None = None,
        classes: UserData = None,
        is_multilabel: bool = False,
        groups: UserData = None,
    ) -> Data:
        """Read rows to train a new model on.

        `sides` are extra columns for the loss, such as an exposure.
        """
        x = as_pandas(x)
        if are_pictures(x):
            raise InputError(
                "x must hold the rows themselves; read files with fastnet.load_dataset, and put "
                "texts in a column of a data frame"
            )
        if is_series(x):
            raise InputError("x is a single column; give it as a frame, with x.to_frame()")
        inputs = Table(x) if is_frame(x) else Rows(x)
        if isinstance(inputs, Rows) and inputs.width == 0:
            raise InputError("x has no columns to learn from")
        targets = Targets.read(y, inputs.count, sample_weight, sides)
        targets = targets._replace(classes=classes, is_multilabel=is_multilabel)
        numbers = None if groups is None else read_groups(groups, inputs.count)
        return cls(
            inputs,
            targets,
            relations=Relations(numbers),
            is_tabular=isinstance(inputs, Table),
            notes=index_warnings(x, y=y, sample_weight=sample_weight, groups=groups),
        )

    def _surveyed_table(self, table: Table, choices: Choices) -> Data:
        def find(*wanted: str | None) -> list[str]:
            return attempt_all(partial(find_column, table.names, name) for name in wanted if name)

        left_out: dict[str, Reason] = dict.fromkeys(find(*choices["drop"]), "dropped")
        left_out |= dict.fromkeys(find(choices["groups"]), "groups")
        left_out |= dict.fromkeys(find(self.weight_column), "weights")
        categorical, text = find(*choices["categorical"]), find(*choices["text"])
        if both := set(categorical) & set(text):
            raise InputError(
                t"column {min(both)!r} is in both {option('categorical')} and {option('text')}"
            )
        if categorical:
            table = table.with_categories(categorical)

        @cache
        def distinct_rows() -> Indices:
            used = [at for at, name in enumerate(table.names) if name not in left_out]
            used = [at for at in used if not table.column(at).holds_objects]
            return find_distinct(table, np.array(used, np.int64), self.targets)

        declared = Declared(left_out, find(*choices["keep"], choices["time"]), text)
        labels = strata_of(self.targets.y, choices["task"])
        return self._replace(
            x=table, columns=survey_columns(table, declared, labels, distinct_rows)
        )

    def surveyed(self, choices: Choices) -> Data:
        """Return the data with each column's kind decided, and the rows' groups and times read.

        A column may be a number, a date or a category, for example, or be left out. Call this
        before `take`, since it needs all the rows. A second call repeats no work.
        """
        data = self
        if isinstance(self.x, Rows) and (choices["categorical"] or choices["text"]):
            # Such an array is a table whose columns are named by their positions.
            names = list(map(str, range(self.x.width)))
            table = as_table(self.x.as_scipy().toarray() if self.x.sparse else self.x.array, names)
            data = self._surveyed_table(table, choices)
        elif isinstance(self.x, Rows):
            if choices["drop"] or choices["keep"]:
                drop, keep = option("drop"), option("keep")
                raise InputError(t"{drop} and {keep} name a table's columns, but x is an array")
        elif not self.columns:
            data = self._surveyed_table(self.x, choices)
        return data._replace(relations=data.relations.with_named_columns(data.x, choices))

    @property
    def used_positions(self) -> Indices:
        """The positions of the columns that are not left out."""
        if isinstance(self.x, Rows):
            return np.arange(self.x.width)
        left_out = [at for at, column in enumerate(self.columns) if isinstance(column, LeftOut)]
        return np.delete(np.arange(len(self.x.names)), left_out)

    @property
    def column_count(self) -> int:
        return self.x.width if isinstance(self.x, Rows) else len(self.used_positions)

    def comparable(self, rows: Indices, positions: Indices) -> RawArray:
        """Return some cells as numbers that are equal where the cells are: columns x rows."""
        return comparable(self.x, rows, positions)

    def take(self, rows: Indices) -> Data:
        """Return some of the rows. Nothing is parsed again."""
        return self._replace(
            x=self.x.take(rows),
            targets=self.targets.take(rows),
            all_targets=self.all_targets or self.targets._replace(sample_weight=None),
            relations=self.relations.take(rows),
        )

    def read_more(self, x: UserData, y: UserData, sides: Sides | None) -> Data:
        """Read rows with the same columns as these, to validate or test a model of them on."""
        inputs: Table | Rows
        if are_pictures(x):
            from fastnet.inputs.pictures import list_pictures

            inputs = Pictures(list_pictures(x))
        else:
            inputs = read_table(x, self.x.names) if isinstance(self.x, Table) else as_rows(x)
        own = self.targets
        side_names = own.sides.names if own.sides else ()
        targets = Targets.read(y, inputs.count, None, sides, own.names, side_names)
        return Data(inputs, targets, notes=index_warnings(x, y=y))

    def read_tuple(self, given: Sequence[UserData] | None, name: str) -> Data | None:
        """Call `read_more` on a caller's (x, y), or on (x, y, sides) if the loss reads `sides`.

        `name` is what an error calls these rows, such as "test".
        """
        if given is None:
            return None
        sides = self.targets.sides
        if len(given) != (3 if sides else 2):
            form = f"(x, y, {sides.keyword})" if sides else "an (x, y) pair"
            raise InputError(f"{name} rows must be given as {form}")
        return self.read_more(given[0], given[1], sides and Sides.read(sides.keyword, given[2]))

    def check_test_rows(self, test: Table | Rows) -> None:
        """Refuse test rows that could not be scored, before any time is spent on training."""
        if isinstance(test, Pictures):
            return
        if isinstance(self.x, Rows) and (found := as_rows(test).width) != self.x.width:
            raise InputError(
                f"the test rows have {found} columns, but the training rows have {self.x.width}"
            )
        if isinstance(self.x, Table) and isinstance(test, Table):
            used = [
                column
                for at, column in enumerate(self.columns)
                if not isinstance(column, LeftOut) and self.x.column(at).series.notna().any()
            ]
            pairs = zip(used, find_positions(self.columns, used, test), strict=True)
            attempt_all(partial(column.parse, test.column(at)) for column, at in pairs)
