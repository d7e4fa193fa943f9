"""Each library's k-means fit behind one signature, `timing.FitFunction`.

AOCL-DA and scikit-learn-intelex have no Python 3.15 build, so they are timed in a Python 3.14
subprocess that runs this module. It reads its arguments and then calls `measure_fit`, as the main
process does for the other libraries, so neither its start-up nor the data transfer is timed.
"""

import pickle
import subprocess
import sys
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks.timing import FitFunction, FitMeasurement, measure_fit

ROOT = Path(__file__).parents[1]
PYTHON_314_PATH = ROOT / ".venv-py314/bin/python"
PYTHON_314_CONTENDERS = "AOCL Lloyd", "AOCL Elkan", "intelex"


def fit_estimator(
    module: str, X: np.ndarray, initial_centers: np.ndarray, iteration_count: int, **options: str
) -> np.ndarray:
    model = import_module(module).KMeans(
        len(initial_centers),
        init=initial_centers,
        n_init=1,
        max_iter=iteration_count,
        tol=0,
        **options,
    )
    return model.fit(X).cluster_centers_


def fit_fuel(
    variant: str, X: np.ndarray, initial_centers: np.ndarray, iteration_count: int
) -> np.ndarray:
    options = {"variant": variant, "max_iter": iteration_count, "init": initial_centers}
    return import_module("fuel.cluster").kmeans(X, k=len(initial_centers), **options).centers


def fit_faiss(X: np.ndarray, initial_centers: np.ndarray, iteration_count: int) -> np.ndarray:
    no_subsampling = {"max_points_per_centroid": len(X), "min_points_per_centroid": 1}
    model = import_module("faiss").Kmeans(
        X.shape[1], len(initial_centers), niter=iteration_count, **no_subsampling
    )
    model.train(X, init_centroids=initial_centers.astype(np.float32))
    return model.centroids


def fit_aocl(
    algorithm: str, X: np.ndarray, initial_centers: np.ndarray, iteration_count: int
) -> np.ndarray:
    options = {"n_init": 1, "max_iter": iteration_count, "tol": 0.0, "algorithm": algorithm}
    kmeans = import_module("aoclda.clustering").kmeans
    model = kmeans(len(initial_centers), C=initial_centers, **options)
    model.fit(X)
    return model.cluster_centres


# The first contender's SSE is the reference for the others.
CONTENDERS: dict[str, FitFunction] = {
    "kmresearch": partial(fit_estimator, "kmresearch"),
    "kmresearch, every distance": partial(fit_estimator, "kmresearch", algorithm="lloyd"),
    "scikit-learn Lloyd": partial(fit_estimator, "sklearn.cluster"),
    "AOCL Lloyd": partial(fit_aocl, "lloyd"),
    "faiss": fit_faiss,
    "intelex": partial(fit_estimator, "sklearnex.cluster"),
    "scikit-learn Elkan": partial(fit_estimator, "sklearn.cluster", algorithm="elkan"),
    "AOCL Elkan": partial(fit_aocl, "elkan"),
    "Fuel Shallot": partial(fit_fuel, "shallot"),
    "Fuel Hamerly": partial(fit_fuel, "simp_hamerly"),
    "Fuel Elkan": partial(fit_fuel, "simp_elkan"),
}


def measure_contender(
    name: str,
    X: np.ndarray,
    initial_centers: np.ndarray,
    iteration_count: int,
    best_peer_seconds: float,
) -> FitMeasurement | None:
    """Call `measure_fit` for `name`. Raise ModuleNotFoundError if it is not installed."""
    arguments = X, initial_centers, iteration_count, best_peer_seconds
    if name not in PYTHON_314_CONTENDERS:
        return measure_fit(CONTENDERS[name], *arguments)
    if not PYTHON_314_PATH.exists():
        raise ModuleNotFoundError(f"{PYTHON_314_PATH} does not exist: see docs/performance.md.")
    command = [str(PYTHON_314_PATH), "-m", "benchmarks.contenders", name]
    result = pickle.loads(subprocess.check_output(command, input=pickle.dumps(arguments), cwd=ROOT))
    if isinstance(result, ModuleNotFoundError):
        raise result
    return result


def main() -> None:
    """Time the contender named by the command line, with pickles on stdin and stdout."""
    warnings.simplefilter("ignore")  # As in the main process.
    X, initial_centers, *arguments = pickle.load(sys.stdin.buffer)
    # Unpickled arrays are views of bytes objects. Copies are allocated as in the main process.
    X, initial_centers = X.copy(), initial_centers.copy()
    try:
        result: object = measure_fit(CONTENDERS[sys.argv[1]], X, initial_centers, *arguments)
    except ModuleNotFoundError as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    main()
