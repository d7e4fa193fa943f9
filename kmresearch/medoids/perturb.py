"""Escape from a local optimum: add medoids, optimize, remove as many, and optimize again.

This finds moves that lower the loss only after neighboring medoids move too, as no swap can.
"""

import numpy as np
from numpy.random import Generator

from kmresearch.engine import sample_indices
from kmresearch.engine.runtime.thread_pool import map_ranges
from kmresearch.engine.types import IndexArray
from kmresearch.medoids.solution import MIN_RELATIVE_GAIN, Solution

TRIAL_COUNT = 2  # The trials run in parallel.


def perturb_solution(solution: Solution, rng: Generator) -> Solution:
    """Return the best of `solution` and TRIAL_COUNT perturbations of it."""
    medoids, count = solution.medoids, len(solution.medoids) // 8 + 1
    costs = solution.weights * solution.assignment.distances
    costs[medoids] = 0
    if np.count_nonzero(costs) < count:
        return solution
    additions = [sample_indices(len(costs), count, rng, costs) for _ in range(TRIAL_COUNT)]

    def run_trial(added: IndexArray) -> Solution:
        expanded = solution.replace_medoids(np.concatenate([medoids, added]))
        expanded.run_local_search(added, 10 * MIN_RELATIVE_GAIN)
        trial = solution.replace_medoids(_remove_medoids(expanded, count))
        trial.run_local_search(np.concatenate([expanded.medoids, medoids]))
        return trial

    def process_range(start: int, stop: int) -> Solution:
        return min(map(run_trial, additions[start:stop]))

    trial_cost = solution.tile_cost * (2 * len(medoids) + 10)
    return min(solution, *map_ranges(process_range, TRIAL_COUNT, trial_cost))


def _remove_medoids(solution: Solution, count: int) -> IndexArray:
    """Return the medoids without `count` of lowest removal cost, avoiding adjacent removals."""
    state, costs, removed = solution.state, solution.state.removal_costs.copy(), []
    for _ in range(count):
        removed.append(cluster := costs.argmin())
        rows = state.order[state.bounds[cluster] : state.bounds[cluster + 1]]
        costs[solution.assignment.second_labels[rows]] += solution.loss
        costs[cluster] = np.inf
    return np.delete(solution.medoids, removed)
