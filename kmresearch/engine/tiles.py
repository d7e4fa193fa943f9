"""Tiles: `TILE` rows in float32, transposed so that one vector holds one column of many rows."""

import numpy as np

from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import inline_kernel, internal_kernel
from kmresearch.engine.runtime.simd import LANES
from kmresearch.engine.runtime.transpose import TILE, transpose_block
from kmresearch.engine.types import FloatArray, IndexArray, SimdVector

type TileVectors = tuple[SimdVector, SimdVector]  # One value for each row of a tile.


@internal_kernel
def fill_tile(
    X: FloatArray, rows: IndexArray, start: int, origin: FloatArray, tiles: FloatArray, offset: int
) -> None:
    """Store the tile of `X[rows[start : start + TILE]] - origin` at `tiles.flat[offset]`."""
    d = X.shape[1]
    width = 8 if d >= 8 else 4 if d >= 4 else 2 if d >= 2 else 1
    for lane in range(0, TILE, LANES):
        copied_count = 0
        while copied_count < d:
            column = min(copied_count, d - width)  # The last block overlaps the previous one.
            first, target = start + lane, offset + column * TILE + lane
            if width == 8:
                transpose_block(X, rows, first, origin, column, tiles, target, 8)
            elif width == 4:
                transpose_block(X, rows, first, origin, column, tiles, target, 4)
            elif width == 2:
                transpose_block(X, rows, first, origin, column, tiles, target, 2)
            else:
                transpose_block(X, rows, first, origin, column, tiles, target, 1)
            copied_count += width


@inline_kernel
def _add_squares(sums: TileVectors, low: SimdVector, high: SimdVector, value: float) -> TileVectors:
    low, high = low - value, high - value
    return simd.fma(low, low, sums[0]), simd.fma(high, high, sums[1])


@inline_kernel
def compute_tile_distances(
    tiles: FloatArray, offset: int, points: FloatArray, a: int, b: int, c: int, d: int
) -> tuple[TileVectors, ...]:
    """Return the squared distances from the tile at `offset` to `points[[a, b, c, d]]`."""
    zero = simd.broadcast(np.float32(0), LANES)
    to_a = to_b = to_c = to_d = zero, zero
    for column in range(points.shape[1]):
        low = simd.load(tiles, offset + column * TILE, LANES)
        high = simd.load(tiles, offset + column * TILE + LANES, LANES)
        to_a = _add_squares(to_a, low, high, points[a, column])
        to_b = _add_squares(to_b, low, high, points[b, column])
        to_c = _add_squares(to_c, low, high, points[c, column])
        to_d = _add_squares(to_d, low, high, points[d, column])
    return to_a, to_b, to_c, to_d
