"""Replacement of duplicate centers by unused rows.

Lloyd's algorithm would move a duplicate center to the farthest row, which biases a random start
toward outliers. Randomized methods therefore resample duplicates before running it.
"""

import numpy as np
from numpy.random import Generator

from kmresearch.engine import (
    compute_min_squared_distances,
    find_distinct_rows,
    has_duplicates,
    sample_indices,
)
from kmresearch.engine.rows import take_rows
from kmresearch.engine.types import FloatArray, IndexArray, Matrix, Weights


def replace_duplicate_centers(
    X: Matrix, centers: FloatArray, rng: Generator | None, weights: Weights
) -> dict[int, int]:
    """Replace duplicate `centers` in place, and return {center index: row index} for each.

    A replacement is a row that differs from every center, while there is one. It is sampled in
    proportion to `weights`, or is the farthest row if `rng` is None.
    """
    replacements: dict[int, int] = {}
    if not has_duplicates(centers):
        return replacements
    errors = compute_min_squared_distances(X, centers)
    while has_duplicates(centers) and len(unused := np.flatnonzero(errors)):
        duplicates = np.delete(np.arange(len(centers)), find_distinct_rows(centers)[0])
        if rng is None:
            rows = errors.argmax(keepdims=True)
        else:
            count = min(len(duplicates), len(unused))
            unused_weights = None if weights is None else weights[unused]
            rows = unused[sample_indices(len(unused), count, rng, unused_weights)]
        duplicates = duplicates[: len(rows)]
        centers[duplicates] = take_rows(X, rows)
        replacements.update(zip(duplicates, rows, strict=True))
        np.minimum(errors, compute_min_squared_distances(X, centers[duplicates]), out=errors)
    return replacements


def sample_distinct_rows(X: FloatArray, count: int, rng: Generator, weights: Weights) -> IndexArray:
    """Sample `count` row indices in proportion to `weights`, resampling duplicate rows."""
    indices = sample_indices(len(X), count, rng, weights)
    for index, row in replace_duplicate_centers(X, X[indices], rng, weights).items():
        indices[index] = row
    return indices
