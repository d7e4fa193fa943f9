"""Validation of user input. Each error names the parameter, and its value or the remedy."""

import difflib
import functools
import inspect
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.utils import check_array
lazy import pandas as pd

from kmresearch.engine.offsets import remove_offsets
from kmresearch.engine.reductions import compute_max_magnitude
from kmresearch.engine.types import IndexArray, Matrix, Seed, Weights

FLOAT_DTYPES = np.dtype(np.float64), np.dtype(np.float32)
MAX_MAGNITUDE = 1e150  # Outside these limits, squared distances leave the range of float64.
MIN_MAGNITUDE = 1e-140


def as_matrix(X: Matrix, *, sparse: bool = False, name: str = "X") -> Matrix:
    """Convert X to a C-contiguous float array or, if `sparse`, canonical CSR. No value is read."""
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype in FLOAT_DTYPES and X.size:
        return np.ascontiguousarray(X)
    if X is None:
        raise ValueError(f"{name} is None, expected an array of shape (n, d).")
    if hasattr(X, "citation") and not hasattr(X, "shape"):
        raise TypeError(f"{name} is a Dataset. Pass its attribute `.X`.")
    if isinstance(X, np.ndarray) and X.dtype.kind in "mM":
        raise ValueError(f"{name} has dtype {X.dtype}. Convert dates and times to numbers.")
    if issparse(X) and not sparse:
        raise TypeError(f"This function needs dense data, not sparse. Pass {name}.toarray().")
    if type(X).__module__.startswith("dask"):
        raise TypeError(f"This function needs data in memory. Pass {name}.compute(), or a sample.")
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    for column, dtype in getattr(getattr(X, "dtypes", None), "items", tuple)():
        if dtype.kind in "mM":
            raise ValueError(
                f"Column {column!r} of {name} has dtype {dtype}. Convert it to numbers, or drop it."
            )
    if not (
        issparse(X) and X.format == "csr" and X.ndim == 2 and X.dtype in FLOAT_DTYPES and X.size
    ):
        X = _convert_to_float(X, name)
    if not issparse(X):
        return np.asarray(X)
    is_strided = not all(part.flags.c_contiguous for part in (X.data, X.indices, X.indptr))
    if is_strided or not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _convert_to_float(X: Matrix, name: str) -> Matrix:
    try:
        return check_array(
            X, "csr", dtype=FLOAT_DTYPES, order="C", ensure_all_finite=False, input_name=name
        )
    except ValueError as error:
        if "could not convert" in str(error):
            remedy = "Drop or encode the columns that hold text"
        elif "with a sequence" in str(error):
            remedy = "Give every row the same length"
        else:
            raise
        raise ValueError(f"{name} must be a numeric matrix. {remedy} ({error}).") from None


def check_values(X: Matrix, name: str = "X", allow_offsets: bool = False) -> None:
    """Raise ValueError for a non-finite value, or for magnitudes whose squares leave float64.

    With `allow_offsets`, for translation-invariant callers, a constant column can have any size.
    """
    magnitude = compute_max_magnitude(X)
    if allow_offsets and MAX_MAGNITUDE <= magnitude < np.inf:
        magnitude = compute_max_magnitude(remove_offsets(X, min_ratio=0)[0])
    if magnitude < MAX_MAGNITUDE and (magnitude > MIN_MAGNITUDE or not magnitude or name == "init"):
        return
    if np.isfinite(magnitude):
        raise ValueError(
            f"The largest magnitude in {name} is {magnitude:.3g}; its square does not fit float64. "
            f"Rescale {name} to between {MIN_MAGNITUDE} and {MAX_MAGNITUDE}."
        )
    values = X.data if issparse(X) else X.reshape(-1)
    index = int(np.isfinite(values).argmin())
    if issparse(X):
        row, column = np.searchsorted(X.indptr, index, side="right") - 1, X.indices[index]
    else:
        row, column = divmod(index, X.shape[1])
    kind = "a missing value (NaN)" if np.isnan(values[index]) else "an infinity"
    raise ValueError(
        f"{name} has {kind} at row {row}, column {column} (counted from 0). "
        "Drop that row or impute the value."
    )


def check_data(
    X: Matrix, *, sparse: bool = False, name: str = "X", allow_offsets: bool = False
) -> Matrix:
    """Apply `as_matrix` and `check_values`. X is copied only if it must be converted."""
    X = as_matrix(X, sparse=sparse, name=name)
    check_values(X, name, allow_offsets)
    return X


