"""Every initializer on the papers' data sets, Fränti's data sets and a generated grid."""

from collections import defaultdict
from contextlib import suppress
from itertools import product

import pandas as pd

from kmresearch import compare, init
from kmresearch.datasets import Dataset, DatasetUnavailable, load_dataset
from pipeline.mixtures import generate_gaussian_mixture
from pipeline.project import load_params
from pipeline.records import refresh_records

COLUMNS = ["method", "seed", "k", "sse", "n_iter", "init_seconds", "lloyd_seconds", "ari"]
COLUMNS += ["centroid_index", "deterministic", "error"]


def expand_grid(levels: dict[str, list]) -> dict[str, dict]:
    """Map a name to each combination of `levels`, as arguments of `generate_gaussian_mixture`."""
    cells = [dict(zip(levels, values, strict=True)) for values in product(*levels.values())]
    return {"k{k} d{d} gap{gap} sizes{sizes}".format(**cell): cell for cell in cells}


def main(
    papers: list[str],
    franti: list[str],
    levels: dict[str, list],
    seeds: int,
    multipliers: list[dict],
    large: dict[str, float],
) -> None:
    grid = expand_grid(levels)
    loaded = {name: generate_gaussian_mixture(name, **cell) for name, cell in grid.items()}
    for name in papers + franti:
        with suppress(DatasetUnavailable):
            loaded[name] = load_dataset(name, download=False)

    # Few calls of `compare`, because each one starts worker processes.
    datasets_by_factor: dict[float, list[Dataset]] = defaultdict(list)
    for data in loaded.values():
        datasets_by_factor[large["factor"] if len(data.X) >= large["rows"] else 1].append(data)
    methods_by_factor: dict[float, list[str]] = defaultdict(list)
    for method in init.METHODS:
        factor = next((group["factor"] for group in multipliers if method in group["methods"]), 1)
        methods_by_factor[factor].append(method)
    runs = pd.concat(
        compare(methods, datasets, max(1, int(seeds * method_factor * dataset_factor)))
        for dataset_factor, datasets in datasets_by_factor.items()
        for method_factor, methods in methods_by_factor.items()
    ).round({"ari": 4})

    refresh_records(
        "leaderboard",
        [*papers, *franti, *grid],
        lambda data: runs.loc[runs["dataset"] == data.name, COLUMNS],
        lambda name: loaded.get(name) or load_dataset(name, download=False),
    )


if __name__ == "__main__":
    main(**load_params("leaderboard"))
