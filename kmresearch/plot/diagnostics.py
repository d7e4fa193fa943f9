"""Plots of each cluster's silhouettes and column means."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from kmresearch import analysis
from kmresearch.plot.style import GRAY, ensure_axes, get_cluster_colors
from kmresearch.plot.text import add_fallback_fonts, escape_text
from kmresearch.validation import check_data

MAX_PROFILE_COLUMNS = 25


def silhouettes(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the sorted silhouettes of each cluster, and their overall mean.

    `table` is a result of `analysis.silhouettes`; anything else raises ValueError.

    Examples
    --------
    >>> table = analysis.silhouettes([[0], [1], [10], [11]], ["a", "a", "b", "b"])
    >>> [label.get_text() for label in silhouettes(table).get_yticklabels()]
    ['a', 'b']
    """
    if not {"cluster", "silhouette", "weight"} <= set(getattr(table, "columns", ())):
        raise ValueError("table must be the result of `analysis.silhouettes(X, labels)`.")
    groups = table.groupby("cluster")["silhouette"]
    ax, colors = ensure_axes(ax), get_cluster_colors(len(groups))
    for index, (_, values) in enumerate(groups):
        # Every band has the same height, so that small clusters remain visible.
        offsets = np.linspace(-0.42, 0.42, 200)
        quantiles = np.quantile(values, np.linspace(1, 0, 200), method="inverted_cdf")
        ax.fill_betweenx(index + offsets, quantiles, color=colors[index], linewidth=0)
    ax.axvline(0, color="black", linewidth=0.6)
    ax.axvline(np.average(table["silhouette"], weights=table["weight"]), color=GRAY, ls="--")
    ax.set_yticks(range(len(groups)), [escape_text(name) for name in groups.groups])
    ax.set(xlabel="silhouette (dashed: mean)", ylabel="cluster", ylim=(len(groups) - 0.5, -0.5))
    return add_fallback_fonts(ax)


def profiles(values: pd.DataFrame, labels: ArrayLike, ax: Axes | None = None) -> Axes:
    """Plot the z-score of each cluster's mean, for the 25 columns where these vary most.

    The parameters and exceptions are those of `clusters`, with `values` (n, d) as its `X`.

    Examples
    --------
    >>> values = pd.DataFrame({"noise": [0, 1, 0, 1], "age": [20, 21, 60, 61]})
    >>> [label.get_text() for label in profiles(values, [0, 0, 1, 1]).get_yticklabels()]
    ['age', 'noise']
    """
    rows, column_names = check_data(values, name="values"), pd.DataFrame(values).columns
    # Without the shift, rounding gives a large constant column arbitrary z-scores.
    shifted = pd.DataFrame(rows - rows[0])
    means = analysis.profiles(shifted, labels).T
    z_scores = ((means.iloc[:-1] - means.iloc[-1]) / shifted.std(ddof=0)).fillna(0)
    z_scores = z_scores[z_scores.std(ddof=0).nlargest(MAX_PROFILE_COLUMNS).index].T
    ax = ensure_axes(ax, (6.4, 1.2 + 0.25 * len(z_scores)))
    image = ax.imshow(z_scores, cmap="RdBu_r", vmin=-2, vmax=2, aspect="auto")
    ax.figure.colorbar(image, ax=ax, extend="both", label="deviations from the mean")
    cluster_names = z_scores.columns.str.removeprefix("cluster ")
    ax.set_xticks(range(len(cluster_names)), map(escape_text, cluster_names))
    row_names = [escape_text(str(column_names[index])[:40]) for index in z_scores.index]
    ax.set_yticks(range(len(row_names)), row_names)
    ax.set(xlabel="cluster")
    return add_fallback_fonts(ax)
