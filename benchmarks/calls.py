"""Time seeding, predict, transform and score against scikit-learn, and the engine's throughput."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import sklearn.cluster
from scipy import sparse
from sklearn.preprocessing import normalize

import kmresearch as km
from benchmarks.cases import FLOAT32, Case
from benchmarks.results import Record, write_results
from benchmarks.timing import measure_min_seconds
from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import kernel
from kmresearch.engine.runtime.simd import LANES
from kmresearch.engine.runtime.thread_pool import map_ranges
from kmresearch.engine.types import Matrix

DENSE_CASES = [
    Case("iris", 3),
    Case("letter", 26),
    Case("birch1", 100),
    Case("normal", 6, FLOAT32, 1_000_000, 5),
    Case("blobs", 40, "float64", 50_000, 60),
    Case("embeddings", 100, FLOAT32, 20_000, 384),
    Case("patches", 30, "float64", 10_000, 768),
]
# (n, d, words per row, k)
SPARSE_CASES = [(20_000, 20_000, 80, 20), (100_000, 500, 10, 8), (30_000, 5000, 40, 100)]
FIT_SCRIPT = (
    "from sklearn.datasets import load_iris; from {} import KMeans; KMeans(3).fit(load_iris().data)"
)


def measure_calls(X: Matrix, data_name: str, k: int) -> Iterator[Record]:
    """Yield our time and scikit-learn's for each call. Dense fits are timed in `fit.py`."""
    seeders = km.init.kmeans_plusplus, sklearn.cluster.kmeans_plusplus
    calls = {"seeding": [partial(seeder, X, k, random_state=0) for seeder in seeders]}
    options = {"init": km.init.random(X, k, 0), "n_init": 1, "max_iter": 15, "tol": 0}
    models = [module.KMeans(k, **options).fit(X) for module in (km, sklearn.cluster)]
    for name in ("predict", "transform", "score", *(["fit"] if sparse.issparse(X) else [])):
        calls[name] = [partial(getattr(model, name), X) for model in models]
    for name, (call, peer_call) in calls.items():
        call()  # Compiles the kernels.
        record = {"call": name, "data": data_name, "n": X.shape[0], "d": X.shape[1], "k": k}
        record["seconds"] = measure_min_seconds(call, 0.1)
        yield record | {"peer_seconds": measure_min_seconds(peer_call, 0.1)}


def generate_documents(n: int, d: int, word_count: int, topic_count: int) -> Matrix:
    """Return normalized word counts. Half the words follow a global Zipf law, half a topic's."""
    rng = np.random.default_rng(0)
    topic_offsets = rng.integers(d, size=topic_count)[rng.integers(topic_count, size=n)]
    words = d ** rng.random((n, word_count)) + topic_offsets[:, None] * (np.arange(word_count) % 2)
    indptr = np.arange(n + 1, dtype="i") * word_count
    counts = sparse.csr_matrix((np.ones(words.size), words.astype("i").ravel() % d, indptr), (n, d))
    counts.sum_duplicates()
    return normalize(counts)


@kernel
def _run_fma_chains(step_count: int, x: float) -> float:
    """Run eight independent FMA chains, enough to hide the instruction's latency."""
    term = simd.broadcast(np.float32(x), LANES)
    a, b, c, d = term, term + 1, term + 2, term + 3
    e, f, g, h = term + 4, term + 5, term + 6, term + 7
    for _ in range(step_count):
        a, b = simd.fma(term, x, a), simd.fma(term, x, b)
        c, d = simd.fma(term, x, c), simd.fma(term, x, d)
        e, f = simd.fma(term, x, e), simd.fma(term, x, f)
        g, h = simd.fma(term, x, g), simd.fma(term, x, h)
    return simd.reduce_sum(a + b + c + d + e + f + g + h)


def run_fit_process(module: str, **environment: str) -> None:
    command = [sys.executable, "-c", FIT_SCRIPT.format(module)]
    subprocess.run(command, env=os.environ | environment, check=True)


def measure_limits() -> Iterator[tuple[str, float]]:
    """Yield the peak FMA throughput, the time per iteration, and process start-up times."""
    step_count = 10**8
    call = partial(
        map_ranges, lambda start, stop: _run_fma_chains(stop - start, 1e-3), step_count, 1
    )
    yield "float32 peak, GFLOP/s", 2 * 8 * LANES * step_count / measure_min_seconds(call, 1) / 1e9
    for n in (200_000, 2_000_000):
        X = Case("uniform", 30, FLOAT32, n, 10).load_data()
        fit = partial(km.KMeans(30, init=X[:30], max_iter=20).fit, X)
        yield f"ms a pass, {n:,} x 10, k=30", measure_min_seconds(fit, 0.5) / 20 * 1e3
    with tempfile.TemporaryDirectory() as cache_directory:
        run_process = partial(run_fit_process, "kmresearch", NUMBA_CACHE_DIR=cache_directory)
        yield "first process, s", measure_min_seconds(run_process)
        yield "later process, s", measure_min_seconds(run_process, 2)
    run_peer_process = partial(run_fit_process, "sklearn.cluster")
    yield "scikit-learn's process, s", measure_min_seconds(run_peer_process, 2)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    rows: list[Record] = []
    for case in DENSE_CASES:
        rows += measure_calls(case.load_data(), case.data, case.k)
    for n, d, word_count, k in SPARSE_CASES:
        rows += measure_calls(generate_documents(n, d, word_count, k), "sparse", k)
    write_results("calls", rows)
    write_results("limits", pd.DataFrame(measure_limits(), columns=["measure", "value"]).round(3))


if __name__ == "__main__":
    main()
