"""`fastnet.train` and `Model` as a user meets them."""

import pickle
import threading

import numpy as np
import pytest
import reference
from problems import Problem, assert_same_bits, forced_engine, without_signal

import fastnet
from fastnet.fitting.holdout import hold_out


def test_a_small_sigmoid_net_learns_a_curved_boundary():
    x = np.random.default_rng(0).random((1500, 2))
    y = x[:, 1] > 0.5 + 0.3 * np.sin(7 * x[:, 0])
    model = fastnet.train(x[:500], y[:500], hidden=(20, 20))
    assert model.evaluate(x[500:], y[500:])["accuracy"] > 0.95


@pytest.mark.parametrize("loss", ["cross_entropy", "squared", "naive"])
@pytest.mark.parametrize(
    "options", [{}, {"optimizer": "sgd"}, {"output": "softmax"}, {"activation": "relu"}]
)
def test_sorted_text_labels_train_with_validation(blobs, loss, options):
    x, y = blobs
    model = fastnet.train(x, y, loss=loss, **options)
    assert (model.predict(x) == y).mean() > 0.98
    shares = model.predict_proba(x)
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-12)
    np.testing.assert_array_equal(model.classes[shares.argmax(axis=1)], model.predict(x))


def test_the_split_is_stratified_and_spares_lone_rows():
    labels = np.repeat([0, 1, 2, 3], [700, 200, 99, 1])
    kept, held = hold_out(np.arange(1000), 0.1, 0, labels)
    np.testing.assert_allclose(np.bincount(labels[held], minlength=4), [70, 20, 10, 0], atol=1)
    np.testing.assert_array_equal(np.sort([*kept, *held]), np.arange(1000))


def test_a_class_with_one_row_is_learnt(blobs):
    x, y = np.vstack([blobs[0], [[-6, -6, -6, 6]]]), [*blobs[1], "yew"]
    assert fastnet.train(x, y).predict(x[-1:]) == ["yew"]


@pytest.mark.parametrize(
    "labels", [[False, True], [-5, 2**60], [0.5, 2.0], ["None", "=1+1"], [b"a", b"b"]]
)
def test_labels_come_back_as_given(blobs, labels, tmp_path):
    x, y = blobs[0][:120], np.repeat(labels, 60)
    fastnet.train(x, y, task="classification").save(tmp_path / "m")
    model = fastnet.load(tmp_path / "m")
    assert model.weights[-1].shape[1] == 1
    np.testing.assert_array_equal(model.predict(x), y, strict=True)


def test_one_hot_and_several_labels_a_row(blobs):
    x, y = blobs
    one_hot = (y[:, None] == np.unique(y)) * 1
    model = fastnet.train(x, one_hot)
    assert_same_bits(model, fastnet.train(x, y))
    assert (model.predict(x) == one_hot).mean() > 0.99
    several = (x > 2.5) | (x < -1)
    model = fastnet.train(x, several, validation=0)
    assert model.config["output"] == "sigmoid"
    np.testing.assert_array_equal(model.predict(x), several)
    assert model.evaluate(x, several)["log_loss"] == pytest.approx(
        model.evaluate(x, several)["loss"], 1e-3
    )


@pytest.mark.parametrize(
    ("y", "options", "task"),
    [
        (np.arange(60) % 20, {}, "classification"),
        (np.arange(60) % 3 * 1.0, {}, "classification"),
        (np.arange(60) * 3, {}, "regression"),
        (np.arange(60) % 3 + 0.5, {}, "regression"),
        (np.arange(60) % 3, {"loss": "poisson"}, "regression"),
        (np.arange(60) % 3, {"target_transform": "sqrt"}, "regression"),
        (np.arange(60) % 30, {"loss": "cross_entropy"}, "classification"),
    ],
)
def test_the_task_is_guessed(y, options, task):
    assert fastnet.train(np.eye(60), y, epochs=1, **options).config["task"] == task


def test_many_consecutive_whole_numbers_need_a_task():
    with pytest.raises(ValueError, match="task='regression'"):
        fastnet.train(np.eye(60), np.arange(60) % 21)


@without_signal
@pytest.mark.parametrize(("recipe", "overfit"), [("plain", 1.2), ("table", 1.05)])
def test_the_best_epoch_is_kept_when_the_epochs_run_out(recipe, overfit):
    x, y = np.split(np.random.default_rng(0).normal(size=(200, 9)), [8], axis=1)
    options = {"validation": (x[100:], y[100:]), "epochs": 400, "recipe": recipe}
    model = fastnet.train(x[:100], y[:100], bias=False, **options)
    losses = [epoch["validation_loss"] for epoch in model.history]
    assert losses[-1] > overfit * min(losses)
    assert model.evaluate(x[100:], y[100:])["loss"] == pytest.approx(min(losses), 1e-5)
    patient = fastnet.train(x[:100], y[:100], patience=5, **options)
    assert len(patient.history) == np.argmin([e["validation_loss"] for e in patient.history]) + 6


