"""Single-row operations on a partition: evaluate a move, and update the sums.

Removing a row of weight w from a cluster of mass m lowers the SSE by w m / (m - w) times its
squared distance to the mean. Adding it to a cluster raises the SSE by w m / (m + w) times that.
"""

import math

import numpy as np

from kmresearch.engine.rows import SparseRows
from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import (
    expanded_kernel,
    inline_generic_kernel,
    internal_kernel,
)
from kmresearch.engine.types import FloatArray, KernelRows, SimdVector
from kmresearch.search.options import BLOCK
from kmresearch.search.state import Partition

MAX_MASS_FRACTION = 0.9999  # A row with more of its cluster's mass stays, so no cluster empties.


@inline_generic_kernel
def update_sums(
    X: KernelRows,
    row: int,
    weight: float,
    partition: Partition,
    cluster: int,
    old_scale: float,
    new_scale: float,
) -> float:
    """Add a row to a cluster's sums, and return its squared distance to the old mean.

    The scales are the reciprocals of the cluster's mass before and after.
    """
    sums, means, square = partition.sums, partition.means, 0.0
    for column in range(X.shape[1]):
        value, total = X[row, column], sums[cluster, column]
        square += (value - total * old_scale) * (value - total * old_scale)
        sums[cluster, column] = total = total + weight * value
        means[cluster // BLOCK, column, cluster % BLOCK] = total * new_scale
    return square


@update_sums.register(SparseRows)
def _update_sparse_sums(
    X: SparseRows,
    row: int,
    weight: float,
    partition: Partition,
    cluster: int,
    old_scale: float,
    new_scale: float,
) -> float:
    record, sums, product, row_norm = partition.clusters[cluster], partition.sums, 0.0, 0.0
    for entry in range(X.indptr[row], X.indptr[row + 1]):
        column, value = X.indices[entry], np.float64(X.data[entry])
        product += value * sums[cluster, column]
        row_norm += value * value
        sums[cluster, column] += weight * value
        partition.means[cluster // BLOCK, column, cluster % BLOCK] = sums[cluster, column]
    square = row_norm + old_scale * (old_scale * record.sum_norm - 2 * product)
    record.sum_norm += weight * (2 * product + weight * row_norm)
    partition.mean_norms[cluster] = record.sum_norm * new_scale * new_scale
    return max(square, 0.0)


@internal_kernel
def add_to_cluster(
    X: KernelRows, row: int, weight: float, partition: Partition, cluster: int
) -> None:
    """Add a row to a cluster's sums and statistics, or remove it if `weight` is negative."""
    record = partition.clusters[cluster]
    mass = record.mass + weight
    old_scale = 1 / record.mass if record.mass else 0.0
    square = update_sums(X, row, weight, partition, cluster, old_scale, 1 / mass)
    record.sse += square * weight * (record.mass / mass)
    record.drift += math.sqrt(square) * abs(weight) / mass
    record.mass = partition.masses[cluster] = mass


@expanded_kernel
def move_row(
    X: KernelRows, weights: FloatArray, partition: Partition, row: int, target: int
) -> None:
    """Move a row to cluster `target` from its own cluster, which may have been deleted."""
    record, weight = partition.rows[row], np.float64(weights[row])
    if partition.masses[record.label] > 0:
        add_to_cluster(X, np.uint32(row), -weight, partition, record.label)
    add_to_cluster(X, np.uint32(row), weight, partition, target)
    record.label = target


@inline_generic_kernel
def _compute_block_distances(
    X: KernelRows, row: int, partition: Partition, first: int, zero: SimdVector
) -> SimdVector:
    """Return the squared distances from a row to the `BLOCK` means from cluster `first` on."""
    d, means, even, odd = X.shape[1], partition.means, zero, zero
    for column in range(0, d - 1, 2):
        offset = first * d + column * BLOCK
        deltas = simd.load(means, offset, BLOCK) - X[row, np.uintp(column)]
        even = simd.fma(deltas, deltas, even)
        deltas = simd.load(means, offset + BLOCK, BLOCK) - X[row, np.uintp(column + 1)]
        odd = simd.fma(deltas, deltas, odd)
    if d & 1:
        deltas = simd.load(means, first * d + (d - 1) * BLOCK, BLOCK) - X[row, d - 1]
        even = simd.fma(deltas, deltas, even)
    return even + odd


@_compute_block_distances.register(SparseRows)
def _compute_sparse_block_distances(
    X: SparseRows, row: int, partition: Partition, first: int, zero: SimdVector
) -> SimdVector:
    products, norms = zero, simd.load(partition.mean_norms, first, BLOCK)
    for entry in range(np.uintp(X.indptr[row]), np.uintp(X.indptr[row + 1])):
        offset, value = first * partition.sums.shape[1] + X.indices[entry] * BLOCK, X.data[entry]
        products = simd.fma(simd.load(partition.means, offset, BLOCK), value, products)
        norms = norms + value * value
    return simd.absolute(simd.fma(products / simd.load(partition.masses, first, BLOCK), -2, norms))


@inline_generic_kernel
def find_best_move(
    X: KernelRows, row: int, prefetched_row: int, weight: float, partition: Partition
) -> tuple[float, float, np.uint32]:
    """Return a row's squared distance to its mean, its lowest cost elsewhere, and that cluster."""
    label, dtype = partition.rows[row].label, partition.masses.dtype
    zero = simd.broadcast(dtype.type(0), BLOCK)
    clusters = simd.convert(simd.get_lane_indices(BLOCK), dtype)
    min_costs, targets, own_squares = zero + np.inf, zero + label, zero
    for first in range(0, partition.masses.size, BLOCK):
        squares = _compute_block_distances(X, row, partition, first, zero)
        masses = simd.load(partition.masses, first, BLOCK)
        own_squares = simd.where(clusters == label, squares, own_squares)
        costs = simd.where(clusters == label, np.inf, squares * (masses / (masses + weight)))
        targets = simd.where(costs < min_costs, clusters, targets)
        min_costs, clusters = simd.minimum(costs, min_costs), clusters + BLOCK
    min_cost = simd.reduce_min(min_costs)
    target = np.uint32(simd.reduce_min(simd.where(min_costs == min_cost, targets, clusters)))
    return simd.reduce_sum(own_squares), min_cost, target
