"""Shapley values for each row."""

from itertools import product
from math import comb
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastnet
from fastnet.evaluation import explanation
from tests.support.marks import needs
from tests.support.tables import mixed_table, reviews, target_for


def exact_values(predict, row, background):
    """Apply Shapley's formula to every subset of a frame's columns."""
    names = list(background)
    subsets = list(product([False, True], repeat=len(names)))
    mixed = [
        background.assign(**{name: row[name] for name, on in zip(names, subset, strict=True) if on})
        for subset in subsets
    ]
    means = predict(pd.concat(mixed)).reshape(len(subsets), -1).mean(axis=1)
    worth = dict(zip(subsets, means, strict=True))
    return [
        sum(
            (worth[(*subset[:at], True, *subset[at + 1 :])] - worth[subset])
            / (len(names) * comb(len(names) - 1, sum(subset)))
            for subset in subsets
            if not subset[at]
        )
        for at in range(len(names))
    ]


@pytest.mark.filterwarnings("ignore::fastnet.errors.DataWarning")
@pytest.mark.parametrize("recipe", ["table", "plain"])
def test_the_values_are_near_the_exact_ones(recipe):
    x, signal = mixed_table()
    model = fastnet.train(x, np.exp(signal / 2), recipe=recipe)
    rows, background = x.dropna()[:3], x[100:130]
    found = model.explain(rows, background)
    exact = np.array([exact_values(model.predict, row, background) for _, row in rows.iterrows()])
    assert np.abs(found.values - exact).sum() < 0.05 * np.abs(exact).sum()
    assert found.feature_names == list(x)
    assert found.data.tolist() == rows.to_numpy().tolist()
    np.testing.assert_array_equal(model.explain(rows[1:2], background).values, found.values[1:2])


def test_the_values_add_up_for_every_kind_of_output(rng):
    x, signal = mixed_table()
    x = x.assign(review=reviews(rng, 600)[0]["review"])

    def totals(y, **options):
        model = fastnet.train(x, y, epochs=2, **options)
        found = model.explain(x[:20])
        assert found.values.shape[:2] == (20, x.shape[1])
        return model, found.base_values + found.values.sum(axis=1)

    for y, options in ((signal, {}), (np.c_[signal, -signal], {"loss": "mixture"})):
        model, found = totals(y, **options)
        np.testing.assert_allclose(found, model.predict(x[:20]), atol=1e-9)
    model, found = totals(target_for("cross_entropy", signal))
    np.testing.assert_allclose(found, model.predict_proba(x[:20]), atol=1e-9)
    model, found = totals(signal > 0)
    no, yes = model.predict_proba(x[:20]).T
    np.testing.assert_allclose(found, np.log(yes / no), atol=1e-9)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_linear_models_values_are_its_terms(line, form):
    x, y = line
    found = fastnet.train(form(x), y, hidden=()).explain(form(x[:50]))
    np.testing.assert_allclose(
        found.values, (x[:50] - x[:50].mean(axis=0)) * [2, -1, 0.5], atol=0.1
    )


@pytest.mark.parametrize("recipe", ["table", "plain"])
def test_a_single_row_is_compared_with_a_typical_one(rng, recipe):
    x = pd.DataFrame({"a": rng.lognormal(size=501), "b": rng.choice(list("pqqr"), 501), "c": 0})
    model = fastnet.train(x, x["a"] + (x["b"] == "p"), recipe=recipe, drop="c", validation=0)
    found = model.explain({"b": "p", "a": x["a"].median()})
    assert found.base_values == pytest.approx(model.predict({"a": x["a"].median(), "b": "q"}))
    np.testing.assert_allclose(found.values, [[0, 1, 0]], atol=0.15)


def test_a_long_job_reports_its_progress(line, capsys):
    model = fastnet.train(*line, epochs=1)
    capsys.readouterr()
    with mock.patch.object(explanation, "REPORT_SECONDS", -1):
        model.explain(line[0][:3], progress=False)
        assert not capsys.readouterr().err
        model.explain(line[0][:3])
    assert "Explained 2 of 3 rows" in capsys.readouterr().err


@needs("matplotlib")
@pytest.mark.parametrize("rows", [1, 30])
def test_predict_writes_and_draws_the_strongest_reasons(cli, houses, rows):
    x, y = houses
    model = fastnet.train(x, y, epochs=5, time=False)
    model.save("m")
    x[:rows].to_csv("t.csv", index=False)
    assert (
        cli("predict", "m", "t.csv", "--explain", 2, "--out", "p.csv", "--plot", "p.svg").status
        == 0
    )
    written, found = pd.read_csv("p.csv"), model.explain(x[:rows])
    assert list(written) == ["prediction", "reason_1", "effect_1", "reason_2", "effect_2"]
    strongest = np.abs(found.values).argmax(axis=1)
    assert written["reason_1"].tolist() == x.columns[strongest].tolist()
    np.testing.assert_allclose(written["effect_1"], found.values[np.arange(rows), strongest])
