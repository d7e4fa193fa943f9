"""Variants of data sets, methods' options, and the distance counts."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kmresearch import init, load_dataset
from kmresearch.datasets import five_gaussians
from pipeline.distance_counts import count_dynamic_distances, measure_aria
from pipeline.runs import Method, run_methods
from pipeline.samples import add_derived_columns
from pipeline.variants import load_variant


def count_plain_lloyd_distances(X, centers):
    count, labels = 0, None
    while True:
        distances = cdist(X, centers)
        count += distances.size
        if np.array_equal(labels, labels := distances.argmin(axis=1)):
            return count
        centers = [X[labels == label].mean(axis=0) for label in range(len(centers))]


@pytest.mark.parametrize(
    ("name", "seeding_passes"), [("random", 0), ("k-means++-classic", 2), ("spatial", 2)]
)
def test_distance_counts_equal_those_of_plain_lloyd(name, seeding_passes):
    data = load_dataset("wine")
    runs = add_derived_columns(run_methods([Method(name)], data, range(3)).assign(dataset=""))
    starts = [init.METHODS[name](data.X, 3, seed) for seed in range(3)]
    expected = [178 * seeding_passes + count_plain_lloyd_distances(data.X, c) for c in starts]
    assert list(runs.distances) == expected


def test_aria_count_on_two_distinct_rows():
    # 20 antibodies are presented in generation 1, and 2 in generation 2. Two are stimulated in
    # each. A restart on two antibodies with k=2 takes two passes of 2 * 2 distances.
    X = np.repeat([[0.0], [9.0]], 10, axis=0)
    counts = measure_aria(X, 2, 0, generations=2, growth="none", restarts=3)
    assert counts["compression_distances"] == 20 * (20 + 2) + 1 + 20 * (2 + 2) + 1
    assert counts["init_distances"] - counts["compression_distances"] == 3 * 2 * 4


def test_dynamic_count_without_merges():
    assert count_dynamic_distances(np.eye(10), 4, 0) == 6 * 4 + 6  # all distances equal the limit


def test_default_options_do_not_change_a_label():
    assert Method("spatial", rule="first", exempt_c1=False).label == "spatial"
    assert Method("aria", weighted=True, growth="none").label == "aria growth=none weighted=True"
    assert Method("spatial", start_m="1.5k").resolve_options(4) == {"start_m": 6}
    with pytest.raises(ValueError, match="option of dynamic.*limit"):
        Method("dynamic", limits="fixed")


def test_generated_variants():
    variant = load_variant("five-gaussians:n=50:draw=2")
    assert np.array_equal(variant.X, five_gaussians(50, 2).X)
    with pytest.raises(ValueError, match="Unknown variant 'iris:test'"):
        load_variant("iris:test")


def test_each_seed_gets_its_own_draw():
    data = load_variant("overlapping-blobs:draw=each")
    redrawn = run_methods([Method("spatial")], data, range(5, 8))
    single = run_methods([Method("spatial")], load_variant("overlapping-blobs:draw=6"), range(1))
    assert list(redrawn.seed) == [5, 6, 7] and redrawn.sse.nunique() == 3
    assert redrawn.sse[1] == single.sse[0]


@pytest.mark.usefixtures("shared_data")
def test_parts_match_the_published_files():
    assert sorted(np.bincount(load_variant("wilt:training").y)) == [74, 4265]
    assert sorted(np.bincount(load_variant("wilt:test").y)) == [187, 313]
    assert load_variant("avila:training").X.max(axis=1).argmax() == 6619
    assert len(load_variant("avila:test").X) == 10437
