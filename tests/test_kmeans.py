"""`KMeans`: its guarantees, edge cases and scikit-learn compatibility."""

import functools
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import ortho_group
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import kmresearch as km

IRIS = load_iris().data


def create_column(*values, dtype=float):
    return np.array(values, dtype)[:, None]


def fit_from(X, start, weights=None, **options):
    return km.KMeans(len(start), init=start, **options).fit(X, sample_weight=weights)


@pytest.mark.filterwarnings("ignore")
def test_passes_check_estimator():
    results = check_estimator(km.KMeans(), on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize("options", [{"tol": 0}, {"tol": 1e-2}, {"tol": 0, "max_iter": 3}])
@pytest.mark.parametrize("empty", [False, True])
def test_equals_scikit_learn(options, empty):
    X = make_blobs(2000, 5, centers=12, cluster_std=4, random_state=0)[0]
    start = np.r_[X[:9], X[[9]] + 1000 * empty]
    expected = sklearn.cluster.KMeans(10, init=start, n_init=1, **options).fit(X)
    model = fit_from(X, start, **options)
    assert_array_equal(model.labels_, expected.labels_)
    assert_allclose(model.cluster_centers_, expected.cluster_centers_)
    assert_allclose(model.transform(X), expected.transform(X), atol=1e-6)
    assert model.n_iter_ == expected.n_iter_
    assert_allclose([model.inertia_, -model.score(X)], expected.inertia_)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("init", ["auto", "k-means++", "k-means++-classic"])
def test_no_cancellation_far_from_the_origin(init, convert):
    X = convert(create_column(1e6, 1e6 + 1, 1e6 + 10, 1e6 + 11, -1e6, dtype="f"))
    model = km.KMeans(3, init=init, random_state=0).fit(X)
    assert sorted(model.cluster_centers_[:, 0]) == [-1e6, 1e6 + 0.5, 1e6 + 10.5]
    assert model.inertia_ == 1
    assert_array_equal(model.predict(X), model.labels_)


def test_sums_do_not_drift_over_millions_of_float32_rows():
    X = np.tile(create_column(1000.1, 1000.3, dtype="f"), (10_000_000, 1))
    model = fit_from(X, X[:1])
    assert model.cluster_centers_[0, 0] == np.float32(X[:2].mean(dtype=float))
    assert model.inertia_ == pytest.approx(
        1e7 * ((X[:2] - np.float64(model.cluster_centers_)) ** 2).sum()
    )


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_mean_is_accurate_after_a_huge_row_is_removed(convert):
    model = fit_from(convert(create_column(1, 2, 3.5, 1e30, 1.1e30)), create_column(0, 2.1e30))
    assert_allclose(model.cluster_centers_[:, 0], [6.5 / 3, 1.05e30], 1e-15)
    X = convert(create_column(0.1, 0.3, 4, 4.5, -4.2, -4.7))
    model = fit_from(X, create_column(0, 8.5, -8.9), [1, 1] + [1e20] * 4)
    assert model.cluster_centers_[0, 0] == pytest.approx(0.2, rel=1e-14)


def test_mean_is_accurate_from_a_distant_start_and_at_zero():
    assert fit_from(create_column(1, 2, 4), create_column(1e40)).cluster_centers_[
        0, 0
    ] == pytest.approx(7 / 3, 1e-15)
    assert fit_from(create_column(-1, 1), create_column(1)).cluster_centers_[0, 0] == 0


@pytest.mark.parametrize("init", ["auto", "first", None])
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_rejects_values_whose_squares_exceed_the_float64_range(scale, init):
    with pytest.raises(ValueError, match="Rescale"):
        km.KMeans(3, init=init or IRIS[:3] * scale).fit(IRIS * scale)


def test_result_is_consistent_at_max_iter():
    X = create_column(0, 2, 3, 10)
    model = fit_from(X, create_column(0, 2), max_iter=1)
    assert (model.cluster_centers_.tolist(), model.inertia_) == ([[0], [5]], 33)
    assert_array_equal(model.labels_, model.predict(X))
    assert not model.converged_


def test_history_has_each_iteration():
    model = fit_from(create_column(0, 2, 3, 10), create_column(0, 2), history=True)
    centers, sse = zip(*model.history_, strict=True)
    assert np.ravel(centers).tolist() == [0, 5, 1, 6.5, 5 / 3, 10, 5 / 3, 10]
    assert_allclose(sse, [33, 18.25, 14 / 3, 14 / 3])
    assert (model.n_iter_, model.converged_) == (4, True)


def test_empty_clusters_are_relocated():
    model = fit_from(create_column(1, 2, 3), create_column(4, 0, 1), tol=0)
    assert (sorted(model.cluster_centers_[:, 0]), model.inertia_) == ([1, 2, 3], 0)


@pytest.mark.parametrize("tol", [0, 1e-4])
@pytest.mark.parametrize("init", ["auto", "random", "k-means++", create_column(5, 6, 7)])
def test_fewer_distinct_rows_than_k(init, tol):
    with pytest.warns(ConvergenceWarning, match="2 distinct rows"):
        model = km.KMeans(3, init=init, tol=tol, random_state=0).fit(create_column(0, 0, 1, 1))
    assert model.inertia_ == 0 and model.n_iter_ <= 3
    assert np.isfinite(model.cluster_centers_).all()


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_few_distinct_rows_end_after_one_iteration(convert):
    X = convert(np.repeat([[0.1, 0], [0, 0.7]], 1000, axis=0))
    with pytest.warns(ConvergenceWarning, match="2 distinct rows"):
        model = km.KMeans(700, init="first").fit(X)
    assert (model.n_iter_, model.inertia_) == (1, 0)


def test_distinct_rows_at_one_distance_fill_an_empty_cluster_each():
    X = np.random.default_rng(0).choice([-1.0, 1.0], (500, 64)).repeat(2, axis=0)
    model = fit_from(X, np.zeros((100, 64)), max_iter=1)
    assert len(np.unique(model.labels_)) == 100


def test_sparse_values_may_be_a_strided_view():
    values = np.c_[[1.0, 2, 8, 9], [np.nan] * 4][:, 0]
    X = sparse.csr_array((values, np.zeros(4, "i"), np.arange(5, dtype="i")))
    assert km.KMeans(2, random_state=0).fit(X).inertia_ == 1


@pytest.mark.parametrize("estimator", [km.KMeans, km.KMedoids])
def test_a_failed_refit_keeps_the_fitted_model(estimator):
    model = estimator(3, random_state=0).fit(IRIS)
    with pytest.raises(ValueError, match="missing value"):
        model.fit(np.full((9, 100), np.nan))
    assert_array_equal(model.predict(IRIS), model.labels_)
    with pytest.raises(ValueError, match="100 features"):
        model.predict(np.ones((9, 100)))


def test_weights_give_weighted_means():
    model = fit_from(create_column(0, 1, 5, 9), create_column(0, 1), [1, 3, 2, 2])
    assert (model.cluster_centers_.tolist(), model.inertia_) == ([[0.75], [7]], 16.75)


@pytest.mark.parametrize("init", ["auto", "random", "k-means++"])
def test_a_row_of_weight_zero_affects_nothing(init):
    model = km.KMeans(5, init=init, tol=1e-3, random_state=0)
    expected = clone(model).fit(IRIS, sample_weight=np.ones(150))
    model.fit(np.r_[[[1e9] * 4], IRIS], sample_weight=np.r_[0, np.ones(150)])
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert_array_equal(model.labels_[1:], expected.labels_)


def test_each_cluster_has_its_sse():
    assert fit_from(
        create_column(0, 2, 10, 14), create_column(0, 10)
    ).cluster_inertia_.tolist() == [2, 8]


def convert_to_int64_csr(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        lambda X: X.astype(np.uint8),
        lambda X: X.astype(">f8"),
        np.asfortranarray,
        lambda X: X.repeat(2, axis=0)[::2],
        lambda X: np.broadcast_to(X, X.shape),
        pd.DataFrame,
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
        convert_to_int64_csr,
    ],
)
def test_containers_give_the_same_answer(convert):
    X = load_digits().data[:400]
    converted = convert(X.copy())
    model, expected = (
        km.KMeans(6, init="k-means++", random_state=0).fit(x) for x in (converted, X)
    )
    assert_array_equal(model.labels_, expected.labels_)
    assert_array_equal(model.predict(X.astype(np.float32)), expected.labels_)
    assert_allclose(model.transform(converted), expected.transform(X))
    assert_array_equal(converted.toarray() if sparse.issparse(converted) else converted, X)


