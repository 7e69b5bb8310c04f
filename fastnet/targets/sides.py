"""Columns that an error function reads beside the targets: an exposure, or a user's own."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Indices, Values
from fastnet.engine.rows import real_array
from fastnet.errors import InputError
from fastnet.losses.definition import ErrorFunction
from fastnet.losses.family import FAMILY
from fastnet.tables.frames import as_pandas
from fastnet.targets.arrays import name_row, target_names

EXPOSURE, SIDES = "exposure", "sides"


class Sides(NamedTuple):
    keyword: str  # under which the caller gave them
    names: tuple[str, ...]  # if they had any
    values: Values  # rows x columns
    is_shared: bool = False  # one number was given for all rows

    @classmethod
    def read(cls, keyword: str, given: Any) -> Sides:
        if isinstance(given, Sides):
            return given
        given = as_pandas(given)
        values = real_array(given, keyword).astype(np.float64)
        is_shared, values = values.ndim == 0, values.reshape(-1, 1) if values.ndim < 2 else values
        if values.ndim != 2 or (keyword == EXPOSURE and values.shape[1] != 1):
            raise InputError(f"{keyword} needs a number for each row, not shape {values.shape}")
        is_usable = (np.abs(values) < 1e30) & ((values > 0) | (keyword != EXPOSURE))
        if not is_usable.all():
            row, column = np.argwhere(~is_usable)[0]
            wanted = "above 0 and below 1e30" if keyword == EXPOSURE else "within 1e30"
            raise InputError(
                f"{keyword} must be {wanted}, but is {values[row, column]:g} {name_row(given, row)}"
            )
        return cls(keyword, target_names(given), values, is_shared)

    @classmethod
    def given(cls, exposure: Any = None, sides: Any = None) -> Sides | None:
        if exposure is not None and sides is not None:
            raise InputError("give exposure= or sides=, not both")
        if exposure is None:
            return None if sides is None else cls.read(SIDES, sides)
        return cls.read(EXPOSURE, exposure)

    def take(self, order: Indices | slice) -> Sides:
        return self._replace(values=self.values[order])

    def matched(self, count: int, names: tuple[str, ...] = ()) -> Sides:
        """Checked for their length. Columns with these names are put in their order."""
        if self.is_shared:
            return Sides(self.keyword, (), self.values.repeat(count, axis=0))
        if len(self.values) != count:
            raise InputError(
                f"x has {count} rows, so {self.keyword} needs {count} too, not {len(self.values)}"
            )
        if self.names == tuple(names) or sorted(self.names) != sorted(names):
            return self
        return Sides(self.keyword, names, self.values[:, list(map(self.names.index, names))])


def exposure_of(sides: Sides | None) -> Values | None:
    """As a column."""
    return sides.values if sides and sides.keyword == EXPOSURE else None


def check_use(sides: Sides | None, function: ErrorFunction) -> None:
    """Refuse columns that this function would not read, and the lack of those that it must."""
    if exposure_of(sides) is not None and "exp" not in function.formulas:
        suited = ", ".join(name for name, each in FAMILY.items() if "exp" in each.formulas)
        raise InputError(
            f"exposure= needs a loss on the exp link ({suited}), not loss={function.name!r}"
        )
    found = sides.values.shape[1] if sides and sides.keyword == SIDES else 0
    if found != function.sides:
        raise InputError(
            f"loss {function.name!r} reads {function.sides} side column(s), but sides= has {found}"
        )


def as_rates(y: NDArray[Any], sides: Sides | None) -> NDArray[Any]:
    exposure = exposure_of(sides)
    return y if exposure is None else real_array(y, "y").reshape(len(y), -1) / exposure
