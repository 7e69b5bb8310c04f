"""Build the engine's descriptions of a net and of its optimiser from a run's `Settings`.

The engine knows nothing of options. A *member* is one net of the model's ensemble.
"""

import numpy as np

from fastnet.engine.distortion import Distortion
from fastnet.engine.learner import Descent
from fastnet.engine.net import Group, Layer, Net, Parameters
from fastnet.inputs.framing import Framing
from fastnet.options.settings import Settings, rows_in_batch

# Gates, the multipliers on input columns, learn this many times as fast as weights.
GATE_RATE = 5.0
SPARSITY_RANGE = 20.0  # The last member has this many times the L1 penalty of the first.


def make_net(settings: Settings, parameters: Parameters, member: int = 0) -> Net:
    """Build the layers that the settings describe, holding these parameters.

    The best `sparsity` (an L1 penalty) differs from table to table, so the members spread theirs
    geometrically around the setting.
    """
    rank = member / (settings.members - 1) - 0.5 if settings.members > 1 else 0
    sparsity = settings.sparsity * SPARSITY_RANGE**rank
    layers = []
    for values, activation in zip(parameters, [*settings.activation, None], strict=True):
        groups = {
            "weights": Group(values["weights"], 1.0, settings.weight_decay, settings.l2, sparsity),
            "biases": Group(values["biases"], rate=float(settings.bias)),
        }
        if "gates" in values:
            rate = GATE_RATE if settings.gates else 0.0
            groups["gates"] = Group(values["gates"], rate, sparsity=sparsity / 2)
        layers.append(Layer(groups, activation, settings.dropout if activation else 0.0))
        sparsity = 0.0  # Only the first layer has this penalty.
    return Net(layers)


def member_seed(seed: int, member: int) -> int:
    """Derive a member's seed. With seed + member, neighbouring seeds would share most nets."""
    return int(np.random.default_rng([seed, 5, member]).integers(2**62)) if member else seed


def make_descent(
    settings: Settings, rows: int, member: int = 0, framing: Framing | None = None
) -> Descent:
    """Describe the optimiser, schedule and batches of one member that trains on `rows` rows."""
    solver = settings.solver
    layout = framing and framing.layout
    has_own_threads = settings.members == 1 and solver.takes_steps
    return Descent(
        optimizer=solver.kernel,
        constants=settings.numbers(*solver.rule.options),
        rate=settings.lr,
        cosine=settings.schedule == "cosine",
        epochs=settings.epochs,
        batch_rows=rows_in_batch(settings.batch_size, rows),
        shuffle=settings.shuffle,
        seed=member_seed(settings.seed, member),
        bfloat16=settings.precision == "bfloat16",
        sends_raw=settings.backprop == "split",
        threads=settings.threads if has_own_threads else 1,
        distortion=Distortion(layout, settings.distort) if layout and settings.distort else None,
    )
