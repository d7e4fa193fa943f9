"""The distance kernel: from a tile of rows, one per SIMD lane, to a chunk of rows."""

from typing import NamedTuple

import numpy as np

from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import inline_kernel, internal_kernel
from kmresearch.engine.runtime.simd import LANES, broadcast_like, load_row
from kmresearch.engine.types import FloatArray, IndexArray, SimdVector

METRICS = "euclidean", "manhattan", "cosine", "precomputed"
EUCLIDEAN, MANHATTAN, COSINE, PRECOMPUTED = range(4)
CHUNK_SIZE = 64  # Rows per kernel call, so that their distances stay in the L1 cache.
UNROLL = 8 if LANES == 16 else 4  # Rows whose accumulators fit in the SIMD registers.

type FourVectors = tuple[SimdVector, SimdVector, SimdVector, SimdVector]
type FourIndices = tuple[np.uintp, np.uintp, np.uintp, np.uintp]


class MetricSpace(NamedTuple):
    """Rows and the metric between them."""

    values: FloatArray  # (n, d). For PRECOMPUTED, `[i, j]` is the distance from row i to medoid j.
    metric: int  # An index into METRICS.


class Tiles(NamedTuple):
    """One thread's buffers for tiles of `width` rows, and for one tile's distances to a chunk."""

    columns: FloatArray  # (tile count, d, width)
    rows: IndexArray  # (tile count, width)
    distances: FloatArray  # (CHUNK_SIZE, width)
    lane_indices: FloatArray  # (width,): 0, 1, 2, ...


def get_tile_width(space: MetricSpace) -> int:
    """Return the number of rows per tile, which fill two SIMD registers."""
    return 8 * LANES // space.values.itemsize


def allocate_tiles(space: MetricSpace, count: int = 1) -> Tiles:
    """Allocate one thread's buffers for `count` tiles."""
    width, dtype = get_tile_width(space), space.values.dtype
    d = 0 if space.metric == PRECOMPUTED else space.values.shape[1]
    columns = simd.allocate_aligned((count, d, width), dtype)
    distances = simd.allocate_aligned((CHUNK_SIZE, width), dtype)
    rows = np.zeros((count, width), np.intp)
    return Tiles(columns, rows, distances, np.arange(width, dtype=dtype))


def estimate_tile_cost(space: MetricSpace) -> float:
    """Estimate the nanoseconds for the distances from one tile to one row."""
    return 30 if space.metric == PRECOMPUTED else (3 + 0.3 * space.values.shape[1])


@internal_kernel
def pack_tiles(space: MetricSpace, rows: IndexArray, tiles: Tiles) -> None:
    """Transpose as many of `rows` as fit into `tiles`. Unused lanes repeat the last row."""
    count, d, width = tiles.columns.shape
    for tile in range(count):
        for lane in range(width):
            row = tiles.rows[tile, lane] = rows[min(tile * width + lane, rows.size - 1)]
            for column in range(d):
                tiles.columns[tile, column, lane] = space.values[row, column]


@inline_kernel
def accumulate_norm(sums: SimdVector, differences: SimdVector, is_squared: bool) -> SimdVector:
    """Add the squares or the magnitudes of `differences` to `sums`."""
    if is_squared:
        return simd.fma(differences, differences, sums)
    return sums + simd.absolute(differences)


@inline_kernel
def _get_four_rows(rows: IndexArray, start: int) -> FourIndices:
    """Return `rows[start : start + 4]`, repeating the last row past the end."""
    last = rows.size - 1
    a, b = np.uintp(rows[min(start, last)]), np.uintp(rows[min(start + 1, last)])
    return a, b, np.uintp(rows[min(start + 2, last)]), np.uintp(rows[min(start + 3, last)])


@inline_kernel
def _accumulate_four_rows(
    sums: FourVectors,
    values: SimdVector,
    X: FloatArray,
    rows: FourIndices,
    column: int,
    is_squared: bool,
) -> FourVectors:
    return (
        accumulate_norm(sums[0], values - X[rows[0], column], is_squared),
        accumulate_norm(sums[1], values - X[rows[1], column], is_squared),
        accumulate_norm(sums[2], values - X[rows[2], column], is_squared),
        accumulate_norm(sums[3], values - X[rows[3], column], is_squared),
    )


@inline_kernel
def _sum_columns(
    X: FloatArray, columns: FloatArray, rows: IndexArray, start: int, is_squared: bool
) -> tuple[FourVectors, FourVectors]:
    low_rows, high_rows = _get_four_rows(rows, start), _get_four_rows(rows, start + 4)
    zero = broadcast_like(0, columns)
    low = high = zero, zero, zero, zero
    for column in range(X.shape[1]):
        values = load_row(columns, column)
        low = _accumulate_four_rows(low, values, X, low_rows, column, is_squared)
        if UNROLL == 8:
            high = _accumulate_four_rows(high, values, X, high_rows, column, is_squared)
    return low, high


@inline_kernel
def _store_four_rows(out: FloatArray, start: int, sums: FourVectors, take_root: bool) -> None:
    a, b, c, d = sums
    if take_root:
        a, b, c, d = simd.sqrt(a), simd.sqrt(b), simd.sqrt(c), simd.sqrt(d)
    simd.store(out, start * out.shape[1], a)
    simd.store(out, (start + 1) * out.shape[1], b)
    simd.store(out, (start + 2) * out.shape[1], c)
    simd.store(out, (start + 3) * out.shape[1], d)


@internal_kernel
def compute_tile_distances(
    space: MetricSpace, tiles: Tiles, tile: int, X: FloatArray, rows: IndexArray
) -> None:
    """Set `tiles.distances[i, lane]` to the distance from `X[rows[i]]` to that lane of `tile`.

    Subtracting before multiplying avoids cancellation. No sum depends on the vector width.
    """
    out, columns, width = tiles.distances, tiles.columns[tile], tiles.distances.shape[1]
    if space.metric == PRECOMPUTED:
        for index in range(rows.size):
            for lane in range(width):
                out[index, lane] = X[np.uintp(rows[index]), np.uintp(tiles.rows[tile, lane])]
        return
    for start in range(0, rows.size, UNROLL):
        if space.metric == MANHATTAN:
            sums = _sum_columns(X, columns, rows, start, False)
        else:
            sums = _sum_columns(X, columns, rows, start, True)
        _store_four_rows(out, start, sums[0], space.metric == EUCLIDEAN)
        if UNROLL == 8 and start + 4 < rows.size:
            _store_four_rows(out, start + 4, sums[1], space.metric == EUCLIDEAN)
