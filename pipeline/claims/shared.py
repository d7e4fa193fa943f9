"""Checks on cost and on outliers, which the dynamic method and the tutorial share."""

import numpy as np

from pipeline.claims.evidence import Evidence
from pipeline.claims.rule import MAX_LINEAR_EXPONENT, Check, create_check
from pipeline.samples import bootstrap_sample


def check_linear_cost(evidence: Evidence, method: str, factors: str) -> list[Check]:
    """Check that the cost is at most proportional to each variable named in `factors`."""
    checks = []
    for column in ("operations", "seconds"):
        for factor in factors:
            base, scaled = (
                evidence.select_sample(f"uniform:{n}", method) for n in ("base", factor)
            )
            ratio = bootstrap_sample(scaled[column]) / bootstrap_sample(base[column])
            exponent = np.log(ratio) / np.log(scaled[factor].mean() / base[factor].mean())
            quantity, is_context = f"exponent of {factor} in the {column}", column == "seconds"
            checks.append(
                create_check(quantity, exponent, upper=MAX_LINEAR_EXPONENT, is_context=is_context)
            )
    return checks


def bootstrap_outlier_loss(evidence: Evidence, method: str) -> np.ndarray:
    """Bootstrap the points of accuracy that outliers remove, averaged over their distances."""
    sample = evidence.select_sample("iris-uci:outliers", method)
    accuracy = 100 * sample.filter(like="accuracy_at_")
    return bootstrap_sample(accuracy.pop("accuracy_at_0") - accuracy.mean(axis=1))
