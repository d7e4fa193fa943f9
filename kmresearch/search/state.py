"""The mutable state of one chain of trials."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from kmresearch.engine.runtime.jit import inline_kernel
from kmresearch.engine.runtime.simd import allocate_aligned, round_up
from kmresearch.engine.types import FloatArray, IndexArray, Matrix, Record
from kmresearch.search.options import BLOCK, RESCAN_INTERVAL, ChainOptions

LIST_SIZE = 8  # Clusters in a row's candidate list.

CLUSTER = np.dtype(
    [
        ("mass", "f8"),  # 0 for an unused slot.
        ("sse", "f8"),
        ("sum_norm", "f8"),  # Sparse rows only: the squared norm of the cluster's sum.
        ("drift", "f8"),  # Distance that the mean has moved since the last sweep.
        ("merge_cost", "f8"),  # SSE increase if each row moved to its runner-up cluster.
    ]
)
COUNTERS = np.dtype(
    [
        ("seed", "i8"),
        ("work", "f8"),
        ("rescan_work", "f8"),  # The work at which candidate lists are next refreshed.
        ("progress", "f8"),  # The search ends at 1.
        ("sse", "f8"),  # After the last sweep.
        ("best_sse", "f8"),  # Of the checkpoint.
        ("min_merge_cost", "f8"),  # Among the checkpoint's clusters.
        ("trial_size", "i8"),
        ("split_count", "i8"),
        ("failure_count", "i8"),
        ("weighted_failures", "f8"),  # A trial that ends early counts as several failures.
        ("consecutive_failures", "i8"),
    ]
)


class Partition(NamedTuple):
    """The clustering being improved. All arrays are views of `buffer`, so one copy saves them."""

    buffer: IndexArray
    rows: np.ndarray  # (n,) records: see `_create_row_dtype`.
    clusters: np.ndarray  # (slots,) records of dtype `CLUSTER`.
    sums: FloatArray  # (slots, d)
    means: FloatArray  # (slots / BLOCK, d, BLOCK), or see `ListedRows`. Sums for sparse rows.
    masses: FloatArray  # (slots,); NaN for an unused slot, so that no comparison selects it.
    mean_norms: FloatArray  # (slots,); sparse rows only: the squared norms of the means.
    lists: IndexArray  # (n * LIST_SIZE,): the candidate lists, or empty.
    log: IndexArray  # A ring buffer of new clusters, followed by the total number logged.


class SearchState(NamedTuple):
    partition: Partition
    checkpoint: IndexArray  # A copy of `partition.buffer` for the best partition so far.
    queue: IndexArray  # The rows of the current sweep.
    counters: np.ndarray  # One record of dtype `COUNTERS`.
    cancelled: np.ndarray  # One flag, which another thread can set.


def _create_row_dtype(dtype: np.dtype) -> np.dtype:
    """Costs are per unit weight. `margin` is the difference of their square roots."""
    indices = [(name, "u4") for name in ("label", "runner_up", "log_position")]
    costs = [(name, dtype.str) for name in ("own_cost", "runner_up_cost", "margin")]
    return np.dtype(indices + costs, align=True)


def create_state(X: Matrix, labels: IndexArray, options: ChainOptions, seed: int) -> SearchState:
    """Allocate the state of a chain that starts from `labels`. No row is in the sums yet."""
    (n, d), slots, use_lists = X.shape, options.slot_count, options.use_lists
    layout = [
        ((n,), _create_row_dtype(X.dtype)),
        ((slots,), CLUSTER),
        ((slots, d), np.dtype(np.float64)),
        ((slots, -(-d // BLOCK), BLOCK) if use_lists else (slots // BLOCK, d, BLOCK), X.dtype),
        ((slots,), X.dtype),
        ((slots,), X.dtype),
        ((n * LIST_SIZE * use_lists,), np.dtype(np.uint32)),
        ((slots + 1,), np.dtype(np.uint32)),
    ]
    sizes = [round_up(math.prod(shape) * dtype.itemsize, 64) for shape, dtype in layout]
    buffer = allocate_aligned((sum(sizes) // 8,), np.int64)
    offsets = itertools.accumulate(sizes, initial=0)
    views = (np.ndarray(shape, dtype, buffer.data, next(offsets)) for shape, dtype in layout)
    partition = Partition(buffer, *views)
    partition.masses[:], partition.rows["label"] = np.nan, labels
    if use_lists:  # Any initial list is valid, because every cluster is in the log.
        partition.lists.reshape(n, LIST_SIZE)[:] = np.arange(LIST_SIZE)
        partition.log[:] = np.arange(slots + 1)
    counters = np.zeros(1, COUNTERS)
    counters["seed"], counters["trial_size"] = seed, options.trial_size
    counters["rescan_work"] = RESCAN_INTERVAL * options.scan_work if use_lists else np.inf
    queue = np.empty(n + 1, np.uint32)
    return SearchState(partition, np.empty_like(buffer), queue, counters, np.zeros(1, bool))


def compute_centers(partition: Partition) -> FloatArray:
    """Return the (k, d) means of the clusters in use."""
    masses = partition.clusters["mass"]
    return partition.sums[masses > 0] / masses[masses > 0, None]


@inline_kernel
def is_aborted(state: SearchState, options: ChainOptions) -> bool:
    return state.cancelled[0] or state.counters[0].work > options.abort_work


@inline_kernel
def log_cluster(partition: Partition, cluster: int) -> None:
    """Make every row consider `cluster` for its candidate list."""
    partition.log[partition.log[-1] % partition.masses.size] = cluster
    partition.log[-1] += 1


@inline_kernel
def log_all_clusters(partition: Partition) -> None:
    for cluster in range(partition.masses.size):
        log_cluster(partition, cluster)


@inline_kernel
def draw_uniform(counters: Record) -> float:
    """Return the next number in (0, 1] from a linear congruential generator."""
    counters.seed = counters.seed * 6364136223846793005 + 1442695040888963407
    return ((counters.seed >> 11 & (1 << 53) - 1) + 1) * 2.0**-53


@inline_kernel
def draw_noise(counters: Record, options: ChainOptions) -> float:
    """Return a random factor in (0, 1], whose spread grows with the consecutive failures."""
    growth = min(1 + 2 * counters.consecutive_failures / options.k, 12.0)
    return draw_uniform(counters) ** (options.noise * growth)
