"""Sparse matrices are checked, and are never changed or made dense."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import fastnet
from tests.support.assertions import assert_same_bits
from tests.support.marks import target_among_inputs
from tests.support.memory import peak_bytes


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


@target_among_inputs
def test_long_category_codes_in_a_sparse_matrix_stay_apart():
    x = np.c_[np.arange(90) % 3 + 2**53, np.ones(90, np.int64)]
    frame = pd.DataFrame({"code": pd.Categorical(x[:, 0]), "other": x[:, 1]})
    model = fastnet.train(frame, np.arange(90) % 3 + 0.5)
    np.testing.assert_array_equal(model.predict(scipy.sparse.csr_array(x)), model.predict(frame))


def test_a_year_beside_sparse_words_is_learnt_by_lazy_adam(rng):
    words = scipy.sparse.random_array((4000, 9000), density=0.002, format="csr", rng=rng).sign()
    year = rng.integers(1990, 2025, 4000)
    x = scipy.sparse.hstack([words, scipy.sparse.csr_array(year[:, None] * 1.0)], format="csr")
    y = (year - 2007) / 10 + rng.normal(0, 0.1, 4000)
    model = fastnet.train(x[:3000], y[:3000])
    assert model.config["optimizer"] == "lazy_adam"
    assert model.evaluate(x[3000:], y[3000:])["r2"] > 0.6  # Adam gets 0.65 too.
    np.testing.assert_allclose(model.predict(x[:5]), model.predict(x[:5].toarray()), atol=1e-4)
