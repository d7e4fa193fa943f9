"""Read one sheet of an xlsx, xls, xlsb or ods workbook as a grid."""

import io
import re
import struct
import warnings
import zipfile
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum
lazy from openpyxl.utils import column_index_from_string, get_column_letter

from kmresearch.reading.layout import locate_table
from kmresearch.reading.limits import check_shape, check_size
from kmresearch.reading.table_types import Column, Grid, Options, RawTable
from kmresearch.reading.tokens import is_number
from kmresearch.validation import check_choice

ZIP_MAGIC, XLS_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
XLSX_FORMULA = re.compile(
    rb"<(?:\w+:)?c( [^<>]*)>\s*<(?:\w+:)?f\b[^<]*(?:</[^<]*)?(?:<\S*?v>([^<]*))?"
)
ODS_ELEMENT = re.compile(rb"<table:(?:covered-)?table(-row|-cell|)(\s[^<>]*|/|)>")

XLSX_SHARED_STRING = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>\s*(\d+)""")
# xlwt omits the length of the author's name, and stores an empty result for every formula.
XLWT_AUTHOR = re.compile(rb"\x5c\0\x70\0[ -~]{2}")
XLS_EMPTY_FORMULA = re.compile(rb"(?s)\x06\0..(.{4})..\x03\0{5}\xff\xff")
XLS_SHEET_START = b"\x09\x08\x10\0\0\x06\x10\0"


def read_workbook(data: bytes, options: Options) -> tuple[RawTable, str]:
    """Return the table in a sheet, and the sheet's name."""
    rows, name = _read_sheet(data, options.sheet)
    width = len(rows[0]) if rows else 0
    used_counts = np.array([width * any(x != "" and str(x).strip() for x in row) for row in rows])
    grid = Grid(
        lambda index: [_format_cell(cell).strip() for cell in rows[index]],
        np.arange(1, len(rows) + 1),
        np.full(len(rows), width),
        used_counts,
    )
    table, body = locate_table(grid, options)
    table.columns = list(map(_convert_cells, zip(*(rows[i] for i in body.tolist()), strict=True)))
    return table, name


def _read_sheet(data: bytes, name: str | None) -> tuple[list[list], str]:
    """Return the rows and name of a sheet: by default, the first visible one with numbers."""
    members = read_members(data) if data.startswith(ZIP_MAGIC) else {}
    byte_count = sum(map(len, members.values())) or len(data)
    # calamine allocates the bounding box of a sheet, and reads a formula without a value as empty.
    uncalculated = _scan_ods(members.get("content.xml", b"")) if members else _scan_xls(data)
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    visible = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    names = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == visible]
    if name is not None or not names:  # papermill passes a name such as 2024 as a number.
        names = [check_choice("sheet", str(name), book.sheet_names)]
    for key, path in get_sheet_paths(members).items():
        if key in names:
            _check_shared_strings(members[path], members.get("xl/sharedStrings.xml", b""))
            formula = _scan_xlsx(members[path], b"fullCalcOnLoad" in members["xl/workbook.xml"])
            uncalculated[book.sheet_names.index(key)] = formula
    sheets = {key: book.get_sheet_by_name(key, load_merged_cells=False) for key in names}
    for sheet in sheets.values():
        check_shape(sheet.total_height + 1, sheet.total_width + 1, byte_count)
    tables = [key for key in names if names[1:] and _has_numbers(sheets[key].to_python(nrows=200))]
    name = (tables or names)[0]
    if len(tables) > 1:
        message = f"Read sheet {name!r}. To read another of {tables}, pass its name as sheet."
        warnings.warn(message, stacklevel=2)
    if cell := uncalculated.get(book.sheet_names.index(name)):
        raise ValueError(
            f"Cell {cell} of sheet {name!r} has a formula that was never calculated. "
            "Open the workbook in a spreadsheet program, recalculate it and save it."
        )
    return sheets[name].to_python(skip_empty_area=False, preserve_errors=True), name


