"""Matrix products and transposition, built on the tiles that `language` declares.

A product computes `out = addend + left @ right`, and its `size` is (rows, depth, width). It works
on one *band* of columns at a time, and within a band on one *tile*, a patch of the result that is
summed in registers.
"""

from collections.abc import Callable

from fastnet.kernels import language
from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import (
    FETCHED_RUNS,
    WORD_BITS,
    Floats,
    Ints,
    Marks,
    Matrix,
    Size,
    Strided,
    Vec,
    at,
    inline,
    load,
)
from fastnet.kernels.machine import L1_FLOATS, LANES, ROW_VECTORS, TILE_SUMS, TILE_VECTORS

Product = Callable[[Matrix, Matrix, Strided, Matrix, Size, Strided], None]
Four = tuple[Vec, Vec, Vec, Vec]

FEW_ROWS = 2  # With so few rows, or so short a sum, tiles that are one row high do best.
# This is the widest band for a product that skips zeros. One word of marks covers 64 rows of the
# right side, and at this width they fill 7/8 of the first-level cache. It is less if a tile that is
# one row high cannot be so wide.
SKIP_WIDTH = min(7 * L1_FLOATS // (8 * WORD_BITS * LANES), ROW_VECTORS) * LANES


@inline
def as_is(matrix: Matrix) -> Strided:
    """Describe a matrix as the left side of a product, without transposing it."""
    return Strided(matrix.data, matrix.stride, 1)


@inline
def transposed(matrix: Matrix) -> Strided:
    return Strided(matrix.data, 1, matrix.stride)


@kernel
def multiply_tall(out: Matrix, addend: Matrix, left: Strided, right: Matrix, size: Size) -> None:
    """Multiply with full tiles. It is a separate kernel so that small products skip its set-up."""
    rows, depth, width = size
    for column in range(0, width, TILE_VECTORS * LANES):
        target, first, terms = at(out, 0, column), at(addend, 0, column), at(right, 0, column)
        band = rows, depth, min(TILE_VECTORS, (width - column) // LANES)
        language.multiply_tiles(target, first, left, terms, band)


def _fetching(tiles: Product, name: str) -> Product:
    def multiply_fetching(
        out: Matrix, addend: Matrix, left: Strided, right: Matrix, size: Size, coming: Strided
    ) -> None:
        """Multiply, and meanwhile prefetch the memory that will be needed next.

        `coming` describes FETCHED_RUNS stretches of memory. They start `coming.stride` floats
        apart, and each is `coming.step` floats long.
        """
        rows, depth, width = size
        # Spread each stretch evenly over the prefetches that the tiles will make for it.
        fetches = max(rows * TILE_VECTORS // (TILE_SUMS * FETCHED_RUNS), 1) * max(depth, 1)
        runs = Strided(coming.data, coming.stride, -(-coming.step // fetches))
        for column in range(0, width, TILE_VECTORS * LANES):
            band = rows, depth, min(TILE_VECTORS, (width - column) // LANES)
            tiles(at(out, 0, column), at(addend, 0, column), left, at(right, 0, column), band, runs)

    return kernel(multiply_fetching, name)


multiply_fetching = _fetching(language.fetching_tiles, "float32")
multiply_paired = _fetching(language.pair_tiles, "bfloat16")


@inline
def following(weights: Matrix, rows: int) -> Strided:
    """Describe the `rows` rows of weights that follow the first `rows`, for prefetching."""
    run = rows * weights.stride // FETCHED_RUNS
    return Strided(at(weights, rows, 0).data, run, run)


@kernel
def multiply_flat(out: Matrix, addend: Matrix, left: Strided, right: Matrix, size: Size) -> None:
    """Multiply with tiles that are one row high."""
    rows, depth, width = size
    for column in range(0, width, ROW_VECTORS * LANES):
        target, first, terms = at(out, 0, column), at(addend, 0, column), at(right, 0, column)
        band = rows, depth, min(ROW_VECTORS, (width - column) // LANES)
        if depth == 1:
            language.outer_tiles(target, first, left, terms, band)
        else:
            language.multiply_row(target, first, left, terms, band)


@inline
def multiply(out: Matrix, addend: Matrix, left: Strided, right: Matrix, size: Size) -> None:
    """Compute `out = addend + left @ right`, for any padded width."""
    if size[0] <= FEW_ROWS or size[1] <= FEW_ROWS:
        multiply_flat(out, addend, left, right, size)
    else:
        multiply_tall(out, addend, left, right, size)


@inline
def add_rows(out: Matrix, addend: Matrix, rows: Matrix, n: int, width: int, one: Floats) -> None:
    """Add the first `n` of `rows`, in order, to the single row of `addend`. `one` points to 1.0."""
    multiply(out, addend, Strided(one, 0, 0), rows, (1, n, width))


@kernel
def multiply_skipping(
    out: Matrix, addend: Matrix, left: Strided, right: Matrix, size: Size, marks: Marks, adds: int
) -> None:
    """Do `multiply`, to the same bits, but skip the zeros of `left`, up to ROW_VECTORS wide."""
    rows, depth, width = size
    words = marks.words
    for k in range(0, depth, WORD_BITS):
        factors, terms = Strided(left.data + k * left.step, left.stride, left.step), at(right, k, 0)
        band = rows, WORD_BITS, width // LANES
        language.skip_tiles(out, addend, factors, terms, band, words, adds)
        addend, words = out, words + marks.stride


@inline
def four_zeros() -> Four:
    return Vec(0.0), Vec(0.0), Vec(0.0), Vec(0.0)


@inline
def add_four_products(totals: Four, factor: Vec, rows: Matrix) -> Four:
    a, b, c, d = totals
    return (
        a + factor * load(rows.data),
        b + factor * load(at(rows, 1, 0).data),
        c + factor * load(at(rows, 2, 0).data),
        d + factor * load(at(rows, 3, 0).data),
    )


@inline
def store_four_dots(out: Floats, vector: Floats, rows: Matrix, width: int) -> None:
    """Write the dot products of `vector` with four rows."""
    totals = four_zeros()
    for column in range(0, width, LANES):
        totals = add_four_products(totals, load(vector + column), at(rows, 0, column))
    language.store_totals(out, *totals)


@kernel
def gather(
    out: Matrix, addend: Matrix, starts: Ints, entries: Ints, right: Matrix, rows: int, width: int
) -> None:
    """Compute `out = addend + sparse @ right`, up to ROW_VECTORS wide."""
    language.gather_tiles(out, addend, starts, entries, right, rows, width // LANES)


@kernel
def scatter(out: Matrix, starts: Ints, entries: Ints, right: Matrix, rows: int, width: int) -> None:
    """Compute `out += sparse.T @ right`, up to ROW_VECTORS wide."""
    language.scatter_tiles(out, starts, entries, right, rows, width // LANES)


@kernel
def transpose(out: Matrix, source: Matrix, rows: int, columns: int) -> None:
    """Compute `out = source.T`, and touch nothing outside the two shapes."""
    # The longer side is the inner loop, and its last tile overlaps the one before.
    if LANES > 8 and rows >= LANES and columns >= LANES:
        for top in range(0, rows, LANES):
            for left in range(0, columns, LANES):
                row, column = min(top, rows - LANES), min(left, columns - LANES)
                language.transpose_square(at(out, column, row), at(source, row, column))
    elif rows >= 8 and rows >= columns >= 4:
        for left in range(0, columns, 4):
            for top in range(0, rows, 8):
                row, column = min(top, rows - 8), min(left, columns - 4)
                language.transpose_tall(at(out, column, row), at(source, row, column))
    elif columns >= 8 and rows >= 4:
        for top in range(0, rows, 4):
            for left in range(0, columns, 8):
                row, column = min(top, rows - 4), min(left, columns - 8)
                language.transpose_flat(at(out, column, row), at(source, row, column))
    elif rows >= columns:
        for column in range(columns):
            for row in range(rows):
                at(out, column, row).data[0] = at(source, row, column).data[0]
    else:
        for row in range(rows):
            for column in range(columns):
                at(out, column, row).data[0] = at(source, row, column).data[0]
