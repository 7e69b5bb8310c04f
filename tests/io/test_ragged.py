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
        "1;2;\n3;4;7\n5;6\n",  # The last column is empty in a whole row too.
        "1;2;late\n3;4;early\n5;6\n",  # A number cannot belong to the last column.
    ],
)
def test_a_line_may_lack_its_last_empty_field(cli, rows):
    data = read("a;y;note\n" + rows)
    assert data.y_train.tolist() == [2, 4, 6]
    assert data.x_train["note"].isna().tolist()[-1]
    assert "lacking at the end of line 4" in data.notes[0]


@pytest.mark.parametrize(
    "rows", ["1,2,3\n3,4,7\n5,6\n", "1,2,\n3,4,late\n5,early\n", "1,2,\n3,4,7\nSource: a survey\n"]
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
