"""A table as people save it trains like the clean file, or is refused with the cause."""

import gzip
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from problems import assert_same_bits, needs

import fastnet


def clean_text():
    rng = np.random.default_rng(0)
    lines = ["size,town,rooms,built,kind"]
    for row in range(40):
        size = "" if row in (3, 17) else f"{rng.uniform(900, 3000):.2f}"
        town = "" if row == 5 else rng.choice(["Zürich", "Bad Ems", "Ayr"])
        built, kind = f"2020-{row % 12 + 1:02}-{row % 28 + 1:02}", ["None", "flat"][row % 2]
        lines.append(f"{size},{town},{row % 6},{built},{kind}")
    return "\n".join(lines) + "\n"


CLEAN = clean_text()


def each_cell(change, separator=","):
    return "".join(
        separator.join(map(change, line.split(","))) + "\n" for line in CLEAN.splitlines()
    )


def with_line(number, text):
    lines = CLEAN.splitlines()
    return "\n".join([*lines[: number - 1], text, *lines[number:]]) + "\n"


SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and thousands": re.sub(
        r"\b(\d)(\d{3},)", r"\1.\2", CLEAN.replace(",", ";").replace(".", ",")
    ),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "currency and thousands": re.sub(r"\b(\d)(\d{3}\.\d+)", r'"$\1,\2"', CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("flat\n", "flat\n\n,,,,\n  \n"),
    "title": "Houses sold\nSource: the registry, 2020\n\n" + CLEAN,
    "title with numbers": "2024,,,,\nExported:,2024-01-05,,,\n" + CLEAN,
    "padded title": "Houses sold,,,,\n,,,,\n" + CLEAN,
    "spaces": each_cell(lambda cell: f"  {cell} "),
    "quotes": each_cell(lambda cell: f'"{cell}"'),
    "spaces and quotes": each_cell(lambda cell: f'"{cell}"', ", "),
    "separator after every line": CLEAN.replace("\n", ",\n"),
    "separator after every record": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "a word in capitals": CLEAN[:500] + CLEAN[500:].replace("Ayr", "AYR"),
    "other Unicode": CLEAN[:500] + CLEAN[500:].replace("ü", "u\u0308").replace(" ", "\xa0"),
    "header in capitals": CLEAN.replace("kind", "KIND"),
    "day first": re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3/\2/\1", CLEAN),
    "month first": re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\2/\3/\1", CLEAN),
    "currency codes": re.sub(r"(\d+\.\d+)", r"USD \1", CLEAN),
    "currency codes after decimal commas": re.sub(r"\.(\d+)", r",\1 EUR", CLEAN.replace(",", ";")),
    **{
        f"missing as {word}": each_cell(lambda cell, word=word: cell or word)
        for word in ("NA", "N/A", "n/a", "NaN", "null", "NULL", "?", "#N/A", "None", "-", " ")
    },
}


def train_on(path, target="kind", **dialect):
    data = fastnet.load_dataset(path, target, **dialect)
    return fastnet.train(data.x_train, data.y_train, epochs=3), data


@pytest.fixture
def clean(tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN, "utf-8")
    return train_on(tmp_path / "clean.csv")[0]


def test_the_clean_file_is_read_as_meant(clean):
    assert clean.classes.tolist() == ["None", "flat"]
    found = [(column.kind, column.width) for column in clean.state.table.columns]
    assert found == [("number", 2), ("text", 1), ("number", 1), ("date", 7)]
    assert len(clean.state.table.columns[1].categories) == 4


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_a_saved_form_trains_like_the_clean_file(clean, tmp_path, text):
    (tmp_path / "saved.csv").write_bytes(text.encode())
    model, _ = train_on(tmp_path / "saved.csv")
    assert_same_bits(model, clean)
    assert model.classes.tolist() == ["None", "flat"]


def test_an_index_column_is_left_out(clean, tmp_path):
    lines = (f"{row - 1 if row else ''},{line}\n" for row, line in enumerate(CLEAN.splitlines()))
    (tmp_path / "saved.csv").write_text("".join(lines), "utf-8")
    with pytest.warns(fastnet.DataWarning, match="Left out column 'unnamed 0'"):
        assert_same_bits(train_on(tmp_path / "saved.csv")[0], clean)


