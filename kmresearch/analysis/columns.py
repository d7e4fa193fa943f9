"""Select the columns and rows of a table to cluster."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from kmresearch.validation import check_choice, check_data

# The role of an integer column, by its name as lowercase words.
ROLE_PATTERNS = {
    "identifier": r"(^| )(id|uid|zip|zipcode|postcode|code|phone|sku|ean|isbn)$|^id |. (no|nr)$",
    "dates": r"(^| )(date|timestamp)$|^date ",
    "class labels": r"^(class|label|target|category|cluster( \d+)?)$",
}
# Identifiers only if no value repeats.
SERIAL_NAME_PATTERN = r"(^| )(no|nr|num|number|key|index|row)$|^unnamed 0$"
DATE_PATTERN = r"\d{1,4}([-/.]\d{1,2}[-/.]| [^\W\d]{3,} )\d{1,4}|\d{1,2}:\d\d"


def choose_columns(
    table: pd.DataFrame, columns: str | Sequence[str] | None = None, label: str | None = None
) -> pd.DataFrame:
    """Choose the columns that hold measurements.

    Parameters
    ----------
    table : DataFrame of shape (n, n_columns)
    columns : str or list of str, optional
        Names, or one comma-separated string, that override the choice.
    label : str, optional
        A column of known classes, which is never used.

    Returns
    -------
    DataFrame of shape (n_columns, 3)
        Whether each column is `used`, the `reason`, and its count of `missing` values.

    Raises
    ------
    ValueError
        If a name is unknown or no column is usable.

    Examples
    --------
    >>> table = pd.DataFrame({"id": [7, 8, 9], "x": [0.5, None, 2.0]})
    >>> choose_columns(table)["reason"].to_dict()
    {'id': 'identifier, by its name', 'x': 'numbers'}
    """
    if not isinstance(table, pd.DataFrame) or not table.columns.is_unique:
        raise TypeError("table must be a DataFrame with unique column names.")
    names = list(table.columns)
    if isinstance(columns, str) and columns not in names:
        columns = [name.strip() for name in columns.split(",")]
    if columns is not None:
        columns = [_find_column("columns", name, names) for name in np.ravel(columns)]
    label = None if label is None else _find_column("the label column", label, names)
    if label in (columns or []):
        raise ValueError(f"{label!r} is the label column, so remove it from columns.")

    def get_reason(name: str) -> str:
        if name == label:
            return "label column"
        if columns is not None:
            return "asked for" if name in columns else "not asked for"
        # pandas and R save row numbers under an empty name, and filtering leaves gaps in them.
        is_index = name == names[0] == "column 1" and names[1:2] not in ([], ["column 2"])
        return _get_exclusion_reason("index" if is_index else str(name), table[name]) or "numbers"

    reasons = pd.Series({name: get_reason(name) for name in names}).rename_axis("column")
    used = reasons.isin(["numbers", "asked for"])
    if not used.any():
        details = "; ".join(f"{name!r}: {reason}" for name, reason in reasons.head(20).items())
        raise ValueError(f"There is no column to cluster ({details}). Pass columns.")
    return pd.DataFrame(
        {"used": used, "reason": reasons, "missing": table.isna().sum()}, used.index
    )


def _find_column(parameter: str, name: object, names: list[str]) -> str:
    """Match a column name by its string form, as papermill converts between 2024 and "2024"."""
    by_string = {str(column): column for column in names}
    return by_string[check_choice(parameter, str(name), by_string)]


def _get_exclusion_reason(name: str, column: pd.Series) -> str | None:
    """Return the reason to exclude `column` from clustering, or None."""
    values = column.dropna()
    if values.empty:
        return "empty"
    if is_bool_dtype(column) or not is_numeric_dtype(column):
        sample = values.head(100).astype(str)
        if sample.str.match(DATE_PATTERN).all():
            return "dates"
        kind = "identifier" if sample.str.isdecimal().all() else "text"
        return f"{kind}, such as {sample.iloc[0][:30]!r}"
    if values.min() == values.max():
        return "constant"
    if len(values) * 2 < len(column):
        return "mostly missing"
    if (values != values.round()).any():
        return None
    words = " ".join(re.findall(r"[^\W_]+", re.sub("([a-z])([A-Z])", r"\1 \2", name))).lower()
    for role, pattern in ROLE_PATTERNS.items():
        if re.search(pattern, words):
            return f"{role}, by its name"
    is_consecutive = (
        len(values) > 9 and float(values.max()) - float(values.min()) == len(values) - 1
    )
    if (is_consecutive or re.search(SERIAL_NAME_PATTERN, words)) and values.is_unique:
        return "identifier: it numbers the rows"
    return None


def complete_rows(table: pd.DataFrame, choice: pd.DataFrame) -> pd.DataFrame:
    """Select the used columns, in the rows where all of them are finite.

    Parameters
    ----------
    table : DataFrame of shape (n, n_columns)
    choice : DataFrame
        The result of `choose_columns`.

    Returns
    -------
    DataFrame of float64, shape (n_complete, d)
        With the index labels of `table`.

    Raises
    ------
    ValueError
        If a used column is not numeric, or fewer than 2 rows are complete.

    Examples
    --------
    >>> table = pd.DataFrame({"id": [7, 8, 9], "x": [0.5, None, 2.0]})
    >>> complete_rows(table, choose_columns(table))["x"].to_dict()
    {0: 0.5, 2: 2.0}
    """
    values = _select_used_columns(table, choice)
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < 2:
        raise ValueError(
            f"Clustering needs two complete rows, and there are {len(values)}. "
            "Add rows, or pass columns without missing values."
        )
    return values


def missing_rows(table: pd.DataFrame, choice: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """List the rows that `complete_rows` omits.

    Parameters
    ----------
    table : DataFrame of shape (n, n_columns)
    choice : DataFrame
        The result of `choose_columns`.
    rows : ndarray of shape (n,)
        Row numbers, such as `TableFile.rows`.

    Returns
    -------
    DataFrame of shape (n - n_complete, 1)
        The names of the missing or infinite columns, by row number.

    Raises
    ------
    ValueError
        If a used column is not numeric.

    Examples
    --------
    >>> table = pd.DataFrame({"id": [7, 8, 9], "x": [0.5, None, 2.0]})
    >>> missing_rows(table, choose_columns(table), np.array([2, 3, 4])).to_dict()
    {'missing or infinite': {3: 'x'}}
    """
    values = _select_used_columns(table, choice).set_axis(pd.Index(rows, name="row"))
    is_missing = (~np.isfinite(values)).loc[lambda mask: mask.any(axis=1)]
    names = is_missing.columns.astype(str).to_numpy()
    name_lists = [", ".join(names[mask]) for mask in is_missing.to_numpy()]
    return pd.DataFrame({"missing or infinite": name_lists}, is_missing.index)


def _select_used_columns(table: pd.DataFrame, choice: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for name in choice.index[choice["used"]]:
        try:
            columns[name] = table[name].astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Remove {name!r} from columns: {error}.") from None
    return pd.DataFrame(columns)


def column_weights(values: pd.DataFrame, X: np.ndarray) -> pd.DataFrame:
    """Compute each column's percentage of the squared distances, before and after scaling.

    Warns if the variance of a column of X exceeds 10 times the median of the others.

    Parameters
    ----------
    values : DataFrame of shape (n, d)
    X : ndarray of shape (n, d)
        `values` after scaling.

    Returns
    -------
    DataFrame of shape (d, 2)

    Raises
    ------
    ValueError
        If the shapes differ, or all rows are equal.

    Examples
    --------
    >>> values = pd.DataFrame({"x": [0, 1], "y": [0, 3]})
    >>> column_weights(values, np.array([[0, 0], [1, 1]])).to_numpy().tolist()
    [[10.0, 50.0], [90.0, 50.0]]
    """
    if (X := check_data(X)).shape != values.shape:
        raise ValueError(f"X has shape {X.shape}, not {values.shape}. Pass scale(values, ...).")
    variances = pd.DataFrame({"as typed": values.var(), "as clustered": X.var(axis=0)})
    scaled = variances["as clustered"].loc[lambda variance: variance > 0]
    if scaled.empty:
        raise ValueError("All rows are the same in these columns, so there is nothing to cluster.")
    if scaled.max() > 10 * scaled.drop(scaled.idxmax()).median():
        warnings.warn(
            f"{scaled.idxmax()!r} accounts for {scaled.max() / scaled.sum():.0%} of the distances. "
            'Unless the columns share a unit, use scaling="z-score".',
            stacklevel=2,
        )
    return (100 * variances / variances.sum()).add_suffix(" (%)").rename_axis("column")
