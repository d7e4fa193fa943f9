"""Large column offsets and fill values do not degrade an initializer."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from kmresearch import init, tutorial
from kmresearch.init.base import initialiser

BLOBS = make_blobs(400, 3, centers=6, random_state=0)[0]
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 400)
FILL_VALUE = 9.96921e36
OFFSETS = [1.7e9, 1712345678123456789.0, FILL_VALUE]
NAMES = [name for name in init.METHODS if name != "auto"]  # tests/search covers "auto".


def compute_sse(X, centers):
    return cdist(X, centers, "sqeuclidean").min(axis=1).sum()


def append_constant_column(value):
    return np.c_[BLOBS, np.full(len(BLOBS), value)]


def fill_most_rows(value):
    X = BLOBS.copy()
    X[np.arange(len(X)) % 5 < 3, 0] = value
    return X


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
def test_constant_column_does_not_change_the_centers(name, weights):
    expected = init.METHODS[name](append_constant_column(0), 6, 0, sample_weight=weights)
    for offset in OFFSETS:
        centers = init.METHODS[name](append_constant_column(offset), 6, 0, sample_weight=weights)
        np.testing.assert_allclose(centers - [0, 0, 0, offset], expected, atol=1e-9)


@pytest.mark.parametrize("name", ["first", "random", "k-means++", "k-means++-classic"])
@pytest.mark.parametrize("offset", OFFSETS)
def test_constant_column_does_not_change_sparse_centers(name, offset):
    expected = init.METHODS[name](append_constant_column(offset), 6, 0)
    centers = init.METHODS[name](csr_array(append_constant_column(offset)), 6, 0)
    np.testing.assert_array_equal(centers, expected)


# The means of a random partition mix both groups of rows, whatever the fill value.
@pytest.mark.parametrize("name", [name for name in NAMES if name != "random-partition"])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
def test_fill_value_gives_the_sse_of_a_moderate_value(name, weights):
    moderate, filled = (
        np.mean(
            [
                compute_sse(X, init.METHODS[name](X, 12, seed, sample_weight=weights))
                for seed in range(2)
            ]
        )
        for X in (fill_most_rows(1e4), fill_most_rows(FILL_VALUE))
    )
    assert filled < 1.25 * moderate


def test_fill_value_does_not_inflate_the_lloyd_tolerance():
    points, sses = np.random.default_rng(0).random((3000, 2)), []
    for value in 1.5, FILL_VALUE:
        X = np.c_[np.where(np.arange(3000) < 1600, value, 0), points]
        sses.append(
            np.mean([compute_sse(X, init.global_kmeans_plusplus(X, 30, seed)) for seed in range(3)])
        )
    assert sses[1] < 1.015 * sses[0]


def test_traces_ignore_a_constant_column():
    X, shifted = append_constant_column(0), append_constant_column(FILL_VALUE)
    for compute_points in (
        lambda X: init.aria_compress(X, 0).antibodies,
        lambda X: init.dynamic_trace(X, [0, 1, 2])[-1].centres,
        lambda X: init.spatial_trace(X, 4).centres,
        lambda X: tutorial.kmeans(X, 4)[-1].centres,
    ):
        np.testing.assert_allclose(
            compute_points(shifted) - [0, 0, 0, FILL_VALUE], compute_points(X)
        )


def test_spatial_restarts_terminate_with_a_fill_value():
    trace = init.spatial_trace(fill_most_rows(FILL_VALUE), 8, 0, rule="rejection", restart=True)
    assert np.sort(cdist(trace.centres, trace.centres))[:, 1].min() >= 3 * trace.d / trace.m


def test_user_function_receives_untranslated_data():
    select_origin = initialiser(lambda X, k, rng, weights: np.zeros((k, X.shape[1])))
    assert select_origin(append_constant_column(FILL_VALUE), 1).tolist() == [[0, 0, 0, 0]]
