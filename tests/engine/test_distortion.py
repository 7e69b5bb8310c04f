"""Images are distorted as the engine reads them for training."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.interpolate import RegularGridInterpolator

import fastnet
from fastnet.engine.distortion import Bank, Distortion, ImageLayout
from tests.support.data_warnings import catch_data_warning
from tests.support.forcing import OPERANDS, forced_engine
from tests.support.interrupts import interrupt_after
from tests.support.memory import peak_bytes

LAYOUTS = [(28, 28), (5, 37), (1, 20), (9, 1), (6, 7, 3), (6, 7, 2, True)]


def reference_tables(distortion, rng, count):
    """Return the pixel that each distorted pixel is read from, by SciPy's interpolation."""
    layout, tables = distortion.layout, []
    places = [np.linspace(0, 4, side) if side > 1 else [2] for side in layout[:2]]
    pixels = np.stack(np.meshgrid(*places, indexing="ij"), axis=2)
    numbers = layout.as_images(np.arange(layout.cells)[None])[0]
    for grid in distortion.draw_grids(rng, count):
        y, x = (RegularGridInterpolator([range(5)] * 2, np.float64(each))(pixels) for each in grid)
        y, x = (
            np.clip(a, 0, side - 1).round().astype(int)
            for a, side in ((y, layout[0]), (x, layout[1]))
        )
        tables.append(numbers[y, x])
    return np.array(tables)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("strength", [0, 1, 5])
def test_tables_agree_with_plain_interpolation(layout, strength):
    distortion = Distortion(layout := ImageLayout(*layout), strength)
    tables = np.empty((30, layout.cells), np.int32)
    distortion.fill(tables, np.random.default_rng(1))
    expected = reference_tables(distortion, np.random.default_rng(1), 30)
    assert np.mean(layout.as_images(tables) != expected) < 1e-3  # ties may round either way
    assert 0 <= tables.min() <= tables.max() < layout.cells
    assert (tables == np.arange(layout.cells)).all() == (strength == 0)


def images(rng, rows=40, shape=(6, 7)):
    return rng.integers(1, 255, (rows, *shape), np.uint8) * (rng.random((rows, *shape)) < 0.3)


@pytest.mark.parametrize("form", OPERANDS)
@pytest.mark.parametrize("batch_size", [1, 16, "full"])
@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_an_epoch_is_an_ordinary_one_on_the_distorted_rows(
    form, batch_size, optimizer, rng, monkeypatch
):
    monkeypatch.setattr("fastnet.engine.distortion.MOST_TABLES", 1)
    x, y = images(rng).reshape(40, -1), rng.normal(size=40)
    bank = Bank(Distortion(ImageLayout(6, 7), 3), 40, seed=5)
    bank.begin_epoch(0, 1)
    options = {"optimizer": optimizer, "batch_size": batch_size, "lr": 1e-4, "epochs": 1, "seed": 5}
    options |= {"image_shape": (6, 7), "scale": None, "hidden": 70, "validation": 0}
    with forced_engine(form):
        inside = fastnet.train(x, y, distort=3, **options)
        outside = fastnet.train(x[:, bank.tables[0]], y, **options)
    assert inside.history[0]["loss"] == pytest.approx(outside.history[0]["loss"], rel=1e-5)
    np.testing.assert_allclose(inside.weights[0], outside.weights[0], atol=1e-6)


def test_each_row_and_epoch_has_its_own_distortion_wherever_the_row_comes(rng):
    x, y = images(rng, 300), rng.normal(size=300)
    still = {"distort": 2, "lr": 1e-12, "epochs": 3, "validation": 0, "batch_size": 7}
    shuffled, in_order = (
        [epoch["loss"] for epoch in fastnet.train(x, y, shuffle=each, **still).history]
        for each in (True, False)
    )
    assert shuffled == pytest.approx(in_order, rel=1e-6)
    assert np.abs(np.diff(shuffled)).min() > 1e-5


@pytest.mark.parametrize("form", OPERANDS)
@pytest.mark.parametrize("batch_size", [1, 64, 600])
def test_threads_and_the_rows_type_change_no_bit(form, batch_size, rng):
    x, y = images(rng, 700).reshape(700, -1), rng.integers(3, size=700)
    options = {"distort": 1, "image_shape": (6, 7), "hidden": 130, "epochs": 2}
    with forced_engine(form):
        first, *others = (
            catch_data_warning(
                lambda rows=rows, threads=threads: fastnet.train(
                    rows, y, batch_size=batch_size, threads=threads, **options
                )
            )[0]
            for rows, threads in (
                (x, 1),
                (x, 2),
                (np.float32(x), 3),
                (np.float64(x), 1),
                (pd.DataFrame(x), 2),
            )
        )
        sparse = catch_data_warning(
            lambda: fastnet.train(scipy.sparse.csr_array(x), y, batch_size=batch_size, **options)
        )[0]
    for other in others:
        np.testing.assert_array_equal(other.weights[0], first.weights[0])
    np.testing.assert_allclose(sparse.weights[0], first.weights[0], atol=1e-4)


def test_resuming_changes_no_bit(mnist, tmp_path, monkeypatch):
    x, y, options = (
        mnist.x_train[:3000],
        mnist.y_train[:3000],
        {"recipe": "handwriting", "epochs": 3},
    )
    monkeypatch.setattr("fastnet.engine.partition.JOB_WORK", 2**22)
    with interrupt_after(7), pytest.raises(KeyboardInterrupt):
        fastnet.train(x, y, checkpoint=tmp_path / "m", **options)
    assert fastnet.load(tmp_path / "m").state.bookmark.places[0].batch > 0
    resumed, whole = fastnet.train(x, y, resume=tmp_path / "m"), fastnet.train(x, y, **options)
    np.testing.assert_array_equal(resumed.weights[0], whole.weights[0])
    assert resumed.partial_fit(x, y).history == whole.partial_fit(x, y).history


def test_validation_is_never_distorted_and_no_copy_is_made(mnist):
    pair, options = (mnist.x_test, mnist.y_test), {"distort": 3, "epochs": 1, "hidden": 32}
    fastnet.train(mnist.x_train[:200], mnist.y_train[:200], **options)
    model, peak = peak_bytes(
        lambda: fastnet.train(mnist.x_train, mnist.y_train, validation=pair, **options)
    )
    assert model.history[0]["validation_loss"] == pytest.approx(model.evaluate(*pair)["loss"], 1e-5)
    assert peak < mnist.x_train.nbytes / 2


@pytest.mark.parametrize("options", [{"distort": 0.5}, {"recipe": "handwriting"}])
def test_only_images_can_be_distorted(options, blobs):
    with pytest.raises(ValueError, match="needs images"):
        fastnet.train(*blobs, **options)
