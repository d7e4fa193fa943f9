"""Scores of a clustering against known classes or known centers."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from kmresearch.validation import check_data, encode_labels


class Agreement(NamedTuple):
    """Matched accuracy, adjusted Rand index and normalized mutual information. 1 is perfect."""

    accuracy: float
    ari: float
    nmi: float


def accuracy(y: ArrayLike, labels: ArrayLike) -> float:
    """Return the accuracy under the best one-to-one matching of clusters to classes.

    Parameters
    ----------
    y, labels : array-like of shape (n,)
        The class and the cluster of each row, as numbers or strings.

    Raises
    ------
    ValueError
        If `y` and `labels` are empty, differ in length or have missing values.

    Examples
    --------
    >>> accuracy(["a", "a", "b", "b"], [1, 1, 1, 0])
    0.75
    """
    return compute_agreement(y, labels).accuracy


def compute_agreement(y: ArrayLike, labels: ArrayLike) -> Agreement:
    """Score `labels` against `y`, with the parameters and exceptions of `accuracy`."""
    classes, clusters = encode_labels(y, "y")[0], encode_labels(labels)[0]
    if len(classes) != len(clusters):
        raise ValueError(f"y has {len(classes)} values but labels has {len(clusters)}.")
    return compute_encoded_agreement(classes, clusters)


def compute_encoded_agreement(classes: np.ndarray, clusters: np.ndarray) -> Agreement:
    """Score unvalidated integer codes (n,) from their contingency table."""
    n, n_classes, n_clusters = len(classes), classes.max() + 1, clusters.max() + 1
    cells = np.bincount(classes * n_clusters + clusters, minlength=n_classes * n_clusters)
    table = cells.reshape(n_classes, n_clusters)
    counts = cells, table.sum(axis=1), table.sum(axis=0)
    match_count = int(table[linear_sum_assignment(table, maximize=True)].sum())

    # Ordered pairs of rows in one cell, class and cluster, as Python integers to avoid overflow.
    cell_pairs, class_pairs, cluster_pairs = (int(count @ count) - n for count in counts)
    if cell_pairs == class_pairs == cluster_pairs:
        return Agreement(1.0, 1.0, 1.0)
    pairs, product = n * (n - 1), class_pairs * cluster_pairs
    ari = 2 * (pairs * cell_pairs - product) / (pairs * (class_pairs + cluster_pairs) - 2 * product)

    # fsum is independent of the order of the clusters, so equal partitions tie exactly.
    joint_entropy, *entropies = (-math.fsum(xlogy(c, c / n).tolist()) for c in counts)
    return Agreement(match_count / n, ari, max(0.0, 2 - 2 * joint_entropy / sum(entropies)))


def centroid_index(centres: ArrayLike, true_centres: ArrayLike) -> int:
    """Count the misplaced centers. 0 means that each true center has exactly one center.

    Each center of one set is mapped to its nearest in the other set. The index is the number of
    centers that nothing maps to, in whichever direction it is larger.

    Parameters
    ----------
    centres : array-like of shape (k, d)
    true_centres : array-like of shape (n_classes, d)

    Raises
    ------
    ValueError
        If the column counts differ, or a value is not finite.

    Examples
    --------
    >>> centroid_index([[-1], [1], [15]], [[0], [10], [20]])
    1
    """
    centers = check_data(centres, name="centres")
    true_centers = check_data(true_centres, name="true_centres")
    if centers.shape[1] != true_centers.shape[1]:
        raise ValueError(
            f"centres has {centers.shape[1]} columns but true_centres has {true_centers.shape[1]}."
        )
    return max(_count_unmatched(centers, true_centers), _count_unmatched(true_centers, centers))


def _count_unmatched(sources: np.ndarray, targets: np.ndarray) -> int:
    """Count the `targets` that are not the nearest target of any of `sources`."""
    distances = cdist(sources, targets, "sqeuclidean")
    is_minimal = distances <= distances.min(axis=1, keepdims=True) * (1 + 1e-9)
    for row in np.flatnonzero(is_minimal.sum(axis=1) > 1):
        # A huge term that targets share, as from a fill value, absorbs the other columns' terms.
        terms = np.subtract(targets, sources[row], dtype=float) ** 2
        distances[row] = (terms - terms[is_minimal[row]].min(axis=0)).sum(axis=1)
    return len(targets) - len(set(distances.argmin(axis=1).tolist()))
