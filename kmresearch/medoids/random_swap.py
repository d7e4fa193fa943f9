"""The tutorial's k-medoids: swap a medoid for a random row whenever that lowers the loss."""

import numpy as np
from numpy.random import Generator

from kmresearch.engine.types import FloatArray, IndexArray
from kmresearch.medoids.assignment import assign_rows, compute_medoid_distances
from kmresearch.medoids.distances import MetricSpace


def run_random_swap(
    space: MetricSpace, k: int, weights: FloatArray, rng: Generator
) -> tuple[IndexArray, int]:
    """Return the medoids' row indices, and the number of swaps plus one.

    Each sampled row is evaluated against every medoid. The search stops once every other row has
    failed since the last swap.
    """
    X = space.values
    medoids, round_count = rng.choice(len(X), k, replace=False), 0
    while True:
        labels, _, distances, second_distances = assign_rows(space, medoids, X)
        max_loss, round_count = np.sum(weights * distances) * (1 - 1e-12), round_count + 1
        for row in rng.permutation(np.delete(np.arange(len(X)), medoids)):
            new = compute_medoid_distances(space, np.array([row]), X)[:, 0].astype(np.float64)
            nearest = np.minimum(new, distances)
            costs = np.bincount(labels, weights * (np.minimum(new, second_distances) - nearest), k)
            if np.sum(weights * nearest) + costs.min() < max_loss:
                medoids[costs.argmin()] = row
                break
        else:
            return medoids, round_count
