"""Estimates of how long the kernels take. `bench/fit_costs.py` refits their constants."""

from typing import NamedTuple

from fastnet.kernels.language import WORD_BITS


class Costs(NamedTuple):
    """The constants of the models by which `layout` and `partition` choose.

    An operand's cost is in cycles for one input of one row, forward pass and gradient together.
    `vectors` is the width of the layer that the input feeds, and `rows` the height of the block.
    `kernels.operands` describes the dense, listed and marked operands.

    A constant that ends in `_vector` is paid for each vector of that width, and one that ends in
    `_input` is paid once for each input.
    """

    dense_vector: float = 1.1
    dense_sweep: float = 2.4  # for reading a vector of weights, once for the whole block
    dense_input: float = 0.9
    listed_vector: float = 2.6  # These three are for each non-zero.
    listed_vector_few_rows: float = 3.4
    listed_entry: float = 12.0
    listed_input: float = 0.6
    marked_vector: float = 1.3
    # This is the least that a non-zero costs in each panel of weights. A narrow panel has few
    # running sums, so each addition waits for the one before.
    marked_chain: float = 9.0
    marked_word: float = 20.0  # Each word of marks ends in a mispredicted branch.
    marked_input: float = 0.8
    update_rows: float = 3.0  # Each of an optimiser's moments costs as much as this many rows.
    # Each thread needs this many multiply-adds between barriers to be worth having.
    barrier_work: float = 12_000.0

    def dense(self, vectors: int, rows: int) -> float:
        return vectors * (self.dense_vector + self.dense_sweep / rows) + self.dense_input

    def listed(self, vectors: int, rows: int, density: float) -> float:
        each_vector = self.listed_vector if rows > 4 else self.listed_vector_few_rows
        return density * (vectors * each_vector + self.listed_entry) + self.listed_input

    def marked(self, vectors: int, rows: int, density: float, panels: int = 1) -> float:
        # These are the words of marks for each input: one set by row, and one by unit.
        words = 1 / WORD_BITS + 1 / min(rows, WORD_BITS)
        nonzero = max(self.marked_vector * vectors, self.marked_chain * panels)
        return density * nonzero + (self.marked_word * panels + vectors) * words + self.marked_input


COSTS = Costs()
