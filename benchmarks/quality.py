"""Compare the default search with bkmeans, FLS++ and scikit-learn.

commands:
  errors    the SSE for each of ten seeds
  times     the duration of a fit; run it on an idle machine
  optima    the number of runs that reach a proven optimum
  clusters  the number of runs that find every true cluster

Each replaces only the rows that it measures in data/results/benchmarks/quality_<command>.csv.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.cluster import KMeans
lazy from bkmeans import BKMeans
lazy from flspp import FLSpp

import kmresearch as km
from benchmarks.problems import HELD_OUT, HELD_OUT_OPTIMA, TUNING, find_data_file, load_problem
from benchmarks.results import Record, compute_reference_sse, update_results
from benchmarks.timing import COOLDOWN_SECONDS, time_call
from kmresearch.engine.types import Matrix

RUN_COUNT = 100
LABELED = "s1", "s2", "s3", "s4", "a1", "a2", "a3", "birch1", "birch2", "unbalance", "dim32"
DENSE_ONLY_METHODS = "bkmeans", "flspp"


class Estimator(Protocol):
    cluster_centers_: np.ndarray

    def fit(self, X: Matrix, /) -> Self: ...


METHODS: dict[str, Callable[[int, int], Estimator]] = {
    "kmresearch": lambda k, seed: km.KMeans(k, random_state=seed),
    "scikit-learn": lambda k, seed: KMeans(k, random_state=seed),
    "scikit-learn-10": lambda k, seed: KMeans(k, n_init=10, random_state=seed),
    "bkmeans": lambda k, seed: BKMeans(n_clusters=k, random_state=seed),
    "flspp": lambda k, seed: FLSpp(k, random_state=seed),
}


def convert_to_dense(X: Matrix) -> np.ndarray:
    return X.toarray() if issparse(X) else X


def generate_centers(X: Matrix, k: int, method: str, seed_count: int) -> Iterator[np.ndarray]:
    """Yield the fitted centers of `method` for each seed."""
    for seed in range(seed_count):
        centers = METHODS[method](k, seed).fit(X).cluster_centers_
        if len(centers) != k:
            raise ValueError(f"{method} returned {len(centers)} centers, expected {k}.")
        yield centers


def measure_errors(X: Matrix, k: int, method: str, dataset: str) -> Iterator[Record]:
    dense_rows = convert_to_dense(X)
    for seed, centers in enumerate(generate_centers(X, k, method, 10)):
        yield {"seed": seed, "sse": compute_reference_sse(dense_rows, centers)}


def measure_times(X: Matrix, k: int, method: str, dataset: str) -> Iterator[Record]:
    """Yield the median duration over five seeds, or fewer once they total half a second."""
    METHODS[method](k, 0).fit(X if method == "kmresearch" else X[: 4 * k])
    time.sleep(COOLDOWN_SECONDS)
    durations: list[float] = []
    while len(durations) < 5 and sum(durations) < 0.5:
        model = METHODS[method](k, len(durations))
        durations.append(time_call(partial(model.fit, X), cooldown=0)[1])
    yield {"seconds": np.median(durations)}


def measure_optima(X: Matrix, k: int, method: str, dataset: str) -> Iterator[Record]:
    # Published optima are rounded to five significant digits.
    max_sse = read_proven_optima().set_index(["dataset", "k"]).sse[dataset, k] * (1 + 5e-5)
    results = generate_centers(X, k, method, RUN_COUNT)
    success_count = sum(compute_reference_sse(X, centers) <= max_sse for centers in results)
    yield {"runs": RUN_COUNT, "hits": success_count}


def measure_clusters(X: Matrix, k: int, method: str, dataset: str) -> Iterator[Record]:
    """Count the runs with a centroid index of 0 against the means of the published classes."""
    class_means = pd.DataFrame(X).groupby(km.load_dataset(dataset).y).mean().to_numpy()
    results = generate_centers(X, k, method, RUN_COUNT)
    success_count = sum(km.centroid_index(centers, class_means) == 0 for centers in results)
    yield {"runs": RUN_COUNT, "hits": success_count}


COMMANDS = {
    "errors": measure_errors,
    "times": measure_times,
    "optima": measure_optima,
    "clusters": measure_clusters,
}


def read_proven_optima() -> pd.DataFrame:
    return pd.read_csv(find_data_file("best_known.csv")).query("proven_optimal")


def run_command(command: str, methods: list[str], datasets: list[str] | None) -> None:
    problems = TUNING | HELD_OUT
    if command == "optima":
        problems = read_proven_optima().groupby("dataset").k.agg(tuple).to_dict()
    elif command == "clusters":
        problems = {dataset: problems[dataset] for dataset in LABELED}
    for dataset in datasets or problems:
        X, is_held_out = load_problem(dataset), dataset in (*HELD_OUT, *HELD_OUT_OPTIMA)
        table = pd.DataFrame(
            {"dataset": dataset, "k": k, "method": method, **record, "held_out": is_held_out}
            for k in problems[dataset]
            for method in methods
            for record in COMMANDS[command](
                convert_to_dense(X) if method in DENSE_ONLY_METHODS else X, k, method, dataset
            )
        )
        update_results(f"quality_{command}", table, ["dataset", "k", "method"])


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("methods", nargs="*", choices=METHODS, help="default: all")
    parser.add_argument("--sets", nargs="+", help="only these data sets")
    arguments = parser.parse_args()
    run_command(arguments.command, arguments.methods or list(METHODS), arguments.sets)


if __name__ == "__main__":
    main()
