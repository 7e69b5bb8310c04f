"""With `groups`, no group is ever split."""

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet.options.choices import Choices
from fastnet.parsed.data import Data
from fastnet.parsed.holdout import choose_splitter
from tests.support.related_rows import coverage, keeps_whole, recorded_splits, visits

pytestmark = pytest.mark.filterwarnings("ignore:No signal")


def draw_folds(y, groups, share=0.2, members=5, task="classification", seed=0):
    data = Data.read(np.zeros((len(y), 1)), y, groups=groups)
    splitter = choose_splitter(data, Choices({"task": task, "seed": seed}))
    return splitter.split(np.arange(len(y)), share, members).folds


def test_the_score_and_the_intervals_hold_for_new_patients(rng):
    x, y = visits(rng, 300)
    model = fastnet.train(x[:1000], y[:1000], groups="patient")
    assert model.cv_scores["r2"] < 0.15
    assert coverage(model, x[1000:].drop(columns="patient"), y[1000:]) > 0.8
    assert "Left out column 'patient': it marks the groups." in model.summary()
    assert "The rows form 100 groups" in model.summary()


@pytest.mark.parametrize(("shared_noise", "expected"), [(1, 0.8 * 11 / 10), (0, 0.8)])
def test_few_groups_widen_intervals_only_if_their_rows_err_together(rng, shared_noise, expected):
    group = np.repeat(np.arange(10), 200)
    x = rng.normal(size=(2000, 2))
    y = x[:, 0] + shared_noise * np.linspace(-1, 1, 10)[group] + rng.normal(0, 0.2, 2000)
    model = fastnet.train(x, y, groups=group, members=10, validation=0.1)
    lower, upper = model.predict_interval(x, 0.8)
    assert expected - 0.025 < np.mean((lower <= y) & (y <= upper)) < expected + 0.06


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pd.Categorical, pd.DataFrame])
def test_labels_do_what_the_column_does(rng, form):
    x, y = visits(rng, 30)
    named = fastnet.train(x, y, groups="Patient", epochs=2)
    labelled = fastnet.train(x.iloc[:, :5], y, groups=form(x["patient"].tolist()), epochs=2)
    np.testing.assert_array_equal(named.predict(x), labelled.predict(x))


@pytest.mark.parametrize(("share", "members"), [(0.2, 10), (0.1, 1), (0.3, 4), (0.7, 2)])
def test_groups_of_any_size_stay_whole_in_folds_of_the_share_asked(rng, share, members):
    groups = rng.permutation(np.repeat(np.arange(200), rng.geometric(0.1, 200)))
    folds = draw_folds(rng.normal(size=len(groups)), groups, share, members, "regression")
    assert len(folds) == members
    assert keeps_whole(folds, groups)
    assert [len(fold.held_out) / len(groups) for fold in folds] == pytest.approx(
        [share] * members, abs=0.01
    )


def test_classes_are_as_balanced_as_the_groups_allow(rng):
    groups = np.repeat(np.arange(60), rng.integers(5, 30, 60))
    y = rng.random(len(groups)) < np.where(groups < 10, 0.7, 0.01)
    for fold in draw_folds(y, groups):
        assert y[fold.held_out].sum() == pytest.approx(y.sum() / 5, rel=0.15)


def test_the_seed_changes_the_rows_that_one_net_holds_out(rng):
    groups = np.repeat(np.arange(40), rng.integers(1, 90, 40))
    draws = (draw_folds(groups * 0.5, groups, 0.2, 1, "regression", seed) for seed in range(6))
    assert len({fold.held_out.tobytes() for (fold,) in draws}) > 2


def test_a_class_that_one_group_holds_alone_is_always_trained_on():
    groups = np.arange(110) // 10
    y = np.where(groups == 10, 2, np.arange(110) % 2)
    assert all(2 not in y[fold.held_out] for fold in draw_folds(y, groups))


def test_a_copy_ties_the_groups_that_it_appears_in(rng):
    x, y = visits(rng, 20)
    x.iloc[199, :5], y[199] = x.iloc[0, :5], y[0]
    with recorded_splits() as splits:
        fastnet.train(x, y, groups="patient", epochs=1)
    assert keeps_whole(splits[0].folds, x["patient"].replace("P19", "P0"))


def test_a_placeholder_in_every_group_ties_none(rng):
    x, y = visits(rng, 20)
    x.iloc[::10, :5], y[::10] = -9.0, 0
    with recorded_splits() as splits:
        model = fastnet.train(x, y, groups="patient", epochs=1)
    assert keeps_whole(splits[0].folds, x["patient"])
    assert {len(fold.held_out) for fold in splits[0].folds} == {40}
    assert "Copies" not in model.summary()


def test_a_categorys_mean_target_never_comes_from_its_own_group(rng):
    who = np.arange(900) // 3
    x = pd.DataFrame({"address": [f"house {n}" for n in who], "noise": rng.normal(size=900)})
    y = rng.normal(size=300)[who] + rng.normal(0, 0.1, 900)
    assert fastnet.train(x, y, groups=who).cv_scores["r2"] < 0.05


@pytest.mark.parametrize(
    ("groups", "said"),
    [
        ([0] * 60, "at least 3 groups"),
        ([0, 1] * 30, "at least 3 groups"),
        (list(range(59)), "each of the 60 rows"),
        ([None, *range(59)], "row 0, column 'groups' is empty"),
        ("patient", "a label for each row"),
        (True, "a column's name"),
    ],
)
def test_unusable_groups_are_refused(rng, groups, said):
    with pytest.raises((ValueError, TypeError), match=said):
        fastnet.train(rng.normal(size=(60, 2)), rng.normal(size=60), groups=groups)


def test_groups_that_are_the_classes_are_refused(blobs):
    with pytest.raises(ValueError, match="too few groups"):
        fastnet.train(*blobs, groups=blobs[1])


def test_compare_holds_out_whole_groups(rng):
    x, y = visits(rng)
    for rows, groups in ((x, "patient"), (x.iloc[:, :5], x["patient"])):
        found = fastnet.compare(rows, y, "squared", 1, groups=groups, members=1, lr=0.01)
        assert found["results"][0]["test"]["r2"] < 0.2


@pytest.mark.parametrize("members", [1, 3])
def test_the_command_line_takes_groups(cli, rng, members):
    x, y = visits(rng)
    x.assign(y=y).to_csv("t.csv", index=False)
    command = ("train", "t.csv", "--target", "y", "--members", members, "--json", "--groups")
    assert cli(*command, "patient").json["test"]["r2"] < 0.2
    assert cli(*command, "none").json["test"]["r2"] > 0.8
    assert "did you mean 'patient'" in cli(*command, "patiant").mistake
