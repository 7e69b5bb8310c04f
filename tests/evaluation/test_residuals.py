"""The residual check suggests a better loss only where there is one."""

import re

import numpy as np
import pytest

import fastnet
from tests.support.noise import draw_tweedie


def test_the_residual_check_names_a_remedy(diamonds, line):
    model = fastnet.train(diamonds.x_train, diamonds.y_train, epochs=10)
    assert (
        "target_transform='log'"
        in model.evaluate(diamonds.x_test, diamonds.y_test)["residual_check"]
    )
    x, y = line
    assert "residual_check" not in fastnet.train(x, y).evaluate(x, y)
    wild = y + np.random.default_rng(1).standard_t(2, len(y))
    assert "loss='huber'" in fastnet.train(x, wild).evaluate(x, wild)["residual_check"]


SYMPTOMS = {
    "two humps: try loss='mixture'": lambda r, m: (
        m + r.choice([-1, 1], len(m)) + r.normal(0, 0.3, len(m))
    ),
    "overdispersed.*'negative_binomial'": lambda r, m: r.negative_binomial(1, 1 / (1 + m)),
    "spike at zero.*'tweedie'": lambda r, m: np.round(500 * draw_tweedie(r, m, 4)),
    "heavy tails.*'student'": lambda r, m: m + r.standard_t(2, len(m)) / 4,
}


@pytest.mark.parametrize("advice", SYMPTOMS)
@pytest.mark.sweep
def test_the_residual_check_names_a_loss_that_ends_its_complaint(advice, rng):
    x = rng.uniform(-1, 1, (3000, 1))
    y = SYMPTOMS[advice](rng, np.exp(1 + x[:, 0]))
    said = fastnet.train(x, y, task="regression").cv_scores["residual_check"]
    assert re.search(advice, said)
    cured = fastnet.train(x, y, loss=re.search(r"loss='(\w+)'", said)[1])
    assert "residual_check" not in cured.cv_scores


@pytest.mark.parametrize("rows", [70, 400, 5000])
@pytest.mark.parametrize("noise", ["uniform", "normal", "rounded"])
@pytest.mark.sweep
def test_one_hump_draws_no_advice(noise, rows, rng):
    x = rng.uniform(-1, 1, (rows, 1))
    y = (
        20
        + 3 * x[:, 0]
        + (rng.uniform(-1, 1, rows) if noise == "uniform" else rng.normal(size=rows))
    )
    model = fastnet.train(x, np.round(y) if noise == "rounded" else y, task="regression")
    assert "residual_check" not in model.cv_scores
