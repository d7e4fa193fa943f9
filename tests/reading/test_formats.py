"""Workbooks, ARFF, Parquet, npy and compressed files."""

import datetime
import decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from pandas.testing import assert_frame_equal
from reading.table_writers import replace_in_sheet, write_ods, write_workbook

from kmresearch.analysis import write_labelled
from kmresearch.reading import open_table, read_table

FRAME = pd.DataFrame({"name": ["a", "b", "c"], "x": [1.234, 2.5, 3], "n": [1, 20, 300]})


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_text(tmp_path, suffix):
    FRAME.to_csv(path := tmp_path / f"t.csv.{suffix}", index=False)
    assert_frame_equal(read_table(path), FRAME)


def test_zstandard(tmp_path):
    with pa.output_stream(path := tmp_path / "t.csv.zst") as stream:
        stream.write(FRAME.to_csv(index=False).encode())
    assert_frame_equal(read_table(path), FRAME)
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(ValueError, match="t.csv.zst is corrupt"):
        read_table(path)


def test_parquet_with_decimals_and_numbers_as_text(tmp_path):
    stored = FRAME.assign(x=[decimal.Decimal(x) for x in ("1.234", "2.5", "3")])
    stored.astype({"n": str}).set_axis([7, 3, 5]).to_parquet(path := tmp_path / "t.parquet")
    assert_frame_equal(read_table(path), FRAME)


def test_a_total_in_a_categorical_parquet_column_is_skipped(tmp_path):
    frame = pd.DataFrame({"n": pd.Categorical(["a", "b", "Total"]), "x": [1, 2, 3]})
    frame.to_parquet(path := tmp_path / "t.parquet")
    assert read_table(path).to_dict("list") == {"n": ["a", "b"], "x": [1, 2]}


def test_npy(tmp_path):
    path = tmp_path / "t.npy"
    np.save(path, np.array([[1, 2], [3, 4]], ">f4"))
    assert read_table(path).to_dict("list") == {"column 1": [1, 3], "column 2": [2, 4]}
    np.save(path, np.array([1, 2]))
    assert read_table(path).to_dict("list") == {"column 1": [1, 2]}
    np.save(path, np.array([(1, 2.5)], [("a", int), ("b", float)]))
    assert read_table(path).to_dict("list") == {"a": [1], "b": [2.5]}
    np.save(path, np.array([{}], object))
    with pytest.raises(ValueError, match="Object arrays"):
        read_table(path)


def test_the_table_is_found_after_a_cover_sheet_and_below_a_title(tmp_path):
    day = datetime.date(2024, 1, 31)
    rows = [[], [None, "Sales"], [None, "id", "day", "x", "typed"]]
    rows += [[None, "007", day, 1.234, "2,5"], [None, "008", day, 5.678, "3,5"]]
    table = read_table(write_workbook(tmp_path / "t.xlsx", cover=[["Read me"]], sales=rows))
    assert table.to_dict("list") == {
        "id": ["007", "008"],
        "day": ["2024-01-31"] * 2,
        "x": [1.234, 5.678],
        "typed": [2.5, 3.5],
    }


def test_other_tables_in_a_workbook_are_named(tmp_path):
    path = write_workbook(tmp_path / "t.xlsx", one=[["x"], [1], [2]], two=[["y"], [3], [4]])
    with pytest.warns(UserWarning, match="Read sheet 'one'.*'two'"):
        assert read_table(path)["x"].tolist() == [1, 2]
    assert read_table(path, sheet="two")["y"].tolist() == [3, 4]
    with pytest.raises(ValueError, match="two"):
        read_table(path, sheet="twoo")


@pytest.mark.parametrize("invalid", ["four", "#DIV/0!"])
def test_an_invalid_cell_is_named_by_its_row_in_the_sheet(tmp_path, invalid):
    rows = [[], [], ["x", "y"], [1, 2], [3, invalid], [5, 6]]
    with pytest.raises(ValueError, match=f"Row 5, column 'y' holds '{invalid}'"):
        read_table(write_workbook(tmp_path / "t.xlsx", data=rows))


@pytest.mark.parametrize("name", ["t.xlsx", "t.csv.gz", "t.csv.zip", "t.parquet"])
def test_a_truncated_file_is_refused_by_name(tmp_path, name):
    path = tmp_path / name
    {".xlsx": FRAME.to_excel, ".parquet": FRAME.to_parquet}.get(path.suffix, FRAME.to_csv)(path)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(ValueError, match=name):
        read_table(path)


