"""Initializers on Dask: duplicate rows, options, offsets and fill values."""

from functools import partial

import dask.array as da
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

import kmresearch as km
from kmresearch.distributed import BlockCollection, get_initializer

INITS = ["auto", "random", "k-means||", "spatial"]
BLOBS = make_blobs(3000, 5, centers=10, random_state=0)[0]


def load_blocks(rows, chunk_size, weights=None):
    blocks = BlockCollection(da.from_array(rows, (chunk_size, -1)), weights)
    blocks.load_blocks()
    return blocks


def fit_model(rows, n_clusters, **options):
    return km.KMeans(n_clusters, random_state=0, **options).fit(da.from_array(rows, (700, -1)))


@pytest.mark.parametrize(("outlier_weight", "expected"), [(1, 1 / 10), (9, 1 / 2)])
def test_random_resamples_a_duplicate_in_proportion_to_weight(outlier_weight, expected):
    rows = np.c_[[0.0] * 990 + [*range(1, 10), 1000]]
    blocks, rng = load_blocks(rows, 199, [1] * 999 + [outlier_weight]), np.random.default_rng(0)
    centers = np.array(
        [get_initializer(km.init.METHODS["random"])(blocks, 2, rng)[:, 0] for _ in range(400)]
    )
    assert (centers[:, 0] != centers[:, 1]).all()
    assert (centers == 1000).any(axis=1).mean() == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("init", [*INITS, partial(km.init.kmeans_parallel, rounds=1)])
def test_centers_are_distinct_if_enough_rows_are(init):
    blocks = load_blocks(np.c_[[0.0] * 900 + [1, 2, 3, 1000] * 25], 300)
    initialize = get_initializer(km.init.METHODS.get(init, init))
    for seed in range(10):
        centers = initialize(blocks, 5, np.random.default_rng(seed))
        assert sorted(centers[:, 0]) == [0, 1, 2, 3, 1000]


def test_effort_applies_to_every_form_of_auto():
    expected = fit_model(BLOBS, 40, effort=3).inertia_
    assert expected < fit_model(BLOBS, 40, effort=0).inertia_
    assert fit_model(BLOBS, 40, init=km.init.auto, effort=3).inertia_ == expected
    assert fit_model(BLOBS, 40, init=partial(km.init.auto), effort=3).inertia_ == expected
    assert fit_model(BLOBS, 40, init=partial(km.init.auto, effort=3)).inertia_ == expected


def test_kmeans_parallel_options_apply(monkeypatch):
    blocks, candidate_counts = load_blocks(BLOBS, 700), []

    def record_count(candidates, masses, k, rng):
        candidate_counts.append(len(candidates))
        return candidates

    monkeypatch.setattr("kmresearch.distributed.initializers.cluster_candidates", record_count)
    init = partial(km.init.kmeans_parallel, rounds=2, oversampling=30)
    get_initializer(init)(blocks, 5, np.random.default_rng(0))
    assert candidate_counts == [pytest.approx(2 * 30 * 5, rel=0.2)]


@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("value", [1712345678123456789.0, 9.96921e36])
def test_constant_column_does_not_change_the_sse(init, dtype, value):
    expected = fit_model(BLOBS.astype(dtype), 10, init=init).inertia_
    rows = np.c_[BLOBS, np.full(len(BLOBS), value)].astype(dtype)
    assert fit_model(rows, 10, init=init).inertia_ == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize("value", [1.7e18, 9.96921e36])
def test_fill_value_in_most_rows_acts_as_a_moderate_offset(init, value):
    rows, moderate = BLOBS.copy(), BLOBS.copy()
    rows[:1600, 0], moderate[:1600, 0] = value, 1e6
    model = fit_model(rows, 20, init=init)
    assert model.inertia_ == pytest.approx(fit_model(moderate, 20, init=init).inertia_, rel=1e-3)
    errors = cdist(rows, model.cluster_centers_, "sqeuclidean").min(axis=1)
    assert model.inertia_ == pytest.approx(errors.sum())
