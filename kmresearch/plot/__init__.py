"""Figures. Each plot function draws on `ax`, or on a new figure, and returns the axes."""

from kmresearch.plot.clusters import clusters
from kmresearch.plot.comparison import convergence, sse_against_time, sse_distribution
from kmresearch.plot.diagnostics import profiles, silhouettes
from kmresearch.plot.ranking import critical_difference, heat_map
from kmresearch.plot.style import get_cluster_colors, get_method_color, use_style
from kmresearch.plot.text import add_fallback_fonts

__all__ = [
    "add_fallback_fonts",
    "clusters",
    "convergence",
    "critical_difference",
    "get_cluster_colors",
    "get_method_color",
    "heat_map",
    "profiles",
    "silhouettes",
    "sse_against_time",
    "sse_distribution",
    "use_style",
]
