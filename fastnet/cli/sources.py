"""The rows that a command's arguments name."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastnet.base.atomic import check_writable
from fastnet.cli.report import tell
from fastnet.engine.rows import Rows
from fastnet.errors import InputError
from fastnet.fitted.state import State
from fastnet.fitting.holdout import Labelled
from fastnet.inputs.drift import Drift
from fastnet.inputs.encoding import TableEncoding
from fastnet.inputs.framing import Framing
from fastnet.inputs.learning import Survey, survey_frame
from fastnet.inputs.picture_files import are_pictures, files_under, is_picture_file
from fastnet.io.datasets import (
    BUNDLED_TARGETS,
    is_picture_source,
    load_dataset,
    locate,
    read_arrays,
    table_files,
)
from fastnet.io.idx import IDX_NAME, find_idx_files
from fastnet.losses.definition import CLASSIFICATION, REGRESSION, TargetError
from fastnet.model import Model
from fastnet.options.defaults import with_recipe
from fastnet.tables.frames import find_column, is_frame, loosely
from fastnet.targets.arrays import strata_of, target_array
from fastnet.targets.sides import EXPOSURE, SIDES, Sides
from fastnet.targets.tasks import choose_task


class Source(NamedTuple):
    """The rows to train on and to score, and what is known of them before any are held out."""

    training: Labelled
    test: Labelled | None
    columns: Survey
    options: dict[str, Any]  # the task, and perhaps the images' shape
    decimal: str | None
    framing: Framing | None


class SideColumns(NamedTuple):
    """Those of a table that the error function reads, and that are not inputs."""

    keyword: str
    names: tuple[str, ...]

    @classmethod
    def pop(cls, flags: dict[str, Any], state: State | None = None) -> SideColumns:
        """As the flags name them, or else as a saved model's were named."""
        exposure, sides = flags.pop(EXPOSURE), flags.pop(SIDES, ())
        if exposure is not None and sides:
            raise InputError("give exposure= or sides=, not both")
        if exposure is not None or sides or state is None:
            return cls(SIDES, sides) if exposure is None else cls(EXPOSURE, (exposure,))
        names = tuple(getattr(state.objective.targets, "side_names", ()))
        return cls(SIDES if state.objective.function.sides else EXPOSURE, names)

    def are_in(self, x: Any) -> bool:
        return is_frame(x) and set(map(loosely, self.names)) <= set(map(loosely, x.columns))

    def moved(self, rows: Labelled) -> Labelled:
        if not self.names:
            return rows
        if not is_frame(rows.x):
            raise InputError(f"{self.keyword}= names a column, so the data must be a table")
        from fastnet.io.target_column import read_amounts

        try:
            names = [find_column(list(rows.x.columns), name) for name in self.names]
        except InputError as error:
            raise InputError(f"{self.keyword}= needs a column beside the target: {error}") from None
        sides = Sides.read(self.keyword, rows.x[names].apply(read_amounts))
        return Labelled(rows.x.drop(columns=names), rows.y, sides)


class Expected(NamedTuple):
    """What a table must hold to be scored."""

    width: int
    names: list[str]  # empty for a model of arrays
    text: list[str]
    target: str | None
    text_labels: bool
    decimal: str | None
    upright_emnist: bool = True

    @classmethod
    def of_model(cls, model: Model) -> Expected:
        state, classes = model.state, model.classes
        columns = state.table.columns if state.table else ()
        names = [column.name for column in columns]
        sides = getattr(state.objective.targets, "side_names", ())
        if names and sides and all(map(str.isdecimal, [*names, *sides])):
            names = sorted([*names, *sides], key=int)  # with no header, each must keep its place
        return cls(
            len(names) or len(state.scaling.shift),
            names,
            [column.name for column in columns if column.kind == "text"],
            next(iter(state.target_names), None),
            classes is not None and classes.dtype.kind not in "iuf",
            state.table.decimal if state.table else None,
            state.upright_emnist,
        )

    @classmethod
    def of_rows(cls, rows: Labelled, columns: Survey, decimal: str | None) -> Expected:
        x, y, _ = rows
        labels = y.dtype.kind not in "iuf" and y.ndim == 1
        if columns is None:
            return cls(int(np.prod(x.shape[1:])), [], [], None, labels, None)
        text = [column.name for column in columns if column.kind == "text"]
        return cls(x.shape[1], list(x.columns), text, y.name, labels, decimal)

    @property
    def numbered(self) -> bool:
        """Whether training knew the columns only by their positions."""
        return all(map(str.isdecimal, self.names))


