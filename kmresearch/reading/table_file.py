"""Open a file in any supported format as a typed table."""

import os
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from compression import lzma, zlib, zstd
from dataclasses import dataclass, field
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError

from kmresearch.reading import archive, arff, delimited, inference, npy, parquet, workbook
from kmresearch.reading.summary_rows import find_summary_rows, has_unlabeled_total
from kmresearch.reading.table_types import Column, Options, RawTable
from kmresearch.validation import check_choice, check_count

# What the format libraries raise for a corrupt or encrypted file.
CORRUPTION_ERRORS = (
    *(OSError, EOFError, KeyError, SyntaxError, TokenError, RuntimeError, pa.ArrowException),
    *(zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, CalamineError),
)


@dataclass
class TableFile:
    """A table, and what `analysis.write_labelled` needs to add a column to its file."""

    path: Path
    data: bytes  # decompressed
    table: pd.DataFrame = field(init=False)
    rows: np.ndarray = field(init=False)  # each row's number in the file, from 1
    notes: list[str] = field(default_factory=list)  # skipped rows and other decisions
    format: Literal["delimited", "workbook", "parquet", "npy", "arff"] = "delimited"
    header_row: int | None = None
    sheet: str | None = None
    separator: str | None = None
    encoding: str | None = None
    field_counts: np.ndarray = field(init=False)  # by line of delimited text

    def __repr__(self) -> str:
        return f"{self.path.name}: {len(self.table):,} rows, {self.table.shape[1]} columns"


def read_table(path: str | os.PathLike[str], **options: Any) -> pd.DataFrame:
    """Read delimited text, a workbook, ARFF, Parquet or npy, compressed or not.

    Takes the options of `open_table` and raises its errors.

    Returns
    -------
    DataFrame of shape (n_rows, n_columns)
        Skipped titles, totals and footnotes are listed in `.attrs["notes"]`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     _ = (path := pathlib.Path(directory, "t.csv")).write_text("x;y\\n1,5;2\\n3;none")
    ...     read_table(path, na_values=["none"]).to_dict("list")
    {'x': [1.5, 3.0], 'y': [2.0, nan]}
    """
    for name in options:
        check_choice("option", name, open_table.__kwdefaults__ or ())
    file = open_table(path, **options)
    file.table.attrs["notes"] = file.notes
    return file.table


def open_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    header: bool | int | Sequence[int] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    text: str | Collection[str] = (),
    na_values: str | float | Collection[str | float] = (),
    skip_footer: int | None = None,
) -> TableFile:
    """Read a table, and record where its rows are in the file. None means detect.

    Parameters
    ----------
    path : str or path-like
    sheet : str, optional
        The name of a workbook's sheet.
    header : bool, int or list of int, optional
        Whether text or a sheet has column names, or the numbers (from 1) of the rows to join.
    separator : str, optional
        One character; " " stands for any run of whitespace.
    decimal : {".", ","}, optional
        The decimal mark of ambiguous cells such as 1,234.
    encoding : str, optional
        The encoding of text, such as "cp1250".
    text : list of str
        The columns to keep as text.
    na_values : list of str or float
        Further values that are missing, in any column.
    skip_footer : int, optional
        The number of non-blank rows to skip at the end.

    Returns
    -------
    TableFile

    Raises
    ------
    ValueError
        If an option is invalid, or the file is corrupt, ambiguous or past a size limit.
    OSError
        If the file cannot be opened.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     _ = (path := pathlib.Path(directory, "t.csv")).write_text("Title\\nx,y\\n1,2\\n3,4")
    ...     open_table(path).rows
    array([3, 4])
    """
    if header is not None and not isinstance(header, bool):
        numbers = np.ravel(header).tolist() or [header]
        header = sorted({check_count("header (a row number)", number) for number in numbers})
    if decimal is not None:
        check_choice("decimal", decimal, [".", ","])
    if separator is not None and (len(str(separator).encode()) != 1 or separator in '"\r\n'):
        raise ValueError(f'separator must be one character, such as ";", not {separator!r}.')
    if skip_footer is not None:
        check_count("skip_footer", skip_footer, 0)
    text, missing = _list_strings("text", text), _list_strings("na_values", na_values)
    options = Options(sheet, header, separator, decimal, encoding, text, missing, skip_footer)
    path = Path(path).expanduser()
    with path.open("rb") as stream, np.errstate(all="ignore"):
        try:
            with archive.open_decompressed(stream, path) as content:
                file = _load_file(path, content, separator)
            raw = _read_format(file, options)
            _name_columns(raw, options)
            file.table = _build_frame(raw, options)
        except CORRUPTION_ERRORS as error:
            raise ValueError(f"{path.name} is corrupt, encrypted or unsupported: {error}") from None
        except ValueError as error:
            raise ValueError(f"{path.name}: {error}") from None
    file.rows, file.header_row = raw.row_numbers, raw.header_row
    file.notes += raw.notes
    return file


def _list_strings(name: str, values: object) -> list[str]:
    if isinstance(values, dict):
        raise ValueError(f"{name} must be a value or a list of values, not a dict.")
    items = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return [str(item).strip() for item in items if item is not None]


def _load_file(path: Path, stream: IO[bytes], separator: str | None) -> TableFile:
    """Identify the format and check its limits, and only then load the content."""
    file, magic = TableFile(path, b""), stream.read(8)
    stream.seek(0)
    if magic.startswith((workbook.ZIP_MAGIC, workbook.XLS_MAGIC)):
        file.format = "workbook"
    elif magic.startswith(parquet.MAGIC):
        file.format = "parquet"
        parquet.check_parquet_limits(stream)
    elif magic.startswith(npy.MAGIC):
        file.format = "npy"
        npy.check_npy_limits(stream)
    else:
        delimited.check_text_limits(stream, separator)
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    file.data = stream.read(size)
    return file


