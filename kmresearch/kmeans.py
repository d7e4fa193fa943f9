"""The k-means estimator: an initializer, followed by exact Lloyd iterations."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from kmresearch import engine
from kmresearch.engine.rows import take_rows
from kmresearch.engine.types import FloatArray, IndexArray, Matrix, Seed, Weights
from kmresearch.estimator import (
    CenterEstimator,
    is_dask,
    restore_on_error,
    validate_input,
    warn_empty_clusters,
)
from kmresearch.init import METHODS
from kmresearch.validation import (
    MIN_MAGNITUDE,
    bind_random_state,
    check_choice,
    check_count,
    check_data,
    check_n_clusters,
    check_number,
    check_rng,
    check_values,
    check_weights,
    drop_zero_weight_rows,
    get_parameters,
)
lazy from kmresearch import distributed

MIN_RESTART_GAIN = 1e-12  # A later start must lower the SSE by this fraction to replace the best.


class KMeans(CenterEstimator):
    """Exact k-means clustering, with scikit-learn's interface.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters, k.
    init : str, callable or array-like of shape (k, d), default="auto"
        "auto" searches for a low SSE. Any other name in `kmresearch.init.METHODS` gives exactly
        that initialization. A callable receives `(X, n_clusters, random_state)`, and
        `sample_weight` if it has that parameter.
    n_init : "auto" or int, default="auto"
        The number of initializations, of which the lowest SSE is kept. "auto" means 1.
    max_iter : int, default=300
        The maximum number of Lloyd iterations per initialization.
    tol : float, default=0.0
        If positive, also stop once the squared shifts of the centers sum to at most `tol` times
        the mean column variance.
    verbose : int, default=0
        If nonzero, print the iteration count and the SSE of each initialization.
    random_state : None, int, Generator or RandomState
    copy_x : bool, default=True
        Ignored: X is never modified.
    algorithm : {"auto", "elkan", "lloyd"}, default="auto"
        "lloyd" computes every distance; the others prune with bounds. The result is the same.
    effort : float, default=1.0
        The length of the "auto" search, as a multiple of its default.
    history : bool, default=False
        Whether to store `history_`.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (k, d)
    labels_ : ndarray of shape (n,)
        Always equal to `predict(X)`. On Dask data it is lazy.
    inertia_ : float
        The weighted sum of squared errors (SSE).
    cluster_inertia_ : ndarray of shape (k,)
        The SSE of each cluster.
    n_iter_ : int
        The number of assignment steps, including a final one that changes no label.
    converged_ : bool
        False if `max_iter` stopped the iterations.
    history_ : list of (centres, sse)
        One named tuple per iteration.

    Examples
    --------
    >>> import kmresearch as km
    >>> model = km.KMeans(2, random_state=0).fit([[0], [2], [10], [14]])
    >>> model.cluster_centers_.tolist(), model.inertia_
    ([[1.0], [12.0]], 10.0)
    >>> model.predict([[3], [9]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | Callable | ArrayLike = "auto",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 0.0,
        verbose: int = 0,
        random_state: Seed = None,
        copy_x: bool = True,
        algorithm: str = "auto",
        effort: float = 1.0,
        history: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.effort = effort
        self.history = history

    @restore_on_error
    def fit(self, X: Matrix, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of X.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n, d)
        y : ignored
        sample_weight : array-like of shape (n,), optional
            Non-negative weights. A row of weight 0 gets a label, and has no other effect.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If X is not numeric and finite, `n_clusters` exceeds the number of rows of positive
            weight, or a weight or a parameter is out of range. The estimator is then unchanged.
        """
        self._check_parameters()
        fit = self._fit_on_dask if is_dask(X) else self._fit_in_memory
        best, labels = fit(X, sample_weight)
        self.labels_: Any = labels
        if best.converged and not (self.tol and best.sse):
            warn_empty_clusters(best.sizes)
        self.cluster_centers_, self.cluster_inertia_ = best.centers, best.cluster_sse
        self.inertia_, self.n_iter_, self.converged_ = best.sse, best.n_iter, best.converged
        self.__dict__.pop("history_", None)
        if self.history:
            self.history_ = best.history
        return self

    def predict(self, X: Matrix) -> IndexArray:
        """Return the index of each row's nearest center, the lowest if tied; (n,).

        Raises NotFittedError before `fit`, and ValueError for invalid values or other columns.
        """
        return self._apply_centers(X, lambda backend, *inputs: backend.assign_labels(*inputs))

    def transform(self, X: Matrix) -> FloatArray:
        """Return the distance from each row to each center; (n, k). It raises as `predict` does."""
        return self._apply_centers(X, lambda backend, *inputs: backend.compute_distances(*inputs))

    def score(self, X: Matrix, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Return minus the weighted SSE to the nearest centers. It raises as `predict` does."""

        def compute_sse(backend: ModuleType, X: Matrix, centers: FloatArray) -> float:
            weights = sample_weight if is_dask(X) else check_weights(sample_weight, X.shape[0])
            return backend.compute_sse(X, centers, weights)

        return -self._apply_centers(X, compute_sse)

    def _check_parameters(self) -> None:
        check_choice("algorithm", self.algorithm, ("auto", "elkan", "lloyd"))
        check_count("max_iter", self.max_iter)
        if self.n_init != "auto":
            check_count("n_init", self.n_init)
        check_number("tol", self.tol, allow_zero=True)
        check_number("effort", self.effort, allow_zero=True)

    def _fit_in_memory(
        self, data: Matrix, sample_weight: ArrayLike | None
    ) -> tuple[engine.Clustering, IndexArray]:
        all_rows = validate_input(self, data, reset=True, sparse=True)
        X, weights = drop_zero_weight_rows(
            all_rows, check_weights(sample_weight, all_rows.shape[0])
        )
        k, initializer = check_n_clusters(self.n_clusters, X.shape[0]), self._get_initializer()
        try:
            initialize = None
            if initializer is not None:
                initialize = _bind_arguments(initializer, X, k, self.random_state, weights)
            variance = _compute_mean_variance(X, weights) if self.tol else 0.0
            run_lloyd = functools.partial(engine.run_lloyd, X, weights=weights)
            best = self._run_restarts(run_lloyd, initialize, (k, X.shape[1]), variance)
            labels = best.labels if X is all_rows else engine.assign_labels(all_rows, best.centers)
        except ValueError:
            check_values(all_rows)  # The engine detects invalid values, and this locates them.
            raise
        if best.sse < MIN_MAGNITUDE**2:
            check_values(all_rows, allow_offsets=True)
        return best, labels

    def _fit_on_dask(
        self, X: Matrix, sample_weight: ArrayLike | None
    ) -> tuple[engine.Clustering, Any]:
        validate_input(self, distributed.get_meta(X), reset=True)
        # The parameters are checked before any data is read.
        k, rng = check_count("n_clusters", self.n_clusters), check_rng(self.random_state)
        initializer = self._get_initializer()
        initializer = initializer and distributed.get_initializer(initializer)
        blocks = distributed.BlockCollection(X, sample_weight)
        blocks.load_blocks()
        check_n_clusters(k, int(blocks.n))
        initialize = functools.partial(initializer, blocks, k, rng) if initializer else None
        variance = distributed.compute_mean_variance(blocks) if self.tol else 0.0
        run_lloyd = functools.partial(distributed.run_lloyd, blocks)
        best = self._run_restarts(run_lloyd, initialize, (k, blocks.d), variance)
        return best, distributed.assign_labels(X, best.centers)

    def _get_initializer(self) -> Callable | None:
        """Return the function that `init` selects, with `effort` applied, or None for an array."""
        init: Any = self.init
        if isinstance(init, str):
            init = METHODS[check_choice("init", init, METHODS)]
        if getattr(init, "func", init) is not METHODS["auto"] or self.effort == 1:
            return init if callable(init) else None
        if (effort := getattr(init, "keywords", {}).get("effort", self.effort)) != self.effort:
            raise ValueError(f"effort={self.effort} conflicts with effort={effort} in init.")
        return functools.partial(init, effort=self.effort)

    def _run_restarts(
        self,
        run_lloyd: Callable[..., engine.Clustering],
        initialize: Callable[[], ArrayLike] | None,
        shape: tuple[int, int],
        variance: float,
    ) -> engine.Clustering:
        """Return the best of `n_init` runs, or the run from `init` if `initialize` is None."""
        options = {"max_iter": self.max_iter, "tol": self.tol * variance, "history": self.history}
        best = None
        for index in range(1 if initialize is None or self.n_init == "auto" else int(self.n_init)):
            centers = check_data(
                initialize() if initialize else self.init, name="init", allow_offsets=True
            )
            if centers.shape != shape:
                raise ValueError(
                    f"init has shape {centers.shape}, expected (n_clusters, n_features) = {shape}."
                )
            result = run_lloyd(centers, prune=self.algorithm != "lloyd", **options)
            if self.verbose:
                print(f"Start {index + 1}: {result.n_iter} iterations, SSE {result.sse:.8g}")
            if best is None or result.sse < best.sse * (1 - MIN_RESTART_GAIN):
                best = result
        assert best is not None
        return best

    def _apply_centers(self, data: Matrix, compute: Callable[..., Any]) -> Any:
        """Validate `data`, and return `compute(backend, X, centers)`."""
        if not hasattr(self, "cluster_centers_"):
            raise NotFittedError("This KMeans is not fitted yet. Call fit first.")
        on_dask = is_dask(data)
        X = distributed.get_meta(data) if on_dask else data
        X = validate_input(self, X, reset=False, sparse=True)
        centers = np.asarray(self.cluster_centers_)  # Users can replace the attribute.
        if centers.shape[1:] != X.shape[1:] or not len(centers):
            raise ValueError(f"X has {X.shape[1]} columns; cluster_centers_ is {centers.shape}.")
        if on_dask:
            return compute(distributed, data, centers)
        try:
            # Sparse distances are slow under a large offset: see `engine.run_lloyd`.
            rows, offsets = (X, None) if isinstance(X, np.ndarray) else engine.remove_offsets(X)
            centers = centers if offsets is None else centers - offsets.astype(np.float64)
            return compute(engine, rows, centers)
        except ValueError:
            check_values(X)
            raise

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _bind_arguments(
    initializer: Callable, X: Matrix, k: int, random_state: Seed, weights: Weights
) -> Callable[[], ArrayLike]:
    """Return a function that gives new initial centers on each call."""
    rng = check_rng(random_state)
    options: dict[str, Any] = {}
    if weights is not None and "sample_weight" in get_parameters(initializer):
        options["sample_weight"] = weights
    if getattr(initializer, "func", initializer) in METHODS.values():
        return functools.partial(initializer, X, k, rng, **options)
    check_values(X)
    # A user's function can modify X, and expects a RandomState as in scikit-learn.
    arguments = X.copy(), k, np.random.RandomState(rng.bit_generator)
    return functools.partial(bind_random_state(initializer, *arguments), **options)


def _compute_mean_variance(X: Matrix, weights: Weights) -> float:
    total_sse = engine.run_lloyd(X, take_rows(X, [0]), weights).sse
    return total_sse / (X.shape[0] if weights is None else float(weights.sum())) / X.shape[1]
