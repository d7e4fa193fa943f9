"""Fits on Dask collections against the same fits in memory, with persisted and reread blocks."""

import functools
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning

import kmresearch as km
from kmresearch.distributed import BlockCollection, get_initializer, read_npy

X = make_blobs(3000, 3, centers=12, cluster_std=1.5, random_state=0)[0]
WEIGHTS = np.random.default_rng(0).choice([0, 0.3, 1, 7], len(X))
WEIGHTS[1:400] = 0  # a whole partition
CHUNK_SIZES = (0, 1, 399, 0, 2000, 600, 0)


def split_unevenly(rows):
    return da.from_array(rows, (CHUNK_SIZES, *rows.shape[1:]))


def to_dask_frame(rows):
    table = pd.DataFrame(rows, np.arange(len(rows))[::-1]).add_prefix("x")
    return dd.from_pandas(table, npartitions=4, sort=False)


@pytest.fixture(params=["threads", "threads, reread", "cluster", "cluster, reread"])
def any_scheduler(request):
    scheduler = request.getfixturevalue("client") if "cluster" in request.param else "threads"
    memory_fraction = 0 if "reread" in request.param else 0.4
    with dask.config.set({"scheduler": scheduler, "kmresearch.memory-share": memory_fraction}):
        yield


@pytest.fixture(params=[0.4, 0], ids=["persisted", "reread"])
def local_scheduler(request):
    with dask.config.set({"kmresearch.memory-share": request.param}):
        yield


def assert_same_fit(rows, collection, weights=None, lazy_weights=None, **options):
    in_memory = km.KMeans(**options).fit(rows, sample_weight=weights)
    lazy_weights = weights if lazy_weights is None else lazy_weights
    model = km.KMeans(**options).fit(collection, sample_weight=lazy_weights)
    np.testing.assert_array_equal(model.labels_.compute(), in_memory.labels_)
    np.testing.assert_allclose(model.cluster_centers_, in_memory.cluster_centers_, 1e-9, 1e-12)
    np.testing.assert_allclose(model.cluster_inertia_, in_memory.cluster_inertia_, 1e-9, 1e-12)
    assert (model.n_iter_, model.converged_) == (in_memory.n_iter_, in_memory.converged_)
    assert model.cluster_centers_.dtype == in_memory.cluster_centers_.dtype
    return model, in_memory


def test_uneven_and_empty_partitions_give_the_in_memory_fit(any_scheduler):
    assert_same_fit(
        X, split_unevenly(X), WEIGHTS, split_unevenly(WEIGHTS), n_clusters=12, init=X[:12]
    )


def test_empty_clusters_are_relocated_as_in_memory(any_scheduler):
    rows = X.round()
    rows[[0, 500, 2999]] = 60
    initial_centers = np.vstack([rows[1:3], np.full((4, 3), -1e3)])
    assert_same_fit(rows, split_unevenly(rows), n_clusters=6, init=initial_centers, max_iter=5)


def test_sums_are_recomputed_after_a_huge_row_is_reassigned(local_scheduler):
    rows = X.copy()
    rows[[7, 8, 2500]] = [[1e12], [1.1e12], [3e12]]
    assert_same_fit(
        rows, split_unevenly(rows), n_clusters=3, init=[[0, 0, 0], [5, 5, 5], [5e12] * 3]
    )


@pytest.mark.parametrize(
    "options", [{"max_iter": 2}, {"tol": 1e-2}, {"algorithm": "lloyd"}, {"history": True}]
)
def test_options_match_the_in_memory_fit(local_scheduler, options):
    model, in_memory = assert_same_fit(
        X, split_unevenly(X), WEIGHTS, n_clusters=9, init=X[:9], **options
    )
    histories = [
        [sse for _, sse in getattr(fitted, "history_", [])] for fitted in (model, in_memory)
    ]
    assert histories[0] == pytest.approx(histories[1])


def test_a_partition_of_tiny_weights_is_accepted():
    weights = np.where(np.arange(len(X)) < 400, 1e-120, 1)
    assert_same_fit(X, split_unevenly(X), weights, n_clusters=3, init=X[:3])


def test_array_chunked_by_rows_and_columns(local_scheduler):
    rows = np.random.default_rng(0).normal(size=(900, 100))
    initial_centers = np.vstack([rows[:39], rows[:1]])
    assert_same_fit(rows, da.from_array(rows, (250, 30)), n_clusters=40, init=initial_centers)


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_dtypes_are_treated_as_in_memory(dtype):
    rows = (X * 10).astype(dtype)
    assert_same_fit(rows, split_unevenly(rows), n_clusters=5, init="spatial")


