"""Validation and derived columns of a table of runs, shared by summaries, rankings and plots."""

import pandas as pd

from kmresearch.validation import check_choice

# Multiplying a score by its sign makes lower values better.
SCORE_SIGNS = frozendict(sse=1, n_iter=1, seconds=1, accuracy=-1, ari=-1, nmi=-1, centroid_index=1)
CASE_COLUMNS = ("dataset", "k", "scaling", "algorithm")


def get_case_columns(runs: pd.DataFrame) -> list[str]:
    """Return the columns that identify a case: a problem on which methods are compared."""
    return [name for name in CASE_COLUMNS if name in runs]


def get_case_labels(runs: pd.DataFrame) -> pd.Series:
    """Return each row's data set name, with its k, scaling and algorithm where those vary."""
    labels = runs["dataset"].astype(str)
    for name in get_case_columns(runs)[1:]:
        varies = runs.groupby("dataset")[name].transform("nunique") > 1
        suffix = (", k=" if name == "k" else ", ") + runs[name].astype(str)
        labels = labels.mask(varies, labels + suffix)
    return labels


def detect_determinism(runs: pd.DataFrame) -> pd.Series:
    """Return whether each row's method gave identical initial centers for two or more seeds."""
    columns = [name for name in ("start", "sse", "n_iter") if name in runs]
    groups = runs.groupby([*get_case_columns(runs), "method"], dropna=False)
    is_constant = (groups[columns].transform("nunique") == 1).all(axis=1)
    return is_constant & (groups["sse"].transform("count") > 1)


def check_thresholds(name: str, probability: float, tolerance: float) -> None:
    """Validate `tolerance`, and the `probability` that was passed as the parameter `name`."""
    if not 0 < probability < 1:
        raise ValueError(f"{name} must be between 0 and 1; got {probability}.")
    if not 0 <= tolerance < float("inf"):
        raise ValueError(f"tolerance must be finite and at least 0; got {tolerance}.")


def prepare_runs(runs: pd.DataFrame, score: str = "sse") -> pd.DataFrame:
    """Validate and deduplicate `runs`, and add `seconds`, `deterministic` and `excess` (in %)."""
    required = ("dataset", "method", "seed", "sse")
    if not isinstance(runs, pd.DataFrame) or runs.empty or not set(required) <= set(runs):
        raise ValueError(f"runs must be rows from `compare`, with columns {', '.join(required)}.")
    check_choice("score", score, list(SCORE_SIGNS))
    case = get_case_columns(runs)
    if "fingerprint" in runs:
        version_counts = runs.groupby([*case, "method"], dropna=False)["fingerprint"].nunique()
        if version_counts.max() > 1:
            raise ValueError(
                f"These runs mix versions of the code or data for {version_counts.idxmax()}. "
                "Call `compare` with the same path to get the current version."
            )
    # A repeated run counts once, and a success replaces a failure of the same run.
    runs = runs.reset_index(drop=True)
    duplicates = runs.groupby([*case, "method", "seed"], dropna=False)["sse"]
    if (duplicates.max() > duplicates.min() * (1 + 1e-6)).any():
        raise ValueError("Two different runs share a data set, method and seed; rename one method.")
    runs = runs.loc[runs["sse"].isna().sort_values(kind="stable").index]
    runs = runs.drop_duplicates([*case, "method", "seed"]).sort_index()

    if "init_seconds" in runs and "lloyd_seconds" in runs:
        runs = runs.assign(seconds=runs["init_seconds"] + runs["lloyd_seconds"])
    if score != "sse" and (score not in runs or runs[score].isna().all()):
        raise ValueError(f"runs has no {score} values; choose another score.")
    if "deterministic" not in runs or "start" in runs:
        runs = runs.assign(deterministic=detect_determinism(runs))
    min_sse = runs.groupby(case, dropna=False)["sse"].transform("min")
    return runs.assign(excess=(100 * (runs["sse"] / min_sse - 1)).mask(runs["sse"] == min_sse, 0.0))
