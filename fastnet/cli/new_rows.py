"""Read a file of rows to score or predict, in the way that the training rows were read."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fastnet.base.types import RawArray, UserData
from fastnet.cli.flags import Request
from fastnet.cli.report import tell
from fastnet.errors import InputError
from fastnet.fitted.state import State
from fastnet.inputs.array_encoding import ArrayEncoding
from fastnet.inputs.columns import Column, MixedColumn
from fastnet.inputs.table_encoding import TableEncoding
from fastnet.io.datasets import is_picture_source, locate, read_arrays, table_files
from fastnet.tables.frames import find_column, loosely

if TYPE_CHECKING:
    import pandas as pd


class NoTargetError(InputError):
    """A table has the inputs but no targets, as a competition's test file has."""


class Expected(NamedTuple):
    """The columns and labels of the training rows, which new rows are expected to match."""

    width: int
    names: Sequence[str] = ()  # There are none if the rows were an array.
    text: Sequence[str] = ()  # the names of the columns that held categories
    target: str | None = None  # the name of the target's column
    text_labels: bool = False  # whether the class labels were other than numbers
    decimal: str | None = None  # the training file's decimal mark
    encoding: str | None = None  # the training file's text encoding
    with_words: Sequence[str] = ()  # the names of the columns that had words among their numbers
    upright_emnist: bool = True  # whether to undo the transposition of the images in EMNIST's files

    @classmethod
    def of_model(cls, state: State) -> Expected:
        encoding, classes = state.encoding, state.objective.classes
        expected = cls(
            encoding.column_count if isinstance(encoding, ArrayEncoding) else encoding.width,
            target=next(iter(state.target_names), None),
            text_labels=classes is not None and classes.dtype.kind not in "iuf",
            upright_emnist=state.upright_emnist,
        )
        if not isinstance(encoding, TableEncoding):
            return expected
        names = encoding.names
        # Side columns, such as an exposure, were in the training file but are not inputs.
        with_sides = [*names, *state.objective.side_names]
        if state.objective.side_names and all(map(str.isdecimal, with_sides)):
            names = sorted(with_sides, key=int)  # With no header, each must keep its position.
        return expected.with_table(
            names, encoding.columns, encoding.decimal, encoding.file_encoding
        )

    def with_table(
        self,
        names: Sequence[str],
        columns: Sequence[Column],
        decimal: str | None,
        encoding: str | None,
    ) -> Expected:
        """Add what is known of a training table. `names` include those of any side columns."""
        return self._replace(
            width=len(names),
            names=names,
            text=[column.name for column in columns if column.is_text],
            with_words=[column.name for column in columns if isinstance(column, MixedColumn)],
            decimal=decimal,
            encoding=encoding,
        )

    @property
    def numbered(self) -> bool:
        """Whether training knew the columns only by their positions."""
        return all(map(str.isdecimal, self.names))


class NewRows(NamedTuple):
    x: UserData
    y: UserData
    copies: Mapping[str, RawArray] = {}  # These columns are to be copied to the output, as spelt.


def table_to_apply(source: str) -> Path | None:
    """Return a source's test table, or else its training table, or None if it is no table."""
    files = table_files(source)
    return files.get("test", files.get("train"))


def _lacks_target(frame: pd.DataFrame, expected: Expected, target: str | None) -> bool:
    """Tell whether a table whose columns have names holds no targets."""
    wanted = loosely(target or expected.target)
    if found := [name for name in frame.columns if loosely(name) == wanted]:
        return bool(frame[found].isna().all(axis=None))
    return wanted == loosely(expected.target) and set(expected.names) <= set(frame.columns)


def _read_table_rows(path: Path, request: Request, expected: Expected, labelled: bool) -> NewRows:
    """Read a table's file, and separate its target if `labelled`.

    Columns are matched to training's by name where the file allows, and otherwise by position.
    """
    from fastnet.io.decimal_marks import respell_numbers
    from fastnet.io.tables import Dialect, read_table
    from fastnet.io.target_column import take_target, target_name
    from fastnet.tables.cells import Cells

    dialect = dict(request.dialect)
    dialect.setdefault("encoding", expected.encoding or Dialect.encoding)
    target = request.target
    if expected.numbered and len(expected.text) == expected.width:
        dialect = {"header": False} | dialect  # With no numbers, a header could not be told apart.
    stated = Dialect(
        **dialect,
        as_text=[*expected.text, *filter(None, [target or expected.target]), *request.copy],
        with_words=expected.with_words,
        usual_decimal=expected.decimal,
        empty_rows=not labelled,
        one_column=expected.width == 1 and not labelled,
    )
    file = read_table(path, stated)
    frame = file.frame
    tell(*file.notes)
    if file.encoding not in (None, Dialect.encoding) and "encoding" not in request.dialect:
        tell(f"{path.name}: read as {file.encoding}, as in training; --encoding changes that.")
    copied = [find_column(list(frame.columns), name) for name in request.copy]
    copies = {name: Cells(frame[name]).as_spelt() for name in copied}
    has_all_names = bool(expected.names) and set(expected.names) <= set(frame.columns)
    by_name = has_all_names or (file.header and not expected.numbered)
    if target is None and loosely(expected.target) in map(loosely, frame.columns):
        target = expected.target
    y = None
    if labelled:
        if _lacks_target(frame, expected, target) if by_name else frame.shape[1] == expected.width:
            named = f" {expected.target!r}" if expected.target else ""
            raise NoTargetError(f"{path} has no target{named} to score against")
        frame, (y, _, notes) = take_target(
            file, target, stated.skip_unlabelled, expected.text_labels
        )
        tell(*notes)
    elif not by_name and frame.shape[1] == expected.width + 1:
        frame = frame.drop(columns=target_name(frame, target))
    if not by_name and frame.shape[1] == len(expected.names):
        frame = frame.set_axis(list(expected.names), axis=1)
    return NewRows(respell_numbers(frame, file.decimal, expected.text), y, copies)


def read_new_rows(
    source: str, request: Request, expected: Expected, labelled: bool = True
) -> NewRows:
    """Read a source's test rows, or all its rows if it sets none apart."""
    if path := table_to_apply(source):
        return _read_table_rows(path, request, expected, labelled)
    if is_picture_source(source):
        from fastnet.io.picture_folders import scan_subsets

        subsets = scan_subsets(locate(source))
        subset = subsets.get("test", subsets["train"])
        tell(*subset.notes())
        return NewRows(subset.files, subset.labels)
    data = read_arrays(locate(source), test_only=True, upright=expected.upright_emnist)
    tell(*data.notes)
    x, y = (data.x_train, data.y_train) if data.x_test is None else (data.x_test, data.y_test)
    if labelled and y is None:
        raise NoTargetError(f"{source} has no labels to score against")
    return NewRows(x, y)
