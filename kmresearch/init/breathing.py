"""Breathing k-means (Fritzke)."""

import numpy as np
from numpy.random import Generator

from kmresearch.engine import (
    Clustering,
    apply_weights,
    compute_distances_to_point,
    compute_squared_errors,
    compute_sse,
    run_lloyd,
    select_kmeans_plusplus,
)
from kmresearch.engine.runtime.jit import as_readonly, nonallocating_kernel
from kmresearch.engine.runtime.thread_pool import map_ranges
from kmresearch.engine.types import FloatArray, IndexArray, Weights
from kmresearch.init.base import translated_initializer
from kmresearch.init.neighbors import find_nearest_point, transpose_points
from kmresearch.init.variance import compute_tolerance, compute_variances
from kmresearch.validation import check_count

MIN_RELATIVE_GAIN = 1e-4  # A cycle that lowers the SSE by a smaller fraction has failed.


@translated_initializer
def breathing(
    X: FloatArray, k: int, rng: Generator, weights: Weights, *, depth: int = 5
) -> FloatArray:
    """Add centers to the clusters of largest SSE, then remove as many of lowest utility.

    Fritzke, arXiv:2006.15666 (unverified beyond the abstract and the author's summary). It starts
    from greedy k-means++ and runs Lloyd after each change. Cost: tens of Lloyd runs.

    Parameters
    ----------
    depth : int
        Centers added and removed per cycle, decremented after each cycle that fails.

    Examples
    --------
    >>> import kmresearch as km
    >>> sorted(km.init.breathing([[0], [2], [20], [22]], 2, random_state=0).tolist())
    [[1.0], [21.0]]
    """
    check_count("depth", depth)
    start = select_kmeans_plusplus(X, k, rng, weights)
    total_weight = len(X) if weights is None else float(weights.sum())
    mean_error = compute_sse(X, start, weights) / total_weight
    tol = compute_tolerance(compute_variances(X, weights), mean_error)
    current = best = run_lloyd(X, start, weights, tol=tol)
    depth = min(depth, k, len(X) - k)
    while depth > 0 and best.sse > 0:
        parents = current.centers[np.argsort(-current.cluster_sse, kind="stable")[:depth]]
        rmse = np.sqrt(current.sse / total_weight)
        added = parents + 0.01 * rmse * rng.uniform(-0.5, 0.5, parents.shape)
        current = run_lloyd(X, np.vstack([current.centers, added], dtype=X.dtype), weights, tol=tol)
        current = run_lloyd(X, _remove_centers(X, current, weights, depth), weights, tol=tol)
        if current.sse < best.sse * (1 - MIN_RELATIVE_GAIN):
            best = current
        else:
            depth -= 1
    return best.centers


def _remove_centers(X: FloatArray, current: Clustering, weights: Weights, count: int) -> FloatArray:
    """Return the centers without the `count` whose removal increases the SSE least."""
    centers, labels = current.centers, current.labels
    errors = compute_squared_errors(X, centers, labels)
    increases = apply_weights(compute_second_errors(X, centers, labels) - errors, weights)
    removed: list[int] = []
    # Each of two close centers has low utility, so a removal freezes the nearest neighbor.
    frozen: set[int] = set()
    for center in np.bincount(labels, increases, len(centers)).argsort(kind="stable"):
        if center not in frozen and len(removed) < count:
            removed.append(center)
            distances = compute_distances_to_point(centers, centers[center])
            distances[center] = np.inf
            frozen.add(int(distances.argmin()))
    return np.delete(centers, removed, axis=0)


def compute_second_errors(X: FloatArray, centers: FloatArray, labels: IndexArray) -> FloatArray:
    """Return each row's squared distance to the nearest center other than `centers[label]`."""
    errors = np.empty(len(X))
    arguments = as_readonly(X), transpose_points(centers), labels, errors
    map_ranges(lambda *span: _fill_second_errors(*arguments, *span), len(X), 5 + centers.size / 16)
    return errors


@nonallocating_kernel
def _fill_second_errors(
    X: FloatArray,
    transposed: FloatArray,
    labels: IndexArray,
    errors: FloatArray,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        errors[row] = find_nearest_point(X, row, transposed, np.intp(labels[row]))[1]
