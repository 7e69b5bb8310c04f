"""Money and durations are read as numbers, and other amounts with units are refused."""

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet.inputs.drift import Drift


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
