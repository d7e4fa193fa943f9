"""Brute-force neighbor searches in float64, vectorized over a small transposed set of points."""

import numpy as np

from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import (
    as_readonly,
    inline_kernel,
    internal_kernel,
    nonallocating_kernel,
)
from kmresearch.engine.runtime.thread_pool import map_ranges
from kmresearch.engine.types import FloatArray, SimdVector

LANE_COUNT = 16  # Points compared with one row per SIMD operation.


def transpose_points(points: FloatArray, spare_count: int = 0) -> FloatArray:
    """Return (m, d) `points` as (d, at least m + `spare_count`), padded with infinity."""
    capacity = simd.round_up(len(points) + spare_count, LANE_COUNT)
    transposed = simd.allocate_aligned((points.shape[1], capacity), np.float64)
    transposed[:, : len(points)], transposed[:, len(points) :] = points.T, np.inf
    return transposed


@inline_kernel
def compute_lane_errors(X: FloatArray, row: int, transposed: FloatArray, start: int) -> SimdVector:
    """Return the squared distances from `X[row]` to the LANE_COUNT points from index `start`."""
    errors = simd.broadcast(0.0, LANE_COUNT)
    for column in range(X.shape[1]):
        values = simd.load(transposed, column * transposed.shape[1] + start, LANE_COUNT)
        differences = values - X[row, column]
        errors = simd.fma(differences, differences, errors)
    return errors


@inline_kernel
def find_nearest_point(
    X: FloatArray, row: int, transposed: FloatArray, excluded: int
) -> tuple[int, float]:
    """Return the index and squared distance of the first nearest point other than `excluded`."""
    indices = nearest = simd.convert(simd.get_lane_indices(LANE_COUNT), np.float64)
    minima = infinity = simd.broadcast(np.inf, LANE_COUNT)
    for start in range(0, transposed.shape[1], LANE_COUNT):
        errors = compute_lane_errors(X, row, transposed, start)
        errors = simd.where(indices == excluded, infinity, errors)
        nearest = simd.where(errors < minima, indices, nearest)
        minima, indices = simd.minimum(errors, minima), indices + LANE_COUNT
    minimum = simd.reduce_min(minima)
    return int(simd.reduce_min(simd.where(minima == minimum, nearest, infinity))), minimum


@internal_kernel
def find_argmin(values: FloatArray) -> int:
    """Return `values.argmin()`, which Numba compiles far more slowly."""
    argmin, minimum = 0, np.inf
    for index in range(len(values)):
        if values[index] < minimum:
            argmin, minimum = index, values[index]
    return argmin


def compute_densities(
    X: FloatArray, weights: FloatArray, points: FloatArray, radius: float
) -> FloatArray:
    """Return the total weight of the rows within `radius` of each of the (m, d) `points`."""
    X, weights, transposed = as_readonly(X), as_readonly(weights), transpose_points(points)

    def process_range(start: int, stop: int) -> FloatArray:
        totals = np.empty(transposed.shape[1])
        _sum_weights(X[start:stop], weights[start:stop], transposed, float(radius) ** 2, totals)
        return totals[: len(points)]

    return np.sum(map_ranges(process_range, len(X), 2 + transposed.size / 16), axis=0)


@nonallocating_kernel
def _sum_weights(
    X: FloatArray, weights: FloatArray, transposed: FloatArray, max_error: float, totals: FloatArray
) -> None:
    for start in range(0, len(totals), LANE_COUNT):
        total = zero = simd.broadcast(0.0, LANE_COUNT)
        for row in range(len(X)):
            is_neighbor = compute_lane_errors(X, row, transposed, start) <= max_error
            total = total + simd.where(is_neighbor, weights[row], zero)
        simd.store(totals, start, total)
