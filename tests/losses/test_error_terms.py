"""Each built-in error function gives the right loss and error terms."""

import numpy as np
import pytest
from scipy import special, stats

import fastnet
from fastnet.losses.family import FAMILY
from tests.support import reference
from tests.support.problems import each_loss_and_link, scores_and_targets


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


@pytest.mark.parametrize("size", [0.01, 0.7, 3, 40, 9000])
def test_the_negative_binomial_kernel_keeps_its_digits_for_any_count(size):
    counts = np.array([0, 1, 2, 7, 300, 1e4, 1e6])[:, None]
    raws = np.linspace(-30, 30, 6001)
    raw = raws[np.abs(reference.bounded(raws, 0.005, 2, 10_000) - size).argmin()]
    z = np.float64(np.float32(np.c_[np.log(counts * 1.02 + 0.5), np.full(len(counts), raw)]))
    losses, terms = fastnet.error_term("negative_binomial", z, counts)
    exact = reference.bounded(z[:, 1:], 0.005, 2, 10_000)
    nll = -stats.nbinom.logpmf(counts, exact, exact / (exact + np.exp(z[:, :1])))
    left_out = special.gammaln(counts + 1) - special.xlogy(counts, counts) + counts
    np.testing.assert_allclose(losses, (nll - left_out)[:, 0], rtol=1e-3, atol=1e-5)
    expected = reference.error_terms("negative_binomial", "exp", z, counts)
    np.testing.assert_allclose(terms, expected, rtol=2e-3, atol=2e-4)


@pytest.mark.parametrize(
    ("loss", "options"),
    [
        ("mixture", {"components": 1}),
        ("mixture", {"components": 7}),
        ("tweedie", {"tweedie_power": 1.05}),
        ("tweedie", {"tweedie_power": 1.9}),
    ],
)
def test_a_losss_own_option_reaches_its_kernel(loss, options, rng):
    t, link = rng.gamma(1, size=(50, 2)), FAMILY[loss].value_link
    z = np.float64(rng.standard_normal((50, 6 * options.get("components", 0) or 2), np.float32))
    losses, terms = fastnet.error_term(loss, z, t, **options)
    options = {name: each for name, each in options.items() if name != "components"}
    np.testing.assert_allclose(
        losses, reference.row_losses(loss, link, z, t, **options), 1e-4, 1e-5
    )
    np.testing.assert_allclose(
        terms, reference.error_terms(loss, link, z, t, **options), 1e-3, 1e-4
    )
