"""Build the start of an ONNX graph: from the user's columns to the first layer's z.

z means a layer's pre-activations. The first layers of all the ensemble's nets (its *members*) are
joined into one wide layer. Arrays that depend on the user's rows are really `Traced` tensors (see
`tracing.py`), though they are annotated as NumPy arrays. `engine/bins.py` defines the words *ramp*,
*level* and *gate*.
"""

from typing import cast

import numpy as np

from fastnet.base.types import Array, Indices, Values
from fastnet.errors import NotExportableError
from fastnet.export.tracing import Graph, Traced, look_up
from fastnet.fitted.state import State
from fastnet.inputs.array_encoding import ArrayEncoding
from fastnet.inputs.columns.date import UtcDateColumn
from fastnet.inputs.scaling import Scaling
from fastnet.inputs.table_encoding import TableEncoding

# An array is taken as doubles if a column's mean is more deviations than this from 0. float32 would
# round such a column by about a ten-thousandth of its deviation.
FAR_FROM_ZERO = 1000
# float32 merges neighbouring whole numbers beyond LARGEST_EXACT, so this lower limit applies there.
LARGEST_EXACT, FAR_IF_INEXACT = 2**24, 10
ROUNDING = 1e-12  # Runtimes may disagree on a sine by less than this.


def _encode_labels(text: Traced, numbers: dict[str, int], unseen: int) -> Indices:
    found = text.apply(
        "LabelEncoder",
        like=np.empty(text.shape, np.int64),
        domain="ai.onnx.ml",
        keys_strings=list(numbers),
        values_int64s=list(numbers.values()),
        default_int64=unseen,
    )
    return cast(Indices, found)


def _needs_doubles(encoding: ArrayEncoding, scaling: Scaling) -> bool:
    """Tell whether float32 would lose what the model reads in some column, such as a timestamp."""
    sizes = scaling.shift + encoding.subtracted
    for position, column in encoding.by_position.items():
        sizes[position] += column.origin
        if column.tails and column.tails.unit < np.finfo(np.float32).tiny:
            return True
    sizes = np.abs(sizes)
    deviations_from_zero = sizes * scaling.scale
    most = np.where(sizes > LARGEST_EXACT, FAR_IF_INEXACT, FAR_FROM_ZERO)
    return bool((deviations_from_zero > most).any())


def _reads_rounding(scaling: Scaling, span: slice) -> bool:
    """Tell whether the net has learnt from differences below ROUNDING in some of these inputs."""
    narrowest = np.ones(span.stop - span.start)
    if scaling.bins:
        widths = np.diff(scaling.bins.edges[:, span], axis=0)
        narrowest = widths.min(axis=0, where=widths > 0, initial=1)
    return bool((narrowest < ROUNDING * scaling.scale[span]).any())


class FirstLayer:
    """The builder of the first layer's part of a graph.

    Numbers go through one matrix product. A category looks up its own row of weights.
    """

    def __init__(self, graph: Graph, state: State) -> None:
        self._graph = graph
        self._encoding = state.encoding
        self._scaling = state.scaling
        firsts = [net.parameters[:1] for net in state.nets]
        if bins := state.scaling.bins:
            firsts = list(map(bins.fold_gates, firsts))
        self._weights = np.hstack([first["weights"] for (first,) in firsts])
        self._biases = np.hstack([first["biases"] for (first,) in firsts])

    # The next four methods are what a column's `export` may call.

    def number_input(self, name: str) -> Values:
        """Add a numeric column to the graph's inputs, and return its values."""
        cells: Values = self._graph.input(name, np.float64, 1)
        return cells

    def text_input(self, name: str, numbers: dict[str, int], unseen: int) -> Indices:
        """Add a text column to the graph's inputs, and return each cell's entry in `numbers`.

        Text that is not in `numbers` gives `unseen`.
        """
        return _encode_labels(self._graph.input(name, object, 1), numbers, unseen)

    def number_or_text_input(self, name: str, texts: list[str]) -> tuple[Indices, Values]:
        """Add a text column whose cells are either among `texts` or plain numbers.

        Return each cell's position in `texts`, which is one past the end for a number, and its
        value as a number, which is 0 for a text.
        """
        cells = self._graph.input(name, object, 1)
        places = _encode_labels(cells, {text: at for at, text in enumerate(texts)}, len(texts))
        digits = np.where(places == len(texts), cells, np.array("0", object))
        return places, digits.astype(np.float64)

    look_up = staticmethod(look_up)

    def _category_term(self, span: slice, choice: Indices) -> Array:
        """Return what a categorical column adds to z, as a lookup in a table of weights.

        `span` is the category's slice of the encoded inputs, and `choice` each row's category or
        level. The table has the scaling built in, and its last row is for a category that training
        never saw.
        """
        scaling, bins = self._scaling, self._scaling.bins
        if bins:
            first = int(bins.inputs[: span.start].sum())
            span = slice(first, first + bins.levels[span.start])
            centred = self._weights[span] - bins.centres[span] @ self._weights[span]
            table = np.vstack([centred, centred[:1] * 0])
        else:
            scaled = self._weights[span] * scaling.scale[span, None]
            table = np.vstack([scaled, scaled[:1] * 0]) - scaling.shift[span] @ scaled
        return look_up(table.astype(np.float32), choice[:, 0])

    def _numbers_term(self, values: Values, positions: Indices) -> Array:
        """Return what the inputs at these positions add to z."""
        scaling, bins = self._scaling, self._scaling.bins
        inputs = ((values - scaling.shift[positions]) * scaling.scale[positions]).astype(np.float32)
        if bins:
            ramps = bins.ramps
            inputs = inputs[:, np.searchsorted(positions, ramps.columns)]
            risen = (inputs - ramps.start) * ramps.slope
            low = np.where(ramps.is_ramp, 0, -np.inf).astype(np.float32)
            high = np.where(ramps.is_ramp, 1, np.inf).astype(np.float32)
            positions = ramps.inputs
            inputs = risen.clip(low, high) - bins.centres[positions]
        term: Array = inputs @ self._weights[positions]
        return term

    def _table_terms(self, table: TableEncoding) -> list[Array]:
        """Return a table's terms of z: one for each categorical column, and one for the numbers."""
        terms = []
        numbers: dict[int, Values] = {}
        for column in table.used.values():
            span = table.spans[column.name]
            # An old model may tell sin(pi) from 0, which another runtime would not reproduce.
            if isinstance(column, UtcDateColumn) and _reads_rounding(self._scaling, span):
                raise NotExportableError(
                    f"this older model's column {column.name!r}", "train again"
                )
            exported = column.export(self)
            first_number = span.stop - len(exported.numbers)
            if exported.choice is not None:
                terms.append(self._category_term(slice(span.start, first_number), exported.choice))
            numbers |= enumerate(exported.numbers, first_number)
        if numbers:
            values = np.hstack(list(numbers.values()))
            terms.append(self._numbers_term(values, np.array(list(numbers))))
        return terms

    def trace(self) -> Array:
        """Add the layer to the graph, and return z, with shape (rows, members * units)."""
        encoding = self._encoding
        if isinstance(encoding, TableEncoding):
            return sum(self._table_terms(encoding), self._biases)
        dtype = np.float64 if _needs_doubles(encoding, self._scaling) else np.float32
        values = self._graph.input("input", dtype, encoding.column_count).astype(np.float64)
        values = self._scaling.knee_encoding().export(encoding.export(values))
        return self._biases + self._numbers_term(values, np.arange(encoding.width))
