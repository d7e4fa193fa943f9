"""The blocks of a Dask collection, and execution of a function on the workers that hold them."""

import math
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from typing import Any

import dask
import dask.array as da
import numpy as np
import psutil
from dask.base import get_scheduler
from dask.task_spec import Task
from distributed import Client
from distributed.system import MEMORY_LIMIT

from kmresearch.distributed.block import Block
from kmresearch.distributed.inputs import (
    DaskCollection,
    SampleWeight,
    build_partition_graph,
    get_meta,
)
from kmresearch.engine.runtime.thread_pool import map_ranges, thread_limit
from kmresearch.validation import as_matrix, check_values, check_weights

MEMORY_FRACTION = 0.4  # Dask starts to spill at 0.6, and blocks are not distributed evenly.


class BlockCollection:
    """The rows of a Dask collection. Each call recomputes the blocks unless they are persisted."""

    def __init__(self, X: DaskCollection, weights: SampleWeight = None) -> None:
        self.dtype, self.d = as_matrix(get_meta(X)).dtype, X.shape[1]
        self.n = X.shape[0] if isinstance(X, da.Array) else math.nan
        self._graph, self._partitions = build_partition_graph(X, weights)
        self._scheduler: Any = get_scheduler(collections=[X])
        client = getattr(self._scheduler, "__self__", None)
        self._client = client if isinstance(client, Client) else None
        self._persisted: list = []  # Blocks, or their futures.
        self._thread_counts: dict[str, int] = {}  # By worker address.

    def load_blocks(self) -> None:
        """Validate the values, set `n` and `masses`, and persist the blocks if they fit."""
        self._try_persist()
        summaries = zip(*self.map_blocks(_summarize_block), strict=True)
        indices, row_counts, masses, are_integers, magnitudes = summaries
        check_values(np.array([[max(magnitudes)]]))
        check_weights(min(sum(masses), 1), 1)
        self.n, self.has_integer_weights = sum(row_counts), all(are_integers)
        self.masses = np.bincount(indices, masses)
        self._try_persist()  # The number of rows may have been unknown until now.

    def map_blocks[R](self, function: Callable[..., R], *arguments: object) -> list[R]:
        """Return `function(block, *arguments)` for each non-empty block, in order."""
        apply, blocks = partial(_apply_if_nonempty, function, arguments), self._persisted
        if not blocks:
            results = self._scheduler(*self._build_graph(apply, function.__name__))
        elif self._client:
            results = self._map_on_workers(self._client, apply, function.__name__)
        else:
            cost = self.n * self.d / len(blocks)
            parts = map_ranges(lambda i, j: list(map(apply, blocks[i:j])), len(blocks), cost)
            results = chain(*parts)
        if not (results := [result for result in results if result is not None]):
            raise ValueError("X has no rows, or every sample_weight is zero.")
        return results

    def sum_blocks(self, function: Callable, *arguments: object) -> Any:
        """Return the sum of the scalars or arrays from `map_blocks`."""
        return sum(self.map_blocks(function, *arguments))

    def _build_graph(self, apply: Callable | None, name: str) -> tuple[dict, list]:
        """Return a graph with one task per block to load it and call `apply`, and their keys."""
        keys, graph = _create_keys(name, len(self._partitions)), dict(self._graph)
        for index, key in enumerate(keys):
            load = partial(_load_block, index, self.dtype, apply)
            graph[key] = Task(key, load, self._partitions[index])
        return graph, keys

    def _try_persist(self) -> None:
        """Persist the blocks if `n` is known and they fit in the configured fraction of memory."""
        if self._persisted:
            return
        memory = min(MEMORY_LIMIT, psutil.virtual_memory().available)
        if self._client:
            workers = self._client.scheduler_info(n_workers=-1)["workers"]
            self._thread_counts = {address: info["nthreads"] for address, info in workers.items()}
            limits = [info["memory_limit"] or memory / len(workers) for info in workers.values()]
            memory = min(limits, default=0) * len(limits)
        # From 20 columns, the distance bounds can take as much memory as the rows.
        required = self.n * (self.d * self.dtype.itemsize * (1 if self.d < 20 else 2) + 16)
        if required < memory * dask.config.get("kmresearch.memory-share", MEMORY_FRACTION):
            options = {"sync": False} if self._client else {}
            self._persisted = list(self._scheduler(*self._build_graph(None, "block"), **options))

    def _map_on_workers(self, client: Client, apply: Callable, name: str) -> list:
        """Submit one task per thread: scheduling costs more than a pruned assignment step."""
        locations = client.who_has(self._persisted)
        indices_by_worker, batches = defaultdict(list), []
        for index, future in enumerate(self._persisted):
            if locations.get(future.key):
                indices_by_worker[min(locations[future.key])].append(index)
            else:  # The block is pending, or its worker has died.
                batches.append([index])
        # A task's inputs cannot be spilled, so a worker with more blocks gets more tasks.
        max_batch_size = math.ceil(len(self._persisted) / len(self._thread_counts))
        for address, indices in indices_by_worker.items():
            thread_count = self._thread_counts.get(address, 1)
            count = max(thread_count, math.ceil(len(indices) / max_batch_size))
            batches += [indices[start::count] for start in range(min(count, len(indices)))]
        blocks = [[self._persisted[index] for index in batch] for batch in batches]
        keys = _create_keys(name, len(batches))
        futures = client.map(partial(_apply_to_batch, apply), blocks, key=keys)
        results = dict(zip(chain(*batches), chain(*client.gather(futures)), strict=True))
        return [results[index] for index in range(len(results))]


def _create_keys(name: str, count: int) -> list[tuple[str, int]]:
    """Return unique task keys, so that Dask never reuses an earlier call's results."""
    prefix = f"kmeans_{name.strip('_')}-{uuid.uuid4().hex}"
    return [(prefix, index) for index in range(count)]


def _apply_if_nonempty[R](function: Callable[..., R], arguments: tuple, block: Block) -> R | None:
    return function(block, *arguments) if len(block.X) else None


def _apply_to_batch(apply: Callable, blocks: Iterable[Block]) -> list:
    with thread_limit(1):  # Dask's threads already use all cores.
        return [apply(block) for block in blocks]


def _load_block(index: int, dtype: np.dtype, apply: Callable | None, partition: tuple) -> object:
    with thread_limit(1):
        block = Block(index, dtype, *partition)
        return apply(block) if apply else block


def _summarize_block(block: Block) -> tuple[int, int, float, bool, float]:
    n, weights = len(block.X), block.weights
    mass = n if weights is None else float(weights.sum())
    return block.index, n, mass, weights is None or not (weights % 1).any(), block.max_magnitude
