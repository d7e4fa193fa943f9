"""Hartigan's method: move one row at a time to the cluster where it adds the least SSE.

A move accounts for the shift of both means, so a row can gain by leaving its nearest center.
Lloyd's algorithm cannot find such moves.
"""

import math

import numpy as np

from kmresearch.engine.runtime.jit import expanded_kernel, inline_kernel, internal_kernel
from kmresearch.engine.types import FloatArray, IndexArray, KernelRows
from kmresearch.search.moves import MAX_MASS_FRACTION, find_best_move, move_row
from kmresearch.search.options import RESCAN_INTERVAL, ChainOptions
from kmresearch.search.state import Partition, SearchState, is_aborted, log_all_clusters

MIN_SWEEP_GAIN = 3e-4  # As a fraction of the mean SSE of a cluster.
MAX_COST_RATIO = 0.99999  # Below 1, so that rounding cannot move a row back and forth.
BATCH_ROWS = 256  # Rows between checks of the budget.
PREFETCH_DISTANCE = 3  # In rows.


@expanded_kernel
def optimize_rows(
    X: KernelRows,
    weights: FloatArray,
    partition: Partition,
    queue: IndexArray,
    start: int,
    stop: int,
) -> int:
    """Move each row of `queue[start:stop]` to its best cluster, and return how many moved."""
    moved_count = 0
    for position in range(start, stop):
        row = queue[np.uintp(position)]
        prefetched_row = queue[np.uintp(min(position + PREFETCH_DISTANCE, stop - 1))]
        record, weight = partition.rows[row], weights[row]
        label, mass = record.label, partition.masses[record.label]
        square, other_cost, other = find_best_move(X, row, prefetched_row, weight, partition)
        is_pinned = weight > MAX_MASS_FRACTION * mass
        own_cost = weights.dtype.type(0) if is_pinned else square * (mass / (mass - weight))
        if not own_cost * MAX_COST_RATIO <= other_cost:  # The cost is NaN in a deleted cluster.
            move_row(X, weights, partition, row, other)
            other, own_cost, other_cost = label, other_cost, own_cost
            moved_count += 1
        record.runner_up, record.own_cost, record.runner_up_cost = other, own_cost, other_cost
        record.margin = math.sqrt(other_cost) - math.sqrt(own_cost)
    return moved_count


@inline_kernel
def _list_active_rows(partition: Partition, drift_factor: float, queue: IndexArray) -> int:
    """List the rows whose margin is used up by the drift of their cluster and their runner-up.

    This is a heuristic and not a bound, because it ignores all other clusters.
    """
    clusters, count = partition.clusters, 0
    for row in range(partition.rows.size):
        record = partition.rows[row]
        drift = clusters[record.label].drift + clusters[record.runner_up].drift
        record.margin -= drift_factor * drift
        queue[np.uintp(count)] = row
        count += not record.margin > 0
    for cluster in range(clusters.size):
        clusters[cluster].drift = 0
    return count


@inline_kernel
def sum_cluster_sse(partition: Partition) -> float:
    sse = 0.0
    for cluster in range(partition.clusters.size):
        sse += partition.clusters[cluster].sse
    return sse


@internal_kernel
def sweep_rows(
    X: KernelRows, weights: FloatArray, state: SearchState, options: ChainOptions
) -> float:
    """Optimize each active row once, and return the decrease of `counters.sse`."""
    partition, counters = state.partition, state.counters[0]
    count = _list_active_rows(partition, options.drift_factor, state.queue)
    counters.work += weights.size + 4 * options.slot_count + 50
    for start in range(0, count, BATCH_ROWS):
        if is_aborted(state, options):
            break
        stop = min(count, start + BATCH_ROWS)
        moved_count = optimize_rows(X, weights, partition, state.queue, start, stop)
        counters.work += (stop - start) * options.row_work + moved_count * options.move_work
    previous_sse, counters.sse = counters.sse, sum_cluster_sse(partition)
    return previous_sse - counters.sse


@expanded_kernel
def refine_hartigan(
    X: KernelRows, weights: FloatArray, state: SearchState, options: ChainOptions
) -> None:
    """Sweep until a sweep gains less than `MIN_SWEEP_GAIN`."""
    counters = state.counters[0]
    while sweep_rows(X, weights, state, options) > abs(counters.sse) * MIN_SWEEP_GAIN / options.k:
        pass


@inline_kernel
def activate_all_rows(state: SearchState, options: ChainOptions) -> None:
    """Include every row in the next sweep, and refresh the candidate lists if that is due."""
    partition, counters = state.partition, state.counters[0]
    if counters.work > counters.rescan_work:
        counters.work += options.scan_work
        counters.rescan_work = counters.work + RESCAN_INTERVAL * options.scan_work
        log_all_clusters(partition)
    for cluster in range(partition.clusters.size):
        partition.clusters[cluster].drift = np.inf