def test_accepts_memory_mapped_input(tmp_path):
    np.save(tmp_path / "iris.npy", IRIS)
    mapped = np.load(tmp_path / "iris.npy", mmap_mode="r")
    assert fit_from(mapped, IRIS[::50]).inertia_ == pytest.approx(78.8514, abs=1e-4)


@pytest.mark.parametrize(
    ("n", "d", "k"), [(100_000, 64, 10_000), (500_000, 2, 20), (20_000, 400, 50)]
)
def test_memory_stays_within_the_input_and_32_bytes_a_row(n, d, k):
    X = np.random.default_rng(0).random((n, d), np.float32)
    fit_from(X[: k + 1], X[:k], max_iter=1)
    tracemalloc.start()
    with km.thread_limit(2):
        fit_from(X, X[:k], max_iter=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes + 32 * n + 16 * 8 * k * d


@pytest.mark.parametrize("seed", range(8))
def test_fit_is_monotone_and_equivariant(seed):
    rng = np.random.default_rng(seed)
    d = int(rng.choice([2, 9, 130]))
    X, counts = rng.normal(size=(600, d)), rng.integers(1, 4, 600)
    start = X[:30]
    base = fit_from(X, start, history=True)
    assert (np.diff([sse for _, sse in base.history_]) <= 1e-12 * base.inertia_).all()
    assert_array_equal(base.labels_, base.predict(X))
    rotation, shift = ortho_group.rvs(d, random_state=seed), rng.normal(size=d) * 100
    for change in (lambda x: x + shift, lambda x: x * 1e7, lambda x: x @ rotation):
        transformed = fit_from(change(X), change(start))
        assert_allclose(transformed.cluster_centers_, change(base.cluster_centers_), atol=1e-9)
    weighted, repeated = fit_from(X, start, counts), fit_from(X.repeat(counts, axis=0), start)
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-12)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)


