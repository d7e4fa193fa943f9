"""The strategy for few columns or few centers: Hamerly's single bound, vectorized across rows.

With many centers, a batch is sorted spatially, and each tile is compared only with the centers
near its bounding box.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from kmresearch.engine.rows import Centers
from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import inline_kernel, internal_kernel
from kmresearch.engine.runtime.simd import LANES, allocate_aligned, round_up
from kmresearch.engine.runtime.transpose import TILE
from kmresearch.engine.strategy import (
    EPSILON,
    MAX_FINITE,
    MIN_DISTANCE,
    Batch,
    assign_batch,
    assign_exact,
    estimate_origin,
    update_centers,
)
from kmresearch.engine.tiles import compute_tile_distances, fill_tile
from kmresearch.engine.types import FloatArray, IndexArray, SimdVector

# For each lane: the smallest and second-smallest squared distances, and the nearest center.
type TopTwo = tuple[SimdVector, SimdVector, SimdVector]

MIN_BOX_CENTERS = 128  # Minimum k for pruning by bounding box.
RADIUS_FACTOR = 1.6  # Search radius over the minimum needed. The excess yields larger margins.
_EMPTY = np.empty(0, np.uint32)


class Workspace(NamedTuple):
    tile: FloatArray
    box: FloatArray  # (d, 2): the minimum and maximum of each column of the tile.
    candidates: IndexArray  # The centers near the box.
    bucket_starts: IndexArray  # (k,): for the counting sort.
    sort_buffer: IndexArray


class Hamerly(NamedTuple):
    origin: FloatArray
    points: FloatArray  # (k + 1, d): the centers minus the origin, then infinity as padding.
    all_centers: IndexArray  # 0 to k - 1, padded with k.
    # The remaining arrays are empty unless pruning by bounding box is enabled.
    transposed: FloatArray  # (d, k padded): the transpose of `points`.
    ranks: IndexArray  # Each center's position in k-d tree order.
    coarse_centers: IndexArray  # About 2 sqrt(k) centers, evenly spaced in that order.

    def get_batch_size(self) -> int:
        return min(65536, 64 * self.ranks.size) or 1024

    def create_workspace(self, batch_size: int) -> Workspace:
        d, k = self.transposed.shape
        tile = allocate_aligned((d, TILE))
        if not k:
            return Workspace(tile, self.transposed, _EMPTY, _EMPTY, _EMPTY)
        buffers = (np.empty(size, np.uint32) for size in (k + LANES, k, 2 * batch_size))
        return Workspace(tile, np.empty((d, 2), np.float32), *buffers)

    def reset_bounds(self, rows: IndexArray) -> None:
        pass


def create_hamerly(X: FloatArray, centers: FloatArray, prune: bool, labels_only: bool) -> Hamerly:
    (k, d), origin = centers.shape, estimate_origin(centers, X.dtype)
    points, all_centers = np.empty((k + 1, d), np.float32), _list_all_centers(k)
    points[k] = np.inf
    if not (prune and k >= MIN_BOX_CENTERS * (2 if labels_only else 1) and len(X) >= 16 * k):
        return Hamerly(origin, points, all_centers, np.empty((d, 0), np.float32), _EMPTY, _EMPTY)
    order, count = _sort_by_kd_tree(centers), round_up(2 * math.isqrt(k), 4)
    ranks = np.argsort(order).astype(np.uint32)
    coarse_centers = order[(2 * np.arange(count) + 1) * k // (2 * count)].astype(np.uint32)
    transposed = np.full((d, round_up(k)), np.inf, np.float32)
    return Hamerly(origin, points, all_centers, transposed, ranks, coarse_centers)


@functools.lru_cache
def _list_all_centers(k: int) -> IndexArray:
    return np.minimum(np.arange(round_up(k, 4), dtype=np.uint32), k)


def _sort_by_kd_tree(centers: FloatArray) -> IndexArray:
    """Return the indices of the centers in the order of the leaves of a k-d tree."""
    k = len(centers)
    order, positions = np.arange(k), np.arange(k)
    for level in range((k - 1).bit_length() - 1):
        cells, points = (positions << level) // k, centers[order]
        starts = np.searchsorted(cells, np.arange(1 << level))
        widths = np.maximum.reduceat(points, starts) - np.minimum.reduceat(points, starts)
        axes = widths.argmax(axis=1)
        # Odd cells are sorted in reverse, which reduces the distance between adjacent cells.
        keys = points[positions, axes[cells]] * (1 - 2 * (cells & 1))
        order = order[np.lexsort((keys, cells))]
    return order


@update_centers.register(Hamerly)
def _update_centers(strategy: Hamerly, centers: Centers, shifts: FloatArray) -> None:
    for center in range(shifts.size):
        if shifts[center] > 0:
            for column in range(strategy.origin.size):
                value = centers.points[center, column] - strategy.origin[column]
                strategy.points[center, column] = value
                if strategy.ranks.size:
                    strategy.transposed[column, center] = value


@inline_kernel
def _update_top_two(top: TopTwo, squares: SimdVector, center: int) -> TopTwo:
    """Non-negative floats order like their bits. Comparing integers spares the float units."""
    (best, second, labels), squares = top, simd.reinterpret(squares, np.int32)
    second = simd.minimum(simd.maximum(best, squares), second)
    return simd.minimum(squares, best), second, simd.where(squares < best, center, labels)


@internal_kernel
def _assign_tile(
    tile: FloatArray,
    points: FloatArray,
    candidates: IndexArray,
    count: int,
    labels: IndexArray,
    margins: FloatArray,
    slot: int,
) -> None:
    """Assign a tile to the first `count` candidates. On entry, `margins` bounds other centers."""
    initial = simd.reinterpret(simd.broadcast(MAX_FINITE, LANES), np.int32)
    low = high = initial, initial, simd.broadcast(candidates[0], LANES)
    for start in range(0, count, 4):
        a, b = candidates[np.uintp(start)], candidates[np.uintp(start + 1)]
        c, d = candidates[np.uintp(start + 2)], candidates[np.uintp(start + 3)]
        to_a, to_b, to_c, to_d = compute_tile_distances(tile, 0, points, a, b, c, d)
        low = _update_top_two(_update_top_two(low, to_a[0], a), to_b[0], b)
        low = _update_top_two(_update_top_two(low, to_c[0], c), to_d[0], d)
        high = _update_top_two(_update_top_two(high, to_a[1], a), to_b[1], b)
        high = _update_top_two(_update_top_two(high, to_c[1], c), to_d[1], d)
    # Rounding the inputs adds an error relative to the row's norm; summation, to the distance.
    relative_error = np.float32((points.shape[1] + 16) * EPSILON)
    for half in range(2):
        top, lane = high if half else low, half * LANES
        best, second = simd.reinterpret(top[0], np.float32), simd.reinterpret(top[1], np.float32)
        norms = simd.broadcast(np.float32(0), LANES)
        for column in range(points.shape[1]):
            norms = norms + simd.absolute(simd.load(tile, column * TILE + lane, LANES))
        lower = simd.minimum(simd.sqrt(second), simd.load(margins, slot + lane, LANES))
        error = simd.fma(lower, 2 * relative_error, simd.fma(norms, 6 * EPSILON, MIN_DISTANCE))
        simd.store(margins, slot + lane, lower - simd.sqrt(best) - error)
        simd.store(labels, slot + lane, top[2])


@internal_kernel
def _list_candidates(
    transposed: FloatArray,
    workspace: Workspace,
    k: int,
    labels: IndexArray,
    margins: FloatArray,
    slot: int,
) -> int:
    """List the centers near the tile's box, and store a lower bound for the others in `margins`."""
    tile, box, candidates = workspace.tile, workspace.box, workspace.candidates
    errors = simd.broadcast(np.float32(0), TILE)
    for column in range(len(transposed)):
        values = simd.load(tile, column * TILE, TILE)
        deltas = values - simd.gather(transposed[column], simd.load(labels, slot, TILE))
        errors = simd.fma(deltas, deltas, errors)
        box[column, 0], box[column, 1] = simd.reduce_min(values), simd.reduce_max(values)
    squared_radius, count = min(RADIUS_FACTOR**2 * simd.reduce_max(errors), MAX_FINITE), 0
    min_excluded = simd.broadcast(MAX_FINITE, LANES)
    for start in range(0, k, LANES):
        squares = simd.broadcast(np.float32(0), LANES)
        for column in range(len(transposed)):
            points = simd.load(transposed, column * transposed.shape[1] + start, LANES)
            excess = points - simd.minimum(simd.maximum(points, box[column, 0]), box[column, 1])
            squares = simd.fma(excess, excess, squares)
        is_near = squares <= squared_radius
        min_excluded = simd.where(is_near, min_excluded, simd.minimum(squares, min_excluded))
        count = simd.compress_store(candidates, count, simd.to_bitmask(is_near), start)
    simd.store(candidates, count, simd.broadcast(np.uint32(k), 4))
    simd.store(margins, slot, simd.sqrt(simd.broadcast(simd.reduce_min(min_excluded), TILE)))
    return count


