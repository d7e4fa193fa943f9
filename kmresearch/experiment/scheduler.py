"""Distribute runs to workers in batches of about 0.1 s, which bounds both overhead and loss."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from itertools import groupby, islice
from time import perf_counter

from kmresearch.experiment.runs import RunResult, ScaledDataset, Task
from kmresearch.experiment.workers import Worker, WorkerCrashError


@dataclass(eq=False)
class Job:
    """One task on one data set, with the results so far by seed."""

    dataset: ScaledDataset
    task: Task
    fingerprint: str = ""
    results: dict[int, RunResult] = field(default_factory=dict)
    batch_size: int = 1

    @property
    def key(self) -> tuple[str, int, str, str, str]:
        """The values of `record_store.KEY_COLUMNS`."""
        dataset, task = self.dataset, self.task
        return dataset.name, task.k, dataset.scaling, task.algorithm, task.method.name


def run_jobs(
    jobs: list[Job], seeds: list[int], workers: list[Worker]
) -> Iterator[tuple[Job, list[RunResult]]]:
    """Run the seeds that each job lacks, and yield the results as they arrive."""
    remaining_count = sum(len(seeds) - len(job.results) for job in jobs)
    batches = _generate_batches(jobs, seeds)
    batch_seconds = 0.1 + 0.005 * len(workers)  # this thread handles the results of all workers
    threads = ThreadPoolExecutor(len(workers))
    try:
        running: dict[Future, tuple[Worker, Job | None, float]] = {
            threads.submit(worker.wait_until_ready): (worker, None, 0.0) for worker in workers
        }
        while remaining_count:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                worker, job, start_time = running.pop(future)
                results = future.result()
                if job:
                    rate = len(results) / (perf_counter() - start_time)
                    job.batch_size = max(1, int(batch_seconds * rate))
                    remaining_count -= len(results)
                    yield job, results
                for job, batch in islice(batches, 1):
                    submitted = threads.submit(_run_batch, worker, job, batch)
                    running[submitted] = worker, job, perf_counter()
    finally:
        threads.shutdown(wait=False)


def _generate_batches(jobs: list[Job], seeds: list[int]) -> Iterator[tuple[Job, list[int]]]:
    """Interleave each data set's jobs, so that drift in machine speed affects them equally."""
    for _, group in groupby(jobs, lambda job: job.dataset):
        queue = deque((job, iter([s for s in seeds if s not in job.results])) for job in group)
        while queue:
            job, pending_seeds = queue.popleft()
            if batch := list(islice(pending_seeds, job.batch_size)):
                queue.append((job, pending_seeds))
                yield job, batch


def _run_batch(worker: Worker, job: Job, seeds: list[int]) -> list[RunResult]:
    """Run `seeds`, and after a crash retry them one at a time to find the cause."""
    try:
        return worker.run_batch(job.dataset, job.task, seeds)
    except WorkerCrashError as error:
        if len(seeds) == 1:
            return [RunResult(seeds[0], error=f"Crash: {error}")]
        return [result for seed in seeds for result in _run_batch(worker, job, [seed])]
