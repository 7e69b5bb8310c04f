"""Columns that are copied beside the predictions keep their spelling."""

import csv
import io
from pathlib import Path

import pytest

from tests.support.marks import needs
from tests.support.tables import AWKWARD_IDS


@pytest.mark.usefixtures("file_with_ids")
def test_copied_columns_keep_their_spelling(cli):
    done = cli("predict", "m", "new.csv", "--copy", "id", "--copy", "c")
    first, second, predictions = zip(*csv.reader(io.StringIO(done.out)), strict=True)
    assert first == ("Id", *(f"'{each}" if each == "=1+1" else each for each in AWKWARD_IDS))
    assert second == ("c", *["0.50"] * 10)
    assert list(predictions) == cli("predict", "m", "new.csv").out.split()
    assert ".xlsx keeps" in cli("predict", "m", "new.csv", "--copy", "id", "--out", "p.csv").err
    assert "did you mean 'Id'" in cli("predict", "m", "new.csv", "--copy", "Idd").mistake
    assert "no table" in cli("predict", "m", "mnist", "--copy", "id").mistake
    Path("new.csv").write_text("a,b,c,prediction\n0,0,0,1\n", "utf-8")
    assert "two columns" in cli("predict", "m", "new.csv", "--copy", "prediction").mistake


@needs("xlsxwriter", "openpyxl")
@pytest.mark.usefixtures("file_with_ids")
def test_a_workbook_holds_copied_columns_as_text(cli):
    assert cli("predict", "m", "new.csv", "--copy", "id", "--out", "p.xlsx").status == 0
    copied, predicted = pytest.importorskip("openpyxl").load_workbook("p.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in copied[1:]] == [
        (each, "s") for each in AWKWARD_IDS
    ]
    expected = map(float, cli("predict", "m", "new.csv").out.split()[1:])
    assert [cell.value for cell in predicted[1:]] == pytest.approx(list(expected))


@needs("pyarrow")
@pytest.mark.usefixtures("file_with_ids")
def test_long_ids_with_gaps_are_copied_whole_from_parquet(cli):
    import pyarrow.parquet

    columns = {"id": [2**60 + 1, None], **dict.fromkeys("abc", (0.5, 1.0))}
    pyarrow.parquet.write_table(pyarrow.table(columns), "new.parquet")
    lines = cli("predict", "m", "new.parquet", "--copy", "id").out.split()
    assert [next(csv.reader([line]))[0] for line in lines[1:]] == [str(2**60 + 1), ""]
