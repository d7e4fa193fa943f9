"""The in-memory state of Lloyd's algorithm: a matrix with its labels and bounds."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from kmresearch.engine.assignment import (
    ALL_ITERATIONS,
    BATCH_PADDING,
    LABELS_ONLY,
    MODE,
    OVERFLOWED,
    STARTED,
    LloydJob,
    accumulate_changes,
)
from kmresearch.engine.hamerly import create_hamerly
from kmresearch.engine.reductions import RangeError, compute_squared_errors
from kmresearch.engine.rows import Centers, as_rows, estimate_row_cost, take_rows
from kmresearch.engine.runtime import parallel
from kmresearch.engine.runtime.jit import as_readonly, nonallocating_kernel
from kmresearch.engine.runtime.simd import LANES
from kmresearch.engine.sampling import apply_weights
from kmresearch.engine.sparse import create_sparse
from kmresearch.engine.strategy import Batch, Strategy
from kmresearch.engine.types import FloatArray, IndexArray, Matrix, Weights
from kmresearch.engine.update import (
    ITERATION_COUNT,
    STATISTIC_COUNT,
    UpdateState,
    create_update_state,
)
from kmresearch.engine.yinyang import create_yinyang

UNIT_WEIGHTS = as_readonly(np.empty(0))  # Kernels treat an empty array as unit weights.
MAX_ROWS = 2**31 - 1
MAX_BATCH_NS = 2e8  # Cancellation is checked between batches.


class DuplicateRows(NamedTuple):
    """A set of equal rows, which therefore have the same label."""

    error: float  # The squared distance to their center.
    cluster: int
    point: FloatArray
    size: int
    rows: np.ndarray  # The argument of `reassign_rows` that identifies them.


def select_strategy(X: Matrix, k: int, labels_only: bool) -> Callable[..., Strategy]:
    """Return the constructor of the strategy that was measured to be fastest for this shape."""
    if not isinstance(X, np.ndarray):
        return create_sparse
    d = X.shape[1]
    is_small = d < 20 or d * (k + 6 * X.dtype.itemsize) < (10000 if labels_only else 6000)
    return create_hamerly if is_small else create_yinyang


def _get_chunk_count(X: Matrix, k: int, iteration_ns: float) -> int:
    """The count is independent of the number of threads, and so is the summation order."""
    if iteration_ns < 20_000:
        return 1
    n, d = X.shape
    limit = min(64, iteration_ns / 10_000, max(8, n / (16 * k)), max(2, X.size / (2 * k * d)))
    return 1 << int(limit).bit_length() - 1


class LloydState:
    """Performs the tasks of `update` on the rows of `X`.

    With `labels_only`, the rows are assigned once, so no bounds or sums are stored.
    """

    def __init__(
        self,
        X: Matrix,
        weights: Weights,
        update: UpdateState,
        prune: bool,
        labels_only: bool = False,
    ) -> None:
        (n, d), k = X.shape, len(update.centers)
        if n > MAX_ROWS:
            raise ValueError(f"X has {n:,} rows; the limit is {MAX_ROWS:,}. Pass a Dask array.")
        self.X, self.weights, self.update = X, weights, update
        self.iteration_ns = n * estimate_row_cost(X) * (1 + k / 32)
        self.labels = np.empty(n, np.int32)
        self.labels.fill(k)
        # Two rows of padding prevent false sharing between the chunks' accumulators.
        accumulator_shape = (0, 0) if labels_only else (k + 2, d + STATISTIC_COUNT)
        self.job = LloydJob(
            as_rows(X),
            UNIT_WEIGHTS if weights is None else as_readonly(weights),
            self.labels.view(np.uint32),
            np.empty(n if prune and not labels_only else 0, np.float32),
            np.zeros(k + LANES, np.float32),
            np.empty(k),
            Centers(np.zeros((k, d)), np.zeros(k)),
            select_strategy(X, k, labels_only)(X, update.centers, prune, labels_only),
            np.zeros((_get_chunk_count(X, k, self.iteration_ns), *accumulator_shape)),
            update,
            np.zeros(3, np.int64),
        )

    def _create_batch(self) -> Batch:
        n, strategy = len(self.labels), self.job.strategy
        max_size = max(32, int(MAX_BATCH_NS * n / (self.iteration_ns + 1)))
        size = min(strategy.get_batch_size(), n, max_size) + BATCH_PADDING
        rows, labels = np.empty(size, np.uint32), np.empty(size, np.uint32)
        return Batch(rows, labels, np.empty(size, np.float32), strategy.create_workspace(size))

    def run_tasks(self, mode: int) -> None:
        """Perform tasks until the run mode `mode` is satisfied or a cluster is empty."""
        job, update = self.job, self.update
        job.flags[MODE], job.flags[STARTED] = mode, 0
        max_rounds = 1
        if mode == ALL_ITERATIONS:
            max_rounds += update.max_iter - int(update.status[ITERATION_COUNT])
        size = len(job.accumulators), self.iteration_ns, max_rounds
        parallel.run_job(job, self._create_batch, *size, "Lloyd iterations")
        if job.flags[OVERFLOWED]:
            raise RangeError

    def compute_sse(self, centers: FloatArray) -> float:
        return compute_sse(self.X, centers, self.weights)

    def iterate_farthest(self, expected_count: int) -> Iterator[DuplicateRows]:
        """Yield the rows with a positive error, farthest first, sorting them incrementally."""
        errors = compute_squared_errors(self.X, self.update.centers, self.labels)
        upper, count, hashes = np.inf, 4 * expected_count, None
        while upper > 0:
            lower = np.partition(errors, -count)[-count] if count < len(errors) else 0
            rows = np.flatnonzero((errors >= lower) & (errors < upper) & (errors > 0))
            keys = [self.labels[rows], -errors[rows]]
            if len(np.unique(keys[1])) < len(rows):
                hashes = self._hash_rows(rows[0]) if hashes is None else hashes
                keys.insert(0, hashes[rows])
            order = np.lexsort(keys)
            starts = np.flatnonzero(np.diff(np.array(keys)[:, order], prepend=np.nan).any(axis=0))
            for start, stop in itertools.pairwise([*starts, len(rows)]):
                group = rows[order[start:stop]]
                first, point = group[0], take_rows(self.X, group[:1])[0]
                yield DuplicateRows(errors[first], self.labels[first], point, len(group), group)
            upper, count = lower, 8 * count

    def _hash_rows(self, row: int) -> FloatArray:
        """Return the squared distances to a random point near `row`. Only equal rows share one."""
        point, center = take_rows(self.X, [row]), self.update.centers[self.labels[row]]
        noise = np.random.default_rng(0).normal(size=point.shape) * np.abs(point - center).max()
        return compute_squared_errors(self.X, point + noise, np.zeros(len(self.labels), np.int32))

    def reassign_rows(self, rows: IndexArray, cluster: int) -> None:
        """Move `rows` to `cluster`, which need not be their nearest."""
        job = self.job
        old_labels, job.labels[rows] = job.labels[rows], cluster
        if job.margins.size:
            job.margins[rows] = -np.inf
            job.strategy.reset_bounds(rows)
        _accumulate_reassigned(job, rows.astype(np.uint32), old_labels)


@nonallocating_kernel
def _accumulate_reassigned(job: LloydJob, rows: IndexArray, old_labels: IndexArray) -> None:
    accumulator = job.accumulators[0]
    accumulate_changes(job.X, job.weights, job.labels, rows, old_labels, job.update, accumulator)


def assign_labels(X: Matrix, centers: FloatArray) -> IndexArray:
    """Return the index of each row's nearest center, the lowest if tied; (n,) int32."""
    update = create_update_state(centers, X.dtype, False, 1, 0)
    state = LloydState(X, None, update, prune=True, labels_only=True)
    state.run_tasks(LABELS_ONLY)
    return state.labels


def compute_min_squared_distances(X: Matrix, centers: FloatArray) -> FloatArray:
    """Return the squared distance from each row to its nearest center; (n,) float64."""
    return compute_squared_errors(X, centers, assign_labels(X, centers))


def compute_sse(X: Matrix, centers: FloatArray, weights: Weights = None) -> float:
    """Return the weighted sum of the squared distances from the rows to their nearest centers."""
    return float(apply_weights(compute_min_squared_distances(X, centers), weights).sum())
