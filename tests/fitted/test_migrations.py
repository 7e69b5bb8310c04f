"""Models that were saved in every earlier format still open and give the same answers."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet.fitted.model_file import FORMAT_VERSION
from tests.support.data_warnings import catch_data_warning
from tests.support.drawings import drawn_digit
from tests.support.paths import FIXTURES


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", ["species", "mass"])
def test_a_model_of_every_format_version_opens_whole(version, name):
    folder, penguins = FIXTURES / f"format-{version}", fastnet.load_dataset("penguins")
    model, expected = fastnet.load(folder / f"{name}.npz"), pd.read_csv(folder / f"{name}.csv")
    table = penguins.x_test.assign(species=penguins.y_test)
    if name == "species":
        assert model.predict(table).tolist() == expected.pop("prediction").tolist()
        found = model.predict_proba(table)
    else:
        found = np.column_stack([model.predict(table), *model.predict_interval(table)])
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    complete = table.dropna()
    model.partial_fit(complete, complete[model.state.target_names[0]])
    assert len(model.history) == model.config["epochs"] + 1


@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_a_model_treats_far_cells_as_its_own_version_did(version):
    folder = FIXTURES / f"format-{version}"
    rows, model = pd.read_csv(folder / "wild.csv"), fastnet.load(folder / "wild.npz")
    predicted, said = catch_data_warning(lambda: model.predict(rows))
    np.testing.assert_allclose(predicted, rows["prediction"], rtol=1e-4)
    assert "'size'" in said


@pytest.mark.parametrize("version", range(3, FORMAT_VERSION + 1))
def test_a_model_of_many_categories_keeps_its_columns_origins(version):
    folder = FIXTURES / f"format-{version}"
    rows, model = pd.read_csv(folder / "towns.csv"), fastnet.load(folder / "towns.npz")
    np.testing.assert_allclose(model.predict(rows), rows["prediction"], rtol=1e-4)


@pytest.mark.parametrize("version", range(4, FORMAT_VERSION + 1))
def test_a_pickle_opens_as_its_file_does(version):
    folder = FIXTURES / f"format-{version}"
    rows, model = (
        pd.read_csv(folder / "towns.csv"),
        pickle.loads((folder / "towns.pkl").read_bytes()),
    )
    np.testing.assert_allclose(model.predict(rows), rows["prediction"], rtol=1e-4)


@pytest.mark.parametrize("version", range(5, FORMAT_VERSION + 1))
def test_each_noise_model_answers_as_its_own_version_did(version):
    folder = FIXTURES / f"format-{version}"
    for name, rows in pd.read_csv(folder / "noises.csv").groupby("model"):
        model, x = fastnet.load(folder / f"noise-{name}.npz"), rows[["x"]].to_numpy()
        given = {"exposure": rows["x"]} if name == "exposed" else {}
        found = np.c_[model.predict(x, **given), *model.predict_interval(x, **given)]
        np.testing.assert_allclose(found, rows[["prediction", "lower", "upper"]], rtol=1e-4)
        nll = model.evaluate(x, rows["y"], **given).get("nll", np.nan)
        assert nll == pytest.approx(rows["nll"].iloc[0], abs=1e-4, nan_ok=True)


def resume_saved_run(version, diamonds):
    """Finish the run saved in this format. Return its bookmark, the model and any warning."""
    rows = diamonds.x_train[["x", "y", "z"]], diamonds.y_train
    unfinished = fastnet.load(FIXTURES / f"format-{version}" / "unfinished.npz")
    with pytest.raises(ValueError, match="the data"):
        fastnet.train(rows[0] * 1.001, rows[1], resume=unfinished)
    return unfinished.state.bookmark, *catch_data_warning(
        lambda: fastnet.train(*rows, resume=unfinished)
    )


@pytest.mark.parametrize(
    ("version", "losses"),
    [
        (2, [0.1798285, 0.0725507]),
        (3, [0.1099513, 0.0651526]),
        (4, [0.1099513, 0.0651526]),
        (5, [0.1839913, 0.1021887]),
        (6, [0.1839913, 0.1021887]),
        (7, [0.1839913, 0.1021887]),
        (8, [0.1839913, 0.1021887]),
        (9, [0.1839913, 0.1021887]),
        (10, [0.1839913, 0.1021887]),
        (11, [0.1839913, 0.1021887]),
    ],
)
def test_an_unfinished_run_ends_as_it_would_have_in_its_own_version(version, losses, diamonds):
    bookmark, model, said = resume_saved_run(version, diamonds)
    assert bookmark.places[0].batch > 0
    assert [epoch["loss"] for epoch in model.history] == pytest.approx(losses, 1e-4)
    assert not said


def test_an_unfinished_run_of_format_1_starts_its_epoch_again_and_says_so(diamonds):
    bookmark, model, said = resume_saved_run(1, diamonds)
    assert bookmark.places[0][:2] == (0, 0)
    assert model.history[-1]["loss"] == pytest.approx(0.0725, 0.05)
    assert "start of its unfinished epoch" in said


def test_a_model_of_format_5_reads_pictures(rng):
    model = fastnet.load(FIXTURES / "format-5" / "digits.npz")
    assert model.predict([drawn_digit(digit, 9, rng) for digit in (0, 1, 3)]).tolist() == [0, 1, 3]


@pytest.mark.parametrize("version", range(8, FORMAT_VERSION + 1))
def test_a_model_of_an_array_compresses_far_values_as_its_own_version_did(version):
    folder = FIXTURES / f"format-{version}"
    rows, model = pd.read_csv(folder / "far-array.csv"), fastnet.load(folder / "far-array.npz")
    expected = rows.pop("prediction")
    predicted, said = catch_data_warning(lambda: model.predict(rows.to_numpy()))
    np.testing.assert_allclose(predicted, expected, rtol=1e-4, atol=1e-5)
    assert "column 0" in said
    assert "Far values compressed: column 3" in model.summary()


def test_a_model_of_format_10_goes_on_reading_hours_in_utc():
    folder = FIXTURES / "format-10"
    rows, model = pd.read_csv(folder / "half-days.csv"), fastnet.load(folder / "half-days.npz")
    np.testing.assert_allclose(model.predict(rows), rows["prediction"], atol=1e-5)


@pytest.mark.parametrize("version", range(11, FORMAT_VERSION + 1))
@pytest.mark.parametrize(("name", "form"), [("kinds", pd.DataFrame), ("gaps", np.asarray)])
def test_text_words_zones_and_gaps_are_read_as_in_their_own_version(version, name, form):
    folder = FIXTURES / f"format-{version}"
    rows, model = pd.read_csv(folder / f"{name}.csv"), fastnet.load(folder / f"{name}.npz")
    expected = rows.pop("prediction")
    np.testing.assert_allclose(model.predict(form(rows)), expected, rtol=1e-4, atol=1e-5)
