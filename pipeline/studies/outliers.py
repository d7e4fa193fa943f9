"""Accuracy of k-means and k-medoids on Iris after a few outliers are inserted."""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from kmresearch import KMedoids, accuracy, init, load_dataset
from kmresearch.engine import run_lloyd
from pipeline.project import load_params
from pipeline.readings.dynamic import READINGS
from pipeline.records import write_records
from pipeline.runs import plan_methods


def fit_kmeans(initializer: Callable, n_init: int, X: np.ndarray, k: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    runs = (run_lloyd(X, initializer(X, k, rng)) for _ in range(n_init))
    return min(runs, key=lambda run: run.sse).centers


def fit_kmedoids(metric: str, X: np.ndarray, k: int, seed: int) -> np.ndarray:
    model = KMedoids(k, metric="precomputed", method="random-swap", random_state=seed)
    return X[model.fit(cdist(X, X, metric)).medoid_indices_]


# Each function maps (X, k, seed) to the final centers.
FIT_FUNCTIONS: dict[str, Callable] = {
    "random": partial(fit_kmeans, init.random, 1),
    "best-of-10": partial(fit_kmeans, init.random, 10),
    "k-medoids": partial(fit_kmedoids, "euclidean"),
    "k-medoids-squared": partial(fit_kmedoids, "sqeuclidean"),
} | {
    method.label: partial(fit_kmeans, partial(init.dynamic, **method.options), 1)
    for method in plan_methods("dynamic", ["iris-uci"], READINGS)["iris-uci"]
}


def insert_outliers(X: np.ndarray, count: int, distance: float, seed: int) -> np.ndarray:
    """Insert `count` rows at random indices and directions, `distance` RMS radii from the mean."""
    rng = np.random.default_rng(seed)
    directions = rng.standard_normal((count, X.shape[1]))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    outliers = X.mean(axis=0) + distance * np.sqrt(X.var(axis=0).sum()) * directions
    return np.insert(X, rng.integers(len(X), size=count), outliers, axis=0)


def main(seeds: int, first_seed: int, count: int, distances: list[float]) -> None:
    """Write one column of accuracy per distance. Distance 0 denotes the unmodified data."""
    data, records = load_dataset("iris-uci"), []
    for method, seed in product(FIT_FUNCTIONS, range(first_seed, first_seed + seeds)):
        record = {"dataset": "iris-uci:outliers", "method": method, "seed": seed}
        for distance in (0, *distances):
            X = insert_outliers(data.X, count, distance, seed) if distance else data.X
            labels = cdist(data.X, FIT_FUNCTIONS[method](X, data.k, seed)).argmin(axis=1)
            record[f"accuracy_at_{distance}"] = round(accuracy(data.y, labels), 4)
        records.append(record)
    write_records("outliers", pd.DataFrame(records))


if __name__ == "__main__":
    main(**load_params("outliers"))
