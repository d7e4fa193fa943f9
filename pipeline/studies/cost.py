"""Cost of the dynamic start and of plain Lloyd as one of n, k, d and the passes t is multiplied."""

from collections.abc import Iterator
from itertools import product
from time import perf_counter

import numpy as np
import pandas as pd

from kmresearch import KMeans, init, thread_limit
from pipeline.distance_counts import count_dynamic_distances
from pipeline.project import load_params
from pipeline.readings.dynamic import READINGS
from pipeline.records import write_records
from pipeline.runs import Method

TIMED_ROW_FACTOR = 25  # tracing needs few rows; timing needs enough to exceed the call overhead


def measure_costs(seed: int, n: int, k: int, d: int, t: int) -> Iterator[dict]:
    """Yield a record per method. `operations` is distance computations times columns."""
    X = np.random.default_rng(seed).random((TIMED_ROW_FACTOR * n, d))
    shape = {"seed": seed, "n": n, "k": k, "d": d}
    start_time = perf_counter()
    passes = KMeans(k, init=X[:k], algorithm="lloyd", max_iter=t).fit(X).n_iter_
    seconds = perf_counter() - start_time
    operations = len(X) * k * passes * d
    yield {"method": "lloyd", **shape, "t": passes, "operations": operations, "seconds": seconds}

    for limit in sorted({reading.options.get("limit", "raised") for reading in READINGS.values()}):
        start_time = perf_counter()
        init.dynamic(X, k, seed, limit=limit)
        seconds = perf_counter() - start_time
        operations = count_dynamic_distances(X[:n], k, seed, limit) * d
        label = Method("dynamic", limit=limit).label
        yield {"method": label, **shape, "operations": operations, "seconds": seconds}


def main(seeds: int, first_seed: int, factor: int, base: dict[str, int]) -> None:
    shapes = {"base": base} | {name: base | {name: factor * base[name]} for name in base}
    with thread_limit(1):
        list(measure_costs(0, **base))  # compiles the kernels
        records = [
            {"dataset": f"uniform:{name}", **record}
            for seed, name in product(range(first_seed, first_seed + seeds), shapes)
            for record in measure_costs(seed, **shapes[name])
        ]
    write_records("cost", pd.DataFrame(records))


if __name__ == "__main__":
    main(**load_params("cost"))
