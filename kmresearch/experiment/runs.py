"""One run: the method's initial centers, Lloyd's algorithm, and the scores."""

import functools
import hashlib
import logging
import pickle
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from math import nan
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
from numba.core.event import install_recorder

from kmresearch.engine import Clustering, run_lloyd
from kmresearch.engine.runtime.jit import kernel
from kmresearch.engine.runtime.thread_pool import thread_limit
from kmresearch.engine.types import FloatArray, IndexArray, Matrix
from kmresearch.metrics import centroid_index, compute_encoded_agreement
from kmresearch.validation import bind_random_state

MAX_ITER = 5000
LIBRARY_DIRECTORY = Path(__file__).parents[1]
NUMERIC_PACKAGES = ("numpy", "scipy", "numba")


@dataclass(frozen=True, eq=False)
class ScaledDataset:
    """A validated and scaled data set, with class codes (n,) and class means if they are known."""

    name: str
    scaling: str
    X: Matrix
    classes: IndexArray | None
    class_means: FloatArray | None


class Method(NamedTuple):
    """A pickled initializer. A user-defined one runs only in worker processes, on a copy of X."""

    name: str
    pickled: bytes
    is_user_defined: bool
    embeds_modules: bool


class Task(NamedTuple):
    """The inputs of a run other than its data set and seed."""

    method: Method
    k: int
    algorithm: str
    history: bool


class RunResult(NamedTuple):
    """The measurements of one run, named as in the record file. A failure has only `error`."""

    seed: int
    sse: float = nan
    n_iter: float = nan
    converged: bool = False
    init_seconds: float = nan
    lloyd_seconds: float = nan
    accuracy: float = nan
    ari: float = nan
    nmi: float = nan
    centroid_index: float = nan
    start: str | None = None
    error: str | None = None
    history: tuple[float, ...] = ()


def is_library_modified() -> bool:
    """Return whether the library's files changed after this process may have loaded them."""
    # Importing kmresearch imports logging, which records its own load time.
    record = logging.makeLogRecord({})
    load_time = record.created - record.relativeCreated / 1000
    paths = [Path(str(sys.modules[name].__file__)) for name in NUMERIC_PACKAGES]
    stats = map(Path.stat, [*paths, *LIBRARY_DIRECTORY.rglob("*.py")])
    return any(max(stat.st_mtime, stat.st_ctime) > load_time for stat in stats)


def run_seeds(dataset: ScaledDataset, task: Task, seeds: list[int]) -> list[RunResult]:
    """Run each seed on one thread, so that timings do not depend on the number of workers."""
    with thread_limit(1):
        return [_run_seed(dataset, task, seed) for seed in seeds]


def _run_seed(dataset: ScaledDataset, task: Task, seed: int) -> RunResult:
    try:
        module_count = len(sys.modules)
        with install_recorder("numba:compiler_lock") as compilations:
            # A new copy discards the state that earlier runs left in the method's globals.
            function = pickle.loads(task.method.pickled)
            centers, fit, seconds = _time_fit(function, dataset.X, task, seed)
        if compilations.buffer or len(sys.modules) > module_count:
            seconds = _time_fit(function, dataset.X, task, seed)[2]  # without that one-time cost

        digest = hashlib.sha256(centers.tobytes()).hexdigest()[:12]
        result = RunResult(seed, fit.sse, fit.n_iter, fit.converged, *seconds, start=digest)
        if dataset.classes is not None and dataset.class_means is not None:
            scores = compute_encoded_agreement(dataset.classes, fit.labels)
            index = centroid_index(fit.centers, dataset.class_means)
            result = result._replace(**scores._asdict(), centroid_index=float(index))
        if task.history:  # in a separate fit, because recording it is slow
            history = run_lloyd(dataset.X, centers, max_iter=MAX_ITER, history=True).history
            result = result._replace(history=tuple(float(step.sse) for step in history))
        return result
    except BaseException as error:  # includes SystemExit; SIGINT goes to the main thread
        message = " ".join(f"{type(error).__name__}: {error}"[:500].split())
        return RunResult(seed, error=message.encode(errors="replace").decode())


def _time_fit(
    function: Callable, X: Matrix, task: Task, seed: int
) -> tuple[FloatArray, Clustering, tuple[float, float]]:
    """Return the initial centers, Lloyd's result from them, and the seconds that each took."""
    initialize = functools.partial(function, X, task.k, seed)
    if task.method.is_user_defined:
        initialize = bind_random_state(function, X.copy(), task.k, seed)
        _seed_generators(seed)
        _seed_generators.py_func(seed)
    start_time = perf_counter()
    output = initialize()
    init_seconds = perf_counter() - start_time

    centers = _check_centers(output, (task.k, X.shape[1]), X.dtype)
    start_time = perf_counter()
    fit = run_lloyd(X, centers, max_iter=MAX_ITER, prune=task.algorithm != "lloyd")
    return centers, fit, (init_seconds, perf_counter() - start_time)


def _check_centers(output: object, shape: tuple[int, int], dtype: np.dtype) -> FloatArray:
    expected = f"expected a finite real array of shape {shape}"
    try:
        centers = np.asarray(output).astype(dtype, order="C", casting="same_kind")
    except TypeError, ValueError:
        raise TypeError(f"The method returned {type(output).__name__}, {expected}.") from None
    if centers.shape != shape:
        raise ValueError(f"The method returned shape {centers.shape}, {expected}.")
    if not np.isfinite(centers).all():
        raise ValueError(f"The method returned NaN or infinity, {expected}.")
    return centers


@kernel
def _seed_generators(seed: int) -> None:
    """Seed the global generators. Compiled code and Python code have separate ones."""
    random.seed(seed)
    np.random.seed(seed)
