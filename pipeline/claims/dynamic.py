"""The claims for the dynamic one-pass start. The paper's figures are from ten runs each."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pipeline.claims.evidence import Evidence
from pipeline.claims.rule import ACCURACY_TOLERANCE, RELATIVE_TOLERANCE, Check, Claim, create_check
from pipeline.claims.shared import bootstrap_outlier_loss, check_linear_cost
from pipeline.samples import bootstrap_sample

PAPER_RUN_COUNT = 10
STATISTICS: dict[str, Callable] = {"mean": np.mean, "lowest": np.min, "highest": np.max}
QUANTITIES = {"accuracy_percent": "accuracy %", "n_iter": "iterations"}
PRINTED_FIGURES: dict[tuple[str, str, str], dict[str, float]] = {
    ("wine", "random", "accuracy_percent"): {"mean": 62.25, "lowest": 53.37, "highest": 70.22},
    ("wine", "random", "n_iter"): {"mean": 9, "lowest": 5, "highest": 16},
    ("wine", "dynamic", "accuracy_percent"): {"mean": 70.34},
    ("wine", "dynamic", "n_iter"): {"mean": 5},
    ("iris-uci", "random", "accuracy_percent"): {"mean": 75},
    ("iris-uci", "random", "n_iter"): {"mean": 9},
    ("iris-uci", "dynamic", "accuracy_percent"): {"mean": 89.47},
    ("iris-uci", "dynamic", "n_iter"): {"mean": 7},
}


def check_printed(evidence: Evidence, dataset: str, method: str, *columns: str) -> list[Check]:
    """Compare each printed figure with its mean over disjoint groups of ten runs."""
    checks = []
    for column in columns:
        values = evidence.select_values(dataset, method, column)
        groups = values[: len(values) - len(values) % PAPER_RUN_COUNT].reshape(-1, PAPER_RUN_COUNT)
        for name, printed in PRINTED_FIGURES[dataset, method, column].items():
            is_count = column == "n_iter"
            margin = printed * (RELATIVE_TOLERANCE - 1) if is_count else ACCURACY_TOLERANCE
            replicates = bootstrap_sample(STATISTICS[name](groups, axis=1))
            quantity = f"ten-run {name} {QUANTITIES[column]}"
            checks.append(
                create_check(quantity, replicates, lower=printed - margin, upper=printed + margin)
            )
    return checks


def check_improvement(evidence: Evidence, dataset: str) -> list[Check]:
    accuracy, iterations = (
        evidence.bootstrap_mean(dataset, "dynamic", column)
        - evidence.bootstrap_mean(dataset, "random", column)
        for column in QUANTITIES
    )
    return [
        create_check("accuracy %, dynamic minus random", accuracy, lower=0),
        create_check("iterations, dynamic minus random", iterations, upper=0),
        *check_printed(evidence, dataset, "dynamic", *QUANTITIES),
    ]


def check_cost_and_noise(evidence: Evidence) -> list[Check]:
    loss = bootstrap_outlier_loss(evidence, "dynamic") - bootstrap_outlier_loss(evidence, "random")
    # The rows of the cost study are already in random order, so it has no runs with `shuffle`.
    reading = replace(evidence.reading, options={**evidence.reading.options, "shuffle": False})
    return [
        create_check("points lost to outliers, dynamic minus random", loss, lower=0),
        *check_linear_cost(Evidence(evidence.samples, "dynamic", reading), "dynamic", "knd"),
    ]


CLAIMS = [
    Claim(
        "D1",
        "Wine, random: accuracy 53.37% to 70.22%, mean 62.25%",
        lambda evidence: check_printed(evidence, "wine", "random", "accuracy_percent"),
    ),
    Claim(
        "D2",
        "Wine, random: 5 to 16 iterations, mean 9",
        lambda evidence: check_printed(evidence, "wine", "random", "n_iter"),
    ),
    Claim(
        "D3",
        "Wine: beats random, with 70.34% in 5 iterations",
        lambda evidence: check_improvement(evidence, "wine"),
    ),
    Claim(
        "D4",
        "Iris, random: 75% in 9 iterations",
        lambda evidence: check_printed(evidence, "iris-uci", "random", *QUANTITIES),
    ),
    Claim(
        "D5",
        "Iris: beats random, with 89.47% in 7 iterations",
        lambda evidence: check_improvement(evidence, "iris-uci"),
    ),
    Claim("D6", "It costs O(knd), and is sensitive to noise", check_cost_and_noise),
]