def test_an_open_document_sheet_is_read_and_written_as_xlsx(tmp_path):
    rows = ["Title"], ["name", "x"], ["=1+1", 1.234], ["b", 2.5], ["c", 4.0]
    written = write_labelled(open_table(write_ods(tmp_path / "t.ods", rows)), [0, 1, 1], tmp_path)
    expected = {"name": ["=1+1", "b", "c"], "x": [1.234, 2.5, 4], "cluster": [0, 1, 1]}
    assert_frame_equal(read_table(written), pd.DataFrame(expected))


def test_stored_numbers_do_not_determine_the_decimal_mark_of_text(tmp_path):
    path = write_workbook(tmp_path / "t.xlsx", data=[["x", "y"], [2.5, "1.400"], [1.234, "2.500"]])
    with pytest.raises(ValueError, match="column 'y'.*decimal="):
        read_table(path)
    assert read_table(path, decimal=",").to_dict("list") == {"x": [2.5, 1.234], "y": [1400, 2500]}


def test_an_uncalculated_formula_is_named(tmp_path):
    rows = [["a", "b", "c"], [1, 2, 3], [4, 5, "=A3+B3"]]
    path = write_workbook(tmp_path / "t.xlsx", data=rows, other=[["x"], [7]])
    with pytest.raises(ValueError, match="Cell C3 of sheet 'data'.*never calculated"):
        read_table(path)
    assert read_table(path, sheet="other")["x"].tolist() == [7]
    replace_in_sheet(path, rb"<v ?/>|<v></v>", b"<v>0</v>")  # as XlsxWriter stores it
    with pytest.raises(ValueError, match="Cell C3"):
        read_table(path)
    replace_in_sheet(path, b"<v>0</v>", b"<v>9</v>")
    assert read_table(path)["c"].tolist() == [3, 9]
    rows[2][2] = b'<table:table-cell table:formula="of:=[.A3]+[.B3]"/>'
    with pytest.raises(ValueError, match="Cell C3"):
        read_table(write_ods(tmp_path / "t.ods", rows))


def test_an_uncalculated_xls_formula_is_named():
    """xlwt wrote this file, with the formula A2+B2 in C2."""
    with pytest.raises(ValueError, match="Cell C2 of sheet 'd'.*never calculated"):
        read_table(Path(__file__).with_name("uncalculated.xls"))


ARFF = """% A comment
@RELATION my shops
@attribute 'shop name' string
@attribute\topened date "yyyy-MM-dd HH:mm"
@attribute size {1, 2, 'very large'} % a trailing comment
@attribute staff INTEGER
@attribute sales real

@data
'Lee\\'s, 5%', "2024-01-31 09:00", 1, 007, 1.234
% Another comment
12, ?, 'very large', 2.5, ? % and another
{0 x, 3 4}
"""


def test_arff_has_the_declared_names_and_types(tmp_path):
    (path := tmp_path / "t.arff").write_text(ARFF)
    expected = {
        "shop name": ["Lee's, 5%", "12", "x"],
        "opened": ["2024-01-31 09:00", None, "0"],
        "size": ["1", "very large", "1"],
        "staff": [7, 2.5, 4],
        "sales": [1.234, None, 0],
    }
    file = open_table(path)
    assert_frame_equal(file.table, pd.DataFrame(expected))
    assert file.rows.tolist() == [10, 12, 13]
    written = write_labelled(file, pd.Series({0: 1, 2: 0}), tmp_path)
    assert_frame_equal(read_table(written), pd.DataFrame(expected | {"cluster": [1, None, 0]}))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (", 007", "", "Row 10 does not match the 5 declared"),
        (", 1, 007", ", 3, 007", "Row 10 does not match"),
        ("2.5", "many", "Row 12, column 'staff' holds 'many'"),
        ("real", "relational", "unsupported ARFF type 'relational'"),
        ("@data", "", "followed by @data"),
    ],
)
def test_invalid_arff_names_the_cause(tmp_path, old, new, message):
    (path := tmp_path / "t.arff").write_text(ARFF.replace(old, new))
    with pytest.raises(ValueError, match=message):
        read_table(path)


@pytest.mark.parametrize("kind", [pa.int64(), pa.decimal128(20, 0)])
def test_large_parquet_integers_with_nulls_keep_their_digits(tmp_path, kind):
    table = pa.table({"n": pa.array([-9007199254740993, None, 1]).cast(kind)})
    pyarrow.parquet.write_table(table, path := tmp_path / "t.parquet")
    assert read_table(path)["n"].dropna().tolist() == ["-9007199254740993", "1"]
