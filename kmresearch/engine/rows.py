"""Float64 arithmetic on single rows of a dense or sparse matrix."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse

from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import as_readonly, inline_generic_kernel, inline_kernel
from kmresearch.engine.types import FloatArray, IndexArray, KernelRows, Matrix

MIN_UNCANCELLED = 1e-4  # A difference below this fraction of its operands is recomputed.


class SparseRows(NamedTuple):
    """The arrays of a CSR matrix."""

    data: FloatArray
    indices: IndexArray
    indptr: IndexArray


class Centers(NamedTuple):
    """Centers in float64."""

    points: FloatArray  # (k, d)
    squared_norms: FloatArray  # (k,); used only with sparse rows.


def as_rows(X: Matrix) -> KernelRows:
    """Return a read-only view of `X` that kernels accept."""
    if isinstance(X, np.ndarray):
        return as_readonly(X)
    return SparseRows(as_readonly(X.data), as_readonly(X.indices), as_readonly(X.indptr))


def as_centers(centers: FloatArray) -> Centers:
    """Return a copy of `centers` that kernels accept."""
    points = np.array(centers, np.float64, order="C")
    return Centers(points, np.einsum("ij,ij->i", points, points))


def take_rows(X: Matrix, indices: IndexArray | list) -> FloatArray:
    """Return a dense copy of the rows at `indices`."""
    return X[indices].toarray() if issparse(X) else X.take(indices, axis=0)


def sample_evenly(X: FloatArray) -> FloatArray:
    """Return a view of at most 32 evenly spaced rows."""
    return X[:: len(X) // 32 + 1]


def estimate_row_cost(X: Matrix) -> float:
    """Estimate the nanoseconds needed to read one row."""
    return 2 + (X.shape[1] / 4 if isinstance(X, np.ndarray) else 2 * X.size / max(X.shape[0], 1))


@inline_kernel
def compute_squared_distance(A: FloatArray, i: int, B: FloatArray, j: int) -> float:
    """Return `|A[i] - B[j]|²` in float64, with the same summation order on every CPU."""
    d = A.shape[1]
    if d <= 4:
        result = 0.0
        for column in range(d):
            delta = np.float64(A[np.uintp(i), column]) - np.float64(B[np.uintp(j), column])
            result += delta * delta
        return result
    sums = simd.broadcast(0.0, 16)
    tail = (d - 1) & -16
    for column in range(0, tail, 16):
        a, b = simd.load(A, i * d + column, 16), simd.load(B, j * d + column, 16)
        deltas = simd.convert(a, np.float64) - simd.convert(b, np.float64)
        sums = simd.fma(deltas, deltas, sums)
    a = simd.load_partial(A, i * d + tail, d - tail, 16)
    b = simd.load_partial(B, j * d + tail, d - tail, 16)
    deltas = simd.convert(a, np.float64) - simd.convert(b, np.float64)
    return simd.reduce_sum(simd.fma(deltas, deltas, sums))


@inline_generic_kernel
def compute_row_error(X: KernelRows, row: int, centers: Centers, center: int) -> float:
    """Return the squared distance from a row to a center. This value defines the labels."""
    return compute_squared_distance(X, row, centers.points, center)


@compute_row_error.register(SparseRows)
def _compute_sparse_row_error(X: SparseRows, row: int, centers: Centers, center: int) -> float:
    start, stop, point = X.indptr[row], X.indptr[row + 1], centers.points[center]
    stored_error, unstored_error = 0.0, centers.squared_norms[center]
    for entry in range(start, stop):
        value = point[np.uintp(X.indices[entry])]
        stored_error += (X.data[entry] - value) ** 2
        unstored_error -= value * value
    if stored_error + unstored_error > MIN_UNCANCELLED * centers.squared_norms[center]:
        return stored_error + unstored_error
    unstored_error = 0.0
    for column in range(point.size):
        if start < stop and X.indices[start] == column:
            start += 1
        else:
            unstored_error += point[column] ** 2
    return stored_error + unstored_error


@inline_generic_kernel
def add_row(
    X: KernelRows, row: int, weight: float, anchors: FloatArray, sums: FloatArray, cluster: int
) -> float:
    """Add `weight * (X[row] - anchors[cluster])` to `sums[cluster]`; return the squared distance.

    For sparse rows, an empty `anchors` stands for zeros, and avoids a loop over all columns.
    """
    d = X.shape[1]
    square, tail = 0.0, d & -8
    if tail:
        squares = simd.broadcast(0.0, 8)
        for column in range(0, tail, 8):
            values = simd.convert(simd.load(X, row * d + column, 8), np.float64)
            deltas = values - simd.load(anchors, cluster * d + column, 8)
            offset = cluster * sums.shape[1] + column
            simd.store(sums, offset, simd.fma(deltas, weight, simd.load(sums, offset, 8)))
            squares = simd.fma(deltas, deltas, squares)
        square = simd.reduce_sum(squares)
    for remainder in range(d & 7):
        index = np.uintp(tail + remainder)
        delta = X[row, index] - anchors[cluster, index]
        sums[cluster, index] += weight * delta
        square += delta * delta
    return square


@add_row.register(SparseRows)
def _add_sparse_row(
    X: SparseRows, row: int, weight: float, anchors: FloatArray, sums: FloatArray, cluster: int
) -> float:
    start, stop, square = X.indptr[row], X.indptr[row + 1], 0.0
    if not anchors.size:
        for entry in range(start, stop):
            sums[cluster, np.uintp(X.indices[entry])] += weight * X.data[entry]
            square += np.float64(X.data[entry]) ** 2
        return square
    for column in range(anchors.shape[1]):
        delta = -anchors[cluster, column]
        if start < stop and X.indices[start] == column:
            delta, start = delta + X.data[start], start + 1
        sums[cluster, column] += weight * delta
        square += delta * delta
    return square


@inline_kernel
def prefetch_row(X: np.ndarray, row: int) -> None:
    """Prefetch the first 2 kB of a dense row."""
    for column in range(0, min(X.shape[1], 2048 // X.itemsize), 64 // X.itemsize):
        simd.prefetch(X, row * X.shape[1] + column)
