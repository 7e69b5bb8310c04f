"""What is taken for images, classes, identifiers and amounts, and what is not."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from problems import heard
from test_datasets import idx

import fastnet


def image_shape(x, **options):
    model = fastnet.train(x, np.arange(len(x)) % 2, hidden=(2,), epochs=1, **options)
    assert ("images of" in model.summary()) == bool(model.config["image_shape"])
    return model.config["image_shape"]


def test_digits_are_images_unless_the_caller_says_not(mnist):
    x = mnist.x_train[:300]
    for form in (x, x[:20], x / 127.5 - 1, 255 - x, x > 100, pd.DataFrame(x)):
        assert image_shape(form) == (28, 28)
    assert image_shape(x, image_shape=False) is False
    assert image_shape(pd.DataFrame(x).assign(note="a"), drop="note") == (28, 28)


NOT_IMAGES = {
    "counts": lambda rng: rng.integers(0, 1000, (500, 256)),
    "few rows": lambda rng: rng.random((20, 64)),
    "ratings with one cause": lambda rng: (
        rng.integers(3, size=(500, 1)) + rng.integers(3, size=(500, 49))
    ),
    "a series": lambda rng: np.tanh(np.cumsum(rng.normal(size=(500, 256)), axis=1)),
}


@pytest.mark.parametrize("make", NOT_IMAGES.values(), ids=NOT_IMAGES)
def test_a_square_table_is_not_an_image_unless_the_caller_says_so(make, rng):
    x = make(rng)
    side = int(x.shape[1] ** 0.5)
    assert image_shape(x) is image_shape(pd.DataFrame(x)) is False
    assert (
        image_shape(x.reshape(-1, side, side))
        == image_shape(x, image_shape=(side, side))
        == (side, side)
    )
    with pytest.raises(ValueError, match="does not fit"):
        image_shape(x, image_shape=(5, 3))


def test_a_flag_among_counts_is_learnt(rng):
    x = np.column_stack([rng.integers(0, 1000, (3000, 255)), rng.integers(0, 2, 3000)])
    model = fastnet.train(x[:2000], x[:2000, -1])
    assert model.evaluate(x[2000:], x[2000:, -1])["accuracy"] == 1


def test_idx_files_hold_images(cli, rng):
    Path("train-images-idx3-ubyte").write_bytes(idx(rng.integers(0, 255, (40, 3, 5), np.uint8)))
    Path("train-labels-idx1-ubyte").write_bytes(idx(np.uint8(np.arange(40) % 2)))
    assert "images of 3 x 5" in cli("train", ".", "--epochs", 1).err
    assert "images of" not in cli("train", ".", "--epochs", 1, "--image-shape", "none").err


def task_of(y):
    return fastnet.train(np.zeros((len(y), 1)), y, epochs=1, validation=0).config["task"]


@pytest.mark.parametrize(
    ("labels", "rows"),
    [
        (range(10), [50] * 10),
        (range(10), [1] * 10),
        ([-1, 1], [990, 10]),
        ([2, 4], [70, 30]),
        ([1, 2, 3], [700, 200, 100]),
        ([0, 1, 2], [950, 35, 15]),
        ([0, 1, 2, 3], [600, 250, 100, 50]),
        ([0, 1, 2, 3], [60, 60, 60, 1]),
        ([3, 5, 8], [40] * 3),
        ([1, 2, 3, 5, 6, 7], [70, 76, 17, 13, 9, 29]),
        (range(1, 8), [2118, 2833, 358, 27, 95, 174, 205]),
    ],
)
def test_class_codes_need_no_task(labels, rows):
    assert (
        task_of(np.repeat(labels, rows))
        == task_of(np.repeat(labels, rows) * 1.0)
        == "classification"
    )


AMOUNTS = {
    "rare events": lambda rng, n: rng.poisson(0.3, n),
    "counts": lambda rng, n: rng.poisson(0.8, n),
    "larger counts": lambda rng, n: rng.poisson(4, n),
    "capped visits": lambda rng, n: np.minimum(rng.negative_binomial(0.7, 0.2, n), 15),
    "many zeros": lambda rng, n: (rng.random(n) < 0.4) * rng.poisson(4, n),
    "steps": lambda rng, n: rng.integers(1, 9, n) * 500,
    "small steps": lambda rng, n: rng.integers(0, 4, n) * 5,
    "doublings": lambda rng, n: 2 ** rng.integers(0, 5, n),
    "years": lambda rng, n: rng.integers(2010, 2020, n),
}


@pytest.mark.parametrize("rows", [300, 5000])
@pytest.mark.parametrize("make", AMOUNTS.values(), ids=AMOUNTS)
def test_counts_and_steps_are_never_taken_for_classes(make, rows, rng):
    y = make(rng, rows)
    with pytest.raises(ValueError, match="task='regression'"):
        task_of(y)
    assert task_of(pd.Series(y, dtype="category")) == "classification"


def test_a_few_prices_are_amounts():
    assert task_of(np.array([210_000, 185_500, 320_000, 99_000, 150_000])) == "regression"


def left_out(rng, name, values, **options):
    x = pd.DataFrame({name: values, "z": rng.normal(size=len(values))})
    model, said = heard(lambda: fastnet.train(x, x["z"], epochs=1, **options))
    assert (f"Left out column {name!r}" in model.summary()) == (f"Left out column {name!r}" in said)
    return bool(said)


IDENTIFIERS = {
    "a count": lambda rng: np.arange(1, 201),
    "floats": lambda rng: np.arange(200.0),
    "with a gap": lambda rng: np.append(np.arange(199), np.nan),
    "a row entered twice": lambda rng: np.append(np.arange(199), 5),
    "shuffled": lambda rng: 10_001 + rng.permutation(200),
    "a sample of the rows": lambda rng: np.sort(rng.permutation(900)[:200]),
    "names": lambda rng: [f"call {row}" for row in range(200)],
}


@pytest.mark.parametrize("make", IDENTIFIERS.values(), ids=IDENTIFIERS)
def test_an_identifier_is_left_out_unless_it_is_kept(make, rng):
    assert left_out(rng, "image", make(rng))
    assert not left_out(rng, "image", make(rng), keep="Image")


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("row_count", lambda rng: rng.choice(10**7, 400, replace=False)),
        ("id", lambda rng: rng.integers(0, 50, 400)),
        ("dose", lambda rng: np.arange(0, 1000, 5)),
        ("season", lambda rng: np.arange(1950, 2020)),
        ("sold", lambda rng: pd.date_range("2020", periods=1000).strftime("%Y%m%d").astype(int)),
        ("day", lambda rng: np.arange(200)),
    ],
)
def test_a_measurement_is_kept_whatever_its_name(name, make, rng):
    assert not left_out(rng, name, make(rng))


def test_an_empty_column_is_named_and_a_lone_count_is_kept(rng):
    assert left_out(rng, "note", [None] * 100)
    x, y = pd.DataFrame({"n": range(200), "z": 0}), np.arange(200) * 0.5
    assert fastnet.train(x, y).evaluate(x, y)["r2"] > 0.99


@pytest.mark.filterwarnings("default::fastnet.errors.DataWarning")
@pytest.mark.parametrize("command", [("train",), ("compare", "--seeds", 1, "--losses", "squared")])
def test_a_counter_is_judged_before_the_split(cli, rng, command):
    table = {"sample": range(1, 22), "a": rng.normal(size=21), "kind": np.repeat(list("pqr"), 7)}
    pd.DataFrame(table).to_csv("t.csv", index=False)
    assert (
        "Left out column 'sample'" in cli(*command, "t.csv", "--target", "kind", "--epochs", 1).err
    )


@pytest.mark.parametrize(("name", "first", "step"), [("id", 1801, 1), ("n", 0, 10), ("x", 1, 1)])
def test_any_count_down_a_file_that_is_sorted_by_class_is_left_out(rng, name, first, step):
    x = pd.DataFrame({name: first + step * np.arange(210), "a": rng.normal(size=210)})
    said = heard(lambda: fastnet.train(x, np.repeat(list("pqr"), 70), epochs=1))[1]
    assert f"Left out column {name!r}" in said


def test_a_dropped_column_is_never_read(cli):
    Path("t.csv").write_text(
        "a,leak,y\n" + "".join(f"{i % 7},{i} kg,{i % 7}.5\n" for i in range(40))
    )
    trained = cli("train", "t.csv", "--target", "y", "--drop", "LEAK", "--out", "m")
    assert set(fastnet.load("m").summary().splitlines()) <= set(trained.err.splitlines())
    plain = cli("train", "t.csv", "--target", "y", "--drop", "LEAK", "--hidden", 8, "--out", "p")
    assert fastnet.load("p").summary() in plain.err
    assert "Left out column 'leak': it was dropped" in trained.err
    Path("new.csv").write_text("a\n3\n")
    assert float(cli("predict", "m", "new.csv").out.split()[1]) == pytest.approx(3.5, abs=0.1)
    assert "did you mean 'leak'" in cli("train", "t.csv", "--target", "y", "--drop", "lek").mistake


@pytest.mark.parametrize(
    ("spell", "size"),
    [
        (lambda n: f"USD {n:,}.00", 1),
        (lambda n: f"{n} EUR", 1),
        (lambda n: f"Rs. {n}", 1),
        (lambda n: f"USD{n}", 1),
        (lambda n: f"\u20b9{n // 100},{n % 100:02},000" if n > 99 else f"{n}000", 1000),
        (lambda n: f"-R${n}", -1),
        (lambda n: f"{n // 60}:{n % 60:02}", 1),
        (lambda n: f"{n // 3600}:{n // 60 % 60:02}:{n % 60:02}", 1),
        (lambda n: str(pd.Timedelta(minutes=n)), 60),
        (lambda n: pd.Timedelta(minutes=n).to_pytimedelta(), 60),
    ],
)
@pytest.mark.parametrize("distinct", [4, 200])
def test_money_and_durations_are_numbers(spell, size, distinct, rng):
    values = rng.choice(rng.permutation(5000)[:distinct], 200).tolist()
    x = pd.DataFrame({"a": pd.Series(map(spell, values), dtype=object)})
    model = fastnet.train(x, np.add(values, 0.5), scale=None, epochs=1, lr=1e-9)
    np.testing.assert_array_equal(model.rows_of(x).array[:, 0], np.multiply(values, size))


@pytest.mark.parametrize(
    "spell",
    [
        lambda n: f"{n} {'USD' if n % 3 else 'EUR'}",
        lambda n: f"{'$' if n % 3 else chr(0xA3)}{n}",
        lambda n: f"Lek {n}.50",
        lambda n: f"${n}/month",
        lambda n: f"{n} sq ft",
        lambda n: f"{n} widgets",
        lambda n: f"{n // 60}h {n % 60}m",
        lambda n: f"{n} {'days' if n % 2 else 'weeks'}",
        lambda n: f"PT{n}M",
        lambda n: f"${n / 10}{'k' if n % 2 else 'M'}",
        lambda n: f"{n % 50}:{n % 60:02}" + ":00" * (n % 2),
        lambda n: "<0.1" if n % 3 else f"{n / 1000}",
        lambda n: "ND" if n % 3 else f"{n / 1000}",
        lambda n: "<0.1" if n % 2 else f"0.{n % 3 + 2}",
        lambda n: f"<{n / 100}" if n % 2 else f"{n / 10}",
    ],
)
@pytest.mark.parametrize("distinct", [60, 200])
def test_other_amounts_are_refused_by_column(spell, distinct, rng):
    values = np.resize(rng.permutation(5000)[:distinct], 200).tolist()
    x = pd.DataFrame({"dose": list(map(spell, values * 2)), "z": rng.normal(size=400)})
    with pytest.raises(ValueError, match=r"column 'dose'.*categorical="):
        fastnet.train(x, x["z"])


def test_another_currency_at_prediction_is_refused():
    model = fastnet.train(pd.DataFrame({"fee": ["USD 5", "USD 9"]}), [0.5, 1], epochs=1)
    assert len(set(model.predict(pd.DataFrame({"fee": ["USD 7", "7.0 USD", "7"]})))) == 1
    with pytest.raises(ValueError, match="'EUR 7' is not a number in USD"):
        model.predict(pd.DataFrame({"fee": ["EUR 7"]}))


@pytest.mark.parametrize(
    "codes",
    [
        ["36 months", "60 months"],
        ["<18", "18-24", "25-64", "65+"],
        [f"{row}{seat}" for row in range(1, 9) for seat in "ABCDEF"],
        [f"E{number}.30" for number in range(30)],
        [f"{floor}{flat}" for floor in range(1, 9) for flat in "BDGH"],
        [f"CAD{number}" for number in range(30)],
    ],
)
def test_codes_with_digits_stay_categories(codes):
    x = pd.DataFrame({"code": codes * 9})
    model = fastnet.train(x, np.arange(len(x)) % 2, epochs=1, validation=0)
    assert f"Categories: code ({len(codes)})" in model.summary()
