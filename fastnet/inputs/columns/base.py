"""`Column`, the interface that the encoder of every kind of table column implements.

A *column* is one of the user's. It gives the net one or more *inputs*: a date, for example, gives
its number of days, its weekday and so on.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, Protocol, Self

from fastnet.base.types import Indices, RawArray, Values
from fastnet.inputs.drift import Drift
from fastnet.inputs.training_rows import TargetColumns, TrainingRows

if TYPE_CHECKING:
    from fastnet.tables.cells import Cells

# One input's position, and its value in each row. A one-hot category has a position for each row.
Entry = tuple[int | Indices, Values]
KINDS: dict[str, type[Column]] = {}  # every subclass of `Column`, by its name in model files


class Heading(StrEnum):
    """The headings under which a model's summary lists columns, in the order shown."""

    NUMBERS = "Numbers"
    CATEGORIES = "Categories"
    RARE = "Rare categories share one input"
    MERGED = "Spellings that differ only in case, spacing or a final stop were merged"
    DATES = "Dates, as numbers"
    TEXT = "Free text"
    WORDS = "Words among numbers or dates, as categories"
    INFINITE = "Infinite cells filled with the median and flagged"
    FILLED = "Missing cells filled with the median and flagged"
    COMPRESSED = "Far values compressed"
    LOGARITHMS = "On a logarithmic scale"


class Graph(Protocol):
    """The ONNX graph that a column is exported to. Its arrays record what is done to them."""

    def number_input(self, name: str) -> Values: ...
    def text_input(self, name: str, numbers: dict[str, int], unseen: int) -> Indices: ...
    def number_or_text_input(self, name: str, texts: list[str]) -> tuple[Indices, Values]: ...
    def look_up(self, table: RawArray, indices: Indices) -> RawArray: ...


class Exported(NamedTuple):
    """A column's inputs within an ONNX graph: any one-hot inputs, and then any numbers."""

    numbers: Sequence[Values] = ()
    # This is the index of the one-hot input that is on. One past the end means that none is.
    choice: Indices | None = None


@dataclass(frozen=True)
class Column:
    """One column's encoding. `recognise` makes it, and `learn` completes it from training rows.

    A subclass is a new kind of column, and needs no other edit. Its fields are what a model file
    keeps of it. This class itself gives no inputs.
    """

    name: str

    kind: ClassVar[str]
    is_text: ClassVar[bool] = False  # A file's reader must then leave its cells as they are spelt.
    needs_targets: ClassVar[bool] = False  # It learns from them even for a net without bins.

    def __init_subclass__(cls, kind: str) -> None:
        cls.kind = kind
        KINDS[kind] = cls

    @classmethod
    def recognise(cls, cells: Cells) -> Self | None:
        """Return an encoder if the cells are of this kind. The last kind defined is asked first."""
        return None

    def identifies_rows(self, cells: Cells, is_sorted_by_class: bool) -> bool:
        """Tell whether the cells only name or number the rows, so that they teach nothing."""
        return False

    def parse(self, cells: Cells) -> object:
        """Parse the cells, or refuse one that does not fit. `cells` keeps the result."""
        return None

    def learn(self, cells: Cells, training: TrainingRows) -> Column:
        """Return the encoder fitted to the training rows."""
        return self

    def centred(self) -> Self:
        """Return the same column with its inputs moved near zero."""
        return self

    @property
    def width(self) -> int:
        """The number of inputs that it gives."""
        return 0

    @property
    def is_one_hot(self) -> bool:
        return False

    @property
    def level_count(self) -> int:
        """The number of category codes (*levels*) that its first input can hold, or else 0.

        Only a net with `Bins` takes a category as one such code, instead of as one-hot inputs.
        """
        return 0

    def encode(self, cells: Cells, drift: Drift, targets: TargetColumns | None) -> Iterable[Entry]:
        """Return the inputs for these cells, and tell `drift` of any that are unlike training's.

        `targets` come only with the rows that the column was learnt from.
        """
        return ()

    def write_ordinary(self, cells: Sequence[object], out: Values) -> bool:
        """Write a few rows' inputs into the zeros of `out`, without the fixed cost of `encode`.

        Return False if some cell needs parsing, filling or a warning. `encode` then does the work.
        """
        return False

    @property
    def has_slope(self) -> bool:
        """Whether `Model.input_gradients` gives a slope for it."""
        return False

    def slopes(self, cells: Cells) -> Iterable[Values]:
        """Return the derivative of each input by the column's value. A missing cell has NaN."""
        return ()

    def make_typical(self, inputs: Values) -> None:
        """Turn this column's mean inputs into those of a typical cell, in place."""

    def export(self, graph: Graph) -> Exported:
        """Add this column's encoding to an ONNX graph, and return its inputs there."""
        return Exported()

    def notes(self) -> Iterable[tuple[str, str]]:
        """Give the headings under which the summary lists this column, each with its entry."""
        return ()

    def warning(self) -> str:
        """Return what the user should check about how this column was read, or "" for nothing."""
        return ""


Reason = Literal["identifier", "empty", "dropped", "groups", "weights"]
REASONS: dict[Reason, str] = {
    "identifier": "it only identifies rows",
    "empty": "it has no values",
    "dropped": "it was dropped",
    "groups": "it marks the groups",
    "weights": "it holds the rows' weights",
}


@dataclass(frozen=True)
class LeftOut(Column, kind="left out"):
    """A column that gives the net no inputs, with the reason why."""

    reason: Reason

    def explain(self) -> str:
        return f"Left out column {self.name!r}: {REASONS[self.reason]}."
