"""A column's importance is the rise in loss when it is shuffled."""

from unittest import mock

import numpy as np
import pytest
from scipy import sparse

import fastnet
from fastnet.engine.predictor import Predictor
from tests.support.data_warnings import catch_data_warning
from tests.support.marks import ignore_no_signal_warning
from tests.support.tables import mixed_table, target_for


@pytest.mark.parametrize("recipe", ["table", "plain"])
@pytest.mark.parametrize("loss", ["cross_entropy", "mixture", "poisson"])
@ignore_no_signal_warning
def test_importance_is_the_rise_in_loss_of_a_shuffled_frame(recipe, loss, rng):
    x, signal = mixed_table()
    x, y, weights = x.assign(unused=1.0), target_for(loss, signal), rng.random(600)
    model = fastnet.train(x, y, loss=loss, recipe=recipe, drop="unused", epochs=8)
    found, order = model.importance(x, y, weights, repeats=1, seed=4), np.random.default_rng(4)
    order, usual = order.permutation(600), model.evaluate(x, y, weights)["loss"]
    for name in x:
        shuffled = x.assign(**{name: x[name].to_numpy()[order]})
        rise = model.evaluate(shuffled, y, weights)["loss"] - usual
        assert found[name] == pytest.approx(rise, abs=1e-6)
    assert list(found.values()) == sorted(found.values(), reverse=True)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_an_arrays_importance_goes_by_position(line, form):
    x, y = form(line[0]), line[1]
    found = fastnet.train(x, y, hidden=()).importance(x, y)
    expected = np.array([2, -1, 0.5]) ** 2 / y.var()  # half of twice each term's variance
    assert found == pytest.approx(dict(enumerate(expected)), rel=0.1)
    assert (form(line[0]) != x).sum() == 0


def test_importance_warns_once_and_skips_new_labels(blobs):
    x, y = blobs
    model = fastnet.train(x, y, epochs=5)
    assert "far outside" in catch_data_warning(lambda: model.importance(x * 1000, y))[1]
    assert model.importance(x, np.r_[["yew"], y[1:]]) == model.importance(x, y, np.arange(180) > 0)


def test_sparse_rows_give_what_dense_ones_do_and_only_changed_rows_are_scored(rng):
    x = sparse.random_array((300, 400), density=0.01, format="csr", rng=rng)
    y, weights = x[:, :50].sum(axis=1) + rng.normal(0, 0.01, 300), rng.random(300)
    model = fastnet.train(x, y, hidden=8, epochs=3)
    with mock.patch.object(
        Predictor, "forward", autospec=True, side_effect=Predictor.forward
    ) as spy:
        found = model.importance(x, y, weights, repeats=1)
    assert sum(
        stop - first for _, _, first, stop in (call.args for call in spy.call_args_list)
    ) <= (300 + 2 * x.nnz)
    assert found == pytest.approx(model.importance(x.toarray(), y, weights, repeats=1), abs=1e-6)
