"""Conversion of a Dask array or DataFrame and its weights to a task graph of row partitions."""

from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from dask.base import get_scheduler, tokenize
from dask.task_spec import Alias, List, Task, TaskRef
from dask.typing import Key

from kmresearch.estimator import is_dask
from kmresearch.validation import check_weights
lazy from kmresearch.distributed.alignment import fix_partitions

# A Dask array, DataFrame or Series. Dask has no static type that covers their shared methods.
type DaskCollection = Any
# None, a scalar, an (n,) array-like, or a one-dimensional `DaskCollection`.
type SampleWeight = Any


def get_meta(X: DaskCollection) -> np.ndarray | pd.DataFrame:
    """Return a small in-memory table with the columns and dtypes of X, for validation."""
    if getattr(X, "ndim", None) != 2:
        raise ValueError(
            "X must be a Dask array or DataFrame of rows and columns. "
            "For one column, pass X[:, None] or X.to_frame()."
        )
    if not isinstance(X, da.Array):
        return X._meta_nonempty
    if np.isnan(X.shape[1]):
        raise ValueError("The number of columns of X is unknown. Call X.compute_chunk_sizes().")
    if not isinstance(X._meta, np.ndarray):
        raise TypeError("The chunks of X must be NumPy arrays. Convert them with X.map_blocks.")
    return np.zeros((1, X.shape[1]), X.dtype)


def merge_column_chunks(X: da.Array) -> da.Array:
    """Return X with each row in a single chunk."""
    return X if X.numblocks[1] == 1 else X.rechunk({0: X.chunks[0], 1: -1})


def build_partition_graph(X: DaskCollection, weights: SampleWeight) -> tuple[dict, list]:
    """Return a task graph, and for each partition a node that evaluates to (rows, weights)."""
    if is_dask(weights) and weights.ndim != 1:
        raise ValueError("sample_weight must be one column: a Dask Series or an (n,) array.")
    if isinstance(X, da.Array):
        X = merge_column_chunks(X)
    elif is_dask(weights) and hasattr(weights, "index") and weights.npartitions == X.npartitions:
        pairs = X.map_partitions(_pair_partitions, weights, meta=X._meta, enforce_metadata=False)
        graph, keys = _get_graph(fix_partitions(pairs))
        return graph, [_inline_task(graph, key) for key in keys]
    graph, keys = _get_graph(X)
    if weights is None or np.isscalar(weights):
        check_weights(weights, 1)
        return graph, [List(_inline_task(graph, key), weights) for key in keys]
    weight_graph, weight_keys = _get_graph(_rechunk_weights(weights, _count_rows(X, graph, keys)))
    graph |= weight_graph
    key_pairs = zip(keys, weight_keys, strict=True)
    return graph, [List(*(_inline_task(graph, key) for key in pair)) for pair in key_pairs]


def _get_graph(collection: DaskCollection) -> tuple[dict, list[Key]]:
    """Return the optimized graph of `collection`, and the keys of its partitions."""
    parts = collection.to_delayed()
    parts = list(parts.flat) if isinstance(parts, np.ndarray) else parts
    return dict(parts[0].dask), [part.key for part in parts]


def _inline_task(graph: dict, key: Key) -> Task | TaskRef:
    """Return the task of `key` if it has one, so that its rows are consumed as they are read."""
    node = graph.get(key)
    if isinstance(node, Alias) and node.target != key:
        return _inline_task(graph, node.target)
    return node if isinstance(node, Task) else TaskRef(key)


def _pair_partitions(rows: pd.DataFrame, weights: pd.Series) -> tuple[pd.DataFrame, pd.Series]:
    if not rows.index.equals(weights.index):
        raise ValueError(
            "sample_weight has another index or other partitions than X. Take both from one "
            "DataFrame, or pass sample_weight.to_dask_array() to match them by position."
        )
    return rows, weights


def _rechunk_weights(weights: SampleWeight, row_counts: tuple[int, ...]) -> da.Array:
    """Return `weights` as a Dask array with chunks of `row_counts`."""
    n = sum(row_counts)
    if not is_dask(weights):
        return da.from_array(check_weights(weights, n), chunks=(row_counts,))
    weights = weights if isinstance(weights, da.Array) else weights.to_dask_array()
    if np.isnan(weights.size):
        weights = weights.copy().compute_chunk_sizes()
    if weights.shape != (n,):
        raise ValueError(f"sample_weight has shape {weights.shape}, expected ({n},).")
    return weights.rechunk((row_counts,))


def _count_rows(X: DaskCollection, graph: dict, keys: list[Key]) -> tuple[int, ...]:
    """Count each partition's rows in `graph`: Dask may partition another query of X differently."""
    if isinstance(X, da.Array) and not np.isnan(X.size):
        return X.chunks[0]
    tasks = [Task(f"len-{tokenize(key)}", len, TaskRef(key)) for key in keys]
    scheduler: Any = get_scheduler(collections=[X])
    length_graph = {task.key: task for task in tasks}
    return tuple(scheduler(graph | length_graph, [task.key for task in tasks]))
