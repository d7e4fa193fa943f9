"""The spatial-distribution initializer of Song, Su and Shi: centers in a ring around the median."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from kmresearch.engine import apply_weights, compute_distances_to_point, sample_indices
from kmresearch.engine.types import BoolArray, FloatArray, IndexArray, Matrix, Seed, Weights
from kmresearch.init.base import initialiser, pad_centers
from kmresearch.validation import (
    check_choice,
    check_data,
    check_n_clusters,
    check_number,
    check_rng,
    check_weights,
)

RULES = ("first", "farthest", "random", "d2", "rejection")


class SpatialTrace(NamedTuple):
    """The intermediate results of `spatial`, in the paper's notation."""

    centres: FloatArray  # (k, d), c1 first; fewer only if X has too few distinct rows.
    c1: FloatArray  # (d,): the median of each column.
    d: float  # The maximum distance from c1 to a row.
    ring: BoolArray  # (n,): whether a row's distance from c1 is in [0.2 d, 0.8 d].
    m: float  # The final M: the minimum spacing was 3 d / M.
    rows: IndexArray  # (k - 1,): zero-based indices of the rows selected after c1.
    left_ring: bool  # Whether the ring was exhausted, so that every row became a candidate.
    selection_count: int  # The number of rows selected, with those that `restart` discarded.


@initialiser
def spatial(X: FloatArray, k: int, rng: Generator, weights: Weights, **options: Any) -> FloatArray:
    """Select the median, then well-separated rows from a ring around it.

    Song, Su and Shi, "Improved K-means clustering algorithm with initial centers chosen by
    spatial distribution". Cost O(n k d).

    Parameters
    ----------
    **options
        The options of `spatial_trace`, which describes the steps.

    Examples
    --------
    >>> import kmresearch as km
    >>> km.init.spatial([[0], [4], [5], [6], [9], [15]], 2).tolist()
    [[5.0], [0.0]]
    """
    return pad_centers(spatial_trace(X, k, rng, sample_weight=weights, **options).centres, k)


def spatial_trace(
    X: Matrix,
    n_clusters: int,
    random_state: Seed = None,
    *,
    sample_weight: ArrayLike | None = None,
    rule: str = "first",
    exempt_c1: bool = False,
    start_m: float | None = None,
    restart: bool = False,
) -> SpatialTrace:
    """Run `spatial`, and return its intermediate results.

    A ring row is admissible if it is at least 3 d / M from every selected center. The rest is our
    interpretation: M increases in steps of 1 until some row is admissible, and all rows become
    candidates once the ring is exhausted.

    Parameters
    ----------
    X : array-like of shape (n, d)
    n_clusters : int
    random_state : None, int, Generator or RandomState
    sample_weight : array-like of shape (n,), optional
    rule : {"first", "farthest", "random", "d2", "rejection"}
        Which admissible row to select: the first in data order, the farthest from the centers, a
        random one, or one sampled by squared distance. "rejection" samples from the whole ring,
        and raises M by max(1, M // 1000) for each inadmissible sample.
    exempt_c1 : bool
        Do not require the minimum spacing between ring rows and c1.
    start_m : float, optional
        The initial M. The default is `n_clusters`.
    restart : bool
        Whenever M increases, discard all centers except c1.

    Returns
    -------
    SpatialTrace

    Raises
    ------
    ValueError
        If X is not finite, `n_clusters` exceeds n, or a weight or an option is out of range.

    Examples
    --------
    >>> import kmresearch as km
    >>> km.init.spatial_trace([[0], [4], [5], [6], [9], [15]], 2).ring.tolist()
    [True, False, False, False, True, False]
    """
    X, rng = check_data(X), check_rng(random_state)
    weights = check_weights(sample_weight, len(X))
    check_n_clusters(n_clusters, len(X))
    check_choice("rule", rule, RULES)
    m = n_clusters if start_m is None else start_m
    check_number("start_m", m)

    c1 = _compute_median(X, weights)
    radii = compute_distances_to_point(X, c1)
    if weights is not None:
        radii[weights == 0] = 0  # A row at distance 0 from c1 is never selected.
    d = float(radii.max())
    ring = is_in_ring(radii, d)

    rows: list[int] = []
    selection_count = 0
    for mask, is_exempt in (ring, exempt_c1), (radii > 0, False):
        pool = np.flatnonzero(mask)
        if len(pool):
            candidates = _Candidates(X[pool], radii[pool], is_exempt, X[rows])
            pool_weights = None if weights is None else weights[pool]
        while len(pool) and len(rows) < n_clusters - 1 and candidates.distances.max() > 0:
            index, new_m = _select_candidate(candidates, pool_weights, 3 * d, m, rule, rng)
            selection_count += 1
            if restart and new_m > m and rows:
                rows.clear()
                candidates = _Candidates(X[pool], radii[pool], is_exempt, X[rows])
            else:
                rows.append(pool[index])
                if len(rows) < n_clusters - 1:
                    candidates.add_center(X[rows[-1]])
            m = new_m
        if len(rows) == n_clusters - 1:
            break
    indices = np.array(rows, np.intp)
    centers = np.vstack([c1, X[indices]])
    return SpatialTrace(centers, c1, d, ring, m, indices, not ring[indices].all(), selection_count)


