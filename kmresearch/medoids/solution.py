"""A mutable set of medoids: the Python interface to the FasterPAM kernels."""

import threading

import numpy as np
from numpy.random import Generator

from kmresearch.engine import sample_by_sensitivity
from kmresearch.engine.runtime.thread_pool import MAX_TASK_NS, map_ranges
from kmresearch.engine.types import FloatArray, IndexArray
from kmresearch.medoids.assignment import assign_rows
from kmresearch.medoids.distances import (
    PRECOMPUTED,
    MetricSpace,
    Tiles,
    allocate_tiles,
    estimate_tile_cost,
    get_tile_width,
)
from kmresearch.medoids.fasterpam import (
    SwapCosts,
    SwapState,
    apply_eager_swaps,
    evaluate_swaps,
    update_clusters,
)
from kmresearch.medoids.metric_space import take_subspace

MIN_SAMPLE_SIZE, SAMPLE_SIZE_PER_CLUSTER = 2000, 30
MIN_CANDIDATES, CANDIDATES_PER_CLUSTER = 64, 8
MIN_RELATIVE_GAIN = 2e-4  # Iteration stops when the loss falls by a smaller fraction.


class Solution:
    """Medoids of `space`, ordered by loss. `weights` sum to about 1; `stop_event` ends swapping."""

    def __init__(
        self,
        space: MetricSpace,
        weights: FloatArray,
        medoids: IndexArray,
        stop_event: threading.Event,
    ) -> None:
        n, k = len(weights), len(medoids)
        self.space, self.weights, self.stop_event = space, weights, stop_event
        self.medoids, self.assignment = medoids.copy(), assign_rows(space, medoids, space.values)
        self.state = self._create_state(np.arange(n), weights)
        self.loss = update_clusters(self.state, space.metric)
        self.tile_cost = (n + k) * estimate_tile_cost(space)
        # A smaller relative gain may be a rounding error.
        self.tolerance = 16 * float(np.finfo(space.values.dtype).eps)

    def __lt__(self, other: Solution) -> bool:
        return self.loss < other.loss

    def replace_medoids(self, medoids: IndexArray) -> Solution:
        """Return a new solution for the same rows."""
        return Solution(self.space, self.weights, medoids, self.stop_event)

    def _create_state(self, rows: IndexArray, weights: FloatArray) -> SwapState:
        k, weights = len(self.medoids), weights.astype(self.space.values.dtype)
        buffers = np.empty_like(rows), np.empty(k + 2, np.intp), np.empty(k), np.empty(k)
        return SwapState(self.medoids, rows, weights, self.assignment, *buffers)

    def _allocate_buffers(self) -> tuple[Tiles, SwapCosts]:
        width = get_tile_width(self.space)
        costs = SwapCosts(np.empty(width), np.empty(width), np.empty(len(self.medoids)))
        return allocate_tiles(self.space), costs

    def sort_by_cluster(self, rows: IndexArray) -> IndexArray:
        """Return `rows`, stably sorted by label."""
        labels = self.assignment.labels[rows].astype(np.min_scalar_type(len(self.medoids)))
        return rows[np.argsort(labels, kind="stable")]

    def select_candidates(self, scores: FloatArray) -> IndexArray:
        """Return the rows with the lowest of the (n,) `scores` in each cluster."""
        count = max(MIN_CANDIDATES // len(self.medoids), CANDIDATES_PER_CLUSTER)
        ranked, bounds = self.sort_by_cluster(np.argsort(scores)), self.state.bounds
        indices = bounds[:-2, None] + np.arange(count)
        return ranked[indices[indices < bounds[1:-1, None]]]

    def try_swaps(self, candidates: IndexArray) -> None:
        """Evaluate each candidate once, applying at most one swap per tile."""
        batch_size = get_tile_width(self.space) * int(MAX_TASK_NS / self.tile_cost + 1)
        buffers = self._allocate_buffers()
        for start in range(0, len(candidates), batch_size):
            if self.loss > 0 and not self.stop_event.is_set():
                batch = candidates[start : start + batch_size]
                self.loss = apply_eager_swaps(
                    self.space, self.state, batch, *buffers, self.loss, self.tolerance
                )

    def run_local_search(self, candidates: IndexArray, min_gain: float = MIN_RELATIVE_GAIN) -> None:
        """Try `candidates` and the medoids' neighbors until a pass gains less than `min_gain`."""
        previous_loss = np.inf
        while self.loss < previous_loss * (1 - min_gain):
            previous_loss, neighbors = self.loss, self.select_candidates(self.assignment.distances)
            self.try_swaps(self.sort_by_cluster(np.union1d(candidates, neighbors)))

    def compute_swap_costs(self, rows: IndexArray, weights: FloatArray) -> FloatArray:
        """Return, for all n rows, the change in the loss of `rows` from the row's best swap."""
        state, width = self._create_state(rows, weights), get_tile_width(self.space)
        update_clusters(state, self.space.metric)
        # Cluster order improves pruning, but a precomputed matrix is faster to read in row order.
        candidates = self.state.rows if self.space.metric == PRECOMPUTED else self.state.order
        changes = np.empty(len(candidates))

        def process_range(start: int, stop: int) -> None:
            batch = candidates[start * width : stop * width]
            evaluate_swaps(self.space, state, batch, *self._allocate_buffers(), changes)

        tile_count = -(-len(changes) // width)
        map_ranges(process_range, tile_count, len(rows) * estimate_tile_cost(self.space) / 4)
        return changes

    def sample_coreset(self, rng: Generator, scale: int) -> tuple[IndexArray, FloatArray]:
        """Return sampled rows, including the medoids, and (n,) weights that unbias their loss."""
        weights, k = self.weights, len(self.medoids)
        size = scale * max(MIN_SAMPLE_SIZE, SAMPLE_SIZE_PER_CLUSTER * k)
        if len(weights) <= 2 * size or not self.loss:
            return self.state.rows, weights
        labels, costs = self.assignment.labels, self.assignment.distances.astype(np.float64)
        rows, row_weights = sample_by_sensitivity(costs, self.loss, labels, k, weights, size, rng)
        coreset_weights = np.zeros(len(weights))
        coreset_weights[rows] = row_weights
        coreset_weights[self.medoids] = weights[self.medoids]  # Their inclusion probability is 1.
        return np.union1d(rows, self.medoids), coreset_weights

    def restrict_to_coreset(self, rng: Generator, scale: int) -> tuple[IndexArray, Solution]:
        """Return the rows of a coreset, and the same medoids as a solution for that coreset."""
        rows, weights = self.sample_coreset(rng, scale)
        if len(rows) == len(weights):
            return rows, self
        space, medoids = take_subspace(self.space, rows), np.searchsorted(rows, self.medoids)
        return rows, Solution(space, weights[rows], medoids, self.stop_event)