def test_a_short_last_batch_counts_by_its_rows():
    problem = Problem.make((3, 4, 2), 11)
    problem.row_weights = None
    model = problem.train(batch_size=10, epochs=1, lr=1e-12)
    assert model.history[0]["loss"] == pytest.approx(
        problem.net().losses(problem.x, problem.t).mean(), 1e-5
    )


@pytest.mark.parametrize("output", ["softmax", "sigmoid"])
def test_scores_near_minus_a_thousand_give_probabilities(blobs, output):
    start = {"weights": [np.zeros((4, 3))], "biases": [[-1000, -1001, -1003]]}
    model = fastnet.train(*blobs, output=output, epochs=1, lr=1e-12, **start)
    expected = reference.LINKS["softmax"](np.array([[0.0, -1, -3]]))
    np.testing.assert_allclose(model.predict_proba(blobs[0][:1]), expected, rtol=1e-3)


def test_training_goes_on_after_save_and_load(blobs, tmp_path):
    x, y = blobs
    model = fastnet.train(x[:120], y[:120], classes=["oak", "ash", "elm"], epochs=20)
    model.save(tmp_path / "m.npz")
    loaded = fastnet.load(tmp_path / "m.npz")
    assert "oak" not in loaded.predict(x)
    with pytest.warns(fastnet.DataWarning, match="outside"):
        loaded.predict(x * 100)
    for _ in range(150):
        for each in (model, loaded):
            each.partial_fit(x[60:], y[60:]).partial_fit(x[:60], y[:60])
    assert_same_bits(model, loaded)
    assert loaded.evaluate(x, y)["accuracy"] > 0.95
    with pytest.raises(ValueError, match="unknown class 'fir'"):
        loaded.partial_fit(x[:1], ["fir"])


def test_partial_fit_keeps_the_optimisers_state(line):
    options = {"schedule": "constant", "validation": 0, "dropout": 0}
    assert_same_bits(
        fastnet.train(*line, epochs=1, **options).partial_fit(*line),
        fastnet.train(*line, epochs=2, **options),
    )


def test_a_callback_can_stop_the_run(blobs):
    assert len(fastnet.train(*blobs, callback=lambda epoch: epoch["epoch"] == 3).history) == 3


def test_an_interrupt_leaves_no_thread_behind(line):
    def team():
        return [thread for thread in threading.enumerate() if thread.name.startswith("fastnet")]

    def interrupt(_):
        assert team()
        raise KeyboardInterrupt

    with forced_engine(), pytest.raises(KeyboardInterrupt):
        fastnet.train(*line, callback=interrupt, threads=2)
    assert not team()


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": "sgd", "lr": 50, "activation": "relu"},
        {
            "optimizer": "sgd",
            "lr": 1.3,
            "hidden": (),
            "batch_size": "full",
            "epochs": 9,
            "schedule": "constant",
            "momentum": 0,
            "validation": 0,
            "scale": None,
        },
        {"lr": 1e30, "activation": "identity"},
        {"loss": "poisson", "optimizer": "sgd", "lr": 1e3, "batch_size": 1},
    ],
)
def test_divergence_names_the_epoch_and_a_rate(line, options):
    with pytest.raises(fastnet.DivergenceError, match=r"epoch \d+.*try lr="):
        fastnet.train(line[0] * 2, line[1], **options)


def test_a_failed_partial_fit_changes_nothing(line):
    model = fastnet.train(*line, optimizer="sgd", epochs=1)
    before = pickle.loads(pickle.dumps(model))
    with pytest.raises(fastnet.DivergenceError):
        model.partial_fit(*line, lr=1e9)
    assert_same_bits(model, before)


def test_scaling_is_learnt_from_the_training_rows_only(line):
    x, y = line
    kept, held = hold_out(np.arange(len(x)), 0.1, [0, 0])
    x[held] += 100
    model = fastnet.train(x, y, validation=0.1, epochs=1, members=1)
    np.testing.assert_allclose(model.state.scaling.shift, x[kept].mean(axis=0), atol=1e-12)


def test_constant_tiny_and_huge_columns(line):
    x, y = line
    odd = np.column_stack(
        [1e-200 * x[:, 0], 1e9 + 1e-3 * x[:, 1], 1e200 * x[:, 2], np.full(len(x), 0.1)]
    )
    model = fastnet.train(odd, y)
    assert model.evaluate(odd, y)["rmse"] < 0.55
    np.testing.assert_array_equal(model.predict(odd + np.array([0, 0, 0, 5])), model.predict(odd))


