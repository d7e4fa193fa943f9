"""Scoring and record files, shared by the benchmarks."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics import pairwise_distances_argmin

from pipeline import records

type Record = dict[str, object]


def compute_reference_sse(X: np.ndarray, centers: ArrayLike) -> float:
    """Recompute the SSE of `centers` in float64, independently of the library that fitted them."""
    X, center_array = np.asarray(X, float), np.asarray(centers, float)
    return float(((X - center_array[pairwise_distances_argmin(X, center_array)]) ** 2).sum())


def read_results(name: str) -> pd.DataFrame:
    """Read data/results/benchmarks/<name>.csv, or return an empty table if it does not exist."""
    try:
        return records.read_records(f"benchmarks/{name}")
    except FileNotFoundError:
        return pd.DataFrame()


def write_results(name: str, rows: Iterable[Record] | pd.DataFrame) -> pd.DataFrame:
    """Write `rows` to data/results/benchmarks/<name>.csv, and return them as a table."""
    table = pd.DataFrame(rows)
    records.write_records(f"benchmarks/{name}", table)
    return table


def update_results(name: str, table: pd.DataFrame, key_columns: list[str]) -> None:
    """Replace the stored rows whose `key_columns` match a row of `table`, and sort by them."""
    stored = read_results(name)
    if not stored.empty:
        is_replaced = stored.set_index(key_columns).index.isin(table.set_index(key_columns).index)
        table = pd.concat([stored[~is_replaced], table])
    write_results(name, table.sort_values(key_columns, kind="stable"))
