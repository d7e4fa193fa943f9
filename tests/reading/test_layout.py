"""Summary rows, headers, missing values and their options, in each format that can have them."""

import numpy as np
import pandas as pd
import pytest
from reading.table_writers import parse_rows, write_rows

from kmresearch.reading import open_table, read_table

GRID_FORMATS = ["csv", "xlsx", "ods"]
in_all_formats = pytest.mark.parametrize("suffix", [*GRID_FORMATS, "arff", "parquet", "npy"])
in_grid_formats = pytest.mark.parametrize("suffix", GRID_FORMATS)


@pytest.fixture
def read_rows(tmp_path, suffix):
    def write_and_read(text, /, **options):
        return read_table(write_rows(tmp_path / f"t.{suffix}", parse_rows(text)), **options)

    return write_and_read


@in_all_formats
@pytest.mark.parametrize(
    "text",
    [
        "company,year,sales / BP,2024,5 / Shell,2024,9 / Total,2024,7.5",
        "company,year,sales / BP,2024,5 / Shell,2024,9 / Total,2024,7",
        "company,rank,sales / BP,1,5 / Shell,2,9 / Total,3,7.5",
        "company,sales / BP,5 / Shell,9 / Total,14 / BP,6 / Shell,8 / Total,11",
        "rating,a,b / Poor,1,7 / Good,3,2 / Average,2,9",
        "rating,a / Average,5 / Poor,1 / Good,3 / Average,3 / Good,8",
        "name,a,b / x,1,0 / y,0,1 / z,0,0 / ,1,1",
        "name,a,b / x,0,0 / y,0,0 / Total,0,0",
        "company,rank,a,b / BP,1,5,3 / Shell,2,9,4 / Total,3,14,1",
        "company,a,b / BP,1000,2000 / Shell,1000,2000 / Total,2003,4005",
        "rating,a,b / Poor,1000,700 / Good,1002,702 / Average,1000,700",
        "name,a,b / x,1,2 / y,2,3 / Notes: blue,4,5",
    ],
)
def test_a_row_that_is_no_proven_summary_is_kept(read_rows, text):
    assert read_rows(text).iloc[:, -1].tolist() == [row[-1] for row in parse_rows(text)[1:]]


@in_all_formats
@pytest.mark.parametrize(
    "text",
    [
        "x,1,2 / y,2,3 / Subtotal,3,5 / z,4,1 / w,5,5 / Subtotal,9,6 / Total,12,11",
        "x,1,2 / y,2,3 / z,4,1 / East Total,7,6 / w,5,5 / West Total,5,5 / Grand Total,12,11",
        "x,1,2 / Subtotal,1,2 / y,2,3 / Subtotal,2,3 / Total A,3,5 / z,4,1 / w,5,5 / Total B,9,6",
        "Total A,3,5 / x,1,2 / y,2,3 / Total B,9,6 / z,4,1 / w,5,5",
        "x,1,2 / y,2,3 / z,4,1 / w,5,5 / Sum,12,11 / Mean,3,2.8",
        "x,1,2 / y,2,3 / z,4,1 / w,5,5 / Total,12,2.75",
        "x,1,2 / y,2,3 / Sous-total,3,5 / z,4,1 / w,5,5 / Sous-total,9,6 / Total général,12,11",
        "x,1,2 / y,2,3 / Mezisoučet,3,5 / z,4,1 / w,5,5 / Mezisoučet,9,6 / Celkem,12,11",
        "x,1,2 / y,2,3 / z,4,1 / w,5,5 / 합계,12,11 / Promedio,3,2.75",
        "x,1,2 / y,2,3 / Subtotal,3,5 / z,4,1 / w,5,5 / Subtotal,9,6 / Total(all),12,11",
    ],
)
def test_summary_rows_are_skipped_and_listed(read_rows, text):
    table = read_rows("shop,a,b / " + text)
    assert table.to_dict("list") == {"shop": list("xyzw"), "a": [1, 2, 4, 5], "b": [2, 3, 1, 5]}
    assert sum("summarizes" in note for note in table.attrs["notes"]) == text.count("/") - 3


