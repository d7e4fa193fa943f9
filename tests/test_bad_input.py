"""Every public function that takes a table rejects invalid input, and names the cause."""

import re
from functools import partial
from inspect import signature

import numpy as np
import pandas as pd
import pytest

import kmresearch as km
from kmresearch import analysis, plot, tutorial
from kmresearch.scaling import scale

X = np.array([[0.0, 1], [1, 0], [2, 2], [10, 11], [11, 10], [12, 13]])
LABELS = [0, 0, 0, 1, 1, 1]
TABLE = pd.DataFrame(X, columns=["x", "y"])


def fit_example(estimator=km.KMeans):
    return estimator(2, **{"init": "first"} if estimator is km.KMeans else {}).fit(X)


def create_runs():
    return km.compare(["first", "random"], {"set": (X, 2)}, 2, n_jobs=1)


def call_initializer(method, X=X, k=2, weights=None):
    return method(X, k, 0, sample_weight=weights)


def call_fit(estimator, X=X, k=2, weights=None):
    return estimator(k).fit(X, sample_weight=weights)


def call_score(estimator, X=X, weights=None):
    return fit_example(estimator).score(X, sample_weight=weights)


def call_method(estimator, method_name, X):
    return getattr(fit_example(estimator), method_name)(X)


# An invalid input applies to the calls that have all of its parameters. `max_k` is an upper
# bound on k, which may exceed the row count.
CALLS = {
    **{
        f"init {name}": partial(call_initializer, method)
        for name, method in km.init.METHODS.items()
    },
    **{
        f"{estimator.__name__}.fit": partial(call_fit, estimator)
        for estimator in (km.KMeans, km.KMedoids)
    },
    **{
        f"{estimator.__name__}.score": partial(call_score, estimator)
        for estimator in (km.KMeans, km.KMedoids)
    },
    **{
        f"{estimator.__name__}.{method_name}": partial(call_method, estimator, method_name)
        for estimator in (km.KMeans, km.KMedoids)
        for method_name in ("predict", "transform")
    },
    "spatial_trace": lambda X=X, k=2: km.init.spatial_trace(X, k),
    "dynamic_trace": lambda X=X: km.init.dynamic_trace(X, [0, 1]),
    "aria_compress": lambda X=X, weights=None: km.init.aria_compress(X, sample_weight=weights),
    "tutorial.kmeans": lambda X=X, k=2: tutorial.kmeans(X, k),
    "choose_k": lambda X=X, k=2: km.choose_k(X, [k]),
    "x_means": lambda X=X, max_k=2: km.x_means(X, max_k),
    "isodata": lambda X=X, max_k=2: km.isodata(X, max_k),
    "rpcl": lambda X=X, max_k=2: km.rpcl(X, max_k),
    "compare": lambda X=X, k=2: km.compare(["first"], {"set": (X, k)}, 1),
    "scale": lambda X=X: scale(X, "range"),
    "centroid_index": lambda X=X: km.centroid_index(X, [[0, 0], [1, 1]]),
    "accuracy": lambda labels: km.accuracy(LABELS, labels),
    "silhouette_score": lambda X=X, labels=LABELS: km.silhouette_score(X, labels),
    "silhouette_samples": lambda X=X, labels=LABELS: km.silhouette_samples(X, labels),
    "plot.clusters": lambda X=X, labels=LABELS: plot.clusters(X, labels),
    "plot.profiles": lambda X=TABLE, labels=LABELS: plot.profiles(X, labels),
    "analysis.profiles": lambda X=TABLE, labels=LABELS: analysis.profiles(X, labels),
    "analysis.silhouettes": lambda X=X, labels=LABELS: analysis.silhouettes(X, labels),
    "analysis.agreement": lambda labels: analysis.agreement(pd.Series(LABELS), labels),
    "analysis.stability": lambda X=X: analysis.stability(fit_example(), X),
    "analysis.column_weights": lambda X=X: analysis.column_weights(TABLE, X),
}
INVALID_INPUTS = {
    "empty": ({"X": np.empty((0, 2))}, "0 sample"),
    "infinity": ({"X": np.where(X == 10, np.inf, X)}, "infinity at row 3, column 0"),
    "missing": ({"X": np.where(X == 10, np.nan, X)}, "missing value .* row 3, column 0"),
    "text": ({"X": TABLE.assign(y=list("abcdef"))}, "columns that hold text"),
    "ragged": ({"X": [[0, 1], [1], *X[2:].tolist()]}, "same length"),
    "one row": ({"X": X[:1], "k": 2}, "exceeds the number of rows|smaller ks"),
    "one row for six labels": ({"X": X[:1], "labels": LABELS}, "label"),
    "too few labels": ({"labels": LABELS[1:]}, "label"),
    "k of 0": ({"k": 0}, "at least 1"),
    "max_k of 0": ({"max_k": 0}, "at least 1"),
    "k above n": ({"k": 7}, "exceeds the number of rows|smaller ks"),
    "negative weight": ({"weights": [1, 1, -1, 1, 1, 1]}, "row 2.*not be negative"),
}
MISSPELLED_CALLS = {
    "k-means++": lambda: km.KMeans(2, init="kmeans++").fit(X),
    "lloyd": lambda: km.KMeans(2, algorithm="loyd").fit(X),
    "manhattan": lambda: km.KMedoids(2, metric="manhatan").fit(X),
    "random-swap": lambda: km.KMedoids(2, method="random_swap").fit(X),
    "cosine": lambda: km.silhouette_score(X, LABELS, metric="cosin"),
    "farthest": lambda: km.init.spatial(X, 2, rule="furthest"),
    "raised": lambda: km.init.dynamic(X, 2, limit="raise"),
    "cloning": lambda: km.init.aria(X, 2, growth="clonning"),
    "z-score": lambda: scale(X, "zscore"),
    "iris": lambda: km.load_dataset("irsi"),
    "maximin": lambda: km.compare(["maxmin"], ["iris"]),
    "wine": lambda: km.compare(["first"], ["vine"]),
    "random": lambda: km.summarize(create_runs(), baseline="randon"),
    "sse": lambda: km.rank_methods(create_runs(), "SSE"),
    "set": lambda: plot.sse_distribution(create_runs(), "sets"),
    "excess": lambda: plot.heat_map(create_runs(), "exces"),
    "k-medoids": lambda: analysis.make_model("kmedoids", 2),
    "x": lambda: analysis.choose_columns(TABLE, ["X"]),
    "separator": lambda: km.read_table("table.csv", seperator=";"),
}
RUN_TABLE_FUNCTIONS = [
    km.summarize,
    km.rank_methods,
    plot.sse_distribution,
    plot.convergence,
    plot.heat_map,
    plot.sse_against_time,
    plot.critical_difference,
]


def generate_cases():
    for name, call in CALLS.items():
        for input_name, (arguments, expected_message) in INVALID_INPUTS.items():
            if arguments.keys() <= signature(call).parameters.keys():
                yield pytest.param(
                    partial(call, **arguments), expected_message, id=f"{name}-{input_name}"
                )
    for name, call in MISSPELLED_CALLS.items():
        yield pytest.param(call, re.escape(f"Did you mean {name!r}"), id=f"misspelled {name}")
    for call in RUN_TABLE_FUNCTIONS:
        yield pytest.param(partial(call, pd.DataFrame()), "from `compare`", id=call.__name__)


@pytest.mark.parametrize(("call", "expected_message"), list(generate_cases()))
def test_error_message_names_the_cause(call, expected_message):
    with pytest.raises((ValueError, TypeError), match=expected_message):
        call()
