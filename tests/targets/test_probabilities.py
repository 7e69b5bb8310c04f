"""Class probabilities, their calibration, and the thresholds that turn them into labels."""

import numpy as np
import pytest

import fastnet
from tests.support import reference


@pytest.mark.parametrize("output", ["softmax", "sigmoid"])
def test_scores_near_minus_a_thousand_give_probabilities(blobs, output):
    start = {"weights": [np.zeros((4, 3))], "biases": [[-1000, -1001, -1003]]}
    model = fastnet.train(*blobs, output=output, epochs=1, lr=1e-12, **start)
    expected = reference.LINKS["softmax"](np.array([[0.0, -1, -3]]))
    np.testing.assert_allclose(model.predict_proba(blobs[0][:1]), expected, rtol=1e-3)


def test_the_threshold_lies_between_the_targets(blobs):
    x, y = blobs[0][:120], blobs[1][:120]
    model = fastnet.train(x, y, targets=(0, 0.4))
    assert (model.predict(x) == y).all()
    assert (model.classes[model.predict_proba(x).argmax(axis=1)] == y).all()


@pytest.mark.parametrize("loss", ["cross_entropy", "squared", "naive"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.sweep
def test_probabilities_are_calibrated_whatever_the_loss(loss, classes, rng):
    x = rng.normal(size=(6000, 3))
    y = (1.5 * x[:, :classes] + rng.gumbel(size=(6000, classes))).argmax(axis=1)
    shares = fastnet.train(x[:2000], y[:2000], loss=loss).predict_proba(x[2000:])
    hits = shares.argmax(axis=1) == y[2000:]
    assert shares.max(axis=1).mean() == pytest.approx(hits.mean(), abs=0.035)


def test_calibration_changes_no_label(rng):
    x = rng.normal(size=(600, 2))
    y = x[:, 0] + rng.normal(size=600) > 0
    options = {"loss": "naive", "targets": (0.2, 0.99), "epochs": 1, "lr": 0.1}
    raw, tempered = (fastnet.train(x, y, calibrate=each, **options) for each in (False, True))
    np.testing.assert_array_equal(raw.predict(x), tempered.predict(x))
    assert tempered.evaluate(x, y)["log_loss"] < raw.evaluate(x, y)["log_loss"]


def test_a_threshold_needs_two_classes_or_several_labels(blobs, line):
    for data, cause in ((blobs, "needs two classes"), (line, "regression")):
        with pytest.raises(ValueError, match=cause):
            fastnet.train(*data, epochs=1).predict(data[0], threshold=0.5)
    x = blobs[0]
    model = fastnet.train(x, (x > 0.5) * 1, epochs=2)
    shares = model.predict_proba(x)
    assert (model.predict(x, threshold=0.3) == (shares >= 0.3)).all()
    assert (model.predict(x, threshold={1: 0.3}) == (shares >= [0.5, 0.3, 0.5, 0.5])).all()


@pytest.mark.parametrize("form", ["two", "three", "multilabel"])
def test_nine_rows_give_no_certainty_until_more_arrive(rng, form):
    x = rng.normal(size=(1000, 3))
    y = {"two": x[:, 0] > 0, "three": x.argmax(axis=1), "multilabel": (x > 0) * 1}[form]
    model = fastnet.train(x[:9], y[:9])
    assert 0.08 < model.predict_proba(x).min() < model.predict_proba(x).max() < 0.88
    for _ in range(10):
        model.partial_fit(x, y)
    assert model.predict_proba(x).max() > 0.99
