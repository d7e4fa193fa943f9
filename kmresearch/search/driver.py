"""The steps of the search, in order. Its main loop is `trials.run_trials`."""

import numpy as np

from kmresearch.engine import Clustering, canonicalize_matrix, run_lloyd, select_kmeans_plusplus
from kmresearch.engine.types import FloatArray, Matrix, Weights
from kmresearch.search.chains import is_optimal, run_chains
from kmresearch.search.coreset import MAX_DEDUPLICATED_ROWS, merge_similar_rows, sample_large_matrix
from kmresearch.search.gaps import shrink_gaps, translate_centers
from kmresearch.search.options import SearchOptions, resolve_options
from kmresearch.search.regroup import regroup_rows
from kmresearch.search.state import compute_centers

MAX_MULTI_CHAIN_CLUSTERS = 31  # With few clusters, a single chain often ends in a local optimum.
# Above this mean weight, most failed trials ended early, so the clusters are well separated.
SEPARATED_WEIGHT = 2


def run_search(
    X: Matrix, k: int, rng: np.random.Generator, weights: Weights, options: SearchOptions
) -> FloatArray:
    """Return (k, d) centers of low SSE, in lexicographic order.

    1. Reduce X to a weighted coreset, without offsets or constant columns.
    2. Create one start per chain, with k-means++ and a few Lloyd iterations.
    3. Shrink any huge gap in a column, such as that next to a fill value.
    4. Improve each start by split-and-merge trials and Hartigan's method, and keep the best.
    5. Repeat the trials with groups of rows in place of single rows.
    """
    X, weights = sample_large_matrix(X, k, rng, weights, options)
    canonical = canonicalize_matrix(X)
    X, weights = merge_similar_rows(canonical.X, k, rng, weights, options)
    starts = _create_starts(X, k, rng, weights, options)
    best = min(starts, key=lambda start: start.sse)
    if not is_optimal(best):
        if (shrunk := shrink_gaps(X, weights, best)) is X:
            result = _improve_starts(X, weights, starts, rng, options)
        else:
            starts = [
                start._replace(centers=translate_centers(start, X, shrunk)) for start in starts
            ]
            result = _improve_starts(shrunk, weights, starts, rng, options)
            result = run_lloyd(X, translate_centers(result, shrunk, X), weights, max_iter=1)
        best = result if result.sse <= best.sse else best
    return canonical.restore_centers(_sort_centers(best.centers))


def _create_starts(
    X: Matrix, k: int, rng: np.random.Generator, weights: Weights, options: SearchOptions
) -> list[Clustering]:
    use_multiple_chains = k <= MAX_MULTI_CHAIN_CLUSTERS and options.effort >= 1
    starts = []
    for _ in range(options.chain_count if use_multiple_chains else 1):
        centers = select_kmeans_plusplus(X, k, rng, weights, trials=3)
        start = run_lloyd(X, centers, weights, max_iter=5)
        if not start.sizes.all():  # At convergence, this implies too few distinct rows.
            start = run_lloyd(X, start.centers, weights)
        if is_optimal(start):
            return [start]
        starts.append(start)
    return starts


def _improve_starts(
    X: Matrix,
    weights: Weights,
    starts: list[Clustering],
    rng: np.random.Generator,
    options: SearchOptions,
) -> Clustering:
    state = run_chains(X, weights, starts, rng, resolve_options(options, X, len(starts[0].centers)))
    centers, counters = compute_centers(state.partition), state.counters[0]
    is_separated = counters["weighted_failures"] > SEPARATED_WEIGHT * counters["failure_count"]
    can_regroup = isinstance(X, np.ndarray) and len(X) > MAX_DEDUPLICATED_ROWS
    if options.effort and can_regroup and not is_separated:
        centers = regroup_rows(X, weights, centers, rng, options, float(counters["work"]))
    return run_lloyd(X, centers, weights, max_iter=1)  # The means at the precision of X.


def _sort_centers(centers: FloatArray) -> FloatArray:
    """Sort lexicographically, to 12 digits per column so that rounding errors have no effect."""
    scales = np.abs(centers).max(axis=0).astype(np.float64)
    keys = (centers / np.where(scales > 0, scales, 1)).round(12) + 2
    # Positive big-endian floats sort like their bytes, and `lexsort` is slow on many columns.
    strings = keys.astype(">f8", order="C").view(f"S{keys.shape[1] * 8}")[:, 0]
    return centers[strings.argsort(kind="stable")]
