from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy import stats

from kmresearch.experiment import statistics
from kmresearch.experiment.statistics import (
    adjust_p_values,
    bootstrap_statistic,
    compute_expected_minimum,
    compute_percentile_interval,
    compute_prediction_interval,
    compute_ranks,
    estimate_mean,
    estimate_proportion,
    run_friedman_test,
    run_rank_sum_test,
    run_sign_test,
)


def test_mean_interval_equals_scipy():
    values = [100, 100.05, 110, 130]
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.9)
    assert estimate_mean(values, 0.9) == pytest.approx((110.0125, *expected))


def test_mean_of_degenerate_samples():
    assert estimate_mean([0.1] * 30) == (0.1, 0.1, 0.1)
    assert estimate_mean([3]) == pytest.approx((3, np.nan, np.nan), nan_ok=True)
    assert np.isnan(estimate_mean([])).all()


@pytest.mark.parametrize(("count", "total"), [(0, 1), (1, 1), (0, 30), (4, 30), (100, 100)])
def test_proportion_interval_equals_scipy(count, total):
    expected = count / total, *stats.binomtest(count, total).proportion_ci()
    assert estimate_proportion(np.arange(total) < count) == pytest.approx(expected)


def test_bootstrap_interval_approaches_students():
    values = np.random.default_rng(1).normal(10, 2, 400)
    expected = values.mean(), *stats.ttest_1samp(values, 0).confidence_interval()
    estimate = compute_percentile_interval(bootstrap_statistic(values))
    assert estimate == pytest.approx(expected, abs=0.02)


def test_bootstrap_is_paired_and_accepts_constants():
    values = np.arange(1.0, 51)
    ratio = bootstrap_statistic(3 * values) / bootstrap_statistic(values)
    assert compute_percentile_interval(ratio) == pytest.approx((3, 3, 3))
    difference = bootstrap_statistic([7]) - bootstrap_statistic([2] * 9, np.median)
    assert compute_percentile_interval(difference) == compute_percentile_interval(5) == (5, 5, 5)


def test_prediction_interval_of_a_binomial():
    # Binomial(10, 1/2): P(X <= 1) is 1.1% and P(X <= 2) is 5.5%.
    assert str(compute_prediction_interval([0, 1], np.sum, 10)) == "5 (2 to 8)"


def test_expected_minimum_equals_enumeration():
    values = np.array([5.0, 1, 9, 1, 4, 7])
    expected = [np.mean([min(s) for s in combinations(values, size)]) for size in range(1, 7)]
    assert compute_expected_minimum(values) == pytest.approx(expected)


def test_rounding_errors_tie():
    values = np.array([2, np.inf, 1 + 1e-15, 1, np.inf, 1 + 1e-6])
    assert compute_ranks(values).tolist() == [4, 5.5, 1.5, 1.5, 5.5, 3]


def test_sign_test_omits_ties():
    expected = 4 / 10, stats.binomtest(1, 6).pvalue
    assert run_sign_test(np.repeat([1.0, 2, 3], [5, 4, 1]), 2) == pytest.approx(expected)
    assert run_sign_test(np.ones(5), 1) == (0, 1)


@pytest.mark.parametrize("level_count", [1, 2, 3, 5, 1000])
def test_rank_sum_test_equals_enumeration(level_count):
    rng = np.random.default_rng(level_count)
    for n, m in rng.integers(1, 8, size=(40, 2)):
        pooled = np.floor(level_count * rng.random(n + m) ** 2)
        ranks = stats.rankdata(pooled)
        sums, observed = np.array(list(combinations(ranks, n))).sum(axis=1), ranks[:n].sum()
        p_value = min(1, 2 * np.mean(sums <= observed), 2 * np.mean(sums >= observed))
        delta = np.sign(pooled[n:, None] - pooled[:n]).mean()
        assert run_rank_sum_test(pooled[:n], pooled[n:]) == pytest.approx((delta, p_value))


