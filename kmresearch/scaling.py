"""Column scaling. A column's influence on k-means is proportional to its variance."""

import numpy as np

from kmresearch.engine.types import FloatArray, Matrix
from kmresearch.validation import check_choice, check_data

SCALINGS = ("none", "z-score", "range")


def scale(X: Matrix, scaling: str) -> FloatArray:
    """Scale each column of X, without modifying X.

    Parameters
    ----------
    X : array-like of shape (n, d)
    scaling : {"none", "z-score", "range"}
        No scaling, mean 0 and standard deviation 1, or minimum 0 and maximum 1.

    Returns
    -------
    ndarray of shape (n, d)
        float32 if X is, and otherwise float64. Scaling turns a constant column into zeros.

    Raises
    ------
    ValueError
        If X is not finite, or `scaling` is unknown.
    TypeError
        If X is sparse and `scaling` is not "none".

    Examples
    --------
    >>> from kmresearch.scaling import scale
    >>> scale([[1, 7], [2, 7], [5, 7]], "range").tolist()
    [[0.0, 0.0], [0.25, 0.0], [1.0, 0.0]]
    """
    check_choice("scaling", scaling, SCALINGS)
    X = check_data(X, sparse=scaling == "none")
    if scaling == "none":
        return X
    # Scaling to [0, 1] first keeps a constant column exactly zero, and prevents overflow.
    scaled = np.subtract(X, X.min(axis=0), dtype=np.float64)
    scaled /= _replace_zeros(scaled.max(axis=0))
    if scaling == "z-score":
        scaled -= scaled.mean(axis=0)
        scaled /= _replace_zeros(scaled.std(axis=0))
    return scaled.astype(X.dtype, copy=False)


def _replace_zeros(divisors: FloatArray) -> FloatArray:
    return np.where(divisors > 0, divisors, 1.0)
