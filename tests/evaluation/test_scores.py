"""The scores that `evaluate` and cross-validation report."""

import numpy as np
import pytest

import fastnet
from tests.support.marks import ignore_no_signal_warning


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


@ignore_no_signal_warning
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


def test_the_cross_validated_score_does_not_see_what_was_learnt_by_heart(rng):
    x = rng.normal(size=(4500, 20))
    y = x[:, 0] + rng.normal(size=4500)
    model = fastnet.train(x[:500], y[:500])
    found, best = model.cv_scores["r2"], 1 - np.var(y[:500] - x[:500, 0]) / np.var(y[:500])
    assert best - 0.1 < found < best + 0.01
    assert found < model.evaluate(x[:500], y[:500])["r2"] - 0.02
    assert f"Cross-validated on 500 rows: R2 {found:.4f}" in model.summary()
    assert fastnet.train(x, y, epochs=1, validation=(x, y)).cv_scores is None
