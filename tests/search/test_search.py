"""The default search, against exhaustive enumeration, published optima and generated clusters."""

import _thread
import itertools
import threading
import tracemalloc

import numba
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_iris, make_blobs

import kmresearch as km
from kmresearch.engine import run_lloyd
from kmresearch.engine.runtime import progress, thread_pool
from kmresearch.init.auto import auto
from kmresearch.metrics import centroid_index
from kmresearch.search import SearchOptions, coreset, run_search
from kmresearch.search.candidate_lists import ListedRows
from kmresearch.search.chains import run_chains
from kmresearch.search.hartigan import optimize_rows
from kmresearch.search.options import resolve_options
from kmresearch.search.state import compute_centers


def compute_sse(X, centers, weights=1):
    return (cdist(X, centers, "sqeuclidean").min(axis=1) * weights).sum()


def enumerate_optimal_sse(X, k, weights):
    """Return the minimum SSE over all labelings."""
    members = np.array(list(itertools.product(range(k), repeat=len(X))))[..., None] == range(k)
    member_weights = members * weights[:, None]
    masses, sums = member_weights.sum(axis=1), np.einsum("lik,id->lkd", member_weights, X)
    explained = ((sums**2).sum(axis=2) / np.maximum(masses, 1e-300)).sum(axis=1)
    return weights @ (X**2).sum(axis=1) - explained.max()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("seed", range(8))
