"""Time every public function and initializer at three sizes, against a peer where one exists."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn import cluster, metrics, preprocessing
lazy import bkmeans
lazy import onebatch

import kmresearch as km
from benchmarks.results import read_results, write_results
from benchmarks.timing import measure_min_seconds
from kmresearch import analysis
from kmresearch.reading import open_table
from kmresearch.scaling import scale

ROW_COUNTS = {"small": 300, "usual": 10_000, "large": 100_000}
K, D = 9, 13
MAX_PEER_SECONDS = 0.5  # A peer that is slower on the usual size is skipped on the large one.
SKLEARN = "scikit-learn"

type Call = Callable[[], object]


class Peer(NamedTuple):
    name: str
    call: Call


def generate_data(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Return skewed, anisotropic clusters of unequal sizes, on which no setting was tuned."""
    rng = np.random.default_rng(2027)
    y = rng.choice(K, n, p=rng.dirichlet(np.full(K, 3)))
    noise = np.einsum("ij,ijk->ik", rng.gamma(4, size=(n, D)), rng.normal(size=(K, D, D))[y] / 6)
    return rng.normal(size=(K, D))[y] * 1.5 + noise, y


def render_plot(plot: Callable[..., Axes], *arguments: object) -> None:
    plot(*arguments).figure.canvas.draw()
    plt.close("all")


def create_analysis_calls(csv_path: Path, model: km.KMeans, y: np.ndarray) -> dict[str, Call]:
    file, labels = open_table(csv_path), model.labels_
    choice = analysis.choose_columns(file.table)
    values = analysis.complete_rows(file.table, choice)
    X = scale(values, "none")
    silhouettes = analysis.silhouettes(X, labels)
    arguments_by_name: dict[str, tuple[object, ...]] = {
        "choose_columns": (file.table,),
        "complete_rows": (file.table, choice),
        "missing_rows": (file.table, choice, file.rows),
        "column_weights": (values, X),
        "profiles": (values, labels),
        "agreement": (pd.Series(y), labels),
        "silhouettes": (X, labels),
        "stability": (model, X),
        "quality": (silhouettes, analysis.stability(model, X, 2)),
        "write_labelled": (file, labels, csv_path.parent),
    }
    return {
        "scale": partial(scale, X, "z-score"),
        **{
            f"analysis.{name}": partial(getattr(analysis, name), *arguments)
            for name, arguments in arguments_by_name.items()
        },
        "plot.profiles": partial(render_plot, km.plot.profiles, values, labels),
        "plot.silhouettes": partial(render_plot, km.plot.silhouettes, silhouettes),
    }