@needs("pyarrow")
def test_gzip_parquet_other_encodings_and_no_header(clean, tmp_path):
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(SAME["tabs"].encode()))
    assert_same_bits(train_on(tmp_path / "a.tsv.gz")[0], clean)
    frame = pd.read_csv(
        tmp_path / "clean.csv", keep_default_na=False, na_values=[""], parse_dates=["built"]
    )
    frame.to_parquet(tmp_path / "a.parquet")
    assert_same_bits(train_on(tmp_path / "a.parquet")[0], clean)
    for encoding in ("cp1252", "utf-16"):
        (tmp_path / "b.csv").write_text(CLEAN, encoding)
        assert_same_bits(train_on(tmp_path / "b.csv", encoding=encoding)[0], clean)
    (tmp_path / "c.csv").write_text(CLEAN.partition("\n")[2], "utf-8")
    assert_same_bits(train_on(tmp_path / "c.csv", -1)[0], clean)


@pytest.mark.parametrize("header", ["", ",".join(["label", *(f"pixel{i}" for i in range(784))])])
def test_mnist_as_csv_trains_like_idx(cli, mnist, header):
    x, y = mnist.x_train[:200], mnist.y_train[:200]
    np.savetxt("digits.csv", np.column_stack([y, x]), "%d", ",", header=header, comments="")
    np.savetxt("unlabelled.csv", x, "%d", ",")
    np.savez("digits.npz", x=x, y=y)
    results = [
        cli("train", f"digits.{kind}", "--epochs", 2, "--out", kind, "--json").json
        for kind in ("csv", "npz")
    ]
    assert results[0]["test"] == results[1]["test"]
    assert_same_bits(fastnet.load("csv"), fastnet.load("npz"))
    sources = ("digits.csv", "digits.npz", "unlabelled.csv")
    printed = {cli("predict", model, source).out for model in ("csv", "npz") for source in sources}
    assert [len(each.splitlines()) for each in printed] == [201]
    assert (
        cli("evaluate", "csv", "digits.npz", "--json").json
        == cli("evaluate", "npz", "digits.csv", "--json").json
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), r"line \d+ is not utf-8.*--encoding"),
        (CLEAN.encode("utf-16-le").replace(b"\xfc", b"u"), "zero bytes.*--encoding"),
        (with_line(9, "1,Ayr,2,2020-01-01,flat,x"), "line 9 has 6 fields"),
        (with_line(2, "1,Ayr,2,2020-01-01,flat,x"), "line 2 has 6 fields"),
        (with_line(9, "1,Ayr,2,flat"), "line 9 has 4 fields"),
        (with_line(9, '1,"Ayr,2,2020-01-01,flat'), "line 9 opens a quote"),
        (
            with_line(9, "12 m2,Ayr,2,2020-01-01,flat"),
            "line 9, column 'size': '12 m2' is not a number",
        ),
        (with_line(9, "inf,Ayr,2,2020-01-01,flat"), "line 9, column 'size'"),
        (with_line(9, "1,Ayr,2,2020-13-45,flat"), "line 9, column 'built'.*not a date"),
        ("\n\n" + with_line(9, "1,Ayr,2,2020-01-01,"), "line 11, column 'kind'.*no target"),
        (with_line(9, "1,Ayr,2,2020-01-01,NA"), "line 9.*--categorical"),
        (re.sub(r"2020-(\d\d)-\d\d", r"01/\1/2020", CLEAN), "day or the month"),
        (re.sub(r"\d+\.\d+", '"1,234"', CLEAN), "--decimal"),
        (CLEAN.replace("rooms", "size"), "two columns are named 'size'"),
        (CLEAN.replace("kind", "kinds"), "did you mean 'kinds'"),
        ("kind,2019,2020\na,1,2\nb,3,4\n", "--header or --no-header"),
        (with_line(9, "1,Ayr,2,2020-01-01,Flat"), "line 9.*'Flat' is nearly the label 'flat'"),
        (CLEAN + ",Total,99,,flat\n", "line 42.*totals"),
        (re.sub(r"(\.\d+)", r"\1 m2", CLEAN), r"'size' holds amounts such as '[\d.]+ m2'"),
        ("size;kind\n3.958;a\n904;b\n1.560;a\n", "--decimal"),
        ('kind,note\na,x\nb,"fine\na,y\nb,size 12"\n', "quote on line 3.*line 5"),
        ("kind,note\na,x\nb,y\nkind,note\nb,z\n", "line 4 repeats the header"),
        ("kind,400.5,401.5\n" + "a,1,2\nb,3,4\n" * 3, "--header or --no-header"),
        ("2019,2020,2021\n0.1,0.2,0.3\n", "--header or --no-header"),
        (re.sub(r"(?m)^1\d{3}\.\d+", "<2000", CLEAN, count=7), "'<2000' is not a number"),
        ("size,kind\n", "no rows"),
        ("", "empty"),
    ],
)
def test_an_ambiguous_or_broken_file_is_refused_with_its_cause(cli, content, message):
    Path("t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert re.search(message, cli("train", "t.csv", "--target", "kind", "--test", "t.csv").mistake)
    assert not list(Path().glob("*.npz"))


def test_labels_are_written_back_as_spelt_and_stay_text(cli):
    labels = ["=1+1", "007", "@home", "-", "NA", "a,b", "two\nlines", "-3"]
    pd.DataFrame({"key": list("abcdefgh") * 9, "label": labels * 9}).to_csv("t.csv", index=False)
    assert (
        cli("train", "t.csv", "--target", "label", "--categorical", "label", "--out", "m").status
        == 0
    )
    assert cli("predict", "m", "t.csv", "--out", "p.csv").status == 0
    written = pd.read_csv("p.csv", dtype=str, keep_default_na=False)["prediction"].tolist()
    assert written == ["'=1+1", "007", "'@home", "'-", "NA", "a,b", "two\nlines", "-3"] * 9
    assert cli("evaluate", "m", "t.csv", "--categorical", "label", "--json").json["accuracy"] == 1


def test_a_category_that_looks_numeric_in_a_later_file_still_matches(cli):
    pd.DataFrame({"zone": ["01", "1", "A", "B", "C"] * 20, "y": list("pqrst") * 20}).to_csv(
        "t.csv", index=False
    )
    Path("new.csv").write_text("zone,note\n01,x\n1,y\n")
    assert cli("train", "t.csv", "--target", "y", "--out", "m").status == 0
    assert cli("predict", "m", "new.csv").out.split() == ["prediction", "p", "q"]


def predictions(cli, text, *flags):
    Path("new.csv").write_text(text, "utf-8")
    outcome = cli("predict", "m", "new.csv", *flags)
    assert outcome.status == 0, outcome.err
    return outcome.out.split()[1:]


def test_a_later_file_is_read_as_the_training_file_was(cli):
    Path("t.csv").write_text(
        re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3/\2/\1", SAME["decimal commas"]), "utf-8"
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


def test_one_column_files_keep_every_row(cli):
    fastnet.train(pd.DataFrame({"x": [10.0, 31]}), [0.5, 1], epochs=1).save("m")
    expected = predictions(cli, 'x\n10.5\n""\n30.2\n')
    assert len(expected) == 3
    assert predictions(cli, "x\n10,5\nNA\n30,2\n", "--decimal", ",") == expected


def test_labels_that_numbers_would_merge(cli):
    def classes(labels, *flags):
        Path("t.csv").write_text(
            "x,y\n" + "".join(f"{i % 3},{y}\n" for i, y in enumerate(labels * 5))
        )
        return cli(
            "train", "t.csv", "--target", "y", "--task", "classification", "--out", "m", *flags
        )

    assert "1.10" in classes(["1.1", "1.10", "1.2"]).mistake
    long = ["1234567890123456788", "1234567890123456789", "5"]
    assert classes(long, "--epochs", 1).status == 0
    assert fastnet.load("m").classes.tolist() == long


@needs("pyarrow")
def test_parquet_keeps_a_named_index_and_test_rows_are_checked_first(cli):
    frame = pd.DataFrame({"town": ["Ayr", "Ely"] * 15, "size": 1.5, "sold": [True, False] * 15})
    frame.set_index("town").to_parquet("t.parquet")
    frame.to_csv("t.csv", index=False)
    arguments = ("train", "t.parquet", "--target", "sold", "--test", "t.csv", "--json")
    assert cli(*arguments).json["test"]["accuracy"] == 1
    frame.drop(columns="town").to_csv("t.csv", index=False)
    refused = cli(*arguments)
    assert "lacks 1 column" in refused.mistake
    assert "epoch" not in refused.err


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
def test_a_row_of_empty_cells_keeps_its_place(cli, rng, text, flags, filled):
    x = pd.DataFrame(rng.random((400, 2)), columns=["a", "z"])
    fastnet.train(x, 100 * x["a"], hidden=()).save("m")
    expected = np.full(5, 100 * x["a"].median())
    expected[filled] = [10, 90]
    np.testing.assert_allclose(np.float64(predictions(cli, text, *flags)), expected, atol=3)
    assert len(predictions(cli, "a,z\n,\n,\n")) == 2


def test_in_one_column_a_bare_line_is_a_row(cli):
    fastnet.train(pd.DataFrame({"x": [10.0, 31]}), [0.5, 1], epochs=1).save("m")
    assert predictions(cli, "x\n10.5\n\n30.2\n\n") == predictions(cli, "x\n10.5\nNA\n30.2\n")


def test_a_test_files_labels_match_by_likeness(cli):
    Path("t.csv").write_text("x,y\n" + "1,low\n9,high\n" * 10)
    Path("u.csv").write_text("x,y\n1,LOW\n9,high.\n9,high\n")
    scores = cli("train", "t.csv", "--target", "y", "--test", "u.csv", "--json").json["test"]
    assert (scores["accuracy"], "unknown_labels" in scores) == (1, False)


def test_amounts_with_decimal_commas_need_nothing_beside_the_frame(cli):
    rows = [f"{n},{n:03} \u20ac;v1,{n % 2};{2 * n},5" for n in range(1, 41)]
    Path("t.csv").write_text("\n".join(["price;kind;y", *rows]), "utf-8")
    data = fastnet.load_dataset("t.csv", "y")
    assert not data.x_train.attrs
    assert data.x_train.iloc[0].tolist() == ["1.001 \u20ac", "v1,1"]
    assert data.y_train.iloc[0] == 2.5
    run = ("train", "t.csv", "--target", "y", "--test", "t.csv", "--hidden", "none", "--json")
    assert cli(*run).json["test"]["r2"] > 0.99
    Path("t.csv").write_text("\n".join(["price;kind;y", *rows, "1.5 \u20ac;v1,0;3,5"]), "utf-8")
    assert "line 42, column 'price'" in cli(*run).mistake


def semicolon_file(name, cells, rows=60):
    """Column `a` cycles through `cells`, the target follows it, and `b` has decimal commas."""
    lines = [f"{cells[i % len(cells)]};{i % 7},5;{3 * (i % len(cells))},25" for i in range(rows)]
    Path(name).write_text("\n".join(["a;b;y", *lines]))
    return name


def test_categories_that_look_like_amounts_match_in_a_file_of_nothing_else(cli):
    data = fastnet.load_dataset(semicolon_file("all.csv", ["1,5%", "2,5%", "x", "y", "z"]), "y")
    new = fastnet.load_dataset(semicolon_file("new.csv", ["1,5%", "2,5%"], rows=2), "y")
    model = fastnet.train(data.x_train, data.y_train)
    assert model.predict(new.x_train).tolist() == model.predict(data.x_train[:2]).tolist()


def test_a_point_among_decimal_commas_is_refused_unless_its_column_is_dropped(cli):
    semicolon_file("t.csv", [*(f"{i},5" for i in range(59)), "1.5"])
    assert "line 61, column 'a': '1.5 (a point" in cli("train", "t.csv", "--target", "y").mistake
    assert cli("train", "t.csv", "--target", "y", "--drop", "a", "--epochs", 1).status == 0


def test_dotted_codes_among_decimal_commas_stay_codes(cli):
    semicolon_file("t.csv", ["1.1", "1.10", "2.0"])
    assert "Categories: a (3)" in cli("train", "t.csv", "--target", "y", "--epochs", 1).err
    assert "3 classes" in cli("train", "t.csv", "--target", "a", "--epochs", 1).err


def test_names_that_look_like_keywords_are_not_turned_into_flags(cli):
    Path("t.csv").write_text("lr=0.1,y\n1,2\n3,4\n")
    assert "lr=0.1, y" in cli("train", "t.csv", "--target", "absent").mistake
    assert "seed=1/m.npz" in cli("evaluate", "seed=1/m.npz", "t.csv").mistake