def is_in_ring(radii: FloatArray, d: float) -> BoolArray:
    """Return whether rows at distances `radii` from c1 are in the ring."""
    return (radii >= 0.2 * d) & (radii <= 0.8 * d) & (radii > 0)


def relax_spacing(distance: float, span: float, m: float) -> tuple[float, float]:
    """Return the first M from `m` for which `span / M <= distance`, and the spacing `span / M`."""
    m += max(0, int(np.ceil(span / distance - m)))  # No loop: an outlier can make M huge.
    return m, min(span / m, distance)


def get_median_rank(total_weight: float, is_integral: bool) -> float:
    """Return the median's one-based rank, rounded down if the weights are repetition counts."""
    return max(total_weight // 2, 1) if is_integral else total_weight / 2


class _Candidates:
    """Rows that may become centers, with their distances to c1 (`radii`) and to all centers."""

    def __init__(
        self, points: FloatArray, radii: FloatArray, exempt_c1: bool, centers: FloatArray
    ) -> None:
        self.points, self.radii = points, radii
        # The distance to the nearest center to which the minimum spacing applies.
        self.distances = np.full(len(points), np.inf) if exempt_c1 else radii.copy()
        for center in centers:
            self.add_center(center)

    def add_center(self, center: FloatArray) -> None:
        new_distances = compute_distances_to_point(self.points, center)
        np.minimum(self.distances, new_distances, out=self.distances)


def _select_candidate(
    candidates: _Candidates, weights: Weights, span: float, m: float, rule: str, rng: Generator
) -> tuple[int, float]:
    """Return the index of the next center in `candidates`, and the M that makes it admissible."""
    distances = candidates.distances
    m, spacing = relax_spacing(float(distances.max()), span, m)
    if rule == "first":
        return int(np.argmax(distances >= spacing)), m
    eligible = np.flatnonzero(distances > 0 if rule == "rejection" else distances >= spacing)
    nearest_distances = np.minimum(distances, candidates.radii)[eligible]
    if rule == "farthest":
        return eligible[nearest_distances.argmax()], m
    weights = None if weights is None else weights[eligible]
    weights = apply_weights(nearest_distances**2, weights) if rule == "d2" else weights
    while distances[index := eligible[sample_indices(len(eligible), 1, rng, weights)[0]]] < spacing:
        m += max(1, m // 1000)  # With steps of 1 and a huge M, `restart` would never end.
        spacing = min(spacing, span / m)
    return index, m


def _compute_median(X: FloatArray, weights: Weights) -> FloatArray:
    """Return each column's value of one-based rank floor(n / 2)."""
    if weights is None:
        index = max(len(X) // 2 - 1, 0)
        return np.array([np.partition(column, index)[index] for column in X.T])
    rank, medians = get_median_rank(float(weights.sum()), not (weights % 1).any()), []
    for column in X.T:
        order = column.argsort()
        medians.append(column[order[weights[order].cumsum().searchsorted(rank)]])
    return np.array(medians)
