"""The rule that selects one k from the scores, and its result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from kmresearch.engine.types import FloatArray
from kmresearch.selection.scores import CRITERION_LABELS, find_preferred_ks, normalize_scores
from kmresearch.selection.sweep import CentersByK
lazy from kmresearch.plot.selection import plot_criteria

VOTING_CRITERIA = ("silhouette", "calinski_harabasz", "davies_bouldin", "bic", "gap", "mixed_f")
TOTAL_VOTE_WEIGHT = 0.9  # Less than the score of one significant density gap.
SCORE_MARGIN = 0.5  # A difference in the density gap score that is unlikely to be random.
SIGNIFICANT_Z = 5  # A gap with this z-score is significant regardless of the number of tests.
MIN_ROW_COUNT = 20  # With fewer rows, the test for density gaps has no power.


@dataclass(frozen=True, eq=False, repr=False)
class Choice:
    """The result of `choose_k`: a recommended number of clusters, and the evidence for it.

    Attributes
    ----------
    k : int
        The recommendation, one of `ks`.
    centres : ndarray of shape (k, d)
        The centers that `scores` describes at `k`.
    scores : DataFrame
        One row per k and one column per criterion.
    best : dict of str to int
        The k that each criterion prefers.
    notes : list of str
        Warnings about the recommendation, and the samples that were used.
    disagree : bool
        Whether some criterion prefers another k.
    at_edge : bool
        Whether the best k may lie outside `ks`.
    no_clusters : bool
        Whether no k separates the rows by density gaps.
    sampled : bool
        Whether some score is estimated from a sample of the rows.
    """

    k: int
    centres: FloatArray
    scores: pd.DataFrame
    best: dict[str, int]
    notes: list[str]
    disagree: bool
    at_edge: bool
    no_clusters: bool
    sampled: bool = False

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot every criterion against k on `ax` or on new axes, and mark the recommended k."""
        scores = normalize_scores(self.scores).rename(columns=CRITERION_LABELS)
        return plot_criteria(scores, self.k, ax)

    def __repr__(self) -> str:
        return "\n- ".join([f"Recommended k = {self.k}", *self.notes])


def recommend_k(
    scores: pd.DataFrame, gaps: pd.DataFrame, centers_by_k: CentersByK, ks: list[int], n: int
) -> Choice:
    """Select the one of `ks` with the highest density gap score. Other criteria break near ties.

    `scores` also covers k = 1. `gaps` has the fields of `DensityGaps`, also for some k around `ks`.
    """
    voted_ks = set(map(find_preferred_ks(scores).get, VOTING_CRITERIA))
    is_unanimous = len(voted_ks) == 1 and voted_ks.isdisjoint({1, ks[-1]})
    scores = scores.loc[ks]
    best, has_power = find_preferred_ks(scores), n >= MIN_ROW_COUNT
    is_weak = has_power and not is_unanimous and gaps["score"].max() < 1 + SCORE_MARGIN
    no_clusters = bool(is_weak and gaps["max_z"].max() < SIGNIFICANT_Z)

    votes = np.mean([scores.index == best.get(name) for name in VOTING_CRITERIA], axis=0)
    # Isolating outliers improves every classic criterion, so votes for such a k are discarded.
    votes = TOTAL_VOTE_WEIGHT * votes * (gaps["outlier_clusters"][ks] == 0)
    totals = scores["valleys"] * has_power + votes
    k = 1 if ks == [1] or (no_clusters and 1 in ks) else int(totals[totals.index > 1].idxmax())

    probe_k = int(gaps["score"].idxmax())
    is_missed = has_power and gaps["score"].max() > max(scores["valleys"].max(), 1) + SCORE_MARGIN
    is_outside = is_missed and not ks[0] < probe_k < ks[-1]
    is_endpoint = not no_clusters and (k == ks[-1] < gaps.index[-1] or k == ks[0] > 2)
    alternatives = ", ".join(
        f"{CRITERION_LABELS[name]} {preferred_k}"
        for name, preferred_k in best.items()
        if preferred_k != k and pd.notna(scores[name][k])
    )
    outliers = gaps["outlier_clusters"][k]
    conditions = {
        "The data shows no clusters: no tested k has a significant density gap. "
        "Any k only partitions one distribution.": no_clusters,
        "The clusters overlap: some have a density gap, but no k separates most of them. "
        "The recommendation is weak.": is_weak and not no_clusters,
        f"There are too few rows ({n}) to test for clusters.": not has_power,
        f"The best k, {k}, is at the edge of the range. Extend ks.": is_endpoint,
        f"k = {probe_k}, {'beyond the edge of' if is_outside else 'in a gap in'} the range, "
        "separates the rows better.": is_missed,
        f"The criteria disagree. These prefer another k: {alternatives}.": alternatives,
        f"{outliers} of the {k} clusters hold only outliers. Without them, k is lower.": outliers,
    }
    notes = [note for note, applies in conditions.items() if applies]
    at_edge = bool(is_endpoint or is_outside)
    return Choice(k, centers_by_k[k], scores, best, notes, bool(alternatives), at_edge, no_clusters)
