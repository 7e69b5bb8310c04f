"""Arrays of every kind, and the checks that stand between them and the kernels."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from problems import assert_same_bits, peak_bytes
from sklearn.feature_extraction.text import HashingVectorizer

import fastnet


def read_only(x):
    x = np.float32(x)
    x.flags.writeable = False
    return x


def unaligned(x):
    return np.frombuffer(b"\0" + np.float32(x).tobytes(), np.float32, offset=1).reshape(x.shape)


FORMS = {
    **{
        name: lambda x, name=name: x.astype(name)
        for name in ("f2", "f4", "f8", "g", ">f4", ">i2", "i8", "u4", "O")
    },
    "Fortran order": np.asfortranarray,
    "strided": lambda x: np.repeat(np.float32(x), 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "images": lambda x: x.reshape(-1, 28, 28),
    "lists": np.ndarray.tolist,
    "data frame": pd.DataFrame,
}


@pytest.mark.parametrize("options", [{}, {"optimizer": "sgd", "batch_size": 1}, {"hidden": ()}])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_an_array_gives_the_same_bits(mnist, form, options):
    x, y = mnist.x_train[:300], mnist.y_train[:300]
    options = {"hidden": (40,), "epochs": 2} | options
    expected, given = fastnet.train(x, y, **options), form(x)
    model = fastnet.train(given, y, **options)
    assert_same_bits(model, expected)
    np.testing.assert_array_equal(model.outputs(given), expected.outputs(x))
    np.testing.assert_array_equal(np.reshape(given, x.shape), x)


@pytest.mark.parametrize("batch_size", [128, "full"])
def test_uint8_is_never_copied_whole(mnist, batch_size):
    x, y = mnist.x_train, mnist.y_train
    fastnet.train(x[:99], y[:99], epochs=1)
    model, peak = peak_bytes(
        lambda: fastnet.train(x, y, hidden=(32,), epochs=1, batch_size=batch_size)
    )
    assert peak < x.nbytes / 3
    assert peak_bytes(lambda: model.predict(x))[1] < x.nbytes / 3


@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), (">f4", "C"), ("i4", "F")])
def test_a_memory_map_is_read_in_chunks(mnist, tmp_path, dtype, order):
    x, y = mnist.x_train, mnist.y_train
    np.save(tmp_path / "x.npy", x.astype(dtype, order))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    options = {"hidden": (16,), "epochs": 1, "optimizer": "sgd", "batch_size": 8, "threads": 2}
    expected = fastnet.train(x, y, **options)
    model, peak = peak_bytes(lambda: fastnet.train(mapped, y, **options))
    assert peak < mapped.nbytes / 3
    assert_same_bits(model, expected)


def test_a_sparse_matrix_is_never_made_dense():
    rng = np.random.default_rng(0)
    x = scipy.sparse.random_array((20_000, 100_000), density=1e-4, format="csr", rng=rng)
    y = rng.integers(2, size=20_000)
    model, peak = peak_bytes(lambda: fastnet.train(x, y, hidden=(8,), epochs=3, validation=0))
    assert peak < 100e6
    assert model.evaluate(x, y)["accuracy"] > 0.9


def test_duplicate_entries_add_up_and_the_matrix_is_untouched():
    x = scipy.sparse.csr_array(([1.0, 2, 3, 4], [1, 0, 1, 0], [0, 3, 4]), shape=(2, 2))
    model = fastnet.train(x, [0, 1], epochs=2)
    assert x.indices.tolist() == [1, 0, 1, 0]
    assert_same_bits(model, fastnet.train([[2, 4], [4, 0]], [0, 1], epochs=2, recipe="plain"))


@pytest.mark.parametrize(
    ("form", "part", "index", "value"),
    [
        ("csr", "indices", 3, 10**6),
        ("csr", "indices", 3, -1),
        ("csr", "indptr", 2, 10**6),
        ("csr", "indptr", -1, 10**6),
        ("csr", "indptr", 0, -5),
        ("csc", "indices", 3, 10**6),
        ("coo", "row", 3, 10**6),
        ("coo", "col", 3, -7),
    ],
)
def test_a_malformed_sparse_matrix_is_refused(blobs, form, part, index, value):
    model, x = fastnet.train(*blobs, epochs=1), scipy.sparse.csr_array(blobs[0]).asformat(form)
    getattr(x, part)[index] = value
    for call in (lambda: fastnet.train(x, blobs[1]), lambda: model.predict(x)):
        with pytest.raises(ValueError, match="malformed sparse"):
            call()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("form", [np.asarray, np.float32, scipy.sparse.csr_array])
@pytest.mark.parametrize("row", [0, 7, 99])
def test_a_non_finite_cell_is_named(mnist, value, form, row):
    x, y = np.float64(mnist.x_train[:100]), mnist.y_train[:100]
    model = fastnet.train(x, y, hidden=(40,), epochs=1)
    x[row, 783] = value
    x = form(x)
    for call in (fastnet.train, model.evaluate, model.partial_fit, lambda x, _: model.predict(x)):
        with pytest.raises(ValueError, match=f"row {row}, column 783"):
            call(x, y)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([1, 2], [0, 1], "reshape"),
        (np.zeros((0, 2)), [], "no rows"),
        (np.zeros((2, 0)), [0, 1], "no columns"),
        ([[1], [2, 3]], [0, 1], "rectangular"),
        ([["a"], ["b"]], [0, 1], "real numbers"),
        ([[1j], [2]], [0, 1], "real numbers"),
        (np.ma.masked_equal([[1], [2]], 2), [0, 1], "masked"),
        ([[1], [2]], [0, 1, 1], "2 rows"),
        ([[1], [2]], [0.5, np.nan], "row 1 is missing"),
        ([[1], [2]], ["a", None], "row 1 is missing"),
        ([[1], [2]], ["a", np.nan], "row 1 is missing"),
        ([[1], [2]], np.array(["a", 1], object), "mixture"),
        ([[1], [2]], [1, 1], "one class"),
    ],
)
def test_bad_data_is_refused(x, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fastnet.train(x, y)


def test_prediction_checks_its_rows(mnist):
    x = mnist.x_train[:500]
    model = fastnet.train(x, mnist.y_train[:500], hidden=(20,), epochs=1)
    assert model.predict(x[:0]).shape == (0,)
    with pytest.raises(ValueError, match="783 columns"):
        model.predict(x[:, 1:])
    for factor in (1 / 255, 255.0):
        with pytest.warns(fastnet.DataWarning, match="outside the training range"):
            model.predict(x * factor)


def test_hashed_text_trains_with_the_defaults(rng):
    y = rng.integers(3, size=600)
    texts = [" ".join(f"w{word}" for word in [*rng.integers(3000, size=9), -topic]) for topic in y]
    x = HashingVectorizer().transform([text.replace("-", "topic") for text in texts])
    model = fastnet.train(x[:400], y[:400])
    assert model.weights[0].shape == (2**20, 16)
    assert model.evaluate(x[400:], y[400:])["accuracy"] > 0.9


def test_leaving_out_unused_columns_changes_no_prediction(rng):
    x = scipy.sparse.random_array((300, 2**15), density=5e-4, format="csr", rng=rng)
    y, options = rng.normal(size=300), {"hidden": (4,), "epochs": 3}
    spared = fastnet.train(x[:200], y[:200], **options).partial_fit(x[200:], y[200:])
    with mock.patch("fastnet.fitting.live_columns.FEWEST_COLUMNS", 2**30):
        whole = fastnet.train(x[:200], y[:200], **options).partial_fit(x[200:], y[200:])
    assert (spared.weights[0] == 0).mean() > 0.5 > (whole.weights[0] == 0).mean()
    np.testing.assert_allclose(spared.predict(x), whole.predict(x), atol=1e-5)


@pytest.mark.parametrize(
    "x",
    [
        scipy.sparse.eye_array(200, 19_000_000, format="csr"),
        np.broadcast_to(np.int64(1), (200, 19_000_000)),
        np.broadcast_to(np.int64(1), (200, 21_000_000)),
    ],
    ids=["sparse", "dense", "too wide"],
)
def test_a_limit_refuses_before_taking_the_memory(x):
    def refused():
        with pytest.raises(ValueError, match="limit"):
            fastnet.train(x, np.arange(200) % 2)

    refused()  # imports what it needs
    assert peak_bytes(refused)[1] < 1e6
