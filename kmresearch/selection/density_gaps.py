"""The "valleys" criterion: the number of clusters that a density gap separates from larger ones.

A uniform or Gaussian density has no local minimum along any line. Splitting one true cluster
therefore creates no gap, whatever its size, variance or dimension, and merging two loses one.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from kmresearch.engine import compute_cluster_means, fill_weights
from kmresearch.engine.types import FloatArray, IndexArray, Weights
from kmresearch.medoids.silhouette import group_rows
from kmresearch.selection.projections import BIN_COUNT, WINDOW_BINS, fill_histograms

NEIGHBOR_COUNT = 3  # The nearest larger clusters that each cluster must be separated from.
OFF_AXIS_COUNT = 12  # Clusters searched for rows in a cylinder, besides those on its axis.
MAX_DENSITY_RATIO = 0.9  # Null hypothesis: the minimum density over that of the lower peak.
MIN_Z, MAX_Z = 1.5, 3.5  # The z-scores at which a gap scores 0 and 1.
SPLIT_PENALTY = 0.5  # The maximum penalty for a cluster without a gap.
OUTLIER_FRACTION = 0.05  # A cluster without a gap holds outliers below this relative size.
OUTLIER_PENALTY = 0.05  # Small, as k-means may assign centers to outliers before true clusters.


class DensityGaps(NamedTuple):
    """The density gaps of one clustering."""

    score: float  # About the number of separated clusters, minus half that of needless splits.
    outlier_clusters: int
    max_z: float  # The z-score of the best separated cluster.


def score_density_gaps(X: FloatArray, labels: IndexArray, weights: Weights) -> DensityGaps:
    """Score 1 for the largest cluster, and up to 1 for each other by its least significant gap."""
    means, sizes = compute_cluster_means(X, labels, int(labels.max()) + 1, weights)
    by_size = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    if len(by_size) == 1:
        return DensityGaps(1.0, 0, -np.inf)
    _, order, bounds = group_rows(labels, len(sizes))
    cylinders, cluster_counts = _list_cylinders(means, by_size)
    histograms, p_values = np.zeros((len(cylinders), 2, BIN_COUNT)), np.empty(len(cylinders))
    X, weights, buffer = X[order], fill_weights(weights, len(X))[order], np.empty((2, len(X)))
    fill_histograms(
        X, weights, bounds, means, cylinders, cluster_counts, buffer, histograms, p_values
    )
    # The spacing test is a second test of the same hypothesis, so its z-score is reduced.
    spacing_z = np.where(p_values < 0.05, -ndtri(p_values) - 0.5, -np.inf)
    first_cylinders = np.flatnonzero(np.diff(cylinders[:, 0], prepend=-1))
    z = np.minimum.reduceat(np.maximum(_compute_z_scores(histograms), spacing_z), first_cylinders)
    scores = np.clip((z - MIN_Z) / (MAX_Z - MIN_Z), -SPLIT_PENALTY, 1)
    is_small = sizes[by_size[1:]] < OUTLIER_FRACTION * np.average(sizes, weights=sizes)
    is_outlier = is_small & (scores < 0.5)
    score = 1 + np.where(is_outlier, -OUTLIER_PENALTY, scores).sum()
    return DensityGaps(score, int(is_outlier.sum()), z.max())


def _list_cylinders(means: FloatArray, by_size: IndexArray) -> tuple[IndexArray, IndexArray]:
    """Return rows of a cluster, a larger neighbor, and the others by distance from their axis.

    Also return how many clusters of each row can intersect its cylinder.
    """
    distances = cdist(means[by_size], means[by_size], "sqeuclidean") + np.finfo(float).tiny
    is_larger = np.tri(len(by_size), k=-1, dtype=bool)
    clusters, ranks = np.nonzero(is_larger[:, :NEIGHBOR_COUNT])
    neighbors = np.argsort(np.where(is_larger, distances, np.inf))[clusters, ranks]
    lengths = distances[clusters, neighbors, None]
    axial = (distances[clusters] - distances[neighbors] + lengths) / 2
    clipped = np.clip(axial, 0, lengths)
    radial = distances[clusters] - clipped / lengths * (2 * axial - clipped)
    indices = np.arange(len(clusters))
    radial[indices, clusters], radial[indices, neighbors] = -np.inf, np.finfo(float).min
    is_on_axis = radial < np.partition(distances, 1)[clusters, 1:2] / 4
    return by_size[np.argsort(radial)], is_on_axis.sum(axis=1) + OFF_AXIS_COUNT


def _compute_z_scores(histograms: FloatArray) -> FloatArray:
    """Return how many standard errors the lowest middle window lies below the lower end window."""
    windows = sliding_window_view(histograms, WINDOW_BINS, axis=2).sum(axis=3)
    counts, third = windows[:, 0], windows.shape[2] // 3
    peaks = np.where(counts[:, 0] < counts[:, -1], 0, -1)
    minima = third + counts[:, third:-third].argmin(axis=1)
    counts, variances = windows.transpose(1, 0, 2)[:, range(len(windows)), [peaks, minima]]
    # In a weighted sample, each sampled row represents `dispersion` rows.
    dispersion = np.maximum(variances.sum(axis=0), 1) / np.maximum(counts.sum(axis=0), 1)
    # The Anscombe transform gives a Poisson count a variance of 1/4.
    high, low = np.sqrt(counts * [[MAX_DENSITY_RATIO], [1]] / dispersion + 3 / 8)
    return np.sqrt(2) * (high - low)
