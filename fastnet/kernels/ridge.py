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
    is_used: Floats,
    order: Longs,
    count: int,
    penalty: float,
) -> None:
    """Predict each of the `count` examples in `order`, and then take its step.

    Example i has the sparse row `rows[i]`. `duals`, `predictions` and `is_used` have MODELS numbers
    for each example, and `weights` has as many for each column. A model takes no step for an
    example whose `is_used` is 0.
    """
    for step in range(count):
        example = order[step]
        first, stop = starts[rows[example]], starts[rows[example] + 1]
        for lane in range(0, MODELS, LANES):
            predicted, curvature = Vec(0.0), Vec(penalty)
            for entry in range(first, stop):
                value = Vec(values[entry])
                predicted += value * load(weights + (columns[entry] * MODELS + lane))
                curvature += value * value
            store(predictions + (example * MODELS + lane), predicted)
            dual = duals + (example * MODELS + lane)
            residual = targets[example] - predicted - penalty * load(dual)
            change = load(is_used + (example * MODELS + lane)) * residual / curvature
            store(dual, load(dual) + change)
            for entry in range(first, stop):
                weight = weights + (columns[entry] * MODELS + lane)
                store(weight, load(weight) + values[entry] * change)
