"""The strategy for many columns and centers: one lower bound per row and group of centers.

The groups are those of Yinyang k-means (Ding et al., ICML 2015; unverified), sized to fill SIMD
vectors. Bounds are stored with the cumulative drift added, so a valid bound is never rewritten.
"""

import math
from typing import NamedTuple

import numpy as np

from kmresearch.engine.quantization import (
    BLOCK_ROWS,
    Codebook,
    Quantized,
    allocate_quantized,
    compute_lower_bounds,
    compute_upper_bound,
    create_codebook,
    derive_upper_bound,
    quantize_center,
    quantize_row,
)
from kmresearch.engine.rows import Centers, compute_row_error, prefetch_row
from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import inline_kernel, internal_kernel
from kmresearch.engine.runtime.simd import LANES, allocate_aligned, round_up
from kmresearch.engine.strategy import (
    INFINITY,
    MAX_FINITE,
    ROUND_DOWN,
    ROUND_UP,
    Batch,
    add_drift,
    assign_batch,
    update_centers,
)
from kmresearch.engine.types import FloatArray, IndexArray

MIN_UPPER_BOUND = 1e-30  # Keeps an upper bound positive in float32.
PREFETCH_DISTANCE = 4  # In rows.


class Workspace(NamedTuple):
    quantized: Quantized  # The batch's rows, unless the strategy stores all rows.
    center_bounds: FloatArray  # (slots, k): lower bounds on squared distances.
    group_bounds: FloatArray  # (slots, groups): lower bounds on distances.
    exact_bounds: FloatArray  # (groups,): distances to centers that were computed and not nearest.
    upper_bounds: FloatArray  # (slots,): on the distance to the assigned center.
    code_indices: IndexArray  # (slots,): the index of each row's code.
    unresolved: IndexArray  # Slots whose stored bounds do not prove their labels.
    queue: IndexArray  # The slots that the current step processes.


class Yinyang(NamedTuple):
    codebook: Codebook
    quantized: Quantized  # All rows, or none if the rows are labeled only once.
    group_size: int
    lower_bounds: FloatArray  # (n, groups), or no rows without pruning.
    upper_bounds: FloatArray  # (n,), likewise.
    group_drift: FloatArray
    center_drift: FloatArray  # (k,)

    def get_batch_size(self) -> int:
        return 256 if self.center_drift.size <= 512 else 128

    def create_workspace(self, batch_size: int) -> Workspace:
        code_count = 0 if self.quantized.norms.size else batch_size
        group_bounds = allocate_aligned((batch_size + 1, self.group_drift.size))
        return Workspace(
            allocate_quantized(code_count, self.quantized.codes.shape[1]),
            # An odd number of vectors per row avoids cache set conflicts.
            allocate_aligned((batch_size, round_up(self.center_drift.size + 1) | LANES)),
            group_bounds,
            group_bounds[batch_size],
            np.empty(batch_size, np.float32),
            *np.zeros((3, batch_size + BLOCK_ROWS), np.uint32),
        )

    def reset_bounds(self, rows: IndexArray) -> None:
        self.lower_bounds[rows], self.upper_bounds[rows] = 0, np.inf


