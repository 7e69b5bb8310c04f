"""Scores of probabilities, thresholds, importance and input gradients."""

import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import reference
from problems import heard, needs, without_signal
from scipy import optimize, sparse
from tables import NUMBERS, mixed_table, target_for

import fastnet
from fastnet.losses.family import FAMILY


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("form", ["two", "three", "multilabel"])
def test_scores_agree_with_scikit_learn(form, weighted, rng):
    metrics = pytest.importorskip("sklearn.metrics")
    x = rng.integers(4, size=(1500, 3)) * 1.0  # rows repeat, so probabilities tie
    signal = x[:, 0] - x[:, 1] + rng.normal(size=1500)
    lit = np.column_stack([signal > 1, signal < 0, x[:, 2] + signal > 2])
    y = {"two": np.where(lit[:, 0], "b", "a"), "three": np.digitize(signal, [-1, 1])}.get(form, lit)
    model, weights = fastnet.train(x, y, epochs=3), rng.integers(4, size=1500) if weighted else None
    scores, shares = model.evaluate(x, y, weights), model.predict_proba(x)
    truth = y if y.ndim == 2 else y[:, None] == model.classes
    own = (truth[:, 1], shares[:, 1]) if form == "two" else (truth, shares)
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(*own, sample_weight=weights))
    precision = metrics.average_precision_score
    assert scores["average_precision"] == pytest.approx(precision(*own, sample_weight=weights))
    first = precision(truth[:, 0], shares[:, 0], sample_weight=weights) if form == "two" else None
    assert scores.get("first_average_precision") == pytest.approx(first)
    constant = precision(own[0], own[1] * 0, sample_weight=weights)
    assert scores["baseline"]["average_precision"] == pytest.approx(constant)

    if form == "three":
        own = model.predict(x) == y, shares.max(axis=1)
    came, said = (each.repeat(weights if weighted else 1, axis=0).ravel() for each in own)
    curve = pytest.importorskip("sklearn.calibration").calibration_curve(
        came, said, n_bins=15, strategy="uniform"
    )
    rows = np.histogram(said, 15, (0, 1))[0]
    expected = np.average(np.abs(np.subtract(*curve)), weights=rows[rows > 0])
    assert scores["calibration_error"] == pytest.approx(expected)


def test_rows_of_one_class_have_no_ranking(blobs):
    x, y = blobs
    scores = fastnet.train(x, y, epochs=2).evaluate(x[:60], y[:60])
    assert "auc" not in scores
    assert "calibration_error" in scores


@pytest.fixture
def loans(cli, rng):
    """The rare class comes first in the alphabet."""
    x = rng.normal(size=(4000, 2))
    outcome = np.where(rng.random(4000) < reference.sigmoid(x[:, 0] - 4.4), "bad", "good")
    frame = pd.DataFrame({"debt": x[:, 0], "noise": x[:, 1], "outcome": outcome})
    frame.to_csv("loans.csv", index=False)
    return frame, cli("train", "loans.csv", "--target", "outcome", "--out", "m")


def test_a_rare_class_leads_with_its_ranking(cli, loans):
    lines = loans[1].out.splitlines()[1:]
    assert lines[0].startswith("Cross-validated AUC: 0.")
    assert lines[1].startswith("Cross-validated average precision for 'bad': 0.")
    assert "(constant guess: 0.0" in lines[1]
    assert cli("evaluate", "m", "loans.csv").out.startswith("Test AUC")
    assert "rows: AUC" in fastnet.load("m").summary()


def test_a_threshold_moves_the_choice(cli, loans):
    for flag, label, least in (("bad=0.03", "bad", 0.03), ("0.99", "good", 0.99)):
        done = cli("predict", "m", "loans.csv", "--proba", "--threshold", flag)
        found = pd.read_csv(io.StringIO(done.out))
        assert ((found.prediction == label) == (found[f"proba_{label}"] >= least)).all()
        assert found.prediction.nunique() == 2
        assert f"Rows are '{label}'" in done.err
    assert (fastnet.load("m").predict(loans[0], threshold=0.99) == found.prediction).all()
    for flag, cause in {"1.5": "share", "high": "number", "ugly=0.1": "unknown class"}.items():
        assert cause in cli("predict", "m", "loans.csv", "--threshold", flag).mistake


