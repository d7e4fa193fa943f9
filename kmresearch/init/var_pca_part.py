"""Var-Part and PCA-Part (Su and Dy): deterministic divisive partitioning."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.sparse.linalg import svds

from kmresearch.engine import fill_weights
from kmresearch.engine.types import FloatArray, IndexArray, Weights
from kmresearch.init.base import initialiser, pad_centers

MAX_EIGH_COLUMNS = 100  # Above this, iterating for one axis is faster than a full decomposition.


class _Cluster(NamedTuple):
    rows: IndexArray  # (m,)
    mean: FloatArray  # (d,)
    deviations: FloatArray  # (m, d): the rows minus their mean.
    weights: FloatArray  # (m,)
    column_sse: FloatArray  # (d,)


@initialiser
def var_part(X: FloatArray, k: int, rng: Generator, weights: Weights) -> FloatArray:
    """Repeatedly split the cluster of largest SSE at its mean, in its column of largest variance.

    Su and Dy, Intelligent Data Analysis 11(4), 2007 (unverified; Celebi and Kingravi,
    arXiv:1304.7465, credit it to them). Cost O(n d log k) for balanced splits, at most O(n d k).

    Examples
    --------
    >>> import kmresearch as km
    >>> km.init.var_part([[0, 0], [0, 2], [9, 0], [9, 2]], 2).tolist()
    [[0.0, 1.0], [9.0, 1.0]]
    """
    return _split_clusters(X, k, weights, _project_on_column)


@initialiser
def pca_part(X: FloatArray, k: int, rng: Generator, weights: Weights) -> FloatArray:
    """Repeatedly split the cluster of largest SSE at its mean, along its first principal axis.

    From the same paper as `var_part`. Cost up to min(d, 100) times that of `var_part`.

    Examples
    --------
    >>> import kmresearch as km
    >>> km.init.pca_part([[0, 1], [1, 0], [8, 9], [9, 8]], 2).tolist()
    [[0.5, 0.5], [8.5, 8.5]]
    """
    return _split_clusters(X, k, weights, _project_on_principal_axis)


def _split_clusters(
    X: FloatArray, k: int, weights: Weights, project: Callable[[_Cluster], FloatArray]
) -> FloatArray:
    """Return the means of k clusters, each split where `project(cluster)` changes sign."""
    weights, cluster_sse = fill_weights(weights, len(X)), np.zeros(k)
    clusters = [_create_cluster(X, weights, np.arange(len(X)))]
    cluster_sse[0] = clusters[0].column_sse.sum()
    while len(clusters) < k and cluster_sse.max() > 0:
        index = int(cluster_sse.argmax())
        parent = clusters[index]
        projections = project(parent)
        # Rows on the hyperplane belong to the lower side, however the mean was rounded.
        is_upper = projections > 1e-12 * np.abs(projections).max()
        if is_upper.all() or not is_upper.any():
            is_upper = projections == projections.max()
        lower, upper = (
            _create_cluster(X, weights, parent.rows.compress(mask))
            for mask in (~is_upper, is_upper)
        )
        cluster_sse[[index, len(clusters)]] = lower.column_sse.sum(), upper.column_sse.sum()
        clusters[index] = lower
        clusters.append(upper)
    return pad_centers(np.array([cluster.mean for cluster in clusters]), k)


def _create_cluster(X: FloatArray, weights: FloatArray, rows: IndexArray) -> _Cluster:
    """Summarize `X[rows]` from X itself: deviations from a distant parent mean have lost digits."""
    deviations, weights = X.take(rows, axis=0).astype(np.float64, copy=False), weights[rows]
    deviations -= X[rows[0]]  # A constant column then has an SSE of exactly 0.
    shift = np.einsum("i,ij->j", weights, deviations) / weights.sum()
    deviations -= shift
    column_sse = np.einsum("i,ij,ij->j", weights, deviations, deviations)
    return _Cluster(rows, X[rows[0]] + shift, deviations, weights, column_sse)


def _project_on_column(cluster: _Cluster) -> FloatArray:
    return cluster.deviations[:, cluster.column_sse.argmax()]


def _project_on_principal_axis(cluster: _Cluster) -> FloatArray:
    scaled = cluster.deviations * np.sqrt(cluster.weights / cluster.column_sse.sum())[:, None]
    if scaled.shape[1] <= MAX_EIGH_COLUMNS:
        axis = np.linalg.eigh(scaled.T @ scaled)[1][:, -1]
    else:
        axis = svds(scaled, k=1, random_state=0)[2][0]
    return cluster.deviations @ (axis * np.sign(axis[np.abs(axis).argmax()]))
