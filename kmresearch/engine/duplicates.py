"""Detection of duplicate rows."""

import numpy as np

from kmresearch.engine.rows import take_rows
from kmresearch.engine.types import FloatArray, IndexArray, Matrix

MAX_BATCH_VALUES = 1 << 22  # Bounds the dense copy of a batch of rows.


def _view_as_keys(X: FloatArray) -> np.ndarray:
    """Return one byte string per row."""
    rows = np.add(X, 0, order="C")  # Adding zero turns -0.0 into 0.0.
    return rows.view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]


def has_duplicates(X: FloatArray) -> bool:
    """Return whether any two rows are equal."""
    return len(set(_view_as_keys(X).tolist())) < len(X)


def find_distinct_rows(X: FloatArray) -> tuple[IndexArray, IndexArray]:
    """Return the index of each distinct row's first occurrence, and each row's index among them.

    The distinct rows are ordered by their bytes, so the order is independent of the order of X.
    """
    return np.unique(_view_as_keys(X), return_index=True, return_inverse=True)[1:]


def find_first_distinct_rows(X: Matrix, count: int, order: IndexArray | None = None) -> IndexArray:
    """Return the indices of the first `count` distinct rows, or of all if there are fewer.

    Rows are visited in `order` (default: ascending), and only until `count` are found.
    """
    row_count = X.shape[0] if order is None else len(order)
    indices, start, batch_size = np.empty(0, np.intp), 0, count
    while start < row_count and len(indices) < count:
        batch = np.arange(start, min(start + batch_size, row_count))
        indices = np.concatenate([indices, batch if order is None else order[batch]])
        indices = indices[np.sort(find_distinct_rows(take_rows(X, indices))[0])]
        start += batch_size
        batch_size = max(count, min(4 * batch_size, MAX_BATCH_VALUES // X.shape[1]))
    return indices[:count]
