"""Compiled kernels over arrays. Callers validate the arguments."""

from kmresearch.engine.distances import compute_distances
from kmresearch.engine.duplicates import (
    find_distinct_rows,
    find_first_distinct_rows,
    has_duplicates,
)
from kmresearch.engine.lloyd import Clustering, run_lloyd
from kmresearch.engine.offsets import canonicalize_matrix, remove_offsets
from kmresearch.engine.reductions import (
    compute_cluster_means,
    compute_distances_to_point,
    compute_squared_errors,
)
from kmresearch.engine.sampling import (
    apply_weights,
    fill_weights,
    sample_by_sensitivity,
    sample_indices,
)
from kmresearch.engine.seeding import select_kmeans_plusplus
from kmresearch.engine.state import assign_labels, compute_min_squared_distances, compute_sse

__all__ = [
    "Clustering",
    "apply_weights",
    "assign_labels",
    "canonicalize_matrix",
    "compute_cluster_means",
    "compute_distances",
    "compute_distances_to_point",
    "compute_min_squared_distances",
    "compute_squared_errors",
    "compute_sse",
    "fill_weights",
    "find_distinct_rows",
    "find_first_distinct_rows",
    "has_duplicates",
    "remove_offsets",
    "run_lloyd",
    "sample_by_sensitivity",
    "sample_indices",
    "select_kmeans_plusplus",
]
