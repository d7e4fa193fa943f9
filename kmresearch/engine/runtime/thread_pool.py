"""A pool of Python threads for kernels that release the GIL.

Numba's threading layers abort either on concurrent calls or in a forked child. This pool does not.
"""

import contextlib
import functools
import itertools
import numbers
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import joblib
from threadpoolctl import LibController, ThreadpoolController

MIN_TASK_NS = 150_000  # Minimum task duration that amortizes waking a thread.
MAX_TASK_NS = 50_000_000  # Maximum task duration. KeyboardInterrupt is raised between tasks.
INTERRUPT_POLL_NS = 500_000_000  # A longer kernel call runs on a pool thread, and is polled.

_thread_state = threading.local()


@functools.cache
def _get_core_count() -> int:
    return joblib.cpu_count()


@functools.cache
def _find_openmp_runtimes() -> list[LibController]:
    """Return the loaded OpenMP runtimes, which include scikit-learn's."""
    return ThreadpoolController().select(user_api="openmp").lib_controllers


@functools.cache
def get_thread_pool() -> ThreadPoolExecutor:
    """Return the shared pool. Its tasks run with a thread limit of 1."""
    initializer_arguments = _thread_state, "limit", 1
    return ThreadPoolExecutor(_get_core_count() + 4, "kmresearch", setattr, initializer_arguments)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=get_thread_pool.cache_clear)


def is_main_thread() -> bool:
    """Return whether this is the thread that receives signals, and it has not begun to exit."""
    thread = threading.current_thread()
    return thread is threading.main_thread() and thread.is_alive()


def submit_tasks(function: Callable, argument_tuples: Iterable[tuple]) -> list[Future]:
    """Submit `function` once per tuple of arguments, unless the interpreter is shutting down."""
    futures = []
    with contextlib.suppress(RuntimeError):
        for arguments in argument_tuples:
            futures.append(get_thread_pool().submit(function, *arguments))
    return futures


def get_thread_count() -> int:
    """Return the maximum number of threads for a call from this thread.

    `thread_limit` has precedence. Otherwise it is NUMBA_NUM_THREADS, OMP_NUM_THREADS or the core
    count, capped by the OpenMP limit that `threadpoolctl.threadpool_limits` sets.
    """
    if (limit := getattr(_thread_state, "limit", None)) is not None:
        return limit
    openmp_setting = os.environ.get("OMP_NUM_THREADS", "")
    setting = os.environ.get("NUMBA_NUM_THREADS") or openmp_setting
    count = max(1, int(setting)) if setting.isdigit() else _get_core_count()
    limit = max((runtime.num_threads for runtime in _find_openmp_runtimes()), default=count)
    return count if str(limit) == openmp_setting else min(count, limit)


@contextlib.contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    """Limit the threads of the calls that the current thread makes inside a `with` block.

    Parameters
    ----------
    threads : int
        Maximum number of threads. It overrides the environment variables and `threadpoolctl`.

    Raises
    ------
    ValueError
        If `threads` is not a positive integer.

    Examples
    --------
    >>> import kmresearch as km
    >>> with km.thread_limit(1):
    ...     km.KMeans(2).fit([[0], [2], [10], [14]]).inertia_
    10.0
    """
    if not isinstance(threads, numbers.Integral) or threads < 1:
        raise ValueError(f"threads must be an integer of at least 1, not {threads!r}.")
    previous, _thread_state.limit = getattr(_thread_state, "limit", None), threads
    try:
        yield
    finally:
        _thread_state.limit = previous


def map_ranges[Result](function: Callable[[int, int], Result], n: int, cost: float) -> list[Result]:
    """Call `function(start, stop)` in parallel on subranges of `range(n)`; return results in order.

    `cost` estimates the nanoseconds per item. The subranges depend only on `n` and `cost`, so a
    reduction of the results gives the same bits at any thread count.
    """
    task_count = min(n, int(max(min(n * cost / MIN_TASK_NS, 32), n * cost / MAX_TASK_NS)))
    if task_count <= 1:
        return [function(0, n)]
    results: dict[int, Result] = {}
    counter = itertools.count()
    failed = threading.Event()

    def run_tasks() -> None:
        try:
            while not failed.is_set() and (task := next(counter)) < task_count:
                results[task] = function(n * task // task_count, n * (task + 1) // task_count)
        except BaseException:
            failed.set()
            raise

    futures = submit_tasks(run_tasks, [()] * (min(get_thread_count(), task_count) - 1))
    with thread_limit(1):
        run_tasks()
    for future in futures:
        if not future.cancel():
            future.result()
    return [results[task] for task in range(task_count)]
