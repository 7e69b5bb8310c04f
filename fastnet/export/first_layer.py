"""From the graph's inputs to the first layer's z, with all members side by side."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastnet.export.tracing import Graph, Traced
from fastnet.fitted.state import State
from fastnet.inputs.column import Column
from fastnet.inputs.drift import Drift
from fastnet.inputs.encoding import TableEncoding
from fastnet.inputs.tails import Tails
from fastnet.tables.spelling import MISSING_TEXT

RESPELLINGS = (str, str.lower, str.upper, str.title, str.capitalize)


def _category_numbers(rule: Column, text: Traced) -> Any:
    """A graph can only look text up, so it lists the usual spellings that `predict` would match."""
    import pandas as pd

    from fastnet.inputs.column_coding import category_numbers

    words = [*rule.categories, *rule.spellings, *MISSING_TEXT, "NaN", "NaT"]
    words += [f"{word}.0" for word in words if word.isdecimal()]
    spellings = sorted({respell(word) for word in words for respell in RESPELLINGS})
    numbers = category_numbers(rule, pd.Series(spellings, dtype=object), Drift())
    unseen = len(rule.categories)
    return text.apply(
        "LabelEncoder",
        like=np.empty(text.shape, np.int64),
        domain="ai.onnx.ml",
        keys_strings=spellings,
        values_int64s=(numbers % (unseen + 1)).tolist(),
        default_int64=unseen,
    )


class FirstLayer:
    """Numbers go through one product. A category looks up its own row of weights."""

    def __init__(self, graph: Graph, state: State) -> None:
        self._graph, self._scaling, self._table = graph, state.scaling, state.table
        bins, firsts = state.scaling.bins, [net.parameters[:1] for net in state.nets]
        firsts = [bins.fold_gates(each) for each in firsts] if bins else firsts
        self._weights, self._biases = (
            np.hstack([first[name] for (first,) in firsts]) for name in ("weights", "biases")
        )
        self._terms: list[Any] = []

    def _look_up(self, rule: Column, first: int, numbers: Traced) -> None:
        scaling, bins = self._scaling, self._scaling.bins
        if bins and rule.levels:
            top = int(bins.inputs[:first].sum())
            own = slice(top, top + rule.levels.count)
            centred = self._weights[own] - bins.centres[own] @ self._weights[own]
            rows = np.vstack([centred, centred[:1] * 0])  # the last is for level -1
            numbers = numbers.pick_from(rule.levels.of_category % len(rows))
        else:
            own = slice(first, first + rule.width)
            scaled = self._weights[own] * scaling.scale[own, None]
            rows = np.vstack([scaled, scaled[:1] * 0]) - scaling.shift[own] @ scaled
        self._terms.append(numbers[:, 0].pick_from(rows.astype(np.float32)))

    def _table_numbers(self, table: TableEncoding) -> Iterator[tuple[int, Any]]:
        """Each of the encoded columns that is a number, with its place."""
        for rule in table.used:
            first, is_text = table.spans[rule.name].start, rule.kind == "text"
            cells = self._graph.input(rule.name, object if is_text else np.float64, 1)
            if not is_text:
                yield from enumerate(rule.inputs(cells, Tails.curve), first)
                continue
            numbers = _category_numbers(rule, cells)
            self._look_up(rule, first, numbers)
            yield from enumerate(
                map(numbers.pick_from, rule.levels.means if rule.levels else ()), first + 1
            )

    def _array_numbers(self) -> Any:
        scaling, width = self._scaling, len(self._scaling.shift)
        values = self._graph.input("input", np.float32, width).astype(np.float64)
        if scaling.tails:  # see `scaling.compressed`
            tails = Tails(*np.transpose(list(scaling.tails.values())))
            zeros = [each.compress(np.zeros(1))[0] for each in scaling.tails.values()]
            columns = list(scaling.tails)
            values = _replaced(values, columns, tails.curve(values[:, columns]) - np.array(zeros))
        if scaling.knee and (varying := np.flatnonzero(scaling.scale).tolist()):
            values = _replaced(
                values, varying, scaling.knee_tails(varying).curve(values[:, varying])
            )
        return values

    def _multiply(self, values: Any, places: Any) -> None:
        scaling, bins = self._scaling, self._scaling.bins
        inputs = ((values - scaling.shift[places]) * scaling.scale[places]).astype(np.float32)
        if bins:
            ramps = bins.ramps
            risen = (inputs[:, np.searchsorted(places, ramps.columns)] - ramps.start) * ramps.slope
            bounds = (np.where(ramps.is_ramp, *pair) for pair in ((0, -np.inf), (1, np.inf)))
            places = ramps.inputs
            inputs = risen.clip(*map(np.float32, bounds)) - bins.centres[places]
        self._terms.append(inputs @ self._weights[places])

    def trace(self) -> Any:
        """Rows x (members x units)."""
        if self._table is None:
            self._multiply(self._array_numbers(), np.arange(len(self._scaling.shift)))
        elif numbers := dict(self._table_numbers(self._table)):
            self._multiply(np.hstack(list(numbers.values())), np.array(list(numbers)))
        return sum(self._terms, self._biases)


def _replaced(values: Any, columns: list[int], others: Any) -> Any:
    order = np.arange(values.shape[1])
    order[columns] = len(order) + np.arange(len(columns))
    return np.hstack([values, others])[:, order]