@contextmanager
def naming_lines(y: Any) -> Iterator[None]:
    """In an error about one of `y`'s rows, name its line in the file instead."""
    try:
        yield
    except TargetError as error:
        if getattr(getattr(y, "index", None), "name", None) != "line":
            raise
        raise InputError(f"the target on line {y.index[error.row]} {error.problem}") from None


def _files_of(source: str) -> list[Path]:
    if source in BUNDLED_TARGETS:
        return list(locate(source).iterdir())
    path = Path(source)
    if not path.is_dir():
        is_idx = IDX_NAME.fullmatch(path.name) and path.exists()
        return [path, *(find_idx_files(path).values() if is_idx else ())]
    return list(find_idx_files(path).values() or filter(is_picture_file, files_under(path)))


def check_output(path: str | None, *others: str | None) -> None:
    """Refuse a path that cannot be written, or whose writing would destroy another argument."""
    if path is None:
        return
    check_writable(path)
    if not Path(path).exists():  # then only the name of another output could clash
        files = [Path(source) for source in others if source]
    else:
        files = [file for source in others if source for file in _files_of(source)]
    for file in files:
        linked = file.exists() and Path(path).exists() and file.samefile(path)
        if linked or file.resolve() == Path(path).resolve():
            raise InputError(f"{path} is also an input or another output; choose another name")


class NoTargetError(InputError):
    """A table has the inputs but no targets, as a competition's test file has."""


def _lacks_target(frame: Any, by_name: bool, expected: Expected, target: str | None) -> bool:
    if not by_name:
        return bool(frame.shape[1] == expected.width)
    wanted = loosely(target or expected.target)
    own = [name for name in frame.columns if loosely(name) == wanted]
    if own:
        return bool(frame[own].isna().all(axis=None))
    return wanted == loosely(expected.target) and set(expected.names) <= set(frame.columns)


def read_table_rows(
    path: Path,
    dialect: dict[str, Any],
    expected: Expected,
    target: str | None,
    labelled: bool,
    copied: Sequence[str] = (),
) -> tuple[Labelled, dict[str, Any]]:
    """With the `copied` columns, as they are spelt."""
    from fastnet.io.tables import Dialect, read_table, respell_numbers
    from fastnet.io.target_column import take_target, target_name
    from fastnet.tables.cells import as_spelt

    if expected.numbered and len(expected.text) == expected.width:
        dialect = {"header": False} | dialect  # no number could give a header away
    as_text = [*expected.text, *filter(None, [target or expected.target]), *copied]
    stated = Dialect(
        **dialect,
        usual_decimal=expected.decimal,
        empty_rows=not labelled,
        one_column=expected.width == 1 and not labelled,
    )
    table = read_table(path, stated, as_text)
    frame = table.frame
    tell(*table.notes)
    found = (find_column(list(frame.columns), name) for name in copied)
    copies = {name: as_spelt(frame[name]) for name in found}
    by_name = bool(expected.names) and set(expected.names) <= set(frame.columns)
    by_name |= table.header and not expected.numbered
    if target is None and loosely(expected.target) in map(loosely, frame.columns):
        target = expected.target
    if labelled:
        if _lacks_target(frame, by_name, expected, target):
            named = f" {expected.target!r}" * bool(expected.target)
            raise NoTargetError(f"{path} has no target{named} to score against")
        frame, (y, _) = take_target(table, target, expected.text_labels)
    elif not by_name and frame.shape[1] == expected.width + 1:
        frame = frame.drop(columns=target_name(frame, target))
    if not by_name and frame.shape[1] == len(expected.names):
        frame = frame.set_axis(expected.names, axis=1)
    frame = respell_numbers(frame, table.decimal, expected.text)
    return Labelled(frame, y if labelled else None), copies


