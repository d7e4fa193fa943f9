"""Column variances, from which methods derive their radii and tolerances."""

import numpy as np

from kmresearch.engine import fill_weights
from kmresearch.engine.types import FloatArray, Weights


def compute_variances(X: FloatArray, weights: Weights) -> FloatArray:
    """Return the (d,) weighted column variances. That of a constant column is exactly 0."""
    deviations, weights = np.subtract(X, X[0], dtype=np.float64), fill_weights(weights, len(X))
    fractions = weights / weights.sum()
    deviations -= np.einsum("i,ij->j", fractions, deviations)
    return np.einsum("i,ij,ij->j", fractions, deviations, deviations)


def compute_tolerance(variances: FloatArray, mean_error: float) -> float:
    """Return scikit-learn's default Lloyd tolerance, for methods published on top of it.

    It is capped by the SSE per unit weight, `mean_error`: a distant value inflates `variances`,
    and every run would then stop after one iteration.
    """
    return min(1e-4 * float(variances.mean()), 0.01 * mean_error)
