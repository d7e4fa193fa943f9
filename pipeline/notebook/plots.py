"""Figures that the papers' notebooks share. Data set titles are never parsed as mathematics."""

from collections.abc import Callable, Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import NullFormatter
from sklearn.decomposition import PCA

from kmresearch.experiment.statistics import Estimate, compute_percentile_interval
from kmresearch.plot import get_cluster_colors, get_method_color
from pipeline.claims.assessment import SOURCES, Assessment
from pipeline.records import read_records
from pipeline.samples import bootstrap_sample

VERDICT_STYLES = {
    "holds": ("✓", "#56B4E9"),
    "partly": ("½", "#F0E442"),
    "fails": ("✗", "#E8915A"),
    "inconclusive": ("?", "#DDDDDD"),
}
MARKERS = "os^Dv"


def plot_flow_chart(steps: list[str], loops: list[tuple[int, int]]) -> Figure:
    """Draw `steps` from top to bottom. A loop (source, target) is the "no" branch of a question."""
    figure, ax = plt.subplots(figsize=(5.6, 0.55 * len(steps)))
    ax.set(xlim=(-1.05, 1.25), ylim=(len(steps) - 0.5, -0.5))
    ax.axis("off")
    arrow = {"arrowstyle": "-|>", "color": "black", "shrinkA": 0, "shrinkB": 0, "linewidth": 0.8}
    for row, step in enumerate(steps):
        color = "#FBE9C6" if step.endswith("?") else "#DDEEF8"
        ax.fill_between([-1, 1], row - 0.3, row + 0.3, fc=color, ec="black", linewidth=0.6)
        ax.text(0, row, step, ha="center", va="center")
        if row:
            ax.annotate("", (0, row - 0.3), (0, row - 0.7), arrowprops=arrow)
    for source, target in loops:
        ax.plot([1, 1.2, 1.2], [source, source, target], color="black", linewidth=0.8)
        ax.annotate("", (1, target), (1.2, target), arrowprops=arrow)
        ax.text(1.04, source - 0.06, "no", va="bottom")
    return figure


