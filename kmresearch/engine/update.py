"""Lloyd's update step: reduce the chunks' accumulators, move the centers, select the next task.

Only rows that change cluster are accumulated. Sums are float64 and relative to a per-cluster
anchor. They are recomputed when cancellation could have made a mean inaccurate.
"""

import math
from typing import NamedTuple

import numpy as np

from kmresearch.engine.rows import add_row, compute_squared_distance
from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import inline_kernel, internal_kernel
from kmresearch.engine.types import FloatArray, IndexArray, KernelRows, SimdVector

# An accumulator has one row per cluster: d sums, then these statistics, indexed from the end.
# SQUARES is the weighted sum of squared distances to the anchor.
STATISTIC_COUNT = 6
ROW_COUNT, MASS, SQUARES, REMOVED_MASS, REMOVED_SQUARES, CHANGE_COUNT = range(-STATISTIC_COUNT, 0)
# Tasks. RELOCATE is done in Python; LABEL is an assignment that no update follows.
ASSIGN, RECOMPUTE, RELOCATE, LABEL, SCORE, DONE = range(6)
# Indices into `UpdateState.status`. The anchors of sparse rows stay zero until ANCHORED is set.
TASK, ITERATION_COUNT, CONVERGED, ANCHORED = range(4)
MAX_CANCELLATION = 1e4  # Maximum ratio of the terms of a cluster's sums to its mean.
MAX_SQUARES_RATIO = 1e12  # Maximum ratio of the squared terms of all sums to the SSE.
NO_OFFSETS = np.empty(0)


class UpdateState(NamedTuple):
    centers: FloatArray  # (k, d) float64. With `offsets` added, they are values of the dtype of X.
    offsets: FloatArray  # (d,) if they were subtracted from X, or else empty.
    anchors: FloatArray  # (k, d)
    totals: FloatArray  # The accumulator of all rows. After SCORE, column 0 is the cluster's SSE.
    status: IndexArray
    max_iter: int
    tol: float
    is_float32: bool

    def get_centers(self) -> FloatArray:
        """Return a copy of the centers in the coordinates and the dtype of the original X."""
        centers = self.centers + self.offsets if self.offsets.size else self.centers
        return centers.astype(np.float32 if self.is_float32 else np.float64)


def create_update_state(
    centers: FloatArray, dtype: np.dtype, is_anchored: bool, max_iter: int, tol: float
) -> UpdateState:
    centers, status = centers.astype(np.float64, "C"), np.zeros(4, np.int64)
    anchors = centers.copy() if is_anchored else np.zeros(centers.shape)
    totals = np.zeros((len(centers), centers.shape[1] + STATISTIC_COUNT))
    status[ANCHORED] = is_anchored
    options = min(int(max_iter), 2**31), float(tol), dtype == np.float32
    return UpdateState(centers, NO_OFFSETS, anchors, totals, status, *options)


@inline_kernel
def _round_to_dtype(state: UpdateState, values: SimdVector, column: int) -> SimdVector:
    """Round up to 8 coordinates of a center, from `column` on, as the original X would."""
    offsets = simd.broadcast(0.0, 8)
    if state.offsets.size:
        offsets = simd.load_partial(state.offsets, column, state.offsets.size - column, 8)
    values = values + offsets
    if state.is_float32:
        values = simd.convert(simd.convert(values, np.float32), np.float64)
    return values - offsets


@inline_kernel
def accumulate_row(
    X: KernelRows, row: int, weight: float, anchors: FloatArray, totals: FloatArray, cluster: int
) -> None:
    """Add a row to a cluster's accumulator, or remove it if `weight` is negative."""
    squares = weight * add_row(X, row, weight, anchors, totals, cluster)
    totals[cluster, ROW_COUNT] += math.copysign(1.0, weight)
    totals[cluster, MASS] += weight
    totals[cluster, SQUARES] += squares
    totals[cluster, CHANGE_COUNT] += 1
    if weight < 0:
        totals[cluster, REMOVED_MASS] -= weight
        totals[cluster, REMOVED_SQUARES] -= squares


