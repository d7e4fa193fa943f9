"""Validation of the arguments, and removal of offsets and constant columns from the data."""

from collections.abc import Iterable

from numpy.typing import ArrayLike

from kmresearch.engine import canonicalize_matrix, find_first_distinct_rows
from kmresearch.engine.offsets import CanonicalMatrix
from kmresearch.engine.types import FloatArray
from kmresearch.validation import check_count, check_data

MAX_K = 1000


def canonicalize_data(X: ArrayLike) -> CanonicalMatrix:
    """Validate X, and remove its offsets and constant columns.

    Small offsets are removed too: their rounding errors would break ties differently, and so
    change the random draws and the selected k.
    """
    return canonicalize_matrix(check_data(X, allow_offsets=True))


def check_k(name: str, k: int) -> int:
    """Return `k` if it is an integer from 1 to `MAX_K`."""
    if check_count(name, k) > MAX_K:
        raise ValueError(f"{name} must be at most {MAX_K}, got {k}.")
    return int(k)


def check_ks(ks: Iterable[int]) -> list[int]:
    """Return the distinct values of `ks` in ascending order."""
    if not isinstance(ks, Iterable) or isinstance(ks, str):
        raise TypeError(f"ks must be an iterable of integers such as range(2, 11), got {ks!r}.")
    if not (values := sorted({check_k("Each of ks", k) for k in ks})):
        raise ValueError("ks is empty, expected an iterable of integers such as range(2, 11).")
    return values


def check_max_clusters(X: FloatArray, max_clusters: int) -> int:
    """Return `max_clusters`, or the number of distinct rows in X if that is smaller."""
    return len(find_first_distinct_rows(X, check_k("max_clusters", max_clusters)))
