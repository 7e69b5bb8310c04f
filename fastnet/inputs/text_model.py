"""A linear model of free text: ridge regression of the targets on the TF-IDF of its terms.

`tables/terms.py` defines *term* and *bucket*. The model gives a text one *score* for each target.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base import checks
from fastnet.base.types import Array, Indices, Values
from fastnet.engine.ridge import RidgeProblem, cross_fit_ridge
from fastnet.engine.rows import Compressed
from fastnet.errors import InputError
from fastnet.tables.terms import BUCKETS, Terms

# A term must be in this many training rows. One in a single row could teach nothing about another.
FEWEST_ROWS = 2
# Only the commonest terms are kept, so that the model has at most this many, and this many weights.
MOST_TERMS, MOST_WEIGHTS = 2**18, 2**22
PENALTY = 0.75  # Half or twice this does about as well, since the net rescales the scores.
_TERM_FREQUENCIES = np.append(0, 1 + np.log(np.arange(1, 256))).astype(np.float32)


class Weighted(NamedTuple):
    """The entries of a TF-IDF matrix."""

    texts: Indices  # each entry's row
    terms: NDArray[np.int32]  # each entry's column: its term's position in the vocabulary
    values: Array


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The terms that the model knows."""

    buckets: NDArray[np.int32]  # in rising order
    rarity: Array  # each term's inverse document frequency

    @classmethod
    def learn(cls, chunks: Sequence[Terms], codes: Indices, most: int) -> Vocabulary:
        """Keep up to `most` terms. `codes` gives each training row's text, among the chunks'."""
        sizes = np.cumsum([len(chunk.starts) - 1 for chunk in chunks])
        repeats = np.split(np.bincount(codes, minlength=sizes[-1]).astype(np.int32), sizes[:-1])
        rows = np.zeros(BUCKETS, np.int32)
        for chunk, own in zip(chunks, repeats, strict=True):
            np.add.at(rows, chunk.buckets, own.repeat(np.diff(chunk.starts)))
        buckets = np.flatnonzero(rows >= FEWEST_ROWS)
        buckets = np.sort(buckets[np.argsort(-rows[buckets], kind="stable")[:most]])
        rarity = 1 + np.log((1 + len(codes)) / (1 + rows[buckets]))
        return cls(buckets.astype(np.int32), rarity.astype(np.float32))

    @cached_property
    def _positions(self) -> NDArray[np.int32]:
        """For each bucket, 1 more than its position in the vocabulary, or 0 if it has none."""
        positions = np.zeros(BUCKETS, np.int32)
        positions[self.buckets] = np.arange(1, len(self.buckets) + 1)
        return positions

    def weigh(self, chunk: Terms) -> Weighted:
        """Return the texts' TF-IDF. A text's words have unit length, and so have its trigrams."""
        positions = self._positions[chunk.buckets]
        known = np.flatnonzero(positions)
        terms = positions[known] - 1
        texts = np.arange(len(chunk.starts) - 1).repeat(np.diff(chunk.starts))[known]
        values = _TERM_FREQUENCIES[chunk.counts[known]] * self.rarity[terms]
        parts = 2 * texts + (chunk.buckets[known] >= BUCKETS // 2)
        values /= np.sqrt(np.bincount(parts, values * values))[parts]
        return Weighted(texts, terms, values)

    def matrix(self, chunks: Sequence[Terms]) -> Compressed:
        """Return the TF-IDF of all the texts. It is filled in place, since it may be very large."""
        most = sum(len(chunk.buckets) for chunk in chunks)
        columns, values = np.empty(most, np.int32), np.empty(most, np.float32)
        lengths, filled = [np.zeros(1, np.int64)], 0
        for chunk in chunks:
            weighted = self.weigh(chunk)
            span = slice(filled, filled := filled + len(weighted.terms))
            columns[span], values[span] = weighted.terms, weighted.values
            lengths.append(np.bincount(weighted.texts, minlength=len(chunk.starts) - 1))
        starts = np.concatenate(lengths).cumsum()
        return Compressed(starts, columns[:filled], values[:filled], len(self.buckets))


@dataclass(frozen=True, eq=False)
class TextModel:
    vocabulary: Vocabulary
    weights: Array  # The shape is (targets, terms).

    def __post_init__(self) -> None:
        buckets = self.vocabulary.buckets
        checks.finite_arrays(self, (len(self.weights), len(buckets)), "weights")
        checks.finite_arrays(self.vocabulary, buckets.shape, "rarity")
        are_sound = buckets.dtype.kind == "i" and ((buckets >= 0) & (buckets < BUCKETS)).all()
        if not are_sound or (self.vocabulary.rarity < 1).any():
            raise InputError("its vocabulary is unsound")

    @classmethod
    def cross_fit(
        cls, chunks: Sequence[Terms], problem: RidgeProblem, threads: int
    ) -> tuple[TextModel, Array]:
        """Return the model, and each training row's scores from a model of the other folds."""
        targets = problem.targets
        most = min(MOST_TERMS, MOST_WEIGHTS // len(targets))
        vocabulary = Vocabulary.learn(chunks, problem.rows, most)
        if len(vocabulary.buckets) == 0:
            weights = np.zeros((len(targets), 0), np.float32)
            return cls(vocabulary, weights), np.zeros(targets.shape, np.float32)
        fit = cross_fit_ridge(vocabulary.matrix(chunks), problem, PENALTY, threads)
        return cls(vocabulary, fit.weights), fit.held_out

    def scores(self, chunks: Sequence[Terms]) -> Values:
        """Return the texts' scores, with the shape (targets, texts)."""
        parts = []
        for chunk in chunks:
            texts, terms, values = self.vocabulary.weigh(chunk)
            count = len(chunk.starts) - 1
            parts.append([np.bincount(texts, values * each[terms], count) for each in self.weights])
        return np.hstack(parts, dtype=np.float64)
