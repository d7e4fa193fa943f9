"""Lloyd's algorithm on blocks: the engine's driver on the client, and a `LloydState` per block.

A block's labels are determined by the last centers and the relocations since then, and each task
carries both. A block without cached labels and bounds therefore recovers them in one assignment
step, and reports the same changes.
"""

import uuid
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from kmresearch.distributed.block import Block
from kmresearch.distributed.collection import BlockCollection
from kmresearch.distributed.initializers import sample_rows
from kmresearch.engine import Clustering, assign_labels, compute_squared_errors
from kmresearch.engine.assignment import LABELS_ONLY, ONE_ITERATION, ONE_TASK
from kmresearch.engine.lloyd import iterate_lloyd
from kmresearch.engine.runtime.jit import nonallocating_kernel
from kmresearch.engine.runtime.progress import create_progress_bar
from kmresearch.engine.state import DuplicateRows, LloydState
from kmresearch.engine.types import FloatArray, IndexArray
from kmresearch.engine.update import (
    ASSIGN,
    DONE,
    LABEL,
    RECOMPUTE,
    RELOCATE,
    TASK,
    UpdateState,
    create_update_state,
    finish_task,
)

# Pairs of a point and the cluster to which the rows that equal it are reassigned.
type Relocations = tuple[tuple[FloatArray, int], ...]


class Assignment(NamedTuple):
    """Everything that determines the labels, and the key under which blocks cache them."""

    cache_key: str
    centers: FloatArray  # The initial centers, until the first assignment step.
    relocations: Relocations
    prune: bool


def run_lloyd(
    blocks: BlockCollection,
    centers: FloatArray,
    *,
    max_iter: int = 300,
    tol: float = 0.0,
    prune: bool = True,
    history: bool = False,
) -> Clustering:
    """Run `engine.run_lloyd` on `blocks`. The result has no labels."""
    centers = np.asarray(centers, blocks.dtype)
    update = create_update_state(centers, blocks.dtype, True, max_iter, tol)
    with create_progress_bar("Lloyd iterations", max_iter, delay=2) as progress_bar:
        return iterate_lloyd(_DaskBackend(blocks, update, prune, progress_bar.update), history)


def compute_mean_variance(blocks: BlockCollection) -> float:
    """Return the mean of the columns' weighted variances."""
    row = sample_rows(blocks, 1, np.random.default_rng(0))
    return run_lloyd(blocks, row, max_iter=1).sse / blocks.masses.sum() / blocks.d


class _DaskBackend:
    """The `engine.lloyd.Backend` that runs each task on all blocks."""

    labels = None

    def __init__(
        self, blocks: BlockCollection, update: UpdateState, prune: bool, report_progress: Callable
    ) -> None:
        self.blocks, self.update, self.report_progress = blocks, update, report_progress
        self.assignment = Assignment("", update.centers.copy(), (), prune)
        self.pending_relocations: Relocations = ()

    def run_tasks(self, mode: int) -> None:
        update = self.update
        while True:
            task, centers = int(update.status[TASK]), update.centers.copy()
            previous, relocations = self.assignment, self.pending_relocations
            key = uuid.uuid4().hex
            if task in (ASSIGN, LABEL):
                self.assignment = Assignment(key, centers, (), previous.prune)
            else:
                all_relocations = previous.relocations + relocations
                self.assignment = previous._replace(cache_key=key, relocations=all_relocations)
            self.pending_relocations = ()
            arguments = previous, key, task, centers, update.anchors.copy(), relocations
            accumulators = np.stack(self.blocks.map_blocks(_run_task, *arguments))
            _finish_task(update, accumulators, self.assignment.centers)
            self.report_progress(task == ASSIGN)
            task = update.status[TASK]
            if task in (RELOCATE, DONE) or (mode == ONE_ITERATION and task != RECOMPUTE):
                return

    def compute_sse(self, centers: FloatArray) -> float:
        return self.blocks.sum_blocks(Block.compute_sse, centers.copy())

    def iterate_farthest(self, expected_count: int) -> Iterator[DuplicateRows]:
        """Yield k points, which suffice: each fills an empty cluster or is the last of its own."""
        distinct: dict[bytes, DuplicateRows] = {}
        for rows in chain(*self.blocks.map_blocks(_find_farthest, self.assignment)):
            distinct.setdefault((rows.point + 0.0).tobytes(), rows)
        farthest = sorted(distinct.values(), key=lambda rows: (-rows.error, rows.cluster))
        if farthest := farthest[: len(self.update.centers)]:
            sizes = self.blocks.sum_blocks(_count_matches, np.array([r.point for r in farthest]))
            yield from (rows._replace(size=n) for rows, n in zip(farthest, sizes, strict=True))

    def reassign_rows(self, point: FloatArray, cluster: int) -> None:
        self.pending_relocations += ((point, cluster),)


@nonallocating_kernel
def _finish_task(update: UpdateState, accumulators: FloatArray, centers: FloatArray) -> None:
    finish_task(update, accumulators, centers)


def _restore_state(block: Block, assignment: Assignment) -> LloydState:
    """Return the cached or recomputed state for `assignment`, with zeroed accumulators."""
    state, block.cache = block.cache.pop(assignment.cache_key, None), {}
    if state is None:
        update = create_update_state(assignment.centers, block.X.dtype, True, 1, 0)
        state = LloydState(block.X, block.weights, update, assignment.prune)
        if assignment.cache_key:  # It is empty before the first task.
            state.run_tasks(LABELS_ONLY)
            _apply_relocations(state, assignment.relocations)
            state.job.accumulators.fill(0)
    return state


def _apply_relocations(state: LloydState, relocations: Relocations) -> None:
    if relocations:
        rows, matches = _find_matches(state.X, np.array([point for point, _ in relocations]))
        for index, (_, cluster) in enumerate(relocations):
            state.reassign_rows(rows[matches == index], cluster)


def _find_matches(X: FloatArray, points: FloatArray) -> tuple[IndexArray, IndexArray]:
    """Return the indices of the rows that equal one of `points`, and of that point."""
    nearest = assign_labels(X, points)
    rows = np.flatnonzero(compute_squared_errors(X, points, nearest) == 0)
    return rows, nearest[rows]


def _count_matches(block: Block, points: FloatArray) -> IndexArray:
    return np.bincount(_find_matches(block.X, points)[1], minlength=len(points))


def _run_task(
    block: Block,
    previous: Assignment,
    cache_key: str,
    task: int,
    centers: FloatArray,
    anchors: FloatArray,
    relocations: Relocations,
) -> FloatArray:
    """Run one task of the driver, and return the changes to the k clusters' totals."""
    state = _restore_state(block, previous)
    update, accumulators = state.update, state.job.accumulators
    update.centers[:], update.anchors[:], update.status[TASK] = centers, anchors, task
    _apply_relocations(state, relocations)
    state.run_tasks(ONE_TASK)
    changes = accumulators[:, : len(centers)].sum(axis=0)
    accumulators.fill(0)
    block.cache[cache_key] = state
    return changes


def _find_farthest(block: Block, assignment: Assignment) -> list[DuplicateRows]:
    """Return the k farthest sets of duplicates, each identified by its point."""
    state, k = _restore_state(block, assignment), len(assignment.centers)
    farthest = [rows._replace(rows=rows.point) for rows in islice(state.iterate_farthest(k), k)]
    block.cache[assignment.cache_key] = state
    return farthest
