"""Class labels of every form are learnt, and come back as they were given."""

import numpy as np
import pytest

import fastnet
from tests.support.assertions import assert_same_bits
from tests.support.data_warnings import catch_data_warning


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
    model = fastnet.train(x, several, validation=0, calibrate=False)
    assert model.config["output"] == "sigmoid"
    np.testing.assert_array_equal(model.predict(x), several)
    assert model.evaluate(x, several)["log_loss"] == pytest.approx(
        model.evaluate(x, several)["loss"], 1e-3
    )


def test_training_labels_that_look_alike_are_named(blobs):
    x, y = blobs[0], np.where(blobs[1] == "oak", "Ash", blobs[1])
    assert "'Ash' and 'ash' are two classes" in catch_data_warning(lambda: fastnet.train(x, y))[1]
    assert len(fastnet.train(x, y, classes=["Ash", "ash", "elm"]).classes) == 3


def test_a_class_with_a_single_row_is_named(blobs):
    x, y = blobs
    assert "single" not in fastnet.train(x, y, epochs=1).summary()
    y[0] = "yew"
    for recipe in ("table", "plain"):
        assert (
            "too few to learn from: 'yew'\n" in fastnet.train(x, y, recipe=recipe).summary() + "\n"
        )
