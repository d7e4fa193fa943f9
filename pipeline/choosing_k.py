"""The k that each criterion and method selects, on labeled and on generated data sets."""

from itertools import product

import pandas as pd

from kmresearch.datasets import Dataset
from kmresearch.scaling import scale
from kmresearch.selection import choose_k, isodata, rpcl, x_means
from kmresearch.selection.scores import CRITERION_LABELS
from pipeline.mixtures import FAMILIES, generate_mixture
from pipeline.project import load_params
from pipeline.records import refresh_records, write_records

FRANTI_DATASETS = ["s1", "s2", "s3", "s4", "a1", "a2", "a3"]
FRANTI_DATASETS += ["birch1", "birch2", "unbalance", "dim32"]
OTHER_DATASETS = ["d31", "r15", "aggregation", "iris", "wine"]
DIRECT_METHODS = {"X-means": x_means, "ISODATA": isodata, "RPCL": rpcl}
METHODS = ["recommended", *CRITERION_LABELS.values(), *DIRECT_METHODS]


def select_k_by_method(data: Dataset, k_values: range, seed: int) -> dict[str, int]:
    """Return each method's k. A direct method receives only the maximum of `k_values`."""
    X = scale(data.X, "z-score") if data.name == "wine" else data.X  # its columns differ in units
    choice = choose_k(X, k_values, seed)
    return {
        "true": data.k,
        "recommended": choice.k,
        **{CRITERION_LABELS[name]: k for name, k in choice.best.items()},
        **{name: len(method(X, k_values[-1], seed)) for name, method in DIRECT_METHODS.items()},
    }


def evaluate_labeled(data: Dataset) -> pd.DataFrame:
    return pd.DataFrame([select_k_by_method(data, range(2, 2 * data.k + 1), seed=0)])


def evaluate_generated(first_seed: int, tables: int) -> pd.DataFrame:
    rows = []
    for family, seed in product(FAMILIES, range(first_seed, first_seed + tables)):
        data = generate_mixture(family, seed)
        k_values = range(1, max(2 * data.k, 10) + 1)
        rows.append({"family": family, "seed": seed, **select_k_by_method(data, k_values, seed)})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    refresh_records("choosing_k_labelled", FRANTI_DATASETS + OTHER_DATASETS, evaluate_labeled)
    write_records("choosing_k_generated", evaluate_generated(**load_params("choosing_k")))
