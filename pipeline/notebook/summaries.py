"""Tables and sentences that are computed from runs, so that they hold for any parameters."""

import math
from collections.abc import Iterable, Mapping

import pandas as pd
from IPython.display import Markdown, display
from scipy.stats import gmean

from kmresearch.experiment.statistics import Estimate, format_number
from pipeline.claims.assessment import (
    SOURCES,
    assess_claims,
    describe_disagreements,
    tabulate_checks,
    tabulate_verdicts,
)
from pipeline.claims.rule import Check
from pipeline.notebook.plots import plot_readings
from pipeline.notebook.report import Report
from pipeline.samples import OPTIMUM_TOLERANCE, estimate_column, estimate_ratios, format_estimate

COLUMN_TITLES = {
    "n_iter": "iterations",
    "sse": "SSE",
    "distances": "distance computations",
    "ms": "time, ms",
    "accuracy_percent": "accuracy, %",
    "is_optimal": "runs at the optimum, %",
}

type Estimates = Mapping[str, Estimate]  # by data set


def join_words(words: Iterable[object]) -> str:
    *first, last = list(map(str, words)) or ["none"]
    return f"{', '.join(first)} and {last}" if first else last


def estimate_by_dataset(runs: pd.DataFrame, column: str, method: str) -> dict[str, Estimate]:
    samples = runs[runs["method"] == method].dropna(subset=column).groupby("dataset", sort=False)
    return {str(dataset): estimate_column(sample, column) for dataset, sample in samples}


def tabulate_estimates(columns: Mapping[str, Estimates]) -> pd.DataFrame:
    cells = {
        title: {dataset: format_estimate(estimate) for dataset, estimate in estimates.items()}
        for title, estimates in columns.items()
    }
    return pd.DataFrame(cells).rename_axis("data set")


def tabulate_means(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    """Tabulate the mean of `column` with its interval, by data set (rows) and method (columns)."""
    methods = runs["method"].unique()
    return tabulate_estimates({name: estimate_by_dataset(runs, column, name) for name in methods})


def tabulate_performance(runs: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
    """Tabulate the means of several columns, with one row per data set and method."""
    tables = {COLUMN_TITLES[column]: tabulate_means(runs, column).stack() for column in columns}
    return pd.DataFrame(tables).dropna(axis=1, how="all").rename_axis(["data set", "method"])


def tabulate_datasets(runs: pd.DataFrame, **extra_columns: str) -> pd.DataFrame:
    titles = {"n": "rows", "d": "features", "k": "k", **extra_columns}
    table = runs.groupby("dataset", sort=False)[list(titles)].first().astype(float)
    return table.rename(columns=titles).rename_axis("data set")


def tabulate_outcomes(claims: Mapping[str, tuple[Estimates, dict]]) -> pd.DataFrame:
    """Check each claim on each data set. A claim is its estimates and the bounds of `Check`."""
    cells = {
        statement: {
            dataset: f"{Check('', estimate, **bounds).outcome}: {format_estimate(estimate)}"
            for dataset, estimate in estimates.items()
        }
        for statement, (estimates, bounds) in claims.items()
    }
    return pd.DataFrame(cells).rename_axis("data set")


def describe_estimates(subject: str, ratios: Estimates) -> str:
    """State on which data sets the interval of a ratio is below 1, above it, or neither."""
    relations = ("lower", "higher", "not clearly different", "uncertain (too few runs)")
    groups: dict[str, list[str]] = {relation: [] for relation in relations}
    for dataset, ratio in ratios.items():
        conditions = [ratio.high < 1 - OPTIMUM_TOLERANCE, ratio.low > 1 + OPTIMUM_TOLERANCE]
        relation = relations[[*conditions, not math.isnan(ratio.low), True].index(True)]
        groups[relation].append(f"{dataset} ({format_number(round(ratio.value, 3))}×)")
    clauses = [f"{relation} on {join_words(names)}" for relation, names in groups.items() if names]
    return f"{subject} {'; '.join(clauses)}."


def describe_ratios(runs: pd.DataFrame, column: str, method: str, subject: str) -> str:
    estimates = estimate_ratios(runs, column, method, ["random"])
    return describe_estimates(f"Relative to a random start, {subject}", estimates)


def describe_reading_ranges(runs: pd.DataFrame, column: str, quantity: str) -> str:
    """State the lowest and highest mean that any reading gives on each data set."""
    readings = runs[runs["method"] != "random"]
    means = readings.groupby(["dataset", "method"], sort=False)[column].mean().astype(float)
    means = means.map(lambda mean: float(f"{mean:.6g}"))  # ties go to the first reading
    means *= 100 if column == "is_optimal" else 1
    clauses = []
    for dataset, values in means.groupby("dataset", sort=False):
        low, high = format_number(values.min()), format_number(values.max())
        extremes = f"{low} ({values.idxmin()[1]}) to {high} ({values.idxmax()[1]})"
        clauses.append(f"{dataset}: {f'always {low}' if low == high else extremes}")
    return f"{quantity}, over the readings. {'; '.join(clauses)}."


def write_metrics(report: Report, runs: pd.DataFrame, method: str, columns: list[str]) -> None:
    """Write geometric mean ratios to a random start, for `dvc exp show`."""
    ratios = {column: estimate_ratios(runs, column, method, ["random"]) for column in columns}
    metrics = {
        f"{method}_{column}_ratio": round(gmean([ratio.value for ratio in estimates.values()]), 3)
        for column, estimates in ratios.items()
    }
    report.write_json("metrics", metrics)


def add_verdicts(report: Report, source: str) -> None:
    """Add the verdicts on the source's own data, their dependence on readings, and the checks."""
    assessments, title = assess_claims(source), SOURCES[source].title
    report.add_table(
        tabulate_verdicts(assessments), "verdicts", f"{title}: verdicts. † rests on a stand-in."
    )
    figure = plot_readings({source: assessments})
    report.add_figure(figure, "verdicts_by_reading", "Verdicts under each reading that applies.")
    display(Markdown(describe_disagreements(assessments)))
    report.add_table(tabulate_checks(assessments), "claims", f"{title}: every check.")
