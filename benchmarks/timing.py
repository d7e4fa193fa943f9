"""Time and memory measurement. `contenders.py` also imports this module under Python 3.14."""

import ctypes
import math
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

# A library's threads spin briefly after a call, which would slow down the next contender.
COOLDOWN_SECONDS = 0.15

# Maps the data (n, d), initial centers (k, d) and an iteration count to final centers (k, d).
type FitFunction = Callable[[np.ndarray, np.ndarray, int], np.ndarray]


class FitMeasurement(NamedTuple):
    centers: np.ndarray
    seconds: float
    megabytes: float  # Increase of the peak resident set size.


def time_call[T](call: Callable[[], T], cooldown: float = COOLDOWN_SECONDS) -> tuple[T, float]:
    """Sleep for `cooldown` seconds, and return the result and the duration of one `call`."""
    if cooldown:
        time.sleep(cooldown)
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def measure_min_seconds(
    call: Callable[[], object],
    min_total_seconds: float = 0.3,
    cooldown: float = COOLDOWN_SECONDS,
    min_call_count: int = 1,
) -> float:
    """Return the shortest duration of `call`, repeated until both minimums are reached."""
    time.sleep(cooldown)
    durations, total_seconds = list[float](), 0.0
    while total_seconds < min_total_seconds or len(durations) < min_call_count:
        durations.append(time_call(call, cooldown=0)[1])
        total_seconds += durations[-1]
    return min(durations)


def read_peak_megabytes() -> float:
    """Return this process's peak resident set size, or NaN outside Linux."""
    if sys.platform != "linux":
        return math.nan
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def reset_peak_megabytes() -> float:
    """Reset the peak resident set size to the current size, and return it."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    return read_peak_megabytes()


def measure_fit(
    fit: FitFunction,
    X: np.ndarray,
    initial_centers: np.ndarray,
    iteration_count: int,
    best_peer_seconds: float,
) -> FitMeasurement | None:
    """Warm up and time `fit`. Return None if one iteration takes over `best_peer_seconds`."""
    fit(X[: 2 * len(initial_centers)], initial_centers, 1)  # Imports and thread pools.
    if best_peer_seconds < math.inf:
        _, iteration_seconds = time_call(partial(fit, X, initial_centers, 1), cooldown=0)
        if iteration_seconds > max(best_peer_seconds, 0.05):
            return None
    call = partial(fit, X, initial_centers, iteration_count)
    baseline_megabytes = reset_peak_megabytes()
    centers, seconds = time_call(call, cooldown=0)
    megabytes = read_peak_megabytes() - baseline_megabytes
    if seconds < max(3 * best_peer_seconds, 0.05):  # Repeats cannot make a slower fit the fastest.
        seconds = min(seconds, measure_min_seconds(call, max(0.1, 1.5 * min(seconds, 1))))
    return FitMeasurement(centers, seconds, megabytes)
