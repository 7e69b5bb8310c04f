"""The rows that a command's arguments name."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastnet.cli.report import tell
from fastnet.defaults import with_recipe
from fastnet.engine.rows import Rows
from fastnet.errors import InputError
from fastnet.holdout import Labelled, split_off_test
from fastnet.io.atomic import check_writable
from fastnet.io.datasets import BUNDLED_TARGETS, load_dataset, locate, read_arrays, table_files
from fastnet.io.idx import find_idx_files
from fastnet.losses.definition import CLASSIFICATION, TargetError
from fastnet.model import Model
from fastnet.objective import choose_task, target_array
from fastnet.tables.encoding import TableEncoding, is_frame, loosely


class Layout(NamedTuple):
    """What a table must hold to be scored."""

    width: int
    names: list[str]  # empty for a model of arrays
    text: list[str]
    target: str | None
    labels: list[Any]  # the classes, unless they are numbers
    decimal: str | None

    @classmethod
    def of_model(cls, model: Model) -> "Layout":
        state, classes = model.state, model.classes
        columns = state.table.columns if state.table else ()
        return cls(
            len(columns) or len(state.scaling.shift),
            [column.name for column in columns],
            [column.name for column in columns if column.kind == "text"],
            next(iter(state.target_names), None),
            [] if classes is None or classes.dtype.kind in "iuf" else classes.tolist(),
            state.table.decimal if state.table else None,
        )

    @classmethod
    def of_rows(cls, rows: Labelled) -> "Layout":
        x, y = rows
        labels = [] if y.dtype.kind in "iuf" or y.ndim > 1 else list(set(y.tolist()))
        if not is_frame(x):
            return cls(int(np.prod(x.shape[1:])), [], [], None, labels, None)
        text = [name for name, dtype in x.dtypes.items() if dtype.kind == "O"]
        return cls(x.shape[1], list(x.columns), text, y.name, labels, x.attrs.get("decimal"))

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
    return list(find_idx_files(Path(source)).values()) if Path(source).is_dir() else [Path(source)]


def check_output(path: str | None, *others: str | None) -> None:
    """Refuse a path that cannot be written, or whose writing would destroy another argument."""
    if path is None:
        return
    check_writable(path)
    for file in (file for source in others if source for file in _files_of(source)):
        linked = file.exists() and Path(path).exists() and file.samefile(path)
        if linked or file.resolve() == Path(path).resolve():
            raise InputError(f"{path} is also an input or another output; choose another name")


def _tell_notes(x: Any) -> None:
    for note in x.attrs.get("notes", ()) if is_frame(x) else ():
        tell(note)


def _as_labels(y: Any, labels: list[Any]) -> Any:
    """A table's labels are text, whatever type the model's have."""
    by_text = {
        spell(str(label)): label for spell in (str.upper, str.lower, str) for label in labels
    }
    return y.map(lambda cell: by_text.get(cell, cell)) if labels else y


def _table_rows(
    path: Path, dialect: dict[str, Any], layout: Layout, target: str | None, labelled: bool
) -> Labelled:
    from fastnet.io.tables import Dialect, read_table, split_target, target_name

    if layout.numbered and len(layout.text) == layout.width:  # no number could give a header away
        dialect = {"header": False} | dialect
    as_text = [*layout.text, *filter(None, [target or layout.target])]
    frame = read_table(path, Dialect(**dialect, usual_decimal=layout.decimal), as_text)
    _tell_notes(frame)
    by_name = bool(layout.names) and set(layout.names) <= set(frame.columns)
    by_name |= frame.attrs.get("header", True) and not layout.numbered
    if target is None and loosely(layout.target) in map(loosely, frame.columns):
        target = layout.target
    if labelled:
        frame, y = split_target(frame, target, bool(layout.labels))
    elif not by_name and frame.shape[1] == layout.width + 1:
        frame = frame.drop(columns=target_name(frame, target))
    if not by_name and frame.shape[1] == len(layout.names):
        frame = frame.set_axis(layout.names, axis=1)
    return Labelled(frame, _as_labels(y, layout.labels) if labelled else None)


def _check_test_rows(x: Any, test_x: Any) -> None:
    """Before training, so that no run is spent on rows that cannot be scored."""
    if is_frame(x):
        if not is_frame(test_x) or not set(x.columns) <= set(test_x.columns):
            TableEncoding.learn(x, np.arange(len(x)), guarded=False, threads=1)[0].encode(test_x)
    elif (found := Rows(test_x).width) != (width := Rows(x).width):
        raise InputError(f"the test rows have {found} columns, but the training rows have {width}")


def scored_rows(
    source: str, dialect: dict[str, Any], layout: Layout, target: str | None, labelled: bool = True
) -> Labelled:
    """A source's test rows, or all its rows if it sets none apart."""
    if files := table_files(source):
        return _table_rows(files.get("test", files["train"]), dialect, layout, target, labelled)
    data = read_arrays(locate(source), test_only=True)
    x, y = (data.x_train, data.y_train) if data.x_test is None else (data.x_test, data.y_test)
    if labelled and y is None:
        raise InputError(f"{source} has no labels to score against")
    return Labelled(x, y)


def training_rows(
    source: str,
    target: str | None,
    test: str | None,
    dialect: dict[str, Any],
    given: dict[str, Any],
) -> tuple[Labelled, Labelled, str]:
    """Training rows, test rows and the task."""
    data = load_dataset(source, target if table_files(source) or not test else None, **dialect)
    if data.x_train is None or data.y_train is None:
        raise InputError(f"{source} has no training rows with labels")
    _tell_notes(data.x_train)
    rows, given = Labelled(data.x_train, data.y_train), with_recipe(given)
    if data.task == CLASSIFICATION and given.get("task", "auto") == "auto":
        given = given | {"task": data.task}
    with naming_lines(rows.y):
        y = target_array(rows.y, rows.x.shape[0] if rows.x.shape else 0)
    task = choose_task(given, y)
    if task == CLASSIFICATION and getattr(rows.y, "attrs", {}).get("respelt"):
        raise InputError(
            "some labels are one number spelt two ways, such as 1.1 and 1.10; spell them alike, or "
            f"give --categorical {rows.y.name}"
        )
    if test is not None:
        held = scored_rows(
            test, dialect, Layout.of_rows(rows), None if is_frame(rows.x) else target
        )
        _check_test_rows(rows.x, held.x)
        return rows, held, task
    if data.x_test is not None and data.y_test is not None:
        return rows, Labelled(data.x_test, data.y_test), task
    kept, held = split_off_test(rows, task, given.get("seed", 0))
    tell(f"No test rows were given, so {len(held.y):,} are held out for the score.")
    return rows.take(kept), held, task
