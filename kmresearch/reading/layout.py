"""Locate the table in a grid: below titles, above footnotes and between blank rows."""

import re

import numpy as np

from kmresearch.reading.header import Schema, align_names, count_values, find_header, join_names
from kmresearch.reading.table_types import Grid, Options, RawTable, Row
from kmresearch.reading.tokens import COMMENT, is_missing, is_number

DECIMAL_COMMA = re.compile(r"[-+]?(?:\d+|[1-9]\d{0,2}(?:[.\s]\d{3})+),(\d+)(?:[eE][-+]?\d+)?")


def locate_table(
    grid: Grid, options: Options, separator: str | None = None
) -> tuple[RawTable, np.ndarray]:
    """Return the table, with its columns still to be filled in, and its rows' indices."""
    header, skip_footer = options.header, options.skip_footer or 0
    indices = np.flatnonzero(grid.used_counts)
    if not len(indices):
        raise ValueError("The file is empty.")
    numbers = grid.row_numbers[indices]
    stop = max(0, len(indices) - skip_footer)
    start = int(np.searchsorted(numbers, header[-1], "right")) if isinstance(header, list) else 0
    if start >= stop:
        raise ValueError(f"There are no rows of data with {header=} and {skip_footer=}.")
    head_length = 200 if grid.field_counts.max() < 200 else 8
    head = list(map(grid.get_row, indices[start:stop][:head_length].tolist()))
    if options.na_values:
        head = [["NA" if cell in options.na_values else cell for cell in row] for row in head]
    schema = Schema(head)
    has_gap = [*(np.diff(indices[: len(head)]) > 1).tolist(), False]

    if isinstance(header, list):
        name_rows = np.flatnonzero(np.isin(numbers[:start], header)).tolist()
        if not name_rows:
            raise ValueError(f"{header=} selects only blank rows. Rows are numbered from 1.")
    elif header is not False and (
        found := find_header(head, has_gap, schema, separator, required=bool(header))
    ):
        name_rows, start = found
    else:
        name_rows, start = [], _find_first_record(head, schema)
        above = head[start - 1] if start and not has_gap[start - 1] else []
        if separator == "," and not options.separator:
            has_names = header is None and not any(map(is_number, above))
            _check_decimal_commas(head, above if has_names else [], head[start])
        is_prose = separator == " " or count_values(above) * 2 < schema.width
        is_title = is_prose and not all(map(is_number, above))
        if header is None and count_values(above) > 1 and not (is_title or COMMENT.match(above[0])):
            raise ValueError(
                f"Row {numbers[start - 1]} has {count_values(above)} values above rows of "
                f"{schema.width} fields. Complete it, or pass header=False if it is a title."
            )
    raw_names = list(map(grid.get_row, indices[name_rows])) or [[""] * schema.width]
    names = join_names([align_names(row, schema, separator) for row in raw_names])
    if len(names) < schema.width or any(names[schema.width :]):
        raise ValueError(
            f"Row {numbers[name_rows[-1]]} has {len(names)} names for rows of {schema.width} "
            "fields. Correct it, or pass header=False if it is a title."
        )

    while stop > start:
        recent = indices[max(start, stop - 4) : stop]
        follows_gap = bool(recent[-1] - recent[0] >= len(recent))
        if not _is_footnote(grid.get_row(recent[-1]), schema, follows_gap):
            break
        stop -= 1
    if start >= stop:
        raise ValueError("The file has no rows of data below its header.")

    # A row with a missing or extra field may have its values in the wrong columns.
    body = indices[start:stop]
    is_ragged = grid.field_counts < schema.width - (schema.width - 1 not in schema.used)
    is_ragged = (is_ragged | (grid.used_counts > schema.width))[body]
    if is_ragged.any():
        index = body[is_ragged.argmax()]
        raise ValueError(
            f"Row {grid.row_numbers[index]} has {grid.field_counts[index]} fields, expected "
            f"{schema.width} ({separator=}). Correct the row, or pass separator or skip_footer."
        )
    skipped = [x for x in (*range(start), *range(stop, len(indices))) if x not in name_rows]
    notes, numeric_rows = [], []
    for number, index in zip(numbers[skipped], indices[skipped], strict=True):
        values = list(filter(None, grid.get_row(index)))
        notes.append(f"Row {number} is not data: {' '.join(values)[:60]!r}.")
        if number < numbers[start] and len(values) > 1 and all(map(is_number, values)):
            numeric_rows.append(number)
    if header is None and len(numeric_rows) > 1:
        raise ValueError(
            f"Row {numeric_rows[0]} has numbers above the table that starts in row "
            f"{numbers[start]}. Pass header or skip_footer to select one table."
        )
    if not name_rows:
        notes.append(f"There is no header: the data starts in row {numbers[start]}.")
    header_row = int(numbers[name_rows[-1]]) if name_rows else None
    table = RawTable(names[: schema.width], [], numbers[start:stop], notes, header_row, separator)
    # Programs write a decimal point. Spreadsheets of any locale write tabs and semicolons.
    table.default_decimal = "." if separator in (",", " ") else None
    return table, body


def _find_first_record(head: list[Row], schema: Schema) -> int:
    """Return the index of the first data row of a table without a header."""
    for index, row in enumerate(head):
        cells = filter(None, schema.get_numeric_cells(row))
        has_value = not schema.numeric or any(is_number(x) or is_missing(x) for x in cells)
        if len(row) == schema.width and has_value:
            return index
    return 0


def _is_footnote(row: Row, schema: Schema, follows_gap: bool) -> bool:
    """Return whether a trailing row is prose. A name without values, or "about 5", is data."""
    text = next(filter(None, row), "")
    is_comment, is_sentence = bool(COMMENT.match(text)), len(text.split()) > 2
    if len(row) != schema.width:
        return is_comment or (follows_gap or is_sentence) and not any(map(is_number, row))
    number_count, word_count = schema.count_tokens(row[:200])
    if re.match(r"(?i)(source|note)s?: ", row[0]) and number_count < 2:
        return True
    if number_count or is_missing(text) or count_values(row) > 1:
        return is_comment and word_count > 0 and not number_count
    return is_comment or follows_gap + is_sentence + (word_count > 0 and len(row) > 1) > 1


def _check_decimal_commas(head: list[Row], above: Row, first: Row) -> None:
    """Raise ValueError if a row such as 1,5 can be one number or two."""
    lines = [",".join(row) for row in head if len(row) > 1 and any(map(is_number, row))]
    fractions = [match[1] for line in lines if (match := DECIMAL_COMMA.fullmatch(line))]
    # Fractions have a fixed length or no trailing zeros. Integers have no leading zeros.
    are_integers = len(set(map(len, fractions))) > 1 and any(x[1:][-1:] == "0" for x in fractions)
    are_integers &= not any(re.match("0.", digits) for digits in fractions)
    is_single_column = 0 < len(fractions) == len(lines) and not are_integers
    lacks_name = 0 < len(above) == len(first) - 1
    if is_single_column or lacks_name and DECIMAL_COMMA.fullmatch(",".join(first[-2:])):
        raise ValueError(
            'The commas are ambiguous. Pass separator=";" if they are decimal marks, or '
            'separator="," if they separate columns.'
        )
