"""Lloyd's algorithm, from given centers to a converged clustering."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from kmresearch.engine.assignment import ALL_ITERATIONS, ONE_ITERATION
from kmresearch.engine.offsets import remove_offsets
from kmresearch.engine.reductions import RangeError
from kmresearch.engine.state import DuplicateRows, LloydState
from kmresearch.engine.types import FloatArray, IndexArray, Matrix, Weights
from kmresearch.engine.update import (
    ANCHORED,
    CHANGE_COUNT,
    CONVERGED,
    DONE,
    ITERATION_COUNT,
    LABEL,
    RELOCATE,
    ROW_COUNT,
    TASK,
    UpdateState,
    create_update_state,
)


class Iteration(NamedTuple):
    """An entry of `KMeans.history_`: the centers after an iteration, and their SSE."""

    centres: FloatArray
    sse: float


class Clustering(NamedTuple):
    centers: FloatArray  # (k, d), in the dtype of X.
    labels: IndexArray  # (n,) int32: always the nearest center.
    sse: float
    cluster_sse: FloatArray  # (k,)
    sizes: IndexArray  # (k,): the number of rows in each cluster.
    n_iter: int  # Assignment steps, including a final one that changes no label.
    converged: bool
    history: list[Iteration]


class Backend(Protocol):
    """The rows that `iterate_lloyd` runs on: a `LloydState`, or its counterpart on Dask."""

    update: UpdateState
    labels: Any

    def run_tasks(self, mode: int) -> None: ...
    def compute_sse(self, centers: FloatArray) -> float: ...
    def iterate_farthest(self, expected_count: int) -> Iterator[DuplicateRows]: ...
    def reassign_rows(self, rows: np.ndarray, cluster: int, /) -> None: ...


def run_lloyd(
    X: Matrix,
    centers: FloatArray,
    weights: Weights = None,
    *,
    max_iter: int = 300,
    tol: float = 0.0,
    prune: bool = True,
    history: bool = False,
) -> Clustering:
    """Iterate until no label changes, or the squared shifts of the centers sum to at most `tol`.

    Ties go to the lowest index. An empty cluster is relocated to the row with the largest error.
    `prune=False` computes every distance, with the same result.
    """
    centers, is_dense = np.asarray(centers, X.dtype), isinstance(X, np.ndarray)
    update = create_update_state(centers, X.dtype, is_dense, max_iter, tol)
    # Anchors make any offset harmless. For sparse rows they cost O(d) per row, so it is removed.
    X, offsets = (X, None) if is_dense else remove_offsets(X)
    if offsets is not None:
        update = update._replace(centers=update.centers - offsets, offsets=offsets.astype(float))
    return iterate_lloyd(LloydState(X, weights, update, prune), history)


def iterate_lloyd(backend: Backend, record_history: bool) -> Clustering:
    """Alternate the assignment and update steps on `backend` until they finish."""
    update, status, history = backend.update, backend.update.status, list[Iteration]()
    while status[TASK] != DONE:
        backend.run_tasks(ONE_ITERATION if record_history else ALL_ITERATIONS)
        if status[TASK] == RELOCATE:
            _relocate_empty_clusters(backend)
        elif record_history and len(history) < status[ITERATION_COUNT]:
            sse = backend.compute_sse(update.centers)
            history.append(Iteration(update.get_centers(), sse))
    cluster_sse, sizes = update.totals[:, 0].copy(), update.totals[:, ROW_COUNT].astype(np.intp)
    sse, (_, n_iter, converged, _) = sum(cluster_sse.tolist()), status.tolist()
    if not sse < np.inf:
        raise RangeError
    centers, labels = update.get_centers(), backend.labels
    return Clustering(centers, labels, sse, cluster_sse, sizes, n_iter, bool(converged), history)


def _relocate_empty_clusters(backend: Backend) -> None:
    """Move a far row and its duplicates to each empty cluster, without emptying another."""
    update = backend.update
    sizes = update.totals[:, ROW_COUNT].copy()
    empty_clusters, points = np.flatnonzero(sizes == 0).tolist(), {}
    for duplicates in backend.iterate_farthest(len(empty_clusters)):
        cluster = duplicates.cluster
        if sizes[cluster] > duplicates.size:
            sizes[cluster] -= duplicates.size
            cluster = empty_clusters.pop(0)
            update.totals[cluster, :CHANGE_COUNT] = 0
            if update.status[ANCHORED]:
                update.anchors[cluster] = duplicates.point
            backend.reassign_rows(duplicates.rows, cluster)
            if not empty_clusters:
                return
        points[cluster] = duplicates.point
    # Each cluster now holds duplicates of a single row, so those rows are the final centers.
    for cluster, point in points.items():
        update.centers[cluster] = point
    update.status[TASK], update.status[CONVERGED] = LABEL, True