@internal_kernel
def _sort_by_rank(
    ranks: IndexArray, rows: IndexArray, labels: IndexArray, count: int, workspace: Workspace
) -> None:
    """Counting sort of the first `count` rows and labels by `ranks[label]`."""
    starts, buffer = workspace.bucket_starts, workspace.sort_buffer
    for rank in range(starts.size):
        starts[rank] = 0
    for slot in range(count):
        buffer[2 * slot], buffer[2 * slot + 1] = rows[slot], labels[slot]
        starts[ranks[labels[slot]]] += 1
    total = 0
    for rank in range(starts.size):
        starts[rank], total = total, total + starts[rank]
    for slot in range(count):
        row, label = buffer[2 * slot], buffer[2 * slot + 1]
        target = starts[ranks[label]]
        starts[ranks[label]], rows[target], labels[target] = target + 1, row, label


@assign_batch.register(Hamerly)
def _assign_batch(
    strategy: Hamerly, X: FloatArray, centers: Centers, labels: IndexArray, batch: Batch, count: int
) -> None:
    rows, new_labels, margins, workspace = batch
    k, d = centers.points.shape
    uses_boxes, has_labels = strategy.ranks.size > 0, labels[rows[0]] < k
    # Unassigned rows are first assigned to the coarse centers, so that they can be sorted.
    for sweep in range(2 if uses_boxes and not has_labels else 1):
        is_sorted, box_cost = uses_boxes and (has_labels or sweep == 1), 0
        defaults = strategy.coarse_centers if uses_boxes and not is_sorted else strategy.all_centers
        if is_sorted:
            for slot in range(count if has_labels else 0):
                new_labels[slot] = labels[rows[slot]]
            _sort_by_rank(strategy.ranks, rows, new_labels, count, workspace)
        for slot in range(count, count + 2 * TILE):
            rows[slot], new_labels[slot] = rows[count - 1], new_labels[count - 1]
        for start in range(0, count, TILE):
            fill_tile(X, rows, start, strategy.origin, workspace.tile, 0)
            if X.size > 1 << 18:
                for slot in range(start + TILE, start + 2 * TILE):
                    simd.prefetch(X, rows[np.uintp(slot)] * d)
                    simd.prefetch(X, rows[np.uintp(slot)] * d + d - 1)
            simd.store(margins, start, simd.broadcast(MAX_FINITE, TILE))
            candidates, size = defaults, defaults.size
            # Boxes are abandoned for the batch once they exclude too few centers.
            if is_sorted and box_cost < k * (8 + start / TILE * 0.7):
                candidates = workspace.candidates
                size = _list_candidates(
                    strategy.transposed, workspace, k, new_labels, margins, start
                )
                box_cost += size if size < 0.7 * k else 3 * k
            _assign_tile(
                workspace.tile, strategy.points, candidates, size, new_labels, margins, start
            )
    for start in range(0, count, LANES):
        unproven = ~simd.to_bitmask(simd.load(margins, start, LANES) > 0)
        unproven &= (1 << min(LANES, count - start)) - 1
        while unproven:
            slot, unproven = start + simd.count_trailing_zeros(unproven), unproven & (unproven - 1)
            new_labels[slot], margins[slot] = assign_exact(X, rows[slot], centers)
