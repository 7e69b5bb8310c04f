"""From the caller's `x` to rows of numbers: learn how from the training rows, then do it again."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base.limits import check_network
from fastnet.base.processor import thread_limit
from fastnet.base.types import Indices
from fastnet.engine.rows import Rows
from fastnet.engine.statistics import Statistics, column_statistics
from fastnet.errors import InputError
from fastnet.inputs.column import LEFT_OUT, Column
from fastnet.inputs.drift import Drift
from fastnet.inputs.encoding import TableEncoding, plain_matrix
from fastnet.inputs.framing import Framing
from fastnet.inputs.images import (
    Shape,
    could_be_square,
    find_image_shape,
    find_layout,
    sample_images,
)
from fastnet.inputs.levels import KnownTargets
from fastnet.inputs.scaling import MOST_WILD, Scaling, compressed, learn_tails
from fastnet.inputs.tails import Taming
from fastnet.kernels.optimizers import OPTIMIZERS
from fastnet.options.defaults import default_hidden
from fastnet.tables.frames import as_matrix, as_table, is_frame

MOST_TABLE_COLUMNS = 500
Survey = Sequence[Column] | None


class Inputs(NamedTuple):
    rows: Rows
    table: TableEncoding | None
    scaling: Scaling
    image_shape: Shape | None


def encoded_rows(
    x: Any,
    table: TableEncoding | None,
    scaling: Scaling,
    drift: Drift,
    read_often: bool = False,
    known: KnownTargets | None = None,
) -> Rows:
    if type(x) is not np.ndarray:
        x = as_table(x) if table else as_matrix(x)
    rows = Rows(table.encode(x, drift, known) if table else x, read_often=read_often)
    if rows.width != len(scaling.shift):
        raise InputError(
            f"x has {rows.width} columns, but the model was trained on {len(scaling.shift)}"
        )
    if not scaling.tails:
        return rows
    for column, tails in scaling.tails.items():
        values = rows.columns(np.arange(rows.count), np.array([column]))[0]
        drift.check_share(f"column {column}", tails.outside(values), MOST_WILD)
    return compressed(rows, scaling.tails, read_often)


def survey_frame(
    x: Any, strata: Callable[[], NDArray[Any] | None], given: dict[str, Any]
) -> Survey:
    """What each of a frame's columns is. Whoever holds rows out calls this first."""
    drop, keep = given.get("drop", ()), given.get("keep", ())
    if is_frame(x):
        from fastnet.inputs.survey import survey_columns

        return survey_columns(x, drop, keep, strata())
    if drop or keep:
        raise InputError("drop= and keep= name a table's columns, but x is an array")
    return None


def training_rows(x: Any, given: dict[str, Any]) -> Rows:
    """A net that is over the limits is refused before the rows are converted or surveyed."""
    rows = Rows(x)
    if rows.width == 0:
        raise InputError("x has no columns to learn from")
    check_network((rows.width, *given.get("hidden", default_hidden(rows.width)), 1))
    return rows if rows.in_place else Rows(rows.array, read_often=True)


def _statistics(rows: Rows, order: Indices, held: Indices, given: dict[str, Any]) -> Statistics:
    threads = thread_limit(given.get("threads"))
    if len(held):
        column_statistics(rows, held, threads)  # only to refuse cells that are not finite
    return column_statistics(rows, order, threads)


def _scaling(stats: Statistics, given: dict[str, Any], pixels: bool) -> Scaling:
    scaled = given.get("scale", "auto") is not None
    optimizer = OPTIMIZERS.get(given.get("optimizer", ""))
    is_lazy = optimizer and optimizer.lazy  # a centred zero would give every weight a gradient
    centred = not is_lazy and (given.get("centre_pixels", True) or not pixels)
    return Scaling.learn(stats, scaled, centred, pixels)


def learn_array(
    rows: Rows, order: Indices, held: Indices, given: dict[str, Any], taming: Taming | None
) -> Inputs:
    stats = _statistics(rows, order, held, given)
    shape, tails = find_image_shape(given.get("image_shape"), rows, order, stats), {}
    if taming and not shape:
        tails = learn_tails(rows, order, stats, taming)
    if tails:
        rows = compressed(rows, tails, read_often=True)
        stats = _statistics(rows, order, held[:0], given)
    scaling = replace(_scaling(stats, given, bool(shape)), tails=tails or None)
    if taming and taming.bounded and not shape:
        scaling = scaling.with_knee()
    return Inputs(rows, None, scaling, shape)


def _learn_pixels(
    frame: Any, columns: Sequence[Column], order: Indices, given: dict[str, Any]
) -> Inputs | None:
    stated = given.get("image_shape")
    used = [place for place, column in enumerate(columns) if column.kind not in LEFT_OUT]
    if not stated and (stated is False or not could_be_square(len(used))):
        return None
    values = plain_matrix(frame if len(used) == len(columns) else frame.iloc[:, used])
    if values is None:
        if stated:
            raise InputError("image_shape= needs a number in every cell; drop the other columns")
        return None
    rows = training_rows(values, given)
    stats = _statistics(rows, order, order[:0], given)
    shape = find_image_shape(stated, rows, order, stats)
    table = TableEncoding.of_pixels(columns, stats.mean)
    return shape and Inputs(rows, table, _scaling(stats, given, pixels=True), shape)


def learn_framing(shape: Shape, rows: Rows, order: Indices) -> Framing:
    sample = sample_images(rows, order)
    return Framing.learn(find_layout(shape, rows, sample), sample)


def add_bins(inputs: Inputs, known: KnownTargets, pieces: int) -> Inputs:
    rows, table, scaling, _ = inputs
    levels = table.levels if table else np.zeros(rows.width, np.int64)
    return inputs._replace(scaling=scaling.with_bins(rows, levels, known, pieces))


def count_columns(x: Any, columns: Survey) -> int:
    if columns is None:
        return int(x.shape[1] if is_frame(x) else x.width)
    return sum(column.kind not in LEFT_OUT for column in columns)


def is_narrow_table(x: Any, columns: Survey, order: Indices, given: dict[str, Any]) -> bool:
    """Whether a frame or Rows is neither images, nor sparse, nor very wide."""
    if count_columns(x, columns) > MOST_TABLE_COLUMNS:
        return False
    if columns is not None:
        return not _learn_pixels(x, columns, order, given)
    stated = given.get("image_shape")
    if x.sparse or stated or (stated is None and x.array.ndim > 2):
        return False
    if stated is False or not could_be_square(x.width):
        return True
    return not find_image_shape(None, x, order, _statistics(x, order, order[:0], given))


def learn_frame(
    frame: Any,
    columns: Sequence[Column],
    order: Indices,
    given: dict[str, Any],
    taming: Taming | None,
    decimal: str | None,
    known: KnownTargets | None,
) -> Inputs:
    if images := _learn_pixels(frame, columns, order, given):
        return images
    table = TableEncoding.learn(frame, columns, order, taming, decimal, known)
    rows = training_rows(table.encode(frame, Drift(), known), given)
    return Inputs(
        rows, table, _scaling(_statistics(rows, order, order[:0], given), given, False), None
    )
