"""The full matrix of distances from rows to centers, vectorized across centers."""

import math

import numpy as np

from kmresearch.engine.reductions import RangeError, compute_max_magnitude
from kmresearch.engine.rows import (
    MIN_UNCANCELLED,
    Centers,
    SparseRows,
    as_centers,
    as_rows,
    compute_row_error,
    estimate_row_cost,
)
from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import inline_kernel, nonallocating_kernel
from kmresearch.engine.runtime.simd import LANES, allocate_aligned, round_up
from kmresearch.engine.runtime.thread_pool import map_ranges
from kmresearch.engine.types import FloatArray, Matrix, SimdVector

BLOCK_ROWS = 64  # Rows that stay in the cache while the panels of centers are streamed.


def compute_distances(X: Matrix, centers: FloatArray) -> FloatArray:
    """Return the Euclidean distance from each row to each center; (n, k) in the dtype of X."""
    (k, d), magnitude, is_dense = centers.shape, compute_max_magnitude(X), isinstance(X, np.ndarray)
    use_float32 = is_dense and X.dtype == centers.dtype == np.float32
    use_float32 = use_float32 and 1e-10 < max(magnitude, np.abs(centers).max()) < 1e15
    width, dtype = (2 * LANES, np.float32) if use_float32 else (LANES, np.float64)
    panels = allocate_aligned((round_up(k, width) // width, d, width), dtype)
    for panel, first in zip(panels, range(0, k, width), strict=True):
        panel[:, : k - first] = centers[first : first + width].T
    out = np.empty((X.shape[0], k), X.dtype)
    kernel = _compute_dense_distances if is_dense else _compute_sparse_distances
    arguments = (as_rows(X), panels) if is_dense else (as_rows(X), panels, as_centers(centers))
    row_ns = (estimate_row_cost(X) + 4) * len(panels)
    map_ranges(lambda start, stop: kernel(*arguments, out, start, stop), len(out), row_ns)
    if not (magnitude < 1e150 or (magnitude < np.inf and np.isfinite(out).all())):
        raise RangeError
    return out


@inline_kernel
def _add_squares(sums: SimdVector, centers: SimdVector, value: float) -> SimdVector:
    deltas = centers - value
    return simd.fma(deltas, deltas, sums)


@inline_kernel
def _store_distances(out: FloatArray, row: int, first: int, squares: SimdVector) -> None:
    k = out.shape[1]
    simd.store_partial(out, row * k + first, k - first, simd.convert(simd.sqrt(squares), out.dtype))


@nonallocating_kernel
def _compute_dense_distances(
    X: FloatArray, panels: FloatArray, out: FloatArray, start: int, stop: int
) -> None:
    (panel_count, d, width), last = panels.shape, np.uintp(stop - 1)
    for block in range(start, stop, BLOCK_ROWS):
        for panel in range(panel_count):
            for first in range(np.uintp(block), np.uintp(min(block + BLOCK_ROWS, stop)), 4):
                row0, row1 = np.uintp(first), min(np.uintp(first + 1), last)
                row2, row3 = min(np.uintp(first + 2), last), min(np.uintp(first + 3), last)
                sum0 = sum1 = sum2 = sum3 = simd.broadcast_like(0, panels)
                for column in range(d):
                    centers = simd.load_row(panels, panel * d + column)
                    sum0 = _add_squares(sum0, centers, X[row0, column])
                    sum1 = _add_squares(sum1, centers, X[row1, column])
                    sum2 = _add_squares(sum2, centers, X[row2, column])
                    sum3 = _add_squares(sum3, centers, X[row3, column])
                for row, squares in (row0, sum0), (row1, sum1), (row2, sum2), (row3, sum3):
                    _store_distances(out, np.intp(row), panel * width, squares)


@nonallocating_kernel
def _compute_sparse_distances(
    X: SparseRows, panels: FloatArray, centers: Centers, out: FloatArray, start: int, stop: int
) -> None:
    panel_count, d, k = len(panels), panels.shape[1], out.shape[1]
    for panel in range(panel_count):
        first = panel * LANES
        center_norms = simd.load_partial(centers.squared_norms, first, k - first, LANES)
        for row in range(start, stop):
            products, row_norm = simd.broadcast(0.0, LANES), 0.0
            for entry in range(X.indptr[row], X.indptr[row + 1]):
                values = simd.load(panels, (panel * d + X.indices[entry]) * LANES, LANES)
                products = simd.fma(values, X.data[entry], products)
                row_norm += np.float64(X.data[entry]) ** 2
            squares = simd.fma(products, -2, center_norms + row_norm)
            _store_distances(out, row, first, squares)
            cancelled = simd.to_bitmask(squares < (center_norms + row_norm) * MIN_UNCANCELLED)
            for center in range(first, min(first + LANES, k) if cancelled else first):
                out[row, center] = math.sqrt(compute_row_error(X, row, centers, center))
