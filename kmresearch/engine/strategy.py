"""The interface of an assignment strategy: find the exact nearest centers of a batch of rows.

A strategy computes distances in low precision, with a bound on the rounding error. Rows whose
nearest center it cannot prove fall back to `compute_row_error`. All strategies therefore give the
same labels, including ties.
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from kmresearch.engine.rows import Centers, compute_row_error, sample_evenly
from kmresearch.engine.runtime.jit import generic_kernel, inline_kernel
from kmresearch.engine.types import FloatArray, IndexArray, KernelRows

EPSILON = 2.0**-24  # Relative rounding error of one float32 operation.
ROUND_UP, ROUND_DOWN = np.float32(1 + 8 * EPSILON), np.float32(1 - 8 * EPSILON)
MAX_FINITE, INFINITY = np.float32(1e38), np.float32(np.inf)
MIN_DISTANCE = np.float32(1e-17)  # The square of a smaller distance can underflow.


class Strategy(Protocol):
    """A named tuple of arrays, with variants of `assign_batch` and `update_centers`."""

    def get_batch_size(self) -> int:
        """Return the preferred number of rows per batch."""

    def create_workspace(self, batch_size: int) -> tuple:
        """Allocate one thread's buffers."""

    def reset_bounds(self, rows: IndexArray) -> None:
        """Discard the strategy's own bounds for `rows`, if it has any."""


class Batch(NamedTuple):
    """The rows that one thread is assigning, and the results, indexed by slot.

    A margin is a lower bound on the distance to the second-nearest center minus the distance to
    the nearest. Label k means unassigned: the row is new, or none of its distances is finite.
    """

    rows: IndexArray
    labels: IndexArray
    margins: FloatArray
    workspace: Any  # The result of `Strategy.create_workspace`.


@generic_kernel
def assign_batch(
    strategy: Strategy,
    X: KernelRows,
    centers: Centers,
    labels: IndexArray,
    batch: Batch,
    count: int,
) -> None:
    """Set the labels and margins of the first `count` rows of `batch`, possibly reordering them."""


@generic_kernel
def update_centers(strategy: Strategy, centers: Centers, shifts: FloatArray) -> None:
    """Update the strategy's copy of the centers, which have moved by the distances `shifts`."""


@inline_kernel
def add_drift(drift: float, shift: float) -> np.float32:
    """Return `drift + shift` in float32, rounded up."""
    return np.float32((drift + shift) * ROUND_UP) if shift > 0 else np.float32(drift)


@inline_kernel
def assign_exact(X: KernelRows, row: int, centers: Centers) -> tuple[int, np.floating]:
    """Return a row's nearest center and its margin, from all float64 distances."""
    best, second, label = np.inf, np.inf, len(centers.points)
    for center in range(len(centers.points)):
        error = compute_row_error(X, row, centers, center)
        second = min(second, max(best, error))
        if error < best:
            best, label = error, center
    lower_bound = min(math.sqrt(second), float(MAX_FINITE)) * ROUND_DOWN
    return label, lower_bound - math.sqrt(best) * ROUND_UP - MIN_DISTANCE


def estimate_origin(points: FloatArray, dtype: np.dtype) -> FloatArray:
    """Return the column medians of a sample. Subtracting them limits float32 rounding errors."""
    sample = np.array(sample_evenly(points), dtype, order="C")
    sample.sort(axis=0)
    return sample[len(sample) // 2]
