"""Learn from the training rows how the inputs are encoded, scaled and cut into bins."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from fastnet.base.processor import thread_limit
from fastnet.base.types import Indices
from fastnet.engine.rows import Rows
from fastnet.engine.statistics import Statistics, column_statistics
from fastnet.errors import InputError
from fastnet.inputs.array_encoding import ArrayEncoding, for_training
from fastnet.inputs.bin_edges import with_bins
from fastnet.inputs.columns import Column, LeftOut
from fastnet.inputs.drift import Drift
from fastnet.inputs.gaps import Gaps
from fastnet.inputs.images import Shape, could_be_square, find_image_shape
from fastnet.inputs.scaling import Scaling
from fastnet.inputs.table_encoding import TableEncoding
from fastnet.inputs.training_rows import TrainingRows
from fastnet.messages import option
from fastnet.options.settling import MOST_TABLE_COLUMNS
from fastnet.tables.table import Table

Encoding = TableEncoding | ArrayEncoding


class EncodedInputs(NamedTuple):
    """All the rows as numbers, with what was learnt in order to make them so."""

    rows: Rows
    encoding: Encoding
    scaling: Scaling
    image_shape: Shape | None


class ImageCheck(NamedTuple):
    """The result of `check_for_images`. `shape` is (height, width), or None for non-images."""

    rows: Rows
    stats: Statistics
    shape: Shape | None


def check_for_images(
    x: Table | Rows,
    columns: Sequence[Column],
    order: Indices,
    stated: Shape | bool | None,
    threads: int | None,
) -> ImageCheck | None:
    """Find out whether the training rows, whose indices are in `order`, are images.

    `stated` is the caller's `image_shape` option. Return None, without computing statistics, if
    that option or the shape or types of `x` already rule images out.
    """
    if stated is False:
        return None
    if isinstance(x, Table):
        used = [at for at, column in enumerate(columns) if not isinstance(column, LeftOut)]
        matrix = x.matrix(used) if stated or could_be_square(len(used)) else None
        if matrix is None and stated:
            raise InputError(
                t"{option('image_shape')} needs a number in every cell; drop the other columns"
            )
        if matrix is None:
            return None
        x = for_training(Rows(matrix))
    elif not (stated or x.array.ndim > 2 or could_be_square(x.width)):
        return None
    elif not stated and x.array.ndim == 2 and x.width <= MOST_TABLE_COLUMNS and not x.are_finite:
        return None  # Images have no missing cells.
    stats = column_statistics(x, order, thread_limit(threads))
    return ImageCheck(x, stats, find_image_shape(stated, x, order, stats))


def _statistics(rows: Rows, training: TrainingRows) -> Statistics:
    return column_statistics(rows, training.rows, thread_limit(training.settings.threads))


def _learn_array(x: Rows, stats: Statistics | None, training: TrainingRows) -> EncodedInputs:
    """Learn the encoding and the scaling of an array. `stats` are its own, if they are known."""
    settings = training.settings
    gaps = Gaps.learn(x, training.rows) if settings.binned and not x.sparse else None
    if gaps:
        x = gaps.encode(x, Drift())
    stats = stats or _statistics(x, training)
    encoding = (
        ArrayEncoding.learn(x, stats, training) if settings.scaled else ArrayEncoding(x.width)
    )
    rows = encoding.compress(x, read_often=True)
    if encoding.compressed:
        stats = _statistics(rows, training)
    if settings.scaled and not settings.centres_columns:
        encoding = encoding.with_origins(stats)
    if encoding.origins:
        rows = encoding.compress(x, read_often=True)
        stats = _statistics(rows, training)
    scaling = Scaling.learn(stats, settings)
    # Far beyond the outer bins, float32's rounding grows large enough to break a monotone trend.
    if settings.scaled and (settings.saturates or (settings.binned and settings.is_monotone)):
        scaling = scaling.with_knee(settings.binned)
    return EncodedInputs(rows, replace(encoding, gaps=gaps), scaling, None)


def _learn_scaled(
    x: Table | Rows, columns: Sequence[Column], training: TrainingRows
) -> EncodedInputs:
    """Learn the encoding and the scaling, but not the bins, for images, a table or an array."""
    settings = training.settings
    if isinstance(x, Rows):
        x = for_training(x)
    check = check_for_images(x, columns, training.rows, settings.image_shape, settings.threads)
    if check and check.shape:
        encoding: Encoding = ArrayEncoding(check.rows.width)
        if isinstance(x, Table):
            encoding = TableEncoding.of_pixels(columns, check.stats.mean)
        scaling = Scaling.learn(check.stats, settings, pixels=True)
        return EncodedInputs(check.rows, encoding, scaling, check.shape)
    if isinstance(x, Rows):
        return _learn_array(x, check.stats if check else None, training)
    encoding = TableEncoding.learn(x, columns, training)
    rows = encoding.encode(x, Drift(), training.targets)
    return EncodedInputs(rows, encoding, Scaling.learn(_statistics(rows, training), settings), None)


def learn_inputs(
    x: Table | Rows, columns: Sequence[Column], training: TrainingRows
) -> EncodedInputs:
    """Learn the encoding, scaling and any bins from the training rows, and encode all the rows.

    For a table, `columns` holds an unfitted encoder for each column, as `survey.py` chose them. For
    an array it is empty.
    """
    inputs = _learn_scaled(x, columns, training)
    if not (training.settings.binned and training.targets):
        return inputs
    level_counts = inputs.encoding.level_counts
    bins = training.settings.bins
    scaling = with_bins(inputs.scaling, inputs.rows, level_counts, training.targets, bins)
    return inputs._replace(scaling=scaling)