def test_a_threshold_needs_two_classes_or_several_labels(blobs, line):
    for data, cause in ((blobs, "needs two classes"), (line, "regression")):
        with pytest.raises(ValueError, match=cause):
            fastnet.train(*data, epochs=1).predict(data[0], threshold=0.5)
    x = blobs[0]
    model = fastnet.train(x, (x > 0.5) * 1, epochs=2)
    shares = model.predict_proba(x)
    assert (model.predict(x, threshold=0.3) == (shares >= 0.3)).all()
    assert (model.predict(x, threshold={1: 0.3}) == (shares >= [0.5, 0.3, 0.5, 0.5])).all()


@pytest.mark.parametrize("recipe", ["table", "plain"])
@pytest.mark.parametrize("loss", ["cross_entropy", "mixture", "poisson"])
@without_signal
def test_importance_is_the_rise_in_loss_of_a_shuffled_frame(recipe, loss, rng):
    x, signal = mixed_table()
    x, y, weights = x.assign(unused=1.0), target_for(loss, signal), rng.random(600)
    model = fastnet.train(x, y, loss=loss, recipe=recipe, drop="unused", epochs=8)
    found, order = model.importance(x, y, weights, repeats=1, seed=4), np.random.default_rng(4)
    order, usual = order.permutation(600), model.evaluate(x, y, weights)["loss"]
    for name in x:
        shuffled = x.assign(**{name: x[name].to_numpy()[order]})
        rise = model.evaluate(shuffled, y, weights)["loss"] - usual
        assert found[name] == pytest.approx(rise, abs=1e-6)
    assert list(found.values()) == sorted(found.values(), reverse=True)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_an_arrays_importance_goes_by_position(line, form):
    x, y = form(line[0]), line[1]
    found = fastnet.train(x, y, hidden=()).importance(x, y)
    expected = np.array([2, -1, 0.5]) ** 2 / y.var()  # half of twice each term's variance
    assert found == pytest.approx(dict(enumerate(expected)), rel=0.1)
    assert (form(line[0]) != x).sum() == 0


def test_importance_warns_once_and_skips_new_labels(blobs):
    x, y = blobs
    model = fastnet.train(x, y, epochs=5)
    assert "far outside" in heard(lambda: model.importance(x * 1000, y))[1]
    assert model.importance(x, np.r_[["yew"], y[1:]]) == model.importance(x, y, np.arange(180) > 0)


@needs("matplotlib")
def test_importance_from_the_command_line(cli, loans):
    arguments = "evaluate", "m", "loans.csv", "--importance"
    assert list(cli(*arguments, "--json").json["importance"]) == ["debt", "noise"]
    assert cli(*arguments, "--plot", "bars.svg").out.splitlines()[-2].split()[0] == "debt"
    assert "rise in loss" in Path("bars.svg").read_text("utf-8")


def assert_slopes(found, predict, moved, steps):
    """Against differences of `predict`. A few rows have a corner within the step."""
    measured = np.stack(
        [(predict(moved(at, h)) - predict(moved(at, -h))) / (2 * h) for at, h in steps.items()], -1
    )
    assert found.shape == measured.shape
    known = ~np.isnan(found)
    misses = np.abs(found - measured) / np.abs(measured).mean(axis=0)
    assert np.quantile(misses[known], 0.8) < 0.02


