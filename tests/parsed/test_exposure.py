"""An exposure scales each row's expected count or amount."""

import io

import numpy as np
import pandas as pd
import pytest

import fastnet
from tests.support import reference
from tests.support.data_warnings import catch_data_warning
from tests.support.policies import DRAWS, RATES, draw_policies
from tests.support.problems import outputs_per_target


@pytest.mark.parametrize("recipe", ["table", "plain"])
@pytest.mark.parametrize("loss", DRAWS)
@pytest.mark.sweep
def test_rates_are_recovered(loss, recipe, rng):
    x, y, years = draw_policies(loss, rng, 20_000)
    model = fastnet.train(x, y, loss=loss, exposure=years, recipe=recipe)
    np.testing.assert_allclose(model.predict([[0], [1], [2]]), RATES, rtol=0.05)
    expected = model.predict(x, exposure=years)
    np.testing.assert_allclose(expected, model.predict(x) * years, rtol=1e-5)
    np.testing.assert_allclose(model.predict(x, exposure=2), 2 * model.predict(x), rtol=1e-5)
    assert expected.sum() == pytest.approx(y.sum(), rel=0.002)
    lower, upper = model.predict_interval(x, exposure=years)
    assert 0.88 < np.mean((lower <= y) & (y <= upper)) < 0.98
    scores, constant = model.evaluate(x, y, exposure=years), years * y.sum() / years.sum()
    assert scores["rmse"] == pytest.approx(np.mean((expected - y) ** 2) ** 0.5)
    assert scores["baseline"]["mae"] == pytest.approx(np.abs(constant - y).mean(), rel=0.01)


@pytest.mark.parametrize("loss", DRAWS)
def test_a_step_adds_the_log_exposure_to_each_mean(loss, rng):
    x, t, years = rng.normal(size=(70, 3)), 1 + rng.poisson(2, (70, 2)), rng.uniform(0.2, 3, 70)
    weights = rng.normal(0, 0.2, (3, 2 * outputs_per_target(loss)))
    step = {
        "optimizer": "sgd",
        "lr": 0.1,
        "epochs": 1,
        "schedule": "constant",
        "batch_size": "full",
    }
    model = fastnet.train(
        x, t, loss=loss, exposure=years, weights=[weights], scale=None, validation=0, **step
    )
    z = x @ weights
    z[:, :2] += np.log(years / years.mean())[:, None]
    gradient = x.T @ reference.error_terms(loss, "exp", z, t) / 70
    np.testing.assert_allclose(model.weights[0], weights - 0.1 * gradient, atol=1e-5)


def test_the_exposures_unit_changes_only_the_rates(rng):
    x, y, years = draw_policies("poisson", rng)
    by_year, by_day = (fastnet.train(x, y, loss="poisson", exposure=years * k) for k in (1, 365))
    np.testing.assert_allclose(by_year.predict(x), 365 * by_day.predict(x), rtol=1e-3)


def test_an_exposure_alone_is_no_signal(rng):
    x, years = rng.normal(size=(2000, 2)), rng.uniform(0.1, 10, 2000)
    said = catch_data_warning(
        lambda: fastnet.train(x, rng.poisson(years), loss="poisson", exposure=years)
    )[1]
    assert "No signal" in said


def test_exposure_reaches_validation_rows_further_training_and_files(rng, tmp_path):
    (x, y, years), held = draw_policies("poisson", rng), draw_policies("poisson", rng, 1000)
    model = fastnet.train(x, y, loss="poisson", exposure=years, validation=held, dropout=0)
    best = min(epoch["validation_loss"] for epoch in model.history)
    assert model.evaluate(*held[:2], exposure=held[2])["loss"] == pytest.approx(best, abs=0.005)
    model.save(tmp_path / "m")
    loaded = fastnet.load(tmp_path / "m").partial_fit(x, y, exposure=years)
    np.testing.assert_allclose(loaded.predict([[0], [1], [2]]), RATES, rtol=0.12)


def test_a_model_without_exposure_refuses_one(rng):
    x, y, years = draw_policies("poisson", rng)
    model = fastnet.train(x, y, loss="poisson")
    for method, rows in (("predict", [x]), ("evaluate", [x, y]), ("partial_fit", [x, y])):
        with pytest.raises(ValueError, match="trained without exposure"):
            getattr(model, method)(*rows, exposure=years)


