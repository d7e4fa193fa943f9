"""The density-based initializer of Zhang et al."""

import numpy as np
from numpy.random import Generator

from kmresearch.engine import compute_min_squared_distances, fill_weights
from kmresearch.engine.types import FloatArray, Weights
from kmresearch.init.base import initialiser, pad_centers
from kmresearch.init.leader import select_leaders
from kmresearch.init.neighbors import compute_densities
from kmresearch.init.variance import compute_variances

MAX_ROWS = 50_000


@initialiser
def density(X: FloatArray, k: int, rng: Generator, weights: Weights) -> FloatArray:
    """Select core rows with disjoint neighborhoods, in descending order of density.

    Zhang, Chen, Ji et al., Application Research of Computers 28(11), 2011 (unverified). The
    settings are ours. Neighborhoods have radius s / (2 k^(1/d)), where s² sums the variances of
    the d non-constant columns. A core row has at least a quarter of the mean density. While fewer
    than k rows qualify, we allow more overlap. Cost O(n² d); n > 50,000 raises ValueError.

    Examples
    --------
    >>> import kmresearch as km
    >>> km.init.density([[0], [1], [2], [10], [11], [12]], 2).tolist()
    [[1.0], [11.0]]
    """
    check_row_count("density", X, MAX_ROWS)
    variances, weights = compute_variances(X, weights), fill_weights(weights, len(X))
    radius = np.sqrt(variances.sum()) / (2 * k ** (1 / max(int(np.count_nonzero(variances)), 1)))
    densities = compute_densities(X, weights, X, radius)
    order = np.argsort(-densities, kind="stable")
    core_rows = X[order[densities[order] >= np.average(densities, weights=weights) / 4]]
    spacing = 2 * float(radius)
    while len(centers := core_rows[select_leaders(core_rows, spacing, k)[0]]) < k:
        # The second bound skips the orders of magnitude that a distant value adds to `radius`.
        max_error = float(compute_min_squared_distances(core_rows, centers).max())
        if not (spacing := min(0.8 * spacing, 2 * max_error**0.5)):
            break
    return pad_centers(centers, k)


def check_row_count(method_name: str, X: FloatArray, max_rows: int) -> None:
    """Raise ValueError if X exceeds the `max_rows` of a method with quadratic cost."""
    if len(X) > max_rows:
        raise ValueError(
            f"init={method_name!r} compares all pairs of rows, and accepts at most {max_rows:,} "
            f"rows; X has {len(X):,}. Pass a sample of X, or use another init."
        )
