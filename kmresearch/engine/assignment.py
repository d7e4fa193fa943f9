"""Lloyd's assignment step: perform the current task on one chunk of rows.

A row keeps its label while its margin exceeds the drift of the centers (Hamerly, SDM 2010;
unverified). Margins are stored with the cumulative drift added, so testing one needs no write.
"""

import math
from typing import NamedTuple

import numpy as np

from kmresearch.engine.rows import Centers, compute_row_error, compute_squared_distance
from kmresearch.engine.runtime import parallel, simd
from kmresearch.engine.runtime.jit import inline_kernel, internal_kernel
from kmresearch.engine.runtime.simd import LANES
from kmresearch.engine.runtime.transpose import TILE
from kmresearch.engine.strategy import (
    ROUND_DOWN,
    Batch,
    Strategy,
    add_drift,
    assign_batch,
    update_centers,
)
from kmresearch.engine.types import FloatArray, IndexArray, KernelRows
from kmresearch.engine.update import (
    ANCHORED,
    ASSIGN,
    CHANGE_COUNT,
    DONE,
    LABEL,
    RECOMPUTE,
    RELOCATE,
    SCORE,
    TASK,
    UpdateState,
    accumulate_row,
    finish_task,
)

BATCH_PADDING = 2 * TILE + LANES  # Slots beyond the last row that kernels may overwrite.
# Run modes: how much work is done before control returns to Python.
ALL_ITERATIONS, ONE_ITERATION, ONE_TASK, LABELS_ONLY = range(4)
# Indices into `LloydJob.flags`. OVERFLOWED is set if a row has no finite distance.
MODE, STARTED, OVERFLOWED = range(3)


class LloydJob(NamedTuple):
    X: KernelRows
    weights: FloatArray  # (n,), or empty for unit weights.
    labels: IndexArray  # (n,)
    margins: FloatArray  # (n,), or empty without pruning.
    drift: FloatArray  # For each label, the cumulative decrease of margins; then padding.
    shifts: FloatArray  # (k,): each center's last movement, infinite in the first iteration.
    centers: Centers  # The centers of the current assignment.
    strategy: Strategy
    accumulators: FloatArray  # One for each chunk.
    update: UpdateState
    flags: IndexArray


@internal_kernel
def _apply_center_updates(job: LloydJob) -> None:
    """Copy the updated centers, and add their shifts to the drift."""
    points, updated, shifts = job.centers.points, job.update.centers, job.shifts
    is_initialized = job.drift[-1] > 0
    max_shift = second_shift = 0.0
    for center in range(shifts.size):
        shift = min(math.sqrt(compute_squared_distance(points, center, updated, center)), 1e300)
        for column in range(points.shape[1]):
            points[center, column] = updated[center, column]
        shifts[center] = shift if is_initialized else np.inf
        second_shift, max_shift = max(second_shift, min(max_shift, shift)), max(max_shift, shift)
    for center in range(shifts.size if is_initialized else 0):
        other_shift = second_shift if shifts[center] == max_shift else max_shift
        job.drift[center] = add_drift(job.drift[center], shifts[center] + other_shift)
    job.drift[-1] = np.inf
    update_centers(job.strategy, job.centers, shifts)


@internal_kernel
def _list_violated_bounds(
    labels: IndexArray,
    margins: FloatArray,
    drift: FloatArray,
    k: int,
    row: int,
    stop: int,
    rows: IndexArray,
) -> tuple[int, int]:
    """Fill `rows` with those whose margin is used up. Return their count and the next row."""
    capacity, count = rows.size - BATCH_PADDING, 0
    has_margins, first_drifts = margins.size > 0 and labels[row] < k, simd.load(drift, 0, LANES)
    while row < stop and count < capacity:
        violated = (1 << min(LANES, stop - row)) - 1
        if has_margins and row + LANES <= stop:
            own = simd.load(labels, row, LANES)
            drifts = simd.shuffle(first_drifts, own) if k <= LANES else simd.gather(drift, own)
            violated ^= simd.to_bitmask(simd.load(margins, row, LANES) > drifts)
        count = simd.compress_store(rows, count, violated, row)
        row += LANES
    return count, row


