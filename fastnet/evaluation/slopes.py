"""Compute `Model.input_gradients`: the derivative, or *slope*, of a prediction by each column.

The chain rule joins three parts: columns to the nets' inputs, inputs to z (the last layer's
pre-activations), and z to the prediction. The nets' part comes from the backward pass. The short
formulas before and after the nets work in float64, where a central difference has far more digits
than the nets have.
"""

import numpy as np

from fastnet.base.types import Array, Values
from fastnet.engine.gradient import InputGradient
from fastnet.engine.rows import Rows
from fastnet.errors import InputError
from fastnet.evaluation.scores import Chunks
from fastnet.fitted.state import State
from fastnet.tables.table import Table

STEP = 1e-4  # the step in z for a central difference
PART_CELLS = 2**21  # Rows are taken in parts, whose working arrays hold about this many numbers.


class Slopes:
    """The calculator of one model's slopes, in the units of the user's columns.

    Every array of slopes here has the shape (rows, predicted numbers, variables).
    """

    def __init__(self, state: State) -> None:
        self._state = state
        objective, scaling = state.objective, state.scaling
        self._gradients = [
            InputGradient(net, scaling.inputs, scaling.density) for net in state.nets
        ]
        # With two classes, only the second's probability is differentiated; the first's mirrors it.
        self._first = int(objective.has_two_classes)

    def _by_z(self, z: Values) -> Array:
        """Return the slopes of the prediction by each net's z, with an extra first axis of nets.

        `z` is what `Objective.combine` returned: either the nets' mean, or each net's own.
        """
        state = self._state
        count, outputs = z.shape[-2:]
        stacked = z.reshape(-1, 1, 1, count, outputs)
        parts = len(stacked)  # It is 1 if the nets' z were averaged.
        # One nudge moves an output of every group, since no group affects another's estimates.
        output_groups, estimate_groups = state.objective.independent_groups
        size = output_groups.shape[1]
        pattern = np.zeros((size, outputs))
        pattern[np.arange(size), output_groups] = STEP
        nudges = np.kron(np.eye(parts), pattern).reshape(-1, parts, outputs).swapaxes(0, 1)
        nudged = stacked + np.stack([nudges, -nudges], axis=1)[:, :, :, None]
        nudged = nudged.reshape(*z.shape[:-2], -1, outputs)
        found = state.objective.estimates(nudged, state.calibration)
        above, below = found.reshape(2, parts, size, count, -1)
        changes = (above - below).transpose(0, 2, 3, 1) * (parts / len(state.nets) / (2 * STEP))
        slopes = np.zeros((*changes.shape[:3], outputs), np.float32)
        estimates = estimate_groups[:, :, None]
        slopes[:, :, estimates, output_groups[:, None]] = changes[:, :, estimate_groups]
        slopes = slopes[:, :, self._first :]
        return np.broadcast_to(slopes, (len(state.nets), *slopes.shape[1:]))

    def _by_scaled_inputs(self, rows: Rows, by_z: Array) -> Values:
        """Backpropagate `by_z` through each net, and sum the slopes by the scaled inputs."""
        scaling = self._state.scaling
        bins = scaling.bins
        total = np.zeros((rows.count, by_z.shape[2], scaling.width), np.float32)
        repeated = Rows(rows.dense(np.arange(rows.count)).repeat(by_z.shape[2], axis=0))
        for net, gradient, own in zip(self._state.nets, self._gradients, by_z, strict=True):
            found = gradient.send_back(repeated, own.reshape(repeated.count, -1)).reshape(
                total.shape
            )
            total += found * net.parameters[0]["gates"].repeat(bins.inputs) if bins else found
        if not bins:
            return total.astype(np.float64)
        scaled = (rows.dense(np.arange(rows.count)) - scaling.shift) * scaling.scale
        by_ramp = total[..., bins.ramps.inputs] * bins.slopes(scaled.astype(np.float32))[:, None]
        slopes = np.zeros((*total.shape[:2], rows.width))
        # With bins, each numeric input is followed by its *ramps*, the piecewise-linear inputs made
        # from it. Their slopes add to its own.
        if len(numbers := np.flatnonzero(~bins.ramps.is_ramp)):
            slopes[..., bins.ramps.columns[numbers]] = np.add.reduceat(by_ramp, numbers, axis=2)
        return slopes

    def _by_inputs(self, rows: Rows, z: Array) -> Values:
        """Return the slopes by the unscaled inputs, through the compression of extreme values."""
        scaling = self._state.scaling
        knee = scaling.knee_encoding(rows)
        slopes = self._by_scaled_inputs(knee.compress(rows), self._by_z(z.astype(np.float64)))
        return knee.chain_slopes(rows, slopes * scaling.scale)

    def find(self, x: Table | Rows, rows: Rows, chunks: Chunks) -> Values:
        """Return the slopes by the columns of `x`. `rows` encode `x`, and `chunks` hold their z."""
        state = self._state
        if rows.count == 0:
            raise InputError("x has no rows")
        inputs, *_, outputs = state.widths
        nets, group_size = len(state.nets), state.objective.independent_groups[0].shape[1]
        step = PART_CELLS // (outputs * (2 * nets**2 * group_size + nets * outputs + inputs)) + 1
        parts = np.split(np.arange(rows.count), range(step, rows.count, step))
        z = np.concatenate([z for _, z in chunks], axis=-2)
        by_inputs = [self._by_inputs(Rows(rows.dense(part)), z[..., part, :]) for part in parts]
        slopes = state.encoding.chain_slopes(x, np.concatenate(by_inputs))
        return slopes[:, 0] if slopes.shape[1] == 1 else slopes
