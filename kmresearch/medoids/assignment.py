"""Distances from rows to medoids: all of them, or the two smallest.

`medoids` indexes the rows of `space`, and X is the `values` of a space with the same metric.
"""

from typing import NamedTuple

import numpy as np

from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import nonallocating_kernel
from kmresearch.engine.runtime.thread_pool import map_ranges
from kmresearch.engine.types import FloatArray, IndexArray
from kmresearch.medoids.distances import (
    CHUNK_SIZE,
    MetricSpace,
    Tiles,
    allocate_tiles,
    compute_tile_distances,
    estimate_tile_cost,
    get_tile_width,
    pack_tiles,
)


class Assignment(NamedTuple):
    """Each row's nearest and second-nearest medoid. All fields have shape (n,)."""

    labels: IndexArray
    second_labels: IndexArray
    distances: FloatArray
    second_distances: FloatArray  # Infinite if there is only one medoid.


def compute_medoid_distances(space: MetricSpace, medoids: IndexArray, X: FloatArray) -> FloatArray:
    """Return the (n, k) distances from each row of X to each medoid."""
    k, out = len(medoids), np.empty((len(X), len(medoids)), X.dtype)

    def process_range(start: int, stop: int) -> None:
        rows = np.arange(start, stop)
        _fill_distances(space, medoids, X, rows, allocate_tiles(space), out[start:stop])

    tile_count = k / get_tile_width(space) + 1
    map_ranges(process_range, len(X), estimate_tile_cost(space) * tile_count + k)
    return out


@nonallocating_kernel
def _fill_distances(
    space: MetricSpace,
    medoids: IndexArray,
    X: FloatArray,
    rows: IndexArray,
    tiles: Tiles,
    out: FloatArray,
) -> None:
    distances, width = tiles.distances, tiles.distances.shape[1]
    for offset in range(0, medoids.size, width):
        pack_tiles(space, medoids[offset:], tiles)
        for start in range(0, rows.size, CHUNK_SIZE):
            compute_tile_distances(space, tiles, 0, X, rows[start : start + CHUNK_SIZE])
            for index in range(min(CHUNK_SIZE, rows.size - start)):
                for lane in range(min(width, medoids.size - offset)):
                    out[np.uintp(start + index), np.uintp(offset + lane)] = distances[index, lane]


def assign_rows(space: MetricSpace, medoids: IndexArray, X: FloatArray) -> Assignment:
    """Find the two nearest medoids of each row of X. Ties go to the lowest index."""
    assignment = Assignment(*np.empty((2, len(X)), np.int32), *np.empty((2, len(X)), X.dtype))

    def process_range(start: int, stop: int) -> None:
        rows = np.arange(start, stop)
        update_assignment(space, medoids, X, rows, allocate_tiles(space), assignment)

    tile_count = len(medoids) // get_tile_width(space) + 1
    map_ranges(process_range, len(X), (estimate_tile_cost(space) + 5) * tile_count)
    return assignment


@nonallocating_kernel
def update_assignment(
    space: MetricSpace,
    medoids: IndexArray,
    X: FloatArray,
    rows: IndexArray,
    tiles: Tiles,
    assignment: Assignment,
) -> None:
    """Recompute `assignment` for `X[rows]`."""
    labels, second_labels, distances, second_distances = assignment
    lanes = simd.load_row(tiles.lane_indices, 0)
    infinity = simd.broadcast_like(np.inf, tiles.distances)
    for row in rows:
        distances[row] = second_distances[row] = np.inf
        labels[row] = second_labels[row] = 0
    for offset in range(0, medoids.size, tiles.distances.shape[1]):
        pack_tiles(space, medoids[offset:], tiles)
        for start in range(0, rows.size, CHUNK_SIZE):
            compute_tile_distances(space, tiles, 0, X, rows[start : start + CHUNK_SIZE])
            for index in range(min(CHUNK_SIZE, rows.size - start)):
                row, values = np.uintp(rows[start + index]), simd.load_row(tiles.distances, index)
                values = simd.where(lanes < medoids.size - offset, values, infinity)
                for _ in range(2):
                    minimum = simd.reduce_min(values)
                    if minimum >= second_distances[row]:
                        break
                    lane = simd.count_trailing_zeros(simd.to_bitmask(values == minimum))
                    if minimum >= distances[row]:
                        second_distances[row], second_labels[row] = minimum, offset + lane
                        break
                    second_distances[row], second_labels[row] = distances[row], labels[row]
                    distances[row], labels[row] = minimum, offset + lane
                    values = simd.where(lanes == lane, infinity, values)
