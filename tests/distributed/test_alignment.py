"""Labels, distances and weights stay on their rows, however Dask optimizes the query."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import kmresearch as km

FEATURES = ["x", "y"]
TABLE = pd.DataFrame(np.random.default_rng(0).random((800, 5)), columns=[*"xywuv"]).assign(
    id=range(800)
)
CENTERS = TABLE[FEATURES].to_numpy()[:3]
READ_OPTIONS = {
    "index": {},
    "no index": {},
    "divisions": {"calculate_divisions": True},
    "arrow": {"filesystem": "arrow"},
    "columns": {"columns": ["x", "y", "w", "id"]},
    "filters": {"filters": [("id", ">=", 150)]},
}
QUERIES = {
    "select after": lambda table, labels: table.assign(c=labels)[["id", "c"]],
    "select before": lambda table, labels: table[["id"]].assign(c=labels + 1),
    "filter by label": lambda table, labels: table[labels == 1][["id"]],
    "filter after": lambda table, labels: table.assign(c=labels).query("id > 420")[["id", "c"]],
    "group": lambda table, labels: table.id.groupby(labels).sum().to_frame(),
}


@pytest.fixture(scope="module", params=[*READ_OPTIONS, "csv", "mask"])
def table(request, tmp_path_factory):
    directory, source = tmp_path_factory.mktemp("table"), dd.from_pandas(TABLE, 8)
    if request.param == "csv":
        return dd.read_csv(source.to_csv(directory / "*.csv", index=False))
    source.to_parquet(directory, write_index=request.param not in ("no index", "mask"))
    table = dd.read_parquet(directory, **READ_OPTIONS.get(request.param, {}))
    return table[table.id > 250] if request.param == "mask" else table


def assert_same_rows(actual, expected):
    actual, expected = (frame.sort_values("id").to_numpy(float) for frame in (actual, expected))
    np.testing.assert_allclose(actual, expected)


def test_labels_and_distances_stay_on_their_rows(table):
    model, rows = km.KMeans(3, init=CENTERS).fit(table[FEATURES]), table.compute(scheduler="sync")
    rows = rows.reset_index(drop=True)
    distances = cdist(rows[FEATURES], model.cluster_centers_)
    labels = pd.Series(distances.argmin(axis=1))
    for query in QUERIES.values():
        assert_same_rows(query(table, model.labels_).compute(), query(rows, labels))
    for actual, expected in [
        (model.predict(table[FEATURES]), labels),
        (model.transform(table[FEATURES])[2], distances[:, 2]),
    ]:
        np.testing.assert_allclose(
            np.sort(table.assign(c=actual)[["c"]].compute().c), np.sort(expected)
        )
        assert_same_rows(table[["id"]].assign(c=actual).compute(), rows[["id"]].assign(c=expected))


@pytest.mark.parametrize(
    "get_weights", [lambda table: table.w, lambda table: table.w * table.id + table.x]
)
def test_weights_from_the_same_table_stay_on_their_rows(table, get_weights):
    def fit_model(rows):
        return km.KMeans(3, init=CENTERS).fit(rows[FEATURES], sample_weight=get_weights(rows))

    model, expected = fit_model(table), fit_model(table.compute())
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_)
    score = model.score(table[FEATURES], sample_weight=get_weights(table))
    assert score == pytest.approx(-expected.inertia_)


@pytest.mark.parametrize("use_cluster", [False, True])
def test_every_way_to_compute_keeps_the_labels(tmp_path, request, use_cluster):
    dd.from_pandas(TABLE, 8).to_parquet(tmp_path / "input", write_index=False)
    table = dd.read_parquet(tmp_path / "input")
    model = km.KMeans(3, init=CENTERS).fit(table[FEATURES])
    expected = TABLE[["id"]].assign(c=cdist(TABLE[FEATURES], model.cluster_centers_).argmin(axis=1))
    labeled = table.assign(c=model.labels_)[["id", "c"]]
    with dask.config.set(scheduler=request.getfixturevalue("client") if use_cluster else "sync"):
        assert_same_rows(dask.compute(labeled, table.id)[0], expected)
        assert_same_rows(labeled.persist().compute(), expected)
        for array in model.labels_.to_dask_array(), model.labels_.to_dask_array(lengths=True):
            assert_same_rows(table.assign(c=array)[["id", "c"]].compute(), expected)
        assert_same_rows(labeled.head(5), expected.head(5))
        labeled.to_parquet(tmp_path / "output")
        assert len(labeled) == len(TABLE)
    assert_same_rows(pd.read_parquet(tmp_path / "output"), expected)
    assert (table.x + table.y).optimize().npartitions < 8  # Other queries are still tuned.
