"""Plots that compare methods across data sets."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, SymLogNorm

from kmresearch.experiment import rank_methods, summarize
from kmresearch.experiment.records import SCORE_SIGNS, get_case_labels
from kmresearch.plot.comparison import EXCESS_LABEL
from kmresearch.plot.style import ensure_axes, get_method_color
from kmresearch.plot.text import add_fallback_fonts, escape_text
from kmresearch.validation import check_choice


def heat_map(runs: pd.DataFrame, value: str = "excess", ax: Axes | None = None) -> Axes:
    """Plot one column of `summarize` by method and data set.

    Lighter cells are better, and an asterisk marks a cell with failed runs.
    `runs` is a result of `compare`. `value` is "excess", "success", "seconds_to_best" or a score
    such as "sse"; any other raises ValueError.

    Examples
    --------
    >>> import kmresearch as km
    >>> runs = km.compare(["random", "maximin"], ["iris", "wine"], seeds=3, n_jobs=1)
    >>> [label.get_text() for label in heat_map(runs).get_xticklabels()]
    ['iris', 'wine']
    """
    signs = {"excess": 1, "success": -1, "seconds_to_best": 1} | SCORE_SIGNS
    summary = summarize(runs).assign(case=get_case_labels)
    check_choice("value", value, [name for name in signs if name in summary])
    cells = summary.pivot(index="method", columns="case", values=value)[summary["case"].unique()]
    losses = cells.clip(lower=0.1) if value == "excess" else signs[value] * cells
    cells = cells.iloc[losses.rank(na_option="bottom").mean(axis=1).argsort(kind="stable")]
    failure_counts = summary.set_index(["method", "case"])["failures"]

    values = cells.to_numpy(float)
    finite_values = values[np.isfinite(values)]
    norm = Normalize(finite_values.min(initial=0), finite_values.max(initial=1))
    if signs[value] > 0:
        threshold = 0.1 if value == "excess" else finite_values[finite_values > 0].min(initial=1)
        norm = SymLogNorm(threshold, 0.5, 0, finite_values.max(initial=threshold))
    ax = ensure_axes(ax, (max(4.5, 2.4 + 0.45 * cells.shape[1]), 2.0 + 0.22 * len(cells)))
    image = ax.imshow(values, "Blues" if signs[value] > 0 else "Blues_r", norm, aspect="auto")
    for (row, column), number in np.ndenumerate(values):
        text = "" if np.isnan(number) else _format_cell(number, value == "excess")
        text += "*" if failure_counts.get((cells.index[row], cells.columns[column]), 0) else ""
        is_dark = np.isfinite(number) and sum(image.to_rgba(np.array([number]))[0, :3]) < 1.6
        ax.text(column, row, text, ha="center", va="center", size=7, c="w" if is_dark else "k")
    ax.set_yticks(range(len(cells)), cells.index.map(escape_text))
    case_names = cells.columns.map(escape_text)
    ax.set_xticks(
        range(len(case_names)), case_names, rotation=40, ha="right", rotation_mode="anchor"
    )
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    label = EXCESS_LABEL if value == "excess" else value
    ax.figure.colorbar(image, ax=ax, label=label, format="{x:g}", pad=0.02, aspect=30)
    return add_fallback_fonts(ax)


def _format_cell(number: float, is_percent: bool) -> str:
    number = round(number, 2) if is_percent else number
    return f"{number:.0f}" if 10 <= number < 1e5 else f"{number:.2g}".replace("inf", "never")


def critical_difference(
    runs: pd.DataFrame, score: str = "sse", ax: Axes | None = None, *, alpha: float = 0.05
) -> Axes:
    """Plot mean ranks, best at the left. A bar joins methods that do not differ significantly.

    `runs`, `score`, `alpha` and the exceptions are those of `rank_methods`.

    Examples
    --------
    >>> import kmresearch as km
    >>> runs = km.compare(["random", "maximin"], ["iris", "wine"], seeds=3, n_jobs=1)
    >>> critical_difference(runs).get_xlabel().partition(" (")[0]
    'Mean rank by sse on 2 data sets'
    """
    ranking = rank_methods(runs, score, alpha=alpha)
    ranks, method_count = ranking.mean_ranks.to_numpy(), len(ranking.mean_ranks)
    threshold = ranking.critical_difference if ranking.p_value <= alpha else np.inf
    ends = np.searchsorted(ranks, ranks + threshold, side="right") - 1
    bars = [
        (start, end) for start, end in enumerate(ends) if end > start and end not in ends[:start]
    ]

    left_count, first_label_y = (method_count + 1) // 2, 0.45 * len(bars) + 1.2
    ax = ensure_axes(ax, (7.0, 1.2 + 0.2 * (first_label_y + left_count)))
    for row, (start, end) in enumerate(bars):
        ax.plot(ranks[[start, end]], [0.6 + 0.45 * row] * 2, "k", lw=3, zorder=3, clip_on=False)
    for index, (method, rank) in enumerate(ranking.mean_ranks.items()):
        is_left, color = index < left_count, get_method_color(str(method))
        x, row = (1, index) if is_left else (method_count, method_count - 1 - index)
        y = first_label_y + row
        ax.plot([rank, rank, x], [0, y, y], color=color, lw=1, clip_on=False)
        ax.plot(rank, 0, "o", color=color, markersize=4, zorder=3, clip_on=False)
        label = f"{escape_text(method)} ({rank:.1f})"
        offset, alignment = ((-5, 0), "right") if is_left else ((5, 0), "left")
        ax.annotate(label, (x, y), offset, textcoords="offset points", ha=alignment, va="center")
    ax.set(xlim=(1, method_count), ylim=(first_label_y + left_count - 0.5, 0), yticks=[])
    ax.set_xticks(range(1, method_count + 1, 1 + method_count // 16))
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    ax.spines[:].set_visible(False)
    ax.spines["top"].set_visible(True)
    ax.set_xlabel(
        f"Mean rank by {score} on {len(ranking.ranks)} data sets (Friedman p = "
        f"{ranking.p_value:.2g}, critical difference {ranking.critical_difference:.1f})",
        labelpad=8,
    )
    return add_fallback_fonts(ax)
