"""Confidence intervals and hypothesis tests. Every function is deterministic.

SSE is skewed and often tied, where the usual normal and chi-squared approximations overstate
significance. The tests therefore use the permutation distribution of the observed midranks.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

type Statistic = Callable[..., np.ndarray]  # reduces along the keyword argument `axis`

BOOTSTRAP_RESAMPLE_COUNT = 4000
FRIEDMAN_RESAMPLE_COUNT = 19_999
_MAX_RANK_SUM_OPERATIONS = 5e7  # enough for any two samples of 50 values
_MAX_FRIEDMAN_STATES = 200_000


class Estimate(NamedTuple):
    """A point estimate and the bounds of its confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        value, low, high = map(format_number, self)
        return value if low == high else f"{value} ({low} to {high})"


def format_number(value: float) -> str:
    """Format `value` with four significant digits, or all the digits of its integer part."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{round(value, 6) + 0.0:.4g}"


def estimate_mean(values: ArrayLike, confidence: float = 0.95) -> Estimate:
    """Return the mean of `values` (n,) with Student's interval, which is NaN if n < 2."""
    values = np.asarray(values, dtype=float)
    if len(values) < 2:
        return Estimate(float(values[0]) if len(values) else np.nan, np.nan, np.nan)
    deviations = values - values[0]  # exactly 0 if all values are equal
    mean = float(values[0] + deviations.mean())
    quantile = scipy.special.stdtrit(len(values) - 1, (1 + confidence) / 2)
    margin = float(quantile * deviations.std(ddof=1) / np.sqrt(len(values)))
    return Estimate(mean, mean - margin, mean + margin)


def estimate_proportion(successes: ArrayLike, confidence: float = 0.95) -> Estimate:
    """Return the fraction of true values in `successes` (n,) with the Clopper-Pearson interval."""
    count, total, tail = np.count_nonzero(successes), np.size(successes), (1 - confidence) / 2
    low = scipy.special.betaincinv(count, total - count + 1, tail) if count else 0
    high = scipy.special.betaincinv(count + 1, total - count, 1 - tail) if count < total else 1
    return Estimate(float(count / total), float(low), float(high))


def bootstrap_statistic(values: ArrayLike, statistic: Statistic = np.mean) -> np.ndarray:
    """Return `statistic` of `values` (n,), followed by its bootstrap replicates.

    Samples of equal length are resampled with the same indices, which pairs them by position. A
    ratio or difference of two results is therefore valid input to `compute_percentile_interval`.
    A single value is taken as a constant, such as the one run of a deterministic method.

    >>> baseline = np.arange(1.0, 31)
    >>> ratio = bootstrap_statistic(baseline + 5) / bootstrap_statistic(baseline)
    >>> print(compute_percentile_interval(ratio))
    1.323 (1.27 to 1.404)
    """
    values = np.asarray(values, dtype=float)
    estimate = statistic(values, axis=0)
    if len(values) == 1:
        return np.full(1 + BOOTSTRAP_RESAMPLE_COUNT, estimate)
    result = scipy.stats.bootstrap(
        [values], statistic, n_resamples=BOOTSTRAP_RESAMPLE_COUNT, method="percentile", rng=0
    )
    return np.append(estimate, result.bootstrap_distribution)


def compute_percentile_interval(replicates: ArrayLike, confidence: float = 0.95) -> Estimate:
    """Return the percentile interval of a result of `bootstrap_statistic`. A scalar is exact."""
    replicates = np.atleast_1d(replicates).astype(float)
    bounds = np.quantile(replicates, [(1 - confidence) / 2, (1 + confidence) / 2])
    return Estimate(float(replicates[0]), *bounds.tolist())


def compute_prediction_interval(
    values: ArrayLike, statistic: Statistic, sample_size: int, confidence: float = 0.95
) -> Estimate:
    """Return the median and central interval of `statistic` over samples of `sample_size`."""
    rng, shape = np.random.default_rng(0), (BOOTSTRAP_RESAMPLE_COUNT, sample_size)
    replicates = statistic(rng.choice(np.asarray(values, dtype=float), shape), axis=1)
    levels = [0.5, (1 - confidence) / 2, (1 + confidence) / 2]
    return Estimate(*np.quantile(replicates, levels, method="nearest").tolist())


