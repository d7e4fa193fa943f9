import functools
import os
import random
import subprocess
import sys
import threading
import time

import numba
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import cluster, metrics, preprocessing

import kmresearch as km

pytestmark = pytest.mark.filterwarnings("ignore:.* failed in .* of its runs")

TIMING_COLUMNS = ["init_seconds", "lloyd_seconds"]
LINE = np.array([[0.0], [2], [3], [10]])
GLOBAL_RNG = np.random.default_rng(0)


def sample_rows(X, k, rng):
    return X[np.random.default_rng(rng).choice(len(X), k, replace=False)]


def call_scikit_learn(X, k, *, random_state):
    return cluster.kmeans_plusplus(X, k, random_state=random_state)[0]


def use_global_generators(X, k, random_state):
    return X[[np.random.randint(50), random.randrange(50, 100), draw_compiled()]]


@numba.njit
def draw_compiled():
    return np.random.randint(100, 150)


@functools.cache
def get_cached_rows(k):
    return get_cached_rows(k - 1) + [GLOBAL_RNG.integers(150)] if k else []


def use_global_state(X, k, random_state):
    return X[get_cached_rows(k)]


def overwrite_input(X, k, random_state):
    X[:] = 0
    return X[:k]


def fail_by_seed(X, k, random_state):
    if random_state == 1:
        raise KeyError("two\nlines")
    if random_state == 2:
        sys.exit(3)
    return {0: X[:k], 3: X[: k + 1], 4: X[:k] * np.nan, 5: None}[random_state]


METHODS = [
    overwrite_input,
    sample_rows,
    call_scikit_learn,
    use_global_generators,
    use_global_state,
    fail_by_seed,
    "random",
]


@pytest.fixture(name="runs", scope="module")
def run_comparison():
    return km.compare(METHODS, ["iris", "wine"], seeds=6, n_jobs=2)


def normalize_runs(runs):
    return runs.drop(columns=TIMING_COLUMNS).sort_values(
        ["dataset", "method", "seed"], ignore_index=True
    )


def test_records_equal_a_loop_over_scikit_learn(runs):
    for run in runs[runs.method.isin(["sample_rows", "call_scikit_learn"])].itertuples():
        data = km.load_dataset(run.dataset)
        function = sample_rows if run.method == "sample_rows" else call_scikit_learn
        keywords = {"rng" if function is sample_rows else "random_state": run.seed}
        model = cluster.KMeans(3, init=function(data.X, 3, **keywords), tol=0).fit(data.X)
        assert run.sse == pytest.approx(model.inertia_)
        assert (run.n_iter, run.converged) == (model.n_iter_, True)
        assert run.ari == pytest.approx(metrics.adjusted_rand_score(data.y, model.labels_))
        assert run.nmi == pytest.approx(metrics.normalized_mutual_info_score(data.y, model.labels_))
    best = runs[runs.dataset == "iris"].nsmallest(1, "sse").iloc[0]
    assert (best.accuracy, best.centroid_index) == (134 / 150, 0)


def test_a_run_depends_only_on_its_method_data_and_seed(runs):
    shuffled = km.compare(METHODS[:0:-1], ["wine", "iris"], seeds=[5, 3, 4, 0, 2, 1], n_jobs=1)
    pd.testing.assert_frame_equal(
        normalize_runs(shuffled), normalize_runs(runs[runs.method != "overwrite_input"])
    )
    in_process = km.compare(["random"], ["iris", "wine"], seeds=6)
    assert in_process.sse.tolist() == runs[runs.method == "random"].sse.tolist()


def test_the_estimator_repeats_any_run(runs):
    run = runs[runs.method == "random"].iloc[-1]
    model = km.KMeans(3, init="random", n_init=1, random_state=run.seed)
    assert model.fit(km.load_dataset("wine").X).inertia_ == run.sse


def test_a_failure_affects_only_its_own_row(runs):
    assert set(runs.dropna(subset="error").method) == {"fail_by_seed"}
    failed = runs[(runs.method == "fail_by_seed") & (runs.dataset == "iris")].iloc[1:]
    expected = ["KeyError", "SystemExit: 3", "returned shape (4, 4)", "finite", "returned None"]
    assert all(part in error for part, error in zip(expected, failed.error, strict=True))
    assert failed.sse.isna().all()
    assert km.summarize(runs).groupby("method").failures.sum()["fail_by_seed"] == 10


def test_determinism_is_detected(runs):
    assert set(runs[runs.deterministic].method) == {"overwrite_input", "use_global_state"}


def crash_on_seed_5(X, k, random_state):
    return os._exit(7) if random_state == 5 else X[:k]


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_crash_affects_only_its_own_row(request, on_cluster):
    options = {"client": request.getfixturevalue("client")} if on_cluster else {"n_jobs": 1}
    with pytest.warns(
        RuntimeWarning, match="'crash_on_seed_5' failed in 1 of its runs.*exit code 7"
    ):
        runs = km.compare([crash_on_seed_5, "first"], {"line": (LINE, 2)}, seeds=9, **options)
    assert runs.dropna(subset="error").index.tolist() == [5]
    assert runs.sse.dropna().tolist() == pytest.approx([14 / 3] * 17)


