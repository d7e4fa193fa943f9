"""Run independent chains of trials in parallel, and return the best."""

import numpy as np

from kmresearch.engine import Clustering, fill_weights
from kmresearch.engine.rows import as_rows
from kmresearch.engine.runtime.progress import wait_with_progress
from kmresearch.engine.runtime.thread_pool import (
    INTERRUPT_POLL_NS,
    get_thread_count,
    get_thread_pool,
    is_main_thread,
    map_ranges,
    thread_limit,
)
from kmresearch.engine.types import FloatArray, Matrix, Weights
from kmresearch.search.candidate_lists import ListedRows
from kmresearch.search.options import ChainOptions
from kmresearch.search.state import SearchState, create_state
from kmresearch.search.trials import run_trials


def is_optimal(start: Clustering) -> bool:
    """Return whether `start` has one cluster, zero SSE, or more clusters than distinct rows."""
    return len(start.centers) == 1 or start.sse == 0 or not start.sizes.all()


def run_chains(
    X: Matrix,
    weights: Weights,
    starts: list[Clustering],
    rng: np.random.Generator,
    options: ChainOptions,
) -> SearchState:
    """Run one chain from each start, and return the final state of lowest SSE."""
    weights = fill_weights(weights, X.shape[0])
    dtype = _select_dtype(X, weights, min(starts, key=lambda start: start.sse))
    X, weights = X.astype(dtype, copy=False), (weights / weights.max()).clip(1e-100).astype(dtype)
    rows = ListedRows(as_rows(X)) if options.use_lists else as_rows(X)
    states = [create_state(X, start.labels, options, int(rng.integers(2**63))) for start in starts]

    def run_subrange(start: int, stop: int) -> None:
        for state in states[start:stop]:
            run_trials(rows, weights, state, options)

    def run_all(thread_count: int) -> None:
        with thread_limit(thread_count):
            map_ranges(run_subrange, len(states), options.min_work + 100 * len(weights))

    def get_percentage() -> int:
        return int(100 * np.mean([min(state.counters["progress"][0], 1) for state in states]))

    # In a long search, the main thread only polls, so that it can receive KeyboardInterrupt.
    is_long = options.abort_work > 4 * INTERRUPT_POLL_NS
    if is_long and is_main_thread():
        # Compile on the main thread, where compilation can be interrupted.
        run_trials.compile(tuple(map(run_trials.typeof_pyval, (rows, weights, states[0], options))))
        try:
            future = get_thread_pool().submit(run_all, get_thread_count())
            wait_with_progress(future, "Searching", 100, get_percentage)
        except BaseException:
            for state in states:
                state.cancelled[0] = True
            raise
    else:
        run_all(get_thread_count())
    return min(states, key=lambda state: state.counters["best_sse"][0])


def _select_dtype(X: Matrix, weights: FloatArray, start: Clustering) -> type:
    """Return float32 if its precision and range suffice for the clusters, or else float64."""
    masses = np.bincount(start.labels, weights)
    squared_norms = np.square(start.centers, dtype=float).sum(axis=1)
    # Sparse distances are computed from dot products, which lose more digits.
    min_ratio = 1e-7 if isinstance(X, np.ndarray) else 1e-3
    is_precise = min_ratio * (masses * squared_norms).sum() < start.sse
    max_square = squared_norms.max() + start.sse / weights.min()
    is_in_range = start.sse / masses.sum() > 1e-20 and max_square < 1e30
    has_similar_weights = weights.min() > 1e-10 * weights.max()
    return np.float32 if is_precise and is_in_range and has_similar_weights else np.float64
