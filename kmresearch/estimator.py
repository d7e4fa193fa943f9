"""The scikit-learn protocol that `KMeans` and `KMedoids` share."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import validate_data

from kmresearch.engine.types import FloatArray, IndexArray, Matrix
from kmresearch.validation import as_matrix


class CenterEstimator(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    """An estimator whose `fit` sets `cluster_centers_` and `labels_`."""

    def fit_predict(
        self, X: Matrix, y: object = None, sample_weight: ArrayLike | None = None
    ) -> IndexArray:
        """Call `fit`, and return `labels_`, of shape (n,)."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(
        self, X: Matrix, y: object = None, sample_weight: ArrayLike | None = None
    ) -> FloatArray:
        """Call `fit`, and return `transform(X)`, of shape (n, n_clusters)."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")


def restore_on_error[Fit: Callable](fit: Fit) -> Fit:
    """Make a `fit` method restore the estimator's attributes if it fails or is interrupted."""

    @functools.wraps(fit)
    def fit_or_restore(self: BaseEstimator, *arguments: Any, **options: Any) -> BaseEstimator:
        attributes = self.__dict__.copy()
        try:
            return fit(self, *arguments, **options)
        except BaseException:
            self.__dict__ = attributes
            raise

    return fit_or_restore  # type: ignore[return-value]


def warn_empty_clusters(sizes: IndexArray) -> None:
    """Warn if a converged fit has empty clusters, which implies too few distinct rows."""
    if 0 in sizes.tolist():
        k, distinct_count = len(sizes), np.count_nonzero(sizes)
        message = f"X has only {distinct_count} distinct rows, so {k - distinct_count} of the {k}"
        message += " clusters are empty. Reduce n_clusters."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)


def is_dask(X: object) -> bool:
    """Return whether `X` is a Dask collection, without importing Dask."""
    return type(X).__module__.startswith("dask")


def validate_input(
    estimator: BaseEstimator, X: Matrix, *, reset: bool, sparse: bool = False
) -> Matrix:
    """Return `as_matrix(X)`, and record its columns (`reset`) or check them against the fit's.

    A plain array skips scikit-learn's checks, which take longer than a small fit.
    """
    matrix = as_matrix(X, sparse=sparse)
    is_plain = (type(X) is np.ndarray or issparse(X)) and not hasattr(
        estimator, "feature_names_in_"
    )
    if is_plain and (reset or X.shape[1] == getattr(estimator, "n_features_in_", None)):
        estimator.n_features_in_ = X.shape[1]
    else:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    return matrix
