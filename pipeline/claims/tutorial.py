"""The tutorial's claims about k-means and k-medoids."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from kmresearch import KMeans, load_dataset, tutorial
from pipeline.claims.evidence import Evidence
from pipeline.claims.rule import Check, Claim, create_check
from pipeline.claims.shared import bootstrap_outlier_loss, check_linear_cost
from pipeline.samples import OPTIMUM_TOLERANCE

# The tutorial's output after each pass: the centers, and the label of each row.
PRINTED_TRACE = [
    ([[3, 3], [4, 10], [15.5, 8]], [0, 1, 2, 2, 2, 2]),
    ([[3, 3], [6.5, 8], [17.667, 8.667]], [0, 1, 1, 2, 2, 2]),
    ([[3, 3], [6.5, 8], [17.667, 8.667]], [0, 1, 1, 2, 2, 2]),
]


def enumerate_partitions(row_count: int, k: int) -> Iterator[list[int]]:
    """Yield each partition into at most `k` clusters once, as a restricted growth string."""
    if row_count == 1:
        yield [0]
        return
    for labels in enumerate_partitions(row_count - 1, k):
        for label in range(min(max(labels) + 2, k)):
            yield [*labels, label]


def find_optimal_partition(X: np.ndarray, k: int) -> tuple[float, np.ndarray]:
    """Return the lowest SSE and its labels, by exhaustive search."""
    partitions = np.array(list(enumerate_partitions(len(X), k)))
    centered = X - X.mean(axis=0)
    sse = np.full(len(partitions), (centered**2).sum())
    for label in range(k):
        members = partitions == label
        sse -= ((members @ centered) ** 2).sum(axis=1) / np.maximum(members.sum(axis=1), 1)
    return max(float(sse.min()), 0.0), partitions[sse.argmin()]


def check_trace(evidence: Evidence) -> list[Check]:
    passes = tutorial.kmeans(load_dataset("six-points").X, 3)
    trace = [(step.centres.round(3).tolist(), step.labels.tolist()) for step in passes]
    match_count = sum(ours == printed for ours, printed in zip(trace, PRINTED_TRACE, strict=False))
    mismatch_count = max(len(trace), len(PRINTED_TRACE)) - match_count
    return [create_check("passes that differ from the printed ones", mismatch_count, upper=1)]


def check_optimality(evidence: Evidence) -> list[Check]:
    """Use the program's start, or the mean over every start that its prose allows."""
    dataset, method, _ = evidence.resolve_input("six-points", "first")
    X = load_dataset(dataset).X
    starts = [X[:3]] if method == "first" else map(np.array, combinations(X, 3))
    sse = np.mean([KMeans(3, init=start).fit(X).inertia_ for start in starts])
    ratio = sse / find_optimal_partition(X, 3)[0]
    return [create_check("six points: SSE / lowest possible", ratio, upper=1 + OPTIMUM_TOLERANCE)]


def check_outlier_loss(evidence: Evidence) -> list[Check]:
    return [
        create_check(
            f"points lost to outliers, k-medoids minus {title}",
            bootstrap_outlier_loss(evidence, "k-medoids")
            - bootstrap_outlier_loss(evidence, method),
            upper=0,
        )
        for method, title in (("best-of-10", "best of 10 k-means"), ("random", "one k-means"))
    ]


CLAIMS = [
    Claim("T1", "Its program prints these three passes", check_trace),
    Claim("T2", "k-means finds the least squared error", check_optimality),
    Claim(
        "T3",
        "k-means costs O(nkt) for t iterations",
        lambda evidence: check_linear_cost(evidence, "lloyd", "nkt"),
    ),
    Claim("T4", "k-medoids is less sensitive to outliers", check_outlier_loss),
]
