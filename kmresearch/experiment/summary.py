"""`summarize`: one row for each case and method."""

import numpy as np
import pandas as pd

from kmresearch.experiment.records import (
    SCORE_SIGNS,
    check_thresholds,
    get_case_columns,
    prepare_runs,
)
from kmresearch.experiment.statistics import (
    adjust_p_values,
    estimate_mean,
    estimate_proportion,
    run_rank_sum_test,
    run_sign_test,
)
from kmresearch.validation import check_choice


def summarize(
    runs: pd.DataFrame,
    baseline: str | None = None,
    *,
    score: str = "sse",
    tolerance: float = 1e-3,
    confidence: float = 0.95,
) -> pd.DataFrame:
    """Aggregate the runs of each case (data set, k, scaling and algorithm) and method.

    Parameters
    ----------
    runs : DataFrame
        Rows from `compare`.
    baseline : str, optional
        The method to test the others against.
    score : {"sse", "n_iter", "seconds", "accuracy", "ari", "nmi", "centroid_index"}
        The score that is tested.
    tolerance : float
        A run succeeds if its SSE is within this fraction of the lowest in its case.
    confidence : float
        Confidence level of the intervals.

    Returns
    -------
    DataFrame
        Each score's mean, and in `<score>_ci` the half-width of its interval. `excess` is the mean
        SSE above the lowest, in %, `success` the fraction of successful runs, and
        `seconds_to_best` the expected time to a success by restarting. With a baseline, `effect`
        is Cliff's delta, from -1 (always worse) to 1 (always better), and `p_holm` is `p_value`
        corrected for all the tests in the table.

    Raises
    ------
    ValueError
        If `runs` lacks `baseline` or `score` or mixes versions, or a parameter is out of range.

    Examples
    --------
    >>> runs = pd.DataFrame({"method": list("aaaabbbb"), "sse": [1, 1, 1, 2, 3, 3, 4, 5]})
    >>> runs = runs.assign(dataset="example", seed=runs.index % 4)
    >>> summarize(runs, baseline="b")[["method", "sse", "success", "effect", "p_value"]]
      method   sse  success  effect   p_value
    0      a  1.25     0.75     1.0  0.028571
    1      b  3.75     0.00     NaN       NaN
    """
    runs = prepare_runs(runs, score)
    if baseline is not None:
        check_choice("baseline", baseline, list(runs["method"].unique()))
    check_thresholds("confidence", confidence, tolerance)
    case = get_case_columns(runs)
    rows = []
    for key, case_runs in runs.groupby(case, sort=False, dropna=False):
        groups = dict(list(case_runs.groupby("method", sort=False)))
        for method, group in groups.items():
            row = dict(zip(case, key, strict=True), method=method)
            row |= _aggregate_runs(group, tolerance, confidence)
            if baseline in groups and method != baseline:
                row["effect"], row["p_value"] = _compare_scores(group, groups[baseline], score)
            elif baseline is not None:
                row["effect"] = row["p_value"] = np.nan
            rows.append(row)
    summary = pd.DataFrame(rows)
    if baseline is not None:
        summary["p_holm"] = adjust_p_values(summary["p_value"].to_numpy(float))
    return summary


def _get_sample(runs: pd.DataFrame, score: str) -> tuple[np.ndarray, bool]:
    """Return the independent observations of `score`, and whether it is a constant."""
    values = runs[score].to_numpy(float)
    is_constant = bool(runs["deterministic"].to_numpy().all()) and score != "seconds"
    return values[~np.isnan(values)][: 1 if is_constant else None], is_constant


def _compare_scores(runs: pd.DataFrame, baseline: pd.DataFrame, score: str) -> tuple[float, float]:
    """Return Cliff's delta and the p-value, which is NaN if both scores are constants."""
    values, is_constant = _get_sample(runs, score)
    reference, is_reference_constant = _get_sample(baseline, score)
    if not len(values) or not len(reference):
        return np.nan, np.nan
    values, reference = SCORE_SIGNS[score] * values, SCORE_SIGNS[score] * reference
    if is_reference_constant:
        effect, p_value = run_sign_test(values, reference[0])
        return effect, np.nan if is_constant else p_value
    if is_constant:
        return run_sign_test(-reference, -values[0])
    return run_rank_sum_test(values, reference)


def _aggregate_runs(runs: pd.DataFrame, tolerance: float, confidence: float) -> dict[str, float]:
    """Return the summary columns for the runs of one method in one case."""
    excess, is_deterministic = _get_sample(runs, "excess")
    failure_count = int(np.isnan(runs["sse"].to_numpy(float)).sum())
    row: dict[str, float] = {"runs": len(runs), "failures": failure_count}
    row["deterministic"] = is_deterministic
    for score in (name for name in SCORE_SIGNS if name in runs):
        values, is_constant = _get_sample(runs, score)
        row[score], low, high = estimate_mean(values, confidence)
        row[f"{score}_ci"] = 0.0 if is_constant and len(values) else (high - low) / 2
    row["excess"] = excess.mean() if len(excess) else np.nan

    # A failed run has NaN excess, so it counts as an unsuccessful attempt.
    successes = runs["excess"].to_numpy(float) <= 100 * (tolerance + 1e-9)
    success, low, high = estimate_proportion(successes, confidence)
    if is_deterministic and not failure_count:
        low = high = success
    row |= {"success": success, "success_low": low, "success_high": high}
    if "seconds" in row:
        row["seconds_to_best"] = row["seconds"] / success if success else np.inf
    return row
