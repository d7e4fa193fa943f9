"""A plot of the criteria for choosing k."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from kmresearch.plot.style import GRAY, PALETTE, ensure_axes

CURVE_HEIGHT = 0.75  # As a fraction of the spacing between curves.


def plot_criteria(scores: pd.DataFrame, k: int, ax: Axes | None = None) -> Axes:
    """Plot each column of `scores` against its index, and mark its maximum and the chosen `k`."""
    ax = ensure_axes(ax, (6.4, 4.8))
    for row, name in enumerate(scores.columns[::-1]):
        values = scores[name].dropna()
        finite_values = values[np.isfinite(values)]
        lower, upper = finite_values.min(), finite_values.max()
        # An exact fit has an infinite score, which is drawn at the top.
        normalized = ((values - lower) / (upper - lower or 1)).clip(0, 1).fillna(1)
        curve, best_k = row + CURVE_HEIGHT * (normalized - 0.5), values.idxmax()
        baseline = row - CURVE_HEIGHT / 2
        ax.fill_between(curve.index, baseline, curve, color=PALETTE[0], alpha=0.12, lw=0)
        ax.plot(curve, color=PALETTE[0], linewidth=1.2)
        ax.plot(best_k, curve[best_k], "o", color=PALETTE[2] if best_k == k else PALETTE[5])
    ax.axvline(k, color=GRAY, linestyle="--", zorder=0)
    ax.set_yticks(range(scores.shape[1]), scores.columns[::-1])
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel=f"k (dashed: the recommended {k}; dots: each criterion's choice)")
    ax.set(ylabel="each on its own scale; higher is better")
    return ax
