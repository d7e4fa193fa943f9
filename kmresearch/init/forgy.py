"""The textbook initializers: the first rows, random rows, and a random partition."""

import numpy as np
from numpy.random import Generator

from kmresearch.engine import (
    compute_cluster_means,
    find_first_distinct_rows,
    has_duplicates,
    sample_indices,
)
from kmresearch.engine.rows import take_rows
from kmresearch.engine.types import FloatArray, IndexArray, Matrix, Weights
from kmresearch.init.base import initialiser, pad_centers, row_initializer


@row_initializer
def first(X: Matrix, k: int, rng: Generator, weights: Weights) -> FloatArray:
    """Select the first k distinct rows, as in MacQueen (1967; unverified). Cost O(k d).

    Examples
    --------
    >>> import kmresearch as km
    >>> km.init.first([[0], [0], [1], [9]], 2).tolist()
    [[0.0], [1.0]]
    """
    return _take_distinct_rows(X, k, None)


@row_initializer
def random(X: Matrix, k: int, rng: Generator, weights: Weights) -> FloatArray:
    """Sample k distinct rows in proportion to weight (Forgy, 1965; unverified). Cost O(k d).

    Examples
    --------
    >>> import kmresearch as km
    >>> km.init.random([[0], [1], [9]], 1, sample_weight=[0, 1, 0]).tolist()
    [[1.0]]
    """
    # If these draws have fewer than k distinct rows, `initialiser` samples the rest.
    order = sample_indices(X.shape[0], min(X.shape[0], 4 * k), rng, weights)
    return _take_distinct_rows(X, k, order)


@initialiser
def random_partition(X: FloatArray, k: int, rng: Generator, weights: Weights) -> FloatArray:
    """Partition the rows into k random clusters, and return their means.

    Usually credited to Forgy, Biometrics 21, 1965 (unverified). Our clusters have equal sizes,
    so that none is empty. Cost O(n d).

    Examples
    --------
    >>> import kmresearch as km
    >>> km.init.random_partition([[0], [1], [8]], 1).tolist()
    [[3.0]]
    """
    labels = rng.permutation(len(X)) % k
    return compute_cluster_means(X, labels, k, weights)[0]


def _take_distinct_rows(X: Matrix, k: int, order: IndexArray | None) -> FloatArray:
    """Return the first k distinct rows in `order` (default: data order), padded with duplicates."""
    centers = take_rows(X, np.arange(k) if order is None else order[:k])
    if has_duplicates(centers):
        centers = pad_centers(take_rows(X, find_first_distinct_rows(X, k, order)), k)
    return centers
