import _thread
import threading
import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import pairwise_distances
from sklearn.utils.estimator_checks import check_estimator

import kmresearch as km
from kmresearch.medoids import solution
from kmresearch.medoids.metric_space import convert_to_float32, create_space

METHODS = ["auto", "random-swap"]
METRICS = ["euclidean", "manhattan", "cosine", "precomputed"]
TUTORIAL_POINTS = np.array([[3, 3], [4, 10], [9, 6], [14, 8], [18, 11], [21, 7]])


def make_blobs(n, d, k, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, d)) + 4 * rng.normal(size=(k, d))[rng.integers(k, size=n)]


def create_problem(X, metric):
    """Return the input and its distances. Precomputed ones are asymmetric and not a metric."""
    if metric != "precomputed":
        return X, cdist(X, X, metric.replace("manhattan", "cityblock"))
    matrix = cdist(X, X) ** 3 * np.random.default_rng(0).uniform(1, 2, (len(X), len(X)))
    return matrix, matrix


def compute_best_swap_losses(matrix, medoids, weights):
    """Return the loss after each row's best swap, by brute force."""
    losses = []
    for removed in range(len(medoids)):
        others = matrix[:, np.delete(medoids, removed)].min(axis=1, initial=np.inf)
        losses.append(weights @ np.minimum(matrix, others[:, None]))
    return np.min(losses, axis=0)


def fit_model(X, k, sample_weight=None, random_state=0, **options):
    return km.KMedoids(k, random_state=random_state, **options).fit(X, sample_weight=sample_weight)


@pytest.mark.parametrize("method", METHODS)
def test_known_optima_of_tutorial_points_and_iris(method):
    model = min(
        (fit_model(TUTORIAL_POINTS, 3, None, seed, method=method) for seed in range(5)),
        key=lambda m: m.inertia_,
    )
    assert model.inertia_ == pytest.approx(10 + 41**0.5)
    assert model.medoid_indices_.tolist() in ([0, 1, 4], [0, 2, 4])
    iris = km.load_dataset("iris-uci").X
    runs = [fit_model(iris, 3, None, seed, method=method) for seed in range(30)]
    best = [run for run in runs if run.inertia_ == pytest.approx(98.2137, abs=1e-4)]
    assert best[0].medoid_indices_.tolist() == [7, 78, 112]
    assert len(best) == 30 if method == "auto" else 10 < len(best) < 27


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("use_float32", [False, True])
def test_swap_costs_equal_brute_force_at_every_simd_remainder(metric, use_float32):
    rng = np.random.default_rng(0)
    for k in range(1, 68):
        n = 70 + k
        X, matrix = create_problem(make_blobs(n, 2 + k % 18, 6, k), metric)
        space, weights = create_space(X, metric), rng.dirichlet(np.ones(n))
        if use_float32 and metric == "precomputed":
            space = create_space(X.astype(np.float32), metric)
        elif use_float32:
            space = convert_to_float32(space)[0]
        state = solution.Solution(
            space, weights, rng.choice(n, k, replace=False), threading.Event()
        )
        for _ in range(2):
            loss = weights @ matrix[:, state.medoids].min(axis=1)
            ratios = 1 + state.compute_swap_costs(np.arange(n), weights) / state.loss
            expected = compute_best_swap_losses(matrix, state.medoids, weights) / loss
            np.testing.assert_allclose(ratios, expected, rtol=1e-4 if use_float32 else 1e-9)
            state.try_swaps(state.sort_by_cluster(np.arange(n)))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("k", [1, 4, 35])
def test_result_is_a_local_optimum_with_consistent_attributes(metric, method, k):
    X, matrix = create_problem(make_blobs(150, 3, 5), metric)
    weights = np.random.default_rng(1).uniform(0.1, 3, 150)
    model = fit_model(X, k, weights, metric=metric, method=method)
    values = matrix[:, model.medoid_indices_]
    assert model.inertia_ == pytest.approx(weights @ values.min(axis=1), rel=1e-9)
    assert compute_best_swap_losses(
        matrix, model.medoid_indices_, weights
    ).min() > model.inertia_ * (1 - 1e-5)
    np.testing.assert_allclose(model.transform(X[:70]), values[:70], atol=1e-12)
    np.testing.assert_array_equal(model.labels_, values.argmin(axis=1))
    np.testing.assert_array_equal(model.predict(X[:70]), model.labels_[:70])
    np.testing.assert_array_equal(model.cluster_centers_, X[model.medoid_indices_])
    assert model.score(X, sample_weight=weights) == -model.inertia_


