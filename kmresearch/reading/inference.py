"""Infer the type of each column, and parse its strings as numbers, booleans, dates or text."""

import re
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmresearch.reading.table_types import Column, Options, RawTable
from kmresearch.reading.tokens import (
    ACCOUNTING_ZERO,
    GROUP_SEPARATOR,
    MISSING,
    NUMBER,
    PLACEHOLDERS,
    is_missing,
    is_number,
)

MAX_EXACT_INTEGER = 2**53  # float64 represents every integer below it
MAX_INVALID_TOKENS = 5  # a column with more distinct words holds codes, such as ticket numbers
MISSING_TOKENS = pa.array(MISSING)
SWAP_MARKS = bytes.maketrans(b".,", b",.")
DATE = re.compile(r"\d{1,2}([-/. ])(\d{1,2}|[A-Za-z]{3})\1\d{4}|\d{4}([/.])\d{1,2}\3\d{1,2}")
DATE_FORMATS = ["%d-%m-%Y", "%m-%d-%Y", "%Y-%m-%d", "%d-%b-%Y"]


class ParsedColumn(NamedTuple):
    """A typed column. `problem` is raised or noted only once summary rows have been removed."""

    values: Column
    problem: str | None = None  # an error for numbers, a warning for text


def is_text(column: Column) -> bool:
    return not isinstance(column, np.ndarray) and column.type in (pa.string(), pa.large_string())


def parse_columns(table: RawTable, options: Options) -> list[ParsedColumn]:
    """Parse every column of strings that is not declared as text.

    A column's own cells determine its decimal mark. If they fit both marks, the precedence is the
    `decimal` option, the mark that all other columns agree on, and `table.default_decimal`.
    """
    columns = [
        _mask_values(x, options.na_values) if options.na_values else x for x in table.columns
    ]
    indices = {index for index, x in enumerate(columns) if is_text(x)} - set(table.text_indices)
    samples = {index: _sample_cells(columns[index]) for index in indices}
    marks = {i: _detect_decimal(columns[i], x) for i, x in samples.items() if _has_numbers(x)}
    default_decimal = table.default_decimal
    if known_marks := set(marks.values()) - {None}:
        default_decimal = known_marks.pop() if len(known_marks) == 1 else None
    elif default_decimal is None and table.separator != ";":
        default_decimal = "." if any(_has_fixed_decimals(columns[i]) for i in marks) else None

    def parse_column(index: int) -> ParsedColumn:
        cells = columns[index]
        if index in marks:
            decimal = marks[index] or options.decimal or default_decimal
            return _parse_numeric_column(table.names[index], cells, table.row_numbers, decimal)
        if index in samples:
            return ParsedColumn(_parse_text_column(normalize_text(cells), samples[index]))
        if index in table.text_indices:
            if isinstance(cells, np.ndarray):
                strings = [str(x).removesuffix(".0") if x == x else None for x in cells]
                cells = pa.chunked_array([strings], pa.string())
            return ParsedColumn(normalize_text(cells.cast(pa.string())))
        return ParsedColumn(cells)

    if len(table.row_numbers) < 20_000 or len(indices) < 2:
        return list(map(parse_column, range(len(columns))))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(parse_column, range(len(columns))))


def narrow_to_integers(values: np.ndarray) -> np.ndarray:
    """Return float64 `values` as int64 if that is exact, and otherwise unchanged."""
    is_exact = _is_integer(values) and np.abs(values).max() < MAX_EXACT_INTEGER  # NaN is not
    return values.astype(np.int64) if is_exact else values


def _is_integer(values: np.ndarray) -> bool:
    return not (float(values[0]) % 1 > 0 or (values > np.floor(values)).any())


