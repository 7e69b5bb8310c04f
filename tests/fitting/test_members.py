"""A model that is made of several nets."""

from unittest import mock

import numpy as np
import pytest

import fastnet
from fastnet.losses.family import FAMILY
from tests.support import reference
from tests.support.assertions import assert_same_bits
from tests.support.forcing import forced_engine
from tests.support.interrupts import interrupt_after
from tests.support.tables import binnable_table, expanded_inputs


@pytest.mark.parametrize("options", [{}, {"batch_size": 700}, {"recipe": "plain", "members": 3}])
def test_any_number_of_threads_gives_the_same_bits(shops, options):
    with forced_engine(), mock.patch("fastnet.fitting.run.POOL_WORK", 0):
        one, *others = (fastnet.train(*shops, epochs=4, threads=n, **options) for n in (1, 2, 7))
    for other in others:
        assert_same_bits(one, other)
        assert one.cv_scores == other.cv_scores


@pytest.mark.parametrize("jobs", [1, 6, 11])
@pytest.mark.parametrize("options", [{}, {"validation": 0}, {"members": 1}, {"loss": "gaussian"}])
def test_resuming_gives_the_same_bits(shops, options, jobs, tmp_path, monkeypatch):
    monkeypatch.setattr("fastnet.engine.layout.SWEPT_WEIGHTS", 2**15)  # several jobs in each epoch
    monkeypatch.setattr("fastnet.fitting.run.NOISY", 1.0)  # so that `relax` acts
    options, path = {"epochs": 12, "sample_weight": np.arange(1500) % 5} | options, tmp_path / "m"
    with interrupt_after(jobs), pytest.raises(KeyboardInterrupt):
        fastnet.train(*shops, checkpoint=path, **options)
    assert len(fastnet.load(path).history) < jobs
    resumed = fastnet.train(*shops, sample_weight=options["sample_weight"], resume=path)
    whole = fastnet.train(*shops, **options)
    assert_same_bits(resumed, whole)
    assert resumed.summary() == whole.summary()


@pytest.mark.filterwarnings("ignore:The targets are not whole")
@pytest.mark.parametrize("loss", sorted(FAMILY.keys() - {"cross_entropy"}))
@pytest.mark.sweep
def test_every_error_function_fits_saves_and_goes_on(shops, loss, tmp_path):
    x, y = shops
    model = fastnet.train(x[:1200], y[:1200], loss=loss)
    model.save(tmp_path / "m")
    loaded = fastnet.load(tmp_path / "m")
    assert (loaded.cv_scores, loaded.summary()) == (model.cv_scores, model.summary())
    np.testing.assert_array_equal(loaded.predict(x), model.predict(x))
    assert model.evaluate(x[1200:], y[1200:])["r2"] > 0.55
    lower, upper = model.predict_interval(x[1200:])
    assert 0.85 < np.mean((lower < y[1200:]) & (y[1200:] < upper)) < 0.96
    assert_same_bits(*(each.partial_fit(x[1200:], y[1200:]) for each in (loaded, model)))
    assert model.cv_scores is None


def test_a_member_is_a_whole_model(blobs, tmp_path):
    members = fastnet.train(*blobs, members=3).members
    members[1].save(tmp_path / "m")
    alone = fastnet.load(tmp_path / "m")
    assert (len(members), alone.config["members"], len(alone.members)) == (3, 1, 1)
    assert alone.partial_fit(*blobs).evaluate(*blobs)["accuracy"] > 0.97


@pytest.mark.filterwarnings("ignore::fastnet.DataWarning")
@pytest.mark.parametrize("hidden", [(), (7,), (64, 30, 9)])
def test_the_weights_are_the_members_side_by_side(hidden, rng):
    x, y = binnable_table(rng, 400, 3)
    model = fastnet.train(x, y, recipe="table", hidden=hidden, members=3, epochs=5)
    new = binnable_table(rng, 200, 3)[0].assign(n1=np.linspace(-300, 300, 200))
    new.loc[:20, ["few", "many"]] = "unseen"
    slow = reference.Net(model.weights, model.biases, ("relu",) * len(hidden), "squared", "linear")
    expected = slow.forward(expanded_inputs(model, new)[0])[1][-1]
    np.testing.assert_allclose(model.outputs(new), expected, rtol=1e-4, atol=1e-4)
    alone = np.array([member.outputs(new) for member in model.members])
    np.testing.assert_allclose(alone.mean(axis=0), expected, rtol=1e-4, atol=1e-4)
    assert alone.std(axis=0).min() > 0
