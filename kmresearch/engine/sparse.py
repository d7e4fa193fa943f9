"""The strategy for sparse rows: float32 dot products, vectorized across centers."""

import math
from typing import NamedTuple

import numpy as np

from kmresearch.engine.rows import Centers, SparseRows
from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.simd import LANES, allocate_aligned, round_up
from kmresearch.engine.strategy import (
    EPSILON,
    INFINITY,
    MAX_FINITE,
    Batch,
    assign_batch,
    assign_exact,
    update_centers,
)
from kmresearch.engine.types import FloatArray, IndexArray, Matrix

MAX_SQUARED_NORM = 1e36  # Above this, a dot product can overflow float32.
BLOCK_COLUMNS = 128  # Columns transposed together.


class Sparse(NamedTuple):
    transposed: FloatArray  # (d, k padded): the centers times -2.
    squared_norms: FloatArray  # (k padded,)

    def get_batch_size(self) -> int:
        return 256

    def create_workspace(self, batch_size: int) -> tuple:
        return ()

    def reset_bounds(self, rows: IndexArray) -> None:
        pass


def create_sparse(X: Matrix, centers: FloatArray, prune: bool, labels_only: bool) -> Sparse:
    width = round_up(len(centers))
    return Sparse(allocate_aligned((X.shape[1], width)), np.full(width, INFINITY))


@update_centers.register(Sparse)
def _update_centers(strategy: Sparse, centers: Centers, shifts: FloatArray) -> None:
    k, d = centers.points.shape
    for center in range(k):
        sums = simd.broadcast(0.0, 16)
        for column in range(0, d, 16):
            values = simd.load_partial(centers.points, center * d + column, d - column, 16)
            sums = simd.fma(values, values, sums)
        centers.squared_norms[center] = square = simd.reduce_sum(sums)
        # A center that overflows gets the lowest score, which forces the exact assignment.
        strategy.squared_norms[center] = square if square < MAX_SQUARED_NORM else -MAX_FINITE
    for start in range(0, d, BLOCK_COLUMNS):
        for center in range(k):
            factor = -2.0 if strategy.squared_norms[center] >= 0 else 0.0
            stop = min(start + BLOCK_COLUMNS, d) if shifts[center] else start
            for column in range(np.uintp(start), np.uintp(stop)):
                strategy.transposed[column, center] = factor * centers.points[center, column]


@assign_batch.register(Sparse)
def _assign_batch(
    strategy: Sparse, X: SparseRows, centers: Centers, labels: IndexArray, batch: Batch, count: int
) -> None:
    """A score is the squared distance minus the row's squared norm."""
    width, infinity = strategy.squared_norms.size, simd.broadcast(INFINITY, LANES)
    for slot in range(count):
        row, squared_norm = batch.rows[slot], 0.0
        start, stop = np.uintp(X.indptr[row]), np.uintp(X.indptr[row + 1])
        best, second, nearest = infinity, infinity, simd.get_lane_indices(LANES)
        for first in range(0, width, LANES):
            scores = simd.load(strategy.squared_norms, first, LANES)
            for entry in range(start, stop):
                values = simd.load(strategy.transposed, X.indices[entry] * width + first, LANES)
                scores = simd.fma(values, X.data[entry], scores)
                if first == 0:
                    squared_norm += np.float64(X.data[entry]) ** 2
            second = simd.minimum(simd.maximum(best, scores), second)
            nearest = simd.where(scores < best, simd.get_lane_indices(LANES) + first, nearest)
            best = simd.minimum(scores, best)
        best_score = simd.reduce_min(best)
        # A tie has no positive margin, so the exact assignment resolves it.
        lane = simd.count_trailing_zeros(simd.to_bitmask(best == best_score) | 1 << LANES - 1)
        is_lane = simd.get_lane_indices(LANES) == lane
        label = (
            lane if width == LANES else simd.reduce_max(simd.where(is_lane, nearest, nearest * 0))
        )
        second_score = min(simd.reduce_min(simd.where(is_lane, second, best)), MAX_FINITE)
        # The error bound uses |center|² <= 2 |row|² + 2 |row - center|².
        relative_error = 2 * (np.float64(stop - start) + 8) * EPSILON
        error = 3 * relative_error * squared_norm + 1e-30
        margin = math.sqrt((second_score + squared_norm - error) * (1 - 2 * relative_error))
        margin -= math.sqrt((best_score + squared_norm + error) * (1 + 4 * relative_error))
        if margin > 0 and squared_norm < MAX_SQUARED_NORM and relative_error < 0.25:
            batch.labels[slot], batch.margins[slot] = label, margin
        else:
            batch.labels[slot], batch.margins[slot] = assign_exact(X, row, centers)
