"""A file's labels keep their spelling and are matched across files."""

from pathlib import Path

import pandas as pd

import fastnet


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


def test_a_test_files_labels_match_by_likeness(cli):
    Path("t.csv").write_text("x,y\n" + "1,low\n9,high\n" * 10)
    Path("u.csv").write_text("x,y\n1,LOW\n9,high.\n9,high\n")
    scores = cli("train", "t.csv", "--target", "y", "--test", "u.csv", "--json").json["test"]
    assert (scores["accuracy"], "unknown_labels" in scores) == (1, False)
