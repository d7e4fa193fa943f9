"""Compare `KMedoids` with FasterPAM's loss and OneBatchPAM's time."""

import argparse
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances
lazy import kmedoids
lazy from onebatch import OneBatchPAM

from benchmarks.problems import load_problem
from benchmarks.results import Record, write_results
from benchmarks.timing import time_call
from kmresearch.kmedoids import KMedoids

K_VALUES = 5, 25, 100
# FasterPAM needs the whole distance matrix, which takes 1.6 GB for Letter.
LOSS_PROBLEMS = "digits", "image", "tsplib3038", "a1", "wilt", "s4", "page", "pendigit", "letter"
SPEED_PROBLEMS = "digits", "image", "s4", "pendigit", "letter", "activity", "birch1"


def compute_loss(X: np.ndarray, medoid_indices: np.ndarray) -> float:
    """Recompute the loss, independently of the library that chose `medoid_indices`."""
    return cdist(X, X[medoid_indices]).min(axis=1).sum()


def measure_loss() -> Iterator[Record]:
    for name in LOSS_PROBLEMS:
        X = load_problem(name)
        distances = np.empty((len(X), len(X)), np.float32)
        for start in range(0, len(X), 1000):
            distances[start : start + 1000] = pairwise_distances(X[start : start + 1000], X)
        for k, seed in product(K_VALUES, range(5 if len(X) < 15_000 else 2)):
            loss = compute_loss(X, KMedoids(k, random_state=seed).fit(X).medoid_indices_)
            peer_loss = compute_loss(X, kmedoids.fasterpam(distances, k, random_state=seed).medoids)
            record = {"dataset": name, "n": len(X), "k": k, "seed": seed}
            yield record | {"loss": loss, "peer_loss": peer_loss}


def measure_speed() -> Iterator[Record]:
    """Time whole fits, from the data to the labels, alternating between the two libraries."""
    estimators = {"": KMedoids, "peer_": OneBatchPAM}
    for estimator in estimators.values():
        estimator(3).fit(load_problem("digits"))
    for name in SPEED_PROBLEMS:
        X = load_problem(name)
        for k, seed in product(K_VALUES, range(2)):
            record = {"dataset": name, "n": len(X), "k": k, "seed": seed}
            for prefix, estimator in estimators.items():
                fit = partial(estimator(k, random_state=seed).fit, X)
                model, record[f"{prefix}seconds"] = time_call(fit)
                record[f"{prefix}loss"] = compute_loss(X, model.medoid_indices_)
            yield record


def main() -> None:
    commands = {"loss": measure_loss, "speed": measure_speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=commands)
    command = parser.parse_args().command
    runs = write_results(f"medoids_{command}", commands[command]())
    means = runs.drop(columns="seed").groupby(["n", "dataset", "k"]).mean()
    print("Loss above the peer's, %")
    print((100 * (means["loss"] / means["peer_loss"] - 1)).unstack().round(2))
    if command == "speed":
        speedups = means["peer_seconds"] / means["seconds"]
        print((1000 * means[["seconds", "peer_seconds"]]).unstack().round())
        mean_speedup = np.exp(np.log(speedups).mean())
        print(f"Speed-up: geometric mean {mean_speedup:.1f}, minimum {speedups.min():.1f}")


if __name__ == "__main__":
    main()
