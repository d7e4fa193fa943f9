"""The dynamic initializer: one pass that merges the closest centers to admit a distant row."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from kmresearch.engine import compute_min_squared_distances
from kmresearch.engine.rows import compute_squared_distance
from kmresearch.engine.runtime.jit import as_readonly, nonallocating_kernel
from kmresearch.engine.types import FloatArray, IndexArray, Weights
from kmresearch.init.base import initialiser
from kmresearch.init.distinct import sample_distinct_rows
from kmresearch.init.neighbors import find_argmin
from kmresearch.validation import check_choice, check_data

LIMIT_RULES = ("raised", "fixed", "recomputed")


class DynamicStep(NamedTuple):
    """The result of processing one row."""

    row: int  # Zero-based index.
    distance: float  # The paper's t: from the row to its nearest center, before the step.
    limit: float  # The threshold that `distance` was compared with.
    merged: tuple[int, int] | None  # The centers replaced by the midpoint and by the row, if any.
    centres: FloatArray  # (k, d), after the step.


class _Centers(NamedTuple):
    points: FloatArray  # (k, d)
    neighbors: IndexArray  # (k,): the index of each center's nearest other center.
    errors: FloatArray  # (k,): the squared distance to that neighbor.


@initialiser
def dynamic(
    X: FloatArray,
    k: int,
    rng: Generator,
    weights: Weights,
    *,
    limit: str = "raised",
    shuffle: bool = False,
) -> FloatArray:
    """Start from random rows, and merge the two closest centers to admit each distant row.

    From a paper whose authors and title are lost. The limit starts as the distance between the
    closest pair. A row that is farther than that from every center replaces the pair by their
    midpoint and itself (we follow the worked example; the rule names only the midpoint). Weights
    affect only the initial rows, because repeating a row changes nothing. Cost O(n k d).

    Parameters
    ----------
    limit : {"raised", "fixed", "recomputed"}
        After a merge, the limit is raised to that row's distance (as in the paper), stays fixed,
        or is recomputed from the new closest pair.
    shuffle : bool
        Process the rows in random order instead of data order.

    Examples
    --------
    >>> import kmresearch as km
    >>> km.init.dynamic([[0], [1], [2], [50]], 2, random_state=1).tolist()
    [[1.5], [50.0]]
    """
    rule = LIMIT_RULES.index(check_choice("limit", limit, LIMIT_RULES))
    initial_rows = sample_distinct_rows(X, k, rng, weights)
    centers = _create_centers(X[initial_rows])
    if k > 1:
        other_rows = np.delete(np.arange(len(X)), initial_rows)
        order = rng.permutation(other_rows) if shuffle else other_rows
        _scan_rows(as_readonly(X), order, centers, centers.errors.min(), rule)
    return centers.points


def dynamic_trace(X: ArrayLike, rows: ArrayLike, *, limit: str = "raised") -> list[DynamicStep]:
    """Run `dynamic` from the given initial rows, and record every step.

    Parameters
    ----------
    X : array-like of shape (n, d)
    rows : array-like of shape (k,)
        Zero-based indices of the initial centers.
    limit : {"raised", "fixed", "recomputed"}
        See `dynamic`.

    Returns
    -------
    list of n - k DynamicStep

    Raises
    ------
    ValueError
        If X is not finite, `limit` is unknown, or `rows` is not two or more distinct indices.

    Examples
    --------
    >>> import kmresearch as km
    >>> km.init.dynamic_trace([[0], [2], [9]], [0, 1])[0].centres.tolist()
    [[1.0], [9.0]]
    """
    data, rows = check_data(X), np.asarray(rows)
    rule = LIMIT_RULES.index(check_choice("limit", limit, LIMIT_RULES))
    other_rows = np.setdiff1d(np.arange(len(data)), rows)
    k = len(data) - len(other_rows)
    if rows.dtype.kind not in "iu" or rows.shape != (k,) or k < 2:
        raise ValueError(
            f"rows must be two or more distinct row indices from 0 to {len(data) - 1}, not {rows}."
        )
    centers, steps = _create_centers(data[rows]), []
    max_error = centers.errors.min()
    for row in other_rows:
        error = compute_min_squared_distances(data[[row]].astype(np.float64), centers.points)[0]
        closest = int(centers.errors.argmin())
        merged = (closest, int(centers.neighbors[closest])) if error > max_error else None
        fields = int(row), float(error**0.5), float(max_error**0.5), merged
        max_error = _scan_rows(as_readonly(data), np.array([row]), centers, max_error, rule)
        steps.append(DynamicStep(*fields, centers.points.copy()))
    return steps


def _create_centers(points: FloatArray) -> _Centers:
    k = len(points)
    centers = _Centers(points.astype(np.float64), np.zeros(k, np.intp), np.full(k, np.inf))
    _update_neighbors(centers, 0, 0)
    return centers


@nonallocating_kernel
def _scan_rows(
    X: FloatArray, order: IndexArray, centers: _Centers, max_error: float, rule: int
) -> float:
    """Update `centers` in place, and return the new `max_error`, which is the squared limit."""
    points, neighbors, errors = centers
    for row in order:
        error = np.inf
        for center in range(len(points)):
            error = min(error, compute_squared_distance(X, row, points, center))
            if error <= max_error:
                break
        else:
            low = find_argmin(errors)
            high = neighbors[low]
            for column in range(X.shape[1]):
                points[low, column] = (points[low, column] + points[high, column]) / 2
                points[high, column] = X[row, column]
            _update_neighbors(centers, low, high)
            max_error = (error, max_error, errors[find_argmin(errors)])[rule]  # As in LIMIT_RULES.
    return max_error


@nonallocating_kernel
def _update_neighbors(centers: _Centers, low: int, high: int) -> None:
    """Recompute the neighbors that moving the centers `low` and `high` can have changed."""
    points, neighbors, errors = centers
    for center in range(len(points)):
        moved_error = min(
            compute_squared_distance(points, center, points, low),
            compute_squared_distance(points, center, points, high),
        )
        if moved_error <= errors[center] or neighbors[center] == low or neighbors[center] == high:
            errors[center] = np.inf
            for other in range(len(points)):
                error = compute_squared_distance(points, center, points, other)
                if error < errors[center] and other != center:
                    errors[center], neighbors[center] = error, other