def test_unknown_lengths_and_differently_chunked_weights(local_scheduler):
    mask, lazy = X[:, 0] > -5, split_unevenly(X)
    weights = da.from_array(WEIGHTS, 700)[da.from_array(mask, 700)]
    lazy = lazy[lazy[:, 0] > -5]
    assert_same_fit(X[mask], lazy, WEIGHTS[mask], weights, n_clusters=4, init=X[:4])


@pytest.mark.parametrize("form", ["column", "array", "repartitioned"])
def test_parquet_with_weights(tmp_path, form):
    to_dask_frame(np.column_stack([X, WEIGHTS])).assign(note="text").to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    weights = {
        "column": table.x3,
        "array": WEIGHTS,
        "repartitioned": table.x3.repartition(npartitions=1),
    }
    columns = table[["x0", "x1", "x2"]]
    model, in_memory = assert_same_fit(X, columns, WEIGHTS, weights[form], n_clusters=5, init=X[:5])
    assert list(model.feature_names_in_) == ["x0", "x1", "x2"]
    labeled = table.assign(cluster=model.labels_).compute()
    np.testing.assert_array_equal(labeled.cluster, in_memory.labels_)


def test_replaced_centers_are_checked():
    model = km.KMeans(5, init=X[:5]).fit(X)
    model.cluster_centers_ = X[:5].tolist()
    np.testing.assert_array_equal(
        model.predict(split_unevenly(X)).compute(), cdist(X, X[:5]).argmin(1)
    )
    model.cluster_centers_ = np.ones((5, 6))
    with pytest.raises(ValueError, match="3 columns"):
        model.score(split_unevenly(X))


def test_npy_files_are_stacked_in_order(tmp_path, any_scheduler):
    paths = [tmp_path / f"{name}.npy" for name in "abc"]
    for path, rows in zip(paths, (np.asfortranarray(X[:1700]), X[:0], X[1700:]), strict=True):
        np.save(path, rows)
    assert_same_fit(X, read_npy(*paths, rows=1000), n_clusters=3, init=X[:3], max_iter=3)


@pytest.mark.parametrize("split", [split_unevenly, to_dask_frame])
def test_predict_transform_and_score(split):
    model = km.KMeans(4, random_state=0).fit(split(X))
    distances = cdist(X, model.cluster_centers_)
    assert dask.is_dask_collection(model.labels_)
    np.testing.assert_array_equal(model.predict(split(X)).compute(), distances.argmin(axis=1))
    np.testing.assert_allclose(model.transform(split(X)).compute(), distances)
    expected = -WEIGHTS @ distances.min(axis=1) ** 2
    assert model.score(split(X), sample_weight=WEIGHTS) == pytest.approx(expected)
    assert model.score(split(X), sample_weight=2) == pytest.approx(-2 * model.inertia_)
    with pytest.raises(ValueError, match="feature"):
        model.predict(split(X[:, :2]))


@pytest.mark.parametrize(
    "weights", [None, WEIGHTS, np.ceil(WEIGHTS)], ids=["no", "real", "integer"]
)
@pytest.mark.parametrize("outlier", [0, 1e4], ids=["ring", "empty ring"])
def test_spatial_takes_the_same_rows(local_scheduler, weights, outlier):
    rows = X.copy()
    rows[-1] += outlier
    blocks = BlockCollection(split_unevenly(rows), weights)
    blocks.load_blocks()
    expected = km.init.spatial(rows, 15, sample_weight=weights)
    np.testing.assert_array_equal(
        get_initializer(km.init.METHODS["spatial"])(blocks, 15, None), expected
    )


@pytest.mark.parametrize("init", ["auto", "random", "k-means||", km.init.spatial])
def test_a_seed_gives_the_same_fit_under_any_scheduler(client, init):
    def fit_centers(scheduler, memory_fraction):
        with dask.config.set({"scheduler": scheduler, "kmresearch.memory-share": memory_fraction}):
            model = km.KMeans(4, init=init, random_state=1, max_iter=2)
            return model.fit(split_unevenly(X), sample_weight=WEIGHTS).cluster_centers_

    np.testing.assert_array_equal(fit_centers("sync", 0), fit_centers(client, 0.4))


