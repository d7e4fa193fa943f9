"""Write a copy of the input file with a column of cluster labels."""

import io
import os
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import ArrayLike
from openpyxl.utils import column_index_from_string, get_column_letter
from python_calamine import CalamineWorkbook

from kmresearch.export import write_atomically
from kmresearch.reading import archive, arff, npy, workbook
from kmresearch.reading.table_file import TableFile, make_unique_names

FORMULA_START = r"^(?![-+]?[\d.]+$)(?=\s*[-=+@]|[\t\r])"


def write_labelled(file: TableFile, labels: ArrayLike, folder: str | os.PathLike[str]) -> Path:
    """Write `<name>_clustered` atomically, in the input's format.

    Parameters
    ----------
    file : TableFile
        The result of `reading.open_table`.
    labels : array-like of int, shape (n_rows,), or Series
        A Series may cover part of the index of `file.table`; other rows get an empty cell.
    folder : str or path-like
        The output directory.

    Returns
    -------
    Path

    Raises
    ------
    ValueError
        If `labels` does not match the rows, or the output path is the input file.

    Examples
    --------
    >>> import tempfile
    >>> from kmresearch.reading import open_table
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     _ = (path := Path(directory, "t.csv")).write_text("x\\n1\\n9\\n")
    ...     write_labelled(open_table(path), [0, 1], directory).read_text().split()
    ['x,cluster', '1,0', '9,1']
    """
    index = labels.index if isinstance(labels, pd.Series) else file.table.index
    if np.shape(labels) != index.shape or not index.isin(file.table.index).all():
        raise ValueError(
            f"labels does not match the table's {len(file.table)} rows. For a subset of the rows, "
            "pass pd.Series(labels, values.index)."
        )
    clusters = (
        pd.Series(labels, index).astype("Int64").reindex(file.table.index).set_axis(file.rows)
    )
    name = make_unique_names([*file.table.columns, "cluster"])[-1]
    is_compressed = file.path.suffix.lower() in archive.DECOMPRESSORS
    source = file.path.with_suffix("") if is_compressed else file.path
    suffix, content = WRITERS[file.format](file, name, clusters)
    if file.encoding or source.suffix.lower() == ".xlsm":
        suffix = source.suffix or suffix
    target = Path(folder).expanduser() / f"{source.stem}_clustered{suffix}"
    if target.exists() and file.path.exists() and target.samefile(file.path):
        raise ValueError(f"{target} is the input file. Choose another output directory.")
    write_atomically(target, content)
    return target


def _get_cells(file: TableFile, name: str, clusters: pd.Series) -> dict[int, object]:
    """Return the new column's cells by row number."""
    cells = dict(zip(file.rows.tolist(), clusters.to_numpy(object, na_value=""), strict=True))
    return cells | ({file.header_row: name} if file.header_row else {})


def _split_lines(file: TableFile) -> list[str]:
    return io.StringIO(file.data.decode(file.encoding or "utf-8"), newline="").readlines()


def _label_delimited(file: TableFile, name: str, clusters: pd.Series) -> tuple[str, bytes]:
    """Extend the original lines, so that quotes, digits and encoding are unchanged."""
    lines, cells = _split_lines(file), _get_cells(file, name, clusters)
    separator, counts = file.separator or ",", file.field_counts
    labeled = np.array(list(cells)) - 1
    width = int(counts[labeled].max())
    # Rows of units, totals or header levels get an empty cell, which keeps the table rectangular.
    is_extended = counts == width
    is_extended[: labeled.min() * (width == 1 or separator == " ")] = False
    is_extended[labeled] = True
    # Lines without the others' trailing separator get it. R's short header stays short.
    padding = ((width - counts) * (width > file.table.shape[1] and separator != " ")).tolist()
    for index in np.flatnonzero(is_extended).tolist():
        line, cell = lines[index].rstrip("\r\n"), str(cells.get(index + 1, ""))
        if separator == " ":
            cell = cell.replace(" ", "") or "NA"
        if line.strip():
            lines[index] = (
                line + separator * (1 + padding[index]) + cell + lines[index][len(line) :]
            )
    return ".csv", "".join(lines).encode(file.encoding or "utf-8")


def _label_arff(file: TableFile, name: str, clusters: pd.Series) -> tuple[str, bytes]:
    """Declare one more attribute, and add its value to each dense or sparse record."""
    lines, cells, is_data = _split_lines(file), _get_cells(file, name, clusters), False
    for index, line in enumerate(lines):
        code, cell = arff.strip_comment(line).rstrip(), str(cells.get(index + 1, "")) or "?"
        if is_data and code.endswith("}") and code.lstrip().startswith("{"):
            entry = f"{',' * bool(code.strip('{} \t'))}{file.table.shape[1]} {cell}}}"
            lines[index] = code[:-1] + entry + line[len(code) :]
        elif is_data and code:
            lines[index] = f"{code},{cell}{line[len(code) :]}"
        elif code.strip().lower() == "@data":
            newline = line[len(line.rstrip("\r\n")) :]
            lines[index], is_data = f"@attribute '{name}' integer{newline}{line}", True
    return ".arff", "".join(lines).encode(file.encoding or "utf-8")


