"""Wang, Liu and Zhao's claims for ARIA-Kmeans, on a stand-in for their lost Gaussians."""

import numpy as np

from pipeline.claims.evidence import Evidence
from pipeline.claims.rule import ACCURACY_TOLERANCE, STEADY_PERCENT, Check, Claim, create_check
from pipeline.readings.aria import GAUSSIANS
from pipeline.samples import bootstrap_sample

SMALLEST, _, SCORED, LARGEST = GAUSSIANS
# The first decides W2 and W3; the reading "compression-uncounted" replaces it by the second.
COSTS = {
    "distances": "distances",
    "clustering_distances": "distances without compression",
    "ms": "ms",
    "clustering_ms": "ms without compression",
}


def check_optimal_percent(evidence: Evidence, dataset: str, method: str) -> Check:
    """Require that ARIA-Kmeans is steady, and that a random start is not."""
    quantity = f"{evidence.format_title(dataset)}: % of {method} runs at the optimum"
    estimate = evidence.estimate_optimal_percent(dataset, method)
    if method == "random":
        return Check(quantity, estimate, upper=STEADY_PERCENT)
    return Check(quantity, estimate, lower=STEADY_PERCENT)


def list_costs(evidence: Evidence) -> list[tuple[str, str, bool]]:
    """List each distinct cost's column, title, and whether it is context."""
    columns = dict.fromkeys(evidence.reading.columns.get(column, column) for column in COSTS)
    return [(column, COSTS[column], index > 0) for index, column in enumerate(columns)]


def check_cost_ratios(evidence: Evidence) -> list[Check]:
    return [
        create_check(
            f"{evidence.format_title(dataset)}: {title}, aria / random",
            evidence.bootstrap_mean(dataset, "aria", column)
            / evidence.bootstrap_mean(dataset, "random", column),
            upper=1,
            is_context=is_context,
        )
        for column, title, is_context in list_costs(evidence)
        for dataset in reversed(GAUSSIANS)
    ]


def check_saving_growth(evidence: Evidence) -> list[Check]:
    def bootstrap_saving(dataset: str, column: str) -> np.ndarray:
        random, aria = (evidence.bootstrap_mean(dataset, m, column) for m in ("random", "aria"))
        return random - aria

    return [
        create_check(
            f"{title} saved, n=10000 minus n=1500",
            bootstrap_saving(LARGEST, column) - bootstrap_saving(SMALLEST, column),
            lower=0,
            is_context=is_context,
        )
        for column, title, is_context in list_costs(evidence)
    ]


def bootstrap_peaks(evidence: Evidence) -> np.ndarray:
    """Bootstrap the highest accuracy of each method, with shape (2, replicates)."""
    samples = (evidence.select_values(SCORED, m, "accuracy_percent") for m in ("aria", "random"))
    return np.array([bootstrap_sample(sample, np.max) for sample in samples])


def check_equal_peaks(evidence: Evidence) -> list[Check]:
    difference = np.ptp(bootstrap_peaks(evidence), axis=0)
    return [create_check("points between the peaks", difference, upper=ACCURACY_TOLERANCE)]


def check_peak_distance(evidence: Evidence, method: str, **bounds: float) -> list[Check]:
    mean = evidence.bootstrap_mean(SCORED, method, "accuracy_percent")
    distance = bootstrap_peaks(evidence).max(axis=0) - mean
    quantity = f"points from the mean of {method} to the peak"
    return [create_check(quantity, distance, is_context=False, **bounds)]


CLAIMS = [
    Claim(
        "W1",
        "Its SSE is steady, and a random start's is not",
        lambda evidence: [
            check_optimal_percent(evidence, dataset, method)
            for method in ("aria", "random")
            for dataset in GAUSSIANS
        ],
    ),
    Claim("W2", "Faster than a random start at all four sizes", check_cost_ratios),
    Claim("W3", "Its advantage in time grows with n", check_saving_growth),
    Claim("W4", "Both methods peak at the same accuracy (92.04%)", check_equal_peaks),
    Claim(
        "W5",
        "A random start averages well below the peak (under 90%)",
        lambda evidence: check_peak_distance(evidence, "random", lower=92.04 - 90),
    ),
    Claim(
        "W6",
        "It averages close to the peak (91.95%)",
        lambda evidence: check_peak_distance(evidence, "aria", upper=ACCURACY_TOLERANCE),
    ),
    Claim(
        "W7",
        "It solves the problem of local optima",
        lambda evidence: [
            check_optimal_percent(evidence, dataset, "aria")
            for dataset in ("wine", "iris-uci", LARGEST)
        ],
    ),
]
