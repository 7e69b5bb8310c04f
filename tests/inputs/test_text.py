"""A column of free text is an input."""

import warnings

import numpy as np
import pandas as pd
import pytest

import fastnet
from tests.support.assertions import assert_same_bits
from tests.support.data_warnings import catch_data_warning
from tests.support.interrupts import interrupt_after
from tests.support.marks import ignore_no_signal_warning
from tests.support.tables import reviews


def letters(first, count):
    return "".join(map(chr, range(first, first + count)))


@pytest.mark.parametrize(
    ("alphabet", "space"),
    [
        (letters(ord("a"), 26), " "),
        (letters(0x430, 32), " "),
        (letters(0x915, 20) + letters(0x93E, 8), " "),
        (letters(0x4E00, 500), ""),
        (letters(0xE01, 46), ""),
    ],
    ids=["Latin", "Cyrillic", "Devanagari", "Chinese", "Thai"],
)
def test_text_is_found_and_learnt_in_any_script(alphabet, space, rng):
    x, y = reviews(rng, 800, alphabet, space)
    model = fastnet.train(x[:600], y[:600])
    assert "Free text: review" in model.summary()
    assert model.evaluate(x[600:], y[600:])["accuracy"] > 0.95


@pytest.mark.parametrize(("kinds", "recipe"), [(2, "plain"), (20, "table"), (70, "table")])
def test_every_class_is_learnt(kinds, recipe, rng):
    x, y = reviews(rng, 2000, kinds=kinds)
    model = fastnet.train(x[:1600], y[:1600], recipe=recipe, task="classification", members=2)
    assert model.evaluate(x[1600:], y[1600:])["accuracy"] > 0.9


@ignore_no_signal_warning
@pytest.mark.parametrize("repeats", [1, 3])
def test_text_that_says_nothing_does_not_flatter_the_score(repeats, rng):
    x, _ = reviews(rng, 600)
    rows = np.arange(600).repeat(repeats)
    model = fastnet.train(
        x.iloc[rows].assign(a=rng.normal(size=600)[rows]), rng.normal(size=600)[rows]
    )
    assert model.cv_scores["r2"] < 0.05


@pytest.mark.parametrize("repeats", [1, 4])
def test_gaps_saving_importance_and_one_row(tmp_path, rng, repeats):
    x, y = reviews(rng, 300)
    if repeats > 1:  # Short texts that repeat are categories too.
        x["review"] = x["review"].str[:29]
    x, y = x.iloc[np.arange(300).repeat(repeats)].reset_index(drop=True), y.repeat(repeats)
    x = x.assign(review=x["review"].mask(x.index % 10 == 0), noise=rng.normal(size=len(x)))
    fastnet.train(x, y + rng.normal(0, 0.1, len(x)), groups=False).save(tmp_path / "m")
    model = fastnet.load(tmp_path / "m")
    assert next(iter(model.importance(x, y))) == "review"
    expected = model.predict(x)
    assert model.predict(x.iloc[1].to_dict()) == pytest.approx(expected[1], abs=1e-5)
    np.testing.assert_allclose(model.predict(x[:12]), expected[:12], atol=1e-5)
    shouted = x.assign(review=x["review"].str.upper().str.replace(" ", "  "))
    np.testing.assert_allclose(model.predict(shouted), expected, atol=1e-5)
    saved = (tmp_path / "m").read_bytes()
    assert not any(text[:9].encode() in saved for text in x["review"].dropna())
    model.partial_fit(x, y)


def test_short_phrases_are_text_only_if_named(rng):
    x, y = reviews(rng, 400)
    x["review"] = x["review"].str.replace(" ", "|")
    x["a"] = rng.normal(size=400)
    assert "Left out column 'review'" in catch_data_warning(lambda: fastnet.train(x, y))[1]
    assert fastnet.train(x, y, text="review").cv_scores["accuracy"] > 0.95


def test_text_with_no_word_in_common_still_trains():
    x = pd.DataFrame({"note": ["a", "b", None, "c"], "a": [1, 2, 3, 4]})
    assert np.isfinite(fastnet.train(x, [0.5, 1, 2, 3], text="note").predict({"note": "d", "a": 2}))


def test_a_run_on_text_resumes_and_ignores_the_number_of_threads(tmp_path, rng):
    x, y = reviews(rng, 300, kinds=3)
    with interrupt_after(3), pytest.raises(KeyboardInterrupt):
        fastnet.train(x, y, checkpoint=tmp_path / "m")
    assert_same_bits(fastnet.train(x, y, resume=tmp_path / "m"), fastnet.train(x, y, threads=1))


def test_a_sentence_that_repeats_does_not_flatter_the_score(rng):
    x, _ = reviews(rng, 400)
    rows = rng.permutation(np.arange(400).repeat(3))
    with warnings.catch_warnings(action="ignore", category=fastnet.DataWarning):
        model = fastnet.train(
            x.iloc[rows].assign(a=rng.normal(size=1200)), rng.normal(size=400)[rows]
        )
    assert model.cv_scores["r2"] < 0.25


def test_light_rows_and_wild_targets_do_not_hide_the_words(rng):
    x, y = reviews(rng, 1000)
    flipped, wild = np.arange(800) % 2 == 0, np.arange(800) % 100 == 0
    with warnings.catch_warnings(action="ignore", category=fastnet.DataWarning):
        weighted = fastnet.train(
            x[:800],
            np.where(flipped, 1.5 - y[:800], y[:800]),
            sample_weight=np.where(flipped, 1e-6, 1),
        )
        robust = fastnet.train(x[:800], y[:800] + 300.5 * wild, loss="huber")
    for model in (weighted, robust):
        assert np.corrcoef(model.predict(x[800:]), y[800:])[0, 1] > 0.7


def test_every_label_of_many_is_covered(rng):
    x, y = reviews(rng, 2000, kinds=70)
    labels = (y[:, None] == np.arange(70)) | (y[:, None] == np.arange(70) + 1)
    model = fastnet.train(x, labels * 1, members=1, epochs=60)
    assert model.predict(x)[:, 64:][labels[:, 64:]].mean() > 0.5
