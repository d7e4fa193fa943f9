"""Global k-means++ (Vardakas and Likas)."""

import numpy as np
from numpy.random import Generator

from kmresearch.engine import apply_weights, compute_squared_errors, run_lloyd, sample_indices
from kmresearch.engine.types import FloatArray, Weights
from kmresearch.init.base import pad_centers, translated_initializer
from kmresearch.init.restarts import select_best
from kmresearch.init.variance import compute_tolerance, compute_variances
from kmresearch.validation import check_count


@translated_initializer
def global_kmeans_plusplus(
    X: FloatArray, k: int, rng: Generator, weights: Weights, *, candidates: int = 10
) -> FloatArray:
    """Add one center at a time: run k-means from several candidate rows, and keep the best.

    Vardakas and Likas, Applied Intelligence, 2024 (unverified beyond the abstract and the authors'
    summary). Cost O(candidates n k² d) per Lloyd iteration.

    Parameters
    ----------
    candidates : int
        Rows per center. We sample them together, by squared distance and with replacement.

    Examples
    --------
    >>> import kmresearch as km
    >>> sorted(km.init.global_kmeans_plusplus([[0], [2], [20], [22]], 2, random_state=0).tolist())
    [[1.0], [21.0]]
    """
    check_count("candidates", candidates)
    best, variances = run_lloyd(X, X[:1], weights), compute_variances(X, weights)
    total_weight = len(X) if weights is None else float(weights.sum())
    while len(best.centers) < k and best.sse > 0:
        costs = apply_weights(compute_squared_errors(X, best.centers, best.labels), weights)
        rows = np.unique(sample_indices(len(X), candidates, rng, costs, replace=True))
        starts = [np.vstack([best.centers, X[row]]) for row in rows]
        tol = compute_tolerance(variances, best.sse / total_weight)
        best = select_best(run_lloyd(X, start, weights, tol=tol) for start in starts)
    return pad_centers(best.centers, k)
