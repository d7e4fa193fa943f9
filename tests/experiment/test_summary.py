from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kmresearch.experiment import rank_methods, summarize


def make_runs(dataset="d", k=2, **methods):
    """Return runs with the given SSEs, each of which took two seconds."""
    rows = [(name, *run) for name, sse in methods.items() for run in enumerate(sse)]
    runs = pd.DataFrame(rows, columns=["method", "seed", "sse"])
    return runs.assign(dataset=dataset, k=k, init_seconds=0.5, lloyd_seconds=1.5)


def summarize_sse(baseline=None, **methods):
    return summarize(make_runs(**methods), baseline).set_index("method")


def test_means_intervals_and_time_to_the_best():
    sse = [100, 100.05, 110, 130]
    rows = summarize_sse(a=sse, b=[101, 102])
    a, b = rows.loc["a"], rows.loc["b"]
    low, high = stats.ttest_1samp(sse, 0).confidence_interval()
    assert (a.sse - a.sse_ci, a.sse + a.sse_ci) == pytest.approx((low, high))
    assert (a.excess, a.success, a.seconds_to_best) == pytest.approx((10.0125, 0.5, 4))
    assert (a.success_low, a.success_high) == pytest.approx(stats.binomtest(2, 4).proportion_ci())
    assert (b.excess, b.success, b.seconds_to_best) == pytest.approx((1.5, 0, np.inf))


def test_excess_over_zero_sse():
    rows = summarize_sse(a=[0.0, 0.0], b=[0.0, 1.0])
    assert rows.excess.tolist() == [0, np.inf]
    assert rows.success.tolist() == [1, 0.5]


def test_failures_are_shown_and_count_against_success():
    rows = summarize_sse("a", a=[1, np.nan, 2, np.nan], b=[np.nan] * 4)
    assert rows.failures.tolist() == [2, 4]
    assert rows.success.tolist() == [0.25, 0]
    assert rows.loc["b", ["sse", "effect", "p_holm"]].isna().all()


def test_effect_is_the_mean_sign_over_all_pairs():
    a, b = [1, 2, 2, 5], [2, 3, 6]
    expected = np.sign(np.subtract.outer(b, a)).mean()
    assert summarize_sse("b", a=a, b=b).effect["a"] == pytest.approx(expected)
    runs = make_runs(a=a, b=b).assign(ari=lambda runs: runs.sse / 10)
    assert summarize(runs, "b", score="ari").effect[0] == pytest.approx(-expected)


def test_repeats_of_a_deterministic_method_count_once():
    random_sse = [1, 2, 3, 5, 6, 7, 8, 9, 10, 11]
    few, many = (summarize_sse("b", a=[4] * repeats, b=random_sse).loc["a"] for repeats in (2, 500))
    assert many.deterministic and many.sse_ci == 0
    assert few.p_value == many.p_value == pytest.approx(2 * (1 + 10 + 45 + 120) / 1024)
    swapped = summarize_sse("a", a=[4, 4], b=random_sse).loc["b"]
    assert (few.effect, swapped.effect, swapped.p_value) == (0.4, -0.4, few.p_value)
    both = summarize_sse("b", a=[4] * 50, b=[5] * 50).loc["a"]
    assert both.effect == 1 and np.isnan(both.p_value)


def test_different_starts_with_equal_sse_are_not_deterministic():
    runs = make_runs(a=[4, 4, 4]).assign(start=["x", "y", "z"])
    assert not summarize(runs).deterministic[0]


def test_rounding_error_is_not_a_difference():
    row = summarize_sse("b", a=[1, 1 + 1e-15] * 50, b=[1 + 2e-15, 1 + 3e-15] * 50).loc["a"]
    assert (row.effect, row.p_value) == (0, 1)


def test_duplicate_runs_count_once_and_conflicting_runs_raise():
    runs = make_runs(a=[1, 2, 3])
    assert summarize(pd.concat([make_runs(a=[np.nan]), runs, runs])).equals(summarize(runs))
    with pytest.raises(ValueError, match="rename"):
        summarize(pd.concat([runs, make_runs(a=[9])]))