def create_yinyang(X: FloatArray, centers: FloatArray, prune: bool, labels_only: bool) -> Yinyang:
    n, k = len(X), len(centers)
    codebook = create_codebook(X, centers)
    quantized = allocate_quantized(0 if labels_only else n, codebook.centers.codes.shape[1])
    # The codes and the bounds together use no more memory than X.
    max_groups = max(2, (X.nbytes - quantized.codes.nbytes) // (4 * max(n, 1)))
    group_size = round_up(-(-k // max_groups))
    group_count, bounded_rows = -(-k // group_size), n if prune and not labels_only else 0
    bounds = np.empty((bounded_rows, group_count), np.float32), np.empty(bounded_rows, np.float32)
    drifts = np.zeros(round_up(group_count), np.float32), np.zeros(k, np.float32)
    return Yinyang(codebook, quantized, group_size, *bounds, *drifts)


@inline_kernel
def _get_group_range(strategy: Yinyang, group: int) -> tuple[int, int]:
    start = group * strategy.group_size
    return start, min(start + strategy.group_size, strategy.center_drift.size)


@inline_kernel
def _get_quantized_rows(strategy: Yinyang, workspace: Workspace) -> Quantized:
    return strategy.quantized if strategy.quantized.norms.size else workspace.quantized


@inline_kernel
def _find_min(values: FloatArray, start: int, stop: int) -> float:
    """Return the minimum of `values.flat[start:stop]`, with `stop` rounded up to whole vectors."""
    minima = simd.load(values, start, LANES)
    while start + LANES < stop:
        start += LANES
        minima = simd.minimum(simd.load(values, start, LANES), minima)
    return simd.reduce_min(minima)


@inline_kernel
def _find_index(values: FloatArray, start: int, value: float) -> int:
    """Return the first index from `start` on that holds `value`, which must be present."""
    while not simd.to_bitmask(simd.load(values, start, LANES) == value):
        start += LANES
    matches = simd.to_bitmask(simd.load(values, start, LANES) == value)
    return start + simd.count_trailing_zeros(matches)


@update_centers.register(Yinyang)
def _update_centers(strategy: Yinyang, centers: Centers, shifts: FloatArray) -> None:
    for group in range(strategy.lower_bounds.shape[1]):
        (start, stop), max_shift = _get_group_range(strategy, group), 0.0
        for center in range(start, stop):
            if shifts[center] > 0:
                quantize_center(strategy.codebook, centers, center)
                shift = shifts[center] if shifts[center] < np.inf else 0.0  # Initial position.
                strategy.center_drift[center] = add_drift(strategy.center_drift[center], shift)
                max_shift = max(max_shift, shift)
        strategy.group_drift[group] = add_drift(strategy.group_drift[group], max_shift)


@inline_kernel
def _load_bounds(
    strategy: Yinyang, row: int, has_bounds: bool, group_bounds: FloatArray, slot: int
) -> float:
    """Load a row's group bounds minus the drift, or zeros, and return their minimum."""
    group_count, infinity = strategy.lower_bounds.shape[1], simd.broadcast(INFINITY, LANES)
    minima = infinity
    for group in range(0, group_count, LANES):
        bounds, remaining = simd.broadcast(np.float32(0), LANES), group_count - group
        if has_bounds:
            offset = row * group_count + group
            stored = simd.load_partial(strategy.lower_bounds, offset, remaining, LANES)
            bounds = simd.maximum(stored - simd.load(strategy.group_drift, group, LANES), 0)
        bounds = simd.where(simd.get_lane_indices(LANES) < remaining, bounds, infinity)
        simd.store(group_bounds, slot * group_bounds.shape[1] + group, bounds)
        minima = simd.minimum(bounds, minima)
    return simd.reduce_min(minima)


@internal_kernel
def _list_unresolved(
    strategy: Yinyang, X: FloatArray, labels: IndexArray, batch: Batch, count: int
) -> int:
    """The global filter: list the slots whose bounds fail even with a tightened upper bound."""
    rows, new_labels, margins, workspace = batch
    k, queue, queued_count, unresolved_count = strategy.center_drift.size, workspace.queue, 0, 0
    for slot in range(count):
        row = rows[slot]
        has_bounds = strategy.upper_bounds.size > 0 and labels[row] < k
        lower, upper = (
            _load_bounds(strategy, row, has_bounds, workspace.group_bounds, slot),
            INFINITY,
        )
        if has_bounds:
            upper = strategy.upper_bounds[row] + strategy.center_drift[labels[row]]
        new_labels[slot], margins[slot] = labels[row], lower - upper if upper < lower else lower
        queue[np.uintp(queued_count)] = slot
        queued_count += not upper < lower
    quantized = _get_quantized_rows(strategy, workspace)
    for position in range(queued_count):
        slot = queue[position]
        later_row = rows[queue[min(position + PREFETCH_DISTANCE, queued_count - 1)]]
        row, label, upper = rows[slot], new_labels[slot], INFINITY
        workspace.code_indices[slot] = index = row if strategy.quantized.norms.size else slot
        if label == k:
            prefetch_row(X, later_row)
            quantize_row(X, row, strategy.codebook.origin, quantized, index)
        else:
            prefetch_row(quantized.codes, later_row)
            square = compute_upper_bound(strategy.codebook, quantized, row, label)
            upper = np.float32(math.sqrt(square) * ROUND_UP + MIN_UPPER_BOUND)
        is_resolved, workspace.upper_bounds[slot] = upper < margins[slot], upper
        margins[slot] -= upper
        if label < k and strategy.upper_bounds.size:
            strategy.upper_bounds[row] = upper - strategy.center_drift[label] * ROUND_DOWN
        workspace.unresolved[np.uintp(unresolved_count)] = slot
        unresolved_count += not is_resolved
    return unresolved_count


@internal_kernel
def _tighten_group(strategy: Yinyang, batch: Batch, unresolved_count: int, group: int) -> None:
    """The group filter: recompute a group's failed bounds, excluding each row's own center."""
    workspace, count = batch.workspace, 0
    queue, center_bounds = workspace.queue, workspace.center_bounds
    for slot in workspace.unresolved[:unresolved_count]:
        queue[np.uintp(count)] = slot
        count += workspace.group_bounds[slot, np.uintp(group)] <= workspace.upper_bounds[slot]
    for padding in range(BLOCK_ROWS if count else 0):
        queue[count + padding] = queue[count - 1]
    quantized = _get_quantized_rows(strategy, workspace)
    start, stop = _get_group_range(strategy, group)
    for first in range(start, stop, LANES):
        slots = queue[: count + BLOCK_ROWS - 1]
        compute_lower_bounds(
            strategy.codebook, quantized, workspace.code_indices, slots, first, center_bounds
        )
    for slot in queue[:count]:
        center_bounds[slot, batch.labels[slot]] = INFINITY
    for slot in queue[:count]:
        offset = slot * center_bounds.shape[1]
        square = _find_min(center_bounds, offset + start, offset + stop)
        workspace.group_bounds[slot, np.uintp(group)] = math.sqrt(max(square, np.float32(0)))


@internal_kernel
def _initialize_labels(strategy: Yinyang, batch: Batch, count: int) -> None:
    """Provisionally assign each unassigned row to the center with the smallest lower bound."""
    workspace = batch.workspace
    quantized = _get_quantized_rows(strategy, workspace)
    for slot in range(count):
        group_bounds, center_bounds = workspace.group_bounds[slot], workspace.center_bounds[slot]
        group = _find_index(group_bounds, 0, _find_min(group_bounds, 0, group_bounds.size))
        start, stop = _get_group_range(strategy, group)
        lower = _find_min(center_bounds, start, stop)
        center, index = _find_index(center_bounds, start, lower), workspace.code_indices[slot]
        upper = derive_upper_bound(strategy.codebook, quantized, index, center, lower)
        if upper < np.inf:
            minima = simd.broadcast(INFINITY, LANES)
            for first in range(start, stop, LANES):
                is_center = simd.get_lane_indices(LANES) == center - first
                others = simd.where(is_center, INFINITY, simd.load(center_bounds, first, LANES))
                minima = simd.minimum(others, minima)
            batch.labels[slot], center_bounds[center] = center, INFINITY
            workspace.upper_bounds[slot] = math.sqrt(upper) * ROUND_UP + MIN_UPPER_BOUND
            group_bounds[group] = math.sqrt(max(simd.reduce_min(minima), np.float32(0)))


@internal_kernel
def _resolve_exact(
    strategy: Yinyang, X: FloatArray, centers: Centers, batch: Batch, slot: int
) -> None:
    """Compute exact distances in order of lower bound, until no other center can be nearer."""
    rows, new_labels, _, workspace = batch
    k, row, label = strategy.center_drift.size, rows[slot], np.intp(new_labels[slot])
    best = compute_row_error(X, row, centers, label) if label < k else np.inf
    group_bounds, center_bounds = workspace.group_bounds[slot], workspace.center_bounds[slot]
    exact_bounds = workspace.exact_bounds
    for first in range(0, group_bounds.size, LANES):
        simd.store(exact_bounds, first, simd.broadcast(MAX_FINITE, LANES))
    while True:
        upper = math.sqrt(best) * ROUND_UP + MIN_UPPER_BOUND
        lower = _find_min(group_bounds, 0, group_bounds.size)
        if lower > upper or lower == INFINITY:
            break
        group = _find_index(group_bounds, 0, lower)
        start, stop = _get_group_range(strategy, group)
        center = _find_index(center_bounds, start, _find_min(center_bounds, start, stop))
        center_bounds[center] = INFINITY
        group_bounds[group] = math.sqrt(max(_find_min(center_bounds, start, stop), np.float32(0)))
        error = compute_row_error(X, row, centers, center)
        if error < best or (error == best and center < label < k):
            label, best, center, error = center, error, label, best
        if center < k:
            group = center // strategy.group_size
            exact_bounds[group] = min(exact_bounds[group], math.sqrt(error))
    for first in range(0, group_bounds.size, LANES):
        bounds = simd.load(group_bounds, first, LANES)
        simd.store(group_bounds, first, simd.minimum(bounds, simd.load(exact_bounds, first, LANES)))
    new_labels[slot], workspace.upper_bounds[slot] = label, upper


@inline_kernel
def _store_bounds(strategy: Yinyang, batch: Batch, slot: int) -> None:
    """Store a row's bounds with the drift added, and set its margin."""
    rows, new_labels, margins, workspace = batch
    row, label, upper = rows[slot], new_labels[slot], workspace.upper_bounds[slot]
    group_count, minima = strategy.lower_bounds.shape[1], simd.broadcast(MAX_FINITE, LANES)
    for group in range(0, group_count, LANES):
        offset = slot * workspace.group_bounds.shape[1] + group
        bounds = simd.minimum(simd.load(workspace.group_bounds, offset, LANES), MAX_FINITE)
        bounds = bounds * ROUND_DOWN
        minima = simd.minimum(bounds, minima)
        bounds = (bounds + simd.load(strategy.group_drift, group, LANES)) * ROUND_DOWN
        offset = row * group_count + group
        simd.store_partial(strategy.lower_bounds, offset, group_count - group, bounds)
    margins[slot] = simd.reduce_min(minima) - upper
    if label < strategy.center_drift.size:
        strategy.upper_bounds[row] = upper - strategy.center_drift[label] * ROUND_DOWN


@assign_batch.register(Yinyang)
def _assign_batch(
    strategy: Yinyang, X: FloatArray, centers: Centers, labels: IndexArray, batch: Batch, count: int
) -> None:
    workspace, queued_count = batch.workspace, 0
    queue, stride = workspace.queue, workspace.group_bounds.shape[1]
    unresolved_count = _list_unresolved(strategy, X, labels, batch, count)
    for group in range(strategy.lower_bounds.shape[1]):
        _tighten_group(strategy, batch, unresolved_count, group)
    if batch.labels[0] == strategy.center_drift.size:
        _initialize_labels(strategy, batch, count)
    for slot in workspace.unresolved[:unresolved_count]:
        lower = _find_min(workspace.group_bounds, slot * stride, (slot + 1) * stride)
        queue[np.uintp(queued_count)] = slot
        queued_count += not lower > workspace.upper_bounds[slot]
    for position in range(queued_count):
        prefetch_row(X, batch.rows[queue[min(position + 2, queued_count - 1)]])
        _resolve_exact(strategy, X, centers, batch, queue[position])
    for slot in workspace.unresolved[: unresolved_count if strategy.upper_bounds.size else 0]:
        _store_bounds(strategy, batch, slot)
