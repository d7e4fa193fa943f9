"""k-means|| (Bahmani et al.). `kmresearch.distributed` runs the same steps on partitions."""

import numpy as np
from numpy.random import Generator

from kmresearch.engine import (
    apply_weights,
    assign_labels,
    compute_min_squared_distances,
    run_lloyd,
    sample_indices,
    select_kmeans_plusplus,
)
from kmresearch.engine.types import FloatArray, IndexArray, Weights
from kmresearch.init.base import pad_centers, translated_initializer
from kmresearch.validation import check_count, check_number

ROUNDS, OVERSAMPLING = 5, 2.0


@translated_initializer
def kmeans_parallel(
    X: FloatArray,
    k: int,
    rng: Generator,
    weights: Weights,
    *,
    rounds: int = ROUNDS,
    oversampling: float = OVERSAMPLING,
) -> FloatArray:
    """Sample many candidates per round by squared distance, then cluster the candidates.

    Bahmani, Moseley, Vattani, Kumar and Vassilvitskii, "Scalable K-Means++", 2012 (unverified
    beyond the abstract). Cost O(rounds oversampling n k d).

    Parameters
    ----------
    rounds : int
        Sampling rounds. We add rounds while there are fewer than k candidates.
    oversampling : float
        The expected number of candidates per round, divided by k.

    Examples
    --------
    >>> import kmresearch as km
    >>> sorted(km.init.kmeans_parallel([[0], [2], [20], [22]], 2, random_state=0).tolist())
    [[1.0], [21.0]]
    """
    check_count("rounds", rounds)
    check_number("oversampling", oversampling)
    candidates = X[sample_indices(len(X), 1, rng, weights)]
    costs = apply_weights(compute_min_squared_distances(X, candidates), weights)
    while (rounds > 0 or len(candidates) < k) and (total_cost := float(costs.sum())) > 0:
        expected_count = oversampling * k if rounds > 0 else k
        sample = X[sample_candidates(costs, total_cost, expected_count, rng)]
        if len(sample):
            new_costs = apply_weights(compute_min_squared_distances(X, sample), weights)
            costs, candidates = np.minimum(costs, new_costs), np.vstack([candidates, sample])
        rounds -= 1
    masses = np.bincount(assign_labels(X, candidates), weights, len(candidates))
    return cluster_candidates(candidates, masses, k, rng)


def sample_candidates(
    costs: FloatArray, total_cost: float, expected_count: float, rng: Generator
) -> IndexArray:
    """Sample each row independently with probability `expected_count * cost / total_cost`."""
    return np.flatnonzero(rng.random(len(costs)) < costs / total_cost * expected_count)


def cluster_candidates(
    candidates: FloatArray, masses: np.ndarray, k: int, rng: Generator
) -> FloatArray:
    """Return k centers for (m, d) candidates with (m,) masses, with duplicates if m < k."""
    candidates, masses = candidates[masses > 0], masses[masses > 0].astype(np.float64)
    if len(candidates) <= k:
        return pad_centers(candidates, k)
    return run_lloyd(candidates, select_kmeans_plusplus(candidates, k, rng, masses), masses).centers
