"""Lossless removal of column offsets, such as those of timestamps.

The SSE is invariant under translation, but sums and dot products of values with a large offset
lose the digits that distinguish the rows.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kmresearch.engine.rows import sample_evenly
from kmresearch.engine.runtime.jit import as_readonly, nonallocating_kernel
from kmresearch.engine.types import BoolArray, FloatArray, Matrix

MIN_OFFSET_RATIO = 1e3


class CanonicalMatrix(NamedTuple):
    """A matrix whose bits do not depend on constant columns or on an exact translation."""

    X: Matrix  # (n, number of variable columns)
    offsets: FloatArray  # (d,), in the dtype of X.
    is_variable: BoolArray  # (d,)

    def restore_centers(self, centers: FloatArray) -> FloatArray:
        """Convert centers of `X` to the original columns, coordinates and dtype; (k, d)."""
        restored = np.tile(self.offsets, (len(centers), 1))
        restored[:, self.is_variable] += centers
        return restored


def canonicalize_matrix(X: Matrix) -> CanonicalMatrix:
    """Remove the offsets of any size, and drop the constant columns."""
    X, offsets = remove_offsets(X, min_ratio=0)
    if isinstance(X, np.ndarray):
        is_variable = find_variable_columns(X)
    else:
        is_variable = np.bincount(X.indices, minlength=X.shape[1]) > 0
    offsets = np.zeros(X.shape[1], X.dtype) if offsets is None else offsets
    if is_variable.all() or not is_variable.any():  # Kernels need at least one column.
        return CanonicalMatrix(X, offsets, np.ones_like(is_variable))
    X = X.compress(is_variable, axis=1) if isinstance(X, np.ndarray) else X[:, is_variable]
    return CanonicalMatrix(X, offsets, is_variable)


def find_variable_columns(X: FloatArray) -> BoolArray:
    """Return whether each column holds more than one value."""
    is_variable = (sample_evenly(X) != X[0]).any(axis=0)
    if not is_variable.all():
        is_variable[~is_variable] = (X[:, ~is_variable] != X[0, ~is_variable]).any(axis=0)
    return is_variable


def remove_offsets(
    X: Matrix, min_ratio: float = MIN_OFFSET_RATIO
) -> tuple[Matrix, FloatArray | None]:
    """Return `X - offsets` and the (d,) offsets, or X itself and None if all would be zero.

    A column's offset is one of its own values. It is subtracted if it exceeds `min_ratio` times
    the median range of the columns, and if adding it back restores every value.
    """
    if not isinstance(X, np.ndarray):
        return _remove_sparse_offsets(X, min_ratio)
    offsets = _estimate_offsets(sample_evenly(X), min_ratio)
    while offsets.any():
        translated, is_lossy = np.empty(X.shape, X.dtype), np.zeros(X.shape[1], bool)
        _subtract_offsets(as_readonly(np.ascontiguousarray(X)), offsets, translated, is_lossy)
        if not (is_lossy & (offsets != 0)).any():
            return translated, offsets
        offsets[is_lossy] = 0
    return X, None


@np.errstate(invalid="ignore", over="ignore")
def _estimate_offsets(sample: FloatArray, min_ratio: float) -> FloatArray:
    """Select the value at which each column is most finely spaced, which is never a fill value."""
    sample = np.sort(sample, axis=0)
    ranges = sorted(value for value in (sample[-1] - sample[0]).tolist() if value > 0) or [0.0]
    min_offset = min_ratio * ranges[(len(ranges) - 1) // 2]
    if not np.abs(sample).max() > min_offset:
        return np.zeros_like(sample[0])
    gaps = np.full(sample.shape, np.inf)
    np.subtract(sample[1:], sample[:-1], out=gaps[:-1], where=sample[1:] > sample[:-1])
    # Two values have only one gap, so the more frequent one is selected.
    rows = np.where(np.isfinite(gaps).sum(axis=0) > 1, gaps.argmin(axis=0), len(sample) // 2)
    offsets = sample[rows, np.arange(sample.shape[1])]
    is_lossless = (sample - offsets + offsets == sample).all(axis=0)
    return np.where(is_lossless & (np.abs(offsets) > min_offset), offsets, 0)


@nonallocating_kernel
def _subtract_offsets(
    X: FloatArray, offsets: FloatArray, out: FloatArray, is_lossy: BoolArray
) -> None:
    for row in range(len(X)):
        for column in range(offsets.size):
            out[row, column] = value = X[row, column] - offsets[column]
            if value + offsets[column] != X[row, column]:
                is_lossy[column] = True


def _remove_sparse_offsets(X: Matrix, min_ratio: float) -> tuple[Matrix, FloatArray | None]:
    """Translate only columns stored in most rows, so that the entries at most double."""
    if min_ratio and not _has_dominant_column(X):
        return X, None
    n, d = X.shape
    columns = np.flatnonzero(np.bincount(X.indices, minlength=d) > n / 2)
    if not len(columns):
        return X, None
    column_offsets = remove_offsets(X[:, columns].toarray(), min_ratio)[1]
    if column_offsets is None:
        return X, None
    offsets = np.zeros(d, X.dtype)
    offsets[columns] = column_offsets
    return X - csr_array(offsets[None])[np.zeros(n, np.intp)], offsets


def _has_dominant_column(X: Matrix) -> bool:
    """Return whether two of three rows have about the same largest value in the same column."""
    maxima = []
    for row in 0, X.shape[0] // 2, X.shape[0] - 1:
        start, stop = X.indptr[row : row + 2].tolist()
        if start < stop:
            entry = start + int(np.abs(X.data[start:stop]).argmax())
            maxima.append((int(X.indices[entry]), float(X.data[entry])))
    return any(
        column == other_column and math.isclose(value, other_value, rel_tol=0.1)
        for (column, value), (other_column, other_value) in itertools.combinations(maxima, 2)
    )
