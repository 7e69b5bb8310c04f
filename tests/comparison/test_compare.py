"""`compare` treats its candidates alike, and names a winner only on evidence."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet.comparison import trial
from fastnet.comparison.candidates import suitable_losses
from fastnet.comparison.trial import run_trial
from fastnet.options.choices import Choices
from fastnet.parsed.targets import Targets


def spy_on_training():
    return mock.patch.object(trial, "prepare", wraps=trial.prepare)


def test_all_candidates_get_the_same_rows_and_seeds(blobs):
    x, y = blobs
    with spy_on_training() as train:
        comparison = fastnet.compare(x, y, seeds=2, epochs=30, label_noise=0.4, test=(x, y))
    assert [each["loss"] for each in comparison["results"]] == [
        "cross_entropy",
        "squared",
        "naive",
        "naive:softmax",
    ]
    calls = train.call_args_list
    assert (
        len({(call.args[0].x.array.tobytes(), call.args[0].targets.y.tobytes()) for call in calls})
        == 1
    )
    searched = sum(len(each["rates_tried"]) for each in comparison["results"])
    assert [call.args[1]["seed"] for call in calls] == [0] * (4 + searched) + [1] * 8
    truth = dict(zip(map(bytes, x), y, strict=True))
    for data in (calls[0].args[0], calls[0].args[2]):
        rows, labels = data.x.array, data.targets.y
        assert np.mean([truth[bytes(row)] for row in rows] != labels) == pytest.approx(
            0.4, abs=0.02
        )
    assert comparison["results"][0]["test"]["accuracy"] > 0.8  # so the test labels are clean


def test_the_rate_is_chosen_without_the_test_rows(line):
    x, y = line
    first, second = (
        fastnet.compare(x, y, ["huber"], 1, epochs=2, test=(x, t)) for t in (y, 40 - y)
    )
    assert first["results"][0]["lr"] == second["results"][0]["lr"] > 0.01
    assert first["results"][0]["rates_tried"] == [0.003, 0.01, 0.03, 0.09]


def test_the_verdict_tells_a_lead_from_noise():
    rng = np.random.default_rng(0)
    x = rng.random((3000, 1))
    y = np.exp(4 * x[:, 0] + rng.normal(0, 0.3, 3000))
    comparison = fastnet.compare(
        x,
        y,
        ["squared", "squared:log", {"loss": "squared", "target_transform": "log"}],
        lr=0.01,
        epochs=20,
    )
    assert (comparison["metric"], comparison["best"]) == ("nll", "squared:log")
    assert [each["within_noise"] for each in comparison["results"]] == [False, True, True]
    assert "within the seeds' noise" in comparison["verdict"]


def test_a_diverged_run_is_reported_and_the_rest_go_on(line):
    wild = {"loss": "squared", "optimizer": "sgd", "lr": 1e4}
    broken, sound = fastnet.compare(*line, [wild, "naive"], seeds=2, epochs=5)["results"]
    assert (broken["test"], len(broken["diverged"])) == (None, 2)
    assert sound["test"]["r2"] > 0.9


def test_several_targets_match_by_name(line):
    x, y = line[0], pd.DataFrame({"p": line[1], "q": 100 * line[0][:, 0]})
    comparison = fastnet.compare(x, y, ["squared"], 1, lr=0.01, test=(x, y[["q", "p"]]))
    assert comparison["results"][0]["test"]["r2"] > 0.95


@pytest.mark.slow
def test_no_winner_is_named_where_there_is_nothing_to_learn(cli, rng):
    table = pd.DataFrame(rng.normal(size=(1500, 4)), columns=list("abcy"))
    for y in (table["y"], table["y"] > 1.5):
        table.assign(y=y).to_csv("t.csv", index=False)
        trial = cli("compare", "t.csv", "--target", "y", "--members", "1", "--json").json
        assert trial["best"] is None
        assert trial["verdict"].startswith("No winner")


def test_a_rare_class_is_judged_by_log_loss_where_accuracy_cannot_tell(rng):
    x = rng.uniform(-1, 1, (8000, 2))
    trial = fastnet.compare(x, rng.random(8000) < 0.02 * np.exp(2 * x[:, 0]), members=1)
    assert (trial["metric"], trial["best"]) in {
        ("log_loss", "cross_entropy"),
        ("log_loss", "squared"),
    }


@pytest.mark.parametrize("seeds", [1, 3])
def test_one_seeds_luck_does_not_choose_the_rate(seeds, line):
    def lucky(data, options):
        is_usual = options["lr"] == 0.01
        merit = 1 if is_usual else -5 if options["seed"] else 2 * (options["lr"] == 0.03)
        return run_trial(data, options)._replace(merit=(0, merit))

    with mock.patch("fastnet.comparison.executors.run_trial", lucky):
        (result,) = fastnet.compare(*line, ["squared"], seeds, members=1)["results"]
    assert (result["lr"], result["seeds"]) == (0.01, seeds)


@pytest.mark.parametrize(
    ("y", "own"),
    [
        ([-1.5, 2, 3], []),
        ([0, 1, 5], ["poisson", "negative_binomial"]),
        ([0, 0, 1500, 720], ["tweedie"]),
        ([0.5, 2, 3], ["squared:log", "gamma"]),
    ],
)
def test_the_losses_on_trial_suit_the_target(y, own):
    always = ["squared", "naive", "huber", "gaussian", "student", "mixture"]
    assert suitable_losses(Targets(np.array(y)), Choices({"task": "regression"})) == always + own


def test_a_far_target_is_named_even_at_weight_0_since_test_rows_have_no_weights(rng):
    x = rng.normal(size=(200, 2))
    y, weights = x[:, 0].copy(), np.ones(200)
    y[3], weights[3] = 1e6, 0
    with pytest.warns(fastnet.DataWarning, match="1000000 in row 3"):
        fastnet.compare(x, y, ["squared"], sample_weight=weights, seeds=1, lr=0.01, epochs=2)
