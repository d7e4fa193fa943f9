"""The swap kernels of FasterPAM (Schubert and Rousseeuw, 2021).

One pass over the rows evaluates a candidate against every medoid, and an improving swap is applied
eagerly. Here a tile of candidates shares that pass, and the triangle inequality prunes clusters.
"""

from typing import NamedTuple

import numpy as np

from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import internal_kernel, nonallocating_kernel
from kmresearch.engine.types import FloatArray, IndexArray
from kmresearch.medoids.assignment import Assignment, update_assignment
from kmresearch.medoids.distances import (
    CHUNK_SIZE,
    COSINE,
    PRECOMPUTED,
    MetricSpace,
    Tiles,
    compute_tile_distances,
    pack_tiles,
)


class SwapState(NamedTuple):
    """Medoids and their clusters among `rows`. Arrays of shape (n,) are indexed by row."""

    medoids: IndexArray  # (k,)
    rows: IndexArray  # (m,)
    weights: FloatArray  # (n,), summing to about 1 over `rows`.
    assignment: Assignment
    order: IndexArray  # (m,): `rows`, sorted by cluster.
    bounds: IndexArray  # (k + 2,): cluster j is `order[bounds[j] : bounds[j + 1]]`.
    removal_costs: FloatArray  # (k,): the increase in loss from removing each medoid.
    pruning_radii: FloatArray  # (k,): a candidate farther from the medoid affects none of its rows.


class SwapCosts(NamedTuple):
    """The best swap of each candidate in a tile."""

    changes: FloatArray  # (width,): the change in loss.
    clusters: FloatArray  # (width,): the cluster whose medoid is replaced.
    medoid_distances: FloatArray  # (k,): from each medoid to the nearest candidate.


@nonallocating_kernel
def update_clusters(state: SwapState, metric: int) -> float:
    """Recompute the per-cluster arrays from `state.assignment`, and return the loss."""
    assignment, bounds = state.assignment, state.bounds
    for cluster in range(bounds.size):
        bounds[cluster] = 0
    for row in state.rows:
        bounds[np.uintp(assignment.labels[np.uintp(row)] + 2)] += 1
    for cluster in range(2, bounds.size):
        bounds[cluster] += bounds[cluster - 1]
    for row in state.rows:
        index = np.uintp(assignment.labels[np.uintp(row)] + 1)
        state.order[np.uintp(bounds[index])] = row
        bounds[index] += 1
    # The cosine distance is a squared metric, and a precomputed matrix need not be a metric.
    factor = np.inf if metric == PRECOMPUTED else 2.001 if metric == COSINE else 1.001
    loss = 0.0
    for cluster in range(state.medoids.size):
        removal_cost = radius = 0.0
        for member in state.order[bounds[cluster] : bounds[cluster + 1]]:
            row = np.uintp(member)
            first, second = np.float64(assignment.distances[row]), assignment.second_distances[row]
            loss += state.weights[row] * first
            removal_cost += state.weights[row] * (second - first)
            radius = max(radius, first + second)
        state.removal_costs[cluster] = removal_cost
        state.pruning_radii[cluster] = (radius + 1e-300) * factor
    return loss


