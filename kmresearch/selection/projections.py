"""Histograms of the rows inside a cylinder whose axis joins two cluster means."""

import numpy as np

from kmresearch.engine.runtime.jit import internal_kernel, nonallocating_kernel
from kmresearch.engine.types import FloatArray, IndexArray

COVERAGE = 0.75  # The fraction of each end's cluster that lies within the cylinder's radius.
AXIS_BINS = 24  # Bins from one mean to the other.
WINDOW_BINS = 6  # Bins that are counted together.
BIN_COUNT = AXIS_BINS + WINDOW_BINS  # The first and last windows are centered on the means.


@nonallocating_kernel
def fill_histograms(
    X: FloatArray,
    weights: FloatArray,
    bounds: IndexArray,
    means: FloatArray,
    cylinders: IndexArray,
    cluster_counts: IndexArray,
    buffer: FloatArray,
    histograms: FloatArray,
    p_values: FloatArray,
) -> None:
    """Add the weights and the squared weights to `histograms`, (cylinders, 2, BIN_COUNT).

    Cluster c is `X[bounds[c]:bounds[c + 1]]`. A row of `cylinders` lists the clusters at the two
    ends, then others that may intersect it, `cluster_counts` in all. `buffer` is (2, n).

    The caller allocates the outputs: Numba runs Python code to return an array, and turns a
    KeyboardInterrupt raised there into a SystemError.
    """
    axial, radial = buffer[0], buffer[1]
    for index in range(len(cylinders)):
        clusters, radius = cylinders[index, : cluster_counts[index]], 0.0
        origin, target = means[clusters[0]], means[clusters[1]]
        for cluster in clusters:
            start, stop = bounds[cluster], bounds[cluster + 1]
            _project_rows(X[start:stop], origin, target, axial[start:stop], radial[start:stop])
        for end in range(2):
            start, stop = bounds[clusters[end]], bounds[clusters[end] + 1]
            radius = max(radius, _find_coverage_quantile(radial[start:stop]))
            # Leave-one-out correction: in many columns, a row's effect on its own mean alone
            # would create a density gap.
            for row in range(start, stop):
                axial[row] += (1 - 2 * end) * radial[row] / max(stop - start - 1, 1)
        for cluster in clusters:
            for row in range(bounds[cluster], bounds[cluster + 1]):
                position = axial[row] * AXIS_BINS + WINDOW_BINS / 2
                if (radial[row] <= radius) & (position >= 0) & (position < BIN_COUNT):
                    histograms[index, 0, int(position)] += weights[row]
                    histograms[index, 1, int(position)] += weights[row] ** 2
        p_values[index] = _compute_spacing_p_value(axial, radial, radius, bounds, clusters)


@internal_kernel
def _project_rows(
    X: FloatArray, origin: FloatArray, target: FloatArray, axial: FloatArray, radial: FloatArray
) -> None:
    """Store each row's position from `origin` (0) to `target` (1), and its squared radius."""
    squared_length = 0.0
    for column in range(len(origin)):
        squared_length += (target[column] - origin[column]) ** 2
    for row in range(len(X)):
        dot_product = squared_distance = 0.0
        for column in range(len(origin)):
            offset = X[row, column] - origin[column]
            dot_product += offset * (target[column] - origin[column])
            squared_distance += offset * offset
        axial[row] = dot_product / squared_length
        radial[row] = squared_distance / squared_length - axial[row] ** 2


@internal_kernel
def _find_coverage_quantile(values: FloatArray) -> float:
    """Bound `COVERAGE` of `values` by bisection on a log scale, which needs no sorted copy."""
    low, high = 1e-12, 1e12  # `low` exceeds the rounding error of collinear rows.
    for _ in range(14):
        middle, count = np.sqrt(low * high), 0
        for row in range(len(values)):
            count += values[row] <= middle
        low, high = (middle, high) if count < COVERAGE * len(values) else (low, middle)
    return high


@internal_kernel
def _compute_spacing_p_value(
    axial: FloatArray, radial: FloatArray, radius: float, bounds: IndexArray, clusters: IndexArray
) -> float:
    """Return the probability that uniform rows leave as long an empty interval at both ends.

    This detects a distant cluster that has too few rows for a histogram.
    """
    p_value = 0.0
    for end in range(2):
        start, stop, sign = bounds[clusters[end]], bounds[clusters[end] + 1], 1 - 2 * end
        low, high, next_position = np.inf, -np.inf, 1.0
        for row in range(start, stop):
            low, high = min(low, sign * axial[row] + end), max(high, sign * axial[row] + end)
        for cluster in clusters:
            if cluster != clusters[end]:
                for row in range(bounds[cluster], bounds[cluster + 1]):
                    position = sign * axial[row] + end
                    is_inside = (radial[row] <= radius) & (position > 0)
                    next_position = min(next_position, position if is_inside else 1.0)
        if not next_position > high:
            return 1.0
        p_value = max(p_value, ((high - low) / (next_position - low)) ** (stop - start - 1))
    return p_value
