"""Shrink huge gaps between the values of a column, such as those next to a fill value.

The search updates sums incrementally, so values of 1e36 would erase the digits of all others. No
good cluster spans a gap whose square exceeds the SSE of a known clustering. Shrinking the gap to
that size therefore translates whole clusters, and leaves the best clusterings unchanged.
"""

import numpy as np

from kmresearch.engine import Clustering
from kmresearch.engine.rows import take_rows
from kmresearch.engine.types import FloatArray, Matrix, Weights

MIN_SHRINK_FACTOR = 100  # A column is unchanged unless a center is this many gap limits from 0.
MIN_WEIGHT_RATIO = 1e-12  # Lighter rows are ignored, or one of them could keep every gap open.


def shrink_gaps(X: Matrix, weights: Weights, start: Clustering) -> Matrix:
    """Return a float64 copy of X with its huge gaps shrunk, or X itself if it has none."""
    # A cluster that spans a gap of this size has at least twice the SSE of `start`.
    min_weight = 1 if weights is None else max(weights.min(), MIN_WEIGHT_RATIO * weights.max())
    max_gap = 2 * np.sqrt(start.sse / min_weight)
    columns = np.flatnonzero(np.abs(start.centers).max(axis=0) > MIN_SHRINK_FACTOR * max_gap)
    if not len(columns):
        return X
    is_dense = isinstance(X, np.ndarray)
    X = X.astype(np.float64) if is_dense else X.astype(np.float64).tocsc()
    for column in columns:
        values = X[:, column] if is_dense else X.data[X.indptr[column] : X.indptr[column + 1]]
        # Zero is included and kept in position, so that unstored entries stay valid.
        distinct, indices = np.unique(np.append(values, 0), return_inverse=True)
        shrunk = np.cumulative_sum(np.diff(distinct).clip(max=max_gap), include_initial=True)
        values[:] = shrunk[indices[:-1]] - shrunk[indices[-1]]
    return X if is_dense else X.tocsr()


def translate_centers(clustering: Clustering, source: Matrix, target: Matrix) -> FloatArray:
    """Convert centers between X and `shrink_gaps(X)`, in either direction, via a member row."""
    members = np.zeros(len(clustering.centers), np.intp)
    members[clustering.labels] = np.arange(len(clustering.labels))
    displacements = clustering.centers - take_rows(source, members).astype(np.float64)
    return take_rows(target, members) + displacements
