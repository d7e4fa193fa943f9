"""Fast exact k-means, and reproducible studies of how to choose its starting centres."""

# Lazy imports keep pandas, matplotlib and Dask out of a program that only fits.
from kmresearch import init
from kmresearch.engine.runtime.thread_pool import thread_limit
from kmresearch.kmeans import KMeans
lazy from kmresearch import (
    analysis,
    datasets,
    export,
    metrics,
    plot,
    reading,
    scaling,
    tutorial,
)
lazy from kmresearch.datasets import load_dataset
lazy from kmresearch.experiment import compare, rank_methods, summarize
lazy from kmresearch.export import to_latex, to_markdown
lazy from kmresearch.kmedoids import KMedoids
lazy from kmresearch.metrics import accuracy, centroid_index
lazy from kmresearch.reading import read_table
lazy from kmresearch.selection import choose_k, isodata, rpcl, x_means
lazy from kmresearch.silhouette import silhouette_samples, silhouette_score

__all__ = [
    "KMeans",
    "KMedoids",
    "accuracy",
    "analysis",
    "centroid_index",
    "choose_k",
    "compare",
    "datasets",
    "export",
    "init",
    "isodata",
    "load_dataset",
    "metrics",
    "plot",
    "rank_methods",
    "read_table",
    "reading",
    "rpcl",
    "scaling",
    "silhouette_samples",
    "silhouette_score",
    "summarize",
    "thread_limit",
    "to_latex",
    "to_markdown",
    "tutorial",
    "x_means",
]
