"""Prediction, tables, the scikit-learn estimators, and options that could cost time."""

import tracemalloc
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from threadpoolctl import threadpool_limits
from workloads import mnist

import fastnet
from fastnet.base.processor import usable_cores
from fastnet.cli.main import main

theirs = pytest.importorskip("sklearn.neural_network")
permutation_importance = pytest.importorskip("sklearn.inspection").permutation_importance
pytestmark = pytest.mark.filterwarnings("ignore")


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@cache
def digit_models():
    x, y = mnist()
    peer = theirs.MLPClassifier((200,), activation="logistic", max_iter=1).fit(x, y)
    return fastnet.train(x, y, hidden=(200,), epochs=1), peer


@cache
def diamonds():
    """As a frame, and one-hot and standardised as scikit-learn needs it."""
    data = fastnet.load_dataset("diamonds")
    x, y = pd.get_dummies(data.x_train).to_numpy(np.float32), data.y_train.to_numpy(np.float32)
    return data, (x - x.mean(axis=0)) / x.std(axis=0), (y - y.mean()) / y.std()


@pytest.mark.parametrize(("rows", "target"), [(1, 8), (100, None), (10_000, 2)])
def test_predict(race, rows, target):
    (model, peer), x = digit_models(), mnist()[0][:rows]
    race(
        lambda: model.predict(x),
        {"scikit-learn": lambda: peer.predict(x)},
        target,
        repeats=max(2000 // rows, 10),
    )


def test_fit_a_data_frame(race):
    data, x, y = diamonds()
    peer = theirs.MLPRegressor(random_state=0)
    race(
        lambda: fastnet.train(data.x_train, data.y_train, recipe="plain"),
        {"scikit-learn": lambda: peer.fit(x, y)},
        5,
        rounds=3,
    )


def test_fit_a_tiny_data_frame(race):
    """One net each, with its defaults, so fastnet takes five times as many steps."""
    data, peer = fastnet.load_dataset("penguins"), theirs.MLPClassifier(random_state=0)
    x = pd.get_dummies(data.x_train).astype(np.float32)
    x = ((x - x.mean()) / x.std()).fillna(0).to_numpy()
    race(
        lambda: fastnet.train(data.x_train, data.y_train, recipe="plain"),
        {"scikit-learn": lambda: peer.fit(x, data.y_train)},
    )


@pytest.mark.parametrize("rows", [150, 40_000])
def test_estimator_fit(race, rows):
    x, y = (each[:rows] for each in diamonds()[1:])
    options = {"max_iter": 200 if rows < 1000 else 10, "n_iter_no_change": 200, "random_state": 0}
    ours, peer = fastnet.sklearn.MLPRegressor(**options), theirs.MLPRegressor(**options)
    race(lambda: ours.fit(x, y), {"scikit-learn": lambda: peer.fit(x, y)}, rounds=3)


@pytest.mark.parametrize(
    ("method", "rows"),
    [("partial_fit", 32), ("partial_fit", 2000), ("predict", 1), ("predict", 40_000)],
)
def test_estimator(race, method, rows):
    _, x, y = diamonds()
    arguments = (x[:rows], y[:rows])[: 1 + (method == "partial_fit")]
    ours, peer = (
        getattr(kind().partial_fit(x, y), method)
        for kind in (fastnet.sklearn.MLPRegressor, theirs.MLPRegressor)
    )
    rivals = {"scikit-learn": lambda: peer(*arguments)}
    race(lambda: ours(*arguments), rivals, 2, repeats=30 if rows > 1000 else 300)


def test_lbfgs(race):
    x, y = (each[:5000] for each in diamonds()[1:])
    options = {"solver": "lbfgs", "max_iter": 200, "tol": 0, "random_state": 0}
    ours, peer = fastnet.sklearn.MLPRegressor(**options), theirs.MLPRegressor(**options)

    def on_threads(count):
        with threadpool_limits(count):
            return peer.fit(x, y)

    rivals = {f"scikit-learn({count})": partial(on_threads, count) for count in (1, usable_cores())}
    race(lambda: ours.fit(x, y), rivals, 2, rounds=3)
    assert ours.n_iter_ == peer.n_iter_
    assert ours.score(x, y) > peer.score(x, y) - 0.01


def test_importance(race):
    data = diamonds()[0]
    estimator = fastnet.sklearn.FastnetRegressor().fit(data.x_train[:7000], data.y_train[:7000])
    rows = data.x_test, data.y_test
    rival = partial(permutation_importance, estimator, *rows, n_repeats=1)
    race(lambda: estimator.model_.importance(*rows), {"permutation_importance": rival})


def test_csv_in_and_out(race, tmp_path):
    data, x, y = diamonds()
    table, out, model = (str(tmp_path / name) for name in ("in.csv", "out.csv", "model.npz"))
    pd.concat([data.x_train] * 5).to_csv(table, index=False)
    fastnet.train(data.x_train, data.y_train, recipe="plain", epochs=1).save(model)
    peer = theirs.MLPRegressor(hidden_layer_sizes=(64, 64), activation="logistic", max_iter=1).fit(
        x, y
    )

    def pipeline():
        encoded = pd.get_dummies(pd.read_csv(table)).to_numpy(np.float32)
        pd.DataFrame({"prediction": peer.predict(encoded)}).to_csv(out, index=False)

    race(
        lambda: main(["predict", model, table, "--out", out]),
        {"pandas and scikit-learn": pipeline},
        rounds=3,
    )


def test_compare_against_its_runs(race):
    data = diamonds()[0]
    rows = data.x_train, data.y_train
    options = {"test": (data.x_test, data.y_test), "lr": 0.01, "recipe": "plain"}
    race(
        lambda: fastnet.compare(*rows, ["squared"], seeds=3, **options),
        {"three bare runs": lambda: [fastnet.train(*rows, recipe="plain") for _ in range(3)]},
        rounds=3,
    )


@pytest.mark.parametrize("rows", [1, 10_000])
def test_table_recipe_predicts(benchmark, figure, rows):
    data = diamonds()[0]
    model, x = fastnet.train(data.x_train[:7000], data.y_train[:7000]), data.x_test[:rows]
    benchmark(model.predict, x)
    figure("ms", lambda seconds: 1e3 * seconds)


@pytest.mark.parametrize("rows", [100_000, 1_000_000])
def test_table_recipe_grows(benchmark, figure, rows):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(rows, 30)))
    y = np.sin(2 * x[0]) + x[1] * x[2] + rng.normal(size=rows)
    peak = peak_bytes(lambda: fastnet.train(x, y, epochs=1))
    benchmark.pedantic(lambda: fastnet.train(x, y), rounds=1)
    figure("s", float)
    figure("tables' worth of memory, beside the table", lambda _: peak / x.memory_usage().sum())


