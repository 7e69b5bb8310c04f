"""Marks are a bit for each non-zero of a slice, which let products skip the zeros.

They are kept twice: by row for X W, and by unit for X^T D. `plan` defines slice.
"""

from fastnet.kernels import language
from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import WORD_BITS, Floats, Longs, Marks, Matrix, at, inline, load
from fastnet.kernels.machine import LANES, ROW_VECTORS
from fastnet.kernels.plan import Slice
from fastnet.kernels.products import SKIP_WIDTH, as_is, multiply, multiply_skipping


@inline
def marks_from(marks: Marks, row: int) -> Marks:
    """Return the marks from this row on."""
    return Marks(marks.words + row, marks.stride)


@inline
def _word(values: Floats, count: int) -> int:
    """Return a bit for each non-zero among `count` values, which are read in whole vectors."""
    word = 0
    for unit in range(0, count, LANES):
        word |= language.nonzero_bits(load(values + unit)) << unit
    return word


@inline
def _swap_corners(square: Longs, size: int, low_bits: int) -> None:
    """Exchange the off-diagonal quarters of each square of twice `size` bits."""
    for top in range(0, WORD_BITS, 2 * size):
        for row in range(top, top + size):
            moved = ((square[row] >> size) ^ square[row + size]) & low_bits
            square[row + size] ^= moved
            square[row] ^= moved << size


@inline
def _transpose_bits(square: Longs) -> None:
    """Transpose a 64 x 64 matrix of bits in place."""
    _swap_corners(square, 32, 0x00000000FFFFFFFF)
    _swap_corners(square, 16, 0x0000FFFF0000FFFF)
    _swap_corners(square, 8, 0x00FF00FF00FF00FF)
    _swap_corners(square, 4, 0x0F0F0F0F0F0F0F0F)
    _swap_corners(square, 2, 0x3333333333333333)
    _swap_corners(square, 1, 0x5555555555555555)


@kernel
def mark_row(own: Slice, row: int) -> None:
    """Set one row's marks from its values."""
    values = at(own.values, row, 0).data
    words, stride = own.row_marks
    whole, rest = divmod(own.units, WORD_BITS)
    for word in range(whole):
        words[word * stride + row] = _word(values + word * WORD_BITS, WORD_BITS)
    if rest:
        words[whole * stride + row] = _word(values + whole * WORD_BITS, rest) & ~(-1 << rest)


@kernel
def mark_units(own: Slice, rows: int) -> None:
    """Fill in the units' marks by transposing the rows' marks."""
    for top in range(0, rows, WORD_BITS):
        count = min(WORD_BITS, rows - top)
        for unit in range(0, own.units, WORD_BITS):
            marks = own.row_marks.words + (unit // WORD_BITS * own.row_marks.stride + top)
            square = own.unit_marks.words + (top // WORD_BITS * own.unit_marks.stride + unit)
            for row in range(WORD_BITS):
                square[row] = marks[row] & -(row < count)
            _transpose_bits(square)


@inline
def skips(units: Slice, width: int) -> bool:
    """Return whether a product this wide should skip the slice's zeros."""
    return 0 < units.skip_width <= width <= ROW_VECTORS * LANES


@inline
def even_band(width: int) -> int:
    """Cut `width` columns into the fewest equal bands of at most SKIP_WIDTH. Return their width."""
    bands = -(-width // SKIP_WIDTH)
    return -(-width // (bands * LANES)) * LANES


@inline
def multiply_slice(
    out: Matrix, addend: Matrix, left: Matrix, units: Slice, right: Matrix, rows: int
) -> None:
    """Compute `out = addend + left @ right`, where `left` is the slice's values or its deltas."""
    size = rows, units.units, right.stride
    if skips(units, right.stride):
        # The last argument, `adds`, is off: see `language.skip_tiles`.
        multiply_skipping(out, addend, as_is(left), right, size, units.row_marks, 0)
    else:
        multiply(out, addend, as_is(left), right, size)
