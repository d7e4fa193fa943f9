"""The artificial bee colony algorithm (Karaboga and Ozturk)."""

import numpy as np
from numpy.random import Generator

from kmresearch.engine import compute_sse, sample_indices
from kmresearch.engine.types import FloatArray, Weights
from kmresearch.init.base import translated_initializer
from kmresearch.init.distinct import sample_distinct_rows
from kmresearch.validation import check_count

MAX_FAILURES = 20  # Consecutive failed trials after which a solution is reinitialized.


@translated_initializer
def bee_colony(
    X: FloatArray, k: int, rng: Generator, weights: Weights, *, sources: int = 10, cycles: int = 20
) -> FloatArray:
    """Improve sets of centers by random steps relative to one another.

    Karaboga and Ozturk, Applied Soft Computing 11(1), 2011 (unverified). A cycle makes one trial
    per solution, as many again at solutions sampled by 1 / SSE, and reinitializes the solution with
    the most failures if they exceed 20. Our trial moves a whole center, not one coordinate, to
    x + φ (x - x′), with φ in [-1, 1] and x′ from another solution. Cost O(sources cycles n k d).

    Parameters
    ----------
    sources : int
        The number of solutions (the paper's food sources), at least 2.
    cycles : int
        The number of cycles.

    Examples
    --------
    >>> import kmresearch as km
    >>> sorted(km.init.bee_colony([[0], [2], [20], [22]], 2, random_state=0).round().tolist())
    [[1.0], [21.0]]
    """
    check_count("sources", sources, minimum=2)
    check_count("cycles", cycles)
    solutions = [X[sample_distinct_rows(X, k, rng, weights)] for _ in range(sources)]
    costs = np.array([compute_sse(X, centers, weights) for centers in solutions])
    failure_counts, low, high = np.zeros(sources, int), X.min(axis=0), X.max(axis=0)
    for _ in range(cycles):
        if costs.min() == 0:
            break
        sampled = sample_indices(sources, sources, rng, costs.min() / costs, replace=True)
        for index in [*range(sources), *sampled]:
            other, center = (index + rng.integers(1, sources)) % sources, rng.integers(k)
            trial = solutions[index].copy()
            step = rng.uniform(-1, 1) * (trial[center] - solutions[other][center])
            trial[center] = (trial[center] + step).clip(low, high)
            failure_counts[index] += 1
            if (cost := compute_sse(X, trial, weights)) < costs[index]:
                solutions[index], costs[index], failure_counts[index] = trial, cost, 0
        failure_counts[costs.argmin()] = 0  # The best solution is never reinitialized.
        if failure_counts[index := failure_counts.argmax()] > MAX_FAILURES:
            solutions[index] = X[sample_distinct_rows(X, k, rng, weights)]
            costs[index], failure_counts[index] = compute_sse(X, solutions[index], weights), 0
    return solutions[costs.argmin()]
