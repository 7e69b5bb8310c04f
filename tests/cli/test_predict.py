"""`fastnet predict` reads new tables and pictures as training read its own."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fastnet
from tests.support.csv_text import SAVED_FORMS
from tests.support.drawings import drawn_digit, photographed
from tests.support.marks import needs, target_among_inputs


def test_a_threshold_moves_the_choice(cli, loans):
    for flag, label, least in (("bad=0.03", "bad", 0.03), ("0.99", "good", 0.99)):
        done = cli("predict", "m", "loans.csv", "--proba", "--threshold", flag)
        found = pd.read_csv(io.StringIO(done.out))
        assert ((found.prediction == label) == (found[f"proba_{label}"] >= least)).all()
        assert found.prediction.nunique() == 2
        assert f"Rows are '{label}'" in done.err
    assert (fastnet.load("m").predict(loans[0], threshold=0.99) == found.prediction).all()
    for flag, cause in {"1.5": "share", "high": "number", "ugly=0.1": "unknown class"}.items():
        assert cause in cli("predict", "m", "loans.csv", "--threshold", flag).mistake


@pytest.mark.slow
def test_pictures_that_cannot_be_used_are_named(cli, digit_model, rng):
    digit_model.save("m")
    drawn_digit(3, 9, rng).save("good.png")
    Image.new("RGB", (300, 200), "white").save("white.png")
    Image.new("RGBA", (28, 28)).save("clear.png")
    photographed(Image.new("RGB", (300, 200), "white"), rng).resize((100, 66)).save("paper.jpg")
    Image.new("1", (10_000, 9000)).save("huge.png")
    Image.new("1", (20_000, 20_000)).save("vast.png")
    Path("cut.png").write_bytes(Path("good.png").read_bytes()[:400])
    Path("text.png").write_text("not a picture")
    causes = {
        "white.png": "blank",
        "clear.png": "blank",
        "huge.png": "shrink",
        "vast.png": "shrink",
    }
    for name, cause in (causes | {"cut.png": "damaged", "text.png": "none of PNG"}).items():
        said = cli("predict", "m", "good.png", name).mistake
        assert name in said
        assert cause in said
    assert "only pictures" in cli("predict", "m", "good.png", "mnist").mistake
    assert "also an input" in cli("predict", "m", ".", "--plot", "good.png").mistake
    fastnet.train(rng.normal(size=(30, 2)), np.arange(30) % 2, epochs=1).save("table")
    assert "one of images" in cli("predict", "table", "good.png").mistake


@needs("matplotlib")
@pytest.mark.slow
def test_the_command_line_predicts_files_and_folders(cli, digit_model, rng):
    digit_model.save("m")
    Path("more", "deeper").mkdir(parents=True)
    names = ["z.png", "=a.jpg", "more/b.png", "more/deeper/c.bmp"]
    for name, digit in zip(names, (7, 2, 0, 4), strict=True):
        drawn_digit(digit, 10, rng).save(name)
    Path("more", "._b.png").write_bytes(b"a resource fork")
    table = pd.read_csv(io.StringIO(cli("predict", "m", *names[:2], "more", "--plot", "p.svg").out))
    assert list(map(Path, table["file"])) == list(map(Path, ["z.png", "'=a.jpg", *names[2:]]))
    assert table["prediction"].tolist() == [7, 2, 0, 4]
    assert "c.bmp" in Path("p.svg").read_text("utf-8")


def test_a_category_that_looks_numeric_in_a_later_file_still_matches(cli):
    pd.DataFrame({"zone": ["01", "1", "A", "B", "C"] * 20, "y": list("pqrst") * 20}).to_csv(
        "t.csv", index=False
    )
    Path("new.csv").write_text("zone,note\n01,x\n1,y\n")
    assert cli("train", "t.csv", "--target", "y", "--out", "m").status == 0
    assert cli("predict", "m", "new.csv").out.split() == ["prediction", "p", "q"]


def predictions(cli, text, *flags):
    """Return what the model `m` predicts for a CSV file that holds `text`."""
    Path("new.csv").write_text(text, "utf-8")
    outcome = cli("predict", "m", "new.csv", *flags)
    assert outcome.status == 0, outcome.err
    return outcome.out.split()[1:]


def test_a_later_file_is_read_as_the_training_file_was(cli):
    Path("t.csv").write_text(
        re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3/\2/\1", SAVED_FORMS["decimal commas"]), "utf-8"
    )
    assert (
        cli("train", "t.csv", "--target", "rooms", "--task", "regression", "--out", "m").status == 0
    )
    plain = predictions(cli, "size,town,built,kind\n2500,Ayr,2020-02-01,flat\n,,2020-02-01,flat\n")
    assert predictions(cli, "size;town;built;kind\n2.500;Ayr;01/02/2020;flat\n") == plain[:1]
    assert (
        predictions(cli, ",,2020-02-01,flat\n2500,Ayr,2020-02-01,flat\n", "--no-header")
        == plain[::-1]
    )
    assert (
        predictions(cli, "2500,Ayr,3,2020-02-01,flat\n", "--no-header", "--target", 2) == plain[:1]
    )
    Path("new.csv").write_text("size,town,built,kind\n2500,Ayr,02/13/2020,flat\n")
    assert "other order" in cli("predict", "m", "new.csv").mistake


@pytest.mark.filterwarnings("ignore:Columns that went blank")
def test_one_column_files_keep_every_row(cli):
    fastnet.train(pd.DataFrame({"x": [10.0, 31]}), [0.5, 1], epochs=1).save("m")
    expected = predictions(cli, 'x\n10.5\n""\n30.2\n')
    assert len(expected) == 3
    assert predictions(cli, "x\n10,5\nNA\n30,2\n", "--decimal", ",") == expected


@pytest.mark.parametrize(
    ("text", "flags", "filled"),
    [
        ("a,z\n,\n0.1,0\n,\n\n0.9,0\n,\n", (), [1, 3]),
        (
            'Report,\n,\na;z\n"";""\n0,1;0\n ; \n0,9;0\n;\n'.replace("Report,\n,", "Report\n;"),
            (),
            [1, 3],
        ),
        (",\n0.1,0\n,\n0.9,0\n,\n", ("--no-header",), [1, 3]),
    ],
)
@pytest.mark.filterwarnings("ignore:Columns that went blank")
@target_among_inputs
def test_a_row_of_empty_cells_keeps_its_place(cli, rng, text, flags, filled):
    x = pd.DataFrame(rng.random((400, 2)), columns=["a", "z"])
    fastnet.train(x, 100 * x["a"], hidden=(), recipe="plain").save("m")
    expected = np.full(5, 100 * x["a"].median())
    expected[filled] = [10, 90]
    np.testing.assert_allclose(np.float64(predictions(cli, text, *flags)), expected, atol=3)
    assert len(predictions(cli, "a,z\n,\n,\n")) == 2


@pytest.mark.filterwarnings("ignore:Columns that went blank")
def test_in_one_column_a_bare_line_is_a_row(cli):
    fastnet.train(pd.DataFrame({"x": [10.0, 31]}), [0.5, 1], epochs=1).save("m")
    assert predictions(cli, "x\n10.5\n\n30.2\n\n") == predictions(cli, "x\n10.5\nNA\n30.2\n")
