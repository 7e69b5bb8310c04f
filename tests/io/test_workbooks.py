"""Tables in Excel workbooks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastnet
from tests.support.assertions import assert_same_bits
from tests.support.commands import train_from_file
from tests.support.marks import needs

needs_workbooks = needs("python_calamine", "openpyxl")


@needs_workbooks
@pytest.mark.parametrize("corner", [(0, 0), (3, 2)])
def test_a_workbook_gives_the_model_of_its_csv(cli, table_for_files, corner):
    table_for_files.to_csv("t.csv", index=False)
    table_for_files.to_excel("t.xlsx", index=False, startrow=corner[0], startcol=corner[1])
    models = [train_from_file(cli, file, "--target", "y") for file in ("t.csv", "t.xlsx")]
    assert_same_bits(*models)
    assert models[1].classes.tolist() == [0, 7]
    assert cli("predict", "m", "t.xlsx").out == cli("predict", "m", "t.csv").out


@needs_workbooks
def test_a_workbooks_text_may_have_decimal_commas_beside_real_numbers(cli):
    pd.DataFrame({"a": [1.234, 2.5], "b": ["1,5", "2,25"], "y": [0.5, 1]}).to_excel(
        "t.xlsx", index=False
    )
    assert np.float64(fastnet.load_dataset("t.xlsx", "y").x_train).tolist() == [
        [1.234, 1.5],
        [2.5, 2.25],
    ]


@needs_workbooks
def test_a_choice_of_sheets_is_the_users(cli, table_for_files):
    with pd.ExcelWriter("t.xlsx", engine="openpyxl") as book:
        pd.DataFrame().to_excel(book, sheet_name="Empty")
        pd.DataFrame({"About": ["y"]}).to_excel(book, sheet_name="Read me", index=False)
        table_for_files[:5].drop(columns="zip").to_excel(book, sheet_name="Notes", index=False)
        table_for_files.to_excel(book, sheet_name="Data", index=False)
    said = cli("train", "t.xlsx", "--target", "y").mistake
    assert said.endswith("several sheets, 'Notes', 'Data'; choose one with --sheet")
    assert (
        train_from_file(cli, "t.xlsx", "--target", "y", "--sheet", "Data").state.row_counts[0]
        == 120
    )
    assert fastnet.load_dataset("t.xlsx", "zip").notes == ["t.xlsx: read the sheet 'Data'."]
    assert "did you mean 'Data'" in cli("train", "t.xlsx", "--sheet", "data").mistake
    Path("t.xlsx").write_text("a,b\n1,2\n", "utf-8")
    assert "not a sound workbook" in cli("train", "t.xlsx").mistake
