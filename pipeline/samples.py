"""Select samples from run records, and estimate their means and ratios."""

from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kmresearch.experiment.statistics import (
    BOOTSTRAP_RESAMPLE_COUNT,
    Estimate,
    Statistic,
    bootstrap_statistic,
    compute_percentile_interval,
    estimate_proportion,
    format_number,
)

OPTIMUM_TOLERANCE = 0.001  # relative to the lowest SSE of any run on the data set
MIN_SAMPLE_SIZE = 10  # the percentile bootstrap is too narrow for smaller samples


def add_derived_columns(runs: pd.DataFrame) -> pd.DataFrame:
    """Add the columns that claims and notebooks use. They are NaN where an input is absent."""
    inputs = ["compression_distances", "init_distances"]
    inputs += ["init_seconds", "lloyd_seconds", "restart_seconds"]
    runs = runs.assign(**{name: np.nan for name in inputs if name not in runs})
    lowest_sse = runs.groupby("dataset")["sse"].transform("min")
    distances = runs["init_distances"] + runs["n"] * runs["k"] * runs["n_iter"]
    restart_seconds = runs["restart_seconds"].fillna(runs["init_seconds"].where(distances.notna()))
    return runs.assign(
        is_optimal=runs["sse"] <= (1 + OPTIMUM_TOLERANCE) * lowest_sse,
        accuracy_percent=100 * runs["accuracy"],
        n_updates=runs["n_iter"] - 1,
        distances=distances,
        clustering_distances=distances - runs["compression_distances"].fillna(0),
        ms=1000 * (runs["init_seconds"] + runs["lloyd_seconds"]),
        clustering_ms=1000 * (restart_seconds + runs["lloyd_seconds"]),
    )


def select_runs(runs: pd.DataFrame, dataset: str, method: str) -> pd.DataFrame:
    return runs[(runs["dataset"] == dataset) & (runs["method"] == method)]


@cache
def _bootstrap_buffer(buffer: bytes, statistic: Statistic) -> np.ndarray:
    """Cache by content, because claims, readings and tables share most of their samples."""
    return bootstrap_statistic(np.frombuffer(buffer), statistic)


def bootstrap_sample(
    values: ArrayLike, statistic: Statistic = np.mean, *, is_exact: bool = False
) -> np.ndarray:
    """Return the statistic and its replicates, which are NaN if the sample is too small."""
    values = np.asarray(values, dtype=float)
    if not is_exact and len(values) >= MIN_SAMPLE_SIZE:
        return _bootstrap_buffer(values.tobytes(), statistic).copy()
    estimate = statistic(values) if len(values) else np.nan
    return np.append(estimate, np.full(BOOTSTRAP_RESAMPLE_COUNT, estimate if is_exact else np.nan))


def bootstrap_column(sample: pd.DataFrame, column: str) -> np.ndarray:
    """Bootstrap one method's mean. Only the time of a deterministic method varies."""
    is_exact = sample["deterministic"].all() and not column.endswith("ms")
    return bootstrap_sample(sample[column].dropna(), is_exact=is_exact)


def estimate_column(sample: pd.DataFrame, column: str) -> Estimate:
    """Estimate one method's mean, or its percentage of runs if `column` is `is_optimal`."""
    if (
        column == "is_optimal"
        and len(sample) >= MIN_SAMPLE_SIZE
        and not sample["deterministic"].all()
    ):
        return Estimate(*(100 * value for value in estimate_proportion(sample[column])))
    factor = 100 if column == "is_optimal" else 1
    return compute_percentile_interval(factor * bootstrap_column(sample, column))


def estimate_ratios(
    runs: pd.DataFrame, column: str, method: str, baselines: list[str]
) -> dict[str, Estimate]:
    """Estimate the mean of `method` over the lowest mean of `baselines` on each data set."""
    ratios = {}
    for dataset in runs.loc[runs["method"] == method, "dataset"].unique():
        numerator, *denominators = (
            bootstrap_column(select_runs(runs, dataset, name), column)
            for name in (method, *baselines)
        )
        denominator = np.min(denominators, axis=0)
        with np.errstate(all="ignore"):  # every SSE is 0 if k is the number of distinct rows
            ratios[dataset] = compute_percentile_interval(
                np.where(numerator == denominator, 1, numerator / denominator)
            )
    return ratios


def format_estimate(estimate: Estimate) -> str:
    """Format `estimate`, without the interval if the sample was too small for one."""
    return format_number(estimate.value) if np.isnan(estimate.low) else str(estimate)
