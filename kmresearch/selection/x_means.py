"""X-means: Pelleg and Moore, ICML 2000 (unverified)."""

import numpy as np
from numpy.typing import ArrayLike

from kmresearch.engine import Clustering, run_lloyd
from kmresearch.engine.types import FloatArray, Seed
from kmresearch.selection.criteria import compute_bic
from kmresearch.selection.inputs import canonicalize_data, check_max_clusters
from kmresearch.validation import check_rng


def x_means(X: ArrayLike, max_clusters: int = 20, random_state: Seed = None) -> FloatArray:
    """Bisect each cluster while that raises its BIC, and return the centers with the best BIC.

    The first bisection is unconditional, because it rarely raises the BIC by itself.

    Parameters
    ----------
    X : array-like of shape (n, d)
    max_clusters : int
        The upper bound on k, at most 1,000.
    random_state : int, Generator, RandomState or None

    Returns
    -------
    ndarray of shape (k, d)

    Raises
    ------
    ValueError
        If X is not finite and numeric, or `max_clusters` is out of range.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(600, centers=[[0, 0], [10, 0], [0, 30]], random_state=0)
    >>> len(x_means(X, 8, random_state=0))
    3
    """
    data, rng = canonicalize_data(X), check_rng(random_state)
    X, max_k = data.X, check_max_clusters(data.X, max_clusters)
    runs = [run_lloyd(X, X[:1])]
    centers = (_bisect_cluster(X, runs[0].centers[0], rng)[0] if max_k > 1 else runs[0]).centers
    while len(centers) > len(runs[-1].centers):
        runs.append(run := run_lloyd(X, centers))
        splits = []
        for cluster in np.flatnonzero((run.sizes > 2) & (run.cluster_sse > 0)):
            children, d = _bisect_cluster(X[run.labels == cluster], run.centers[cluster], rng)
            parent_bic = compute_bic(run.sizes[cluster, None], run.cluster_sse[cluster], d)
            if (gain := compute_bic(children.sizes, children.sse, d) - parent_bic) > 0:
                splits.append((gain, cluster, children.centers))
        accepted = sorted(splits, key=lambda split: -split[0])[: max_k - len(centers)]
        unchanged = np.delete(run.centers, [cluster for _, cluster, _ in accepted], axis=0)
        centers = np.vstack([unchanged, *(pair for *_, pair in accepted)])
    best = max(runs, key=lambda run: compute_bic(run.sizes, run.sse, X.shape[1]))
    return data.restore_centers(best.centers)


def _bisect_cluster(
    rows: FloatArray, mean: FloatArray, rng: np.random.Generator
) -> tuple[Clustering, int]:
    """Run 2-means from both sides of `mean` in a random direction.

    Also return the number of columns that vary, which excludes one that holds only a fill value.
    """
    errors = np.subtract(rows, mean, dtype=float)
    deviations = np.sqrt(np.einsum("ij,ij->j", errors, errors) / len(rows))
    step = rng.standard_normal(len(mean)) * deviations
    return run_lloyd(rows, np.array([mean - step, mean + step])), int(np.count_nonzero(deviations))