@nonallocating_kernel
def _evaluate_tile(
    space: MetricSpace, state: SwapState, candidates: IndexArray, tiles: Tiles, costs: SwapCosts
) -> None:
    """Pack the first tile of `candidates`, and fill `costs` for it."""
    first, second = state.assignment.distances, state.assignment.second_distances
    distances, k = tiles.distances, state.medoids.size
    pack_tiles(space, candidates, tiles)
    for start in range(0, k, CHUNK_SIZE):
        medoids = state.medoids[start : start + CHUNK_SIZE]
        compute_tile_distances(space, tiles, 0, space.values, medoids)
        for index in range(medoids.size):
            costs.medoid_distances[start + index] = simd.reduce_min(simd.load_row(distances, index))
    zero = simd.convert(simd.broadcast_like(0, distances), np.float64)
    gain, min_cost, best_cluster = zero, zero + np.inf, zero
    for cluster in range(k):
        cost = zero + state.removal_costs[cluster]
        if costs.medoid_distances[cluster] <= state.pruning_radii[cluster]:
            cost, stop = zero, state.bounds[cluster + 1]
            for start in range(state.bounds[cluster], stop, CHUNK_SIZE):
                rows = state.order[start : min(start + CHUNK_SIZE, stop)]
                compute_tile_distances(space, tiles, 0, space.values, rows)
                chunk_gain = chunk_cost = simd.broadcast_like(0, distances)
                for index in range(rows.size):
                    row, new = np.uintp(rows[index]), simd.load_row(distances, index)
                    nearest, weight = simd.minimum(new, first[row]), state.weights[row]
                    chunk_gain = simd.fma(first[row] - nearest, weight, chunk_gain)
                    increase = simd.minimum(new, second[row]) - nearest
                    chunk_cost = simd.fma(increase, weight, chunk_cost)
                gain = gain + simd.convert(chunk_gain, np.float64)
                cost = cost + simd.convert(chunk_cost, np.float64)
        best_cluster = simd.where(cost < min_cost, cluster, best_cluster)
        min_cost = simd.minimum(cost, min_cost)
    simd.store(costs.changes, 0, min_cost - gain)
    simd.store(costs.clusters, 0, best_cluster)


@nonallocating_kernel
def evaluate_swaps(
    space: MetricSpace,
    state: SwapState,
    candidates: IndexArray,
    tiles: Tiles,
    costs: SwapCosts,
    out: FloatArray,
) -> None:
    """Set `out[candidate]` to the change in loss from each candidate's best swap."""
    for start in range(0, candidates.size, costs.changes.size):
        _evaluate_tile(space, state, candidates[start:], tiles, costs)
        for lane in range(costs.changes.size):
            out[tiles.rows[0, lane]] = costs.changes[lane]


@internal_kernel
def _apply_swap(
    space: MetricSpace, state: SwapState, tiles: Tiles, costs: SwapCosts, lane: int
) -> None:
    labels, second_labels, _, second_distances = state.assignment
    replaced, count = int(costs.clusters[lane]), 0
    state.medoids[replaced] = tiles.rows[0, lane]
    for cluster in range(state.medoids.size):
        is_affected = costs.medoid_distances[cluster] <= state.pruning_radii[cluster]
        stop = state.bounds[cluster + 1] if is_affected else 0
        for start in range(state.bounds[cluster], stop, CHUNK_SIZE):
            rows = state.order[start : min(start + CHUNK_SIZE, stop)]
            compute_tile_distances(space, tiles, 0, space.values, rows)
            for index in range(rows.size):
                row = np.uintp(rows[index])
                if tiles.distances[index, lane] < second_distances[row]:
                    second_labels[row] = replaced
    # Reassign the rows that have the old or the new medoid among their two nearest.
    for row in state.rows:
        state.order[np.uintp(count)] = row
        count += (labels[np.uintp(row)] == replaced) | (second_labels[np.uintp(row)] == replaced)
    rows = state.order[:count]
    update_assignment(space, state.medoids, space.values, rows, tiles, state.assignment)


@nonallocating_kernel
def apply_eager_swaps(
    space: MetricSpace,
    state: SwapState,
    candidates: IndexArray,
    tiles: Tiles,
    costs: SwapCosts,
    loss: float,
    tolerance: float,
) -> float:
    """Apply each tile's best swap if it gains over `tolerance * loss`, and return the new loss."""
    for start in range(0, candidates.size, costs.changes.size):
        _evaluate_tile(space, state, candidates[start:], tiles, costs)
        best = np.intp(0)
        for lane in range(costs.changes.size):
            best = np.intp(lane) if costs.changes[lane] < costs.changes[best] else best
        if costs.changes[best] < -tolerance * loss:
            _apply_swap(space, state, tiles, costs, best)
            loss = update_clusters(state, space.metric)
    return loss
