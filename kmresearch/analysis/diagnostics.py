"""Fit a model, describe its clusters and measure their quality and stability."""

import warnings

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from kmresearch import metrics
from kmresearch.kmeans import KMeans
from kmresearch.kmedoids import KMedoids
from kmresearch.silhouette import silhouette_samples
from kmresearch.validation import check_choice, check_count, check_data, check_rng, encode_labels

MODELS = {"k-means": KMeans, "k-medoids": KMedoids}
MAX_SILHOUETTE_PAIRS = 2_000_000_000
MAX_RESAMPLE_ROWS = 50_000


def make_model(method: str, k: int, random_state: int | None = 0) -> KMeans | KMedoids:
    """Create an unfitted model.

    Parameters
    ----------
    method : {"k-means", "k-medoids"}
    k : int
    random_state : int or None

    Returns
    -------
    KMeans or KMedoids

    Raises
    ------
    ValueError
        If `method` is unknown.

    Examples
    --------
    >>> make_model("k-means", 3).n_clusters
    3
    """
    return MODELS[check_choice("method", method, MODELS)](n_clusters=k, random_state=random_state)


def _encode_row_labels(labels: ArrayLike, rows: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return `encode_labels(labels)`, after checking that they align with `rows`."""
    codes, clusters = encode_labels(labels)
    if len(codes) != (row_count := np.shape(rows)[0]):
        raise ValueError(f"labels has {len(codes)} values, expected {row_count}: one per row.")
    indexes = [part.index for part in (labels, rows) if isinstance(part, pd.Series | pd.DataFrame)]
    if indexes and not indexes[0].equals(indexes[-1]):
        raise ValueError("labels has another index than the rows. Pass an array in their order.")
    return codes, clusters


def profiles(values: pd.DataFrame, labels: ArrayLike) -> pd.DataFrame:
    """Compute each column's mean in each cluster and overall.

    Parameters
    ----------
    values : DataFrame of shape (n, d)
    labels : array-like of shape (n,)

    Returns
    -------
    DataFrame of shape (d, k + 1)

    Raises
    ------
    ValueError
        If `labels` does not have one value for each row.

    Examples
    --------
    >>> profiles(pd.DataFrame({"x": [0, 2, 10]}), [0, 0, 1]).loc["x"].to_dict()
    {'cluster 0': 1.0, 'cluster 1': 10.0, 'all rows': 4.0}
    """
    check_data(values, name="values")
    values = pd.DataFrame(values)
    codes, clusters = _encode_row_labels(labels, values)
    means = values.groupby(clusters[codes]).mean().T.add_prefix("cluster ")
    return means.assign(**{"all rows": values.mean()}).rename_axis("column")


def agreement(known: pd.Series, labels: ArrayLike) -> tuple[float, pd.DataFrame]:
    """Compare the clusters with known classes, in the rows that have a class.

    Parameters
    ----------
    known : Series of shape (n,)
    labels : array-like of shape (n,)

    Returns
    -------
    ari : float
        The adjusted Rand index.
    counts : DataFrame of shape (n_classes, k)
        The contingency table of the 20 most frequent classes.

    Raises
    ------
    ValueError
        If `known` is empty or does not align with `labels`.

    Examples
    --------
    >>> agreement(pd.Series(["a", "a", "b", "b"]), [1, 1, 0, 0])[0]
    1.0
    """
    codes, clusters = _encode_row_labels(labels, known := pd.Series(known))
    labels, known = clusters[codes[known.notna()]], known.dropna().astype(str)
    if known.empty:
        raise ValueError(f"The label column {known.name!r} is empty. Choose another, or none.")
    counts = known.groupby([known.to_numpy(), labels]).size().unstack(fill_value=0)
    counts = counts.loc[counts.sum(axis=1).nlargest(20).index].sort_index().add_prefix("cluster ")
    return metrics.compute_agreement(known, labels).ari, counts.rename_axis(str(known.name))


def silhouettes(X: np.ndarray, labels: ArrayLike, random_state: int | None = 0) -> pd.DataFrame:
    """Compute exact silhouettes, of an equal sample from each cluster if X is large.

    Parameters
    ----------
    X : ndarray of shape (n, d)
    labels : array-like of shape (n,)
    random_state : int or None

    Returns
    -------
    DataFrame of shape (n_sampled, 3)
        `cluster`, `silhouette` (0 if k is 1 or n) and `weight`, the inverse sampling rate.

    Raises
    ------
    ValueError
        If `labels` does not have one value for each row.

    Examples
    --------
    >>> silhouettes(np.array([[0], [1], [10], [11]]), [0, 0, 1, 1])["silhouette"].round(2).tolist()
    [0.9, 0.89, 0.89, 0.9]
    """
    X, (codes, clusters) = check_data(X), _encode_row_labels(labels, X)
    sizes, rng, n, k = np.bincount(codes), check_rng(random_state), len(codes), len(clusters)
    sample_size = n if n * n <= MAX_SILHOUETTE_PAIRS else max(20, MAX_SILHOUETTE_PAIRS // n // k)
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(sizes)[:-1])
    rows = np.sort(np.concatenate([rng.permutation(group)[:sample_size] for group in members]))
    values = (
        silhouette_samples(X, codes, rows=rows if len(rows) < n else None) if 1 < k < n else 0.0
    )
    weights = (sizes / np.minimum(sizes, sample_size))[codes[rows]]
    return pd.DataFrame(
        {"cluster": clusters[codes[rows]], "silhouette": values, "weight": weights}, rows
    )


def stability(
    model: KMeans | KMedoids, X: np.ndarray, resamples: int = 20, random_state: int | None = 0
) -> pd.DataFrame:
    """Refit `model` to random halves of X, and compare the labels of all rows.

    Parameters
    ----------
    model : KMeans or KMedoids
        Fitted to X.
    X : ndarray of shape (n, d)
    resamples : int
    random_state : int or None

    Returns
    -------
    DataFrame of shape (resamples, k)
        Each cluster's Jaccard index with its best match in each refit.

    Raises
    ------
    ValueError
        If `model` was fitted to other rows.

    Examples
    --------
    >>> X = np.repeat([[0.0], [9.0]], 20, axis=0)
    >>> stability(make_model("k-means", 2).fit(X), X, 1).to_numpy()
    array([[1., 1.]])
    """
    check_count("resamples", resamples)
    labels, X, rng = model.predict(X), check_data(X), check_rng(random_state)
    if not np.array_equal(labels, model.labels_):
        raise ValueError("The model was fitted to other rows. Pass the same X, scaled alike.")
    codes, clusters = encode_labels(labels)
    sizes, k = np.bincount(codes), model.n_clusters
    sample_size = max(k, min(len(X) // 2, MAX_RESAMPLE_ROWS))
    overlaps = []
    for seed in rng.integers(2**31, size=resamples):
        sample = X[rng.choice(len(X), sample_size, replace=False)]
        # A sample with fewer than k distinct rows lowers the overlap, so it needs no warning.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            refit_labels = clone(model).set_params(random_state=int(seed)).fit(sample).predict(X)
        counts = np.bincount(codes * k + refit_labels, minlength=len(sizes) * k).reshape(-1, k)
        overlaps.append((counts / (sizes[:, None] + counts.sum(axis=0) - counts)).max(axis=1))
    return pd.DataFrame(overlaps, columns=clusters).rename_axis(index="resample")


def quality(silhouettes: pd.DataFrame, stability: pd.DataFrame) -> pd.DataFrame:
    """Summarize the size, silhouette and stability of each cluster.

    Parameters
    ----------
    silhouettes, stability : DataFrame
        The results of the functions of those names.

    Returns
    -------
    DataFrame of shape (k, 4)
        `rows`, `silhouette`, `mean overlap` and `worst overlap`.

    Examples
    --------
    >>> model = make_model("k-means", 2).fit(X := np.repeat([[0.0], [9.0]], 20, axis=0))
    >>> quality(silhouettes(X, model.labels_), stability(model, X)).loc[0].tolist()
    [20.0, 1.0, 1.0, 1.0]
    """
    groups = silhouettes.groupby("cluster")
    table = {
        "rows": groups["weight"].sum().round().astype(int),
        "silhouette": groups["silhouette"].mean(),
        "mean overlap": stability.mean(),
        "worst overlap": stability.min(),
    }
    return pd.DataFrame(table).rename_axis("cluster")