@pytest.mark.parametrize("recipe", ["table", "plain"])
@pytest.mark.parametrize(
    "options",
    [
        *({"loss": name} for name in FAMILY),
        *({"loss": name, "target_transform": "log"} for name in ("squared", "naive", "mixture")),
        {"loss": "quantile", "quantiles": (0.9, 0.2)},
    ],
    ids=str,
)
@without_signal
def test_input_gradients_of_a_table(recipe, options):
    x, signal = mixed_table()
    model = fastnet.train(x, target_for(options["loss"], signal), recipe=recipe, **options)
    x = mixed_table(150, seed=1)[0].query("coded > -9999")
    found = model.input_gradients(x)
    assert model.numeric_columns == NUMBERS
    assert (np.isnan(found.reshape(len(x), -1, 3)[:, 0]) == x[NUMBERS].isna()).all(axis=None)
    assert_slopes(
        found,
        model.predict if model.classes is None else model.predict_proba,
        lambda name, step: x.assign(**{name: x[name] + step}),
        {"size": 1, "gappy": 1e-3, "coded": 1e-3},
    )


@pytest.mark.parametrize("options", [{}, {"activation": "tanh"}, {"hidden": ()}], ids=str)
def test_input_gradients_of_an_array_with_two_classes(line, options):
    x, y = line[0] * [1, 100, 1], line[1] + np.random.default_rng(1).normal(0, 3, 3000) > 20
    model, rows = fastnet.train(x, y, **options), x[:100] + 0.01
    assert_slopes(
        model.input_gradients(rows),
        lambda rows: model.predict_proba(rows)[:, 1],
        lambda column, step: rows + step * np.eye(3)[column],
        {0: 1e-3, 1: 0.1, 2: 1e-3},
    )


@pytest.mark.filterwarnings("ignore::fastnet.errors.DataWarning")
@pytest.mark.parametrize("form", [np.array, pd.DataFrame])
def test_input_gradients_follow_the_compression_of_far_values(line, form):
    x, y = line[0].copy(), line[1]
    x[::97, 1] = -9999
    model, rows = fastnet.train(form(x), y, activation="tanh"), x[1:60] + np.array([14, 45, 0])
    assert_slopes(
        model.input_gradients(rows),
        model.predict,
        lambda column, step: rows + step * np.eye(3)[column],
        {0: 0.1, 1: 0.3, 2: 0.01},
    )


def test_input_gradients_of_a_linear_model_are_its_coefficients(line, rng):
    x, exposure = sparse.csr_array(line[0]), rng.uniform(1, 5, 3000)
    model = fastnet.train(x, np.column_stack([line[1], -3 * line[1]]), hidden=())
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(model.input_gradients, [x, x[:1], x[:7], x[:200]]):
            expected = np.broadcast_to(np.outer([1, -3], [2, -1, 0.5]), found.shape)
            np.testing.assert_allclose(found, expected, rtol=0.05)
    counts = rng.poisson(exposure * np.exp(line[0][:, 0] / 2))
    model = fastnet.train(x, counts, hidden=(), loss="poisson", exposure=exposure)
    found = model.input_gradients(x, exposure=exposure)[:, 0]
    np.testing.assert_allclose(found, model.predict(x, exposure=exposure) / 2, rtol=0.05)


@pytest.mark.parametrize("method", ["L-BFGS-B", "BFGS", "SLSQP"])
@pytest.mark.parametrize("options", [{}, {"recipe": "plain"}, {"activation": "silu"}], ids=str)
def test_scipy_finds_a_surrogates_minimum(method, options, rng):
    x, best = rng.uniform(-3, 3, (4000, 3)), np.array([1, -0.5, 0.2])
    model = fastnet.train(x, np.square(x - best).sum(axis=1), **options)
    result = optimize.minimize(
        lambda point: model.predict(point[None])[0],
        np.array([-2.0, 2, -2]),
        jac=lambda point: model.input_gradients(point[None])[0],
        method=method,
        bounds=None if method == "BFGS" else [(-3, 3)] * 3,
    )
    assert np.abs(result.x - best).max() < 0.25
