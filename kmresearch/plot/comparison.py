"""Plots of the runs on one data set, and of time against SSE."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.transforms import Bbox

from kmresearch.engine.types import FloatArray
from kmresearch.experiment.records import get_case_labels, prepare_runs
from kmresearch.experiment.statistics import compute_expected_minimum
from kmresearch.plot.style import GRAY, INVERSE_GOLDEN_RATIO, ensure_axes, get_method_color
from kmresearch.plot.text import add_fallback_fonts, escape_text
from kmresearch.validation import check_choice

EXCESS_LABEL = "SSE above the best found (%)"
# Candidate offsets of a label from its point, in typographic points, nearest first.
LABEL_OFFSETS = [(dx, dy) for dy in (0, 7, -7, 14, -14, 22, -22, 31, -31) for dx in (6, -6)]


def sse_distribution(
    runs: pd.DataFrame, dataset: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot each run's final SSE by method, with the interquartile range and the mean.

    Parameters
    ----------
    runs : DataFrame
        The result of `compare`.
    dataset : str, optional
        The data set, as "iris" or "iris, k=4". Required if `runs` has several.
    ax : Axes, optional

    Raises
    ------
    ValueError
        If `dataset` does not select one case, or every run failed.

    Examples
    --------
    >>> import kmresearch as km
    >>> runs = km.compare(["random", "maximin"], ["iris"], seeds=3, n_jobs=1)
    >>> sorted(label.get_text() for label in sse_distribution(runs).get_yticklabels())
    ['maximin', 'random']
    """
    runs = _select_runs(runs, dataset)
    labels = runs.groupby("label")["excess"].mean().sort_values(kind="stable").index
    ax = ensure_axes(ax, (6.4, 1.1 + 0.3 * len(labels)))
    for row, label in enumerate(labels):
        group = runs[runs["label"] == label].dropna(subset="sse")
        if group.empty:
            continue
        excess, color = group["excess"], get_method_color(group["method"].iloc[0])
        if group["deterministic"].all():
            ax.plot(excess.iloc[0], row, "D", color=color, markersize=5)
            continue
        jitter = np.arange(len(excess)) * INVERSE_GOLDEN_RATIO % 1 - 0.5
        ax.fill_between(excess.quantile([0.25, 0.75]), row - 0.3, row + 0.3, fc=color, alpha=0.15)
        ax.scatter(excess, row + 0.5 * jitter, s=9, color=color, alpha=0.6, linewidths=0)
        ax.vlines(excess.mean(), row - 0.36, row + 0.36, color="black", linewidth=1.2)
    ax.set_yticks(range(len(labels)), labels)
    ax.set(ylim=(len(labels) - 0.4, -0.6), title=escape_text(runs["case"].iloc[0]))
    _format_excess_axis(ax, ax.xaxis, runs["excess"].max())
    return add_fallback_fonts(ax)


