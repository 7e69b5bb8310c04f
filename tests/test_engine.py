"""The compiled step against finite differences and the NumPy reference."""

from unittest import mock

import numpy as np
import pytest
import scipy.sparse
from problems import FORMS, LOSSES_AND_LINKS, Problem, assert_same_bits, forced_engine
from reference import ACTIVATIONS

import fastnet
from fastnet.engine.partition import choose_partition
from fastnet.engine.tuner import ThreadTuner

OPTIMISERS = {
    "sgd": {"optimizer": "sgd"},
    "momentum": {"optimizer": "sgd", "momentum": 0.9},
    "nesterov": {"optimizer": "sgd", "momentum": 0.8, "nesterov": True},
    "decay": {"optimizer": "sgd", "weight_decay": 0.5},
    "adam": {"optimizer": "adam", "epsilon": 1e-5},
    "lazy": {"optimizer": "lazy_adam", "epsilon": 1e-5},
    "adam with penalties": {"optimizer": "adam", "epsilon": 1e-5, "weight_decay": 0.3, "l2": 0.1},
}
ONE_STEP = {"optimizer": "sgd", "lr": 1, "epochs": 1, "batch_size": "full", "schedule": "constant"}
each_form = pytest.mark.parametrize("form", FORMS)
each_optimiser = pytest.mark.parametrize("optimiser", OPTIMISERS.values(), ids=OPTIMISERS)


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


@each_form
@each_optimiser
@pytest.mark.parametrize(
    ("hidden", "batch_size"), [((200,), 1), ((130, 70), 64), ((20,), 600), ((), 128), ((300,), 700)]
)
def test_the_thread_count_does_not_change_a_bit(hidden, batch_size, optimiser, form):
    problem = Problem.make((150, *hidden, 8), 700, density=0.3, **optimiser)
    run = {"batch_size": batch_size, "epochs": 2, "lr": 0.001, "dropout": 0.2, "shuffle": True}
    with forced_engine(form):
        first, *others = (
            problem.train(threads=count, scale="auto", validation=0.1, **run)
            for count in (1, 2, 3, 8)
        )
    for other in others:
        assert_same_bits(first, other)


@each_optimiser
@pytest.mark.parametrize("hidden", [(140,), (140, 70, 33)])
@pytest.mark.parametrize("batch_size", [3, 30])
def test_the_team_can_take_turns_with_one_thread(batch_size, hidden, optimiser):
    problem = Problem.make((20, *hidden, 180), 5 * batch_size, activation="tanh", **optimiser)
    run = {"batch_size": batch_size, "lr": 0.005, "epochs": 3}

    def change_over(tuner, *_):
        tuner.threads = tuner._sizes[tuner._sizes.index(tuner.threads) - 1]

    alone = problem.check_against_reference(1, **run)
    assert_same_bits(alone, problem.check_against_reference(3, **run))
    with mock.patch.object(ThreadTuner, "record", change_over):
        assert_same_bits(alone, problem.check_against_reference(4, **run))


@each_form
def test_a_sparse_matrix_trains_like_its_dense_form(form):
    problem = Problem.make((90, 30, 2), 200, density=0.1)
    with forced_engine(form):
        dense = problem.train(epochs=2)
        compressed = problem.train(scipy.sparse.csc_array(problem.x), epochs=2)
    assert_same_bits(dense, compressed)
    np.testing.assert_array_equal(
        dense.outputs(scipy.sparse.coo_matrix(problem.x)), dense.outputs(problem.x)
    )


