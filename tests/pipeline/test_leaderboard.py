import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from kmresearch import init
from pipeline.mixtures import generate_gaussian_mixture
from pipeline.records import read_records
from pipeline.studies import leaderboard


def test_a_mixture_has_the_requested_gap_and_sizes():
    data = generate_gaussian_mixture("any", n=40_000, k=5, d=3, gap=6, sizes=10)
    distances = squareform(pdist([data.X[data.y == label].mean(axis=0) for label in range(5)]))
    assert np.median(np.sort(distances)[:, 1]) == pytest.approx(6, abs=0.15)
    assert np.bincount(data.y).max() / np.bincount(data.y).min() == pytest.approx(10, rel=0.01)


def test_the_stage_scales_seed_counts_and_skips_an_unavailable_dataset(empty_project, monkeypatch):
    monkeypatch.setattr(init, "METHODS", {name: init.METHODS[name] for name in ("random", "first")})
    levels = {"n": [50], "k": [2], "d": [2], "gap": [3], "sizes": [1]}
    multipliers, large = [{"factor": 0.5, "methods": ["first"]}], {"rows": 100, "factor": 0.25}
    leaderboard.main(["iris"], ["s1"], levels, 8, multipliers, large)
    assert read_records("leaderboard").groupby(["dataset", "method"]).size().to_dict() == {
        ("iris", "first"): 1,
        ("iris", "random"): 2,
        ("k2 d2 gap3 sizes1", "first"): 4,
        ("k2 d2 gap3 sizes1", "random"): 8,
    }
