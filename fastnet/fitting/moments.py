"""An optimiser's moments, left in their arena's layout until someone asks for them."""

from collections.abc import Callable, Sequence
from typing import Any

from fastnet.base.types import Array
from fastnet.engine.arena import Arena
from fastnet.engine.net import Parameters


class StoredMoments(Sequence[Parameters]):
    """Most models never need their moments, and `partial_fit` can copy them straight back."""

    def __init__(self, rows: Array, arena: Arena, read: Callable[[Array], Parameters]) -> None:
        self.rows = rows
        self.arena = arena
        self._read = read

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        return self._read(self.rows[index])
