"""Training skips the empty columns of a very wide sparse matrix."""

from unittest import mock

import numpy as np
import scipy.sparse
from sklearn.feature_extraction.text import HashingVectorizer

import fastnet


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
