"""The gap statistic of Tibshirani, Walther and Hastie (2001; unverified)."""

import numpy as np

from kmresearch.engine import run_lloyd
from kmresearch.engine.types import FloatArray
from kmresearch.selection.sweep import MAX_ITER, CentersByK, fit_descending, map_parallel

REFERENCE_COUNT = 5


@np.errstate(divide="ignore", invalid="ignore")
def compute_gap_statistic(
    X: FloatArray, centers_by_k: CentersByK, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Return, for each k, the ln SSE of uniform data minus that of X, and its standard error.

    The uniform data fills the bounding box of X along its principal axes. X may be a sample of the
    rows that the centers were fitted on: they are refitted, so that both sides overfit equally.
    """
    sse = [run_lloyd(X, centers, max_iter=MAX_ITER).sse for centers in centers_by_k.values()]
    components, singular_values, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    side_lengths = np.ptp(components, axis=0) * singular_values

    def compute_reference_sse(seed: int) -> list[float]:
        reference_rng = np.random.default_rng(seed)
        reference = reference_rng.random(components.shape) * side_lengths
        return [run.sse for _, run in fit_descending(reference, [*centers_by_k], reference_rng)]

    seeds = rng.integers(2**63, size=REFERENCE_COUNT).tolist()
    log_sse = np.log(map_parallel(compute_reference_sse, seeds, 10 * X.size * len(sse)))[:, ::-1]
    standard_errors = log_sse.std(axis=0) * np.sqrt(1 + 1 / REFERENCE_COUNT)
    return log_sse.mean(axis=0) - np.log(sse), standard_errors
