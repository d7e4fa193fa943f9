"""Time `choose_k` against a loop over scikit-learn's KMeans and silhouette_score."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_score

import kmresearch as km
from benchmarks.results import Record, write_results
from benchmarks.timing import time_call

K_VALUES = range(2, 31)

# Returns the SSE for each k.
type Sweep = Callable[[np.ndarray, range], list[float]]


def run_choose_k(X: np.ndarray, k_values: range, sample: bool = True) -> list[float]:
    return list(km.choose_k(X, k_values, random_state=0, sample=sample).scores["sse"])


def run_scikit_learn(X: np.ndarray, k_values: range, sample_size: int | None = None) -> list[float]:
    sse_values = []
    for k in k_values:
        model = KMeans(k, random_state=0).fit(X)
        silhouette_score(X, model.labels_, random_state=0, sample_size=sample_size)
        sse_values.append(model.inertia_)
    return sse_values


def measure_sweep(data_name: str, X: np.ndarray, method: str, sweep: Sweep) -> Record:
    sweep(X[:5000], K_VALUES[:2])  # Excludes compilation and imports from the time.
    sse_values, seconds = time_call(partial(sweep, X, K_VALUES))
    print(f"{data_name}, {method}: {seconds:.2f} s", flush=True)
    return {
        "data": data_name,
        "method": method,
        "seconds": seconds,
        "mean_sse": np.mean(sse_values),
    }


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    letter = km.load_dataset("letter").X
    blobs = make_blobs(1_000_000, 10, centers=8, random_state=0)[0]
    run_sampled_scikit_learn = partial(run_scikit_learn, sample_size=5000)
    rows = [
        measure_sweep("letter", letter, "choose_k", run_choose_k),
        measure_sweep("letter", letter, "choose_k, every row", partial(run_choose_k, sample=False)),
        measure_sweep("1,000,000 x 10", blobs, "choose_k", run_choose_k),
        measure_sweep("letter", letter, "scikit-learn, 5,000 rows", run_sampled_scikit_learn),
        measure_sweep("letter", letter, "scikit-learn", run_scikit_learn),
    ]
    write_results("choose_k", rows)


if __name__ == "__main__":
    main()
