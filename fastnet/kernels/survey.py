"""Column statistics in one pass over the caller's array."""

from typing import Any

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Doubles, Floats, Longs, Pointer, inline
from fastnet.kernels.plan import FLOAT32, UINT8, Source

GROUP = 4  # rows that share one load and store of the totals
TOTALS = ("pivot", "sum", "squares", "nonzeros", "low", "high")


@inline
def _add_rows(data: Pointer[Any], width: int, order: Longs, count: int, totals: Doubles) -> None:
    for top in range(0, count, GROUP):
        a, b = data + order[top] * width, data + order[top + 1] * width
        c, d = data + order[top + 2] * width, data + order[top + 3] * width
        for column in range(width):
            here = totals + column
            p, q, r, s = a[column], b[column], c[column], d[column]
            pivot = here[0]
            e, f, g, h = p - pivot, q - pivot, r - pivot, s - pivot
            here[width] += (e + f) + (g + h)
            here[2 * width] += (e * e + f * f) + (g * g + h * h)
            here[3 * width] += (p != 0) + (q != 0) + (r != 0) + (s != 0)
            low, high = min(min(p, q), min(r, s)), max(max(p, q), max(r, s))
            here[4 * width] = min(here[4 * width], low)
            here[5 * width] = max(here[5 * width], high)


@inline
def _add_entries(
    data: Pointer[Any], source: Source, order: Longs, count: int, totals: Doubles
) -> None:
    width = source.width
    for row in range(count):
        for index in range(source.starts[order[row]], source.starts[order[row] + 1]):
            value, here = data[index], totals + source.indices[index]
            if value != 0:
                offset = value - here[0]
                here[width] += offset
                here[2 * width] += offset * offset
                here[3 * width] += 1
                here[4 * width], here[5 * width] = (
                    min(here[4 * width], value),
                    max(here[5 * width], value),
                )


@inline
def _add(data: Pointer[Any], source: Source, order: Longs, count: int, totals: Doubles) -> None:
    if source.compressed:
        _add_entries(data, source, order, count, totals)
    else:
        _add_rows(data, source.width, order, count, totals)


@kernel
def survey(source: Source, order: Longs, count: int, totals: Doubles) -> None:
    """Add rows to `totals`, which has a row for each of TOTALS. Sums are taken about the pivot.

    Dense rows come in multiples of GROUP. The zeros of compressed rows are left to the caller.
    """
    if source.element == UINT8:
        _add(source.data, source, order, count, totals)
    elif source.element == FLOAT32:
        _add(Floats(source.data), source, order, count, totals)
    else:
        _add(Doubles(source.data), source, order, count, totals)
