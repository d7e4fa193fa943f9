"""Mini-batch k-means (Sculley)."""

import numpy as np
from numpy.random import Generator

from kmresearch.engine import assign_labels, sample_indices
from kmresearch.engine.runtime.jit import as_readonly, nonallocating_kernel
from kmresearch.engine.types import FloatArray, IndexArray, Weights
from kmresearch.init.base import initialiser
from kmresearch.init.distinct import sample_distinct_rows
from kmresearch.init.neighbors import find_nearest_point, transpose_points
from kmresearch.validation import check_count

STEPS_PER_CALL = 200  # Bounds the interval between KeyboardInterrupt checks.
MAX_BRUTE_FORCE_SIZE = 500  # The k * d up to which brute force is faster than `assign_labels`.


@initialiser
def mini_batch(
    X: FloatArray,
    k: int,
    rng: Generator,
    weights: Weights,
    *,
    batch_size: int = 1024,
    steps: int = 100,
) -> FloatArray:
    """Start from random rows, and keep each center at the running mean of its batch rows.

    Sculley, WWW 2010 (unverified). The running mean equals the paper's learning rate of
    1 / (rows assigned). Cost O(steps batch_size k d).

    Parameters
    ----------
    batch_size : int
        Rows per batch, sampled with replacement.
    steps : int
        The number of batches.

    Examples
    --------
    >>> import kmresearch as km
    >>> sorted(km.init.mini_batch([[0], [2], [20], [22]], 2, random_state=0).round().tolist())
    [[1.0], [21.0]]
    """
    check_count("batch_size", batch_size)
    check_count("steps", steps)
    start, size = X[sample_distinct_rows(X, k, rng, weights)], min(batch_size, len(X))
    transposed = transpose_points(start)
    labels: IndexArray = np.empty(0, np.int32)
    state = transposed, start, np.zeros(start.shape), np.zeros(k)
    for step in range(0, steps, STEPS_PER_CALL):
        count = min(steps - step, STEPS_PER_CALL)
        batches = sample_indices(len(X), count * size, rng, weights, replace=True).reshape(-1, size)
        if start.size <= MAX_BRUTE_FORCE_SIZE:
            _update_means(as_readonly(X), batches, labels, *state)
            continue
        for batch in batches:
            centers = transposed.T[:k].astype(X.dtype, order="C")
            labels = assign_labels(X.take(batch, axis=0), centers)
            _update_means(as_readonly(X), batch[None], labels, *state)
    return transposed.T[:k]


@nonallocating_kernel
def _update_means(
    X: FloatArray,
    batches: IndexArray,
    labels: IndexArray,
    transposed: FloatArray,
    origins: FloatArray,
    sums: FloatArray,
    counts: FloatArray,
) -> None:
    """Add each batch to the running means. If `labels` is empty, assign rows by brute force.

    `sums` are relative to `origins`, so a column that is constant in a cluster stays exact.
    """
    for step in range(len(batches)):
        for index in range(batches.shape[1]):
            row = batches[step, index]
            if labels.size:
                label = labels[index]
            else:
                label = find_nearest_point(X, row, transposed, np.intp(-1))[0]
            counts[label] += 1
            for column in range(X.shape[1]):
                sums[label, column] += np.float64(X[row, column]) - origins[label, column]
        for label in range(counts.size):
            for column in range(X.shape[1] if counts[label] else 0):
                shift = sums[label, column] / counts[label]
                transposed[column, label] = origins[label, column] + shift