def normalize_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Strip strings, give equal words equal bytes, and make empty strings null."""
    cells = pc.utf8_trim_whitespace(cells)
    if not all(_get_bytes(chunk).isascii() for chunk in cells.chunks):
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFC"), "\u00a0", " ")
    is_empty = pc.equal(cells, "")
    return pc.if_else(is_empty, None, cells) if pc.any(is_empty).as_py() else cells


def _get_bytes(chunk: pa.Array) -> bytes:
    """Return the buffer of a string array, which may include cells outside a slice."""
    return bytes(chunk.buffers()[2] or b"")


def _mask_values(column: Column, na_values: Collection[str]) -> Column:
    """Make the cells in `na_values` missing. A number also matches as -999.0 or -999,00."""
    if not isinstance(column, np.ndarray) and not is_text(column):
        return column
    numbers = pd.to_numeric(pd.Series(list(na_values)), errors="coerce").dropna().to_numpy(float)
    if isinstance(column, np.ndarray):
        mask = np.isin(column, numbers.astype(column.dtype) if column.dtype == "f4" else numbers)
        return np.where(mask, np.nan, column) if mask.any() else column
    cells = pc.utf8_trim_whitespace(column)
    mask = pc.is_in(cells, pa.array(na_values)).to_numpy()
    for decimal in ".," if len(numbers) else "":
        mask = mask | np.isin(_parse_numbers(cells, decimal)[0], numbers)
    return pc.if_else(mask, None, cells)


def _sample_cells(cells: pa.ChunkedArray) -> list[str]:
    """Return non-missing cells: the first 3 if they are numbers, else up to 200 evenly spaced."""
    sample = cells[:3].to_pylist()
    if all(cell and is_number(cell) for cell in sample):
        return sample
    step = len(cells) // 200 + 1
    spaced = (cells[index].as_py() or "" for index in range(0, len(cells), step))
    sample = [cell for cell in map(str.strip, spaced) if not is_missing(cell)]
    return sample or [
        x for x in normalize_text(cells).unique()[:200].to_pylist() if not is_missing(x or "")
    ]


def get_unit(sample: list[str]) -> str:
    """Return the suffix that all cells share, such as " kg", or else the empty string."""
    units = {match and match[1] for match in (re.search(r"\d( \D{1,5})$", x) for x in sample)}
    unit = units.pop() or "" if len(units) == 1 else ""
    return "" if is_number("1" + unit) else unit


def _has_numbers(sample: list[str]) -> bool:
    unit = get_unit(sample)
    return sum(is_number(cell.removesuffix(unit)) for cell in sample) * 4 >= len(sample)


def find_decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks that cells such as 1.5 or 1.234,5 prove, unlike 1.234."""
    fits = ([mark for mark in ".," if NUMBER[mark].match(cell)] for cell in cells)
    return {marks[0] for marks in fits if len(marks) == 1}


def _detect_decimal(cells: pa.ChunkedArray, sample: list[str]) -> str | None:
    """Return the decimal mark that `sample`, or else most `cells`, prove; None if none does."""
    if len(marks := find_decimal_marks(sample[:20])) == 1:
        return marks.pop()
    votes = {".": 0, ",": 0}
    for chunk in filter(_has_marks, cells.chunks):
        chunk = pc.replace_substring_regex(chunk, r"^\s+|(\d) \D{1,5}$|\s+$", r"\1")
        point, comma = (pc.match_substring_regex(chunk, NUMBER[mark].pattern) for mark in ".,")
        votes["."] += pc.and_not(point, comma).true_count
        votes[","] += pc.and_not(comma, point).true_count
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def _has_fixed_decimals(cells: pa.ChunkedArray) -> bool:
    """Return whether all numbers are like 1.234. Thousands include 950, or are round like 1.200."""
    has_integer, has_third_decimal = (
        pc.any(pc.match_substring_regex(cells, x)).as_py() for x in (r"^\D*\d+\D*$", r"\.\d\d[1-9]")
    )
    return bool(has_third_decimal and not has_integer)


def _has_marks(chunk: pa.Array) -> bool:
    data = _get_bytes(chunk)
    return b"." in data or b"," in data


def _parse_text_column(cells: pa.ChunkedArray, sample: list[str]) -> pa.ChunkedArray:
    """Convert true and false to booleans, and dates with only one interpretation to ISO 8601."""
    if sample[0].lower() in ("true", "false"):
        if pc.all(pc.match_substring_regex(cells, "(?i)^(true|false)$")).as_py():
            return cells.cast(pa.bool_())
    elif all(map(DATE.fullmatch, sample)):
        distinct = cells.unique().drop_null()
        strings = pc.replace_substring_regex(distinct, "[/. ]", "-").to_pandas()
        parsed = (pd.to_datetime(strings, format=x, errors="coerce") for x in DATE_FORMATS)
        valid = {tuple(dates.dt.strftime("%Y-%m-%d")) for dates in parsed if dates.notna().all()}
        if len(valid) == 1:
            return pa.chunked_array([valid.pop()]).take(pc.index_in(cells, distinct))
    return cells