@pytest.mark.parametrize(("size", "counts"), [(30, (0, 4)), (100, (3, 11)), (5000, (2400, 2510))])
def test_rank_sum_test_of_two_levels_equals_fishers_test(size, counts):
    samples = [1.0 * (np.arange(size) < count) for count in counts]
    expected = stats.fisher_exact([counts, size - np.array(counts)]).pvalue
    assert run_rank_sum_test(*samples)[1] == pytest.approx(expected)


@pytest.mark.parametrize(("size", "tolerance"), [(50, 1e-9), (100, 0.03)])
def test_rank_sum_test_without_ties_equals_scipy(size, tolerance):
    values, reference = np.random.default_rng(0).normal([[0], [0.3]], size=(2, size))
    expected = stats.mannwhitneyu(values, reference, method="exact").pvalue
    assert run_rank_sum_test(values, reference)[1] == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("scale", [1, 60])
def test_rank_sum_test_of_three_levels_equals_the_hypergeometric_sum(scale):
    counts = np.array([[13, 10, 7], [8, 9, 13]]) + 10 * (scale - 1)
    totals, size = counts.sum(axis=0), counts[0].sum()
    first, second = np.indices(totals[:2] + 1).reshape(2, -1)
    draws = np.column_stack([first, second, size - first - second])
    midranks = totals.cumsum() - (totals - 1) / 2
    draws = draws[(draws @ midranks <= counts[0] @ midranks) & (draws[:, 2] >= 0)]
    expected = 2 * np.exp(stats.multivariate_hypergeom.logpmf(draws, totals, size)).sum()
    samples = [np.repeat([1.0, 2, 3], row) for row in counts]
    assert run_rank_sum_test(*samples)[1] == pytest.approx(expected)


def test_large_tied_samples_approximate_the_exact_p_value(monkeypatch):
    rng = np.random.default_rng(0)
    samples = [np.maximum(rng.normal(mean, size=300), 0.9).round(2) for mean in (0, 0.2)]
    approximate = run_rank_sum_test(*samples)[1]
    monkeypatch.setattr(statistics, "_MAX_RANK_SUM_OPERATIONS", np.inf)
    assert approximate == pytest.approx(run_rank_sum_test(*samples)[1], rel=0.01)


def test_holm_correction_ignores_nan():
    adjusted = adjust_p_values(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    assert adjusted == pytest.approx([0.03, 0.06, np.nan, 0.06, 0.02], nan_ok=True)


@pytest.mark.parametrize("is_sampled", [False, True])
@pytest.mark.parametrize(("n", "m"), [(1, 3), (4, 2), (14, 2), (6, 3), (3, 4)])
@pytest.mark.parametrize("level_count", [1, 2, 1000])
def test_friedman_test_equals_enumeration(n, m, level_count, is_sampled, monkeypatch):
    if is_sampled:
        monkeypatch.setattr(statistics, "_MAX_FRIEDMAN_STATES", 0)
    values = np.random.default_rng(n).random((n, m)) ** np.arange(1, m + 1)
    ranks = stats.rankdata(np.floor(level_count * values), axis=1)
    sums = np.array(list(product(*map(permutations, ranks.tolist())))).sum(axis=1)
    expected = np.mean((sums**2).sum(axis=1) >= (ranks.sum(axis=0) ** 2).sum())
    p_value, critical_difference = run_friedman_test(ranks)
    assert p_value == pytest.approx(expected, abs=0.01 if is_sampled else 1e-12)
    assert np.mean(np.ptp(sums, axis=1) / n > critical_difference) <= 0.05


def test_critical_difference_equals_nemenyis_where_that_holds_the_level():
    # The upper 5% point of the range of four standard normals is 3.633.
    ranks = np.tile([1.0, 2, 3, 4], (14, 1))
    expected = 24.0**-13, 3.633 * (4 * 5 / (12 * 14)) ** 0.5
    assert run_friedman_test(ranks) == pytest.approx(expected, rel=1e-4, abs=0)
