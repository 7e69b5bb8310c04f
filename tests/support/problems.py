"""Random problems that both fastnet and the slow reference can train on."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pytest

import fastnet
from fastnet.losses.family import FAMILY
from tests.support import reference
from tests.support.forcing import forced_engine

LOSSES_AND_LINKS = [(name, link) for name, each in FAMILY.items() for link in each.formulas]


def outputs_per_target(loss):
    return FAMILY[loss].outputs_per_target((4,))  # the default number of components


def random_targets(rng, loss, link, rows, columns):
    """Draw targets that are valid for this loss and link."""
    if link == "softmax":
        return rng.dirichlet(np.ones(columns), rows)
    if loss == "negative_binomial":
        return rng.poisson(2, (rows, columns)) * 1.0
    if link == "sigmoid":
        return rng.random((rows, columns))
    return rng.gamma(2, size=(rows, columns)) if link == "exp" else rng.normal(size=(rows, columns))


@dataclass
class Problem:
    """Random rows `x` and targets `t`, with a net's starting parameters and options."""

    x: np.ndarray
    t: np.ndarray
    row_weights: np.ndarray
    weights: list
    biases: list
    options: dict

    @classmethod
    def make(cls, widths, rows, loss="squared", output="linear", density=1.0, seed=0, **options):
        """`widths` runs from the inputs to the targets. `density` is the share of non-zeros."""
        rng = np.random.default_rng(seed)
        x = rng.random((rows, widths[0])) * (rng.random((rows, widths[0])) < density)
        t = random_targets(rng, loss, output, rows, widths[-1])
        widths = (*widths[:-1], widths[-1] * outputs_per_target(loss))
        weights = [np.float32(rng.normal(size=(a, b)) / a**0.5) for a, b in pairwise(widths)]
        size = 0.1 if options.get("bias", True) else 0
        biases = [np.float32(size * rng.normal(size=width)) for width in widths[1:]]
        activation = options.pop("activation", "sigmoid")
        if isinstance(activation, str):
            activation = (activation,) * (len(widths) - 2)
        options |= {"loss": loss, "output": output, "activation": activation}
        return cls(x, t, rng.random(rows) + 0.5, weights, biases, options)

    def net(self):
        """Return the reference net, with the starting parameters in float64."""
        doubled = (
            [layer.astype(np.float64) for layer in each] for each in (self.weights, self.biases)
        )
        return reference.Net(*doubled, **self.options)

    def train(self, x=None, **run):
        """Train fastnet from the starting parameters, on the rows in order and unscaled."""
        fixed = {"task": "regression", "scale": None, "validation": 0, "shuffle": False}
        return fastnet.train(
            self.x if x is None else x,
            self.t,
            weights=self.weights,
            biases=self.biases,
            sample_weight=self.row_weights,
            **fixed | self.options | run,
        )

    def check_against_reference(self, threads=1, form=None, scale=None, **run):
        """Train both nets, assert that they agree, and return fastnet's model."""
        run = {"lr": 0.02, "epochs": 2, "schedule": "cosine"} | run
        with forced_engine(form):
            model = self.train(threads=threads, scale=scale, **run)
        scaling, targets, net = model.state.scaling, model.state.objective.encoder, self.net()
        x = (self.x - model.state.encoding.subtracted - scaling.shift) * scaling.scale
        t = (self.t - targets.shift) / targets.scale
        history = net.train(x, t, self.row_weights, **run)
        found = [epoch["loss"] for epoch in model.history]
        np.testing.assert_allclose(found, history, rtol=1e-4, atol=1e-5)
        starts = self.weights + self.biases
        ends = zip(model.weights + model.biases, net.weights + net.biases, starts, strict=True)
        for ours, theirs, start in ends:
            moved = np.abs(theirs - start).max()
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-6 + 1e-3 * moved)
        expected = reference.LINKS[net.output](net.forward(x)[1][-1])
        np.testing.assert_allclose(model.outputs(self.x), expected, rtol=1e-3, atol=2e-4)
        return model


ONE_STEP = {"optimizer": "sgd", "lr": 1, "epochs": 1, "batch_size": "full", "schedule": "constant"}

OPTIMISERS = {
    "sgd": {"optimizer": "sgd"},
    "momentum": {"optimizer": "sgd", "momentum": 0.9},
    "nesterov": {"optimizer": "sgd", "momentum": 0.8, "nesterov": True},
    "decay": {"optimizer": "sgd", "weight_decay": 0.5},
    "adam": {"optimizer": "adam", "epsilon": 1e-5},
    "lazy": {"optimizer": "lazy_adam", "epsilon": 1e-5},
    "adam with penalties": {"optimizer": "adam", "epsilon": 1e-5, "weight_decay": 0.3, "l2": 0.1},
}
each_optimiser = pytest.mark.parametrize("optimiser", OPTIMISERS.values(), ids=OPTIMISERS)

each_loss_and_link = pytest.mark.parametrize(("loss", "link"), LOSSES_AND_LINKS)


def scores_and_targets(loss, link, rows, columns):
    """Draw pre-activations z and targets, in values that float32 holds exactly."""
    rng = np.random.default_rng(rows)
    z = np.float32(2 * rng.normal(size=(rows, columns * outputs_per_target(loss))))
    return np.float64(z), np.float64(np.float32(random_targets(rng, loss, link, rows, columns)))
