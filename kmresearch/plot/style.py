"""The shared matplotlib style, and colorblind-safe palettes."""

import zlib

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.typing import RcKeyType

# Okabe and Ito's palette. Its yellow has low contrast on white, so it comes last.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#F0E442")
GRAY = "#808080"
# Multiples of this, modulo 1, form a low-discrepancy sequence.
INVERSE_GOLDEN_RATIO = 0.618034

_METHOD_COLORS = {
    "random": GRAY,
    "k-means++": "#0072B2",
    "k-means++-classic": "#56B4E9",
    "spatial": "#D55E00",
    "aria": "#009E73",
    "dynamic": "#CC79A7",
    "maximin": "#E69F00",
    "auto": "#000000",
}
# From Paul Tol's muted palette, which shares no color with `_METHOD_COLORS`.
_OTHER_COLORS = ("#332288", "#882255", "#999933", "#44AA99", "#AA4499", "#117733", "#CC6677")

STYLE: dict[RcKeyType, object] = {
    "axes.axisbelow": True,
    "axes.prop_cycle": plt.cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "figure.dpi": 110,
    "figure.figsize": (6.4, 4.0),
    "font.size": 9,
    "grid.color": "#E6E6E6",
    "image.cmap": "cividis",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Journals reject the default Type 3 fonts.
    "savefig.dpi": 150,
    "svg.hashsalt": "kmresearch",  # Makes SVG output deterministic.
}


def use_style() -> None:
    """Apply the style to every later figure. Importing the package does not change rcParams.

    Examples
    --------
    >>> with plt.rc_context():
    ...     use_style()
    ...     plt.rcParams["font.size"]
    9.0
    """
    plt.rcParams.update(STYLE)


def ensure_axes(ax: Axes | None, figure_size: tuple[float, float] | None = None) -> Axes:
    """Return `ax`, or if it is None the axes of a new styled figure of `figure_size` inches."""
    if ax is not None:
        return ax
    with plt.rc_context(STYLE):
        return plt.subplots(figsize=figure_size)[1]


def get_method_color(name: str) -> str:
    """Return the hex color of the method `name`, which is the same in every figure.

    Examples
    --------
    >>> get_method_color("random")
    '#808080'
    """
    hashed_color = _OTHER_COLORS[zlib.crc32(str(name).encode()) % len(_OTHER_COLORS)]
    return _METHOD_COLORS.get(name, hashed_color)


def get_cluster_colors(k: int) -> list[str]:
    """Return `k` hex colors for clusters. Black is excluded, because it marks the centers.

    Examples
    --------
    >>> get_cluster_colors(2)
    ['#0072B2', '#E69F00']
    """
    safe_colors = [color for color in PALETTE + _OTHER_COLORS if color != "#000000"]
    if k <= len(safe_colors):
        return safe_colors[:k]
    return list(map(to_hex, plt.get_cmap("turbo")(np.arange(k) * INVERSE_GOLDEN_RATIO % 1)))
