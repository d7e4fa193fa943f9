"""Read Weka's attribute-relation file format (ARFF)."""

import re

import arff
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmresearch.reading.limits import check_shape
from kmresearch.reading.table_types import RawTable

SIGNATURE = re.compile(rb"(?i)(?:\s|%[^\r\n]*+)*+@(?:relation|attribute)\s")
QUOTED = r""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'"""
CODE = re.compile(rf"(?:{QUOTED}|[^%])*+")  # a line up to its comment
ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({QUOTED}|[^\s{{]+)\s*(.*)")


def read_arff(data: bytes) -> RawTable:
    """Return the table in UTF-8 text. String, date and nominal attributes are text."""
    lines = [strip_comment(line.decode()).strip() for line in data.splitlines()]
    start = next((i + 1 for i, line in enumerate(lines) if line.lower() == "@data"), 0)
    attributes = [match for line in lines[:start] if (match := ATTRIBUTE.fullmatch(line))]
    if not attributes:
        raise ValueError("An ARFF file needs @attribute lines followed by @data.")
    row_numbers = np.flatnonzero([bool(line) for line in lines[start:]]) + start + 1
    check_shape(len(row_numbers), len(attributes))

    # The library lacks dates and truncates integers, so it reads all but nominal values as strings.
    declarations, text_indices = ["@relation table"], []
    for index, attribute in enumerate(attributes):
        if not re.match(r"(?i)numeric|real|integer|string|date|\{", kind := attribute[2]):
            raise ValueError(f"Attribute {attribute[1]} has the unsupported ARFF type {kind!r}.")
        text_indices += [index] * (kind[0].lower() not in "nri")
        declarations.append(f"@attribute a{index} {kind if kind[0] == '{' else 'string'}")
    records = []
    try:
        source = [*declarations, "@data", *lines[start:]]
        for record in arff.load(source, return_type=arff.DENSE_GEN)["data"]:
            records.append(record)
    except arff.BadAttributeType:
        raise ValueError("An ARFF attribute has an invalid list of nominal values.") from None
    except arff.ArffException, ValueError, NameError:  # NameError: the library's \u escape
        number = row_numbers[len(records)] if len(row_numbers) else start
        raise ValueError(
            f"Row {number} does not match the {len(attributes)} declared attributes: "
            f"{lines[number - 1][:60]!r}."
        ) from None
    columns = [pa.chunked_array([cells], pa.string()) for cells in zip(*records, strict=True)]
    for index in set(range(len(columns))) - set(text_indices):  # A declared number is no code.
        columns[index] = pc.replace_substring_regex(columns[index], r"^0+(\d)", r"\1")
    names = [attribute[1].strip("\"'").replace("\\", "") for attribute in attributes]
    return RawTable(names[: len(columns)], columns, row_numbers, text_indices=text_indices)


def strip_comment(line: str) -> str:
    """Remove a trailing % comment."""
    return match[0] if "%" in line and (match := CODE.match(line)) else line
