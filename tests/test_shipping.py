"""Single rows, copied columns, lean files and notebooks."""

import csv
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from problems import heard, needs
from tables import mixed_table

import fastnet


@pytest.mark.parametrize("recipe", ["table", "plain"])
def test_one_row_predicts_from_a_dict_or_a_series(recipe):
    x, y = mixed_table()
    model = fastnet.train(x, y, recipe=recipe, epochs=3)
    rows = x[x.isna().any(axis=1) | (x.index < 20)][:50]
    expected = model.predict(rows)
    for at, record in enumerate(rows.to_dict("records")):
        for row in (record, rows.iloc[at], dict(reversed(record.items()), other=None)):
            assert model.predict(row).tolist() == [expected[at]]
    assert (model.predict(rows.to_dict("list")) == expected).all()
    assert model.input_gradients(record).shape == (1, 3)
    with pytest.raises(ValueError, match=r"lacks 6 column"):
        model.predict({"size": 1})
    with pytest.raises(ValueError, match=r"'size'.*'big' is not a number"):
        model.predict(record | {"size": "big"})
    assert "'size'" in heard(lambda: model.predict(record | {"size": 1e30}))[1]


def test_a_model_of_arrays_takes_a_series_but_no_dict(line):
    model = fastnet.train(*line, epochs=1)
    assert model.predict(pd.Series(line[0][0])) == model.predict(line[0][:1])
    with pytest.raises(ValueError, match="trained on an array"):
        model.predict({"a": 1, "b": 2, "c": 3})


IDS = ["007", "1.50", "NA", "", "12345678901234567890", "=1+1", 'a,"b"', "-3", "1e5", "TRUE"]


@pytest.fixture
def ids(cli, line):
    frame = pd.DataFrame(line[0], columns=["a", "b", "c"])
    fastnet.train(frame, line[1], epochs=1).save("m")
    frame[:10].assign(Id=IDS, c="0.50").to_csv("new.csv", index=False)


@pytest.mark.usefixtures("ids")
def test_copied_columns_keep_their_spelling(cli):
    done = cli("predict", "m", "new.csv", "--copy", "id", "--copy", "c")
    first, second, predictions = zip(*csv.reader(io.StringIO(done.out)), strict=True)
    assert first == ("Id", *(f"'{each}" if each == "=1+1" else each for each in IDS))
    assert second == ("c", *["0.50"] * 10)
    assert list(predictions) == cli("predict", "m", "new.csv").out.split()
    assert ".xlsx keeps" in cli("predict", "m", "new.csv", "--copy", "id", "--out", "p.csv").err
    assert "did you mean 'Id'" in cli("predict", "m", "new.csv", "--copy", "Idd").mistake
    assert "no table" in cli("predict", "m", "mnist", "--copy", "id").mistake
    Path("new.csv").write_text("a,b,c,prediction\n0,0,0,1\n", "utf-8")
    assert "two columns" in cli("predict", "m", "new.csv", "--copy", "prediction").mistake


@needs("xlsxwriter", "openpyxl")
@pytest.mark.usefixtures("ids")
def test_a_workbook_holds_copied_columns_as_text(cli):
    assert cli("predict", "m", "new.csv", "--copy", "id", "--out", "p.xlsx").status == 0
    copied, predicted = pytest.importorskip("openpyxl").load_workbook("p.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in copied[1:]] == [(each, "s") for each in IDS]
    expected = map(float, cli("predict", "m", "new.csv").out.split()[1:])
    assert [cell.value for cell in predicted[1:]] == pytest.approx(list(expected))


@needs("pyarrow")
@pytest.mark.usefixtures("ids")
def test_long_ids_with_gaps_are_copied_whole_from_parquet(cli):
    import pyarrow.parquet

    columns = {"id": [2**60 + 1, None], **dict.fromkeys("abc", (0.5, 1.0))}
    pyarrow.parquet.write_table(pyarrow.table(columns), "new.parquet")
    lines = cli("predict", "m", "new.parquet", "--copy", "id").out.split()
    assert [next(csv.reader([line]))[0] for line in lines[1:]] == [str(2**60 + 1), ""]


def test_a_model_without_moments_is_a_third_of_the_size(cli, mnist):
    x, y = mnist.x_train[:500], mnist.y_train[:500]
    model = fastnet.train(x, y, epochs=2, validation=0)
    model.save("whole")
    model.save("lean", moments=False)
    assert Path("lean").stat().st_size < 0.34 * Path("whole").stat().st_size
    lean = fastnet.load("lean")
    assert (lean.predict_proba(x) == model.predict_proba(x)).all()
    assert lean.partial_fit(x, y).evaluate(x, y)["loss"] < model.evaluate(x, y)["loss"]
    assert cli("train", "penguins", "--no-moments", "--out", "m").status == 0
    assert not any(name.startswith("moments") for name in np.load("m"))
    with pytest.raises(ValueError, match="unfinished"):
        fastnet.load(Path(__file__).parent / "fixtures/format-6/unfinished.npz").save(
            "m", moments=False
        )


@needs("nbclient", "ipykernel")
def test_a_notebook_shows_one_bar_and_the_summary():
    import nbclient
    import nbformat

    code = (
        "import fastnet; data = fastnet.load_dataset('penguins')\n"
        "x = data.x_train.rename(columns={'island': '<b>'})\n"
        "fastnet.train(x, data.y_train, epochs=7, progress=True)"
    )
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    outputs = nbclient.execute(book).cells[0].outputs
    bar, model = (each.data["text/html"] for each in outputs if "compiling" not in str(each))
    assert bar.startswith('<progress value="7" max="7"></progress> <code>epoch 7/7')
    assert "&lt;fastnet.Model" in model
    assert "Categories: &lt;b&gt; (3)" in model


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("onnx", "onnx", ["export", "m", "--out", "m.onnx"]),
        ("python_calamine", "excel", ["predict", "m", "new.xlsx"]),
        ("xlsxwriter", "excel", ["predict", "m", "new.csv", "--out", "p.xlsx"]),
        ("matplotlib", "plot", ["evaluate", "m", "new.csv", "--importance", "--plot", "p.png"]),
    ],
)
@pytest.mark.usefixtures("ids")
def test_a_missing_extra_is_named(cli, monkeypatch, module, extra, arguments):
    Path("new.xlsx").touch()
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install ".[{extra}]"' in cli(*arguments).mistake
