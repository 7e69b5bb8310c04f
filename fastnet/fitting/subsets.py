"""The encoded rows that training and validation use, and ways to sample them.

A *subset* is the training rows or the validation rows. Its `Examples` hold the whole encoded data
set, and their `order` lists the rows in use. A *member* is one net of the ensemble, and its *fold*
is the rows that it trains on and those that it holds out.
"""

from collections.abc import Sequence
from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from fastnet.base.processor import thread_limit
from fastnet.base.types import Indices, Values
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.rows import Rows
from fastnet.engine.runner import Examples
from fastnet.engine.statistics import Statistics, column_statistics
from fastnet.fitted.state import State
from fastnet.inputs.drift import Drift
from fastnet.parsed.data import Data
from fastnet.parsed.splits import Fold, Split, Splitter
from fastnet.parsed.splits.base import deal_at_random
from fastnet.parsed.targets import Targets
from fastnet.targets.intercepts import mean_target
from fastnet.targets.links import unlink
from fastnet.targets.objective import Objective


class Subset(NamedTuple):
    """Some rows encoded for the engine, together with the targets as the caller gave them."""

    examples: Examples
    targets: Targets

    def only(self, rows: Indices) -> Subset:
        """Return a view of the same data that uses only these rows."""
        return Subset(self.examples._replace(order=rows), self.targets)


class Subsets(NamedTuple):
    """The training and validation rows of one training run."""

    training: Subset
    validation: Subset | None = None
    # If there are folds, each member holds out its own part of `training`, and together these parts
    # are `validation`. Otherwise all the members use both subsets whole.
    folds: Sequence[Fold] = ()
    splitter: Splitter | None = None  # what split the rows; it also holds the data before encoding

    @classmethod
    def of_split(cls, whole: Subset, split: Split) -> Subsets:
        validation = whole.only(split.held_out) if len(split.held_out) else None
        folds = split.folds if split.folds[1:] else ()
        return cls(whole.only(split.training), validation, folds, split.splitter)

    @property
    def _validation_splitter(self) -> Splitter | None:
        """The splitter that held out the validation rows, or None if the caller supplied them."""
        was_split = self.validation and self.validation.examples.rows is self.training.examples.rows
        return self.splitter if was_split else None

    def groups_of(self, rows: Indices) -> Indices | None:
        """Return the group of each of these validation rows, if the rows were split by groups."""
        splitter = self._validation_splitter
        groups = splitter.data.relations.groups if splitter else None
        return None if groups is None else groups[rows]

    def deal_folds(self, rows: Indices) -> Indices:
        """Assign some validation rows to new numbered folds, by the rules that split the data.

        Validation rows that the caller supplied were never split off, so they are assigned at
        random.
        """
        splitter = self._validation_splitter
        return splitter.deal_folds(rows) if splitter else deal_at_random(rows)

    def of_member(self, member: int) -> Subsets:
        """Return the training and validation rows of one member."""
        if not self.folds:
            return self
        fold = self.folds[member]
        return Subsets(self.training.only(fold.training), self.training.only(fold.held_out))


def encode_targets(
    objective: Objective[Any], rows: Rows, targets: Targets, order: Indices
) -> Subset:
    """Encode the targets and sample weights, and pair them with the encoded inputs `rows`."""
    objective.check_sides(targets.sides)
    encoded = objective.encode(targets.y, targets.sides)
    return Subset(Examples(rows, order, encoded, objective.weigh_rows(targets, order)), targets)


def encode_data(state: State, data: Data, drift: Drift) -> Subset:
    """Encode new rows with a model's existing encoders.

    `drift` collects warnings about how the rows differ from the training data.
    """
    rows = state.encode(state.read(data.x), drift, read_often=True)
    return encode_targets(state.objective, rows, data.targets, data.targets.counted_rows())


def statistics_of(subset: Subset, threads: int | None, name: str = "x") -> Statistics:
    """Return the statistics of each input column. Raise an error if any value is not finite."""
    examples = subset.examples
    return column_statistics(examples.rows, examples.order, thread_limit(threads), name)


def validation_subset(state: State, data: Data) -> Subset:
    """Encode and check the validation rows that the caller supplied."""
    subset = encode_data(state, data, Drift())
    statistics_of(subset, state.settings.threads, "the validation x")
    return subset


def locate_in_folds(folds: Sequence[Fold]) -> Indices:
    """Return where each held-out row occurs in the concatenation of all the folds' held-out rows.

    The shape is (most folds that any row is in, rows). A row in fewer folds repeats its indices.
    """
    rows = np.concatenate([fold.held_out for fold in folds])
    counts = np.bincount(rows)
    counts = counts[counts > 0]
    repeats = np.arange(counts.max())[:, None] % counts
    return np.asarray(np.argsort(rows, kind="stable")[counts.cumsum() - counts + repeats])


def sample_rows(examples: Examples, most: int) -> Examples:
    """Pick at most `most` evenly spaced rows, and return them without sample weights.

    Weighted rows are instead picked in proportion to their weight, perhaps more than once. Of n
    rows, the sqrt(n) largest weights are capped at the least of them, or the sample might hold
    little else.
    """
    order = examples.order
    if examples.sample_weight is None:
        count = min(most, len(order))
        positions = (2 * np.arange(count) + 1) * len(order) // (2 * count)
    else:
        weights = examples.sample_weight[order].astype(float)
        if len(counted := np.sort(weights[weights > 0])):
            weights = weights.clip(max=counted[-isqrt(len(counted))])
        total = np.cumsum(weights)
        count = min(most, round(total[-1] ** 2 / (weights * weights).sum())) if total[-1] else 1
        positions = np.searchsorted(total, (np.arange(count) + 0.5) * total[-1] / count)
    return examples._replace(order=order[positions], sample_weight=None)


def row_shares(examples: Examples) -> Values:
    """Return each row's share of the total sample weight."""
    if examples.sample_weight is None:
        return np.ones(len(examples.order)) / len(examples.order)
    weights = examples.sample_weight[examples.order].astype(float)
    return np.asarray(weights / (weights.sum() or 1))


def constant_guess(kernel: ErrorKernel, examples: Examples) -> Values:
    """Return the output pre-activations that predict each target's mean.

    `kernel` is the compiled loss, which knows the output activation (the *link*).
    """
    mean = mean_target(kernel, examples.targets[examples.order], row_shares(examples))
    return unlink(kernel.link, mean)
