"""Time fits on a local Dask cluster, and measure memory on data larger than the workers' memory."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, wait
lazy import dask_ml.cluster

import kmresearch as km
from benchmarks.results import Record, compute_reference_sse, write_results
from benchmarks.timing import read_peak_megabytes, reset_peak_megabytes, time_call
from kmresearch.distributed import read_npy

K, ITERATION_COUNT = 64, 20


def start_cluster(memory_limit: str = "auto") -> Client:
    """Start two single-threaded workers on loopback, with the package already imported."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": memory_limit}
    client = Client(n_workers=2, threads_per_worker=1, **options)
    client.run(lambda: km.KMeans(2, init="first").fit(np.eye(2)).n_iter_)
    return client


def generate_blobs(seed: int, n: int, d: int) -> np.ndarray:
    """Sample from 100 overlapping Gaussians, whose means do not depend on `seed`."""
    means, rng = np.random.default_rng(0).normal(0, 2, (100, d)), np.random.default_rng(seed + 1)
    return means[rng.integers(100, size=n)] + rng.standard_normal((n, d), np.float32)


def persist_blobs(block_count: int, block_rows: int, d: int) -> da.Array:
    blocks = [dask.delayed(generate_blobs)(seed, block_rows, d) for seed in range(block_count)]
    X = da.concatenate([da.from_delayed(block, (block_rows, d), float) for block in blocks])
    wait(X := X.persist())
    return X


def measure_median_seconds[T](call: Callable[[], T], call_count: int = 3) -> tuple[T, float]:
    """Return the last result of `call`, and its median duration."""
    results, durations = zip(*(time_call(call) for _ in range(call_count)), strict=True)
    return results[-1], float(np.median(durations))


def fit_and_persist_labels(model: km.KMeans, X: da.Array) -> km.KMeans:
    wait(dask.persist(model.fit(X).labels_))
    return model


def measure_speed(block_count: int = 10, block_rows: int = 1_000_000) -> Iterator[Record]:
    with start_cluster():
        X = persist_blobs(block_count, block_rows, 16)
        rows = np.vstack([generate_blobs(seed, block_rows, 16) for seed in range(block_count)])
        initial_centers = rows[:K].copy()
        model, peer = (
            module.KMeans(K, init=initial_centers, max_iter=ITERATION_COUNT, tol=0)
            for module in (km, dask_ml.cluster)
        )
        default_model = km.KMeans(K, random_state=0)
        # dask-ml compiles its kernels in each worker.
        dask_ml.cluster.KMeans(K, init=initial_centers, max_iter=1, tol=0).fit(X[::100])
        for name, call, call_count in [
            ("in memory", partial(model.fit, rows), 3),
            ("cluster", partial(model.fit, X), 3),
            ("cluster, with labels", partial(fit_and_persist_labels, model, X), 3),
            ("default, in memory", partial(default_model.fit, rows), 1),
            ("default, cluster", partial(default_model.fit, X), 1),
            ("dask-ml", partial(peer.fit, X), 1),
        ]:
            fitted, seconds = measure_median_seconds(call, call_count)
            sse = compute_reference_sse(rows, fitted.cluster_centers_)
            yield {"fit": name, "passes": fitted.n_iter_, "seconds": seconds, "sse": sse}


def measure_memory(file_count: int = 240, file_rows: int = 128_000) -> Iterator[Record]:
    """Fit 3.9 GB of files with the threaded scheduler, and with two workers of 650 MB each."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory, base_rows = Path(directory_name), generate_blobs(0, file_rows, 16)
        for index in range(file_count):
            rows = base_rows + index / 1000
            np.save(directory / f"{index:03}.npy", rows)
            table = pd.DataFrame(rows).add_prefix("x")
            table.to_parquet(directory / f"{index:03}.parquet", use_dictionary=False)
        collections = {
            "npy": read_npy(*sorted(directory.glob("*.npy"))),
            "Parquet": dd.read_parquet(directory / "*.parquet"),
        }
        model = km.KMeans(K, init=base_rows[:K], max_iter=2)
        for file_format, X in collections.items():
            record = {"files": file_format, "megabytes": file_count * base_rows.nbytes / 1e6}
            reset_peak_megabytes()
            with dask.config.set({"kmresearch.memory-share": 0}):
                _, seconds = time_call(partial(model.fit, X))
            peak = read_peak_megabytes()
            yield record | {
                "on": "threads",
                "seconds": seconds,
                "peak": peak,
                "sse": model.inertia_,
            }
            with start_cluster(memory_limit="650 MB") as client:
                _, seconds = time_call(partial(model.fit, X))
                peak = max(client.run(read_peak_megabytes).values())
            yield record | {
                "on": "cluster",
                "seconds": seconds,
                "peak": peak,
                "sse": model.inertia_,
            }


def measure_constants(row_count: int = 2_000_000) -> Iterator[Record]:
    """Yield the cost model's constants: kernel time per row, and Dask's time per round of tasks."""
    rows = generate_blobs(0, row_count, 32)
    with km.thread_limit(1):
        for max_iter in 1, ITERATION_COUNT:
            model = km.KMeans(K, init=rows[:K], max_iter=max_iter)
            _, seconds = measure_median_seconds(partial(model.fit, rows))
            yield {"cost": f"a row of 32, max_iter={max_iter}", "seconds": seconds / row_count}
    with start_cluster() as client:

        def run_tasks(task_count: int) -> None:
            client.gather(client.map(np.zeros, [K * (32 + 5)] * task_count, pure=False))

        for task_count in 2, 800:
            _, seconds = measure_median_seconds(partial(run_tasks, task_count), 5)
            yield {"cost": f"a round of {task_count} tasks that return tallies", "seconds": seconds}


def main() -> None:
    commands: dict[str, Callable[[], Iterator[Record]]] = {
        "speed": measure_speed,
        "memory": measure_memory,
        "constants": measure_constants,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=commands)
    command = parser.parse_args().command
    print(write_results(f"distributed_{command}", commands[command]()).to_string(index=False))


if __name__ == "__main__":
    main()
