"""Selection of the best of several runs of Lloyd's algorithm."""

from collections.abc import Iterable

from numpy.random import Generator

from kmresearch.engine import Clustering, run_lloyd
from kmresearch.engine.types import FloatArray, Weights
from kmresearch.init.distinct import sample_distinct_rows


def select_best(clusterings: Iterable[Clustering]) -> Clustering:
    """Return the first clustering with the lowest SSE."""
    return min(clusterings, key=lambda clustering: clustering.sse)


def run_restarts(X: FloatArray, k: int, rng: Generator, weights: Weights, count: int) -> FloatArray:
    """Run Lloyd's algorithm `count` times from random rows, and return the best centers."""
    starts = (X[sample_distinct_rows(X, k, rng, weights)] for _ in range(count))
    return select_best(run_lloyd(X, start, weights) for start in starts).centers
