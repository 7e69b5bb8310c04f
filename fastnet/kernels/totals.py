"""Column statistics in one pass over the caller's array.

A kernel adds the rows in `order` to `totals`, which has a row for each of TOTALS. Each column's
*pivot*, one of its values, is subtracted before summing, so that the variance keeps its digits.
"""

from fastnet.kernels.compiled import Kernel, kernel
from fastnet.kernels.language import Doubles, Longs
from fastnet.kernels.plan import Source
from fastnet.kernels.reading import SourcePointer, for_each_source

GROUP = 4  # This many rows are added for each load and store of the totals.
PIVOT, SUM, SQUARES, NONZEROS, LOW, HIGH = TOTALS = range(6)  # the rows of `totals`


def _dense_totals(kind: type[SourcePointer]) -> Kernel:
    def total_dense(source: Source, order: Longs, count: int, totals: Doubles) -> None:
        """Add the rows of an array. `count` must be a multiple of GROUP."""
        data, width = kind(source.data), source.width
        for top in range(0, count, GROUP):
            a, b = data + order[top] * width, data + order[top + 1] * width
            c, d = data + order[top + 2] * width, data + order[top + 3] * width
            for column in range(width):
                here = totals + column
                p, q, r, s = a[column], b[column], c[column], d[column]
                pivot = here[PIVOT * width]
                e, f, g, h = p - pivot, q - pivot, r - pivot, s - pivot
                here[SUM * width] += (e + f) + (g + h)
                here[SQUARES * width] += (e * e + f * f) + (g * g + h * h)
                here[NONZEROS * width] += (p != 0) + (q != 0) + (r != 0) + (s != 0)
                low, high = min(min(p, q), min(r, s)), max(max(p, q), max(r, s))
                here[LOW * width] = min(here[LOW * width], low)
                here[HIGH * width] = max(here[HIGH * width], high)

    return kernel(total_dense, kind.dtype)


def _compressed_totals(kind: type[SourcePointer]) -> Kernel:
    def total_compressed(source: Source, order: Longs, count: int, totals: Doubles) -> None:
        """Add the non-zeros of compressed rows. The caller accounts for the zeros."""
        data, width = kind(source.data), source.width
        for row in range(count):
            for index in range(source.starts[order[row]], source.starts[order[row] + 1]):
                value, here = data[index], totals + source.indices[index]
                if value != 0:
                    offset = value - here[PIVOT * width]
                    here[SUM * width] += offset
                    here[SQUARES * width] += offset * offset
                    here[NONZEROS * width] += 1
                    here[LOW * width] = min(here[LOW * width], value)
                    here[HIGH * width] = max(here[HIGH * width], value)

    return kernel(total_compressed, kind.dtype)


TOTAL_KERNELS = for_each_source(_dense_totals, _compressed_totals)