def check_weights(sample_weight: object, n: int) -> Weights:
    """Return (n,) finite, non-negative float64 weights, or None for unit weights."""
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, np.float64)
    except ValueError as error:
        raise ValueError(f"sample_weight must be one number for each row ({error}).") from None
    weights = np.full(n, weights) if weights.ndim == 0 else np.ascontiguousarray(weights)
    if weights.shape != (n,):
        raise ValueError(f"sample_weight has shape {weights.shape}, expected ({n},).")
    if not (weights.min() >= 0 and weights.max() < MAX_MAGNITUDE):
        row = np.argmin((weights >= 0) & (weights < MAX_MAGNITUDE))
        raise ValueError(
            f"sample_weight is {weights[row]} at row {row} (counted from 0). "
            f"Weights must not be negative, missing or above {MAX_MAGNITUDE}."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero; at least one must be positive.")
    if weights.max() < 1e-100:
        raise ValueError("Every sample_weight is below 1e-100. Divide them all by the largest.")
    return weights


def drop_zero_weight_rows(X: Matrix, weights: Weights) -> tuple[Matrix, Weights]:
    """Return the rows of positive weight, and their weights."""
    if weights is None or weights.all():
        return X, weights
    return X[weights > 0], weights[weights > 0]


def check_count(name: str, value: object, minimum: int = 1) -> int:
    """Return `value` if it is an integer of at least `minimum`."""
    if not isinstance(value, (int, np.integer)) or isinstance(value, bool) or int(value) < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}, not {value!r}.")
    return int(value)


def check_number(
    name: str, value: object, maximum: float = np.inf, *, allow_zero: bool = False
) -> float:
    """Return `value` if it is finite, at most `maximum`, and positive (or 0, if allowed)."""
    number = float(value) if isinstance(value, (float, int, np.floating, np.integer)) else np.nan
    if not (0 <= number <= maximum and number < np.inf and (allow_zero or number)):
        bounds = ("of at least 0" if allow_zero else "above 0") + f" and at most {maximum}" * (
            maximum < np.inf
        )
        raise ValueError(f"{name} must be a finite number {bounds}, not {value!r}.")
    return number


def check_n_clusters(k: int, n: int) -> int:
    """Return `k` if it is an integer from 1 to `n`, the number of rows of positive weight."""
    if check_count("n_clusters", k) > n:
        raise ValueError(
            f"n_clusters={k} exceeds the number of rows of positive weight (n_samples={n})."
        )
    return int(k)


def check_choice(name: str, value: object, options: Iterable[str]) -> str:
    """Return `value` if it is one of `options`."""
    options = list(options)
    if not isinstance(value, str) or value not in options:
        matches = difflib.get_close_matches(str(value).lower(), options, n=1)
        hint = f" Did you mean {matches[0]!r}?" if matches else ""
        raise ValueError(f"Unknown {name} {value!r}.{hint} Choose from: {', '.join(options)}.")
    return value


def check_rng(random_state: Seed) -> np.random.Generator:
    """Convert `random_state` to a Generator. None is seeded from NumPy's global state."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return np.random.default_rng((random_state or np.random).randint(2**31, size=2))
    if isinstance(random_state, np.random.SeedSequence):
        return np.random.default_rng(random_state)
    return np.random.default_rng(check_count("random_state", random_state, minimum=0))


def encode_labels(values: ArrayLike, name: str = "labels") -> tuple[IndexArray, np.ndarray]:
    """Return each of the (n,) values' index among the distinct values, and those, sorted."""
    # An object array keeps 1 and "1" apart.
    column = np.fromiter(values, "O") if isinstance(values, list | tuple) else np.asarray(values)
    column = column[:, 0] if column.shape[1:] == (1,) else column
    if column.ndim != 1 or not len(column):
        raise ValueError(f"{name} has shape {column.shape}, expected (n,): one value per row.")
    if column.dtype.kind in "iub":  # Integers do not need pandas, which is slow to import.
        return np.unique(column, return_inverse=True)[::-1]
    try:
        codes, classes = pd.factorize(column, sort=True)
    except TypeError as error:
        raise ValueError(f"{name} must hold one number or string per row ({error}).") from None
    if codes.min() < 0:
        raise ValueError(f"{name} is missing at row {codes.argmin()} (counted from 0).")
    return codes, classes


def get_parameters(function: Callable) -> Mapping[str, inspect.Parameter]:
    """Return the parameters of a user's function, without evaluating its annotations."""
    try:
        return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
    except ValueError:  # An extension function may have no signature.
        return {}


def bind_random_state(initializer: Callable, X: Matrix, k: int, seed: Seed) -> functools.partial:
    """Bind `random_state` by keyword, as scikit-learn does, or else as the third argument."""
    parameters = get_parameters(initializer)
    kinds = [parameter.kind for parameter in parameters.values()]
    if "random_state" in parameters:
        is_keyword = parameters["random_state"].kind != inspect.Parameter.POSITIONAL_ONLY
    else:
        is_keyword = kinds[2:] == [inspect.Parameter.VAR_KEYWORD]
    if is_keyword:
        return functools.partial(initializer, X, k, random_state=seed)
    return functools.partial(initializer, X, k, seed)