def test_ties_go_to_the_lowest_index_at_every_simd_remainder():
    rng = np.random.default_rng(0)
    for k in range(1, 50):
        medoids = np.unique(rng.permutation(np.argwhere(np.ones((4, 4, 4))))[:k] * 2, axis=0)
        X, model = rng.integers(8, size=(60 + k, 3)), fit_model(medoids, k)
        np.testing.assert_array_equal(model.transform(X), cdist(X, medoids))
        np.testing.assert_array_equal(model.predict(X), cdist(X, medoids).argmin(axis=1))


def test_small_problems_reach_the_optimum():
    for seed in range(10):
        X = make_blobs(14, 2, 3, seed)
        optimum = min(cdist(X, X[list(m)]).min(axis=1).sum() for m in combinations(range(14), 3))
        assert fit_model(X, 3).inertia_ == pytest.approx(optimum)


@pytest.mark.parametrize("metric", METRICS)
def test_coreset_search_is_near_a_local_optimum(metric):
    X = make_blobs(4500, 4, 3)
    matrix = pairwise_distances(X, metric=metric.replace("precomputed", "l2")).astype(np.float32)
    weights = np.random.default_rng(0).exponential(size=len(X)).astype(np.float32)
    model = fit_model(matrix if metric == "precomputed" else X, 3, weights, metric=metric)
    assert (
        compute_best_swap_losses(matrix, model.medoid_indices_, weights).min()
        > model.inertia_ * 0.999
    )


@pytest.mark.parametrize("method", METHODS)
def test_repeated_rows(method):
    X = np.array([[0], [0], [0], [5], [9]])
    for seed in range(10):
        model = fit_model(X, 3, None, seed, method=method)
        assert (model.cluster_centers_.ravel().tolist(), model.inertia_) == ([0, 5, 9], 0)
    with pytest.warns(ConvergenceWarning, match="only 2 distinct rows"):
        model = fit_model([[0], [0], [1], [1]], 3, method=method)
    assert (len(set(model.medoid_indices_)), model.inertia_) == (3, 0)
    assert fit_model([[7, 7]], 1, method=method).labels_.tolist() == [0]


@pytest.mark.parametrize("method", METHODS)
def test_weights_equal_repetition_counts(method):
    X, weights = np.array([[0], [1], [5], [9], [1e6]]), [1, 3, 2, 3, 0]
    model = fit_model(X, 2, weights, method=method)
    assert (model.medoid_indices_.tolist(), model.inertia_) == ([1, 3], 9)
    assert model.labels_.tolist() == [0, 0, 0, 1, 1]
    assert model.fit_predict(X, None, weights).tolist() == [0, 0, 0, 1, 1]
    assert fit_model([[0], [1], [2]], 1, [1, 0, 1], method=method).medoid_indices_[0] in (0, 2)


@pytest.mark.parametrize("scale", [0, 1])
def test_rare_distant_rows_become_medoids(scale):
    X = make_blobs(60_000, 3, 1) * scale
    X[[5, 30_000, 59_999]] = 1e6 * np.eye(3)
    assert {5, 30_000, 59_999} < set(fit_model(X, 4).medoid_indices_)


@pytest.mark.parametrize("scale", [1e-130, 1, 1e130])
def test_tight_clusters_far_apart(scale):
    X = make_blobs(300, 2, 1) + np.repeat([-1e12, 0, 1e12], 100)[:, None]
    best = [
        100 * i + cdist(part, part).sum(axis=0).argmin() for i, part in enumerate(np.split(X, 3))
    ]
    assert fit_model(X * scale, 3).medoid_indices_.tolist() == best


@pytest.mark.parametrize("offset", [1.7e9, 1712345678123456789.0, 9.96921e36])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_constant_column_does_not_change_the_medoids(offset, metric):
    X = make_blobs(4100, 3, 5)
    expected, model = (
        fit_model(np.c_[X, np.full(len(X), value)], 20, metric=metric) for value in (0, offset)
    )
    np.testing.assert_array_equal(model.medoid_indices_, expected.medoid_indices_)


@pytest.mark.parametrize("fill_value", [1.7e9, 1712345678123456789.0, 9.96921e36])
def test_fill_value_gives_the_loss_of_a_moderate_value(fill_value):
    X, losses = np.random.default_rng(0).random((1000, 3)), []
    for value in 10, fill_value:
        X[:550, 0] = value
        losses.append(np.mean([fit_model(X, 40, None, seed).inertia_ for seed in range(4)]))
    assert losses[1] == pytest.approx(losses[0], rel=0.004)


def test_many_duplicates_give_the_loss_of_weighted_distinct_rows():
    rng = np.random.default_rng(0)
    points, counts = rng.random((100, 2)), 1 + (5000 * 0.5 ** np.arange(100)).astype(int)
    X = rng.permutation(np.repeat(points, counts, axis=0))
    assert fit_model(X, 30).inertia_ == pytest.approx(
        fit_model(points, 30, counts).inertia_, rel=0.01
    )
    assert fit_model(X, 100).inertia_ == 0