@in_grid_formats
def test_a_subtotal_of_zeros_is_skipped(read_rows):
    table = read_rows("n,a / x,1 / y,2 / Subtotal,3 / z,0 / w,0 / Subtotal,0")
    assert table["n"].tolist() == list("xyzw")


@in_grid_formats
@pytest.mark.parametrize("name", ["Note 10", "#4"])
def test_a_last_record_without_numbers_is_no_footnote(read_rows, name):
    assert read_rows(f"n,a,b / x,1,2 / y,2,3 / {name},,")["n"].tolist() == ["x", "y", name]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_the_names_of_a_row_multi_index_are_no_record(tmp_path, suffix):
    index = pd.MultiIndex.from_product([["N", "S"], ["p", "q"]], names=["region", "shop"])
    columns = pd.MultiIndex.from_product([["A", "B"], ["x", "y"]])
    frame = pd.DataFrame(np.random.default_rng(0).random((4, 4)).round(2), index, columns)
    (frame.to_csv if suffix == "csv" else frame.to_excel)(path := tmp_path / f"t.{suffix}")
    table = read_table(path)
    assert list(table) == ["region", "shop", "A x", "A y", "B x", "B y"]
    np.testing.assert_array_equal(table.iloc[:, 2:], frame)


@in_grid_formats
def test_a_total_labeled_in_a_numeric_column_must_also_add_up(read_rows):
    assert read_rows("id,a / 1,5 / 2,9 / Total,14").to_dict("list") == {"id": [1, 2], "a": [5, 9]}
    with pytest.raises(ValueError, match="Row 4, column 'id' holds 'Total'"):
        read_rows("id,a / 1,5 / 2,9 / Total,8")


@in_all_formats
def test_an_unlabeled_sum_of_many_rows_requires_skip_footer(read_rows):
    text = "n,a,b / p,1,2 / q,2,3 / r,4,1 / s,5,5 / t,7,7 / ,19,18"
    with pytest.raises(ValueError, match="skip_footer=1"):
        read_rows(text)
    assert read_rows(text, skip_footer=0)["a"].tolist() == [1, 2, 4, 5, 7, 19]
    assert read_rows(text, skip_footer=2)["a"].tolist() == [1, 2, 4, 5]


@pytest.mark.parametrize("suffix", [*GRID_FORMATS, "parquet", "npy"])
@pytest.mark.parametrize("last", ["1", "none"])
def test_a_placeholder_is_not_taken_for_missing(read_rows, last):
    text = f"name,children / A,2 / B,none / C,{last} / D,{last}"
    with pytest.raises(ValueError, match=r"column 'children' holds 'none'.*na_values=\['none'\]"):
        read_rows(text)
    np.testing.assert_array_equal(read_rows(text, na_values="none")["children"][:2], [2, np.nan])


@in_all_formats
def test_text_keeps_the_digits_of_stored_numbers(read_rows):
    table = read_rows("n,a / 1234567890123,1 / ,2 / 7,3", text="n")
    assert table["n"].dropna().tolist() == ["1234567890123", "7"]


@in_all_formats
def test_na_values_apply_to_numbers_and_text(read_rows):
    table = read_rows("n,a,b / x,-999,1.5 / gone,2,-999.0 / z,3,2", na_values=[-999, "gone"])
    assert np.argwhere(table.isna()).tolist() == [[0, 1], [1, 0], [1, 2]]


@pytest.mark.parametrize("suffix", ["csv", "arff", "parquet", "npy"])
@pytest.mark.parametrize("number", ["-9007199254740993", "9007199254740993"])
def test_large_integers_keep_their_digits(read_rows, number):
    assert str(read_rows(f"n,a / x,5 / y,{number}")["a"][1]) == number


