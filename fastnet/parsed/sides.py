"""Side columns: data for each row that the loss reads beside the targets. They are not inputs.

An *exposure*, such as the years that a policy ran, multiplies the predicted rate to give the row's
mean. A custom loss may instead read any columns, which the caller gives as `sides`.
"""

from typing import NamedTuple

import numpy as np

from fastnet.base.types import Indices, RawArray, UserData, Values
from fastnet.engine.rows import real_array
from fastnet.errors import InputError
from fastnet.losses.definition import ErrorFunction
from fastnet.losses.family import FAMILY
from fastnet.messages import option
from fastnet.tables.frames import as_pandas, file_lines, name_row, names_of

EXPOSURE, SIDES = "exposure", "sides"


class Sides(NamedTuple):
    """The values of the side columns, and how the caller gave them."""

    keyword: str  # The caller gave them as EXPOSURE or as SIDES.
    names: tuple[str, ...]  # the columns' names, or () if they came as an array
    values: Values  # Its shape is (rows, columns).
    is_shared: bool = False  # One number was given for all rows.

    @classmethod
    def read(cls, keyword: str, given: UserData) -> Sides:
        given = as_pandas(given)
        array = real_array(given, keyword).astype(np.float64)
        values = array.reshape(-1, 1) if array.ndim < 2 else array
        if values.ndim != 2 or (keyword == EXPOSURE and values.shape[1] != 1):
            raise InputError(f"{keyword} needs a number for each row, not shape {values.shape}")
        is_usable = (np.abs(values) < 1e30) & ((values > 0) | (keyword != EXPOSURE))
        if not is_usable.all():
            row, column = np.argwhere(~is_usable)[0]
            wanted = "above 0 and below 1e30" if keyword == EXPOSURE else "within 1e30"
            where = name_row(file_lines(given), row)
            raise InputError(f"{keyword} must be {wanted}, but is {values[row, column]:g} {where}")
        return cls(keyword, names_of(given), values, is_shared=array.ndim == 0)

    @classmethod
    def given(cls, exposure: UserData = None, sides: UserData = None) -> Sides | None:
        """Read whichever of the two keywords the caller gave, or return None for neither."""
        if exposure is not None and sides is not None:
            raise InputError(t"give {option(EXPOSURE)} or {option(SIDES)}, not both")
        if exposure is None:
            return None if sides is None else cls.read(SIDES, sides)
        return cls.read(EXPOSURE, exposure)

    def take(self, rows: Indices | slice) -> Sides:
        return self._replace(values=self.values[rows])

    def matched(self, count: int, names: tuple[str, ...] = ()) -> Sides:
        """Return the columns for exactly `count` rows, repeating a shared number if need be.

        If the columns have these `names` in another order, they are put in this one.
        """
        if self.is_shared:
            return Sides(self.keyword, (), self.values.repeat(count, axis=0))
        if len(self.values) != count:
            raise InputError(
                f"x has {count} rows, so {self.keyword} needs {count} too, not {len(self.values)}"
            )
        if self.names == names or sorted(self.names) != sorted(names):
            return self
        return Sides(self.keyword, names, self.values[:, list(map(self.names.index, names))])


def exposure_of(sides: Sides | None) -> Values | None:
    """Return the exposure as a matrix of one column, or None if there is none."""
    return sides.values if sides and sides.keyword == EXPOSURE else None


def check_use(sides: Sides | None, function: ErrorFunction) -> None:
    """Refuse side columns that this loss would not read, and the lack of those that it needs."""
    if exposure_of(sides) is not None and "exp" not in function.formulas:
        suited = ", ".join(name for name, each in FAMILY.items() if "exp" in each.formulas)
        raise InputError(
            t"{option(EXPOSURE)} needs a loss on the exp link ({suited}), not "
            t"{option('loss', function.name)}"
        )
    found = sides.values.shape[1] if sides and sides.keyword == SIDES else 0
    if found != function.sides:
        raise InputError(
            t"loss {function.name!r} reads {function.sides} side column(s), but {option(SIDES)} "
            t"has {found}"
        )


def as_rates(y: RawArray, sides: Sides | None) -> RawArray:
    """Divide the targets by any exposure."""
    exposure = exposure_of(sides)
    return y if exposure is None else real_array(y, "y").reshape(len(y), -1) / exposure