def test_random_samples_in_proportion_to_weight():
    blocks = BlockCollection(da.arange(4.0, chunks=((1, 0, 3),))[:, None], [6, 0, 3, 1])
    blocks.load_blocks()
    rng = np.random.default_rng(0)
    samples = [
        int(get_initializer(km.init.METHODS["random"])(blocks, 1, rng).item()) for _ in range(400)
    ]
    assert np.bincount(samples) / 400 == pytest.approx([0.6, 0, 0.3, 0.1], abs=0.07)


def test_kmeans_parallel_finds_small_distant_clusters():
    means = 1000 * np.eye(6)
    rows, truth = make_blobs([2975, 5, 5, 5, 5, 5], centers=means, shuffle=False, random_state=0)
    model = km.KMeans(6, init="k-means||", random_state=0).fit(split_unevenly(rows))
    assert km.accuracy(truth, model.labels_.compute()) == 1


def test_the_default_is_within_one_percent_of_the_in_memory_default(client):
    # More rows than the coreset, sorted by cluster, and three outliers that it must include.
    rows = make_blobs(400_000, 6, centers=30, shuffle=False, random_state=0)[0]
    rows[[5, 200_000, -1]] += [[2000], [-2000], [4000]]
    with dask.config.set(scheduler=client):
        model = km.KMeans(33, random_state=0).fit(da.from_array(rows, (70_000, 6)))
    assert model.inertia_ < 1.01 * km.KMeans(33, random_state=0).fit(rows).inertia_


@pytest.mark.parametrize("init", ["auto", "random", "k-means||", "spatial"])
def test_few_distinct_rows(init):
    rows = da.from_array(np.tile([[0.0], [1], [5]], (4, 1)), 5)
    assert km.KMeans(3, init=init, random_state=0).fit(rows).inertia_ == 0
    with pytest.warns(ConvergenceWarning, match="only 3 distinct"):
        km.KMeans(12, init=init, random_state=0).fit(rows)


@pytest.mark.parametrize(
    "init",
    ["k-means++", "aria", lambda X, k, _: X[:k], functools.partial(km.init.spatial, rule="d2")],
)
def test_unsupported_initializers_are_rejected_before_any_row_is_read(init):
    unreadable = da.from_delayed(dask.delayed(pytest.fail)("read"), (10, 2), float)
    with pytest.raises(ValueError, match="needs data in memory"):
        km.KMeans(2, init=init).fit(unreadable)


def corrupt_row(rows, value):
    rows = rows.copy()
    rows[405] = value
    return split_unevenly(rows)


@pytest.mark.parametrize(
    ("rows", "weights", "message"),
    [
        (corrupt_row(X, np.nan), None, "partition 4.*missing value.*row 5"),
        (corrupt_row(X, np.inf), None, "infinity"),
        (split_unevenly(X * 1e-160), None, "largest magnitude"),
        (split_unevenly(X), corrupt_row(WEIGHTS, -1), "partition 4.*negative"),
        (split_unevenly(X), split_unevenly(0 * WEIGHTS), "every sample_weight is zero"),
        (split_unevenly(X), split_unevenly(1e-120 * WEIGHTS), "below 1e-100"),
        (split_unevenly(X), WEIGHTS[1:], r"sample_weight has shape.*3000"),
        (split_unevenly(X), da.ones(5), r"sample_weight has shape.*3000"),
        (to_dask_frame(X), to_dask_frame(X[1:]).x0.abs(), "sample_weight has another index"),
        (to_dask_frame(X), to_dask_frame(X)[["x0"]], "must be one column"),
        (split_unevenly(X)[:0], None, "no rows"),
        (split_unevenly(X)[:1], None, "n_clusters=2"),
        (split_unevenly(X)[:, 0], None, "rows and columns"),
        (to_dask_frame(X).x0, None, "rows and columns"),
        (to_dask_frame(X).assign(name="Lee"), None, "columns that hold text"),
    ],
)
def test_bad_input_names_its_cause(rows, weights, message):
    with pytest.raises(ValueError, match=message):
        km.KMeans(2).fit(rows, sample_weight=weights)


def test_read_npy_rejects_invalid_shapes(tmp_path):
    np.save(tmp_path / "vector.npy", X[0])
    with pytest.raises(ValueError, match="vector.npy has shape"):
        read_npy(tmp_path / "vector.npy")
    with pytest.raises(ValueError, match="at least one file"):
        read_npy(*tmp_path.glob("*.absent"))


def test_a_fit_in_memory_does_not_load_dask():
    code = (
        "import sys, kmresearch as km; km.KMeans(1, init='first').fit([[1.0]]); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "kmresearch.kmeans" in loaded and "dask" not in loaded