@internal_kernel
def _move_to_mean(state: UpdateState, cluster: int) -> tuple[bool, float, float]:
    """Move a center to its cluster's mean.

    Returns whether the mean is accurate relative to its norm, the cluster's approximate SSE, and
    the squared terms that a new anchor would remove from its sums.
    """
    totals, anchor, center = state.totals[cluster], state.anchors[cluster], state.centers[cluster]
    mass, d = totals[MASS], center.size
    if not totals[REMOVED_MASS] <= MAX_CANCELLATION * mass:
        return False, 0.0, 0.0
    anchor_norm = mean_norm = mean_shift = center_shift = simd.broadcast(0.0, 8)
    for column in range(0, d, 8):
        base = simd.load_partial(anchor, column, d - column, 8)
        sums = simd.load_partial(totals, column, d - column, 8)
        # The first form is exact for a constant column, and the second for integers.
        is_near = simd.absolute(sums) <= simd.absolute(base) * (1e-8 * mass)
        shift = sums / mass
        mean = simd.where(is_near, base + shift, (base * mass + sums) / mass)
        mean = _round_to_dtype(state, mean, column)
        simd.store_partial(center, column, d - column, mean)
        anchor_norm, mean_norm = simd.fma(base, base, anchor_norm), simd.fma(mean, mean, mean_norm)
        mean_shift = simd.fma(shift, shift, mean_shift)
        center_shift = simd.fma(mean - base, mean - base, center_shift)
    terms = totals[REMOVED_SQUARES] + simd.reduce_sum(anchor_norm) * (mass + totals[REMOVED_MASS])
    is_accurate = not terms > MAX_CANCELLATION**2 * simd.reduce_sum(mean_norm) * mass
    sse = abs(totals[SQUARES] - mass * simd.reduce_sum(mean_shift))
    return is_accurate, sse, totals[REMOVED_SQUARES] + mass * simd.reduce_sum(center_shift)


@inline_kernel
def _reduce_accumulators(totals: FloatArray, accumulators: FloatArray, cluster: int) -> None:
    """Add the chunks' accumulators for one cluster to `totals` in order, and clear them."""
    for chunk in range(len(accumulators)):
        if accumulators[chunk, cluster, CHANGE_COUNT]:
            total, partial = totals[cluster], accumulators[chunk, cluster]
            for column in range(total.size):
                total[column], partial[column] = total[column] + partial[column], 0


@inline_kernel
def _reset_sums(state: UpdateState) -> None:
    """Clear the totals and anchor each cluster at its center."""
    k, d = state.centers.shape
    for cluster in range(k):
        for column in range(d + STATISTIC_COUNT):
            state.totals[cluster, column] = 0
        for column in range(d if state.status[ANCHORED] else 0):
            state.anchors[cluster, column] = state.centers[cluster, column]


@internal_kernel
def finish_task(state: UpdateState, accumulators: FloatArray, old_centers: FloatArray) -> None:
    """Consume the accumulators of the current task, update the centers, and set the next task."""
    totals, status, k = state.totals, state.status, len(old_centers)
    task, has_changes, has_empty = status[TASK], False, False
    for cluster in range(k):
        if task == SCORE:
            totals[cluster, 0] = 0
        _reduce_accumulators(totals, accumulators, cluster)
        has_changes |= totals[cluster, CHANGE_COUNT] > 0
        has_empty |= totals[cluster, ROW_COUNT] == 0
    status[ITERATION_COUNT] += task == ASSIGN
    if task == SCORE or (task == ASSIGN and has_empty):
        status[TASK] = DONE if task == SCORE else RELOCATE
        return
    if task == LABEL or not has_changes:
        status[TASK] = SCORE
        status[CONVERGED] |= not has_changes and not (task == LABEL and has_empty)
        return
    is_accurate, squared_shift, sse, removable_squares = True, 0.0, 0.0, 0.0
    for cluster in range(k):
        if totals[cluster, CHANGE_COUNT] and totals[cluster, ROW_COUNT]:
            is_mean_accurate, cluster_sse, squares = _move_to_mean(state, cluster)
            is_accurate &= is_mean_accurate
            sse, removable_squares = sse + cluster_sse, removable_squares + squares
            if state.tol:
                squared_shift += compute_squared_distance(
                    state.centers, cluster, old_centers, cluster
                )
        totals[cluster, CHANGE_COUNT] = 0
    # An error that is small relative to a huge column can still exceed the clusters' radii.
    if removable_squares > MAX_SQUARES_RATIO * sse:
        is_accurate, status[ANCHORED] = False, True
    if is_accurate:
        status[CONVERGED] = state.tol > 0 and squared_shift <= state.tol
        is_last = status[CONVERGED] or status[ITERATION_COUNT] >= state.max_iter
        status[TASK] = LABEL if is_last else ASSIGN
    else:
        status[TASK] = RECOMPUTE
        _reset_sums(state)
