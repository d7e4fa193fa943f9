"""Coresets: few weighted rows whose SSE approximates that of many, for any k centers."""

import numpy as np

from kmresearch.engine import (
    assign_labels,
    compute_cluster_means,
    compute_min_squared_distances,
    compute_squared_errors,
    find_distinct_rows,
    sample_by_sensitivity,
    sample_indices,
    select_kmeans_plusplus,
)
from kmresearch.engine.offsets import find_variable_columns
from kmresearch.engine.rows import sample_evenly, take_rows
from kmresearch.engine.types import FloatArray, IndexArray, Matrix, Weights
from kmresearch.search.options import SearchOptions

CORESET_ROWS, CELL_COUNT = 16384, 2048  # Base sizes, to which a term linear in k is added.
MAX_DEDUPLICATED_ROWS = 256
MAX_CELL_COLUMNS = 4  # Up to this d, cell means approximate X better than a larger sample does.


def sample_large_matrix(
    X: Matrix, k: int, rng: np.random.Generator, weights: Weights, options: SearchOptions
) -> tuple[Matrix, Weights]:
    """Return a sampled coreset, unless X is small or `merge_similar_rows` will reduce it."""
    size = max(options.effort, 1) * (CORESET_ROWS + 128 * k)
    if not options.use_coreset or X.shape[0] <= 2 * size or _has_few_columns(X):
        return X, weights
    return sample_coreset(X, k, rng, weights, int(size))


def merge_similar_rows(
    X: Matrix, k: int, rng: np.random.Generator, weights: Weights, options: SearchOptions
) -> tuple[Matrix, Weights]:
    """Merge the duplicates in a small matrix, or the cells of a large one with few columns."""
    (n, d), size = X.shape, max(options.effort, 1) * (CELL_COUNT + 32 * k)
    if n <= MAX_DEDUPLICATED_ROWS and n * d <= MAX_DEDUPLICATED_ROWS**2:
        # Duplicates block each other's moves, because Hartigan's method moves one row at a time.
        indices, groups = find_distinct_rows(take_rows(X, np.arange(n)))
        return X[indices], np.bincount(groups, weights).astype(float)
    if options.use_coreset and n > 4 * size and _has_few_columns(X):
        sites = sample_coreset(X, k, rng, weights, int(size))[0]
        return aggregate_rows(X, assign_labels(X, sites), weights)
    return X, weights


def _has_few_columns(X: Matrix) -> bool:
    """Return whether X is dense, with few variable columns. A sample usually disproves it."""
    return isinstance(X, np.ndarray) and all(
        find_variable_columns(rows).sum() <= MAX_CELL_COLUMNS for rows in (sample_evenly(X), X)
    )


def sample_coreset(
    X: Matrix, k: int, rng: np.random.Generator, weights: Weights, size: int
) -> tuple[Matrix, FloatArray]:
    """Sample about `size` weighted rows, including every outlier, by sensitivity."""
    pilot = X[np.sort(sample_indices(X.shape[0], size // 4, rng, weights, replace=True))]
    return sample_around_centers(X, weights, *fit_pilot_centers(pilot, k, rng), size, rng)


def fit_pilot_centers(pilot: Matrix, k: int, rng: np.random.Generator) -> tuple[FloatArray, float]:
    """Return k centers for an unweighted sample, and its mean squared error.

    The mean error of all rows is not used: one outlier could dominate it and mask the others.
    """
    centers = select_kmeans_plusplus(pilot, k, rng, None, trials=1)
    return centers, float(compute_min_squared_distances(pilot, centers).mean())


def sample_around_centers(
    X: Matrix,
    weights: Weights,
    centers: FloatArray,
    mean_error: float,
    size: float,
    rng: np.random.Generator,
) -> tuple[Matrix, FloatArray]:
    """Sample a coreset given approximate centers. Each block of a matrix can be sampled alone."""
    labels = assign_labels(X, centers)
    errors = compute_squared_errors(X, centers, labels)
    indices, weights = sample_by_sensitivity(
        errors, mean_error, labels, len(centers), weights, size, rng
    )
    return X[indices], weights


def aggregate_rows(
    X: FloatArray, labels: IndexArray, weights: Weights
) -> tuple[FloatArray, FloatArray]:
    """Return the mean and the mass of each non-empty group of rows."""
    means, masses = compute_cluster_means(X, labels, int(labels.max()) + 1, weights)
    return means[masses > 0].astype(X.dtype), masses[masses > 0]
