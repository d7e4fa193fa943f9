"""The immutable options of the search, and the budget that follows from them."""

from typing import NamedTuple

import numpy as np

from kmresearch.engine.runtime.simd import round_up
from kmresearch.engine.types import Matrix

BLOCK = 16  # Clusters per SIMD vector.
RESCAN_INTERVAL = 6  # Work between refreshes of all candidate lists, in full scans.


class SearchOptions(NamedTuple):
    """`pipeline/ablation.py` measures the effect of each option."""

    effort: float = 1.0  # Scales the number of trials and the size of the coreset.
    use_coreset: bool = True
    chain_count: int = 2  # Independent sequences of trials, if k is small.
    max_trial_size: float = np.inf  # Maximum number of clusters that one trial splits.
    use_column_splits: bool = True  # Whether every second split is along a column.
    farthest_probability: float = 0.4  # Of starting any other split from the farthest row.
    noise: float = 0.13  # Exponent of the random factor in the ranking of clusters.
    min_gain_ratio: float = 1 / 3  # A trial ends early below this split gain per merge cost.
    drift_factor: float = 1.5  # Larger values skip fewer rows in a sweep.
    min_list_values: float = 2000  # Clusters times columns from which candidate lists are used.
    groups_per_cluster: tuple[int, ...] = (8, 4, 2)  # In each round of regrouping.


class ChainOptions(NamedTuple):
    """`SearchOptions` resolved for one matrix and k, as passed to kernels.

    Work is counted in estimated nanoseconds. No clock is read, so results are reproducible.
    """

    k: int
    slot_count: int  # The k clusters, plus room for those that a trial adds.
    trial_size: int  # Of the first trial. Each failure halves it.
    use_lists: bool
    use_column_splits: bool
    farthest_probability: float
    noise: float
    min_gain_ratio: float
    drift_factor: float
    max_failures: float  # The search ends at this failure count, once `min_work` is done.
    min_work: float
    max_work: float  # No trial starts beyond this.
    abort_work: float  # Every loop ends beyond this.
    row_work: float  # To compare one row with the clusters.
    move_work: float  # To move one row.
    scan_work: float  # To compare every row with every cluster.


def resolve_options(options: SearchOptions, X: Matrix, k: int) -> ChainOptions:
    """Derive the budget and the data layout from the shape of X."""
    (n, d), effort, is_dense = X.shape, float(options.effort), isinstance(X, np.ndarray)
    width = d if is_dense else 2 * X.size / n
    slot_count = round_up(k + max(1, k // 6 - 1), BLOCK)
    use_lists = is_dense and slot_count * (d - 4) >= options.min_list_values
    full_row_work = 10 + slot_count / BLOCK * (1.5 + 0.3 * width)
    lloyd_work = 5e5 + n * (300 + 0.8 * k * (width + 8))  # An unpruned fit of easy data.
    return ChainOptions(
        k=k,
        slot_count=slot_count,
        trial_size=int(min(slot_count - k, k, options.max_trial_size)),
        use_lists=use_lists,
        use_column_splits=options.use_column_splits,
        farthest_probability=float(options.farthest_probability),
        noise=float(options.noise),
        min_gain_ratio=float(options.min_gain_ratio),
        # With more columns, less of a center's drift is in the direction of any one row.
        drift_factor=options.drift_factor / width**0.25,
        max_failures=effort * (14 + k / 3),
        min_work=effort * 5e4 * min(k, 20),  # On a small matrix this allows many cheap trials.
        max_work=effort * 8 * lloyd_work,
        abort_work=max(effort, 1) * 24 * lloyd_work,
        row_work=20 + 0.2 * d if use_lists else full_row_work,
        move_work=20 + 0.4 * d if use_lists else 20 + 1.5 * width,
        scan_work=n * full_row_work,
    )
