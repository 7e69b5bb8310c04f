"""Read sample weights from the table column that `--weight` names. That column is not an input."""

import numpy as np

from fastnet.errors import InputError
from fastnet.fitted.state import State
from fastnet.inputs.table_encoding import TableEncoding
from fastnet.parsed.data import Data
from fastnet.tables.frames import find_column, loosely
from fastnet.tables.table import Table


def weight_column(state: State | None) -> str | None:
    """Return the name of the column that weighed a model's training rows, if one did."""
    if state is None or not isinstance(state.encoding, TableEncoding):
        return None
    return next((column.name for column in state.encoding.left_out("weights")), None)


def with_weights(data: Data, name: str | None) -> Data:
    """Return the data with sample weights from the column `name`, or unchanged if that is None."""
    if name is None:
        return data
    if not isinstance(data.x, Table):
        raise InputError("--weight names a column, so the data must be a table")
    from fastnet.io.target_column import read_amounts

    name = find_column(data.x.names, name)
    cells = data.x.column(data.x.names.index(name))
    weights = read_amounts(cells.series).to_numpy()
    if not (is_valid := np.isfinite(weights) & (weights >= 0)).all():
        where = cells.locate(int(is_valid.argmin()))
        raise InputError(f"{where} must be a number of 0 or more, since it is a weight")
    return data._replace(targets=data.targets.with_weights(weights), weight_column=name)


def weighted_like(state: State, data: Data) -> Data:
    """Weigh test rows as the training rows were, if they have the same column."""
    name = weight_column(state)
    names = map(loosely, data.x.names) if isinstance(data.x, Table) else ()
    return with_weights(data, name) if name and loosely(name) in names else data
