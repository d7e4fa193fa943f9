"""X-means, ISODATA and RPCL."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

import kmresearch as km
from kmresearch.selection.rpcl import update_units

CENTERS = [[0, 0], [12, 0], [0, 40], [60, 10], [75, 30]]
X = make_blobs(1000, centers=CENTERS, random_state=0)[0]
each_method = pytest.mark.parametrize("method", [km.x_means, km.isodata, km.rpcl])


@each_method
def test_finds_separated_clusters_deterministically(method):
    centers = method(X, 10, random_state=0)
    assert centers.shape == (5, 2) and cdist(CENTERS, centers).min(axis=1).max() < 0.3
    assert np.array_equal(centers, method(X, 10, random_state=0))


@each_method
@pytest.mark.parametrize("max_clusters", [1, 2, 3])
def test_respects_max_clusters_and_preserves_dtype(method, max_clusters):
    centers = method(np.float32(X), max_clusters, random_state=0)
    assert 1 <= len(centers) <= max_clusters and centers.dtype == np.float32


@each_method
@pytest.mark.filterwarnings("error")
def test_few_rows_or_few_distinct_rows(method):
    assert method([[1, 2]], random_state=0).tolist() == [[1, 2]]
    assert method([[1, 2]] * 30, random_state=0).tolist() == [[1, 2]]
    assert sorted(method([[0], [9]] * 30, random_state=0).tolist()) == [[0], [9]]


def test_x_means_does_not_split_a_spherical_gaussian():
    assert len(km.x_means(np.random.default_rng(0).normal(size=(1000, 3)), random_state=0)) == 1


def test_isodata_merges_by_distance():
    # Only the first two centers are within 15 of each other.
    centers = km.isodata(X, 10, random_state=0, min_distance=15, max_spread=np.inf)
    assert len(centers) == 4 and cdist([[6, 0]], centers).min() < 0.3


def test_isodata_drops_a_small_cluster_and_splits_a_wide_one():
    # The best two centers are the outlier and the mean of the other rows.
    rows = np.c_[[0.0] * 500 + [10.0] * 500 + [400.0]]
    centers = km.isodata(rows, 2, random_state=0, min_size=5, max_spread=3, min_distance=1)
    assert sorted(centers.ravel()) == pytest.approx([0, 5400 / 501])


def test_rpcl_pulls_the_winner_and_pushes_the_rival():
    # Win count times squared distance is 10, 4 and 25, so the nearest unit is the rival.
    units, win_counts = np.c_[[1.0, -2, 5]], np.array([10.0, 1, 1])
    update_units(np.zeros((1, 1)), units, win_counts, 0.5, 0.1)
    assert units.ravel() == pytest.approx([1.1, -1, 5])
    assert list(win_counts) == [10, 2, 1]


def test_rpcl_without_a_penalty_keeps_every_unit():
    assert len(km.rpcl(X, 10, random_state=0, penalty_rate=0)) == 10


@pytest.mark.parametrize("offset", [300, 1e3, 1e4, 1e5])
def test_rpcl_keeps_units_in_both_of_two_distant_groups(offset):
    rows = make_blobs(1500, centers=[[0, 0, 0], [0, 12, 0], [0, 0, 30]], random_state=0)[0]
    rows[:1395, 0] += offset
    for seed in range(4):
        # The three clusters of the large group have a center each, and the small group has one.
        distances = cdist(rows, km.rpcl(rows, 12, seed)).min(axis=1)
        assert distances[:1395].max() < 6 and distances[1395:].max() < 35


def test_rpcl_drops_a_unit_outside_the_float32_range():
    rows = np.random.default_rng(0).normal(size=(200, 2)).astype(np.float32)
    centers = km.rpcl(rows, 2, random_state=0, penalty_rate=0.05)
    assert centers == pytest.approx(rows.mean(axis=0, keepdims=True), abs=1e-5)


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        (km.x_means, "max_clusters", 0),
        (km.x_means, "max_clusters", 10**6),
        (km.isodata, "min_size", 0),
        (km.isodata, "max_spread", -1),
        (km.isodata, "min_distance", np.nan),
        (km.rpcl, "learning_rate", 2),
        (km.rpcl, "penalty_rate", 0.5),
        (km.rpcl, "rounds", "many"),
    ],
)
def test_invalid_parameter_is_named_in_the_error(method, name, value):
    with pytest.raises(ValueError, match=name):
        method(X, **{name: value})