@internal_kernel
def accumulate_changes(
    X: KernelRows,
    weights: FloatArray,
    labels: IndexArray,
    rows: IndexArray,
    old_labels: IndexArray,
    update: UpdateState,
    accumulator: FloatArray,
) -> None:
    """Accumulate the moves of `rows` from `old_labels` (by slot) to `labels` (by row)."""
    k = len(update.anchors)
    anchors = update.anchors[: k if update.status[ANCHORED] else 0]
    for slot in range(rows.size):
        row = rows[slot]
        weight = weights[row] if weights.size else 1.0
        if labels[row] < k:
            accumulate_row(X, row, weight, anchors, accumulator, labels[row])
        if old_labels[slot] < k:
            accumulate_row(X, row, -weight, anchors, accumulator, old_labels[slot])


@inline_kernel
def _store_labels(job: LloydJob, batch: Batch, count: int) -> int:
    """Store a batch's results. Leave only the changed rows in it, with their old labels."""
    changed_count = 0
    for slot in range(count):
        row, label = batch.rows[slot], batch.labels[slot]
        old_label, job.labels[row] = job.labels[row], label
        if job.margins.size:
            job.margins[row] = (batch.margins[slot] + job.drift[label]) * ROUND_DOWN
        batch.rows[np.uintp(changed_count)], batch.labels[np.uintp(changed_count)] = row, old_label
        changed_count += old_label != label
        if label == job.shifts.size:
            job.flags[OVERFLOWED] = 1
    return changed_count


@parallel.process_chunk.register(LloydJob)
def _process_chunk(job: LloydJob, batch: Batch, chunk: int, control: IndexArray) -> None:
    X, weights, labels, rows, k = job.X, job.weights, job.labels, batch.rows, job.shifts.size
    accumulator, task = job.accumulators[chunk], job.update.status[TASK]
    row = labels.size * chunk // len(job.accumulators)
    stop = labels.size * (chunk + 1) // len(job.accumulators)
    if not job.flags[STARTED] or task == RELOCATE:
        return
    if task == SCORE:
        for index in range(np.uintp(row), np.uintp(stop)):
            error = compute_row_error(X, np.intp(index), job.centers, labels[index])
            accumulator[labels[index], 0] += error * weights[index] if weights.size else error
            accumulator[labels[index], CHANGE_COUNT] = 1
        return
    while row < stop and not (parallel.is_cancelled(control) or job.flags[OVERFLOWED]):
        if task == RECOMPUTE:
            count = min(stop - row, rows.size)
            for slot in range(count):
                rows[slot], batch.labels[slot] = row + slot, k
            row += count
        else:
            count, row = _list_violated_bounds(labels, job.margins, job.drift, k, row, stop, rows)
            if count:
                assign_batch(job.strategy, X, job.centers, labels, batch, count)
            count = _store_labels(job, batch, count)
        if job.flags[MODE] != LABELS_ONLY:
            accumulate_changes(
                X, weights, labels, rows[:count], batch.labels, job.update, accumulator
            )


@parallel.reduce_chunks.register(LloydJob)
def _reduce_chunks(job: LloydJob, batch: Batch) -> bool:
    mode, status = job.flags[MODE], job.update.status
    if job.flags[STARTED]:
        if mode >= ONE_TASK or job.flags[OVERFLOWED]:
            return False
        finish_task(job.update, job.accumulators, job.centers.points)
        if status[TASK] in (RELOCATE, DONE) or (
            mode == ONE_ITERATION and status[TASK] != RECOMPUTE
        ):
            return False
    job.flags[STARTED] = 1
    if status[TASK] == ASSIGN or status[TASK] == LABEL:
        _apply_center_updates(job)
    return True
