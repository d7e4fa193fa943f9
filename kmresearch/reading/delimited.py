"""Decode delimited text, detect its separator and split it into a grid."""

import codecs
import csv
import io
import re
from itertools import compress, islice
from statistics import mode
from typing import IO

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kmresearch.reading.inference import MAX_EXACT_INTEGER, find_decimal_marks, get_unit
from kmresearch.reading.layout import locate_table
from kmresearch.reading.limits import (
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_LINE_BYTES,
    check_limit,
    check_shape,
)
from kmresearch.reading.table_types import Column, Grid, Options, RawTable, Row
from kmresearch.reading.tokens import MISSING, is_missing, is_number

# With every code page as a candidate, chardet takes short Western text for a rare one.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5"]
ENCODINGS += ["koi8-r", "euc-jp", "cp874", "cp932", "cp949", *(f"cp125{x}" for x in range(8))]
PRIORS: dict[str | None, float] = {"Windows-1252": 1.25}  # the most common code page wins near ties
# Text whose only non-ASCII bytes are these symbols has no letters for chardet to model.
WESTERN_BYTES = bytes(range(1, 128)) + "€£°µ²³±\u00a0".encode("cp1252")
NULL_VALUES = [case(x) for x in MISSING for case in (str, str.upper, str.title)] + ["NaN"]
QUOTED_FIELD = r'(?<![^\s;|,])"(?:[^"]++|"")*+"'
# Cells that a column of zero-padded codes cannot have.
NOT_CODE = re.compile(r"^\d$|[.,]0*[1-9]")
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


def decode_text(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """Return `data` as UTF-8 without a byte order mark, and the name of its encoding."""
    is_ascii = data.isascii()
    if encoding is None:
        # ASCII lines are no evidence for a code page. UTF-16 text has NUL bytes.
        lines = io.BytesIO(data[:256] if is_ascii else data)
        sample = b"".join(islice((x for x in lines if not x.isascii() or b"\0" in x), 1000))
        has_letters = not sample or sample.translate(None, WESTERN_BYTES)
        candidates = ENCODINGS if has_letters else ["cp1252"]
        results = chardet.detect_all(
            sample, ignore_threshold=True, max_bytes=len(sample) + 1, include_encodings=candidates
        )
        best = max(results, key=lambda x: x["confidence"] * PRIORS.get(x["encoding"], 1))
        if (encoding := best["encoding"]) is None:
            raise ValueError("The file is not text, a workbook, Parquet or npy. Export it as CSV.")
    try:
        encoding = codecs.lookup(encoding).name
        utf8 = data if is_ascii and encoding == "utf-8" else data.decode(encoding).encode()
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"{error}. Pass the file's encoding, such as encoding='cp1252'.") from None
    return utf8.removeprefix(codecs.BOM_UTF8), encoding


def check_text_limits(stream: IO[bytes], separator: str | None) -> None:
    """Check the line lengths and the cell count of undecoded text, one block at a time."""
    size = stream.seek(0, io.SEEK_END)
    start = stream.seek(0)
    while start + MAX_LINE_BYTES < size:  # Each line end is sought in a small window first.
        for window in min(1 << 16, MAX_LINE_BYTES), MAX_LINE_BYTES + 1:
            offset = stream.seek(start + MAX_LINE_BYTES + 1 - window)
            block = stream.read(window)
            if end := block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1:
                break
        else:
            raise ValueError(f"A line's length exceeds the limit of {MAX_LINE_BYTES:,} bytes.")
        start = offset + end
    if size <= MAX_CELLS:
        return
    stream.seek(0)
    head = stream.read(MAX_LINE_BYTES).decode("ascii", "ignore").encode()
    separator = separator or detect_separator(head)
    _check_column_count(head, separator)
    cell_count = stream.seek(0)
    while block := stream.read(1 << 20):
        is_separator = (codes := np.frombuffer(block, np.uint8)) == ord(separator)
        if separator == " ":  # A run of spaces ends one cell.
            is_separator = is_separator[1:] & (codes[:-1] > ord(" "))
        cell_count += int(np.count_nonzero(is_separator) + np.count_nonzero(codes == ord("\n")))
        check_limit("The cell count", cell_count, MAX_CELLS)


def _check_column_count(data: bytes, separator: str) -> None:
    for line in _get_head_lines(data, 2) if len(data) > MAX_COLUMNS else []:
        fields = re.sub(QUOTED_FIELD, "_", line.decode()).split(separator.strip(" ") or None)
        check_shape(1, len(fields))


def _get_head_lines(data: bytes, line_count: int) -> list[bytes]:
    """Return up to `line_count` leading lines with their terminators; fewer if they are long."""
    stream = io.BytesIO(data)
    return b"".join([*islice(stream, 5), *stream.readlines(20_000)]).splitlines(True)[:line_count]


