"""A column of numbers or dates with *words* among them, such as "ask the agent" or ">20"."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from fastnet.base.types import Indices, Values
from fastnet.errors import NotExportableError
from fastnet.inputs.columns.base import Column, Entry, Exported, Graph, Heading
from fastnet.inputs.columns.category import RESPELLINGS, CategoryColumn
from fastnet.inputs.columns.date import DateColumn
from fastnet.inputs.columns.number import PLAIN, NumberColumn
from fastnet.inputs.drift import Drift
from fastnet.inputs.training_rows import TargetColumns, TrainingRows
from fastnet.messages import message, option
from fastnet.tables.spelling import MISSING_NUMBER, is_missing
from fastnet.tables.terms import LONGEST_PHRASE, count_words, digest

if TYPE_CHECKING:
    from fastnet.tables.cells import Cells, Reading

MOST_QUOTED = 3  # The warning quotes this many cells: one for each of the commonest words.
LONGEST_QUOTE = 30  # A cell of more characters is cut short there.
MOST_SPELLINGS = 1000  # A column with more distinct cells that have a word cannot be exported.


def _shortened(cell: str) -> str:
    return cell if len(cell) <= LONGEST_QUOTE else f"{cell[: LONGEST_QUOTE // 2]}..."


def _is_float(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


@dataclass(frozen=True)
class MixedColumn(NumberColumn, kind="mixed"):
    """The encoder of numbers with words among them. It loses neither.

    It gives the inputs of a category, which is the cell's word or "" for none, and then those of
    its number. A cell such as ">20", or "5 lb" among kilograms, has both: see `cells.Reading`.
    """

    words: CategoryColumn | None = None
    examples: tuple[str, ...] = ()  # a cell for each word, the commonest first
    # The training cells that are not plain numbers, for an ONNX export to list. It is None if a
    # list could not cover them.
    spellings: tuple[str, ...] | None = None

    @classmethod
    def recognise(cls, cells: Cells) -> Self | None:
        form = cells.format
        if not form or form.is_date != issubclass(cls, DateColumn):
            return None
        reading = cells.read(form)
        return None if reading.words is None else cls.of_reading(cells.name, form, reading)

    def read(self, cells: Cells) -> Reading:
        return cells.read(self.format)

    def _words_of(self, cells: Cells) -> Cells:
        """Return each row's word. A sentence is replaced by its digest, so that none is saved."""
        if (words := self.read(cells).words) is None:
            return cells.respelt(np.full(len(cells.series), "", object))
        digests = {word: digest(word) for word in set(words) if count_words(word) > LONGEST_PHRASE}
        if digests:
            words = np.array([digests.get(word, word) for word in words], object)
        return cells.respelt(words)

    def learn(self, cells: Cells, training: TrainingRows) -> Column:
        learnt = super().learn(cells, training)
        if not isinstance(learnt, MixedColumn):
            return learnt
        word_cells = self._words_of(cells)
        words = CategoryColumn(self.name).learn_categories(word_cells, training)
        return replace(learnt._describe_words(cells, word_cells, training.rows), words=words)

    def _describe_words(self, cells: Cells, word_cells: Cells, rows: Indices) -> Self:
        """Fill in `examples` and `spellings` from these rows."""
        words = word_cells.series.to_numpy()[rows]
        distinct, codes = cells.spellings
        spelt = np.array(distinct, object)[codes[rows]]
        has_word = words != ""
        example_of = dict(zip(words[has_word], spelt[has_word], strict=True))
        commonest = Counter(words[has_word]).most_common(MOST_QUOTED + 1)
        examples = [_shortened(example_of[word]) for word, _ in commonest]
        odd = sorted(set(spelt[has_word]))
        can_list = (
            self.format == PLAIN
            and len(odd) <= MOST_SPELLINGS
            and all(count_words(cell) <= LONGEST_PHRASE for cell in odd)
            and all(_is_float(cell) or is_missing(cell) for cell in set(spelt[~has_word]))
        )
        return replace(self, examples=tuple(examples), spellings=tuple(odd) if can_list else None)

    @property
    def _words(self) -> CategoryColumn:
        assert self.words is not None
        return self.words

    @cached_property
    def width(self) -> int:
        return self._words.width + len(self.inputs(np.zeros(0)))

    @property
    def is_one_hot(self) -> bool:
        return self._words.is_one_hot

    @property
    def level_count(self) -> int:
        return self._words.level_count

    def _encode_words(
        self, cells: Cells, drift: Drift, targets: TargetColumns | None
    ) -> Iterator[Entry]:
        """Encode the words as categories. Name every new one, as it may be a mistyped number."""
        word_cells = self._words_of(cells)
        if (is_new := self._words.numbers_of(word_cells, Drift()) < 0).any():
            is_new &= word_cells.series.to_numpy() != ""
            drift.name_unseen(self.name, cells.as_spelt()[is_new].tolist())
        return self._words.encode(word_cells, Drift(), targets)

    def encode(self, cells: Cells, drift: Drift, targets: TargetColumns | None) -> Iterator[Entry]:
        yield from self._encode_words(cells, drift, targets)
        for position, values in super().encode(cells, drift, targets):
            yield self._words.width + position, values

    def slopes(self, cells: Cells) -> Iterator[Values]:
        yield from [np.zeros(len(cells.series))] * self._words.width
        yield from super().slopes(cells)

    def make_typical(self, inputs: Values) -> None:
        self._words.make_typical(inputs[: self._words.width])
        super().make_typical(inputs)

    def _listed_spellings(self) -> Sequence[str]:
        """Return the cells that an ONNX graph must look up, or refuse if they cannot be listed."""
        if self.spellings is None:
            cure = message(t"split it into two columns, or give {option('drop', [self.name])}")
            raise NotExportableError(f"column {self.name!r}, which mixes numbers and words", cure)
        return self.spellings

    def export(self, graph: Graph) -> Exported:
        """Take the cells as text. Look up those that training met, and cast the rest to numbers."""
        from fastnet.tables.cells import Cells

        known = [*self._listed_spellings(), *MISSING_NUMBER]
        spellings = sorted({respell(cell) for cell in known for respell in RESPELLINGS})
        listed = Cells.of_texts([*spellings, "0.5"])  # The last stands for any other number.
        places, cast = graph.number_or_text_input(self.name, spellings)
        own = graph.look_up(self.parse(listed), places)
        values = np.where(places == len(spellings), cast, own)
        numbers = self._words.numbers_of(self._words_of(listed), Drift())
        words = self._words.exported(graph, graph.look_up(self._words.for_export(numbers), places))
        return words._replace(numbers=[*words.numbers, *self.inputs(values)])

    def notes(self) -> Iterator[tuple[str, str]]:
        yield from super().notes()
        yield Heading.WORDS, self.name

    def warning(self) -> str:
        if not self.examples:
            return ""
        quoted = ", ".join(map(repr, self.examples[:MOST_QUOTED]))
        more = " and others" if len(self.examples) > MOST_QUOTED else ""
        kind = "dates" if self.format.is_date else "numbers"
        unit = f" in {self.format.notation}" if self.format.notation else ""
        return (
            f"Column {self.name!r} has {quoted}{more} among its {kind}{unit}. The {kind} are kept, "
            "and each word or other unit is a category."
        )


