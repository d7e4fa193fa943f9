"""The default k-medoids: restarts on a coreset, perturbation on a larger one, then refinement."""

import threading

import numpy as np
from numpy.random import Generator

from kmresearch.engine import find_distinct_rows
from kmresearch.engine.runtime.thread_pool import map_ranges
from kmresearch.engine.types import FloatArray, IndexArray
from kmresearch.medoids.distances import PRECOMPUTED, MetricSpace
from kmresearch.medoids.metric_space import convert_to_float32, take_subspace
from kmresearch.medoids.perturb import perturb_solution
from kmresearch.medoids.solution import MIN_RELATIVE_GAIN, MIN_SAMPLE_SIZE, Solution

PERTURBATION_COUNT = 2
MAX_NORM_RATIO = 1e3  # float32 is accurate enough while the mean norm is below this times the loss.


def search_medoids(
    space: MetricSpace, k: int, weights: FloatArray, rng: Generator
) -> tuple[IndexArray, int]:
    """Return the medoids' row indices and the number of refinement rounds. `weights` sum to 1."""
    rows, space, weights = _merge_duplicates(space, k, weights)
    fast_space, norms = convert_to_float32(space)
    min_loss, stop_event = float(np.sum(weights * norms)) / MAX_NORM_RATIO, threading.Event()
    solution = Solution(fast_space, weights, rng.choice(len(rows), k, replace=False), stop_event)
    try:
        solution, round_count = _run_stages(solution, min_loss, rng)
        if solution.loss < min_loss:
            solution = Solution(space, weights, solution.medoids, stop_event)
            solution, round_count = _run_stages(solution, 0, rng)
    finally:
        stop_event.set()  # After a KeyboardInterrupt, other threads may still be searching.
    return rows[solution.medoids], round_count


def _run_stages(solution: Solution, min_loss: float, rng: Generator) -> tuple[Solution, int]:
    """Run each stage unless the loss has reached `min_loss`; also return the refinement rounds."""
    if solution.loss > min_loss:
        solution = _run_restarts(solution, rng)
    if solution.loss > min_loss:
        solution = _run_perturbations(solution, rng)
    return solution, _refine_solution(solution, rng) if solution.loss > min_loss else 1


def _merge_duplicates(
    space: MetricSpace, k: int, weights: FloatArray
) -> tuple[IndexArray, MetricSpace, FloatArray]:
    """Sort and merge the rows of a small space, so that weights are equivalent to repetitions."""
    if len(weights) <= 2 * MIN_SAMPLE_SIZE and space.metric != PRECOMPUTED:
        rows, inverse = find_distinct_rows(space.values)
        if len(rows) >= k:
            return rows, take_subspace(space, rows), np.bincount(inverse, weights)
    return np.arange(len(weights)), space, weights


def _run_restarts(initial: Solution, rng: Generator) -> Solution:
    """Return the best of 2 to 8 random starts: more for small k, where optima differ more."""
    k, (rows, coreset) = len(initial.medoids), initial.restrict_to_coreset(rng, 1)
    seeds = rng.integers(2**63, size=2 * min(max(160 // (k + 30), 1), 4))

    def run_start(seed: int) -> Solution:
        shuffled = np.random.default_rng(seed).permutation(len(rows))
        solution = coreset.replace_medoids(shuffled[:k])
        solution.try_swaps(np.resize(shuffled[::-1], min(48 * k + 64, 4 * len(rows))))
        solution.run_local_search(shuffled[: max(8 * k, 64)])
        return solution if coreset is initial else initial.replace_medoids(rows[solution.medoids])

    def process_range(start: int, stop: int) -> Solution:
        return min(map(run_start, seeds[start:stop]))

    return min(map_ranges(process_range, len(seeds), coreset.tile_cost * (3 * k + 20)))


def _run_perturbations(solution: Solution, rng: Generator) -> Solution:
    """Return the better of `solution` and the result of perturbing it on a coreset."""
    rows, coreset = solution.restrict_to_coreset(rng, 4)
    changes = coreset.compute_swap_costs(*coreset.sample_coreset(rng, 1))
    coreset.run_local_search(coreset.select_candidates(changes))
    for _ in range(PERTURBATION_COUNT):
        coreset = perturb_solution(coreset, rng)
    return min(solution, solution.replace_medoids(rows[coreset.medoids]))


def _refine_solution(solution: Solution, rng: Generator) -> int:
    """Rank all swaps on a coreset and try the best on all rows, in rounds; return their count."""
    round_count = 1
    while (previous_loss := solution.loss) > 0:
        rows, weights = solution.sample_coreset(rng, 1)
        changes, is_exact = solution.compute_swap_costs(rows, weights), len(rows) == len(weights)
        if is_exact and changes.min() >= -solution.tolerance * previous_loss:
            break
        solution.run_local_search(solution.select_candidates(changes))
        if solution.loss >= previous_loss * (1 if is_exact else 1 - MIN_RELATIVE_GAIN):
            break
        round_count += 1
    return round_count
