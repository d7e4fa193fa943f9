"""Inputs past a size limit are refused before the table is allocated."""

import tracemalloc
import zipfile
from compression import bz2, gzip, lzma, zstd

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from reading.table_writers import replace_in_sheet, write_ods, write_rows

from kmresearch.reading import delimited, limits, read_table


def assert_refused(path, message):
    with pytest.raises(ValueError, match=f"{message}.*exceeds the limit of"):
        read_table(path)


@pytest.mark.parametrize(
    ("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma), ("zst", zstd)]
)
def test_a_stream_that_expands_to_gigabytes(tmp_path, suffix, module):
    (path := tmp_path / f"t.{suffix}").write_bytes(module.compress(b"0" * 10**6) * 5000)
    assert_refused(path, "decompressed size")


@pytest.mark.parametrize("suffix", ["zip", "xlsx", "ods"])
def test_a_zip_member_with_an_excessive_compression_ratio(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(limits, "UNCHECKED_BYTES", 10**5)
    with zipfile.ZipFile(path := tmp_path / f"t.{suffix}", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("content.xml", b"1,2\n" * 10**6)
    assert_refused(path, "decompressed size")


def test_an_oversized_file(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10)
    assert_refused(write_rows(tmp_path / "t.csv", [["x"], [1000], [2000]]), "size in bytes")


def test_a_long_line(tmp_path):
    (path := tmp_path / "t.csv").write_bytes(b"x\n1\n" + b"2" * (limits.MAX_LINE_BYTES + 1))
    assert_refused(path, "line's length")


@pytest.mark.parametrize(
    ("line", "message"), [(b"1,2\n", "cell count"), (b"1,2,", "line's length")]
)
def test_text_past_a_limit_is_not_loaded(tmp_path, monkeypatch, line, message):
    monkeypatch.setattr(delimited, "MAX_CELLS", 10**6)
    monkeypatch.setattr(delimited, "MAX_LINE_BYTES", 10**5)
    (path := tmp_path / "t.csv").write_bytes(line * 5_000_000)
    tracemalloc.start()
    try:
        assert_refused(path, message)
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 2
    finally:
        tracemalloc.stop()


def test_spaces_that_align_columns_are_not_counted_as_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_CELLS", 500)
    (path := tmp_path / "t.txt").write_text("     1.5     2\n" * 200)
    assert read_table(path).shape == (200, 2)


def test_a_shared_string_that_expands_to_gigabytes(tmp_path):
    path = write_rows(tmp_path / "t.xlsx", [[0]] * 3000)
    replace_in_sheet(path, b't="n"', b't="s"')
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 10**6}</t></si></sst>")
    assert_refused(path, "size in bytes")


def test_a_repeated_ods_cell_that_expands_to_gigabytes(tmp_path):
    cell = b'<table:table-cell table:number-columns-repeated="3000" office:value-type="string">'
    cell += b"<text:p>" + b"x" * 10**6 + b"</text:p></table:table-cell>"
    assert_refused(write_ods(tmp_path / "t.ods", [[cell]]), "size in bytes")


def test_too_many_columns(tmp_path):
    assert_refused(write_rows(tmp_path / "t.csv", [range(100_000)] * 2), "column count")
    np.save(path := tmp_path / "t.npy", np.zeros((2, 100_000), np.int8))
    assert_refused(path, "column count")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "ods", "arff", "parquet", "npy"])
def test_too_many_cells(tmp_path, monkeypatch, suffix):
    path = write_rows(tmp_path / f"t.{suffix}", [["x", "y"], *[[1, 2]] * 300])
    monkeypatch.setattr(limits, "MAX_CELLS", 500)
    monkeypatch.setattr(delimited, "MAX_CELLS", 500)
    assert_refused(path, "cell count")


@pytest.mark.parametrize("reference", ["XFD1048576", "CA1000000", "T1000000"])
def test_a_distant_cell_in_xlsx(tmp_path, reference):
    book = openpyxl.load_workbook(path := write_rows(tmp_path / "t.xlsx", [["x"], [1], [2]]))
    book.active[reference].number_format = "0%"  # A cell without a value does not count.
    book.save(path)
    assert read_table(path)["x"].tolist() == [1, 2]
    book.active[reference] = 1
    book.save(path)
    assert_refused(path, "cell count")


def test_a_distant_cell_in_ods(tmp_path):
    gap = b'<table:table-row table:number-rows-repeated="999999">'
    gap += b"<table:table-cell/></table:table-row>"
    rows = [["x"], [1], [2], gap]
    assert read_table(write_ods(tmp_path / "t.ods", rows))["x"].tolist() == [1, 2]
    last_row = [b'<table:table-cell table:number-columns-repeated="80"/>', 1]
    assert_refused(write_ods(tmp_path / "t.ods", [*rows, last_row]), "cell count")


def test_a_parquet_dictionary_that_expands_to_gigabytes(tmp_path):
    column = pa.DictionaryArray.from_arrays(np.zeros(10**5, np.int32), ["x" * 10**5])
    path = tmp_path / "t.parquet"
    pyarrow.parquet.write_table(pa.table({"text": column}), path, store_schema=False)
    assert_refused(path, "size in bytes")
