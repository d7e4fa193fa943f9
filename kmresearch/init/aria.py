"""The initializer of Wang, Liu and Zhao, based on the adaptive radius immune algorithm (ARIA)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from kmresearch.engine import (
    assign_labels,
    compute_sse,
    fill_weights,
    find_first_distinct_rows,
    remove_offsets,
    sample_indices,
)
from kmresearch.engine.runtime.jit import nonallocating_kernel
from kmresearch.engine.types import BoolArray, FloatArray, IndexArray, Matrix, Seed, Weights
from kmresearch.init.base import pad_centers, restore_offsets, translated_initializer
from kmresearch.init.distinct import sample_distinct_rows
from kmresearch.init.leader import select_leaders
from kmresearch.init.neighbors import compute_densities, find_nearest_point, transpose_points
from kmresearch.init.restarts import run_restarts
from kmresearch.init.variance import compute_variances
from kmresearch.validation import (
    check_choice,
    check_count,
    check_data,
    check_number,
    check_rng,
    check_weights,
    drop_zero_weight_rows,
)

GROWTH_RULES = ("rows", "cloning", "none")
MAX_ATTEMPTS = 6
MAX_ANTIBODIES = 2000  # In high dimensions little is suppressed, and cloning would reach n.


class Compression(NamedTuple):
    """ARIA's memory set."""

    antibodies: FloatArray  # (m, d)
    radii: FloatArray  # (m,): smaller where the density of rows is higher.
    weights: np.ndarray  # (m,): the total weight of the rows nearest to each antibody.