def read_members(data: bytes) -> dict[str, bytes]:
    """Decompress the members of a zip-based workbook."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    check_size(sum(member.file_size for member in archive.infolist()), len(data))
    return {name: archive.read(name) for name in archive.namelist()}


def get_sheet_paths(members: dict[str, bytes]) -> dict[str, str]:
    """Return the member of an xlsx archive that holds each sheet. Other formats have none."""
    if "xl/workbook.xml" not in members:
        return {}
    relations = ElementTree.fromstring(members["xl/_rels/workbook.xml.rels"])
    targets = {x.get("Id"): re.sub("^(/?xl/)?", "xl/", x.get("Target", "")) for x in relations}
    sheets = ElementTree.fromstring(members["xl/workbook.xml"]).iterfind(".//{*}sheet")
    return {x.attrib["name"]: targets[v] for x in sheets for k, v in x.items() if k[-3:] == "}id"}


def measure_xlsx_sheet(xml: bytes) -> tuple[int, int]:
    """Return the last row and column numbers that have a value or a formula."""
    cells = re.findall(rb' r="([A-Z]{1,3})(\d+)"[^<>/]*+>(?!</)', xml)
    columns = map(column_index_from_string, {letters.decode() for letters, _ in cells})
    return max((int(number) for _, number in cells), default=0), max(columns, default=0)


def _scan_xlsx(xml: bytes, needs_calculation: bool) -> str | None:
    """Check a sheet's shape, and return the reference of its first uncalculated formula."""
    last_row = re.compile(rb'row r="(\d+)').match(xml, max(0, xml.rfind(b'row r="')))
    is_wide = re.search(rb'r="[A-Z][A-Z]', xml)
    max_width = 26 if not is_wide else 16_384 if re.search(rb'r="[A-Z]{3}', xml) else 702
    if not last_row or int(last_row[1]) * max_width > len(xml):
        check_shape(*measure_xlsx_sheet(xml), len(xml))
    formulas = XLSX_FORMULA.findall(xml) if b"f>" in xml else []
    # XlsxWriter stores 0 for every formula, and requests a calculation on load.
    are_stubs = needs_calculation and all(value == b"0" for _, value in formulas)
    for attributes, value in formulas:
        if are_stubs or not value and b't="str"' not in attributes:
            return b"".join(re.findall(rb' r="(\w+)"', attributes)).decode() or "?"
    return None


def _check_shared_strings(xml: bytes, strings_xml: bytes) -> None:
    """Check the size of a sheet's text, as each cell gets its own copy of a shared string."""
    lengths = dict(enumerate(map(len, re.split(rb"<(?:\w+:)?si\b", strings_xml)[1:])))
    if max(lengths.values(), default=0) > 200:  # Shorter ones are within the compression ratio.
        size = sum(lengths.get(int(index), 0) for index in XLSX_SHARED_STRING.findall(xml))
        check_size(size, (len(xml) + len(strings_xml)) // 10)


def _scan_xls(data: bytes) -> dict[int, str | None]:
    """Return the first uncalculated formula by sheet index."""
    uncalculated: dict[int, str | None] = {}
    sheets = data.split(XLS_SHEET_START)[1:] if XLWT_AUTHOR.search(data, 0, 1024) else []
    for sheet, records in enumerate(sheets):
        if match := XLS_EMPTY_FORMULA.search(records):
            row, column = struct.unpack("<HH", match[1])
            uncalculated[sheet] = f"{get_column_letter(column + 1)}{row + 1}"
    return uncalculated


def _scan_ods(xml: bytes) -> dict[int, str | None]:
    """Check every sheet's shape, and return the first uncalculated formula by sheet index."""
    uncalculated: dict[int, str | None] = {}
    sheet = -1
    row = column = width = row_count = text_size = 0
    for element in ODS_ELEMENT.finditer(xml):
        kind, attributes = element.groups()
        count = int(match[1]) if (match := re.search(rb'repeated="(\d+)', attributes)) else 1
        if kind == b"-row":
            row, column, row_count = row + count, 0, count
        elif kind == b"-cell":
            column += count
            if b"value-type" in attributes:
                check_shape(row, width := max(width, column), len(xml))
                if count * row_count > 1 and not attributes.endswith(b"/"):
                    length = xml.find(b"</table:", element.end()) - element.end()
                    check_size(text_size := text_size + length * count * row_count, len(xml) // 10)
            elif b":formula" in attributes and attributes.endswith(b"/"):
                uncalculated.setdefault(sheet, f"{get_column_letter(column)}{row}")
        else:
            sheet, row, width = sheet + 1, 0, 0
    return uncalculated


def _has_numbers(rows: list[list]) -> bool:
    return sum(any(is_number(str(cell)) for cell in row) for row in rows) > 1


def _format_cell(cell: object) -> str:
    """Return a cell as a string, so that the rules for text files apply to it."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.value if isinstance(cell, CellError) else str(cell)


def _convert_cells(cells: tuple[object, ...]) -> Column:
    """Return a column as float64 if it holds only numbers and blanks, and otherwise as strings."""
    if {type(cell) for cell in cells if cell != ""} in ({float}, {int}, {float, int}):
        return np.array([np.nan if cell == "" else cell for cell in cells], float)
    # A stored 1.234 is a fraction, which a trailing zero makes explicit.
    has_fraction = (type(cell) is float and repr(cell)[-4:-3] == "." for cell in cells)
    strings = [_format_cell(x) + "0" * y for x, y in zip(cells, has_fraction, strict=True)]
    return pa.chunked_array([strings], pa.string())
