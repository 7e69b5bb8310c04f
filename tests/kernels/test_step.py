"""The compiled training step agrees with finite differences and the slow reference."""

import numpy as np
import pytest

from tests.support.assertions import assert_same_bits
from tests.support.forcing import each_form, forced_engine
from tests.support.problems import LOSSES_AND_LINKS, ONE_STEP, OPTIMISERS, Problem, each_optimiser
from tests.support.reference import ACTIVATIONS


@each_form
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("loss", "link"), LOSSES_AND_LINKS)
def test_one_step_follows_the_finite_difference_gradient(loss, link, activation, form):
    problem = Problem.make((5, 9, 4, 3), 11, loss, link, density=0.6, activation=activation)
    with forced_engine(form):
        model = problem.train(**ONE_STEP)
    net = problem.net()

    def mean_loss():
        return np.average(net.losses(problem.x, problem.t), weights=problem.row_weights)

    for start, end in zip(net.weights + net.biases, model.weights + model.biases, strict=True):
        measured = np.zeros_like(start)
        for place in np.ndindex(start.shape):
            start[place] += 1e-6
            above = mean_loss()
            start[place] -= 2e-6
            measured[place] = (above - mean_loss()) / 2e-6
            start[place] += 1e-6
        assert np.abs(measured).max() > 1e-5
        np.testing.assert_allclose(start - end, measured, rtol=1e-4, atol=1e-6)


@each_form
@pytest.mark.parametrize("optimiser", ["momentum", "adam"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("loss", "link"), LOSSES_AND_LINKS)
@pytest.mark.sweep
def test_ten_steps_for_every_loss_link_and_activation(loss, link, activation, optimiser, form):
    options = OPTIMISERS[optimiser] | {"activation": activation}
    problem = Problem.make((13, 67, 3), 33, loss, link, density=0.4, **options)
    problem.check_against_reference(threads=2, form=form, batch_size=7, lr=0.003)


@each_form
@each_optimiser
@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize(
    ("widths", "batch_size"),
    [
        ((1, 1, 1), 1),
        ((3, 17, 2), 2),
        ((61, 200, 10), 1),
        ((61, 200, 10), 67),
        ((50, 131, 1, 140, 9), 13),
        ((9, 10), 70),
        ((45, 1), 18),
        ((5, 150, 2), 33),
        ((40, 3, 75, 1), 3),
        ((7, 33, 17, 2), 300),
        ((210, 260, 3), 290),
    ],
)
@pytest.mark.sweep
def test_ten_steps_at_awkward_shapes(widths, batch_size, threads, optimiser, form):
    rows = max(5 * batch_size - batch_size // 2, 5)
    problem = Problem.make(widths, rows, density=0.4, **optimiser)
    problem.check_against_reference(threads, form, scale="auto", batch_size=batch_size, lr=0.005)


@each_form
@pytest.mark.parametrize("link", ["sigmoid", "linear"])
@pytest.mark.parametrize("loss", ["squared", "naive"])
def test_split_backward_pass(loss, link, form):
    options = {"backprop": "split", "optimizer": "sgd"}
    problem = Problem.make((12, 70, 65, 9), 300, loss, link, density=0.5, **options)
    problem.check_against_reference(2, form, batch_size=64)


@each_form
@pytest.mark.parametrize("batch_size", [1, 40])
def test_without_biases_they_stay_zero(batch_size, form):
    problem = Problem.make((60, 70, 2), 80, density=0.3, bias=False, optimizer="sgd")
    model = problem.check_against_reference(2, form, scale="auto", batch_size=batch_size)
    assert not any(layer.any() for layer in model.biases)


@pytest.mark.parametrize("output", ["softmax", "sigmoid"])
def test_labels_train_like_their_target_matrix(output):
    problem = Problem.make((6, 9, 11), 150, "squared", output)
    labels = np.arange(150) % 11
    off, on = (0.01, 0.99) if output == "sigmoid" else (0, 1)
    problem.t = np.where(labels[:, None] == np.arange(11), on, off)
    expected = problem.train(epochs=2)
    problem.t = labels
    assert_same_bits(problem.train(epochs=2, task="classification"), expected)