@dataclass(frozen=True)
class MixedDateColumn(MixedColumn, DateColumn, kind="mixed date"):
    """The encoder of dates with words among them, such as "ongoing"."""


@dataclass(frozen=True)
class CodeColumn(MixedColumn, kind="code"):
    """The encoder of whole numbers with leading zeros. Each cell is a category, as it is spelt.

    The cell's number is an input too. It costs a zip code little, and a time such as 0930 needs it.
    """

    is_text = True

    @classmethod
    def recognise(cls, cells: Cells) -> Self | None:
        if not cells.are_padded_codes:
            return None
        return cls.of_reading(cells.name, PLAIN, cells.read(PLAIN))

    def _words_of(self, cells: Cells) -> Cells:
        return cells

    def _describe_words(self, cells: Cells, word_cells: Cells, rows: Indices) -> Self:
        return self

    def _encode_words(
        self, cells: Cells, drift: Drift, targets: TargetColumns | None
    ) -> Iterator[Entry]:
        return self._words.encode(cells, drift, targets)

    @property
    def has_slope(self) -> bool:
        return False

    def _listed_spellings(self) -> Sequence[str]:
        known = [*self._words.categories, *self._words.spellings]
        return [*known, *(code.lstrip("0") for code in known)]

    def notes(self) -> Iterator[tuple[str, str]]:
        return self._words.notes()
