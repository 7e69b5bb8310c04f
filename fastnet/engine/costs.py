"""Models of what the kernels cost. `bench/fit_costs.py` fits their constants again."""

from typing import NamedTuple

from fastnet.kernels.language import WORD_BITS


class Costs(NamedTuple):
    """The constants of the models by which `layout` and `partition` choose.

    An operand's cost is in cycles for one input of one row, forward pass and gradient together.
    `vectors` is the width of the layer that the input feeds, and `rows` the height of the block.
    `kernels.operands` describes the dense, listed and marked operands.
    """

    dense_vector: float = 1.1
    dense_sweep: float = 2.4  # for each vector of weights, which the block's rows share
    dense_input: float = 0.9
    listed_vector: float = 2.6  # These three are for each non-zero.
    listed_vector_few_rows: float = 3.4
    listed_entry: float = 12.0
    listed_input: float = 0.6
    marked_vector: float = 1.3
    # The least for a non-zero, since a narrow strip waits on its few sums.
    marked_chain: float = 9.0
    marked_word: float = 20.0  # Each word of marks ends in a mispredicted branch.
    marked_input: float = 0.8
    update_rows: float = 3.0  # Each of an optimiser's moments costs as much as this many rows.
    barrier_work: float = 12_000.0  # the multiply-adds between barriers that repay one more thread

    def dense(self, vectors: int, rows: int) -> float:
        return vectors * (self.dense_vector + self.dense_sweep / rows) + self.dense_input

    def listed(self, vectors: int, rows: int, density: float) -> float:
        each_vector = self.listed_vector if rows > 4 else self.listed_vector_few_rows
        return density * (vectors * each_vector + self.listed_entry) + self.listed_input

    def marked(self, vectors: int, rows: int, density: float, strips: int = 1) -> float:
        words = 1 / WORD_BITS + 1 / min(rows, WORD_BITS)
        nonzero = max(self.marked_vector * vectors, self.marked_chain * strips)
        return density * nonzero + (self.marked_word * strips + vectors) * words + self.marked_input


COSTS = Costs()
