"""A genetic algorithm over sets of centers (Babu and Murty)."""

import numpy as np
from numpy.random import Generator

from kmresearch.engine import run_lloyd, sample_indices
from kmresearch.engine.types import FloatArray, Weights
from kmresearch.init.base import translated_initializer
from kmresearch.init.distinct import replace_duplicate_centers, sample_distinct_rows
from kmresearch.init.restarts import select_best
from kmresearch.validation import check_count

MAX_ITER = 5  # Lloyd iterations per fitness evaluation.


@translated_initializer
def genetic(
    X: FloatArray,
    k: int,
    rng: Generator,
    weights: Weights,
    *,
    population: int = 10,
    generations: int = 10,
) -> FloatArray:
    """Evolve sets of centers, with the SSE after k-means as their fitness.

    After Babu and Murty, Pattern Recognition Letters 14(10), 1993 (unverified); the operators are
    ours. Parents are selected by binary tournament. One-point crossover orders their centers along
    a random direction, and mutation replaces one center by a random row. The best solution always
    survives. Cost O(population generations n k d).

    Parameters
    ----------
    population : int
        Solutions per generation, at least 2.
    generations : int
        Rounds of selection, crossover and mutation.

    Examples
    --------
    >>> import kmresearch as km
    >>> sorted(km.init.genetic([[0], [2], [20], [22]], 2, random_state=0).tolist())
    [[1.0], [21.0]]
    """
    check_count("population", population, minimum=2)
    check_count("generations", generations)
    starts = [X[sample_distinct_rows(X, k, rng, weights)] for _ in range(population)]
    solutions = [run_lloyd(X, start, weights, max_iter=MAX_ITER) for start in starts]
    for _ in range(generations):
        children = [select_best(solutions)]
        for row in sample_indices(len(X), population - 1, rng, weights, replace=True):
            pairs = rng.integers(population, size=(2, 2))
            parents = [select_best(solutions[index] for index in pair).centers for pair in pairs]
            direction, cut = rng.normal(size=X.shape[1]), rng.integers(k + 1)
            left, right = (centers[(centers @ direction).argsort()] for centers in parents)
            child = np.vstack([left[:cut], right[cut:]])
            child[rng.integers(k)] = X[row]
            replace_duplicate_centers(X, child, rng, weights)
            children.append(run_lloyd(X, child, weights, max_iter=MAX_ITER))
        solutions = children
    return select_best(solutions).centers
