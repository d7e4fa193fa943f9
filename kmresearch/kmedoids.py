"""The k-medoids estimator. `kmresearch.medoids` has the algorithms."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from kmresearch.engine import apply_weights, fill_weights
from kmresearch.engine.types import FloatArray, IndexArray, Seed
from kmresearch.estimator import CenterEstimator, restore_on_error, warn_empty_clusters
from kmresearch.medoids.assignment import assign_rows, compute_medoid_distances
from kmresearch.medoids.distances import METRICS, MetricSpace
from kmresearch.medoids.metric_space import create_space, take_subspace
from kmresearch.medoids.random_swap import run_random_swap
from kmresearch.medoids.search import search_medoids
from kmresearch.validation import (
    check_choice,
    check_data,
    check_n_clusters,
    check_rng,
    check_weights,
)

METHODS = {"auto": search_medoids, "random-swap": run_random_swap}
MAX_OPERATIONS = 1e11  # Rows times clusters times (columns + 10): minutes on two cores.
MAX_RANDOM_SWAP_ROWS = 20_000


class KMedoids(CenterEstimator):
    """Select `n_clusters` rows, the medoids, to minimize the sum of distances to the nearest one.

    Parameters
    ----------
    n_clusters : int
    metric : {"euclidean", "manhattan", "cosine", "precomputed"}
        With "precomputed", `X[i, j]` is the distance from row i to row j of the fitted data.
    method : {"auto", "random-swap"}
        "auto" runs FasterPAM swaps from several starts. "random-swap" is the tutorial's method.
    random_state : None, int, Generator or RandomState

    Attributes
    ----------
    medoid_indices_ : ndarray of shape (n_clusters,)
    cluster_centers_ : ndarray of shape (n_clusters, d)
        `X[medoid_indices_]`, in lexicographic order unless the metric is "precomputed".
    labels_ : ndarray of shape (n,)
        Equal to `predict(X)`.
    inertia_ : float
        The weighted sum of the distances, not squared, from all rows to their medoids.
    n_iter_ : int
        Rounds of swap evaluation, including the last.

    Raises
    ------
    ValueError
        From any method, if X is not finite or has the wrong shape, or a weight is invalid. From
        `fit`, if a parameter is invalid, or n * n_clusters * (d + 10) exceeds 1e11.

    Examples
    --------
    >>> import kmresearch as km
    >>> model = km.KMedoids(2, random_state=0).fit([[0], [1], [2], [10], [11], [15]])
    >>> model.medoid_indices_.tolist(), model.inertia_
    ([1, 4], 7.0)
    >>> model.predict([[9]]).tolist(), model.transform([[9]]).tolist(), model.score([[9]])
    ([1], [[8.0, 2.0]], -2.0)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str = "euclidean",
        method: str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.method = method
        self.random_state = random_state

    @restore_on_error
    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of X, (n, d). A row of weight 0 only gets a label. `y` is ignored."""
        check_choice("metric", self.metric, METRICS)
        check_choice("method", self.method, METHODS)
        data, rng = self._check_input(X, reset=True), check_rng(self.random_state)
        weights = fill_weights(check_weights(sample_weight, len(data)), len(data))
        fractions = weights / weights.sum()
        rows = np.flatnonzero(fractions)
        k = check_n_clusters(self.n_clusters, len(rows))
        self._check_size(len(rows), 0 if self.metric == "precomputed" else data.shape[1], k)

        space = create_space(data, self.metric)
        subspace = space if len(rows) == len(data) else take_subspace(space, rows)
        medoids, self.n_iter_ = METHODS[self.method](subspace, k, fractions[rows], rng)
        medoids = np.sort(rows[medoids])
        if self.metric != "precomputed":  # Make the labels independent of the row order.
            medoids = medoids[np.lexsort(data[medoids].T[::-1])]
        self.medoid_indices_, self.cluster_centers_ = medoids, data[medoids]
        self.labels_, _, distances, _ = assign_rows(space, medoids, space.values)
        self.inertia_ = float(np.sum(weights * distances))
        warn_empty_clusters(np.bincount(self.labels_, minlength=k))
        return self

    def _check_input(self, X: ArrayLike, *, reset: bool) -> FloatArray:
        data = check_data(X)
        validate_data(self, X, reset=reset, skip_check_array=True)
        if self.metric == "precomputed":
            _check_distances(data, is_square=reset)
        return data

    def _check_size(self, n: int, d: int, k: int) -> None:
        if self.method == "random-swap" and n > MAX_RANDOM_SWAP_ROWS:
            raise ValueError(
                f'method="random-swap" accepts at most {MAX_RANDOM_SWAP_ROWS:,} rows; X has {n:,}. '
                'Use method="auto".'
            )
        if n * k * (d + 10) > MAX_OPERATIONS:
            raise ValueError(
                f"n_clusters={k:,} with {n:,} rows exceeds the limit of {MAX_OPERATIONS:.0e} for "
                "rows * n_clusters * (columns + 10). Lower n_clusters, or fit at most "
                f"{int(MAX_OPERATIONS / k / (d + 10)):,} rows and predict the rest."
            )

    def _prepare_query(self, X: ArrayLike) -> tuple[MetricSpace, IndexArray, FloatArray]:
        """Return the arguments of `assign_rows` and `compute_medoid_distances` for new rows."""
        check_is_fitted(self)
        space = create_space(self._check_input(X, reset=False), self.metric)
        if self.metric == "precomputed":
            return space, np.array(self.medoid_indices_), space.values
        centers = self.cluster_centers_
        return create_space(centers, self.metric), np.arange(len(centers)), space.values

    def predict(self, X: ArrayLike) -> IndexArray:
        """Return the (n,) index of each row's nearest medoid, the lowest if tied."""
        return assign_rows(*self._prepare_query(X)).labels

    def transform(self, X: ArrayLike) -> FloatArray:
        """Return the (n, n_clusters) distances from each row to each medoid."""
        return compute_medoid_distances(*self._prepare_query(X))

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the negated weighted sum of the distances from X to the nearest medoids."""
        distances = assign_rows(*self._prepare_query(X)).distances
        weights = check_weights(sample_weight, len(distances))
        return -float(np.sum(apply_weights(distances.astype(np.float64), weights)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


def _check_distances(X: FloatArray, *, is_square: bool) -> None:
    if X.min() < 0:
        row, column = divmod(int(X.argmin()), X.shape[1])
        raise ValueError(
            f"Negative values in data: X is {X[row, column]} at row {row}, column {column} "
            '(zero-based). metric="precomputed" requires distances, not similarities.'
        )
    if is_square and X.shape[0] != X.shape[1]:
        raise ValueError(
            f'metric="precomputed" requires a square distance matrix, but X has shape {X.shape}. '
            "For rows of features, use another metric."
        )
    # Distances computed from dot products have rounding errors on the diagonal.
    if is_square and X.diagonal().any() and X.diagonal().max() > 1e-5 * X.max():
        row = int(X.diagonal().argmax())
        raise ValueError(
            f"The diagonal of X must be 0, but is {X[row, row]} at row {row} (zero-based). "
            "Convert similarities to distances, for example with 1 - X."
        )
