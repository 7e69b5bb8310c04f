"""Copies of a row are found, and stay in one fold."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import fastnet
from fastnet.options.choices import Choices
from fastnet.parsed.copies import with_copies
from fastnet.parsed.data import Data
from fastnet.parsed.holdout import TEST, hold_out
from tests.support.data_warnings import catch_data_warning
from tests.support.related_rows import coverage, keeps_whole, recorded_splits

REGRESSION = Choices({"task": "regression"})


def found_copies(x, y):
    data = with_copies(Data.read(x, y).surveyed(REGRESSION), REGRESSION)
    return np.arange(len(y)) if data.relations.copies is None else data.relations.copies


def slow_copies(x, y):
    """Apply the rule one row at a time, to a table that is not repeated as a whole."""
    rows = [(*cells, target) for cells, target in zip(x.tolist(), y.tolist(), strict=True)]
    distinct = set(rows)
    columns = [Counter(column) for column in zip(*distinct, strict=True)]
    firsts = []
    for number, row in enumerate(rows):
        shares = [counts[cell] / len(distinct) for counts, cell in zip(columns, row, strict=True)]
        others = sum(other[:-1] == row[:-1] and other != row for other in rows)
        expected = len(rows) * np.prod(shares) + others * shares[-1]
        firsts.append(rows.index(row) if expected < 0.01 else number)
    return firsts


@pytest.mark.parametrize("form", [np.asarray, np.uint8, np.asfortranarray, pd.DataFrame])
@pytest.mark.parametrize(("columns", "values"), [(2, 9), (6, 5), (12, 2), (40, 3)])
def test_the_search_agrees_with_the_plain_rule(rng, form, columns, values):
    rows = rng.integers(150, size=300)
    x, y = rng.integers(values, size=(150, columns))[rows], rng.integers(4, size=150)[rows]
    y[:20] = rng.integers(4, size=20)
    assert found_copies(form(x), y).tolist() == slow_copies(x, y)


def test_a_sparse_matrix_has_the_copies_of_its_dense_form(rng):
    rows = rng.integers(100, size=200)
    x = (rng.normal(size=(100, 50)) * (rng.random((100, 50)) < 0.2))[rows]
    y = rng.integers(2, size=100)[rows]
    assert found_copies(scipy.sparse.csr_array(x), y).tolist() == slow_copies(x, y)


def test_text_dates_and_blanks_are_compared_but_a_row_number_is_not(houses):
    x, y = houses
    twice = pd.concat([x, x], ignore_index=True).assign(number=np.arange(1200))
    assert found_copies(twice, np.tile(y, 2)).tolist() == [*range(600)] * 2


def test_rows_that_chance_makes_equal_are_not_copies(rng):
    bits = rng.integers(2, size=(400, 2))
    assert found_copies(bits, bits[:, 0] ^ bits[:, 1]).tolist() == list(range(400))
    blank_forms = np.vstack([rng.normal(size=(300, 8)), np.full((100, 8), -9)])
    assert found_copies(blank_forms, bits[:, 0]).tolist() == list(range(400))


def test_a_lookup_has_no_copies_however_it_is_repeated(rng):
    for keys in (np.tile(np.arange(200), 10), rng.integers(200, size=2000)):
        values = rng.normal(size=200)[keys]
        assert found_copies(keys[:, None], values).tolist() == list(range(2000))
    xor = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (50, 1))
    assert found_copies(xor, xor[:, 0] ^ xor[:, 1]).tolist() == list(range(200))


@pytest.mark.parametrize("times", [2, 3])
def test_a_table_of_categories_that_is_repeated_whole_is_copies(rng, times):
    x, y = rng.integers(4, size=(600, 6)), rng.integers(2, size=600)
    copies = found_copies(np.tile(x, (times, 1)), np.tile(y, times)).reshape(times, 600)
    assert (copies == copies[0]).all()


def test_many_copies_do_not_make_their_own_cells_look_common(rng):
    x, y = rng.normal(size=(600, 2)), np.arange(600) < 10
    rows = np.r_[np.arange(600), np.repeat(np.arange(10), 60)]
    assert found_copies(x[rows], y[rows]).tolist() == rows.tolist()


def test_a_placeholder_row_is_not_a_copy_though_the_rows_beside_it_are(rng):
    x, y = rng.normal(size=(600, 20)), rng.normal(size=600)
    rows = np.r_[np.arange(600), np.arange(1, 30), np.zeros(400, int)]
    assert found_copies(x[rows], y[rows]).tolist() == [*rows[:629], *range(629, 1029)]
    one_pair = np.r_[np.arange(600), 7]
    assert found_copies(x[one_pair], y[one_pair]).tolist() == one_pair.tolist()


@pytest.fixture
def tripled(rng):
    x = rng.normal(size=(400, 8))
    return np.tile(x, (3, 1)), np.tile(x[:, 0] + rng.normal(size=400), 3)


def test_copies_do_not_flatter_the_score_or_the_intervals(tripled, rng):
    model = fastnet.train(*tripled)
    new = rng.normal(size=(3000, 8))
    assert model.cv_scores["r2"] < 0.6  # The noise allows 0.5.
    assert coverage(model, new, new[:, 0] + rng.normal(size=3000)) > 0.86
    assert "Copies of other rows: 800." in model.summary()


def test_groups_false_takes_copies_as_independent_rows(tripled):
    model = fastnet.train(*tripled, groups=False)
    assert model.cv_scores["r2"] > 0.8
    assert "Copies" not in model.summary()


@pytest.mark.parametrize("options", [{"members": 1}, {"recipe": "plain"}, {"validation": 0.3}])
def test_every_kind_of_validation_keeps_copies_together(tripled, options):
    with recorded_splits() as splits:
        fastnet.train(*tripled, epochs=1, **options)
    assert keeps_whole(splits[0].folds, tripled[1])
    share = options.get("validation", 0.1)
    assert len(splits[0].folds[0].held_out) == pytest.approx(1200 * share, abs=3)


def test_test_rows_have_no_copy_among_the_training_rows(tripled):
    kept, held = hold_out(Data.read(*tripled), REGRESSION, 0.2, TEST)
    assert held.x.count == 240
    assert not set(kept.targets.y) & set(held.targets.y)


def test_compare_and_the_command_line_are_not_flattered(cli, tripled):
    x, y = tripled
    options = {"members": 1, "epochs": 60, "lr": 0.01, "dropout": 0, "sparsity": 0}
    assert fastnet.compare(x, y, "squared", 1, **options)["results"][0]["test"]["r2"] < 0.6
    pd.DataFrame(x).assign(y=y).to_csv("t.csv", index=False)
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    assert cli("train", "t.csv", "--target", "y", *flags, "--json").json["test"]["r2"] < 0.6


def test_an_oversampled_class_is_balanced_over_the_folds(rng):
    x = rng.normal(size=(600, 6))
    y = np.arange(600) < 30
    rows = np.r_[np.arange(600), np.repeat(np.arange(30), 12)]
    with recorded_splits() as splits:
        catch_data_warning(lambda: fastnet.train(x[rows], y[rows], epochs=1))
    assert keeps_whole(splits[0].folds, rows)
    assert {y[rows][fold.held_out].sum() for fold in splits[0].folds} == {6 * 13}