def test_restarts_keep_the_first_of_the_best():
    starts = iter([create_column(0, 1), create_column(11, 0), create_column(0, 11)])
    model = km.KMeans(2, init=lambda X, k, random_state: next(starts), n_init=3, max_iter=1)
    assert model.fit(create_column(0, 1, 10, 11)).cluster_centers_.tolist() == [[10.5], [0.5]]


def test_a_users_function_cannot_change_the_input():
    def modify_input(X, k, seed):
        X -= X.mean(axis=0)
        return IRIS[sklearn.utils.check_random_state(seed).choice(150, k)]

    X = IRIS.copy()
    model = km.KMeans(3, init=modify_input, random_state=0).fit(X)
    assert_array_equal(X, IRIS)
    assert_array_equal(model.labels_, model.predict(IRIS))


@pytest.mark.parametrize("init", [km.init.auto, functools.partial(km.init.auto)])
@pytest.mark.parametrize("effort", [0, 10])
def test_effort_applies_to_the_auto_function(init, effort):
    X = np.random.default_rng(0).normal(size=(500, 5))
    expected = km.KMeans(40, effort=effort, random_state=0).fit(X).inertia_
    assert km.KMeans(40, init=init, effort=effort, random_state=0).fit(X).inertia_ == expected
    assert km.KMeans(40, random_state=0).fit(X).inertia_ != expected


def test_conflicting_efforts_raise():
    with pytest.raises(ValueError, match="effort=2 conflicts with effort=3"):
        km.KMeans(init=functools.partial(km.init.auto, effort=3), effort=2).fit(IRIS)


