"""Speed up training on a very wide sparse matrix by leaving out its unused columns.

Most columns of a hashed vocabulary, for example, are 0 in every row. Training *narrows* the data
and the first layer to the *live* columns, and *widens* the layer again for the trained model.
"""

from typing import NamedTuple

import numpy as np

from fastnet.base.types import Indices
from fastnet.engine.net import Parameters
from fastnet.engine.rows import Compressed, Rows
from fastnet.engine.runner import InputMap
from fastnet.fitting.subsets import Subset
from fastnet.inputs.scaling import Scaling

FEWEST_COLUMNS = 2**14  # A matrix with fewer columns than this is never narrowed.


class LiveColumns(NamedTuple):
    """The columns in use. The others are scaled by 0, so their weights neither act nor learn."""

    columns: Indices | None = None  # None stands for all of them.

    @classmethod
    def find(cls, scaling: Scaling, *subsets: Subset | None) -> LiveColumns:
        """Pick out the live columns, if the rows are wide and sparse and under half are live."""
        width = len(scaling.scale)
        if (
            width < FEWEST_COLUMNS
            or scaling.bins
            or not all(subset.examples.rows.sparse for subset in subsets if subset)
        ):
            return cls()
        live = np.flatnonzero(scaling.scale)
        return cls(live if 0 < len(live) < width / 2 else None)

    def narrow_inputs(self, inputs: InputMap) -> InputMap:
        if self.columns is None:
            return inputs
        return InputMap(inputs.shift[self.columns], inputs.scale[self.columns])

    def narrow_subset(self, subset: Subset) -> Subset:
        """Return the encoded rows with only the live columns, renumbered from 0."""
        sparse = subset.examples.rows.sparse
        if self.columns is None or sparse is None:
            return subset
        positions = np.full(sparse.width, -1, np.int32)
        positions[self.columns] = np.arange(len(self.columns))
        columns = positions[sparse.columns]
        kept = columns >= 0
        starts = np.append(0, np.cumsum(kept, dtype=np.int64))[sparse.starts]
        rows = Rows(Compressed(starts, columns[kept], sparse.values[kept], len(self.columns)))
        return Subset(subset.examples._replace(rows=rows), subset.targets)

    def narrow(self, parameters: Parameters) -> Parameters:
        if self.columns is None:
            return parameters
        first, *others = parameters
        return [first | {"weights": first["weights"][self.columns]}, *others]

    def widen(self, parameters: Parameters, width: int) -> Parameters:
        """Restore the first layer to `width` inputs, with weights of 0 for the unused columns."""
        if self.columns is None:
            return parameters
        first, *others = parameters
        whole = np.zeros((width, len(first["biases"])), np.float32)
        whole[self.columns] = first["weights"]
        return [first | {"weights": whole}, *others]