def compute_expected_minimum(values: np.ndarray) -> np.ndarray:
    """Return the mean minimum over all subsets of `values` (n,), for subset sizes 1 to n."""
    n = len(values)
    sizes = np.arange(1, n + 1)
    expected, probability = np.zeros(n), sizes / n  # that `value` is the minimum of a subset
    for rank, value in enumerate(np.sort(values), start=1):
        expected += probability * value
        probability = probability * np.maximum(n - rank - sizes + 1, 0) / max(n - rank, 1)
    return expected


def compute_ranks(values: np.ndarray) -> np.ndarray:
    """Return the midranks of `values` (n,), from 1. A relative difference below 1e-9 is a tie."""
    order = np.argsort(values)
    is_distinct = ~np.isclose(values[order[1:]], values[order[:-1]], rtol=1e-9, atol=0)
    groups = np.append(0, np.cumsum(is_distinct))
    sizes = np.bincount(groups)
    return (np.cumsum(sizes) - (sizes - 1) / 2)[groups][np.argsort(order)]


def run_sign_test(values: np.ndarray, reference: float) -> tuple[float, float]:
    """Return Cliff's delta (1 if all `values` are below `reference`) and the two-sided p-value."""
    ranks = compute_ranks(np.append(values, reference))
    below, above = int((ranks < ranks[-1]).sum()), int((ranks > ranks[-1]).sum())
    p_value = 2 * scipy.special.bdtr(min(below, above), below + above, 0.5)
    return (below - above) / len(values), min(1.0, float(p_value))


def run_rank_sum_test(values: np.ndarray, reference: np.ndarray) -> tuple[float, float]:
    """Return Cliff's delta (1 if all `values` are below `reference`) and the two-sided p-value.

    This is the Mann-Whitney permutation test: twice the smaller tail probability of the rank sum.

    >>> delta, p_value = run_rank_sum_test(np.ones(30), np.repeat([1, 2], [26, 4]))
    >>> round(delta, 3), round(p_value, 3)
    (0.133, 0.112)
    """
    n, m = len(values), len(reference)
    scores = (2 * compute_ranks(np.append(values, reference)) - (n + m + 1)).astype(int)
    observed = int(scores[:n].sum())  # the scores are centered, so its expectation is 0
    if not scores.any():
        return 0.0, 1.0
    scores *= 1 if (observed <= 0) == (n <= m) else -1  # the smaller sample is cheaper to draw
    tail = _compute_lower_tail(scores, min(n, m), -abs(observed))
    if tail > 0.5:  # in a skewed distribution, the other tail can be the smaller one
        tail = min(tail, _compute_lower_tail(-scores, min(n, m), abs(observed)))
    return -observed / (n * m), min(1.0, 2 * tail)


def _compute_lower_tail(scores: np.ndarray, size: int, limit: int) -> float:
    """Return the probability that `size` of the integer `scores` have a sum of at most `limit`.

    The counts drawn from the two largest tie groups, which make the distribution discrete, are
    enumerated. Counts more than 12 standard deviations from their mean (p < 1e-30) are skipped.
    """
    levels, counts = np.unique(scores, return_counts=True)
    second, first = np.argsort(counts, kind="stable")[-2:]
    others = scores[(scores != levels[first]) & (scores != levels[second])]

    def list_draw_counts(group_size: int) -> np.ndarray:
        draws = np.arange(max(0, size + group_size - len(scores)), min(size, group_size) + 1)
        return draws[abs(draws - size * group_size / len(scores)) < 30 + 3 * len(scores) ** 0.5]

    from_others = list_draw_counts(len(others))[:, None]
    from_second = list_draw_counts(counts[second])
    from_first = size - from_others - from_second
    probabilities = np.exp(
        _compute_log_binomial(len(others), from_others)
        + _compute_log_binomial(counts[second], from_second)
        + _compute_log_binomial(counts[first], from_first)
        - _compute_log_binomial(len(scores), size)
    )
    limits = limit - from_first * levels[first] - from_second * levels[second]
    step = math.gcd(*np.diff(levels))
    return float((probabilities * _compute_subset_cdf(others, from_others, limits, step)).sum())


