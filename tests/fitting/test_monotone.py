"""`monotone` holds even where the data pull the other way."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastnet
from fastnet.errors import InputError
from tests.support.interrupts import interrupt_after

pytestmark = pytest.mark.filterwarnings("ignore::fastnet.DataWarning")
WAYS = {"income": 1, "age": -1}
# These run from far below the training range to far above it.
GRID = np.sort([*np.linspace(-4, 30, 341), *np.logspace(1.5, 9, 20), *-np.logspace(0.7, 9, 20)])


def table(rows=1200, seed=0):
    """Return inputs, and a signal that wiggles against the trend in both monotone columns."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.uniform(0, 6, (rows, 3)), columns=["income", "age", "other"])
    signal = x.income - x.age + 2 * np.sin(2 * x.income) + np.cos(3 * x.age) * x.other
    return x, (signal + rng.normal(size=rows) * (1 + np.sin(x.income))).to_numpy() / 3


def worst_reversal(estimate, x, ways=WAYS, grid=GRID):
    """Return the largest step the wrong way along `grid`, over the size of the estimates."""
    worst = 0.0
    for name, way in ways.items():
        rows = x[:12].loc[x.index[:12].repeat(len(grid))].assign(**{name: np.tile(grid, 12)})
        curves = way * np.asarray(estimate(rows), float).reshape(12, len(grid), -1)
        falls = np.maximum.accumulate(curves, axis=1) - curves
        worst = max(worst, (falls / (1 + np.abs(curves))).max())
    return worst


def holds(estimate, x, **where):
    return worst_reversal(estimate, x, **where) < 1e-5  # This allows for float32's rounding.


def test_a_free_model_of_these_rows_is_not_monotone():
    x, y = table()
    assert worst_reversal(fastnet.train(x, y, members=2).predict, x) > 0.1


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"members": 1, "bins": 0, "gates": False},
        {"hidden": ()},
        {"hidden": (5, 1, 3), "activation": "tanh"},
        {"recipe": "plain"},
        {"recipe": "plain", "optimizer": "sgd", "batch_size": 1, "epochs": 3},
        {"recipe": "plain", "optimizer": "lazy_adam", "batch_size": "full", "epochs": 50},
        {"recipe": "plain", "hidden": (512, 256), "batch_size": 600, "epochs": 30, "threads": 2},
        {"loss": "naive"},
        {"loss": "huber"},
        {"loss": "gaussian"},
        {"loss": "student"},
        {"loss": "quantile", "quantiles": (0.1, 0.5, 0.9)},
    ],
    ids=str,
)
def test_a_regression(options):
    x, y = table()
    model = fastnet.train(x, y, monotone=WAYS, **options)
    assert holds(model.predict, x)
    assert np.corrcoef(model.predict(x).reshape(len(y), -1)[:, 0], y)[0, 1] > 0.5


@pytest.mark.parametrize(
    "options",
    [
        *({"loss": loss} for loss in ("poisson", "negative_binomial", "tweedie", "gamma")),
        {"target_transform": "log"},
        {"target_transform": -1, "loss": "student"},
    ],
    ids=str,
)
def test_counts_and_amounts(options):
    x, y = table()
    model = fastnet.train(x, np.ceil(np.exp(y)), monotone=WAYS, members=2, **options)
    assert holds(model.predict, x)


@pytest.mark.parametrize(
    "options",
    [{}, {"loss": "naive"}, {"output": "sigmoid"}, {"recipe": "classic", "lr": 0.03}],
    ids=str,
)
def test_two_classes_follow_the_second(options):
    x, y = table()
    labels = np.where(y > 0, "yes", "no")
    model = fastnet.train(x, labels, monotone=WAYS, **options)
    assert holds(lambda rows: model.predict_proba(rows)[:, 1], x)
    assert np.mean(model.predict(x) == labels) > 0.65


def test_several_targets_and_labels():
    x, y = table()
    both = np.column_stack([y, -y])
    assert holds(fastnet.train(x, both, monotone=WAYS, members=2).predict, x)
    labels = np.column_stack([y > 0, y > 1])
    assert holds(fastnet.train(x, labels, monotone=WAYS, members=2).predict_proba, x)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("options", [{}, {"recipe": "table"}, {"activation": "relu"}], ids=str)
