"""One suite over every error function, then the naive rule's identities and users' functions."""

import math
import pickle
import sys

import numpy as np
import pytest
import reference
from problems import LOSSES_AND_LINKS, outputs_per_target, random_targets

import fastnet

each_loss_and_link = pytest.mark.parametrize(("loss", "link"), LOSSES_AND_LINKS)


@fastnet.error_function
def cauchy(output, target):
    r = output - target
    return math.log1p(r * r) / 2, r / (1 + r * r)


def scores_and_targets(loss, link, rows, columns):
    rng = np.random.default_rng(rows)
    z = np.float32(2 * rng.normal(size=(rows, columns * outputs_per_target(loss))))
    return np.float64(z), np.float64(np.float32(random_targets(rng, loss, link, rows, columns)))


@each_loss_and_link
@pytest.mark.parametrize(("rows", "columns"), [(1, 2), (5, 17), (67, 1), (200, 10)])
def test_kernel_agrees_with_finite_differences(loss, link, rows, columns):
    z, t = scores_and_targets(loss, link, rows, columns + (link == "softmax"))
    losses, terms = fastnet.error_term(loss, z, t, link)
    np.testing.assert_allclose(losses, reference.row_losses(loss, link, z, t), rtol=2e-5, atol=2e-6)
    np.testing.assert_allclose(terms, reference.error_terms(loss, link, z, t), rtol=2e-4, atol=1e-5)


@each_loss_and_link
@pytest.mark.parametrize("size", [30, 100, 1e4])
def test_extreme_scores_stay_finite(loss, link, size):
    z, t = scores_and_targets(loss, link, 20, 3)
    assert all(
        np.isfinite(each).all() for each in fastnet.error_term(loss, np.sign(z) * size, t, link)
    )


def test_cross_entropy_is_exact_for_a_confident_miss():
    assert fastnet.error_term("cross_entropy", [[500, -500]], [[0, 1]])[0] == pytest.approx(1000)
    assert fastnet.error_term("cross_entropy", [[-500]], [[1]])[0] == pytest.approx(500)


@each_loss_and_link
def test_a_weight_of_two_is_the_row_twice(loss, link):
    rng = np.random.default_rng(0)
    x, t = rng.normal(size=(12, 3)), random_targets(rng, loss, link, 12, 2)
    counts, widths = np.arange(12) % 3, (3, 2 * outputs_per_target(loss))
    options = {
        "loss": loss,
        "output": link,
        "task": "regression",
        "scale": None,
        "batch_size": "full",
        "optimizer": "sgd",
        "lr": 0.02,
        "epochs": 5,
        "weights": [np.full(widths, 0.1)],
    }
    repeated = fastnet.train(x.repeat(counts, 0), t.repeat(counts, 0), **options)
    for factor in (1, 1000):
        weighted = fastnet.train(x, t, sample_weight=counts * factor, **options)
        np.testing.assert_allclose(weighted.weights[0], repeated.weights[0], atol=1e-6)


SKEWED = np.random.default_rng(0).gamma(2, 3, 2001)
NO_INPUTS = {"hidden": (), "batch_size": "full", "epochs": 1500, "lr": 0.03, "validation": 0}


@pytest.mark.parametrize(
    ("options", "optimum"),
    [
        ({"loss": "squared"}, SKEWED.mean()),
        ({"loss": "gaussian"}, SKEWED.mean()),
        ({"loss": "poisson"}, SKEWED.mean()),
        ({"loss": "gamma"}, SKEWED.mean()),
        ({"loss": "naive"}, np.median(SKEWED)),
        ({"loss": "absolute"}, np.median(SKEWED)),
        ({"loss": "huber", "huber_delta": 0.01}, np.median(SKEWED)),
        ({"loss": "huber", "huber_delta": 100}, SKEWED.mean()),
        ({"loss": "quantile", "quantiles": 0.9}, np.quantile(SKEWED, 0.9)),
        ({"loss": "quantile", "quantiles": (0.8, 0.1)}, np.quantile(SKEWED, (0.8, 0.1))),
        *(({"target_transform": each}, SKEWED.mean()) for each in ("log", "sqrt", 0.3, 2)),
        *(({"target_transform": each, "loss": "naive"}, np.median(SKEWED)) for each in ("log", -1)),
    ],
)
def test_a_net_with_no_inputs_learns_the_statistic(options, optimum):
    model = fastnet.train(np.zeros((len(SKEWED), 1)), SKEWED, **NO_INPUTS, **options)
    np.testing.assert_allclose(model.predict([[0]])[0], optimum, rtol=0.01)


def test_gaussian_with_no_inputs_learns_the_deviation():
    model = fastnet.train(np.zeros((len(SKEWED), 1)), SKEWED, loss="gaussian", **NO_INPUTS)
    assert reference.gaussian_spread(model.outputs([[0]])[0, 1]) == pytest.approx(
        1, 0.01
    )  # of the deviation


@pytest.mark.parametrize("counts", [(70, 30), (50, 30, 20)])
def test_cross_entropy_with_no_inputs_learns_the_class_shares(counts):
    x, y = np.zeros((100, 1)), np.repeat(range(len(counts)), counts)
    shares = fastnet.train(x, y, **NO_INPUTS).predict_proba([[0]])[0]
    np.testing.assert_allclose(shares, np.divide(counts, 100), atol=1e-3)
    balanced = fastnet.train(x, y, class_weight="balanced", **NO_INPUTS).predict_proba([[0]])
    np.testing.assert_allclose(balanced, 1 / len(counts), atol=1e-3)


def test_naive_times_the_error_is_the_squared_term():
    z, t = scores_and_targets("naive", "sigmoid", 30, 4)
    naive, squared = (fastnet.error_term(loss, z, t)[1] for loss in ("naive", "squared"))
    np.testing.assert_allclose(naive * abs(t - reference.sigmoid(z)), squared, atol=1e-6)
    assert fastnet.error_term("naive", [[0]], [[0.5]])[1] == 0


def test_naive_on_softmax_is_cross_entropy_times_twice_the_belief():
    z, t = np.random.default_rng(0).normal(size=(8, 4)), np.eye(4)[np.arange(8) % 4]
    naive, entropy = (
        fastnet.error_term(loss, z, t, "softmax")[1] for loss in ("naive", "cross_entropy")
    )
    belief = (t * reference.LINKS["softmax"](z)).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(naive, 2 * belief * entropy, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("sqared", [[0]], [[0]]), "did you mean 'squared'"),
        (("squared", [[0, 0]], [[0]]), "do not fit"),
        (("squared", [0], [0]), "n x k"),
        (("squared", [[np.nan]], [[0]]), "NaN"),
        (("cross_entropy", [[0, 0]], [[1, 1]]), "sum to 1"),
        (("cross_entropy", [[0]], [[1]], "linear"), "not on linear"),
        (("gamma", [[0], [0]], [[1], [0]]), "row 1 is 0"),
        (("gaussian", [[0]], [[1]]), "do not fit"),
    ],
)
def test_error_term_refuses_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        fastnet.error_term(*arguments)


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
