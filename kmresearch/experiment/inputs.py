"""Validation of the arguments of `compare`, all before the first run."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from kmresearch.datasets import Dataset, load_dataset
from kmresearch.engine.types import FloatArray, IndexArray, Matrix
from kmresearch.experiment.runs import ScaledDataset
from kmresearch.init import METHODS
from kmresearch.scaling import SCALINGS, scale
from kmresearch.validation import (
    check_choice,
    check_count,
    check_data,
    check_n_clusters,
    encode_labels,
)

type OneOrMany[T] = T | Iterable[T]
type Named[T] = OneOrMany[T] | Mapping[str, T]
type MethodLike = str | Callable
type DatasetLike = str | int | Dataset | tuple | np.ndarray


def check_methods(methods: Named[MethodLike]) -> dict[str, Callable]:
    """Return each method's function by name."""
    functions = _index_by_name(methods, "methods")
    for name, method in functions.items():
        if isinstance(method, str):
            functions[name] = METHODS[check_choice("method", method, METHODS)]
        elif not callable(method):
            raise TypeError(
                f"Method {name!r} must be a name or a function f(X, n_clusters, random_state); "
                f"got {type(method).__name__}."
            )
    return functions


def check_datasets(
    datasets: Named[DatasetLike], k: OneOrMany[int] | None, scaling: OneOrMany[str]
) -> dict[ScaledDataset, list[int]]:
    """Return the cluster counts of each data set under each scaling."""
    scalings = [check_choice("scaling", s, SCALINGS) for s in _check_unique(scaling, "scaling")]
    cluster_counts = {}
    for name, source in _index_by_name(datasets, "datasets").items():
        try:
            X, default_k, y = _unpack_dataset(source)
            X = check_data(X, sparse=True)
            counts = _check_cluster_counts(default_k if k is None else k, X.shape[0])
            classes = None if y is None else encode_labels(y, "y")[0]
            if classes is not None and len(classes) != X.shape[0]:
                raise ValueError(f"X has {X.shape[0]} rows but y has {len(classes)} values.")
            for scaling in scalings:
                scaled = scale(X, scaling)
                means = None if classes is None else _compute_class_means(scaled, classes)
                cluster_counts[ScaledDataset(name, scaling, scaled, classes, means)] = counts
        except (TypeError, ValueError) as error:
            error_type = TypeError if isinstance(error, TypeError) else ValueError
            raise error_type(f"Data set {name!r}: {error}") from None
    return cluster_counts


def check_seeds(seeds: OneOrMany[int]) -> list[int]:
    """Return the given seeds, or for a count the seeds from 0."""
    if not isinstance(seeds, Iterable) or isinstance(seeds, str):
        return list(range(check_count("seeds", seeds)))
    seeds = [int(check_count("each seed", seed, 0)) for seed in _check_unique(seeds, "seeds")]
    if max(seeds) >= 2**32:
        raise ValueError(f"Each seed must be below 2**32, as in scikit-learn; got {max(seeds)}.")
    return seeds


def _index_by_name(items: Named[object], parameter: str) -> dict[str, Any]:
    pairs = (
        items.items()
        if isinstance(items, Mapping)
        else [(_get_name(item, parameter), item) for item in _convert_to_list(items)]
    )
    for name in _check_unique([name for name, _ in pairs], parameter):
        if not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise ValueError(f"Each name in {parameter} must be one line of text; got {name!r}.")
    return dict(pairs)


def _get_name(item: object, parameter: str) -> str:
    if isinstance(item, str | int):  # an integer is a UCI identifier
        return str(item)
    if isinstance(item, Dataset):
        return item.name
    if callable(item) and hasattr(item, "__name__"):
        return next((name for name, method in METHODS.items() if method is item), item.__name__)
    example = '{"mine": function}' if parameter == "methods" else '{"mine": (X, k)}'
    raise TypeError(f"Pass {parameter} as a list of names, or as a dict such as {example}.")


def _convert_to_list(values: object) -> list:
    return [*values] if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _check_unique(values: object, parameter: str) -> list:
    if not (values := _convert_to_list(values)):
        raise ValueError(f"{parameter} is empty, expected at least one value.")
    value, count = Counter(map(str, values)).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{parameter} contains {value} {count} times, expected unique values.")
    return values


def _unpack_dataset(source: DatasetLike) -> tuple:
    """Return (X, k, y), with None for those that `source` lacks."""
    if isinstance(source, str | int):
        source = load_dataset(source)
    if isinstance(source, Dataset):
        return source.X, source.k, source.y
    is_tuple = isinstance(source, tuple) and len(source) in (2, 3)
    return (*source, None)[:3] if is_tuple else (source, None, None)


def _check_cluster_counts(k: object, row_count: int) -> list[int]:
    counts = _convert_to_list(k)
    is_class_column = len(counts) == row_count > 1 and counts != list(range(1, row_count + 1))
    if k is None or is_class_column:
        raise ValueError("k is missing; pass (X, k), or (X, k, y) with classes y, or k=.")
    return [check_n_clusters(count, row_count) for count in _check_unique(counts, "k")]


def _compute_class_means(X: Matrix, classes: IndexArray) -> FloatArray:
    """Average the deviations from each class's first row, so a constant of any size is exact."""
    first_rows = X[np.unique(classes, return_index=True)[1]]
    weights = 1 / np.bincount(classes)[classes]
    averaging = sparse.csr_array((weights, (classes, np.arange(len(classes)))))
    means = first_rows + averaging @ (X - first_rows[classes])
    return means.toarray() if sparse.issparse(means) else means