def create_calls(X: np.ndarray, y: np.ndarray, csv_path: Path) -> dict[str, Call]:
    """Return the call to time for each public name. `csv_path` holds `X`."""
    model = km.KMeans(K, random_state=0).fit(X)
    labels, methods = model.labels_, ["random", "k-means++", "maximin"]
    subsets = {f"part {index}": (X[index:300:3], 4) for index in range(3)}
    runs = km.compare(methods, subsets, seeds=len(X) // 300 + 4, history=True, progress=False)
    summary = km.summarize(runs, baseline="random")
    calls: dict[str, Call] = {
        "KMeans.fit": partial(model.fit, X),
        "KMeans.fit, against restarts": partial(model.fit, X),
        "KMeans.fit from k-means++": partial(km.KMeans(K, init="k-means++", random_state=0).fit, X),
        "KMeans.predict": partial(model.predict, X),
        "KMeans.transform": partial(model.transform, X),
        "KMeans.score": partial(model.score, X),
        "KMedoids.fit": partial(km.KMedoids(K, random_state=0).fit, X),
        "silhouette_score": partial(km.silhouette_score, X, labels),
        "accuracy": partial(km.accuracy, y, labels),
        "centroid_index": partial(km.centroid_index, model.cluster_centers_, X[:K]),
        "choose_k": partial(km.choose_k, X, range(2, 16), random_state=0),
        **{name: partial(getattr(km, name), X, 20, 0) for name in ("x_means", "isodata", "rpcl")},
        "read_table": partial(km.read_table, csv_path),
        "load_dataset": partial(km.load_dataset, "wine"),
        "tutorial.kmeans": partial(km.tutorial.kmeans, X, K),
        "compare": partial(km.compare, methods, {"table": (X, K, y)}, seeds=10, progress=False),
        "summarize": partial(km.summarize, runs, baseline="random"),
        "rank_methods": partial(km.rank_methods, runs),
        "to_markdown": partial(km.to_markdown, summary),
        "to_latex": partial(km.to_latex, summary),
        "plot.clusters": partial(render_plot, km.plot.clusters, X, labels),
        **create_analysis_calls(csv_path, model, y),
    }
    for name in ("sse_distribution", "convergence", "sse_against_time"):
        calls[f"plot.{name}"] = partial(render_plot, getattr(km.plot, name), runs, "part 0")
    for name in ("heat_map", "critical_difference"):
        calls[f"plot.{name}"] = partial(render_plot, getattr(km.plot, name), runs)
    for name, method in km.init.METHODS.items():
        calls[f"init {name}"] = partial(method, X, K, 0)
    return calls


def create_peers(X: np.ndarray, csv_path: Path, labels: np.ndarray) -> dict[str, Peer]:
    """Return the equivalent call in another library, for those names that have one."""
    model = cluster.KMeans(K, random_state=0).fit(X)
    single_fit = Peer(f"{SKLEARN}, one start", partial(model.fit, X))
    restarted_model = cluster.KMeans(K, n_init=10, random_state=0)
    seed_centers = partial(cluster.kmeans_plusplus, X, K)
    return {
        "KMeans.fit": single_fit,
        "KMeans.fit, against restarts": Peer(
            f"{SKLEARN}, ten starts", partial(restarted_model.fit, X)
        ),
        "KMeans.fit from k-means++": single_fit,
        "KMeans.predict": Peer(SKLEARN, partial(model.predict, X)),
        "KMeans.transform": Peer(SKLEARN, partial(model.transform, X)),
        "KMeans.score": Peer(SKLEARN, partial(model.score, X)),
        "KMedoids.fit": Peer(
            "onebatch", lambda: onebatch.OneBatchPAM(K, distance="euclidean").fit(X)
        ),
        "silhouette_score": Peer(SKLEARN, partial(metrics.silhouette_score, X, labels)),
        "read_table": Peer("pandas", partial(pd.read_csv, csv_path)),
        "scale": Peer(SKLEARN, partial(preprocessing.scale, X)),
        "init k-means++": Peer(SKLEARN, partial(seed_centers, random_state=0)),
        "init k-means++-classic": Peer(SKLEARN, partial(seed_centers, n_local_trials=1)),
        "init mini-batch": Peer(
            SKLEARN, partial(cluster.MiniBatchKMeans(K, compute_labels=False).fit, X)
        ),
        "init breathing": Peer("bkmeans", lambda: bkmeans.BKMeans(n_clusters=K).fit(X)),
    }


def measure_call(call: Call, warm_up: bool, has_peer: bool) -> float:
    """Return the seconds of `call`, or NaN if it exceeds a size limit or is not installed."""
    try:
        if warm_up:
            call()
        return measure_min_seconds(call, 0.1) if has_peer else measure_min_seconds(call, 0.03, 0)
    except (ValueError, ImportError) as error:
        print(error)
        return np.nan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    help_text = "time only the names that contain one of these, and keep the other records"
    parser.add_argument("substrings", nargs="*", help=help_text)
    substrings = parser.parse_args().substrings
    rows = {row["call"]: row for row in read_results("everything").to_dict("records") if substrings}
    for size, row_count in ROW_COUNTS.items():
        X, y = generate_data(row_count)
        with tempfile.TemporaryDirectory() as directory:
            csv_path = Path(directory, "table.csv")
            pd.DataFrame(X).add_prefix("x").round(5).to_csv(csv_path, index=False)
            peers = create_peers(X, csv_path, km.KMeans(K, random_state=0).fit(X).labels_)
            for name, call in create_calls(X, y, csv_path).items():
                if substrings and not any(substring in name for substring in substrings):
                    continue
                row, peer = rows.setdefault(name, {"call": name}), peers.get(name)
                row[f"{size}_seconds"] = measure_call(call, size == "small", bool(peer))
                if peer and not (size == "large" and row["peer_usual_seconds"] > MAX_PEER_SECONDS):
                    row["peer"] = peer.name
                    row[f"peer_{size}_seconds"] = measure_call(peer.call, size == "small", True)
    write_results("everything", rows.values())


if __name__ == "__main__":
    main()