@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
@pytest.mark.parametrize("first", FORMS)
@pytest.mark.parametrize(
    ("widths", "batch_size"),
    [((130, 200, 97, 3), 75), ((300, 129, 250), 300), ((65, 64, 1, 150, 2), 64), ((250, 70, 2), 8)],
)
def test_skipping_inactive_units_changes_no_bit(widths, batch_size, first, optimiser):
    problem = Problem.make(widths, 450, density=0.5, activation="relu", **OPTIMISERS[optimiser])
    run = {"batch_size": batch_size, "epochs": 1, "lr": 0.001, "dropout": 0.1, "scale": "auto"}
    models = []
    for narrowest, threads in ((0, 1), (1, 1), (1, 3), (48, 2)):
        with (
            forced_engine(first),
            mock.patch("fastnet.engine.layout._skip_width", return_value=narrowest),
        ):
            models.append(problem.train(threads=threads, **run))
    for other in models[1:]:
        assert_same_bits(models[0], other)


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
def test_rows_in_turn_drop_the_same_units_and_predict_alike(widths):
    problem = Problem.make(widths, 150, density=0.3, optimizer="sgd")
    run = {"batch_size": 1, "lr": 0.005, "epochs": 2, "dropout": 0.2, "validation": 0.2}
    with forced_engine("marked"):
        in_turn = problem.train(threads=3, scale="auto", **run)
        with mock.patch("fastnet.engine.layout._is_per_sample", return_value=False):
            plainly = problem.train(threads=1, scale="auto", **run)
    for ours, theirs in zip(in_turn.weights, plainly.weights, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    assert in_turn.history[-1] == pytest.approx(plainly.history[-1], rel=1e-4)


@each_optimiser
def test_fetching_ahead_changes_no_bit(optimiser):
    problem = Problem.make((70, 150, 131, 9), 90, **optimiser)
    run = {"batch_size": 37, "epochs": 2, "lr": 0.001, "threads": 3}
    with forced_engine("dense"):
        plainly = problem.train(**run)
        with mock.patch("fastnet.engine.layout.STREAMED_CACHES", 0):
            assert_same_bits(plainly, problem.train(**run))


def test_rows_too_wide_for_a_block_take_their_steps_one_by_one():
    problem = Problem.make((90, 4, 1), 50, optimizer="sgd")
    with mock.patch("fastnet.engine.partition.BLOCK_FLOATS", 1000):
        problem.check_against_reference(batch_size=1)


def test_lazy_adam_is_the_default_for_a_very_wide_sparse_matrix():
    x = scipy.sparse.random_array((600, 10_000), density=0.002, format="csr", rng=0)
    y, run = np.arange(600) % 2, {"hidden": 8, "epochs": 1}
    model = fastnet.train(x, y, **run)
    assert model.config["optimizer"] == "lazy_adam"
    assert not model.state.scaling.shift.any()
    for rows, more in ((x[:, :2000], {}), (x, {"l2": 0.1}), (x, {"batch_size": "full"})):
        assert fastnet.train(rows, y, **run, **more).config["optimizer"] == "adam"


def test_dropout_steps_on_the_gradient_of_the_masked_net():
    problem = Problem.make((4, 400, 2), 1, activation="tanh")
    model = problem.train(dropout=0.3, **ONE_STEP)
    kept = model.biases[0] != problem.biases[0]
    assert 0.62 < kept.mean() < 0.78
    by_weight, _ = problem.net().gradients(problem.x, problem.t, np.ones(1), [kept / 0.7])
    for start, end, gradient in zip(problem.weights, model.weights, by_weight, strict=True):
        np.testing.assert_allclose(start - end, gradient, rtol=1e-3, atol=1e-6)


def test_dropout_is_off_in_validation_and_prediction():
    problem = Problem.make((4, 400, 2), 30, activation="tanh", bias=False)
    model = problem.train(
        dropout=0.5, **ONE_STEP | {"lr": 0.01, "validation": (problem.x, problem.t)}
    )
    problem.weights = model.weights
    net = problem.net()
    np.testing.assert_allclose(model.outputs(problem.x), net.forward(problem.x)[1][-1], atol=1e-5)
    expected = net.losses(problem.x, problem.t).mean()
    assert model.history[0]["validation_loss"] == pytest.approx(expected, 1e-5)


def test_dropout_masks_differ_between_rows_and_steps():
    problem = Problem.make((4, 400, 2), 2)
    for run in ({"batch_size": 2, "lr": 0.01}, {"batch_size": 1, "lr": 0.01}):
        model = problem.train(dropout=0.5, **ONE_STEP | run)
        assert 0.67 < (model.biases[0] != problem.biases[0]).mean() < 0.83


def test_shuffling_meets_every_row_once_an_epoch():
    x = np.eye(50)
    options = {"hidden": (), "bias": False, "weights": [np.zeros((50, 1))], "task": "regression"}
    run = ONE_STEP | {"lr": 0.5, "batch_size": 1, "epochs": 2, "validation": 0, "scale": None}
    model = fastnet.train(x, np.ones(50), **options | run)
    np.testing.assert_array_equal(model.weights[0], 0.75)


def test_the_seed_sets_the_order():
    problem = Problem.make((3, 4, 1), 40)
    first, second = (problem.train(shuffle=True, batch_size=4, epochs=1, seed=s) for s in (0, 1))
    assert not np.array_equal(first.weights[0], second.weights[0])


@pytest.mark.parametrize(
    ("widths", "inputs", "batch", "threads"),
    [
        ((784, 256, 10), 150, 128, 8),
        ((784, 2048, 2048, 10), 784, 256, 16),
        ((4, 32, 16, 4), 4, 10_000, 16),
        ((4, 8, 1), 4, 8, 1),
    ],
)
def test_sixteen_cores_are_used_as_far_as_the_work_allows(widths, inputs, batch, threads):
    assert choose_partition(widths, inputs, batch, 2, 16).threads == threads


@each_optimiser
@pytest.mark.parametrize("repeated", [1, 2])
@pytest.mark.parametrize("batch_size", [3, 30])
def test_threads_can_repeat_the_last_layers(batch_size, repeated, optimiser):
    problem = Problem.make((20, 140, 70, 33, 2), 5 * batch_size, activation="tanh", **optimiser)
    run = {"batch_size": batch_size, "lr": 0.005, "epochs": 3}
    with mock.patch("fastnet.engine.partition._repeated_layers", return_value=repeated):
        alone, team = (problem.check_against_reference(threads, **run) for threads in (1, 3))
    assert_same_bits(alone, team)
