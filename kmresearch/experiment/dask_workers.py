"""Workers on a Dask cluster."""

import threading
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

lazy from distributed import Client, Future, KilledWorker

from kmresearch.experiment.runs import (
    RunResult,
    ScaledDataset,
    Task,
    is_library_modified,
    run_seeds,
)
from kmresearch.experiment.workers import SubprocessWorker, Worker, WorkerCrashError

type DaskClient = Client  # an alias is evaluated lazily, so signatures do not import Dask
type Futures = dict[ScaledDataset, Future]

# On a Dask worker: the subprocesses of each session, by thread identifier.
_subprocesses: dict[str, dict[int, SubprocessWorker]] = {}


class DaskWorker(Worker):
    """Submits one batch at a time, as a call of `function`, to the Dask worker at `address`."""

    def __init__(self, client: Client, address: str, futures: Futures, function: Callable) -> None:
        self.client, self.address, self.futures, self.function = client, address, futures, function

    def run_batch(self, dataset: ScaledDataset, task: Task, seeds: list[int]) -> list[RunResult]:
        function = partial(self.function, task, seeds)  # Dask would search them for keys
        options = {"workers": [self.address], "allow_other_workers": True, "pure": False}
        try:
            return self.client.submit(function, self.futures[dataset], **options).result()
        except KilledWorker:
            raise WorkerCrashError("every Dask worker that ran it exited") from None


def _run_batch(
    session: str, needs_isolation: bool, task: Task, seeds: list[int], dataset: ScaledDataset
) -> list[RunResult]:
    if not (needs_isolation or task.method.is_user_defined):
        return run_seeds(dataset, task, seeds)
    # In this process a method would share Dask's global generators, and a crash fail other tasks.
    workers = _subprocesses.setdefault(session, {})
    worker = workers.setdefault(threading.get_ident(), SubprocessWorker())
    return worker.run_batch(dataset, task, seeds)


def _close_subprocesses(session: str) -> None:
    for worker in _subprocesses.pop(session, {}).values():
        worker.close()


@contextmanager
def create_dask_workers(client: Client, datasets: set[ScaledDataset]) -> Iterator[list[Worker]]:
    """Yield two workers for each thread of the cluster, to hide network latency."""
    session = uuid.uuid4().hex
    function = partial(_run_batch, session, any(client.run(is_library_modified).values()))
    with warnings.catch_warnings():
        # Unlike scattered data, a task's result is recomputed if every replica is lost.
        warnings.filterwarnings("ignore", "Sending large graph")
        futures = {d: client.submit(lambda dataset: dataset, d, pure=False) for d in datasets}
    try:
        yield [
            DaskWorker(client, address, futures, function)
            for address, thread_count in client.nthreads().items()
            for _ in range(2 * thread_count)
        ]
    finally:
        client.cancel(list(futures.values()))
        client.run(_close_subprocesses, session, on_error="ignore")
