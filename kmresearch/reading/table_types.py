"""The records that the format readers share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

type Row = list[str]
type Column = np.ndarray | pa.ChunkedArray  # NumPy for numbers, Arrow for all other types


class Options(NamedTuple):
    """The validated options of `open_table`."""

    sheet: str | None
    header: bool | list[int] | None
    separator: str | None
    decimal: str | None
    encoding: str | None
    text: list[str]
    na_values: list[str]
    skip_footer: int | None


class Grid(NamedTuple):
    """The rows of a text file or a sheet, before the table in them is located."""

    get_row: Callable[[int], Row]  # the stripped cells at a row index
    row_numbers: np.ndarray  # from 1; a multiline record has the number of its last line
    field_counts: np.ndarray
    used_counts: np.ndarray  # fields up to the last one that is not blank


@dataclass
class RawTable:
    """The data rows of a file, before type inference."""

    names: list[str]  # "" for an unnamed column
    columns: list[Column]
    row_numbers: np.ndarray
    notes: list[str] = field(default_factory=list)
    header_row: int | None = None  # the number of the last row of names
    separator: str | None = None
    text_indices: list[int] = field(default_factory=list)  # columns declared as text
    is_typed: bool = False  # whether the file declares its numeric types
    default_decimal: str | None = "."  # for cells such as 1.234 that no other cell disambiguates
