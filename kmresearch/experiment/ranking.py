"""`rank_methods`: mean ranks across data sets."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from kmresearch.experiment.records import (
    SCORE_SIGNS,
    check_thresholds,
    get_case_columns,
    prepare_runs,
)
from kmresearch.experiment.statistics import compute_ranks, run_friedman_test


class Ranking(NamedTuple):
    """The result of `rank_methods`. Rank 1 is the best.

    Attributes
    ----------
    mean_ranks : Series of shape (n_methods,)
        In ascending order.
    ranks : DataFrame of shape (n_datasets, n_methods)
    p_value : float
        Of the Friedman permutation test, whose null hypothesis is that no methods differ.
    critical_difference : float
        Two methods differ significantly if their mean ranks differ by more than this.
    """

    mean_ranks: pd.Series
    ranks: pd.DataFrame
    p_value: float
    critical_difference: float


def rank_methods(
    runs: pd.DataFrame, score: str = "sse", *, tolerance: float = 1e-3, alpha: float = 0.05
) -> Ranking:
    """Rank the methods on each data set by failure rate, and then by mean score.

    Parameters
    ----------
    runs : DataFrame
        Rows from `compare`. A data set counts once, however many k or scalings it has.
    score : str
        As in `summarize`. Data sets that have no value of it are omitted.
    tolerance : float
        Mean SSEs within this fraction of the lowest SSE in the case are tied.
    alpha : float
        Familywise error rate of the critical difference.

    Raises
    ------
    ValueError
        If there is only one method, a method lacks runs in some case, or every run failed.

    Examples
    --------
    >>> runs = pd.DataFrame({"dataset": np.repeat(range(6), 2), "method": ["a", "b"] * 6})
    >>> ranking = rank_methods(runs.assign(seed=0, sse=[1, 2] * 6))
    >>> ranking.mean_ranks.to_dict(), ranking.p_value
    ({'a': 1.0, 'b': 2.0}, 0.03125)
    """
    runs = prepare_runs(runs, score)
    check_thresholds("alpha", alpha, tolerance)
    methods = pd.Index(runs["method"].unique(), name="method")
    if len(methods) < 2:
        raise ValueError(f"runs must contain at least two methods; got only {methods[0]!r}.")
    rows, datasets = [], []
    for key, case_runs in runs.groupby(get_case_columns(runs), sort=False, dropna=False):
        if missing := sorted(set(methods) - set(case_runs["method"])):
            raise ValueError(f"Methods {missing} have no runs on {key}; run them, or omit either.")
        if case_runs[score].notna().any():
            by_method = case_runs.assign(failed=case_runs["sse"].isna()).groupby("method")
            means, failure_rates = by_method[[score, "failed"]].mean().loc[methods].to_numpy().T
            if score == "sse":
                means = np.maximum(means, case_runs["sse"].min() * (1 + tolerance))
            score_ranks = compute_ranks(np.nan_to_num(SCORE_SIGNS[score] * means, nan=np.inf))
            failure_ranks = compute_ranks(failure_rates)
            rows.append(compute_ranks(2 * len(methods) * failure_ranks + score_ranks))
            datasets.append(key[0])
    if not rows:
        raise ValueError("Every run failed, so there is nothing to rank; see the `error` column.")
    case_ranks = pd.DataFrame(rows, pd.Index(datasets, name="dataset"), methods)
    ranks = case_ranks.groupby("dataset", sort=False).mean().rank(axis=1)
    mean_ranks = ranks.mean().sort_values(kind="stable").rename("mean_rank")
    return Ranking(mean_ranks, ranks, *run_friedman_test(ranks.to_numpy(), alpha))