def _read_format(file: TableFile, options: Options) -> RawTable:
    """Parse `file.data`, and record its sheet, encoding or separator in `file`."""
    if file.format == "workbook":
        raw, file.sheet = workbook.read_workbook(file.data, options)
        return raw
    if file.format in ("parquet", "npy"):
        table = (npy.read_npy if file.format == "npy" else parquet.read_parquet)(file.data)
        columns = list(map(_convert_stored_column, table.columns))
        raw = RawTable(table.column_names, columns, np.arange(1, len(table) + 1), is_typed=True)
    else:
        utf8, file.encoding = delimited.decode_text(file.data, options.encoding)
        if not options.encoding and not file.encoding.startswith(("utf", "ascii")):
            file.notes.append(f"The detected encoding is {file.encoding}.")
        if not arff.SIGNATURE.match(utf8):
            file.separator = options.separator or delimited.detect_separator(utf8)
            raw, file.field_counts = delimited.read_delimited(utf8, file.separator, options)
            return raw
        file.format, raw = "arff", arff.read_arff(utf8)
    if options.skip_footer:
        _select_rows(raw, np.arange(len(raw.row_numbers))[: -options.skip_footer])
    return raw


def _select_rows(raw: RawTable, indices: np.ndarray) -> None:
    raw.columns = [column.take(indices) for column in raw.columns]
    raw.row_numbers = raw.row_numbers[indices]


def _name_columns(raw: RawTable, options: Options) -> None:
    """Drop the columns with neither a name nor a value, and make the other names unique."""
    kept = [
        index for index, name in enumerate(raw.names) if name or _has_values(raw.columns[index])
    ]
    if not kept or not len(raw.row_numbers):
        raise ValueError("The file has no rows of data.")
    raw.names = make_unique_names(raw.names[index] for index in kept)
    raw.columns = [raw.columns[index] for index in kept]
    raw.text_indices += [raw.names.index(check_choice("text", x, raw.names)) for x in options.text]


def _convert_stored_column(column: pa.ChunkedArray) -> Column:
    """Convert numbers to NumPy, or to strings for inference where that could round them."""
    if pa.types.is_decimal(column.type):
        return column.cast(pa.float64() if column.type.scale > 0 else pa.string())
    if pa.types.is_integer(column.type) and column.null_count:
        extremes = pc.min_max(column).as_py().values()
        if any(abs(value or 0) >= inference.MAX_EXACT_INTEGER for value in extremes):
            return column.cast(pa.string())
    is_numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    return np.array(column.to_numpy()) if is_numeric else column


def _has_values(column: Column) -> bool:
    if not inference.is_text(column):
        return True
    return inference.normalize_text(column).null_count < len(column)


def _decode_categories(column: Column) -> Column:
    if isinstance(column, np.ndarray) or not pa.types.is_dictionary(column.type):
        return column
    return column.cast(column.type.value_type)


def _build_frame(raw: RawTable, options: Options) -> pd.DataFrame:
    """Infer the column types, and remove the summary rows from `raw`."""
    parsed = inference.parse_columns(raw, options)
    numbers = [values for values, _ in parsed if isinstance(values, np.ndarray)]
    texts = [cells if x.problem else x.values for cells, x in zip(raw.columns, parsed, strict=True)]
    texts = list(map(_decode_categories, texts))
    summaries, others = find_summary_rows(numbers, list(filter(inference.is_text, texts)))
    raw.notes += [f"Row {x} summarizes other rows." for x in raw.row_numbers[summaries]]
    raw.notes += [
        f"Row {x} is kept: it does not summarize other rows." for x in raw.row_numbers[others[:10]]
    ]
    if summaries:  # Their labels, blanks and fractions must not determine a column's type.
        _select_rows(raw, np.delete(np.arange(len(raw.row_numbers)), summaries))
        parsed = inference.parse_columns(raw, options)
    elif options.skip_footer is None and has_unlabeled_total(numbers):
        raise ValueError(
            f"Row {raw.row_numbers[-1]} is the sum of the rows above it, but has no label such as "
            "'Total'. Pass skip_footer=1 to skip it, or skip_footer=0 to keep it."
        )
    arrays = {}
    for name, source, (values, problem) in zip(raw.names, raw.columns, parsed, strict=True):
        if isinstance(values, np.ndarray):
            if problem:
                raise ValueError(problem)
            keeps_type = raw.is_typed and isinstance(source, np.ndarray)
            arrays[name] = values if keeps_type else inference.narrow_to_integers(values)
        elif inference.is_text(values):
            if problem:
                warnings.warn(problem, stacklevel=3)
            arrays[name] = pd.array(values, pd.StringDtype("pyarrow", np.nan))
        else:
            arrays[name] = values.to_pandas().copy()
    return pd.DataFrame(arrays, copy=False)


def make_unique_names(names: Iterable[str]) -> list[str]:
    """Return single-line names, with "column 3" for an empty one and "x (2)" for a second x."""
    unique: dict[str, None] = {}
    counts: Counter[str] = Counter()
    for number, name in enumerate(names, start=1):
        stem = name = " ".join(name.split()) or f"column {number}"
        while name in unique:
            counts[stem] += 1
            name = f"{stem} ({counts[stem] + 1})"
        unique[name] = None
    return list(unique)
