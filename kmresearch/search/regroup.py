"""Regrouping: repeat the search with groups of rows as the unit that moves.

A compact group can gain by changing cluster as a whole, although each row alone would lose. This
is common when k is below the number of groups in the data.
"""

import numpy as np

from kmresearch.engine import (
    assign_labels,
    compute_squared_errors,
    compute_sse,
    run_lloyd,
    select_kmeans_plusplus,
)
from kmresearch.engine.types import FloatArray, Weights
from kmresearch.search.chains import is_optimal, run_chains
from kmresearch.search.coreset import aggregate_rows, sample_around_centers
from kmresearch.search.options import SearchOptions, resolve_options
from kmresearch.search.state import compute_centers

MIN_GROUP_ROWS = 8  # A round is skipped if its groups would have fewer rows on average.
SAMPLE_ROWS_PER_GROUP = 16
MIN_WORK_FRACTION = 0.05  # Minimum work of a round, relative to the search on single rows.


def regroup_rows(
    X: FloatArray,
    weights: Weights,
    centers: FloatArray,
    rng: np.random.Generator,
    options: SearchOptions,
    search_work: float,
) -> FloatArray:
    """Search on successively larger groups, until a round does not lower the SSE."""
    n, k = len(X), len(centers)
    group_counts = [count * k for count in options.groups_per_cluster]
    for group_count in [count for count in group_counts if MIN_GROUP_ROWS * count <= n]:
        X, weights = _create_groups(X, weights, centers, group_count, rng)
        if len(X) <= k or is_optimal(start := run_lloyd(X, centers, weights, max_iter=1)):
            break
        budget = resolve_options(options, X, k)._replace(min_work=MIN_WORK_FRACTION * search_work)
        centers = compute_centers(run_chains(X, weights, [start], rng, budget).partition)
        if compute_sse(X, centers, weights) > start.sse * (1 - 1e-6):
            break
    return centers


def _create_groups(
    X: FloatArray, weights: Weights, centers: FloatArray, count: int, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Return the means and masses of `count` Voronoi cells, subdivided at cluster boundaries."""
    sample, sample_weights, labels = X, weights, assign_labels(X, centers)
    if len(X) > (size := SAMPLE_ROWS_PER_GROUP * count):
        mean_error = float(np.average(compute_squared_errors(X, centers, labels), weights=weights))
        sample, sample_weights = sample_around_centers(X, weights, centers, mean_error, size, rng)
    sites = select_kmeans_plusplus(sample, min(count, len(sample)), rng, sample_weights, trials=2)
    keys = assign_labels(X, sites) * np.int64(len(centers)) + labels
    return aggregate_rows(X, np.unique(keys, return_inverse=True)[1], weights)
