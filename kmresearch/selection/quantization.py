"""Density gaps in quantized columns, whose steps are either rounding or discrete levels.

Rounding leaves gaps that do not indicate clusters, so dithering fills them. A column has levels,
and is not dithered, if its step is large compared with the clusters that it separates.
"""

import numpy as np
import pandas as pd

from kmresearch.engine import assign_labels
from kmresearch.engine.types import BoolArray, FloatArray, Weights
from kmresearch.selection.cluster_statistics import compute_cluster_statistics
from kmresearch.selection.density_gaps import score_density_gaps
from kmresearch.selection.sweep import CentersByK, map_parallel

# The step over the clusters' standard deviation. It exceeds sqrt(12), the ratio of a uniform
# column whose range is one step, so the column with the smallest step never has levels.
MIN_STEP_RATIO = 4.0
MAX_LEVEL_COUNT = 20  # Or `max_k`, if that is more.


def tabulate_density_gaps(
    X: FloatArray,
    centers_by_k: CentersByK,
    weights: Weights,
    rng: np.random.Generator,
    max_k: int,
    is_exact_fit: bool,
) -> pd.DataFrame:
    """Return the fields of `DensityGaps` for each k.

    `max_k` is the largest requested k, and `is_exact_fit` whether X has no more distinct rows.
    """
    differences = np.diff(np.sort(X, axis=0), axis=0)
    value_counts = 1 + np.count_nonzero(differences, axis=0)
    steps = differences.min(axis=0, where=differences > 0, initial=differences.max(initial=0))

    def tabulate_scores(is_dithered: BoolArray) -> pd.DataFrame:
        dithered = X + steps * is_dithered * (rng.random(X.shape) - 0.5)
        records = map_parallel(
            lambda centers: score_density_gaps(dithered, assign_labels(X, centers), weights),
            [*centers_by_k.values()],
            50 * X.size,
        )
        return pd.DataFrame(records, [*centers_by_k])

    def find_level_columns(k: int) -> BoolArray:
        clusters = compute_cluster_statistics(X, assign_labels(X, centers_by_k[k]), k, weights)
        variance = clusters.column_sse.sum(axis=0).max() / clusters.sizes.sum()
        return steps > MIN_STEP_RATIO * np.sqrt(variance + steps.min() ** 2 / 12)

    # Needless splits make any step look large, so the levels must be confirmed at their best k.
    is_level = find_level_columns(max(centers_by_k)) & (value_counts <= max(MAX_LEVEL_COUNT, max_k))
    while (value_counts[is_level] > 2).any():
        gaps = tabulate_scores(~is_level)
        k = int(gaps["score"].idxmax())
        if gaps["score"][k] + gaps["outlier_clusters"][k] < k - 1:
            break  # Some cluster is split, which costs 1.5.
        if (is_confirmed := find_level_columns(k))[is_level].all():
            return gaps
        is_level &= is_confirmed
    # Indicator columns are not rounded measurements, and nor are rows that some k fits exactly.
    return tabulate_scores((value_counts > 2) & (not is_exact_fit))
