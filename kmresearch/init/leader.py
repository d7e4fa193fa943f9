"""Hartigan's Leader algorithm, and the initializer of Zhang et al. that is based on it."""

import numpy as np
from numpy.random import Generator

from kmresearch.engine import (
    compute_cluster_means,
    compute_distances_to_point,
    compute_squared_errors,
)
from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import as_readonly, nonallocating_kernel
from kmresearch.engine.types import FloatArray, IndexArray, Weights
from kmresearch.init.base import initialiser, pad_centers
from kmresearch.init.neighbors import LANE_COUNT, compute_lane_errors, transpose_points


@initialiser
def leader(X: FloatArray, k: int, rng: Generator, weights: Weights) -> FloatArray:
    """Cluster the rows by the Leader algorithm, and return the means of the k largest clusters.

    Zhang, Zhang, Bai et al., Journal of Fuzhou University 36(4), 2008, on Hartigan's Leader
    algorithm (both unverified). The threshold is ours: one that gives 2k to 4k clusters.
    Cost O(n k d) per threshold tried.

    Examples
    --------
    >>> import kmresearch as km
    >>> km.init.leader([[0], [5], [5], [5], [9], [9]], 2).tolist()
    [[5.0], [9.0]]
    """
    _, leaders, labels = find_threshold(X, 2 * k)
    means, masses = compute_cluster_means(X, labels, len(leaders), weights)
    largest = np.argsort(-masses, kind="stable")[:k]
    return pad_centers(means[largest], k)


def find_threshold(X: FloatArray, min_count: int) -> tuple[float, IndexArray, IndexArray]:
    """Bisect for a threshold that gives `min_count` to `2 * min_count` leaders, or else fewer.

    Return the threshold, followed by the result of `select_leaders` for it.
    """
    low, high = 0.0, float(compute_distances_to_point(X, X[0]).max())
    result: tuple[float, IndexArray, IndexArray] = high, np.zeros(1, int), np.zeros(len(X), int)
    threshold = 0.0  # Tried first, because it ends the search if X has few distinct rows.
    while high - low > 0.001 * high:
        leaders, labels = select_leaders(X, threshold, 2 * min_count + 1)
        if len(leaders) > 2 * min_count:
            low = threshold
        else:
            high, is_unchanged = threshold, len(leaders) == len(result[1])
            result = threshold, leaders, labels
            if len(leaders) >= min_count:
                break
            if is_unchanged and not low:  # Skip the orders of magnitude added by a distant value.
                max_error = float(compute_squared_errors(X, X[leaders], labels).max())
                high = min(high, 2 * max_error**0.5)
        threshold = (low + high) / 2
    return result


def select_leaders(
    X: FloatArray, radii: float | FloatArray, max_count: int
) -> tuple[IndexArray, IndexArray]:
    """Assign each row to the first leader within the row's radius, or make it a new leader.

    Return the leaders' row indices and the (n,) labels. The scan stops at `max_count` leaders,
    and the remaining rows have label -1.
    """
    leaders, labels = np.empty(max_count, np.intp), np.full(len(X), -1, np.int32)
    max_errors, transposed = np.full(len(X), np.square(radii)), transpose_points(X[:0], max_count)
    return leaders[: _scan_rows(as_readonly(X), max_errors, transposed, leaders, labels)], labels


@nonallocating_kernel
def _scan_rows(
    X: FloatArray,
    max_errors: FloatArray,
    transposed: FloatArray,
    leaders: IndexArray,
    labels: IndexArray,
) -> int:
    leader_count = 0
    for row in range(len(X)):
        for start in range(0, leader_count, LANE_COUNT):
            errors = compute_lane_errors(X, row, transposed, start)
            mask = simd.to_bitmask(errors <= max_errors[row])
            if mask:
                labels[row] = start + simd.count_trailing_zeros(mask)
                break
        if labels[row] < 0:
            for column in range(X.shape[1]):
                transposed[column, leader_count] = X[row, column]
            leaders[leader_count], labels[row] = row, leader_count
            leader_count += 1
            if leader_count == len(leaders):
                break
    return leader_count