def create_projection(ax: Axes, X: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Label `ax`, and return a map to its plane: by PCA if X has more than two columns."""
    if X.shape[1] > 2:
        ax.set(xlabel="principal component 1", ylabel="principal component 2")
        return PCA(2, random_state=0).fit(X).transform
    ax.set(xlabel="$x_1$", ylabel="$x_2$" if X.shape[1] == 2 else "")
    if X.shape[1] == 2 and np.ptp(X, axis=0).max() < 5 * np.ptp(X, axis=0).min():
        ax.set_aspect("equal")
    return lambda points: np.pad(points, ((0, 0), (0, 2 - X.shape[1])))


def plot_points(ax: Axes, points: np.ndarray, color: Any, label: str | None = None) -> None:
    x, y = points.T
    size = np.clip(6000 / max(len(x), 1), 3, 12 if label else 45)
    ax.scatter(x, y, size, color=color, lw=0, label=label, rasterized=len(x) > 1000)


def plot_centers(ax: Axes, centers: np.ndarray, label: str | None = None) -> None:
    x, y = centers.T
    ax.scatter(x, y, c="black", marker="x", s=45, linewidths=1.6, label=label, zorder=3)


def plot_partition(
    ax: Axes, X: np.ndarray, labels: np.ndarray, centers: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Draw the rows colored by cluster and a cross at each center. Return the projection."""
    project = create_projection(ax, X)
    ranks = project(centers)[:, 0].argsort().argsort()  # similar partitions get similar colors
    plot_points(ax, project(X), np.array(get_cluster_colors(len(centers)))[ranks[labels]])
    plot_centers(ax, project(centers))
    return project


def annotate_points(ax: Axes, points: np.ndarray, labels: list[str]) -> None:
    for label, point in zip(labels, points, strict=True):
        ax.annotate(label, point, (5, 5), textcoords="offset points")


def plot_ratios(ax: Axes, ratios: Mapping[str, Mapping[str, Estimate]], xlabel: str) -> None:
    """Draw a marker and an interval for each method and data set, and a reference line at 1."""
    for index, (method, estimates) in enumerate(ratios.items()):
        value, low, high = np.array(list(estimates.values())).T
        rows = np.arange(len(value)) + 0.25 * (index - (len(ratios) - 1) / 2)
        ax.hlines(rows, low, high, color=get_method_color(method))
        ax.plot(value, rows, MARKERS[index], ms=4, color=get_method_color(method), label=method)
        ax.set_yticks(range(len(value)), list(estimates), parse_math=False)
    ax.axvline(1, color=get_method_color("random"), linewidth=1, zorder=0)
    ax.set(ylim=(len(value) - 0.5, -0.5), xlabel=xlabel)
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.locator_params(axis="x", nbins=4)
    ax.grid(axis="y")


def plot_runs(runs: pd.DataFrame, columns: Mapping[str, str], run_count: int) -> Figure:
    """Draw each method's first runs: one row of panels per data set, one panel per column."""
    datasets = runs.groupby("dataset", sort=False)
    size = (7, 0.6 + 1.5 * len(datasets))
    figure, grid = plt.subplots(len(datasets), len(columns), figsize=size, squeeze=False)
    for axes, (dataset, dataset_runs) in zip(grid, datasets, strict=True):
        axes[0].set_title(dataset, parse_math=False)
        for ax, (column, ylabel) in zip(axes, columns.items(), strict=True):
            for index, (method, sample) in enumerate(dataset_runs.groupby("method", sort=False)):
                values, color = sample[column][:run_count], get_method_color(method)
                style: dict = {"marker": MARKERS[index], "ms": 3.5, "lw": 0.7, "color": color}
                ax.plot(range(1, len(values) + 1), values, label=method, **style)
            ax.set_ylabel(ylabel)
            ax.locator_params(axis="x", integer=True)
            ax.locator_params(axis="y", integer=column == "n_iter")
            ax.ticklabel_format(axis="y", useOffset=False, style="plain")
    for ax in grid[-1]:
        ax.set_xlabel("run")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


def plot_outlier_accuracy(methods: Mapping[str, str]) -> Figure:
    """Draw mean accuracy against outlier distance. `methods` maps record labels to titles."""
    records = read_records("outliers").drop(columns="accuracy_at_0")
    figure, ax = plt.subplots(figsize=(5.4, 3))
    for marker, (method, title) in zip(MARKERS, methods.items(), strict=False):
        accuracy = 100 * records[records["method"] == method].filter(like="accuracy_at_")
        distances = accuracy.columns.str.removeprefix("accuracy_at_").astype(float)
        estimates = [compute_percentile_interval(bootstrap_sample(accuracy[c])) for c in accuracy]
        value, low, high = np.array(estimates).T
        (line,) = ax.plot(distances, value, marker=marker, ms=4, label=title)
        ax.fill_between(distances, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    ax.set(xlabel="distance of the outliers, RMS radii", ylabel="accuracy on the real rows, %")
    ax.set_xscale("log")
    ax.set_xticks(distances, [f"{distance:g}" for distance in distances])
    ax.xaxis.set_minor_formatter(NullFormatter())
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def plot_readings(assessments: Mapping[str, list[Assessment]]) -> Figure:
    """Draw a reading × claim matrix of verdicts per source. Inapplicable readings are blank."""
    row_counts = [len(SOURCES[name].readings) for name in assessments]
    column_count = max(map(len, assessments.values()))
    size = (2.6 + 0.42 * column_count, 0.4 + sum(0.6 + 0.2 * count for count in row_counts))
    figure, axes = plt.subplots(len(row_counts), figsize=size, height_ratios=row_counts)
    for ax, (name, items) in zip(np.atleast_1d(axes), assessments.items(), strict=True):
        readings = list(SOURCES[name].readings)
        for column, item in enumerate(items):
            for reading, verdict in item.verdicts.items():
                row, (symbol, color) = readings.index(reading), VERDICT_STYLES[verdict]
                ax.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fc=color, ec="white"))
                ax.text(column, row, symbol, ha="center", va="center")
        ax.set_xticks(range(len(items)), [item.claim.id + item.marker.strip() for item in items])
        ax.set_yticks(range(len(readings)), readings)
        ax.set(xlim=(-0.5, column_count - 0.5), ylim=(len(readings) - 0.5, -0.5))
        ax.set_title(SOURCES[name].title, weight="bold")
        ax.xaxis.tick_top()
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
    handles = [
        Patch(color=color, label=f"{symbol} {verdict}")
        for verdict, (symbol, color) in VERDICT_STYLES.items()
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=4, columnspacing=1)
    return figure
