"""`MLPClassifier` and `MLPRegressor` behave as scikit-learn's own estimators do."""

import pickle

import numpy as np
import pytest
from sklearn import neural_network
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastnet.sklearn import MLPClassifier, MLPRegressor
from tests.support.memory import peak_bytes

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{kind}_data": "repeated rows change the batches"
    for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore::fastnet.errors.DataWarning")
@parametrize_with_checks(
    [MLPClassifier(), MLPRegressor()], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_pipeline_grid_search_clone_and_pickle(blobs):
    pipeline = make_pipeline(StandardScaler(), MLPClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"mlpclassifier__loss": ["log_loss", "naive"]}, n_jobs=2).fit(
        *blobs
    )
    assert search.best_score_ > 0.98
    expected = search.predict_proba(blobs[0])
    for twin in (pickle.loads(pickle.dumps(search)), clone(search.best_estimator_).fit(*blobs)):
        np.testing.assert_array_equal(twin.predict_proba(blobs[0]), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "adam", "alpha": 3.0, "beta_1": 0.8, "epsilon": 1e-12},
        {"solver": "sgd", "alpha": 1.0, "learning_rate_init": 0.01, "activation": "logistic"},
        {"solver": "sgd", "nesterovs_momentum": False, "batch_size": 50, "activation": "tanh"},
    ],
)
@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_from_the_same_coefficients_it_takes_scikit_learns_steps(blobs, kind, options):
    x, y = blobs if kind is MLPClassifier else (blobs[0], blobs[0][:, :2] ** 2 / 9)
    options = {"max_iter": 8, "shuffle": False, "warm_start": True, "random_state": 0} | options
    theirs, ours = (
        getattr(neural_network, kind.__name__)(hidden_layer_sizes=(9,), **options).fit(x, y),
        kind((9,), **options).fit(x, y),
    )
    ours.coefs_, ours.intercepts_ = (
        [a.copy() for a in each] for each in (theirs.coefs_, theirs.intercepts_)
    )
    for estimator in (theirs, ours):
        estimator.fit(x, y)
    for a, b in zip(
        ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True
    ):
        np.testing.assert_allclose(a, b, atol=2e-5)
    np.testing.assert_allclose(ours.loss_curve_[8:], theirs.loss_curve_[8:], rtol=0.02)
    for name in ("n_iter_", "t_", "n_layers_", "n_outputs_", "out_activation_"):
        assert getattr(ours, name) == getattr(theirs, name)


def test_coefs_act_on_the_users_units(line):
    x, y = line[0] * 100 + 7, line[1] * 1000
    model = MLPRegressor(max_iter=30, random_state=0).fit(x, y)
    hidden = np.maximum(x @ model.coefs_[0] + model.intercepts_[0], 0)
    np.testing.assert_allclose(
        (hidden @ model.coefs_[1] + model.intercepts_[1])[:, 0], model.predict(x), 1e-5
    )
    assert model.loss_ == pytest.approx(np.mean((model.predict(x) - y) ** 2) / 2, 0.05)


def test_early_stopping_on_ones_own_validation_rows(line):
    x, y = line
    model = MLPRegressor(early_stopping=True, learning_rate_init=0.02, random_state=0)
    model.fit(x[:60], y[:60], X_val=x[60:], y_val=y[60:])
    assert len(model.validation_loss_curve_) == len(model.loss_curve_) == model.n_iter_ < 200
    assert model.score(x[60:], y[60:]) == pytest.approx(model.best_validation_score_)
    assert model.validation_scores_[-1] < model.best_validation_score_


def test_tol_max_iter_and_the_rate_policies(line):
    assert MLPRegressor(tol=10, n_iter_no_change=3).fit(*line).n_iter_ == 5
    with pytest.warns(ConvergenceWarning):
        MLPRegressor(max_iter=2).fit(*line)
    sgd = {"solver": "sgd", "random_state": 0, "tol": 10, "n_iter_no_change": 1}
    assert MLPRegressor(learning_rate="adaptive", **sgd).fit(*line).n_iter_ == 13
    slowed, steady = (
        MLPRegressor(learning_rate=each, **sgd).fit(*line) for each in ("invscaling", "constant")
    )
    assert slowed.loss_curve_[0] == steady.loss_curve_[0]
    assert slowed.loss_ > steady.loss_


def test_partial_fit_learns_from_chunks_that_lack_classes(blobs):
    x, y = blobs
    model = MLPClassifier(random_state=0, learning_rate_init=0.003)
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(x, y)
    for rows in np.split(np.arange(180), 3) * 40:
        model.partial_fit(x[rows], y[rows], classes=np.unique(y))
    assert model.score(x, y) > 0.97
    assert len(model.loss_curve_) == 120


def test_class_weight_and_dropout_take_effect():
    x, y = np.random.default_rng(0).normal(size=(400, 1)), np.arange(400) % 10 == 0
    plain, weighted, dropped = (
        MLPClassifier(random_state=0, **options).fit(x, y)
        for options in ({}, {"class_weight": {True: 100}}, {"dropout": 0.5})
    )
    assert plain.predict(x).mean() < 0.1 < 0.9 < weighted.predict(x).mean()
    assert dropped.loss_curve_[0] != plain.loss_curve_[0]


