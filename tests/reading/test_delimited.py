"""Variants of delimited text give the clean file's table, or an error that names the cause."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from kmresearch.reading import read_table

CLEAN = """id,name,income,visits
001,Zoë,52300.5,3
002,"Lee, Ann",1200.75,1400
003,Omar,-830.25,12
004,Pia,0.5,7
"""
EXPECTED = {
    "id": ["001", "002", "003", "004"],
    "name": ["Zoë", "Lee, Ann", "Omar", "Pia"],
    "income": [52300.5, 1200.75, -830.25, 0.5],
    "visits": [3, 1400, 12, 7],
}
EUROPEAN = """id;name;income;visits
001;Zoë;52.300,5;3
002;Lee, Ann;1.200,75;1.400
003;Omar;-830,25;12
004;Pia;0,5;7
"""
HEADER, BODY = CLEAN.split("\n", 1)
VARIANTS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "decomposed accent": CLEAN.replace("ë", "e\u0308"),
    "european": EUROPEAN,
    "french": EUROPEAN.replace(".", "\u202f"),
    "tabs": EUROPEAN.replace(";", "\t"),
    "bars": EUROPEAN.replace(";", "|"),
    "aligned": CLEAN.replace(",", "   ").replace("Lee    Ann", "Lee, Ann"),
    "spaces after commas": CLEAN.replace(",", ", ").replace(",  ", ", "),
    "thousands": CLEAN.replace("52300.5", '"52,300.5"').replace("1400", '"1,400"'),
    "accounts": CLEAN.replace("-830.25", "($830.25)").replace("0.5,7", "$0.50,7"),
    "minus sign": CLEAN.replace("-", "−"),
    "title": "Survey, spring 2024\n\n" + CLEAN,
    "padded title": "Survey,,,\nRows:,4,,\n,,,\n" + CLEAN,
    "comments": "# made today\n# a, b, c, d\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "group names": "Who,,What,\n" + CLEAN,
    "units": f"{HEADER}\n,,EUR,per year\n{BODY}",
    "questions": f"{HEADER}\nNumber,Your name,Your income?,How many visits in 2024?\n{BODY}",
    "empty rows": CLEAN.replace("\n003", "\n\n  \n,,,\n003") + "\n,,,\n",
    "closing separators": CLEAN.replace("\n", ",\n"),
    "closing separators below": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "closing separator above": HEADER + ",\n" + BODY,
    "total": CLEAN + "Total,,52671.5,1422\n",
    "total among text": CLEAN + ",Grand total,52671.5,1422\n",
    "total and mean": CLEAN + ",Sum,52671.5,1422\n,Average,13167.9,355.5\n",
    "total above the data": f"{HEADER}\n,Total,52671.5,1422\n{BODY}",
    "full-width digits": CLEAN.replace("52300.5", "５２３００．５"),
    "no-break space": CLEAN.replace("Lee, Ann", "Lee,\u00a0Ann"),
    "footnote": CLEAN + "\nSource: a survey, 2024\n",
    "padded footnote": CLEAN + "Incomes are before tax,,,\n",
}


@pytest.fixture
def read_text(tmp_path):
    def write_and_read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return write_and_read


@pytest.mark.parametrize("name", VARIANTS)
def test_each_variant_gives_the_clean_table(read_text, name):
    assert_frame_equal(read_text(VARIANTS[name]), pd.DataFrame(EXPECTED))


@pytest.mark.parametrize(
    "text",
    [
        "3 3\n4 10\n9 6\n",
        "数据集\n3 3\n4 10\n9 6".encode("gbk"),
        "   3    3 \n   4   10 \n\n   9    6 \n",
        "3\t3\n4\t10\n9\t6\n",
        "3,3\n4,10\n9,6\n",
        "3,0 3,0\n4,0 10,0\n9,0 6,0\n",
        "3,0;3,0\n4,0;10,0\n9,0;6,0\n",
        "3.0e+00 3.0e+00\n4.0e+00 1.0e+01\n9.0e+00 6.0e+00\n",
    ],
)
def test_without_a_header_the_first_row_is_data(read_text, text):
    assert read_text(text).to_dict("list") == {"column 1": [3, 4, 9], "column 2": [3, 10, 6]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1.5\n2\n", {"x": [1.5, 2]}),
        ("1.5\n2\n", {"column 1": [1.5, 2]}),
        ("body mass\n1.5\n2\n", {"body mass": [1.5, 2]}),
        ("x,y\n-,-\n1,2\n3,5\n", {"x": [1, 3], "y": [2, 5]}),
        ("x,y\n1,2\n", {"x": [1], "y": [2]}),
        ("x,x,\n1,2,3\n4,5,6\n", {"x": [1, 4], "x (2)": [2, 5], "column 3": [3, 6]}),
        ("n,2019,2020\na,5,3\nb,7,8\n", {"n": ["a", "b"], "2019": [5, 7], "2020": [3, 8]}),
        ("0,1\n0.5,1.5\n2.5,3.5\n", {"0": [0.5, 2.5], "1": [1.5, 3.5]}),
        ("0,1\n2,3\n4,50\n", {"column 1": [0, 2, 4], "column 2": [1, 3, 50]}),
        ("5.1,a\n4.9,b\n", {"column 1": [5.1, 4.9], "column 2": ["a", "b"]}),
        ("# x y\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ('"x" "y"\n"1" 5 6\n"2" 7 9\n', {"column 1": [1, 2], "x": [5, 7], "y": [6, 9]}),
        ('x,n\n1,"a\nb"\n2,=1+1\n', {"x": [1, 2], "n": ["a\nb", "=1+1"]}),
        ("x,n\n1,NA\n2,FR\n", {"x": [1, 2], "n": ["NA", "FR"]}),
        ("x,n\n1,9007199254740993\n2,5\n", {"x": [1, 2], "n": ["9007199254740993", "5"]}),
        ("x,d\n1,01.02.2024\n2,03.04.2024\n", {"x": [1, 2], "d": ["01.02.2024", "03.04.2024"]}),
        ("x,d\n1,01.02.2024\n2,13.04.2024\n", {"x": [1, 2], "d": ["2024-02-01", "2024-04-13"]}),
        ("x,d\n1,1/2/2024\n2,4/13/2024\n", {"x": [1, 2], "d": ["2024-01-02", "2024-04-13"]}),
        ("x,b\n1,TRUE\n2,false\n", {"x": [1, 2], "b": [True, False]}),
        (
            "1\t2.5\t3\n4\t\t5.5\t6\n7\t8.5\t\t9\n",
            {"column 1": [1, 4, 7], "column 2": [2.5, 5.5, 8.5], "column 3": [3, 6, 9]},
        ),
        ("x;w\n12,5 %;3 kg\n50 %;4,5 kg\n", {"x": [0.125, 0.5], "w": [3, 4.5]}),
        ("x\ty\n1.234\t2.345\n3.456\t0.567\n", {"x": [1.234, 3.456], "y": [2.345, 0.567]}),
        ("r,x\nPoor,1\nGood,4\nAverage,9\n", {"r": ["Poor", "Good", "Average"], "x": [1, 4, 9]}),
        ("x,y\n$ -,1\n$ 5.00,2\n", {"x": [0, 5], "y": [1, 2]}),
        ("x\ty\n1.234\t2.345\n3.456\t4.567\n", {"x": [1.234, 3.456], "y": [2.345, 4.567]}),
        ("x\n12 kg\n13.5 kg\n", {"x": [12, 13.5]}),
        ("x\n12,5 kg\n13 kg\n", {"x": [12.5, 13]}),
        ("x\n12 %\n50 %\n", {"x": [0.12, 0.5]}),
        ("Points\n1 200\n3 400\n", {"column 1": [1, 3], "column 2": [200, 400]}),
        ("x\n05\n7\n34\n", {"x": [5, 7, 34]}),
        ("x\n1\n2\n3\n6\n", {"x": [1, 2, 3, 6]}),
    ],
)
def test_headers_and_values(read_text, text, expected):
    assert read_text(text).to_dict("list") == expected


def test_rows_with_only_missing_numbers_are_kept(read_text):
    table = read_text("n,x\nAnn,NA\nBo,1\nCy,n/a\nDi,-\nEd,?\nFay,2.5\nGus van Dijk,\n")
    np.testing.assert_array_equal(table["x"], [np.nan, 1, np.nan, np.nan, np.nan, 2.5, np.nan])


def test_skipped_rows_are_listed_in_the_notes(read_text):
    assert read_text("Survey\n" + VARIANTS["total among text"]).attrs["notes"] == [
        "Row 1 is not data: 'Survey'.",
        "Row 7 summarizes other rows.",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("1200.75", "12OO"), "Row 3, column 'income' holds '12OO'"),
        ("Title\n\n" + CLEAN.replace("52300.5", "#DIV/0!"), "Row 4, column 'income'"),
        ("x\n1\n2\nabout 5\n", "Row 4, column 'x'"),
        ("x\nten\n1\n2\n", "Row 2, column 'x'"),
        ("oops,1,2\n3,4,5\n6,7,8\n", "Row 1, column 'column 1'"),
        ("x,y\n" + "1.5,2\n" * 5000 + "1.5,two\n3,4\n", "Row 5002, column 'y'"),
        ("1.234,5\n999,25\n", "commas are ambiguous"),
        ("1.5,2\n1,2,3\n4,5,6\n7,8,9\n", "Row 1 has 2 values"),
        (CLEAN.replace('"', ""), "Row 3 has 5 fields, expected 4"),
        (CLEAN.replace(",0.5", ""), "Row 5 has 3 fields, expected 4"),
        ('x,n\n1,a\n2,"b\n3,c\n', "Row 3 has an unclosed quote"),
        ("x;y\n1.400;3\n2.500;4\n", "Row 2, column 'x'.*decimal="),
        ("x\ty\n1,400\t3\n12\t4\n", "Row 2, column 'x'.*decimal="),
        ("x\ty\n1.200\t3\n45.000\t4\n", "Row 2, column 'x'.*decimal="),
        ("x\ty\n1.234\t3\n950\t4\n", "Row 2, column 'x'.*decimal="),
        ("x;y\n1.234;3\n2.345;4\n", "Row 2, column 'x'.*decimal="),
        ("n,a,b\nx,low,high\ny,2,4\nz,3,5\nw,4,4\n", "Row 2, column 'a' holds 'low'"),
        ("a,b\n1,2\n3,4\n\nc,d,e\n5,6,1\n7,8,1\n", "Row 2 has numbers above the table"),
        ("x,y\n1,2,a\n4,5,b\n7,8,c\n", "Row 1 has 2 values.*header=False"),
        ("n,x,y\na,1,2\nb,3,4\nc,5,6\nd\n", "Row 5 has 1 fields.*skip_footer"),
        ("x\n1,5\n2,25\n", "commas are ambiguous"),
        ("1,5\n2,25\n-3,75\n", "commas are ambiguous"),
        ("1,50\n2,05\n3,00\n", "commas are ambiguous"),
        ("x\n1 234,5\n2 000,25\n", "commas are ambiguous"),
        ("1,5\n2\n3\n4\n", "commas are ambiguous"),
        ("Heights\n\n1,5\nNA\n2,25\n", "commas are ambiguous"),
        ("x,y\n$1,2\n€3,4\n", "Row 3, column 'x'.*one unit"),
        ("x,y\n5%,2\n7,4\n", "Row 3, column 'x'.*one unit"),
        ("x,y,z\n1,2\n3,4\n", "3 names for rows of 2"),
        ("n,x,y\nAnn,absent,absent\nBo,1,2\nCy,3,4\n", "Row 2, column 'x'"),
        ("", "empty"),
        (" \n\n", "empty"),
        ("x,y\n", "no rows"),
        (bytes(range(256)) * 4, "not text"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_an_error_names_the_cause(read_text, text, message):
    with pytest.raises(ValueError, match=message):
        read_text(text)


def test_the_options_that_errors_suggest_work(read_text):
    assert read_text("x;y\n1.400;3\n2.500;4\n", decimal=",")["x"].tolist() == [1400, 2500]
    assert read_text("x\n1,5\n2,25\n", separator=";")["x"].tolist() == [1.5, 2.25]
    assert read_text("1,5\n2,25\n", separator=";")["column 1"].tolist() == [1.5, 2.25]
    assert read_text("x\n1,5\n2,25\n", separator=",")["column 2"].tolist() == [5, 25]
    assert read_text("7,3\n1,2\n4,5\n", header=True).to_dict("list") == {"7": [1, 4], "3": [2, 5]}
    assert read_text("x\n1\n2\n5+\n", text=["x"])["x"].tolist() == ["1", "2", "5+"]
    assert read_text("n,x\nŁódź,1\n".encode("cp1250"), encoding="cp1250")["n"][0] == "Łódź"


def test_a_column_of_codes_is_text_with_a_warning(read_text):
    tickets = [str(i) for i in range(20)] + [f"A/{i}" for i in range(6)]
    with pytest.warns(UserWarning, match="Row 22, column 'ticket'"):
        table = read_text("ticket,x\n" + "".join(f"{ticket},1\n" for ticket in tickets))
    assert table["ticket"].tolist() == tickets


def test_points_in_brackets_are_not_negative_numbers(read_text):
    with pytest.warns(UserWarning, match="read as text"):
        assert read_text("(1, 2)\n(3, 4)\n")["column 1"].tolist() == ["(1", "(3"]


def test_a_short_metadata_row_above_a_headerless_table_is_skipped(read_text):
    table = read_text("3,wines\n1,2,3,9,5\n4,1,7,2,2\n2,6,5,4,8\n")
    assert table["column 1"].tolist() == [1, 4, 2]


def test_a_long_preamble_is_skipped(read_text):
    table = read_text("Gain setting: 5\n" * 90 + "t,v\n" + "0.5,1.5\n" * 300)
    assert table.to_dict("list") == {"t": [0.5] * 300, "v": [1.5] * 300}


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["Größe", "Höhe"]),
        ("cp1252", ["Prénom", "Âge"]),
        ("cp1252", ["Temp °C", "Size µm"]),
        ("cp1252", ["Price £", "x"]),
        ("cp1250", ["Město", "Počet"]),
        ("cp1250", ["Wartość", "Ilość"]),
        ("cp1251", ["Возраст", "Цена"]),
        ("cp1253", ["Πόλη", "Τιμή"]),
        ("cp1254", ["Nüfus", "Ağırlık"]),
        ("cp1252", ["Genève", "x"]),
        ("cp1255", ["גיל", "משקל"]),
        ("cp874", ["อายุ", "น้ำหนัก"]),
        ("koi8-r", ["Возраст", "Цена"]),
        ("cp932", ["身長", "体重"]),
        ("cp949", ["이름", "나이"]),
        ("gbk", ["身高", "体重"]),
        ("big5", ["姓名", "年齡"]),
        ("utf-16-le", ["x", "y"]),
        ("utf-16-be", ["Größe", "y"]),
    ],
)
def test_digits_do_not_affect_encoding_detection(read_text, encoding, names):
    text = ";".join(names) + "\n" + "".join(f"{i};{i % 7}\n" for i in range(500))
    assert list(read_text(text.encode(encoding))) == names


def test_undecodable_text_names_the_encoding_option(read_text):
    with pytest.raises(ValueError, match="byte 0xf6.*encoding="):
        read_text("Höhe\n1\n".encode("cp1252"), encoding="utf-8")


def test_aligned_tabs_are_distinguished_from_missing_values(read_text):
    lines = [f"{i}.5\t{i}\t{i % 3}" for i in range(400)]
    expected = read_text("\n".join(lines))
    lines[300] = lines[300].replace("\t", "\t\t", 1)
    assert_frame_equal(read_text("\n".join(lines)), expected)
    assert read_text("x\ty\tz\n1\t\t3\n4\t5\t\n")["y"].isna().tolist() == [True, False]


def test_a_large_file_is_read_exactly(read_text):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(25_000, 2)), columns=["x", "y"])
    assert_frame_equal(read_text(frame.to_csv(index=False)), frame, check_exact=True)
