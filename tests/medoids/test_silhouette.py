import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn import metrics

import kmresearch as km

PAIRS = np.array([[0.0], [1], [10], [11]])


def make_blobs(n, d, k, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(n) % k)
    return rng.normal(size=(n, d)) + rng.normal(size=(k, d))[labels], labels


def compute_reference(X, labels, metric="euclidean"):
    """Apply scikit-learn to SciPy's distances, which have no cancellation error."""
    return metrics.silhouette_samples(cdist(X, X, metric), labels, metric="precomputed")


def assert_close(actual, expected, tolerance=1e-12):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def test_two_pairs():
    assert km.silhouette_score(PAIRS, [0, 0, 1, 1]) == pytest.approx(0.899749, abs=1e-6)


@pytest.mark.parametrize("min_rows", [3, 256])
def test_every_remainder_of_rows_columns_and_clusters(min_rows):
    for extra in range(66):
        n = min_rows + extra
        X, labels = make_blobs(n, 1 + extra % 19, min(2 + extra % 35, n - 1), extra)
        assert_close(km.silhouette_samples(X, labels), compute_reference(X, labels))


def test_every_cluster_size_in_float32():
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(70), np.arange(1, 71)))
    X = make_blobs(len(labels), 41, 5)[0]
    expected = compute_reference(X, labels)
    assert_close(km.silhouette_samples(X, labels), expected, 1e-6)
    assert_close(km.silhouette_samples(X, labels, rows=slice(1, None)), expected[1:], 1e-6)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize(("n", "d", "tolerance"), [(700, 5, 1e-12), (1200, 150, 1e-6)])
def test_equals_scikit_learn(metric, n, d, tolerance):
    X, labels = make_blobs(n, d, 3)
    X[5] = 0
    expected = metrics.silhouette_samples(X, labels, metric=metric)
    assert_close(km.silhouette_samples(X, labels, metric=metric), expected, tolerance)


@pytest.mark.parametrize("scale", [1e-120, 1.0, 1e120])
@pytest.mark.parametrize("d", [2, 200])
def test_tight_clusters_far_from_each_other_and_from_the_origin(scale, d):
    X, labels = make_blobs(1100, d, 6)
    X = (X + np.array([1e9, 1e9, -1e9, -1e9, 3e9, 3e9])[labels, None]) * scale
    assert_close(km.silhouette_samples(X, labels), compute_reference(X, labels), 1e-6)


def test_extreme_outlier_does_not_underflow_other_rows():
    X, labels = make_blobs(1100, 200, 3)
    X[0], labels[0] = 1e60, 3
    assert_close(km.silhouette_samples(X, labels), compute_reference(X, labels), 1e-6)


@pytest.mark.parametrize("value", [1.7e9, 1712345678123456789.0, 9.96921e36])
@pytest.mark.parametrize("row_count", [600, 1100], ids=["fill value", "constant column"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_offsets_and_fill_values_in_the_float32_path(value, row_count, dtype):
    X, labels = make_blobs(1100, 200, 3)
    X[:row_count, 0] = value
    labels[:row_count] += 3
    assert_close(
        km.silhouette_samples(X.astype(dtype), labels),
        compute_reference(X.astype(dtype), labels),
        1e-6,
    )


def test_singletons_and_identical_rows_score_zero():
    assert_close(km.silhouette_samples([[0], [1], [5]], [0, 0, 1]), [0.8, 0.75, 0])
    assert_close(km.silhouette_samples(np.ones((4, 2)), [0, 0, 1, 1]), 0)


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "b", "a", "a"],
        [-1, -1, 10**12, 10**12],
        [1, 1, "1", "1"],
        [(0, 1), (0, 1), (1, 0), (1, 0)],
        np.array([0.5, 0.5, 0.25, 0.25]),
        np.array([True, True, False, False]),
        np.array([[0], [0], [1], [1]]),
        pd.Series(["x", "x", "y", "y"], index=[3, 2, 1, 0], dtype="category"),
    ],
)
def test_labels_of_any_type(labels):
    assert km.silhouette_score(PAIRS, labels) == pytest.approx(0.899749, abs=1e-6)


@pytest.mark.parametrize("rows", [[7, 7, -1, 0], [], np.arange(300) % 3 == 0, range(5, 290)])
def test_selected_rows_are_measured_against_all(rows):
    X, labels = make_blobs(300, 3, 4)
    assert_close(
        km.silhouette_samples(X, labels, rows=rows), compute_reference(X, labels)[list(rows)]
    )


def test_sample_weights_every_cluster_by_its_size():
    X, labels = np.repeat([[0.0], [5], [9]], [997, 2, 1], axis=0), np.repeat([0, 1, 2], [997, 2, 1])
    assert km.silhouette_score(X, labels, sample_size=10) == pytest.approx(0.999)


def test_sample_is_accurate_and_reproducible():
    X, labels = make_blobs(2000, 3, 4)
    first, second = (km.silhouette_score(X, labels, sample_size=500, random_state=1) for _ in "ab")
    assert first == second == pytest.approx(metrics.silhouette_score(X, labels), abs=0.03)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_same_bits_at_any_thread_count(dtype):
    X, labels = make_blobs(9000, 4, 3)
    results = set()
    for thread_count in 1, 2, 8:
        with km.thread_limit(thread_count):
            results.add(km.silhouette_samples(X.astype(dtype), labels).tobytes())
    assert len(results) == 1


@pytest.mark.parametrize("k", [2, 500, 5000])
def test_memory_is_linear_in_row_count(k):
    X, labels = make_blobs(10_000, 2, k)
    km.silhouette_score(PAIRS, [0, 0, 1, 1])
    tracemalloc.start()
    km.silhouette_score(X, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * len(X)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"labels": [0, 0, 0, 0]}, "at least 2 clusters"),
        ({"labels": [0, 1, 2, 3]}, "fewer clusters than rows"),
        ({"labels": [0, 1]}, "length 2, expected 4"),
        ({"labels": [0, 0, None, 1]}, "missing at row 2"),
        ({"labels": np.array([0, np.nan, 1, 1])}, "missing at row 1"),
        ({"labels": [[0, 1]] * 4}, "one number or string"),
        ({"X": [[0], [np.nan], [1], [2]]}, "row 1, column 0"),
        ({"rows": [4]}, "row indices"),
        ({"rows": [0.5]}, "row indices"),
        ({"rows": 1}, "one-dimensional"),
        ({"metric": "cosin"}, "Did you mean 'cosine'"),
    ],
)
def test_bad_input(overrides, message):
    with pytest.raises(ValueError, match=message):
        km.silhouette_samples(**{"X": PAIRS, "labels": [0, 0, 1, 1], **overrides})


def test_operation_limit_is_enforced():
    with pytest.raises(ValueError, match="sample_size"):
        km.silhouette_score(np.zeros((2_000_000, 1)), np.arange(2_000_000) % 2)
