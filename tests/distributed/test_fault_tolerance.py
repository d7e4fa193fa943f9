"""Fits on a real cluster that loses a worker, repeats tasks, or has too little memory."""

import os
import re
import sys
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
from distributed import Client

import kmresearch as km
from kmresearch.distributed import BlockCollection, read_npy

X = np.random.default_rng(0).random((40_000, 4))
INITIAL_CENTERS = np.vstack([X[:7], X[:1]])  # The duplicate leaves a cluster empty.
LOOPBACK = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}


def fit_model(rows):
    model = km.KMeans(8, init=INITIAL_CENTERS, max_iter=10).fit(rows)
    return model.cluster_centers_.tolist(), model.inertia_, model.n_iter_


def patch_map_blocks(monkeypatch, action):
    original, calls = BlockCollection.map_blocks, []

    def map_blocks(blocks, *arguments):
        calls.append(arguments)
        action(len(calls), lambda: original(blocks, *arguments))
        return original(blocks, *arguments)

    monkeypatch.setattr(BlockCollection, "map_blocks", map_blocks)


def test_killing_a_worker_midway_changes_no_bit(monkeypatch):
    rows = da.from_array(X, (5000, 4))
    expected, killed = fit_model(rows), []

    def kill_worker(call_count, _):
        if call_count == 8:
            keys_by_worker = cluster_client.has_what()
            busiest = max(keys_by_worker, key=lambda address: len(keys_by_worker[address]))
            killed.append(cluster_client.run(os.getpid)[busiest])
            psutil.Process(killed[0]).kill()

    patch_map_blocks(monkeypatch, kill_worker)
    with Client(n_workers=2, **LOOPBACK) as cluster_client:
        assert fit_model(rows) == expected
        assert killed[0] not in cluster_client.run(os.getpid).values()


def test_running_every_task_twice_changes_no_bit(monkeypatch):
    rows = da.from_array(X, (5000, 4))
    expected = fit_model(rows)
    patch_map_blocks(monkeypatch, lambda _, run: run())
    assert fit_model(rows) == expected


def test_data_that_fits_is_read_once(client, tmp_path):
    def log_read(rows):
        with open(tmp_path / "reads", "a") as log:
            log.write("x")
        return rows

    with dask.config.set(scheduler=client):
        fit_model(da.from_array(X, (5000, 4)).map_blocks(log_read, meta=X[:0]))
    assert (tmp_path / "reads").read_text() == "x" * 8


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_data_of_three_times_the_memory_limit_is_streamed(tmp_path):
    def get_peak_memory():
        status = Path("/proc/self/status").read_text()
        return os.getpid(), 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])

    # Links make 2.1 GB of one 25.6 MB file, whose own fit is then the expected one.
    limit, rows = 700e6, np.tile(X, (20, 1))
    paths = [tmp_path / f"{copy}.npy" for copy in range(83)]
    np.save(paths[0], rows)
    for path in paths[1:]:
        os.link(paths[0], path)
    table, model = read_npy(*paths), km.KMeans(4, init=X[:4], max_iter=1)
    assert table.nbytes > 3 * limit
    model.fit(da.from_array(rows))  # compiles here, as compiling takes memory too
    expected = model.fit(rows).cluster_centers_, model.inertia_ * len(paths)

    with Client(n_workers=1, memory_limit=limit, **LOOPBACK) as cluster_client:
        [(first_pid, _)] = cluster_client.run(get_peak_memory).values()
        model.fit(table)
        [(last_pid, peak_memory)] = cluster_client.run(get_peak_memory).values()
    np.testing.assert_allclose(model.cluster_centers_, expected[0])
    assert model.inertia_ == pytest.approx(expected[1])
    assert first_pid == last_pid and peak_memory < limit
