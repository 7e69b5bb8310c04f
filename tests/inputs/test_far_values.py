"""Values far from the rest are compressed, but real trends and tails are kept."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import fastnet
from fastnet.inputs.far_values import Tails
from tests.support.assertions import assert_same_bits
from tests.support.marks import frame_and_array, ignore_far_values_warning


@ignore_far_values_warning
@frame_and_array
def test_a_linear_trend_goes_on(form, rng):
    x = rng.uniform(0, 10, (1000, 1))
    model, later = (
        fastnet.train(form(x), 3 * x[:, 0], hidden=(), recipe="plain"),
        np.c_[[-20, 11, 15, 20, 100]],
    )
    np.testing.assert_allclose(model.predict(form(later)), 3 * later[:, 0], rtol=0.01)


@ignore_far_values_warning
@frame_and_array
@pytest.mark.parametrize("options", [{}, {"hidden": ()}, {"activation": "relu"}])
def test_a_trend_never_turns_back(form, options, rng):
    x, later = rng.uniform(0, 10, (1000, 1)), np.c_[[-1e9, -50, -5, 5, 11, 20, 50, 1e3, 1e6, 1e9]]
    model = fastnet.train(form(x), 3 * x[:, 0], **options)
    predicted = model.predict(form(later))
    assert (np.diff(predicted) > 0).all()
    assert predicted.tolist() == [model.predict(form(row[None]))[0] for row in later]
    if form is pd.DataFrame:
        assert np.abs(predicted).max() < 1000


def test_compression_is_strictly_monotonic_and_exact_between_the_knees():
    far = np.logspace(1, 308, 500)
    values = np.concatenate([-far[::-1], np.linspace(-3, 4, 15), far])
    compressed = Tails(-3, 4, 1e-5).compress(values)
    assert (np.diff(compressed) > 0).all()
    np.testing.assert_array_equal(compressed[500:515], values[500:515])
    assert Tails(-3, 4, 2).compress(np.array([10.0])) == pytest.approx(4 + 2 * np.log(4))


@frame_and_array
@pytest.mark.parametrize("options", [{}, {"hidden": ()}])
def test_high_earners_differ(form, options, rng):
    rich = rng.random(10_000) < 0.008
    income = np.where(rich, rng.uniform(4e5, 2e6, 10_000), rng.normal(5e4, 1.2e4, 10_000))
    model, later = (
        fastnet.train(form(income[:, None]), 0.3 * income, **options),
        np.c_[[6e5, 1e6, 1.8e6]],
    )
    np.testing.assert_allclose(model.predict(form(later)), 0.3 * later[:, 0], rtol=0.05)


@frame_and_array
def test_a_real_tail_is_kept_where_the_target_has_other_causes(form, rng):
    rich = rng.random(10_000) < 0.008
    income = np.where(rich, rng.uniform(4e5, 2e6, 10_000), rng.normal(5e4, 1.2e4, 10_000))
    x, later = np.c_[income, rng.normal(size=10_000)], np.c_[[6e5, 1e6, 1.8e6], [0, 0, 0]]
    model = fastnet.train(form(x), x @ [1e-6, 1])
    np.testing.assert_allclose(model.predict(form(later)), [0.6, 1, 1.8], rtol=0.15)


COLUMNS = {
    "three codes": (lambda rng: rng.integers(1, 6, 4000) * 1.0, [-9999, -9998, -9997], 0.03),
    "two codes in a flag": (lambda rng: rng.integers(0, 2, 4000) * 1.0, [-9999, -8888], 0.02),
    "another unit": (lambda rng: rng.normal(50, 10, 4000), np.arange(3e4, 7e4, 1e3), 0.02),
    "a code": (lambda rng: rng.normal(size=4000), -9999, 0.03),
    "a common code": (lambda rng: rng.normal(size=4000), -9999, 0.2),
    "one typo": (lambda rng: rng.normal(size=4000), 1e12, 0.0005),
    "a fill value": (lambda rng: rng.normal(1e5, 10, 4000), 9.97e36, 0.01),
    "zero as a code": (lambda rng: rng.normal(1e5, 10, 4000), 0, 0.02),
    "a flag": (lambda rng: rng.integers(0, 2, 4000) * 1.0, -9999, 0.02),
    "mostly zeros": (lambda rng: rng.exponential(5, 4000) * (rng.random(4000) < 0.15), -9999, 0.01),
}


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(("make", "code", "share"), COLUMNS.values(), ids=COLUMNS)
@pytest.mark.sweep
def test_wild_cells_spare_the_other_rows(form, make, code, share, rng, tmp_path):
    x = np.column_stack([make(rng), rng.normal(size=4000)])
    y = 2 * (x[:, 0] - x[:, 0].mean()) / x[:, 0].std() + x[:, 1]
    x[: round(3000 * share), 0] = np.resize(code, round(3000 * share))
    before = x.copy()
    fastnet.train(form(x[:3000]), y[:3000]).save(tmp_path / "m")
    model = fastnet.load(tmp_path / "m")
    assert model.evaluate(form(x[3000:]), y[3000:])["r2"] > 0.98
    assert "Far values compressed" in model.summary()
    np.testing.assert_array_equal(x, before)


def test_wild_cells_give_the_same_bits_from_any_type(rng, tmp_path):
    x = np.float32(rng.normal(size=(500, 3)))
    y, x[::50, 1] = x.sum(axis=1), -9999
    np.save(tmp_path / "x.npy", x)
    expected = fastnet.train(x, y, epochs=3)
    for form in (np.float64(x), np.asfortranarray(x), np.load(tmp_path / "x.npy", mmap_mode="r")):
        assert_same_bits(fastnet.train(form, y, epochs=3), expected)


def test_rare_large_values_can_still_carry_the_signal():
    amount = np.random.default_rng(0).random(2000)
    amount[::150] = 50
    x = pd.DataFrame({"amount": amount})
    assert fastnet.train(x, amount > 30).evaluate(x, amount > 30)["accuracy"] == 1


@frame_and_array
@pytest.mark.parametrize("decades", [12, 30, 200])
def test_a_column_of_many_decades_keeps_its_small_values_apart(form, decades, rng):
    exponents = rng.uniform(-decades, 0, 2000)
    model = fastnet.train(form(10 ** exponents[:, None]), exponents / decades)
    probes = np.array([-0.9, -0.5, -0.1])
    x = form(10 ** (probes[:, None] * decades))
    np.testing.assert_allclose(model.predict(x), probes, atol=0.02)
    assert "logarithmic" in model.summary()
    slopes = model.input_gradients(x)[:, 0] * np.asarray(x)[:, 0] * decades * np.log(10)
    assert 0.3 < np.median(slopes) < 3


@frame_and_array
def test_rounding_is_not_signal(form, rng):
    values = rng.integers(-2, 3, 2000) + 0.3
    is_rounded = rng.random(2000) < 0.5
    x = np.where(is_rounded, (values + 0.1) - 0.1 + 1e-9, values)[:, None]
    model = fastnet.train(form(x - x.mean()), values + is_rounded)
    low, high = model.predict(form(np.c_[[0.3, 0.3 + 1e-9]] - x.mean()))
    assert abs(high - low) < 0.01