@pytest.mark.parametrize("order", ["yabe", "abey", "eyab", "aeyb"])
def test_a_file_with_no_header_keeps_its_columns_apart(cli, order, rng):
    x, y, years = draw_policies("poisson", rng, 300)
    table = pd.DataFrame({"a": x[:, 0], "b": rng.normal(size=300), "e": years, "y": y})[list(order)]
    table.to_csv("t.csv", index=False, header=False)
    table.drop(columns="y").to_csv("new.csv", index=False, header=False)
    places = ["--target", order.index("y"), "--exposure", order.index("e"), "--test", "t.csv"]
    assert cli("train", "t.csv", "--loss", "poisson", *places, "--out", "m").status == 0
    labelled, new = (cli("predict", "m", file) for file in ("t.csv", "new.csv"))
    assert (new.status, new.out) == (0, labelled.out)
    assert "each row's exposure" in new.err


def test_mistakes_with_exposure_are_named(rng):
    x, y, years = draw_policies("poisson", rng, 300)
    options = {"loss": "poisson", "epochs": 1}
    model = fastnet.train(x, y, exposure=years, **options)
    for call, message in [
        (lambda: fastnet.train(x, y, exposure=years), "needs a loss on the exp link"),
        (lambda: fastnet.train(x, y, exposure=years[1:], **options), "needs 300 too, not 299"),
        (lambda: fastnet.train(x, y, exposure=years * (y > 0), **options), "above 0.* 0 in row"),
        (lambda: fastnet.train(x, y, exposure=years, validation=(x, y), **options), "y, exposure"),
        (lambda: fastnet.train(x, y, sides=years, **options), "reads 0 side"),
        (lambda: model.predict(x, exposure=years * np.nan), "is nan in row 0"),
        (lambda: model.predict(x, exposure=np.c_[years, years]), "a number for each row"),
        (lambda: model.evaluate(x, y), "need theirs too"),
        (lambda: model.partial_fit(x, y), "need theirs too"),
        (lambda: fastnet.train(x, y + 0.5, epochs=1).predict(x, exposure=years), "exp link"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_compare_tries_the_losses_that_take_an_exposure(rng):
    x, y, years = draw_policies("negative_binomial", rng)
    trial = fastnet.compare(x, y, exposure=years * 10, seeds=1, members=1)
    assert [each["loss"] for each in trial["results"]] == ["poisson", "negative_binomial"]
    assert trial["best"] == "negative_binomial"


@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}])
def test_the_command_line_takes_the_exposure_from_a_column(cli, dialect, rng):
    x, y, years = draw_policies("poisson", rng)
    table = pd.DataFrame({"group": x[:, 0], "Years": years, "claims": y})
    table.to_csv("t.csv", index=False, **dialect)
    flags = ["--target", "claims", "--loss", "poisson", "--exposure", "years", "--out", "m"]
    assert "exposure (Years)" in cli("train", "t.csv", "--test", "t.csv", *flags).err
    model = fastnet.load("m")
    assert [column.name for column in model.state.encoding.columns] == ["group"]
    scores = model.evaluate(table, y, exposure=years)
    assert cli("evaluate", "m", "t.csv", "--json").json["nll"] == pytest.approx(scores["nll"])
    found = pd.read_csv(io.StringIO(cli("predict", "m", "t.csv", "--quantiles", "0.1,0.9").out))
    assert list(found) == ["prediction", "quantile_0.1", "quantile_0.9"]
    np.testing.assert_allclose(found["prediction"], model.predict(table, exposure=years))
    assert (found.iloc[:, 1:] == model.predict_quantiles(table, [0.1, 0.9], exposure=years)).all(
        axis=None
    )

    table[["group"]].to_csv("bare.csv", index=False)
    rates = cli("predict", "m", "bare.csv")
    assert "for an exposure of 1" in rates.err
    np.testing.assert_allclose(pd.read_csv(io.StringIO(rates.out)).squeeze(), model.predict(table))
    assert "years" in cli("predict", "m", "bare.csv", "--exposure", "years").mistake
    table.assign(Years=years * (table.index != 7)).to_csv("t.csv", index=False, **dialect)
    assert "is 0 on line 9" in cli("train", "t.csv", *flags).mistake
