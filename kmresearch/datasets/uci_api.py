"""Download any UCI data set by id through ucimlrepo, and convert its table to numbers."""

import json
import socket
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
lazy import ucimlrepo

from kmresearch.datasets import storage
from kmresearch.engine.runtime.progress import create_progress_bar

CLASS_COLUMN = "class"
MAX_CATEGORY_COUNT = 50


def download_table(uci_id: int, url: str, path: Path) -> None:
    """Write the features to `path` as CSV, with a categorical first target as `CLASS_COLUMN`."""
    response = _fetch_response(uci_id)
    table, targets = response.data.features, response.data.targets
    if table is None:
        raise ValueError(f"UCI data set {uci_id} has no column with the role 'Feature'.")
    # UCI's row counts are often wrong, so a short table is accepted if a second download is equal.
    if len(table) < (listed_count := response.metadata.num_instances or 0):
        received = response.data.original
        is_missing = received.iloc[:, -1].isna()
        has_partial_row = is_missing.iloc[-1] and is_missing.sum() == 1
        if has_partial_row or not received.equals(_fetch_response(uci_id).data.original):
            raise ConnectionError(f"the response ends at row {len(table)} of {listed_count}")
        _emit_warning(f"{path.stem}: received {len(table)} rows, but UCI lists {listed_count}.")
    table = table.rename(columns={CLASS_COLUMN: f"{CLASS_COLUMN} (feature)"})
    if targets is not None and _parse_column(targets.iloc[:, 0]).nunique() <= MAX_CATEGORY_COUNT:
        table[CLASS_COLUMN] = targets.iloc[:, 0]
    table.to_csv(path, index=False)


def _fetch_response(uci_id: int) -> ucimlrepo.dotdict:
    """Call ucimlrepo with a timeout, and raise ConnectionError for an invalid response."""
    previous_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(storage.TIMEOUT_SECONDS)  # ucimlrepo has no timeout parameter.
    try:
        with create_progress_bar(f"UCI data set {uci_id}", 1, unit="file"):
            return ucimlrepo.fetch_ucirepo(id=uci_id)
    except (
        ucimlrepo.fetch.DatasetNotFoundError,
        json.JSONDecodeError,
        pd.errors.EmptyDataError,
        pd.errors.ParserError,
        KeyError,  # The response lacks a field, or a column that the metadata lists.
    ) as error:
        raise ConnectionError(f"{type(error).__name__}: {error}") from error
    finally:
        socket.setdefaulttimeout(previous_timeout)


def read_csv(path: Path) -> storage.LabeledArrays:
    """Read a table from `download_table`, with one-hot categories and no missing values."""
    table = pd.read_csv(path, na_values="?", low_memory=False).apply(_parse_column)
    features = table.drop(columns=CLASS_COLUMN, errors="ignore")
    category_counts = features.select_dtypes(exclude=["number", "bool"]).nunique()
    features = features.drop(columns=category_counts.index[category_counts > MAX_CATEGORY_COUNT])
    has_classes = CLASS_COLUMN in table and table[CLASS_COLUMN].notna().mean() >= 0.5
    if has_classes:
        features = features[table[CLASS_COLUMN].notna()]
    features = features[_select_columns(features)].dropna()
    if features.empty:
        raise ValueError(f"{path.name} has no complete row of numeric or categorical features.")

    omitted_columns = table.columns.difference([*features, *[CLASS_COLUMN] * int(has_classes)])
    omissions = []
    if len(omitted_columns):
        omissions.append(f"the free-text or incomplete columns {omitted_columns.tolist()}")
    if len(features) < len(table):
        omissions.append(f"{len(table) - len(features)} incomplete rows of {len(table)}")
    if omissions:
        _emit_warning(f"{path.stem}: omitted {' and '.join(omissions)}.")
    labels = table[CLASS_COLUMN][features.index].to_numpy() if has_classes else None
    return pd.get_dummies(features).to_numpy(float), labels


def _parse_column(column: pd.Series) -> pd.Series:
    """Normalize the spelling of text cells, and convert them to numbers if all are numeric."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    # UCI's tables concatenate files that differ in padding and in a period after each row.
    text = column.astype("str").str.strip().str.removesuffix(".").str.rstrip()
    text = text.mask(text.isin(["", "?", "NaN"]))
    try:
        return pd.to_numeric(text)
    except ValueError:
        return text


def _select_columns(features: pd.DataFrame) -> pd.Index:
    """Return the columns to keep, given that every row with a missing value is then dropped.

    The columns with the most missing values are dropped first. Their number maximizes the count
    of remaining cells, subject to keeping at least half of the rows where that is possible.
    """
    if features.empty:
        return features.columns
    is_missing = features.isna().to_numpy()
    order = is_missing.sum(axis=0).argsort(kind="stable")
    row_counts = (~np.logical_or.accumulate(is_missing[:, order], axis=1)).sum(axis=0)
    scores = [
        (2 * row_count >= len(features), row_count * column_count, column_count)
        for column_count, row_count in enumerate(row_counts, start=1)
    ]
    return features.columns[np.sort(order[: max(scores)[-1]])]


def _emit_warning(message: str) -> None:
    """Warn with the location of the first caller outside this package."""
    warnings.warn(message, skip_file_prefixes=(str(Path(__file__).parent),))