def test_cosine_ignores_norm_and_zero_rows_have_distance_one():
    X = np.array([[1, 0], [1e-200, 0], [1e100, 0], [0, 2], [0, 0]])
    values = fit_model(X, 3, metric="cosine").transform(X)
    np.testing.assert_allclose(values, 1 - np.eye(3)[[2, 2, 2, 1, 0]], atol=1e-15)


def test_containers_give_equal_results_and_are_not_modified():
    X = np.rint(make_blobs(200, 3, 4) * 10)
    expected, readonly = fit_model(X, 4), X.copy()
    readonly.setflags(write=False)
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    for values in X.tolist(), X.astype(int), X.astype("f4"), X.T.copy().T, strided, pd.DataFrame(X):
        np.testing.assert_array_equal(
            fit_model(values, 4).medoid_indices_, expected.medoid_indices_
        )
        np.testing.assert_array_equal(expected.predict(values), expected.labels_)
    assert fit_model(readonly, 4).inertia_ == expected.inertia_
    np.testing.assert_array_equal(X, readonly)


def test_auto_has_lower_loss_than_random_swap_at_large_k():
    X = np.random.default_rng(0).random((500, 2))
    local_optima = [
        fit_model(X, 40, None, seed, method="random-swap").inertia_ for seed in range(3)
    ]
    assert np.mean([fit_model(X, 40, None, seed).inertia_ for seed in range(3)]) < np.mean(
        local_optima
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n", [30, 20_000])
def test_weights_of_extreme_magnitude(n):
    X, weights = make_blobs(n, 2, 3), np.full(n, 1e-140)
    weights[[3, 11]] = 1e140
    assert {3, 11} < set(fit_model(X, 5, weights).medoid_indices_)


def test_same_bits_at_any_thread_count():
    X, results = make_blobs(20_000, 8, 5), set()
    for thread_count in 1, 2, 8:
        with km.thread_limit(thread_count):
            model = fit_model(X, 12)
        results.add((model.medoid_indices_.tobytes(), model.inertia_))
    assert len(results) == 1


def test_memory_is_linear_in_row_count():
    X = make_blobs(100_000, 10, 10)
    fit_model(X[:50], 10)
    tracemalloc.start()
    fit_model(X, 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6


def test_keyboard_interrupt_stops_all_threads(monkeypatch, ctrl_c):
    stop_events, try_swaps = [], solution.Solution.try_swaps

    def interrupt_and_swap(self, candidates):
        if threading.current_thread() is threading.main_thread():
            stop_events.append(self.stop_event)
            _thread.interrupt_main()
        return try_swaps(self, candidates)

    monkeypatch.setattr(solution.Solution, "try_swaps", interrupt_and_swap)
    model = km.KMedoids(20)
    with pytest.raises(KeyboardInterrupt):
        model.fit(make_blobs(3000, 5, 5))
    assert [stop_event.is_set() for stop_event in stop_events] == [True]
    with pytest.raises(NotFittedError):
        model.predict(np.zeros((1, 5)))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (TUTORIAL_POINTS, {"k": 0}, "at least 1"),
        (TUTORIAL_POINTS, {"k": 7}, "n_clusters=7"),
        (TUTORIAL_POINTS, {"k": 2, "sample_weight": [1, 0, 0, 0, 0, 0]}, "positive weight"),
        (TUTORIAL_POINTS, {"sample_weight": [1, -1, 1, 1, 1, 1]}, "-1.0 at row 1"),
        (TUTORIAL_POINTS, {"metric": "manhatan"}, "Did you mean 'manhattan'"),
        (TUTORIAL_POINTS, {"method": "random_swap"}, "Did you mean 'random-swap'"),
        ([[0, 0], [1, np.nan], [2, 2]], {}, "row 1, column 1"),
        ([["a", 1], ["b", 2]], {}, "text"),
        (np.empty((0, 2)), {}, "0 sample"),
        (sparse.eye(3, format="csr"), {}, "toarray"),
        (TUTORIAL_POINTS, {"metric": "precomputed"}, "square"),
        ([[1, 0.2], [0.2, 1]], {"metric": "precomputed"}, "diagonal"),
        ([[0, -1], [-1, 0]], {"metric": "precomputed"}, "row 0, column 1"),
        (np.zeros((20_001, 1)), {"method": "random-swap"}, "at most 20,000 rows"),
        (np.zeros((200_000, 1)), {"k": 100_000}, "exceeds the limit"),
    ],
)
def test_bad_input(X, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit_model(X, **{"k": 2, **options})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_scikit_learn_estimator_checks(metric):
    results = check_estimator(km.KMedoids(metric=metric), on_fail=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    # check_clustering passes feature rows even to an estimator that requires distances.
    assert failed == ({"check_clustering"} if metric == "precomputed" else set())
