"""The silhouette coefficient (Rousseeuw, 1987). `medoids.silhouette` computes it."""

import numpy as np
from numpy.typing import ArrayLike

from kmresearch.engine.types import FloatArray, IndexArray, Seed
from kmresearch.medoids.distances import METRICS, PRECOMPUTED
from kmresearch.medoids.silhouette import (
    Clusters,
    compute_silhouettes,
    count_operations,
    group_rows,
    sample_stratified,
)
from kmresearch.validation import check_choice, check_count, check_data, check_rng, encode_labels

MAX_OPERATIONS = 2e13  # Row pairs times (columns + 10): minutes on two cores.


def silhouette_samples(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    rows: ArrayLike | slice | None = None,
    metric: str = "euclidean",
) -> FloatArray:
    """Compute the silhouette coefficient of each row.

    Parameters
    ----------
    X : array-like of shape (n, d)
    labels : array-like of shape (n,)
        Hashable cluster labels of any type.
    rows : array-like of indices, boolean mask or slice, optional
        The m rows to evaluate (default: all). Their distances are still to all n rows.
    metric : {"euclidean", "manhattan", "cosine"}

    Returns
    -------
    ndarray of shape (m,)
        Values from -1 to 1. The row of a singleton cluster has 0.

    Raises
    ------
    ValueError
        If X is not finite, a label is missing, the number of clusters is not from 2 to n - 1,
        `rows` or `metric` is invalid, or row pairs times (d + 10) exceeds 2e13.

    Examples
    --------
    >>> import kmresearch as km
    >>> km.silhouette_samples([[0], [1], [5]], ["a", "a", "b"]).tolist()
    [0.8, 0.75, 0.0]
    """
    data, clusters = _check_inputs(X, labels, metric)
    indices = None if rows is None else _check_rows(rows, len(data))
    _check_size(data, indices)
    return compute_silhouettes(data, clusters, indices, metric)


def silhouette_score(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    sample_size: int | None = None,
    random_state: Seed = None,
    metric: str = "euclidean",
) -> float:
    """Compute the mean of `silhouette_samples`.

    Parameters
    ----------
    X : array-like of shape (n, d)
    labels : array-like of shape (n,)
    sample_size : int, optional
        Return an unbiased estimate from the exact coefficients of about this many rows. The
        sample is stratified by cluster, and includes every cluster.
    random_state : None, int, Generator or RandomState
    metric : {"euclidean", "manhattan", "cosine"}

    Returns
    -------
    float

    Raises
    ------
    ValueError
        As `silhouette_samples` does, or if `sample_size` is not a positive integer.

    Examples
    --------
    >>> import kmresearch as km
    >>> round(km.silhouette_score([[0], [1], [10], [11]], [0, 0, 1, 1]), 6)
    0.899749
    """
    data, clusters = _check_inputs(X, labels, metric)
    rows = weights = None
    if sample_size is not None and check_count("sample_size", sample_size) < len(data):
        rows, weights = sample_stratified(clusters, sample_size, check_rng(random_state))
    _check_size(data, rows)
    return float(np.average(compute_silhouettes(data, clusters, rows, metric), weights=weights))


def _check_inputs(X: ArrayLike, labels: ArrayLike, metric: str) -> tuple[FloatArray, Clusters]:
    check_choice("metric", metric, METRICS[:PRECOMPUTED])
    data, (codes, classes) = check_data(X), encode_labels(labels)
    if len(codes) != len(data):
        raise ValueError(f"labels has length {len(codes)}, expected {len(data)}: one per row of X.")
    if not 1 < len(classes) < len(data):
        raise ValueError(
            "The silhouette requires at least 2 clusters, and fewer clusters than rows, but labels "
            f"has {len(classes)} distinct values for {len(data)} rows."
        )
    return data, group_rows(codes, len(classes))


def _check_rows(rows: ArrayLike | slice, row_count: int) -> IndexArray:
    key = rows if isinstance(rows, slice) else np.asarray(rows).tolist()
    try:
        indices = np.arange(row_count)[key]
    except IndexError as error:
        raise ValueError(f"rows must be row indices or a boolean mask of X ({error}).") from None
    if indices.ndim != 1:
        raise ValueError(f"rows must be one-dimensional, but selects shape {indices.shape}.")
    return indices


def _check_size(X: FloatArray, rows: IndexArray | None) -> None:
    if (count := count_operations(X, rows)) > MAX_OPERATIONS:
        raise ValueError(
            f"Row pairs times (columns + 10) is {count:.3g}; the limit is {MAX_OPERATIONS:.0e}. "
            "Pass sample_size or rows of at most "
            f"{int(MAX_OPERATIONS / len(X) / (X.shape[1] + 10)):,}."
        )
