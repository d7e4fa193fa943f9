"""Compare the time and values of `silhouette_samples` with scikit-learn's."""

import argparse
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn import metrics
from sklearn.datasets import make_blobs

import kmresearch as km
from benchmarks.problems import load_problem
from benchmarks.results import Record, write_results
from benchmarks.timing import measure_min_seconds


def generate_cases() -> Iterator[tuple[str, np.ndarray, int]]:
    for name, k in ("iris", 3), ("digits", 10), ("s1", 15), ("letter", 26), ("letter", 2000):
        yield name, load_problem(name), k
    for n, d, dtype in (2000, 300, "f8"), (10_000, 256, "f4"), (10_000, 784, "f8"):
        yield "blobs", make_blobs(n, d, centers=10, random_state=0)[0].astype(dtype), 10


def measure_case(name: str, X: np.ndarray, k: int) -> Record:
    """Return the best time of three calls, and the largest difference between the results."""
    labels = km.KMeans(k, init="k-means++", random_state=0).fit(X).labels_
    record = {"dataset": name, "n": len(X), "d": X.shape[1], "dtype": X.dtype.name, "k": k}
    call, peer_call = (partial(module.silhouette_samples, X, labels) for module in (km, metrics))
    return record | {
        "seconds": measure_min_seconds(call, 0, min_call_count=3),
        "peer_seconds": measure_min_seconds(peer_call, 0, min_call_count=3),
        "difference": np.abs(call() - peer_call()).max(),
    }


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    table = write_results("silhouette", (measure_case(*case) for case in generate_cases()))
    print(table.assign(speedup=table["peer_seconds"] / table["seconds"]).to_string())


if __name__ == "__main__":
    main()