def _compute_log_binomial(n: int, k: np.ndarray | int) -> np.ndarray:
    """Return log(n choose k), which is -inf unless 0 <= k <= n."""
    gammaln = scipy.special.gammaln
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def _compute_subset_cdf(
    scores: np.ndarray, sizes: np.ndarray, limits: np.ndarray, step: int
) -> np.ndarray:
    """Return the probability that a subset of `sizes` `scores` has a sum of at most `limits`.

    Subsets are counted exactly if that is cheap. Otherwise there are many scores, and the sum is
    approximated as normal, with a continuity correction for its lattice spacing `step`.
    """
    if not len(scores):
        return limits >= 0
    n, min_size, max_size = len(scores), int(sizes.min()), int(sizes.max())
    offsets = np.sort(scores - scores.min())
    unit = math.gcd(*offsets) or 1
    offsets //= unit
    width = offsets[n - max_size :].sum() + 1
    if n > 1000 or n * max_size * width > _MAX_RANK_SUM_OPERATIONS:  # 2 ** 1024 overflows
        deviation = np.sqrt(scores.var() * sizes * (n - sizes) / (n - 1))
        with np.errstate(divide="ignore"):
            return scipy.special.ndtr((limits + step / 2 - sizes * scores.mean()) / deviation)
    subset_counts = np.zeros((max_size + 1, width + 1))  # by size and by 1 + sum of offsets
    subset_counts[0, 1] = 1
    prefix_sums = [0, *offsets.cumsum().tolist()]
    for index, offset in enumerate(offsets.tolist()):
        # Only these sizes can still reach one of `sizes`, and only these sums occur in them.
        low, high = max(0, min_size - (n - index)), min(index + 1, max_size)
        start, stop = prefix_sums[low], prefix_sums[index] - prefix_sums[index + 1 - high] + 2
        counts = subset_counts[low:high, start:stop]
        subset_counts[low + 1 : high + 1, start + offset : stop + offset] += counts
    cumulative = subset_counts[sizes[:, 0]].cumsum(axis=1)
    indices = np.clip((limits - sizes * scores.min()) // unit + 1, 0, width)
    return np.take_along_axis(cumulative, indices, axis=1) / cumulative[:, -1:]


def adjust_p_values(p_values: np.ndarray) -> np.ndarray:
    """Apply Holm's correction. NaN marks a test that was not run, and is not counted."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def run_friedman_test(ranks: np.ndarray, alpha: float = 0.05) -> tuple[float, float]:
    """Return the p-value and critical difference of midranks (n_datasets, n_methods).

    The critical difference of mean ranks is Nemenyi's, raised to the permutation quantile of their
    range where Nemenyi's large-sample value would exceed the error rate `alpha`.
    """
    n, m = ranks.shape
    scores = (2 * ranks - (m + 1)).astype(int)
    sums, probabilities = _enumerate_rank_sums(scores) or _sample_rank_sums(scores)
    is_extreme = (sums**2).sum(axis=1) >= (scores.sum(axis=0) ** 2).sum()
    p_value = probabilities[is_extreme].sum() / probabilities.sum()
    ranges = np.ptp(sums, axis=1) / (2 * n)
    quantile = np.quantile(ranges, 1 - alpha, weights=probabilities, method="inverted_cdf")
    standard_error = np.sqrt(m * (m + 1) / (12 * n))
    nemenyi = scipy.stats.studentized_range.ppf(1 - alpha, m, np.inf) * standard_error
    # The margin keeps rounding from pushing a difference equal to the quantile above it.
    return float(p_value), float(max(nemenyi, quantile + 1e-12))


def _enumerate_rank_sums(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the sorted column sums over all row-wise permutations, and their probabilities.

    Return None if that takes more than `_MAX_FRIEDMAN_STATES` states.
    """
    m = scores.shape[1]
    sums, probabilities = scores[:1], np.ones(1)
    for row in scores[1:]:
        if len(sums) * math.factorial(m) > _MAX_FRIEDMAN_STATES:
            return None
        permutations = np.array(list(set(itertools.permutations(row.tolist()))))
        sums = np.sort((sums[:, None] + permutations).reshape(-1, m))
        order = np.lexsort(sums.T)
        starts = np.flatnonzero(np.append(True, np.diff(sums[order], axis=0).any(axis=1)))
        weights = probabilities[order // len(permutations)] / len(permutations)
        sums, probabilities = sums[order[starts]], np.add.reduceat(weights, starts)
    return sums, probabilities


def _sample_rank_sums(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the observed column sums and those of seeded row-wise permutations, with weights."""
    rng = np.random.default_rng(0)
    sums = sum(rng.permuted(np.tile(row, (FRIEDMAN_RESAMPLE_COUNT, 1)), axis=1) for row in scores)
    return np.vstack([scores.sum(axis=0), sums]), np.ones(FRIEDMAN_RESAMPLE_COUNT + 1)
