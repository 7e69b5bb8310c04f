"""Money, durations and other amounts with units are read as numbers."""

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet.inputs.drift import Drift
from fastnet.tables.cells import Cells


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
    np.testing.assert_array_equal(
        model.state.encode(model.state.read(x), Drift()).array[:, 0], np.multiply(values, size)
    )


@pytest.mark.parametrize(
    ("spell", "size", "notation"),
    [
        (lambda n: f"{n} bhp", 1, "bhp"),
        (lambda n: f"{n}\uff0e\uff10", 1, ""),
        (lambda n: f"{n:,} {'Widget' if n % 2 else 'widgets'}", 1, "widget"),
        (lambda n: f"{n}.00 m2", 1, "m2"),
        (lambda n: f"-${n / 1000}M" if n % 2 else f"-${n}K", -1000, "$"),
        (lambda n: f"Lek {n}.00", 1, "Lek"),
        (lambda n: f"${n}/month", 1, "$ /month"),
        (lambda n: f"{n // 60}h {n % 60}m" if n % 60 else f"{n // 60}h", 60, "total seconds"),
        (
            lambda n: f"{n // 60} hours and {n % 60} mins" if n % 2 else f"{n}min",
            60,
            "total seconds",
        ),
        (lambda n: f"{n} days" if n % 2 else f"{n * 24} hrs", 86_400, "total seconds"),
        (lambda n: f"PT{n}M", 60, "total seconds"),
        (lambda n: f"{n // 12}y {n % 12}m", 1, "total months"),
        (lambda n: f"{n // 12}'{n % 12}\"", 1, "total inches"),
    ],
)
def test_a_unit_throughout_gives_numbers(spell, size, notation, rng):
    values = rng.permutation(5000)[:200].tolist()
    cells = Cells(pd.Series(map(spell, values)))
    assert cells.format.notation == notation
    np.testing.assert_allclose(cells.numbers(cells.format), np.multiply(values, size))


@pytest.mark.parametrize(
    ("usual", "odd", "value", "word"),
    [
        ("{} USD", "7 EUR", 7, "EUR"),
        ("{} kg", "7 lbs", 7, "lb"),
        ("{}K", "700", 700, "(no unit)"),
        ("{}", ">20", 20, ">"),
        ("{}%", "<5%", 0.05, "< %"),
        ("{}%", "51", 51, "(no unit)"),
        ("{}", "10+", 10, "+"),
        ("{}", "V56", np.nan, "V56"),
        ("{}m", "3w", 3, "w"),  # Beside weeks alone, "m" could be minutes or months.
        ("1:{:02}:00", "12:30", 750, "h:mm or m:ss"),
    ],
)
def test_a_cell_in_another_unit_keeps_its_number_and_its_unit(usual, odd, value, word):
    cells = Cells(pd.Series([*map(usual.format, range(30)), odd]))
    values, words, _ = cells.read(cells.format)
    assert words.tolist() == [""] * 30 + [word]
    np.testing.assert_allclose(values[-1], value)


def test_a_plain_number_at_prediction_is_in_the_columns_unit(rng):
    power = rng.integers(50, 300, 200)
    model = fastnet.train(pd.DataFrame({"power": [f"{n} bhp" for n in power]}), power / 7)
    assert model.predict({"power": 70}) == model.predict({"power": "70 BHP"})
    with pytest.raises(ValueError, match="'70 kW' is not a number in bhp"):
        model.predict({"power": "70 kW"})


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


def test_a_plain_number_is_refused_where_its_unit_is_in_doubt(cli):
    lengths = [f"{n // 60}h {n % 60}m" for n in range(70, 170)]
    model = fastnet.train(pd.DataFrame({"length": lengths}), np.arange(100) / 7, epochs=1)
    with pytest.raises(ValueError, match="'90' is not a number in total seconds"):
        model.predict({"length": 90})
    pd.DataFrame({"a": 1, "y": [*(f"{n} kg" for n in range(30)), "900"]}).to_csv("t.csv")
    assert "'900' is not a number in kg" in cli("train", "t.csv", "--target", "y").mistake
