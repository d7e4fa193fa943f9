"""The syntax of numbers, missing values and comments in a single cell."""

import re
import unicodedata

MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "missing", "\\n"}
MISSING |= {"-", "--", "–", "—", "?", ".", "..", "...", "…"}
# Words that stand in for a number, and may mean either zero or a missing value.
PLACEHOLDERS = {"none", "nil", "zero", "absent", "unknown", "n.d.", "tbd"}
COMMENT = re.compile(r"(?i)#(?![A-Z/0]+[!?]$|\d+$)|[*†©`]|(?:source|note)s?\b(?! \w+$)|\(\d+ rows")

ACCOUNTING_ZERO = re.compile(r"^[$€£] *-$|^- *[$€£]$")
SPACES = " \u00a0\u202f"
GROUP_SEPARATOR = {".": f"[,'’{SPACES}]", ",": f"[.'’{SPACES}]"}  # by decimal mark
UNIT = f"[{SPACES}]?(?:(?:[A-Z]{{0,2}}[$€£¥₹₩₽₺]|USD|EUR|GBP|CHF|%)[{SPACES}]*)?"


def _compile_number(decimal: str) -> re.Pattern[str]:
    """Compile the pattern of a number, in syntax that both Python and Arrow accept."""
    group = GROUP_SEPARATOR[decimal]
    integer = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    integer += rf"|[1-9]\d?(?:,\d\d)+{group}\d{{3}}" * (decimal == ".")  # Indian grouping
    mantissa = rf"(?:{integer})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    digits = rf"(?:{mantissa})(?:[eE][-+]?\d+)?|[iI][nN][fF](?:inity)?"
    prefix, suffix = f"[-−–+(]?{UNIT}[-−(]?", f"{UNIT}[-)]?{UNIT}"
    return re.compile(f"^(?P<prefix>{prefix})(?P<digits>{digits})(?P<suffix>{suffix})$")


NUMBER = {decimal: _compile_number(decimal) for decimal in ".,"}


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number under either decimal mark."""
    cell = unicodedata.normalize("NFKC", cell)
    return bool(NUMBER["."].match(cell) or NUMBER[","].match(cell) or ACCOUNTING_ZERO.match(cell))


def is_missing(cell: str) -> bool:
    """Return whether `cell` is a missing value or a placeholder."""
    return cell.lower() in MISSING or cell.lower() in PLACEHOLDERS
