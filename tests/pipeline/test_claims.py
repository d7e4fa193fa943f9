from itertools import product
from pathlib import Path

import numpy as np
import pytest

from kmresearch import to_markdown
from kmresearch.experiment.statistics import Estimate
from pipeline.claims.assessment import SOURCES, assess_claims
from pipeline.claims.rule import Check, decide_verdict
from pipeline.claims.tutorial import enumerate_partitions, find_optimal_partition
from pipeline.records import read_records
from pipeline.samples import bootstrap_sample
from pipeline.verdicts import tabulate_robust_verdicts

ESTIMATE = Estimate(2, 1.5, 3)
MET, NOT_MET = Check("", ESTIMATE, lower=1), Check("", ESTIMATE, upper=1)
UNDECIDED = Check("", ESTIMATE, lower=1.8)


@pytest.fixture(scope="module")
def assessments():
    return {source: assess_claims(source) for source in SOURCES}


def index_by_id(assessments):
    return {item.claim.id: item for items in assessments.values() for item in items}


@pytest.mark.parametrize(
    ("checks", "expected"),
    [
        ([MET, MET], "holds"),
        ([MET, NOT_MET], "partly"),
        ([MET, NOT_MET, UNDECIDED], "partly"),
        ([NOT_MET, MET._replace(is_context=True)], "fails"),
        ([MET, UNDECIDED._replace(is_context=True)], "holds"),
        ([MET, UNDECIDED], "inconclusive"),
        ([NOT_MET, UNDECIDED], "inconclusive"),
    ],
)
def test_verdict_rule(checks, expected):
    assert decide_verdict(checks) == expected


@pytest.mark.parametrize(
    ("estimate", "expected"),
    [
        ((9, 8.5, 9.5), "met"),
        ((9, 6, 12), "undecided"),  # merely covers the printed figure
        ((7, 6.5, 7.5), "not met"),
        ((9.9, 9.9, 9.9), "not met"),
        ((9, np.nan, np.nan), "undecided"),
    ],
)
def test_an_interval_must_lie_inside_the_required_range(estimate, expected):
    assert Check("", Estimate(*estimate), 8.1, 9.9).outcome == expected


def test_a_small_sample_has_no_interval_unless_it_is_exact():
    assert np.isnan(bootstrap_sample(np.ones(9))[1:]).all()
    assert (bootstrap_sample(np.ones(2), is_exact=True) == 1).all()


def test_exhaustive_search():
    # Stirling numbers of the second kind: S(6, 1) + S(6, 2) + S(6, 3) = 1 + 31 + 90.
    assert len(set(map(tuple, enumerate_partitions(6, 3)))) == 122
    points = np.array([(3, 3), (4, 10), (9, 6), (14, 8), (18, 11), (21, 7)])
    sse, labels = find_optimal_partition(points, 3)
    assert sse == pytest.approx(52) and list(labels) == [0, 0, 1, 1, 2, 2]


def test_every_claim_has_finite_checks(assessments):
    items = index_by_id(assessments)
    counts = {"S": 12, "W": 7, "D": 6, "T": 4}
    assert list(items) == [f"{s}{i + 1}" for s, count in counts.items() for i in range(count)]
    estimates = [c.estimate for item in items.values() for c in item.checks if not c.is_context]
    assert np.isfinite(estimates).all()


def test_a_reading_counts_only_for_the_claims_whose_inputs_it_changes(assessments):
    items = index_by_id(assessments)
    assert list(items["S12"].verdicts) == ["default"]
    assert list(items["D2"].verdicts) == ["default", "last-pass-uncounted"]
    assert "training-part-c1-exempt" in items["S6"].verdicts
    assert "training-part" not in items["S7"].verdicts
    excluded = [name for name, item in items.items() if "compression-uncounted" in item.verdicts]
    assert excluded == ["W2", "W3"]


def test_verdicts_on_stand_ins_are_marked(assessments):
    marked = {name for name, item in index_by_id(assessments).items() if item.uses_stand_in}
    assert marked - {"S10"} == {"S1", "S2", *(f"W{number}" for number in range(1, 8))}


@pytest.mark.parametrize(("factor", "expected"), [(0.01, "holds"), (100, "fails")])
def test_verdicts_follow_the_records(factor, expected):
    def read_scaled(name):
        runs = read_records(name).replace({"dataset": {"femto": "xjtu-sy"}})
        return runs.assign(n_iter=runs.n_iter * np.where(runs.method == "spatial", factor, 1))

    items = index_by_id({"spatial": assess_claims("spatial", read_scaled)})
    assert {items[name].verdict for name in ("S1", "S3", "S4", "S5", "S10", "S11")} == {expected}
    assert not items["S10"].uses_stand_in


@pytest.mark.parametrize("source", SOURCES)
def test_no_verdict_depends_on_seconds(assessments, source):
    def read_without_seconds(name):
        runs = read_records(name)
        return runs.assign(**dict.fromkeys(runs.filter(like="seconds"), np.nan))

    actual = [item.verdicts for item in assess_claims(source, read_without_seconds)]
    assert actual == [item.verdicts for item in assessments[source]]


@pytest.mark.parametrize(("source", "remainder"), list(product(SOURCES, range(3))))
def test_a_third_of_the_seeds_changes_no_verdict_except_to_inconclusive(
    assessments, source, remainder
):
    def read_third(name):
        runs = read_records(name)
        return runs[(runs.seed % 3 == remainder) | runs.get("deterministic", False)]

    for full, third in zip(assessments[source], assess_claims(source, read_third), strict=True):
        assert len({full.verdict, third.verdict} - {"inconclusive"}) <= 1, full.claim.id
        for reading, verdict in full.verdicts.items():
            assert {verdict, third.verdicts[reading]} != {"holds", "fails"}, full.claim.id


def test_the_readme_states_exactly_the_robust_verdicts(assessments):
    readme = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    assert to_markdown(tabulate_robust_verdicts(assessments)) in readme
