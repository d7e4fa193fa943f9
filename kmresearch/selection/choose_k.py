"""Fit a range of k, score every clustering, and recommend one."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from kmresearch.engine import find_first_distinct_rows, run_lloyd
from kmresearch.engine.types import Seed
from kmresearch.search.coreset import sample_coreset
from kmresearch.selection.inputs import canonicalize_data, check_ks
from kmresearch.selection.quantization import tabulate_density_gaps
from kmresearch.selection.recommendation import Choice, recommend_k
from kmresearch.selection.scores import compute_scores
from kmresearch.selection.sweep import fit_all_ks
from kmresearch.validation import check_rng

CORESET_SIZE = 20_000  # Or 200 rows per cluster, if that is more.
SCORE_SAMPLE_SIZE = 5000  # Or 25 rows per cluster, if that is more.
REFINEMENT_MAX_ITER = 5  # Lloyd iterations on all rows, after a sweep on a coreset.


def choose_k(
    X: ArrayLike,
    ks: Iterable[int] = range(1, 21),
    random_state: Seed = None,
    *,
    sample: bool = True,
) -> Choice:
    """Cluster X for each of `ks`, and recommend one of them.

    Constant columns and exact translations of X do not affect the recommendation or the scores.

    Parameters
    ----------
    X : array-like of shape (n, d)
        Dense data.
    ks : iterable of int
        The candidates, from 1 to 1,000. Those above the number of distinct rows are dropped.
    random_state : int, Generator, RandomState or None
    sample : bool
        Whether expensive steps use a sample of a large X, as reported in the result's `notes`.
        If false, the silhouette takes O(n²) time.

    Returns
    -------
    Choice
        The recommended k, its centers, and every criterion's scores.

    Raises
    ------
    ValueError
        If X is not finite and numeric, or `ks` has no valid value.
    TypeError
        If X is sparse or a Dask collection, or `ks` is not iterable.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(600, centers=[[0, 0], [10, 0], [0, 10]], random_state=0)
    >>> choose_k(X, range(1, 9), random_state=0)
    Recommended k = 3
    """
    data, requested_ks, rng = canonicalize_data(X), check_ks(ks), check_rng(random_state)
    X, n = np.asarray(data.X, np.float64), len(data.X)
    distinct_count = len(find_first_distinct_rows(X, 2 * requested_ks[-1]))
    ks = [k for k in requested_ks if k <= distinct_count]
    if not ks:
        raise ValueError(
            f"min(ks) is {requested_ks[0]}, but the number of distinct rows in X is "
            f"{distinct_count}. Pass smaller ks."
        )
    size = max(CORESET_SIZE, 200 * ks[-1]) if sample else n
    rows, weights = sample_coreset(X, ks[-1], rng, None, size) if n > 2 * size else (X, None)
    centers = fit_all_ks(rows, _add_probe_ks(ks, distinct_count), rng, weights)
    gaps = tabulate_density_gaps(rows, centers, weights, rng, ks[-1], distinct_count <= ks[-1])

    max_iter = 300 if weights is None else REFINEMENT_MAX_ITER
    centers = {k: run_lloyd(X, centers[k], max_iter=max_iter).centers for k in sorted({1, *ks})}
    size = min(n, max(SCORE_SAMPLE_SIZE, 25 * ks[-1])) if sample else n
    scores = compute_scores(X, centers, rng.choice(n, size, replace=False), rng)
    scores.insert(1, "valleys", gaps["score"])

    choice = recommend_k(scores, gaps, centers, ks, n)
    if ks != requested_ks:
        choice.notes.append(
            f"The number of distinct rows in X is {distinct_count}, which limits k."
        )
    if weights is not None:
        choice.notes.append(
            f"Centers and valleys come from a weighted sample of {len(rows):,} of the {n:,} rows. "
            f"The centers then had up to {REFINEMENT_MAX_ITER} iterations on all rows."
        )
    if size < n:
        choice.notes.append(
            f"Silhouette, gap and entropy are estimates from {size:,} of the {n:,} rows."
        )
    return replace(choice, centres=data.restore_centers(choice.centres), sampled=size < n)


def _add_probe_ks(ks: list[int], max_k: int) -> list[int]:
    """Extend `ks` by values up to `max_k` that show whether a better k lies outside it."""
    probes = np.geomspace(1, 2 * ks[-1], 2 * (2 * ks[-1]).bit_length()).round().astype(int).tolist()
    return sorted({k for k in [*ks, *probes, ks[0] - 1, ks[-1] + 1] if 1 <= k <= max_k})
