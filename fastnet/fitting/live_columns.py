"""Spare a run the columns that none of its rows use, such as most of a hashed vocabulary."""

from typing import NamedTuple

import numpy as np

from fastnet.engine.arena import Parameters
from fastnet.engine.network import InputMap
from fastnet.engine.rows import Compressed, Indices, Rows
from fastnet.fitting.preparation import Part
from fastnet.inputs.scaling import Scaling

FEWEST_COLUMNS = 2**14


class LiveColumns(NamedTuple):
    """The others have a scale of 0, so their weights neither matter nor learn."""

    columns: Indices | None = None  # None for all

    @classmethod
    def find(cls, scaling: Scaling, *parts: Part | None) -> "LiveColumns":
        width = len(scaling.scale)
        if width < FEWEST_COLUMNS or not all(part.examples.rows.sparse for part in parts if part):
            return cls()
        live = np.flatnonzero(scaling.scale)
        return cls(live if 0 < len(live) < width / 2 else None)

    def narrow_inputs(self, inputs: InputMap) -> InputMap:
        return (
            inputs if self.columns is None else InputMap(*(each[self.columns] for each in inputs))
        )

    def narrow_part(self, part: Part) -> Part:
        sparse = part.examples.rows.sparse
        if self.columns is None or sparse is None:
            return part
        places = np.full(sparse.width, -1, np.int32)
        places[self.columns] = np.arange(len(self.columns))
        columns = places[sparse.columns]
        kept = columns >= 0
        starts = np.append(0, np.cumsum(kept, dtype=np.int64))[sparse.starts]
        rows = Rows(Compressed(starts, columns[kept], sparse.values[kept], len(self.columns)))
        return Part(part.examples._replace(rows=rows), part.y)

    def narrow(self, parameters: Parameters) -> Parameters:
        if self.columns is None:
            return parameters
        (first, *others), biases = parameters
        return Parameters([first[self.columns], *others], biases)

    def widen(self, parameters: Parameters, width: int) -> Parameters:
        """With zeros for the other columns, which is what they start from if they wake."""
        if self.columns is None:
            return parameters
        (first, *others), biases = parameters
        whole = np.zeros((width, first.shape[1]), np.float32)
        whole[self.columns] = first
        return Parameters([whole, *others], biases)
