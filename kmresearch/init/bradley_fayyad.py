"""Initializers that cluster subsamples: Bradley and Fayyad's refinement, and multi-sampling."""

import numpy as np
from numpy.random import Generator

from kmresearch.engine import compute_sse, run_lloyd, sample_indices
from kmresearch.engine.types import FloatArray, Weights
from kmresearch.init.base import translated_initializer
from kmresearch.init.distinct import replace_duplicate_centers
from kmresearch.init.restarts import select_best
from kmresearch.validation import check_count, check_number


@translated_initializer
def bradley_fayyad(
    X: FloatArray,
    k: int,
    rng: Generator,
    weights: Weights,
    *,
    samples: int = 10,
    share: float = 0.1,
) -> FloatArray:
    """Cluster several subsamples, pool their centers, and cluster the pool from each solution.

    Bradley and Fayyad, ICML 1998 (unverified). It returns the result of lowest SSE on the pool.
    Cost O((n share + samples k) samples k d) per Lloyd iteration.

    Parameters
    ----------
    samples : int
        The number of subsamples. Each has its own random start; the paper refines one given start.
    share : float
        The fraction of the rows in each subsample, which has at least min(5 k, n) rows.

    Examples
    --------
    >>> import kmresearch as km
    >>> sorted(km.init.bradley_fayyad([[0], [2], [20], [22]], 2, random_state=0).tolist())
    [[1.0], [21.0]]
    """
    solutions = _cluster_subsamples(X, k, rng, weights, samples, share)
    pool = np.vstack(solutions)
    return select_best(run_lloyd(pool, solution) for solution in solutions).centers


@translated_initializer
def multi_sampling(
    X: FloatArray,
    k: int,
    rng: Generator,
    weights: Weights,
    *,
    samples: int = 10,
    share: float = 0.1,
) -> FloatArray:
    """Cluster several subsamples, and return the best centers.

    Huang, Liu and Tan, Computer Technology and Development 21(7), 2011 (unverified). We interpret
    "best" as the lowest SSE on all rows. Cost O(samples n k d).

    Parameters
    ----------
    samples : int
        The number of subsamples.
    share : float
        The fraction of the rows in each subsample, which has at least min(5 k, n) rows.

    Examples
    --------
    >>> import kmresearch as km
    >>> sorted(km.init.multi_sampling([[0], [2], [20], [22]], 2, random_state=0).tolist())
    [[1.0], [21.0]]
    """
    solutions = _cluster_subsamples(X, k, rng, weights, samples, share)
    return min(solutions, key=lambda centers: compute_sse(X, centers, weights))


def _cluster_subsamples(
    X: FloatArray, k: int, rng: Generator, weights: Weights, count: int, fraction: float
) -> list[FloatArray]:
    """Return the k-means centers of `count` subsamples, in which weights become repetitions."""
    check_count("samples", count)
    check_number("share", fraction, maximum=1)
    size, solutions = min(max(round(fraction * len(X)), 5 * k), len(X)), []
    for _ in range(count):
        subsample = X[sample_indices(len(X), size, rng, weights, replace=weights is not None)]
        start = subsample[:k].copy()
        replace_duplicate_centers(subsample, start, rng, None)
        solutions.append(run_lloyd(subsample, start).centers)
        # The subsample may have fewer than k distinct rows.
        replace_duplicate_centers(X, solutions[-1], rng, weights)
    return solutions
