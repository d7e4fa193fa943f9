"""The initializers that need only a small sample of the rows on the client."""

import inspect
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from kmresearch import engine
from kmresearch.distributed.block import Block
from kmresearch.distributed.collection import BlockCollection
from kmresearch.distributed.spatial import select_spatial
from kmresearch.engine.types import FloatArray, Weights
from kmresearch.init import METHODS
from kmresearch.init.base import pad_centers
from kmresearch.init.kmeans_parallel import (
    OVERSAMPLING,
    ROUNDS,
    cluster_candidates,
    sample_candidates,
)
from kmresearch.search.coreset import CORESET_ROWS, fit_pilot_centers, sample_around_centers
from kmresearch.validation import check_count, check_number

RANDOM_OVERSAMPLING = 8  # Rows sampled per center, so that duplicates rarely need another read.


def get_initializer(init: Callable) -> Callable[..., FloatArray]:
    """Return `f(blocks, k, rng)` for a function in `init.METHODS`, or for a partial of one."""
    initializers: dict[str, Callable] = {
        "auto": search_coreset,
        "random": select_random,
        "k-means||": select_kmeans_parallel,
        "spatial": select_spatial,
    }
    method, options = init, {}
    if isinstance(init, partial) and not init.args:
        method, options = init.func, init.keywords
    for name, function in initializers.items():
        supported_options = list(inspect.signature(function).parameters)[3:]
        if method is METHODS[name] and options.keys() <= set(supported_options):
            return partial(function, **options)
    names: dict[Callable, str] = {function: name for name, function in METHODS.items()}
    description = repr(names.get(method) or getattr(method, "__name__", method))
    raise ValueError(
        f"init={description}{f' with options {options}' if options else ''} needs data in memory. "
        f"On Dask data, choose from {', '.join(initializers)}, or pass an array of centers, "
        "such as this method's result on a sample."
    )


def sample_rows(
    blocks: BlockCollection, size: int, rng: Generator, excluded: FloatArray | None = None
) -> FloatArray:
    """Sample `size` rows with replacement, in proportion to weight and in random order.

    Rows that equal one of `excluded` are never sampled. If all rows do, the result is empty.
    """
    masses = blocks.masses.copy()
    if excluded is not None:
        masses[masses > 0] = blocks.map_blocks(_compute_eligible_mass, excluded)
        if not masses.any():
            return excluded[:0]
    counts = rng.multinomial(size, masses / masses.sum())
    samples = blocks.map_blocks(_sample_block, counts, excluded, rng.integers(2**63))
    return rng.permutation(np.vstack(samples))


def _get_eligible_weights(block: Block, excluded: FloatArray | None) -> Weights:
    if excluded is None:
        return block.weights
    return engine.apply_weights(np.sign(block.compute_errors(excluded)), block.weights)


def _compute_eligible_mass(block: Block, excluded: FloatArray) -> float:
    return float(np.asarray(_get_eligible_weights(block, excluded)).sum())


def _sample_block(
    block: Block, counts: np.ndarray, excluded: FloatArray | None, seed: int
) -> FloatArray:
    if not (count := counts[block.index]):
        return block.X[:0].copy()
    weights, rng = _get_eligible_weights(block, excluded), block.create_rng(seed)
    return block.X[engine.sample_indices(len(block.X), count, rng, weights, replace=True)]


def _complete_centers(
    blocks: BlockCollection, centers: FloatArray, k: int, rng: Generator
) -> FloatArray:
    """Return the first k distinct `centers`, completed by random distinct rows.

    Lloyd's algorithm would move a duplicate center to the farthest row, which favors outliers.
    """
    while len(centers := centers[engine.find_first_distinct_rows(centers, k)]) < k:
        sample = sample_rows(blocks, RANDOM_OVERSAMPLING * k, rng, excluded=centers)
        if not len(sample):
            break
        centers = np.vstack([centers, sample])
    return pad_centers(centers, k)


def select_random(blocks: BlockCollection, k: int, rng: Generator) -> FloatArray:
    """Sample k distinct rows in proportion to weight."""
    return _complete_centers(blocks, sample_rows(blocks, RANDOM_OVERSAMPLING * k, rng), k, rng)


def select_kmeans_parallel(
    blocks: BlockCollection,
    k: int,
    rng: Generator,
    rounds: int = ROUNDS,
    oversampling: float = OVERSAMPLING,
) -> FloatArray:
    """Run `init.kmeans_parallel`, with two reads per round."""
    check_count("rounds", rounds)
    check_number("oversampling", oversampling)
    candidates = sample_rows(blocks, 1, rng)
    while (rounds > 0 or len(candidates) < k) and (
        cost := blocks.sum_blocks(_sum_costs, candidates)
    ):
        count, seed = oversampling * k if rounds > 0 else k, rng.integers(2**63)
        samples = blocks.map_blocks(_sample_candidates, candidates, cost, count, seed)
        candidates, rounds = np.vstack([candidates, *samples]), rounds - 1
    centers = cluster_candidates(candidates, blocks.sum_blocks(_sum_masses, candidates), k, rng)
    return _complete_centers(blocks, centers, k, rng)


def _sum_costs(block: Block, candidates: FloatArray) -> float:
    return float(engine.apply_weights(block.compute_errors(candidates), block.weights).sum())


def _sample_candidates(
    block: Block, candidates: FloatArray, total_cost: float, expected_count: float, seed: int
) -> FloatArray:
    costs = engine.apply_weights(block.compute_errors(candidates), block.weights)
    return block.X[sample_candidates(costs, total_cost, expected_count, block.create_rng(seed))]


def _sum_masses(block: Block, candidates: FloatArray) -> np.ndarray:
    return np.bincount(engine.assign_labels(block.X, candidates), block.weights, len(candidates))


def search_coreset(
    blocks: BlockCollection, k: int, rng: Generator, effort: float = 1.0
) -> FloatArray:
    """Run `init.auto` on a coreset whose size depends on k and d, but not on n."""
    scale = max(check_number("effort", effort, allow_zero=True), 1)
    # Rows with few columns are cheap to transfer, and a larger coreset has less sampling error.
    size = scale * (CORESET_ROWS + 128 * k) * np.clip(256 / blocks.d, 1, 8)
    centers, mean_error = fit_pilot_centers(sample_rows(blocks, int(size / 8), rng), k, rng)
    sizes = size * (blocks.masses / blocks.masses.sum())
    samples = blocks.map_blocks(_sample_coreset, centers, mean_error, sizes, rng.integers(2**63))
    rows, weights = map(np.concatenate, zip(*samples, strict=True))
    centers = METHODS["auto"](rows, min(k, len(rows)), rng, sample_weight=weights, effort=effort)
    return _complete_centers(blocks, centers, k, rng)


def _sample_coreset(
    block: Block, centers: FloatArray, mean_error: float, sizes: FloatArray, seed: int
) -> tuple[FloatArray, FloatArray]:
    size, rng = sizes[block.index], block.create_rng(seed)
    return sample_around_centers(block.X, block.weights, centers, mean_error, size, rng)
