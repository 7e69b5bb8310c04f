"""Separate the *side columns*, which `--exposure` or `--side` names, from a table's inputs.

The loss reads them beside the target. An exposure multiplies each row's predicted rate, and
`--side` columns go to a custom loss.
"""

from typing import NamedTuple

from fastnet.base.types import UserData
from fastnet.cli.flags import Request
from fastnet.errors import InputError
from fastnet.fitted.state import State
from fastnet.messages import option
from fastnet.parsed.sides import EXPOSURE, SIDES, Sides
from fastnet.tables.frames import find_column, is_frame, loosely


class SideColumns(NamedTuple):
    """The names of the side columns. `keyword` says which sort they are: EXPOSURE or SIDES."""

    keyword: str
    names: tuple[str, ...]

    @classmethod
    def choose(cls, request: Request, state: State | None = None) -> SideColumns:
        """Take the names from the flags, or else from a saved model."""
        if request.exposure is not None and request.sides:
            raise InputError(t"give {option(EXPOSURE)} or {option(SIDES)}, not both")
        if request.exposure is not None:
            return cls(EXPOSURE, (request.exposure,))
        if request.sides or state is None:
            return cls(SIDES, request.sides)
        objective = state.objective
        return cls(SIDES if objective.function.sides else EXPOSURE, objective.side_names)

    def are_in(self, x: UserData) -> bool:
        return is_frame(x) and set(map(loosely, self.names)) <= set(map(loosely, x.columns))

    def separate(self, x: UserData) -> tuple[UserData, Sides | None]:
        """Return the table without these columns, and the columns themselves."""
        if not self.names:
            return x, None
        flag = option(self.keyword)
        if not is_frame(x):
            raise InputError(t"{flag} names a column, so the data must be a table")
        from fastnet.io.target_column import read_amounts

        try:
            names = [find_column(list(x.columns), name) for name in self.names]
        except InputError as error:
            raise InputError(t"{flag} needs a column beside the target: {error}") from None
        return x.drop(columns=names), Sides.read(self.keyword, x[names].apply(read_amounts))
