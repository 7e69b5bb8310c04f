"""Read the data that `fastnet train` and `fastnet compare` are given."""

from collections.abc import Callable
from typing import NoReturn

import numpy as np

from fastnet.cli.flags import Request
from fastnet.cli.new_rows import Expected, read_new_rows
from fastnet.cli.report import tell
from fastnet.cli.side_columns import SideColumns
from fastnet.cli.weights import with_weights
from fastnet.errors import InputError, TargetColumnError, attempt_all
from fastnet.io.datasets import Dataset, load_dataset, locate, read_arrays, table_files
from fastnet.losses.definition import CLASSIFICATION, REGRESSION
from fastnet.options.choices import Choices
from fastnet.parsed.data import Data
from fastnet.parsed.targets import Targets
from fastnet.tables.table import Table
from fastnet.targets.tasks import with_task


def _expected(dataset: Dataset, data: Data) -> Expected:
    """Describe the training rows' columns, which a separate test file must match."""
    text_labels = dataset.y_train.dtype.kind not in "iuf" and dataset.y_train.ndim == 1
    if not isinstance(data.x, Table):
        return Expected(data.x.width, text_labels=text_labels)
    names = list(dataset.x_train.columns)  # These include any `--exposure` or `--side` columns.
    expected = Expected(len(names), target=dataset.y_train.name, text_labels=text_labels)
    return expected.with_table(names, data.columns, dataset.decimal, dataset.encoding)


def _refuse_with_inputs(refusal: TargetColumnError, given: Choices) -> NoReturn:
    """Raise the target's refusal, together with those of the table's other columns."""

    def refuse_target() -> None:
        raise refusal

    def survey_inputs() -> None:
        Data.read(refusal.inputs, np.zeros(len(refusal.inputs))).surveyed(given)

    attempt_all([refuse_target, survey_inputs])
    raise refusal


def read_source(
    source: str,
    request: Request,
    given: Choices,
    side_columns: SideColumns,
    decide_task: Callable[[Choices, Targets], Choices] = with_task,
    upright_emnist: bool = True,
) -> tuple[Data, Data | None, Choices]:
    """Read a command's DATA, and return the training rows, any test rows, and the options.

    The options returned are `given`, plus the task and any image shape that the files state.
    `upright_emnist` is False only to resume an old model that trained on transposed EMNIST images.
    """
    own_target = request.target if table_files(source) or not request.test else None
    shape = given["image_shape"] or None
    try:
        dataset = load_dataset(source, own_target, image_shape=shape, **request.dialect)
    except TargetColumnError as refusal:
        _refuse_with_inputs(refusal, given)
    if not upright_emnist and dataset.image_shape and not dataset.framing:
        dataset = read_arrays(locate(source), upright=False)
    if dataset.x_train is None or dataset.y_train is None or not np.size(dataset.y_train):
        raise InputError(f"{source} has no training rows with labels")
    tell(*dataset.notes)
    x, sides = side_columns.separate(dataset.x_train)
    data = Data.read(x, dataset.y_train, sides=sides)
    if isinstance(data.x, Table):
        data = data._replace(x=Table(data.x.frame, dataset.decimal, dataset.encoding))
    data = with_weights(data, request.weight)
    if given["task"] == "auto" and (task := REGRESSION if sides else dataset.task):
        given |= {"task": task}
    if dataset.image_shape:
        given = given.with_defaults({"image_shape": dataset.image_shape})
    choices = decide_task(given, data.targets)
    if choices["task"] == CLASSIFICATION and dataset.respelt_targets:
        raise InputError(
            "some labels are one number spelt two ways, such as 1.1 and 1.10; spell them alike, or "
            f"give --categorical {dataset.y_train.name}"
        )
    data = data.surveyed(choices)._replace(framing=dataset.framing)

    x, y = dataset.x_test, dataset.y_test
    if (test := request.test) is not None:
        expected = _expected(dataset, data)._replace(upright_emnist=upright_emnist)
        if expected.names:  # The training table has already said which column is the target.
            request = request._replace(target=None)
        x, y, _ = read_new_rows(test, request, expected)
    if x is None or y is None:
        return data, None, choices
    x, sides = side_columns.separate(x)
    test_data = data.read_more(x, y, sides)
    data.check_test_rows(test_data.x)
    return data, test_data, choices
