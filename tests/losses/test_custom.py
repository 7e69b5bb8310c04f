"""Error functions that users write."""

import math
import pickle
import sys

import numpy as np
import pytest

import fastnet
from tests.support import reference
from tests.support.problems import scores_and_targets


@fastnet.error_function
def cauchy(output, target):
    r = output - target
    return math.log1p(r * r) / 2, r / (1 + r * r)


@pytest.mark.parametrize("link", ["sigmoid", "softmax", "linear"])
def test_a_custom_kernel_agrees_with_finite_differences(link):
    z, t = scores_and_targets("squared", link, 70, 3)
    losses, terms = fastnet.error_term(cauchy, z, t, link)
    np.testing.assert_allclose(losses, reference.row_losses("cauchy", link, z, t), atol=1e-5)
    np.testing.assert_allclose(terms, reference.error_terms("cauchy", link, z, t), atol=1e-5)


def test_a_wrong_slope_is_refused_with_its_point():
    with pytest.raises(ValueError, match=r"wrong at output=0.313, target=0: it returns 0.313"):
        fastnet.error_function(lambda output, target: ((output - target) ** 2, output - target))


def test_a_function_that_numba_cannot_compile_is_named():
    @fastnet.error_function
    def wordy(output, target):
        return float(f"{(output - target) ** 2:.17g}"), 2 * (output - target)

    with pytest.raises(TypeError, match="cannot compile"):
        fastnet.error_term(wordy, [[0]], [[0]])


def test_a_custom_function_trains_and_its_model_needs_no_code(line, tmp_path):
    x, y = line
    model = fastnet.train(x, y, loss=cauchy)
    assert model.evaluate(x, y)["rmse"] < 0.55
    assert pickle.loads(pickle.dumps(model)).evaluate(x, y) == model.evaluate(x, y)
    model.save(tmp_path / "model")
    loaded = fastnet.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(x), model.predict(x))
    assert "loss" not in loaded.evaluate(x, y)
    with pytest.raises(ValueError, match="custom error function 'cauchy'"):
        loaded.partial_fit(x, y)
    assert loaded.partial_fit(x, y, loss=cauchy).history == model.partial_fit(x, y).history


def test_a_function_decorated_again_sees_its_globals_anew():
    names = {"K": 1.0}
    exec("def scaled(o, t): return K * (o - t) ** 2 / 2, K * (o - t)", names)
    for names["K"] in (1.0, 5.0):
        loss = fastnet.error_function(names["scaled"])
        assert fastnet.error_term(loss, [[1]], [[0]], "linear")[1] == names["K"]


def test_partial_fit_uses_the_function_that_it_is_given(line):
    once = fastnet.error_function(lambda o, t: ((o - t) ** 2, 2 * (o - t)))
    twice = fastnet.error_function(lambda o, t: (2 * (o - t) ** 2, 4 * (o - t)))
    x, y = line[0][:40], line[1][:40]
    model = fastnet.train(x, y, loss=once, epochs=1, dropout=0)
    for loss in (once, twice):
        model.partial_fit(x, y, lr=1e-12, loss=loss)
    assert model.history[-1]["loss"] == pytest.approx(2 * model.history[-2]["loss"], 1e-5)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("rows", [slice(0, 40), slice(None)])
def test_a_custom_function_that_raises_stops_the_run(line, rows):
    @fastnet.error_function
    def picky(output, target):
        if target > 1.5:
            raise ValueError("bad target")
        return (output - target) ** 2 / 2, output - target

    for call in (
        lambda: fastnet.train(line[0][rows], line[1][rows], loss=picky),
        lambda: fastnet.error_term(picky, [[0], [0]], [[1], [2]], "linear"),
    ):
        with pytest.raises(
            ValueError, match=r"'picky' raised ValueError\('bad target'\) at output"
        ):
            call()
    assert fastnet.error_term(picky, [[0]], [[1]], "linear")[1] == -1


LAZY_LOSS = """
import numba
lazy import math
lazy from math import sqrt

@numba.njit
def root(size):
    return sqrt(size)

def loss(output, target):
    miss = output - target
    if abs(miss) > 1000:
        return math.log(root(abs(miss))), 0.5 / miss
    return miss * miss / 2, miss
"""


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports came with Python 3.15")
def test_a_custom_loss_may_use_a_lazy_import_that_the_slope_check_never_reaches():
    namespace = {}
    exec(LAZY_LOSS, namespace)
    loss = fastnet.error_function(namespace["loss"])
    losses, slopes = fastnet.error_term(loss, [[2000.0]], [[0.0]], "linear")
    assert (losses[0], slopes[0, 0]) == pytest.approx((np.log(2000) / 2, 0.5 / 2000))
