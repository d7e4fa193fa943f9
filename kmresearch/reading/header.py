"""Distinguish column names from titles, units and data in the leading rows of a grid."""

import re
from collections import Counter
from itertools import accumulate, compress, pairwise

import numpy as np

from kmresearch.reading.table_types import Row
from kmresearch.reading.tokens import COMMENT, is_missing, is_number

PLAIN_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?")

# A question, a unit or a type name, unlike a value such as "low".
ANNOTATION = re.compile(r"(?i)[\s(\[{?%°_/]|^(?:-|unit\w*|einheit|text|string|[kmc]?[gm]|eur|usd)$")


def count_values(row: Row) -> int:
    return len(row) - row.count("")


class Schema:
    """The width and numeric columns of the data, from a sample of rows below any titles."""

    def __init__(self, head: list[Row]) -> None:
        rows = head[len(head) // 3 :]
        self.width = max((count, width) for width, count in Counter(map(len, rows)).items())[1]
        rows = [row for row in rows if len(row) == self.width]
        self.columns = list(zip(*rows, strict=True))
        self.used = [index for index, cells in enumerate(self.columns) if any(cells)]
        self.numeric = [index for index in self.used if _is_numeric(self.columns[index])]
        self.value_count = sorted(map(count_values, rows))[len(rows) // 2]

    def get_numeric_cells(self, row: Row) -> Row:
        return [row[index] for index in self.numeric if index < len(row)]

    def count_tokens(self, row: Row) -> tuple[int, int]:
        """Count the numbers and the words that `row` has in the numeric columns."""
        cells = [cell for cell in self.get_numeric_cells(row) if not is_missing(cell)]
        number_count = sum(map(is_number, cells))
        return number_count, len(cells) - number_count

    def has_row_index(self) -> bool:
        """Return whether the first column counts up by one."""
        pairs = list(pairwise(cell for cell in self.columns[0] if cell))
        return bool(pairs) and all(a.isdecimal() and b == str(int(a[:99]) + 1) for a, b in pairs)


def _is_numeric(cells: tuple[str, ...]) -> bool:
    if is_number(cells[len(cells) // 2]) and is_number(cells[len(cells) // 3]):
        return True
    flags = [is_number(cell) for cell in cells if not is_missing(cell)]
    return any(flags) and sum(flags) * 2 >= len(flags)


def align_names(row: Row, schema: Schema, separator: str | None) -> Row:
    """Add or remove the fields by which NumPy's and R's headers differ from their data."""
    if separator == " " and row[:1] == ["#"] and len(row) == schema.width + 1:
        return row[1:]
    if len(row) == schema.width - 1 and not any(map(is_number, row)):
        if schema.width - 1 not in schema.used:  # Only the data has a trailing separator.
            return [*row, ""]
        has_row_names = schema.has_row_index() or 0 not in schema.numeric
        if separator != "," and len(row) > 1 and has_row_names:
            return ["", *row]
    return row


def find_header(
    head: list[Row], has_gap: list[bool], schema: Schema, separator: str | None, required: bool
) -> tuple[list[int], int] | None:
    """Return the indices in `head` of the rows of names and of the first data row, or None.

    `has_gap` marks the rows above a blank row. If `required`, any numbers can be names.
    """
    scores: dict[int, tuple[int, bool, bool]] = {}
    for index, row in enumerate(head):
        number_count, word_count = schema.count_tokens(row)
        is_full = len(row) == schema.width and count_values(row) >= schema.value_count
        is_data = is_full and (number_count > word_count or not schema.numeric)
        names = align_names(row, schema, separator)
        fits = len(names) == schema.width or len(names) > schema.width and separator != " "
        if fits and count_values(names) * 2 + (not names[0]) > len(schema.used):
            has_words = word_count * 2 >= min(len(schema.numeric), schema.value_count)
            is_header = has_words and not is_data or names != row or not schema.numeric
            if not is_header and not scores:  # Only the first candidate may consist of numbers.
                is_header = required or (
                    (is_data or all(row[1:])) and _is_numeric_header(row, head[index + 1 :], schema)
                )
            if is_header:
                is_title = has_gap[index] or COMMENT.match(row[0]) or any(names[schema.width :])
                name_count = len(set(names[: schema.width]) - {""})
                scores[index] = name_count, not is_title, not number_count
        if is_data:
            break
    if not scores:
        return None

    start = best = max(scores, key=scores.__getitem__)
    while start and not has_gap[start - 1] and _is_group_row(head[start - 1], schema):
        start -= 1
    levels = [schema.get_numeric_cells(row) for row in head[start : best + 1]]
    is_grouped = any(len(set(level)) < len(level) for level in levels)
    stop = best + 1
    while stop < min(best + 5, len(head) - 1) and _is_subheader(
        head[stop], schema, head[stop - 1] if is_grouped else None
    ):
        stop += 1
    # A row that names each column uniquely needs no other, except in a pandas MultiIndex.
    is_multi_index = stop - start > 2 and (has_gap[stop - 1] or not any(head[stop - 1][1:]))
    has_repeats = any(len(set(level) - {""}) < count_values(level) for level in levels)
    is_joined = is_multi_index or has_repeats or "" in levels[-1] and start < best
    return list(range(start, stop)) if is_joined else [best], stop


def join_names(rows: list[Row]) -> Row:
    """Join header rows. An empty cell above the last row continues a merged cell on its left."""
    last = max((index for index, row in enumerate(rows) if any(row[1:])), default=0)
    merged = [row.copy() for row in rows[:last]]
    for row in merged:
        for index in range(2, len(row)):
            row[index] = row[index] or row[index - 1]
    return [" ".join(filter(None, parts)) for parts in zip(*merged, *rows[last:], strict=False)]


def _is_group_row(row: Row, schema: Schema) -> bool:
    """Return whether a row above the header names groups of columns, unlike a title."""
    if len(row) != schema.width or COMMENT.match(row[0]):
        return False
    has_label = bool(row[schema.used[0]])
    has_numbers = schema.count_tokens(row)[0] > 0
    return (
        not has_label
        or count_values(row) > 1 + has_numbers
        and not is_number(row[0])
        and (not has_numbers or 0 in schema.numeric)
    )


def _is_subheader(row: Row, schema: Schema, level_above: Row | None) -> bool:
    """Return whether a row below the header holds units, questions or a further header level."""
    cells = schema.get_numeric_cells(row)
    if level_above and len(row) > 2:
        is_level_name = 0 in schema.numeric and not is_number(row[0]) and not is_missing(row[0])
        if is_level_name or not row[0] and not level_above[0] and all(schema.columns[0][1:]):
            return True
        if not any(compress(row, accumulate(level_above))):  # index names, left of all column names
            return True
    if any(re.match(r"#(?!$)|\W*\d", cell) for cell in cells):
        return False
    words = [cell for cell in cells if not is_missing(cell)]
    if count_values(row) > count_values(cells):  # It may be a record with a word in each column.
        is_annotation = any(ANNOTATION.search(cell) for cell in row if cell)
        return len(set(words)) > 1 and is_annotation or len(words) > 1 and bool(level_above)
    return len(words) > 1 or len(row) > 1 and "-" in cells


def _is_numeric_header(row: Row, below: list[Row], schema: Schema) -> bool:
    """Return whether the numbers in the first row name columns, such as years or wavelengths.

    Raise ValueError if they differ from the data, but do not form such a sequence.
    """
    if not row[0] and all(row[1:]) and schema.has_row_index():
        return True
    indices = [index for index in schema.numeric if is_number(row[index])]
    rows = [row, *(other for other in below if len(other) == schema.width)][:50]
    values = np.array([[_parse_float(other[i]) for i in indices[:50]] for other in rows])
    names, data = values[0], values[1:][np.isfinite(values[1:]).all(axis=1)]
    if len(names) < 2 or not len(data) or not np.isfinite(names).all():
        return False
    steps = np.diff(np.vstack([names, data]))
    is_monotonic = (steps > 0).all(axis=1) | (steps < 0).all(axis=1)
    is_uniform = is_monotonic[0] and np.allclose(steps[0], steps[0, 0])
    is_integer = all(row[index].isdecimal() for index in indices)
    is_year = (values >= 1900) & (values <= 2100)
    are_years = is_integer and is_year[0].all() and is_monotonic[0] and abs(steps[0]).max() <= 10
    if are_years and is_year[1:].mean() < 0.25:
        return True
    distances = np.maximum(names - data.max(axis=0), data.min(axis=0) - names)
    ranges = np.ptp(data, axis=0) if len(data) > 1 else np.abs(data[0])
    is_outlier = is_monotonic[0] and (distances > 3 * ranges).all()
    is_outlier |= (distances > 20 * np.maximum(ranges, np.abs(data).max(axis=0))).all()
    has_other_type = is_integer and (data % 1 > 0).mean() >= 0.95
    is_range_index = names[0] == 0 and steps[0, 0] == 1
    if is_uniform and has_other_type and (is_range_index or len(names) > 4 - 2 * is_outlier):
        return True
    is_sequence = is_monotonic[0] and len(names) > (3 if is_uniform else 7)
    is_sequence &= not is_monotonic[1:].any() or is_range_index and len(data) > 2
    if is_outlier or is_sequence or is_uniform and has_other_type and len(names) > 2:
        raise ValueError(
            f"The first row ({', '.join(row[:4])}) is unlike the rows below it. Pass header=True "
            "if it holds column names, or header=False if it holds data."
        )
    return False


def _parse_float(cell: str) -> float:
    return float(cell.replace(",", ".")) if PLAIN_NUMBER.fullmatch(cell) else np.nan
