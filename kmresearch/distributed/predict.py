"""Labels, distances and SSE of a Dask collection for given centers. Per-row results are lazy."""

from collections.abc import Callable
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kmresearch import engine
from kmresearch.distributed.block import Block
from kmresearch.distributed.collection import BlockCollection
from kmresearch.distributed.inputs import DaskCollection, get_meta, merge_column_chunks
from kmresearch.engine.reductions import RangeError
from kmresearch.engine.runtime.thread_pool import thread_limit
from kmresearch.engine.types import FloatArray
from kmresearch.validation import as_matrix, check_values
lazy from kmresearch.distributed.alignment import fix_partitions


def assign_labels(X: DaskCollection, centers: FloatArray) -> DaskCollection:
    """Return each row's nearest center: an (n,) Dask array, or a Series with X's index."""
    return _map_rows(engine.assign_labels, X, centers, np.empty(0, np.int32))


def compute_distances(X: DaskCollection, centers: FloatArray) -> DaskCollection:
    """Return the distances to the centers: an (n, k) Dask array, or a DataFrame with X's index."""
    meta = np.empty((0, len(centers)), as_matrix(get_meta(X)).dtype)
    return _map_rows(engine.compute_distances, X, centers, meta)


def compute_sse(X: DaskCollection, centers: FloatArray, weights: ArrayLike | None) -> float:
    """Return the weighted SSE to the nearest centers, reading X once."""
    return BlockCollection(X, weights).sum_blocks(Block.compute_sse, centers)


def _map_rows(
    function: Callable, X: DaskCollection, centers: FloatArray, meta: np.ndarray
) -> DaskCollection:
    """Apply `function(rows, centers)` lazily. `meta` is its result for zero rows."""
    apply = partial(_apply_to_rows, function, centers.copy(), meta)
    if not isinstance(X, da.Array):
        frame_meta = _apply_to_frame(X._meta, apply)
        return fix_partitions(X.map_partitions(_apply_to_frame, apply, meta=frame_meta))
    shape: dict = {"drop_axis": 1} if meta.ndim == 1 else {"chunks": (X.chunks[0], len(centers))}
    return merge_column_chunks(X).map_blocks(apply, dtype=meta.dtype, meta=meta, **shape)


def _apply_to_rows(
    function: Callable, centers: FloatArray, meta: np.ndarray, rows: np.ndarray | pd.DataFrame
) -> np.ndarray:
    if not len(rows):
        return meta
    X = as_matrix(rows)
    with thread_limit(1):
        try:
            return function(X, centers)
        except RangeError:
            check_values(X, "a partition of X")
            raise


def _apply_to_frame(rows: pd.DataFrame, apply: Callable) -> pd.Series | pd.DataFrame:
    values = apply(rows)
    if values.ndim == 1:
        return pd.Series(values, rows.index, name="cluster")
    return pd.DataFrame(values, rows.index)
