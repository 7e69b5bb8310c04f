"""Statistics of each column over some rows, without a copy of them.

`kernels.totals` adds them up. It first subtracts a *pivot* from each column, here its value in the
first row, so that the variance loses no precision.
"""

from concurrent.futures import ThreadPoolExecutor
from ctypes import addressof
from functools import reduce
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Indices, Values
from fastnet.engine.rows import Rows
from fastnet.errors import InputError
from fastnet.kernels.memory import address_of, padded
from fastnet.kernels.plan import Source
from fastnet.kernels.totals import GROUP, HIGH, LOW, NONZEROS, PIVOT, SUM, TOTAL_KERNELS, TOTALS

ByColumn = Values


class Statistics(NamedTuple):
    mean: ByColumn
    variance: ByColumn
    density: ByColumn  # the fraction of rows that are not zero
    low: ByColumn
    high: ByColumn


def _add_up(rows: Rows, chunk: Indices, first: Indices, pivot: ByColumn) -> ByColumn:
    """Return the totals of the rows in `chunk`. `first` holds the number of the pivot's row."""
    # Copies of the pivot row fill the last group, and add nothing to the sums.
    filler = 0 if rows.sparse else -len(chunk) % GROUP
    totals = np.zeros((len(TOTALS), rows.width))
    source = Source()
    totals[PIVOT] = totals[LOW] = totals[HIGH] = pivot
    totals[NONZEROS] -= filler * (pivot != 0)
    chunk = rows.fill_source(source, np.concatenate([chunk, first.repeat(filler)]))
    totalling = TOTAL_KERNELS[source.element, rows.sparse is not None]
    totalling.run(addressof(source), address_of(chunk), len(chunk), address_of(totals))
    return totals


def _merge(totals: ByColumn, more: ByColumn) -> ByColumn:
    totals[SUM:LOW] += more[SUM:LOW]
    totals[LOW] = np.minimum(totals[LOW], more[LOW])
    totals[HIGH] = np.maximum(totals[HIGH], more[HIGH])
    return totals


def _totals(rows: Rows, order: Indices, threads: int) -> ByColumn:
    first = order[:1]
    step = padded(max(rows.chunk_rows // 2, 256), GROUP)
    pivot = rows.dense(first)[0].astype(np.float64)
    if len(order) <= step:
        totals = _add_up(rows, order, first, pivot)
    else:
        with ThreadPoolExecutor(threads) as pool:
            chunks = (order[top : top + step] for top in range(0, len(order), step))
            parts = pool.map(lambda chunk: _add_up(rows, chunk, first, pivot), chunks)
            totals = reduce(_merge, parts)
    if rows.sparse:
        zeros = len(order) - totals[NONZEROS]
        totals[SUM:NONZEROS] += zeros * [-pivot, pivot * pivot]
        totals[LOW] = np.minimum(totals[LOW], np.where(zeros, 0, np.inf))
        totals[HIGH] = np.maximum(totals[HIGH], np.where(zeros, 0, -np.inf))
    return totals


def column_statistics(rows: Rows, order: Indices, threads: int, name: str = "x") -> Statistics:
    """Return the statistics of the rows in `order`. Refuse NaN and infinite cells."""
    with np.errstate(all="ignore"):
        totals = _totals(rows, order, threads)
        offset, squares, density = totals[SUM:LOW] / len(order)
        if not np.isfinite(offset).all():
            rows.refuse_non_finite(name)
            raise InputError(f"{name} holds numbers too large to add up; rescale them")
        variance = np.maximum(squares - offset * offset, 0)
    return Statistics(totals[PIVOT] + offset, variance, density, totals[LOW], totals[HIGH])
