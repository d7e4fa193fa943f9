"""`compare`: every method on every data set with every seed."""

import functools
import math
import warnings
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from joblib import effective_n_jobs

from kmresearch.engine.runtime.progress import create_progress_bar
from kmresearch.experiment.dask_workers import DaskClient, create_dask_workers
from kmresearch.experiment.fingerprint import compute_fingerprint, hash_packages
from kmresearch.experiment.inputs import (
    DatasetLike,
    MethodLike,
    Named,
    OneOrMany,
    check_datasets,
    check_methods,
    check_seeds,
)
from kmresearch.experiment.record_store import KEY_COLUMNS, RecordStore
from kmresearch.experiment.records import detect_determinism
from kmresearch.experiment.runs import RunResult, Task, is_library_modified
from kmresearch.experiment.scheduler import Job, run_jobs
from kmresearch.experiment.serialization import serialize_method
from kmresearch.experiment.workers import create_local_workers
from kmresearch.validation import check_choice, check_count


def compare(
    methods: Named[MethodLike],
    datasets: Named[DatasetLike],
    seeds: OneOrMany[int] = 30,
    *,
    k: OneOrMany[int] | None = None,
    scaling: OneOrMany[str] = "none",
    algorithm: str = "auto",
    history: bool = False,
    path: str | Path | None = None,
    n_jobs: int = -1,
    client: DaskClient | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Run Lloyd's algorithm to convergence from each method's initial centers, and score it.

    Parameters
    ----------
    methods : list or dict
        Names from `init.METHODS` and functions `f(X, n_clusters, random_state)` that return
        centers of shape (k, d), or a dict of label to either. `random_state` is the integer seed.
    datasets : list or dict
        Names for `load_dataset`, or a dict of label to a name, a `Dataset`, `(X, k)` or
        `(X, k, y)`, with X of shape (n, d) and classes y of shape (n,).
    seeds : int or iterable of int
        The number of seeds, counted from 0, or the seeds.
    k : int or iterable of int, optional
        Overrides each data set's number of clusters.
    scaling : {"none", "z-score", "range"} or iterable of those
    algorithm : {"auto", "lloyd"}
        "lloyd" computes every distance, which changes only the time.
    history : bool
        Add a column with the SSE after each iteration, for `plot.convergence`.
    path : str or Path, optional
        A CSV file to append runs to. Runs saved with the same code, options and data are reused.
    n_jobs : int
        The number of cores; -1 is all.
    client : distributed.Client, optional
        Run on this cluster, ignoring `n_jobs`.
    progress : bool
        Show a progress bar.

    Returns
    -------
    DataFrame
        One row per run. A failed run has a message in `error` and no scores, and causes a warning.

    Raises
    ------
    TypeError, ValueError
        If an argument is invalid, a method cannot be pickled, or `path` is another kind of file.

    Examples
    --------
    >>> runs = compare(["first"], {"line": ([[0], [2], [10], [14]], 2)}, seeds=2)
    >>> runs[["method", "seed", "sse"]]
      method  seed   sse
    0  first     0  10.0
    1  first     1  10.0
    """
    functions, seeds = check_methods(methods), check_seeds(seeds)
    check_choice("algorithm", algorithm, ("auto", "lloyd"))
    if n_jobs != -1:
        check_count("n_jobs", n_jobs)
    if client is not None:
        if not hasattr(client, "wait_for_workers"):
            raise TypeError(f"client must be a distributed.Client; got {type(client).__name__}.")
        client.wait_for_workers(1)
    serialized = [serialize_method(name, function) for name, function in functions.items()]
    jobs = [
        Job(dataset, Task(method, count, algorithm, bool(history)))
        for dataset, cluster_counts in check_datasets(datasets, k, scaling).items()
        for count in cluster_counts
        for method in serialized
    ]
    store = None if path is None else RecordStore(path)
    if store:
        _load_saved_results(jobs, seeds, functions, store, client)

    if pending := [job for job in jobs if len(job.results) < len(seeds)]:
        total, saved_count = len(jobs) * len(seeds), sum(len(job.results) for job in jobs)
        # Fingerprints describe the library on disk, so an outdated copy in memory must not run.
        needs_isolation = (
            any(j.task.method.is_user_defined for j in pending) or is_library_modified()
        )
        if client is None:
            worker_count = min(effective_n_jobs(n_jobs), total - saved_count)
            pool = create_local_workers(worker_count, needs_isolation)
        else:
            pool = create_dask_workers(client, {job.dataset for job in pending})
        delay = (0 if needs_isolation else 0.5) if progress else math.inf
        bar = create_progress_bar("Runs", total, initial=saved_count, delay=delay)
        with pool as workers, bar:
            for job, results in run_jobs(pending, seeds, workers):
                if store:
                    store.append_results(job.key, job.fingerprint, results)
                job.results.update((result.seed, result) for result in results)
                bar.update(len(results))

    rows = [(*job.key, *job.results[seed]) for job in jobs for seed in seeds]
    runs = pd.DataFrame(rows, columns=[*KEY_COLUMNS, *RunResult._fields])
    runs["n_iter"] = runs["n_iter"].astype(float if runs["n_iter"].isna().any() else int)
    runs["deterministic"] = detect_determinism(runs)
    for name, errors in runs.dropna(subset="error").groupby("method", sort=False)["error"]:
        message = f"{name!r} failed in {len(errors)} of its runs, first with {errors.iloc[0]}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return runs if history else runs.drop(columns="history")


def _load_saved_results(
    jobs: list[Job],
    seeds: list[int],
    functions: dict[str, Callable],
    store: RecordStore,
    client: DaskClient | None,
) -> None:
    """Set each job's fingerprint and saved results. Failures are omitted, so they are retried."""

    @functools.cache
    def hash_worker_packages(names: frozenset[str]) -> list[str]:
        digests = client.run(hash_packages, names).values() if client else [hash_packages(names)]
        return sorted(set(digests))

    code_digests = {}
    for method in {job.task.method for job in jobs}:
        digest, packages = compute_fingerprint(functions[method.name], method.embeds_modules)
        code_digests[method] = digest, hash_worker_packages(packages)
    data_digests = {d: compute_fingerprint([d.X, d.classes])[0] for d in {j.dataset for j in jobs}}
    for job in jobs:
        inputs = code_digests[job.task.method], data_digests[job.dataset], job.key, job.task.history
        job.fingerprint = compute_fingerprint(inputs)[0]
        saved = store.results[job.fingerprint]
        job.results = {s: saved[s] for s in seeds if s in saved and saved[s].error is None}
