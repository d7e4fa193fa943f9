"""The second step of a trial: delete clusters, and let their rows join other clusters."""

import numpy as np

from kmresearch.engine.runtime.jit import expanded_kernel, inline_kernel, internal_kernel
from kmresearch.engine.types import FloatArray, KernelRows
from kmresearch.search.hartigan import sweep_rows
from kmresearch.search.options import BLOCK, ChainOptions
from kmresearch.search.state import Partition, SearchState, draw_noise, is_aborted


@expanded_kernel
def merge_clusters(
    X: KernelRows, weights: FloatArray, state: SearchState, options: ChainOptions, count: int
) -> None:
    """Delete `count` clusters of low merge cost, with one sweep after each."""
    for _ in range(count):
        if is_aborted(state, options):
            break
        update_merge_costs(weights, state.partition)
        _delete_cluster(state.partition, _select_cheap_cluster(state, options))
        sweep_rows(X, weights, state, options)


@internal_kernel
def update_merge_costs(weights: FloatArray, partition: Partition) -> float:
    """Set the merge cost of each cluster, and return the lowest."""
    clusters, min_cost = partition.clusters, np.inf
    for cluster in range(clusters.size):
        clusters[cluster].merge_cost = -clusters[cluster].sse
    for row in range(weights.size):
        record = partition.rows[row]
        clusters[record.label].merge_cost += weights[row] * record.runner_up_cost
    for cluster in range(clusters.size):
        if clusters[cluster].mass > 0:
            min_cost = min(min_cost, clusters[cluster].merge_cost)
    return min_cost


@inline_kernel
def _select_cheap_cluster(state: SearchState, options: ChainOptions) -> int:
    clusters, selected, min_score = state.partition.clusters, 0, np.inf
    for cluster in range(clusters.size):
        if clusters[cluster].mass > 0:
            score = clusters[cluster].merge_cost * draw_noise(state.counters[0], options)
            if score < min_score or min_score == np.inf:
                selected, min_score = cluster, score
    return selected


@inline_kernel
def _delete_cluster(partition: Partition, cluster: int) -> None:
    record = partition.clusters[cluster]
    record.mass = record.sse = record.sum_norm = 0
    record.drift, partition.masses[cluster] = np.inf, np.nan
    for column in range(partition.sums.shape[1]):
        partition.sums[cluster, column] = 0
        if not partition.lists.size:
            partition.means[cluster // BLOCK, column, cluster % BLOCK] = 0
