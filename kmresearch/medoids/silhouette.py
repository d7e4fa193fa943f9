"""Silhouette coefficients in O(n) memory, from the distance kernel of k-medoids."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import nonallocating_kernel
from kmresearch.engine.runtime.thread_pool import MAX_TASK_NS, map_ranges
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
from kmresearch.medoids.metric_space import convert_to_float32, create_space

MAX_BLOCK_TILES = 16  # A block of tiles shares one pass over the other rows.
MAX_BLOCK_COLUMNS = 4096  # Summed over a block's tiles, so that they stay in the L2 cache.
BATCH_SIZE = 32  # Blocks processed concurrently. Each holds one sum per row.
MAX_NORM_RATIO = 32  # float32 is accurate enough for a norm below this times the mean distance.


class Clusters(NamedTuple):
    """Rows sorted by cluster: cluster j is `order[bounds[j] : bounds[j + 1]]`."""

    labels: IndexArray
    order: IndexArray
    bounds: IndexArray


class _Buffers(NamedTuple):
    chunk_sums: FloatArray  # (CHUNK_SIZE, width): a chunk's distances, summed over the tiles.
    block_sums: FloatArray  # (tile count * width,): a block's distances, summed over a cluster.


def group_rows(labels: IndexArray, k: int) -> Clusters:
    """Sort the rows by their `labels`, which range from 0 to k - 1."""
    order = np.argsort(labels.astype(np.min_scalar_type(k)), kind="stable")
    return Clusters(labels, order, np.concatenate([[0], np.bincount(labels).cumsum()]))


def sample_stratified(
    clusters: Clusters, size: int, rng: Generator
) -> tuple[IndexArray, FloatArray]:
    """Return about `size` rows, at least one per cluster, and their inverse probabilities."""
    sizes, groups = np.diff(clusters.bounds), np.split(clusters.order, clusters.bounds[1:-1])
    counts = np.maximum(np.rint(sizes * (size / len(clusters.order))).astype(np.intp), 1)
    samples = [rng.choice(rows, count, False) for rows, count in zip(groups, counts, strict=True)]
    return np.concatenate(samples), np.repeat(sizes / counts, counts)


def count_operations(X: FloatArray, rows: IndexArray | None) -> float:
    """Estimate the cost of `compute_silhouettes`: row pairs times (columns + 10)."""
    return len(X) * (len(X) / 2 if rows is None else len(rows)) * (X.shape[1] + 10)


def compute_silhouettes(
    X: FloatArray, clusters: Clusters, rows: IndexArray | None, metric: str
) -> FloatArray:
    """Return the silhouette coefficients of `rows` (default: all), measured against all rows."""
    space, selected = create_space(X, metric), np.arange(len(X)) if rows is None else rows
    is_large = count_operations(X, rows) > 1e8 and len(selected) > 256
    if is_large and (X.shape[1] > 32 or X.dtype == np.float32):
        fast_space, norms = convert_to_float32(space)
        means = _compute_mean_distances(fast_space, clusters, rows)
        is_inaccurate = means.max(axis=0) * MAX_NORM_RATIO < norms[selected]
        means[:, is_inaccurate] = _compute_mean_distances(space, clusters, selected[is_inaccurate])
    else:
        means = _compute_mean_distances(space, clusters, rows)
    maxima = means.max(axis=0)
    is_defined = (maxima > 0) & (np.diff(clusters.bounds)[clusters.labels[selected]] > 1)
    return np.divide(means[1] - means[0], maxima, out=np.zeros(len(selected)), where=is_defined)


def _compute_mean_distances(
    space: MetricSpace, clusters: Clusters, rows: IndexArray | None
) -> FloatArray:
    """Return the (2, rows) mean distances to a row's own cluster, and to the nearest other one."""
    n, width, sizes = len(clusters.order), get_tile_width(space), np.diff(clusters.bounds)
    # Computing each pair once needs single-cluster tiles, which small clusters leave mostly empty.
    use_symmetry = rows is None and n >= 256 and n > len(sizes) * width
    selected, cost = clusters.order if rows is None else rows, n * estimate_tile_cost(space)
    max_tiles = min(MAX_BLOCK_TILES, MAX_BLOCK_COLUMNS / space.values.shape[1], MAX_TASK_NS / cost)
    tile_count = int(max(1, min(max_tiles, len(selected) / width / 8)))
    bounds = clusters.bounds.tolist() if use_symmetry else [0, len(selected)]
    blocks = [
        slice(start, min(start + tile_count * width, high))
        for low, high in pairwise(bounds)
        for start in range(low, high, tile_count * width)
    ]
    own_sums, other_means = np.zeros(len(selected)), np.full(len(selected), np.inf)
    reverse_sums = np.empty((min(BATCH_SIZE, len(blocks)), n * use_symmetry))
    cluster_sums = np.zeros(n * use_symmetry)

    def process_range(start: int, stop: int) -> None:
        tiles = allocate_tiles(space, tile_count)
        chunk_sums = simd.allocate_aligned((CHUNK_SIZE, width), space.values.dtype)
        buffers = _Buffers(chunk_sums, np.zeros(tile_count * width))
        for block, sums in zip(batch[start:stop], reverse_sums[start:stop], strict=True):
            offset = block.start * use_symmetry
            outputs = own_sums[block], other_means[block], sums
            _sum_block_distances(space, clusters, selected[block], offset, tiles, buffers, *outputs)

    for index in range(0, len(blocks), BATCH_SIZE):
        batch = blocks[index : index + BATCH_SIZE]
        block_cost = cost * tile_count * (1 - use_symmetry * batch[0].start / n)
        map_ranges(process_range, len(batch), block_cost)
        for block, sums in zip(batch, reverse_sums, strict=False) if use_symmetry else ():
            cluster = clusters.labels[selected[block.start]]
            end = bounds[cluster + 1]
            own_sums[block.stop : end] += sums[block.stop : end]
            cluster_sums[end:] += sums[end:]
            if block.stop == end:
                cluster_means = cluster_sums[end:] / sizes[cluster]
                other_means[end:] = np.minimum(other_means[end:], cluster_means)
                cluster_sums[end:] = 0
    means = np.stack([own_sums / np.maximum(sizes - 1, 1)[clusters.labels[selected]], other_means])
    if rows is None:
        means[:, selected] = means.copy()
    return means


