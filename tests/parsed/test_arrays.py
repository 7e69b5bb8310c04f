"""Dense arrays of every kind are accepted without a copy, and bad ones are refused."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import fastnet
from tests.support.assertions import assert_same_bits
from tests.support.memory import peak_bytes


def read_only(x):
    x = np.float32(x)
    x.flags.writeable = False
    return x


def unaligned(x):
    return np.frombuffer(b"\0" + np.float32(x).tobytes(), np.float32, offset=1).reshape(x.shape)


ARRAY_FORMS = {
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
@pytest.mark.parametrize("form", ARRAY_FORMS.values(), ids=ARRAY_FORMS)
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
