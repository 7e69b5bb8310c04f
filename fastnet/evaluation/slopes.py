"""The slope of the prediction by each numeric input, in the user's units.

The nets' part comes from the backward pass. The short formulas before and after the nets work in
float64, where a central difference is exact to far more digits than the nets have.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastnet.base.types import Array, Values
from fastnet.engine.gradient import InputGradient
from fastnet.engine.rows import Rows
from fastnet.errors import InputError
from fastnet.evaluation.scores import Chunks
from fastnet.fitted.state import State
from fastnet.inputs.column import Column
from fastnet.inputs.encoding import TableEncoding
from fastnet.tables.frames import as_matrix, as_table

STEP = 1e-4  # in z
COLUMN_STEP = 1e-7  # as a share of a column's range
PART_CELLS = 2**21  # that are held at once


def numeric_columns(table: TableEncoding) -> list[Column]:
    return [rule for rule in table.columns if rule.kind == "number"]


def _input_slopes(rule: Column, values: Values) -> Iterator[Values]:
    """Of each of the column's inputs. NaN where its cell is missing."""
    step = COLUMN_STEP * (rule.seen[1] - rule.seen[0] + np.abs(values - rule.fill) + 1e-300)
    step = np.maximum(step, np.finfo(float).eps * np.abs(values))
    low, high = values - step, values + step
    for before, after in zip(rule.inputs(low), rule.inputs(high), strict=True):
        yield (after - before) / (high - low)


def _by_table_columns(table: TableEncoding, x: Any, slopes: Values) -> Values:
    from fastnet.inputs.column_coding import read_numbers

    rules, (frame, found) = numeric_columns(table), table.select(x)
    places = dict(zip((rule.name for rule in table.used), found, strict=True))
    chained = np.zeros((*slopes.shape[:2], len(rules)))
    for index, rule in enumerate(rules):
        values = read_numbers(rule, frame.iloc[:, places[rule.name]])
        for at, slope in enumerate(_input_slopes(rule, values), table.spans[rule.name].start):
            chained[..., index] += slopes[..., at] * slope[:, None]
    return chained


class Slopes:
    """For one model. Arrays of slopes are rows x predicted numbers x whatever they are by."""

    def __init__(self, state: State) -> None:
        self._state, scaling = state, state.scaling
        self._gradients = [
            InputGradient(net, scaling.inputs, scaling.density) for net in state.nets
        ]
        self._gains = [
            first["gates"].repeat(scaling.bins.inputs)[scaling.bins.ramps.inputs]
            for first, *_ in (net.parameters for net in state.nets)
            if scaling.bins
        ]
        objective = state.objective
        # Of two classes, the second's probability says it all.
        is_pair = objective.classes is not None and len(objective.classes) == 2
        self._first = int(is_pair and objective.targets.form != "multilabel")

    def _by_z(self, z: Values) -> Values:
        """`z` is as the objective combines it. The result has a first axis of members."""
        state, (count, outputs) = self._state, z.shape[-2:]
        stacked = z.reshape(-1, 1, 1, count, outputs)
        parts = len(stacked)
        nudges = STEP * np.eye(parts * outputs).reshape(-1, parts, outputs).swapaxes(0, 1)
        nudged = stacked + np.stack([nudges, -nudges], axis=1)[:, :, :, None]
        found = state.objective.estimates(
            nudged.reshape(*z.shape[:-2], -1, outputs), state.calibration
        )
        above, below = found.reshape(2, parts, outputs, count, -1)[..., self._first :]
        slopes = (above - below).transpose(0, 2, 3, 1) * (parts / len(state.nets) / (2 * STEP))
        return np.broadcast_to(slopes, (len(state.nets), *slopes.shape[1:]))

    def _by_scaled_columns(self, rows: Rows, by_z: Values) -> Values:
        scaling, bins = self._state.scaling, self._state.scaling.bins
        total: Any = 0
        for member, (gradient, own) in enumerate(zip(self._gradients, by_z, strict=True)):
            found = np.stack([gradient.send_back(rows, each) for each in own.swapaxes(0, 1)], 1)
            total += found[..., bins.ramps.inputs] * self._gains[member] if bins else found
        if not bins:
            return np.asarray(total, np.float64)
        scaled = (rows.dense(np.arange(rows.count)) - scaling.shift) * scaling.scale
        total *= bins.slopes(scaled.astype(np.float32))[:, None]
        slopes, firsts = np.zeros((*total.shape[:2], rows.width)), ~bins.ramps.is_ramp
        if firsts.any():
            sums = np.add.reduceat(total, np.flatnonzero(firsts), axis=2)
            slopes[..., bins.ramps.columns[firsts]] = sums
        return slopes

    def _by_encoded_columns(self, values: Values, z: Array) -> Values:
        scaling = self._state.scaling
        rows, factors = Rows(values), scaling.scale
        if scaling.knee:
            varying, factors = np.flatnonzero(factors), np.tile(factors, (len(values), 1))
            factors[:, varying] *= scaling.knee_tails(varying).slope(values[:, varying])
            rows = scaling.within_knee(rows)
        slopes = self._by_scaled_columns(rows, self._by_z(z.astype(np.float64)))
        return slopes * factors[..., None, :]

    def find(self, x: Any, rows: Rows, chunks: Chunks) -> Values:
        """`rows` are `x` as the model encodes it, and `chunks` their z."""
        state, widths = self._state, self._state.widths
        if rows.count == 0:
            raise InputError("x has no rows")
        cells = 2 * (len(state.nets) * widths[-1]) ** 2 + widths[-1] * widths[0]
        parts = np.split(np.arange(rows.count), range(0, rows.count, PART_CELLS // cells + 1)[1:])
        z = np.concatenate([z for _, z in chunks], axis=-2)
        slopes = np.concatenate(
            [self._by_encoded_columns(rows.dense(each), z[..., each, :]) for each in parts]
        )
        if state.table:
            slopes = _by_table_columns(state.table, as_table(x), slopes)
        for column, tails in (state.scaling.tails or {}).items():
            values = Rows(as_matrix(x)).columns(np.arange(rows.count), np.array([column]))[0]
            slopes[..., column] *= tails.slope(values.astype(np.float64))[:, None]
        return slopes[:, 0] if slopes.shape[1] == 1 else slopes
