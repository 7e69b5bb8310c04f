"""Random problems that both fastnet and the reference can train on."""

import os
import tracemalloc
import warnings
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import pairwise
from unittest import mock

import numpy as np
import pytest
import reference

import fastnet
from fastnet.kernels.operands.dense import DENSE
from fastnet.kernels.operands.listed import LISTED
from fastnet.kernels.operands.marked import MARKED_INPUTS
from fastnet.losses.family import FAMILY

FORMS = {"dense": DENSE, "listed": LISTED, "marked": MARKED_INPUTS}  # the first layer's operand
LOSSES_AND_LINKS = [(name, link) for name, each in FAMILY.items() for link in each.formulas]


@contextmanager
def forced_engine(form=None):
    """Use as many threads as asked, however small the work, and perhaps one of FORMS."""
    with (
        mock.patch("fastnet.base.processor.usable_cores", return_value=16),
        mock.patch("fastnet.engine.learner.TEAM_WORK", 0),
        mock.patch("fastnet.engine.partition._threads", lambda parts, _, limit: min(parts, limit)),
    ):
        if form is None:
            yield
            return
        with (
            mock.patch("fastnet.engine.layout._first_operand", return_value=FORMS[form]),
            mock.patch("fastnet.engine.layout._skip_width", return_value=int(form == "marked")),
        ):
            yield


def outputs_per_target(loss):
    return FAMILY[loss].outputs_per_target((4,))  # the default number of components


def random_targets(rng, loss, link, rows, columns):
    if link == "softmax":
        return rng.dirichlet(np.ones(columns), rows)
    if loss == "negative_binomial":
        return rng.poisson(2, (rows, columns)) * 1.0
    if link == "sigmoid":
        return rng.random((rows, columns))
    return rng.gamma(2, size=(rows, columns)) if link == "exp" else rng.normal(size=(rows, columns))


@dataclass
class Problem:
    x: np.ndarray
    t: np.ndarray
    row_weights: np.ndarray
    weights: list
    biases: list
    options: dict

    @classmethod
    def make(cls, widths, rows, loss="squared", output="linear", density=1.0, seed=0, **options):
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
        doubled = (
            [layer.astype(np.float64) for layer in each] for each in (self.weights, self.biases)
        )
        return reference.Net(*doubled, **self.options)

    def train(self, x=None, **run):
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
        run = {"lr": 0.02, "epochs": 2, "schedule": "cosine"} | run
        with forced_engine(form):
            model = self.train(threads=threads, scale=scale, **run)
        scaling, targets, net = model.state.scaling, model.state.objective.targets, self.net()
        x, t = (self.x - scaling.shift) * scaling.scale, (self.t - targets.shift) / targets.scale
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


def peak_bytes(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def assert_same_bits(first, second):
    for a, b in zip(first.weights + first.biases, second.weights + second.biases, strict=True):
        np.testing.assert_array_equal(a, b)
    assert first.history == second.history


def heard(call):
    """What `call` returns, and the text of its DataWarning. No call may give more than one."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", fastnet.DataWarning)
        result = call()
    messages = [str(each.message) for each in caught if each.category is fastnet.DataWarning]
    assert len(messages) <= 1
    return result, "".join(messages)


def needs(*modules):
    absent = [name for name in modules if find_spec(name) is None]
    return pytest.mark.skipif(bool(absent), reason=f"needs {absent}")


posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, forks or permissions")
without_signal = pytest.mark.filterwarnings("ignore:No signal was found")