VARIATIONS = {
    "uint8": lambda x: {"x": np.uint8(np.rint(x * 255))},
    "float64": lambda x: {"x": np.float64(x)},
    "Fortran order": lambda x: {"x": np.asfortranarray(x)},
    "data frame": lambda x: {"x": pd.DataFrame(x)},
    "sparse matrix": lambda x: {"x": scipy.sparse.csr_array(x)},
    "weights": lambda x: {"sample_weight": x[:, 400] + 1, "class_weight": "balanced"},
    "validation": lambda _: {"validation": 0.1},
    "dropout": lambda _: {"dropout": 0.2},
    "64 threads": lambda _: {"threads": 64},
}


@pytest.mark.parametrize("name", VARIATIONS)
def test_variation(race, name):
    x, y = mnist()
    plain = {"x": x, "y": y, "hidden": (200,), "epochs": 4, "validation": 0}
    varied = plain | VARIATIONS[name](x)
    race(lambda: fastnet.train(**varied), {"plain": lambda: fastnet.train(**plain)}, rounds=3)


@pytest.mark.parametrize("rows", [60_000, 600_000])
def test_rows(benchmark, figure, rows):
    data = fastnet.load_dataset("mnist")
    x, y = np.resize(data.x_train, (rows, 784)), np.resize(data.y_train, rows)
    peak = peak_bytes(lambda: fastnet.train(x, y, hidden=(200,), epochs=1))
    benchmark.pedantic(lambda: fastnet.train(x, y, hidden=(200,), epochs=1), rounds=3)
    figure("s", float)
    figure("MB at most, beside the rows", lambda _: peak / 1e6)
