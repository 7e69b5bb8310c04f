"""Choose rows to hold out."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Indices
from fastnet.errors import InputError
from fastnet.options.defaults import validation_share
from fastnet.options.settings import GIVEN_ROWS
from fastnet.targets.arrays import strata_of
from fastnet.targets.sides import Sides

TEST_SHARE = 0.2
VALIDATION, TEST = 0, 2  # random streams


class Labelled(NamedTuple):
    """Inputs and targets in the caller's own types."""

    x: Any
    y: Any
    sides: Sides | None = None

    @classmethod
    def given(cls, rows: Any, name: str, like: Sides | None) -> Labelled:
        """From the caller's tuple, which ends in the exposure or side columns if `like` is set."""
        rows = rows[:2] if isinstance(rows, Labelled) and not rows.sides else rows
        if len(rows) != 2 + (like is not None):
            form = f"(x, y, {like.keyword})" if like else "an (x, y) pair"
            raise InputError(f"{name} rows must be given as {form}")
        return cls(
            rows[0], rows[1], like and Sides.read(like.keyword, rows[2]).matched(len(rows[1]))
        )

    def keywords(self) -> dict[str, Any]:
        """The side columns, as `Model.evaluate` takes them."""
        return {self.sides.keyword: self.sides} if self.sides else {}

    def take(self, order: Indices) -> Labelled:
        def rows_of(data: Any) -> Any:
            if hasattr(data, "iloc"):
                return data.iloc[order]
            return (data.tocsr() if hasattr(data, "tocsr") else np.asarray(data))[order]

        return Labelled(rows_of(self.x), rows_of(self.y), self.sides and self.sides.take(order))


def _shuffle_by_class(
    order: Indices, seed: Any, strata: NDArray[Any] | None
) -> tuple[Indices, NDArray[np.bool_]]:
    """The rows with each class's together, and whether each is the first of its class."""
    shuffled = np.random.default_rng(seed).permutation(order)
    first_of_class = np.zeros(len(order), bool)
    first_of_class[0] = True
    if strata is None:
        return shuffled, first_of_class
    _, firsts, classes = np.unique(strata[shuffled], return_index=True, return_inverse=True)
    # Classes are ranked by where they first appear, so that their names do not matter.
    ranks = np.argsort(np.argsort(firsts)).astype(np.min_scalar_type(len(firsts)))[classes]
    by_class = np.argsort(ranks, kind="stable")
    first_of_class[1:] = np.diff(ranks[by_class]) != 0
    return shuffled[by_class], first_of_class


def draw_folds(
    y: NDArray[Any], order: Indices, share: float, members: int, task: str, seed: int
) -> list[Indices]:
    """A share of the rows for each member. Folds overlap only once they have covered all rows.

    The only row of a class is in none, since no member could learn it from the others.
    """
    shuffled, first_of_class = _shuffle_by_class(order, [seed, VALIDATION], strata_of(y, task))
    spare = shuffled[~(first_of_class & np.append(first_of_class[1:], True))]
    if share == 0 or len(spare) < 2:
        return []
    period = min(max(round(1 / share), 2), len(spare))
    ring = spare[np.argsort(np.arange(len(spare)) % period, kind="stable")]
    bounds = np.round(np.arange(members + 1) * max(share * len(ring), 1)).astype(int)
    return [
        np.sort(ring.take(np.arange(first, min(stop, first + len(ring) - 1)), mode="wrap"))
        for first, stop in pairwise(bounds)
    ]


def locate_in_folds(folds: Sequence[Indices]) -> Indices:
    """Turns x held-out rows: each row's places, in the folds laid end to end.

    A row that is in fewer folds than some other repeats its own.
    """
    rows = np.concatenate(folds)
    by_row, counts = np.argsort(rows, kind="stable"), np.bincount(rows)
    counts = counts[counts > 0]
    turns = np.arange(counts.max())[:, None] % counts
    return np.asarray(by_row[counts.cumsum() - counts + turns])


def hold_out(
    order: Indices, share: float, seed: Any, strata: NDArray[Any] | None = None
) -> tuple[Indices, Indices]:
    """Kept and held rows, each in their first order.

    With `strata`, each class gives its share, to within one row, and keeps at least one row.
    """
    if share == 0 or len(order) == 0:
        return order, order[:0]
    shuffled, first_of_class = _shuffle_by_class(order, seed, strata)
    spare = np.flatnonzero(~first_of_class)
    count = min(max(round(share * len(order)), 1), len(spare))
    held = np.zeros(len(order), bool)
    held[spare[((np.arange(count) + 0.5) * len(spare) / max(count, 1)).astype(int)]] = True
    return np.sort(shuffled[~held]), np.sort(shuffled[held])


def hold_out_orders(
    y: NDArray[Any], order: Indices, share: float, task: str, seed: int, stream: int
) -> tuple[Indices, Indices]:
    """`stream` is VALIDATION or TEST, so that one seed draws the two independently."""
    return hold_out(order, share, [seed, stream], strata_of(y, task) if share else None)


def hold_out_rows(
    rows: Labelled, order: Indices, share: float, task: str, seed: int, stream: int
) -> tuple[Indices, Labelled]:
    """The numbers of the kept rows, and the held rows themselves, of which there must be some."""
    kept, held = hold_out_orders(np.asarray(rows.y), order, share, task, seed, stream)
    if len(held) == 0:
        raise InputError("there are too few rows of each class to hold any out; give test rows")
    return kept, rows.take(held)


def hold_out_test(rows: Labelled, task: str, seed: int) -> tuple[Indices, Labelled]:
    return hold_out_rows(rows, np.arange(len(rows.y)), TEST_SHARE, task, seed, TEST)


def choose_validation_rows(
    y: NDArray[Any], order: Indices, given: dict[str, Any], has_pair: bool
) -> tuple[Indices, Indices, list[Indices], Any]:
    """The training rows, the validation rows, the folds, and the `validation` setting."""
    task, members, seed = given["task"], given.get("members", 1), given.get("seed", 0)
    share = given.get("validation", validation_share(len(order), task, members))
    if has_pair or share == 0:
        return order, order[:0], [], GIVEN_ROWS if has_pair else 0.0
    if members == 1:
        folds, (order, held) = [], hold_out_orders(y, order, share, task, seed, VALIDATION)
    else:
        folds = draw_folds(y, order, share, members, task, seed)
        held = np.flatnonzero(np.bincount(np.concatenate([order[:0], *folds])))
    return order, held, folds, share * (len(held) > 0)