def test_workers_run_concurrently_and_a_compiling_run_is_timed_again(tmp_path):
    def wait_for_two_workers(X, k, random_state):
        (tmp_path / f"{os.getpid()}.pid").touch()
        with open(tmp_path / f"{random_state}.calls", "a") as calls:
            calls.write("x")
        for _ in range(6000):
            if len(list(tmp_path.glob("*.pid"))) == 2:
                break
            time.sleep(0.01)
        if random_state == 19:
            numba.njit(lambda: 0)()
        return X[:k]

    km.compare([wait_for_two_workers], {"line": (LINE, 2)}, seeds=20, n_jobs=2)
    assert len(list(tmp_path.glob("*.pid"))) == 2
    assert [(tmp_path / f"{seed}.calls").read_text() for seed in (18, 19)] == ["x", "xx"]


def test_a_method_that_cannot_be_sent_is_refused():
    lock = threading.Lock()
    with pytest.raises(TypeError, match="'locked' cannot be sent"):
        km.compare({"locked": lambda X, k, seed: lock and X[:k]}, ["iris"])


def test_several_k_and_scalings_are_recorded():
    wine = km.load_dataset("wine")
    runs = km.compare(["first"], [wine], seeds=1, k=[2, 4], scaling=["z-score", "range"])
    assert len(runs) == 4
    for run in runs.itertuples():
        scaler = preprocessing.scale if run.scaling == "z-score" else preprocessing.minmax_scale
        X = scaler(wine.X)
        assert run.sse == pytest.approx(
            cluster.KMeans(run.k, init=X[: run.k], tol=0).fit(X).inertia_
        )


def test_options_algorithm_and_history():
    methods = {"plain": "first", "partial": functools.partial(km.init.METHODS["first"])}
    runs = km.compare(methods, {"line": (LINE, 2)}, 1, algorithm="lloyd", history=True)
    assert runs.algorithm.tolist() == ["lloyd"] * 2
    # The first iteration ends at centers 0 and 5, the second at 1 and 6.5.
    assert runs.history[1][:3] == pytest.approx((33, 18.25, 14 / 3))
    assert runs.accuracy.isna().all()


@pytest.mark.parametrize(
    "container", [pd.DataFrame, sparse.csr_array, np.float32, np.ndarray.tolist]
)
def test_containers(container):
    run = km.compare("first", {"line": (container(LINE), 2, list("aaab"))}, 1).iloc[0]
    assert (run.sse, run.accuracy, run.centroid_index) == pytest.approx((14 / 3, 1, 0))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("offset", [1712345678123456789.0, 9.96921e36])
@pytest.mark.parametrize("offset_class_count", [4, 7])
def test_centroid_index_is_zero_for_the_true_partition_with_a_huge_column(
    container, offset, offset_class_count
):
    y = np.arange(903) % 7
    X = np.column_stack([100 * y + np.sin(np.arange(903)), offset * (y < offset_class_count)])
    run = km.compare("first", {"blobs": (container(X), 7, y)}, 1).iloc[0]
    assert (run.accuracy, run.centroid_index) == (1, 0)


def test_a_cluster_gives_the_same_records_and_gets_each_data_set_once(runs, client, monkeypatch):
    submitted, submit = [], client.submit

    def record_submission(function, *arguments, **options):
        submitted.extend(type(argument).__name__ for argument in arguments)
        return submit(function, *arguments, **options)

    monkeypatch.setattr(client, "submit", record_submission)
    remote = km.compare(METHODS, ["iris", "wine"], seeds=6, client=client)
    pd.testing.assert_frame_equal(normalize_runs(remote), normalize_runs(runs))
    assert submitted.count("ScaledDataset") == 2


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"methods": []}, "methods is empty"),
        ({"methods": ["randon"]}, "random"),
        ({"methods": ["random", "random"]}, "2 times"),
        ({"methods": {"a": 3}}, "a name or a function"),
        ({"methods": {"a\nb": "random"}}, "one line"),
        ({"methods": [functools.partial(overwrite_input)]}, "as a dict"),
        ({"datasets": ["irsi"]}, "iris"),
        ({"datasets": (LINE, 2)}, "as a dict"),
        ({"datasets": {"a": LINE}}, r"'a'.*\(X, k\)"),
        ({"datasets": {"a": (LINE, [0, 0, 1, 1])}}, r"\(X, k, y\)"),
        ({"datasets": {"a": (LINE, 2, [0, 1])}}, "y has 2"),
        ({"datasets": {"a": (LINE, 5)}}, "'a'.*5"),
        ({"datasets": {"a": ([[1], [np.inf]], 1)}}, "'a'.*row"),
        ({"k": 0}, "0"),
        ({"seeds": 0}, "seeds"),
        ({"seeds": [2**32]}, "below"),
        ({"scaling": "zscore"}, "z-score"),
        ({"algorithm": "loyd"}, "lloyd"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"client": "localhost"}, "Client"),
    ],
)
def test_bad_input_is_refused_before_any_run(overrides, message):
    with pytest.raises((ValueError, TypeError), match=message):
        km.compare(**{"methods": ["random"], "datasets": {"a": (LINE, 2)}} | overrides)


def test_dask_is_imported_only_for_a_client():
    script = (
        "import inspect, sys, kmresearch as k; inspect.signature(k.compare); print(*sys.modules)"
    )
    assert (
        "distributed"
        not in subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )
