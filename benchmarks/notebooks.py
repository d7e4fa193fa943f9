"""Time each notebook under papermill, at three sizes if it has a size parameter."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import pandas as pd
from sklearn.datasets import make_blobs

from benchmarks.results import write_results
from benchmarks.timing import time_call
from pipeline.project import find_project_root

SIZES = "small", "usual", "large"
# Notebook: (parameter, its value at each of SIZES). The other notebooks run with their defaults.
SIZE_PARAMETERS = {
    "03_dynamic": ("runs_shown", (3, 10, 100)),
    "04_tutorial": ("starts", (5, 30, 300)),
    "06_search": ("k", (15, 150, 1500)),
    "08_add_your_method": ("seeds", (6, 30, 300)),
}
TABLE_NOTEBOOK = "10_your_data"
ROW_COUNTS = 300, 100_000, 1_000_000

type Parameters = Mapping[str, object]


def generate_cases(directory: str) -> Iterator[tuple[Path, str, Mapping[str, Parameters]]]:
    """Yield a notebook's path, a description of what is scaled, and its parameters by size."""
    for path in sorted(find_project_root().glob("notebooks/*.ipynb")):
        if path.stem == TABLE_NOTEBOOK:
            for description, cluster_count in {"six groups": 6, "no groups": 1}.items():
                row_counts = " / ".join(f"{row_count:,}" for row_count in ROW_COUNTS)
                parameters_by_size = write_tables(directory, cluster_count)
                yield path, f"{row_counts} rows × 10, {description}", parameters_by_size
        elif path.stem in SIZE_PARAMETERS:
            name, values = SIZE_PARAMETERS[path.stem]
            parameters_by_size = {size: {name: values[index]} for index, size in enumerate(SIZES)}
            yield path, f"{name} {' / '.join(map(str, values))}", parameters_by_size
        else:
            yield path, "", {"usual": {}}


def write_tables(directory: str, cluster_count: int) -> dict[str, Parameters]:
    """Write a CSV file of each size, and return the notebook parameters that read it."""
    parameters_by_size: dict[str, Parameters] = {}
    for size, row_count in zip(SIZES, ROW_COUNTS, strict=True):
        X, _ = make_blobs(row_count, 10, centers=cluster_count, cluster_std=2, random_state=0)
        path = f"{directory}/{size}.csv"
        pd.DataFrame(X.round(4)).add_prefix("x").to_csv(path, index=False)
        parameters_by_size[size] = {"path": path, "output_directory": directory}
    return parameters_by_size


def time_notebook(path: Path, parameters: Parameters, output_directory: str) -> float:
    command = [sys.executable, "-m", "papermill", str(path), f"{output_directory}/out.ipynb"]
    command += ["-y", json.dumps(parameters), "--no-progress-bar", "--log-level", "ERROR"]
    root = find_project_root()
    environment = os.environ | {"KMRESEARCH_FIGURES": output_directory, "PYTHONPATH": str(root)}
    return time_call(partial(subprocess.run, command, cwd=root, env=environment, check=True))[1]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as directory:
        rows = [
            {"notebook": path.stem, "scaled": description}
            | {
                f"{size}_seconds": time_notebook(path, parameters, directory)
                for size, parameters in parameters_by_size.items()
            }
            for path, description, parameters_by_size in generate_cases(directory)
        ]
    columns = ["notebook", "scaled", *(f"{size}_seconds" for size in SIZES)]
    write_results("notebooks", pd.DataFrame(rows, columns=columns))


if __name__ == "__main__":
    main()
