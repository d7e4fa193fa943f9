"""Time `compare` against the same loop over scikit-learn: 3 methods, 100 seeds, 5 data sets."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn import metrics
from sklearn.cluster import KMeans, kmeans_plusplus

import kmresearch as km
from benchmarks.results import Record, write_results
from benchmarks.timing import time_call
from kmresearch.datasets import Dataset

DATASET_NAMES = "iris", "wine", "wilt", "avila", "letter"
SEED_COUNT = 100

type Method = str | Callable[[np.ndarray, int, int], np.ndarray]


def sample_convex_combinations(X: np.ndarray, n_clusters: int, random_state: int) -> np.ndarray:
    """A user-defined initializer: each center is a random convex combination of three rows."""
    rng = np.random.default_rng(random_state)
    rows = X[rng.integers(len(X), size=(n_clusters, 3))]
    return (rng.dirichlet(np.ones(3), n_clusters)[:, :, None] * rows).sum(axis=1)


def get_scikit_learn_init(method: Method, dataset: Dataset, seed: int) -> str | np.ndarray:
    if method == "k-means++-classic":
        return kmeans_plusplus(dataset.X, dataset.k, random_state=seed, n_local_trials=1)[0]
    return method(dataset.X, dataset.k, seed) if callable(method) else method


def run_scikit_learn(method: Method, datasets: list[Dataset]) -> pd.DataFrame:
    """Return the scores that `compare` records, for each data set and seed."""
    rows = []
    for dataset in datasets:
        X, y = dataset.X, dataset.y
        class_means = [X[y == label].mean(axis=0) for label in np.unique(y)]
        for seed in range(SEED_COUNT):
            init = get_scikit_learn_init(method, dataset, seed)
            model = KMeans(dataset.k, init=init, n_init=1, tol=0, max_iter=5000, random_state=seed)
            labels = model.fit(X).labels_
            counts = metrics.cluster.contingency_matrix(y, labels)
            scores = {
                "sse": model.inertia_,
                "accuracy": counts[linear_sum_assignment(counts, maximize=True)].sum() / len(y),
                "ari": metrics.adjusted_rand_score(y, labels),
                "nmi": metrics.normalized_mutual_info_score(y, labels),
                "centroid_index": km.centroid_index(model.cluster_centers_, class_means),
            }
            rows.append(scores)
    return pd.DataFrame(rows)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    datasets = [km.load_dataset(name) for name in DATASET_NAMES]
    common_methods: dict[str, Method] = {"random": "random", "k-means++": "k-means++"}
    third_methods: dict[str, Method] = {
        "k-means++-classic": "k-means++-classic",
        "blends": sample_convex_combinations,
    }
    km.compare(common_methods | third_methods, datasets, 1, progress=False)  # Compiles the kernels.
    peer_scores, peer_seconds = {}, {}
    for name, method in (common_methods | third_methods).items():
        peer_scores[name], peer_seconds[name] = time_call(
            partial(run_scikit_learn, method, datasets)
        )
    rows = []
    for name, method in third_methods.items():
        methods = common_methods | {name: method}
        runs, seconds = time_call(
            partial(km.compare, methods, datasets, SEED_COUNT, progress=False)
        )
        loop_seconds = sum(peer_seconds[method_name] for method_name in methods)
        row: Record = {"third_method": name, "scikit_learn_seconds": loop_seconds}
        row |= {"seconds": seconds, "speed_up": loop_seconds / seconds}
        if callable(method):  # Only then do both libraries start from the same centers.
            expected = peer_scores[name]
            actual = runs.loc[runs["method"] == name, expected.columns].to_numpy(float)
            row["same_scores"] = np.isclose(actual, expected, rtol=1e-9).all(axis=1).mean()
        rows.append(row)
    print(write_results("compare", pd.DataFrame(rows).round(3)).to_string(index=False))


if __name__ == "__main__":
    main()
