"""Per-cluster sizes, means and dispersions."""

from typing import NamedTuple

import numpy as np

from kmresearch.engine import compute_cluster_means, fill_weights
from kmresearch.engine.runtime.jit import as_readonly, nonallocating_kernel
from kmresearch.engine.types import FloatArray, IndexArray, Weights


class ClusterStatistics(NamedTuple):
    """Weighted statistics of k clusters."""

    sizes: FloatArray  # (k,)
    means: FloatArray  # (k, d)
    column_sse: FloatArray  # (k, d)
    radii: FloatArray  # (k,): the mean distance from a cluster's rows to its mean

    def drop_empty_clusters(self) -> ClusterStatistics:
        """Return the statistics of the clusters that have rows."""
        return ClusterStatistics(*(field[self.sizes > 0] for field in self))


def compute_cluster_statistics(
    X: FloatArray, labels: IndexArray, k: int, weights: Weights = None
) -> ClusterStatistics:
    """Summarize the rows of X, (n, d), by their (n,) `labels` from 0 to `k - 1`."""
    means, sizes = compute_cluster_means(X, labels, k, weights)
    statistics = ClusterStatistics(sizes, means, np.zeros(means.shape), np.zeros(k))
    _add_errors(as_readonly(X), labels, fill_weights(weights, len(X)), *statistics)
    return statistics


@nonallocating_kernel
def _add_errors(
    X: FloatArray,
    labels: IndexArray,
    weights: FloatArray,
    sizes: FloatArray,
    means: FloatArray,
    column_sse: FloatArray,
    radii: FloatArray,
) -> None:
    """Add each row's contribution to `column_sse` and `radii`."""
    for row in range(len(X)):
        cluster, squared_distance = labels[row], 0.0
        for column in range(X.shape[1]):
            squared_error = (X[row, column] - means[cluster, column]) ** 2
            column_sse[cluster, column] += weights[row] * squared_error
            squared_distance += squared_error
        radii[cluster] += weights[row] / sizes[cluster] * np.sqrt(squared_distance)
