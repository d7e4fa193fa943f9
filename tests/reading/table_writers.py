"""Write rows of cells in each supported format, without the code under test."""

import csv
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def replace_in_sheet(path, pattern, replacement):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            is_sheet = name.endswith("sheet1.xml")
            archive.writestr(name, re.sub(pattern, replacement, content) if is_sheet else content)


def write_ods(path, rows):
    """Write one sheet. A cell or row of type bytes is literal XML."""

    def format_cell(value):
        if value is None or isinstance(value, bytes):
            return (value or b"<table:table-cell/>").decode()
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        text = f"<text:p>{value}</text:p>"
        return f"<table:table-cell office:value-type={kind}>{text}</table:table-cell>"

    def format_row(row):
        if isinstance(row, bytes):
            return row.decode()
        return f"<table:table-row>{''.join(map(format_cell, row or [None]))}</table:table-row>"

    body = "".join(map(format_row, rows))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="S">{body}</table:table>')
    return path


def write_rows(path, rows):
    """Write `rows`, the first of which is the header, in the format of the suffix of `path`."""
    if path.suffix == ".xlsx":
        write_workbook(path, data=rows)
    elif path.suffix == ".ods":
        write_ods(path, rows)
    elif path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    else:
        frame = pd.DataFrame(rows[1:], columns=rows[0])
        texts = list(frame.select_dtypes(exclude="number"))
        if path.suffix == ".parquet":
            frame.astype(dict.fromkeys(texts, "str")).to_parquet(path)
        elif path.suffix == ".npy":
            types = dict.fromkeys(texts, "U40")
            np.save(path, frame.fillna(dict.fromkeys(texts, "")).to_records(False, types))
        else:
            lines = [f"@attribute {x} {'string' if x in texts else 'real'}" for x in frame]
            records = [",".join("?" if x is None else repr(x) for x in row) for row in rows[1:]]
            path.write_text("\n".join(["@relation t", *lines, "@data", *records]))
    return path


def parse_rows(text):
    """Parse "a,b / 1,2" into rows of numbers, strings and None."""

    def parse_cell(cell):
        is_number = re.fullmatch(r"-?[\d.]+", cell)
        return (float(cell) if "." in cell else int(cell)) if is_number else cell or None

    return [list(map(parse_cell, line.split(","))) for line in text.split(" / ")]
