"""Row weights, and random sampling of rows."""

import numpy as np

from kmresearch.engine.types import FloatArray, IndexArray, Weights


def fill_weights(weights: Weights, row_count: int) -> FloatArray:
    """Return `weights`, or `row_count` ones if it is None."""
    return np.ones(row_count) if weights is None else weights


def apply_weights(values: FloatArray, weights: Weights) -> FloatArray:
    """Multiply one value per row by the row's weight."""
    return values if weights is None else values * weights


def sample_indices(
    row_count: int, size: int, rng: np.random.Generator, weights: Weights, replace: bool = False
) -> IndexArray:
    """Sample `size` row indices with probability proportional to `weights`."""
    return rng.choice(
        row_count, size, replace, None if weights is None else weights / weights.sum()
    )


def sample_by_sensitivity(
    costs: FloatArray,
    mean_cost: float,
    labels: IndexArray,
    k: int,
    weights: Weights,
    size: float,
    rng: np.random.Generator,
) -> tuple[IndexArray, FloatArray]:
    """Sample a coreset of about `size` rows, and return its sorted indices and its weights.

    `costs` and `labels` describe each row under an approximate clustering into `k` clusters. The
    inclusion probability has three equal terms: proportional to `costs / mean_cost`, uniform, and
    inversely proportional to the cluster's mass. Outliers and small clusters are therefore kept.
    Each weight is divided by that probability, which makes any weighted cost unbiased.
    """
    masses = np.bincount(labels, weights)
    with np.errstate(over="ignore", divide="ignore"):
        probabilities = costs / max(mean_cost, np.finfo(float).tiny)
        probabilities += (1 + masses.sum() / masses / k)[labels]
        probabilities *= size / 3 * ((1 if weights is None else weights) / masses.sum())
    indices = np.flatnonzero(rng.random(len(labels)) < probabilities)
    sampled_weights = 1 if weights is None else weights[indices]
    return indices, sampled_weights / np.minimum(probabilities[indices], 1)
