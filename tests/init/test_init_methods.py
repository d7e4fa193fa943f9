"""Each initializer agrees with its definition."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from kmresearch import init
from kmresearch.engine import compute_sse, run_lloyd
from kmresearch.init.breathing import compute_second_errors
from kmresearch.init.kmeans_parallel import sample_candidates
from kmresearch.init.leader import select_leaders
from kmresearch.init.neighbors import compute_densities
from kmresearch.init.pnn_smoothing import merge_pairs

GRID = 10.0 * np.indices((4, 4)).reshape(2, -1).T
GRID_BLOBS = np.repeat(GRID, 40, axis=0) + np.random.default_rng(0).normal(size=(640, 2))


def sort_rows(rows):
    return np.array(sorted(map(tuple, rows)))


def compute_means(X, labels):
    return sort_rows([X[labels == label].mean(axis=0) for label in np.unique(labels)])


@pytest.mark.parametrize("name", ["breathing", "random-swap", "global-k-means++", "pnn-smoothing"])
def test_local_searches_find_every_cluster_of_a_grid(name):
    for seed in range(3):
        assert cdist(GRID, init.METHODS[name](GRID_BLOBS, 16, seed)).min(axis=1).max() < 2


@pytest.mark.parametrize(
    "name", ["genetic", "bradley-fayyad", "multi-sampling", "ainet", "k-means||", "density"]
)
def test_refining_methods_reach_lower_sse_than_random_rows(name):
    def compute_mean_sse(method):
        return np.mean(
            [run_lloyd(GRID_BLOBS, method(GRID_BLOBS, 16, seed)).sse for seed in range(10)]
        )

    assert compute_mean_sse(init.METHODS[name]) < 0.8 * compute_mean_sse(init.METHODS["random"])


@pytest.mark.parametrize(
    ("name", "option"),
    [("bee-colony", "cycles"), ("genetic", "generations"), ("mini-batch", "steps")],
)
def test_more_iterations_lower_the_sse(name, option):
    short, long = (init.METHODS[name](GRID_BLOBS, 16, 0, **{option: count}) for count in (1, 50))
    assert compute_sse(GRID_BLOBS, long, None) < compute_sse(GRID_BLOBS, short, None)


def test_breathing_improves_on_kmeans_plusplus():
    X = np.random.default_rng(0).random((1000, 2))
    start = run_lloyd(X, init.METHODS["k-means++"](X, 100, 0))
    assert compute_sse(X, init.breathing(X, 100, 0), None) < 0.98 * start.sse


def test_maximin_selects_the_farthest_row():
    centers = init.maximin(GRID_BLOBS, 6, 0)
    for count in range(1, 6):
        farthest = cdist(GRID_BLOBS, centers[:count]).min(axis=1).argmax()
        assert np.array_equal(centers[count], GRID_BLOBS[farthest])


def test_random_partition_returns_means_of_equal_sized_clusters():
    centers = init.random_partition(np.eye(12), 3, 0)
    assert set(centers.flat) == {0, 0.25} and (centers.sum(axis=0) == 0.25).all()


def test_var_part_splits_on_the_column_of_largest_variance():
    X = [(0, 0), (1, 6), (20, 0), (22, 1), (24, 2)]
    assert sort_rows(init.var_part(X, 3)).tolist() == [[0, 0], [1, 6], [22, 1]]


@pytest.mark.parametrize("d", [5, 120])
def test_pca_part_splits_on_the_first_principal_axis(d):
    X = np.random.default_rng(0).normal(size=(200, d))
    sides = PCA(1, svd_solver="full").fit_transform(X)[:, 0] > 0
    np.testing.assert_allclose(sort_rows(init.pca_part(X, 2)), compute_means(X, sides))


@pytest.mark.parametrize("k", [1, 7, 150])
def test_pair_merging_equals_ward_linkage(k):
    X = np.random.default_rng(0).normal(size=(200, 3))
    labels = fcluster(linkage(X, "ward"), k, "maxclust")
    np.testing.assert_allclose(sort_rows(merge_pairs(X, np.ones(200), k)), compute_means(X, labels))


def test_select_leaders_assigns_the_first_leader_within_the_radius():
    rows, labels = select_leaders(np.array([[0.0], [3], [2], [4], [9], [1]]), 2.0, 3)
    assert rows.tolist() == [0, 1, 4] and labels.tolist() == [0, 1, 0, 1, 2, -1]


def test_leader_returns_the_largest_clusters():
    X = np.c_[[0, 100, 101, 102, 200, 300, 301, 400, 500]]
    assert init.leader(X, 2).tolist() == [[101], [300.5]]


def test_densities_equal_brute_force():
    weights = np.random.default_rng(0).random(640)
    expected = (cdist(GRID, GRID_BLOBS) <= 9) @ weights
    np.testing.assert_allclose(compute_densities(GRID_BLOBS, weights, GRID, 9.0), expected)


def test_second_errors_exclude_the_assigned_center():
    all_errors = cdist(GRID_BLOBS, GRID_BLOBS[::30], "sqeuclidean")
    errors = compute_second_errors(
        GRID_BLOBS, GRID_BLOBS[::30], all_errors.argmin(axis=1).astype(np.int32)
    )
    np.testing.assert_allclose(errors, np.sort(all_errors)[:, 1])


def test_cao_equals_reference_implementation():
    X = GRID_BLOBS[::5] * [1, 0.7]
    distances = cdist(X, X)
    sets = [set(np.flatnonzero(row <= distances.mean())) for row in distances]
    cohesion = [sum(y <= x for y in sets) / sum(bool(y & x) for y in sets) for x in sets]
    rows = []
    for x in sorted(range(len(X)), key=lambda x: -cohesion[x]):
        if all(len(sets[x] & sets[y]) / len(sets[x] | sets[y]) < 0.5 for y in rows):
            rows.append(x)
    assert len(rows) > 2 and np.array_equal(init.cao(X, len(rows)), X[rows])


def test_candidates_are_sampled_in_proportion_to_cost():
    costs = np.tile([0.0, 1.0, 3.0], 10_000)
    rows = sample_candidates(costs, costs.sum(), 4000, np.random.default_rng(0))
    assert np.bincount(rows % 3) == pytest.approx([0, 1000, 3000], rel=0.1)


@pytest.mark.parametrize(("name", "max_rows"), [("cao", 10_000), ("density", 50_000)])
def test_quadratic_methods_reject_too_many_rows(name, max_rows):
    with pytest.raises(ValueError, match=f"at most {max_rows:,} rows"):
        init.METHODS[name](np.c_[: max_rows + 1], 2)


@pytest.mark.parametrize("d", [3, 200], ids=["brute force", "assign_labels"])
def test_mini_batch_equals_reference_implementation(d):
    X, rng = np.random.default_rng(1).normal(size=(90, d)), np.random.default_rng(0)
    centers, counts = X[rng.choice(90, 4, replace=False)], np.zeros(4)
    for batch in X[rng.choice(90, 5 * 20)].reshape(5, 20, d):
        labels = ((batch[:, None] - centers) ** 2).sum(axis=2).argmin(axis=1)
        for row, label in zip(batch, labels, strict=True):
            counts[label] += 1
            centers[label] += (row - centers[label]) / counts[label]
    assert np.allclose(init.mini_batch(X, 4, 0, batch_size=20, steps=5), centers)
