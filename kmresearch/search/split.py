"""The first step of a trial: split clusters of high SSE, one at a time."""

import numpy as np

from kmresearch.engine.rows import SparseRows
from kmresearch.engine.runtime.jit import (
    expanded_kernel,
    inline_generic_kernel,
    internal_kernel,
)
from kmresearch.engine.types import FloatArray, KernelRows
from kmresearch.search.candidate_lists import ListedRows
from kmresearch.search.hartigan import sweep_rows
from kmresearch.search.moves import MAX_MASS_FRACTION, move_row
from kmresearch.search.options import ChainOptions
from kmresearch.search.state import SearchState, draw_noise, draw_uniform, is_aborted, log_cluster

SWEEPS_PER_SPLIT = 3
COLUMN_NOISE = 0.05  # Exponent of the random factor in the ranking of columns.
MAX_FAILURE_WEIGHT = 5.0
EARLY_END_WEIGHT = 1.5  # A trial with a higher failure weight makes no further splits.


@expanded_kernel
def split_clusters(
    X: KernelRows, weights: FloatArray, state: SearchState, options: ChainOptions
) -> tuple[int, float]:
    """Split up to `trial_size` clusters. Return the number added, and the trial's failure weight.

    If a split gains far less than any merge costs, the clusters are well separated. The trial then
    makes no further splits, and counts as several failures if it fails.
    """
    counters, added_count, failure_weight = state.counters[0], 0, MAX_FAILURE_WEIGHT
    for _ in range(counters.trial_size):
        added_count += _split_cluster(X, weights, state, options)
        previous_sse = counters.sse
        for _ in range(SWEEPS_PER_SPLIT):
            sweep_rows(X, weights, state, options)
        gain = max(previous_sse - counters.sse, 1e-300)
        cost_gain_ratio = counters.min_merge_cost * options.min_gain_ratio / gain
        failure_weight = min(failure_weight, max(cost_gain_ratio, 1))
        if failure_weight > EARLY_END_WEIGHT or is_aborted(state, options):
            break
    return added_count, failure_weight


@expanded_kernel
def _split_cluster(
    X: KernelRows, weights: FloatArray, state: SearchState, options: ChainOptions
) -> bool:
    """Move rows from a cluster of high SSE to an unused slot, and return whether any moved."""
    clusters, counters = state.partition.clusters, state.counters[0]
    source, target, max_score = np.uint32(0), np.uint32(0), 0.0
    for cluster in range(clusters.size):
        score = clusters[cluster].sse / draw_noise(counters, options)
        if clusters[cluster].mass == 0:
            target = np.uint32(cluster)
        elif score > max_score:
            source, max_score = np.uint32(cluster), score
    counters.split_count += 1
    # The two kinds alternate, and are not drawn at random, because a search can have few trials.
    if options.use_column_splits and counters.split_count % 2 == 0:
        moved_count = _try_column_split(X, weights, state, source, target)
        counters.work += 2 * options.move_work * moved_count
    if not clusters[target].mass:
        _split_from_row(X, weights, state, options, source, target)
    if clusters[target].mass:
        clusters[source].drift = clusters[target].drift = np.inf
        log_cluster(state.partition, target)
    return clusters[target].mass > 0


@expanded_kernel
def _split_from_row(
    X: KernelRows,
    weights: FloatArray,
    state: SearchState,
    options: ChainOptions,
    source: int,
    target: int,
) -> None:
    """Move one row of `source`: the farthest, or one sampled in proportion to its error."""
    rows, cluster, counters = state.partition.rows, state.partition.clusters[source], state.counters
    threshold, selected, max_cost = draw_uniform(counters[0]) * cluster.sse, -1, 0.0
    use_farthest = draw_uniform(counters[0]) < options.farthest_probability
    for row in range(weights.size):
        if rows[row].label == source and weights[row] < MAX_MASS_FRACTION * cluster.mass:
            cost = rows[row].own_cost
            if cost >= max_cost if use_farthest else threshold >= 0:
                selected, max_cost = row, cost
            threshold -= weights[row] * cost
    if selected >= 0:
        move_row(X, weights, state.partition, selected, target)


@internal_kernel
def _split_along_column(
    values: FloatArray,
    X: KernelRows,
    weights: FloatArray,
    state: SearchState,
    source: int,
    target: int,
) -> int:
    """Move the rows of `source` above its mean in a high-variance column; return their count.

    On columns with few distinct values, a cluster grown from one row converges to an oblique
    boundary of higher SSE. `values` is the dense array of X.
    """
    rows, sums = state.partition.rows, state.partition.sums
    cluster = state.partition.clusters[source]
    scale, column_sse = 1 / cluster.mass, sums[target]  # The target's sums serve as a buffer.
    for row in range(len(values)):
        if rows[row].label == source:
            for column in range(values.shape[1]):
                delta = values[row, column] - sums[source, column] * scale
                column_sse[column] += weights[row] * delta * delta
    selected, max_score = 0, 0.0
    for column in range(values.shape[1]):
        score = column_sse[column] * draw_uniform(state.counters[0]) ** COLUMN_NOISE
        column_sse[column] = 0
        if score > max_score:
            selected, max_score = column, score
    mean, moved_count = sums[source, selected] * scale, 0
    for row in range(len(values)):
        is_above = rows[row].label == source and values[row, selected] > mean
        if is_above and weights[row] < MAX_MASS_FRACTION * cluster.mass:
            move_row(X, weights, state.partition, row, target)
            moved_count += 1
    return moved_count


@inline_generic_kernel
def _try_column_split(
    X: FloatArray, weights: FloatArray, state: SearchState, source: int, target: int
) -> int:
    return _split_along_column(X, X, weights, state, source, target)


@_try_column_split.register(ListedRows)
def _try_listed_column_split(
    X: ListedRows, weights: FloatArray, state: SearchState, source: int, target: int
) -> int:
    return _split_along_column(X.values, X, weights, state, source, target)


@_try_column_split.register(SparseRows)
def _skip_column_split(
    X: SparseRows, weights: FloatArray, state: SearchState, source: int, target: int
) -> int:
    return 0
