"""Random tables are read back unchanged from every dialect, by both parsers of delimited text."""

import csv
import io
import random
import warnings
from compression import bz2, gzip, lzma, zstd

import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from reading.table_writers import write_rows

from kmresearch.reading import delimited, open_table, read_table

SEEDED = settings(
    derandomize=True, max_examples=25, deadline=None, database=None, phases=[Phase.generate]
)
# Three decimals are excluded, as 1.234 is ambiguous.
FRACTIONS = st.integers(-(10**8), 10**8).map(lambda x: (10 * x + 1) / 10**4)
INTEGERS = st.integers(-(10**12), 10**12)
WORDS = st.text("abZé中,;|\t\n\"' =", max_size=6).map(lambda text: f"w{text}x")


@st.composite
def generate_rows(draw):
    """Draw a header and rows. The first column has no missing value, so that no row is blank."""
    kinds = draw(st.lists(st.sampled_from([FRACTIONS, INTEGERS, WORDS]), min_size=1, max_size=4))
    full_row = st.tuples(FRACTIONS, *kinds)
    sparse_row = st.tuples(FRACTIONS, *(kind | st.none() for kind in kinds))
    rows = draw(st.permutations([draw(full_row), *draw(st.lists(sparse_row, max_size=6))]))
    return [[f"c{i}" for i in range(len(kinds) + 1)], *rows * draw(st.sampled_from([1, 1, 300]))]


def assert_same_rows(table, rows):
    assert list(table) == rows[0]
    actual = table.astype(object).where(table.notna(), None).itertuples(index=False, name=None)
    assert list(actual) == rows[1:]


@pytest.mark.parametrize("separator", ",;\t| ")
@SEEDED
@given(
    rows=generate_rows(),
    decimal=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    codec=st.sampled_from([("csv", None), ("gz", gzip), ("bz2", bz2), ("xz", lzma), ("zst", zstd)]),
)
def test_delimited_text(
    tmp_path_factory, separator, rows, decimal, quoting, newline, encoding, codec
):
    quoting = csv.QUOTE_ALL if separator == " " else quoting  # Whitespace has no empty field.
    writer = csv.writer(
        text := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator=newline
    )
    for row in rows:
        writer.writerow(repr(x).replace(".", decimal) if isinstance(x, float) else x for x in row)
    (suffix, module), data = codec, text.getvalue().encode(encoding)
    path = tmp_path_factory.getbasetemp() / f"round_trip.{suffix}"
    path.write_bytes(module.compress(data) if module else data)
    assert_same_rows(read_table(path), rows)


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "arff", "parquet", "npy"])
@SEEDED
@given(rows=generate_rows())
def test_other_formats(tmp_path_factory, suffix, rows):
    path = write_rows(tmp_path_factory.getbasetemp() / f"round_trip.{suffix}", rows[:40])
    assert_same_rows(read_table(path), rows[:40])


CELL_GENERATORS = [
    lambda rng: f"{rng.gauss(0, 50):.2f}",
    lambda rng: f"{rng.random() * 9:.3f}",
    lambda rng: repr(rng.random() * 1e-7),
    lambda rng: str(rng.randrange(12)),
    lambda rng: str(rng.randrange(10**4, 10**5)),
    lambda rng: f"{rng.randrange(99):03}",
    lambda rng: rng.choice(["red", "dark blue", '"Lee, Ann"', "NA"]),
]
ANOMALIES = ["", "NA", "n/A", " 7 ", "12OO", "007", "1.000", "1,5", '"1,500"', '"a\nb"', ' "x"']
ANOMALIES += ['"', "inf", "+3", "1e3", "5%", "-9007199254740993", "-", "Total", "1\r2", '"y\rz"']
ANOMALIES += ["0x1F", "x\ty"]
EXTRA_LINES = ["", " ", "Survey", "# note", "Source: our own", "Total", "1", "a b c d", "kg"]


def generate_irregular_text(rng):
    separator, generators = rng.choice(",,;\t| "), rng.choices(CELL_GENERATORS, k=rng.randint(1, 5))
    rows = [[generate(rng) for generate in generators] for _ in range(300)]
    if separator != "," and rng.random() < 0.4:
        rows = [[cell.replace(".", ",") for cell in row] for row in rows]
    for _ in range(rng.choice([0, 0, 1, 2])):
        rng.choice(rows)[rng.randrange(len(generators))] = rng.choice(ANOMALIES)
    header = [[f"x{i}" for i in range(len(generators))]] * (rng.random() < 0.8)
    lines = [separator.join(row) for row in header + rows]
    for _ in range(rng.choice([0, 0, 1, 2])):
        line = rng.choice(EXTRA_LINES) + separator * rng.choice([0, len(generators) - 1])
        index = rng.choice([0, len(lines), rng.randrange(len(lines))])
        lines[index:index] = [line] * rng.choice([1, 1, 1, 40])
    newline = rng.choice(["\n", "\r\n"])
    return (newline.join(lines) + newline * rng.randrange(3)).encode()


def capture_result(path):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            file = open_table(path)
        except ValueError as error:
            return pd.DataFrame(), str(error)
    return file.table, (file.rows.tolist(), file.notes, file.header_row, len(caught))


@pytest.mark.parametrize("seed", range(3))
def test_the_rectangular_parser_agrees_with_the_general_one(seed, tmp_path, monkeypatch):
    rng, path, read_rectangular = (
        random.Random(seed),
        tmp_path / "t.csv",
        delimited._read_rectangular,
    )
    results = []

    def record_result(*arguments):
        results.append(read_rectangular(*arguments))
        return results[-1]

    for _ in range(60):
        path.write_bytes(generate_irregular_text(rng))
        monkeypatch.setattr(delimited, "_read_rectangular", lambda *_: None)
        expected_table, expected_details = capture_result(path)
        monkeypatch.setattr(delimited, "_read_rectangular", record_result)
        table, details = capture_result(path)
        assert details == expected_details
        assert_frame_equal(table, expected_table, check_exact=True)
    assert sum(map(bool, results)) > 15
