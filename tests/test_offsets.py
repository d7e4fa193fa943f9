"""Large offsets and fill values change neither the SSE of a fit nor its cost."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs

import kmresearch as km
from kmresearch.engine import remove_offsets

BLOBS = make_blobs(3000, 5, centers=10, random_state=0)[0]
BEST_SSE = 14_634.10
TIMESTAMP, FILL_VALUE = 1712345678123456789.0, 9.96921e36
CONTAINERS = [np.asarray, sparse.csr_array]


def append_column(X, value):
    return np.c_[X, np.full(len(X), value, X.dtype)]


def recompute_sse(X, model):
    return ((X.astype(float) - model.cluster_centers_[model.labels_]) ** 2).sum()


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("offset", [1.7e9, TIMESTAMP, FILL_VALUE, -FILL_VALUE])
def test_constant_column_keeps_the_best_sse(offset, dtype, container):
    X = append_column(BLOBS.astype(dtype), offset)
    model = km.KMeans(10, random_state=0).fit(container(X))
    assert model.inertia_ == pytest.approx(BEST_SSE, abs=0.01)
    assert recompute_sse(X, model) == pytest.approx(model.inertia_)
    assert -model.score(container(X)) == pytest.approx(model.inertia_)
    assert_array_equal(model.predict(container(X)), model.labels_)
    assert (model.transform(container(X)).min(axis=1) ** 2).sum() == pytest.approx(BEST_SSE, 1e-5)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("fill_value", [1e12, TIMESTAMP, -FILL_VALUE])
@pytest.mark.parametrize("row_count", [5, 1600, 2990])
def test_fill_value_gives_the_sse_of_a_moderate_one(row_count, fill_value, container):
    """At 1e4, no cluster mixes filled and other rows, and float64 has digits to spare."""
    X, moderate = BLOBS.copy(), BLOBS.copy()
    X[:row_count, 0], moderate[:row_count, 0] = fill_value, 1e4
    model = km.KMeans(20, random_state=0).fit(container(X))
    assert model.inertia_ == pytest.approx(
        km.KMeans(20, random_state=0).fit(moderate).inertia_, 0.01
    )
    plain = km.KMeans(20, init="k-means++", random_state=0).fit(container(X))
    assert model.inertia_ <= plain.inertia_ * (1 + 1e-12)
    assert recompute_sse(X, model) == pytest.approx(model.inertia_)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("weights", [None, [0.1, 0.7, 0.1, 0.3, 0.3, 0.3]])
def test_lloyd_is_exact_from_centers_between_fill_values_and_data(weights, container):
    X = np.c_[[FILL_VALUE] * 3 + [1, 2, 3], [1, 2, 3, 5, 5, 5], [TIMESTAMP] * 6]
    start = [[FILL_VALUE / 1.7, 0, TIMESTAMP], [FILL_VALUE / 3.1, 0, TIMESTAMP]]
    model = km.KMeans(2, init=start).fit(container(X), sample_weight=weights)
    assert_allclose(model.cluster_centers_, [[FILL_VALUE, 2, TIMESTAMP], [2, 5, TIMESTAMP]], 1e-14)
    assert model.inertia_ == pytest.approx(4 if weights is None else 0.8)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("init", ["auto", "k-means++", "random"])
@pytest.mark.parametrize("constant", [1e200, -np.finfo(float).max])
def test_constant_column_can_exceed_the_magnitude_limit(constant, init, container):
    X = container(append_column(BLOBS, constant))
    model, expected = (km.KMeans(10, init=init, random_state=0).fit(rows) for rows in (X, BLOBS))
    assert model.inertia_ == pytest.approx(expected.inertia_)
    assert_array_equal(model.predict(X), expected.labels_)
    assert_allclose(model.transform(X), expected.transform(BLOBS), 1e-6)


@pytest.mark.parametrize("weight", [1e-40, 1e-80])
def test_negligible_weight_does_not_affect_the_handling_of_a_fill_value(weight):
    X, weights = BLOBS.copy(), np.append(np.ones(2999), weight)
    X[:1600, 0] = FILL_VALUE
    expected = km.KMeans(40, random_state=0).fit(X[:-1]).inertia_
    model = km.KMeans(40, random_state=0).fit(X, sample_weight=weights)
    assert model.inertia_ == pytest.approx(expected, 0.01)


def test_sparse_timestamp_is_removed_if_one_row_lacks_it():
    X = append_column(BLOBS, 1.7e9)
    X[0, -1] = 0
    translated, offsets = remove_offsets(sparse.csr_array(X))
    assert translated.has_canonical_format and translated[:, [-1]].nnz == 1
    assert_array_equal(translated.toarray() + offsets, X)
    expected = km.KMeans(10, random_state=0).fit(BLOBS[1:]).inertia_
    assert km.KMeans(11, random_state=0).fit(sparse.csr_array(X)).inertia_ == pytest.approx(
        expected
    )


def test_sparse_rows_that_differ_by_a_tiny_fraction_of_their_norm():
    groups = np.arange(3000) // 1000
    X = np.c_[BLOBS, 1e12 * np.eye(3)[groups]]
    expected = km.KMeans(30, random_state=0).fit(np.c_[BLOBS, 1e3 * np.eye(3)[groups]]).inertia_
    model = km.KMeans(30, random_state=0).fit(sparse.csr_array(X))
    assert model.inertia_ == pytest.approx(expected, 0.005)


@pytest.mark.parametrize("container", CONTAINERS)
def test_only_lossless_offsets_are_removed(container):
    X = np.c_[TIMESTAMP + 256 * np.arange(100), np.full(100, 1e15), BLOBS[:100]]
    X[1, 1] = 0.001  # Not among the sampled rows, and lost in a subtraction of 1e15.
    translated, offsets = remove_offsets(container(X))
    assert offsets.tolist() == [TIMESTAMP, 0, 0, 0, 0, 0, 0]
    assert_array_equal(sparse.csr_array(translated).toarray() + offsets, X)


@st.composite
def generate_problem(draw):
    """Return data on a grid of 1/8, with or without clusters, and a k."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    n, d = draw(st.sampled_from([30, 200, 900, 10_000])), draw(st.integers(1, 6))
    means = rng.normal(size=(6, d)) * draw(st.sampled_from([0, 3, 30]))
    X = means[rng.integers(6, size=n)] + rng.standard_t(4, (n, d))
    return np.round(8 * X) / 8, draw(st.integers(1, 12))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    generate_problem(),
    st.floats(allow_nan=False, allow_infinity=False),
    st.integers(-(2**36), 2**36),
)
def test_sse_is_invariant_under_constant_columns_and_shifts(problem, constant, shift):
    X, k = problem
    expected = km.KMeans(k, random_state=0).fit(X).inertia_
    for changed in append_column(X, constant), np.insert(X, 0, constant, axis=1), X + shift:
        assert km.KMeans(k, random_state=0).fit(changed).inertia_ == pytest.approx(expected, 1e-3)
