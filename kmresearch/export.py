"""Tables as Markdown and as booktabs LaTeX. All text in a table is escaped."""

import re
import uuid
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from pandas.api.types import is_bool, is_bool_dtype, is_float, is_numeric_dtype, is_scalar

# An underscore inside a word is not markup, so it is not escaped.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|$&~]|(?<![^\W_])_|_(?![^\W_])")
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*`"}  # `\\[` and "!`" are commands
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def to_markdown(table: pd.DataFrame, path: str | Path | None = None, *, digits: int = 4) -> str:
    r"""Format `table` as a Markdown pipe table.

    Parameters
    ----------
    table : DataFrame
        An unnamed integer index is omitted; name it to include it.
    path : str or Path, optional
        A file to write the result to.
    digits : int
        Significant digits of floating-point values.

    Raises
    ------
    OSError
        If `path` cannot be written. An existing file is then unchanged.

    Examples
    --------
    >>> print(to_markdown(pd.DataFrame({"method": ["a*"], "sse": [78.851]})), end="")
    | method | sse |
    | :--- | ---: |
    | a\* | 78.85 |
    """
    (header, *body), is_numeric = _format_cells(table, digits, escape_markdown)
    rule = ["---:" if right_aligned else ":---" for right_aligned in is_numeric]
    return _write_lines([f"| {' | '.join(row)} |" for row in (header, rule, *body)], path)


def to_latex(table: pd.DataFrame, path: str | Path | None = None, *, digits: int = 4) -> str:
    r"""Format `table` as a `tabular` for the booktabs package.

    The parameters, result and exceptions are those of `to_markdown`.

    Examples
    --------
    >>> print(to_latex(pd.DataFrame({"method": ["a_1"], "sse": [78.851]})), end="")
    \begin{tabular}{lr}
    \toprule
    method & sse \\
    \midrule
    a\_1 & 78.85 \\
    \bottomrule
    \end{tabular}
    """
    rows, is_numeric = _format_cells(table, digits, _escape_latex)
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    alignments = "".join("r" if right_aligned else "l" for right_aligned in is_numeric)
    begin = r"\begin{tabular}{" + alignments + "}"
    lines = [begin, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return _write_lines(lines, path)


def write_atomically(path: str | Path, content: str | bytes) -> None:
    """Write `content` to `path` by renaming a temporary file, so a failure keeps the old file."""
    path = Path(path).expanduser().resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".partial-{uuid.uuid4().hex}")
    try:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def escape_markdown(text: str) -> str:
    """Escape one line of `text`, so that Markdown displays it literally."""
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)


def _escape_latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX_ESCAPES))


def _format_cells(
    table: pd.DataFrame, digits: int, escape: Callable[[str], str]
) -> tuple[list[list[str]], list[bool]]:
    """Return the header and rows as escaped text, and whether each column is numeric."""
    table = pd.DataFrame(table)
    if any(name is not None for name in table.index.names) or table.index.dtype.kind != "i":
        names = ["" if name is None else name for name in table.index.names]
        table = table.reset_index(names=names, allow_duplicates=True)
    rows = [table.columns, *table.itertuples(index=False, name=None)]
    cells = [
        [escape(" ".join(_format_value(value, digits).split())) for value in row] for row in rows
    ]
    return cells, [is_numeric_dtype(dtype) and not is_bool_dtype(dtype) for dtype in table.dtypes]


def _format_value(value: object, digits: int) -> str:
    if isinstance(value, tuple):
        return " ".join(_format_value(part, digits) for part in value)
    if is_scalar(value) and pd.isna(value):
        return ""
    if is_bool(value):
        return "yes" if value else "no"
    if is_float(value):
        number = float(value) + 0.0  # type: ignore[arg-type]  # adding zero drops the sign of -0
        return f"{number:.0f}" if 10**digits - 1 <= abs(number) < 1e9 else f"{number:.{digits}g}"
    return str(value)


def _write_lines(lines: list[str], path: str | Path | None) -> str:
    text = "\n".join(lines) + "\n"
    if path is not None:
        write_atomically(path, text)
    return text
