"""Properties that hold for any shape, density, batch size and thread count."""

from contextlib import ExitStack
from unittest import mock

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import fastnet
from fastnet.engine import arena, error_kernel, runner, workspace
from fastnet.kernels import memory, structs
from tests.support.assertions import assert_same_bits
from tests.support.forcing import OPERANDS, forced_engine
from tests.support.problems import Problem

GUARD, GUARD_BYTES = 0xA5, 1024
seeded = settings(max_examples=60, deadline=None, derandomize=True, database=None)


@st.composite
def runs(draw, activations=("sigmoid", "tanh")):
    """Draw a problem, the options of a run on it, and a form for its first layer's inputs."""
    hidden = draw(st.lists(st.integers(1, 150), max_size=3))
    widths = (draw(st.integers(1, 70)), *hidden, draw(st.integers(1, 19)))
    rows = draw(st.integers(2, 600))
    loss, link = draw(
        st.sampled_from(
            [("squared", "linear"), ("squared", "sigmoid"), ("cross_entropy", "softmax")][
                : 2 + (widths[-1] > 1)
            ]
        )
    )
    problem = Problem.make(
        widths,
        rows,
        loss,
        link,
        density=draw(st.sampled_from([0, 0.05, 0.5, 1])),
        activation=draw(st.sampled_from(activations)),
        **draw(
            st.sampled_from(
                [{"optimizer": "sgd"}, {"optimizer": "sgd", "momentum": 0.5}, {"epsilon": 1e-4}]
            )
        ),
    )
    batch_size = draw(st.integers(-(-rows // 10), rows))
    return (
        problem,
        {"threads": draw(st.integers(1, 4)), "batch_size": batch_size},
        draw(st.sampled_from(list(OPERANDS))),
    )


@seeded
@given(runs())
def test_any_run_agrees_with_the_reference(run):
    problem, options, form = run
    problem.check_against_reference(form=form, lr=0.003, **options)


@seeded
@given(runs())
def test_save_then_load_changes_nothing(tmp_path_factory, run):
    problem, options, _ = run
    model, path = (
        problem.train(epochs=1, lr=0.003, **options),
        tmp_path_factory.getbasetemp() / "model",
    )
    model.save(path)
    loaded = fastnet.load(path)
    assert loaded.config == model.config
    assert loaded.evaluate(problem.x, problem.t) == model.evaluate(problem.x, problem.t)
    assert_same_bits(*(each.partial_fit(problem.x, problem.t) for each in (loaded, model)))


@seeded
@given(runs(), st.data())
def test_a_prediction_does_not_depend_on_its_neighbours(run, data):
    problem, options, _ = run
    model = problem.train(epochs=1, lr=0.003, scale="auto", **options)
    rows = data.draw(st.lists(st.integers(0, len(problem.x) - 1), min_size=1, max_size=20))
    np.testing.assert_array_equal(model.predict(problem.x[rows]), model.predict(problem.x)[rows])


@pytest.mark.filterwarnings("ignore::fastnet.errors.DataWarning")
@seeded
@given(runs(["sigmoid", "relu"]), st.booleans())
def test_kernels_write_nothing_outside_their_buffers(run, compressed):
    problem, options, form = run
    guards, allocate = [], memory.allocate

    def guarded(count, dtype=np.float32):
        raw = allocate(count * np.dtype(dtype).itemsize + 2 * GUARD_BYTES, np.uint8)
        guards.extend([raw[:GUARD_BYTES], raw[-GUARD_BYTES:]])
        raw[:GUARD_BYTES] = raw[-GUARD_BYTES:] = GUARD
        return raw[GUARD_BYTES:-GUARD_BYTES].view(dtype)

    x = scipy.sparse.csr_array(problem.x) if compressed else problem.x
    with ExitStack() as stack:
        stack.enter_context(forced_engine(form))
        for module in (memory, structs, arena, error_kernel, runner, workspace):
            stack.enter_context(mock.patch.object(module, "allocate", guarded))
        model = problem.train(
            x, epochs=2, lr=0.003, dropout=0.1, scale="auto", validation=0.3, **options
        )
        model.evaluate(x, problem.t)
    assert len(guards) > 40
    assert (np.array(guards) == GUARD).all()
