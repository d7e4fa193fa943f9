"""Time whole fits against every peer, from the same centers and for the same iteration count."""

import argparse
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

import kmresearch as km
from benchmarks.cases import CASES, Case
from benchmarks.contenders import CONTENDERS, measure_contender
from benchmarks.results import Record, compute_reference_sse, update_results

SSE_TOLERANCE = 0.01  # A peer counts if its SSE is within this fraction of exact Lloyd's.
MAX_ELKAN_BOUNDS = 1e8  # Elkan's algorithm stores n * k bounds, and is skipped above this count.


def measure_case(case: Case) -> Iterator[Record]:
    """Yield one record for each contender, with the reason in `absent` if it was not timed."""
    X = case.load_data()
    initial_centers = km.init.random(X, case.k, 0)
    iteration_count = km.KMeans(case.k, init=initial_centers, max_iter=case.passes).fit(X).n_iter_
    best_peer_seconds, exact_sse = np.inf, 0.0
    for name in CONTENDERS:
        record = case._replace(n=len(X), d=X.shape[1], passes=iteration_count)._asdict()
        record["contender"] = name
        if "Elkan" in name and len(X) * case.k > MAX_ELKAN_BOUNDS:
            yield record | {"absent": "too many bounds"}
            continue
        try:
            measurement = measure_contender(
                name, X, initial_centers, iteration_count, best_peer_seconds
            )
        except ModuleNotFoundError:
            yield record | {"absent": "not installed"}
            continue
        if measurement is None:
            yield record | {"absent": "one pass is slower than another peer's fit"}
            continue
        centers, seconds, megabytes = measurement
        sse = compute_reference_sse(X, centers)
        exact_sse = exact_sse or sse
        agrees = abs(sse / exact_sse - 1) < SSE_TOLERANCE
        if agrees and not name.startswith("kmresearch"):
            best_peer_seconds = min(best_peer_seconds, seconds)
        yield record | {"seconds": seconds, "megabytes": megabytes, "sse": sse, "agrees": agrees}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    help_text = "indices into CASES (default: all); the records of other cases are kept"
    parser.add_argument("indices", nargs="*", type=int, choices=range(len(CASES)), help=help_text)
    warnings.simplefilter("ignore")
    for index in parser.parse_args().indices or range(len(CASES)):
        try:
            table = pd.DataFrame({"case": index, **record} for record in measure_case(CASES[index]))
        except km.datasets.DatasetUnavailable as error:
            print(error)
            continue
        update_results("fit", table, ["case"])
        summary = table.reindex(columns=["contender", "seconds", "agrees", "absent"])
        print(index, CASES[index], summary.to_string(index=False, na_rep=""), sep="\n", flush=True)


if __name__ == "__main__":
    main()