@nonallocating_kernel
def _sum_block_distances(
    space: MetricSpace,
    clusters: Clusters,
    block: IndexArray,
    offset: int,
    tiles: Tiles,
    buffers: _Buffers,
    own_sums: FloatArray,
    other_means: FloatArray,
    reverse_sums: FloatArray,
) -> None:
    """Accumulate the distances from the rows of `block` to those of `clusters.order[offset:]`.

    `own_sums` and `other_means` have one entry per row of `block`. Unless it is empty,
    `reverse_sums[i]` receives the sum of the distances from `clusters.order[i]` to `block`.
    """
    (labels, order, bounds), (chunk_sums, block_sums) = clusters, buffers
    out, width = tiles.distances, tiles.distances.shape[1]
    tile_count = (block.size + width - 1) // width
    zero, one = simd.broadcast_like(0, out), simd.broadcast_like(1, out)
    pack_tiles(space, block, tiles)
    for cluster in range(labels[order[offset]], bounds.size - 1):
        stop = bounds[cluster + 1]
        for start in range(max(offset, bounds[cluster]), stop, CHUNK_SIZE):
            rows = order[start : min(start + CHUNK_SIZE, stop)]
            for tile in range(tile_count):
                compute_tile_distances(space, tiles, tile, space.values, rows)
                is_used = simd.load_row(tiles.lane_indices, 0) < block.size - tile * width
                mask, tile_sums = simd.where(is_used, one, zero), zero
                for index in range(rows.size):
                    distances = simd.load_row(out, index)
                    tile_sums = tile_sums + distances
                    row_sums = simd.fma(distances, mask, simd.load_row(chunk_sums, index))
                    simd.store(chunk_sums, index * width, row_sums)
                simd.store(out, 0, tile_sums)
                for lane in range(width):
                    block_sums[np.uintp(tile * width + lane)] += out[0, lane]
            for index in range(rows.size):
                if reverse_sums.size:
                    reverse_sums[start + index] = simd.reduce_sum(simd.load_row(chunk_sums, index))
                simd.store(chunk_sums, index * width, zero)
        inverse_size = 1 / (stop - bounds[cluster])
        for index in range(block.size):
            if labels[block[index]] == cluster:
                own_sums[index] += block_sums[index]
            else:
                other_means[index] = min(other_means[index], block_sums[index] * inverse_size)
        for index in range(tile_count * width):
            block_sums[index] = 0
