"""A column of categories."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from fastnet.base.fields import Share
from fastnet.base.limits import MAX_CATEGORIES, check_limit
from fastnet.base.types import Indices, Values
from fastnet.inputs.columns.base import Column, Entry, Exported, Graph, Heading, LeftOut
from fastnet.inputs.columns.levels import Levels
from fastnet.inputs.drift import Drift, is_commoner
from fastnet.inputs.identifiers import names_rows
from fastnet.inputs.training_rows import TargetColumns, TrainingRows
from fastnet.tables.spelling import MISSING_TEXT, find_alike, likeness, without_zero_fraction

if TYPE_CHECKING:
    from fastnet.tables.cells import Cells, Spellings

# The letter cases in which an ONNX export lists each category.
RESPELLINGS = (str, str.lower, str.upper, str.title, str.capitalize)


@dataclass(frozen=True)
class CategoryColumn(Column, kind="category"):
    """The encoder of a column of categories.

    Normally it gives a one-hot input for each category. For a net with bins, it gives the
    category's integer id (its *level*) and perhaps its mean targets instead: see `levels.py`.

    A category's *number* is its position in `categories`, where "" stands for a missing cell. A
    category that training never saw has the number -1.
    """

    categories: tuple[str, ...] = ()
    levels: Levels | None = None  # set only for a net with bins
    # Other spellings of the categories that training met, such as " Red". An ONNX export lists
    # them.
    spellings: tuple[str, ...] = ()
    merged: bool = False  # whether several spellings were merged into one category
    missing_share: Share = 0.0  # the share of training cells that were missing
    unseen_share: Share = 0.0  # the share of new cells that are expected to be unseen categories

    is_text = True

    def __post_init__(self) -> None:
        if self.levels:
            self.levels.check(len(self.categories))

    @classmethod
    def recognise(cls, cells: Cells) -> Self | None:
        return None if cells.format else cls(cells.name)

    def identifies_rows(self, cells: Cells, is_sorted_by_class: bool) -> bool:
        return names_rows(cells)

    def parse(self, cells: Cells) -> Spellings:
        return cells.spellings

    def learn(self, cells: Cells, training: TrainingRows) -> Column:
        learnt = self.learn_categories(cells, training)
        return LeftOut(self.name, "empty") if learnt.categories == ("",) else learnt

    def learn_categories(self, cells: Cells, training: TrainingRows) -> Self:
        """List the training rows' categories, merging spellings such as "Red" and "red"."""
        import pandas as pd

        # `words` holds the distinct cells, and a row's code is the index of its cell among them.
        words, all_codes = cells.words
        codes = all_codes[training.rows]
        word_counts = np.bincount(codes).tolist()
        # Number the categories in order of first appearance. Sorting them instead would make the
        # model depend on how they are spelt.
        met = pd.unique(codes).tolist()
        key = without_zero_fraction if cells.is_categorical else likeness
        first_spellings: dict[str, str] = {}
        category_of = {
            code: first_spellings.setdefault(key(words[code]), words[code]) for code in met
        }
        counts: Counter[str] = Counter()
        for code, category in category_of.items():
            counts[category] += word_counts[code]
        check_limit(f"categories in column {self.name!r}", len(counts), MAX_CATEGORIES)

        positions = {category: position for position, category in enumerate(counts)}
        numbers = np.zeros(len(words), np.int64)
        numbers[met] = [positions[category] for category in category_of.values()]
        example_rows = np.zeros(len(words), np.int64)
        example_rows[codes] = training.rows
        untrimmed = cells.series.iloc[example_rows[met]].tolist()
        spellings = {cell for cell in untrimmed if isinstance(cell, str)} - counts.keys()
        targets = training.targets if training.settings.binned else None
        return replace(
            self,
            categories=tuple(counts),
            levels=targets and Levels.learn(numbers[codes], len(counts), targets),
            spellings=tuple(sorted(spellings)),
            merged=len({words[code] for code in met}) > len(counts),
            missing_share=counts[""] / len(codes),
            # The Good-Turing estimate: the share of rows whose category occurs only once.
            unseen_share=list(counts.values()).count(1) / len(codes),
        )

    @cached_property
    def width(self) -> int:
        return 1 + len(self.levels.means) if self.levels else len(self.categories)

    @property
    def is_one_hot(self) -> bool:
        return self.levels is None

    @property
    def level_count(self) -> int:
        return self.levels.count if self.levels else 0

    def numbers_of(self, cells: Cells, drift: Drift) -> Indices:
        """Return each row's category number, and tell `drift` how many are missing or unseen."""
        distinct, codes = self.parse(cells)
        words = [
            "" if cell.lower() in MISSING_TEXT and cell not in self.categories else cell
            for cell in distinct
        ]
        numbers = np.array(find_alike(self.categories, words))
        is_missing = np.array([not word for word in words])
        counts = np.bincount(codes, minlength=len(words))
        missing = int(counts[is_missing].sum())
        unseen = np.flatnonzero((numbers < 0) & ~is_missing & (counts > 0))
        drift.check_missing(self.name, missing, len(codes), self.missing_share)
        if is_commoner(int(counts[unseen].sum()), len(codes) - missing, self.unseen_share):
            commonest = unseen[np.argsort(-counts[unseen], stable=True)]
            drift.name_unseen(self.name, [words[code] for code in commonest])
        return numbers[codes]

    def encode(self, cells: Cells, drift: Drift, targets: TargetColumns | None) -> Iterator[Entry]:
        numbers = self.numbers_of(cells, drift)
        if self.levels:
            yield from enumerate(self.levels.inputs(numbers, targets))
        else:
            yield np.maximum(numbers, 0), (numbers >= 0).astype(np.float64)

    @cached_property
    def _ordinary(self) -> dict[str, int]:
        """The number of each category by its exact spelling, for `write_ordinary`'s fast path."""
        return {category: number for number, category in enumerate(self.categories) if category}

    def write_ordinary(self, cells: Sequence[object], out: Values) -> bool:
        for row, cell in enumerate(cells):
            number = self._ordinary.get(str(cell).strip())
            if number is None or type(cell) not in (str, bool, int):
                return False
            if self.levels:
                out[row, 0] = self.levels.of_category[number]
                out[row, 1:] = self.levels.means[:, number]
            else:
                out[row, number] = 1
        return True

    def make_typical(self, inputs: Values) -> None:
        """Choose the commonest category. With levels, the first input has that one's already."""
        if self.levels:
            inputs[1:] = 0
        else:
            inputs[:] = np.arange(len(inputs)) == inputs.argmax()

    def export(self, graph: Graph) -> Exported:
        """Add this column to an ONNX graph, as a lookup from text to the category's number.

        ONNX matches text only exactly. So the lookup lists the likely spellings of each category,
        each with the number that `encode` would give it.
        """
        from fastnet.tables.cells import Cells

        words = [*self.categories, *self.spellings, *MISSING_TEXT, "NaN", "NaT"]
        words += [f"{word}.0" for word in words if word.isdecimal()]
        spellings = sorted({respell(word) for word in words for respell in RESPELLINGS})
        known = self.for_export(self.numbers_of(Cells.of_texts(spellings), Drift()))
        by_spelling = dict(zip(spellings, known.tolist(), strict=True))
        return self.exported(graph, graph.text_input(self.name, by_spelling, len(self.categories)))

    def for_export(self, numbers: Indices) -> Indices:
        """Give an unseen category the number after the last, as an ONNX graph has it."""
        return numbers % (len(self.categories) + 1)

    def exported(self, graph: Graph, numbers: Indices) -> Exported:
        """Return the inputs in an ONNX graph, given each row's category number there."""
        if not self.levels:
            return Exported(choice=numbers)
        levels = graph.look_up(self.levels.of_category % (self.levels.count + 1), numbers)
        return Exported([graph.look_up(means, numbers) for means in self.levels.means], levels)

    def notes(self) -> Iterator[tuple[str, str]]:
        yield Heading.CATEGORIES, f"{self.name} ({len(self.categories)})"
        if self.levels and self.levels.of_category[-1] >= 0:
            means = " (and give their mean target)" if self.width > 1 else ""
            yield Heading.RARE, self.name + means
        if self.merged:
            yield Heading.MERGED, self.name
