"""Per-sample SGD, which is computed a block of rows at a time, equals plain SGD."""

from unittest import mock

import numpy as np
import pytest

from tests.support.forcing import forced_engine
from tests.support.problems import LOSSES_AND_LINKS, Problem
from tests.support.reference import ACTIVATIONS


@pytest.mark.parametrize("form", ["dense", "marked"])
@pytest.mark.parametrize(
    "options",
    [
        *({"loss": loss, "output": link} for loss, link in LOSSES_AND_LINKS),
        *({"activation": name} for name in ACTIVATIONS),
        {"backprop": "split", "loss": "naive", "output": "sigmoid"},
        {"bias": False},
    ],
    ids=str,
)
def test_per_sample_sgd_in_blocks_is_per_sample_sgd(options, form):
    problem = Problem.make((37, 70, 19, 3), 75, density=0.4, optimizer="sgd", **options)
    scale = "auto" if problem.options["output"] == "linear" else None
    scale = scale if problem.options["loss"] == "squared" else None
    problem.check_against_reference(2, form, scale, batch_size=1, lr=0.003)


@pytest.mark.parametrize("widths", [(45, 1), (20, 130), (3, 1, 90, 2), (300, 200, 10)])
def test_per_sample_steps_drop_the_same_units_and_predict_alike(widths):
    problem = Problem.make(widths, 150, density=0.3, optimizer="sgd")
    run = {"batch_size": 1, "lr": 0.005, "epochs": 2, "dropout": 0.2, "validation": 0.2}
    with forced_engine("marked"):
        per_sample = problem.train(threads=3, scale="auto", **run)
        with mock.patch("fastnet.engine.layout._is_per_sample", return_value=False):
            plainly = problem.train(threads=1, scale="auto", **run)
    for ours, theirs in zip(per_sample.weights, plainly.weights, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    assert per_sample.history[-1] == pytest.approx(plainly.history[-1], rel=1e-4)


def test_rows_too_wide_for_a_block_take_their_steps_one_by_one():
    problem = Problem.make((90, 4, 1), 50, optimizer="sgd")
    with mock.patch("fastnet.engine.partition.BLOCK_FLOATS", 1000):
        problem.check_against_reference(batch_size=1)
