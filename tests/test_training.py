"""The epochs, history and callbacks of `fastnet.train`."""

import numpy as np
import pytest

import fastnet
from tests.support.marks import ignore_no_signal_warning
from tests.support.problems import Problem


def test_a_small_sigmoid_net_learns_a_curved_boundary():
    x = np.random.default_rng(0).random((1500, 2))
    y = x[:, 1] > 0.5 + 0.3 * np.sin(7 * x[:, 0])
    model = fastnet.train(x[:500], y[:500], hidden=(20, 20))
    assert model.evaluate(x[500:], y[500:])["accuracy"] > 0.95


@ignore_no_signal_warning
@pytest.mark.parametrize(("recipe", "overfit"), [("plain", 1.2), ("table", 1.05)])
def test_the_best_epoch_is_kept_when_the_epochs_run_out(recipe, overfit):
    x, y = np.split(np.random.default_rng(0).normal(size=(200, 9)), [8], axis=1)
    options = {"validation": (x[100:], y[100:]), "epochs": 400, "recipe": recipe}
    model = fastnet.train(x[:100], y[:100], bias=False, **options)
    losses = [epoch["validation_loss"] for epoch in model.history]
    assert losses[-1] > overfit * min(losses)
    assert model.evaluate(x[100:], y[100:])["loss"] == pytest.approx(min(losses), 1e-5)
    patient = fastnet.train(x[:100], y[:100], patience=5, **options)
    assert len(patient.history) == np.argmin([e["validation_loss"] for e in patient.history]) + 6


def test_a_short_last_batch_counts_by_its_rows():
    problem = Problem.make((3, 4, 2), 11)
    problem.row_weights = None
    model = problem.train(batch_size=10, epochs=1, lr=1e-12)
    assert model.history[0]["loss"] == pytest.approx(
        problem.net().losses(problem.x, problem.t).mean(), 1e-5
    )


def test_a_callback_can_stop_the_run(blobs):
    assert len(fastnet.train(*blobs, callback=lambda epoch: epoch["epoch"] == 3).history) == 3
