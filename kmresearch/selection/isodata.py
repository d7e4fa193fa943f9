"""ISODATA: Ball and Hall, 1965 (unverified)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist

from kmresearch.engine import Clustering, run_lloyd, select_kmeans_plusplus
from kmresearch.engine.types import FloatArray, Seed
from kmresearch.selection.cluster_statistics import compute_cluster_statistics
from kmresearch.selection.inputs import canonicalize_data, check_max_clusters
from kmresearch.validation import check_count, check_number, check_rng


def isodata(
    X: ArrayLike,
    max_clusters: int = 20,
    random_state: Seed = None,
    *,
    min_size: int | None = None,
    max_spread: float | None = None,
    min_distance: float | None = None,
    max_iter: int = 50,
) -> FloatArray:
    """Drop small clusters, merge close ones and split wide ones, and return the final centers.

    A cluster's spread is its largest standard deviation in any column.

    Parameters
    ----------
    X : array-like of shape (n, d)
    max_clusters : int
        The initial k and its upper bound, at most 1,000.
    random_state : int, Generator, RandomState or None
    min_size : int, optional
        Smaller clusters are dropped. Default: a tenth of the initial mean size.
    max_spread : float, optional
        Wider clusters are split. Default: 2 times the initial mean spread.
    min_distance : float, optional
        Closer centers are merged. Default: 3 times the initial mean spread.
    max_iter : int
        The maximum number of drop, merge or split steps.

    Returns
    -------
    ndarray of shape (k, d)

    Raises
    ------
    ValueError
        If X is not finite and numeric, or a parameter is out of range.

    Examples
    --------
    >>> isodata([[0], [1], [10], [11]], 4, 0, min_distance=3, max_spread=2).shape
    (2, 1)
    """
    data, rng = canonicalize_data(X), check_rng(random_state)
    X, max_k = data.X, check_max_clusters(data.X, max_clusters)
    run = run_lloyd(X, select_kmeans_plusplus(X, max_k, rng, None))
    mean_spread = float(np.average(_compute_deviations(X, run).max(axis=1), weights=run.sizes))
    min_size = check_count("min_size", len(X) // (10 * max_k) + 1 if min_size is None else min_size)
    max_spread = 2 * mean_spread if max_spread is None else max_spread
    min_distance = 3 * mean_spread if min_distance is None else min_distance
    check_number("min_distance", min_distance, allow_zero=True)
    if max_spread != np.inf:  # Infinity disables splitting.
        check_number("max_spread", max_spread, allow_zero=True)
    for _ in range(check_count("max_iter", max_iter)):
        centers = run.centers[run.sizes >= min(min_size, int(run.sizes.max()))]
        if len(centers) == len(run.centers):
            centers = _merge_close_centers(run, min_distance)
        if len(centers) == len(run.centers):
            centers = _split_wide_clusters(X, run, max_spread, min_size, max_k)
        if len(centers) == len(run.centers):
            break
        run = run_lloyd(X, centers)
    return data.restore_centers(run.centers)


def _compute_deviations(X: FloatArray, run: Clustering) -> FloatArray:
    """Return each cluster's standard deviation in each column; (k, d)."""
    clusters = compute_cluster_statistics(X, run.labels, len(run.centers))
    return np.sqrt(clusters.column_sse / np.maximum(clusters.sizes, 1)[:, None])


def _merge_close_centers(run: Clustering, min_distance: float) -> FloatArray:
    """Merge pairs within `min_distance`, the closest first, and each center at most once."""
    distances, pairs = pdist(run.centers), np.transpose(np.triu_indices(len(run.centers), 1))
    is_unmerged, merged = np.ones(len(run.centers), bool), []
    for pair in pairs[np.argsort(distances)[: np.count_nonzero(distances < min_distance)]]:
        if is_unmerged[pair].all():
            is_unmerged[pair] = False
            first, second = run.centers[pair]
            # Unlike a weighted sum, this is exact in a column where both centers are equal.
            merged.append(first + (second - first) * (run.sizes[pair[1]] / run.sizes[pair].sum()))
    return np.vstack([run.centers[is_unmerged], *merged])


def _split_wide_clusters(
    X: FloatArray, run: Clustering, max_spread: float, min_size: int, max_k: int
) -> FloatArray:
    """Split clusters along their widest column, the widest first, up to `max_k` centers."""
    deviations = _compute_deviations(X, run)
    spreads = np.where(run.sizes >= 2 * min_size, deviations.max(axis=1), 0)
    wide = np.argsort(-spreads)[: min(np.count_nonzero(spreads > max_spread), max_k - len(spreads))]
    steps = np.zeros(deviations.shape)
    steps[wide, deviations[wide].argmax(axis=1)] = spreads[wide]
    return np.vstack([run.centers - steps, (run.centers + steps)[wide]])
