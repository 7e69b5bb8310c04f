"""Per-column statistics of some rows, without a copy of them."""

from concurrent.futures import ThreadPoolExecutor
from ctypes import addressof
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Indices
from fastnet.engine.rows import Rows, empty_source
from fastnet.errors import InputError
from fastnet.kernels.memory import address_of, padded
from fastnet.kernels.totals import GROUP, TOTAL_KERNELS, TOTALS

ByColumn = NDArray[np.float64]


class Statistics(NamedTuple):
    mean: ByColumn
    variance: ByColumn
    density: ByColumn  # the share of rows that are not zero
    low: ByColumn
    high: ByColumn


def _add_up(rows: Rows, chunk: Indices, first: Indices, pivot: ByColumn) -> ByColumn:
    # Copies of the pivot row fill the last group, and add nothing to the sums.
    filler = 0 if rows.sparse else -len(chunk) % GROUP
    totals, source = np.zeros((len(TOTALS), rows.width)), empty_source()
    totals[0] = totals[4] = totals[5] = pivot
    totals[3] -= filler * (pivot != 0)
    chunk = rows.aim(source, np.concatenate([chunk, first.repeat(filler)]))
    totalling = TOTAL_KERNELS[source.element][rows.sparse is not None]
    totalling.run(addressof(source), address_of(chunk), len(chunk), address_of(totals))
    return totals


def _merge(totals: ByColumn, more: ByColumn) -> ByColumn:
    totals[1:4] += more[1:4]
    totals[4], totals[5] = np.minimum(totals[4], more[4]), np.maximum(totals[5], more[5])
    return totals


def _totals(rows: Rows, order: Indices, threads: int) -> ByColumn:
    first, step = order[:1], padded(max(rows.chunk_rows // 2, 256), GROUP)
    pivot = rows.dense(first)[0].astype(np.float64)
    if len(order) <= step:
        totals = _add_up(rows, order, first, pivot)
    else:
        with ThreadPoolExecutor(threads) as pool:
            chunks = (order[top : top + step] for top in range(0, len(order), step))
            totals = reduce(
                _merge, pool.map(lambda chunk: _add_up(rows, chunk, first, pivot), chunks)
            )
    if rows.sparse:
        zeros = len(order) - totals[3]
        totals[1:3] += zeros * [-pivot, pivot * pivot]
        totals[4] = np.minimum(totals[4], np.where(zeros, 0, np.inf))
        totals[5] = np.maximum(totals[5], np.where(zeros, 0, -np.inf))
    return totals


def column_statistics(rows: Rows, order: Indices, threads: int, name: str = "x") -> Statistics:
    """Statistics of the rows in `order`. Refuses NaN and infinite cells."""
    with np.errstate(all="ignore"):
        totals = _totals(rows, order, threads)
        offset, squares, density = totals[1:4] / len(order)
        if not np.isfinite(offset).all():
            rows.refuse_non_finite(name)
            raise InputError(f"{name} holds numbers too large to add up; rescale them")
        variance = np.maximum(squares - offset * offset, 0)
    return Statistics(totals[0] + offset, variance, density, totals[4], totals[5])
