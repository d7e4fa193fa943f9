"""Count the distance computations of the algorithms as published, independently of the engine."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from kmresearch import init
from kmresearch.engine import assign_labels, run_lloyd

COUNTING_RULE = """\
Time claims are judged by **distance computations**, which are the same on every machine. Seconds
are shown as context. For n rows and k centres, a pass of plain Lloyd costs nk, a random start
nothing, and k-means++ and the spatial start n for each centre but the last. Sorting is not counted,
which favours the spatial start. A generation of ARIA with m antibodies costs nm to find the nearest
ones, nm for the densities and m(m - 1)/2 for suppression; a pass of its restarts costs mk. The
dynamic start costs k(k - 1)/2 for the first pairs, k for each row, and 2k - 3 for each merge.
"""
DEFAULT_RESTART_COUNT = 20


def count_pairs(size: Any) -> Any:
    return size * (size - 1) // 2


def measure_spatial(X: np.ndarray, k: int, seed: int, **options: Any) -> dict[str, float]:
    trace = init.spatial_trace(X, k, seed, **options)
    return {
        "init_distances": len(X) * max(trace.selection_count, 1),
        "ring_rows": int(trace.ring.sum()),
        "final_m": trace.m,
    }


def measure_aria(X: np.ndarray, k: int, seed: int, **options: Any) -> dict[str, float]:
    """Count the run's compression. Its restarts are repeated, to count and time them separately."""
    rng, generations = np.random.default_rng(seed), []
    init.aria(X, k, rng, **options, callback=lambda *generation: generations.append(generation))
    compression = sum(
        len(X) * (presented_count + stimulated_count) + count_pairs(stimulated_count)
        for presented_count, stimulated_count, _ in generations
    )
    antibodies, weights = generations[-1][2], None
    if options.get("weighted"):
        compression += len(X) * len(antibodies)
        indices, counts = np.unique(assign_labels(X, antibodies), return_counts=True)
        antibodies, weights = antibodies[indices], counts.astype(float)
    start_time = perf_counter()
    restart_count = options.get("restarts", DEFAULT_RESTART_COUNT) if len(antibodies) >= k else 0
    starts = (init.random(antibodies, k, rng, sample_weight=weights) for _ in range(restart_count))
    pass_count = sum(run_lloyd(antibodies, start, weights, prune=False).n_iter for start in starts)
    return {
        "init_distances": compression + len(antibodies) * k * pass_count,
        "compression_distances": compression,
        "restart_seconds": perf_counter() - start_time,
    }


def count_dynamic_distances(X: np.ndarray, k: int, seed: int, limit: str = "raised") -> int:
    first_rows = np.random.default_rng(seed).choice(len(X), k, replace=False)
    steps = init.dynamic_trace(X, first_rows, limit=limit)
    merge_count = sum(step.merged is not None for step in steps)
    return count_pairs(k) + len(steps) * k + merge_count * (2 * k - 3)


# Each function repeats the seeding of one run, and returns extra columns for its record.
MEASUREMENTS: dict[str, Callable[..., dict[str, float]]] = {
    "random": lambda X, k, seed: {"init_distances": 0},
    "k-means++-classic": lambda X, k, seed: {"init_distances": len(X) * (k - 1)},
    "spatial": measure_spatial,
    "aria": measure_aria,
}
