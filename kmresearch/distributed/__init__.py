"""K-means on Dask arrays and DataFrames. `KMeans` dispatches here when it is given one."""

from kmresearch.distributed.collection import BlockCollection
from kmresearch.distributed.initializers import get_initializer
from kmresearch.distributed.inputs import get_meta
from kmresearch.distributed.lloyd import compute_mean_variance, run_lloyd
from kmresearch.distributed.npy import read_npy
from kmresearch.distributed.predict import assign_labels, compute_distances, compute_sse

__all__ = [
    "BlockCollection",
    "assign_labels",
    "compute_distances",
    "compute_mean_variance",
    "compute_sse",
    "get_initializer",
    "get_meta",
    "read_npy",
    "run_lloyd",
]