def _label_workbook(file: TableFile, name: str, clusters: pd.Series) -> tuple[str, bytes]:
    """Edit the sheet's XML, as openpyxl would drop either the formulas or their stored values."""
    members = workbook.read_members(file.data) if file.data.startswith(workbook.ZIP_MAGIC) else {}
    path = workbook.get_sheet_paths(members).get(file.sheet or "")
    if path is None:
        members, path = workbook.read_members(_convert_to_xlsx(file)), "xl/worksheets/sheet1.xml"
    xml, cells = members[path].decode(), _get_cells(file, name, clusters)
    merged = map(column_index_from_string, re.findall(r'mergeCell ref="\w+:([A-Z]+)', xml))
    column = max(workbook.measure_xlsx_sheet(members[path])[1], file.table.shape[1], *merged) + 1
    letter, number = get_column_letter(column), 0

    def extend_row(row: re.Match[str]) -> str:
        nonlocal number
        prefix, attributes, content = row.groups("")
        attributes = re.sub(' spans="[^"]*"', "", attributes)
        number = int(match[1]) if (match := re.search(r' r="(\d+)', attributes)) else number + 1
        if (value := cells.get(number, "")) == "":
            return row[0]
        body = f' t="inlineStr"><is><t>{value}</t></is>' if value is name else f"><v>{value}</v>"
        cell = re.sub("(</?)", rf"\1{prefix}", f'<c r="{letter}{number}"{body}</c>')
        # Cells must be in column order, and formatted empty cells may lie further right.
        start = stop = len(content)
        for empty in re.finditer(r'<[^<>]* r="([A-Z]+)\d+"[^<>]*(?:/>|></[^<>]*>)', content):
            if column_index_from_string(empty[1]) >= column:
                start, stop = empty.start(), empty.end() if empty[1] == letter else empty.start()
                break
        return f"<{prefix}row{attributes}>{content[:start]}{cell}{content[stop:]}</{prefix}row>"

    xml = re.sub(r"(?s)<(\w+:)?row\b([^<>]*?)(?:/>|>(.*?)</(?:\w+:)?row>)", extend_row, xml)
    xml = re.sub(r'(dimension ref="\w+:)[A-Z]+', rf"\g<1>{letter}", xml, count=1)
    with zipfile.ZipFile(output := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as copy:
        for member, content in (members | {path: xml.encode()}).items():
            copy.writestr(member, content)
    return ".xlsx", output.getvalue()


def _convert_to_xlsx(file: TableFile) -> bytes:
    """Copy the values of an xls, xlsb or ods sheet to a new xlsx workbook."""
    source = CalamineWorkbook.from_filelike(io.BytesIO(file.data))
    sheet = (book := openpyxl.Workbook()).worksheets[0]
    for row in source.get_sheet_by_name(file.sheet or "", load_merged_cells=False).to_python(False):
        sheet.append([None if value == "" else value for value in row])
    for cell in (cell for row in sheet for cell in row if isinstance(cell.value, str)):
        cell.data_type = "s"  # Otherwise text that begins with = becomes a formula.
    book.save(output := io.BytesIO())
    return output.getvalue()


def _label_parquet(file: TableFile, name: str, clusters: pd.Series) -> tuple[str, bytes]:
    table = pyarrow.parquet.read_table(pa.py_buffer(file.data))
    table = table.append_column(name, pa.array(clusters.reindex(range(1, len(table) + 1))))
    pyarrow.parquet.write_table(table, output := io.BytesIO())
    return ".parquet", output.getvalue()


def _label_npy(file: TableFile, name: str, clusters: pd.Series) -> tuple[str, bytes]:
    """Write CSV, with an apostrophe before any text that a spreadsheet would evaluate."""
    stored = npy.read_npy(file.data)
    table = stored.rename_columns(make_unique_names(stored.column_names)).to_pandas()
    table[name] = clusters.set_axis(file.rows - 1)
    for key in table.select_dtypes("str"):
        table[key] = [re.sub(FORMULA_START, "'", cell) for cell in table[key]]
    names = [re.sub(FORMULA_START, "'", key) for key in table.columns]
    return ".csv", table.to_csv(index=False, header=names).encode()


WRITERS = {
    "delimited": _label_delimited,
    "arff": _label_arff,
    "workbook": _label_workbook,
    "parquet": _label_parquet,
    "npy": _label_npy,
}
