"""Parquet and ARFF files are read, and libsvm files are refused by name."""

from pathlib import Path

import pandas as pd
import pytest

import fastnet
from tests.support.commands import train_from_file
from tests.support.marks import needs, target_among_inputs


def test_arff_is_read(cli):
    head = "% note\n@RELATION r\n@attribute a numeric\n@attribute b {1,2}\n@attribute y {no,yes}\n"
    Path("t.arff").write_text(head + "@data\n1.5,1,no\n?,?,yes\n2,2,no\n", "utf-8")
    data = fastnet.load_dataset("t.arff", "y")
    assert data.y_train.tolist() == ["no", "yes", "no"]
    assert data.x_train.isna().sum().tolist() == [1, 1]
    assert "Categories: b (3)" in train_from_file(cli, "t.arff", "--target", "y").summary()
    for body in (
        "@data\n{0 1.5, 2 no}\n",
        "@data\n1,1,no,5\n",
        "@attribute s string\n@data\n1,1,no,x\n",
        "",
    ):
        Path("t.arff").write_text(head + body, "utf-8")
        assert "ARFF" in cli("train", "t.arff", "--target", "y").mistake


def test_libsvm_is_refused_by_name(cli):
    Path("a1a").write_text("+1\n-1 3:1 11:5E-1 \n+1 5:1\n", "utf-8")
    assert "libsvm" in cli("train", "a1a").mistake


@needs("pyarrow")
@target_among_inputs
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


@pytest.mark.parametrize(("kinds", "last"), [("{p,q}", "q% why?"), ("{p,q%}", "q% % why?")])
def test_an_arff_row_may_end_with_a_comment(cli, kinds, last):
    head = (
        f"@relation r\n@attribute y numeric\n@attribute 'a' numeric\n@attribute b {kinds}\n@data\n"
    )
    Path("t.arff").write_text(f"{head}1,2,p % a, b\n3,4,{last}\n", "utf-8")
    x = fastnet.load_dataset("t.arff", "y").x_train
    assert x.to_dict("list") == {"a": [2, 4], "b": kinds[1:-1].split(",")}
