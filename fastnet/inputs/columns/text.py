"""A column of free text, such as reviews or job titles."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from fastnet.base.fields import Share
from fastnet.base.processor import thread_limit
from fastnet.base.types import Values
from fastnet.engine.ridge import RidgeProblem
from fastnet.errors import NotExportableError
from fastnet.inputs.columns.base import Column, Entry, Exported, Graph, Heading, LeftOut
from fastnet.inputs.columns.category import CategoryColumn
from fastnet.inputs.drift import Drift
from fastnet.inputs.text_model import TextModel
from fastnet.inputs.training_rows import TargetColumns, TrainingRows
from fastnet.messages import message, option
from fastnet.tables.spelling import MISSING_TEXT
from fastnet.tables.terms import LONGEST_PHRASE, count_terms, count_words, digest

if TYPE_CHECKING:
    from fastnet.tables.cells import Cells

SAMPLE_CELLS = 500  # about how many distinct cells are read to recognise text
# Cells are text if they average more words than this. Most people's names have fewer.
FEWEST_WORDS = 2.5
# The distinct cells must also have this many words in all. With fewer, there is no vocabulary to
# learn, and they are categories such as "Neither agree nor disagree".
FEWEST_WORDS_IN_ALL = 200


def _mean_words(cells: Cells) -> float:
    distinct = cells.spellings.distinct[:-1]
    sample = distinct[:: len(distinct) // SAMPLE_CELLS + 1]
    return sum(map(count_words, sample)) / max(len(sample), 1)


def _digests(cells: Cells) -> Cells:
    distinct, codes = cells.words
    return cells.respelt(np.array(list(map(digest, distinct)), object)[codes])


def _log_lengths(texts: Sequence[str]) -> Values:
    return np.log1p(np.array([len(" ".join(text.split())) for text in texts], np.float64))


@dataclass(frozen=True)
class TextColumn(Column, kind="text"):
    """The encoder of free text. It keeps only hashes, and gives these inputs, in this order:

    - The cell as a category, if the cells are short and most repeat another, as job titles do.
    - The logarithm of its length, which is 0 for a missing cell.
    - Its scores from a linear model of its words: see `inputs/text_model.py`. A training row's come
      from a model that did not see its target, so that the net learns how far to trust them.
    """

    model: TextModel | None = None
    phrases: CategoryColumn | None = None
    missing_share: Share = 0.0  # the share of training cells that were missing

    is_text = True
    needs_targets = True

    @classmethod
    def recognise(cls, cells: Cells) -> Self | None:
        if cells.is_categorical or cells.holds_numbers or cells.format:
            return None
        words = _mean_words(cells)
        in_all = words * len(cells.spellings.distinct)
        is_text = words > FEWEST_WORDS and in_all >= FEWEST_WORDS_IN_ALL
        return cls(cells.name) if is_text else None

    def parse(self, cells: Cells) -> object:
        return cells.spellings

    def _cross_fit(
        self, cells: Cells, targets: TargetColumns, threads: int
    ) -> tuple[TextModel, Values]:
        """Fit the linear model to these targets, unless that has been done."""
        if self.name not in targets.fitted:
            codes = cells.spellings.codes[targets.rows]
            folds = targets.deal_folds(targets.rows)
            # A long text that comes again is a copy, whose target must not score it.
            if not self.phrases:
                _, firsts, numbers, _ = np.unique_all(codes)
                folds = folds[firsts][numbers]
            problem = RidgeProblem(codes, targets.every_class(), targets.sample_weight, folds)
            targets.fitted[self.name] = TextModel.cross_fit(cells.terms, problem, threads)
        model, held_out = targets.fitted[self.name]
        return model, held_out

    def learn(self, cells: Cells, training: TrainingRows) -> Column:
        assert training.targets is not None
        distinct, codes = cells.words
        filled = codes[training.rows][np.array(list(map(bool, distinct)))[codes[training.rows]]]
        if len(filled) == 0:
            return LeftOut(self.name, "empty")
        column = replace(self, missing_share=1 - len(filled) / len(training.rows))
        if 2 * len(np.unique(filled)) <= len(filled) and _mean_words(cells) <= LONGEST_PHRASE:
            phrases = CategoryColumn(self.name).learn_categories(_digests(cells), training)
            column = replace(column, phrases=phrases)
        threads = thread_limit(training.settings.threads)
        return replace(column, model=column._cross_fit(cells, training.targets, threads)[0])

    @property
    def _phrase_inputs(self) -> int:
        return self.phrases.width if self.phrases else 0

    @property
    def width(self) -> int:
        return self._phrase_inputs + 1 + len(self.model.weights) if self.model else 0

    @property
    def is_one_hot(self) -> bool:
        return bool(self.phrases and self.phrases.is_one_hot)

    @property
    def level_count(self) -> int:
        return self.phrases.level_count if self.phrases else 0

    def encode(self, cells: Cells, drift: Drift, targets: TargetColumns | None) -> Iterator[Entry]:
        assert self.model is not None
        if self.phrases:  # A new phrase draws no warning, since its words are still read.
            yield from self.phrases.encode(_digests(cells), Drift(), targets)
        distinct, codes = cells.words
        lengths = _log_lengths(distinct)[codes]
        drift.check_missing(self.name, int(np.sum(lengths == 0)), len(codes), self.missing_share)
        if targets and len(targets.rows) == len(codes):
            scores = np.empty((len(self.model.weights), len(codes)))
        else:
            scores = self.model.scores(cells.terms)[:, codes]
        if targets:
            scores[:, targets.rows] = self._cross_fit(cells, targets, threads=1)[1]
        yield from enumerate([lengths, *scores], self._phrase_inputs)

    def write_ordinary(self, cells: Sequence[object], out: Values) -> bool:
        assert self.model is not None
        texts = [unicodedata.normalize("NFC", cell.strip()) for cell in cells if type(cell) is str]
        if not 0 < len(texts) == len(cells) or any(text.lower() in MISSING_TEXT for text in texts):
            return False
        first = self._phrase_inputs
        digests = list(map(digest, texts))
        if self.phrases and not self.phrases.write_ordinary(digests, out[:, :first]):
            return False
        out[:, first] = _log_lengths(texts)
        out[:, first + 1 :] = self.model.scores(list(count_terms(texts))).T
        return True

    def export(self, graph: Graph) -> Exported:
        categorical, drop = option("categorical", [self.name]), option("drop", [self.name])
        cure = message(t"train again with {categorical} or {drop}")
        raise NotExportableError(f"the free text in column {self.name!r}", cure)

    def notes(self) -> Iterator[tuple[str, str]]:
        yield Heading.TEXT, self.name