def test_finds_the_optimum_of_small_weighted_data(container, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(2, (9, 1 + seed)) * (rng.random((9, 1 + seed)) < 0.8)
    weights = rng.lognormal(size=9)
    centers = auto(container(X), 3, seed, sample_weight=weights)
    assert compute_sse(X, centers, weights) == pytest.approx(enumerate_optimal_sse(X, 3, weights))


@pytest.mark.parametrize("offset", [0, 1e6], ids=["in float32", "in float64"])
@pytest.mark.parametrize("d", [129, 143, 144, 145])
def test_candidate_lists_find_the_optimum_of_small_weighted_data(d, offset):
    rng = np.random.default_rng(d)
    X, weights = rng.standard_t(2, (9, d)), rng.lognormal(size=9)
    centers = auto(X + offset, 3, 0, sample_weight=weights) - offset
    assert compute_sse(X, centers, weights) == pytest.approx(enumerate_optimal_sse(X, 3, weights))


def compute_mean_sse(X, k, seed_count, **options):
    rngs = map(np.random.default_rng, range(seed_count))
    return np.mean(
        [compute_sse(X, run_search(X, k, rng, None, SearchOptions(**options))) for rng in rngs]
    )


def run_chain(X, start, options):
    return run_chains(X, None, [start], np.random.default_rng(0), options)


def test_candidate_lists_give_about_the_sse_of_a_full_scan():
    X = np.ascontiguousarray(load_digits().data)
    listed, unlisted = (compute_mean_sse(X, 100, 5, min_list_values=size) for size in (0, np.inf))
    assert listed != unlisted == pytest.approx(listed, rel=0.003)


def test_candidate_lists_find_all_of_many_clusters():
    X, _, true_centers = make_blobs(6000, 20, centers=300, random_state=0, return_centers=True)
    assert centroid_index(auto(X, 300, 0), true_centers) == 0


def test_row_whose_candidates_are_all_deleted_moves_to_the_nearest_cluster():
    X, weights = np.zeros((40, 200), np.float32), np.ones(40, np.float32)
    X[:, 0] = np.arange(40)
    options = resolve_options(SearchOptions(effort=0), X, 20)
    partition = run_chain(X, run_lloyd(X, X[::2]), options).partition
    partition.masses[partition.lists[:8]] = np.nan
    remaining = np.flatnonzero(partition.masses > 0)
    nearest = remaining[partition.means[remaining, 0, 0].argmin()]
    optimize = numba.njit(optimize_rows.py_func)
    optimize(ListedRows(X), weights, partition, np.zeros(1, np.uint32), 0, 1)
    assert partition.rows["label"][0] == nearest


@pytest.mark.parametrize(("deviation", "ends_early"), [(1, True), (8, False)])
def test_only_separated_clusters_end_the_search_early(deviation, ends_early):
    X = make_blobs(20_000, 8, centers=10, cluster_std=deviation, random_state=0)[0]
    start = run_lloyd(X, km.init.kmeans_plusplus(X, 10, 0))
    default_work, full_work = (
        run_chain(X, start, resolve_options(options, X, 10)).counters["work"][0]
        for options in (SearchOptions(), SearchOptions(min_gain_ratio=0))
    )
    assert (default_work < full_work / 2) == ends_early


@pytest.mark.parametrize("abort_work", np.geomspace(1, 3e6, 12))
def test_abort_work_ends_any_step_with_a_valid_partition(abort_work):
    X = np.random.default_rng(0).normal(size=(4000, 4))
    start = run_lloyd(X, X[:40], max_iter=1)
    options = resolve_options(SearchOptions(), X, 40)._replace(abort_work=abort_work)
    state = run_chain(X, start, options)
    assert state.counters["work"][0] < abort_work + 15 * len(X)
    centers = compute_centers(state.partition)
    assert len(centers) == 40 and compute_sse(X, centers) <= start.sse


@pytest.mark.parametrize(("k", "published"), [(3, 78.851), (7, 34.298), (10, 25.834)])
def test_reaches_the_proven_optima_of_iris(k, published):
    errors = [km.KMeans(k, random_state=seed).fit(load_iris().data).inertia_ for seed in range(20)]
    assert np.isclose(errors, published, rtol=5e-5).sum() >= 19


def test_reaches_the_proven_optima_of_the_benchmarks(shared_data):
    references = pd.read_csv(shared_data / "benchmarks/best_known.csv").query("proven_optimal")
    successes = [
        km.KMeans(k, random_state=seed).fit(X).inertia_ < published * (1 + 5e-5)
        for name, k, published in references[["dataset", "k", "sse"]].to_numpy()
        for X in [np.loadtxt(shared_data / f"benchmarks/mssc/{name}.data.gz")]
        for seed in range(10)
    ]
    assert np.mean(successes) >= 0.98


@pytest.mark.parametrize("name", ["s4", "a3", "unbalance", "dim32", "birch1", "birch2"])
def test_finds_every_true_cluster(shared_data, name):
    data = km.load_dataset(name)
    true_centers = pd.DataFrame(data.X).groupby(data.y).mean().to_numpy()
    assert [centroid_index(auto(data.X, data.k, seed), true_centers) for seed in range(3)] == [
        0,
        0,
        0,
    ]


def test_sse_is_below_ten_restarts_and_decreases_with_effort():
    X = load_digits().data[:800, :40]
    low, default, high = (compute_sse(X, auto(X, 50, 0, effort=effort)) for effort in (0, 1, 8))
    assert high < default < low < KMeans(50, n_init=10, random_state=0).fit(X).inertia_


@pytest.mark.parametrize("weighted", [False, True])
def test_regrouping_finds_the_optimal_partition_of_compact_blobs(weighted):
    """Ten blobs in three clusters, where no single row gains by changing cluster."""
    successes = 0
    for seed in range(10):
        X, blobs = make_blobs(2000, 60, centers=10, cluster_std=0.01, random_state=seed)
        weights = 1.0 + blobs * weighted
        means = np.array([X[blobs == blob].mean(axis=0) for blob in range(10)])
        optimal_sse = enumerate_optimal_sse(means, 3, np.bincount(blobs, weights))
        successes += compute_sse(
            X, auto(X, 3, seed, sample_weight=weights), weights
        ) < optimal_sse * (1 + 1e-4)
    assert successes >= 9


def test_column_splits_lower_the_sse_on_binary_columns():
    X = np.random.default_rng(0).binomial(1, np.linspace(0.1, 0.9, 12), (3000, 12)).astype(float)
    unsplit_sse = compute_mean_sse(X, 16, 10, use_column_splits=False)
    assert compute_mean_sse(X, 16, 10) < 0.997 * unsplit_sse


def test_escapes_a_fixed_point_of_lloyd():
    # {0, 2} and {3.2} is a fixed point of Lloyd's algorithm, with SSE 2.
    for seed in range(10):
        assert auto([[0], [2], [3.2]], 2, seed, effort=0)[:, 0] == pytest.approx([0, 2.6])


@pytest.mark.parametrize("d", [2, 8])
def test_outliers_in_large_data_get_their_own_centers(d):
    X = np.random.default_rng(0).normal(size=(150_000, d))
    X[[7, 70_000, 140_000], 0] = 2e3, -1e5, 1e12
    centers = auto(X, 5, 0)
    assert centers[[0, -2, -1], 0] == pytest.approx([-1e5, 2e3, 1e12])


def test_coreset_always_includes_an_outlier():
    X = np.random.default_rng(0).normal(size=(2000, 5))
    X[0] = 1e6
    samples = (
        coreset.sample_coreset(X, 3, np.random.default_rng(seed), None, 800) for seed in range(100)
    )
    assert all(rows[0, 0] == 1e6 and masses[0] == 1 for rows, masses in samples)


@pytest.mark.parametrize("d", [2, 8])
def test_coreset_preserves_the_weighted_sse(d):
    rng = np.random.default_rng(0)
    X, weights = rng.standard_t(3, (100_000, d)), rng.lognormal(size=100_000)
    reduce_rows = coreset.merge_similar_rows if d == 2 else coreset.sample_large_matrix
    rows, masses = reduce_rows(X, 5, rng, weights, SearchOptions())
    assert len(rows) < len(X) / 4
    assert compute_sse(rows, X[:5], masses) == pytest.approx(
        compute_sse(X, X[:5], weights), rel=0.03
    )


@pytest.mark.parametrize("distinct_count", [3, 5])
@pytest.mark.parametrize("d", [1, 6])
def test_rare_rows_among_duplicates_are_found(distinct_count, d):
    X = np.zeros((60_000, d))
    X[1:distinct_count, 0] = range(1, distinct_count)
    assert compute_sse(X, auto(X, 5, 0)) == 0


@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e9), (1e-30, 1e-24)])
def test_sse_is_invariant_under_scaling_and_translation(scale, offset):
    X = load_iris().data
    centers = (auto(X * scale + offset, 7, 0) - offset) / scale
    assert compute_sse(X, centers) == pytest.approx(34.298, rel=5e-5)


