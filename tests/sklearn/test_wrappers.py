"""`FastnetClassifier` and `FastnetRegressor` offer `train` as scikit-learn estimators."""

import inspect

import numpy as np
import pytest
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastnet
from fastnet.sklearn import FastnetClassifier, FastnetRegressor
from tests.support.assertions import assert_same_bits
from tests.support.marks import ignore_no_signal_warning
from tests.support.related_rows import visits
from tests.support.tables import mixed_table

EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{form}_data": "batches and folds are drawn by row"
    for form in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore::fastnet.errors.DataWarning")
@parametrize_with_checks(
    [FastnetClassifier(), FastnetRegressor()], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
@pytest.mark.sweep
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("options", [{}, {"loss": "student", "hidden": 8, "drop": "when"}], ids=str)
def test_it_is_train_itself(options):
    x, y = mixed_table()
    estimator, model = FastnetRegressor(**options).fit(x, y), fastnet.train(x, y, **options)
    assert_same_bits(estimator.model_, model)
    assert (estimator.predict(x) == model.predict(x)).all()
    assert list(estimator.feature_names_in_) == list(x.columns)


def test_whole_numbers_follow_the_estimator(line):
    x, y = line[0], np.round(line[1] / 3)
    assert FastnetRegressor(epochs=1).fit(x, y).model_.classes is None
    assert (FastnetClassifier(epochs=1).fit(x, y).classes_ == np.unique(y)).all()


def test_help_lists_the_options():
    assert "members" in inspect.signature(FastnetClassifier).parameters
    assert "How many nets" in FastnetClassifier.__doc__


@ignore_no_signal_warning
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The score may not hold")
def test_scikit_learns_tools_take_raw_frames():
    x, signal = mixed_table()
    y, quick = np.where(signal > 0, "up", "down"), FastnetClassifier(members=2)
    assert cross_val_score(quick, x, y, cv=3, scoring="roc_auc").min() > 0.75
    search = GridSearchCV(FastnetRegressor(members=2), {"lr": [1e-7, 0.01]}, cv=2, n_jobs=2)
    assert search.fit(x, signal).best_params_ == {"lr": 0.01}
    assert CalibratedClassifierCV(quick, cv=2).fit(x, y).score(x, y) > 0.75
    falls = permutation_importance(quick.fit(x, y), x, y, random_state=0).importances_mean
    assert falls[0] > 0.05 > falls[5]


def test_a_polars_frame_gives_the_same_model():
    polars, (x, y) = pytest.importorskip("polars"), mixed_table()
    x, estimator = x[["size", "town"]], FastnetRegressor(epochs=3)
    other = polars.DataFrame(x.to_dict("list"))
    assert (
        estimator.fit(other, polars.Series(y)).predict(other) == estimator.fit(x, y).predict(x)
    ).all()


@ignore_no_signal_warning
@pytest.mark.parametrize("kind", [FastnetRegressor, FastnetClassifier])
def test_groups_come_by_name_in_fit_or_through_routing(kind, rng):
    x, y = visits(rng, 40)
    y = y > 0 if kind is FastnetClassifier else y
    named = kind(groups="patient", epochs=2).fit(x, y)
    groups = x.pop("patient")
    assert_same_bits(kind(epochs=2).fit(x, y, groups=groups).model_, named.model_)
    with config_context(enable_metadata_routing=True):
        given = {"cv": GroupKFold(2), "params": {"groups": groups}, "return_estimator": True}
        fitted = cross_validate(kind(epochs=2), x, y, **given)["estimator"]
    assert all("The rows form 20 groups" in each.model_.summary() for each in fitted)


def test_the_score_heeds_an_exposure(rng):
    x, exposure = rng.normal(size=(1500, 2)), rng.uniform(0.1, 20, 1500)
    y = rng.poisson(exposure * np.exp(0.3 * x[:, 0]))
    estimator = FastnetRegressor(loss="poisson", members=1)
    with config_context(enable_metadata_routing=True):
        assert cross_val_score(estimator, x, y, cv=2, params={"exposure": exposure}).min() > 0.7
        pipeline = make_pipeline(StandardScaler(), estimator).fit(x, y, exposure=exposure)
        assert pipeline.predict(x, exposure=exposure).sum() == pytest.approx(y.sum(), rel=0.05)
    estimator.fit(x, y, exposure=exposure)
    own = estimator.model_.evaluate(x, y, exposure=exposure)["r2"]
    assert estimator.score(x, y, exposure=exposure) == pytest.approx(own)
    with pytest.raises(ValueError, match="score needs one too"):
        estimator.score(x, y)


def test_an_array_gets_the_table_recipe_whatever_the_net(line):
    assert FastnetRegressor(hidden=8, epochs=1).fit(*line).model_.config["recipe"] == "table"