def _parse_numeric_column(
    name: str, cells: pa.ChunkedArray, row_numbers: np.ndarray, decimal: str | None
) -> ParsedColumn:
    """Parse a column as int64 or float64, unless it holds codes or mostly words."""

    def describe_cell(mask: np.ndarray) -> str:
        index = int(mask.argmax())
        return f"Row {row_numbers[index]}, column {name!r} holds {cells[index].as_py()[:60]!r}"

    is_ambiguous = decimal is None and any(map(_has_marks, cells.chunks))
    decimal, problem = decimal or ".", None
    values = None if is_ambiguous else _cast_numbers(cells, decimal)
    if values is None:
        tokens = pc.ascii_trim_whitespace(cells)
        tokens = pc.if_else(pc.is_in(pc.ascii_lower(tokens), MISSING_TOKENS), None, tokens)
        values = None if is_ambiguous else _cast_numbers(tokens, decimal)
    if values is None:
        tokens = pc.utf8_trim_whitespace(tokens)
        if unit := get_unit(_sample_cells(tokens)):
            tokens = pc.replace_substring_regex(tokens, f"\\Q{unit}\\E$", "")
        values, units = _parse_numbers(tokens, decimal)
        is_invalid = np.isnan(values) & pc.fill_null(pc.not_equal(tokens, ""), False).to_numpy()
        has_amount = (values != 0) & ~np.isnan(values)
        symbols = set(np.unique(units[has_amount]))
        if is_invalid.any():
            words = set(pc.ascii_lower(tokens.filter(is_invalid)).unique().to_pylist())
            is_rare = is_invalid.sum() <= (~np.isnan(values)).sum()
            problem = f"{describe_cell(is_invalid)} among numbers"
            if not (is_rare and len(words) <= MAX_INVALID_TOKENS or words <= PLACEHOLDERS):
                return ParsedColumn(normalize_text(cells), f"{problem}, so it is read as text.")
            word = tokens[int(is_invalid.argmax())].as_py()[:60]
            problem += f". Correct it, or pass na_values=[{word!r}] or text=[{name!r}]"
            problem += ", or header if the row holds names." if is_invalid[0] else "."
        elif len(symbols - {""}) > 1 or "%" in symbols and len(symbols) > 1:
            mask = has_amount & (units != units[has_amount][0])
            problem = f"{describe_cell(mask)}. Use one unit in the column, or pass text=[{name!r}]."
        elif (
            is_ambiguous and (mask := has_amount & (values != _parse_numbers(tokens, ",")[0])).any()
        ):
            problem = f'{describe_cell(mask)}, which is ambiguous. Pass decimal="." or decimal=",".'

    is_large = np.abs(values) >= MAX_EXACT_INTEGER
    would_round = is_large.any() and _has_integers(cells, is_large)
    if would_round or _is_integer(values) and _has_leading_zeros(cells):
        return ParsedColumn(normalize_text(cells))
    return ParsedColumn(values, problem)


def _has_leading_zeros(cells: pa.ChunkedArray) -> bool:
    """Return whether the cells are zero-padded codes. A 05 beside a 7 is only a number."""
    cells = pc.ascii_trim_whitespace(cells)
    lengths = pc.binary_length(cells)
    is_padded = pc.and_(pc.starts_with(cells, "0"), pc.greater(lengths, 1))
    if not pc.any(is_padded).as_py():
        return False
    is_digits = pc.ascii_is_decimal(cells)
    shortest = (pc.min(lengths.filter(x)) for x in (is_digits, pc.and_(is_digits, is_padded)))
    return bool(pc.equal(*shortest).as_py())


def _has_integers(cells: pa.ChunkedArray, mask: np.ndarray) -> bool:
    """Return whether a cell under `mask` is written with neither a fraction nor an exponent."""
    pattern = r"^\D*(\d+|\d{1,3}(\D\d{3})+)\D*$"
    return pc.any(pc.match_substring_regex(cells.filter(mask), pattern)).as_py()


def _cast_numbers(cells: pa.ChunkedArray, decimal: str) -> np.ndarray | None:
    """Return the float64 values if all cells are in machine notation or null, or else None."""
    with suppress(pa.ArrowInvalid):
        parts = []
        for chunk in cells.chunks:  # One at a time, as Arrow continues after an invalid cell.
            if decimal == ",":
                swapped = pa.py_buffer(_get_bytes(chunk).translate(SWAP_MARKS))
                buffers = [*chunk.buffers()[:2], swapped]
                chunk = pa.Array.from_buffers(chunk.type, len(chunk), buffers, offset=chunk.offset)
            parts.append(chunk.cast(pa.float64()).to_numpy(zero_copy_only=False))
        return np.concatenate(parts)
    return None


def _parse_numbers(cells: pa.ChunkedArray, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's value (NaN if invalid) and its currency or percent sign."""
    if not all(_get_bytes(chunk).isascii() for chunk in cells.chunks):
        is_full_width = pc.match_substring_regex(cells, "[０-９]")
        cells = pc.if_else(is_full_width, pc.utf8_normalize(cells, "NFKC"), cells)
    cells = pc.replace_substring_regex(cells, ACCOUNTING_ZERO.pattern, "0")
    parts = pc.extract_regex(cells, NUMBER[decimal].pattern).combine_chunks()
    prefixes, digits, suffixes = parts.flatten()
    digits = pc.replace_substring_regex(digits, GROUP_SEPARATOR[decimal], "")
    magnitudes = pc.replace_substring(digits, decimal, ".").cast(pa.float64()).to_numpy(False)
    affixes = pc.binary_join_element_wise(prefixes, suffixes, pa.scalar("", prefixes.type))
    affixes = affixes.fill_null("").dictionary_encode()
    codes, distinct = affixes.indices.to_numpy(), affixes.dictionary.to_pylist()
    signs = np.array([_get_sign(affix) for affix in distinct])[codes]
    units = np.array([re.sub(r"[-−–+()\s]", "", affix) for affix in distinct])[codes]
    return magnitudes * signs / np.where(units == "%", 100, 1), units


def _get_sign(affixes: str) -> float:
    """Return -1 for a minus or accounting parentheses, NaN for an unpaired one, or else 1."""
    if ("(" in affixes) != (")" in affixes):
        return np.nan
    return -1 if re.search("[-−–(]", affixes) else 1
