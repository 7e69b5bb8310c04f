"""Users' error functions that have several outputs or read side columns."""

import io
import math
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastnet
from tests.support.marks import needs
from tests.support.policies import draw_policies

CENSORED = """
import math, fastnet

@fastnet.error_function(outputs=2, sides=1)
def censored(mean, log_spread, target, is_censored):
    precision = math.exp(-log_spread)
    r = (target - mean) * precision
    if not is_censored:
        return r * r / 2 + log_spread, -r * precision, 1 - r * r
    beyond = max(math.erfc(r / math.sqrt(2)) / 2, 1e-300)
    hazard = math.exp(-r * r / 2) / math.sqrt(2 * math.pi) / beyond
    return -math.log(beyond), -hazard * precision, -hazard * r
"""
exec(CENSORED, NAMES := {})
censored = NAMES["censored"]


@pytest.mark.parametrize(("rows", "targets"), [(1, 1), (70, 1), (70, 3)])
def test_a_likelihood_of_ones_own_agrees_with_scipys(rows, targets, rng):
    z, t = np.float32(rng.normal(0, 0.5, (rows, 2 * targets))), rng.normal(size=(rows, targets))
    flags = rng.integers(2, size=(rows, 1))

    def nll(z):
        noise = stats.norm(z[:, :targets], np.exp(z[:, targets:]))
        return -np.where(flags, noise.logsf(t), noise.logpdf(t) + math.log(2 * math.pi) / 2).sum(1)

    losses, terms = fastnet.error_term(censored, z, np.c_[t, flags])
    np.testing.assert_allclose(losses, nll(z), atol=1e-4)
    slopes = [(nll(z + step) - nll(z - step)) / 2e-6 for step in 1e-6 * np.eye(2 * targets)]
    np.testing.assert_allclose(terms, np.transpose(slopes), rtol=1e-3, atol=1e-4)


def test_a_censored_gaussian_sees_past_the_limit(line, tmp_path):
    x, y = line
    truth, seen, flags = 20 + x @ [2, -1, 0.5], np.minimum(y, 21), y > 21
    model, near = fastnet.train(x, seen, loss=censored, sides=flags), np.abs(truth - 21.3) < 0.3
    assert abs(np.mean(model.predict(x[near]) - truth[near])) < 0.1  # the recorded values: 0.4
    model.save(tmp_path / "m")
    loaded, scores = fastnet.load(tmp_path / "m"), model.evaluate(x, seen, sides=flags)
    np.testing.assert_array_equal(loaded.outputs(x), model.outputs(x))
    assert loaded.evaluate(x, seen, sides=flags)["r2"] == scores["r2"]
    assert pickle.loads(pickle.dumps(model)).evaluate(x, seen, sides=flags) == scores
    loaded.partial_fit(x, seen, sides=flags, loss=censored)
    with pytest.raises(ValueError, match="reads 1 side column"):
        model.evaluate(x, seen)
    with pytest.raises(ValueError, match="no intervals"):
        model.predict_interval(x)


@needs("matplotlib")
def test_the_command_line_hands_columns_to_a_custom_loss(cli, line):
    x, y = line
    Path("own.py").write_text(CENSORED, "utf-8")
    table = pd.DataFrame(x, columns=list("abc")).assign(y=np.minimum(y, 21), cut=y > 21)
    table.to_csv("t.csv", index=False)
    flags = ["--target", "y", "--loss", "own.py:censored", "--out", "m"]
    assert "but --side has 0" in cli("train", "t.csv", *flags).mistake
    assert cli("train", "t.csv", *flags, "--side", "cut").status == 0
    assert cli("evaluate", "m", "t.csv", "--plot", "p.png").status == 0
    assert pd.read_csv(io.StringIO(cli("predict", "m", "t.csv").out))["prediction"].max() > 22


def test_an_unscaled_likelihood_gets_the_targets_as_they_are(rng):
    @fastnet.error_function(scaled=False)
    def counted(log_mean, count):
        return math.exp(log_mean) - count * log_mean, math.exp(log_mean) - count

    x, y, _ = draw_policies("poisson", rng)
    model = fastnet.train(x, y, loss=counted, task="regression")
    assert np.exp(model.predict([[2]])) == pytest.approx(y[x[:, 0] == 2].mean(), rel=0.05)


def test_faults_in_a_likelihood_name_its_arguments():
    with pytest.raises(ValueError, match=r"by b is wrong at a=0.313, b=0.937, t=0"):
        fastnet.error_function(lambda a, b, t: (a * b, b, 2 * a), outputs=2)
    with pytest.raises(TypeError, match=r"must return \(loss, slope, slope\)"):
        fastnet.error_function(lambda a, b, t: (a, 1), outputs=2)

    @fastnet.error_function(outputs=2, sides=1)
    def picky(a, b, t, side):
        if side > 5:
            raise ValueError("too large")
        return a * a, 2 * a, 0

    with pytest.raises(ValueError, match=r"too large.* at a=1, b=2, t=3, side=6"):
        fastnet.error_term(picky, [[0, 0], [1, 2]], [[0, 0], [3, 6]])