@without_signal
def test_evaluate_shows_a_constant_guess_for_what_it_is():
    x, y = np.zeros((200, 1)), np.repeat(["good", "bad"], [190, 10])
    scores = fastnet.train(x, y).evaluate(x, y)
    assert scores["accuracy"] == scores["baseline"]["accuracy"] == 0.95
    assert scores["recall"] == {"bad": 0, "good": 1}
    assert scores["log_loss"] == pytest.approx(-0.95 * np.log(0.95) - 0.05 * np.log(0.05), 0.01)


def test_a_label_never_seen_counts_as_a_miss(blobs):
    x, y = blobs
    scores = fastnet.train(x[:120], y[:120]).evaluate(x, y)
    assert (scores["accuracy"], scores["unknown_labels"]) == (pytest.approx(2 / 3), 60)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epoch": 3}, "did you mean 'epochs'"),
        ({"activation": "sigmod"}, "did you mean 'sigmoid'"),
        ({"activation": ("tanh",) * 3}, "one for each"),
        ({"hidden": (0,)}, "at least 1"),
        ({"hidden": (10**6,)}, "limit"),
        ({"hidden": (90_000, 90_000)}, "parameters.*limit"),
        ({"hidden": (2,) * 101}, "hidden layers.*limit"),
        ({"lr": float("nan")}, "above 0"),
        ({"epochs": 2.5}, "whole number"),
        ({"dropout": 1}, "below 1"),
        ({"momentum": 0.9}, "sgd"),
        ({"backprop": "split"}, "only for squared and naive"),
        ({"loss": "naive", "backprop": "split", "output": "softmax"}, "not on softmax"),
        ({"loss": "gamma", "task": "classification"}, "for regression"),
        ({"targets": (0.1, 0.9)}, "not on softmax"),
        ({"quantiles": 0.9}, "no effect"),
        ({"patience": 2, "validation": 0}, "needs validation"),
        ({"class_weight": {"fir": 2}}, "unknown class 'fir'"),
        ({"classes": ["ash", "elm"]}, "unknown class 'oak'"),
        ({"sample_weight": -np.ones(180)}, "not negative"),
        ({"sample_weight": np.ones(3)}, "shape"),
        ({"weights": [np.zeros((5, 3))]}, "shapes"),
        ({"weights": [np.full((4, 3), 1e300)]}, "finite"),
        ({"hidden": (), "biases": [np.zeros(4)]}, "shapes"),
        ({"validation": (np.zeros((2, 5)), ["ash"] * 2)}, "5 columns"),
        ({"validation": (np.full((1, 4), np.nan), ["ash"])}, "validation x holds NaN"),
    ],
)
def test_bad_options_are_refused_by_name(blobs, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fastnet.train(*blobs, **options)


def test_the_threshold_lies_between_the_targets(blobs):
    x, y = blobs[0][:120], blobs[1][:120]
    model = fastnet.train(x, y, targets=(0, 0.4))
    assert (model.predict(x) == y).all()
    assert (model.classes[model.predict_proba(x).argmax(axis=1)] == y).all()


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_targets_and_weights_of_any_size(line, size):
    x, y = line
    model = fastnet.train(x, y * size, sample_weight=np.full(len(y), size * 1e107))
    assert np.std(model.predict(x) / size - y) < 0.55


def test_what_was_constant_at_first_is_learnt_later(line):
    x, y = line
    model = fastnet.train(x[:40] * [0, 1, 1], np.full(40, 20.5), epochs=1)
    for _ in range(60):
        model.partial_fit(x, y)
    assert model.evaluate(x, y)["r2"] > 0.9


def test_later_chunks_keep_the_batch_size_and_class_weights(blobs):
    x, y = blobs
    options = {"optimizer": "sgd", "batch_size": "full", "epochs": 1, "hidden": (), "lr": 1e-4}
    assert fastnet.train(x[::9], y[::9], **options).partial_fit(x, y).state.optimizers[0].steps == 2
    model = fastnet.train(x, y, class_weight={"ash": 4}, **options)
    plain = model.evaluate(x[:1], y[:1])["loss"]
    assert model.partial_fit(x[:1], y[:1]).history[-1]["loss"] == pytest.approx(2 * plain, 1e-4)


def test_a_constant_target_is_left_row_by_row(line):
    x, y = line[0], 5000 + 1000 * line[0][:, 0]
    model = fastnet.train(x[:40], np.zeros(40), task="regression", epochs=1)
    for row in range(2000):
        model.partial_fit(x[row : row + 1], y[row : row + 1])
    assert model.evaluate(x, y)["r2"] > 0.8
