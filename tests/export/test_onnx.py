"""An exported model gives the answers of `predict` in an ONNX runtime."""

import json
import math
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet.kernels.activations import ACTIVATIONS
from fastnet.losses.family import FAMILY
from fastnet.options.recipes import RECIPES
from fastnet.tables.cells import Cells
from tests.support.paths import FIXTURES
from tests.support.tables import mixed_table, reviews, target_for

onnx = pytest.importorskip("onnx")
pytestmark = pytest.mark.filterwarnings("ignore::fastnet.errors.DataWarning")


def open_runtime(path):
    """Prefer onnxruntime, which users run. It has no build for Python 3.15."""
    if find_spec("onnxruntime"):
        runtime = import_module("onnxruntime")
        # It warns of any input that has a default, and printing a warning crashes it under Wine.
        runtime.set_default_logger_severity(3)
        return runtime.InferenceSession(path)
    return import_module("onnx.reference").ReferenceEvaluator(str(path))


def runtime_inputs(graph, x):
    """Convert an array or a frame to the named inputs that the ONNX graph takes."""
    if isinstance(x, np.ndarray):
        element = graph.input[0].type.tensor_type.elem_type
        return {"input": x.astype(onnx.helper.tensor_dtype_to_np_dtype(element))}
    columns, optional = {}, {each.name for each in graph.initializer}
    for wanted in (each for each in graph.input if each.name not in optional):
        if wanted.name.endswith(" offset"):
            times = x[wanted.name.removesuffix(" offset")]
            columns[wanted.name] = np.array([[t.utcoffset().total_seconds() / 3600] for t in times])
            continue
        column = x[wanted.name]
        if wanted.type.tensor_type.elem_type == onnx.TensorProto.STRING:
            column = column.map(str).astype(object).where(column.notna(), "")
        elif column.dtype.kind == "M":
            column = (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(
                days=1
            )
        else:
            column = column.astype(float)
        columns[wanted.name] = column.to_numpy()[:, None]
    return columns


@pytest.fixture
def check_export(tmp_path):
    """A function that exports a model, checks its answers on `x`, and returns the ONNX model."""

    def check(model, x, **exposure):
        model.export(tmp_path / "m.onnx")
        onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
        exported, runtime = onnx.load(tmp_path / "m.onnx"), open_runtime(tmp_path / "m.onnx")
        for rows in (x, x[:1]):
            more = {name: each[: len(rows), None] for name, each in exposure.items()}
            with np.errstate(all="ignore"):  # The graph takes the log of 0 on purpose.
                found = runtime.run(None, runtime_inputs(exported.graph, rows) | more)
            expected = model.predict(rows, **{name: each[:, 0] for name, each in more.items()})
            if model.classes is None:
                assert found[0].shape == expected.shape
                np.testing.assert_allclose(found[0], expected, rtol=1e-4, atol=1e-5)
            else:
                assert found[0].tolist() == expected.tolist()
                np.testing.assert_allclose(found[1], model.predict_proba(rows), atol=1e-5)
        return exported

    return check


def new_rows():
    """Return rows with gaps, unseen and respelt categories, and far values."""
    x, _ = mixed_table(200, seed=1)
    x.loc[:9, "colour"] = ["pink", "RED", "red", "NA", "", "Blue", None, "?", "green", "x"]
    x.loc[5:19, "town"] = "elsewhere"
    x.loc[20:23, "size"] = [np.nan, 1e12, -1e12, 1.02e6]
    x.loc[24:25, "coded"] = [np.nan, -1e7]
    return x


@pytest.mark.parametrize("loss", FAMILY)
@pytest.mark.parametrize("recipe", ["table", "plain", "classic"])
def test_every_loss_and_recipe_on_a_table(check_export, loss, recipe):
    x, signal = mixed_table()
    task = "regression" if FAMILY[loss].value_link else "classification"
    options = {"loss": loss, "recipe": recipe, "task": task, "epochs": 3}
    check_export(fastnet.train(x, target_for(loss, signal), **options), new_rows())


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_recipe_on_images(check_export, mnist, recipe):
    model = fastnet.train(mnist.x_train[:500], mnist.y_train[:500], recipe=recipe, epochs=2)
    exported = check_export(model, mnist.x_test[:100])
    (pixels,), (classes,) = exported.graph.input, exported.metadata_props
    assert (pixels.name, pixels.type.tensor_type.elem_type) == ("input", onnx.TensorProto.FLOAT)
    assert [each.name for each in exported.graph.output] == ["label", "probabilities"]
    assert (classes.key, json.loads(classes.value)) == ("classes", list(range(10)))


@pytest.mark.parametrize("loss", ["squared", "naive", "gaussian", "mixture", "quantile"])
@pytest.mark.parametrize("transform", ["log", "sqrt", -1])
def test_transforms_are_undone_for_each_target(check_export, loss, transform):
    x, signal = mixed_table()
    y = np.exp(np.column_stack([signal, 1 - signal]) / 2)
    levels = {"quantiles": (0.9, 0.1, 0.5)} if loss == "quantile" else {}
    model = fastnet.train(x, y, loss=loss, target_transform=transform, epochs=4, **levels)
    check_export(model, mixed_table(100, seed=1)[0])


@pytest.mark.parametrize("form", ["bool", "float", "one_hot", "multilabel", "shares"])
@pytest.mark.parametrize(
    "options", [{}, {"loss": "naive"}, {"loss": "squared", "output": "linear"}], ids=str
)
def test_every_form_of_classes(check_export, form, options):
    x, signal = mixed_table()
    flags = np.column_stack([signal > 0, signal > 1, signal < -1])
    y = {
        "bool": flags[:, 0],
        "float": np.where(flags[:, 0], 2.5, -1.0),
        "one_hot": np.eye(3, dtype=int)[flags.sum(axis=1)],
        "multilabel": flags * 1,
        "shares": (flags + 0.5) / (flags + 0.5).sum(axis=1, keepdims=True),
    }[form]
    check_export(fastnet.train(x, y, task="classification", epochs=4, **options), new_rows())


@pytest.mark.parametrize("options", [{}, {"hidden": ()}, *({"activation": a} for a in ACTIVATIONS)])
def test_an_array_with_wild_and_constant_columns(check_export, line, options):
    x, y = line
    x = np.float32(np.column_stack([x, np.ones(len(x))]))
    x[::97, 1] = -9999
    model = fastnet.train(x, y, epochs=3, **options)
    assert model.state.encoding.compressed
    check_export(model, np.vstack([x[:200], [[300, 1e6, -40, 7]]], dtype=np.float32))


@pytest.mark.parametrize("loss", ["poisson", "negative_binomial"])
def test_an_exposure_is_an_input_that_may_be_left_out(check_export, loss, rng):
    (x, signal), exposure = mixed_table(), rng.uniform(1, 9, 600)
    model = fastnet.train(x, rng.poisson(exposure * np.exp(signal)), loss=loss, exposure=exposure)
    check_export(model, x)
    check_export(model, x, exposure=exposure)


def test_a_table_of_text_alone(check_export):
    x, signal = mixed_table()
    check_export(fastnet.train(x[["colour"]], signal, epochs=2), new_rows())


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/[wt]*.npz")), ids=lambda path: path.stem)
def test_models_of_earlier_formats(check_export, path):
    model, x = fastnet.load(path), pd.read_csv(path.with_suffix(".csv"))
    for column in model.state.encoding.used.values():
        if not column.is_text and column.format.is_date:
            x[column.name] = pd.to_datetime(column.parse(Cells(x[column.name])), unit="D")
    check_export(model, x)


def test_a_loaded_model_with_a_custom_loss(check_export, line, tmp_path):
    @fastnet.error_function
    def cauchy(o, t):
        return math.log1p((o - t) ** 2) / 2, (o - t) / (1 + (o - t) ** 2)

    fastnet.train(*line, loss=cauchy, epochs=2).save(tmp_path / "m")
    check_export(fastnet.load(tmp_path / "m"), np.float32(line[0]))


def test_the_runtime_needs_no_fastnet(cli, line):
    model = fastnet.train(*line, epochs=2)
    model.save("m.npz")
    assert cli("export", "m.npz", "--out", "m.onnx").status == 0
    script = (
        "import sys; sys.modules['fastnet'] = None; import numpy, onnx.reference as r;"
        "print(r.ReferenceEvaluator('m.onnx').run(None, {'input': numpy.ones((1, 3), 'f')})[0][0])"
    )
    found = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert float(found) == pytest.approx(model.predict(np.ones((1, 3)))[0], rel=1e-5)
    assert "is also an input" in cli("export", "m.npz", "--out", "m.npz").mistake


def test_what_cannot_be_exported_is_named(line, tmp_path, monkeypatch):
    (x, y), path = line, tmp_path / "m.onnx"
    refused = {
        "a column named 'prediction'": fastnet.train(
            pd.DataFrame(x, columns=["a", "prediction", "b"]), y, epochs=1
        ),
        "an unfinished run": fastnet.load(FIXTURES / "format-6" / "unfinished.npz"),
        "labels such as": fastnet.train(x, (y > 20).astype("M8[D]"), epochs=1),
        "the activation 'tanh'": fastnet.train(x, y, activation="tanh", epochs=1),
    }
    monkeypatch.delitem(import_module("fastnet.export.whole_model").ACTIVATIONS, "tanh")
    for name, model in refused.items():
        with pytest.raises(ValueError, match=f"cannot export {name}"):
            model.export(path)
    assert not path.exists()


def test_every_spelling_that_training_met_matches(check_export):
    x = pd.DataFrame({"work": [" Private", "Private.", "iPhone ", "IPhone", " ?", " Gov"] * 40})
    check_export(fastnet.train(x, [3.1, 3.1, 0.5, 0.5, -2, 1] * 40), x)


def test_a_floor_at_zero_and_a_column_of_groups(check_export, rng):
    x = pd.DataFrame({"v": rng.normal(size=400), "who": np.arange(400) // 4})
    y = np.c_[np.maximum(x["v"], 0) * rng.gamma(2, size=400), x["v"]]
    model = fastnet.train(x, y, groups="who", hidden=())
    assert model.predict(x).min(axis=0)[0] == 0
    assert [each.name for each in check_export(model, x).graph.input] == ["v"]


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo", "Europe/Paris"])
@pytest.mark.parametrize("step", ["12h", "6h", "37min"])
def test_dates_with_a_time_of_day(check_export, zone, step, rng):
    when = pd.date_range("2024-01-01", periods=1500, freq=step, tz=zone)
    x = pd.DataFrame({"when": when})
    check_export(fastnet.train(x, when.hour / 6 + when.day_of_week + rng.normal(size=1500)), x)


def test_an_older_model_that_learnt_from_rounding_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"older model's column 'when'.*train again"):
        fastnet.load(FIXTURES / "format-10" / "half-days.npz").export(tmp_path / "m.onnx")


@pytest.mark.parametrize("span", [3e3, 3e7])
def test_an_array_of_timestamps_is_taken_as_doubles(check_export, span, rng):
    x = np.c_[1.7e9 + rng.uniform(0, span, 1000), rng.normal(size=1000)]
    exported = check_export(fastnet.train(x, np.sin(9 * x[:, 0] / span)), x)
    assert exported.graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.DOUBLE


def test_an_array_with_gaps_or_with_centred_columns(check_export, line):
    x, y = np.float32(line[0]), line[1]
    check_export(fastnet.train(x + 9, y, optimizer="lazy_adam", epochs=2), x + 9)
    x[::7, 0], x[::11, 1], x[::13, 1] = np.nan, np.inf, -np.inf
    model = fastnet.train(x, y, epochs=2)
    x[::5, 2] = np.nan
    exported = check_export(model, x)
    assert exported.graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT


@pytest.mark.parametrize("recipe", ["table", "plain"])
def test_words_and_infinities_among_numbers(check_export, recipe, rng):
    years = rng.integers(0, 30, 600)
    spelt = np.where(years > 20, ">20", np.where(years == 7, "ask", years.astype(str)))
    x = pd.DataFrame({"years": spelt, "ratio": np.where(years % 9, rng.normal(size=600), np.inf)})
    x.loc[::50, "years"] = None
    check_export(fastnet.train(x, years + rng.normal(size=600), recipe=recipe, epochs=5), x)


def test_free_text_and_mixed_units_are_refused_by_name(tmp_path, rng):
    x, y = reviews(rng, 100)
    with pytest.raises(ValueError, match="free text in column 'review'"):
        fastnet.train(x, y, epochs=1).export(tmp_path / "m.onnx")
    x = pd.DataFrame({"mass": [f"{n * n} {'kg' if n % 4 else 'lb'}" for n in range(100)]})
    with pytest.raises(ValueError, match="'mass', which mixes numbers and words"):
        fastnet.train(x, y, epochs=1).export(tmp_path / "m.onnx")


@pytest.mark.parametrize("recipe", ["table", "plain"])
def test_codes_with_leading_zeros(check_export, recipe, rng):
    codes = rng.choice([f"{n:05}" for n in range(0, 90_000, 300)], 600)
    model = fastnet.train(
        pd.DataFrame({"zip": codes}), np.sin(np.int64(codes)), recipe=recipe, epochs=5
    )
    check_export(model, pd.DataFrame({"zip": [*codes, "00301", "600", None]}))
