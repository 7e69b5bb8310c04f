"""Side columns: data that an error function reads beside the targets, such as an exposure."""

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
    keyword: str  # The caller gave them as EXPOSURE or as SIDES.
    names: tuple[str, ...]  # It is empty if they came as an array.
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
        if exposure is not None and sides is not None:
            raise InputError(t"give {option(EXPOSURE)} or {option(SIDES)}, not both")
        if exposure is None:
            return None if sides is None else cls.read(SIDES, sides)
        return cls.read(EXPOSURE, exposure)

    def take(self, rows: Indices | slice) -> Sides:
        return self._replace(values=self.values[rows])

    def matched(self, count: int, names: tuple[str, ...] = ()) -> Sides:
        """Check that there are `count` rows. If the columns have these `names`, use that order."""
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
    """Refuse columns that this function would not read, and the absence of those that it must."""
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
