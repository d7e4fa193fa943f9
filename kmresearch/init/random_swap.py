"""Random swap (Fränti)."""

from numpy.random import Generator

from kmresearch.engine import run_lloyd, sample_indices
from kmresearch.engine.types import FloatArray, Weights
from kmresearch.init.base import translated_initializer
from kmresearch.init.distinct import replace_duplicate_centers, sample_distinct_rows
from kmresearch.init.restarts import select_best
from kmresearch.validation import check_count


@translated_initializer
def random_swap(
    X: FloatArray, k: int, rng: Generator, weights: Weights, *, swaps: int = 500
) -> FloatArray:
    """Move a random center to a random row, and keep it if two Lloyd iterations lower the SSE.

    Fränti, Journal of Big Data 5, 2018 (unverified beyond the abstract). Cost O(swaps n k d).

    Parameters
    ----------
    swaps : int
        The number of trial swaps. The default is ours; raise it for large k.

    Examples
    --------
    >>> import kmresearch as km
    >>> sorted(km.init.random_swap([[0], [2], [20], [22]], 2, random_state=0).tolist())
    [[1.0], [21.0]]
    """
    check_count("swaps", swaps)
    best = run_lloyd(X, X[sample_distinct_rows(X, k, rng, weights)], weights, max_iter=2)
    rows = sample_indices(len(X), swaps, rng, weights, replace=True)
    for center, row in zip(rng.integers(k, size=swaps), rows, strict=True):
        start = best.centers.copy()
        start[center] = X[row]
        replace_duplicate_centers(X, start, rng, weights)
        best = select_best([best, run_lloyd(X, start, weights, max_iter=2)])
    return best.centers
