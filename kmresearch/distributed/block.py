"""One partition of a Dask collection, as a worker holds it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmresearch.engine import compute_min_squared_distances, compute_sse
from kmresearch.engine.reductions import compute_max_magnitude
from kmresearch.engine.types import FloatArray, Matrix, Weights
from kmresearch.validation import (
    MAX_MAGNITUDE,
    as_matrix,
    check_values,
    check_weights,
    drop_zero_weight_rows,
)


class Block:
    """The validated rows of positive weight in partition `index`. There may be none.

    `cache` is only an optimization: Dask may move, spill or recompute a block, or run a task twice.
    A task therefore pops the entry that it uses, and recomputes it if it is missing.
    """

    def __init__(
        self, index: int, dtype: np.dtype, rows: Matrix, weights: ArrayLike | None
    ) -> None:
        self.index, self.max_magnitude = index, 0.0
        self.X: FloatArray = np.empty((0, rows.shape[1]), dtype)
        self.weights: Weights = None
        self.cache: dict[str, Any] = {}
        try:
            if rows.shape[0]:
                self._load_rows(as_matrix(rows).astype(dtype, copy=False), weights)
        except ValueError as error:
            raise ValueError(f"In partition {index}: {error}") from None

    def _load_rows(self, X: FloatArray, weights: ArrayLike | None) -> None:
        """Check upper limits only: the lower limits on values and weights apply to all blocks."""
        self.max_magnitude = compute_max_magnitude(X)
        if not self.max_magnitude < MAX_MAGNITUDE:
            check_values(X)
        if weights is not None:
            padded = np.append(np.broadcast_to(weights, len(X)), 1)  # 1 passes the lower limit.
            self.weights = np.asarray(check_weights(padded, len(padded)))[:-1]
        self.X, self.weights = drop_zero_weight_rows(X, self.weights)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "cache": {}}

    def __sizeof__(self) -> int:
        """Dask schedules a task on the worker with its largest input, and spills by size."""
        return self.X.nbytes + 16 * len(self.X)

    def create_rng(self, seed: int) -> np.random.Generator:
        """Return a generator that is independent of the worker and of task retries."""
        return np.random.default_rng([seed, self.index])

    def compute_sse(self, centers: FloatArray) -> float:
        """Return the weighted SSE of the rows to their nearest centers."""
        return compute_sse(self.X, centers, self.weights)

    def compute_errors(self, centers: FloatArray) -> FloatArray:
        """Return the (n,) squared distances to the nearest center, reusing a prefix's result."""
        prefix, errors = self.cache.pop("errors", (None, None))
        if prefix is None or not np.array_equal(prefix, centers[: len(prefix)]):
            errors = compute_min_squared_distances(self.X, centers)
        elif len(added := centers[len(prefix) :]):
            errors = np.minimum(errors, compute_min_squared_distances(self.X, added))
        self.cache = {"errors": (centers, errors)}
        return errors
