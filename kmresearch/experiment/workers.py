"""Local workers: the calling process and its subprocesses.

Threads would start sooner, but contention for the GIL doubles the measured time of short runs.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import IO, Any

from threadpoolctl import threadpool_limits

from kmresearch.experiment.runs import RunResult, ScaledDataset, Task, run_seeds

# One thread, the same iteration order of sets in every subprocess, and no progress bars.
_ENVIRONMENT = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
} | {"VECLIB_MAXIMUM_THREADS": "1", "PYTHONHASHSEED": "0", "KMRESEARCH_QUIET": "1"}

# The pipes are moved off stdin and stdout, which a method may use. The parent handles SIGINT.
_ENTRY_POINT = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
pipes = open(os.dup(0), "rb"), open(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0), os.dup2(2, 1)
sys.path[:] = sys.argv[1:]
from kmresearch.experiment.workers import serve_requests
serve_requests(*pipes)
"""
_PIPE_ERRORS = (EOFError, OSError, pickle.UnpicklingError)


class WorkerCrashError(Exception):
    """A worker process exited during a batch of runs."""


class Worker:
    """Runs in this process. Its methods block, so the scheduler gives each worker a thread."""

    def wait_until_ready(self) -> None:
        """Block until the worker accepts batches."""

    def run_batch(self, dataset: ScaledDataset, task: Task, seeds: list[int]) -> list[RunResult]:
        return run_seeds(dataset, task, seeds)


class SubprocessWorker(Worker):
    """Owns one process, so that a crash is attributed to the run that caused it.

    A pool would fail every pending run, a fork would break OpenMP, and multiprocessing's spawn
    would execute the user's script again. The process starts after `delay` seconds.
    """

    def __init__(self, delay: float = 0) -> None:
        self.delay = delay
        self.closed = threading.Event()
        self.lock = threading.Lock()
        self.process: Any = None
        self.dataset: ScaledDataset | None = None  # the last one sent to the process

    def wait_until_ready(self) -> None:
        self.closed.wait(self.delay)
        with self.lock:
            if self.closed.is_set():
                raise RuntimeError("The worker is closed.")
            self.dataset = None
            self.process = process = subprocess.Popen(
                [sys.executable, "-u", "-c", _ENTRY_POINT, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | _ENVIRONMENT,
            )
        if not (process.stdout and process.stdout.read(1)):
            raise RuntimeError("A worker process could not start; see its error above.")

    def run_batch(self, dataset: ScaledDataset, task: Task, seeds: list[int]) -> list[RunResult]:
        if self.process is None:
            self.wait_until_ready()
        try:
            _send_message(
                self.process.stdin, (None if dataset is self.dataset else dataset, task, seeds)
            )
            self.dataset = dataset
            return pickle.load(self.process.stdout)
        except _PIPE_ERRORS:
            exit_code = self._stop_process(timeout=1)
            raise WorkerCrashError(f"the process ended with exit code {exit_code}") from None

    def close(self) -> None:
        self.closed.set()
        self._stop_process(timeout=0)

    def _stop_process(self, timeout: float) -> int | None:
        with self.lock:
            process, self.process = self.process, None
            if process is None:
                return None
            with suppress(OSError), process:  # closes the pipes
                with suppress(subprocess.TimeoutExpired):
                    process.wait(timeout)
                process.kill()
            return process.wait()


def serve_requests(requests: IO[bytes], replies: IO[bytes]) -> None:
    """Signal readiness with one byte, then run batches until the pipe closes."""
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    with suppress(*_PIPE_ERRORS):
        os.write(replies.fileno(), b".")
        dataset: Any = None
        while True:
            new_dataset, task, seeds = pickle.load(requests)
            dataset = new_dataset or dataset
            _send_message(replies, run_seeds(dataset, task, seeds))
    os._exit(0)


def _send_message(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, protocol=5)
    pipe.flush()


def _exit_with_parent(parent_pid: int) -> None:
    """Exit if the parent is killed, even while a method does not terminate."""
    while os.getppid() == parent_pid:
        time.sleep(1)
    os._exit(1)


@contextmanager
def create_local_workers(count: int, needs_isolation: bool) -> Iterator[list[Worker]]:
    """Yield `count` workers. Unless runs need isolation, the first is the calling process."""
    with ExitStack() as stack:
        workers = [] if needs_isolation else [Worker()]
        if workers:
            stack.enter_context(threadpool_limits(1))
        delay = 0.2 if workers else 0  # a short comparison ends before any subprocess starts
        while len(workers) < count:
            workers.append(stack.enter_context(closing(SubprocessWorker(delay))))
        yield workers