@in_grid_formats
@pytest.mark.parametrize("names", ["400,410,420", "420,410,400", "2019,2020,2021", "0,1,2"])
def test_a_uniform_sequence_above_fractions_is_a_header(read_rows, names):
    table = read_rows(f"{names} / 0.12,0.15,0.11 / 0.22,0.25,0.21 / 0.32,0.31,0.37")
    assert list(table) == names.split(",") and table.iloc[:, 0].tolist() == [0.12, 0.22, 0.32]


@in_grid_formats
@pytest.mark.parametrize(
    "text",
    [
        "400.5,411.2,419.8 / 0.12,0.15,0.11 / 0.22,0.25,0.21 / 0.32,0.31,0.37",
        "1043,877,2210 / 0.12,0.15,0.11 / 0.22,0.25,0.21 / 0.32,0.31,0.37",
        "400,410,420 / 15000,14000,15500 / 15200,14900,15100 / 16000,14500,14900",
        "400,410,420,430 / 350,500,380,410 / 480,390,450,470 / 410,400,300,440",
    ],
)
def test_other_unusual_first_rows_require_header(read_rows, text):
    with pytest.raises(ValueError, match="header=True.*header=False"):
        read_rows(text)
    assert list(read_rows(text, header=True)) == text.split(" / ")[0].split(",")
    assert len(read_rows(text, header=False)) == 4


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("level_names", [None, ["site", "kind", "unit"]])
@pytest.mark.parametrize("index_name", [None, "id"])
@pytest.mark.parametrize("middle", [["x", "y"], [2019, 2020]])
def test_multi_index_levels_are_joined(tmp_path, suffix, level_names, index_name, middle):
    columns = pd.MultiIndex.from_product([["A", "B"], middle, ["u", "v"]], names=level_names)
    frame = pd.DataFrame(np.random.default_rng(0).random((6, 8)).round(2), columns=columns)
    frame.index.name, path = index_name, tmp_path / f"t.{suffix}"
    (frame.to_csv if suffix == "csv" else frame.to_excel)(path)
    table = read_table(path).iloc[:, 1:]
    assert list(table) == [" ".join(map(str, levels)) for levels in columns]
    np.testing.assert_array_equal(table, frame)


@in_grid_formats
def test_three_header_rows_above_a_blank_row_are_joined(read_rows):
    table = read_rows("A,A,B / x,y,x / u,u,v / ,, / 1,2,3 / 4,6,5")
    assert table.to_dict("list") == {"A x u": [1, 4], "A y u": [2, 6], "B x v": [3, 5]}


@in_grid_formats
def test_header_selects_rows_by_number(tmp_path, suffix):
    rows = parse_rows("9,9 / , / mass,time / 7,3 / 1,2 / 4,5")
    path = write_rows(tmp_path / f"t.{suffix}", rows)
    assert read_table(path, header=4).to_dict("list") == {"7": [1, 4], "3": [2, 5]}
    file = open_table(path, header=[3, 4])
    assert file.table.to_dict("list") == {"mass 7": [1, 4], "time 3": [2, 5]}
    assert (file.rows.tolist(), file.notes) == ([5, 6], ["Row 1 is not data: '9 9'."])


@pytest.mark.parametrize("suffix", ["csv"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"header": 0}, "header.*at least 1"),
        ({"header": []}, "header"),
        ({"header": "yes"}, "header"),
        ({"header": 9}, "no rows of data with header"),
        ({"skip_footer": -1}, "skip_footer"),
        ({"skip_footer": 5}, "no rows of data"),
        ({"na_values": {"x": 1}}, "na_values"),
        ({"separator": ";;"}, "one character"),
        ({"encoding": "utf-9"}, "unknown encoding"),
        ({"text": "z"}, "Unknown text"),
    ],
)
def test_an_invalid_option_is_named(read_rows, options, message):
    with pytest.raises(ValueError, match=message):
        read_rows("x,y / 1,2 / 3,4", **options)
