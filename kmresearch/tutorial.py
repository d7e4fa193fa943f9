"""The k-means program of an anonymous tutorial, with its stopping rule and a full trace."""

from typing import NamedTuple

import numpy as np

from kmresearch.engine import assign_labels, compute_cluster_means, compute_squared_errors
from kmresearch.engine.types import FloatArray, IndexArray, Matrix
from kmresearch.validation import check_count, check_data, check_n_clusters

TOLERANCE_PER_CENTER = 0.01  # Absolute, in the units of X, as in the tutorial.


class TutorialStep(NamedTuple):
    """One assignment step and the update step that follows it."""

    labels: IndexArray  # (n,): the nearest centers before the update.
    centres: FloatArray  # (k, d): after the update.
    shift: float  # The sum of |new - old| over all centers and columns.
    sse: float  # For these labels and these centers.


def kmeans(X: Matrix, n_clusters: int, *, max_iter: int = 300) -> list[TutorialStep]:
    """Start from the first k rows, and iterate until the centers shift by at most 0.01 k.

    Parameters
    ----------
    X : array-like of shape (n, d)
    n_clusters : int
    max_iter : int
        The iteration limit. The tutorial's program has none.

    Returns
    -------
    list of TutorialStep
        One per iteration. An empty cluster keeps its center, which the tutorial sets to NaN.

    Raises
    ------
    ValueError
        If X is not finite, `n_clusters` exceeds n, or `max_iter` is not a positive integer.

    Examples
    --------
    >>> from kmresearch import tutorial
    >>> [step.centres.tolist() for step in tutorial.kmeans([[0], [2], [10]], 2)]
    [[[0.0], [6.0]], [[1.0], [10.0]], [[1.0], [10.0]]]
    """
    X = check_data(X)
    check_n_clusters(n_clusters, len(X))
    check_count("max_iter", max_iter)
    centers, steps = X[:n_clusters], []
    for _ in range(max_iter):
        labels = assign_labels(X, centers)
        means, counts = compute_cluster_means(X, labels, n_clusters, None)
        previous, centers = centers, centers.copy()
        centers[counts > 0] = means[counts > 0]
        shift = float(np.abs(centers - previous).sum())
        sse = float(compute_squared_errors(X, centers, labels).sum())
        steps.append(TutorialStep(labels, centers, shift, sse))
        if shift <= TOLERANCE_PER_CENTER * n_clusters:
            break
    return steps
