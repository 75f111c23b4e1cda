import zipfile

import polars as pl
import pytest
from helpers import CLEAN
from hypothesis import given
from hypothesis import strategies as st

from tracerisk import Refusal
from tracerisk.io.output.tables import unescaped, write_table
from tracerisk.io.pairs import read_pairs
from tracerisk.io.reader import read

IDS = ["=1+1", "@SUM(A1)", "-2+3", "'=x", "-17", "+4915112345678", "<b>", "{=A1}"]


@given(st.lists(st.text("=+-@'a1,\"", min_size=1, max_size=4), min_size=1))
def test_no_csv_cell_is_a_formula_and_every_id_comes_back(tmp_path, ids):
    write_table(pl.DataFrame({"id": ids}), tmp_path / "a.csv")
    cells = pl.read_csv(tmp_path / "a.csv", infer_schema=False)["id"]
    assert all(cell[0] not in "=+-@" or cell[1:].isdigit() for cell in cells)
    assert unescaped(cells).to_list() == ids


def test_workbooks_and_parquet_hold_ids_unchanged(tmp_path):
    table = pl.DataFrame({"id": IDS, "risk": 0.5})
    write_table(table, tmp_path / "a.xlsx")
    write_table(table, tmp_path / "a.parquet")
    assert pl.read_excel(tmp_path / "a.xlsx").equals(table)
    assert pl.read_parquet(tmp_path / "a.parquet").equals(table)
    with zipfile.ZipFile(tmp_path / "a.xlsx") as book:
        assert b"<f" not in book.read("xl/worksheets/sheet1.xml")


def test_written_ids_join_back_to_the_input(tmp_path):
    data = read(CLEAN.head(len(IDS)).with_columns(id=pl.Series(IDS)))
    write_table(pl.DataFrame({"background_id": IDS, "release_id": IDS}), tmp_path / "key.csv.gz")
    assert read_pairs(tmp_path / "key.csv.gz", data, data).tolist() == list(range(len(IDS)))


def test_a_key_may_name_someone_whose_rows_were_all_excluded(caplog):
    data = read(CLEAN.with_columns(lat=pl.when(pl.col("id") != "u0").then("lat")))
    key = pl.DataFrame({"Background ID": ["u0", "u1"], "Release ID": ["u0", "u2"]})
    assert sorted(read_pairs(key, data, data)) == [-1, data.ids.index_of("u2")]
    assert "1 pairs" in caplog.text
    with pytest.raises(Refusal, match="several release ids"):
        read_pairs(pl.DataFrame({"background_id": "u1", "release_id": ["u1", "u2"]}), data, data)


def test_no_header_is_a_formula(tmp_path):
    write_table(pl.DataFrame({"=cmd": [1], "@x": ["a"], "plain": [2]}), tmp_path / "a.csv")
    assert pl.read_csv(tmp_path / "a.csv").columns == ["'=cmd", "'@x", "plain"]