def _check_test_rows(x: Any, columns: Survey, test_x: Any) -> None:
    """Before training, so that no run is spent on rows that cannot be scored."""
    if are_pictures(test_x):
        return  # the model will frame them
    if columns is not None:
        TableEncoding.learn(x, columns, np.arange(len(x)), None).encode(test_x, Drift())
    elif (found := Rows(test_x).width) != (width := Rows(x).width):
        raise InputError(f"the test rows have {found} columns, but the training rows have {width}")


def table_to_apply(source: str) -> Path | None:
    files = table_files(source)
    return files.get("test", files.get("train"))


def read_new_rows(
    source: str,
    dialect: dict[str, Any],
    expected: Expected,
    target: str | None,
    labelled: bool = True,
) -> Labelled:
    """A source's test rows, or all its rows if it sets none apart."""
    if path := table_to_apply(source):
        return read_table_rows(path, dialect, expected, target, labelled)[0]
    if is_picture_source(source):
        from fastnet.io.picture_folders import scan_subsets

        subsets = scan_subsets(locate(source))
        subset = subsets.get("test", subsets["train"])
        tell(*subset.notes())
        return Labelled(subset.files, subset.labels)
    data = read_arrays(locate(source), test_only=True, upright=expected.upright_emnist)
    tell(*data.notes)
    x, y = (data.x_train, data.y_train) if data.x_test is None else (data.x_test, data.y_test)
    if labelled and y is None:
        raise NoTargetError(f"{source} has no labels to score against")
    return Labelled(x, y)


def read_source(
    source: str,
    target: str | None,
    test: str | None,
    dialect: dict[str, Any],
    given: dict[str, Any],
    named: SideColumns,
    upright_emnist: bool = True,
) -> Source:
    own_target = target if table_files(source) or not test else None
    data = load_dataset(source, own_target, image_shape=given.get("image_shape") or None, **dialect)
    if not upright_emnist and data.image_shape and not data.framing:
        data = read_arrays(locate(source), upright=False)
    if data.x_train is None or data.y_train is None or not np.size(data.y_train):
        raise InputError(f"{source} has no training rows with labels")
    tell(*data.notes)
    whole = Labelled(data.x_train, data.y_train)
    rows, given = named.moved(whole), with_recipe(given)
    if rows.sides and given.get("task", "auto") == "auto":
        given = given | {"task": REGRESSION}
    if data.task == CLASSIFICATION and given.get("task", "auto") == "auto":
        given = given | {"task": data.task}
    with naming_lines(rows.y):
        y = target_array(rows.y, rows.x.shape[0] if rows.x.shape else 0)
    task = choose_task(given, y)
    if task == CLASSIFICATION and data.respelt_targets:
        raise InputError(
            "some labels are one number spelt two ways, such as 1.1 and 1.10; spell them alike, or "
            f"give --categorical {rows.y.name}"
        )
    columns = survey_frame(rows.x, partial(strata_of, y, task), given)
    options: dict[str, Any] = {"task": task}
    if data.image_shape and "image_shape" not in given:
        options["image_shape"] = data.image_shape
    held = None
    if test is not None:
        expected = Expected.of_rows(whole, columns, data.decimal)
        expected = expected._replace(upright_emnist=upright_emnist)
        held = read_new_rows(test, dialect, expected, None if is_frame(rows.x) else target)
        held = named.moved(held)
        _check_test_rows(rows.x, columns, held.x)
    elif data.x_test is not None and data.y_test is not None:
        held = named.moved(Labelled(data.x_test, data.y_test))
    return Source(rows, held, columns, options, data.decimal, data.framing)
