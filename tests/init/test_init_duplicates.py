"""Duplicate rows do not bias an initializer toward outliers."""

import importlib

import numpy as np
import pytest
from scipy.sparse import csr_array

from kmresearch import init
from kmresearch.engine import run_lloyd
from kmresearch.init.base import initialiser
from kmresearch.init.distinct import sample_distinct_rows

MOSTLY_ZERO = np.c_[[0.0] * 990 + [*range(1, 10), 1000]]


@initialiser
def sample_any_rows(X, k, rng, weights):
    return X[rng.integers(len(X), size=k)]


@pytest.mark.parametrize(
    "initialize",
    [
        lambda seed: init.random(MOSTLY_ZERO, 2, seed),
        lambda seed: init.random(csr_array(MOSTLY_ZERO), 2, seed),
        lambda seed: sample_any_rows(MOSTLY_ZERO, 2, seed),
        lambda seed: MOSTLY_ZERO[
            sample_distinct_rows(MOSTLY_ZERO, 2, np.random.default_rng(seed), None)
        ],
    ],
    ids=["dense", "sparse", "user function", "sample_distinct_rows"],
)
def test_outlier_is_as_likely_as_any_other_rare_row(initialize):
    starts = [initialize(seed) for seed in range(400)]
    assert all(start[0] != start[1] for start in starts)
    assert np.mean([1000 in start for start in starts]) == pytest.approx(1 / 10, abs=0.04)


def test_duplicate_is_resampled_in_proportion_to_weight():
    weights = np.where(MOSTLY_ZERO[:, 0] == 1, 9.0, 1.0)  # Half of the nonzero rows' weight.
    starts = [init.random(MOSTLY_ZERO, 2, seed, sample_weight=weights) for seed in range(400)]
    assert np.mean([1 in start for start in starts]) == pytest.approx(1 / 2, abs=0.07)


def test_random_partition_resamples_equal_means():
    # About 100 / e**1.1 = 33 means are 0, so each of the 110 rare rows is used in 30% of seeds.
    X = np.r_[np.zeros((19_890, 1)), np.c_[1:110], [[1000]]]
    starts = [init.random_partition(X, 100, seed) for seed in range(40)]
    assert np.mean([1000 in start for start in starts]) < 0.6


@pytest.mark.parametrize("container", [np.asarray, csr_array])
def test_first_finds_distinct_rows_at_any_index(container):
    assert init.first(container(np.c_[[0] * 50_000 + [1, 100]]), 2).tolist() == [[0], [1]]


@pytest.mark.parametrize(
    ("name", "module_name"),
    [
        ("genetic", "genetic"),
        ("random-swap", "random_swap"),
        ("bradley-fayyad", "bradley_fayyad"),
        ("multi-sampling", "bradley_fayyad"),
        ("aria", "restarts"),
        ("ainet", "restarts"),
    ],
)
@pytest.mark.parametrize("weights", [None, np.linspace(1, 2, 1000)], ids=["unweighted", "weighted"])
def test_inner_lloyd_runs_start_from_distinct_centers(name, module_name, weights, monkeypatch):
    missing_counts = []

    def run_checked_lloyd(X, centers, *arguments, **options):
        missing_counts.append(min(3, len(np.unique(X))) - len(np.unique(centers)))
        return run_lloyd(X, centers, *arguments, **options)

    module = importlib.import_module(f"kmresearch.init.{module_name}")
    monkeypatch.setattr(module, "run_lloyd", run_checked_lloyd)
    init.METHODS[name](MOSTLY_ZERO, 3, 0, sample_weight=weights)
    assert max(missing_counts) == 0


@pytest.mark.parametrize("name", ["dynamic", "mini-batch", "bee-colony"])
def test_methods_return_distinct_centers_before_the_decorator(name):
    method = init.METHODS[name].__wrapped__
    for seed in range(5):
        assert len(np.unique(method(MOSTLY_ZERO, 11, np.random.default_rng(seed), None))) == 11


def test_deterministic_method_ignores_the_seed_when_replacing_duplicates():
    repeat_first_row = initialiser(lambda X, k, rng, weights: X[[0] * k])
    for seed in range(5):
        assert repeat_first_row(MOSTLY_ZERO, 3, seed).tolist() == [[0], [1000], [9]]