def convergence(runs: pd.DataFrame, dataset: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the median and interquartile range of the SSE after each iteration, by method.

    A marker shows each method's median iteration count. `runs` must come from
    `compare(..., history=True)`. The other parameters and the exceptions are those of
    `sse_distribution`.

    Examples
    --------
    >>> import kmresearch as km
    >>> runs = km.compare(["random", "maximin"], ["iris"], seeds=3, history=True, n_jobs=1)
    >>> [line.get_label() for line in convergence(runs).lines]
    ['random', 'maximin']
    """
    runs = _select_runs(runs, dataset)
    if "history" not in runs or any(isinstance(history, str) for history in runs["history"]):
        raise ValueError("runs has no SSE histories, expected compare(..., history=True)'s result.")
    ax, best_sse, max_excess = ensure_axes(ax), runs["sse"].min(), 0.0
    lines = []
    for index, (label, group) in enumerate(runs.dropna(subset="sse").groupby("label", sort=False)):
        lengths = group["history"].map(len)
        histories = pd.DataFrame(
            np.pad(history, (0, lengths.max() - len(history)), "edge")
            for history in group["history"]
        )
        excess = (100 * (histories / best_sse - 1)).clip(lower=0).fillna(0)
        lower, median, upper = excess.quantile([0.25, 0.5, 0.75]).to_numpy()
        iterations, color = np.arange(len(median)) + 1, get_method_color(group["method"].iloc[0])
        ax.fill_between(iterations, lower, upper, fc=color, alpha=0.15)
        lines += ax.plot(
            iterations,
            median,
            color=color,
            linestyle=("-", "--", "-.", ":")[index % 4],
            marker="o",
            markevery=[int(lengths.median()) - 1],
            label=label,
        )
        max_excess = max(max_excess, upper.max())
    ax.set(xlabel="Lloyd pass", title=escape_text(runs["case"].iloc[0]))
    ax.locator_params(axis="x", integer=True)
    _format_excess_axis(ax, ax.yaxis, max_excess)
    # Explicit labels keep the methods whose names start with an underscore.
    ax.legend(lines, [str(line.get_label()) for line in lines], frameon=False, handlelength=3)
    return add_fallback_fonts(ax)


def sse_against_time(
    runs: pd.DataFrame,
    dataset: str | None = None,
    ax: Axes | None = None,
    *,
    restarts: str | Iterable[str] = (),
) -> Axes:
    """Plot each method's mean SSE against its mean time, with the Pareto frontier.

    The parameters and exceptions are those of `sse_distribution`, but without `dataset` the plot
    shows geometric means over all data sets. For each method in `restarts`, a dotted line shows
    the expected best of 2, 3, ... runs.

    Examples
    --------
    >>> import kmresearch as km
    >>> runs = km.compare(["random", "maximin"], ["iris", "wine"], seeds=3, n_jobs=1)
    >>> [line.get_label() for line in sse_against_time(runs, restarts="random").lines]
    ['frontier', 'restarts of random']
    """
    runs = _select_runs(runs, dataset, allow_multiple=True, score="seconds")
    cases = runs["case"].unique()
    means = runs.groupby(["method", "label", "case"])[["seconds", "excess"]].mean()
    points = means.groupby(level=[0, 1]).agg(
        {"seconds": _compute_geometric_mean, "excess": _compute_mean_excess}
    )
    points = points.dropna().sort_values("seconds").reset_index()

    ax = ensure_axes(ax, (6.4, 4.0 + 0.05 * len(points)))
    colors = points["method"].map(get_method_color)
    ax.scatter(points["seconds"], points["excess"], c=colors, zorder=3)
    case_counts = means["excess"].groupby(level=0).count()[points["method"]].to_numpy()
    candidates = points[case_counts == len(cases)]
    frontier = candidates[candidates["excess"] == candidates["excess"].cummin()]
    ax.step(
        frontier["seconds"], frontier["excess"], where="post", color=GRAY, lw=1, label="frontier"
    )
    for method in [restarts] if isinstance(restarts, str) else restarts:
        check_choice("restarts", method, list(points["method"]))
        seconds = points.loc[points["method"] == method, "seconds"].item()
        _draw_restarts(ax, runs, method, seconds)
    title = escape_text(cases[0]) if len(cases) == 1 else f"Mean of {len(cases)} cases"
    ax.set(xscale="log", xlabel="Seconds for the start and Lloyd", title=title)
    ax.margins(x=0.15)
    _format_excess_axis(ax, ax.yaxis, points["excess"].max())
    ax.legend(frameon=False, loc="lower left")
    _annotate_points(ax, points[["seconds", "excess"]].to_numpy(), points["label"])
    return ax


def _draw_restarts(ax: Axes, runs: pd.DataFrame, method: str, seconds_per_run: float) -> None:
    """Draw the expected excess of the best of 1, 2, ... runs of `method` against their time."""
    by_case = runs[runs["method"] == method].dropna(subset="sse").groupby("case")["excess"]
    run_count = by_case.size().min()
    minima = [compute_expected_minimum(excess.to_numpy())[:run_count] for _, excess in by_case]
    curve = pd.DataFrame(minima).apply(_compute_mean_excess)
    color, label = get_method_color(method), f"restarts of {escape_text(method)}"
    ax.plot(seconds_per_run * (curve.index + 1), curve, ":", color=color, label=label)


def _compute_geometric_mean(values: pd.Series) -> float:
    return np.exp(np.log(values).mean())


def _compute_mean_excess(excess: pd.Series) -> float:
    """Return the percentage excess of the geometric mean of the SSE ratios."""
    return 100 * (_compute_geometric_mean(1 + excess / 100) - 1)


def _select_runs(
    runs: pd.DataFrame, dataset: str | None, allow_multiple: bool = False, score: str = "sse"
) -> pd.DataFrame:
    """Return the runs on `dataset`, with a `label` column: the method and its failure count."""
    runs = prepare_runs(runs, score).assign(case=get_case_labels)
    if dataset is not None:
        check_choice("dataset", dataset, list(dict.fromkeys([*runs["dataset"], *runs["case"]])))
        runs = runs[(runs["dataset"] == dataset) | (runs["case"] == dataset)]
    if len(cases := runs["case"].unique().tolist()) > 1 and not allow_multiple:
        raise ValueError(f"runs has {len(cases)} cases: pass one of {cases} as dataset=.")
    if runs["sse"].isna().all():
        raise ValueError("runs has no successful run to plot: see its `error` column.")
    failure_counts = runs["sse"].isna().groupby(runs["method"]).transform("sum")
    suffixes = failure_counts.map(lambda count: f" ({count} failed)" if count else "")
    return runs.assign(label=runs["method"].map(escape_text) + suffixes)


def _format_excess_axis(ax: Axes, axis: Axis, max_excess: float) -> None:
    """Use a scale that is linear up to 0.1%, so that it includes 0, and logarithmic above."""
    is_x = axis is ax.xaxis
    set_scale, set_limits = (ax.set_xscale, ax.set_xlim) if is_x else (ax.set_yscale, ax.set_ylim)
    set_scale("symlog", linthresh=0.1, linscale=0.5, subs=range(2, 10))
    set_limits(-0.015, max(0.12, 1.5 * np.nan_to_num(max_excess, posinf=100)))
    axis.set_major_formatter("{x:g}")
    axis.set_label_text(EXCESS_LABEL)
    axis.grid(color="#E6E6E6")


def _annotate_points(ax: Axes, points: FloatArray, labels: Iterable[str]) -> None:
    """Position each of `labels` at the first of `LABEL_OFFSETS` with the fewest overlaps."""
    annotations = [
        ax.annotate(label, point, (0, 0), textcoords="offset points", va="center", size=8)
        for point, label in zip(points, labels, strict=True)
    ]
    for text in annotations:
        text.set_in_layout(False)
    add_fallback_fonts(ax)  # Fonts determine the text extents.
    ax.figure.draw_without_rendering()  # type: ignore[union-attr]
    occupied_boxes = [Bbox([xy - 3, xy + 3]) for xy in ax.transData.transform(points)]
    paths = [line.get_path().transformed(ax.transData) for line in ax.lines]
    for text in reversed(annotations):
        penalties = {}
        for dx, dy in LABEL_OFFSETS:
            text.set(position=(dx, dy), horizontalalignment="left" if dx > 0 else "right")
            box = text.get_window_extent()
            is_inside = ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max)
            crossing_count = sum(path.intersects_bbox(box, filled=False) for path in paths)
            overlap_count = box.padded(2).count_overlaps(occupied_boxes)
            penalties[dx, dy] = overlap_count + (not is_inside) + crossing_count / 4
            if not penalties[dx, dy]:
                break
        dx, dy = min(penalties, key=penalties.__getitem__)
        text.set(position=(dx, dy), horizontalalignment="left" if dx > 0 else "right")
        occupied_boxes.append(text.get_window_extent())
        if abs(dy) > 7:
            connector = {"arrowstyle": "-", "color": GRAY, "linewidth": 0.5, "shrinkA": 0}
            ax.annotate("", text.xy, (dx, dy), textcoords="offset points", arrowprops=connector)
