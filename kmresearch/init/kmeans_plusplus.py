"""k-means++ (Arthur and Vassilvitskii), in its greedy and classic forms."""

from numpy.random import Generator

from kmresearch.engine import select_kmeans_plusplus
from kmresearch.engine.types import FloatArray, Matrix, Weights
from kmresearch.init.base import row_initializer
from kmresearch.validation import check_count


@row_initializer
def kmeans_plusplus(
    X: Matrix, k: int, rng: Generator, weights: Weights, *, trials: int | None = None
) -> FloatArray:
    """Select each center as the best of several rows sampled by squared distance.

    Greedy k-means++: Arthur and Vassilvitskii, SODA 2007 (unverified). Cost O(trials n k d).

    Parameters
    ----------
    trials : int, optional
        Candidates per center. The default is 2 + ln k, as in scikit-learn.

    Examples
    --------
    >>> import kmresearch as km
    >>> km.init.kmeans_plusplus([[0], [0], [9]], 2, random_state=0).tolist()
    [[9.0], [0.0]]
    """
    if trials is not None:
        check_count("trials", trials)
    return select_kmeans_plusplus(X, k, rng, weights, trials)


@row_initializer
def kmeans_plusplus_classic(X: Matrix, k: int, rng: Generator, weights: Weights) -> FloatArray:
    """Sample each center by squared distance from the previous centers.

    Arthur and Vassilvitskii, SODA 2007 (unverified). Cost O(n k d).

    Examples
    --------
    >>> import kmresearch as km
    >>> km.init.kmeans_plusplus_classic([[0], [0], [9]], 2, random_state=0).tolist()
    [[9.0], [0.0]]
    """
    return select_kmeans_plusplus(X, k, rng, weights, trials=1)
