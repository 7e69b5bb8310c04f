"""What each value of the `optimizer` option means to the code around the kernels."""

from collections.abc import Mapping
from typing import NamedTuple

from fastnet.kernels.optimizers import OPTIMIZERS, Optimizer


class Solver(NamedTuple):
    kernel: str  # It names the entry of `OPTIMIZERS` that the engine is set up with.
    # Most solvers step on batches, at a learning rate. The others take the whole gradient, and
    # find each step's length by a line search.
    takes_steps: bool = True
    defaults: Mapping[str, object] = {}
    fixed: tuple[str, ...] = ()  # These options must be left at their defaults.

    @property
    def rule(self) -> Optimizer:
        return OPTIMIZERS[self.kernel]


SOLVERS = {name: Solver(name) for name in OPTIMIZERS}
# SciPy takes the steps. The engine only holds the weights, for which plain SGD needs least memory.
SOLVERS["lbfgs"] = Solver(
    kernel="sgd",
    takes_steps=False,
    defaults={"batch_size": "full", "lr": 1.0, "epochs": 500, "schedule": "constant"},
    fixed=(
        *("batch_size", "lr", "members", "backprop", "momentum", "nesterov", "betas", "epsilon"),
        *("weight_decay", "dropout", "sparsity", "distort", "precision"),
    ),
)