def test_each_k_has_its_own_best():
    summary = summarize(pd.concat([make_runs(k=2, a=[10, 12]), make_runs(k=3, a=[5, 6])]))
    assert summary.excess.tolist() == pytest.approx([10, 10])


def test_tied_samples_get_the_exact_p_value():
    runs = make_runs(a=[1] * 30, b=[1] * 26 + [2] * 4).assign(start=range(60))
    # All four high values fall in one method or the other.
    assert summarize(runs, "a").p_value[1] == pytest.approx(2 * comb(30, 4) / comb(60, 4))


def test_single_runs_have_no_interval_and_no_significance():
    row = summarize_sse("b", a=[1], b=[2]).loc["a"]
    assert (row.effect, row.p_value, row.success_low) == pytest.approx((1, 1, 0.025))
    assert np.isnan(row.sse_ci)


def test_intermittent_failures_make_success_uncertain():
    row = summarize_sse(a=[1, 1, np.nan, 1]).loc["a"]
    expected = stats.binomtest(3, 4).proportion_ci()
    assert (row.success_low, row.success_high) == pytest.approx(expected)


def test_holm_controls_the_familywise_error_rate():
    rng, trial_count = np.random.default_rng(1), 40
    raw_count = corrected_count = 0
    for _ in range(trial_count):
        summary = summarize_sse("m0", **{f"m{i}": rng.lognormal(size=20) for i in range(12)})
        raw_count += summary.p_value.min() <= 0.05
        corrected_count += summary.p_holm.min() <= 0.05
    assert (
        stats.binomtest(int(corrected_count), trial_count, 0.05, alternative="greater").pvalue
        > 0.05
    )
    assert stats.binomtest(int(raw_count), trial_count, 0.05, alternative="greater").pvalue < 0.05


def test_ranks_and_friedman():
    runs = pd.concat(make_runs(f"d{i}", a=[1, 2], b=[3, 4], c=[5, 6], d=[7, 8]) for i in range(14))
    ranking = rank_methods(runs)
    assert ranking.mean_ranks.to_dict() == {"a": 1, "b": 2, "c": 3, "d": 4}
    assert ranking.p_value == pytest.approx(
        24.0**-13, abs=0, rel=1e-9
    )  # 13 rankings equal the first
    assert ranking.critical_difference == pytest.approx(2.569 * (20 / 84) ** 0.5, abs=1e-3)
    assert rank_methods(runs[runs.method < "c"]).p_value == pytest.approx(2 / 2**14)


def test_methods_within_tolerance_of_the_minimum_tie():
    runs = make_runs(a=[100], b=[100.05], c=[101])
    assert rank_methods(runs).mean_ranks.tolist() == [1.5, 1.5, 3]
    assert rank_methods(runs, tolerance=0).mean_ranks.tolist() == [1, 2, 3]


def test_ranks_average_ties_penalize_failures_and_count_a_data_set_once():
    runs = pd.concat(make_runs(k=k, a=[1, np.nan], b=[2, 4], c=[3, 3], d=[np.nan]) for k in (2, 3))
    assert rank_methods(runs).ranks.to_numpy().tolist() == [[3, 1.5, 1.5, 4]]
    assert rank_methods(make_runs(a=[1], b=[1], c=[1])).p_value == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda runs: summarize(runs, "randon"), "random"),
        (lambda runs: summarize(runs[:0]), "compare"),
        (lambda runs: summarize(runs, score="ari"), "no ari"),
        (lambda runs: summarize(runs, confidence=95), "between 0 and 1"),
        (lambda runs: rank_methods(runs[:1]), "two methods"),
        (lambda runs: rank_methods(pd.concat([runs, make_runs("e", a=[1])])), "no runs on"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(make_runs(a=[1, 2], random=[3, 4]))
