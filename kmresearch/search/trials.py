"""The search's main loop: split-and-merge trials, each undone unless it lowers the SSE.

Clusters are split where the SSE is high and merged where that costs least, as in Fritzke's
breathing k-means (arXiv:2006.15666; unverified), but one at a time and with randomized rankings.
"""

import numpy as np

from kmresearch.engine.runtime.jit import (
    expanded_kernel,
    inline_kernel,
    nonallocating_kernel,
)
from kmresearch.engine.types import FloatArray, IndexArray, KernelRows
from kmresearch.search.hartigan import activate_all_rows, refine_hartigan, sum_cluster_sse
from kmresearch.search.merge import merge_clusters, update_merge_costs
from kmresearch.search.moves import add_to_cluster
from kmresearch.search.options import ChainOptions
from kmresearch.search.split import split_clusters
from kmresearch.search.state import SearchState, is_aborted

MIN_IMPROVEMENT = 1e-9  # Relative SSE decrease for which a trial is kept.
MIN_SUCCESS_GAIN = 1e-3  # A smaller gain is a failure. A fraction of the mean SSE of a cluster.


@nonallocating_kernel
def run_trials(
    X: KernelRows, weights: FloatArray, state: SearchState, options: ChainOptions
) -> None:
    """Improve `state.partition` until the budget in `options` is spent."""
    _initialize_sums(X, weights, state)
    _refine_partition(X, weights, state, options)
    _save_checkpoint(weights, state)
    while _update_progress(state, options) < 1:
        added_count, failure_weight = split_clusters(X, weights, state, options)
        merge_clusters(X, weights, state, options, added_count)
        _refine_partition(X, weights, state, options)
        _record_outcome(state, options, failure_weight)
        if _is_improved(state) and not is_aborted(state, options):
            _save_checkpoint(weights, state)
        else:
            _restore_checkpoint(state)


@expanded_kernel
def _initialize_sums(X: KernelRows, weights: FloatArray, state: SearchState) -> None:
    partition, counters = state.partition, state.counters[0]
    for row in range(weights.size):
        label = partition.rows[row].label
        add_to_cluster(X, np.uint32(row), np.float64(weights[row]), partition, label)
    counters.sse, counters.best_sse = sum_cluster_sse(partition), np.inf


@expanded_kernel
def _refine_partition(
    X: KernelRows, weights: FloatArray, state: SearchState, options: ChainOptions
) -> None:
    """Run Hartigan's method. If the result beats the checkpoint, also check the skipped rows."""
    refine_hartigan(X, weights, state, options)
    if _is_improved(state):
        activate_all_rows(state, options)
        refine_hartigan(X, weights, state, options)


@inline_kernel
def _is_improved(state: SearchState) -> bool:
    return state.counters[0].sse < state.counters[0].best_sse * (1 - MIN_IMPROVEMENT)


@inline_kernel
def _record_outcome(state: SearchState, options: ChainOptions, failure_weight: float) -> None:
    counters = state.counters[0]
    if counters.sse < counters.best_sse * (1 - MIN_SUCCESS_GAIN / options.k):
        counters.consecutive_failures = 0
    else:
        counters.trial_size = (counters.trial_size + 1) // 2
        counters.weighted_failures += failure_weight
        counters.failure_count += 1
        counters.consecutive_failures += 1


@inline_kernel
def _update_progress(state: SearchState, options: ChainOptions) -> float:
    """Return the progress, which is 1 at `max_work`, or at both `min_work` and `max_failures`."""
    counters = state.counters[0]
    counters.work += 0.2 * state.checkpoint.size  # The copy to or from the checkpoint.
    failure_fraction = (counters.weighted_failures + 1) / options.max_failures
    fraction = min(counters.work / options.min_work, failure_fraction)
    counters.progress = max(counters.work / options.max_work, fraction)
    return 1.0 if is_aborted(state, options) else counters.progress


@inline_kernel
def _copy_buffer(source: IndexArray, target: IndexArray) -> None:
    for index in range(source.size):
        target[index] = source[index]


@expanded_kernel
def _save_checkpoint(weights: FloatArray, state: SearchState) -> None:
    counters = state.counters[0]
    counters.best_sse = counters.sse
    counters.min_merge_cost = update_merge_costs(weights, state.partition)
    _copy_buffer(state.partition.buffer, state.checkpoint)


@inline_kernel
def _restore_checkpoint(state: SearchState) -> None:
    _copy_buffer(state.checkpoint, state.partition.buffer)
