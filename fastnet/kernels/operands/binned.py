"""The operand for binned columns, each of which expands into several inputs: see `engine.bins`.

A column's inputs are all multiplied by its *gate*, a learned multiplier. `definition` says what
an operand is.

What a column adds to z is piecewise linear in its value. So the weights are folded into a table of
z at each *knot*, a value at which the slope may change. A *cell*, one row's value in one column,
interpolates between at most two rows of that table, however many inputs it sets. Its gradient is
added to the same two rows, and is then *unfolded* into the gradient of the weights.

A numeric column's knots are its bins' edges, and one more at a distance of 1 beyond each end. A
categorical column's knots are "unseen" and then its levels. In both cases, unfolding leaves the
gradient for the column's input i in the table's row for its knot i + 1.
"""

from fastnet.kernels import language, memory
from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Floats, Matrix, Strided, Vec, at, inline, load, store, where
from fastnet.kernels.machine import LANES
from fastnet.kernels.operands.definition import Fields, Sizes
from fastnet.kernels.operands.dense import DENSE
from fastnet.kernels.operands.listed import allocate_ints, dot_listed, multiply_pairs
from fastnet.kernels.plan import BinnedColumn, Binning, Layer, Panel, Slice, Worker, weights_of
from fastnet.kernels.products import add_rows, multiply, scatter
from fastnet.kernels.sinks import PIECE_FLOATS, close_piece, open_piece, sink_gates


@inline
def _fold(worker: Worker, panel: Panel, column: BinnedColumn, gate: float) -> None:
    """Fill in a column's rows of the table: what it adds to z at each of its knots."""
    plan, bins, width = worker.plan, worker.bins, panel.width
    weights = weights_of(plan, panel, column.first_input)
    table, knots = at(bins.table, column.first_knot, panel.column), bins.knots + column.first_knot
    centres = Strided(bins.centres + column.first_input, 0, 1)
    multiply(table, Matrix(plan.zeros, 0), centres, weights, (1, column.inputs, width))
    inputs, is_category = column.inputs, column.is_category
    for unit in range(0, width, LANES):
        out, own = at(table, 0, unit), at(weights, 0, unit)
        total = -gate * load(out.data)
        if is_category:
            store(out.data, Vec(0.0))
            for level in range(inputs):
                store(at(out, level + 1, 0).data, total + gate * load(at(own, level, 0).data))
        else:
            slope = gate * load(own.data)
            store(out.data, total + knots[0] * slope)
            store(at(out, 1, 0).data, total + knots[1] * slope)
            for ramp in range(1, inputs):
                total += gate * load(at(own, ramp, 0).data)
                store(at(out, ramp + 1, 0).data, total + knots[ramp + 1] * slope)
            store(at(out, inputs + 1, 0).data, total + knots[inputs + 1] * slope)


@inline
def _past(value: Vec, place: Vec, edge: Vec, slope: Vec, knot: Vec) -> Vec:
    """Return the value's place measured from this edge, or the old `place` if it is below it."""
    return where(value < edge, place, knot + (value - edge) * slope)


