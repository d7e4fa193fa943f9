"""Candidate lists: with many clusters or columns, each row is compared with only a few clusters.

A row's list holds its own cluster and the others of lowest cost. New clusters are appended to
`Partition.log`, and a row considers the entries that it has not seen when it is next optimized.
"""

from typing import NamedTuple

import numpy as np

from kmresearch.engine.rows import prefetch_row
from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import inline_kernel
from kmresearch.engine.types import FloatArray, IndexArray, SimdVector
from kmresearch.search.moves import find_best_move, update_sums
from kmresearch.search.options import BLOCK
from kmresearch.search.state import LIST_SIZE, Partition, log_all_clusters

GROUP = 4  # Clusters whose distances are computed together.


class ListedRows(NamedTuple):
    """Dense rows with candidate lists. Each mean in `Partition.means` is then contiguous."""

    values: FloatArray


@update_sums.register(ListedRows)
def _update_sums(
    X: ListedRows,
    row: int,
    weight: float,
    partition: Partition,
    cluster: int,
    old_scale: float,
    new_scale: float,
) -> float:
    d, means, squares = X.values.shape[1], partition.means, simd.broadcast(0.0, BLOCK)
    for column in range(0, d, BLOCK):
        values = simd.load_partial(X.values, row * d + column, d - column, BLOCK)
        values = simd.convert(values, np.float64)
        sums = simd.load_partial(partition.sums, cluster * d + column, d - column, BLOCK)
        deltas, sums = values - sums * old_scale, simd.fma(values, weight, sums)
        squares = simd.fma(deltas, deltas, squares)
        simd.store_partial(partition.sums, cluster * d + column, d - column, sums)
        offset = cluster * means.shape[1] * BLOCK + column
        simd.store(means, offset, simd.convert(sums * new_scale, means.dtype))
    return simd.reduce_sum(squares)


@inline_kernel
def _add_squares(
    sums: SimdVector, values: SimdVector, means: FloatArray, offset: int
) -> SimdVector:
    deltas = simd.load(means, offset, BLOCK) - values
    return simd.fma(deltas, deltas, sums)


@inline_kernel
def _compute_group_squares(
    X: FloatArray, row: int, means: FloatArray, clusters: IndexArray, first: int
) -> tuple[SimdVector, ...]:
    """Return vectors that sum to the squared distances to `clusters[first : first + GROUP]`."""
    d, width = X.shape[1], means.shape[1] * BLOCK
    sum0 = sum1 = sum2 = sum3 = simd.broadcast(X.dtype.type(0), BLOCK)
    for column in range(0, d, BLOCK):
        values = simd.load_partial(X, row * d + column, d - column, BLOCK)
        sum0 = _add_squares(sum0, values, means, clusters[np.uintp(first)] * width + column)
        sum1 = _add_squares(sum1, values, means, clusters[np.uintp(first + 1)] * width + column)
        sum2 = _add_squares(sum2, values, means, clusters[np.uintp(first + 2)] * width + column)
        sum3 = _add_squares(sum3, values, means, clusters[np.uintp(first + 3)] * width + column)
    return sum0, sum1, sum2, sum3


@inline_kernel
def _compute_costs(
    squares: SimdVector, clusters: SimdVector, label: int, weight: float, partition: Partition
) -> SimdVector:
    """A deleted cluster costs infinity. The row's own costs `-square`, so it is never evicted."""
    masses = simd.gather(partition.masses, clusters)
    factors = masses / simd.where(clusters == label, masses * -1, masses + weight)
    return simd.minimum(squares * factors, np.inf)


@inline_kernel
def _find_lane(vector: SimdVector, value: float) -> int:
    return simd.count_trailing_zeros(simd.to_bitmask(vector == value))


@inline_kernel
def _apply_log(
    X: FloatArray,
    row: int,
    weight: float,
    partition: Partition,
    clusters: SimdVector,
    costs: SimdVector,
) -> tuple[SimdVector, SimdVector]:
    """Let each unseen cluster in the log replace the list's entry of highest cost, if cheaper."""
    record, log, capacity = partition.rows[row], partition.log, partition.masses.size
    log_size, max_cost = np.intp(log[-1]), simd.reduce_max(costs)
    start = max(record.log_position, log_size - capacity) // GROUP * GROUP
    for position in range(start, log_size, GROUP):
        first = np.uint32(position) % np.uint32(capacity)
        squares = simd.reduce_sums(_compute_group_squares(X, row, partition.means, log, first))
        new_clusters = simd.load(log, first, GROUP)
        new_costs = _compute_costs(squares, new_clusters, record.label, weight, partition)
        for _ in range(GROUP):
            cost = simd.reduce_min(new_costs)
            if cost >= max_cost:
                break
            lane = _find_lane(new_costs, cost)
            new_costs = simd.where(simd.get_lane_indices(GROUP) == lane, np.inf, new_costs)
            if not simd.to_bitmask(clusters == log[first + lane]):
                is_evicted = simd.get_lane_indices(LIST_SIZE) == _find_lane(costs, max_cost)
                clusters = simd.where(is_evicted, log[first + lane], clusters)
                costs = simd.where(is_evicted, cost, costs)
                max_cost = simd.reduce_max(costs)
    simd.store(partition.lists, row * LIST_SIZE, clusters)
    record.log_position = log_size
    return clusters, costs


@find_best_move.register(ListedRows)
def _find_best_move(
    X: ListedRows, row: int, prefetched_row: int, weight: float, partition: Partition
) -> tuple[float, float, np.uint32]:
    prefetch_row(X.values, prefetched_row)
    record, lists, first = partition.rows[row], partition.lists, row * LIST_SIZE
    clusters = simd.load(lists, first, LIST_SIZE)
    squares = simd.reduce_sums(
        _compute_group_squares(X.values, row, partition.means, lists, first)
        + _compute_group_squares(X.values, row, partition.means, lists, first + GROUP)
    )
    costs = _compute_costs(squares, clusters, record.label, weight, partition)
    for _ in range(2):
        if record.log_position < partition.log[-1]:
            clusters, costs = _apply_log(X.values, row, weight, partition, clusters, costs)
        other_costs = simd.where(clusters == record.label, np.inf, costs)
        min_cost = simd.reduce_min(other_costs)
        if min_cost < np.inf:
            break
        log_all_clusters(partition)  # Every other cluster in the list has been deleted.
    return abs(simd.reduce_min(costs)), min_cost, lists[first + _find_lane(other_costs, min_cost)]
