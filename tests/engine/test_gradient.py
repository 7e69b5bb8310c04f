"""The engine's gradients by the weights and the inputs, and the step that each group takes."""

from itertools import chain

import numpy as np
import pytest

from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.gradient import Gradient, InputGradient
from fastnet.engine.learner import Descent, Learner
from fastnet.engine.net import Group, Layer, Net, by_group, by_layer
from fastnet.engine.rows import Rows
from fastnet.engine.runner import Examples, InputMap
from fastnet.losses.family import FAMILY
from tests.support.forcing import each_form, forced_engine
from tests.support.problems import Problem


def net_of(problem, **groups):
    """Build the engine's net. A keyword such as `biases1` sets that group's rate and penalties."""
    activations = [*problem.options["activation"], None]
    return Net(
        [
            Layer(
                {
                    name: Group(array, **groups.get(f"{name}{depth}", {}))
                    for name, array in values.items()
                },
                activations[depth],
            )
            for depth, values in enumerate(by_layer(problem.weights, problem.biases))
        ]
    )


def examples_of(problem):
    rows, order = Rows(problem.x), np.arange(len(problem.x))
    return Examples(rows, order, np.float32(problem.t), np.float32(problem.row_weights))


def input_map_of(problem):
    return InputMap(problem.x.mean(axis=0), np.linspace(0.5, 2, problem.x.shape[1]))


@each_form
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("widths", "rows"), [((5, 3), 2), ((30, 140, 2), 3), ((21, 130, 70, 4), 40), ((9, 20, 1), 700)]
)
def test_a_job_gives_the_gradient_alone(widths, rows, threads, form):
    problem = Problem.make(widths, rows, density=0.5, activation="silu")
    net, inputs, slow = net_of(problem), input_map_of(problem), problem.net()
    error = ErrorKernel(FAMILY["squared"], "linear", widths[-1])
    with forced_engine(form):
        gradient = Gradient(net, error, inputs, 0.5, examples_of(problem), threads)
    with gradient.runner.team():
        gradient.by_weights([{k: 2 * v for k, v in each.items()} for each in net.parameters])
        loss, by_weights = gradient.by_weights(net.parameters)

    def losses(x):
        return (
            slow.losses((x - inputs.shift) * inputs.scale, problem.t) * problem.row_weights / rows
        )

    assert loss == pytest.approx(losses(problem.x).sum(), 1e-5)
    expected = slow.gradients(
        (problem.x - inputs.shift) * inputs.scale, problem.t, problem.row_weights
    )
    for ours, theirs in zip(chain(*by_group(by_weights)), chain(*expected), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=2e-6)
    scaled = (problem.x - inputs.shift) * inputs.scale
    terms = (slow.forward(scaled)[1][-1] - problem.t) * problem.row_weights[:, None] / rows
    by_inputs = InputGradient(net, inputs, 0.5).send_back(Rows(problem.x), terms) * inputs.scale
    measured = [
        (losses(problem.x + h) - losses(problem.x - h)) / 2e-6 for h in 1e-6 * np.eye(widths[0])
    ]
    np.testing.assert_allclose(by_inputs, np.transpose(measured), rtol=1e-3, atol=2e-6 / rows)


@each_form
@pytest.mark.parametrize("rows", [1, 20, 300])
@pytest.mark.parametrize(
    "groups",
    [
        {"weights0": {"rate": 3}, "biases0": {"rate": 3}, "biases1": {"rate": 0}},
        {"weights0": {"rate": 0}, "biases0": {"rate": 2}, "weights1": {"decay": 2}},
        {"weights0": {"rate": 0.5, "l2": 4}, "biases1": {"decay": 1, "l2": 2}},
    ],
)
def test_each_group_has_its_own_rate_and_penalty(groups, rows, form):
    problem = Problem.make((40, 9, 2), rows, density=0.5)
    net, inputs = net_of(problem, **groups), InputMap(np.full(40, 0.25), np.ones(40))
    descent = Descent("sgd", (0.0, 0.0), 0.1, False, 1, rows, False, 0, False, 1)
    error = ErrorKernel(FAMILY["squared"], "linear", 2)
    with forced_engine(form):
        learner = Learner(net, descent, error, inputs, 0.5, examples_of(problem))
    learner.arena.write(learner.arena.buffer[0], net.parameters)
    list(learner.run_epoch(0, 0))
    gradients = by_layer(*problem.net().gradients(problem.x - 0.25, problem.t, problem.row_weights))
    for depth, layer in enumerate(learner.arena.read(learner.arena.buffer[0])):
        for name, (start, rate, decay, l2, _) in net.layers[depth].groups.items():
            step = gradients[depth][name] + (l2 / rows + decay) * start
            np.testing.assert_allclose(layer[name], start - 0.1 * rate * step, atol=2e-6)
