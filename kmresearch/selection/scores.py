"""The table of every criterion at every k, and the k that each criterion prefers."""

import numpy as np
import pandas as pd

from kmresearch.engine import assign_labels
from kmresearch.engine.types import FloatArray, IndexArray
from kmresearch.selection import criteria
from kmresearch.selection.cluster_statistics import compute_cluster_statistics
from kmresearch.selection.gap_statistic import compute_gap_statistic
from kmresearch.selection.sweep import CentersByK, map_parallel
from kmresearch.silhouette import silhouette_score

CRITERION_LABELS = {
    "valleys": "valleys",
    "silhouette": "silhouette",
    "calinski_harabasz": "Calinski–Harabasz",
    "davies_bouldin": "Davies–Bouldin",
    "bic": "BIC",
    "mixed_f": "mixed F",
    "entropy": "partition entropy",
    "gap": "gap statistic",
}


def compute_scores(
    X: FloatArray, centers_by_k: CentersByK, sample_indices: IndexArray, rng: np.random.Generator
) -> pd.DataFrame:
    """Return one row per k. Silhouette, entropy and gap use only `X[sample_indices]`."""
    sample = X[sample_indices]

    def score_centers(centers: FloatArray) -> dict[str, float]:
        labels = assign_labels(X, centers)
        clusters = compute_cluster_statistics(X, labels, len(centers)).drop_empty_clusters()
        sse = float(clusters.column_sse.sum())
        return {
            "sse": sse,
            "silhouette": _estimate_silhouette(X, labels, sample_indices),
            "calinski_harabasz": criteria.compute_calinski_harabasz(clusters),
            "davies_bouldin": criteria.compute_davies_bouldin(clusters),
            "bic": criteria.compute_bic(clusters.sizes, sse, X.shape[1]),
            "mixed_f": criteria.compute_mixed_f(clusters),
            "entropy": criteria.compute_partition_entropy(sample, centers),
        }

    records = map_parallel(score_centers, [*centers_by_k.values()], 10 * X.size)
    gap, error = compute_gap_statistic(sample, centers_by_k, rng)
    return pd.DataFrame(records, [*centers_by_k]).rename_axis("k").assign(gap=gap, gap_error=error)


def _estimate_silhouette(X: FloatArray, labels: IndexArray, indices: IndexArray) -> float:
    """Score the same rows at every k, plus one row of each cluster that `indices` omits."""
    clusters = np.flatnonzero(np.bincount(labels))
    omitted = [np.argmax(labels == cluster) for cluster in np.setdiff1d(clusters, labels[indices])]
    indices = np.append(indices, np.array(omitted, int))
    is_defined = 1 < len(clusters) < len(indices)
    return silhouette_score(X[indices], labels[indices]) if is_defined else np.nan


def normalize_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Transform the criteria so that each one's first maximum is at the k that it prefers."""
    normalized = scores.drop(columns=["sse", "gap_error"])
    normalized["davies_bouldin"] *= -1
    # Entropy is at most ln k, so only its fraction of ln k is comparable across k.
    normalized["entropy"] /= -np.log(scores.index)
    if scores["gap"].notna().any():
        # Gaps within one standard error of the maximum are tied with it.
        best = scores.loc[scores["gap"].idxmax()]
        normalized["gap"] = normalized["gap"].clip(upper=best["gap"] - best["gap_error"])
    return normalized.dropna(axis=1, how="all")


def find_preferred_ks(scores: pd.DataFrame) -> dict[str, int]:
    """Return the preferred k of each criterion that is defined for some k."""
    return {name: int(k) for name, k in normalize_scores(scores).idxmax().items()}
