"""Song, Su and Shi's claims for their spatial start."""

import numpy as np
from scipy.stats import gmean

from pipeline.claims.evidence import Evidence
from pipeline.claims.rule import (
    ABOUT_EQUAL_RATIO,
    FAR_HIGHER_RATIO,
    NEARLY_TWICE_RATIO,
    RELATIVE_TOLERANCE,
    Check,
    Claim,
    create_check,
)
from pipeline.readings.spatial import BLOBS, UCI_DATASETS

QUANTITIES = {"n_iter": "iterations", "sse": "SSE", "distances": "distances", "ms": "seconds"}
MIN_TWICE_RATIO = 2 / RELATIVE_TOLERANCE


def bootstrap_means(evidence: Evidence, dataset: str, column: str) -> dict[str, np.ndarray]:
    means = [
        evidence.bootstrap_mean(dataset, method, column)
        for method in ("random", "k-means++-classic", "spatial")
    ]
    random, kmeans_plusplus, spatial = means
    return {
        "random": random,
        "k-means++": kmeans_plusplus,
        "spatial": spatial,
        "better baseline": np.minimum(random, kmeans_plusplus),
        "slower other": np.maximum(random, spatial),
        "lowest": np.min(means, axis=0),
        "highest": np.max(means, axis=0),
    }


def check_ratio(
    evidence: Evidence,
    dataset: str,
    column: str,
    ratio: str = "spatial / better baseline",
    **bounds: float,
) -> Check:
    """Check a ratio of means. The data set "UCI mean" is the geometric mean over the five."""
    numerator, denominator = ratio.split(" / ")
    names = UCI_DATASETS if dataset == "UCI mean" else [dataset]
    means = [bootstrap_means(evidence, name, column) for name in names]
    replicates = gmean([mean[numerator] / mean[denominator] for mean in means])
    quantity = f"{evidence.format_title(dataset)}: {QUANTITIES[column]}, {ratio}"
    return create_check(quantity, replicates, is_context=column == "ms", **bounds)


def check_planar_iterations(evidence: Evidence) -> list[Check]:
    return [
        check_ratio(evidence, BLOBS, "n_iter", ratio, lower=printed / RELATIVE_TOLERANCE)
        for ratio, printed in (("random / spatial", 19 / 10), ("k-means++ / spatial", 17 / 10))
    ] + [check_ratio(evidence, BLOBS, "n_iter", upper=1)]


def check_uci_time(evidence: Evidence) -> list[Check]:
    return [
        check
        for column in ("distances", "ms")
        for check in (
            check_ratio(evidence, "UCI mean", column, upper=1 - 0.1 / RELATIVE_TOLERANCE),
            check_ratio(evidence, "UCI mean", column, "k-means++ / slower other", lower=1),
            *(check_ratio(evidence, name, column, upper=1) for name in UCI_DATASETS),
        )
    ]


def check_bearing(evidence: Evidence) -> list[Check]:
    dataset = "xjtu-sy" if ("xjtu-sy", "spatial") in evidence.samples else "femto"
    return [check_ratio(evidence, dataset, name, upper=1) for name in ("n_iter", "distances", "ms")]


def check_activity_rows(evidence: Evidence) -> list[Check]:
    row_count = evidence.select_values("activity", "random", "n")[0]
    return [create_check("difference from UCI's files, rows", abs(row_count - 54_568), upper=1)]


CLAIMS = [
    Claim("S1", "2-D set: 10 iterations, against 19 and 17", check_planar_iterations),
    Claim(
        "S2",
        "2-D set: lower SSE than random and k-means++",
        lambda evidence: [check_ratio(evidence, BLOBS, "sse", upper=1)],
    ),
    Claim(
        "S3",
        "Fewer iterations than both on all five UCI sets",
        lambda evidence: [check_ratio(evidence, name, "n_iter", upper=1) for name in UCI_DATASETS],
    ),
    Claim(
        "S4",
        "Iris, Activity: both need twice its iterations",
        lambda evidence: [
            check_ratio(
                evidence, name, "n_iter", "better baseline / spatial", lower=MIN_TWICE_RATIO
            )
            for name in ("iris-uci", "activity")
        ],
    ),
    Claim(
        "S5",
        "Letter, Avila: random needs nearly twice its iterations",
        lambda evidence: [
            check_ratio(evidence, name, "n_iter", "random / spatial", lower=NEARLY_TWICE_RATIO)
            for name in ("letter", "avila")
        ],
    ),
    Claim(
        "S6",
        "Wilt, Iris, Activity: the three SSEs are about equal",
        lambda evidence: [
            check_ratio(evidence, name, "sse", "highest / lowest", upper=ABOUT_EQUAL_RATIO)
            for name in ("wilt", "iris-uci", "activity")
        ],
    ),
    Claim(
        "S7",
        "Letter: slightly lower SSE than both",
        lambda evidence: [check_ratio(evidence, "letter", "sse", upper=1)],
    ),
    Claim(
        "S8",
        "Avila: random has a far higher SSE than the other two",
        lambda evidence: [
            check_ratio(evidence, "avila", "sse", f"random / {method}", lower=FAR_HIGHER_RATIO)
            for method in ("spatial", "k-means++")
        ],
    ),
    Claim("S9", "UCI sets: fastest by 10%, and k-means++ slowest", check_uci_time),
    Claim("S10", "Bearing data: fewer iterations and less time", check_bearing),
    Claim(
        "S11",
        "Overall, iterations fall by 50% or more",
        lambda evidence: [
            check_ratio(evidence, "UCI mean", "n_iter", f"{name} / spatial", lower=MIN_TWICE_RATIO)
            for name in ("random", "k-means++")
        ],
    ),
    Claim("S12", "Room 1 of Activity has 54,568 rows", check_activity_rows),
]
