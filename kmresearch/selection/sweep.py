"""Centers for many values of k, each initialized from the solution for an adjacent k."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from kmresearch import engine
from kmresearch.engine.runtime.thread_pool import map_ranges
from kmresearch.engine.types import FloatArray, Weights
from kmresearch.init.pnn_smoothing import merge_pairs

type CentersByK = dict[int, FloatArray]

MAX_ITER = 30  # A warm start needs few iterations, and the next k continues from its result.
CANDIDATE_COUNT = 5


def map_parallel[T, R](function: Callable[[T], R], items: Sequence[T], cost: float) -> list[R]:
    """Apply `function` to `items` on threads. `cost` estimates the nanoseconds per item."""
    parts = map_ranges(lambda start, stop: list(map(function, items[start:stop])), len(items), cost)
    return [result for part in parts for result in part]


def fit_all_ks(
    X: FloatArray, ks: Sequence[int], rng: np.random.Generator, weights: Weights = None
) -> CentersByK:
    """Return, for each of the ascending `ks`, the better centers of a downward and upward sweep."""
    best = {k: (run.sse, run.centers) for k, run in fit_descending(X, ks, rng, weights)}
    for previous_k, k in pairwise(ks):
        centers = _add_centers(X, best[previous_k][1], k, rng, weights)
        run = engine.run_lloyd(X, centers, weights, max_iter=MAX_ITER)
        if run.sse < best[k][0]:
            best[k] = run.sse, run.centers
    return {k: best[k][1] for k in ks}


def fit_descending(
    X: FloatArray, ks: Sequence[int], rng: np.random.Generator, weights: Weights = None
) -> Iterator[tuple[int, engine.Clustering]]:
    """Fit the largest of `ks`, then each smaller one after merging the cheapest pairs."""
    centers = engine.select_kmeans_plusplus(X, ks[-1], rng, weights)
    sizes: np.ndarray = np.ones(ks[-1])
    for k in reversed(ks):
        centers = merge_pairs(centers, np.maximum(sizes, 1e-9), k)  # Size 0 would drop a center.
        run = engine.run_lloyd(X, centers, weights, max_iter=MAX_ITER)
        centers, sizes = run.centers, np.bincount(run.labels, weights, k)
        yield k, run


def _add_centers(
    X: FloatArray, centers: FloatArray, k: int, rng: np.random.Generator, weights: Weights
) -> FloatArray:
    """Extend `centers` to `k` by greedy k-means++."""
    errors, zero_labels = engine.compute_min_squared_distances(X, centers), np.zeros(len(X), "i4")
    while len(centers) < k:
        cumulative = np.cumsum(engine.apply_weights(errors, weights))
        candidates = X[np.searchsorted(cumulative, rng.random(CANDIDATE_COUNT) * cumulative[-1])]
        trials = [
            np.minimum(errors, engine.compute_squared_errors(X, candidate[None], zero_labels))
            for candidate in candidates
        ]
        best = np.argmin([engine.apply_weights(trial, weights).sum() for trial in trials])
        errors, centers = trials[best], np.vstack([centers, candidates[best]])
    return centers
