"""Run a job of many short rounds on several threads, without returning to Python between rounds.

In each round, threads claim chunks and call `process_chunk`. The thread that finishes last calls
`reduce_chunks`. Chunks are claimed dynamically, so a descheduled thread does not block the round.
"""

import os
from collections.abc import Callable

import numpy as np
from llvmlite import ir
from numba import types

from kmresearch.engine.runtime.codegen import (
    INT32,
    Emitter,
    Intrinsic,
    Lowering,
    NumbaType,
    TypingContext,
    define_intrinsic,
    emit_code,
)
from kmresearch.engine.runtime.jit import generic_kernel, inline_kernel, nonallocating_kernel
from kmresearch.engine.runtime.progress import wait_with_progress
from kmresearch.engine.runtime.thread_pool import (
    INTERRUPT_POLL_NS,
    MIN_TASK_NS,
    get_thread_count,
    is_main_thread,
    submit_tasks,
)
from kmresearch.engine.types import IndexArray

# Indices into the int64 control array, one cache line apart. Each chunk has a claim counter.
CACHE_LINE = 8
ROUND, FINISHED_COUNT, CLAIMS = 0, CACHE_LINE, 2 * CACHE_LINE
STOPPED = 1 << 62  # The round number that ends a job.
MAX_SPINS = 4000  # Busy-wait iterations before a thread yields its core.
_YIELD_FUNCTION = "SwitchToThread" if os.name == "nt" else "sched_yield"


@generic_kernel
def process_chunk(job: tuple, workspace: tuple, chunk: int, control: IndexArray) -> None:
    """Process one chunk in the current round, and return early if `is_cancelled(control)`.

    Variants must be defined in the engine, whose source invalidates the cache of `_run_worker`.
    """


@generic_kernel
def reduce_chunks(job: tuple, workspace: tuple) -> bool:
    """Combine the chunks' results in order, and return whether another round follows."""
    return False


def _get_counter_pointer(emitter: Emitter) -> ir.Value:
    pointer = emitter.get_pointer(0, emitter.get_scalar(1), 1)
    return emitter.builder.bitcast(pointer, ir.IntType(64).as_pointer())


def _define_atomic(opcode: str) -> Intrinsic:
    def emit_update(emitter: Emitter) -> ir.Value:
        pointer = _get_counter_pointer(emitter)
        return emitter.builder.atomic_rmw(opcode, pointer, emitter.get_scalar(2), "acq_rel")

    def update_counter(
        _: TypingContext, control: NumbaType, index: NumbaType, value: NumbaType
    ) -> Lowering:
        return types.int64(control, index, value), emit_code(emit_update)

    return define_intrinsic(update_counter)


_fetch_add, _fetch_max = _define_atomic("add"), _define_atomic("max")


@define_intrinsic
def _load_atomic(_: TypingContext, control: NumbaType, index: NumbaType) -> Lowering:
    def emit_load(emitter: Emitter) -> ir.Value:
        pointer = _get_counter_pointer(emitter)
        return emitter.builder.load_atomic(pointer, "acquire", 8, typ=ir.IntType(64))

    return types.int64(control, index), emit_code(emit_load)


@define_intrinsic
def _yield_core(_: TypingContext) -> Lowering:
    return types.int32(), emit_code(lambda emitter: emitter.call_function(_YIELD_FUNCTION, INT32))


@inline_kernel
def is_cancelled(control: IndexArray) -> bool:
    return _load_atomic(control, ROUND) >= STOPPED


@nonallocating_kernel
def _cancel_job(control: IndexArray) -> None:
    _fetch_max(control, ROUND, STOPPED)


@nonallocating_kernel
def _run_worker(job: tuple, workspace: tuple, control: IndexArray, start: int, stop: int) -> None:
    """Claim chunks `start` to `stop` first, so that their rows stay in this core's cache."""
    chunk_count = (control.size - CLAIMS) // CACHE_LINE
    previous = spin_count = 0
    while True:
        current = _load_atomic(control, ROUND)
        if current >= STOPPED:
            return
        if current == previous:
            spin_count += 1
            if spin_count > MAX_SPINS:
                _yield_core()
            continue
        previous, spin_count = current, 0
        for index in range(chunk_count):
            chunk = start + index if start + index < stop else (stop - 1 - index) % chunk_count
            claim = CLAIMS + chunk * CACHE_LINE
            is_unclaimed = _load_atomic(control, claim) < current
            if is_unclaimed and _fetch_max(control, claim, current) < current:
                process_chunk(job, workspace, chunk, control)
                is_last = _fetch_add(control, FINISHED_COUNT, 1) + 1 == current * chunk_count
                if is_last and not is_cancelled(control):
                    has_next = reduce_chunks(job, workspace)
                    _fetch_max(control, ROUND, current + 1 if has_next else STOPPED)


def run_job(
    job: tuple,
    create_workspace: Callable[[], tuple],
    chunk_count: int,
    round_ns: float,
    max_rounds: int,
    description: str,
) -> None:
    """Run rounds of `job` until `reduce_chunks` returns False.

    `create_workspace()` allocates one thread's buffers. `round_ns` estimates the duration of the
    slowest round. `max_rounds` and `description` configure the progress bar.
    """
    control = np.zeros(CLAIMS + chunk_count * CACHE_LINE, np.int64)
    control[ROUND] = 1
    workspace = create_workspace()
    is_parallel = round_ns * min(max_rounds, 16) > MIN_TASK_NS
    thread_count = min(get_thread_count(), chunk_count) if is_parallel else 1
    # In a long job, the main thread only polls, so that it can receive KeyboardInterrupt.
    is_polled = round_ns * max_rounds > INTERRUPT_POLL_NS and is_main_thread()
    if thread_count == 1 and not is_polled:
        return _run_worker(job, workspace, control, 0, chunk_count)

    errors: list[BaseException] = []

    def run_thread(thread: int) -> None:
        start, stop = (chunk_count * index // thread_count for index in (thread, thread + 1))
        try:
            _run_worker(job, create_workspace() if thread else workspace, control, start, stop)
        except BaseException as error:  # The other threads would wait for this thread's chunk.
            errors.append(error)
            _cancel_job(control)

    def count_rounds() -> int:
        return int(control[FINISHED_COUNT]) // chunk_count

    if is_polled:  # Compile on the main thread, where compilation can be interrupted.
        _run_worker(job, workspace, np.full(CLAIMS, STOPPED, np.int64), 0, 0)
    try:
        threads = range(0 if is_polled else 1, thread_count)
        futures = submit_tasks(run_thread, [(thread,) for thread in threads])
        if not (is_polled and futures):
            run_thread(0)
        else:
            wait_with_progress(futures[0], description, max_rounds, count_rounds)
    except BaseException:
        _cancel_job(control)
        raise
    if errors:
        raise errors[0]
