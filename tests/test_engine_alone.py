"""The engine by itself: gradients with no step, groups, records, and the choices that it makes."""

from itertools import chain
from unittest import mock

import numpy as np
import pytest
from problems import FORMS, Problem, forced_engine

from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.gradient import Gradient, InputGradient
from fastnet.engine.learner import Descent, Learner
from fastnet.engine.net import Group, Layer, Net, by_group, by_layer
from fastnet.engine.rows import Rows
from fastnet.engine.runner import Examples, InputMap, Runner
from fastnet.kernels import plan
from fastnet.kernels.operands.binned import BINNED
from fastnet.kernels.operands.dense import multiply_by_dots
from fastnet.kernels.operands.listed import LISTED, SCATTERED
from fastnet.kernels.operands.marked import MARKED, MARKED_INPUTS
from fastnet.kernels.operands.streamed import STREAMED
from fastnet.kernels.operands.touched import TOUCHED
from fastnet.kernels.plan import ADD, GATHER, STEP
from fastnet.kernels.structs import UNUSED
from fastnet.losses.definition import ErrorFunction
from fastnet.losses.family import FAMILY
from fastnet.losses.formula import get, put, row_formula

each_form = pytest.mark.parametrize("form", FORMS)


def net_of(problem, **groups):
    """`groups` gives a group's rate and penalties, by its name and depth, as in `biases1`."""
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


def centring(problem):
    return InputMap(problem.x.mean(axis=0), np.linspace(0.5, 2, problem.x.shape[1]))


@each_form
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("widths", "rows"), [((5, 3), 2), ((30, 140, 2), 3), ((21, 130, 70, 4), 40), ((9, 20, 1), 700)]
)
def test_a_job_gives_the_gradient_alone(widths, rows, threads, form):
    problem = Problem.make(widths, rows, density=0.5, activation="silu")
    net, inputs, slow = net_of(problem), centring(problem), problem.net()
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


def test_a_formula_reads_side_data_after_its_targets(rng):
    @row_formula
    def offset(row):
        miss = get(row.z, 0) + get(row.t, 2) - get(row.t, 0) * get(row.t, 1)
        put(row.terms, 0, miss)
        return 0.5 * miss * miss

    z, t = np.float32(rng.normal(size=(70, 1))), np.float32(rng.normal(size=(70, 3)))
    function = ErrorFunction("offset", {"linear": offset}, sides=2)
    losses, terms = ErrorKernel(function, "linear", 1).errors(z, t)
    miss = z[:, 0] + t[:, 2] - t[:, 0] * t[:, 1]
    np.testing.assert_allclose([losses, terms[:, 0]], [miss**2 / 2, miss], atol=1e-5)


def test_a_record_refuses_a_missing_or_mistyped_field():
    sound = {"shift": np.zeros(4), "scale": np.ones(4), "single_scale": UNUSED}
    staging = plan.Staging(**sound)
    with pytest.raises(TypeError, match="missing or unknown fields: scale"):
        plan.Staging(shift=np.zeros(4), single_scale=UNUSED)
    for wrong in (np.ones(4, np.float32), np.ones(8)[::2], None, 0, [1.0], staging):
        with pytest.raises(TypeError, match=r"Staging\.scale needs Doubles"):
            staging.scale = wrong
    with pytest.raises(TypeError, match="needs Entry"):
        plan.Products(prepare=1, multiply=UNUSED, dot=UNUSED, gradient=UNUSED, send_back=UNUSED)
    with pytest.raises(TypeError):
        plan.Panel(column=0.5, width=8, offset=0)


def runner_of(widths, batch_size, density=1.0, **options):
    """The one that `train` makes for this job on two cores, with nothing forced."""
    problem, made, start = (
        Problem.make(widths, 600, density=density, **options),
        [],
        Runner.__init__,
    )

    def note(runner, *arguments):
        start(runner, *arguments)
        made.append(runner)

    with (
        mock.patch("fastnet.base.processor.usable_cores", return_value=2),
        mock.patch.object(Runner, "__init__", note),
    ):
        run = {"epochs": 10_000, "threads": 2, "callback": lambda _: True}
        problem.train(batch_size=batch_size, scale="auto", lr=1e-4, **run)
    return made[0]


SGD, LAZY = {"optimizer": "sgd"}, {"optimizer": "lazy_adam"}
MODES = {
    "marked inputs": (
        (400, 200, 10),
        128,
        0.2,
        {},
        lambda r: r.layout.operands[0] is MARKED_INPUTS,
    ),
    "marked units": (
        (70, 448, 448, 9),
        90,
        1,
        {"activation": "relu"},
        lambda r: r.layout.operands[1] is MARKED,
    ),
    "listed": ((2000, 64, 9), 100, 0.005, {}, lambda r: r.layout.operands[0] is LISTED),
    "touched": ((2000, 64, 9), 100, 0.005, LAZY, lambda r: r.layout.operands[0] is TOUCHED),
    "streamed": ((1500, 1500, 2), 64, 1, {}, lambda r: r.layout.operands[0] is STREAMED),
    "in turn": ((400, 200, 10), 1, 0.2, SGD, lambda r: r.partition.per_sample),
    "scattered": ((2000, 200, 10), 1, 0.005, SGD, lambda r: r.layout.operands[0] is SCATTERED),
    "dots": ((9, 100, 1), 200, 1, {}, lambda r: r.layout.operands[1].multiply is multiply_by_dots),
    "binned": ((9, 8, 2), 32, 1, {"gates": True}, lambda r: r.layout.operands[0] is BINNED),
    "gather": ((9, 8, 2), 600, 1, {}, lambda r: r.layout.sinks == (GATHER, GATHER)),
    "step": ((9, 8, 2), 32, 1, SGD, lambda r: r.layout.sinks == (STEP, STEP)),
    "add": ((400, 200, 10), 32, 0.2, SGD, lambda r: r.layout.sinks == (ADD, STEP)),
    "deferred centring": ((400, 200, 10), 32, 0.2, SGD, lambda r: r.defers),
    "by rows": ((9, 32, 32, 2), 600, 1, {}, lambda r: r.partition.threads > r.partition.sharers),
    "by units": ((400, 200, 10), 32, 1, {}, lambda r: r.partition.sharers == 2),
    "copied outputs": ((400, 200, 10), 1, 1, {}, lambda r: r.workers[1].share.copy > 0),
    "repeated layers": ((16, 64, 64, 1), 32, 1, {}, lambda r: r.partition.repeated_layers == 1),
    "divided rows": ((64, 128, 300), 32, 1, {}, lambda r: r.workers[1].share.divides_rows),
}


@pytest.mark.parametrize(
    ("widths", "batch_size", "density", "options", "holds"), MODES.values(), ids=MODES
)
def test_each_mode_is_reached(widths, batch_size, density, options, holds):
    assert holds(runner_of(widths, batch_size, density, **options))
