"""Maximin, or farthest-first traversal (Gonzalez)."""

import numpy as np
from numpy.random import Generator

from kmresearch.engine import compute_distances_to_point, sample_indices
from kmresearch.engine.types import FloatArray, Weights
from kmresearch.init.base import initialiser


@initialiser
def maximin(X: FloatArray, k: int, rng: Generator, weights: Weights) -> FloatArray:
    """Select a random row, then repeatedly the row farthest from those selected.

    Gonzalez, Theoretical Computer Science 38, 1985 (unverified). Weights affect only the first
    row, because repeating a row does not change its distance. Cost O(n k d).

    Examples
    --------
    >>> import kmresearch as km
    >>> km.init.maximin([[0], [1], [5], [9]], 3, random_state=0).tolist()
    [[9.0], [0.0], [5.0]]
    """
    rows, distances = list(sample_indices(len(X), 1, rng, weights)), np.full(len(X), np.inf)
    while len(rows) < k:
        np.minimum(distances, compute_distances_to_point(X, X[rows[-1]]), out=distances)
        rows.append(distances.argmax())
    return X[rows]