def test_an_array_goes_by_position(form, options):
    x, y = table()
    x["other"] *= x.other > 4  # This leaves enough zeros to be worth skipping.
    model = fastnet.train(form(x), y, monotone={0: 1, -2: -1}, **options)
    assert holds(lambda rows: model.predict(form(rows)), x)


def test_gaps_words_and_far_values_obey_it_too():
    x, y = table()
    x["town"] = np.random.default_rng(0).choice(list("abc"), len(x))
    messy = x.copy()
    # The far values' targets go against the constraint.
    messy.loc[20:39, "income"], y[20:40] = np.linspace(1e3, 1e4, 20), -1.2
    messy.loc[40:59, "income"], y[40:60] = -np.linspace(1e3, 1e4, 20), 1.2
    messy.loc[60:99, "income"] = np.nan
    messy["age"] = messy.age.astype(str).mask(x.index % 9 == 0, "refused")
    model = fastnet.train(messy, y, monotone=WAYS)
    assert "Far values compressed: income" in model.summary()
    assert "Monotone: income (rising), age (falling)" in model.summary()
    assert holds(model.predict, x)


def test_after_saving_and_partial_fit(tmp_path):
    x, y = table()
    fastnet.train(x, y, monotone=WAYS, members=2).save(tmp_path / "model.npz")
    model = fastnet.load(tmp_path / "model.npz")
    before = model.predict(x)
    for _ in range(10):
        model.partial_fit(x, -y)
    assert np.abs(model.predict(x) - before).mean() > 0.3
    assert holds(model.predict, x)


def test_a_resumed_run_keeps_the_constraints(tmp_path):
    x, y = table()
    with interrupt_after(3), pytest.raises(KeyboardInterrupt):
        fastnet.train(x, y, monotone=WAYS, members=2, checkpoint=tmp_path / "run.npz")
    assert holds(fastnet.train(x, y, resume=tmp_path / "run.npz").predict, x)


@pytest.mark.parametrize("loss", ["squared", "gaussian"])
def test_in_onnx(loss, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    x, y = table()
    fastnet.train(x, y, monotone=WAYS, members=2, loss=loss).export(tmp_path / "model.onnx")
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    assert holds(lambda rows: session.run(None, {name: rows[[name]].values for name in x})[0], x)


def test_the_flag(cli):
    x, y = table()
    x.rename(columns={"age": "age, years"}).assign(y=y).to_csv("rows.csv", index=False)
    cli(
        "train",
        "rows.csv",
        "--target",
        "y",
        "--monotone",
        "income=+,age, years=-",
        "--out",
        "m.npz",
    )
    model = fastnet.load("m.npz")
    assert holds(lambda rows: model.predict(rows.rename(columns={"age": "age, years"})), x)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"monotone": {"town": 1}}, "'town' is not one"),
        ({"monotone": {"day": 1}}, "'day' is not one"),
        ({"monotone": {"incme": 1}}, "income"),
        ({"monotone": {"income": 1, 0: -1}}, "twice"),
        ({"monotone": {"income": 2}}, "a dict such as"),
        ({"monotone": ["income"]}, "a dict such as"),
        ({"drop": "income"}, "it was dropped"),
        ({"activation": "silu"}, "dips"),
        ({"loss": "mixture"}, "loss='mixture'"),
        ({"loss": "gaussian", "target_transform": "log"}, "target_transform"),
        ({"optimizer": "lbfgs"}, "lbfgs"),
        ({"task": "classification"}, "not 3 classes"),
    ],
    ids=str,
)
def test_refusals(options, cause):
    x, _ = table(90)
    x = x.assign(town=list("abc") * 30, day=pd.to_datetime(np.arange(90) % 40, unit="D"))
    with pytest.raises(InputError, match=cause):
        fastnet.train(
            x, np.arange(90) % 3 + 1, **{"monotone": WAYS, "task": "regression"} | options
        )