def test_what_fastnet_lacks_is_refused_by_name(blobs):
    with pytest.raises(ValueError, match=r"dropout=0.1 does not go with optimizer='lbfgs'"):
        MLPClassifier(solver="lbfgs", dropout=0.1).fit(*blobs)


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_scikit_learns_own_defaults_are_ours(kind, rng):
    theirs, x = getattr(neural_network, kind.__name__)().get_params(), rng.normal(size=(60, 2))
    assert theirs.items() <= kind().get_params().items()
    assert kind(**theirs).fit(x, (x[:, 0] > 0) * 1).score(x, (x[:, 0] > 0) * 1) > 0.5


def test_class_weight_can_be_switched_off_on_a_warm_start(rng):
    x, y = rng.normal(size=(400, 1)), np.arange(400) % 10 == 0
    net = MLPClassifier(random_state=0, class_weight={True: 100}, warm_start=True).fit(x, y)
    assert net.set_params(class_weight=None).fit(x, y).predict(x).mean() < 0.1


def test_activations_by_layer_survive_partial_fit(line):
    net = MLPRegressor((5, 4), ("logistic", "relu")).partial_fit(*line).partial_fit(*line)
    assert net.model_.config["activation"] == ("sigmoid", "relu")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_results_have_the_type_of_x(line, dtype):
    x, y = line[0].astype(dtype), line[1]
    regressor, classifier = (
        MLPRegressor(max_iter=1).fit(x, y),
        MLPClassifier(max_iter=1).fit(x, y > 20),
    )
    arrays = [regressor.predict(x), classifier.predict_proba(x), *regressor.coefs_]
    assert {array.dtype for array in arrays} == {np.dtype(dtype)}
    assert classifier.predict(x).dtype == bool


def test_one_validation_row_and_other_classes_are_refused(blobs):
    x, y = blobs
    with pytest.raises(ValueError, match="validation set is too small"):
        MLPRegressor(early_stopping=True).fit(x[:10], x[:10, 0])
    net = MLPClassifier(warm_start=True, max_iter=1).fit(x, y)
    for labels in (y[:120], np.char.upper(y[:120])):
        with pytest.raises(ValueError, match="same classes"):
            net.fit(x[:120], labels)


@pytest.mark.parametrize(("first", "size"), [(0.0, 1e4), (7.0, 1e-4)])
def test_partial_fit_leaves_a_constant_first_target(line, first, size):
    x, y = line[0], line[1] * size
    net = MLPRegressor(random_state=0).partial_fit(x[:100], np.full(100, first))
    for _ in range(10):
        net.partial_fit(x, y)
    assert net.score(x, y) > 0.9


def test_partial_fit_does_not_copy_the_history(line):
    x, y = line[0][:32], line[1][:32]
    net = MLPRegressor((2,), max_iter=20_000, n_iter_no_change=np.inf).fit(x, y).partial_fit(x, y)
    earlier = net.model_
    peaks = [peak_bytes(lambda: net.partial_fit(x, y))[1] for _ in range(2)]
    assert min(peaks) < 8 * 20_000 / 2  # in one of them a list may have had to grow
    assert net.best_loss_ == min(net.loss_curve_)
    assert [len(each.history) for each in (earlier.partial_fit(x, y), net.model_)] == [
        20_002,
        20_003,
    ]


def test_wild_cells_spare_the_other_rows_and_coefs_still_act_on_them(line):
    x, y = line[0] + [1000, 0, 0], line[1]
    x[:60, 0] = -9999
    net, x, y = MLPRegressor(random_state=0).fit(x, y), x[60:], y[60:]
    assert net.score(x, y) > 0.93
    hidden = np.maximum(x @ net.coefs_[0] + net.intercepts_[0], 0)
    np.testing.assert_allclose(
        (hidden @ net.coefs_[1] + net.intercepts_[1])[:, 0], net.predict(x), 1e-5
    )


def test_none_stands_for_a_parameters_default(blobs):
    options = {"max_iter": 5, "random_state": 0, "learning_rate": "cosine"}
    unset, usual = MLPClassifier(loss=None, dropout=None, **options), MLPClassifier(**options)
    assert unset.fit(*blobs).loss_curve_ == usual.fit(*blobs).loss_curve_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_momentum_of_1_and_one_weight_for_all_rows_are_accepted(blobs):
    estimator = MLPClassifier(solver="sgd", momentum=1.0, max_iter=30, random_state=0)
    expected = estimator.fit(*blobs).predict_proba(blobs[0])
    assert estimator.score(*blobs) > 0.9
    weighted = pickle.loads(pickle.dumps(estimator.fit(*blobs, sample_weight=2.0)))
    np.testing.assert_allclose(weighted.predict_proba(blobs[0]), expected, atol=1e-5)
