"""Shapley values: how much each of a row's columns moves its prediction from the usual one.

The usual prediction, or *base value*, is the mean over some *background* rows. A *chain* starts at
one background row and takes on the explained row's columns one at a time, in a random order. Each
column is credited with the change that its step makes. The mean over many chains estimates its
Shapley value.

A chain's changes add up to the row's prediction minus its background row's. Every background row
starts as many chains, so the values add up exactly, however few the chains are.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Indices, RawArray, Values
from fastnet.engine.rows import Rows

# There are at least this many orders of the columns. Each also runs in reverse, which makes the
# estimate exact for any effect that involves no more than two columns.
FEWEST_ORDERS = 100
# The steps of the chains are built and predicted about this many cells at once.
BATCH_CELLS = 2**20


class Chains(NamedTuple):
    """The chains, which are the same for every explained row."""

    starts: Indices  # each chain's background row
    orders: Indices  # chains x steps: the column that each step changes
    input_steps: Indices  # chains x inputs: the step at which each input changes

    @classmethod
    def draw(cls, background_rows: int, owners: Indices, columns: int) -> Chains:
        """Draw the chains with a fixed seed. `owners` gives the column of each input."""
        starts = np.arange(background_rows).repeat(-(-FEWEST_ORDERS // background_rows))
        unshuffled = np.tile(np.arange(columns), (len(starts), 1))
        orders = np.random.default_rng(0).permuted(unshuffled, axis=1)
        orders = np.vstack([orders, orders[:, ::-1]])
        return cls(np.tile(starts, 2), orders, np.argsort(orders, axis=1)[:, owners])


class Shapley:
    """The estimator for one model and one background.

    `predict` gives the numbers to explain, as rows x outputs. `owners` gives the column of each of
    the rows' inputs, of which there are `columns`.
    """

    def __init__(
        self, predict: Callable[[Rows], Values], background: RawArray, owners: Indices, columns: int
    ) -> None:
        self._predict = predict
        self._background = background
        self._owners = owners
        self._chains = Chains.draw(len(background), owners, columns)
        self._at_background = predict(Rows(background))
        self.base_value: Values = self._at_background.mean(axis=0)

    def _states(self, row: RawArray, chains: Indices, steps: Indices) -> Iterator[Rows]:
        """Yield, in batches, the row that each of these chains has reached after its step."""
        size = BATCH_CELLS // len(row) + 1
        for top in range(0, len(chains), size):
            own, reached = chains[top : top + size], steps[top : top + size, None]
            states = self._background[self._chains.starts[own]]
            np.copyto(states, row, where=self._chains.input_steps[own] <= reached)
            yield Rows(states)

    def values(self, row: RawArray) -> Values:
        """Return one row's Shapley values, as columns x outputs."""
        starts, orders, _ = self._chains
        columns = orders.shape[1]
        # A step changes nothing where the row agrees with the background row, so it is skipped.
        differs = np.zeros((len(self._background), columns), bool)
        others, inputs = np.nonzero(self._background != row)
        differs[others, self._owners[inputs]] = True
        chains, steps = np.nonzero(differs[starts[:, None], orders])
        if len(chains) == 0:
            return np.zeros((columns, len(self.base_value)))

        is_first = np.diff(chains, prepend=-1) > 0
        # Every chain ends at the row itself, so only the last one's end needs predicting.
        is_needed = np.append(~is_first[1:], True)
        states = self._states(row, chains[is_needed], steps[is_needed])
        predicted = np.concatenate(list(map(self._predict, states)))
        after = predicted[np.where(is_needed, is_needed.cumsum(), 0) - 1]
        before = np.roll(after, 1, axis=0)
        before[is_first] = self._at_background[starts[chains[is_first]]]
        changed = orders[chains, steps]
        totals = [np.bincount(changed, changes, columns) for changes in (after - before).T]
        return np.asarray(np.transpose(totals) / len(starts))