@translated_initializer
def aria(
    X: FloatArray,
    k: int,
    rng: Generator,
    weights: Weights,
    *,
    restarts: int = 20,
    weighted: bool = False,
    radius: float = 0.05,
    **options: Any,
) -> FloatArray:
    """Compress the rows into antibodies, and return the best of several k-means runs on those.

    Wang, Liu and Zhao (title lost). If fewer than k antibodies survive, we at least halve `radius`
    and retry; six failures raise ValueError. Cost O(generations n m d) for m antibodies.

    Parameters
    ----------
    restarts : int
        The number of k-means runs from random antibodies.
    weighted : bool
        Weight each antibody by its nearest rows. The paper does not.
    radius, **options
        The options of `aria_compress`, which describes the steps.

    Examples
    --------
    >>> import kmresearch as km
    >>> sorted(km.init.aria([[0], [2], [20], [22]], 2, random_state=0).round().tolist())
    [[1.0], [21.0]]
    """
    check_count("restarts", restarts)
    check_number("radius", radius)
    options.setdefault("newcomers", max(20, k // 10))  # 20 would allow at most 520 antibodies.
    for _ in range(MAX_ATTEMPTS):
        memory = aria_compress(X, rng, sample_weight=weights, radius=radius, **options)
        mask = memory.weights > 0 if weighted else slice(None)
        antibodies, masses = memory.antibodies[mask], memory.weights[mask] if weighted else None
        if len(antibodies) >= k:
            return run_restarts(antibodies, k, rng, masses, restarts)
        if len(distinct_rows := find_first_distinct_rows(X, k + 1)) <= k:
            return pad_centers(X[distinct_rows], k)
        # An outlier can inflate the variance by many orders of magnitude, so halving is too slow.
        mean_error = compute_sse(X, antibodies, weights) / fill_weights(weights, len(X)).sum()
        radius = min(radius, np.sqrt(mean_error / compute_variances(X, weights).sum())) / 2
    raise ValueError(
        f"aria kept only {len(antibodies)} antibodies for n_clusters={k}. "
        "Lower radius or n_clusters, or raise newcomers."
    )


def aria_compress(
    X: Matrix,
    random_state: Seed = None,
    *,
    sample_weight: ArrayLike | None = None,
    radius: float = 0.05,
    generations: int = 50,
    mutation: float = 1.0,
    decay: float = 0.8,
    decay_after: int | None = None,
    population: int = 20,
    growth: str = "rows",
    newcomers: int = 20,
    neighbourhood: float | None = None,
    callback: Callable[[int, int, FloatArray], object] | None = None,
) -> Compression:
    """Summarize the rows (antigens) by antibodies, spaced more closely where rows are dense.

    ARIA is by Bezerra, Barra, de Castro and Von Zuben, ICARIS 2005 (unverified beyond the abstract,
    so cloning and the radius, r (maximum density / density)^(1/d), are our interpretation).
    In each generation, every antigen moves its nearest antibody a random fraction of the distance
    toward itself. Unstimulated antibodies are removed, and of two that are too close, the one of
    larger radius. Wang, Liu and Zhao give `generations`, `mutation` and `decay`; the other
    defaults are ours. Lengths are fractions of the square root of the summed column variances.

    Parameters
    ----------
    X : array-like of shape (n, d)
    random_state : None, int, Generator or RandomState
    sample_weight : array-like of shape (n,), optional
    radius : float
        r, the radius of the antibody with the highest density.
    generations : int
    mutation, decay, decay_after : float, float, int
        The maximum fraction of a move, and the factor applied to it in each generation after
        `decay_after` (default: `generations // 2`).
    population : int
        The number of random rows that are the initial antibodies.
    growth, newcomers : {"rows", "cloning", "none"}, int
        "rows" adds `newcomers` random rows per generation until the decay begins. "cloning" is the
        original ARIA: an antibody stimulated from outside its radius is cloned, up to 2,000.
    neighbourhood : float, optional
        The initial E, the radius within which density is measured. The default is in [r, 2 r].
    callback : callable, optional
        Called in each generation with the number of antibodies presented to the antigens, the
        number before suppression, and the (m, d) antibodies after it.

    Returns
    -------
    Compression
        `antibodies` of shape (m, d), and `radii` and `weights` of shape (m,).

    Raises
    ------
    ValueError
        If X is not finite, or a weight or an option is out of range.

    Examples
    --------
    >>> import kmresearch as km
    >>> km.init.aria_compress([[0], [0], [0], [9]], random_state=0).weights.tolist()
    [3.0, 1.0]
    """
    X, rng = check_data(X), check_rng(random_state)
    X, weights = drop_zero_weight_rows(X, check_weights(sample_weight, len(X)))
    check_choice("growth", growth, GROWTH_RULES)
    check_count("generations", generations)
    check_count("population", population)
    check_count("newcomers", newcomers, minimum=0)
    decay_after = generations // 2 if decay_after is None else decay_after
    check_count("decay_after", decay_after, minimum=0)
    check_number("radius", radius)
    check_number("mutation", mutation, maximum=1)
    check_number("decay", decay, maximum=1)
    neighbourhood = radius * rng.uniform(1, 2) if neighbourhood is None else neighbourhood
    check_number("neighbourhood", neighbourhood)

    X, offsets = remove_offsets(X)
    (n, d), masses = X.shape, fill_weights(weights, len(X))
    scale = np.sqrt(compute_variances(X, weights).sum())
    min_radius, density_radius = radius * scale, neighbourhood * scale
    antibodies = X[sample_distinct_rows(X, min(population, n), rng, weights)].astype(np.float64)
    radii = np.full(len(antibodies), min_radius)
    for generation in range(1, generations + 1):
        antigens = X.take(_resample_rows(n, weights, rng), axis=0)
        steps = mutation * rng.random(n)
        antibodies, is_stimulated, uncovered = present_antigens(antigens, steps, antibodies, radii)
        max_clones = max(MAX_ANTIBODIES - len(antibodies), 0) if growth == "cloning" else 0
        parents = np.flatnonzero(uncovered >= 0)[:max_clones]
        steps = mutation * rng.random((len(parents), 1))
        clones = antibodies[parents] + steps * (antigens[uncovered[parents]] - antibodies[parents])
        antibodies = np.vstack([antibodies[is_stimulated], clones])

        densities = compute_densities(X, masses, antibodies, density_radius).clip(masses.min())
        radii = min_radius * (densities.max() / densities) ** (1 / d)
        order = radii.argsort(kind="stable")
        kept = order[select_leaders(antibodies[order], radii[order], len(order))[0]]
        antibodies, radii, density_radius = antibodies[kept], radii[kept], radii[kept].mean()
        if callback is not None:
            callback(len(is_stimulated), len(densities), antibodies)

        if generation > decay_after:
            mutation *= decay
        elif growth == "rows" and generation < generations:
            new_rows = X[sample_indices(n, min(newcomers, n), rng, weights)]
            antibodies = np.vstack([antibodies, new_rows])
            radii = np.append(radii, np.full(len(new_rows), min_radius))
    antibodies = antibodies.astype(X.dtype)
    antibody_masses = np.bincount(assign_labels(X, antibodies), masses, len(radii))
    return Compression(restore_offsets(antibodies, offsets), radii, antibody_masses)


def _resample_rows(row_count: int, weights: Weights, rng: Generator) -> IndexArray:
    """Return `row_count` shuffled row indices, by systematic resampling if there are weights."""
    rows = np.arange(row_count)
    if weights is not None:
        edges = weights.cumsum()
        rows = edges[:-1].searchsorted((rows + rng.random()) * (edges[-1] / row_count), "right")
    rng.shuffle(rows)
    return rows


def present_antigens(
    antigens: FloatArray, steps: FloatArray, antibodies: FloatArray, radii: FloatArray
) -> tuple[FloatArray, BoolArray, IndexArray]:
    """Move each antigen's nearest antibody the fraction `steps[i]` toward it, sequentially.

    Return the moved (m, d) antibodies, whether each was stimulated, and the index of the last
    antigen that stimulated each from outside its radius, or -1.
    """
    count, transposed = len(antibodies), transpose_points(antibodies)
    is_stimulated, uncovered = np.zeros(count, bool), np.full(count, -1)
    _mutate_antibodies(antigens, steps, transposed, radii**2, is_stimulated, uncovered)
    return transposed.T[:count], is_stimulated, uncovered


@nonallocating_kernel
def _mutate_antibodies(
    X: FloatArray,
    steps: FloatArray,
    transposed: FloatArray,
    max_errors: FloatArray,
    is_stimulated: BoolArray,
    uncovered: IndexArray,
) -> None:
    for row in range(len(X)):
        index, error = find_nearest_point(X, row, transposed, np.intp(-1))
        is_stimulated[index] = True
        uncovered[index] = max(uncovered[index], (row + 1) * (error > max_errors[index]) - 1)
        for column in range(X.shape[1]):
            transposed[column, index] += steps[row] * (X[row, column] - transposed[column, index])
