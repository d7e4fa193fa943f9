"""Parse notebook parameters, which `papermill -p` passes as strings or numbers."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from kmresearch import analysis, read_table
from kmresearch.datasets import NAMES, Dataset
from kmresearch.validation import check_data
from pipeline.project import resolve_path
from pipeline.variants import load_variant


def parse_list(value: Any) -> list[str]:
    """Return the distinct items of a list, of a string with commas, or of a scalar."""
    if isinstance(value, str) and not ("," in value and is_existing_file(value)):
        value = value.removeprefix("[").removesuffix("]").split(",")
    items = value if isinstance(value, list | tuple | range) else [value]
    return list(dict.fromkeys(filter(None, (str(item).strip(" '\"") for item in items))))


def is_existing_file(path: str) -> bool:
    return os.path.isfile(resolve_path(path))


def parse_options(options: Any) -> dict[str, Any]:
    """Return a dict, or parse a YAML or JSON mapping such as "rule: farthest"."""
    parsed = yaml.safe_load(options) if isinstance(options, str) else options
    if not isinstance(parsed or {}, dict):
        raise ValueError(f"options must be a mapping, such as 'rule: farthest'; got {options!r}.")
    return parsed or {}


def is_file_path(name: str) -> bool:
    """Return whether `name` denotes a file. Data set names and UCI ids take precedence."""
    if name.lower().split(":")[0] in NAMES or name.isdecimal():
        return False
    return is_existing_file(name) or bool(Path(name).suffix) or Path(name).name != name


def load_input(name: str, label_column: str | None = None) -> Dataset:
    """Load a named data set, a UCI id, or the numeric columns of a file's complete rows."""
    if not is_file_path(name):
        return load_variant(name.lower(), download=True)
    table = read_table(resolve_path(name))
    choice = analysis.choose_columns(table, None, label_column)
    values = analysis.complete_rows(table, choice)
    y, k = None, None
    if label_column is not None:
        y, classes = pd.factorize(table.loc[values.index, str(label_column)].dropna())
        values, k = values[table[str(label_column)].notna()[values.index]], len(classes)
    excluded = [
        f"{column} ({reason})" for column, reason in choice["reason"][~choice["used"]].items()
    ]
    print(
        f"{Path(name).name}: {len(values):,} of {len(table):,} rows are complete, in "
        f"{values.shape[1]} columns. Columns left out: {', '.join(excluded) or 'none'}.",
        *table.attrs["notes"],
        sep="\n",
    )
    return Dataset(values.to_numpy(), y, k, Path(name).name, "A file")


def load_points(points: Any) -> np.ndarray:
    """Return rows of shape (n, d) from a nested list, its JSON text, or a name for `load_input`."""
    if isinstance(points, str) and points.lstrip().startswith("["):
        points = json.loads(points)
    if isinstance(points, str | int):
        return load_input(str(points)).X
    return check_data(np.atleast_2d(points))
