"""Scores of one clustering without empty clusters. A score is NaN where it is undefined."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from kmresearch.engine.types import FloatArray, IndexArray
from kmresearch.selection.cluster_statistics import ClusterStatistics

TINY = np.finfo(float).tiny


def _compute_freedom_ratio(clusters: ClusterStatistics) -> float:
    """Return (n - k) / (k - 1), the ratio of the degrees of freedom in an F statistic."""
    n, k = float(clusters.sizes.sum()), len(clusters.sizes)
    return (n - k) / (k - 1) if 1 < k < n else np.nan


def _compute_between_sse(clusters: ClusterStatistics) -> FloatArray:
    """Return each column's sum of squares between clusters; (d,)."""
    means = clusters.means - clusters.means[0]
    return clusters.sizes @ (means - np.average(means, 0, clusters.sizes)) ** 2


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def compute_calinski_harabasz(clusters: ClusterStatistics) -> float:
    """Return the variance between clusters over the variance within them. Higher is better."""
    ratio = float(_compute_between_sse(clusters).sum() / clusters.column_sse.sum())
    return _compute_freedom_ratio(clusters) * ratio


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def compute_mixed_f(clusters: ClusterStatistics) -> float:
    """Return the harmonic mean of the columns' F statistics. Higher is better."""
    inverse_ratios = clusters.column_sse.sum(axis=0) / _compute_between_sse(clusters)
    return _compute_freedom_ratio(clusters) / inverse_ratios.mean()


def compute_davies_bouldin(clusters: ClusterStatistics) -> float:
    """Return the mean of each cluster's largest ratio of radii to distance. Lower is better."""
    if np.isnan(_compute_freedom_ratio(clusters)):
        return np.nan
    distances = cdist(clusters.means, clusters.means)
    distances[distances == 0] = np.inf
    return (np.add.outer(clusters.radii, clusters.radii) / distances).max(axis=1).mean()


@np.errstate(divide="ignore")
def compute_bic(sizes: FloatArray | IndexArray, sse: float, d: int) -> float:
    """Return the BIC of spherical Gaussians with one variance in `d` columns. Higher is better."""
    n, k = sizes.sum(), len(sizes)
    if n <= k:
        return np.nan
    variance = np.float64(sse) / (d * (n - k))
    log_density = -n * d / 2 * np.log(2 * np.pi * variance) - d * (n - k) / 2
    return xlogy(sizes, sizes / n).sum() + log_density - k * (d + 1) / 2 * np.log(n)


def compute_partition_entropy(X: FloatArray, centers: FloatArray) -> float:
    """Return the mean entropy of memberships proportional to 1 / distance². Lower is better."""
    if len(centers) == 1:
        return np.nan
    squared_distances = cdist(centers, X, "sqeuclidean") + TINY
    memberships = squared_distances.min(axis=0) / squared_distances
    memberships /= memberships.sum(axis=0)
    return -(memberships * np.log(memberships + TINY)).sum() / len(X)
