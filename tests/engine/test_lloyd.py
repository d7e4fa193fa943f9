"""Every strategy gives the result of a NumPy implementation of Lloyd's algorithm."""

import numpy as np
import pytest
from reference import GENERATORS, run_reference_lloyd
from scipy import sparse
from scipy.spatial.distance import cdist

import kmresearch as km
from kmresearch import engine
from kmresearch.engine import hamerly, state, yinyang
from kmresearch.engine.seeding import sample_by_squared_distance

DTYPES = [np.float32, np.float64]


@pytest.fixture(params=["hamerly", "hamerly with boxes", "yinyang", "sparse"])
def container(request, monkeypatch):
    """Force a strategy, and return the function that converts X for it."""
    if request.param == "sparse":
        return sparse.csr_array
    strategy = yinyang.create_yinyang if request.param == "yinyang" else hamerly.create_hamerly
    monkeypatch.setattr(state, "select_strategy", lambda *shape: strategy)
    monkeypatch.setattr(hamerly, "MIN_BOX_CENTERS", 1 if "boxes" in request.param else 10**9)
    return np.asarray


@pytest.mark.parametrize("kind", GENERATORS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_fit_equals_the_reference(container, dtype, kind):
    compared_count = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        n, d, k = rng.integers(700, 1500), rng.choice([2, 3, 7, 20, 70]), rng.integers(1, 40)
        X = GENERATORS[kind](rng, n, d).astype(dtype)
        weights = rng.integers(1, 5, n).astype(float) if seed % 2 else None
        start = km.init.random(X, k, seed)
        result = engine.run_lloyd(container(X), start, weights, prune=seed % 4 < 3)
        squares = cdist(X, result.centers, "sqeuclidean")
        np.testing.assert_allclose(squares[np.arange(n), result.labels], squares.min(axis=1), 1e-11)
        assert result.sse == pytest.approx(
            np.sum(squares.min(axis=1) * (weights if seed % 2 else 1))
        )
        expected = run_reference_lloyd(X, start, weights)
        if expected and kind != "small integers":  # whose ties are within rounding
            np.testing.assert_array_equal(result.labels, expected[1])
            assert result.n_iter == expected[2]
            tolerance = 2e-7 if dtype == np.float32 else 1e-11  # of a center's largest coordinate
            assert (
                abs(result.centers - expected[0]).max(1) <= tolerance * abs(expected[0]).max(1)
            ).all()
        compared_count += expected is not None
    assert compared_count


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_vector_remainder_of_n_d_and_k(container, dtype):
    """Ties between integers are exact, so the lowest index must be selected."""
    rng = np.random.default_rng(0)
    sizes = range(1, 67)
    shapes = (
        [(n, 5, 3) for n in sizes] + [(70, d, 4) for d in sizes] + [(1100, 9, k) for k in sizes]
    )
    for n, d, k in shapes:
        X, centers = (rng.integers(-2, 3, (rows, d)).astype(dtype) for rows in (n, k))
        squares = cdist(X, centers, "sqeuclidean")
        labels = engine.assign_labels(container(X), centers)
        np.testing.assert_array_equal(labels, squares.argmin(axis=1))
        np.testing.assert_array_equal(
            engine.compute_squared_errors(container(X), centers, labels), squares.min(1)
        )
        np.testing.assert_allclose(
            engine.compute_distances(container(X), centers), squares**0.5, 1e-6
        )
        if expected := run_reference_lloyd(X, centers, max_iter=1):
            result = engine.run_lloyd(container(X), centers, max_iter=1)
            np.testing.assert_allclose(result.centers, expected[0], atol=1e-12)


@pytest.mark.parametrize("kind", GENERATORS)
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", DTYPES)
def test_distances_are_accurate(dtype, convert, kind):
    X = GENERATORS[kind](np.random.default_rng(0), 300, 11).astype(dtype)
    tolerance = 1e-6 if dtype == np.float32 else 1e-11
    np.testing.assert_allclose(
        engine.compute_distances(convert(X), X[:40]), cdist(X, X[:40]), tolerance
    )


def test_empty_clusters_and_duplicates_give_equal_labels_in_every_strategy(container):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(150, 6))[rng.integers(150, size=2000)]
    start = X[rng.integers(12, size=40)]
    result, reference = (
        engine.run_lloyd(container(X), start),
        engine.run_lloyd(X, start, prune=False),
    )
    assert result.sizes.all()
    np.testing.assert_array_equal(result.labels, reference.labels)
    np.testing.assert_array_equal(result.labels, cdist(X, result.centers).argmin(axis=1))


@pytest.mark.parametrize(("n", "d", "k"), [(100_000, 8, 50), (40_000, 2, 300), (8000, 200, 40)])
def test_same_bits_at_any_thread_count(n, d, k):
    X = np.random.default_rng(0).normal(size=(n, d)).astype(np.float32)
    results = set()
    for threads in (1, 2, 8):
        with km.thread_limit(threads):
            model = km.KMeans(k, init="k-means++", max_iter=30, random_state=0).fit(X)
        results.add((model.cluster_centers_.tobytes(), model.labels_.tobytes(), model.inertia_))
    assert len(results) == 1


def run_reference_seeding(X, weights, first, uniforms):
    indices, min_errors = [first], cdist(X, X[[first]], "sqeuclidean")[:, 0]
    for row_uniforms in uniforms[:-1]:
        cumulative = np.cumsum(min_errors * weights)
        candidates = np.searchsorted(cumulative, row_uniforms * cumulative[-1], side="right")
        errors = np.minimum(cdist(X[candidates], X, "sqeuclidean"), min_errors)
        best = (errors @ weights).argmin()
        indices.append(candidates[best])
        min_errors = errors[best]
    return indices


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", ["normal", "far from the origin", "tiny", "huge", "mostly zero"])
def test_seeding_equals_the_reference(kind, convert):
    for size in range(1, 36):
        rng = np.random.default_rng(size)
        X, weights = GENERATORS[kind](rng, 200 + size, size + 1), rng.random(200 + size) + 0.1
        uniforms = rng.random((6, 1 + size % 6))
        indices = sample_by_squared_distance(convert(X), weights, 3, uniforms)
        np.testing.assert_array_equal(X[indices], X[run_reference_seeding(X, weights, 3, uniforms)])
