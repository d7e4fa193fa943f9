"""The labelled table is the user's file plus one column."""

import gzip
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from reading.table_writers import replace_in_sheet, write_workbook
from reading.test_delimited import EXPECTED, VARIANTS

from kmresearch.analysis import write_labelled
from kmresearch.reading import open_table, read_table


def write_and_label(path, content, labels):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return write_labelled(open_table(path), labels, path.parent)


@pytest.mark.parametrize("name", VARIANTS)
def test_each_variant_reads_back_with_its_clusters(tmp_path, name):
    written = write_and_label(tmp_path / "t.csv", VARIANTS[name], [3, 1, 0, 1])
    assert read_table(written).to_dict("list") == EXPECTED | {"cluster": [3, 1, 0, 1]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_is_preserved_byte_for_byte(tmp_path, encoding):
    before = 'Café\r\nid;x;n\r\n007;1,50;"a\r\nb"\r\n\r\n008;NA;=1+1\r\n009; 2,0;"c"'
    after = 'Café\r\nid;x;n;cluster\r\n007;1,50;"a\r\nb";1\r\n\r\n008;NA;=1+1;\r\n009; 2,0;"c";0'
    written = write_and_label(tmp_path / "t.csv", before.encode(encoding), pd.Series({0: 1, 2: 0}))
    assert written.read_bytes() == after.encode(encoding)
    assert (tmp_path / "t.csv").read_bytes() == before.encode(encoding)


def test_a_compressed_table_without_a_header(tmp_path):
    written = write_and_label(
        tmp_path / "t.txt.gz", gzip.compress(b"3 3\n4 NA\n"), pd.Series({0: 0})
    )
    assert (written.name, written.read_text()) == ("t_clustered.txt", "3 3 0\n4 NA NA\n")


@pytest.mark.parametrize("labels", [[0], 0, pd.Series({1: 0, 2: 1})])
def test_labels_for_other_rows_are_refused(tmp_path, labels):
    with pytest.raises(ValueError, match="values.index"):
        write_and_label(tmp_path / "t.csv", "x\n5\n6\n", labels)


def test_an_earlier_cluster_column_is_kept(tmp_path):
    written = write_and_label(tmp_path / "t.csv", "x,cluster\n5,0\n6,0\n", [0, 1])
    assert written.read_text() == "x,cluster,cluster (2)\n5,0,0\n6,0,1\n"


def test_a_workbook_keeps_its_formats_sheets_and_text(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Title"], ["id", "x"], ["=1+1", 0.25], ["007", 0.5]]:
        book.active.append(row)
    book.active["A3"].data_type, book.active["B3"].number_format = "s", "0%"
    book.create_sheet("notes").append(["Read me"])
    book.save(path := tmp_path / "t.xlsx")
    book = openpyxl.load_workbook(write_labelled(open_table(path), np.array([1, 0]), tmp_path))
    assert list(book.active.values)[1:] == [
        ("id", "x", "cluster"),
        ("=1+1", 0.25, 1),
        ("007", 0.5, 0),
    ]
    assert (book.active["A3"].data_type, book.active["B3"].number_format) == ("s", "0%")
    assert book["notes"]["A1"].value == "Read me"


def test_a_workbook_keeps_its_formulas_and_their_values(tmp_path):
    path = write_workbook(tmp_path / "t.xlsx", data=[["a", "b"], [1, "=A2*2"], [4, 8]])
    book = openpyxl.load_workbook(path)
    for reference in "C2", "E2", "E3":  # formatted empty cells
        book["data"][reference].number_format = "0%"
    book.save(path)
    replace_in_sheet(path, rb"<v ?/>|<v></v>", b"<v>2</v>")
    written = write_labelled(open_table(path), [1, 0], tmp_path)
    assert read_table(written).to_dict("list") == {"a": [1, 4], "b": [2, 8], "cluster": [1, 0]}
    sheet = openpyxl.load_workbook(written, read_only=True)["data"]
    assert list(sheet.values)[1] == (1, "=A2*2", 1)


def test_npy_text_does_not_become_a_formula(tmp_path):
    records = [("=1+1", -1.5), ("@SUM(A1)", 2), ("-3", 4), ("a=b", 5)]
    np.save(path := tmp_path / "t.npy", np.array(records, [("+name", "U9"), ("x", float)]))
    with pytest.warns(UserWarning, match="read as text"):
        file = open_table(path)
    assert write_labelled(file, [0, 1, 1, 0], tmp_path).read_text().split() == [
        "'+name,x,cluster",
        "'=1+1,-1.5,0",
        "'@SUM(A1),2.0,1",
        "-3,4.0,1",
        "a=b,5.0,0",
    ]


def test_summary_rows_of_a_parquet_file_get_no_label(tmp_path):
    frame = pd.DataFrame({"n": ["a", "b", "Subtotal", "c"], "x": [1, 2, 3, 9]})
    frame.to_parquet(path := tmp_path / "t.parquet")
    written = pd.read_parquet(write_labelled(open_table(path), [0, 0, 1], tmp_path))
    pd.testing.assert_frame_equal(written, frame.assign(cluster=[0, 0, None, 1]))


def test_parquet_keeps_its_types_and_npy_becomes_csv(tmp_path):
    frame = pd.DataFrame({"x": np.float32([1.5, 2]), "n": ["1", "2"]})
    frame.to_parquet(path := tmp_path / "t.parquet")
    written = pd.read_parquet(write_labelled(open_table(path), [1, 0], tmp_path))
    pd.testing.assert_frame_equal(written, frame.assign(cluster=[1, 0]))
    np.save(path := tmp_path / "t.npy", [0.1, 2])
    written = write_labelled(open_table(path), [1, 0], tmp_path)
    assert written.read_text() == "column 1,cluster\n0.1,1\n2.0,0\n"


def test_the_input_is_not_overwritten_through_a_link(tmp_path):
    (real := tmp_path / "t_clustered.csv").write_text("x\n1\n2\n")
    (link := tmp_path / "t.csv").symlink_to(real)
    with pytest.raises(ValueError, match="is the input"):
        write_labelled(open_table(link), [0, 1], tmp_path)
    assert real.read_text() == "x\n1\n2\n"


def test_a_full_disk_leaves_the_earlier_result_intact(tmp_path, monkeypatch):
    written = write_and_label(path := tmp_path / "t.csv", "x\n1\n2\n", [0, 1])

    def raise_disk_full(self, content):
        self.write_text("x,clu")
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        write_labelled(open_table(path), [1, 0], tmp_path)
    assert written.read_text() == "x,cluster\n1,0\n2,1\n"
    assert set(tmp_path.iterdir()) == {path, written}
