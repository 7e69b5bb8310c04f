"""Ridge regression on sparse rows, by coordinate descent on its dual, for many folds at once.

The weights are X^T a, where `a` has a *dual* for each row. A step makes one row's dual exact while
the others stay fixed. Each vector lane holds a different fold's model, so all the folds together
cost about as much as one.
"""

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Floats, Ints, Longs, Vec, load, store
from fastnet.kernels.machine import LANES

MODELS = 16  # the number of models that are fitted side by side; every machine's LANES divide it


@kernel
def ridge_pass(
    starts: Longs,
    columns: Ints,
    values: Floats,
    rows: Longs,
    targets: Floats,
    duals: Floats,
    predictions: Floats,
    weights: Floats,
    shares: Floats,
    order: Longs,
    count: int,
    penalty: float,
) -> None:
    """Predict each of the `count` examples in `order`, and then take its step.

    Example i has the sparse row `rows[i]`. `duals`, `predictions` and `shares` have MODELS numbers
    for each example, and `weights` has as many for each column. `shares` are the examples' sample
    weights, and a model takes no step for one whose share and dual are both 0.
    """
    for step in range(count):
        example = order[step]
        first, stop = starts[rows[example]], starts[rows[example] + 1]
        for lane in range(0, MODELS, LANES):
            predicted, squares = Vec(0.0), Vec(0.0)
            for entry in range(first, stop):
                value = Vec(values[entry])
                predicted += value * load(weights + (columns[entry] * MODELS + lane))
                squares += value * value
            place = example * MODELS + lane
            store(predictions + place, predicted)
            dual, share = duals + place, load(shares + place)
            residual = share * (targets[example] - predicted) - penalty * load(dual)
            change = residual / (share * squares + penalty)
            store(dual, load(dual) + change)
            for entry in range(first, stop):
                weight = weights + (columns[entry] * MODELS + lane)
                store(weight, load(weight) + values[entry] * change)
