"""Rival penalized competitive learning: Xu, Krzyżak and Oja, 1993 (unverified)."""

import numpy as np
from numpy.typing import ArrayLike

from kmresearch import engine
from kmresearch.engine.reductions import compute_max_magnitude
from kmresearch.engine.runtime.jit import nonallocating_kernel
from kmresearch.engine.types import FloatArray, Seed
from kmresearch.init import random
from kmresearch.selection.inputs import canonicalize_data, check_max_clusters
from kmresearch.validation import check_count, check_number, check_rng

ROWS_PER_UNIT = 200  # Drawn in each round.
MIN_SIZE_FRACTION = 0.1  # A unit is dropped with less than this fraction of n / max_clusters rows.
# A rival's step is proportional to its distance. Beyond this ratio of squared distances, the rows
# of a distant group would repel the rival from its own cluster.
MAX_COST_RATIO = 1e4


def rpcl(
    X: ArrayLike,
    max_clusters: int = 20,
    random_state: Seed = None,
    *,
    learning_rate: float = 0.05,
    penalty_rate: float = 0.005,
    rounds: int = 60,
) -> FloatArray:
    """Move redundant units out of the data, and return the cluster means of the remaining units.

    Each sampled row attracts its nearest unit (the winner) and repels the second (the rival).

    Parameters
    ----------
    X : array-like of shape (n, d)
    max_clusters : int
        The number of units, at most 1,000. They start on random rows.
    random_state : int, Generator, RandomState or None
    learning_rate : float
        The winner's step as a fraction of its distance, from 0 to 1.
    penalty_rate : float
        The rival's step as a fraction of its distance, from 0 to `learning_rate`.
    rounds : int
        Each round samples 200 rows per unit, regardless of n.

    Returns
    -------
    ndarray of shape (k, d)

    Raises
    ------
    ValueError
        If X is not finite and numeric, or a parameter is out of range.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(600, centers=[[0, 0], [10, 0], [0, 10]], random_state=0)
    >>> len(rpcl(X, 8, random_state=0))
    3
    """
    data, rng = canonicalize_data(X), check_rng(random_state)
    X, unit_count = data.X, check_max_clusters(data.X, max_clusters)
    learning_rate = check_number("learning_rate", learning_rate, 1, allow_zero=True)
    penalty_rate = check_number("penalty_rate", penalty_rate, learning_rate, allow_zero=True)
    units, win_counts = _initialize_units(X, unit_count, rng).astype(float), np.ones(unit_count)
    for _ in range(check_count("rounds", rounds)):
        rows = X[rng.integers(len(X), size=ROWS_PER_UNIT * unit_count)].astype(float)
        update_units(rows, units, win_counts, learning_rate, penalty_rate)
    # A unit far outside the range of X could overflow X's dtype.
    units = units[np.abs(units).max(axis=1) / 4 <= compute_max_magnitude(X)]
    sizes = np.bincount(engine.assign_labels(X, units), minlength=len(units))
    units = units[sizes >= MIN_SIZE_FRACTION * len(X) / unit_count]
    return data.restore_centers(engine.run_lloyd(X, units, max_iter=1).centers)


def _initialize_units(X: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
    """Return random rows, or those of k-means++ if the random ones miss a distant group."""
    units = random(X, count, rng)
    errors = engine.compute_min_squared_distances(X, units)
    is_negligible = (errors > 0) & (errors < errors.max() / MAX_COST_RATIO)
    if np.count_nonzero(is_negligible) > np.count_nonzero(errors) / 4:
        return engine.select_kmeans_plusplus(X, count, rng, None)
    return units


@nonallocating_kernel
def update_units(
    rows: FloatArray,
    units: FloatArray,
    win_counts: FloatArray,
    learning_rate: float,
    penalty_rate: float,
) -> None:
    """Process `rows` in order. Units are ranked by win count times squared distance."""
    for row in range(len(rows)):
        winner = rival = 0
        winner_cost = rival_cost = np.inf
        for unit in range(len(units)):
            cost = 0.0
            for column in range(rows.shape[1]):
                cost += (rows[row, column] - units[unit, column]) ** 2
            cost *= win_counts[unit]
            if cost < winner_cost:
                winner, winner_cost, rival, rival_cost = unit, cost, winner, winner_cost
            elif cost < rival_cost:
                rival, rival_cost = unit, cost
        win_counts[winner] += 1
        is_competing = rival_cost / MAX_COST_RATIO < winner_cost
        for column in range(rows.shape[1]):
            units[winner, column] += learning_rate * (rows[row, column] - units[winner, column])
            if is_competing:
                units[rival, column] -= penalty_rate * (rows[row, column] - units[rival, column])
