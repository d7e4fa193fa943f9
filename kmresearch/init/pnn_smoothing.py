"""PNN-smoothing (Baldassi), and the pairwise-nearest-neighbor merging that it uses."""

import numpy as np
from numpy.random import Generator

from kmresearch.engine import run_lloyd, select_kmeans_plusplus
from kmresearch.engine.runtime.jit import internal_kernel, nonallocating_kernel
from kmresearch.engine.types import FloatArray, IndexArray, Weights
from kmresearch.init.base import pad_centers, translated_initializer
from kmresearch.init.neighbors import find_argmin


@translated_initializer
def pnn_smoothing(X: FloatArray, k: int, rng: Generator, weights: Weights) -> FloatArray:
    """Run k-means on random subsets, then merge the lowest-cost pair of clusters until k remain.

    Baldassi, arXiv:2202.03949 (unverified beyond the abstract). We use sqrt(n / 2k) subsets, seeded
    by greedy k-means++, so that merging costs one Lloyd iteration. Cost O(n k d) per iteration.

    Examples
    --------
    >>> import kmresearch as km
    >>> sorted(km.init.pnn_smoothing([[0], [2], [20], [22]], 2, random_state=0).tolist())
    [[1.0], [21.0]]
    """
    centers, masses = [], []
    for rows in np.array_split(rng.permutation(len(X)), int(np.ceil(np.sqrt(len(X) / (2 * k))))):
        subset, subset_weights = X.take(rows, axis=0), None if weights is None else weights[rows]
        start = select_kmeans_plusplus(subset, k, rng, subset_weights)
        clustering = run_lloyd(subset, start, subset_weights)
        centers.append(clustering.centers)
        masses.append(np.bincount(clustering.labels, subset_weights, k))
    return pad_centers(merge_pairs(np.vstack(centers), np.concatenate(masses), k), k)


def merge_pairs(centers: FloatArray, masses: np.ndarray, k: int) -> FloatArray:
    """Merge clusters with (m, d) `centers` and (m,) `masses` by Ward's criterion until k remain."""
    transposed = np.array(centers[masses > 0].T, np.float64, order="C")
    masses = masses[masses > 0] / masses.max()
    count = len(masses)
    _merge_clusters(transposed, masses, k, np.full(count, -1), np.empty(count), np.empty(count))
    return transposed.T[:k].copy()


@nonallocating_kernel
def _merge_clusters(
    transposed: FloatArray,
    masses: FloatArray,
    k: int,
    neighbors: IndexArray,
    costs: FloatArray,
    buffer: FloatArray,
) -> None:
    """Merge in place, keeping the remaining clusters first. A neighbor of -1 is not yet known.

    Ward's criterion is reducible, so only clusters whose neighbor was merged need a new search.
    """
    for last in range(len(masses) - 1, k - 1, -1):
        for index in range(last + 1):
            if neighbors[index] < 0:
                neighbors[index] = _find_neighbor(transposed, masses, index, buffer[: last + 1])
                costs[index] = buffer[neighbors[index]]
        best = find_argmin(costs[: last + 1])
        low, high = min(best, neighbors[best]), max(best, neighbors[best])
        masses[low] += masses[high]
        for column in transposed:
            column[low] += (column[high] - column[low]) * (masses[high] / masses[low])
            column[high] = column[last]
        masses[high], costs[high], neighbors[high] = masses[last], costs[last], neighbors[last]
        neighbors[low] = -1
        for index in range(last):
            neighbor = neighbors[index]
            is_merged = (neighbor == low) | (neighbor == high)
            neighbors[index] = -1 if is_merged else high if neighbor == last else neighbor


@internal_kernel
def _find_neighbor(
    transposed: FloatArray, masses: FloatArray, index: int, costs: FloatArray
) -> int:
    """Fill `costs` with the SSE increases of merging with cluster `index`; return their argmin."""
    for other in range(len(costs)):
        costs[other] = 0.0
    for column in range(len(transposed)):
        value = transposed[column, index]
        for other in range(len(costs)):
            costs[other] += (transposed[column, other] - value) ** 2
    mass = masses[index]
    for other in range(len(costs)):
        costs[other] *= mass * masses[other] / (mass + masses[other])
    costs[index] = np.inf
    return find_argmin(costs)
