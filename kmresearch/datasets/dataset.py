"""The result type and the exception of `load_dataset`."""

from dataclasses import dataclass, field
from typing import Any

from kmresearch.engine.types import FloatArray, IndexArray

# As in typeshed: None is possible, but callers that know the data set need not check for it.
type MaybeNone = Any


@dataclass(frozen=True, eq=False)
class Dataset:
    """A data set with its ground truth.

    Attributes
    ----------
    X : ndarray of shape (n, d)
        Features, as float64.
    y : ndarray of shape (n,) or None
        Class indices from 0, or None if the data set has no classes.
    k : int or None
        Number of clusters. None for a data set without classes that was loaded by its UCI id.
    name, citation : str
    """

    X: FloatArray = field(repr=False)
    y: IndexArray | MaybeNone = field(repr=False)
    k: int | MaybeNone
    name: str
    citation: str


class DatasetUnavailable(OSError):
    """A data set's file is missing from the data directory and could not be downloaded."""
