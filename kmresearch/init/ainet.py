"""aiNet, the artificial immune network of de Castro and Von Zuben."""

import numpy as np
from numpy.random import Generator

from kmresearch.engine import assign_labels, compute_squared_errors, fill_weights, sample_indices
from kmresearch.engine.types import FloatArray, Weights
from kmresearch.init.base import pad_centers, translated_initializer
from kmresearch.init.leader import find_threshold, select_leaders
from kmresearch.init.restarts import run_restarts
from kmresearch.validation import check_count

CLONE_COUNT = 4
RESTART_COUNT = 10


@translated_initializer
def ainet(
    X: FloatArray, k: int, rng: Generator, weights: Weights, *, generations: int = 10
) -> FloatArray:
    """Grow an immune network whose cells are a fixed threshold apart, and cluster the cells.

    De Castro and Von Zuben, in Data Mining: A Heuristic Approach, 2001 (unverified). Each row
    clones its nearest cell, and the clone that mutated closest to the row is kept. Suppression
    prunes those, keeping the best matches first, and k random rows are added. Ours are the
    threshold (one that gives 4k to 8k leaders), one update per generation, and the last step: the
    best of ten k-means runs on the cells, weighted by their rows. Cost O(generations n k d).

    Parameters
    ----------
    generations : int
        Rounds of cloning and suppression.

    Examples
    --------
    >>> import kmresearch as km
    >>> sorted(km.init.ainet([[0], [2], [20], [22]], 2, random_state=0).round().tolist())
    [[1.0], [21.0]]
    """
    check_count("generations", generations)
    threshold = find_threshold(X, 4 * k)[0]
    cells = X[:0]
    for _ in range(generations):
        cells = np.vstack([cells, X[sample_indices(len(X), k, rng, weights)]])
        labels = assign_labels(X, cells)
        # The best clone's distance to its row, as a fraction of the parent cell's distance.
        fractions = rng.beta(1, CLONE_COUNT, len(X))
        order = np.argsort(fractions**2 * compute_squared_errors(X, cells, labels))
        clones = (X + fractions[:, None] * (cells[labels] - X)).astype(X.dtype).take(order, axis=0)
        cells = clones[select_leaders(clones, threshold, 32 * k)[0]]
    masses = np.bincount(assign_labels(X, cells), fill_weights(weights, len(X)), len(cells))
    cells, masses = cells[masses > 0], masses[masses > 0]
    if len(cells) <= k:
        return pad_centers(cells, k)
    return run_restarts(cells, k, rng, masses, RESTART_COUNT)
