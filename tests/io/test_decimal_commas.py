"""Delimited tables that write numbers with decimal commas."""

from pathlib import Path

import fastnet
from tests.support.marks import target_among_inputs


@target_among_inputs
def test_amounts_with_decimal_commas_need_nothing_beside_the_frame(cli):
    rows = [f"{n},{n:03} \u20ac;v1,{n % 2};{2 * n},5" for n in range(1, 41)]
    Path("t.csv").write_text("\n".join(["price;kind;y", *rows]), "utf-8")
    data = fastnet.load_dataset("t.csv", "y")
    assert not data.x_train.attrs
    assert data.x_train.iloc[0].tolist() == ["1.001 \u20ac", "v1,1"]
    assert data.y_train.iloc[0] == 2.5
    run = ("train", "t.csv", "--target", "y", "--test", "t.csv", "--recipe", "plain", "--json")
    assert cli(*run).json["test"]["r2"] > 0.99
    Path("t.csv").write_text("\n".join(["price;kind;y", *rows, "1.5 \u20ac;v1,0;3,5"]), "utf-8")
    assert "line 42, column 'price'" in cli(*run).mistake


def semicolon_file(name, cells, rows=60):
    """Column `a` cycles through `cells`, the target follows it, and `b` has decimal commas."""
    lines = [f"{cells[i % len(cells)]};{i % 7},5;{3 * (i % len(cells))},25" for i in range(rows)]
    Path(name).write_text("\n".join(["a;b;y", *lines]))
    return name


@target_among_inputs
def test_categories_that_look_like_amounts_match_in_a_file_of_nothing_else(cli):
    data = fastnet.load_dataset(semicolon_file("all.csv", ["1,5%", "2,5%", "x", "y", "z"]), "y")
    new = fastnet.load_dataset(semicolon_file("new.csv", ["1,5%", "2,5%"], rows=2), "y")
    model = fastnet.train(data.x_train, data.y_train)
    assert model.predict(new.x_train).tolist() == model.predict(data.x_train[:2]).tolist()


def test_a_point_among_decimal_commas_is_refused_unless_its_column_is_dropped(cli):
    semicolon_file("t.csv", [*(f"{i},5" for i in range(59)), "1.5"])
    assert "line 61, column 'a': '1.5 (a point" in cli("train", "t.csv", "--target", "y").mistake
    assert cli("train", "t.csv", "--target", "y", "--drop", "a", "--epochs", 1).status == 0


@target_among_inputs
def test_dotted_codes_among_decimal_commas_stay_codes(cli):
    semicolon_file("t.csv", ["1.1", "1.10", "2.0"])
    assert "Categories: a (3)" in cli("train", "t.csv", "--target", "y", "--epochs", 1).err
    assert "3 classes" in cli("train", "t.csv", "--target", "a", "--epochs", 1).err


def test_numbers_with_a_unit_or_among_words_may_have_decimal_commas(cli):
    rows = [f"{n},5 kg;{'ask' if n == 3 else f'{n},25'};{n}" for n in range(30)]
    Path("t.csv").write_text("\n".join(["mass;b;y", *rows]), "utf-8")
    x = fastnet.load_dataset("t.csv", "y").x_train
    assert x[2:4].to_numpy().tolist() == [["2.5 kg", "2.25"], ["3.5 kg", "ask"]]
