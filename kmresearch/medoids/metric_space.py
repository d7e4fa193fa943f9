"""Conversion of validated input to the `MetricSpace` of the distance kernel."""

import math

import numpy as np

from kmresearch.engine import remove_offsets
from kmresearch.engine.reductions import compute_max_magnitude
from kmresearch.engine.rows import sample_evenly
from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import as_readonly, nonallocating_kernel
from kmresearch.engine.runtime.simd import LANES
from kmresearch.engine.runtime.thread_pool import map_ranges
from kmresearch.engine.types import FloatArray, IndexArray
from kmresearch.medoids.distances import (
    COSINE,
    EUCLIDEAN,
    MANHATTAN,
    METRICS,
    PRECOMPUTED,
    MetricSpace,
    accumulate_norm,
)

MAX_EXPONENT = 30  # The squares of float32 values from 2**-30 to 2**30 stay in range.


def create_space(X: FloatArray, metric_name: str) -> MetricSpace:
    """Return X as a float64 space. A precomputed matrix keeps its dtype."""
    metric = METRICS.index(metric_name)
    X = _normalize_rows(X) if metric == COSINE else X
    values = X if metric == PRECOMPUTED else np.asarray(X, np.float64)
    return MetricSpace(as_readonly(values), metric)


def _normalize_rows(X: FloatArray) -> FloatArray:
    """Return rows whose squared distances are the cosine distances of X.

    An extra column makes zero rows orthogonal to all others.
    """
    magnitudes = np.abs(X).max(axis=1, keepdims=True).astype(np.float64)
    rows = np.hstack([X / np.where(magnitudes, magnitudes, 1), magnitudes == 0])
    rows /= np.sqrt(2 * np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows


def take_subspace(space: MetricSpace, rows: IndexArray) -> MetricSpace:
    """Return a copy of `space` that contains only `rows`."""
    index = np.ix_(rows, rows) if space.metric == PRECOMPUTED else rows
    return MetricSpace(as_readonly(space.values[index]), space.metric)


def convert_to_float32(space: MetricSpace) -> tuple[MetricSpace, FloatArray]:
    """Return a centered and rescaled float32 copy, and the (n,) norms of its rows.

    A row's rounding error is at most 6e-8 times its norm, which has a floor for underflow. If
    typical differences would underflow, or the metric is PRECOMPUTED, return `space` and zeros.
    """
    if space.metric == PRECOMPUTED:
        return space, np.zeros(len(space.values))
    X, metric = as_readonly(remove_offsets(space.values)[0]), space.metric
    sample = np.sort(sample_evenly(X), axis=0)
    origin = sample[len(sample) // 2]  # The median is robust to outliers.
    scale = 2.0 ** min(MAX_EXPONENT - math.frexp(compute_max_magnitude(X))[1], 1000)
    gaps = np.diff(sample, axis=0)
    if gaps.any() and np.median(gaps[gaps > 0]) * scale < 2.0**-MAX_EXPONENT:
        return space, np.zeros(len(X))
    values, norms = np.empty(X.shape, np.float32), np.empty(len(X))

    def process_range(start: int, stop: int) -> None:
        _convert_rows(X[start:stop], metric, origin, scale, values[start:stop], norms[start:stop])

    map_ranges(process_range, len(X), 3 + X.shape[1] / 3)
    return MetricSpace(as_readonly(values), metric), norms


@nonallocating_kernel
def _convert_rows(
    X: FloatArray,
    metric: int,
    origin: FloatArray,
    scale: float,
    values: FloatArray,
    norms: FloatArray,
) -> None:
    n, d = X.shape
    for row in range(n):
        sums = simd.broadcast(np.float32(0), LANES)
        for column in range(0, d, LANES):
            original = simd.load_partial(X, row * d + column, d - column, LANES)
            centered = original - simd.load_partial(origin, column, d - column, LANES)
            converted = simd.convert(centered * scale, np.float32)
            simd.store_partial(values, row * d + column, d - column, converted)
            sums = accumulate_norm(sums, converted, metric != MANHATTAN)
        norm = np.sqrt(simd.reduce_sum(sums)) if metric == EUCLIDEAN else simd.reduce_sum(sums)
        norms[row] = 2.0**-MAX_EXPONENT + norm
