"""Computations that read each row once and need no nearest-center search."""

import numpy as np

from kmresearch.engine.rows import (
    Centers,
    add_row,
    as_centers,
    as_rows,
    compute_row_error,
    estimate_row_cost,
    take_rows,
)
from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import as_readonly, nonallocating_kernel
from kmresearch.engine.runtime.thread_pool import map_ranges
from kmresearch.engine.runtime.transpose import TILE
from kmresearch.engine.sampling import fill_weights
from kmresearch.engine.types import FloatArray, IndexArray, KernelRows, Matrix, Weights


class RangeError(ValueError):
    """A squared distance is not a finite float64."""

    def __str__(self) -> str:
        return "The squared distances overflow float64. Divide X or sample_weight by a constant."


def compute_squared_errors(X: Matrix, centers: FloatArray, labels: IndexArray) -> FloatArray:
    """Return the squared distance from each row to `centers[label]`; (n,) float64."""
    out, labels = np.empty(X.shape[0]), as_readonly(np.ascontiguousarray(labels, np.int32))
    arguments = as_rows(X), as_centers(centers), labels, out
    map_ranges(lambda *span: _store_errors(*arguments, *span), len(out), estimate_row_cost(X))
    return out


@nonallocating_kernel
def _store_errors(
    X: KernelRows, centers: Centers, labels: IndexArray, out: FloatArray, start: int, stop: int
) -> None:
    for row in range(start, stop):
        out[row] = compute_row_error(X, row, centers, labels[row])


def compute_distances_to_point(X: Matrix, point: FloatArray) -> FloatArray:
    """Return the Euclidean distance from each row to `point`; (n,) float64."""
    return np.sqrt(compute_squared_errors(X, point[None], np.zeros(X.shape[0], np.int32)))


def compute_cluster_means(
    X: FloatArray, labels: IndexArray, k: int, weights: Weights
) -> tuple[FloatArray, FloatArray]:
    """Return the (k, d) float64 weighted means of the clusters, and their (k,) masses.

    Sums are relative to a row of each cluster, so a column that is constant within a cluster has
    an exact mean. The mean of an empty cluster is an arbitrary row.
    """
    n, members = len(labels), np.zeros(k, np.intp)
    members[labels] = np.arange(n)
    anchors, weights = take_rows(X, members).astype(np.float64), fill_weights(weights, n)
    sums, masses = np.zeros(anchors.shape), np.bincount(labels, weights, k).astype(np.float64)
    labels = as_readonly(np.ascontiguousarray(labels, np.int32))
    _add_rows(as_rows(X), labels, as_readonly(weights), anchors, sums)
    return anchors + sums / np.where(masses > 0, masses, 1)[:, None], masses


@nonallocating_kernel
def _add_rows(
    X: KernelRows, labels: IndexArray, weights: FloatArray, anchors: FloatArray, sums: FloatArray
) -> None:
    for row in range(labels.size):
        add_row(X, row, weights[row], anchors, sums, labels[row])


def compute_max_magnitude(X: Matrix) -> float:
    """Return the largest absolute value in X, or NaN if any value is not finite."""
    values = as_readonly(X.reshape(-1) if isinstance(X, np.ndarray) else X.data)
    if values.size < 1_000_000:
        return _find_max_magnitude(values, 0, values.size)
    return np.max(map_ranges(lambda *span: _find_max_magnitude(values, *span), values.size, 0.1))


@nonallocating_kernel
def _find_max_magnitude(values: FloatArray, start: int, stop: int) -> float:
    # Multiplying by 0 gives 0 for a finite value and NaN otherwise.
    maxima = zero_or_nan = simd.convert(simd.broadcast(0.0, TILE), values.dtype)
    for offset in range(start, stop, TILE):
        vector = simd.load_partial(values, offset, stop - offset, TILE)
        maxima = simd.maximum(simd.absolute(vector), maxima)
        zero_or_nan = simd.fma(vector, 0, zero_or_nan)
    return simd.reduce_max(maxima) + simd.reduce_sum(zero_or_nan)