@pytest.mark.parametrize(
    "init",
    [
        lambda X, k, seed: X[seed.choice(150, k)],
        lambda X, k, *, random_state: X[random_state.choice(150, k)],
        lambda X, k, offset=0, random_state=None: X[offset + random_state.choice(150, k)],
        lambda X, k, **options: X[options["random_state"].choice(150, k)],
    ],
)
def test_init_function_receives_random_state_under_any_signature(init):
    indices = np.random.RandomState(np.random.PCG64(5)).choice(150, 3)
    model = km.KMeans(3, init=init, random_state=5, max_iter=1).fit(IRIS)
    assert model.inertia_ == fit_from(IRIS, IRIS[indices], max_iter=1).inertia_


@pytest.mark.parametrize("estimator", [km.KMeans, km.KMedoids])
def test_fit_predict_takes_positional_weights(estimator):
    X, weights = create_column(0, 1, 2, 100), [5, 1, 1, 0]
    assert estimator(2, random_state=0).fit_predict(X, None, weights).tolist() == [0, 1, 1, 1]


def test_works_in_a_pipeline_and_a_grid_search():
    frame = load_iris(as_frame=True).data
    pipeline = make_pipeline(StandardScaler(), km.KMeans(random_state=0)).set_output(
        transform="pandas"
    )
    search = GridSearchCV(
        pipeline, {"kmeans__n_clusters": [2, 4]}, cv=KFold(3, shuffle=True, random_state=0)
    )
    best = pickle.loads(pickle.dumps(search.fit(frame).best_estimator_))
    assert list(best.transform(frame).columns) == [f"kmeans{j}" for j in range(4)]
    assert_array_equal(best.predict(frame), best[-1].labels_)
    with pytest.raises(ValueError, match="feature names"):
        km.KMeans(3).fit(frame).predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("d", [2, 500])
def test_error_locates_a_non_finite_value(d, value, convert):
    finite = np.random.default_rng(0).random((4, d))
    X, model = finite.copy(), fit_from(finite, finite[2:])
    X[1, 1] = value
    for call in (model.predict, model.transform, model.score, clone(model).fit, km.KMeans(2).fit):
        with pytest.raises(ValueError, match="row 1, column 1"):
            call(convert(X))


@pytest.mark.parametrize(
    ("X", "options", "weights", "message"),
    [
        (np.empty((0, 2)), {}, None, "0 sample"),
        ([1, 2, 3], {}, None, "Reshape"),
        ([[1, 2]], {}, None, "exceeds the number of rows"),
        (IRIS, {"n_clusters": 0}, None, "at least 1"),
        (IRIS, {"n_clusters": 2.5}, None, "an integer"),
        ([["a", "b"]] * 9, {}, None, "hold text"),
        (np.array([["a", "b"]] * 9), {}, None, "hold text"),
        ([[1, 2], [3]], {}, None, "same length"),
        (pd.DataFrame({"day": pd.date_range("2020", periods=9)}), {}, None, "'day'"),
        (np.arange(9).astype("M8[D]")[:, None], {}, None, "dates and times"),
        (np.ma.masked_greater(IRIS, 7.8), {}, None, "row 131"),
        (IRIS, {}, -np.ones(150), "negative"),
        (IRIS, {}, np.zeros(150), "zero"),
        (IRIS, {}, np.full(150, 1e-200), "by the largest"),
        (IRIS, {"init": None}, None, "init is None"),
        (IRIS, {}, np.ones(3), "sample_weight has shape"),
        (IRIS, {"init": "kmeans++"}, None, r"Did you mean 'k-means\+\+'"),
        (IRIS, {"init": IRIS[:2]}, None, "shape"),
        (IRIS, {"init": np.full((8, 4), np.nan)}, None, "init has a missing"),
        (IRIS, {"algorithm": "loyd"}, None, "Did you mean 'lloyd'"),
        (IRIS, {"tol": -1}, None, "tol must"),
        (IRIS, {"max_iter": 0}, None, "max_iter must"),
        (IRIS, {"random_state": "x"}, None, "random_state must"),
    ],
)
def test_invalid_input_raises_a_specific_error(X, options, weights, message):
    with pytest.raises(ValueError, match=message):
        km.KMeans(**options).fit(X, sample_weight=weights)


def test_predict_needs_a_fit():
    with pytest.raises(NotFittedError):
        km.KMeans().predict(IRIS)
