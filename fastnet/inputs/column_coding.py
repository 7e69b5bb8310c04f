"""Learn one column's encoding from the training rows, and apply it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastnet.base.limits import MAX_CATEGORIES, check_limit
from fastnet.base.types import Indices
from fastnet.inputs.column import LEFT_OUT, Column
from fastnet.inputs.cycles import find_cycles
from fastnet.inputs.drift import Drift
from fastnet.inputs.levels import KnownTargets, Levels
from fastnet.inputs.tails import Tails, Taming, distant_tails, find_tails, is_followed
from fastnet.tables import cells
from fastnet.tables.cells import Numbers, Reading
from fastnet.tables.spelling import MISSING_TEXT, find_alike, likeness, without_zero_fraction

SAMPLE_ROWS = 20_000
LEAST_GAIN = 1.15  # low, since a table keeps what is compressed away in an input of its own


def _learn_text(
    rule: Column, column: pd.Series, order: Indices, known: KnownTargets | None
) -> Column:
    spelt, codes = cells.text_spellings(column)
    key = without_zero_fraction if cells.is_declared_text(column) else likeness
    counts = np.bincount(codes[order], minlength=len(spelt)).tolist()
    # In order of appearance, so that how a category is spelt cannot change the model.
    met = pd.unique(codes[order]).tolist()
    first_spellings: dict[str, str] = {}
    rows: dict[str, int] = {}
    categories = []
    for code in met:
        category = first_spellings.setdefault(key(spelt[code]), spelt[code])
        rows[category] = rows.get(category, 0) + counts[code]
        categories.append(category)
    if rows.keys() == {""}:
        return Column(rule.name, "empty")
    check_limit(f"categories in column {rule.name!r}", len(rows), MAX_CATEGORIES)
    numbers, places = np.zeros(len(spelt), np.int64), {name: at for at, name in enumerate(rows)}
    numbers[met] = [places[category] for category in categories]
    examples = np.zeros(len(spelt), np.intp)
    examples[codes[order]] = order
    as_given = (cell for cell in column.iloc[examples[met]].tolist() if isinstance(cell, str))
    return replace(
        rule,
        spellings=tuple(sorted(set(as_given) - rows.keys())),
        levels=known and Levels.learn(numbers[codes[order]], len(rows), known),
        categories=tuple(rows),
        merged=len({spelt[code] for code in met}) > len(rows),
        gap_share=rows.get("", 0) / len(order),
        novel_share=list(rows.values()).count(1) / len(order),  # Good and Turing's estimate
    )


def _learn_tails(
    values: Numbers, known: Numbers, seen: tuple[float, float], taming: Taming
) -> Tails | None:
    sample = known[None, :: -(-len(known) // SAMPLE_ROWS)]
    with np.errstate(all="ignore"):
        wild = find_tails(sample, np.array(seen)[:, None], known.std(keepdims=True), LEAST_GAIN)
    if wild and not is_followed(values, wild[0][0], taming.amounts()):
        return wild[0][0]
    return distant_tails(*seen, taming.bounded)


def read_numbers(rule: Column, column: pd.Series) -> Numbers:
    return cells.read_values(column, Reading(rule.kind, rule.notation, rule.day_first))


def learn_column(
    rule: Column,
    column: pd.Series,
    order: Indices,
    taming: Taming | None,
    targets: KnownTargets | None,
) -> Column:
    """Complete a rule from `survey_columns`. Given `targets`, categories become levels."""
    if rule.kind in LEFT_OUT:
        return rule
    if rule.kind == "text":
        return _learn_text(rule, column, order, targets)
    values = read_numbers(rule, column)[order]
    known = values[~np.isnan(values)]
    if len(known) == 0:
        return Column(rule.name, "empty")
    seen = float(known.min()), float(known.max())
    return replace(
        rule,
        fill=float(np.median(known)),
        cycles=find_cycles(known) if rule.kind == "date" else (),
        flagged=len(known) < len(order),
        gap_share=1 - len(known) / len(order),
        seen=seen,
        tails=_learn_tails(values, known, seen, taming) if taming else None,
    )


def category_numbers(rule: Column, column: pd.Series, drift: Drift) -> NDArray[np.intp]:
    """-1 for a category that training never saw."""
    spelt, codes = cells.spellings(column)
    spelt = [
        "" if cell.lower() in MISSING_TEXT and cell not in rule.categories else cell
        for cell in spelt
    ]
    numbers, blank = np.array(find_alike(rule.categories, spelt)), np.array([not c for c in spelt])
    counts = np.bincount(codes, minlength=len(spelt))
    drift.check_gaps(rule, int(counts[blank].sum()), len(codes))
    drift.check_categories(
        rule, int(counts[(numbers < 0) & ~blank].sum()), int(counts[~blank].sum())
    )
    return numbers[codes]


def encode_column(
    rule: Column, column: pd.Series, drift: Drift, known: KnownTargets | None
) -> Iterator[tuple[Any, Numbers]]:
    """A few entries a row, each as its offset within the rule's width and its value."""
    if rule.kind == "text":
        numbers = category_numbers(rule, column, drift)
        if rule.levels:
            yield from enumerate(rule.levels.inputs(numbers, known))
        else:
            yield np.maximum(numbers, 0), (numbers >= 0).astype(np.float64)
        return
    values = read_numbers(rule, column)
    missing = np.isnan(values)
    drift.check_gaps(rule, int(np.count_nonzero(missing)), len(values))
    drift.check_range(rule, column, values)
    yield from enumerate(rule.inputs(values))
