"""A delimited table trains like the clean file however it was saved, or is refused."""

import gzip
import re
from compression import zstd
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastnet
from tests.support.assertions import assert_same_bits
from tests.support.csv_text import CLEAN, SAVED_FORMS
from tests.support.marks import needs


def with_line(number, text):
    """Return the clean file with one line replaced. Lines are numbered from 1."""
    lines = CLEAN.splitlines()
    return "\n".join([*lines[: number - 1], text, *lines[number:]]) + "\n"


def train_on(path, target="kind", **dialect):
    data = fastnet.load_dataset(path, target, **dialect)
    return fastnet.train(data.x_train, data.y_train, epochs=3), data


@pytest.fixture
def clean(tmp_path):
    """The model that the clean file trains."""
    (tmp_path / "clean.csv").write_text(CLEAN, "utf-8")
    return train_on(tmp_path / "clean.csv")[0]


def test_the_clean_file_is_read_as_meant(clean):
    assert clean.classes.tolist() == ["None", "flat"]
    found = [(column.kind, column.width) for column in clean.state.encoding.columns]
    assert found == [("number", 2), ("category", 1), ("number", 1), ("date", 7)]
    assert len(clean.state.encoding.columns[1].categories) == 4


@pytest.mark.parametrize("text", SAVED_FORMS.values(), ids=SAVED_FORMS)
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
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(SAVED_FORMS["tabs"].encode()))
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
        ("\n\n" + with_line(9, "1,Ayr,2,2020-01-01,"), "line 11, column 'kind'.*no target"),
        (with_line(9, "1,Ayr,2,2020-01-01,NA"), "line 9.*--categorical"),
        (re.sub(r"2020-(\d\d)-\d\d", r"01/\1/2020", CLEAN), "day or the month"),
        (re.sub(r"\d+\.\d+", '"1,234"', CLEAN), "--decimal"),
        (CLEAN.replace("rooms", "size"), "two columns are named 'size'"),
        (CLEAN.replace("kind", "kinds"), "did you mean 'kinds'"),
        ("kind,2019,2020\na,1,2\nb,3,4\n", "--header or --no-header"),
        (with_line(9, "1,Ayr,2,2020-01-01,Flat"), "line 9.*'Flat' is nearly the label 'flat'"),
        (CLEAN + ",Total,99,,flat\n", "line 42.*totals"),
        ("size;kind\n3.958;a\n904;b\n1.560;a\n", "--decimal"),
        ('kind,note\na,x\nb,"fine\na,y\nb,size 12"\n', "quote on line 3.*line 5"),
        ("kind,note\na,x\nb,y\nkind,note\nb,z\n", "line 4 repeats the header"),
        ("kind,400.5,401.5\n" + "a,1,2\nb,3,4\n" * 3, "--header or --no-header"),
        ("2019,2020,2021\n0.1,0.2,0.3\n", "--header or --no-header"),
        ("size,kind\n", "no rows"),
        ("", "empty"),
    ],
)
def test_an_ambiguous_or_broken_file_is_refused_with_its_cause(cli, content, message):
    Path("t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert re.search(message, cli("train", "t.csv", "--target", "kind", "--test", "t.csv").mistake)
    assert not list(Path().glob("*.npz"))


def test_a_table_may_be_compressed_with_zstd(tmp_path):
    path, packed = tmp_path / "t.csv.zst", zstd.compress(b"a,y\n1,2\n3,4\n")
    path.write_bytes(packed)
    assert fastnet.load_dataset(path, "y").y_train.tolist() == [2, 4]
    path.write_bytes(packed[:-3])
    with pytest.raises(ValueError, match=r"not a sound \.zst file"):
        fastnet.load_dataset(path, "y")