@inline
def _locate(worker: Worker, x_slice: Slice) -> None:
    """Find each cell's place among its column's knots. It has a fraction if it lies between two."""
    bins, rows = worker.bins, worker.rows
    edges, slopes, values, places = bins.edges, bins.slopes, x_slice.values, bins.places
    for first in range(0, x_slice.width, LANES):
        count = bins.most_edges[first // LANES]
        below = 1.0 - load(at(edges, 0, first).data)
        for row in range(0, rows, 4):  # Four rows share each load of an edge.
            a, b = load(at(values, row, first).data), load(at(values, row + 1, first).data)
            c, d = load(at(values, row + 2, first).data), load(at(values, row + 3, first).data)
            p, q, r, s = a + below, b + below, c + below, d + below
            knot = Vec(0.0)
            for index in range(count):
                edge = load(at(edges, index, first).data)
                slope = load(at(slopes, index, first).data)
                knot = knot + 1.0
                p, q = _past(a, p, edge, slope, knot), _past(b, q, edge, slope, knot)
                r, s = _past(c, r, edge, slope, knot), _past(d, s, edge, slope, knot)
            store(at(places, row, first).data, p)
            store(at(places, row + 1, first).data, q)
            store(at(places, row + 2, first).data, r)
            store(at(places, row + 3, first).data, s)


@inline
def _list_knots(worker: Worker, x_slice: Slice) -> None:
    """List each row's (knot, interpolation weight) pairs: two for a cell, or one if on a knot."""
    bins, starts, pairs = worker.bins, worker.block.row_starts, worker.block.row_entries
    blend, columns = Floats(pairs) + 1, bins.columns
    count = 0
    units = x_slice.units
    for row in range(worker.rows):
        places = at(bins.places, row, 0).data
        for index in range(units):
            place, column = places[index], columns[index]
            knot = int(min(place if place > 0 else 0.0, column.last_knot - 1))  # NaN gives knot 0.
            above = place - knot
            pairs[count], blend[count] = column.first_knot + knot, 1 - above
            count += 2 * (above != 1)
            pairs[count], blend[count] = column.first_knot + knot + 1, above
            count += 2 * (above != 0)
        starts[row + 1] = count >> 1


@kernel
def prepare_binned(worker: Worker, x_slice: Slice) -> None:
    """Rebuild the table if the weights have changed, and find the knots that each row reads."""
    own, gates = worker.layers[0].own, worker.plan.arena.data
    if worker.stale:
        for index in range(own.panel_count):
            for column in range(x_slice.units):
                _fold(worker, own.panels[index], worker.bins.columns[column], gates[column])
    worker.stale = 0
    _locate(worker, x_slice)
    _list_knots(worker, x_slice)


@kernel
def multiply_binned(
    worker: Worker, layer: Layer, x_slice: Slice, panel: Panel, out: Matrix, addend: Matrix
) -> None:
    multiply_pairs(worker, out, addend, at(worker.bins.table, 0, panel.column), panel.width)


@inline
def _unfold(worker: Worker, panel: Panel, column: BinnedColumn) -> None:
    """Turn a column's gradient by the table into its gradient by the weights, in place.

    The result leaves out the gate and the centring, which `_sink_column` applies. For that, the
    column's first row gets the sum of all its rows.
    """
    plan, bins = worker.plan, worker.bins
    width, last = panel.width, column.last_knot
    table, knots = at(bins.table, column.first_knot, panel.column), bins.knots + column.first_knot
    if column.is_category:
        add_rows(table, Matrix(plan.zeros, 0), at(table, 1, 0), last, width, plan.ones)
        return
    for unit in range(0, width, LANES):
        total = moment = Vec(0.0)
        for knot in range(last, -1, -1):
            here = at(table, knot, unit).data
            total, moment = total + load(here), moment + knots[knot] * load(here)
            store(here, total)
        store(at(table, 1, unit).data, moment)


@inline
def _sink_column(worker: Worker, layer: Layer, panel: Panel, index: int) -> float:
    """Give the sink the gradient of the column's weights, and return the gradient of its gate."""
    bins, column, gate = worker.bins, worker.bins.columns[index], worker.plan.arena.data[index]
    table, width = at(bins.table, column.first_knot, panel.column), panel.width
    by_gate = Vec(0.0)
    height = PIECE_FLOATS // width
    for top in range(0, column.inputs, height):
        row, count = column.first_input + top, min(height, column.inputs - top)
        out, addend = open_piece(worker, layer, panel, row, count)
        weights, centres = weights_of(worker.plan, panel, row), bins.centres + row
        for unit in range(0, width, LANES):
            total = load(table.data + unit)
            dot = Vec(0.0)
            for k in range(count):
                slope = load(at(table, top + k + 1, unit).data) - centres[k] * total
                dot += slope * load(at(weights, k, unit).data)
                store(at(out, k, unit).data, load(at(addend, k, unit).data) + gate * slope)
            by_gate += dot
        close_piece(worker, layer, panel, row, count)
    # This adds up the lanes. The primitive takes four vectors, but only one total is needed.
    language.store_totals(worker.totals, by_gate, by_gate, by_gate, by_gate)
    return worker.totals[0]


@kernel
def gradient_binned(worker: Worker, layer: Layer, x_slice: Slice) -> None:
    """Compute the gradient. It overwrites the table, which is in cache and is no longer needed."""
    bins, own, block = worker.bins, layer.own, worker.block
    table, by_gates = bins.table.data, bins.gate_gradient
    worker.stale = 1
    for index in range(bins.table_floats):
        table[index] = 0.0
    for column in range(x_slice.units):
        by_gates[column] = 0.0
    for index in range(own.panel_count):
        panel = own.panels[index]
        out, deltas = at(bins.table, 0, panel.column), at(own.scaled_deltas, 0, panel.column)
        scatter(out, block.row_starts, block.row_entries, deltas, worker.rows, panel.width)
        for column in range(x_slice.units):
            _unfold(worker, panel, bins.columns[column])
            by_gates[column] += _sink_column(worker, layer, panel, column)
    sink_gates(worker, layer, by_gates)


def _block_buffers(sizes: Sizes) -> Fields:
    # A cell has at most two pairs, each of two numbers.
    pairs = allocate_ints(row_starts=sizes.rows + 1, row_entries=4 * sizes.rows * sizes.columns)
    return DENSE.block_buffers(sizes) | pairs


def _worker_buffers(sizes: Sizes) -> Fields:
    knots = len(sizes.bins["knots"])
    table = memory.allocate(knots * memory.padded(sizes.widths[1])).reshape(knots, -1)
    places = memory.allocate_matrix(memory.padded(sizes.rows, 4), sizes.columns)
    by_gates = memory.allocate(memory.padded(sizes.columns))
    own = {"table": table, "table_floats": table.size, "places": places, "gate_gradient": by_gates}
    return {"bins": Binning(**sizes.bins, **own)}


# Its `dot` is never called. It differs from the dense one so that the layout never chooses
# `multiply_by_dots`, which would read the columns and not their bins.
BINNED = DENSE._replace(
    prepare=prepare_binned,
    multiply=multiply_binned,
    dot=dot_listed,
    gradient=gradient_binned,
    block_buffers=_block_buffers,
    worker_buffers=_worker_buffers,
)
