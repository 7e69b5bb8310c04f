"""Describe each value of the `optimizer` option: how it trains, and which options it allows."""

from collections.abc import Mapping
from typing import NamedTuple

from fastnet.kernels.optimizers import OPTIMIZERS, Optimizer


class Solver(NamedTuple):
    kernel: str  # the key in `OPTIMIZERS` of the compiled update rule that the engine uses
    # Whether it steps on mini-batches at a learning rate. If not, it takes the gradient over all
    # the rows, and finds each step's length by a line search.
    takes_steps: bool = True
    defaults: Mapping[str, object] = {}  # its own defaults for other options
    fixed: tuple[str, ...] = ()  # These options must be left at their defaults.

    @property
    def rule(self) -> Optimizer:
        return OPTIMIZERS[self.kernel]


SOLVERS = {name: Solver(name) for name in OPTIMIZERS}
# SciPy runs L-BFGS. The engine only holds the weights and computes gradients, so it is set up for
# plain SGD, which needs the least memory.
SOLVERS["lbfgs"] = Solver(
    kernel="sgd",
    takes_steps=False,
    defaults={"batch_size": "full", "lr": 1.0, "epochs": 500, "schedule": "constant"},
    fixed=(
        *("batch_size", "lr", "members", "backprop", "momentum", "nesterov", "betas", "epsilon"),
        *("weight_decay", "dropout", "sparsity", "distort", "precision", "monotone"),
    ),
)