def test_distant_copies_are_each_clustered_optimally():
    X = load_iris().data
    combined = np.vstack([X + 1e9, X - 1e9])
    assert compute_sse(combined, auto(combined, 6, 0)) == pytest.approx(2 * 78.851, rel=5e-5)


def test_weights_can_span_fifty_orders_of_magnitude():
    X = load_iris().data
    noise = np.random.default_rng(0).normal(size=(50, 4))
    weights = np.r_[np.full(150, 1e20), np.full(50, 1e-30)]
    centers = auto(np.vstack([X, noise]), 7, 0, sample_weight=weights)
    assert compute_sse(X, centers) == pytest.approx(34.298, rel=5e-5)


@pytest.mark.parametrize("k", [2, 4])
def test_weights_equal_repeats_in_any_order(k):
    rng = np.random.default_rng(0)
    X, counts = rng.integers(4, size=(15, 30)) / 10, rng.integers(1, 5, 15)
    repeated = rng.permutation(X.repeat(counts, axis=0))
    assert auto(X, k, 0, sample_weight=counts) == pytest.approx(auto(repeated, k, 0))


def test_empty_sparse_columns_change_nothing():
    X = sparse.csr_matrix(load_iris().data)
    wide = sparse.csr_matrix((X.data, X.indices * 50_000, X.indptr), (150, 200_000))
    centers = auto(wide, 3, 0)
    assert np.count_nonzero(centers) == 12
    assert compute_sse(X.toarray(), centers[:, ::50_000]) == pytest.approx(78.851, rel=5e-5)


@pytest.mark.parametrize(("n", "d"), [(3000, 5), (40_000, 2), (40_000, 6), (2000, 150)])
def test_same_bits_at_any_thread_count(n, d):
    X, results = np.random.default_rng(0).normal(size=(n, d)), set()
    for threads in 1, 2, 8:
        with km.thread_limit(threads):
            results.add(auto(X, 9, 0).tobytes())
    assert len(results) == 1


def test_memory_is_far_below_n_by_k():
    X = make_blobs(20_000, 2, centers=2000, cluster_std=0.01, random_state=0)[0]
    auto(X[:100], 5, 0)
    tracemalloc.start()
    auto(X, 2000, 0, effort=0.05)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 2000 / 4


def test_long_search_shows_progress_and_stops_on_ctrl_c(monkeypatch, ctrl_c):
    create_bar, descriptions = progress.create_progress_bar, []

    def create_interrupting_bar(description, total):
        descriptions.append(description)
        threading.Timer(0.01, _thread.interrupt_main).start()
        return create_bar(description, total)

    monkeypatch.setattr(progress, "create_progress_bar", create_interrupting_bar)
    with pytest.raises(KeyboardInterrupt):
        auto(load_iris().data, 10, 0, effort=1e7)
    assert descriptions == ["Searching"]
    thread_pool.get_thread_pool().shutdown()  # Blocks for hours unless the chains are cancelled.
    thread_pool.get_thread_pool.cache_clear()


@pytest.mark.parametrize("effort", [-1, np.nan, np.inf, "high"])
def test_invalid_effort_raises(effort):
    with pytest.raises(ValueError, match="effort"):
        auto(load_iris().data, 3, effort=effort)
