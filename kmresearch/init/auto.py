"""The default initializer."""

import numpy as np

from kmresearch.engine.types import FloatArray, Matrix, Weights
from kmresearch.init.base import sparse_initializer
from kmresearch.search import SearchOptions, run_search
from kmresearch.validation import check_number


@sparse_initializer
def auto(
    X: Matrix, k: int, rng: np.random.Generator, weights: Weights, *, effort: float = 1.0
) -> FloatArray:
    """Search for the lowest SSE by split-and-merge trials and Hartigan's method.

    `kmresearch.search` has the steps. The centers are in lexicographic order. Cost O(n k d), with
    a large matrix reduced to a coreset first.

    Parameters
    ----------
    effort : float
        Scales the number of trials. 0 stops at the first local optimum.

    Examples
    --------
    >>> import kmresearch as km
    >>> km.init.auto([[0], [2], [10], [14]], 2, random_state=0).tolist()
    [[1.0], [12.0]]
    """
    check_number("effort", effort, allow_zero=True)
    return run_search(X, k, rng, weights, SearchOptions(effort))
