"""Tables in Excel workbooks."""

import zipfile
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


def save_sheet(rows, merged=()):
    import openpyxl

    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("t.xlsx")
    return "t.xlsx"


@needs_workbooks
def test_merged_cells_give_each_row_their_value(cli):
    rows = [["Sales"], ["region", "a", "b", "y"]]
    rows += [[None if n % 20 else "pqr"[n // 20], n, 2 * n, n + 0.5] for n in range(60)]
    rows[9][1] = "lost"
    merged = ["A1:D1", "A3:A22", "A23:A42", "A43:A62", "B10:C10"]
    x = fastnet.load_dataset(save_sheet(rows, merged), "y").x_train
    assert x["region"].tolist() == sorted("pqr" * 20)
    assert x.iloc[7].tolist() == ["p", "lost", "lost"]


@needs_workbooks
def test_two_header_rows_with_merged_cells(cli):
    rows = [["town", "size", None, "y"], [None, "height", "width", None]]
    rows += [["pq"[n % 2], n, 2 * n, n + 0.5] for n in range(9)]
    x = fastnet.load_dataset(save_sheet(rows, ["A1:A2", "B1:C1", "D1:D2"]), "y").x_train
    assert (list(x), len(x)) == (["town", "height", "width"], 9)


@needs_workbooks
def test_an_open_document_has_merged_cells_too(cli):
    def cell(text, more=""):
        start = f'<table:table-cell office:value-type="string" {more}>'
        return f"{start}<text:p>{text}</text:p></table:table-cell>"

    rows = [cell("a") + cell("y"), cell("p", 'table:number-rows-spanned="2"') + cell(1)]
    rows += ["<table:covered-table-cell/>" + cell(2), cell("q") + cell(3)]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile("t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:document-content {spaces}><table:table table:name="S">{table}</table:table>'
            "</office:document-content>",
        )
    assert fastnet.load_dataset("t.ods", "y").x_train["a"].tolist() == ["p", "p", "q"]


@needs_workbooks
def test_errors_are_words_and_are_no_target(cli):
    rows = [["a", "y"], *([n, "pq"[n % 2]] for n in range(20)), ["#DIV/0!", "p"], ["#REF!"] * 2]
    assert "line 23, column 'y'" in cli("train", save_sheet(rows), "--target", "y").mistake
    x = fastnet.load_dataset("t.xlsx", "y", skip_unlabelled=True).x_train
    assert x["a"].tolist()[-2:] == ["19", "#DIV/0!"]


@needs_workbooks
def test_formulas_with_no_saved_value_are_named(cli):
    import xlsxwriter

    rows = [["a", "b", "y"], *([n, f"=A{n + 2}*2", n] for n in range(3))]
    assert "B2, B3, B4 have no saved value" in cli("train", save_sheet(rows)).mistake
    for saved in (0, 1):
        with xlsxwriter.Workbook("u.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["b", "y"])
            sheet.write_formula(1, 0, "=B2*2", None, 2 * saved)
            sheet.write(1, 1, 1)
        if not saved:  # This is what XlsxWriter saves unless it is told the value.
            assert "A2 have no saved value" in cli("train", "u.xlsx").mistake
    assert fastnet.load_dataset("u.xlsx", "y").x_train["b"].tolist() == [2]


@needs_workbooks
def test_one_columns_commas_do_not_settle_anothers_point(cli):
    def rows(tags):
        return [["tags", "a", "y"], *([tags[n % 3], ["1.234", 1.25][n % 2], n] for n in range(60))]

    x = fastnet.load_dataset(save_sheet(rows(["1,2", "1,3", "x"])), "y").x_train
    assert x["a"].tolist()[:2] == [1.234, 1.25]
    assert "'1.234'" in cli("train", save_sheet(rows(["1,2", "1,3", "1,4"]))).mistake


@needs_workbooks
def test_cells_that_were_merged_to_make_room_add_no_row_or_column(cli):
    rows = [["a", None, "y"], [1, None, 2], [], [3, None, 4]]
    data = fastnet.load_dataset(save_sheet(rows, ["A1:B1", "A2:B3", "C2:C3", "A4:B4"]), "y")
    assert data.x_train.to_dict("list") == {"a": [1, 3]}
