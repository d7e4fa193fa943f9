"""A scatter plot of a clustering, or a density image if there are many rows."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from numpy.typing import ArrayLike
from sklearn.decomposition import PCA

from kmresearch.engine.types import FloatArray
from kmresearch.plot.style import ensure_axes, get_cluster_colors
from kmresearch.plot.text import add_fallback_fonts, escape_text
from kmresearch.validation import check_data

MAX_SCATTER_POINTS = 20_000  # With more points, markers occlude each other.
IMAGE_SIZE = 240  # Width and height of the density image, in pixels.
MAX_ANNOTATED_CLUSTERS = 30


def clusters(
    X: ArrayLike, labels: ArrayLike, centres: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the rows of `X`, colored by cluster.

    More than two columns are projected onto the first two principal components. More than 20,000
    rows are drawn as an image of all rows, in which hue is the cluster and opacity the density.

    Parameters
    ----------
    X : array-like of shape (n, d)
    labels : array-like of shape (n,)
    centres : array-like of shape (k, d), optional
    ax : Axes, optional

    Raises
    ------
    ValueError
        If `X` or `centres` is not a finite numeric table, or the shapes do not match.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [20, 22, 60], "income": [1, 2, 5]})
    >>> clusters(table, [0, 0, 1]).get_xlabel()
    'age'
    """
    rows = check_data(X)
    codes, names = pd.factorize(np.asarray(labels).ravel(), sort=True, use_na_sentinel=False)
    if len(codes) != len(rows):
        raise ValueError(f"labels has {len(codes)} values, expected {len(rows)}: one per row of X.")
    centers = rows[:0] if centres is None else check_data(centres, name="centres")
    if centers.shape[1] != rows.shape[1]:
        raise ValueError(f"centres has {centers.shape[1]} columns, expected {rows.shape[1]}.")
    column_names = [escape_text(name) for name in getattr(X, "columns", ["", ""])]
    coordinates, axis_labels = _project_to_2d(np.vstack([rows, centers]), len(rows), column_names)
    points, centers = np.split(coordinates, [len(rows)])
    colors = to_rgba_array(get_cluster_colors(len(names)))

    ax = ensure_axes(ax)
    if len(points) > MAX_SCATTER_POINTS:
        _draw_density(ax, points, colors[codes])
    else:
        size = np.clip(6000 / len(points), 2, 36)
        ax.scatter(points[:, 0], points[:, 1], size, colors[codes], linewidths=0, rasterized=True)
    if len(centers):
        ax.scatter(centers[:, 0], centers[:, 1], 40, "k", marker="X", edgecolors="white", lw=0.6)
    if len(names) <= MAX_ANNOTATED_CLUSTERS:
        for code, mean in pd.DataFrame(points).groupby(codes).mean().iterrows():
            box = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": colors[code], "alpha": 0.85}
            text = escape_text(names[code])
            ax.annotate(text, tuple(mean), (6, 6), textcoords="offset points", size=8, bbox=box)
    ax.set(xlabel=axis_labels[0], ylabel=axis_labels[1])
    ax.grid(False)
    return add_fallback_fonts(ax)


def _project_to_2d(
    rows: FloatArray, row_count: int, column_names: list[str]
) -> tuple[FloatArray, list[str]]:
    """Return 2-D coordinates of `rows` and the axis labels, fitted on the first `row_count`."""
    if rows.shape[1] == 2:
        return rows, column_names
    if rows.shape[1] == 1 or not np.ptp(rows[:row_count], axis=0).any():
        indices = np.r_[np.arange(row_count), np.full(len(rows) - row_count, (row_count - 1) / 2)]
        return np.column_stack([rows[:, 0], indices]), [column_names[0], "row"]
    # PCA's covariance solver suffers from cancellation far from the origin.
    rows = np.subtract(rows, rows[0], dtype=np.float64)
    pca = PCA(2, random_state=0).fit(rows[:row_count])
    return pca.transform(rows), [
        f"component {number} ({ratio:.0%} of variance)"
        for number, ratio in enumerate(pca.explained_variance_ratio_, start=1)
    ]


def _draw_density(ax: Axes, points: FloatArray, colors: FloatArray) -> None:
    """Draw each pixel in the mean of its points' `colors`, with an opacity of at least 0.25."""
    lower, span = points.min(axis=0), np.ptp(points, axis=0)
    span = np.where(span > 0, span, np.maximum(abs(lower), 1))
    x, y = ((points - lower) / span * (IMAGE_SIZE - 1)).round().astype(np.intp).T
    pixels = y * IMAGE_SIZE + x
    counts = np.bincount(pixels, minlength=IMAGE_SIZE**2)
    channels = [
        np.bincount(pixels, channel, len(counts)) / np.maximum(counts, 1)
        for channel in colors.T[:3]
    ]
    opacity = (counts > 0) * (0.25 + 0.75 * np.log1p(counts) / np.log1p(counts.max()))
    image = np.column_stack([*channels, opacity]).clip(0, 1).reshape(IMAGE_SIZE, IMAGE_SIZE, 4)
    extent = (lower[0], lower[0] + span[0], lower[1], lower[1] + span[1])
    ax.use_sticky_edges = False  # Keeps a margin between the outermost points and the spines.
    ax.imshow(image, origin="lower", extent=extent, aspect="auto", interpolation="nearest")
    ax.autoscale()