def detect_separator(data: bytes) -> str:
    """Return the separator that splits most leading lines alike; " " stands for whitespace."""
    head = b"".join(_get_head_lines(data, 200))
    if b'"' in head:
        head = re.sub(QUOTED_FIELD.encode(), b'""', head)
    lines = [line.decode() for line in head.splitlines() if line.strip() and line[:1] != b"#"]
    separators = list(filter("".join(lines).__contains__, "\t;|, "))
    if separators == [","]:
        return ","
    if lines[1:] and lines[0].isidentifier() and _are_quantities(lines[1:]):
        return ";" if "," in separators else ","
    scores: dict[str, tuple[int, float]] = {}
    for separator in separators:
        rows = [line.split(None if separator == " " else separator, MAX_COLUMNS) for line in lines]
        late_rows = rows[len(rows) // 4 :]  # titles come first
        if sum(len(row) > 1 for row in late_rows) * 2 > len(late_rows):
            width = mode(map(len, late_rows))
            cells = [cell for row in late_rows[::-1][:9] for cell in row[:9]]
            number_fraction = sum(is_number(cell.strip()) for cell in cells) / len(cells)
            # Spaces also occur in text, so they must isolate more numbers than the alternatives.
            if separator != " " or all(number_fraction > score[1] for score in scores.values()):
                scores[separator] = sum(len(row) == width for row in rows), number_fraction
    return max(scores, key=scores.__getitem__, default=",")


def _are_quantities(lines: list[str]) -> bool:
    """Return whether each line is one number with a unit, such as 12 kg or $ 12."""
    unit = get_unit(lines := [line.strip() for line in lines if not is_missing(line.strip())])
    are_numbers = all(is_number(line.removesuffix(unit)) for line in lines)
    return are_numbers and not all(is_number(word) for line in lines for word in line.split())


def read_delimited(data: bytes, separator: str, options: Options) -> tuple[RawTable, np.ndarray]:
    """Return the table in UTF-8 text, and the field count of the record that ends on each line."""
    _check_column_count(data, separator)
    if result := _read_rectangular(data, separator, options):
        return result
    grid, cells = split_text(data, separator)
    table, body = locate_table(grid, options, separator)
    check_shape(len(body), len(table.names), len(data))
    counts = grid.field_counts[body]
    starts = np.cumsum(grid.field_counts)[body] - counts
    indices = (pa.array(starts + index, mask=counts <= index) for index in range(len(table.names)))
    table.columns = [pa.chunked_array([cells.take(column)]) for column in indices]
    return table, np.bincount(grid.row_numbers - 1, grid.field_counts).astype(int)


def _read_rectangular(
    data: bytes, separator: str, options: Options
) -> tuple[RawTable, np.ndarray] | None:
    """Locate the table from the first and last lines, and parse its rows with Arrow.

    Returns None unless every line in between is one record, with the same number of fields.
    """
    head = _get_head_lines(data, 200)
    tail_size = min(30 * len(head[-1]), 100_000) + 5 * len(head[0]) if head else 0
    tail = data[max(sum(map(len, head)), len(data) - tail_size) :].splitlines(True)[1:]
    if len(tail) < 3 + (options.skip_footer or 0):
        return None
    try:
        grid, _ = split_text(b"".join(head + tail), separator)
        table, body = locate_table(grid, options, separator)
    except ValueError:
        return None
    first, last, width = int(body[0]), int(body[-1]), len(table.names)
    is_inside = first < len(head) * 2 // 3 and last > len(head) + 1
    if not is_inside or len(grid.row_numbers) != len(head + tail):
        return None
    start = sum(map(len, head[:first]))
    stop = len(data) - sum(map(len, tail[last + 1 - len(head) :]))

    # Columns that look like machine-written numbers are parsed as such. If one is not, none is.
    rows = [grid.get_row(index) for index in {*body[:6].tolist(), *body[-3:].tolist()}]
    samples = list(zip(*rows, strict=False))
    marks = find_decimal_marks(cell for cells in samples[:30] for cell in cells)
    marks |= {options.decimal} if options.decimal else set()
    decimal = min(marks, default=table.default_decimal)
    plain = re.compile(rf"(?:-?\d+(?:[{decimal or 'x'}]\d+)?(?:[eE][-+]?\d+)?;|(?:NA)?;)+")
    is_float = [
        bool(plain.fullmatch(";".join(x) + ";") and any(map(NOT_CODE.search, x))) for x in samples
    ]
    columns = None
    if len(marks) < 2 and len(is_float) == width and any(is_float) and not options.text:
        columns = _parse_body(data, start, stop, separator, is_float, decimal)
    columns = columns or _parse_body(data, start, stop, separator, [False] * width, None)
    if not columns:
        return None

    row_count = len(columns[0])
    shift = row_count - (last + 1 - first)  # lines between `head` and `tail`
    table.notes = [
        re.sub(r"(?<=^Row )\d+", lambda x: str(int(x[0]) + shift * (int(x[0]) > last)), note)
        for note in table.notes
    ]
    table.row_numbers = np.arange(first + 1, first + 1 + row_count)
    if not any(isinstance(column, np.ndarray) for column in columns):
        decimal = table.default_decimal
        is_blank = np.ones(row_count, bool)
        for column in columns:
            is_blank &= _find_blank_cells(column) if is_blank.any() else False
        if is_blank.any():
            columns = [column.take(np.flatnonzero(~is_blank)) for column in columns]
            table.row_numbers = table.row_numbers[~is_blank]
    table.columns, table.default_decimal = columns, decimal
    counts = grid.field_counts[:first], np.full(row_count, width), grid.field_counts[last + 1 :]
    return table, np.concatenate(counts, dtype=np.int32)


def _parse_body(
    data: bytes, start: int, stop: int, separator: str, is_float: list[bool], decimal: str | None
) -> list[Column] | None:
    """Parse `data[start:stop]` with Arrow. Returns None where `split_text` might differ."""
    types = {str(index): pa.float64() if x else pa.string() for index, x in enumerate(is_float)}
    block_size = max(min(len(data) // 4, 1 << 20), 1 << 17, 2000 * len(types))
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data)[start:stop],
            pyarrow.csv.ReadOptions(block_size=block_size, column_names=list(types)),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=types,
                decimal_point=decimal or "\x01",  # With an unknown mark, only integers parse.
                null_values=[""] if separator == " " else NULL_VALUES,
                strings_can_be_null=separator == " ",
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = table.columns
    has_nulls = [column.null_count > 0 for column in columns]
    if separator == " " and (any(has_nulls) or b"\t" in data):  # aligned columns
        return None
    if any(is_float) and has_nulls == is_float:  # possibly a blank row
        null_rows = np.logical_and.reduce([x.is_null() for x in compress(columns, is_float)])
        texts = (x.filter(null_rows) for x in columns if x.type == pa.string())
        if null_rows.any() and all(_find_blank_cells(x).any() for x in texts):
            return None
    if b'"' in data:
        codes = np.frombuffer(data, np.uint8)[start : stop - 1]
        line_count = 1 + np.count_nonzero(codes == 10)
        if b"\r" in data and abs(np.count_nonzero(codes == 13) - line_count) > 1:
            return None
        texts = (pc.starts_with(x, ' "') for x in columns if x.type == pa.string())
        if len(table) != line_count or any(pc.any(mask).as_py() for mask in texts):
            return None
    for index in compress(range(len(columns)), is_float):
        values = np.concatenate([chunk.to_numpy(False) for chunk in columns[index].chunks])
        if (values >= MAX_EXACT_INTEGER).any() or (values <= -MAX_EXACT_INTEGER).any():
            return None
        columns[index] = values
    return columns


def _find_blank_cells(cells: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return np.asarray(pc.utf8_is_space(cells)) | (np.asarray(pc.binary_length(cells)) == 0)


def split_text(data: bytes, separator: str) -> tuple[Grid, pa.Array]:
    """Split UTF-8 text into records. Returns their grid, and all their cells in row-major order."""
    if b'"' in data:
        cells, counts, row_numbers = _parse_records(data.decode(), separator)
    else:
        lines = pa.array(data.splitlines(), pa.string())
        if separator == " ":
            records = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        else:
            records = pc.split_pattern(lines, separator)
        cells, counts = records.values, np.diff(records.offsets)
        row_numbers = np.arange(1, len(counts) + 1)
    check_shape(1, int(counts.max(initial=0)))
    is_value = ~_find_blank_cells(cells)
    value_indices, ends = np.flatnonzero(is_value), np.cumsum(counts)
    value_ends = np.searchsorted(value_indices, ends)
    value_counts = np.diff(value_ends, prepend=0)
    last_values = np.append(-1, value_indices)[value_ends]
    used_counts = np.maximum(0, last_values + 1 - (ends - counts))
    # Runs of tabs align columns if the field counts differ while the value counts agree.
    is_record = value_counts > 1
    if separator == "\t" and len(set(value_counts[is_record])) == 1 < len(set(counts[is_record])):
        cells, ends = cells.filter(is_value), value_ends
        counts = used_counts = value_counts
    offsets = [0, *ends.tolist()]

    def get_row(index: int) -> Row:
        return list(map(str.strip, cells[offsets[index] : offsets[index + 1]].to_pylist()))

    return Grid(get_row, row_numbers, counts, used_counts), cells


def _parse_records(text: str, separator: str) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """Return all fields, and each record's field count and last line number."""
    if separator == " ":  # Outside quotes, strip each line and replace tabs.
        pattern = rf"({QUOTED_FIELD})|(?<![^\r\n])[ \t]++|([ \t]++(?=[^\r\n]))|[ \t]++"
        text = re.sub(pattern, lambda match: match[1] or " " * bool(match[2]), text)
    lines = io.StringIO(text, newline="").readlines()
    lines.append("\n")  # An unclosed quote in the last line becomes a multiline record too.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line_numbers, counts, cells = [0], [], []
    try:
        for row in reader:
            if reader.line_num > line_numbers[-1] + 1:  # A stray quote would merge records.
                record = lines[line_numbers[-1] : reader.line_num]
                list(csv.reader(record, reader.dialect, strict=True))
            line_numbers.append(reader.line_num)
            counts.append(len(row))
            cells += row
    except csv.Error:
        raise ValueError(f'Row {line_numbers[-1] + 1} has an unclosed quote (").') from None
    return pa.array(cells, pa.string()), np.array(counts[:-1], int), np.array(line_numbers[1:-1])
