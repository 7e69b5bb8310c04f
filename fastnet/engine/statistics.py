"""Per-column statistics of some rows, without a copy of them."""

from concurrent.futures import ThreadPoolExecutor
from ctypes import addressof
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.engine.rows import Compressed, Indices, Rows
from fastnet.kernels.memory import address_of, padded
from fastnet.kernels.plan import Source
from fastnet.kernels.survey import GROUP, TOTALS, survey

Column = NDArray[np.float64]


class Statistics(NamedTuple):
    mean: Column
    variance: Column
    density: Column  # the share of rows that are not zero
    low: Column
    high: Column


def _dense_totals(rows: Rows, order: Indices, threads: int) -> Column:
    pivot = rows.dense(order[:1])[0]
    step = padded(max(rows.chunk_rows // 2, 256), GROUP)

    def add_up(top: int) -> Column:
        chunk = order[top : top + step]
        filler = -len(chunk) % GROUP  # copies of the pivot row, which add nothing to the sums
        totals = np.zeros((len(TOTALS), rows.width))
        totals[[0, 4, 5]], totals[3] = pivot, -filler * (pivot != 0)
        source = Source()
        chunk = rows.aim(source, np.concatenate([chunk, np.repeat(order[:1], filler)]))
        survey.run(addressof(source), address_of(chunk), len(chunk), address_of(totals))
        return totals

    tops = range(0, len(order), step)
    with ThreadPoolExecutor(threads) as pool:
        parts = pool.map(add_up, tops) if len(tops) > 1 else map(add_up, tops)
        totals = next(parts)
        for part in parts:
            totals[1:4] += part[1:4]
            totals[4], totals[5] = np.minimum(totals[4], part[4]), np.maximum(totals[5], part[5])
    return totals


def _sparse_totals(sparse: Compressed, order: Indices) -> Column:
    chosen = np.zeros(len(sparse.starts) - 1, bool)
    chosen[order] = True
    kept = np.repeat(chosen, np.diff(sparse.starts))
    columns, values = sparse.columns[kept].astype(np.intp), sparse.values[kept].astype(np.float64)
    totals = np.zeros((len(TOTALS), sparse.width))
    pivot, low, high = totals[0], totals[4], totals[5]
    full = np.bincount(columns, minlength=sparse.width) == len(order)
    pivot[columns] = values
    pivot[~full] = 0
    low[:] = high[:] = pivot
    offsets = values - pivot[columns]
    for index, weights in enumerate((offsets, offsets * offsets, values != 0), start=1):
        totals[index] = np.bincount(columns, weights, sparse.width)
    np.minimum.at(low, columns, values)
    np.maximum.at(high, columns, values)
    return totals


def column_statistics(rows: Rows, order: Indices, threads: int, name: str = "x") -> Statistics:
    """Statistics of the rows in `order`. Refuses NaN and infinite cells."""
    with np.errstate(all="ignore"):
        if rows.sparse is None:
            totals = _dense_totals(rows, order, threads)
        else:
            totals = _sparse_totals(rows.sparse, order)
        offset, squares, density = totals[1:4] / len(order)
        if not np.isfinite(offset).all():
            rows.refuse_non_finite(name)
            raise ValueError(f"{name} holds numbers too large to add up; rescale them")
        variance = np.maximum(squares - offset * offset, 0)
    return Statistics(totals[0] + offset, variance, density, totals[4], totals[5])
