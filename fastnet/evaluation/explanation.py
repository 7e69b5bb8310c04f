"""Compute `Model.explain`: choose the background and the numbers to explain, and report progress.

`shapley.py` has the method, and defines *background* and *base value*.
"""

import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastnet.base.types import RawArray, UserData, Values
from fastnet.engine.rows import Rows
from fastnet.errors import InputError
from fastnet.evaluation.inference import Inference
from fastnet.evaluation.shapley import Shapley
from fastnet.evaluation.spans import owners_of
from fastnet.fitted.state import State
from fastnet.inputs.drift import Drift
from fastnet.inputs.table_encoding import TableEncoding, positions_by_name
from fastnet.tables.frames import loosely
from fastnet.tables.table import Table

# A background is cut to this many rows, since the time for each explained row grows with it.
MOST_OWN_ROWS = 100  # where it is taken from the rows to explain
MOST_GIVEN_ROWS = 1000  # where the caller gave it
REPORT_SECONDS = 3  # A job reports its progress this often, so a short one says nothing.
LEAST_PROBABILITY = 1e-300  # This keeps the log odds finite.


class Explanation(NamedTuple):
    """What `Model.explain` returns. `shap.Explanation(**result._asdict())` can plot it.

    Attributes
    ----------
    values : array of shape (rows, columns), or (rows, columns, outputs)
        How far each column moves each row's prediction from the base value.
    base_values : array of shape (rows,), or (rows, outputs)
        The mean prediction for the background rows. It is the same in every row.
    data : array of shape (rows, columns)
        The rows' cells.
    feature_names : list of str
    """

    values: Values
    base_values: Values
    data: RawArray
    feature_names: list[str]


def _explained_numbers(state: State, z: RawArray) -> Values:
    """Return predictions or probabilities, as rows x outputs. Two classes give the log odds."""
    objective = state.objective
    if objective.classes is None:
        values = objective.predict(z, state.calibration)
        return np.asarray(values, np.float64).reshape(len(values), -1)
    probabilities = objective.probabilities(z).astype(np.float64)
    if not objective.has_two_classes:
        return probabilities
    return np.diff(np.log(np.maximum(probabilities, LEAST_PROBABILITY)), axis=1)


def _typical_row(state: State) -> Values:
    """Return the inputs of a row of medians and commonest categories, as a matrix of one row."""
    encoding, scaling = state.encoding, state.scaling
    row = scaling.shift.copy()  # These are the inputs' means in training.
    if bins := scaling.bins:
        shares = np.split(bins.centres, bins.inputs.cumsum()[:-1])
        for position in np.flatnonzero(bins.levels):
            row[position] = shares[position].argmax()
    if isinstance(encoding, TableEncoding):
        for column in encoding.used.values():
            column.make_typical(row[encoding.spans[column.name]])
    elif encoding.gaps:
        return _dense(encoding.encode(encoding.gaps.fills[None], Drift()))
    return row[None]


def _dense(rows: Rows, most: int | None = None) -> Values:
    """Return the rows as a matrix, or a fixed random sample of `most` of them."""
    chosen = np.arange(rows.count)
    if most is not None and rows.count > most:
        chosen = np.sort(np.random.default_rng(0).choice(rows.count, most, replace=False))
    return np.asarray(rows.dense(chosen), np.float64)


def _background(state: State, rows: Rows, given: UserData) -> Values:
    if given is None:
        return _dense(rows, MOST_OWN_ROWS) if rows.count > 1 else _typical_row(state)
    encoded = state.encode(state.read(given), Drift())
    if encoded.count == 0:
        raise InputError("background has no rows")
    return _dense(encoded, MOST_GIVEN_ROWS)


def _cells(x: Table | Rows, names: list[str]) -> RawArray:
    """Return the cells under these names. A column that the model left out may be absent."""
    if isinstance(x, Rows):
        return x.dense(np.arange(x.count))
    by_name = positions_by_name(x)
    positions = [by_name.get(name, by_name.get(loosely(name), -1)) for name in names]
    frame = x.frame.set_axis(range(len(x.names)), axis=1).reindex(columns=positions)
    return frame.to_numpy()


def _count_aloud(count: int) -> Iterator[int]:
    """Yield the numbers below `count`, and say now and then how far they have come."""
    began = said = time.monotonic()
    for done in range(count):
        if (now := time.monotonic()) - said > REPORT_SECONDS and done:
            said = now
            left = (now - began) * (count - done) / done
            print(f"Explained {done:,} of {count:,} rows; {left:.0f} s to go.", file=sys.stderr)
        yield done


def explain(
    state: State, inference: Inference, x: UserData, background: UserData, progress: bool
) -> Explanation:
    """Return the Shapley values of the rows `x`, as `Model.explain` describes."""
    x, drift = state.read(x), Drift()
    rows = state.encode(x, drift)
    if rows.count == 0:
        raise InputError("x has no rows")

    def predict(some: Rows, own_drift: Drift | None = None) -> Values:
        chunks = inference.chunks(some, None, own_drift)
        return np.concatenate([_explained_numbers(state, z) for _, z in chunks])

    predict(rows, drift)  # This refuses bad cells and gives any warnings, before the long work.
    spans = state.encoding.spans
    owners = owners_of(list(spans.values()), rows.width)
    shapley = Shapley(predict, _background(state, rows, background), owners, len(spans))
    positions = _count_aloud(rows.count) if progress else range(rows.count)
    values = np.array([shapley.values(rows.dense(np.array([at]))[0]) for at in positions])
    base_values = np.tile(shapley.base_value, (rows.count, 1))
    if values.shape[2] == 1:
        values, base_values = values[..., 0], base_values[:, 0]
    names = list(map(str, spans))
    return Explanation(values, base_values, _cells(x, names), names)
