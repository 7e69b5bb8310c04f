"""Lines with too few or too many fields, and headers that lack names."""

from pathlib import Path

import pytest

import fastnet


def read(text, target="y"):
    Path("t.csv").write_text(text, "utf-8")
    return fastnet.load_dataset("t.csv", target)


@pytest.mark.parametrize(
    "rows",
    [
        "1;2;\n3;4;\n5;6\n",  # The last column is usually empty.
        "1;2;late\n3;4;early\n5;6\n",  # A number cannot belong to the last column.
    ],
)
def test_a_line_may_lack_its_last_empty_field(cli, rows):
    data = read("a;y;note\n" + rows)
    assert data.y_train.tolist() == [2, 4, 6]
    assert data.x_train["note"].isna().tolist()[-1]
    assert "lacking at the end of line 4" in data.notes[0]


@pytest.mark.parametrize(
    "rows",
    [
        "1,2,3\n3,4,7\n5,6\n",
        "1,2,\n3,4,7\n5,6\n",
        "1,2,\n3,4,late\n5,early\n",
        "1,2,\n3,4,7\nSource: a survey\n",
    ],
)
def test_a_line_that_may_lack_another_field_is_refused(cli, rows):
    with pytest.raises(ValueError, match=r"line 4 has \d fields"):
        read("a,y,note\n" + rows)


def test_repeated_tabs_count_as_one_only_if_no_cell_can_be_missing(cli):
    assert read("a\t\tb\ty\n1\t2\t\t\t3\n4\t\t6\n7\t8\t9\n").y_train.tolist() == [3, 6, 9]
    with pytest.raises(ValueError, match="line 3 has 4 fields"):
        read("a\tb\ty\n1\t2\t3\n4\t\t\t6\n")


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (",,c,d,e,y", ["unnamed 0", "unnamed 1", "c", "d", "e"]),
        ("a,,,,,y", ["a", "unnamed 1", "unnamed 2", "unnamed 3", "unnamed 4"]),
        (",,,,,y", [f"unnamed {position}" for position in range(5)]),
    ],
)
@pytest.mark.parametrize("row", ["{0},town{0},1.5,2,3,{0}.5\n", "p{0},q{0},r{0},s{0},t{0},{0}.5\n"])
def test_a_header_may_have_blank_names(cli, header, names, row):
    data = read(header + "\n" + "".join(map(row.format, range(9))))
    assert (list(data.x_train), len(data.x_train)) == (names, 9)


def test_two_header_rows_that_each_repeat_a_name_are_joined(cli):
    data = read("left,left,right,right\nx,y,x,y\n" + "1,2,3,4\n5,6,7,8\n" * 2, "right y")
    assert list(data.x_train) == ["left x", "left y", "right x"]


@pytest.mark.parametrize("first", ["ask,ask,Ayr", "NA,NA,Wye", ">20,<1,Wye", "ask,3,Wye"])
def test_a_first_row_with_words_is_still_data(cli, first):
    assert len(read(f"a,b,y\n{first}\n" + "1,2,Ayr\n3,4,Ely\n" * 3).x_train) == 7


def test_many_short_lines_need_only_a_last_column_that_is_sometimes_empty(cli):
    assert len(read("a,y,b\n1,2,\n" + "3,4,7\n" * 5 + "5,6\n" * 16).x_train) == 22


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("day,a,b,y\n,1/min,m2,1000 EUR\n", ["day", "a", "b"]),
        (",a,b,y\nday,kg,m,kW\n", ["day", "a", "b"]),
        ("Price,Close,High,y\nTicker,ACME,ACME,ACME\nDate,,,\n", ["Date", "Close", "High"]),
    ],
)
def test_further_header_rows(cli, top, names):
    x = read(top + "2024-01-05,1,2,3\n2024-01-06,4,5,6\n" * 3).x_train
    assert (list(x), len(x)) == (names, 6)


@pytest.mark.parametrize("first", ["12,>20,inf,1", "12,3,4,1"])
@pytest.mark.parametrize("unit", ["", " bhp"])
def test_a_first_row_of_amounts_is_no_header(cli, first, unit):
    rows = [first, *(f"{n},{n},{n}.5,{n}" for n in range(9))]
    assert len(read("".join(f"{row}{unit}\n" for row in rows), 3).x_train) == 10


@pytest.mark.filterwarnings("ignore:Column 'price' has")
def test_predict_keeps_a_first_row_of_words_that_training_had(cli):
    rows = [f"{n * n},{n % 7}" if n % 20 else "POA,unknown" for n in range(1, 60)]
    Path("t.csv").write_text(
        "price,area,y\n" + "".join(f"{row},{n % 9}.5\n" for n, row in enumerate(rows))
    )
    cli("train", "t.csv", "--target", "y", "--epochs", 1, "--out", "m")
    Path("u.csv").write_text("price,area\nPOA,unknown\n" + "1,2\n3,4\n" * 20)
    assert len(cli("predict", "m", "u.csv").out.split()) == 42
